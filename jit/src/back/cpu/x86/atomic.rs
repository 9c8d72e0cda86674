//! Selects instructions for atomics, which run lane after lane. Only memory that other threads see
//! needs the `lock` prefix.

use regalloc2::{Operand, RegClass};

use super::allocate::RAX;
use super::code::{AddressBase, FlagCondition, Prefix, X86Address, X86Operand};
use super::form::{InstructionForm, form};
use super::function::{X86Emitter, X86Parts, is_long};
use super::memory::BUFFERS;
use crate::back::cpu::lane::{LaneAddresses, LaneReg, LaneType};
use crate::ir::{AtomicOp, Binary, Compare, Op, Type};

/// Returns the instruction that updates memory in place, if there is one. It does not give the old
/// value.
fn in_place(op: AtomicOp, ty: Type, by_constant: bool) -> Option<&'static InstructionForm> {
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

impl X86Emitter<'_> {
    /// Makes the atomic access of each active lane. Returns no parts if nothing reads the result.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        lanes: LaneAddresses,
        operands: &[LaneReg],
        is_shared: bool,
        result: Option<LaneReg>,
    ) -> X86Parts {
        let ty = self.function.kind(result.unwrap_or_else(|| operands[0])).ty;
        let is_read = result.is_some_and(|result| self.use_counts[result.0] > 0);
        let is_scalar = |reg: &LaneReg| !self.function.kind(*reg).wide;
        if self.function.as_constant(lanes.mask) == Some(1)
            && self.function.as_constant(lanes.index) == Some(0)
            && operands.iter().chain(&result).all(is_scalar)
        {
            let address = self.indexed_address(lanes.base, 0);
            let operands: X86Parts = operands.iter().map(|&reg| self.one(reg)).collect();
            let update = if is_shared { Self::shared_update } else { Self::unshared_update };
            let before = update(self, op, address, &operands, ty);
            return result.map(|_| before).into_iter().collect();
        }
        let has_one_address = lanes.indexing.step == 0 && !self.function.kind(lanes.index).wide;
        if op == AtomicOp::Add && is_shared && has_one_address {
            return self.add_for_all_lanes(lanes, operands, ty, is_read);
        }
        if ty.is_float() && is_shared && has_one_address {
            return self.swap_for_all_lanes(op, lanes, operands, ty, is_read);
        }
        let is_known = |&reg: &LaneReg| {
            !self.function.kind(reg).wide && self.function.as_constant(reg).is_some()
        };
        if !is_read && let Some(form) = in_place(op, ty, operands.first().is_some_and(is_known)) {
            let prefix = if is_shared { Prefix::Lock } else { Prefix::None };
            return self.each_active_lane(lanes, operands, None, &|this, address, operands| {
                this.out.push(form, None, &[X86Operand::At(address), operands[0]], &[], prefix);
                None
            });
        }
        let update = if is_shared { Self::shared_update } else { Self::unshared_update };
        self.each_active_lane(lanes, operands, is_read.then_some(ty), &|this, address, operands| {
            Some(update(this, op, address, operands, ty))
        })
    }

    /// Adds the amounts of all active lanes to one counter in a single atomic, and gives each lane
    /// the value that it would have found.
    fn add_for_all_lanes(
        &mut self,
        lanes: LaneAddresses,
        amount: &[LaneReg],
        ty: Type,
        is_read: bool,
    ) -> X86Parts {
        let sum = self.buffer(BUFFERS);
        self.store(sum, LaneType::scalar(ty), &[X86Operand::Int(0)]);
        self.each_active_lane(lanes, amount, None, &|this, address, operands| {
            this.note_address(sum.plus(8), address);
            Some(this.unshared_update(AtomicOp::Add, sum, operands, ty))
        });
        let total = self.load_scalar(sum, ty);
        let counter = self.noted_address(sum.plus(8));
        let before = self.shared_update(AtomicOp::Add, counter, &[total], ty);
        if !is_read {
            return X86Parts::new();
        }
        self.store(sum, LaneType::scalar(ty), &[before]);
        self.each_active_lane(lanes, amount, Some(ty), &|this, _, operands| {
            Some(this.unshared_update(AtomicOp::Add, sum, operands, ty))
        })
    }

    /// Applies the floats of all active lanes to one address in a single compare-and-swap. They are
    /// applied in turn, since summing them first would round differently.
    fn swap_for_all_lanes(
        &mut self,
        op: AtomicOp,
        lanes: LaneAddresses,
        operand: &[LaneReg],
        ty: Type,
        is_read: bool,
    ) -> X86Parts {
        let running = self.buffer(BUFFERS);
        self.each_active_lane(lanes, &[], None, &|this, address, _| {
            this.note_address(running.plus(8), address);
            None
        });
        let address = self.noted_address(running.plus(8));
        let mut found = X86Parts::new();
        self.swap_until_unchanged(address, ty, |this, before| {
            this.store(running, LaneType::scalar(ty), &[before]);
            found = this.each_active_lane(
                lanes,
                operand,
                is_read.then_some(ty),
                &|this, _, operands| Some(this.unshared_update(op, running, operands, ty)),
            );
            this.load_scalar(running, ty)
        });
        found
    }

    /// Stores a lane's address at `place`, for use after the loop over the lanes.
    fn note_address(&mut self, place: X86Address, address: X86Address) {
        let address = self.out.op(form!(Lea_r64_m), &[X86Operand::At(address)]);
        self.store(place, LaneType::scalar(Type::I64), &[address]);
    }

    fn noted_address(&mut self, place: X86Address) -> X86Address {
        let address = self.load_scalar(place, Type::I64);
        X86Address::of(AddressBase::Reg(self.out.in_register(address)), 0)
    }

    /// Replaces a value with what `update` makes of it, and repeats that until no other thread has
    /// come between. Returns the old value.
    fn swap_until_unchanged(
        &mut self,
        address: X86Address,
        ty: Type,
        update: impl FnOnce(&mut Self, X86Operand) -> X86Operand,
    ) -> X86Operand {
        let word = ty.as_int();
        let again = self.out.label();
        let first = self.load_scalar(address, word);
        self.out.jump(again, &[first]);
        let expected = self.out.start(again, [RegClass::Int])[0];
        let before = if ty.is_float() { self.splat(expected, word) } else { expected };
        let after = update(self, before);
        let new = if ty.is_float() { self.first_lane(after, word) } else { after };
        let found = self.compare_exchange(address, expected, new, word);
        self.out.jump_if(FlagCondition::NotEqual, again, &[found]);
        if ty.is_float() { before } else { found }
    }

    /// Updates memory that other threads see, and returns the old value.
    fn shared_update(
        &mut self,
        op: AtomicOp,
        address: X86Address,
        operands: &[X86Operand],
        ty: Type,
    ) -> X86Operand {
        let long = is_long(ty);
        match (op, op.binary(), operands) {
            (AtomicOp::Add, ..) => {
                self.exchange(form!(long => Xadd_rm64_r64, Xadd_rm32_r32), address, operands[0])
            }
            (_, Some(op), _) => self.swap_until_unchanged(address, ty, |this, before| {
                this.scalar_arithmetic(&Op::binary(op), &[before, operands[0]], ty, ty)
            }),
            (_, None, &[new]) => {
                self.exchange(form!(long => Xchg_rm64_r64, Xchg_rm32_r32), address, new)
            }
            (_, None, &[expected, new]) => self.compare_exchange(address, expected, new, ty),
            _ => self.load_scalar(address, ty),
        }
    }

    /// Writes an instruction that replaces its register with the old value in memory, and returns
    /// that.
    fn exchange(
        &mut self,
        form: &'static InstructionForm,
        address: X86Address,
        operand: X86Operand,
    ) -> X86Operand {
        let before = self.out.fresh(RegClass::Int);
        self.out.push(
            form,
            None,
            &[X86Operand::At(address), operand],
            &[Operand::reg_fixed_def(before, RAX)],
            Prefix::Lock,
        );
        self.out.fix_last_arg(RAX);
        X86Operand::Reg(before)
    }

    /// Writes `lock cmpxchg`, and returns the old value. The flags tell whether that was the
    /// expected one.
    fn compare_exchange(
        &mut self,
        address: X86Address,
        expected: X86Operand,
        new: X86Operand,
        ty: Type,
    ) -> X86Operand {
        let expected = self.out.in_register(expected);
        let found = self.out.fresh(RegClass::Int);
        let unnamed = [Operand::reg_fixed_use(expected, RAX), Operand::reg_fixed_def(found, RAX)];
        let form = form!(is_long(ty) => Cmpxchg_rm64_r64, Cmpxchg_rm32_r32);
        self.out.push(form, None, &[X86Operand::At(address), new], &unnamed, Prefix::Lock);
        X86Operand::Reg(found)
    }

    /// Updates memory of this thread alone with plain instructions, and returns the old value.
    fn unshared_update(
        &mut self,
        op: AtomicOp,
        address: X86Address,
        operands: &[X86Operand],
        ty: Type,
    ) -> X86Operand {
        let before = self.load_scalar(address, ty);
        let after = match (op.binary(), operands) {
            (Some(op), _) => {
                self.scalar_arithmetic(&Op::binary(op), &[before, operands[0]], ty, ty)
            }
            (None, &[new]) => new,
            (None, &[expected, new]) => {
                let is_expected = self.compare(Compare::Eq, ty, before, expected);
                self.select(is_expected, new, before)
            }
            (None, _) => return before,
        };
        self.store(address, LaneType::scalar(ty), &[after]);
        before
    }
}
