//! Vector loads and stores, shuffles, asynchronous work-group copies, and address space queries.

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::*;
use super::name::Rounding;
use super::work_item::{group_barrier, group_size, local_linear_id};
use super::{
    Builtin, BuiltinCall, BuiltinType, CScalar, Num, Nums, TypePattern, TypeSet, convert, row,
};
use crate::ir::{Compare, Conversion, Op, Space, Type};

const BITS: TypeSet = TypeSet::BITS;
const WIDE: TypeSet = TypeSet::between(CScalar::Float, CScalar::Double);
const SIZE: TypePattern = ScalarOf(CScalar::Ulong);
const EVENT: TypePattern = ScalarOf(CScalar::Ulong);
const HALF: &TypePattern = &ScalarOf(CScalar::Half);

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("vload*", BITS, &[SIZE, Reads(&Element)], NamedLanes,
        Whole(|c| load(c, c.overload.element, false))),
    row("vload_half*", TypeSet::NONE, &[SIZE, Reads(HALF)], NamedFloatLanes,
        Whole(|c| load(c, CScalar::Half, false))),
    row("vloada_half*", TypeSet::NONE, &[SIZE, Reads(HALF)], NamedFloatLanes,
        Whole(|c| load(c, CScalar::Half, true))),
    row("vstore*", BITS, &[NamedLanes, SIZE, Writes(&Element)], Void,
        Whole(|c| store(c, c.overload.element, false))),
    row("vstore_half*", WIDE, &[NamedLanes, SIZE, Writes(HALF)], Void,
        Whole(|c| store(c, CScalar::Half, false))),
    row("vstorea_half*", WIDE, &[NamedLanes, SIZE, Writes(HALF)], Void,
        Whole(|c| store(c, CScalar::Half, true))),
    row("shuffle", BITS.at_least_lanes(2), &[T, ShuffleMask], ShuffleResult, Whole(shuffle)),
    row("shuffle2", BITS.at_least_lanes(2), &[T, T, ShuffleMask], ShuffleResult, Whole(shuffle)),
    row("async_work_group_copy", BITS, &[Writes(&T), Reads(&T), SIZE, EVENT], EVENT,
        Whole(async_copy)),
    row("async_work_group_strided_copy", BITS, &[Writes(&T), Reads(&T), SIZE, SIZE, EVENT], EVENT,
        Whole(async_copy)),
    row("wait_group_events", TypeSet::NONE, &[ScalarOf(CScalar::Int), AnyPointer], Void,
        Whole(wait)),
    row("prefetch", TypeSet::NONE, &[AnyPointer, SIZE], Void, Whole(|_| Nums::new())),
    row("to_global", TypeSet::NONE, &[AnyPointer], PointerIn(Space::Global),
        Whole(|c| smallvec![pointer_in_space(c, Space::Global)])),
    row("to_local", TypeSet::NONE, &[AnyPointer], PointerIn(Space::Local),
        Whole(|c| smallvec![pointer_in_space(c, Space::Local)])),
    row("to_private", TypeSet::NONE, &[AnyPointer], PointerIn(Space::Private),
        Whole(|c| smallvec![pointer_in_space(c, Space::Private)])),
    row("get_fence", TypeSet::NONE, &[AnyPointer], ScalarOf(CScalar::Uint), Whole(fence_flags)),
];

/// Returns the address of each lane, from the last two arguments (an index and a pointer). If
/// `is_padded`, a vector of three takes the room of four.
fn addresses<'a>(
    call: &BuiltinCall<'a>,
    ty: CScalar,
    is_padded: bool,
) -> impl Iterator<Item = Num<'a>> {
    let lanes = u32::from(call.overload.suffix.lanes);
    let stride = ty.bytes() * if is_padded { lanes.next_power_of_two() } else { lanes };
    let first = call.arg(call.args.len() - 1).advance(call.arg(call.args.len() - 2), stride);
    (0..lanes).map(move |lane| first.advance(lane, ty.bytes()))
}

fn load<'a>(call: &BuiltinCall<'a>, ty: CScalar, is_padded: bool) -> Nums<'a> {
    addresses(call, ty, is_padded).map(|address| address.load(ty)).collect()
}

fn store<'a>(call: &BuiltinCall<'a>, ty: CScalar, is_padded: bool) -> Nums<'a> {
    let rounding = call.overload.suffix.rounding.unwrap_or(Rounding::ToEven);
    for (address, &lane) in addresses(call, ty, is_padded).zip(&call.args[0]) {
        address.store(if lane.ty == ty {
            lane
        } else {
            convert::convert_rounding(lane, ty, rounding)
        });
    }
    Nums::new()
}

fn shuffle<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let (sources, indices) = call.args.split_at(call.args.len() - 1);
    let lanes: Nums<'a> = sources.iter().flatten().copied().collect();
    let mask = lanes.len().next_power_of_two() as u64 - 1;
    let pick = |index: &Num<'a>| match index.as_constant() {
        Some(known) => lanes.get((known & mask) as usize).copied().unwrap_or(lanes[0]),
        None => {
            let index = *index & mask;
            (1..lanes.len()).fold(lanes[0], |picked, lane| {
                picked.replace_if(index.eq(lane as u64), lanes[lane])
            })
        }
    };
    indices[0].iter().map(pick).collect()
}

/// Implements the asynchronous copies. Each work-item copies its share at once, so waiting for the
/// event is a barrier.
fn async_copy<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let BuiltinType::Pointer { space, to: Some((element, lanes)), .. } = call.overload.params[0]
    else {
        unreachable!("the destination points to numbers")
    };
    let size = element.bytes() * u32::from(lanes).next_power_of_two();
    // The step is never zero, but PoCL crashes on the possibly endless loop unless it can see that.
    let step = group_size(call.writer).max(1);
    let [destination, source, count] = call.leading_args();
    let stride =
        if let [_, _, _, stride, _event] = &call.args[..] { Some(stride[0]) } else { None };
    let copy_one = |[index]: [Num<'a>; 1]| {
        let strided = stride.map_or(index, |stride| index * stride);
        let (to, from) = if space == Space::Local { (index, strided) } else { (strided, index) };
        let pointers = [destination.advance(to, size), source.advance(from, size)];
        call.writer.effect(Op::Copy { size: size.into(), align: size }, &pointers);
        [index + step]
    };
    call.writer.while_loop([local_linear_id(call.writer)], |[index]| index.lt(count), copy_one);
    smallvec![call.arg(call.args.len() - 1)]
}

fn wait<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    group_barrier(call.writer, true);
    Nums::new()
}

/// Casts the first argument to a pointer into `space`, which is null if it points elsewhere.
fn pointer_in_space<'a>(call: &BuiltinCall<'a>, space: Space) -> Num<'a> {
    let pointer = call.arg(0);
    let mut builder = call.writer.builder();
    let value = match builder.ty(pointer.value) {
        Type::Ptr(from) if from == space || from == Space::Generic => {
            builder.convert(Conversion::Space, pointer.value, Type::Ptr(space))
        }
        _ => builder.constant(Type::Ptr(space), 0),
    };
    Num { value, ..pointer }
}

fn fence_flags<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let local = pointer_in_space(call, Space::Local).value;
    let is_local =
        call.writer.num(call.writer.builder().compare_imm(Compare::Ne, local, 0), CScalar::Bool);
    smallvec![call.writer.constant(CScalar::Uint, 2).replace_if(is_local, 1)]
}
