//! Interprets the format strings of OpenCL C's `printf`.

use std::slice::Iter;

use fish_printf::{Arg, printf_c_locale};

use super::Printed;

/// The most characters that one conversion may give. C promises this many.
const MAX_WIDTH: u64 = 4095;

/// Appends the text of one `printf`, whose format is the first of the values. A conversion that is
/// unknown, or whose value is missing or of the wrong kind, is copied as it was written.
pub fn format(values: &[Printed<'_>], out: &mut Vec<u8>) {
    let mut values = values.iter();
    let Some(&Printed::Pointer(_, Some(mut rest))) = values.next() else {
        return out.extend(b"(a format that is not in the program's source)\n");
    };
    while let Some(start) = memchr::memchr(b'%', rest) {
        out.extend(&rest[..start]);
        let mut reader = FormatReader(&rest[start + 1..]);
        let text = FormatSpec::read(&mut reader, &mut values)
            .and_then(|conversion| conversion.text(&mut values));
        out.extend(text.as_deref().unwrap_or(&rest[start..rest.len() - reader.0.len()]));
        rest = reader.0;
    }
    out.extend(rest);
}

/// A `%s` in a format.
pub struct StringConversion {
    /// The index of the conversion's value, among those after the format.
    pub value: usize,
    pub precision: StringPrecision,
}

/// The most bytes that a `%s` may read.
#[derive(Clone, Copy)]
pub enum StringPrecision {
    Unlimited,
    Fixed(usize),
    /// The previous value gives the limit, as for `%.*s`.
    PreviousValue,
}

/// Returns the `%s` conversions of a format that is given `count` values.
pub fn string_conversions(mut rest: &[u8], count: usize) -> Vec<StringConversion> {
    let placeholders = vec![Printed::Integer(0); count];
    let mut values = placeholders.iter();
    let mut strings = Vec::new();
    while let Some(start) = memchr::memchr(b'%', rest) {
        let mut reader = FormatReader(&rest[start + 1..]);
        let conversion = FormatSpec::read(&mut reader, &mut values);
        let written = &rest[start..rest.len() - reader.0.len()];
        rest = reader.0;
        let Some(conversion) = conversion.filter(|conversion| conversion.letter != b'%') else {
            continue;
        };
        if conversion.letter == b's' && !values.as_slice().is_empty() {
            let precision = match conversion.precision {
                _ if written.ends_with(b".*s") => StringPrecision::PreviousValue,
                Some(bytes) => StringPrecision::Fixed(bytes),
                None => StringPrecision::Unlimited,
            };
            strings.push(StringConversion { value: count - values.len(), precision });
        }
        for _ in 0..conversion.lanes {
            if values.next().is_none() {
                break;
            }
        }
    }
    strings
}

struct FormatReader<'a>(&'a [u8]);

impl<'a> FormatReader<'a> {
    /// Consumes and returns the longest prefix that consists of these bytes.
    fn run_of(&mut self, bytes: &[u8]) -> &'a str {
        let length = self.0.iter().take_while(|byte| bytes.contains(byte)).count();
        let (run, rest) = self.0.split_at(length);
        self.0 = rest;
        str::from_utf8(run).unwrap_or_default()
    }

    /// Consumes the next byte if it is `byte`, and returns whether it was.
    fn eat(&mut self, byte: u8) -> bool {
        let Some(rest) = self.0.strip_prefix(&[byte]) else { return false };
        self.0 = rest;
        true
    }

    /// Reads a width or a precision: digits, or `*` for the next value. Gives zero if there is
    /// neither.
    fn number(&mut self, values: &mut Iter<'_, Printed<'_>>) -> Option<i64> {
        let has_star = self.eat(b'*');
        let starred = if has_star { Some(values.next()) } else { None };
        let digits = self.run_of(b"0123456789");
        let number = match (starred, digits) {
            (None, "") => 0,
            (None, digits) => digits.parse().ok()?,
            (Some(Some(&Printed::Integer(bits))), "") => i64::from(bits as i32),
            _ => return None,
        };
        (number.unsigned_abs() <= MAX_WIDTH).then_some(number)
    }
}

/// One conversion specification, such as `%-8.3v4hlf`.
struct FormatSpec {
    flags: String,
    width: usize,
    precision: Option<usize>,
    lanes: usize,
    /// The width of an integer value, from the length modifier.
    bits: u32,
    letter: u8,
}

impl FormatSpec {
    fn read(reader: &mut FormatReader<'_>, values: &mut Iter<'_, Printed<'_>>) -> Option<Self> {
        let flags = reader.run_of(b"-+ #0");
        let width = reader.number(values)?;
        let precision =
            if reader.eat(b'.') { reader.number(values)?.try_into().ok() } else { None };
        let lanes = if reader.eat(b'v') { reader.run_of(b"0123456789").parse().ok()? } else { 1 };
        let bits = match reader.run_of(b"hlzjt") {
            "hh" => 8,
            "h" => 16,
            "" | "hl" => 32,
            _ => 64,
        };
        let flags = if width < 0 { format!("-{flags}") } else { flags.into() };
        Some(Self {
            flags,
            width: width.unsigned_abs() as usize,
            precision,
            lanes,
            bits,
            letter: *reader.0.split_off_first()?,
        })
    }

    fn text(&self, values: &mut Iter<'_, Printed<'_>>) -> Option<Vec<u8>> {
        if self.letter == b'%' {
            return Some(b"%".into());
        }
        let lanes: Option<Vec<_>> = (0..self.lanes).map(|_| self.lane(*values.next()?)).collect();
        Some(lanes?.join(&b','))
    }

    fn lane(&self, value: Printed<'_>) -> Option<Vec<u8>> {
        let unused = 64 - self.bits;
        let number = match (self.letter, value) {
            (b'd' | b'i', Printed::Integer(bits)) => {
                Arg::SInt((bits << unused) as i64 >> unused, 64)
            }
            (b'o' | b'u' | b'x' | b'X', Printed::Integer(bits)) => {
                Arg::UInt(bits << unused >> unused)
            }
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', Printed::Float(number)) => {
                Arg::Float(number)
            }
            (b'c', Printed::Integer(bits)) => return Some(self.padded(&[bits as u8])),
            (b'p', Printed::Integer(bits) | Printed::Pointer(bits, _)) => {
                return Some(self.padded(format!("{bits:#x}").as_bytes()));
            }
            (b's', Printed::Pointer(_, Some(text))) => {
                return Some(
                    self.padded(&text[..text.len().min(self.precision.unwrap_or(usize::MAX))]),
                );
            }
            _ => return None,
        };
        let width = if self.width == 0 { String::new() } else { self.width.to_string() };
        let precision = self.precision.map(|digits| format!(".{digits}")).unwrap_or_default();
        let mut text = String::new();
        let scalar = format!("%{}{width}{precision}{}", self.flags, char::from(self.letter));
        printf_c_locale(&mut text, &*scalar, &mut [number]).ok()?;
        Some(text.into())
    }

    fn padded(&self, text: &[u8]) -> Vec<u8> {
        let spaces = vec![b' '; self.width.saturating_sub(text.len())];
        if self.flags.contains('-') { [text, &spaces].concat() } else { [&spaces, text].concat() }
    }
}
