//! Selects one instruction for several operations: addresses with an index, additions to memory,
//! rotations, bitwise logic, and uses of a comparison of scalar floats. The instructions that have
//! been written for the operands are dropped later, if nothing else reads them.

use smallvec::{SmallVec, smallvec};

use super::code::{AddressBase, FlagCondition, X86Address, X86Operand};
use super::form::form;
use super::function::{X86Emitter, X86Parts, is_double, is_long};
use crate::back::cpu::lane::{LaneOp, LaneReg, LaneType};
use crate::ir::{Binary, Compare, Op, Type, Unary};

/// The truth table of each operand of `vpternlogd`.
const TRUTH_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];
/// The most levels of operations that are joined into one `vpternlogd`.
const MAX_LOGIC_DEPTH: u32 = 3;
/// The most blocks across which a scalar's operands are kept alive in its place.
const NEAR_BLOCKS: usize = 24;

impl<'a> X86Emitter<'a> {
    /// Returns the arithmetic that defines a register, if that is in the current block. A scalar may
    /// also come from a few blocks earlier in the same loop, as an address does across its check.
    fn arithmetic_of(&self, reg: LaneReg) -> Option<(&'a Op, &'a [LaneReg])> {
        let (block, LaneOp::Arithmetic { op, args }) = self.definitions[reg.0]? else {
            return None;
        };
        let is_near = !self.function.kind(reg).wide
            && self.depths[block.0] == self.depths[self.block.0]
            && block.0.abs_diff(self.block.0) <= NEAR_BLOCKS;
        (block == self.block || is_near).then_some((op, args))
    }

    fn operands_of(&self, reg: LaneReg, wanted: Binary) -> Option<[LaneReg; 2]> {
        match self.arithmetic_of(reg)? {
            (&Op::Binary { op, .. }, &[a, b]) if op == wanted => Some([a, b]),
            _ => None,
        }
    }

    fn shifted_by_constant(&self, reg: LaneReg, shift: Binary) -> Option<(LaneReg, u32)> {
        let [value, count] = self.operands_of(reg, shift)?;
        let count = self.function.as_constant(count)? as u32;
        Some((value, count % self.function.kind(reg).ty.bits()))
    }

    /// Returns whether a word is seen to hold one byte of another.
    pub fn is_below_256(&self, reg: LaneReg) -> bool {
        let is_masked = |[_, mask]: [LaneReg; 2]| {
            self.function.as_constant(mask).is_some_and(|bits| bits < 256)
        };
        self.operands_of(reg, Binary::And).is_some_and(is_masked)
            || self.shifted_by_constant(reg, Binary::UShr).is_some_and(|(_, count)| count >= 24)
    }

    /// Returns the address `base + offset`, which has an index if `base` is a sum.
    pub fn indexed_address(&mut self, base: LaneReg, offset: i32) -> X86Address {
        match self.operands_of(base, Binary::Add) {
            Some([a, b]) if !self.function.is_constant(b) => self.sum_as_address(a, b).plus(offset),
            _ => self.address(base, offset),
        }
    }

    /// Returns the constant that a store adds to the integer at its address, if that is all it does.
    pub fn amount_added_at(&self, address: LaneReg, offset: i32, value: LaneReg) -> Option<i32> {
        let [before, amount] = self.operands_of(value, Binary::Add)?;
        let kind = self.function.kind(value);
        let is_loaded_there = matches!(self.definitions[before.0]?.1,
            &LaneOp::Load { address: from, offset: at } if (from, at) == (address, offset));
        let is_update = is_loaded_there
            && self.last_load == Some(before)
            && [before, value].iter().all(|reg| self.use_counts[reg.0] == 1);
        if !is_update || kind.wide || !matches!(kind.ty, Type::I32 | Type::I64) {
            return None;
        }
        kind.ty.signed(self.function.as_constant(amount)?).try_into().ok()
    }

