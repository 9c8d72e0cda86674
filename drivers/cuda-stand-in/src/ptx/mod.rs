//! PTX, decoded for execution.
//!
//! Every operand becomes an index into its function's registers: constants, special registers and
//! the addresses of variables have registers of their own, which are filled when the function is
//! entered. A register holds its bits zero-extended. All arithmetic becomes a closure over such
//! bits.

mod body;
mod decode;
mod module;
mod special;
mod tokens;
mod types;
pub mod warp;

use std::collections::BTreeSet;

pub use module::parse;
pub use special::ThreadIds;

use self::special::SpecialRegister;
use self::warp::WarpInstruction;
use crate::error::Result;
use crate::machine::{Heap, Owner, Window};

const DYNAMIC_SHARED_ADDRESS: u64 = 0x80_0010;

#[derive(Default)]
pub struct DecodedModule {
    /// The compute capability that `.target` names, times ten.
    pub target_sm: u64,
    /// The version of PTX, times ten.
    version: u64,
    pub has_warp_instructions: bool,
    pub functions: Vec<DecodedFunction>,
    pub constants: Window,
    shared: Vec<SharedVariable>,
    /// The largest alignment that dynamic shared memory is declared with, if it is.
    dynamic_alignment: u64,
    globals: Vec<u64>,
}

pub struct SharedVariable {
    pub span: AddressSpan,
    alignment: u64,
}

impl DecodedModule {
    /// Returns the shared variables that an entry or its callees use, in the order of their
    /// addresses.
    pub fn shared_variables(&self, entry: usize) -> impl Iterator<Item = &SharedVariable> {
        let mut seen = BTreeSet::from([entry]);
        let mut pending = vec![entry];
        let mut used = BTreeSet::<usize>::new();
        while let Some(function) = pending.pop() {
            used.extend(&self.functions[function].shared_variables);
            for &callee in &self.functions[function].callees {
                let is_new = seen.insert(callee);
                if is_new {
                    pending.push(callee);
                }
            }
        }
        used.into_iter().map(|index| &self.shared[index])
    }

    pub fn static_shared_bytes(&self, entry: usize) -> u64 {
        let end = self
            .shared_variables(entry)
            .fold(0u64, |end, it| end.next_multiple_of(it.alignment) + it.span.bytes);
        end.next_multiple_of(self.dynamic_alignment.max(1))
    }

    pub fn dynamic_shared_address(&self) -> u64 {
        DYNAMIC_SHARED_ADDRESS.next_multiple_of(self.dynamic_alignment.max(1))
    }

    pub fn free_globals(&self, heap: &mut Heap) -> Result<()> {
        self.globals.iter().try_for_each(|&address| heap.free(address, Owner::Module))
    }
}

pub type RegisterIndex = u32;

#[derive(Default)]
pub struct DecodedFunction {
    pub name: String,
    pub is_entry: bool,
    pub max_threads: u64,
    pub required_block: Option<[u32; 3]>,
    /// An entry's parameters, in the parameter space.
    pub entry_parameters: Vec<AddressSpan>,
    /// The parameters of a function that is no entry.
    pub parameters: Vec<CallSlot>,
    pub results: Vec<CallSlot>,
    pub code: Vec<Instruction>,
    /// The index into `code` of each label.
    pub labels: Vec<usize>,
    /// What the registers hold on entry.
    pub registers: Vec<u64>,
    /// Each special register in use, with the register that holds its value.
    pub special_registers: Vec<(RegisterIndex, SpecialRegister)>,
    /// Variables in the frame, each with the register that holds its address.
    pub locals: Vec<(RegisterIndex, AddressSpan)>,
    pub frame_bytes: u64,
    is_defined: bool,
    callees: Vec<usize>,
    shared_variables: Vec<usize>,
}

/// An argument, parameter or result: a register, or a `.param` variable whose address is in the
/// register.
#[derive(Clone, Copy)]
pub struct CallSlot {
    pub register: RegisterIndex,
    pub bytes: u64,
    pub in_memory: bool,
}

#[derive(Clone, Copy)]
pub struct AddressSpan {
    pub address: u64,
    pub bytes: u64,
}

impl AddressSpan {
    pub fn end(self) -> u64 {
        self.address + self.bytes
    }

    /// Where a range starts in this span, if all of it lies inside.
    #[inline]
    pub fn offset_of(self, address: u64, length: u64) -> Option<usize> {
        let offset = address.checked_sub(self.address)?;
        (offset.checked_add(length)? <= self.bytes).then_some(offset as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl Space {
    const NAMES: [(&str, Self); 5] = [
        ("global", Self::Global),
        ("shared", Self::Shared),
        ("local", Self::Local),
        ("const", Self::Const),
        ("param", Self::Param),
    ];

    /// The generic address of this space's address zero.
    fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Shared => 0x3100_0000_0000,
            Self::Local => 0x3200_0000_0000,
            Self::Const => 0x3300_0000_0000,
            Self::Param => 0x3400_0000_0000,
        }
    }

    /// The space that an address of this space lies in, and the address there.
    #[inline]
    pub fn locate(self, address: u64) -> (Self, u64) {
        if self == Self::Generic { Self::resolve(address) } else { (self, address) }
    }

    /// The space that a generic address lies in, and the address there.
    pub fn resolve(generic: u64) -> (Self, u64) {
        let mut windows = [Self::Shared, Self::Local, Self::Const, Self::Param].into_iter();
        let space =
            windows.find(|space| generic >> 32 == space.window() >> 32).unwrap_or(Self::Global);
        (space, generic - space.window())
    }
}

pub struct Instruction {
    /// A predicate, and the value that it must have.
    pub guard: Option<(RegisterIndex, bool)>,
    pub line: u32,
    pub op: DecodedOp,
}

pub type Compute = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

pub enum DecodedOp {
    Compute {
        to: Destination,
        from: [RegisterIndex; 4],
        mask: u64,
        function: Compute,
    },
    Load {
        address: DecodedAddress,
        size: usize,
        to: Vec<Destination>,
    },
    Store {
        address: DecodedAddress,
        size: usize,
        from: Vec<RegisterIndex>,
    },
    /// The function takes the old value, the operands, and whether the memory is global.
    Atomic {
        address: DecodedAddress,
        size: usize,
        to: RegisterIndex,
        from: [RegisterIndex; 2],
        function: Compute,
    },
    Branch {
        index: RegisterIndex,
        labels: Vec<usize>,
    },
    Barrier {
        aligned: bool,
    },
    Warp(WarpInstruction),
    Call {
        callee: usize,
        arguments: Vec<CallSlot>,
        results: Vec<CallSlot>,
    },
    Return,
    Exit,
    Trap,
}

pub struct DecodedAddress {
    pub space: Space,
    pub base: RegisterIndex,
    pub offset: u64,
    /// The bits of an address in that space.
    pub mask: u64,
}

/// A register, which may be wider than the value that goes into it.
#[derive(Clone, Copy)]
pub struct Destination {
    pub register: RegisterIndex,
    /// The value's sign bit, if it has one.
    sign: u64,
    /// The register's bits above the value.
    above: u64,
}

impl Destination {
    #[inline]
    pub fn widen(self, value: u64) -> u64 {
        if value & self.sign != 0 { value | self.above } else { value }
    }
}

/// Like `require!`, for mistakes in the text.
macro_rules! check {
    ($condition:expr, $($reason:tt)+) => {
        $crate::error::require!($condition, InvalidPtx, $($reason)+)
    };
}
use check;

fn invalid<T>(reason: impl Into<String>) -> Result<T> {
    Err(crate::error::Code::InvalidPtx.because(reason))
}
