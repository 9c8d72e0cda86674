//! Reads and writes NumPy's `.npy` files, as the bytes that a kernel expects: little-endian, and
//! with the last index running fastest.

mod item;
mod literal;

use std::collections::TryReserveError;
use std::path::Path;

pub use item::Dtype;
use petrary::NumberType;

use crate::output;

const MAGIC: &[u8] = b"\x93NUMPY";

pub struct NpyArray {
    pub form: NpyHeader,
    pub bytes: Vec<u8>,
}

/// An array's type and shape.
#[derive(Clone)]
pub struct NpyHeader {
    pub item: Dtype,
    pub shape: Vec<usize>,
    /// The type, as the header's `descr` spells it.
    description: String,
}

impl NpyHeader {
    pub fn of_numbers(number: NumberType, shape: Vec<usize>) -> Self {
        let item = Dtype::of_number(number);
        Self { description: format!("'<{}'", item.code().unwrap_or_default()), item, shape }
    }
}

impl NpyArray {
    pub fn read(path: &Path) -> Result<Self, String> {
        let file = std::fs::read(path).map_err(|error| error.to_string());
        let parsed = file.and_then(|file| Self::parse(&file));
        let (array, was_fortran) =
            parsed.map_err(|reason| format!("cannot read {}: {reason}", path.display()))?;
        if was_fortran {
            let path = path.display();
            output::note(&format!(
                "note: {path} is in Fortran order; the kernel gets it in C order, last index \
                 fastest"
            ));
        }
        Ok(array)
    }

    /// Parses a file. Also returns whether it was in Fortran order, so that its items were
    /// transposed.
    fn parse(file: &[u8]) -> Result<(Self, bool), String> {
        let (text, data) = split(file)?;
        let damaged = "its header is damaged";
        let header = literal::parse(&text).ok_or(damaged)?;
        let (ty, shape) = header
            .get("descr")
            .zip(header.get("shape").and_then(|it| it.sizes()))
            .ok_or(damaged)?;
        let is_fortran = match header.get("fortran_order").map(|it| it.text) {
            Some("True") => shape.iter().filter(|&&size| size > 1).count() > 1,
            Some("False") => false,
            _ => return Err(damaged.into()),
        };
        let mut big_endian = Vec::new();
        let item = Dtype::read(ty, &mut big_endian)?;
        if item.bytes == 0 || item.code().is_some() && item.number().is_none() && !item.is_raw() {
            return Err(format!("no kernel takes its type, `{}`", ty.text.escape_debug()));
        }
        match item::product(&shape).and_then(|count| count.checked_mul(item.bytes)) {
            Some(bytes) if bytes == data.len() => {}
            Some(bytes) => {
                let fault =
                    if data.len() < bytes { "is cut short" } else { "holds more than one array" };
                return Err(format!(
                    "it {fault}: it has {} bytes of data, and the shape {shape:?} takes {bytes}",
                    data.len()
                ));
            }
            None => return Err(format!("its shape {shape:?} is impossible")),
        }
        let mut bytes =
            if is_fortran { transposed(data, item.bytes, &shape) } else { data.to_vec() };
        let mut description = ty.text.to_owned();
        if !big_endian.is_empty() {
            item.make_little_endian(&mut bytes);
            for position in big_endian {
                let at = position - ty.start;
                description.replace_range(at..=at, "<");
            }
        }
        let description = if ty.items.is_some() { description } else { format!("'{description}'") };
        Ok((Self { form: NpyHeader { item, shape, description }, bytes }, is_fortran))
    }

    /// Returns the contents of a `.npy` file.
    pub fn into_file(mut self) -> Result<Vec<u8>, TryReserveError> {
        let shape: String = self.form.shape.iter().map(|size| format!("{size}, ")).collect();
        let header = format!(
            "{{'descr': {}, 'fortran_order': False, 'shape': ({shape}), }}",
            self.form.description
        );
        // Version 1 is read everywhere. Version 2 takes a long header, and version 3 any names for
        // fields.
        let (version, length_bytes) = match header.is_ascii() {
            true if header.len() + 64 <= u16::MAX.into() => (1, 2),
            true => (2, 4),
            false => (3, 4),
        };
        let start = 8 + length_bytes;
        let length = (start + header.len() + 1).next_multiple_of(64) - start;
        let padding = " ".repeat(length - header.len() - 1);
        let length = &length.to_le_bytes()[..length_bytes];
        let head = [MAGIC, &[version, 0][..], length, header.as_bytes(), padding.as_bytes(), b"\n"]
            .concat();
        self.bytes.try_reserve_exact(head.len())?;
        self.bytes.splice(..0, head);
        Ok(self.bytes)
    }
}

/// Splits a file into its header and its data.
fn split(file: &[u8]) -> Result<(String, &[u8]), String> {
    let short = "it is cut short within its header";
    let (length, is_utf8, rest) = match file.strip_prefix(MAGIC) {
        Some([1, 0, a, b, rest @ ..]) => ([*a, *b, 0, 0], false, rest),
        Some([version @ (2 | 3), 0, a, b, c, d, rest @ ..]) => {
            ([*a, *b, *c, *d], *version == 3, rest)
        }
        Some([] | [_] | [1..=3, 0, ..]) => return Err(short.into()),
        Some([major, minor, ..]) => {
            return Err(format!("it has version {major}.{minor}, and the known ones are 1 to 3"));
        }
        None if file.starts_with(b"PK") => {
            return Err("it is an .npz archive; save each array with `numpy.save`".into());
        }
        None => return Err("it is not a .npy file".into()),
    };
    let (header, data) = rest.split_at_checked(u32::from_le_bytes(length) as usize).ok_or(short)?;
    // Versions 1 and 2 are in Latin-1.
    let text = if is_utf8 {
        String::from_utf8_lossy(header).into()
    } else {
        header.iter().map(|&it| char::from(it)).collect()
    };
    Ok((text, data))
}

/// Converts items from Fortran order, in which the first index runs fastest, to C order.
fn transposed(bytes: &[u8], item_bytes: usize, shape: &[usize]) -> Vec<u8> {
    let item = |position: usize| {
        let step = |(rest, index): (usize, usize), &size: &usize| {
            (rest / size, index * size + rest % size)
        };
        let (_, index) = shape.iter().rev().fold((position, 0), step);
        &bytes[index * item_bytes..][..item_bytes]
    };
    (0..bytes.len() / item_bytes).flat_map(item).copied().collect()
}
