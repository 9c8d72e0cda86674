//! Writes the instructions that only compute, as expressions.

use super::function::{WgslWriter, name};
use super::is_wide;
use super::memory::{from_words, to_words};
use crate::ir::{Binary, Compare, Conversion, FloatFormat, Inst, Op, Quick, Type, Unary};

impl WgslWriter<'_> {
    /// Returns the expression for an arithmetic instruction. Returns `None` for any other, and for
    /// those that legalisation removes.
    pub fn arithmetic(&self, inst: &Inst) -> Option<String> {
        let from = self.function.ty(*inst.args.first()?);
        let ty = self.function.ty(inst.result());
        let [a, b, c] =
            [0, 1, 2].map(|index| inst.args.get(index).copied().map(name).unwrap_or_default());
        Some(match inst.op {
            Op::Unary(op) => unary(op, ty, &a),
            // A driver that found both operands to be the same value would give 0 or 1, even for
            // infinity and NaN.
            Op::Binary { op: op @ (Binary::FSub | Binary::FDiv), .. }
                if self.has_no_constant(inst) =>
            {
                float_binary(op, ty, &a, &format!("distinct_{ty}({b})"))
            }
            Op::Binary { op, .. } if ty.is_float() => float_binary(op, ty, &a, &b),
            Op::Binary { op, .. } if is_wide(ty) => wide_binary(op, &a, &b)?,
            Op::Binary { op, .. } => binary(op, ty, &a, &b)?,
            Op::Compare(op) => compare(op, from, &a, &b),
            Op::Convert(conversion) => convert(conversion, from, ty, &a)?,
            Op::Fma | Op::MulAdd => format!("keep_{ty}(fma({a}, {b}, {c}))"),
            Op::Quick(op) => format!("keep_f32({})", quick(op, &a, &b)),
            Op::Select => format!("select({c}, {b}, {a})"),
            Op::Offset if is_wide(ty) => format!("wide_add({a}, {b})"),
            Op::Offset => format!("{a} + {b}.x"),
            _ => return None,
        })
    }

    fn has_no_constant(&self, inst: &Inst) -> bool {
        inst.args.iter().all(|&arg| self.function.as_constant(arg).is_none())
    }
}

fn signed(word: &str) -> String {
    format!("bitcast<i32>({word})")
}

/// Clears the bits above a narrow integer.
fn wrapped(ty: Type, word: String) -> String {
    if ty.bytes() < 4 { format!("({word}) & {:#x}u", ty.mask()) } else { word }
}

fn unary(op: Unary, ty: Type, a: &str) -> String {
    let with_top_word = |operator: &str, low: u32, top: u32| {
        let mask = match ty.expect_float() {
            FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
            FloatFormat::F32 => format!("{top:#x}u"),
            FloatFormat::F64 => format!("vec2u({low:#x}u, {top:#x}u)"),
        };
        from_words(ty, &format!("{} {operator} {mask}", to_words(ty, a)))
    };
    match op {
        Unary::Not if ty == Type::Bool => format!("!{a}"),
        Unary::Not => wrapped(ty, format!("~{a}")),
        Unary::LeadingZeros => format!("countLeadingZeros({a})"),
        Unary::TrailingZeros => format!("countTrailingZeros({a})"),
        Unary::CountOnes => format!("countOneBits({a})"),
        Unary::ReverseBits => format!("reverseBits({a})"),
        Unary::FNeg => with_top_word("^", 0, 1 << 31),
        Unary::FAbs => with_top_word("&", !0, !0 >> 1),
        Unary::Sqrt => format!("keep_{ty}(sqrt({a}))"),
        Unary::Floor => format!("keep_{ty}(floor({a}))"),
        Unary::Ceil => format!("keep_{ty}(ceil({a}))"),
        Unary::RoundToZero => format!("keep_{ty}(trunc({a}))"),
        Unary::RoundToEven => format!("keep_{ty}(round({a}))"),
    }
}

fn quick(op: Quick, a: &str, b: &str) -> String {
    let function = match op {
        Quick::Divide => return format!("{a} / {b}"),
        Quick::Sqrt => "sqrt",
        Quick::InverseSqrt | Quick::FullInverseSqrt => "inverseSqrt",
        Quick::Exp2 => "exp2",
        Quick::Log2 => "log2",
        Quick::Sin => "sin",
        Quick::Cos => "cos",
    };
    format!("{function}({a})")
}

fn symbol(op: Binary) -> Option<&'static str> {
    use Binary::*;
    Some(match op {
        Add | FAdd => "+",
        Sub | FSub => "-",
        Mul | FMul => "*",
        UDiv | FDiv => "/",
        URem => "%",
        And => "&",
        Or => "|",
        Xor => "^",
        Shl => "<<",
        UShr => ">>",
        _ => return None,
    })
}

