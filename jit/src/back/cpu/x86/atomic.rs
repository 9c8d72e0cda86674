//! Atomics, lane after lane. Only memory that other threads see needs the `lock` prefix.

use regalloc2::{Operand, RegClass};

use super::allocate::RAX;
use super::code::{Address, Base, Condition, Prefix, Value};
use super::form::{Form, form};
use super::function::{Emitter, Parts, is_long};
use super::memory::BUFFERS;
use crate::back::cpu::lane::{Addresses, Inst, Kind, Reg};
use crate::ir::{AtomicOp, Binary, Compare, Type};

/// The instruction that changes memory so, if there is one. It does not tell what was there.
fn in_place(op: AtomicOp, ty: Type, by_constant: bool) -> Option<&'static Form> {
    let long = is_long(ty);
    Some(match op.binary()? {
        Binary::Add if by_constant && !long => form!(Add_rm32_imm32),
        Binary::Add => form!(long => Add_rm64_r64, Add_rm32_r32),
        Binary::And => form!(long => And_rm64_r64, And_rm32_r32),
        Binary::Or => form!(long => Or_rm64_r64, Or_rm32_r32),
        Binary::Xor => form!(long => Xor_rm64_r64, Xor_rm32_r32),
        _ => return None,
    })
}

impl Emitter<'_> {
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        inst: &Inst,
        addresses: Addresses,
        shared: bool,
    ) -> Parts {
        let args = &inst.args[..];
        let result = inst.results.first().copied();
        let ty = self.function.kind(result.unwrap_or_else(|| args[3])).ty;
        let is_read = result.is_some_and(|result| self.use_counts[result.0] > 0);
        if op == AtomicOp::Add && shared && addresses.step == 0 && !self.function.kind(args[2]).wide
        {
            return self.add_for_all_lanes(args, addresses, ty, is_read);
        }
        let is_known =
            |&reg: &Reg| !self.function.kind(reg).wide && self.function.as_constant(reg).is_some();
        if let (Some(form), false) = (in_place(op, ty, args.get(3).is_some_and(is_known)), is_read)
        {
            let prefix = if shared { Prefix::Lock } else { Prefix::None };
            return self.each_live_lane(
                args,
                addresses,
                &args[3..],
                None,
                &|this, address, operands| {
                    this.out.push(form, None, &[Value::At(address), operands[0]], &[], prefix);
                    None
                },
            );
        }
        let update = if shared { Self::shared_update } else { Self::unshared_update };
        self.each_live_lane(
            args,
            addresses,
            &args[3..],
            is_read.then_some(ty),
            &|this, address, operands| Some(update(this, op, address, operands, ty)),
        )
    }

    /// Lanes that add to one counter take one turn at it, and share out the range among themselves.
    fn add_for_all_lanes(
        &mut self,
        args: &[Reg],
        addresses: Addresses,
        ty: Type,
        is_read: bool,
    ) -> Parts {
        let sum = self.buffer(BUFFERS);
        self.store(sum, Kind::scalar(ty), &[Value::Int(0)]);
        self.each_live_lane(args, addresses, &args[3..], None, &|this, address, operands| {
            let counter = this.out.op(form!(Lea_r64_m), &[Value::At(address)]);
            this.store(sum.plus(8), Kind::scalar(Type::I64), &[counter]);
            Some(this.unshared_update(AtomicOp::Add, sum, operands, ty))
        });
        let total = self.load_scalar(sum, ty);
        let counter = self.load_scalar(sum.plus(8), Type::I64);
        let counter = Address::of(Base::Reg(self.out.in_register(counter)), 0);
        let before = self.shared_update(AtomicOp::Add, counter, &[total], ty);
        if !is_read {
            return Parts::new();
        }
        self.store(sum, Kind::scalar(ty), &[before]);
        self.each_live_lane(args, addresses, &args[3..], Some(ty), &|this, _, operands| {
            Some(this.unshared_update(AtomicOp::Add, sum, operands, ty))
        })
    }

    /// Returns what was there before, as does [`Self::unshared_update`].
    fn shared_update(
        &mut self,
        op: AtomicOp,
        address: Address,
        operands: &[Value],
        ty: Type,
    ) -> Value {
        let long = is_long(ty);
        match (op, op.binary(), operands) {
            (AtomicOp::Add, ..) => {
                self.exchange(form!(long => Xadd_rm64_r64, Xadd_rm32_r32), address, operands[0])
            }
            (_, Some(op), _) => {
                let again = self.out.label();
                let first = self.load_scalar(address, ty);
                self.out.jump(again, &[first]);
                let expected = self.out.start(again, [RegClass::Int])[0];
                let new = self.binary(op, ty, expected, operands[0]);
                let found = self.compare_exchange(address, expected, new, ty);
                self.out.jump_if(Condition::NotEqual, again, &[found]);
                found
            }
            (_, None, &[new]) => {
                self.exchange(form!(long => Xchg_rm64_r64, Xchg_rm32_r32), address, new)
            }
            (_, None, &[expected, new]) => self.compare_exchange(address, expected, new, ty),
            _ => self.load_scalar(address, ty),
        }
    }

    /// An instruction that replaces its register with what was in memory.
    fn exchange(&mut self, form: &'static Form, address: Address, operand: Value) -> Value {
        let before = self.out.fresh(RegClass::Int);
        self.out.push(
            form,
            None,
            &[Value::At(address), operand],
            &[Operand::reg_fixed_def(before, RAX)],
            Prefix::Lock,
        );
        self.out.fix_last_arg(RAX);
        Value::Reg(before)
    }

    /// The flags tell whether what was found is what was expected.
    fn compare_exchange(
        &mut self,
        address: Address,
        expected: Value,
        new: Value,
        ty: Type,
    ) -> Value {
        let expected = self.out.in_register(expected);
        let found = self.out.fresh(RegClass::Int);
        let unnamed = [Operand::reg_fixed_use(expected, RAX), Operand::reg_fixed_def(found, RAX)];
        let form = form!(is_long(ty) => Cmpxchg_rm64_r64, Cmpxchg_rm32_r32);
        self.out.push(form, None, &[Value::At(address), new], &unnamed, Prefix::Lock);
        Value::Reg(found)
    }

    fn unshared_update(
        &mut self,
        op: AtomicOp,
        address: Address,
        operands: &[Value],
        ty: Type,
    ) -> Value {
        let before = self.load_scalar(address, ty);
        let after = match (op.binary(), operands) {
            (Some(op), _) => self.binary(op, ty, before, operands[0]),
            (None, &[new]) => new,
            (None, &[expected, new]) => {
                let is_expected = self.compare(Compare::Eq, ty, before, expected);
                self.select(is_expected, new, before)
            }
            (None, _) => return before,
        };
        self.store(address, Kind::scalar(ty), &[after]);
        before
    }
}
