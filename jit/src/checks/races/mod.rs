//! Detects data races, by recording who last wrote and read each granule of global and local
//! memory.
//!
//! Each granule has a cell of four marks: its last write, its last read, an earlier read by another
//! work-item of that reader's group, and an earlier read by another group. The last two also keep
//! earlier writes that a later access may still race with. A mark holds the access's site, a hash
//! of the stored value, whether the access was atomic, the number of barriers that its work-item
//! had passed, and the work-item's number. Two accesses are ordered if one work-item makes both, or
//! if one group makes both with a barrier in between. `sub_groups` adds their barriers.
//!
//! The cells for global memory follow a header in [`petrary_target::layout::MemoryRole::Shadow`].
//! The cells for local memory are in local memory.

mod marks;
mod sub_groups;

use marks::Accessor;
use serde::{Deserialize, Serialize};

use super::barriers::{GROUP_BARRIER, add_local};
use super::guards::{Guard, GuardedAccessMode, Guards, StoredValue};
use super::objects::{CheckedObjects, PointerExtent};
use super::report::{AccessVerb, ObjectSize};
use super::{emit_if, ranges, work_item};
use crate::ir::{
    Binary, Builder, CheckMemory, Compare, FaultKind, FuncId, Function, MemoryOrder, Module, Op,
    RangeQuery, Space, SubGroupOp, Type, Unary, Value, VarId,
};

/// The layout of the shadow memory, whose header the host writes. The header consists of 64-bit
/// words. The first is the end of the positions in local memory. Each object then has the position
/// of its first byte, plus [`LOCAL`] if it is local, or else [`UNWATCHED`]. Positions are in bytes,
/// and objects that overlap in memory overlap in their positions too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShadowLayout {
    granule: u64,
    header_bytes: u64,
    /// The upper limit for the positions in local memory.
    pub local_room: u64,
}

pub const LOCAL: u64 = 1 << 62;
pub const UNWATCHED: u64 = u64::MAX;
/// An object's position is a multiple of this, or keeps its address's distance from one.
pub const POSITION_ALIGN: u64 = 16;
/// The positions reserved for local memory whose size the launch chooses.
const DYNAMIC_ROOM: u64 = 256 << 10;
const CELL_BYTES: u64 = 32;

const SITE_SHIFT: u64 = 52;
pub(super) const UNKNOWN_SITE: u64 = u64::MAX >> SITE_SHIFT;
const HASH_SHIFT: u64 = 45;
const HASH: u64 = 127 << HASH_SHIFT;
const ATOMIC: u64 = 1 << 44;
const STAMP: u64 = ATOMIC - 1;

/// The words at the start of a work-item's context. They stay zero in a child, which is not checked
/// for races.
#[derive(Clone, Copy)]
enum ContextWord {
    GroupItems,
    FirstOfGroup,
    Item,
    /// The number of bits in a work-item's number.
    ItemBits,
    LocalEpoch,
    GlobalEpoch,
    /// See [`sub_groups`].
    FirstPeer,
    LastPeer,
}

pub(super) const CONTEXT_BYTES: u64 = 64;

impl ShadowLayout {
    /// Returns the size of the shadow memory, if the positions in global memory end at `end`.
    pub fn bytes(self, end: u64) -> u64 {
        self.header_bytes.saturating_add(self.cell_bytes(end))
    }

    fn cell_bytes(self, end: u64) -> u64 {
        end.div_ceil(self.granule).saturating_mul(CELL_BYTES)
    }
}

pub(super) struct RaceDetector {
    pub shadow: ShadowLayout,
    /// The local variable that holds the cells for local memory. Its first cell only records
    /// whether the group has synchronised through an atomic.
    local: VarId,
    /// Whether atomics may order other accesses. The detector does not model that, and stops
    /// checking a group once it has read such an atomic.
    synchronises: bool,
    has_sub_group_barriers: bool,
    /// The function that records one access.
    note: FuncId,
}

