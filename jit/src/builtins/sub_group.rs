//! Sub-group functions: those of `cl_khr_subgroups`, and of all its `cl_khr_subgroup_*` extensions.
//!
//! Each acts on the work-items that take part, so a function and its `non_uniform` form are one.

use smallvec::smallvec;

use super::Implementation::{Inline, Whole};
use super::TypePattern::{OptionalInt, ScalarOf, T, Vector4Of, Void};
use super::group::identity;
use super::work_item::{fence, group_size, memory_scope, range};
use super::{Builtin, BuiltinCall, BuiltinWriter, CScalar, Num, Nums, TypePattern, TypeSet, row};
use crate::ir::Binary::{self, Add, And, Mul, Or, SMax, SMin, Xor};
use crate::ir::{MemoryOrder, Op, RangeQuery, ShuffleMode, SubGroupOp, Unary, WHOLE_SUB_GROUP};

const INT: TypePattern = ScalarOf(CScalar::Int);
const UINT: TypePattern = ScalarOf(CScalar::Uint);
/// A ballot, with a bit for each work-item.
const BALLOT: TypePattern = Vector4Of(CScalar::Uint);
const NONE: TypeSet = TypeSet::NONE;
const BITS: TypeSet = TypeSet::BITS;
const NUMBERS: TypeSet = TypeSet::NUMBERS.up_to_lanes(1);
const INTEGERS: TypeSet = TypeSet::INTEGERS.up_to_lanes(1);

/// The values of `memory_scope` that reach no further than a sub-group.
const NARROW_SCOPES: [u64; 2] = [0, 4];