    fn small_shift(&self, reg: LaneReg) -> Option<(LaneReg, u32)> {
        self.shifted_by_constant(reg, Binary::Shl).filter(|&(_, count)| count <= 3)
    }

    fn sum_as_address(&mut self, a: LaneReg, b: LaneReg) -> X86Address {
        let [base, scaled] = if self.small_shift(a).is_some() { [b, a] } else { [a, b] };
        let (index, count) = self.small_shift(scaled).unwrap_or((scaled, 0));
        let [base, index] = [base, index].map(|reg| {
            let value = self.one(reg);
            self.out.in_register(value)
        });
        X86Address { base: AddressBase::Reg(base), index: Some((index, 1 << count)), offset: 0 }
    }

    /// Returns the comparison of floats that gives a scalar bool, with its type and its operands.
    fn float_comparison(&mut self, condition: LaneReg) -> Option<(Compare, Type, [X86Operand; 2])> {
        let (&Op::Compare(op), &[a, b]) = self.arithmetic_of(condition)? else { return None };
        op.is_float().then(|| (op, self.function.kind(a).ty, [self.one(a), self.one(b)]))
    }

    /// Sets the flags from a scalar bool, if it tells the order of two floats.
    pub fn test_order_of_floats(&mut self, condition: LaneReg) -> Option<FlagCondition> {
        let (op @ (Compare::FLt | Compare::FLe), ty, [a, b]) = self.float_comparison(condition)?
        else {
            return None;
        };
        // A NaN counts as below, so the test asks whether the second operand is above.
        self.out.effect(
            form!(is_double(ty) => VEX_Vucomisd_xmm_xmmm64, VEX_Vucomiss_xmm_xmmm32),
            &[b, a],
        );
        Some(if op == Compare::FLt { FlagCondition::Above } else { FlagCondition::AboveOrEqual })
    }

    /// Selects between two scalar floats, if a comparison of their type decides.
    pub fn select_by_floats(
        &mut self,
        [condition, a, b]: [LaneReg; 3],
        ty: Type,
    ) -> Option<X86Operand> {
        let (op, _, [x, y]) = self.float_comparison(condition).filter(|found| found.1 == ty)?;
        let mask = self.lanewise_compare(op, ty, x, y);
        let [a, b] = [a, b].map(|reg| self.one(reg));
        Some(self.blend(ty, mask, a, b))
    }

    /// Writes a binary operation together with some of those that give its operands, if there is an
    /// instruction for them.
    pub fn combined(&mut self, op: Binary, args: [LaneReg; 2], kind: LaneType) -> Option<X86Parts> {
        if !matches!(kind.ty, Type::I32 | Type::I64) {
            return None;
        }
        let [a, b] = args;
        if matches!(op, Binary::Or | Binary::Xor | Binary::Add)
            && let Some(rotated) = self.rotation(a, b, kind).or_else(|| self.rotation(b, a, kind))
        {
            return Some(rotated);
        }
        match op {
            Binary::Add if !kind.wide && !self.function.is_constant(b) => {
                let sum = X86Operand::At(self.sum_as_address(a, b));
                Some(smallvec![
                    self.out.op(form!(is_long(kind.ty) => Lea_r64_m, Lea_r32_m), &[sum])
                ])
            }
            Binary::And | Binary::Or | Binary::Xor if kind.wide && self.is_avx512() => {
                self.ternary_logic(op, args)
            }
            Binary::And => self.and_not(a, b, kind).or_else(|| self.and_not(b, a, kind)),
            _ => None,
        }
    }

