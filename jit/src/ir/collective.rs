//! Collective operations, in which the work-items of a sub-group or of a group exchange values.
//!
//! # Sub-groups
//!
//! A sub-group is a run of consecutive linear local ids, whose size is fixed for a kernel. The last
//! of a group may be partial. Each operation has a *width*, a power of two. If that is less than
//! the sub-group's size, the operation acts on each *cluster* of that many work-items alone. A
//! work-item's *lane* is its index in its cluster.
//!
//! The work-items that *take part* in an operation are those of the cluster that are in the same
//! region, and in the same iteration, of every enclosing construct and call. They meet the others
//! again at the end of each.

use std::fmt;

use petrary_target::SubGroups;

use super::{Binary, Builder, Compare, Conversion, Module, Op, Type, Value, named};

/// The size of sub-groups in CUDA C.
pub const WARP_SIZE: u32 = 32;

/// The width of an operation that acts on the whole sub-group.
pub const WHOLE_SUB_GROUP: u8 = SubGroups::MAX_SIZE as u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SubGroupOp {
    /// `() -> i32`: the size of a cluster that is not partial.
    Size,
    /// `() -> i32`: the size of a sub-group in a kernel that requires none.
    DefaultSize,
    /// `() -> i32`: the work-item's lane.
    Lane,
    /// `() -> i32`: the cluster's index in the group.
    Index,
    /// `(bool) -> i64`, with a bit for each lane that takes part and passes true.
    Ballot,
    /// `(value: i32, i32) -> i32`: the value of another lane. The result is unspecified if that
    /// lane does not take part.
    Shuffle(ShuffleMode),
    /// `(a) -> a's type`: combines the values of all lanes that take part. The order is that of a
    /// binary tree: lanes 0 and 1, lanes 2 and 3, then those two results, and so on.
    Reduce(Binary),
    /// `(a) -> a's type`: as `Reduce`, over this lane and those before it.
    Scan(Binary),
    /// Waits for the lanes that take part. Each then sees what the others wrote to local memory,
    /// and to global memory if `global` is set.
    Barrier { global: bool },
}

named! {
    /// How the second operand of a shuffle names a lane.
    pub enum ShuffleMode {
        /// The operand is the lane, modulo the cluster's size.
        Index = "index",
        /// The operand, modulo the cluster's size, has the bits in which the two lanes differ.
        Xor = "xor",
        /// The lane is this much lower. Where the cluster has no such lane, it is the own one.
        Up = "up",
        /// The lane is this much higher. Where a full cluster has no such lane, it is the own one.
        Down = "down",
    }
}

named! {
    /// An operation that all work-items of a group must reach together, as for a barrier. It takes
    /// one value, and combines floats in an order that is fixed for a kernel on a device.
    pub enum GroupOp {
        /// Combines the values of the whole group.
        Reduce = "reduce",
        /// Combines the values of the work-items before this one. The first gets the identity.
        ExclusiveScan = "exclusive_scan",
    }
}

impl ShuffleMode {
    /// Returns the index of the work-item whose value the one at `index` gets, in clusters of
    /// `width`.
    pub fn source(self, index: u32, operand: u32, width: u32) -> u32 {
        let lane = index % width;
        let source = match self {
            Self::Index => operand % width,
            Self::Xor => lane ^ (operand % width),
            Self::Up => lane.checked_sub(operand).unwrap_or(lane),
            Self::Down if operand < width - lane => lane + operand,
            Self::Down => lane,
        };
        index - lane + source
    }
}

impl SubGroupOp {
    /// Returns whether the result depends on which work-items take part.
    pub fn is_convergent(self) -> bool {
        !matches!(self, Self::Size | Self::DefaultSize | Self::Lane | Self::Index)
    }

    /// Returns whether the operation takes and gives these types.
    pub(super) fn has_types(self, args: &[Type], results: &[Type]) -> bool {
        match (self, args, results) {
            (Self::Size | Self::DefaultSize | Self::Lane | Self::Index, [], [Type::I32])
            | (Self::Ballot, [Type::Bool], [Type::I64])
            | (Self::Shuffle(_), [Type::I32, Type::I32], [Type::I32])
            | (Self::Barrier { .. }, [], []) => true,
            (Self::Reduce(op) | Self::Scan(op), &[a], &[result]) => a == result && op.combines(a),
            _ => false,
        }
    }
}

