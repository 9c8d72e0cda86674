//! The table of each operation's properties, which passes and analyses consult.
//!
//! The table has no wildcard, so a new operation does not compile until it has a row. The code that
//! must decide about every operation has none either: the printer, the interpreter, the pointer
//! analysis, the guards of checks, the lowering of inputs and the back ends. It names groups of
//! operations with the patterns at the end of this file. The parser and the verifier refuse an
//! operation until they have a rule for it.

use petrary_target::layout::MemoryUse;

use super::{
    AccessFlags, AtomicOp, Binary, Compare, Conversion, GroupOp, HardwareQuery, Op, QueueRequest,
    Quick, RangeQuery, SubGroupOp, Unary,
};

/// What passes and analyses need to know about an operation.
#[derive(Debug)]
pub struct OpProperties {
    pub effect: Effect,
    pub motion: Motion,
    pub variance: Variance,
    /// Whether the operation depends on which work-items run it together. No pass may change those.
    pub is_convergent: bool,
    /// Whether the first two operands may be swapped.
    pub is_commutative: bool,
    /// Whether a loop that holds the operation may be unrolled.
    pub can_be_unrolled: bool,
    /// Whether the operation shows how the range is divided into groups.
    pub observes_groups: bool,
    /// How the operation accesses the memory that each of its first operands points to.
    pub memory: &'static [MemoryUse],
    pub stages: Stages,
    /// Whether only a kernel's own function may hold the operation, after lowering.
    pub is_kernel_only: bool,
}

/// What a pass must preserve about an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The result depends only on the operands and the work-item. The instruction may be merged
    /// with an equal one, moved or deleted.
    Pure,
    /// The instruction may be deleted if its result is unused.
    Removable,
    /// The instruction has a side effect, and stays where it is.
    SideEffect,
    /// The instruction holds regions.
    Construct,
    /// The instruction ends a region.
    Terminator,
}

/// Where an operation may be moved to, given its cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    /// Out of a loop, and out of an `if` that becomes a `select`.
    Speculate,
    /// Out of a loop, even from a branch within it.
    Hoist,
    /// Out of a loop, but not from a branch within it.
    HoistIfUnconditional,
    /// Nowhere.
    Pinned,
}

/// What decides whether an operation's results are the same for a whole group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variance {
    /// The results are uniform if the operands are.
    Operands,
    /// The operands decide, and whether the memory that is read can change.
    Memory,
    /// The operands and the callee decide.
    Callee,
    /// The result is one of the work-item's ids.
    WorkItemId,
    /// The result is the same for the lanes of a cluster that take part, whatever the operands.
    Cluster,
    /// The result is the same for the whole group, whatever the operands.
    Group,
    /// The results may differ between work-items, whatever the operands.
    Varying,
}

/// The part of the pipeline in which a module may hold an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stages {
    All,
    /// Lowering removes the operation, so no back end sees it.
    BeforeLowering,
    /// Only lowering may create the operation.
    AfterLowering,
}

const UNUSED: MemoryUse = MemoryUse { reads: false, writes: false };
const READ: MemoryUse = MemoryUse { reads: true, writes: false };
const WRITE: MemoryUse = MemoryUse { reads: false, writes: true };
const UPDATE: MemoryUse = MemoryUse { reads: true, writes: true };

// The classes of pure operations.
const CHEAP: OpProperties = OpProperties {
    effect: Effect::Pure,
    motion: Motion::Speculate,
    variance: Variance::Operands,
    is_convergent: false,
    is_commutative: false,
    can_be_unrolled: true,
    observes_groups: false,
    memory: &[],
    stages: Stages::All,
    is_kernel_only: false,
};
const COMMUTATIVE: OpProperties = OpProperties { is_commutative: true, ..CHEAP };
const APPROXIMATION: OpProperties = OpProperties { motion: Motion::Hoist, ..CHEAP };
const EXPENSIVE: OpProperties = OpProperties { motion: Motion::HoistIfUnconditional, ..CHEAP };
const CHEAP_LOWERED: OpProperties = OpProperties { stages: Stages::BeforeLowering, ..CHEAP };
const GROUP_QUERY: OpProperties = OpProperties { observes_groups: true, ..CHEAP_LOWERED };
const ABI_INPUT: OpProperties =
    OpProperties { stages: Stages::AfterLowering, is_kernel_only: true, ..CHEAP };

