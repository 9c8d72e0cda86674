//! The intermediate representation: structured SSA over scalars, with address spaces.
//!
//! # Rules
//!
//! - **Structure.** A function's body is a [`Region`]: a list of instructions whose last, and only
//!   whose last, is a terminator. `if`, `switch`, `loop` and `block` hold regions and carry a
//!   [`Label`]. Nothing falls through: `break` leaves any enclosing construct and gives it its
//!   results, and `continue` restarts any enclosing loop with new parameters. A loop with no exit
//!   is valid and is never deleted.
//! - **Scope.** A value is defined once, and is visible to the rest of its region and the regions
//!   within. So a value leaves a loop only as the loop's result. Constants are values without an
//!   instruction, visible everywhere.
//! - **Scalars only.** Front ends split vectors, and keep aggregates in memory. Integers have no
//!   sign; operations do.
//! - **Pointers** have an address space and nothing else, offsets are bytes, and a pointer in
//!   memory takes 64 bits, of which null's are zero. Only [`Conversion::Space`] changes the space.
//!   An offset never leads to another object.
//! - **Arithmetic is fully defined**, and never traps: see each operation. Memory is little-endian.
//! - **Calls** are real, and never recursive.
//! - **Work-items synchronise** at a barrier when the whole group reaches it in the same iteration
//!   of every enclosing loop and through the same calls. No pass changes which work-items do.
//! - **Sub-group operations are convergent** too: who takes part follows from the constructs around
//!   them, so no pass moves one into or out of a construct. [`SubGroupOp`] lists them.
//!
//! [`verify()`] checks these rules, [`text`] reads and prints the IR, and [`crate::interp`] is the
//! reference for its meaning. [`Op`] documents each operation, and [`Op::properties`] is the table
//! of what passes may do with it.

mod builder;
pub mod call_graph;
mod collective;
pub mod enqueue;
pub mod eval;
mod fingerprint;
mod float_format;
mod function;
pub mod int128;
mod kernel;
mod op;
mod print_kind;
mod properties;
mod renumber;
pub mod text;
mod types;
mod verify;

pub use builder::{Builder, RegionHandle};
pub use collective::{GroupOp, ShuffleMode, SubGroupOp, WARP_SIZE, WHOLE_SUB_GROUP};
pub use fingerprint::fingerprint;
pub use float_format::FloatFormat;
pub use function::{Function, Inlining, Inst, Label, Region, Unrolling, Value, ValueMap, Values};
pub use kernel::{
    Element, EntryPoint, ExportedVariable, KernelParam, KernelParamKind, Number, Signature,
};
pub use op::{
    AccessFlags, AtomicOp, Binary, CheckMemory, Compare, Conversion, FaultKind, Fence,
    HardwareQuery, MemoryOrder, MemoryScope, Op, QueueRequest, Quick, RangeQuery, TargetFeature,
    Unary,
};
use petrary_target::fault::Checks;
pub use print_kind::PrintKind;
pub use properties::{Effect, Motion, OpProperties, Stages, Variance};
pub(crate) use properties::{
    address_and_input_ops, arithmetic_ops, collective_ops, control_flow_ops, launch_query_ops,
    lowered_ops, memory_ops,
};
use serde::{Deserialize, Serialize};
pub use types::{Space, Type};
pub use verify::{Verified, VerifyError, verify};

use crate::diagnostic::Location;

/// Defines a 32-bit index into a table.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
use handle;