impl RaceDetector {
    pub fn new(module: &mut Module, objects: &CheckedObjects, guards: &[Guards]) -> Self {
        let mut granule = 4;
        for (function, guard) in module
            .functions
            .iter()
            .zip(guards)
            .flat_map(|(it, own)| own.values().map(move |guard| (it, guard)))
        {
            if !matches!(function.ty(guard.pointer), Type::Ptr(Space::Private | Space::Constant)) {
                let edges = guard
                    .parts
                    .iter()
                    .fold(guard.align.into(), |all: u64, part| all | part.offset | part.bytes);
                granule = granule.min(1 << edges.trailing_zeros());
            }
        }
        let locals = || {
            objects
                .described
                .iter()
                .filter(|object| object.space == Space::Local)
                .map(|object| object.home)
        };
        let fixed = locals().map(|home| {
            if let ObjectSize::Bytes(bytes) = home {
                bytes.next_multiple_of(POSITION_ALIGN)
            } else {
                0
            }
        });
        let dynamic =
            DYNAMIC_ROOM * u64::from(locals().any(|home| matches!(home, ObjectSize::Param(_))));
        let header_bytes = (8 + 8 * objects.described.len() as u64).next_multiple_of(64);
        let shadow = ShadowLayout {
            granule,
            header_bytes,
            local_room: fixed.fold(dynamic, u64::saturating_add),
        };
        let local = add_local(
            module,
            "checks.cells",
            CELL_BYTES.saturating_add(shadow.cell_bytes(shadow.local_room)),
        );
        let synchronises = module.functions.iter().any(|function| {
            function.body.any(&mut |inst| match inst.op {
                Op::Atomic { order, .. } => order != MemoryOrder::Relaxed,
                _ => matches!(inst.op, Op::Fence(_)),
            })
        });
        let sub_group_width = sub_groups::barrier_width(module);
        let has_sub_group_barriers = sub_group_width.is_some();
        let note = module.add_function(build_record_function(shadow, local, sub_group_width));
        Self { shadow, local, synchronises, has_sub_group_barriers, note }
    }

    /// Emits a kernel's prologue, which numbers the work-item and clears the local cells.
    pub fn start(&self, b: &mut Builder, context: Value) {
        let (group_items, in_group) = linear(b, RangeQuery::EnqueuedLocalSize, RangeQuery::LocalId);
        let (groups, group) = linear(b, RangeQuery::GroupCount, RangeQuery::GroupId);
        let first = b.binary(Binary::Mul, group, group_items);
        let all = b.binary(Binary::Mul, groups, group_items);
        let unused = b.unary(Unary::LeadingZeros, all);
        let [bits, one] = [64, 1].map(|it| b.constant(Type::I64, it));
        let item = b.binary(Binary::Add, first, in_group);
        let bits = b.binary(Binary::Sub, bits, unused);
        let words = [group_items, first, item, bits, one, one, in_group, in_group];
        for (offset, value) in (0..).step_by(8).zip(words) {
            let word = b.offset_imm(context, offset);
            b.store(word, value);
        }
        let header = header(b);
        let cells = local_cells(b, self.local);
        let end = b.load(header, Type::I64);
        let count = b.binary_imm(Binary::UDiv, end, self.shadow.granule);
        let (step, first) = linear(b, RangeQuery::LocalSize, RangeQuery::LocalId);
        let end = b.binary_imm(Binary::Add, count, 1);
        each_cell(b, cells, [first, end, step], |b, cell, _| {
            b.effect(Op::Zero { size: CELL_BYTES, align: 8 }, &[cell])
        });
        b.effect(Op::Barrier(GROUP_BARRIER), &[]);
    }

