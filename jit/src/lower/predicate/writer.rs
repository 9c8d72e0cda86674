//! Writes a kernel again, with predicates in place of the branches around its barriers.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::plan::Plan;
use crate::ir::{
    AccessFlags, Binary, Compare, Conversion, Effect, Function, GroupOp, Inst, Label, Op, Pos,
    RangeQuery, Region, Space, SubGroupOp, Type, Value, Values,
};

/// Where the jumps to a predicated construct lead.
#[derive(Clone)]
struct Target {
    /// What a work-item waits for after the jump.
    code: u64,
    /// The slots for the values that the jump passes.
    slots: Values,
}

/// A kind of jump, by its instruction.
type Jump = Op;

pub struct Writer<'a> {
    function: &'a mut Function,
    plan: &'a Plan,
    /// The slots, which go to the start of the function.
    slots: Vec<Inst>,
    /// The slot for what the work-item waits for.
    awaited: Value,
    last_code: u64,
    targets: FxHashMap<Jump, Target>,
    pos: Pos,
}

impl<'a> Writer<'a> {
    pub fn new(function: &'a mut Function, plan: &'a Plan) -> Self {
        let awaited = function.new_value(Type::Ptr(Space::Private));
        let pos = function.pos;
        let slots = vec![Inst::new(Op::Slot { size: 4, align: 4 }, &[], &[awaited], pos)];
        Self { function, plan, slots, awaited, last_code: 0, targets: FxHashMap::default(), pos }
    }

    pub fn kernel(mut self, Region { params, mut insts }: Region) -> Region {
        let mut out = Vec::new();
        self.resume_all(&mut out);
        // What follows the last barrier needs no predicates, and neither does a separable start.
        let holds_barrier =
            |inst: &Inst| self.plan.is_barrier(&inst.op) || self.plan.contents_of(inst).has_barrier;
        let end = insts.iter().rposition(holds_barrier).map_or(0, |last| last + 1);
        let start =
            insts[..end].iter().position(|inst| !self.plan.is_separable(inst)).unwrap_or(end);
        let rest = insts.split_off(end);
        let predicated = insts.split_off(start);
        self.separable(insts, &mut out);
        if !predicated.is_empty() {
            self.add_target(Op::Return, &[]);
            self.predicated(predicated, &mut out);
            let is_active = self.waits_for(0, &mut out);
            let label = self.function.new_label();
            let jumps = [Op::Break(label), Op::Return].map(|op| vec![self.inst(op, &[], &[])]);
            out.push(self.branch(label, is_active, &[], jumps));
        }
        out.extend(rest);
        self.slots.extend(out);
        Region { params, insts: self.slots }
    }

    /// Writes instructions that the whole group reaches, and that it leaves together.
    fn separable(&mut self, insts: Vec<Inst>, out: &mut Vec<Inst>) {
        for mut inst in insts {
            let contents = self.plan.contents_of(&inst);
            if contents.has_divergent_barrier && !contents.can_stay {
                self.construct(inst, out);
                // The analysis can then see that nobody is left waiting.
                self.resume_all(out);
                continue;
            }
            for region in inst.regions.iter_mut().filter(|_| contents.has_divergent_barrier) {
                self.separable(take(&mut region.insts), &mut region.insts);
            }
            out.push(inst);
        }
    }

    /// Writes instructions that the whole group goes through, and that only the active ones run.
    fn predicated(&mut self, insts: Vec<Inst>, out: &mut Vec<Inst>) {
        for inst in insts {
            self.pos = inst.pos;
            match inst.op {
                Op::Unreachable => {}
                Op::Slot { .. } => out.push(inst),
                _ if self.plan.is_barrier(&inst.op) => self.barrier(inst, out),
                _ if self.plan.contents_of(&inst).has_barrier => self.construct(inst, out),
                _ if inst.op.properties().effect == Effect::Pure
                    && !inst.op.properties().is_convergent =>
                {
                    out.push(inst)
                }
                _ => self.guarded(inst, out),
            }
        }
    }

    /// Writes a barrier or a collective operation, to which inactive work-items add nothing.
    fn barrier(&mut self, mut inst: Inst, out: &mut Vec<Inst>) {
        let neutral = match inst.op {
            Op::SubGroup { op: SubGroupOp::Ballot, .. } => Some(0),
            Op::SubGroup {
                op: SubGroupOp::Reduce(combine) | SubGroupOp::Scan(combine), ..
            }
            | Op::Group { combine, .. } => {
                Some(combine.neutral_operand(self.function.ty(inst.args[0])))
            }
            _ => None,
        };
        if let Some(bits) = neutral {
            let ty = self.function.ty(inst.args[0]);
            let operands = [self.waits_for(0, out), inst.args[0], self.function.constant(ty, bits)];
            inst.args[0] = self.value(Op::Select, &operands, ty, out);
        }
        out.push(inst);
    }

