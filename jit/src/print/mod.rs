//! The host's side of `printf`. A kernel appends records to
//! [`petrary_target::layout::MemoryRole::Output`], and the host formats them.
//!
//! That memory consists of 64-bit words. The low half of the first counts the words that have been
//! claimed after it. A record holds the number of its values, their [`PrintKind`]s at two bits
//! each, and the values, starting with the format. Where a record does not fit, a zero ends the
//! list.
//!
//! The host looks a string up among the program's constants. Any other string is sent ahead in
//! pieces. Each piece is a record of two integers: the number of the previous piece or 0, and up to
//! eight bytes. A piece's number is its index among the words, counting from 1. The number of the
//! last piece then stands for the string.

mod format;

pub use format::{StringConversion, StringPrecision, format, string_conversions};
use rustc_hash::FxHashMap;

use crate::data::ProgramData;
use crate::ir::{FloatFormat, PrintKind};

pub const OUTPUT_BYTES: usize = 4 << 20;
/// The number of words that records may take: all but the counter and the final zero.
pub const CAPACITY: u64 = OUTPUT_BYTES as u64 / 8 - 2;
pub const KINDS_PER_WORD: usize = 32;

impl PrintKind {
    /// Decodes a value of this kind. `bytes_at` returns the bytes from a pointer to the end of its
    /// object.
    pub fn read<'a>(
        self,
        bits: u64,
        bytes_at: impl FnOnce(u64) -> Option<&'a [u8]>,
    ) -> Printed<'a> {
        match self {
            Self::Integer => Printed::Integer(bits),
            Self::F32 => Printed::Float(FloatFormat::F32.decode(bits)),
            Self::F64 => Printed::Float(FloatFormat::F64.decode(bits)),
            Self::Pointer => Printed::Pointer(
                bits,
                bytes_at(bits).and_then(|bytes| bytes.split(|&byte| byte == 0).next()),
            ),
        }
    }
}

/// One value that a kernel has printed.
#[derive(Clone, Copy)]
pub enum Printed<'a> {
    Integer(u64),
    Float(f64),
    /// A pointer, with its string if it points into the program's constants.
    Pointer(u64, Option<&'a [u8]>),
}

/// The pieces of strings that a launch has sent. Each number maps to the previous piece's number
/// and the bytes.
#[derive(Default)]
pub struct StringPieces(FxHashMap<u64, (u64, u64)>);

impl StringPieces {
    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn add(&mut self, number: u64, previous: u64, bytes: u64) {
        self.0.insert(number, (previous, bytes));
    }

    /// Formats a record, after replacing the number of each string's last piece with the string.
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

    /// Returns the string whose last piece has this number.
    fn join(&self, last: u64) -> Option<Vec<u8>> {
        let mut words = Vec::new();
        let mut number = last;
        loop {
            // A kernel that writes out of bounds could have made a cycle.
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

/// Returns the text of the records, for a program whose data has the address `base`. `format`
/// formats one record, as [`format()`] does.
pub fn decode(
    mut words: &[u64],
    data: &ProgramData,
    base: u64,
    format: fn(&[Printed<'_>], &mut Vec<u8>),
) -> Vec<u8> {
    let mut text = Vec::new();
    let mut pieces = StringPieces::default();
    let word_count = words.len();
    while let Some((&count @ 1..=CAPACITY, rest)) = words.split_first()
        && let Some((kinds, rest)) =
            rest.split_at_checked((count as usize).div_ceil(KINDS_PER_WORD))
        && let Some((values, rest)) = rest.split_at_checked(count as usize)
    {
        let read = |(index, &bits): (usize, &u64)| {
            let kind = kinds[index / KINDS_PER_WORD] >> (2 * (index % KINDS_PER_WORD)) & 3;
            PrintKind::ALL[kind as usize]
                .read(bits, |pointer| data.bytes_at(pointer.wrapping_sub(base)))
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
