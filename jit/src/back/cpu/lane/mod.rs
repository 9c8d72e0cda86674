//! The lane IR: the work of one thread for one group, as a control-flow graph over scalars and
//! vectors. A *wide* value has one element for each lane; the number of lanes is a parameter. A
//! *row* is the values of all lanes, lying evenly apart in memory.
//!
//! - A [`Reg`] is defined once, and its definition dominates its uses. A value that changes lives
//!   in a [`Var`].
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

pub use barriers::{Pause, save_across};
pub use builder::Builder;
pub use dead::remove_dead;
pub use op::{Indexing, LaneAddresses, Op, VectorAccess, is_shift};
use smallvec::SmallVec;
pub use verify::verify;

use crate::ir::Type;

/// A virtual register, which is written once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(pub usize);

/// A variable, which [`Op::Set`] may write any number of times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId(pub usize);

/// An emitter that has masks accesses a row as whole vectors, if its values lie at most this many
/// elements apart.
pub const MOST_SPACING: u32 = 4;

pub type Regs = SmallVec<[Reg; 3]>;

/// The type of a register or a variable.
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

    /// Returns the most memory that [`Op::Store`] writes for a value of this type.
    pub fn image_bytes(self, lanes: u32) -> u32 {
        if self.wide { self.ty.bytes().max(4) * lanes } else { self.ty.bytes() }
    }
}

/// A constant whose lane `k` holds `first + k * step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub first: u64,
    pub step: i64,
}

/// An operation, and the registers that it defines.
#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub results: Regs,
}

impl Inst {
    /// Returns the result of an instruction that has exactly one.
    pub fn result(&self) -> Reg {
        self.results[0]
    }
}

/// The end of a block.
#[derive(Clone, Debug, Default)]
pub enum Exit {
    Jump(BlockId),
    /// Goes to the first target if the scalar is not zero, and otherwise to the second.
    Branch {
        condition: Reg,
        targets: [BlockId; 2],
    },
    /// Goes to the case that equals the scalar, or to the default.
    Switch {
        selector: Reg,
        cases: Vec<(u64, BlockId)>,
        default: BlockId,
    },
    Return(Regs),
    #[default]
    Unreachable,
}

impl Exit {
    /// Returns the registers that the exit reads.
    pub fn args(&self) -> &[Reg] {
        match self {
            Self::Branch { condition: reg, .. } | Self::Switch { selector: reg, .. } => {
                std::slice::from_ref(reg)
            }
            Self::Return(regs) => regs,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    pub fn args_mut(&mut self) -> &mut [Reg] {
        match self {
            Self::Branch { condition: reg, .. } | Self::Switch { selector: reg, .. } => {
                std::slice::from_mut(reg)
            }
            Self::Return(regs) => regs,
            Self::Jump(_) | Self::Unreachable => &mut [],
        }
    }

    pub fn successors(&self) -> impl Iterator<Item = BlockId> {
        let (cases, others): (&[_], &[_]) = match self {
            Self::Jump(to) => (&[], std::slice::from_ref(to)),
            Self::Branch { targets, .. } => (&[], targets),
            Self::Switch { cases, default, .. } => (cases, std::slice::from_ref(default)),
            Self::Return(_) | Self::Unreachable => (&[], &[]),
        };
        cases.iter().map(|case: &(u64, BlockId)| case.1).chain(others.iter().copied())
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub exit: Exit,
    /// Whether the block seldom runs.
    pub is_cold: bool,
}

impl Block {
    /// Returns the registers that the block's instructions and its exit read.
    pub fn operands(&self) -> impl Iterator<Item = Reg> {
        let of_insts = self.insts.iter().flat_map(|inst| inst.op.operands());
        of_insts.chain(self.exit.args().iter().copied())
    }
}

#[derive(Default)]
pub struct Function {
    /// Whether the driver calls the function, as opposed to another function.
    pub is_kernel: bool,
    pub params: Regs,
    pub results: Vec<Kind>,
    pub blocks: Vec<Block>,
    /// The blocks in the order of their code: the entry first, and definitions before their uses.
    pub order: Vec<BlockId>,
    /// The type of each register, and its value if it is a constant. A constant has no instruction.
    pub regs: Vec<(Kind, Option<Constant>)>,
    pub vars: Vec<Kind>,
}

impl Function {
    pub fn kind(&self, reg: Reg) -> Kind {
        self.regs[reg.0].0
    }

    pub fn is_constant(&self, reg: Reg) -> bool {
        self.regs[reg.0].1.is_some()
    }

    /// Returns the register's bits, if it is a constant that is the same in every lane.
    pub fn as_constant(&self, reg: Reg) -> Option<u64> {
        self.regs[reg.0].1.filter(|constant| constant.step == 0).map(|constant| constant.first)
    }

    fn new_reg(&mut self, kind: Kind) -> Reg {
        self.regs.push((kind, None));
        Reg(self.regs.len() - 1)
    }
}