/// Builds the table. Each line under `arithmetic` gives the reductions and scans of one operation:
/// their names' prefixes and suffix, their types, their operand, and the operation.
macro_rules! rows {
    (
        arithmetic {
            $([$($prefix:literal)*] $name:literal $types:ident $operand:ident $op:ident;)*
        }
        $($other:expr,)*
    ) => {&[
        $($(
            row(concat!($prefix, "reduce_", $name), $types, &[T], T,
                Inline(|a| whole(a[0]).reduce($op, $operand(a[0])))),
            row(concat!($prefix, "scan_inclusive_", $name), $types, &[T], T,
                Inline(|a| whole(a[0]).scan($op, $operand(a[0])))),
            row(concat!($prefix, "scan_exclusive_", $name), $types, &[T], T,
                Inline(|a| whole(a[0]).exclusive_scan($op, $operand(a[0])))),
        )*)*
        $(
            row(concat!("sub_group_clustered_reduce_", $name), $types, &[T, UINT], T,
                Inline(|a| in_clusters(a[1], |cluster| cluster.reduce($op, $operand(a[0]))))),
        )*
        $($other,)*
    ]};
}

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = rows! {
    arithmetic {
        ["sub_group_" "sub_group_non_uniform_"] "add" NUMBERS number Add;
        ["sub_group_" "sub_group_non_uniform_"] "min" NUMBERS number SMin;
        ["sub_group_" "sub_group_non_uniform_"] "max" NUMBERS number SMax;
        ["sub_group_non_uniform_"] "mul" NUMBERS number Mul;
        ["sub_group_non_uniform_"] "and" INTEGERS number And;
        ["sub_group_non_uniform_"] "or" INTEGERS number Or;
        ["sub_group_non_uniform_"] "xor" INTEGERS number Xor;
        ["sub_group_non_uniform_"] "logical_and" NONE truth And;
        ["sub_group_non_uniform_"] "logical_or" NONE truth Or;
        ["sub_group_non_uniform_"] "logical_xor" NONE truth Xor;
    }
    row("get_sub_group_size", NONE, &[], UINT, Whole(|c| smallvec![own_size(c)])),
    row("get_max_sub_group_size", NONE, &[], UINT, Whole(|c| smallvec![of(c).size()])),
    row("get_sub_group_local_id", NONE, &[], UINT, Whole(|c| smallvec![of(c).lane()])),
    row("get_sub_group_id", NONE, &[], UINT, Whole(|c| smallvec![of(c).query(SubGroupOp::Index)])),
    row("get_num_sub_groups", NONE, &[], UINT, Whole(|c| count(c, group_size(c.writer)))),
    row("get_enqueued_num_sub_groups", NONE, &[], UINT, Whole(enqueued_count)),
    row("sub_group_barrier", NONE, &[UINT, OptionalInt], Void, Whole(barrier)),

    row("sub_group_all", NONE, &[INT], INT, Inline(|a| !whole(a[0]).any(a[0].eq(0)))),
    row("sub_group_any", NONE, &[INT], INT, Inline(|a| whole(a[0]).any(a[0].ne(0)))),
    row("sub_group_non_uniform_all", NONE, &[INT], INT, Inline(|a| !whole(a[0]).any(a[0].eq(0)))),
    row("sub_group_non_uniform_any", NONE, &[INT], INT, Inline(|a| whole(a[0]).any(a[0].ne(0)))),
    row("sub_group_non_uniform_all_equal", NUMBERS, &[T], INT, Inline(|a| all_equal(a[0]))),
    row("sub_group_elect", NONE, &[], INT, Whole(|c| smallvec![of(c).lane().eq(of(c).first())])),

    row("sub_group_broadcast", BITS, &[T, UINT], T, Inline(|a| shuffle(ShuffleMode::Index, a))),
    row("sub_group_non_uniform_broadcast", BITS, &[T, UINT], T,
        Inline(|a| shuffle(ShuffleMode::Index, a))),
    row("sub_group_broadcast_first", BITS, &[T], T,
        Inline(|a| whole(a[0]).broadcast(a[0], whole(a[0]).first()))),
    row("sub_group_shuffle", BITS, &[T, UINT], T, Inline(|a| shuffle(ShuffleMode::Index, a))),
    row("sub_group_shuffle_xor", BITS, &[T, UINT], T, Inline(|a| shuffle(ShuffleMode::Xor, a))),
    row("sub_group_shuffle_up", BITS, &[T, UINT], T, Inline(|a| shuffle(ShuffleMode::Up, a))),
    row("sub_group_shuffle_down", BITS, &[T, UINT], T, Inline(|a| shuffle(ShuffleMode::Down, a))),
    row("sub_group_rotate", BITS, &[T, INT], T, Inline(|a| whole(a[0]).rotate(a[0], a[1]))),
    row("sub_group_clustered_rotate", BITS, &[T, INT, UINT], T,
        Inline(|a| in_clusters(a[2], |cluster| cluster.rotate(a[0], a[1])))),

    row("sub_group_ballot", NONE, &[INT], BALLOT,
        Whole(|c| as_ballot(c, |ty| of(c).ballot(c.arg(0).ne(0)).cast(ty)))),
    row("sub_group_inverse_ballot", NONE, &[BALLOT], INT,
        Whole(|c| of_ballot(c, |bits| bits >> of(c).lane().cast(bits.ty) & 1))),
    row("sub_group_ballot_bit_extract", NONE, &[BALLOT, UINT], INT,
        Whole(|c| of_ballot(c, |bits| bits >> c.arg(1).cast(bits.ty) & 1))),
    row("sub_group_ballot_bit_count", NONE, &[BALLOT], UINT,
        Whole(|c| of_ballot(c, |bits| bits.unary(Unary::CountOnes)))),
    row("sub_group_ballot_inclusive_scan", NONE, &[BALLOT], UINT,
        Whole(|c| of_ballot(c, |bits| (bits & of(c).up_to_own(bits.ty)).unary(Unary::CountOnes)))),
    row("sub_group_ballot_exclusive_scan", NONE, &[BALLOT], UINT,
        Whole(|c| of_ballot(c, |bits| (bits & of(c).below_own(bits.ty)).unary(Unary::CountOnes)))),
    row("sub_group_ballot_find_lsb", NONE, &[BALLOT], UINT,
        Whole(|c| of_ballot(c, |bits| bits.unary(Unary::TrailingZeros)))),
    row("sub_group_ballot_find_msb", NONE, &[BALLOT], UINT, Whole(|c| of_ballot(c, highest_bit))),
    row("get_sub_group_eq_mask", NONE, &[], BALLOT, Whole(|c| as_ballot(c, |ty| of(c).own(ty)))),
    row("get_sub_group_lt_mask", NONE, &[], BALLOT,
        Whole(|c| as_ballot(c, |ty| of(c).below_own(ty)))),
    row("get_sub_group_le_mask", NONE, &[], BALLOT,
        Whole(|c| as_ballot(c, |ty| of(c).up_to_own(ty)))),
    row("get_sub_group_gt_mask", NONE, &[], BALLOT,
        Whole(|c| as_ballot(c, |ty| of(c).all(ty) ^ of(c).up_to_own(ty)))),
    row("get_sub_group_ge_mask", NONE, &[], BALLOT,
        Whole(|c| as_ballot(c, |ty| of(c).all(ty) ^ of(c).below_own(ty)))),
};

/// The work-item's sub-group, or its cluster within that. Its methods write the operations.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub writer: &'a BuiltinWriter,
    pub width: u8,
}

fn of<'a>(call: &BuiltinCall<'a>) -> Cluster<'a> {
    Cluster { writer: call.writer, width: WHOLE_SUB_GROUP }
}