fn float_binary(op: Binary, ty: Type, a: &str, b: &str) -> String {
    if let Some(symbol) = symbol(op) {
        return format!("keep_{ty}({a} {symbol} {b})");
    }
    let takes_second = if op == Binary::FMin {
        compare(Compare::FLt, ty, b, a)
    } else {
        compare(Compare::FLt, ty, a, b)
    };
    format!("select({a}, {b}, ({takes_second}) | !is_number_{ty}({a}))")
}

fn binary(op: Binary, ty: Type, a: &str, b: &str) -> Option<String> {
    use Binary::*;
    Some(match op {
        Xor if ty == Type::Bool => format!("{a} != {b}"),
        Add | Sub | Mul => wrapped(ty, format!("{a} {} {b}", symbol(op)?)),
        SDiv => format!("bitcast<u32>({} / {})", signed(a), signed(b)),
        SShr => format!("bitcast<u32>({} >> {b})", signed(a)),
        UMin | UMax => format!("{}({a}, {b})", &op.name()[1..]),
        SMin | SMax => format!("bitcast<u32>({}({}, {}))", &op.name()[1..], signed(a), signed(b)),
        _ => format!("{a} {} {b}", symbol(op)?),
    })
}

fn wide_binary(op: Binary, a: &str, b: &str) -> Option<String> {
    use Binary::*;
    Some(match op {
        And | Or | Xor => format!("{a} {} {b}", symbol(op)?),
        Add | Sub | Mul | UDiv | SDiv | URem => format!("wide_{op}({a}, {b})"),
        Shl | UShr | SShr => format!("wide_{op}({a}, {b}.x)"),
        UMin | SMin => format!("select({a}, {b}, wide_{}lt({b}, {a}))", &op.name()[..1]),
        UMax | SMax => format!("select({a}, {b}, wide_{}lt({a}, {b}))", &op.name()[..1]),
        _ => return None,
    })
}

fn compare(op: Compare, ty: Type, a: &str, b: &str) -> String {
    use Compare::*;
    let ordered =
        |symbol: &str| format!("is_number_{ty}({a}) & is_number_{ty}({b}) & ({a} {symbol} {b})");
    match (op, is_wide(ty)) {
        (FEq, _) => ordered("=="),
        (FNe, _) => format!("!({})", ordered("==")),
        (FLt, _) => ordered("<"),
        (FLe, _) => ordered("<="),
        (Eq, true) => format!("all({a} == {b})"),
        (Ne, true) => format!("any({a} != {b})"),
        (ULt | SLt, true) => format!("wide_{op}({a}, {b})"),
        (ULe | SLe, true) => format!("!wide_{}lt({b}, {a})", &op.name()[..1]),
        (Eq, _) => format!("{a} == {b}"),
        (Ne, _) => format!("{a} != {b}"),
        (ULt, _) => format!("{a} < {b}"),
        (ULe, _) => format!("{a} <= {b}"),
        (SLt, _) => format!("{} < {}", signed(a), signed(b)),
        (SLe, _) => format!("{} <= {}", signed(a), signed(b)),
    }
}

fn convert(conversion: Conversion, from: Type, to: Type, a: &str) -> Option<String> {
    use Conversion::*;
    Some(match (conversion, is_wide(from), is_wide(to)) {
        (ZeroExtend | PtrToInt | IntToPtr, true, true) => a.into(),
        (ZeroExtend | PtrToInt, false, true) => format!("vec2u(u32({a}), 0u)"),
        (ZeroExtend, ..) => format!("u32({a})"),
        (Truncate | IntToPtr, true, _) => wrapped(to, format!("{a}.x")),
        (Truncate, ..) => wrapped(to, a.into()),
        (SignExtend, ..) => {
            let shifted = signed(&format!("{a} << {}u", 32 - from.bits()));
            let [low, high] =
                [32 - from.bits(), 31].map(|count| format!("bitcast<u32>({shifted} >> {count}u)"));
            if is_wide(to) { format!("vec2u({low}, {high})") } else { wrapped(to, low) }
        }
        (FloatToSigned, _, true) => format!("wide_signed_of_{from}({a})"),
        (FloatToUnsigned, _, true) => format!("wide_unsigned_of_{from}({a})"),
        (FloatToSigned, ..) => format!("bitcast<u32>(i32({a}))"),
        (FloatToUnsigned, ..) => format!("u32({a})"),
        (SignedToFloat, true, _) => format!("keep_{to}(wide_signed_to_{to}({a}))"),
        (UnsignedToFloat, true, _) => format!("keep_{to}(wide_unsigned_to_{to}({a}))"),
        (SignedToFloat, ..) => format!("keep_{to}({to}({}))", signed(a)),
        (UnsignedToFloat | FloatResize, ..) => format!("keep_{to}({to}({a}))"),
        (Bits, ..) => from_words(to, &to_words(from, a)),
        _ => return None,
    })
}