    /// Writes a rotation, if the operands are its two shifts and there is an instruction for it.
    fn rotation(&mut self, left: LaneReg, right: LaneReg, kind: LaneType) -> Option<X86Parts> {
        let (value, count) = self.shifted_by_constant(left, Binary::Shl)?;
        let (same, rest) = self.shifted_by_constant(right, Binary::UShr)?;
        if value != same || count + rest != kind.ty.bits() {
            return None;
        }
        let long = is_long(kind.ty);
        let (form, operand) = if !kind.wide {
            let form = form!(long => VEX_Rorx_r64_rm64_imm8, VEX_Rorx_r32_rm32_imm8);
            (form, X86Operand::Int(rest.into()))
        } else if self.is_avx512() {
            let form = form!(long =>
                EVEX_Vprolq_zmm_k1z_zmmm512b64_imm8, EVEX_Vprold_zmm_k1z_zmmm512b32_imm8);
            (form, X86Operand::Int(count.into()))
        } else if count.is_multiple_of(8) {
            let size = kind.ty.bytes() as usize;
            let source = |byte: usize| byte % 16 / size * size + (byte + rest as usize / 8) % size;
            (form!(VEX_Vpshufb_ymm_ymm_ymmm256), self.out.constant(1, |byte| source(byte) as u64))
        } else {
            return None;
        };
        Some(
            self.parts(value).into_iter().map(|part| self.out.op(form, &[part, operand])).collect(),
        )
    }

    /// Writes `!x & other`, if `inverted` is such a complement.
    fn and_not(&mut self, inverted: LaneReg, other: LaneReg, kind: LaneType) -> Option<X86Parts> {
        let (Op::Unary(Unary::Not), &[plain]) = self.arithmetic_of(inverted)? else { return None };
        let form = if kind.wide {
            form!(VEX_Vpandn_ymm_ymm_ymmm256)
        } else {
            form!(is_long(kind.ty) => VEX_Andn_r64_r64_rm64, VEX_Andn_r32_r32_rm32)
        };
        let pairs = self.parts(plain).into_iter().zip(self.parts(other));
        Some(pairs.map(|(plain, other)| self.out.op(form, &[plain, other])).collect())
    }

    /// Writes several bitwise operations on three values as one instruction of AVX-512.
    fn ternary_logic(&mut self, op: Binary, args: [LaneReg; 2]) -> Option<X86Parts> {
        let (table, inputs) = (1..=MAX_LOGIC_DEPTH).rev().find_map(|depth| {
            let mut inputs = SmallVec::new();
            let table = self.truth_table(&Op::binary(op), &args, depth, &mut inputs)?;
            Some((table, inputs))
        })?;
        if inputs[..] == args {
            return None;
        }
        let [a, b, c] = [0, 1, 2].map(|index| self.parts(inputs[index % inputs.len()]));
        let form = form!(EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8);
        let table = X86Operand::Int(table.into());
        Some((0..a.len()).map(|at| self.out.update(form, a[at], &[b[at], c[at], table])).collect())
    }

    /// Returns the truth table of a bitwise operation, and adds the registers that it is a function
    /// of to `inputs`. Returns `None` if there are more than three.
    fn truth_table(
        &self,
        op: &Op,
        args: &[LaneReg],
        depth: u32,
        inputs: &mut SmallVec<[LaneReg; 3]>,
    ) -> Option<u8> {
        let mut operand = |reg: LaneReg| {
            if let Some((op, args)) = self.arithmetic_of(reg)
                && depth > 0
                && self.use_counts[reg.0] == 1
                && matches!(
                    op,
                    Op::Unary(Unary::Not)
                        | Op::Binary { op: Binary::And | Binary::Or | Binary::Xor, .. }
                )
            {
                return self.truth_table(op, args, depth - 1, inputs);
            }
            if !inputs.contains(&reg) {
                inputs.push(reg);
            }
            TRUTH_TABLES.get(inputs.iter().position(|&input| input == reg)?).copied()
        };
        let first = operand(args[0])?;
        Some(match op {
            Op::Binary { op: Binary::And, .. } => first & operand(args[1])?,
            Op::Binary { op: Binary::Or, .. } => first | operand(args[1])?,
            Op::Binary { .. } => first ^ operand(args[1])?,
            _ => !first,
        })
    }
}
