//! Translates arithmetic on scalars, and the operations that Cranelift spells the same way for
//! vectors.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, Value, types};

use super::function::{ClifEmitter, scalar_type};
use crate::back::cpu::lane::{LaneReg, is_shift};
use crate::ir::{Binary, Compare, Conversion, FloatFormat, Op, Type, Unary, eval};

impl ClifEmitter<'_> {
    /// Applies an operation to scalars. `values` holds one lane of each of the `args`.
    pub fn scalar_arithmetic(
        &mut self,
        op: &Op,
        args: &[LaneReg],
        values: &[Value],
        ty: Type,
    ) -> Value {
        match (op, values) {
            (Op::Unary(Unary::Not), &[a]) if ty == Type::Bool => self.binary_imm(Binary::Xor, a, 1),
            (&Op::Unary(op), &[a]) => self.unary(op, a),
            (&Op::Binary { op: op @ (Binary::FMin | Binary::FMax), .. }, &[a, b]) => {
                self.float_min_max(op, args, a, b)
            }
            (&Op::Binary { op, .. }, &[a, b]) => self.binary(op, a, b),
            (&Op::Compare(op), &[a, b]) => self.compare(op, a, b),
            (&Op::Convert(conversion), &[a]) => self.convert(conversion, a, ty),
            (Op::Select, &[condition, a, b]) => self.ins().select(condition, a, b),
            (_, &[a, b, c]) => self.multiply_add(op, a, b, c),
            _ => unreachable!("{op:?} is no arithmetic"),
        }
    }

    /// Reinterprets a value's bits as another type.
    pub fn cast(&mut self, value: Value, to: clif::Type) -> Value {
        if self.type_of(value) == to {
            return value;
        }
        self.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// Truncates or extends a scalar integer.
    pub fn resize(&mut self, value: Value, to: clif::Type, signed: bool) -> Value {
        match self.type_of(value) {
            from if from == to => value,
            from if from.bits() > to.bits() => self.ins().ireduce(to, value),
            _ if signed => self.ins().sextend(to, value),
            _ => self.ins().uextend(to, value),
        }
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ins = self.ins();
        match op {
            Unary::Not => ins.bnot(a),
            Unary::LeadingZeros => ins.clz(a),
            Unary::TrailingZeros => ins.ctz(a),
            Unary::CountOnes => ins.popcnt(a),
            Unary::ReverseBits => unreachable!("`{op}` has been expanded"),
            Unary::FNeg => ins.fneg(a),
            Unary::FAbs => ins.fabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::RoundToZero => ins.trunc(a),
            Unary::RoundToEven => ins.nearest(a),
        }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ins = self.ins();
        match op {
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::UMulHigh => ins.umulhi(a, b),
            Binary::SMulHigh => ins.smulhi(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::UShr => ins.ushr(a, b),
            Binary::SShr => ins.sshr(a, b),
            Binary::UMin => ins.umin(a, b),
            Binary::UMax => ins.umax(a, b),
            Binary::SMin => ins.smin(a, b),
            Binary::SMax => ins.smax(a, b),
            Binary::UDot | Binary::SDot | Binary::USDot => unreachable!("`{op}` has been expanded"),
            Binary::FAdd => ins.fadd(a, b),
            Binary::FSub => ins.fsub(a, b),
            Binary::FMul => ins.fmul(a, b),
            Binary::FDiv => ins.fdiv(a, b),
            Binary::FMin | Binary::FMax => self.float_min_max(op, &[], a, b),
            Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem => self.divide(op, a, b),
        }
    }

    pub fn binary_imm(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.int(if is_shift(op) { types::I32 } else { self.type_of(a) }, b);
        self.binary(op, a, b)
    }

    /// Divides without trapping. The processor would trap on a divisor of zero, and on the lowest
    /// value divided by -1.
    fn divide(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        if let Binary::UDiv | Binary::URem = op {
            let divisor = self.binary_imm(Binary::UMax, b, 1);
            return if op == Binary::UDiv {
                self.ins().udiv(a, divisor)
            } else {
                self.ins().urem(a, divisor)
            };
        }
        let one = self.int(ty, 1);
        let next = self.ins().iadd(b, one);
        let is_risky = self.compare(Compare::ULe, next, one);
        let divisor = self.ins().select(is_risky, one, b);
        if op == Binary::SRem {
            return self.ins().srem(a, divisor);
        }
        let quotient = self.ins().sdiv(a, divisor);
        let product = self.ins().imul(a, b);
        self.ins().select(is_risky, product, quotient)
    }

    /// Computes `fmin` or `fmax`. That takes one comparison if one of the `args` is a constant
    /// other than NaN.
    pub fn float_min_max(&mut self, op: Binary, args: &[LaneReg], a: Value, b: Value) -> Value {
        let is_number = |&arg: &LaneReg| {
            self.function
                .as_constant(arg)
                .is_some_and(|bits| !eval::float(self.function.kind(arg).ty, bits).is_nan())
        };
        let number = args.iter().position(is_number);
        let (a, b) = if number == Some(1) { (b, a) } else { (a, b) };
        let (lower, higher) = if op == Binary::FMin { (b, a) } else { (a, b) };
        let takes_b = self.ins().fcmp(FloatCC::LessThan, lower, higher);
        let chosen = self.select_float(takes_b, b, a);
        if number.is_some() {
            return chosen;
        }
        let is_nan = self.ins().fcmp(FloatCC::Unordered, a, a);
        self.select_float(is_nan, b, chosen)
    }

    fn select_float(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        if !ty.is_vector() {
            return self.ins().select(condition, a, b);
        }
        let condition = self.cast(condition, ty);
        self.ins().bitselect(condition, a, b)
    }

    pub fn multiply_add(&mut self, op: &Op, a: Value, b: Value, c: Value) -> Value {
        if *op == Op::Fma || self.machine.has_fma {
            return self.ins().fma(a, b, c);
        }
        let product = self.ins().fmul(a, b);
        self.ins().fadd(product, c)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        let ins = self.ins();
        match op {
            Compare::Eq => ins.icmp(IntCC::Equal, a, b),
            Compare::Ne => ins.icmp(IntCC::NotEqual, a, b),
            Compare::ULt => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Compare::ULe => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            Compare::SLt => ins.icmp(IntCC::SignedLessThan, a, b),
            Compare::SLe => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            Compare::FEq => ins.fcmp(FloatCC::Equal, a, b),
            Compare::FNe => ins.fcmp(FloatCC::NotEqual, a, b),
            Compare::FLt => ins.fcmp(FloatCC::LessThan, a, b),
            Compare::FLe => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
        }
    }

    fn convert(&mut self, conversion: Conversion, a: Value, ty: Type) -> Value {
        use Conversion::*;
        let to = scalar_type(ty);
        match conversion {
            FloatToSigned | FloatToUnsigned => {
                let int = self.saturate(
                    a,
                    if ty == Type::I64 { to } else { types::I32 },
                    ty,
                    conversion == FloatToSigned,
                );
                self.resize(int, to, false)
            }
            SignedToFloat => self.ins().fcvt_from_sint(to, a),
            UnsignedToFloat => self.ins().fcvt_from_uint(to, a),
            FloatResize => match ty.expect_float() {
                FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
                FloatFormat::F32 => self.ins().fdemote(to, a),
                FloatFormat::F64 => self.ins().fpromote(to, a),
            },
            Bits => self.cast(a, to),
            FromHalf | ToHalf => unreachable!("`{conversion}` has been lowered"),
            Truncate | ZeroExtend | SignExtend | PtrToInt | IntToPtr | Space => {
                self.resize(a, to, conversion == SignExtend)
            }
        }
    }

    /// Converts a float to an integer of the type `held`, clamped to the range of `ty`.
    pub fn saturate(&mut self, a: Value, held: clif::Type, ty: Type, signed: bool) -> Value {
        let int = if signed {
            self.ins().fcvt_to_sint_sat(held, a)
        } else {
            self.ins().fcvt_to_uint_sat(held, a)
        };
        match (ty.bytes() < 4, signed) {
            (false, _) => int,
            (true, false) => self.binary_imm(Binary::UMin, int, ty.mask() as i64),
            (true, true) => {
                let highest = (ty.mask() >> 1) as i64;
                let int = self.binary_imm(Binary::SMin, int, highest);
                self.binary_imm(Binary::SMax, int, -highest - 1)
            }
        }
    }
}
