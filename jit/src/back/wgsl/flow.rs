//! Writes regions and constructs as WGSL statements. Results and loop parameters pass through
//! variables.

use super::function::{WgslWriter, name};
use super::type_name;
use crate::analysis::jumps::{JumpFacts, facts};
use crate::back::jumps::{Jump, OpenStatements};
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Inst, Label, Op, Region, Value};

/// The most open braces. WGSL promises 127 levels. A construct opens up to three, and a memory
/// access three more.
const MAX_BRACES: usize = 121;

pub struct WgslFlow<'a> {
    facts: Vec<JumpFacts>,
    constructs: Vec<Option<&'a Inst>>,
    statements: OpenStatements,
}

impl WgslFlow<'_> {
    pub fn of(function: &Function) -> Self {
        Self {
            facts: facts(function),
            constructs: vec![None; function.label_count()],
            statements: OpenStatements::default(),
        }
    }
}

impl<'a> WgslWriter<'a> {
    /// Writes a region. `falls_to` is the jump that falling off its end makes.
    pub fn region(&mut self, region: &'a Region, falls_to: Option<Jump>) -> Result<(), Diagnostic> {
        for inst in &region.insts {
            match inst.op {
                _ if let Some(label) = inst.op.label() => self.construct(label, inst)?,
                Op::Break(label) | Op::Continue(label) => {
                    let jump = Jump { label, continues: matches!(inst.op, Op::Continue(_)) };
                    let construct =
                        self.flow.constructs[label.index()].expect("labels enclose their jumps");
                    self.assign(
                        if jump.continues {
                            &construct.regions[0].params
                        } else {
                            &construct.results
                        },
                        &inst.args,
                    );
                    if falls_to != Some(jump) {
                        let statement = self.flow.statements.jump(jump);
                        self.line(&statement);
                    }
                }
                _ => self.inst(inst)?,
            }
        }
        Ok(())
    }

    pub fn declare(&mut self, values: &[Value]) {
        for &value in values.iter() {
            emit!(self, "var next{}: {};", value.0, type_name(self.function.ty(value)));
        }
    }

    fn assign(&mut self, to: &[Value], from: &[Value]) {
        for (to, &from) in to.iter().zip(from) {
            emit!(self, "next{} = {};", to.0, name(from));
        }
    }

    pub fn receive(&mut self, values: &[Value]) {
        for &value in values.iter() {
            self.define(value, &format!("next{}", value.0));
        }
    }

    fn construct(&mut self, label: Label, inst: &'a Inst) -> Result<(), Diagnostic> {
        if self.depth > MAX_BRACES {
            return Err(self.refuse(
                inst,
                "control flow nests deeper than the 127 levels of braces that WGSL allows",
            ));
        }
        self.flow.constructs[label.index()] = Some(inst);
        self.declare(&inst.results);
        let facts = self.flow.facts[label.index()];
        let end = Jump { label, continues: false };
        let is_breakable =
            facts.is_broken_from_within || matches!(inst.op, Op::Loop(_) | Op::Switch { .. });
        if is_breakable {
            self.flow.statements.open(label, matches!(inst.op, Op::Loop(_)));
        }
        match &inst.op {
            Op::Loop(_) => self.write_loop(label, inst, facts.is_endless)?,
            Op::Switch { cases, .. } => self.switch(end, inst, cases)?,
            _ if is_breakable => {
                self.open("switch 0u");
                self.open("default");
                self.write_if_or_block(end, inst)?;
                self.close();
                self.close();
            }
            _ => self.write_if_or_block(end, inst)?,
        }
        if is_breakable {
            for test in self.flow.statements.close().iter() {
                self.line(test);
            }
        }
        self.receive(&inst.results);
        Ok(())
    }

    /// Writes an `if` or a block.
    fn write_if_or_block(&mut self, end: Jump, inst: &'a Inst) -> Result<(), Diagnostic> {
        let [then, otherwise] = &inst.regions[..] else {
            return self.region(&inst.regions[0], Some(end));
        };
        self.arm(&format!("if {}", name(inst.args[0])), then, end)?;
        let is_empty = inst.results.is_empty() && otherwise.insts[0].op == Op::Break(end.label);
        if is_empty { Ok(()) } else { self.arm("else", otherwise, end) }
    }

    fn arm(&mut self, head: &str, region: &'a Region, end: Jump) -> Result<(), Diagnostic> {
        self.open(head);
        self.region(region, Some(end))?;
        self.close();
        Ok(())
    }

    fn write_loop(
        &mut self,
        label: Label,
        inst: &'a Inst,
        is_endless: bool,
    ) -> Result<(), Diagnostic> {
        let body = &inst.regions[0];
        self.declare(&body.params);
        self.assign(&body.params, &inst.args);
        // WGSL refuses a loop that has no exit, so it gets one that is never taken. The exit tests
        // a zero of its own, because the driver knows that zero's value within the loop.
        self.open(if is_endless { "while arguments[0].w == 0u" } else { "loop" });
        self.receive(&body.params);
        self.region(body, Some(Jump { label, continues: true }))?;
        self.close();
        Ok(())
    }

    fn switch(
        &mut self,
        end: Jump,
        inst: &'a Inst,
        cases: &[(u64, u32)],
    ) -> Result<(), Diagnostic> {
        let mut values = vec![Vec::new(); inst.regions.len()];
        for &(value, arm) in cases.iter() {
            values[arm as usize].push(format!("{value}u"));
        }
        values[inst.regions.len() - 1] = vec!["default".into()];
        self.open(&format!("switch {}", name(inst.args[0])));
        for (values, region) in
            values.iter().zip(&inst.regions).filter(|(values, _)| !values.is_empty())
        {
            self.arm(&format!("case {}", values.join(", ")), region, end)?;
        }
        self.close();
        Ok(())
    }
}