// The classes of all other operations.
const REMOVABLE: OpProperties =
    OpProperties { effect: Effect::Removable, motion: Motion::Pinned, ..CHEAP };
const EFFECT: OpProperties =
    OpProperties { effect: Effect::SideEffect, variance: Variance::Varying, ..REMOVABLE };
const EFFECT_LOWERED: OpProperties = OpProperties { stages: Stages::BeforeLowering, ..EFFECT };
/// Lowering turns such an operation into much code that appends a record for the host.
const APPENDS: OpProperties = OpProperties { can_be_unrolled: false, ..EFFECT_LOWERED };
const COLLECTIVE: OpProperties = OpProperties {
    is_convergent: true,
    observes_groups: true,
    variance: Variance::Varying,
    stages: Stages::BeforeLowering,
    ..REMOVABLE
};
const WARP: OpProperties =
    OpProperties { stages: Stages::AfterLowering, is_kernel_only: true, ..COLLECTIVE };
const CONSTRUCT: OpProperties = OpProperties { effect: Effect::Construct, ..REMOVABLE };
const TERMINATOR: OpProperties = OpProperties { effect: Effect::Terminator, ..REMOVABLE };

/// Returns a copy of a class in which some properties differ.
macro_rules! class {
    ($class:ident $(, $property:ident: $value:expr)*) => {
        const { OpProperties { $($property: $value,)* ..$class } }
    };
}