    /// Writes an instruction for the active work-items. The others get zeros as its results.
    fn guarded(&mut self, mut inst: Inst, out: &mut Vec<Inst>) {
        let is_active = self.waits_for(0, out);
        let label = self.function.new_label();
        let results = take(&mut inst.results);
        let types = Vec::from_iter(results.iter().map(|&result| self.function.ty(result)));
        let zeros = Values::from_iter(types.iter().map(|&ty| self.function.constant(ty, 0)));
        inst.results = types.iter().map(|&ty| self.function.new_value(ty)).collect();
        let leave = self.inst(Op::Break(label), &zeros, &[]);
        let finish = self.inst(Op::Break(label), &inst.results, &[]);
        let mut active = if inst.op.properties().effect == Effect::Terminator {
            vec![inst]
        } else {
            vec![inst, finish]
        };
        self.redirect_jumps(&mut active, &leave);
        out.push(self.branch(label, is_active, &results, [active, vec![leave]]));
    }

    /// Replaces each jump to a predicated construct with a wait for its target, and `leave`.
    fn redirect_jumps(&mut self, insts: &mut Vec<Inst>, leave: &Inst) {
        for region in insts.iter_mut().flat_map(|inst| &mut inst.regions) {
            self.redirect_jumps(&mut region.insts, leave);
        }
        let Some(target) = insts.last().and_then(|last| self.targets.get(&last.op)).cloned() else {
            return;
        };
        let jump = insts.pop().expect("it is the last");
        self.store_all(&target.slots, &jump.args, insts);
        self.wait_for(target.code, insts);
        insts.push(leave.clone());
    }

    /// Writes a construct that holds barriers, so that the whole group goes through its regions.
    fn construct(&mut self, inst: Inst, out: &mut Vec<Inst>) {
        let label = inst.op.label().expect("it is a construct");
        let exit = self.add_target(Op::Break(label), &inst.results);
        let Inst { op, args, results, mut regions, .. } = inst;
        match op {
            Op::Loop(_) => self.repeat(label, &args, regions.remove(0), out),
            Op::Block(_) => self.predicated(regions.remove(0).insts, out),
            _ => {
                let first_code = self.last_code + 1;
                self.last_code += regions.len() as u64;
                self.choose_region(&op, args[0], first_code, out);
                for (code, region) in (first_code..).zip(regions) {
                    self.resume(code, out);
                    self.predicated(region.insts, out);
                }
            }
        }
        self.resume(exit.code, out);
        self.load_all(&exit.slots, &results, out);
    }

    /// Has each active work-item wait for its region of an `if` or a `switch`. The regions have
    /// the codes from `first_code` to the latest.
    fn choose_region(&mut self, op: &Op, selector: Value, first_code: u64, out: &mut Vec<Inst>) {
        let mut tests = vec![(selector, 0)];
        if let Op::Switch { cases, .. } = op {
            tests.clear();
            for &(bits, region) in cases {
                let case = self.function.constant(self.function.ty(selector), bits);
                tests.push((
                    self.value(Op::Compare(Compare::Eq), &[selector, case], Type::Bool, out),
                    region,
                ));
            }
        }
        let mut chosen = self.function.constant(Type::I32, self.last_code);
        for (test, region) in tests {
            let code = self.function.constant(Type::I32, first_code + u64::from(region));
            chosen = self.value(Op::Select, &[test, code, chosen], Type::I32, out);
        }
        self.replace_awaited(0, chosen, out);
    }

    fn repeat(&mut self, label: Label, first: &[Value], body: Region, out: &mut Vec<Inst>) {
        let next = self.add_target(Op::Continue(label), first);
        self.store_all(&next.slots, first, out);
        let mut round = Vec::new();
        self.load_all(&next.slots, &body.params, &mut round);
        self.predicated(body.insts, &mut round);
        self.resume(next.code, &mut round);
        let is_active = self.waits_for(0, &mut round);
        let vote =
            self.value(Op::Convert(Conversion::ZeroExtend), &[is_active], Type::I32, &mut round);
        let votes = self.value(
            Op::Group { op: GroupOp::Reduce, combine: Binary::Or },
            &[vote],
            Type::I32,
            &mut round,
        );
        let zero = self.function.constant(Type::I32, 0);
        let is_over = self.value(Op::Compare(Compare::Eq), &[votes, zero], Type::Bool, &mut round);
        let [whole, test] = [(); 2].map(|()| self.function.new_label());
        let jumps = [whole, test].map(|label| vec![self.inst(Op::Break(label), &[], &[])]);
        round.push(self.branch(test, is_over, &[], jumps));
        round.push(self.inst(Op::Continue(whole), &[], &[]));
        out.push(Inst { regions: vec![Region::of(round)], ..self.inst(Op::Loop(whole), &[], &[]) });
    }

