//! Work-item functions such as `get_global_id`, barriers and fences.

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{OptionalInt, ScalarOf, Void};
use super::{Builtin, BuiltinCall, BuiltinWriter, CScalar, Num, Nums, TypePattern, TypeSet, row};
use crate::ir::{Fence, MemoryOrder, MemoryScope, Op, RangeQuery};

const SIZE: TypePattern = ScalarOf(CScalar::Ulong);
const UINT: TypePattern = ScalarOf(CScalar::Uint);
const NONE: TypeSet = TypeSet::NONE;

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("get_global_id", NONE, &[UINT], SIZE,
        Whole(|c| query_dimension(c, RangeQuery::GlobalId, 0))),
    row("get_local_id", NONE, &[UINT], SIZE, Whole(|c| query_dimension(c, RangeQuery::LocalId, 0))),
    row("get_group_id", NONE, &[UINT], SIZE, Whole(|c| query_dimension(c, RangeQuery::GroupId, 0))),
    row("get_global_size", NONE, &[UINT], SIZE,
        Whole(|c| query_dimension(c, RangeQuery::GlobalSize, 1))),
    row("get_local_size", NONE, &[UINT], SIZE,
        Whole(|c| query_dimension(c, RangeQuery::LocalSize, 1))),
    row("get_enqueued_local_size", NONE, &[UINT], SIZE,
        Whole(|c| query_dimension(c, RangeQuery::EnqueuedLocalSize, 1))),
    row("get_num_groups", NONE, &[UINT], SIZE,
        Whole(|c| query_dimension(c, RangeQuery::GroupCount, 1))),
    row("get_global_offset", NONE, &[UINT], SIZE,
        Whole(|c| query_dimension(c, RangeQuery::GlobalOffset, 0))),
    row("get_work_dim", NONE, &[], UINT,
        Whole(|c| smallvec![range(c.writer, RangeQuery::Dimensions, 0)])),
    row("get_local_linear_id", NONE, &[], SIZE, Whole(|c| smallvec![local_linear_id(c.writer)])),
    row("get_global_linear_id", NONE, &[], SIZE, Whole(|c| smallvec![global_linear_id(c.writer)])),
    row("barrier", NONE, &[UINT], Void, Whole(barrier)),
    row("work_group_barrier", NONE, &[UINT, OptionalInt], Void, Whole(barrier)),
    row("mem_fence", NONE, &[UINT], Void,
        Whole(|c| fence(c, MemoryOrder::AcquireRelease, MemoryScope::Device))),
    row("read_mem_fence", NONE, &[UINT], Void,
        Whole(|c| fence(c, MemoryOrder::Acquire, MemoryScope::Device))),
    row("write_mem_fence", NONE, &[UINT], Void,
        Whole(|c| fence(c, MemoryOrder::Release, MemoryScope::Device))),
];

pub fn range(writer: &BuiltinWriter, range: RangeQuery, dimension: u8) -> Num<'_> {
    writer.apply(Op::Range(range, dimension), &[], CScalar::Ulong)
}

/// Queries the launch's range in the dimension that the first argument names. `beyond` is the
/// result for a dimension above 2.
fn query_dimension<'a>(call: &BuiltinCall<'a>, quantity: RangeQuery, beyond: u64) -> Nums<'a> {
    let dimension = call.arg(0);
    let beyond = call.writer.constant(CScalar::Ulong, beyond);
    let select_dimension = |rest: Num<'a>, d: u8| {
        rest.replace_if(dimension.eq(u32::from(d)), range(call.writer, quantity, d))
    };
    let result = match dimension.as_constant() {
        Some(known @ 0..3) => range(call.writer, quantity, known as u8),
        Some(_) => beyond,
        None => (0..3).fold(beyond, select_dimension),
    };
    smallvec![result]
}

/// Returns the linear index of `id` within `sizes`, in which dimension 0 varies fastest.
pub fn linear_index<'a>(
    writer: &'a BuiltinWriter,
    sizes: RangeQuery,
    id: impl Fn(u8) -> Num<'a>,
) -> Num<'a> {
    (id(2) * range(writer, sizes, 1) + id(1)) * range(writer, sizes, 0) + id(0)
}

pub fn local_linear_id(writer: &BuiltinWriter) -> Num<'_> {
    linear_index(writer, RangeQuery::LocalSize, |d| range(writer, RangeQuery::LocalId, d))
}

fn global_linear_id(writer: &BuiltinWriter) -> Num<'_> {
    linear_index(writer, RangeQuery::GlobalSize, |d| {
        range(writer, RangeQuery::GlobalId, d) - range(writer, RangeQuery::GlobalOffset, d)
    })
}

pub fn group_size(writer: &BuiltinWriter) -> Num<'_> {
    range(writer, RangeQuery::LocalSize, 0)
        * range(writer, RangeQuery::LocalSize, 1)
        * range(writer, RangeQuery::LocalSize, 2)
}

/// Decodes a `memory_scope` argument. An argument that is not constant gets the widest scope.
pub fn memory_scope(argument: Num<'_>) -> MemoryScope {
    if matches!(argument.as_constant(), Some(0 | 1 | 4)) {
        MemoryScope::Group
    } else {
        MemoryScope::Device
    }
}

/// Returns the fence for the `cl_mem_fence_flags` in the first argument.
fn fence_from_flags(call: &BuiltinCall<'_>, order: MemoryOrder, scope: MemoryScope) -> Fence {
    let flags = call.arg(0).as_constant().unwrap_or(3);
    // Images are global memory, so `CLK_IMAGE_MEM_FENCE` counts as `CLK_GLOBAL_MEM_FENCE`.
    let global = flags & (2 | 4) != 0;
    Fence {
        order,
        scope: if global { scope } else { MemoryScope::Group },
        local: flags & 1 != 0,
        global,
    }
}

fn barrier<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let scope = call.args.get(1).map_or(MemoryScope::Group, |argument| memory_scope(argument[0]));
    call.writer
        .effect(Op::Barrier(fence_from_flags(call, MemoryOrder::AcquireRelease, scope)), &[]);
    Nums::new()
}

pub fn fence<'a>(call: &BuiltinCall<'a>, order: MemoryOrder, scope: MemoryScope) -> Nums<'a> {
    let fence = fence_from_flags(call, order, scope);
    if order != MemoryOrder::Relaxed && (fence.local || fence.global) {
        call.writer.effect(Op::Fence(fence), &[]);
    }
    Nums::new()
}

/// Writes a work-group barrier that orders local memory, and global memory too if `global`.
pub fn group_barrier(writer: &BuiltinWriter, global: bool) {
    let fence = Fence {
        order: MemoryOrder::AcquireRelease,
        scope: MemoryScope::Group,
        local: true,
        global,
    };
    writer.effect(Op::Barrier(fence), &[]);
}