pub fn whole(operand: Num<'_>) -> Cluster<'_> {
    Cluster { writer: operand.writer, width: WHOLE_SUB_GROUP }
}

fn number(x: Num<'_>) -> Num<'_> {
    x
}

fn truth(x: Num<'_>) -> Num<'_> {
    x.ne(0)
}

fn highest_bit(bits: Num<'_>) -> Num<'_> {
    bits.like(bits.ty.bits() - 1) - bits.unary(Unary::LeadingZeros)
}

impl<'a> Cluster<'a> {
    fn apply(self, op: SubGroupOp, args: &[Num<'a>], ty: CScalar) -> Num<'a> {
        self.writer.apply(Op::SubGroup { op, width: self.width }, args, ty)
    }

    pub fn query(self, query: SubGroupOp) -> Num<'a> {
        self.apply(query, &[], CScalar::Uint)
    }

    fn size(self) -> Num<'a> {
        self.query(SubGroupOp::Size)
    }

    pub fn lane(self) -> Num<'a> {
        self.query(SubGroupOp::Lane)
    }

    pub fn ballot(self, vote: Num<'a>) -> Num<'a> {
        self.apply(SubGroupOp::Ballot, &[vote], CScalar::Ulong)
    }

    /// Returns the ballot of the lanes that take part.
    fn members(self) -> Num<'a> {
        self.ballot(self.writer.constant(CScalar::Bool, 1))
    }

    /// Computes a `uint` from masks of lanes, which `compute` makes in the type that it is given.
    /// The size is a constant later on, so only the narrowest type that has room remains.
    fn with_masks(self, compute: impl Fn(CScalar) -> Num<'a>) -> Num<'a> {
        let [narrow, wide] =
            [CScalar::Uint, CScalar::Ulong].map(|ty| compute(ty).cast(CScalar::Uint));
        narrow.replace_if(self.size().gt(32), wide)
    }

    /// Returns the mask of all lanes.
    fn all(self, ty: CScalar) -> Num<'a> {
        let ones = self.writer.constant(ty, u64::MAX);
        ones >> (ones.like(ty.bits()) - self.size().cast(ty))
    }

    /// Returns the mask of this lane.
    fn own(self, ty: CScalar) -> Num<'a> {
        self.writer.constant(ty, 1) << self.lane().cast(ty)
    }

    fn below_own(self, ty: CScalar) -> Num<'a> {
        self.own(ty) - 1
    }

    fn up_to_own(self, ty: CScalar) -> Num<'a> {
        self.own(ty) | self.below_own(ty)
    }

    fn any(self, vote: Num<'a>) -> Num<'a> {
        let bits = self.ballot(vote);
        self.with_masks(|ty| bits.cast(ty).ne(0)).ne(0)
    }

    /// Returns the lowest lane that takes part.
    pub fn first(self) -> Num<'a> {
        let members = self.members();
        self.with_masks(|ty| members.cast(ty).unary(Unary::TrailingZeros))
    }

    fn shuffle(self, mode: ShuffleMode, x: Num<'a>, operand: Num<'a>) -> Num<'a> {
        let value = self.writer.builder().shuffle(mode, self.width, x.value, operand.value);
        Num { value, ..x }
    }

    pub fn broadcast(self, x: Num<'a>, lane: Num<'a>) -> Num<'a> {
        self.shuffle(ShuffleMode::Index, x, lane)
    }

    fn rotate(self, x: Num<'a>, distance: Num<'a>) -> Num<'a> {
        self.broadcast(x, self.lane() + distance.cast(CScalar::Uint))
    }

    /// Writes a reduction or a scan. `op` is the form for signed integers. A narrow integer or a
    /// bool is combined as an `int`.
    fn combine(self, kind: fn(Binary) -> SubGroupOp, op: Binary, x: Num<'a>) -> Num<'a> {
        let wide = x.cast(x.ty.promoted());
        self.apply(kind(wide.ty.binary(op)), &[wide], wide.ty).cast(x.ty)
    }

    pub fn reduce(self, op: Binary, x: Num<'a>) -> Num<'a> {
        self.combine(SubGroupOp::Reduce, op, x)
    }

    pub fn scan(self, op: Binary, x: Num<'a>) -> Num<'a> {
        self.combine(SubGroupOp::Scan, op, x)
    }

    fn exclusive_scan(self, op: Binary, x: Num<'a>) -> Num<'a> {
        let inclusive = self.scan(op, x);
        without_own(op, x, inclusive).unwrap_or_else(|| {
            let members = self.members();
            let previous = self.with_masks(|ty| highest_bit(members.cast(ty) & self.below_own(ty)));
            let is_first = previous.eq(u32::MAX);
            let before = self.broadcast(inclusive, previous.replace_if(is_first, self.lane()));
            before.replace_if(is_first, identity(x, op))
        })
    }

    /// Returns the exclusive scan from the inclusive one, where all lower lanes take part.
    pub fn before_in_prefix(self, op: Binary, x: Num<'a>, inclusive: Num<'a>) -> Num<'a> {
        without_own(op, x, inclusive).unwrap_or_else(|| {
            let before = self.shuffle(ShuffleMode::Up, inclusive, self.lane().like(1));
            before.replace_if(self.lane().eq(0), identity(x, op))
        })
    }
}

/// Takes `x` out of an inclusive scan again, if the operation can be undone exactly.
fn without_own<'a>(op: Binary, x: Num<'a>, inclusive: Num<'a>) -> Option<Num<'a>> {
    match op {
        Add if !x.ty.is_float() => Some(inclusive - x),
        Xor => Some(inclusive ^ x),
        _ => None,
    }
}

fn shuffle<'a>(mode: ShuffleMode, args: &[Num<'a>]) -> Num<'a> {
    whole(args[0]).shuffle(mode, args[0], args[1])
}

