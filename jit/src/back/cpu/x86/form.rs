//! Instruction forms: an opcode, and the kinds of operands that it takes.
//!
//! The encoder's name for an instruction spells out its operands. Reading them from that name at
//! compile time spares each process the milliseconds that the encoder takes to build its table of
//! them.

use iced_x86::{Code, OpKind, Register};
use regalloc2::RegClass;

/// The kind of operand that one position of an instruction takes.
#[derive(Clone, Copy, Debug)]
pub enum OperandSlot {
    /// A register, or also memory if `or_memory`. `first` is register 0 in the operand's size.
    Register {
        first: Register,
        or_memory: bool,
    },
    /// Memory. `first_index` is register 0 in the size of the index.
    Memory {
        first_index: Register,
    },
    Immediate(OpKind),
}

#[derive(Debug)]
pub struct InstructionForm {
    pub code: Code,
    pub slots: [Option<OperandSlot>; 4],
    /// Whether the instruction takes vectors in AVX2's encoding.
    pub is_avx2: bool,
}

/// Gives the form with this name of the encoder's: `form!(Name)`, or
/// `form!(condition => IfTrue, IfFalse)`.
macro_rules! form {
    ($name:ident) => {
        &const {
            $crate::back::cpu::x86::form::InstructionForm::new(
                iced_x86::Code::$name,
                stringify!($name),
            )
        }
    };
    ($condition:expr => $yes:ident, $no:ident) => {
        if $condition { form!($yes) } else { form!($no) }
    };
}
pub(super) use form;

impl InstructionForm {
    pub const fn new(code: Code, name: &str) -> Self {
        let mut rest = name.as_bytes();
        let mut slots = [None; 4];
        let mut count = 0;
        let mut has_vectors = false;
        while let [letter, after @ ..] = rest {
            rest = after;
            // The mnemonic starts with a capital. The words for masking, rounding and suppressed
            // exceptions are not operands.
            let is_remark = matches!(after, [b'k', b'1', ..] | [b'e' | b's', ..]);
            if *letter == b'_' && after[0].is_ascii_lowercase() && !is_remark {
                let slot = OperandSlot::new(after, slots[0]);
                has_vectors |= matches!(slot.class(), RegClass::Float);
                slots[count] = Some(slot);
                count += 1;
            }
        }
        Self { code, slots, is_avx2: has_vectors && name.as_bytes()[0] == b'V' }
    }
}

impl OperandSlot {
    const fn new(name: &[u8], destination: Option<Self>) -> Self {
        let first = match name {
            [b'i', b'm', b'm', b'8', ..] => return Self::Immediate(OpKind::Immediate8),
            [b'i', b'm', b'm', b'6', ..] => return Self::Immediate(OpKind::Immediate64),
            [b'i', ..]
                if matches!(destination, Some(Self::Register { first: Register::RAX, .. })) =>
            {
                return Self::Immediate(OpKind::Immediate32to64);
            }
            [b'i', ..] => return Self::Immediate(OpKind::Immediate32),
            [b'v', b'm', _, _, b'x', ..] => return Self::Memory { first_index: Register::XMM0 },
            [b'v', b'm', _, _, b'y', ..] => return Self::Memory { first_index: Register::YMM0 },
            [b'v', b'm', _, _, b'z', ..] => return Self::Memory { first_index: Register::ZMM0 },
            [b'm', ..] => return Self::Memory { first_index: Register::RAX },
            [b'x', ..] => Register::XMM0,
            [b'y', ..] => Register::YMM0,
            [b'z', ..] => Register::ZMM0,
            [b'k', ..] => Register::K0,
            [b'r', b'm', size, ..] | [b'r', size, ..] => match size {
                b'8' => Register::AL,
                b'1' => Register::AX,
                b'3' => Register::EAX,
                _ => Register::RAX,
            },
            _ => panic!("an operand of an unknown kind"),
        };
        Self::Register {
            first,
            or_memory: matches!(
                name,
                [b'r' | b'k', b'm', ..] | [b'r', b'3', b'2', b'm', ..] | [_, b'm', b'm', b'm', ..]
            ),
        }
    }

    /// Returns the class of the register that can stand in this position.
    pub const fn class(self) -> RegClass {
        match self {
            Self::Register { first: Register::XMM0 | Register::YMM0 | Register::ZMM0, .. } => {
                RegClass::Float
            }
            Self::Register { first: Register::K0, .. } => RegClass::Vector,
            _ => RegClass::Int,
        }
    }
}