    /// Emits the calls that record an access. `place_of` gives an integer that identifies a
    /// pointer.
    pub fn record_access(
        &self,
        b: &mut Builder,
        context: Value,
        guard: &Guard,
        extent: PointerExtent,
        place_of: impl Fn(&mut Builder, Value) -> Value,
    ) {
        for part in &guard.parts {
            // In OpenCL C 1.2, a loop of `atomic_cmpxchg` begins with a volatile read.
            let is_atomic = part.kind == GuardedAccessMode::Atomic
                || part.kind == GuardedAccessMode::Volatile
                    && (self.synchronises || guard.verb == AccessVerb::Read);
            let fixed = u64::from(guard.site).min(UNKNOWN_SITE) << SITE_SHIFT
                | (ATOMIC * u64::from(is_atomic));
            let stored = match part.stored {
                StoredValue::Unknown => word(b, context, ContextWord::Item),
                StoredValue::Zeros => b.constant(Type::I64, 0),
                StoredValue::Value(pointer) if b.ty(pointer).is_ptr() => place_of(b, pointer),
                StoredValue::Value(value) => value,
            };
            let hash = if guard.verb == AccessVerb::Read {
                b.constant(Type::I64, 0)
            } else {
                hash(b, stored)
            };
            let mark = b.binary_imm(Binary::Or, hash, fixed);
            let offset = b.binary_imm(Binary::Add, extent.offset, part.offset);
            let [bytes, site] =
                [part.bytes, guard.site.into()].map(|bits| b.constant(Type::I64, bits));
            let writes = b.bool(guard.verb != AccessVerb::Read);
            b.call(self.note, &[context, extent.object, offset, bytes, site, mark, writes], &[]);
            if self.synchronises && is_atomic && guard.verb != AccessVerb::Write {
                let flag = local_cells(b, self.local);
                let one = b.constant(Type::I64, 1);
                b.store(flag, one);
            }
        }
    }

    /// Advances the work-item's epochs for the spaces that a barrier orders.
    pub fn pass_barrier(&self, b: &mut Builder, context: Value, barrier: &Op) {
        let fence = match *barrier {
            Op::Barrier(fence) => fence,
            Op::SubGroup { op: SubGroupOp::Barrier { global }, width } => {
                return sub_groups::pass_barrier(b, context, width, global);
            }
            _ => unreachable!("`{}` is no barrier", barrier.name()),
        };
        let count = if self.has_sub_group_barriers { sub_groups::COUNT } else { 0 };
        for (epoch, is_fenced) in
            [(ContextWord::LocalEpoch, fence.local), (ContextWord::GlobalEpoch, fence.global)]
        {
            if is_fenced {
                let before = word(b, context, epoch);
                let at_highest_count = b.binary_imm(Binary::Or, before, count);
                let after = b.binary_imm(Binary::Add, at_highest_count, 1);
                store_word(b, context, epoch, after);
            }
        }
    }
}

fn store_word(b: &mut Builder, context: Value, word: ContextWord, value: Value) {
    let place = b.offset_imm(context, 8 * word as i64);
    b.store(place, value);
}

fn word(b: &mut Builder, context: Value, word: ContextWord) -> Value {
    let place = b.offset_imm(context, 8 * word as i64);
    b.load(place, Type::I64)
}

fn header(b: &mut Builder) -> Value {
    b.value(Op::Record(CheckMemory::Shadow), &[], Type::Ptr(Space::Global))
}

fn local_cells(b: &mut Builder, variable: VarId) -> Value {
    b.value(Op::Address(variable), &[], Type::Ptr(Space::Local))
}

/// Returns the product of the sizes, and the linear index that the ids give within them.
fn linear(b: &mut Builder, sizes: RangeQuery, ids: RangeQuery) -> (Value, Value) {
    let sizes = ranges(b, sizes);
    let ids = ranges(b, ids);
    (1..3).fold((sizes[0], ids[0]), |(product, number), d| {
        let part = b.binary(Binary::Mul, ids[d], product);
        (b.binary(Binary::Mul, product, sizes[d]), b.binary(Binary::Add, number, part))
    })
}

/// Returns a value's hash, shifted to its place in a mark. It is never zero, which reads have.
fn hash(b: &mut Builder, value: Value) -> Value {
    let bits = b.reinterpret(value, b.ty(value).as_int());
    let bits = b.resize(bits, Type::I64, false);
    let mixed = b.binary_imm(Binary::Mul, bits, 0x9e37_79b9_7f4a_7c15);
    let top = b.binary_imm(Binary::UShr, mixed, 57 - HASH_SHIFT);
    let hash = b.binary_imm(Binary::And, top, HASH);
    b.binary_imm(Binary::UMax, hash, 1 << HASH_SHIFT)
}