impl Op {
    /// The table. It is inlined into each accessor, where the unused columns fold away.
    #[inline(always)]
    #[rustfmt::skip]
    fn row(&self) -> (&'static str, OpProperties) {
        match *self {
            Op::Unary(op) => {
                use Unary::*;
                (op.name(), match op {
                    Not | LeadingZeros | TrailingZeros | CountOnes | FNeg | FAbs => CHEAP,
                    Floor | Ceil | RoundToZero | RoundToEven => CHEAP,
                    ReverseBits => CHEAP,
                    Sqrt => EXPENSIVE,
                })
            }
            Op::Binary { op, .. } => {
                use Binary::*;
                (op.name(), match op {
                    Add | Mul | UMulHigh | SMulHigh | And | Or | Xor => COMMUTATIVE,
                    UMin | UMax | SMin | SMax | FAdd | FMul | FMin | FMax => COMMUTATIVE,
                    UDot | SDot => COMMUTATIVE,
                    Sub | Shl | UShr | SShr | FSub | USDot => CHEAP,
                    UDiv | SDiv | URem | SRem | FDiv => EXPENSIVE,
                })
            }
            Op::Compare(op) => {
                use Compare::*;
                (op.name(), match op {
                    Eq | Ne | FEq | FNe => COMMUTATIVE,
                    ULt | ULe | SLt | SLe | FLt | FLe => CHEAP,
                })
            }
            Op::Convert(conversion) => {
                use Conversion::*;
                (conversion.name(), match conversion {
                    Truncate | ZeroExtend | SignExtend | Bits | PtrToInt | IntToPtr => CHEAP,
                    FloatToSigned | FloatToUnsigned | SignedToFloat | UnsignedToFloat => CHEAP,
                    FloatResize | FromHalf | ToHalf => CHEAP,
                    Space => CHEAP_LOWERED,
                })
            }
            Op::Quick(op) => {
                use Quick::*;
                (op.name(), match op {
                    Divide | Sqrt | InverseSqrt | FullInverseSqrt => APPROXIMATION,
                    Exp2 | Log2 | Sin | Cos => APPROXIMATION,
                })
            }
            Op::Fma => ("fma", COMMUTATIVE),
            Op::MulAdd => ("mul_add", COMMUTATIVE),
            Op::Select => ("select", CHEAP),
            Op::Offset => ("offset", CHEAP),

            Op::Slot { .. } => ("slot", REMOVABLE),
            Op::Address(_) => ("address", class!(CHEAP, is_kernel_only: true)),
            Op::Load(AccessFlags { volatile: false, .. }) =>
                ("load", class!(REMOVABLE, memory: &[READ], variance: Variance::Memory)),
            Op::Load(AccessFlags { volatile: true, .. }) =>
                ("load", class!(EFFECT, memory: &[READ], variance: Variance::Memory)),
            Op::Store(_) => ("store", class!(EFFECT, memory: &[WRITE])),
            Op::Copy { .. } => ("copy", class!(EFFECT_LOWERED, memory: &[WRITE, READ])),
            Op::Zero { .. } => ("zero", class!(EFFECT_LOWERED, memory: &[WRITE])),
            Op::Atomic { op, .. } => {
                use AtomicOp::*;
                ("atomic", match op {
                    Load => class!(EFFECT, memory: &[READ]),
                    Store => class!(EFFECT, memory: &[WRITE]),
                    Exchange | CompareExchange | Add | And | Or | Xor | UMin | UMax | SMin | SMax =>
                        class!(EFFECT, memory: &[UPDATE]),
                    FAdd | FMin | FMax => class!(EFFECT, memory: &[UPDATE]),
                })
            }
            Op::Fence(_) => ("fence", EFFECT),
            Op::Barrier(_) =>
                ("barrier", class!(EFFECT, is_convergent: true, observes_groups: true)),
            Op::SubGroup { op, .. } => {
                use SubGroupOp::*;
                ("sub_group", match op {
                    Size | DefaultSize => GROUP_QUERY,
                    Lane => class!(GROUP_QUERY, variance: Variance::WorkItemId),
                    Index => class!(GROUP_QUERY, variance: Variance::Cluster),
                    // Lanes may disagree on the sign of a zero, and on the bits of a NaN.
                    Reduce(op) if op.is_float() => COLLECTIVE,
                    Ballot | Reduce(_) => class!(COLLECTIVE, variance: Variance::Cluster),
                    Shuffle(_) | Scan(_) => COLLECTIVE,
                    Barrier { .. } => class!(COLLECTIVE, effect: Effect::SideEffect),
                })
            }
            Op::Group { op, .. } => ("work_group", match op {
                GroupOp::Reduce =>
                    class!(COLLECTIVE, effect: Effect::SideEffect, variance: Variance::Group),
                GroupOp::ExclusiveScan => class!(COLLECTIVE, effect: Effect::SideEffect),
            }),

            Op::Range(query, _) => {
                use RangeQuery::*;
                (query.name(), match query {
                    GlobalId => class!(CHEAP_LOWERED, variance: Variance::WorkItemId),
                    LocalId => class!(GROUP_QUERY, variance: Variance::WorkItemId),
                    GroupId | LocalSize | EnqueuedLocalSize | GroupCount => GROUP_QUERY,
                    GlobalSize | GlobalOffset | Dimensions => CHEAP_LOWERED,
                })
            }
            Op::BufferSize(_) => ("buffer_size", CHEAP_LOWERED),
            Op::Image(..) => ("image", CHEAP_LOWERED),
            Op::Fault { .. } => ("fault", EFFECT_LOWERED),
            Op::Print => ("print", APPENDS),
            Op::Enqueue(_) => ("enqueue", APPENDS),
            Op::Queue(request) => {
                use QueueRequest::*;
                (request.name(), match request {
                    NewEvent | SetStatus => APPENDS,
                    Profile => class!(APPENDS, memory: &[UNUSED, WRITE]),
                    GroupItems | Memory | Record | Scope =>
                        class!(CHEAP_LOWERED, can_be_unrolled: false),
                })
            }

            Op::Hardware(query, _) => (query.name(), match query {
                HardwareQuery::LocalId => class!(ABI_INPUT, variance: Variance::WorkItemId),
                // The workarounds for lavapipe read the group's id in any function.
                HardwareQuery::GroupId => class!(ABI_INPUT, is_kernel_only: false),
                HardwareQuery::GroupSize => ABI_INPUT,
            }),
            Op::Warp { op, .. } => ("warp", match op {
                SubGroupOp::Barrier { .. } => class!(WARP, effect: Effect::SideEffect),
                _ if op.is_convergent() => WARP,
                _ => class!(ABI_INPUT, variance: Variance::WorkItemId),
            }),
            Op::Argument(_) => ("argument", ABI_INPUT),
            Op::Binding(_) => ("binding", ABI_INPUT),
            Op::Record(record) => (record.name(), CHEAP_LOWERED),
            Op::MayFault => ("may_fault", CHEAP_LOWERED),
            Op::TargetHas(feature) => (feature.name(), CHEAP_LOWERED),

            Op::Call(_) => ("call", class!(EFFECT, variance: Variance::Callee)),
            Op::If(_) => ("if", CONSTRUCT),
            Op::Switch { .. } => ("switch", CONSTRUCT),
            Op::Loop(_) => ("loop", CONSTRUCT),
            Op::Block(_) => ("block", CONSTRUCT),
            Op::Break(_) => ("break", TERMINATOR),
            Op::Continue(_) => ("continue", TERMINATOR),
            Op::Return => ("return", TERMINATOR),
            Op::Unreachable => ("unreachable", TERMINATOR),
        }
    }

