//! Writes regions and constructs as branches.

use std::fmt::{self, Write};

use super::function::PtxWriter;
use super::registers::{PtxOperand, PtxRegister, RegisterClass, moved_as};
use crate::back::vectors::{MergedAccess, merge_accesses};
use crate::ir::{Inst, Label, Op, Region, Space, Type, Unrolling, Value};

/// Up to this many cases are tested one by one.
const FEW_CASES: usize = 4;

/// The first architecture whose version of PTX has tables of branch targets.
const SM_WITH_TABLES: u32 = 70;

/// A label in the PTX code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PtxLabel(usize);

impl PtxLabel {
    fn start_of(label: Label) -> Self {
        Self(2 * label.index())
    }

    fn end_of(label: Label) -> Self {
        Self(2 * label.index() + 1)
    }
}

impl fmt::Display for PtxLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "$L{}", self.0)
    }
}

/// Returns a region's target, if the region is only a jump without values.
fn bare_jump(region: &Region) -> Option<PtxLabel> {
    match &region.insts[..] {
        [Inst { op: Op::Break(label), args, .. }] if args.is_empty() => {
            Some(PtxLabel::end_of(*label))
        }
        [Inst { op: Op::Continue(label), args, .. }] if args.is_empty() => {
            Some(PtxLabel::start_of(*label))
        }
        _ => None,
    }
}

impl<'a> PtxWriter<'a> {
    /// Writes a region. `next` is the label that directly follows its code.
    pub fn region(&mut self, region: &'a Region, next: Option<PtxLabel>) {
        for (inst, step) in region.insts.iter().zip(merge_accesses(
            self.function,
            &self.definitions,
            region,
            Space::ALL,
        )) {
            self.lines.move_to(inst.pos);
            match step {
                MergedAccess::Alone => self.inst(inst, next),
                MergedAccess::Merged => {}
                MergedAccess::Vector(members) => self.access(&members),
            }
        }
    }

    fn inst(&mut self, inst: &'a Inst, next: Option<PtxLabel>) {
        match inst.op {
            Op::If(label) | Op::Switch { label, .. } | Op::Loop(label) | Op::Block(label) => {
                self.construct(label, inst);
            }
            Op::Break(label) => {
                self.assign(&self.opened(label).results, &inst.args);
                if next != Some(PtxLabel::end_of(label)) {
                    emit!(self, "bra {}", PtxLabel::end_of(label));
                }
            }
            Op::Continue(label) => {
                self.assign(&self.opened(label).regions[0].params, &inst.args);
                emit!(self, "bra {}", PtxLabel::start_of(label));
            }
            Op::Call(callee) => self.call(callee, inst),
            Op::Return => self.ret(&inst.args),
            Op::Unreachable => emit!(self, "trap"),
            _ => self.write_operation(inst),
        }
    }

