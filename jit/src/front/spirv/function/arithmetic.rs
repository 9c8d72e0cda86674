//! Arithmetic, comparisons, and operations on bits.

use ::spirv::{Decoration, Op};

use super::FunctionTranslator;
use super::library::Signedness::{self, Signed, Unsigned};
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::{Result, require};
use crate::ir::{self, Binary, Compare, Conversion, Quick, Type, Unary, Value, Values};

/// The translation of an instruction that needs only one IR operation or one call.
enum SimpleOperation {
    Unary(Unary),
    Binary(Binary),
    /// A comparison, with its operands in order or swapped, and its result kept or negated.
    Compare {
        op: Compare,
        swaps: bool,
        negates: bool,
    },
    Call(&'static str, Signedness),
}

fn simple_operation(op: Op) -> Option<SimpleOperation> {
    use SimpleOperation::Call;
    let unary = SimpleOperation::Unary;
    let binary = SimpleOperation::Binary;
    let compare = |op| SimpleOperation::Compare { op, swaps: false, negates: false };
    let swapped = |op| SimpleOperation::Compare { op, swaps: true, negates: false };
    let negated = |op, swaps| SimpleOperation::Compare { op, swaps, negates: true };
    Some(match op {
        Op::Not | Op::LogicalNot => unary(Unary::Not),
        Op::FNegate => unary(Unary::FNeg),
        Op::BitReverse => unary(Unary::ReverseBits),
        Op::IAdd => binary(Binary::Add),
        Op::ISub => binary(Binary::Sub),
        Op::IMul => binary(Binary::Mul),
        Op::UDiv => binary(Binary::UDiv),
        Op::SDiv => binary(Binary::SDiv),
        Op::UMod => binary(Binary::URem),
        Op::SRem => binary(Binary::SRem),
        Op::FAdd => binary(Binary::FAdd),
        Op::FSub => binary(Binary::FSub),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => binary(Binary::FMul),
        Op::FDiv => binary(Binary::FDiv),
        Op::BitwiseAnd | Op::LogicalAnd => binary(Binary::And),
        Op::BitwiseOr | Op::LogicalOr => binary(Binary::Or),
        Op::BitwiseXor => binary(Binary::Xor),
        Op::ShiftLeftLogical => binary(Binary::Shl),
        Op::ShiftRightLogical => binary(Binary::UShr),
        Op::ShiftRightArithmetic => binary(Binary::SShr),
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => compare(Compare::Eq),
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => compare(Compare::Ne),
        Op::ULessThan => compare(Compare::ULt),
        Op::ULessThanEqual => compare(Compare::ULe),
        Op::SLessThan => compare(Compare::SLt),
        Op::SLessThanEqual => compare(Compare::SLe),
        Op::UGreaterThan => swapped(Compare::ULt),
        Op::UGreaterThanEqual => swapped(Compare::ULe),
        Op::SGreaterThan => swapped(Compare::SLt),
        Op::SGreaterThanEqual => swapped(Compare::SLe),
        Op::FOrdEqual => compare(Compare::FEq),
        Op::FUnordNotEqual => compare(Compare::FNe),
        Op::FOrdLessThan => compare(Compare::FLt),
        Op::FOrdLessThanEqual => compare(Compare::FLe),
        Op::FOrdGreaterThan => swapped(Compare::FLt),
        Op::FOrdGreaterThanEqual => swapped(Compare::FLe),
        Op::FUnordLessThan => negated(Compare::FLe, true),
        Op::FUnordLessThanEqual => negated(Compare::FLt, true),
        Op::FUnordGreaterThan => negated(Compare::FLe, false),
        Op::FUnordGreaterThanEqual => negated(Compare::FLt, false),
        Op::FOrdNotEqual | Op::LessOrGreater => Call("islessgreater", Signed),
        Op::Ordered => Call("isordered", Signed),
        Op::Unordered => Call("isunordered", Signed),
        Op::IsNan => Call("isnan", Signed),
        Op::IsInf => Call("isinf", Signed),
        Op::IsFinite => Call("isfinite", Signed),
        Op::IsNormal => Call("isnormal", Signed),
        Op::SignBitSet => Call("signbit", Signed),
        Op::FmaKHR => Call("fma", Signed),
        Op::FRem => Call("fmod", Signed),
        Op::BitCount => Call("popcount", Unsigned),
        Op::BitFieldInsert => Call("bitfield_insert", Unsigned),
        Op::BitFieldSExtract => Call("bitfield_extract_signed", Unsigned),
        Op::BitFieldUExtract => Call("bitfield_extract_unsigned", Unsigned),
        _ => return None,
    })
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_arithmetic(&mut self, inst: Instruction<'a>) -> Result<bool> {
        match inst.op {
            op if let Some(simple) = simple_operation(op) => self.simple_operation(inst, simple),
            Op::SNegate => self.lanewise(inst, |this, [a]| {
                let zero = this.builder.constant(this.builder.ty(a), 0);
                Ok(this.builder.binary(Binary::Sub, zero, a))
            }),
            Op::SMod => self.lanewise(inst, |this, [a, b]| Ok(this.signed_modulo(a, b))),
            Op::FMod => self.lanewise(inst, |this, [a, b]| this.float_modulo(a, b)),
            Op::FUnordEqual => self.lanewise(inst, |this, operands: [Value; 2]| {
                let differ = this.call_scalar("islessgreater", Signed, &operands)?;
                Ok(this.builder.compare_imm(Compare::Eq, differ, 0))
            }),
            Op::Any | Op::All => {
                let op = if inst.op == Op::Any { Binary::Or } else { Binary::And };
                let lanes = self.lanes(inst, 0)?;
                let result = self.fold(op, &lanes);
                self.define_one(inst, result)
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.double_width(inst)
            }
            Op::SDot | Op::SDotAccSat => self.integer_dot(inst, [true, true]),
            Op::UDot | Op::UDotAccSat => self.integer_dot(inst, [false, false]),
            Op::SUDot | Op::SUDotAccSat => self.integer_dot(inst, [true, false]),
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    fn simple_operation(&mut self, inst: Instruction<'a>, simple: SimpleOperation) -> Result<()> {
        match simple {
            SimpleOperation::Unary(op) => {
                self.lanewise(inst, |this, [a]| Ok(this.builder.unary(op, a)))
            }
            SimpleOperation::Binary(op) => self.binary(inst, op),
            SimpleOperation::Compare { op, swaps, negates } => {
                self.lanewise(inst, |this, [a, b]| {
                    let [a, b] = if swaps { [b, a] } else { [a, b] };
                    let result = this.builder.compare(op, a, b);
                    Ok(if negates { this.builder.unary(Unary::Not, result) } else { result })
                })
            }
            SimpleOperation::Call(name, sign) => self.define_by_call(inst, name, sign),
        }
    }

    fn binary(&mut self, inst: Instruction<'a>, op: Binary) -> Result<()> {
        let ty = self.result_scalar(inst)?;
        let is_shift = matches!(op, Binary::Shl | Binary::UShr | Binary::SShr);
        let no_wrap = matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl)
            && self.shared.index.has(inst.id, Decoration::NoSignedWrap);
        let is_quick = op == Binary::FDiv && ty == Type::F32 && self.options().unsafe_math;
        let op =
            if is_quick { ir::Op::Quick(Quick::Divide) } else { ir::Op::Binary { op, no_wrap } };
        self.lanewise(inst, |this, [a, b]| {
            let b = if is_shift { this.builder.resize(b, ty, false) } else { b };
            Ok(this.builder.value(op.clone(), &[a, b], ty))
        })
    }

    /// Combines values, of which there is at least one, from left to right.
    pub(super) fn fold(&mut self, op: Binary, values: &[Value]) -> Value {
        values[1..].iter().fold(values[0], |all, &value| self.builder.binary(op, all, value))
    }

    /// Returns the remainder that has the sign of `b`.
    fn signed_modulo(&mut self, a: Value, b: Value) -> Value {
        let builder = &mut self.builder;
        let remainder = builder.binary(Binary::SRem, a, b);
        let signs = builder.binary(Binary::Xor, remainder, b);
        let signs_differ = builder.compare_imm(Compare::SLt, signs, 0);
        let is_inexact = builder.compare_imm(Compare::Ne, remainder, 0);
        let must_move = builder.binary(Binary::And, signs_differ, is_inexact);
        let moved = builder.binary(Binary::Add, remainder, b);
        builder.select(must_move, moved, remainder)
    }

    fn float_modulo(&mut self, a: Value, b: Value) -> Result<Value> {
        let remainder = self.call_scalar("fmod", Signed, &[a, b])?;
        let signed = self.call_scalar("copysign", Signed, &[remainder, b])?;
        let has_right_sign = self.builder.compare(Compare::FEq, remainder, signed);
        let moved = self.builder.binary(Binary::FAdd, remainder, b);
        Ok(self.builder.select(has_right_sign, signed, moved))
    }

    /// Translates an operation whose result is a struct of a low and a high part.
    fn double_width(&mut self, inst: Instruction<'a>) -> Result<()> {
        let parts = self.map_lanes(inst, |this, [a, b]| {
            let builder = &mut this.builder;
            let (low_op, high_op) = match inst.op {
                Op::IAddCarry => (Binary::Add, None),
                Op::ISubBorrow => (Binary::Sub, None),
                Op::UMulExtended => (Binary::Mul, Some(Binary::UMulHigh)),
                _ => (Binary::Mul, Some(Binary::SMulHigh)),
            };
            let low = builder.binary(low_op, a, b);
            if let Some(high_op) = high_op {
                return Ok([low, builder.binary(high_op, a, b)]);
            }
            let smaller = if low_op == Binary::Add { low } else { a };
            let carries = builder.compare(Compare::ULt, smaller, b);
            Ok([low, builder.convert(Conversion::ZeroExtend, carries, builder.ty(a))])
        })?;
        self.define_pair(inst, &parts)
    }

    /// Translates a dot product of integers. `are_signed` says how to extend each operand.
    fn integer_dot(&mut self, inst: Instruction<'a>, are_signed: [bool; 2]) -> Result<()> {
        let ty = self.result_scalar(inst)?;
        let a = self.extended_components(inst, 0, ty, are_signed[0])?;
        let b = self.extended_components(inst, 1, ty, are_signed[1])?;
        require!(a.len() == b.len(), "its operands differ in their number of components");
        let products: Values =
            a.iter().zip(&b).map(|(&a, &b)| self.builder.binary(Binary::Mul, a, b)).collect();
        let mut sum = self.fold(Binary::Add, &products);
        if matches!(inst.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let sign = if are_signed[0] { Signed } else { Unsigned };
            let earlier = self.scalar(inst, 2)?;
            sum = self.call_scalar("add_sat", sign, &[sum, earlier])?;
        }
        self.define_one(inst, sum)
    }

    /// Returns the components of a vector, or the bytes of a scalar, extended to `ty`.
    fn extended_components(
        &mut self,
        inst: Instruction<'a>,
        index: usize,
        ty: Type,
        is_signed: bool,
    ) -> Result<Values> {
        let mut lanes = self.lanes(inst, index)?;
        if lanes.len() == 1 {
            lanes = self.regroup_bits(&lanes, Type::I8, 4)?;
        }
        Ok(lanes.into_iter().map(|lane| self.builder.resize(lane, ty, is_signed)).collect())
    }
}