/// Defines an enum whose variants have names in the text form.
macro_rules! named {
    (
        $(#[$doc:meta])*
        pub enum $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
use named;

handle! {
    /// An index into [`Module::functions`].
    FuncId
}

handle! {
    /// An index into [`Module::variables`].
    VarId
}

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The names of the source files, for [`Pos::file`].
    pub files: Vec<String>,
    /// Whether the generated code carries source positions. A build option sets this, and the text
    /// form omits it.
    pub keeps_lines: bool,
    /// Whether `fdiv` of f32 may err by 2.5 ulp and `sqrt` by 3, as OpenCL C allows.
    pub loose_division: bool,
    /// Whether the code is for launches with shared virtual memory. The pipeline sets this, and the
    /// text form omits it.
    pub uses_svm: bool,
    pub variables: Vec<Variable>,
    pub exported: Vec<ExportedVariable>,
    /// The size of the first part of the program's data, which holds the exported variables. The
    /// modules that are made of one source share one copy of that part. If there is such a part,
    /// the runtime may move the rest of the data away from it.
    pub common_bytes: u64,
    pub functions: Vec<Function>,
    pub kernels: Vec<EntryPoint>,
    /// The kernels that [`Op::Enqueue`] launches. A child's parameters are scalars, local memory,
    /// and global or constant pointers into the arguments and variables of the root's launch.
    pub children: Vec<EntryPoint>,
    /// The checks that are requested. The text form omits them.
    pub checks: Checks,
    /// The names of the arrays and structs whose slots have these positions, for the reports of
    /// checks. The text form omits them.
    pub slot_names: Vec<(Pos, String)>,
}

/// Memory outside any function: one object per group if `local`, one per program if `constant` or
/// `global`.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    /// The size in bytes. `None` marks the one local variable, made by lowering, whose size each
    /// launch chooses.
    pub size: Option<u64>,
    pub align: u32,
    /// The initial value's first bytes; the rest are zero. Local variables have none, and start
    /// with unspecified contents.
    pub bytes: Vec<u8>,
    /// The pointers in the initial value, each of which replaces eight bytes.
    pub pointers: Vec<StoredPointer>,
    pub pos: Pos,
}

/// The initial value at `offset` is the address of `target`, a constant or global variable, plus
/// `addend`.
#[derive(Clone, Copy, Debug)]
pub struct StoredPointer {
    pub offset: u64,
    pub target: VarId,
    pub addend: i64,
}

/// A position in the source. Line 0, the default, means that there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pos {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

impl Module {
    /// Returns the kernels, followed by the children.
    pub fn entries(&self) -> impl Iterator<Item = &EntryPoint> {
        self.kernels.iter().chain(&self.children)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut EntryPoint> {
        self.kernels.iter_mut().chain(&mut self.children)
    }

    /// Returns whether all kernels and children are [launched as in CUDA](Signature::is_cuda).
    pub fn is_cuda(&self) -> bool {
        self.entries().all(|entry| entry.signature.is_cuda)
    }

    /// Returns whether any function has a `fault` instruction that stays without checks.
    pub fn has_faults(&self) -> bool {
        let mut is_fault = |inst: &Inst| matches!(inst.op, Op::Fault { kind, .. } if !kind.is_for_checked_kernels());
        self.functions.iter().any(|function| function.body.any(&mut is_fault))
    }

    pub fn add_function(&mut self, function: Function) -> FuncId {
        self.functions.push(function);
        FuncId::new(self.functions.len() - 1)
    }

    pub fn add_variable(&mut self, variable: Variable) -> VarId {
        self.variables.push(variable);
        VarId::new(self.variables.len() - 1)
    }

    /// Returns the number of a source file, and adds the file if it is new.
    pub fn file(&mut self, name: &str) -> u32 {
        let index = self.files.iter().position(|file| file == name).unwrap_or_else(|| {
            self.files.push(name.to_owned());
            self.files.len() - 1
        });
        index as u32
    }

    /// Returns the location for a diagnostic, or `None` if there is no position.
    pub fn location(&self, pos: Pos) -> Option<Location> {
        if pos.line == 0 {
            return None;
        }
        let file = self.files.get(pos.file as usize)?;
        Some(Location {
            file: file.clone(),
            line: pos.line,
            column: pos.column,
            excerpt: None,
            width: 1,
        })
    }
}

impl std::ops::Index<FuncId> for Module {
    type Output = Function;

    fn index(&self, id: FuncId) -> &Function {
        &self.functions[id.index()]
    }
}

impl std::ops::IndexMut<FuncId> for Module {
    fn index_mut(&mut self, id: FuncId) -> &mut Function {
        &mut self.functions[id.index()]
    }
}

impl std::ops::Index<VarId> for Module {
    type Output = Variable;

    fn index(&self, id: VarId) -> &Variable {
        &self.variables[id.index()]
    }
}