/// Writes an operation on clusters of `size`. The size must be a constant, but may only fold to one
/// later, so the operation is then written for each. A size that is no power of two is rounded up.
fn in_clusters<'a>(size: Num<'a>, write: impl Fn(Cluster<'a>) -> Num<'a>) -> Num<'a> {
    let of_width = |width: u8| write(Cluster { writer: size.writer, width });
    if let Some(size) = size.as_constant() {
        return of_width(size.min(WHOLE_SUB_GROUP.into()).next_power_of_two() as u8);
    }
    let widths = (0..WHOLE_SUB_GROUP.ilog2()).map(|level| 1u8 << level);
    widths.fold(of_width(1), |result, width| {
        result.replace_if(size.gt(u32::from(width)), of_width(2 * width))
    })
}

fn all_equal(x: Num<'_>) -> Num<'_> {
    let sub_group = whole(x);
    !sub_group.any(x.ne(sub_group.broadcast(x, sub_group.first())))
}

/// Returns a `uint4` from the mask that `compute` makes in the type that it is given.
fn as_ballot<'a>(call: &BuiltinCall<'a>, compute: impl Fn(CScalar) -> Num<'a>) -> Nums<'a> {
    let [narrow, wide] = [CScalar::Uint, CScalar::Ulong].map(compute);
    let is_wide = of(call).size().gt(32);
    let zero = narrow.like(0);
    let low = narrow.replace_if(is_wide, wide.cast(CScalar::Uint));
    let high = zero.replace_if(is_wide, (wide >> 32).cast(CScalar::Uint));
    smallvec![low, high, zero, zero]
}

/// Computes a `uint` from those bits of the first argument, a `uint4`, that stand for a lane.
fn of_ballot<'a>(call: &BuiltinCall<'a>, compute: impl Fn(Num<'a>) -> Num<'a>) -> Nums<'a> {
    let [low, high] = [0, 1].map(|word| call.args[0][word]);
    let both = high.cast(CScalar::Ulong) << 32 | low.cast(CScalar::Ulong);
    let bits = |ty| if ty == CScalar::Uint { low } else { both };
    smallvec![of(call).with_masks(|ty| compute(bits(ty) & of(call).all(ty)))]
}

/// Returns the size of this sub-group, which is less than the others' if it is partial.
fn own_size<'a>(call: &BuiltinCall<'a>) -> Num<'a> {
    let size = of(call).size();
    let before = of(call).query(SubGroupOp::Index) * size;
    (group_size(call.writer).cast(CScalar::Uint) - before).min(size)
}

/// Returns the number of sub-groups in a group of so many work-items.
fn count<'a>(call: &BuiltinCall<'a>, items: Num<'a>) -> Nums<'a> {
    let size = of(call).size();
    smallvec![(items.cast(CScalar::Uint) + size - 1) / size]
}

fn enqueued_count<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let [x, y, z] =
        [0, 1, 2].map(|dimension| range(call.writer, RangeQuery::EnqueuedLocalSize, dimension));
    count(call, x * y * z)
}

/// The barrier orders memory within the sub-group. A wider scope takes fences too.
fn barrier<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    let is_wide =
        |scope: &Num<'a>| scope.as_constant().is_none_or(|it| !NARROW_SCOPES.contains(&it));
    let wide_scope = call.args.get(1).map(|scope| scope[0]).filter(is_wide).map(memory_scope);
    if let Some(scope) = wide_scope {
        fence(call, MemoryOrder::Release, scope);
    }
    let global = call.arg(0).as_constant().is_none_or(|flags| flags & 2 != 0);
    call.writer
        .effect(Op::SubGroup { op: SubGroupOp::Barrier { global }, width: WHOLE_SUB_GROUP }, &[]);
    if let Some(scope) = wide_scope {
        fence(call, MemoryOrder::Acquire, scope);
    }
    Nums::new()
}
