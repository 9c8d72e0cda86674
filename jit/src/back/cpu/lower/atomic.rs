//! Atomics. They go lane after lane, but lanes that add to one counter take a single turn at it.

use super::Lowering;
use super::memory::Located;
use crate::back::cpu::lane::{Kind, Op, Reg};
use crate::back::cpu::shapes::Shape;
use crate::ir::{self, AtomicOp, Binary, Inst, Space, Type, Unary};

impl Lowering<'_> {
    pub(super) fn atomic(&mut self, op: AtomicOp, inst: &Inst) {
        let Located { base, index, mut addresses, is_own } = self.locate(inst.args[0]);
        // A live lane's offset is never negative, which saves extending it.
        addresses.signed &= !is_own;
        let mut args = vec![self.live.mask, base, index];
        args.extend(inst.args[1..].iter().map(|&operand| self.whole(operand)));
        let shared = self.space(inst.args[0]) != Space::Local;
        let kind = inst.results.first().map(|&result| self.kind(result));
        if op == AtomicOp::Add
            && self.plan.lanes > 1
            && self.shapes.of(inst.args[0]) == Shape::Uniform
        {
            if self.out.kind(args[3]) == Kind::scalar(Type::I32) {
                let before =
                    self.count(Op::Atomic { op, addresses, shared }, [base, index], args[3]);
                return self.define(inst.result(), before);
            }
            // This tells the emitter to sum the amounts first.
            addresses.step = 0;
        }
        if let [reg] = self.out.push(Op::Atomic { op, addresses, shared }, &args, kind)[..] {
            self.define(inst.result(), reg);
        }
    }

    /// Lane 0 adds the same amount for each live lane. Returns what each would have found.
    fn count(&mut self, add: Op, [base, index]: [Reg; 2], amount: Reg) -> Reg {
        let count_ones = ir::Op::Unary(Unary::CountOnes);
        let [zero, one] = [0, 1].map(|number| self.out.int(Type::I32, number));
        let live = self.out.arithmetic(count_ones.clone(), &[self.live.mask], Type::I32);
        let total = self.out.binary(Binary::Mul, live, amount);
        let before = self.out.value(add, &[one, base, index, total], Kind::wide(Type::I32));
        let before = self.out.pure(Op::First, &[before], Kind::scalar(Type::I32));
        let mut earlier = self.out.ramp(zero, 1);
        if !self.are_all_live() {
            let own_bit = self.out.binary(Binary::Shl, one, earlier);
            let lower_bits = self.out.binary(Binary::Sub, own_bit, one);
            let lower_live = self.out.binary(Binary::And, lower_bits, self.live.mask);
            earlier = self.out.arithmetic(count_ones, &[lower_live], Type::I32);
        }
        let added = self.out.binary(Binary::Mul, earlier, amount);
        self.out.binary(Binary::Add, added, before)
    }
}
