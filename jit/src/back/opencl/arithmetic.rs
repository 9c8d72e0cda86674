//! Writes the instructions that neither branch nor access memory.

use super::function::{OpenClWriter, native_type, signed_type};
use super::prelude::{SHORT_MASK, SHORT_NULL};
use crate::analysis::definitions::Definitions;
use crate::analysis::saturation;
use crate::ir::{
    Binary, Compare, Conversion, Function, HardwareQuery, Inst, Op, Quick, Type, Unary, Value,
};

/// Returns for each value whether it is 32-bit index arithmetic, which is written as signed. Only
/// then can a compiler tell that neighbouring work-items have neighbouring addresses.
pub fn indices(function: &Function, definitions: &Definitions) -> Vec<bool> {
    let mut is_index = vec![false; function.value_count()];
    let mut is_seen = vec![false; function.value_count()];
    let mut work = Vec::new();
    function.body.walk(&mut |inst| {
        if inst.op == Op::Offset {
            work.push(inst.args[1]);
        }
    });
    while let Some(value) = work.pop() {
        let Some(definition) = definitions.get(value) else { continue };
        if is_seen[value.index()] {
            continue;
        }
        is_seen[value.index()] = true;
        let [a, b, _] = definition.args;
        match definition.op {
            Op::Convert(Conversion::SignExtend) => work.push(a),
            Op::Binary { op: Binary::Shl, .. }
                if function.as_constant(b).is_none_or(|count| count > 30) => {}
            Op::Binary { op: Binary::Add | Binary::Sub | Binary::Mul | Binary::Shl, no_wrap }
                if no_wrap || function.ty(a) == Type::I64 =>
            {
                is_index[value.index()] = function.ty(a) == Type::I32;
                work.extend([a, b]);
            }
            _ => {}
        }
    }
    is_index
}

