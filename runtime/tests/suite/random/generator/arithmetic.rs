//! Operands and arithmetic. Floats in scope are never NaN, tiny or a negative zero, on which
//! devices may differ.

use petrary_jit::ir::{Binary, Compare, Conversion, Op, Type, Unary, Value};

use super::{Generator, INTS, Known};

impl Generator<'_> {
    pub fn operands(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| self.operand(ty, false).value).collect()
    }

    /// Returns a value of this type: usually a recent one, converted if need be.
    pub fn operand(&mut self, ty: Type, must_be_uniform: bool) -> Known {
        if self.one_in(6) {
            return Known { value: self.constant(ty), is_uniform: true };
        }
        let is_typed = !self.one_in(4);
        let usable: Vec<Known> = self
            .known
            .iter()
            .copied()
            .filter(|known| known.is_uniform || !must_be_uniform)
            .collect();
        let fitting: Vec<Known> =
            usable.iter().copied().filter(|known| self.out.ty(known.value) == ty).collect();
        let choices = if is_typed && !fitting.is_empty() { fitting } else { usable };
        if choices.is_empty() {
            return Known { value: self.constant(ty), is_uniform: true };
        }
        let oldest = if self.rng.bool() { choices.len().saturating_sub(3) } else { 0 };
        let known = self.pick(&choices[oldest..]);
        Known { value: self.convert(known.value, ty), ..known }
    }

    fn constant(&mut self, ty: Type) -> Value {
        if ty.is_float() {
            let small = f64::from(self.rng.i32(-400..400)) / 8.0;
            let value = self.pick(&[
                small,
                small,
                small,
                0.0,
                2147483648.0,
                -3e9,
                4294967296.0,
                1e19,
                f64::INFINITY,
            ]);
            return self.out.float(ty, value);
        }
        let small = self.rng.i64(-4..20) as u64;
        let any = self.rng.u64(..);
        let power = 1 << self.rng.u32(..ty.bits());
        let bits = self.pick(&[
            small,
            small,
            small,
            any,
            power,
            ty.mask() >> 1,
            1 << (ty.bits() - 1),
            u64::MAX,
        ]);
        self.out.constant(ty, bits)
    }

    pub fn tame(&mut self, value: Value) -> Value {
        let ty = self.out.ty(value);
        if !ty.is_float() {
            return value;
        }
        let size = self.out.unary(Unary::FAbs, value);
        let least = self.out.float(ty, if ty == Type::F16 { 6e-8 } else { 1e-18 });
        let zero = self.out.float(ty, 0.0);
        let is_large = self.out.compare(Compare::FLe, least, size);
        self.out.select(is_large, value, zero)
    }

    /// Turns some floats into NaN.
    fn maybe_nan(&mut self, value: Value) -> Value {
        let ty = self.out.ty(value);
        if !ty.is_float() || !self.one_in(3) {
            return value;
        }
        let limit = self.constant(ty);
        let nan = self.out.float(ty, f64::NAN);
        let is_below = self.out.compare(Compare::FLt, value, limit);
        self.out.select(is_below, nan, value)
    }

    fn convert(&mut self, value: Value, to: Type) -> Value {
        use Conversion::*;
        let from = self.out.ty(value);
        let signed = self.rng.bool();
        let conversion = match (from.is_float(), to.is_float()) {
            _ if from == to => return value,
            _ if to == Type::Bool => {
                let int = self.convert(value, from.as_int());
                let bit = self.out.binary_imm(Binary::And, int, 1 << self.rng.u32(..4));
                return self.out.compare_imm(Compare::Ne, bit, 0);
            }
            (false, false) => return self.out.resize(value, to, signed),
            (false, true) if from == Type::Bool => {
                let int = self.out.resize(value, Type::I32, false);
                return self.convert(int, to);
            }
            (true, true) => FloatResize,
            _ if from.bits() == to.bits() && self.one_in(3) => Bits,
            (true, false) => [FloatToUnsigned, FloatToSigned][usize::from(signed)],
            (false, true) => [UnsignedToFloat, SignedToFloat][usize::from(signed)],
        };
        let value = if conversion == Bits { value } else { self.maybe_nan(value) };
        let converted = self.out.convert(conversion, value, to);
        self.tame(converted)
    }

    pub fn condition(&mut self, must_be_uniform: bool) -> Known {
        if self.one_in(3) {
            return self.operand(Type::Bool, must_be_uniform);
        }
        let ty = self.some_type();
        let [a, b] = [(); 2].map(|()| self.operand(ty, must_be_uniform));
        let fits = |op: &Compare| {
            op.is_float() == ty.is_float() && (ty != Type::Bool || *op <= Compare::Ne)
        };
        let op = self.pick(&Compare::ALL.iter().copied().filter(fits).collect::<Vec<_>>());
        let left = self.maybe_nan(a.value);
        let right = self.maybe_nan(b.value);
        Known { value: self.out.compare(op, left, right), is_uniform: a.is_uniform && b.is_uniform }
    }

    pub fn arithmetic(&mut self) -> Known {
        let ty = self.some_type();
        let uniform = self.one_in(5);
        let [a, b] = [(); 2].map(|()| self.operand(ty, uniform));
        let mut is_uniform = a.is_uniform && b.is_uniform;
        let value = match self.rng.u32(..12) {
            0 => return self.condition(uniform),
            1 => {
                let condition = self.condition(uniform);
                is_uniform &= condition.is_uniform;
                self.out.select(condition.value, a.value, b.value)
            }
            2 => {
                let to = self.some_type();
                return Known { value: self.convert(a.value, to), ..a };
            }
            3 | 4 => self.unary(a.value),
            5 | 6 if ty.is_float() => self.multiply_add([a.value, b.value, a.value]),
            5..8 if ty.is_int() => self.affine(a.value, b.value),
            _ => self.binary(a.value, b.value),
        };
        Known { value: self.tame(value), is_uniform }
    }

    fn unary(&mut self, a: Value) -> Value {
        let ty = self.out.ty(a);
        let is_exact = self.features.exact_floats;
        let fits = |&op: &Unary| match op {
            Unary::Sqrt if !is_exact => false,
            _ => op.is_float() == ty.is_float() && (ty != Type::Bool || op == Unary::Not),
        };
        let op = self.pick(&Unary::ALL.iter().copied().filter(fits).collect::<Vec<_>>());
        self.out.unary(op, a)
    }

    fn binary(&mut self, a: Value, mut b: Value) -> Value {
        use Binary::*;
        let ty = self.out.ty(a);
        let is_exact = self.features.exact_floats;
        let fits = |&op: &Binary| match op {
            FDiv if !is_exact => false,
            _ => {
                op.is_float() == ty.is_float() && (ty != Type::Bool || matches!(op, And | Or | Xor))
            }
        };
        let op = self.pick(&Binary::ALL.iter().copied().filter(fits).collect::<Vec<_>>());
        let [a, spoiled] = [a, b].map(|value| self.maybe_nan(value));
        if !matches!(op, UDiv | SDiv | URem | SRem) {
            return self.out.binary(op, a, spoiled);
        }
        if self.one_in(3) {
            b = self.constant(ty);
        }
        // A division by zero must not trap, but its result is unspecified.
        let result = self.out.binary(op, a, b);
        let is_zero = self.out.compare_imm(Compare::Eq, b, 0);
        self.out.select(is_zero, a, result)
    }

    /// Writes index arithmetic, which keeps a constant stride between neighbouring work-items.
    fn affine(&mut self, a: Value, b: Value) -> Value {
        let ty = self.out.ty(a);
        let through = self.pick(&INTS);
        let item = self.convert(self.context.item, ty);
        let start = if self.known.iter().any(|known| known.value == a && !known.is_uniform) {
            item
        } else {
            a
        };
        let scaling = self.pick(&[Binary::Mul, Binary::Shl, Binary::Add]);
        let factor = self.constant(ty);
        let scaled = self.out.binary(scaling, start, factor);
        let resized = self.convert(scaled, through);
        let back = self.convert(resized, ty);
        let op = self.pick(&[Binary::Add, Binary::Sub]);
        if self.rng.bool() { self.out.binary(op, back, b) } else { self.out.binary(op, b, back) }
    }

    fn multiply_add(&mut self, operands: [Value; 3]) -> Value {
        let ty = self.out.ty(operands[0]);
        if self.features.exact_floats && self.rng.bool() {
            return self.out.value(Op::Fma, &operands, ty);
        }
        // With small integers it makes no difference how often the result is rounded.
        let small = operands.map(|operand| {
            let int = self.out.convert(Conversion::FloatToSigned, operand, Type::I8);
            self.out.convert(Conversion::SignedToFloat, int, ty)
        });
        let op = if self.rng.bool() { Op::Fma } else { Op::MulAdd };
        self.out.value(op, &small, ty)
    }
}
