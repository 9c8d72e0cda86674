//! Register allocation, in one pass over the code and in time that grows linearly with it.
//!
//! A value stays in its register until another needs the room. The value that gives way is the one
//! whose next use is furthest off, which is the best choice in straight code (Belady's rule). Every
//! live value that is not in a register is in its own stack slot.
//!
//! [`lifetimes`] finds where values are used. [`instructions`] places the operands of each
//! instruction, and [`entries`] decides what the registers hold at the start of each block.
//! [`moves`] makes each jump agree with that, and [`output`] lays out the stack.

mod entries;
mod instructions;
mod lifetimes;
mod machine;
mod moves;
mod output;
mod registers;

use regalloc2::{Output, PReg, RegClass, VReg};

use super::code::X86Code;
use lifetimes::Lifetimes;
use registers::{Register, RegisterFile};

pub const RAX: PReg = PReg::new(0, RegClass::Int);
pub const RDX: PReg = PReg::new(2, RegClass::Int);
pub const RDI: PReg = PReg::new(7, RegClass::Int);
pub const YMM15: PReg = PReg::new(15, RegClass::Float);
pub const K7: PReg = PReg::new(7, RegClass::Vector);

pub const SLOT_BYTES: i32 = 8;

/// The most instructions whose allocation a debug build verifies. The checker's time grows faster
/// than the code.
const MAX_CHECKED: usize = 1500;

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Location {
    Register(Register),
    /// The stack slot of this value.
    Slot(VReg),
    /// One of two slots for each class, which hold a value while others are moved.
    Spare(RegClass, u8),
}

/// A move that comes before an instruction.
struct Move {
    position: usize,
    from: Location,
    to: Location,
    /// Whether the move stores a value in its own slot, which could be done at its definition.
    is_save: bool,
}

/// A jump or branch whose target has not been reached yet.
struct PendingEdge {
    from: usize,
    registers: RegisterFile,
}

struct Allocator<'a> {
    code: &'a X86Code,
    lifetimes: Lifetimes,
    /// The current block, and the current instruction.
    block: usize,
    position: usize,
    registers: RegisterFile,
    /// For each value, the register that held it last.
    homes: Vec<Option<Register>>,
    /// For each value, the register that it is defined in.
    births: Vec<Option<Register>>,
    /// For each block, the edges to it from earlier blocks.
    pending: Vec<Vec<PendingEdge>>,
    /// For each loop's first block, what the registers hold there.
    headers: Vec<Option<Box<RegisterFile>>>,
    /// The location of every operand of every instruction, in order.
    operands: Vec<Location>,
    moves: Vec<Move>,
}

pub fn run(code: &X86Code) -> Output {
    let mut allocator = Allocator {
        code,
        lifetimes: Lifetimes::of(code),
        block: 0,
        position: 0,
        registers: RegisterFile::default(),
        homes: vec![None; code.reg_count],
        births: vec![None; code.reg_count],
        pending: code.blocks.iter().map(|_| Vec::new()).collect(),
        headers: vec![None; code.blocks.len()],
        operands: Vec::with_capacity(3 * code.insts.len()),
        moves: Vec::new(),
    };
    for (index, block) in code.blocks.iter().enumerate() {
        allocator.block = index;
        allocator.position = block.insts.start;
        allocator.enter_block();
        for position in block.insts.clone() {
            allocator.position = position;
            allocator.instruction(&code.insts[position]);
        }
        allocator.leave_block();
    }
    let places = allocator.finish();
    if cfg!(debug_assertions) && code.insts.len() <= MAX_CHECKED {
        machine::check(code, &places);
    }
    places
}
