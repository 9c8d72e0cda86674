//! `printf`: a kernel appends records to [`crate::layout::MemoryRole::Output`], and the host makes
//! text of them.
//!
//! That memory is 64-bit words. The low half of the first counts the words that have been claimed
//! after it. A record is the count of its values, their [`Kind`]s at two bits each, and the values,
//! of which the format is the first. Where a record does not fit, a zero ends the list.
//!
//! The host looks a string up among the program's constants. Any other is sent ahead in pieces,
//! each a record of two integers: the number of the piece before it or 0, and up to eight bytes. A
//! piece's number is its place among the words, counting from 1. The number of the last piece then
//! stands for the string.

mod format;

pub use format::{Precision, StringConversion, format, string_conversions};
use rustc_hash::FxHashMap;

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
    pub fn read<'a>(
        self,
        bits: u64,
        bytes_at: impl FnOnce(u64) -> Option<&'a [u8]>,
    ) -> Printed<'a> {
        match self {
            Self::Integer => Printed::Integer(bits),
            Self::F32 => Printed::Float(eval::float(Type::F32, bits)),
            Self::F64 => Printed::Float(eval::float(Type::F64, bits)),
            Self::Pointer => Printed::Pointer(
                bits,
                bytes_at(bits).and_then(|bytes| bytes.split(|&byte| byte == 0).next()),
            ),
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

/// The pieces of strings that a launch has sent: by number, the previous number and the bytes.
#[derive(Default)]
pub struct Pieces(FxHashMap<u64, (u64, u64)>);

impl Pieces {
    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn add(&mut self, number: u64, previous: u64, bytes: u64) {
        self.0.insert(number, (previous, bytes));
    }

    /// Formats a record, with its strings in place of the numbers of their last pieces.
    pub fn format(
        &self,
        values: &[Printed<'_>],
        format: fn(&[Printed<'_>], &mut Vec<u8>),
        out: &mut Vec<u8>,
    ) {
        let mut strings = Vec::new();
        if let [Printed::Pointer(_, Some(text)), rest @ ..] = values
            && !self.0.is_empty()
        {
            for StringConversion { value, .. } in string_conversions(text, rest.len()) {
                if let Printed::Integer(last) = rest[value] {
                    strings.extend(self.join(last).map(|string| (value + 1, string)));
                }
            }
        }
        if strings.is_empty() {
            return format(values, out);
        }
        let mut values = values.to_vec();
        for (index, string) in &strings {
            values[*index] = Printed::Pointer(0, Some(string));
        }
        format(&values, out);
    }

    fn join(&self, last: u64) -> Option<Vec<u8>> {
        let mut words = Vec::new();
        let mut number = last;
        loop {
            // A kernel that writes out of bounds could have made a circle.
            let &(previous, bytes) =
                self.0.get(&number).filter(|(previous, _)| *previous < number)?;
            words.push(bytes);
            if previous == 0 {
                return Some(
                    words
                        .into_iter()
                        .rev()
                        .flat_map(u64::to_le_bytes)
                        .take_while(|&byte| byte != 0)
                        .collect(),
                );
            }
            number = previous;
        }
    }
}

/// The text of the records, in a program whose data is at the integer `base`. `format` is
/// [`format()`], or its like.
pub fn decode(
    mut words: &[u64],
    data: &Data,
    base: u64,
    format: fn(&[Printed<'_>], &mut Vec<u8>),
) -> Vec<u8> {
    let mut text = Vec::new();
    let mut pieces = Pieces::default();
    let word_count = words.len();
    while let Some((&count @ 1..=CAPACITY, rest)) = words.split_first()
        && let Some((kinds, rest)) =
            rest.split_at_checked((count as usize).div_ceil(KINDS_PER_WORD))
        && let Some((values, rest)) = rest.split_at_checked(count as usize)
    {
        let read = |(index, &bits): (usize, &u64)| {
            let kind = kinds[index / KINDS_PER_WORD] >> (2 * (index % KINDS_PER_WORD)) & 3;
            Kind::ALL[kind as usize].read(bits, |pointer| data.bytes_at(pointer.wrapping_sub(base)))
        };
        match values.iter().enumerate().map(read).collect::<Vec<_>>()[..] {
            [Printed::Integer(previous), Printed::Integer(bytes)] => {
                pieces.add((word_count - words.len() + 1) as u64, previous, bytes);
            }
            ref values => pieces.format(values, format, &mut text),
        }
        words = rest;
    }
    text
}