    /// Gives a kind of jump a code, and slots for values like these.
    fn add_target(&mut self, jump: Jump, values: &[Value]) -> Target {
        let mut slots = Values::new();
        for &value in values {
            let bytes = self.function.ty(value).bytes();
            let slot = self.function.new_value(Type::Ptr(Space::Private));
            self.slots.push(self.inst(Op::Slot { size: bytes.into(), align: bytes }, &[], &[slot]));
            slots.push(slot);
        }
        self.last_code += 1;
        let target = Target { code: self.last_code, slots };
        self.targets.insert(jump, target.clone());
        target
    }

    fn store_all(&mut self, slots: &[Value], values: &[Value], out: &mut Vec<Inst>) {
        for (&slot, &(mut value)) in slots.iter().zip(values) {
            if self.function.ty(value) == Type::Bool {
                value = self.value(Op::Convert(Conversion::ZeroExtend), &[value], Type::I8, out);
            }
            let access = AccessFlags::aligned(self.function.ty(value).bytes());
            out.push(self.inst(Op::Store(access), &[slot, value], &[]));
        }
    }

    /// Defines `values`, which a construct defined before, by loading them.
    fn load_all(&mut self, slots: &[Value], values: &[Value], out: &mut Vec<Inst>) {
        for (&slot, &value) in slots.iter().zip(values) {
            let ty = self.function.ty(value);
            let load = Op::Load(AccessFlags::aligned(ty.bytes()));
            if ty == Type::Bool {
                let operands =
                    [self.value(load, &[slot], Type::I8, out), self.function.constant(Type::I8, 0)];
                out.push(self.inst(Op::Compare(Compare::Ne), &operands, &[value]));
            } else {
                out.push(self.inst(load, &[slot], &[value]));
            }
        }
    }

    fn wait_for(&mut self, code: u64, out: &mut Vec<Inst>) {
        let code = self.function.constant(Type::I32, code);
        self.store_all(&[self.awaited], &[code], out);
    }

    /// Makes all work-items active.
    fn resume_all(&mut self, out: &mut Vec<Inst>) {
        if !self.plan.may_run_on_pocl {
            return self.wait_for(0, out);
        }
        let operands = [RangeQuery::LocalId, RangeQuery::LocalSize]
            .map(|query| self.value(Op::Range(query, 0), &[], Type::I64, out));
        let never = self.value(Op::Compare(Compare::Eq), &operands, Type::Bool, out);
        let zero = self.value(Op::Convert(Conversion::ZeroExtend), &[never], Type::I32, out);
        self.store_all(&[self.awaited], &[zero], out);
    }

    fn awaited(&mut self, out: &mut Vec<Inst>) -> Value {
        self.value(Op::Load(AccessFlags::aligned(4)), &[self.awaited], Type::I32, out)
    }

    fn waits_for(&mut self, code: u64, out: &mut Vec<Inst>) -> Value {
        let operands = [self.awaited(out), self.function.constant(Type::I32, code)];
        self.value(Op::Compare(Compare::Eq), &operands, Type::Bool, out)
    }

    /// Has the work-items that wait for `code` wait for `new` instead.
    fn replace_awaited(&mut self, code: u64, new: Value, out: &mut Vec<Inst>) {
        let operands = [self.waits_for(code, out), new, self.awaited(out)];
        let awaited = self.value(Op::Select, &operands, Type::I32, out);
        self.store_all(&[self.awaited], &[awaited], out);
    }

    /// Makes the work-items that wait for `code` active.
    fn resume(&mut self, code: u64, out: &mut Vec<Inst>) {
        let nothing = self.function.constant(Type::I32, 0);
        self.replace_awaited(code, nothing, out);
    }

    fn inst(&self, op: Op, args: &[Value], results: &[Value]) -> Inst {
        Inst::new(op, args, results, self.pos)
    }

    fn value(&mut self, op: Op, args: &[Value], ty: Type, out: &mut Vec<Inst>) -> Value {
        let result = self.function.new_value(ty);
        out.push(self.inst(op, args, &[result]));
        result
    }

    fn branch(&self, label: Label, test: Value, results: &[Value], arms: [Vec<Inst>; 2]) -> Inst {
        Inst { regions: arms.map(Region::of).into(), ..self.inst(Op::If(label), &[test], results) }
    }
}
