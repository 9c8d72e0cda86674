//! The lane IR: what one thread does for a group, as a CFG over scalars and vectors of any one
//! width.
//!
//! - A [`Reg`] is defined once, and its definition dominates its uses. What changes lives in a
//!   [`Var`].
//! - There are no pointers, only integers. A *mask* is a scalar i32 with a bit for each live lane,
//!   and is never empty.
//! - Arithmetic runs on all lanes, live or not, and never traps. Only what takes a mask can tell
//!   the difference.

mod barriers;
mod builder;
mod dead;
pub mod far;
mod fold;

pub use barriers::{Pause, save_across};
pub use builder::Builder;
pub use dead::remove_dead;
use smallvec::SmallVec;

use crate::ir::{self, AtomicOp, Binary, FuncId, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId(pub usize);

/// An emitter that has masks takes the values of a row as whole vectors, if they lie up to so many
/// places apart.
pub const MOST_SPACING: u32 = 4;

pub type Regs = SmallVec<[Reg; 3]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub ty: Type,
    /// Whether there is a value for each lane.
    pub wide: bool,
}

impl Kind {
    pub fn scalar(ty: Type) -> Self {
        Self { ty, wide: false }
    }

    pub fn wide(ty: Type) -> Self {
        Self { ty, wide: true }
    }

    /// The room that [`Op::Store`] may take.
    pub fn image_bytes(self, lanes: u32) -> u32 {
        if self.wide { self.ty.bytes().max(4) * lanes } else { self.ty.bytes() }
    }
}

/// Lane `k` holds `first + k * step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub first: u64,
    pub step: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// With the IR's meaning. The operands are as wide as the result, but a shift's count may be
    /// scalar.
    Arithmetic(ir::Op),
    /// `(scalar) -> wide`
    Splat,
    /// `(wide i32) -> lane 0`
    First,
    /// `(wide bool) -> i32`, a bit for each lane.
    ToBits,
    /// `(i32) -> wide bool`
    FromBits,
    /// `(a, b) -> wide`: the even lanes of `a` and then of `b`, or the odd ones. They are words or
    /// longs, as in the next.
    Unzip {
        odd: bool,
    },
    /// `(a, b) -> (wide, wide)`, in which the lanes of `a` and `b` take turns.
    Zip,
    Get(Var),
    Set(Var),
    /// `(address) -> value`, at this offset. A wide value has the form that the emitter's `Store`
    /// gave it.
    Load(i32),
    /// `(address, value)`
    Store(i32),
    /// `(address) -> wide`: the values of all lanes, `stride` bytes apart from this offset on.
    LoadRow {
        offset: i32,
        stride: i32,
    },
    /// `(address, wide)`, side by side.
    StoreRow(i32),
    /// `(mask, base, index, regular, first) -> wide`. If the bool `regular` is true, the values of
    /// all lanes may be accessed, and lie `stride` bytes apart from the address `first` on.
    Gather {
        addresses: Addresses,
        stride: i32,
        /// Whether the live lanes lie `stride` bytes apart from `first` on even if `regular` is
        /// false.
        is_row: bool,
    },
    /// `(mask, base, index, regular, first, wide)`
    Scatter {
        addresses: Addresses,
        stride: i32,
        is_row: bool,
    },
    /// `(mask, base, index, operands) -> result`, lane after lane. `shared` is whether other
    /// threads see the memory.
    Atomic {
        op: AtomicOp,
        addresses: Addresses,
        shared: bool,
    },
    /// `(address)`: a hint that the bytes at this offset will be wanted soon. They need not exist.
    Prefetch(i32),
    Fence,
    Call(FuncId),
}

pub fn is_shift(op: Binary) -> bool {
    matches!(op, Binary::Shl | Binary::UShr | Binary::SShr)
}

/// A lane's address is `base + scale * index`, with the index extended to 64 bits. A scalar index
/// is lane 0's, and grows by `step` from lane to lane, wrapping in its own type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Addresses {
    pub scale: i64,
    pub step: i64,
    pub signed: bool,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Regs,
    pub results: Regs,
}

#[derive(Clone, Debug, Default)]
pub enum Exit {
    Jump(BlockId),
    /// To the first block if the scalar is not zero.
    Branch(Reg, [BlockId; 2]),
    /// With the default last.
    Switch(Reg, Vec<(u64, BlockId)>, BlockId),
    Return(Regs),
    #[default]
    Unreachable,
}

impl Exit {
    pub fn args(&self) -> &[Reg] {
        match self {
            Self::Branch(reg, _) | Self::Switch(reg, ..) => std::slice::from_ref(reg),
            Self::Return(regs) => regs,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    pub fn args_mut(&mut self) -> &mut [Reg] {
        match self {
            Self::Branch(reg, _) | Self::Switch(reg, ..) => std::slice::from_mut(reg),
            Self::Return(regs) => regs,
            Self::Jump(_) | Self::Unreachable => &mut [],
        }
    }

    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        let (cases, others): (&[_], &[_]) = match self {
            Self::Jump(to) => (&[], std::slice::from_ref(to)),
            Self::Branch(_, both) => (&[], both),
            Self::Switch(_, cases, default) => (cases, std::slice::from_ref(default)),
            Self::Return(_) | Self::Unreachable => (&[], &[]),
        };
        cases.iter().map(|case: &(u64, BlockId)| case.1).chain(others.iter().copied())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub exit: Exit,
    /// Whether it seldom runs.
    pub is_cold: bool,
}

#[derive(Default)]
pub struct Function {
    /// Whether the driver calls it.
    pub is_kernel: bool,
    pub params: Regs,
    pub results: Vec<Kind>,
    pub blocks: Vec<Block>,
    /// The blocks as they are to be laid out: the entry first, and definitions before their uses.
    pub order: Vec<BlockId>,
    /// A constant has no instruction.
    pub regs: Vec<(Kind, Option<Constant>)>,
    pub vars: Vec<Kind>,
}

impl Function {
    pub fn kind(&self, reg: Reg) -> Kind {
        self.regs[reg.0].0
    }

    /// The bits, if the register is a constant that is the same in every lane.
    pub fn as_constant(&self, reg: Reg) -> Option<u64> {
        self.regs[reg.0].1.filter(|constant| constant.step == 0).map(|constant| constant.first)
    }

    fn new_reg(&mut self, kind: Kind) -> Reg {
        self.regs.push((kind, None));
        Reg(self.regs.len() - 1)
    }
}
