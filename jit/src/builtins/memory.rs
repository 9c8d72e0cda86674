//! Vector loads and stores, shuffles, asynchronous work-group copies, and address space queries.

use smallvec::smallvec;

use super::Body::Whole;
use super::Shape::*;
use super::name::Rounding;
use super::work_item::{group_size, local_linear_id, meet};
use super::{Builtin, Call, Form, Num, Nums, Scalar, Shape, Types, convert, row};
use crate::ir::{Compare, Conversion, Op, Space, Type};

const BITS: Types = Types::BITS;
const WIDE: Types = Types::between(Scalar::Float, Scalar::Double);
const SIZE: Shape = One(Scalar::Ulong);
const EVENT: Shape = One(Scalar::Ulong);
const HALF: &Shape = &One(Scalar::Half);

pub const BUILTINS: &[Builtin] = &[
    row(
        "vload*",
        BITS,
        &[SIZE, Reads(&Element)],
        Counted,
        Whole(|c| load(c, c.overload.element, false)),
    ),
    row(
        "vload_half*",
        Types::NONE,
        &[SIZE, Reads(HALF)],
        CountedFloats,
        Whole(|c| load(c, Scalar::Half, false)),
    ),
    row(
        "vloada_half*",
        Types::NONE,
        &[SIZE, Reads(HALF)],
        CountedFloats,
        Whole(|c| load(c, Scalar::Half, true)),
    ),
    row(
        "vstore*",
        BITS,
        &[Counted, SIZE, Writes(&Element)],
        Void,
        Whole(|c| store(c, c.overload.element, false)),
    ),
    row(
        "vstore_half*",
        WIDE,
        &[Counted, SIZE, Writes(HALF)],
        Void,
        Whole(|c| store(c, Scalar::Half, false)),
    ),
    row(
        "vstorea_half*",
        WIDE,
        &[Counted, SIZE, Writes(HALF)],
        Void,
        Whole(|c| store(c, Scalar::Half, true)),
    ),
    row("shuffle", BITS.at_least_lanes(2), &[T, Indices], Picked, Whole(shuffle)),
    row("shuffle2", BITS.at_least_lanes(2), &[T, T, Indices], Picked, Whole(shuffle)),
    row("async_work_group_copy", BITS, &[Writes(&T), Reads(&T), SIZE, EVENT], EVENT, Whole(copy)),
    row(
        "async_work_group_strided_copy",
        BITS,
        &[Writes(&T), Reads(&T), SIZE, SIZE, EVENT],
        EVENT,
        Whole(copy),
    ),
    row("wait_group_events", Types::NONE, &[One(Scalar::Int), AnyPointer], Void, Whole(wait)),
    row("prefetch", Types::NONE, &[AnyPointer, SIZE], Void, Whole(|_| Nums::new())),
    row(
        "to_global",
        Types::NONE,
        &[AnyPointer],
        PointerIn(Space::Global),
        Whole(|c| smallvec![narrow(c, Space::Global)]),
    ),
    row(
        "to_local",
        Types::NONE,
        &[AnyPointer],
        PointerIn(Space::Local),
        Whole(|c| smallvec![narrow(c, Space::Local)]),
    ),
    row(
        "to_private",
        Types::NONE,
        &[AnyPointer],
        PointerIn(Space::Private),
        Whole(|c| smallvec![narrow(c, Space::Private)]),
    ),
    row("get_fence", Types::NONE, &[AnyPointer], One(Scalar::Uint), Whole(fence_flags)),
];

/// Returns the address of each lane, from the last two arguments (an index and a pointer). If
/// `is_padded`, a vector of three takes the room of four.
fn addresses<'a>(call: &Call<'a>, ty: Scalar, is_padded: bool) -> impl Iterator<Item = Num<'a>> {
    let lanes = u32::from(call.overload.suffix.lanes);
    let stride = ty.bytes() * if is_padded { lanes.next_power_of_two() } else { lanes };
    let first = call.arg(call.args.len() - 1).advance(call.arg(call.args.len() - 2), stride);
    (0..lanes).map(move |lane| first.advance(lane, ty.bytes()))
}

fn load<'a>(call: &Call<'a>, ty: Scalar, is_padded: bool) -> Nums<'a> {
    addresses(call, ty, is_padded).map(|address| address.load(ty)).collect()
}

fn store<'a>(call: &Call<'a>, ty: Scalar, is_padded: bool) -> Nums<'a> {
    let rounding = call.overload.suffix.rounding.unwrap_or(Rounding::ToEven);
    for (address, &lane) in addresses(call, ty, is_padded).zip(&call.args[0]) {
        address.store(if lane.ty == ty { lane } else { convert::rounded(lane, ty, rounding) });
    }
    Nums::new()
}

fn shuffle<'a>(call: &Call<'a>) -> Nums<'a> {
    let (sources, indices) = call.args.split_at(call.args.len() - 1);
    let lanes: Nums<'a> = sources.iter().flatten().copied().collect();
    let mask = lanes.len().next_power_of_two() as u64 - 1;
    let pick = |index: &Num<'a>| match index.known() {
        Some(known) => lanes.get((known & mask) as usize).copied().unwrap_or(lanes[0]),
        None => {
            let index = *index & mask;
            (1..lanes.len())
                .fold(lanes[0], |picked, lane| picked.unless(index.eq(lane as u64), lanes[lane]))
        }
    };
    indices[0].iter().map(pick).collect()
}

/// Implements the asynchronous copies. Each work-item copies its share at once, so waiting for the
/// event is a barrier.
fn copy<'a>(call: &Call<'a>) -> Nums<'a> {
    let Form::Pointer { space, to: Some((element, lanes)), .. } = call.overload.params[0] else {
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
    call.writer.repeat([local_linear_id(call.writer)], |[index]| index.lt(count), copy_one);
    smallvec![call.arg(call.args.len() - 1)]
}

fn wait<'a>(call: &Call<'a>) -> Nums<'a> {
    meet(call.writer, true);
    Nums::new()
}

/// Casts the first argument to a pointer into `space`, which is null if it points elsewhere.
fn narrow<'a>(call: &Call<'a>, space: Space) -> Num<'a> {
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

fn fence_flags<'a>(call: &Call<'a>) -> Nums<'a> {
    let local = narrow(call, Space::Local).value;
    let is_local =
        call.writer.num(call.writer.builder().compare_imm(Compare::Ne, local, 0), Scalar::Bool);
    smallvec![call.writer.constant(Scalar::Uint, 2).unless(is_local, 1)]
}
