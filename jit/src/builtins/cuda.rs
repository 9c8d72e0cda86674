//! What CUDA's device library needs beyond OpenCL C's functions. Only the library spells these
//! names, as in `__builtin("cuda.ballot", vote)`.

use smallvec::smallvec;

use super::Implementation::{Inline, Whole};
use super::TypePattern::{AtomicPointer, ScalarOf, T, Void};
use super::math::{approximate, division};
use super::sub_group::whole;
use super::work_item::memory_scope;
use super::{Builtin, BuiltinCall, CScalar, Num, Nums, TypePattern, TypeSet, row};
use crate::ir::Binary::{FAdd, FMul, FSub};
use crate::ir::{
    AtomicOp, Conversion, FaultKind, MemoryOrder, MemoryScope, Op, Space, Type, VarId,
};

/// Stands for the `int` that holds a thread's last error, until the front end replaces it.
pub const LAST_ERROR: VarId = VarId(u32::MAX - 1);

const NONE: TypeSet = TypeSet::NONE;
const NUMBER: TypeSet = TypeSet::between(CScalar::Int, CScalar::Double).up_to_lanes(1);
const FLOAT: TypeSet = TypeSet::between(CScalar::Float, CScalar::Double).up_to_lanes(1);
const SINGLE: TypeSet = TypeSet::between(CScalar::Float, CScalar::Float).up_to_lanes(1);
const SWAPPABLE: TypeSet = TypeSet::between(CScalar::Short, CScalar::Ulong).up_to_lanes(1);
/// The bits of a 16-bit float. C has no type for a bf16, so the library holds both formats so.
const BITS: TypeSet = TypeSet::between(CScalar::Ushort, CScalar::Ushort).up_to_lanes(1);

/// Builds the table. Each line under `formats` gives the rows of one 16-bit float format.
macro_rules! rows {
    (formats { $($prefix:literal $ty:expr;)* } $($other:expr,)*) => {&[
        $(
            row(concat!($prefix, "from"), NUMBER, &[T], ScalarOf(CScalar::Ushort),
                Inline(|a| narrow($ty, a[0]))),
            row(concat!($prefix, "to_float"), BITS, &[T], ScalarOf(CScalar::Float),
                Inline(|a| widen($ty, a[0]))),
            row(concat!($prefix, "add"), BITS, &[T, T], T,
                Inline(|a| on_bits($ty, Op::binary(FAdd), &[], a))),
            row(concat!($prefix, "sub"), BITS, &[T, T], T,
                Inline(|a| on_bits($ty, Op::binary(FSub), &[], a))),
            row(concat!($prefix, "mul"), BITS, &[T, T], T,
                Inline(|a| on_bits($ty, Op::binary(FMul), &[], a))),
            row(concat!($prefix, "fma"), BITS, &[T, T, T], T,
                Inline(|a| on_bits($ty, Op::Fma, &[], a))),
            row(concat!($prefix, "atomic_add"), BITS, &[AtomicPointer, T], T,
                Whole(|c| smallvec![on_bits($ty, ATOMIC_ADD, &[c.arg(0)], &[c.arg(1)])])),
        )*
        $($other,)*
    ]};
}

const INT: TypePattern = ScalarOf(CScalar::Int);
const ATOMIC_ADD: Op =
    Op::Atomic { op: AtomicOp::FAdd, order: MemoryOrder::Relaxed, scope: MemoryScope::Device };

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = rows! {
    formats {
        "cuda.half." Type::F16;
        "cuda.bfloat16." Type::BF16;
    }
    row("cuda.ballot", NONE, &[ScalarOf(CScalar::Bool)], ScalarOf(CScalar::Uint),
        Inline(|a| whole(a[0]).ballot(a[0]))),
    row("cuda.compare_exchange", SWAPPABLE, &[AtomicPointer, T, T, INT], T,
        Whole(compare_exchange)),
    row("cuda.fail_assertion", NONE, &[], Void, Whole(|c| fault(c, FaultKind::Assertion))),
    row("cuda.trap", NONE, &[], Void, Whole(|c| fault(c, FaultKind::Trap))),
    row("cuda.last_error", NONE, &[], INT, Whole(|c| smallvec![last_error(c).load(CScalar::Int)])),
    row("cuda.set_last_error", NONE, &[INT], Void, Whole(set_last_error)),
    row("cuda.quick_exp2", SINGLE, &[T], T, Inline(|a| approximate::total_exp2(a[0]))),
    // These three round correctly under any options.
    row("cuda.fma", FLOAT, &[T, T, T], T, Inline(|a| a[0].fma(a[1], a[2]))),
    row("cuda.divide", FLOAT, &[T, T], T,
        Inline(|a| if is_loose(a[0]) { division::quotient(a[0], a[1]) } else { a[0] / a[1] })),
    row("cuda.sqrt", FLOAT, &[T], T,
        Inline(|a| if is_loose(a[0]) { division::square_root(a[0]) } else { a[0].sqrt() })),
};

/// Returns whether the IR's division and square root may be inexact for this operand.
fn is_loose(x: Num<'_>) -> bool {
    x.ty == CScalar::Float && x.writer.module().loose_division
}

fn compare_exchange<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [address, expected, new, scope] = call.leading_args();
    let scope = memory_scope(scope);
    let op = Op::Atomic { op: AtomicOp::CompareExchange, order: MemoryOrder::Relaxed, scope };
    smallvec![call.writer.apply(op, &[address, expected, new], new.ty)]
}

fn fault<'a>(call: &BuiltinCall<'a>, kind: FaultKind) -> Nums<'a> {
    let zero = call.writer.constant(CScalar::Ulong, 0);
    call.writer.effect(Op::Fault { kind, site: 0 }, &[zero, zero]);
    Nums::new()
}

/// Returns the address of the thread's last error.
fn last_error<'a>(call: &BuiltinCall<'a>) -> Num<'a> {
    let address =
        call.writer.builder().value(Op::Address(LAST_ERROR), &[], Type::Ptr(Space::Private));
    call.writer.num(address, CScalar::Long)
}

fn set_last_error<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    last_error(call).store(call.arg(0));
    Nums::new()
}

/// Rounds a number to the bits of the nearest float of type `ty`.
fn narrow(ty: Type, x: Num<'_>) -> Num<'_> {
    let conversion = x.ty.conversion(CScalar::Half).expect("every number converts to a float");
    let mut builder = x.writer.builder();
    let float = builder.convert(conversion, x.value, ty);
    x.writer.num(builder.reinterpret(float, Type::I16), CScalar::Ushort)
}

/// Returns the `float` for the bits of a float of type `ty`.
fn widen(ty: Type, bits: Num<'_>) -> Num<'_> {
    let mut builder = bits.writer.builder();
    let float = builder.reinterpret(bits.value, ty);
    bits.writer.num(builder.convert(Conversion::FloatResize, float, Type::F32), CScalar::Float)
}

/// Applies `op` to the `leading` operands and to floats of type `ty`, which come and go as bits.
fn on_bits<'a>(ty: Type, op: Op, leading: &[Num<'a>], floats: &[Num<'a>]) -> Num<'a> {
    let writer = floats[0].writer;
    let mut builder = writer.builder();
    let mut operands: Vec<_> = leading.iter().map(|operand| operand.value).collect();
    operands.extend(floats.iter().map(|bits| builder.reinterpret(bits.value, ty)));
    let result = builder.value(op, &operands, ty);
    writer.num(builder.reinterpret(result, Type::I16), CScalar::Ushort)
}
