//! NumPy's files, as the bytes that a kernel expects: little-endian, and with the last index running fastest.

use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use petrary::NumberType::{self, *};

const NUMBERS: [(&str, NumberType); 14] = [
    ("i1", I8),
    ("u1", U8),
    ("i2", I16),
    ("u2", U16),
    ("i4", I32),
    ("u4", U32),
    ("i8", I64),
    ("u8", U64),
    ("f2", F16),
    ("f4", F32),
    ("f8", F64),
    ("b1", U8),
    ("c8", F32),
    ("c16", F64),
];

/// NumPy itself takes no longer header.
const MAX_HEADER_BYTES: usize = 10_000;

pub struct Array {
    pub form: Form,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Form {
    /// What its items consist of; `None` for records.
    pub number: Option<NumberType>,
    /// The type, as a header writes it.
    description: String,
    item_bytes: usize,
    shape: Vec<usize>,
}

impl Form {
    pub fn of_numbers(number: NumberType, shape: Vec<usize>) -> Self {
        let (code, _) = NUMBERS.into_iter().find(|known| known.1 == number).unwrap_or(NUMBERS[1]);
        Self { number: Some(number), description: format!("'<{code}'"), item_bytes: width(number), shape }
    }

    pub fn item_bytes(&self) -> usize {
        self.item_bytes
    }

    /// The size of the last dimension, if there are several.
    pub fn columns(&self) -> Option<usize> {
        self.shape.get(1..)?.last().copied()
    }
}

fn width(number: NumberType) -> usize {
    match number {
        I16 | U16 | F16 => 2,
        I32 | U32 | F32 => 4,
        I64 | U64 | F64 => 8,
        _ => 1,
    }
}

impl Array {
    pub fn read(path: &Path) -> Result<Self, String> {
        let file = std::fs::read(path).map_err(|error| error.to_string());
        file.and_then(|file| Self::parse(&file)).map_err(|reason| format!("cannot read {}: {reason}", path.display()))
    }

    fn parse(mut file: &[u8]) -> Result<Self, String> {
        check_header(file)?;
        let header = NpyHeader::from_reader(&mut file).map_err(|error| {
            format!("its header is damaged, or its type is not of plain numbers with ASCII names: {error}")
        })?;
        let dtype = header.dtype();
        let item_bytes = dtype.num_bytes().filter(|&bytes| bytes > 0).ok_or("it holds no numbers")?;
        let shape: Vec<_> = header.shape().iter().map(|&size| size as usize).collect();
        let expected = shape.iter().try_fold(item_bytes, |bytes, &size| bytes.checked_mul(size));
        if expected != Some(file.len()) {
            return Err(format!("its {} bytes of data do not make up the shape {shape:?}", file.len()));
        }
        let mut bytes =
            if header.order() == Order::Fortran { transposed(file, item_bytes, &shape) } else { file.to_vec() };
        let (number, description) = match &dtype {
            DType::Plain(ty) if ty.type_char() != TypeChar::RawData => {
                let (code, number) = number(ty).ok_or_else(|| format!("no kernel takes its type, `{ty}`"))?;
                if ty.endianness() == Endianness::Big {
                    bytes.chunks_exact_mut(width(number)).for_each(<[u8]>::reverse);
                }
                (Some(number), format!("'<{code}'"))
            }
            _ if is_big_endian(&dtype) => return Err("its records are big-endian".into()),
            _ => (None, dtype.descr()),
        };
        Ok(Self { form: Form { number, description, item_bytes, shape }, bytes })
    }

    pub fn to_file(&self) -> Vec<u8> {
        let shape: String = self.form.shape.iter().map(|size| format!("{size}, ")).collect();
        let header = format!("{{'descr': {}, 'fortran_order': False, 'shape': ({shape}), }}", self.form.description);
        // Version 1 is read everywhere, and only version 3 takes any names for fields.
        let (version, length_bytes) = if header.is_ascii() { (1, 2) } else { (3, 4) };
        let start = 8 + length_bytes;
        let length = (start + header.len() + 1).next_multiple_of(64) - start;
        let padding = " ".repeat(length - header.len() - 1);
        let length = &length.to_le_bytes()[..length_bytes];
        [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), padding.as_bytes(), b"\n", &self.bytes].concat()
    }
}

/// The parser trusts a header's length and shape, and takes time and stack for each level of brackets.
fn check_header(file: &[u8]) -> Result<(), &'static str> {
    let (length, rest) = match file.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return Err("it is no .npy file"),
    };
    let header = rest.get(..length as usize).filter(|header| header.len() <= MAX_HEADER_BYTES);
    let header = header.ok_or("its header is cut short, or too long")?;
    let product = |tuple: &str| {
        // Python also reads `1_000` and `0xff`, which NumPy never writes.
        let mut sizes = tuple
            .split(|c: char| !c.is_alphanumeric() && !"_'\"<>|=".contains(c))
            .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        sizes.try_fold(1u64, |product, size| product.checked_mul(size.parse::<u64>().ok()?.max(1)))
    };
    if String::from_utf8_lossy(header).split(['(', '[']).any(|tuple| product(tuple).is_none()) {
        return Err("its shape is impossible");
    }
    let mut depth = 0;
    let is_shallow = header.iter().all(|byte| {
        depth = (depth + i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte))).max(0);
        depth <= 10
    });
    if is_shallow { Ok(()) } else { Err("its header nests too deeply") }
}

fn number(ty: &TypeStr) -> Option<(&'static str, NumberType)> {
    let text = ty.to_string();
    NUMBERS.into_iter().find(|(code, _)| text[1..] == **code)
}

fn is_big_endian(dtype: &DType) -> bool {
    match dtype {
        DType::Plain(ty) => ty.endianness() == Endianness::Big,
        DType::Array(_, item) => is_big_endian(item),
        DType::Record(fields) => fields.iter().any(|field| is_big_endian(&field.dtype)),
    }
}

/// From the order in which the first index runs fastest.
fn transposed(bytes: &[u8], item_bytes: usize, shape: &[usize]) -> Vec<u8> {
    let item = |position: usize| {
        let step = |(rest, index): (usize, usize), &size: &usize| (rest / size, index * size + rest % size);
        let (_, index) = shape.iter().rev().fold((position, 0), step);
        &bytes[index * item_bytes..][..item_bytes]
    };
    (0..bytes.len() / item_bytes).flat_map(item).copied().collect()
}
