//! Writes constructs and jumps as SPIR-V's structured control flow.
//!
//! SPIR-V can only jump to the end of the innermost switch or loop, or to that loop's next
//! iteration. A jump that goes further stores its target in a variable and leaves one construct,
//! after which a test sends it on. A block is a switch with no cases. Results and loop parameters
//! pass through variables, which drivers promote.

use spirv::{LoopControl, Op as S, SelectionControl, StorageClass};

use super::assembler::{Section, SpirVId};
use super::function::{SpirVIds, SpirVWriter};
use crate::analysis::jumps::{JumpFacts, facts};
use crate::back::jumps::Jump;
use crate::diagnostic::Diagnostic;
use crate::ir::{Function, Inst, Label, Op, Region, Type, Unrolling, Value};

/// The deepest nesting. The specification allows 1,023 levels, and the tests after a construct take
/// two.
const MAX_DEPTH: usize = 1021;
const MAX_CASES: usize = 16_383;

/// A switch or a loop.
struct Breakable {
    label: Label,
    merge: SpirVId,
    continue_block: Option<SpirVId>,
    /// The jumps that leave this construct in order to go further.
    passing: Vec<Jump>,
}

#[derive(Clone, Default)]
struct ConstructVariables {
    results: SpirVIds,
    params: SpirVIds,
    /// The merge block of an `if` that only the ends of its own regions break from.
    merge: Option<SpirVId>,
}

pub struct SpirVFlow {
    facts: Vec<JumpFacts>,
    constructs: Vec<ConstructVariables>,
    breakables: Vec<Breakable>,
    jump_variable: Option<SpirVId>,
    pub depth: usize,
}

impl SpirVFlow {
    pub fn new(function: &Function) -> Self {
        let constructs = vec![ConstructVariables::default(); function.label_count()];
        Self {
            facts: facts(function),
            constructs,
            breakables: Vec::new(),
            jump_variable: None,
            depth: 0,
        }
    }

    /// Returns a jump's target block, if SPIR-V allows branching there from here.
    fn direct(&self, jump: Jump) -> Option<SpirVId> {
        let innermost_loop =
            self.breakables.iter().rfind(|breakable| breakable.continue_block.is_some());
        let target = self
            .breakables
            .last()
            .into_iter()
            .chain(innermost_loop)
            .find(|breakable| breakable.label == jump.label);
        self.constructs[jump.label.index()]
            .merge
            .or_else(|| if jump.continues { target?.continue_block } else { Some(target?.merge) })
    }
}

impl<'a> SpirVWriter<'a> {
    pub fn region(&mut self, region: &'a Region) -> Result<(), Diagnostic> {
        region.insts.iter().try_for_each(|inst| self.inst(inst))
    }

    pub fn control(&mut self, inst: &'a Inst) -> Result<(), Diagnostic> {
        match inst.op {
            Op::Break(label) | Op::Continue(label) => {
                let construct = &self.flow.constructs[label.index()];
                let continues = matches!(inst.op, Op::Continue(_));
                self.store_all(
                    &if continues { construct.params.clone() } else { construct.results.clone() },
                    &inst.args,
                );
                self.jump(Jump { label, continues });
            }
            _ if let Some(label) = inst.op.label() => return self.construct(inst, label),
            _ => self.emit(S::Unreachable, &[]),
        }
        Ok(())
    }

