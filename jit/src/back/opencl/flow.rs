//! Writes regions and constructs as C statements.
//!
//! `goto` is used only for jumps that go very far, and for constructs that are nested too deeply
//! for a C compiler.

use super::function::OpenClWriter;
use crate::analysis::jumps::{JumpFacts, facts};
use crate::back::jumps::{Jump, OpenStatements};
use crate::back::vectors::{MergedAccess, merge_accesses};
use crate::ir::{Function, Inst, Label, Op, Region, Space, Unrolling, Value};

/// The most open braces. C promises 127 levels of blocks, and a construct opens up to three.
const MAX_BRACES: usize = 120;

/// The most statements that a jump may break from on its way. Each adds a test, which the compiler
/// must see through.
const MAX_PASSED: usize = 3;

pub struct OpenClFlow<'a> {
    facts: Vec<JumpFacts>,
    constructs: Vec<Option<&'a Inst>>,
    statements: OpenStatements,
    /// By label, whether any `goto` leads to the construct.
    has_goto: Vec<bool>,
}

impl OpenClFlow<'_> {
    pub fn of(function: &Function) -> Self {
        let labels = function.label_count();
        Self {
            facts: facts(function),
            constructs: vec![None; labels],
            statements: OpenStatements::default(),
            has_goto: vec![false; labels],
        }
    }
}

impl<'a> OpenClWriter<'a> {
    pub fn body(&mut self) {
        self.function.body.walk(&mut |inst| self.declare(inst));
        if self.function.label_count() > 0 {
            emit!(self, "uint jump = 0;");
        }
        if self.flow.facts.iter().any(|facts| facts.is_endless) {
            emit!(self, "volatile uint forever = 1;");
        }
        self.region(&self.function.body, None, false);
    }

