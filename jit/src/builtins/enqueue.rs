//! Ranges, queues and events for device-side enqueue. The front end lowers `enqueue_kernel` itself.
//!
//! A queue or an event is a `ulong`, of which 0 is null. A range is a `ulong16` whose first lanes
//! are the first operands of [`Op::Enqueue`]. Events last as long as the host's launch, so nothing
//! counts their references.

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{AnyPointer, Reads, ScalarOf, Vector16Of, Void};
use super::{Builtin, BuiltinCall, CScalar, Nums, TypePattern, TypeSet, row};
use crate::ir::enqueue::operand::{DIMENSIONS, GROUP, OFFSET, SIZE};
use crate::ir::{Conversion, Op, QueueRequest, Space, Type};

const NONE: TypeSet = TypeSet::NONE;
const LONG: TypePattern = ScalarOf(CScalar::Ulong);
const LONGS: TypePattern = Reads(&LONG);
const INT: TypePattern = ScalarOf(CScalar::Int);
const RANGE: TypePattern = Vector16Of(CScalar::Ulong);

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("ndrange_1D", NONE, &[LONG], RANGE, Whole(ndrange::<1>)),
    row("ndrange_1D", NONE, &[LONG, LONG], RANGE, Whole(ndrange::<1>)),
    row("ndrange_1D", NONE, &[LONG, LONG, LONG], RANGE, Whole(ndrange::<1>)),
    row("ndrange_2D", NONE, &[LONGS], RANGE, Whole(ndrange::<2>)),
    row("ndrange_2D", NONE, &[LONGS, LONGS], RANGE, Whole(ndrange::<2>)),
    row("ndrange_2D", NONE, &[LONGS, LONGS, LONGS], RANGE, Whole(ndrange::<2>)),
    row("ndrange_3D", NONE, &[LONGS], RANGE, Whole(ndrange::<3>)),
    row("ndrange_3D", NONE, &[LONGS, LONGS], RANGE, Whole(ndrange::<3>)),
    row("ndrange_3D", NONE, &[LONGS, LONGS, LONGS], RANGE, Whole(ndrange::<3>)),
    row("get_default_queue", NONE, &[], LONG,
        Whole(|c| smallvec![c.writer.constant(CScalar::Ulong, 1)])),
    row("create_user_event", NONE, &[], LONG, Whole(new_event)),
    row("is_valid_event", NONE, &[LONG], ScalarOf(CScalar::Bool),
        Whole(|c| smallvec![c.arg(0).ne(0)])),
    row("retain_event", NONE, &[LONG], Void, Whole(|_| Nums::new())),
    row("release_event", NONE, &[LONG], Void, Whole(|_| Nums::new())),
    row("set_user_event_status", NONE, &[LONG, INT], Void, Whole(set_status)),
    row("capture_event_profiling_info", NONE, &[LONG, INT, AnyPointer], Void,
        Whole(capture_profiling_info)),
];

/// Implements `ndrange_ND`, whose arguments are `([offset,] size [, group size])`.
fn ndrange<'a, const N: usize>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let number = |bits| call.writer.constant(CScalar::Ulong, bits);
    let mut lanes: Nums<'a> = smallvec![number(0); 16];
    lanes[DIMENSIONS] = number(N as u64);
    lanes[SIZE..][..3].fill(number(1));
    lanes[GROUP..][..3].fill(number((call.args.len() > 1).into()));
    let parts: &[usize] =
        if call.args.len() == 3 { &[OFFSET, SIZE, GROUP] } else { &[SIZE, GROUP] };
    for (&first, arg) in parts.iter().zip(&call.args) {
        for d in 0..N {
            lanes[first + d] =
                if N == 1 { arg[0] } else { arg[0].advance(d as u64, 8).load(CScalar::Ulong) };
        }
    }
    lanes
}

fn new_event<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    smallvec![call.writer.apply(Op::Queue(QueueRequest::NewEvent), &[], CScalar::Ulong)]
}

fn set_status<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    call.writer.effect(Op::Queue(QueueRequest::SetStatus), &[call.arg(0), call.arg(1)]);
    Nums::new()
}

fn capture_profiling_info<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let mut builder = call.writer.builder();
    let mut pointer = call.arg(2).value;
    if builder.ty(pointer) == Type::GENERIC {
        pointer = builder.convert(Conversion::Space, pointer, Type::Ptr(Space::Global));
    }
    if builder.ty(pointer) == Type::Ptr(Space::Global) {
        builder.effect(Op::Queue(QueueRequest::Profile), &[call.arg(0).value, pointer]);
    }
    Nums::new()
}