    fn construct(&mut self, inst: &'a Inst, label: Label) -> Result<(), Diagnostic> {
        let is_wrapped =
            matches!(inst.op, Op::If(_)) && self.flow.facts[label.index()].is_broken_from_within;
        let levels = 1 + usize::from(is_wrapped);
        self.flow.depth += levels;
        if self.flow.depth > MAX_DEPTH {
            return Err(self.refuse(
                inst,
                format!("control flow nests more than the {MAX_DEPTH} levels that SPIR-V allows"),
            ));
        }
        let [results, params] =
            [&inst.results, &inst.regions[0].params].map(|values| self.variables(values));
        self.flow.constructs[label.index()] =
            ConstructVariables { results: results.clone(), params, merge: None };
        match &inst.op {
            Op::If(_) if !is_wrapped => self.branch(inst, Some(label))?,
            Op::Loop(_) => self.write_loop(inst, label)?,
            Op::Switch { cases, .. } => self.switch(inst, label, cases)?,
            _ => {
                let zero = self.out.word(0);
                let start = self.out.id();
                self.begin_switch(label, &[zero, start]);
                self.emit(S::Label, &[start]);
                if is_wrapped {
                    self.branch(inst, None)?;
                    self.emit(S::Unreachable, &[]);
                } else {
                    self.region(&inst.regions[0])?;
                }
                self.end_breakable();
            }
        }
        self.flow.depth -= levels;
        self.load_all(&results, &inst.results);
        Ok(())
    }

