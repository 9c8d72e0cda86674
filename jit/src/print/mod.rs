//! `printf`: a kernel appends records to [`crate::layout::Memory::Output`], and the host makes text of them.
//!
//! That memory is 64-bit words. The low half of the first counts the words that have been claimed after it. A record is
//! the count of its values, their [`Kind`]s at two bits each, and the values, of which the format is the first. Where a
//! record does not fit, a zero ends the list.

mod format;

pub use format::format;

use crate::data::Data;
use crate::ir::{Space, Type, eval};

pub const OUTPUT_BYTES: usize = 4 << 20;
/// The words that records may take: all but the count, and the zero after the last.
pub const CAPACITY: u64 = OUTPUT_BYTES as u64 / 8 - 2;
pub const KINDS_PER_WORD: usize = 32;

#[derive(Clone, Copy)]
pub enum Kind {
    Integer,
    F32,
    F64,
    /// A constant pointer, which may lead to a string.
    Pointer,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Integer, Self::F32, Self::F64, Self::Pointer];

    /// `None` for a type that cannot be printed.
    pub fn of(ty: Type) -> Option<Self> {
        let types = [Type::I64, Type::F32, Type::F64, Type::Ptr(Space::Constant)];
        types.into_iter().position(|known| known == ty).map(|index| Self::ALL[index])
    }

    /// `bytes_at` gives the rest of the object that a pointer leads into.
    pub fn read<'a>(self, bits: u64, bytes_at: impl FnOnce(u64) -> Option<&'a [u8]>) -> Printed<'a> {
        match self {
            Self::Integer => Printed::Integer(bits),
            Self::F32 => Printed::Float(eval::float(Type::F32, bits)),
            Self::F64 => Printed::Float(eval::float(Type::F64, bits)),
            Self::Pointer => {
                Printed::Pointer(bits, bytes_at(bits).and_then(|bytes| bytes.split(|&byte| byte == 0).next()))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Printed<'a> {
    Integer(u64),
    Float(f64),
    /// With its string, if it leads into the program's constants.
    Pointer(u64, Option<&'a [u8]>),
}

/// The text of the records, in a program whose data is at the integer `base`. `format` is [`format()`], or its like.
pub fn decode(mut words: &[u64], data: &Data, base: u64, format: fn(&[Printed<'_>], &mut Vec<u8>)) -> Vec<u8> {
    let mut text = Vec::new();
    while let Some((&count @ 1..=CAPACITY, rest)) = words.split_first()
        && let Some((kinds, rest)) = rest.split_at_checked((count as usize).div_ceil(KINDS_PER_WORD))
        && let Some((values, rest)) = rest.split_at_checked(count as usize)
    {
        let read = |(index, &bits): (usize, &u64)| {
            let kind = kinds[index / KINDS_PER_WORD] >> (2 * (index % KINDS_PER_WORD)) & 3;
            Kind::ALL[kind as usize].read(bits, |pointer| data.bytes_at(pointer.wrapping_sub(base)))
        };
        format(&values.iter().enumerate().map(read).collect::<Vec<_>>(), &mut text);
        words = rest;
    }
    text
}