impl fmt::Display for SubGroupOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size => f.write_str("size"),
            Self::DefaultSize => f.write_str("default_size"),
            Self::Lane => f.write_str("lane"),
            Self::Index => f.write_str("index"),
            Self::Ballot => f.write_str("ballot"),
            Self::Shuffle(mode) => write!(f, "shuffle {mode}"),
            Self::Reduce(op) => write!(f, "reduce {op}"),
            Self::Scan(op) => write!(f, "scan {op}"),
            Self::Barrier { global: false } => f.write_str("barrier"),
            Self::Barrier { global: true } => f.write_str("barrier global"),
        }
    }
}

impl Binary {
    /// Returns whether a reduction or a scan may apply this operation to this type.
    pub fn combines(self, ty: Type) -> bool {
        use Binary::*;
        match self {
            Add | Mul | And | Or | Xor | UMin | UMax | SMin | SMax => {
                matches!(ty, Type::I32 | Type::I64)
            }
            FAdd | FMul | FMin | FMax => matches!(ty, Type::F32 | Type::F64),
            _ => false,
        }
    }

    /// Returns the bits of the result of combining no values, as OpenCL defines it.
    pub fn identity(self, ty: Type) -> u64 {
        let float = |value| ty.expect_float().encode(value);
        match self {
            Self::Mul => 1,
            Self::And | Self::UMin => ty.mask(),
            Self::SMin => ty.mask() >> 1,
            Self::SMax => 1 << (ty.bits() - 1),
            Self::FMul => float(1.0),
            Self::FMin => float(f64::INFINITY),
            Self::FMax => float(f64::NEG_INFINITY),
            _ => 0,
        }
    }

    /// Returns the bits of an operand that leaves any other unchanged. Unlike the identity, it
    /// keeps a negative zero and a NaN.
    pub fn neutral_operand(self, ty: Type) -> u64 {
        match self {
            Self::FAdd => ty.expect_float().encode(-0.0),
            Self::FMin | Self::FMax => ty.expect_float().encode(f64::NAN),
            _ => self.identity(ty),
        }
    }
}

impl Module {
    /// Returns the first size of sub-groups that a kernel requires. After lowering, all kernels
    /// that use sub-groups require the same.
    pub fn required_sub_group_size(&self) -> Option<u32> {
        self.entries().find_map(|entry| entry.signature.required_sub_group_size)
    }
}

impl Builder {
    /// Appends a query about the whole sub-group, such as its size.
    pub fn sub_group_query(&mut self, query: SubGroupOp) -> Value {
        self.value(Op::SubGroup { op: query, width: WHOLE_SUB_GROUP }, &[], Type::I32)
    }

    /// Appends the shuffles for a bool or a number of any type.
    pub fn shuffle(&mut self, mode: ShuffleMode, width: u8, value: Value, operand: Value) -> Value {
        let op = Op::SubGroup { op: SubGroupOp::Shuffle(mode), width };
        self.map_words(value, |b, word| b.value(op.clone(), &[word, operand], Type::I32))
    }

    /// Splits a bool or a number into 32-bit words, applies `each` to them, and joins the results.
    pub fn map_words(
        &mut self,
        value: Value,
        mut each: impl FnMut(&mut Self, Value) -> Value,
    ) -> Value {
        let ty = self.ty(value);
        if ty == Type::Bool {
            let word = self.convert(Conversion::ZeroExtend, value, Type::I32);
            let word = each(self, word);
            return self.compare_imm(Compare::Ne, word, 0);
        }
        let bits = self.reinterpret(value, ty.as_int());
        let low = self.resize(bits, Type::I32, false);
        let low = each(self, low);
        let mut joined = self.resize(low, ty.as_int(), false);
        if ty.bits() == 64 {
            let high = self.binary_imm(Binary::UShr, bits, 32);
            let high = self.resize(high, Type::I32, false);
            let high = each(self, high);
            let high = self.resize(high, Type::I64, false);
            let high = self.binary_imm(Binary::Shl, high, 32);
            joined = self.binary(Binary::Or, joined, high);
        }
        self.reinterpret(joined, ty)
    }
}