    /// Writes a selection. `label` is given if breaks lead to the selection's own merge block.
    fn branch(&mut self, inst: &'a Inst, label: Option<Label>) -> Result<(), Diagnostic> {
        let condition = self.get(inst.args[0]);
        let [if_true, if_false, merge] = [(); 3].map(|()| self.out.id());
        if let Some(label) = label {
            self.flow.constructs[label.index()].merge = Some(merge);
        }
        self.emit(S::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.emit(S::BranchConditional, &[condition, if_true, if_false]);
        for (start, region) in [if_true, if_false].into_iter().zip(&inst.regions) {
            self.emit(S::Label, &[start]);
            self.region(region)?;
        }
        self.emit(S::Label, &[merge]);
        Ok(())
    }

    fn write_loop(&mut self, inst: &'a Inst, label: Label) -> Result<(), Diagnostic> {
        let [header, start, continue_block, merge] = [(); 4].map(|()| self.out.id());
        let params = self.flow.constructs[label.index()].params.clone();
        self.store_all(&params, &inst.args);
        self.emit(S::Branch, &[header]);
        self.emit(S::Label, &[header]);
        let may_unroll = inst.unrolling != Unrolling::By(1);
        let control = if may_unroll { LoopControl::NONE } else { LoopControl::DONT_UNROLL };
        self.emit(S::LoopMerge, &[merge, continue_block, control.bits()]);
        self.emit(S::Branch, &[start]);
        self.emit(S::Label, &[start]);
        self.load_all(&params, &inst.regions[0].params);
        self.flow.breakables.push(Breakable {
            label,
            merge,
            continue_block: Some(continue_block),
            passing: Vec::new(),
        });
        self.region(&inst.regions[0])?;
        self.emit(S::Label, &[continue_block]);
        self.emit(S::Branch, &[header]);
        self.end_breakable();
        Ok(())
    }

    fn switch(
        &mut self,
        inst: &'a Inst,
        label: Label,
        cases: &[(u64, u32)],
    ) -> Result<(), Diagnostic> {
        if cases.len() > MAX_CASES {
            return Err(self.refuse(
                inst,
                format!("a switch has {} cases, and SPIR-V allows {MAX_CASES}", cases.len()),
            ));
        }
        let mut starts = vec![None; inst.regions.len()];
        let default = *starts[inst.regions.len() - 1].insert(self.out.id());
        let mut operands = vec![self.get(inst.args[0]), default];
        let words = self.function.ty(inst.args[0]).bytes() as usize / 4;
        // The cases of one region must be adjacent, and those of the default need not be listed.
        let mut cases: Vec<_> =
            cases.iter().filter(|case| case.1 as usize + 1 != inst.regions.len()).collect();
        cases.sort_by_key(|case| case.1);
        for &(value, arm) in cases {
            operands.extend(&[value as u32, (value >> 32) as u32][..words]);
            operands.push(*starts[arm as usize].get_or_insert_with(|| self.out.id()));
        }
        self.begin_switch(label, &operands);
        for (start, region) in starts.into_iter().zip(&inst.regions) {
            if let Some(start) = start {
                self.emit(S::Label, &[start]);
                self.region(region)?;
            }
        }
        self.end_breakable();
        Ok(())
    }

    fn begin_switch(&mut self, label: Label, operands: &[u32]) {
        let merge = self.out.id();
        self.emit(S::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.emit(S::Switch, operands);
        self.flow.breakables.push(Breakable {
            label,
            merge,
            continue_block: None,
            passing: Vec::new(),
        });
    }

    /// Starts the block after the innermost switch or loop, and sends on the jumps that are passing
    /// through.
    fn end_breakable(&mut self) {
        let Breakable { merge, passing, .. } =
            self.flow.breakables.pop().expect("a breakable is open");
        self.emit(S::Label, &[merge]);
        if passing.is_empty() {
            return;
        }
        let variable = self.jump_variable();
        let zero = self.out.word(0);
        let noted = self.op(S::Load, Type::I32, &[variable]);
        let mut further = Vec::new();
        for jump in passing {
            let Some(target) = self.flow.direct(jump) else {
                further.push(jump);
                continue;
            };
            let number = self.out.word(jump.number());
            let is_this = self.op(S::IEqual, Type::Bool, &[noted, number]);
            self.branch_if(is_this, target, |writer| writer.emit(S::Store, &[variable, zero]));
        }
        if !further.is_empty() {
            let is_any = self.op(S::INotEqual, Type::Bool, &[noted, zero]);
            let target = self.pass(&further);
            self.branch_if(is_any, target, |_| {});
        }
    }

    fn branch_if(&mut self, condition: SpirVId, target: SpirVId, first: impl FnOnce(&mut Self)) {
        let [taken, merge] = [(); 2].map(|()| self.out.id());
        self.emit(S::SelectionMerge, &[merge, SelectionControl::NONE.bits()]);
        self.emit(S::BranchConditional, &[condition, taken, merge]);
        self.emit(S::Label, &[taken]);
        first(self);
        self.emit(S::Branch, &[target]);
        self.emit(S::Label, &[merge]);
    }

    fn jump(&mut self, jump: Jump) {
        let target = self.flow.direct(jump).unwrap_or_else(|| {
            let operands = [self.jump_variable(), self.out.word(jump.number())];
            self.emit(S::Store, &operands);
            self.pass(&[jump])
        });
        self.emit(S::Branch, &[target]);
    }

    /// Records that the jumps leave the innermost switch or loop, and returns its merge block.
    fn pass(&mut self, jumps: &[Jump]) -> SpirVId {
        let innermost = self.flow.breakables.last_mut().expect("a jump's target encloses it");
        for jump in jumps {
            if !innermost.passing.contains(jump) {
                innermost.passing.push(*jump);
            }
        }
        innermost.merge
    }

    fn jump_variable(&mut self) -> SpirVId {
        *self.flow.jump_variable.get_or_insert_with(|| {
            let word = self.out.scalar(Type::I32);
            let zero = self.out.word(0);
            let pointer = self.out.pointer(StorageClass::Function, word);
            self.out.define(
                Section::Functions,
                S::Variable,
                pointer,
                &[StorageClass::Function as u32, zero],
            )
        })
    }

    fn variables(&mut self, values: &[Value]) -> SpirVIds {
        let variable = |&value: &Value| {
            let ty = self.out.scalar(self.function.ty(value));
            self.out.variable(Section::Functions, StorageClass::Function, ty)
        };
        values.iter().map(variable).collect()
    }

    fn store_all(&mut self, variables: &[SpirVId], values: &[Value]) {
        for (&variable, value) in variables.iter().zip(self.all(values)) {
            self.emit(S::Store, &[variable, value]);
        }
    }

    fn load_all(&mut self, variables: &[SpirVId], values: &[Value]) {
        for (&variable, &value) in variables.iter().zip(values) {
            let id = self.op(S::Load, self.function.ty(value), &[variable]);
            self.set(value, id);
        }
    }
}