impl OpenClWriter<'_> {
    /// Writes any instruction that is not control flow.
    pub fn write_operation(&mut self, inst: &Inst) {
        let arg = |index: usize| self.name(inst.args[index]);
        let expression = match inst.op {
            Op::Unary(op @ (Unary::FNeg | Unary::FAbs))
                if self.shows_bits[inst.result().index()] =>
            {
                self.change_sign_bit(op, inst.args[0])
            }
            Op::Unary(op) => self.unary(op, inst.args[0]),
            Op::Binary { op, .. } if self.is_index[inst.result().index()] => {
                self.signed(op, inst.args[0], inst.args[1])
            }
            Op::Binary { op, .. } => self.binary(op, inst.args[0], inst.args[1]),
            Op::Compare(op) => self.compare(op, inst.args[0], inst.args[1]),
            Op::Convert(conversion) => {
                self.convert(conversion, inst.args[0], self.ty(inst.result()))
            }
            Op::Fma => format!("fma({}, {}, {})", arg(0), arg(1), arg(2)),
            Op::MulAdd => {
                format!(
                    "_mul_add_{}({}, {}, {})",
                    native_type(self.ty(inst.result())),
                    arg(0),
                    arg(1),
                    arg(2)
                )
            }
            Op::Quick(op @ Quick::Divide) => {
                format!("native_{}({}, {})", quick(op), arg(0), arg(1))
            }
            Op::Quick(Quick::FullInverseSqrt) => format!("rsqrt({})", arg(0)),
            Op::Quick(op) => format!("native_{}({})", quick(op), arg(0)),
            Op::Select => format!("{} ? {} : {}", arg(0), arg(1), arg(2)),
            Op::Offset if self.carries_bits(self.ty(inst.result())) => {
                format!("_point({0}.at + (long){1}, {0}.bits + {1})", arg(0), arg(1))
            }
            Op::Offset => self.offset(inst.args[0], inst.args[1]),
            Op::Hardware(HardwareQuery::LocalId, dimension) => format!("get_local_id({dimension})"),
            Op::Hardware(HardwareQuery::GroupId, dimension) => format!("get_group_id({dimension})"),
            // A loop that steps by a size which might be zero might be endless, and PoCL crashes on
            // that before a barrier.
            Op::Hardware(HardwareQuery::GroupSize, dimension) => {
                format!(
                    "(uint)get_local_size({dimension}) != 0 ? (uint)get_local_size({dimension}) : \
                     1u"
                )
            }
            Op::Warp { op, .. } => return self.sub_group(op, inst),
            _ => return self.memory(inst),
        };
        match saturation::needs_nan_test(self.function, &self.definitions, inst) {
            Some(operands) => {
                let [a, one] = operands.map(|value| self.name(value));
                self.define(inst.result(), format_args!("isnan({a}) ? {one} : {expression}"));
            }
            None => self.define(inst.result(), format_args!("{expression}")),
        }
    }

    /// Negates a float or takes its absolute value in integers. NVIDIA's own instructions replace
    /// a NaN with another.
    fn change_sign_bit(&self, op: Unary, value: Value) -> String {
        let ty = self.ty(value);
        let float = native_type(ty);
        let integer = native_type(Type::int_of_bytes(ty.bytes()).expect("a float's width"));
        let sign = 1u64 << (ty.bits() - 1);
        let change = match op {
            // Intel's driver must not see a negation. Launches always have three dimensions.
            Unary::FNeg if self.needs.hides_negation => {
                format!("^ {sign:#x}u * (get_work_dim() - 2)")
            }
            Unary::FNeg => format!("^ {sign:#x}u"),
            _ => format!("& {:#x}u", sign - 1),
        };
        format!("as_{float}(({integer})(as_{integer}({}) {change}))", self.name(value))
    }

    fn unary(&self, op: Unary, value: Value) -> String {
        let a = self.name(value);
        let function = match op {
            Unary::Not if self.ty(value) == Type::Bool => return format!("!{a}"),
            Unary::Not => return format!("~{a}"),
            Unary::FNeg if self.needs.hides_negation => "_negated",
            Unary::FNeg => return format!("-{a}"),
            Unary::TrailingZeros => return format!("popcount(~{a} & ({a} - 1))"),
            Unary::LeadingZeros => "clz",
            Unary::CountOnes => "popcount",
            Unary::ReverseBits => unreachable!("`{op}` has been expanded"),
            Unary::FAbs => "fabs",
            Unary::Sqrt => "sqrt",
            Unary::Floor => "floor",
            Unary::Ceil => "ceil",
            Unary::RoundToZero => "trunc",
            Unary::RoundToEven => "rint",
        };
        format!("{function}({a})")
    }

    /// Returns a pointer plus an offset, counted in elements where possible. Intel's CPU compiler
    /// does not vectorise byte offsets.
    fn offset(&self, pointer: Value, bytes: Value) -> String {
        let scaled = self.definitions.binary(bytes, Binary::Shl).and_then(|[index, count]| {
            Some((
                index,
                ["uchar", "ushort", "uint", "ulong", "uint4"]
                    .get(self.function.as_constant(count)? as usize)?,
            ))
        });
        let Some((index, element)) = scaled else {
            return format!("{} + (long){}", self.name(pointer), self.name(bytes));
        };
        format!(
            "({})({} + (long){})",
            native_type(self.ty(pointer)),
            self.cast(pointer, format_args!("{element}")),
            self.name(index)
        )
    }

    fn signed(&self, op: Binary, left: Value, right: Value) -> String {
        let a = self.name(left);
        let b = self.name(right);
        match op {
            Binary::Add => format!("(int){a} + (int){b}"),
            Binary::Sub => format!("(int){a} - (int){b}"),
            Binary::Mul => format!("(int){a} * (int){b}"),
            _ => format!("(int){a} * (1 << {b})"),
        }
    }

    /// Returns a binary expression. OpenCL C takes a shift's count modulo the width, as the IR
    /// does.
    fn binary(&self, op: Binary, left: Value, right: Value) -> String {
        use Binary::*;
        let ty = self.ty(left);
        let a = self.name(left);
        let b = self.name(right);
        let signed = signed_type(ty);
        let infix = |symbol: &str| format!("{a} {symbol} {b}");
        let call = |function: &str| format!("{function}({a}, {b})");
        let signed_call = |function: &str| format!("{function}(({signed}){a}, ({signed}){b})");
        match op {
            Add | FAdd => infix("+"),
            Sub | FSub => infix("-"),
            // A `ushort` would be promoted to `int`, and the product could overflow.
            Mul if ty == Type::I16 => format!("(uint){a} * {b}"),
            Mul | FMul => infix("*"),
            FDiv => infix("/"),
            And => infix("&"),
            Or => infix("|"),
            Xor => infix("^"),
            Shl => infix("<<"),
            UShr => infix(">>"),
            SShr => format!("({signed}){a} >> {b}"),
            UDiv | URem | SDiv | SRem => self.divide(op, left, right),
            UMulHigh => call("mul_hi"),
            SMulHigh => signed_call("mul_hi"),
            UMin => call("min"),
            UMax => call("max"),
            SMin => signed_call("min"),
            SMax => signed_call("max"),
            UDot | SDot | USDot => unreachable!("`{op}` has been expanded"),
            FMin => call("fmin"),
            FMax => call("fmax"),
        }
    }

    /// Returns a division that never divides by zero, nor a signed number by -1, since both can
    /// trap.
    fn divide(&self, op: Binary, left: Value, right: Value) -> String {
        let ty = self.ty(left);
        let a = self.name(left);
        let b = self.name(right);
        let is_safe = self
            .function
            .as_constant(right)
            .is_some_and(|divisor| divisor != 0 && divisor != ty.mask());
        let symbol = if matches!(op, Binary::UDiv | Binary::SDiv) { '/' } else { '%' };
        let signed = signed_type(ty);
        let unsigned = native_type(ty);
        match op {
            Binary::UDiv | Binary::URem if is_safe => format!("{a} {symbol} {b}"),
            Binary::UDiv | Binary::URem => format!("{a} {symbol} ({b} == 0 ? 1 : {b})"),
            _ if is_safe => format!("({signed}){a} {symbol} ({signed}){b}"),
            Binary::SDiv => {
                format!("{b} + 1 <= 1 ? -{a} : ({unsigned})(({signed}){a} / ({signed}){b})")
            }
            _ => format!("({signed}){a} % ({signed})({b} + 1 <= 1 ? 1 : {b})"),
        }
    }

    fn compare(&self, op: Compare, left: Value, right: Value) -> String {
        let ty = self.ty(left);
        let a = self.name(left);
        let b = self.name(right);
        let symbol = match op {
            Compare::Eq | Compare::FEq => "==",
            Compare::Ne | Compare::FNe => "!=",
            Compare::ULt | Compare::SLt | Compare::FLt => "<",
            Compare::ULe | Compare::SLe | Compare::FLe => "<=",
        };
        let is_with_null =
            [left, right].iter().any(|&value| self.function.as_constant(value).is_some());
        match op {
            Compare::SLt | Compare::SLe => format!("({0}){a} {symbol} ({0}){b}", signed_type(ty)),
            _ if self.carries_bits(ty) && is_with_null => format!("{a}.bits {symbol} {b}.bits"),
            _ if self.carries_bits(ty) => format!("{a}.at {symbol} {b}.at"),
            _ => format!("{a} {symbol} {b}"),
        }
    }

    fn convert(&self, conversion: Conversion, value: Value, to: Type) -> String {
        let from = self.ty(value);
        let a = self.name(value);
        match conversion {
            Conversion::Truncate
            | Conversion::ZeroExtend
            | Conversion::UnsignedToFloat
            | Conversion::FloatResize => {
                format!("({}){a}", native_type(to))
            }
            Conversion::SignExtend | Conversion::SignedToFloat => {
                format!("({}){a}", signed_type(from))
            }
            Conversion::FloatToSigned => format!("_saturated({}, {a})", signed_type(to)),
            Conversion::FloatToUnsigned => format!("_saturated({}, {a})", native_type(to)),
            Conversion::Bits => format!("as_{}({a})", native_type(to)),
            Conversion::PtrToInt if self.carries_bits(from) => format!("{a}.bits"),
            Conversion::IntToPtr if self.carries_bits(to) => {
                format!("_from_bits({}, {a})", self.bindings())
            }
            Conversion::PtrToInt => format!("((size_t){a} - {SHORT_NULL}) & {SHORT_MASK}"),
            Conversion::IntToPtr => {
                format!("({})(size_t)(({a} + {SHORT_NULL}) & {SHORT_MASK})", native_type(to))
            }
            Conversion::FromHalf => format!("_from_half({a})"),
            Conversion::ToHalf => format!("_to_half({a})"),
            Conversion::Space => unreachable!("`{conversion}` has been lowered"),
        }
    }
}

fn quick(op: Quick) -> &'static str {
    match op {
        Quick::Divide => "divide",
        Quick::Sqrt => "sqrt",
        Quick::InverseSqrt | Quick::FullInverseSqrt => "rsqrt",
        Quick::Exp2 => "exp2",
        Quick::Log2 => "log2",
        Quick::Sin => "sin",
        Quick::Cos => "cos",
    }
}
