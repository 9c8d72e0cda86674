//! The lane IR: the work of one thread for one group, as a control-flow graph over scalars and
//! vectors. A *wide* value has one element for each lane; the number of lanes is a parameter. A
//! *row* is the values of all lanes, lying evenly apart in memory.
//!
//! - A [`LaneReg`] is defined once, and its definition dominates its uses. A value that changes
//!   lives in a [`LaneVar`].
//! - There are no pointers, only integers. A *mask* is a scalar i32 with a bit for each active
//!   lane, and is never empty.
//! - Arithmetic runs on all lanes, active or not, and never traps. Only an operation that takes a
//!   mask treats them differently.
//!
//! [`op`] has the operations, and [`verify`](mod@verify) checks these rules in debug builds.

mod barriers;
mod builder;
mod dead;
mod dominators;
mod fold;
pub mod long_lived;
mod op;
mod verify;

pub use barriers::{BarrierEdge, save_across_barriers};
pub use builder::LaneBuilder;
pub use dead::remove_dead;
pub use op::{Indexing, LaneAddresses, LaneOp, VectorAccess, is_shift, word_sources};
use smallvec::SmallVec;
pub use verify::verify;

use crate::ir::Type;

/// A virtual register, which is written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneReg(pub usize);

/// A variable, which [`LaneOp::Set`] may write any number of times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneVar(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneBlockId(pub usize);

/// An emitter that has masks accesses a row as whole vectors, if its values lie at most this many
/// elements apart.
pub const MAX_SPACING: u32 = 4;

/// The bytes that [`LaneOp::LoadChunks`] loads for each lane.
pub const CHUNK_BYTES: u32 = 16;

pub type LaneRegs = SmallVec<[LaneReg; 3]>;

/// The type of a register or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneType {
    pub ty: Type,
    /// Whether there is a value for each lane.
    pub wide: bool,
}

impl LaneType {
    pub fn scalar(ty: Type) -> Self {
        Self { ty, wide: false }
    }

    pub fn wide(ty: Type) -> Self {
        Self { ty, wide: true }
    }

    /// Returns the most memory that [`LaneOp::Store`] writes for a value of this type.
    pub fn stored_bytes(self, lanes: u32) -> u32 {
        // Four lanes may be held in a vector of eight.
        if self.wide { self.ty.bytes().max(4) * lanes.max(8) } else { self.ty.bytes() }
    }
}

/// A constant whose lane `k` holds `first + k * step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneConstant {
    pub first: u64,
    pub step: i64,
}

/// An operation, and the registers that it defines.
#[derive(Clone, Debug)]
pub struct LaneInst {
    pub op: LaneOp,
    pub results: LaneRegs,
}

impl LaneInst {
    /// Returns the result of an instruction that has exactly one.
    pub fn result(&self) -> LaneReg {
        self.results[0]
    }
}

/// The end of a block.
#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(LaneBlockId),
    /// Goes to the first target if the scalar is not zero, and otherwise to the second.
    Branch {
        condition: LaneReg,
        targets: [LaneBlockId; 2],
    },
    /// Goes to the case that equals the scalar, or to the default.
    Switch {
        selector: LaneReg,
        cases: Vec<(u64, LaneBlockId)>,
        default: LaneBlockId,
    },
    Return(LaneRegs),
    #[default]
    Unreachable,
}

impl Terminator {
    /// Returns the registers that the exit reads.
    pub fn args(&self) -> &[LaneReg] {
        match self {
            Self::Branch { condition: reg, .. } | Self::Switch { selector: reg, .. } => {
                std::slice::from_ref(reg)
            }
            Self::Return(regs) => regs,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    pub fn args_mut(&mut self) -> &mut [LaneReg] {
        match self {
            Self::Branch { condition: reg, .. } | Self::Switch { selector: reg, .. } => {
                std::slice::from_mut(reg)
            }
            Self::Return(regs) => regs,
            Self::Jump(_) | Self::Unreachable => &mut [],
        }
    }

    pub fn successors(&self) -> impl Iterator<Item = LaneBlockId> {
        let (cases, others): (&[_], &[_]) = match self {
            Self::Jump(to) => (&[], std::slice::from_ref(to)),
            Self::Branch { targets, .. } => (&[], targets),
            Self::Switch { cases, default, .. } => (cases, std::slice::from_ref(default)),
            Self::Return(_) | Self::Unreachable => (&[], &[]),
        };
        cases.iter().map(|case: &(u64, LaneBlockId)| case.1).chain(others.iter().copied())
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct LaneBlock {
    pub insts: Vec<LaneInst>,
    pub exit: Terminator,
    /// Whether the block seldom runs.
    pub is_cold: bool,
}

impl LaneBlock {
    /// Returns the registers that the block's instructions and its exit read.
    pub fn operands(&self) -> impl Iterator<Item = LaneReg> {
        let of_insts = self.insts.iter().flat_map(|inst| inst.op.operands());
        of_insts.chain(self.exit.args().iter().copied())
    }
}

#[derive(Default)]
pub struct LaneFunction {
    /// Whether the driver calls the function, as opposed to another function.
    pub is_kernel: bool,
    pub params: LaneRegs,
    pub results: Vec<LaneType>,
    pub blocks: Vec<LaneBlock>,
    /// The blocks in the order of their code: the entry first, and definitions before their uses.
    pub order: Vec<LaneBlockId>,
    /// The type of each register, and its value if it is a constant. A constant has no instruction.
    pub regs: Vec<(LaneType, Option<LaneConstant>)>,
    pub vars: Vec<LaneType>,
}

impl LaneFunction {
    pub fn kind(&self, reg: LaneReg) -> LaneType {
        self.regs[reg.0].0
    }

    pub fn is_constant(&self, reg: LaneReg) -> bool {
        self.regs[reg.0].1.is_some()
    }

    /// Returns the register's bits, if it is a constant that is the same in every lane.
    pub fn as_constant(&self, reg: LaneReg) -> Option<u64> {
        self.regs[reg.0].1.filter(|constant| constant.step == 0).map(|constant| constant.first)
    }

    fn new_reg(&mut self, kind: LaneType) -> LaneReg {
        self.regs.push((kind, None));
        LaneReg(self.regs.len() - 1)
    }
}