fn each_cell(
    b: &mut Builder,
    cells: Value,
    [first, end, step]: [Value; 3],
    visit: impl FnOnce(&mut Builder, Value, Value),
) {
    let (label, index) = b.begin_loop(&[first]);
    let is_past = b.compare(Compare::ULe, end, index[0]);
    emit_if(b, is_past, |b| b.break_to(label, &[]));
    let bytes = b.binary_imm(Binary::Mul, index[0], CELL_BYTES);
    let cell = b.offset(cells, bytes);
    visit(b, cell, index[0]);
    let next = b.binary(Binary::Add, index[0], step);
    b.end_loop(&[next]);
}

/// Builds the function that records one access: `(context, object, offset, bytes, site, mark
/// without its stamp, whether it writes)`.
fn build_record_function(
    shadow: ShadowLayout,
    local: VarId,
    sub_group_width: Option<u8>,
) -> Function {
    use Type::I64;
    let mut builder = Builder::new(
        "checks.note",
        &[Type::Ptr(Space::Private), I64, I64, I64, I64, I64, Type::Bool],
        &[],
    );
    let b = &mut builder;
    let [context, object, offset, bytes, site, mark, writes] =
        [0, 1, 2, 3, 4, 5, 6].map(|index| b.param(index));
    let [group_items, first_of_group, item, item_bits] = [
        ContextWord::GroupItems,
        ContextWord::FirstOfGroup,
        ContextWord::Item,
        ContextWord::ItemBits,
    ]
    .map(|it| word(b, context, it));
    let return_if = |b: &mut Builder, op, value, bits| {
        let holds = b.compare_imm(op, value, bits);
        emit_if(b, holds, |b| b.ret(&[]));
    };
    return_if(b, Compare::Eq, group_items, 0);
    let header = header(b);
    let local = local_cells(b, local);
    let has_synchronised = b.load(local, I64);
    return_if(b, Compare::Ne, has_synchronised, 0);
    let row = b.binary_imm(Binary::Mul, object, 8);
    let row = b.offset(header, row);
    let one = b.constant(I64, 1);
    let row = b.offset_imm(row, 8);
    let position = b.load(row, I64);
    return_if(b, Compare::Eq, position, UNWATCHED);

    let start = b.binary_imm(Binary::And, position, LOCAL - 1);
    let first = b.binary(Binary::Add, start, offset);
    let end = b.binary(Binary::Add, first, bytes);
    let [first, end] = [first, end].map(|at| b.binary_imm(Binary::UDiv, at, shadow.granule));
    let is_global = b.compare(Compare::Eq, start, position);
    let spaces = [
        (header, shadow.header_bytes, ContextWord::GlobalEpoch),
        (local, CELL_BYTES, ContextWord::LocalEpoch),
    ];
    b.begin_if(is_global);
    for (index, (memory, skipped, epoch)) in spaces.into_iter().enumerate() {
        if index > 0 {
            b.begin_else(&[]);
        }
        let cells = b.offset_imm(memory, skipped as i64);
        let epoch = word(b, context, epoch);
        let stamp = b.binary(Binary::Shl, epoch, item_bits);
        let stamp = b.binary(Binary::Or, stamp, item);
        let stamp = b.binary_imm(Binary::And, stamp, STAMP);
        let me = Accessor {
            mark: b.binary(Binary::Or, mark, stamp),
            item,
            item_bits,
            first_of_group,
            group_items,
            peers: sub_group_width.map(|width| sub_groups::Peers::load(b, context, epoch, width)),
        };
        each_cell(b, cells, [first, end, one], |b, cell, index| {
            let other = me.update(b, cell, writes);
            let is_race = b.compare_imm(Compare::Ne, other, 0);
            emit_if(b, is_race, |b| {
                let at = b.binary_imm(Binary::Mul, index, shadow.granule);
                let offset = b.binary(Binary::Sub, at, start);
                let other_site = b.binary_imm(Binary::UShr, other, SITE_SHIFT);
                let operands = [
                    &[site, object, offset, other_site][..],
                    &work_item(b),
                    &me.global_id_of(b, other),
                ]
                .concat();
                b.effect(Op::Fault { kind: FaultKind::Race, site: 0 }, &operands);
            });
        });
    }
    b.end(&[]);
    builder.finish()
}
