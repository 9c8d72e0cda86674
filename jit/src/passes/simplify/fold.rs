//! The algebraic rules. For all operands, each rule gives the same bits as the instruction that it
//! replaces.

use super::Simplifier;
use crate::ir::{
    Binary, Compare, Conversion, FloatFormat, Inst, Op, Space, Type, Unary, Value, eval,
};

impl Simplifier<'_> {
    /// Returns a simpler value for a pure instruction, if a rule applies. A commutative operation's
    /// constant operand must be on the right.
    pub(super) fn fold(&mut self, op: &Op, args: &[Value], ty: Type) -> Option<Value> {
        if let Some(value) = self.evaluate(op, args, ty) {
            return Some(value);
        }
        match (op, args) {
            (&Op::Unary(op), &[a]) => self.fold_unary(op, a),
            (&Op::Binary { op, no_wrap }, &[a, b]) => match self.function.as_constant(b) {
                Some(bits) => self.fold_with_constant(op, no_wrap, a, bits),
                None => {
                    // This may create a zero even if it is not used, which later values' numbers,
                    // and so their names in generated code, depend on.
                    let if_equal = self.fold_with_itself(op, a);
                    if a == b { if_equal } else { None }
                }
            },
            (&Op::Compare(op), &[a, b]) => self.fold_compare(op, a, b),
            (&Op::Convert(conversion), &[a]) => self.fold_conversion(conversion, a, ty),
            (Op::Select, &[condition, a, b]) => self.fold_select(condition, a, b),
            (Op::Offset, &[pointer, bytes]) => self.fold_offset(pointer, bytes),
            _ => None,
        }
    }

    fn evaluate(&mut self, op: &Op, args: &[Value], ty: Type) -> Option<Value> {
        let mut bits = [0; 3];
        for (bits, &arg) in bits.iter_mut().zip(args) {
            *bits = self.function.as_constant(arg)?;
        }
        let result = match op {
            Op::Convert(Conversion::Space) => 0,
            _ => eval::evaluate(op, self.function.ty(*args.first()?), ty, &bits[..args.len()])?,
        };
        // The only constant pointer is null.
        if ty.is_ptr() && result != 0 {
            return None;
        }
        Some(self.function.constant(ty, result))
    }

    /// Returns the result of a load from a known offset in a constant variable.
    pub(super) fn constant_load(&mut self, load: &Inst) -> Option<Value> {
        let (base, offset) = self.base_and_offset(load.args[0]);
        let (&Op::Address(id), _) = self.expression(base)? else { return None };
        let variable = &self.variables[id.index()];
        let ty = self.function.ty(load.result());
        let end = offset.checked_add(ty.bytes().into())?;
        let has_known_bytes = variable.space == Space::Constant && variable.pointers.is_empty();
        if !has_known_bytes || ty.is_ptr() || end > variable.size? {
            return None;
        }
        let byte = |at: u64| u64::from(variable.bytes.get(at as usize).copied().unwrap_or(0));
        let bits = (offset..end).rev().fold(0, |bits, at| bits << 8 | byte(at));
        Some(self.function.constant(ty, bits))
    }

    /// If a value's operation passes the test and has a constant right operand, returns the left
    /// operand and the constant.
    fn with_constant(&self, value: Value, test: impl Fn(&Op) -> bool) -> Option<(Value, u64)> {
        let (_, [left, right, _]) = self.expression(value).filter(|(op, _)| test(op))?;
        Some((left, self.function.as_constant(right)?))
    }

    /// Splits a pointer into another and a constant offset, which may be zero.
    pub(super) fn base_and_offset(&self, pointer: Value) -> (Value, u64) {
        self.with_constant(pointer, |op| *op == Op::Offset).unwrap_or((pointer, 0))
    }

    fn emit_imm(&mut self, op: Binary, no_wrap: bool, a: Value, bits: u64) -> Value {
        let ty = self.function.ty(a);
        let b = self.function.constant(ty, bits);
        self.emit(Op::Binary { op, no_wrap }, &[a, b], ty)
    }

    fn not(&mut self, a: Value) -> Value {
        self.emit(Op::Unary(Unary::Not), &[a], self.function.ty(a))
    }

    fn fold_unary(&mut self, op: Unary, a: Value) -> Option<Value> {
        let (inner, [x, y, _]) = self.expression(a)?;
        match (op, inner) {
            (Unary::Not, Op::Unary(Unary::Not)) | (Unary::FNeg, Op::Unary(Unary::FNeg)) => Some(x),
            (Unary::Not, &Op::Compare(compare)) => {
                let opposite = match compare {
                    Compare::Eq => Compare::Ne,
                    Compare::Ne => Compare::Eq,
                    Compare::ULt => Compare::ULe,
                    Compare::ULe => Compare::ULt,
                    Compare::SLt => Compare::SLe,
                    Compare::SLe => Compare::SLt,
                    Compare::FEq => Compare::FNe,
                    Compare::FNe => Compare::FEq,
                    Compare::FLt | Compare::FLe => return None,
                };
                Some(self.emit(Op::Compare(opposite), &[y, x], Type::Bool))
            }
            _ => None,
        }
    }

    fn fold_with_itself(&mut self, op: Binary, a: Value) -> Option<Value> {
        use Binary::*;
        match op {
            And | Or | UMin | UMax | SMin | SMax => Some(a),
            Sub | Xor => Some(self.function.constant(self.function.ty(a), 0)),
            _ => None,
        }
    }

    fn fold_with_constant(
        &mut self,
        op: Binary,
        no_wrap: bool,
        a: Value,
        bits: u64,
    ) -> Option<Value> {
        use Binary::*;
        let ty = self.function.ty(a);
        let lowest = 1 << (ty.bits() - 1);
        Some(match (op, bits) {
            (Add | Sub | Or | Xor | Shl | UShr | SShr, 0) | (Mul | UDiv | SDiv, 1) => a,
            (Mul | And, 0) | (URem | SRem, 1) => self.function.constant(ty, 0),
            (And, _) if bits == ty.mask() => a,
            (Or, _) if bits == ty.mask() => self.function.constant(ty, bits),
            (Xor, _) if bits == ty.mask() => self.not(a),
            (Sub, _) => self.emit_imm(Add, no_wrap && bits != lowest, a, bits.wrapping_neg()),
            (Mul, _) if bits.is_power_of_two() => {
                self.emit_imm(Shl, no_wrap && bits != lowest, a, bits.ilog2().into())
            }
            (UDiv, _) if bits.is_power_of_two() => {
                self.emit_imm(UShr, false, a, bits.ilog2().into())
            }
            (URem, _) if bits.is_power_of_two() => self.emit_imm(And, false, a, bits - 1),
            (Shl | UShr | SShr, _) if bits >= ty.bits().into() => {
                self.emit_imm(op, false, a, bits % u64::from(ty.bits()))
            }
            (FMul | FDiv, _) if eval::float(ty, bits) == 1.0 => a,
            (FDiv, _) => self.emit_imm(FMul, false, a, exact_reciprocal(ty.expect_float(), bits)?),
            (Add | And | Or | Xor, _) => {
                let (x, first) = self.with_constant(
                    a,
                    |inner| matches!(inner, Op::Binary { op: same, .. } if *same == op),
                )?;
                let both = eval::binary(op, ty, first, bits) & ty.mask();
                let sum_fits =
                    ty.signed(first).checked_add(ty.signed(bits)) == Some(ty.signed(both));
                let no_wrap =
                    no_wrap && sum_fits && *self.expression(a)?.0 == Op::Binary { op, no_wrap };
                self.emit_imm(op, no_wrap, x, both)
            }
            _ => return None,
        })
    }

    fn fold_compare(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        use Compare::*;
        if a == b && !op.is_float() {
            return Some(
                self.function.constant(Type::Bool, u64::from(matches!(op, Eq | ULe | SLe))),
            );
        }
        if let Some(truth) = self.compare_within_object(op, a, b) {
            return Some(self.function.constant(Type::Bool, truth.into()));
        }
        self.compare_with_constant(op, a, b).or_else(|| self.compare_narrow(op, a, b))
    }

    /// Compares two pointers that are constant offsets from the same one.
    fn compare_within_object(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        if !self.function.ty(a).is_ptr() {
            return None;
        }
        let [(base, a), (other, b)] = [a, b].map(|it| self.base_and_offset(self.specific(it)));
        let is_one_object = base == other && self.function.as_constant(base).is_none();
        if is_one_object { compare_offsets(op, [a, b]) } else { None }
    }

    /// Compares two 64-bit values in 32 bits if both fit. GPUs need two instructions for a 64-bit
    /// comparison.
    fn compare_narrow(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        let is_within = |value: Value, extension: Conversion| match self.function.as_constant(value)
        {
            Some(bits) if extension == Conversion::SignExtend => i32::try_from(bits as i64).is_ok(),
            Some(bits) => u32::try_from(bits).is_ok(),
            None => self.converted(value, extension).is_some(),
        };
        let both = |extension| {
            self.function.ty(a) == Type::I64 && is_within(a, extension) && is_within(b, extension)
        };
        let op = match op {
            // Sign extension preserves the unsigned order too.
            _ if both(Conversion::SignExtend) => op,
            _ if !both(Conversion::ZeroExtend) => return None,
            Compare::SLt => Compare::ULt,
            Compare::SLe => Compare::ULe,
            _ => op,
        };
        let args =
            [a, b].map(|value| self.emit(Op::Convert(Conversion::Truncate), &[value], Type::I32));
        Some(self.emit(Op::Compare(op), &args, Type::Bool))
    }

    fn compare_with_constant(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        use Compare::{Eq, Ne};
        // C keeps truth values in integers, and tests them against a constant.
        let is_swapped = self.function.as_constant(a).is_some();
        let ty = self.function.ty(a);
        let (tested, bits) = if is_swapped { (b, a) } else { (a, b) };
        let bits = self.function.as_constant(bits)?;
        if bits == 0
            && matches!(op, Eq | Ne)
            && matches!(self.expression(tested), Some((Op::Address(_), _)))
        {
            return Some(self.function.constant(Type::Bool, u64::from(op == Ne)));
        }
        let (condition, choices) = self.as_choice(tested)?;
        let [if_true, if_false] = choices.map(|choice| {
            let operands = if is_swapped { [bits, choice] } else { [choice, bits] };
            let truth = eval::evaluate(&Op::Compare(op), ty, Type::Bool, &operands)
                .expect("comparisons evaluate");
            self.function.constant(Type::Bool, truth)
        });
        Some(self.emit(Op::Select, &[condition, if_true, if_false], Type::Bool))
    }

    /// If a value is one of two constants, returns the bool that selects it, and the constants for
    /// true and for false.
    fn as_choice(&self, value: Value) -> Option<(Value, [u64; 2])> {
        if self.function.ty(value) == Type::Bool {
            return Some((value, [1, 0]));
        }
        let (op, [a, b, c]) = self.expression(value)?;
        match op {
            Op::Convert(Conversion::ZeroExtend) if self.function.ty(a) == Type::Bool => {
                Some((a, [1, 0]))
            }
            Op::Select => Some((a, [self.function.as_constant(b)?, self.function.as_constant(c)?])),
            _ => None,
        }
    }

    fn fold_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.function.ty(a);
        if let Some(truth) = self.function.as_constant(condition) {
            return Some(if truth == 0 { b } else { a });
        }
        if let Some((Op::Unary(Unary::Not), [opposite, ..])) = self.expression(condition) {
            return Some(self.emit(Op::Select, &[opposite, b, a], ty));
        }
        Some(match (ty, self.function.as_constant(a), self.function.as_constant(b)) {
            _ if a == b => a,
            (Type::Bool, Some(1), _) => self.emit(Op::binary(Binary::Or), &[condition, b], ty),
            (Type::Bool, _, Some(0)) => self.emit(Op::binary(Binary::And), &[condition, a], ty),
            (Type::Bool, Some(_), _) => {
                let opposite = self.not(condition);
                self.emit(Op::binary(Binary::And), &[opposite, b], ty)
            }
            (Type::Bool, _, Some(_)) => {
                let opposite = self.not(condition);
                self.emit(Op::binary(Binary::Or), &[opposite, a], ty)
            }
            (_, Some(1), Some(0)) if ty.is_int() => {
                self.emit(Op::Convert(Conversion::ZeroExtend), &[condition], ty)
            }
            _ => return None,
        })
    }

    fn fold_conversion(&mut self, conversion: Conversion, a: Value, to: Type) -> Option<Value> {
        use Conversion::*;
        let (inner, [x, y, _]) = self.expression(a)?;
        let inner = match *inner {
            Op::Convert(inner) => inner,
            Op::Binary { op, .. } if conversion == Truncate => return self.narrow(op, x, y, to),
            _ => return None,
        };
        let from = self.function.ty(x);
        let direct = match (inner, conversion) {
            (Bits, Bits) | (PtrToInt, IntToPtr) | (ZeroExtend | SignExtend, Truncate)
                if from == to =>
            {
                return Some(x);
            }
            (Space, Space) if to != Type::GENERIC => {
                return Some(if from == to { x } else { self.function.constant(to, 0) });
            }
            (ZeroExtend | SignExtend, Truncate) if from.bits() < to.bits() => inner,
            (ZeroExtend | SignExtend | Truncate, Truncate) => Truncate,
            (ZeroExtend, ZeroExtend | SignExtend) | (SignExtend, SignExtend) => inner,
            _ => return None,
        };
        Some(self.emit(Op::Convert(direct), &[x], to))
    }

    /// Computes truncated 64-bit arithmetic on an extended value in 32 bits. GPUs need two
    /// instructions for 64-bit arithmetic.
    fn narrow(&mut self, op: Binary, x: Value, y: Value, to: Type) -> Option<Value> {
        use Binary::*;
        let is_widened = |value| {
            let narrow = self
                .converted(value, Conversion::ZeroExtend)
                .or(self.converted(value, Conversion::SignExtend));
            narrow.is_some() || self.function.as_constant(value).is_some()
        };
        let keeps_low_bits = matches!(op, Add | Sub | Mul | And | Or | Xor)
            || (op == Shl && self.function.as_constant(y).is_some_and(|count| count < 32));
        let is_worthwhile = to == Type::I32 && keeps_low_bits && (is_widened(x) || is_widened(y));
        if !is_worthwhile {
            return None;
        }
        let args = [x, y].map(|value| self.emit(Op::Convert(Conversion::Truncate), &[value], to));
        Some(self.emit(Op::binary(op), &args, to))
    }

    /// Moves constant offsets outwards, where loads and stores can absorb them, and casts to
    /// generic further out still.
    fn fold_offset(&mut self, pointer: Value, bytes: Value) -> Option<Value> {
        let ty = self.function.ty(pointer);
        let constant = self.function.as_constant(bytes);
        if constant == Some(0) {
            return Some(pointer);
        }
        let specific = self.specific(pointer);
        if specific != pointer {
            let moved = self.emit(Op::Offset, &[specific, bytes], self.function.ty(specific));
            return Some(self.emit(Op::Convert(Conversion::Space), &[moved], ty));
        }
        let (base, outer) = match (self.with_constant(pointer, |op| *op == Op::Offset), constant) {
            (Some((base, first)), Some(second)) => (base, first.wrapping_add(second)),
            (Some((base, first)), None) => (self.emit(Op::Offset, &[base, bytes], ty), first),
            (None, _) => {
                let (rest, last) = self
                    .with_constant(bytes, |op| matches!(op, Op::Binary { op: Binary::Add, .. }))?;
                (self.emit(Op::Offset, &[pointer, rest], ty), last)
            }
        };
        let outer = self.function.constant(Type::I64, outer);
        Some(self.emit(Op::Offset, &[base, outer], ty))
    }
}

/// Compares two pointers into one object by their offsets. Returns `None` for offsets that could
/// wrap a short address.
pub fn compare_offsets(op: Compare, offsets: [u64; 2]) -> Option<bool> {
    let [a, b] = offsets.map(|offset| offset as i64);
    if a.unsigned_abs().max(b.unsigned_abs()) >= 1 << 30 {
        return None;
    }
    match op {
        Compare::Eq => Some(a == b),
        Compare::Ne => Some(a != b),
        Compare::ULt => Some(a < b),
        Compare::ULe => Some(a <= b),
        _ => None,
    }
}

/// Returns the bits of a constant's reciprocal, if the constant is a power of two whose reciprocal
/// is normal.
fn exact_reciprocal(format: FloatFormat, bits: u64) -> Option<u64> {
    let safe_range = match format {
        FloatFormat::F16 => 1e-4..1e4,
        FloatFormat::BF16 | FloatFormat::F32 | FloatFormat::F64 => 1e-30..1e30,
    };
    let value = format.decode(bits);
    let is_power_of_two = bits & ((1 << format.mantissa_bits()) - 1) == 0;
    (is_power_of_two && safe_range.contains(&value.abs())).then(|| format.encode(value.recip()))
}