    /// Returns the operation's name in the text form.
    pub fn name(&self) -> &'static str {
        self.row().0
    }

    /// Returns the operation's row of the table.
    #[inline]
    pub fn properties(&self) -> OpProperties {
        self.row().1
    }

    /// Returns [`OpProperties::effect`]. Passes ask for it most often, and it folds to one lookup.
    #[inline]
    pub fn effect(&self) -> Effect {
        self.row().1.effect
    }
}

/// Matches the operations that [`super::eval`] evaluates from their operands.
macro_rules! arithmetic_ops {
    () => {
        Op::Unary(_)
            | Op::Binary { .. }
            | Op::Compare(_)
            | Op::Convert(_)
            | Op::Fma
            | Op::MulAdd
            | Op::Quick(_)
            | Op::Select
    };
}

/// Matches the operations that give a back end an address, an argument or an id.
macro_rules! address_and_input_ops {
    () => {
        Op::Offset
            | Op::Slot { .. }
            | Op::Address(_)
            | Op::Hardware(..)
            | Op::Argument(_)
            | Op::Binding(_)
    };
}

/// Matches the accesses, fences and barriers that back ends write.
macro_rules! memory_ops {
    () => {
        Op::Load(_) | Op::Store(_) | Op::Atomic { .. } | Op::Fence(_) | Op::Barrier(_)
    };
}

/// Matches the operations that only read an input of the launch.
macro_rules! launch_query_ops {
    () => {
        Op::Range(..)
            | Op::BufferSize(_)
            | Op::Image(..)
            | Op::Hardware(..)
            | Op::Argument(_)
            | Op::Binding(_)
            | Op::Record(_)
            | Op::MayFault
            | Op::TargetHas(_)
    };
}

/// Matches the operations on a sub-group or a group, other than the group's barrier.
macro_rules! collective_ops {
    () => {
        Op::SubGroup { .. } | Op::Group { .. } | Op::Warp { .. }
    };
}

/// Matches constructs and terminators.
macro_rules! control_flow_ops {
    () => {
        Op::If(_)
            | Op::Switch { .. }
            | Op::Loop(_)
            | Op::Block(_)
            | Op::Break(_)
            | Op::Continue(_)
            | Op::Return
            | Op::Unreachable
    };
}

/// Matches the operations that never reach a back end.
macro_rules! lowered_ops {
    () => {
        Op::Copy { .. }
            | Op::Zero { .. }
            | Op::SubGroup { .. }
            | Op::Group { .. }
            | Op::Range(..)
            | Op::BufferSize(_)
            | Op::Image(..)
            | Op::Fault { .. }
            | Op::Print
            | Op::Enqueue(_)
            | Op::Queue(_)
            | Op::Record(_)
            | Op::MayFault
            | Op::TargetHas(_)
    };
}

pub(crate) use {
    address_and_input_ops, arithmetic_ops, collective_ops, control_flow_ops, launch_query_ops,
    lowered_ops, memory_ops,
};