    fn opened(&self, label: Label) -> &'a Inst {
        self.constructs[label.index()].expect("labels enclose their jumps")
    }

    fn new_ptx_label(&mut self) -> PtxLabel {
        self.ptx_labels += 1;
        PtxLabel(self.ptx_labels - 1)
    }

    fn mark(&mut self, place: PtxLabel) {
        _ = writeln!(self.code, "{place}:");
    }

    fn construct(&mut self, label: Label, inst: &'a Inst) {
        self.constructs[label.index()] = Some(inst);
        let end = PtxLabel::end_of(label);
        match &inst.op {
            Op::If(_) => self.branch(inst, end),
            Op::Switch { cases, .. } => self.switch(inst, cases, end),
            Op::Loop(_) => {
                self.assign(&inst.regions[0].params, &inst.args);
                self.mark(PtxLabel::start_of(label));
                if inst.unrolling == Unrolling::By(1) {
                    emit!(self, ".pragma \"nounroll\"");
                }
                self.region(&inst.regions[0], Some(end));
            }
            _ => self.region(&inst.regions[0], Some(end)),
        }
        self.mark(end);
    }

    fn branch(&mut self, inst: &'a Inst, end: PtxLabel) {
        let condition = self.register(inst.args[0]);
        let then = &inst.regions[0];
        let otherwise = &inst.regions[1];
        if let Some(target) = bare_jump(then) {
            emit!(self, "@{condition} bra {target}");
            return self.region(otherwise, Some(end));
        }
        // If the `else` branch only passes results, they are set beforehand, and it needs no code.
        let own_break = inst.op.label().map(Op::Break);
        let gives_results =
            matches!(&otherwise.insts[..], [only] if Some(&only.op) == own_break.as_ref());
        if gives_results {
            self.assign(&inst.results, &otherwise.insts[0].args);
        }
        let else_target = if gives_results { Some(end) } else { bare_jump(otherwise) };
        if let Some(target) = else_target {
            emit!(self, "@!{condition} bra {target}");
            return self.region(then, Some(end));
        }
        let second = self.new_ptx_label();
        emit!(self, "@!{condition} bra {second}");
        self.region(then, None);
        self.mark(second);
        self.region(otherwise, Some(end));
    }

    fn switch(&mut self, inst: &'a Inst, cases: &[(u64, u32)], end: PtxLabel) {
        let arms: Vec<_> = inst.regions.iter().map(|_| self.new_ptx_label()).collect();
        let mut cases: Vec<_> =
            cases.iter().map(|&(value, arm)| (value, arms[arm as usize])).collect();
        cases.sort_unstable_by_key(|&(value, _)| value);
        let selector = self.register(inst.args[0]);
        let default = arms[arms.len() - 1];
        self.search(selector, &cases, default);
        for (region, arm) in inst.regions.iter().zip(arms) {
            self.mark(arm);
            self.region(region, (arm == default).then_some(end));
        }
    }

    /// Writes the dispatch of a switch over its sorted cases: tests, a jump table or a binary
    /// search.
    fn search(&mut self, selector: PtxRegister, cases: &[(u64, PtxLabel)], default: PtxLabel) {
        let bits = selector.class.bits();
        let literal =
            |value| PtxOperand::Literal(if bits == 64 { Type::I64 } else { Type::I32 }, value);
        let test = self.temporary(RegisterClass::Predicate);
        if cases.len() <= FEW_CASES {
            for &(value, arm) in cases {
                emit!(self, "setp.eq.b{bits} {test}, {selector}, {}", literal(value));
                emit!(self, "@{test} bra {arm}");
            }
            return emit!(self, "bra {default}");
        }
        let first = cases[0].0;
        let last = cases[cases.len() - 1].0;
        if bits == 32 && self.sm >= SM_WITH_TABLES && last - first < 2 * cases.len() as u64 {
            let mut targets = vec![default.to_string(); (last - first) as usize + 1];
            for &(value, arm) in cases.iter() {
                targets[(value - first) as usize] = arm.to_string();
            }
            let index = self.temporary(RegisterClass::Bits32);
            let table = self.new_ptx_label();
            emit!(self, "sub.s32 {index}, {selector}, {}", literal(first));
            emit!(self, "setp.gt.u32 {test}, {index}, {}", last - first);
            emit!(self, "@{test} bra {default}");
            emit!(self, "{table}: .branchtargets {}", targets.join(", "));
            return emit!(self, "brx.idx {index}, {table}");
        }
        let (low, high) = cases.split_at(cases.len() / 2);
        let upper_half = self.new_ptx_label();
        emit!(self, "setp.ge.u{bits} {test}, {selector}, {}", literal(high[0].0));
        emit!(self, "@{test} bra {upper_half}");
        self.search(selector, low, default);
        self.mark(upper_half);
        self.search(selector, high, default);
    }

    /// Writes a parallel move.
    fn assign(&mut self, to: &[Value], from: &[Value]) {
        let targets: Vec<_> = to.iter().map(|&value| self.register(value)).collect();
        let mut sources: Vec<_> = from.iter().map(|&value| self.operand(value)).collect();
        for (index, source) in sources.iter_mut().enumerate() {
            if let PtxOperand::Register(register) = *source
                && targets[..index].contains(&register)
            {
                let saved = self.temporary(register.class);
                emit!(self, "mov.{} {saved}, {register}", register.class.type_name());
                *source = PtxOperand::Register(saved);
            }
        }
        for ((target, source), &value) in targets.into_iter().zip(sources).zip(to) {
            if source != PtxOperand::Register(target) {
                emit!(self, "mov.{} {target}, {source}", moved_as(self.ty(value)));
            }
        }
    }
}