    /// Writes a region. `falls_to` is the jump that falling off its end makes. With `is_flat`,
    /// every jump is a `goto`.
    fn region(&mut self, region: &'a Region, falls_to: Option<Jump>, is_flat: bool) {
        // Private accesses are never merged, since PoCL ignores the alignment of private arrays.
        // Where groups communicate, global accesses are volatile and are not merged either.
        let spaces: &[Space] = if self.needs.orders_device {
            &[Space::Local]
        } else {
            &[Space::Local, Space::Global, Space::Constant]
        };
        let steps = merge_accesses(self.function, &self.definitions, region, spaces);
        for (inst, step) in region.insts.iter().zip(steps) {
            match inst.op {
                _ if let MergedAccess::Vector(members) = &step => self.vector(members),
                _ if let MergedAccess::Merged = step => {}
                Op::If(label) | Op::Switch { label, .. } | Op::Loop(label) | Op::Block(label) => {
                    self.construct(label, inst);
                }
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
                        self.jump(jump, is_flat);
                    }
                }
                Op::Call(callee) => self.call(callee, inst),
                Op::Return => self.ret(&inst.args),
                Op::Unreachable => {}
                _ => self.write_operation(inst),
            }
        }
    }

    fn jump(&mut self, jump: Jump, is_flat: bool) {
        if is_flat || self.flow.statements.passed(jump) > MAX_PASSED {
            self.flow.has_goto[jump.label.index()] = true;
            emit!(self, "goto place{};", jump.number());
        } else {
            let line = self.flow.statements.jump(jump);
            emit!(self, "{line}");
        }
    }

    /// Writes a parallel assignment.
    fn assign(&mut self, to: &[Value], from: &[Value]) {
        let overlap = from.iter().enumerate().any(|(index, source)| to[..index].contains(source));
        let moves = to.iter().zip(from).filter(|(to, from)| to != from);
        if !overlap {
            for (&to, &from) in moves {
                emit!(self, "{} = {};", self.name(to), self.name(from));
            }
            return;
        }
        let saved = |(&to, &from): (&Value, &Value)| {
            format!("{} t{} = {}; ", self.type_name(self.ty(to)), to.0, self.name(from))
        };
        let restored = |(to, _): (&Value, _)| format!("{} = t{}; ", self.name(*to), to.0);
        let text: String = moves.clone().map(saved).chain(moves.map(restored)).collect();
        emit!(self, "{{ {text}}}");
    }

    fn construct(&mut self, label: Label, inst: &'a Inst) {
        self.flow.constructs[label.index()] = Some(inst);
        for (&param, &first) in inst.regions[0].params.iter().zip(&inst.args) {
            self.define(param, format_args!("{}", self.name(first)));
        }
        let end = Jump { label, continues: false };
        if self.depth >= MAX_BRACES {
            self.flat(end, inst);
        } else {
            self.structured(end, inst);
        }
        if self.flow.has_goto[label.index()] {
            emit!(self, "place{}:;", end.number());
        }
    }

    fn structured(&mut self, end: Jump, inst: &'a Inst) {
        let JumpFacts { is_broken_from_within, is_endless } = self.flow.facts[end.label.index()];
        let is_loop = matches!(inst.op, Op::Loop(_));
        let is_breakable = is_broken_from_within || is_loop || matches!(inst.op, Op::Switch { .. });
        if is_breakable {
            self.flow.statements.open(end.label, is_loop);
        }
        match &inst.op {
            Op::Loop(_) => {
                if inst.unrolling == Unrolling::By(1) {
                    emit!(self, "#pragma unroll 1");
                }
                self.write_loop(end.label, &inst.regions[0], is_endless);
            }
            Op::Switch { cases, .. } => self.switch(end, inst, cases),
            // Unlike `do ... while (0)`, this lets `continue` through.
            _ if is_breakable => {
                self.open(format_args!("switch (0) default:"));
                self.write_if_or_block(end, inst);
                self.close();
            }
            _ => self.write_if_or_block(end, inst),
        }
        if is_breakable {
            for test in self.flow.statements.close().iter() {
                emit!(self, "{test}");
            }
        }
    }

    /// Writes an `if` or a block.
    fn write_if_or_block(&mut self, end: Jump, inst: &'a Inst) {
        let [then, otherwise] = &inst.regions[..] else {
            return self.region(&inst.regions[0], Some(end), false);
        };
        let is_empty =
            |region: &Region| inst.results.is_empty() && region.insts[0].op == Op::Break(end.label);
        let condition = self.name(inst.args[0]);
        let (not, first, second) =
            if is_empty(then) { ("!", otherwise, then) } else { ("", then, otherwise) };
        self.arm(format_args!("if ({not}{condition})"), first, end);
        if !is_empty(second) {
            self.arm(format_args!("else"), second, end);
        }
    }

    fn arm(&mut self, head: std::fmt::Arguments<'_>, region: &'a Region, end: Jump) {
        self.open(head);
        self.region(region, Some(end), false);
        self.close();
    }

    fn write_loop(&mut self, label: Label, body: &'a Region, is_endless: bool) {
        let again = Jump { label, continues: true };
        // Compilers delete a loop that has no exit, or crash on it, so it gets an exit that they
        // cannot see through.
        if is_endless {
            self.open(format_args!("while (forever)"));
        } else {
            self.open(format_args!("for (;;)"));
        }
        self.region(body, Some(again), false);
        if self.flow.has_goto[label.index()] {
            emit!(self, "place{}:;", again.number());
        }
        self.close();
        if is_endless {
            self.write_unreachable_return();
        }
    }

    fn case_labels(&self, inst: &Inst, cases: &[(u64, u32)]) -> Vec<String> {
        let suffix = if self.ty(inst.args[0]).bits() == 64 { "UL" } else { "U" };
        let mut labels = vec![String::new(); inst.regions.len()];
        for &(value, arm) in cases.iter() {
            labels[arm as usize] += &format!("case {value}{suffix}: ");
        }
        labels[inst.regions.len() - 1] = "default: ".into();
        labels
    }

    fn switch(&mut self, end: Jump, inst: &'a Inst, cases: &[(u64, u32)]) {
        self.open(format_args!("switch ({})", self.name(inst.args[0])));
        for (labels, region) in self.case_labels(inst, cases).iter().zip(&inst.regions) {
            self.arm(format_args!("{}", labels.trim_end()), region, end);
            emit!(self, "break;");
        }
        self.close();
    }

    /// Writes a construct with labels and `goto`, and without braces.
    fn flat(&mut self, end: Jump, inst: &'a Inst) {
        let label = end.label.0;
        match &inst.op {
            Op::Loop(_) => emit!(self, "place{}:;", Jump { continues: true, ..end }.number()),
            Op::If(_) => emit!(self, "if (!{}) goto arm{label}_1;", self.name(inst.args[0])),
            Op::Switch { cases, .. } => {
                self.open(format_args!("switch ({})", self.name(inst.args[0])));
                for (arm, labels) in self.case_labels(inst, cases).iter().enumerate() {
                    emit!(self, "{labels}goto arm{label}_{arm};");
                }
                self.close();
            }
            _ => {}
        }
        for (arm, region) in inst.regions.iter().enumerate() {
            emit!(self, "arm{label}_{arm}:;");
            self.region(region, None, true);
        }
    }
}
