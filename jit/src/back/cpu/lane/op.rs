//! The operations of the lane IR, with their operands.

use smallvec::{SmallVec, smallvec};

use super::{LaneReg, LaneRegs, LaneVar};
use crate::ir::{self, AtomicOp, Binary, FuncId, Type};

/// An operation and the registers that it reads. Its results are in [`super::LaneInst::results`].
///
/// An `address` is a scalar i64, and an `offset` is a number of bytes that is added to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LaneOp {
    /// An operation of the main IR, on each lane. The operands are as wide as the result, but a
    /// shift's count may be scalar.
    Arithmetic { op: ir::Op, args: LaneRegs },
    /// Gives a wide value with the scalar in every lane.
    Splat { scalar: LaneReg },
    /// Gives lane 0 of a wide i32 or i64.
    FirstLane { vector: LaneReg },
    /// Gives each lane the value of the lane that `sources` names. Lanes have 32 or 64 bits.
    Permute { vector: LaneReg, sources: Box<[u8]> },
    /// As `Permute`, for a wide i32 and sources that are computed, modulo the number of lanes. One
    /// scalar source gives a scalar.
    Shuffle { vector: LaneReg, sources: LaneReg },
    /// Gives a scalar i32 with a bit for each lane of a wide bool.
    ToBits { condition: LaneReg },
    /// Gives a wide bool from a scalar i32 with a bit for each lane.
    FromBits { bits: LaneReg },
    /// Gives the even lanes of `a` and then of `b`, or the odd ones. Lanes have 32 or 64 bits.
    Unzip { a: LaneReg, b: LaneReg, odd: bool },
    /// Gives two wide values that together hold the lanes of `a` and `b`, interleaved. Lanes have
    /// 32 or 64 bits.
    Zip { a: LaneReg, b: LaneReg },
    /// Reads a variable.
    Get { var: LaneVar },
    /// Writes a variable.
    Set { var: LaneVar, value: LaneReg },
    /// Loads a scalar, or a wide value that [`LaneOp::Store`] wrote.
    Load { address: LaneReg, offset: i32 },
    /// Stores a scalar, or a wide value in the emitter's own format.
    Store { address: LaneReg, offset: i32, value: LaneReg },
    /// Loads a value for every lane, active or not. The values lie `stride` bytes apart.
    LoadRow { address: LaneReg, offset: i32, stride: i32 },
    /// Stores the values of all lanes, active or not, side by side.
    StoreRow { address: LaneReg, offset: i32, value: LaneReg },
    /// Loads a value for each active lane.
    Gather { access: VectorAccess },
    /// Loads [`super::CHUNK_BYTES`] for each lane, and gives a wide value for each element of those.
    /// All lanes are active. With a scalar index, that is zero and has a step of one.
    LoadChunks { lanes: LaneAddresses },
    /// Stores the values of the active lanes.
    Scatter { access: VectorAccess, value: LaneReg },
    /// Makes an atomic access for each active lane in turn, and gives the values that they found.
    Atomic {
        op: AtomicOp,
        lanes: LaneAddresses,
        /// The operands after the pointer, as in the main IR. Each may be scalar or wide.
        operands: LaneRegs,
        /// Whether other threads see the memory.
        is_shared: bool,
    },
    /// Hints that these bytes will be wanted soon. They need not exist.
    Prefetch { address: LaneReg, offset: i32 },
    /// Orders this thread's accesses for other threads.
    Fence,
    /// Calls an earlier function.
    Call { callee: FuncId, args: LaneRegs },
}

/// The address of each active lane: `base + scale * index`, with the index extended to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneAddresses {
    /// The active lanes.
    pub mask: LaneReg,
    /// A scalar i64.
    pub base: LaneReg,
    /// A wide integer, or lane 0's index as a scalar.
    pub index: LaneReg,
    pub indexing: Indexing,
}

/// How an index becomes an offset in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Indexing {
    /// The bytes for each unit of the index.
    pub scale: i64,
    /// A scalar index grows by this much from lane to lane, and wraps in its own type.
    pub step: i64,
    /// Whether the index is extended with its sign.
    pub signed: bool,
}

/// The addresses of a gather or a scatter, with a fast path for addresses that form a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorAccess {
    pub lanes: LaneAddresses,
    /// A scalar bool. If it is true, the values of all lanes may be accessed, and they lie `stride`
    /// bytes apart from `first` on.
    pub is_regular: LaneReg,
    /// The address of lane 0, if the lanes form a row.
    pub first: LaneReg,
    pub stride: i32,
    /// Whether the active lanes lie `stride` bytes apart from `first` on even if `is_regular` is
    /// false.
    pub is_row: bool,
}

/// Lists references to the registers that an operation reads. They are shared or mutable as `$op`
/// is, and `$iter` is the matching way to go through a list.
macro_rules! operands {
    ($op:expr, $iter:ident) => {
        match $op {
            LaneOp::Get { .. } | LaneOp::Fence => SmallVec::new(),
            LaneOp::Splat { scalar: only }
            | LaneOp::FirstLane { vector: only }
            | LaneOp::Permute { vector: only, .. }
            | LaneOp::ToBits { condition: only }
            | LaneOp::FromBits { bits: only }
            | LaneOp::Set { value: only, .. }
            | LaneOp::Load { address: only, .. }
            | LaneOp::LoadRow { address: only, .. }
            | LaneOp::Prefetch { address: only, .. } => smallvec![only],
            LaneOp::Unzip { a, b, .. } | LaneOp::Zip { a, b } => smallvec![a, b],
            LaneOp::Shuffle { vector, sources } => smallvec![vector, sources],
            LaneOp::Store { address, value, .. } | LaneOp::StoreRow { address, value, .. } => {
                smallvec![address, value]
            }
            LaneOp::Gather { access: VectorAccess { lanes, is_regular, first, .. } } => {
                let LaneAddresses { mask, base, index, .. } = lanes;
                smallvec![mask, base, index, is_regular, first]
            }
            LaneOp::LoadChunks { lanes: LaneAddresses { mask, base, index, .. } } => {
                smallvec![mask, base, index]
            }
            LaneOp::Scatter { access: VectorAccess { lanes, is_regular, first, .. }, value } => {
                let LaneAddresses { mask, base, index, .. } = lanes;
                smallvec![mask, base, index, is_regular, first, value]
            }
            LaneOp::Atomic { lanes: LaneAddresses { mask, base, index, .. }, operands, .. } => {
                [mask, base, index].into_iter().chain(operands.$iter()).collect()
            }
            LaneOp::Arithmetic { args, .. } | LaneOp::Call { args, .. } => args.$iter().collect(),
        }
    };
}

impl LaneOp {
    /// Returns the registers that the operation reads.
    pub fn operands(&self) -> impl Iterator<Item = LaneReg> {
        let operands: SmallVec<[&LaneReg; 6]> = operands!(self, iter);
        operands.into_iter().copied()
    }

    /// Returns the registers that the operation reads, so that they can be replaced.
    pub fn operands_mut(&mut self) -> SmallVec<[&mut LaneReg; 6]> {
        operands!(self, iter_mut)
    }
}

/// Returns the sources of a [`LaneOp::Permute`] on lanes of this type, for each 32-bit word.
pub fn word_sources(sources: &[u8], ty: Type) -> Vec<usize> {
    let words = ty.bytes() as usize / 4;
    sources
        .iter()
        .flat_map(|&lane| (0..words).map(move |word| words * usize::from(lane) + word))
        .collect()
}

pub fn is_shift(op: Binary) -> bool {
    matches!(op, Binary::Shl | Binary::UShr | Binary::SShr)
}
