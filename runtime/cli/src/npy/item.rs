//! The type of an array's items, which NumPy calls its dtype.

use petrary::NumberType::{self, *};

use super::literal::PythonLiteral;

/// Each number type with its code in a header, and NumPy's name for it.
const NUMBERS: [(NumberType, &str, &str); 14] = [
    (I8, "i1", "int8"),
    (U8, "u1", "uint8"),
    (I16, "i2", "int16"),
    (U16, "u2", "uint16"),
    (I32, "i4", "int32"),
    (U32, "u4", "uint32"),
    (I64, "i8", "int64"),
    (U64, "u8", "uint64"),
    (F16, "f2", "float16"),
    (F32, "f4", "float32"),
    (F64, "f8", "float64"),
    (U8, "b1", "bool"),
    (F32, "c8", "complex64"),
    (F64, "c16", "complex128"),
];

/// The type of one item.
#[derive(Clone)]
pub struct Dtype {
    pub bytes: usize,
    kind: DtypeKind,
}

#[derive(Clone)]
enum DtypeKind {
    /// A number or raw bytes: its code, and the size of each part whose bytes must be reversed to
    /// make it little-endian.
    Plain(String, usize),
    /// A record: the type of each field, and the number of its elements.
    Record(Vec<(Dtype, usize)>),
}

impl Dtype {
    pub fn of_number(number: NumberType) -> Self {
        // NumPy has no bfloat16. The packages that add it save it as two raw bytes.
        if number == BF16 {
            return Self::plain('<', "V2").expect("the code is valid");
        }
        let (_, code, _) =
            NUMBERS.into_iter().find(|known| known.0 == number).unwrap_or(NUMBERS[1]);
        Self::plain('<', code).expect("the codes above are valid")
    }

    /// Returns the number type that has this name in NumPy.
    pub fn number_named(name: &str) -> Result<NumberType, String> {
        // The last rows are further names for types that came before.
        let plain = &NUMBERS[..11];
        let all = plain.iter().map(|known| (known.0, known.2)).chain([(BF16, "bfloat16")]);
        all.clone().find(|known| known.1 == name).map(|known| known.0).ok_or_else(|| {
            let names = Vec::from_iter(all.map(|known| known.1)).join(", ");
            format!("`{name}` is not a number type; those are {names}")
        })
    }

    /// Parses the `descr` of a header. Adds the position of each big-endian mark to `big_endian`.
    pub fn read(literal: &PythonLiteral<'_>, big_endian: &mut Vec<usize>) -> Result<Self, String> {
        let unknown = || format!("no kernel takes its type, `{}`", literal.text.escape_debug());
        let Some(fields) = &literal.items else {
            let code = literal.text.strip_prefix(['<', '>', '|', '=']).unwrap_or(literal.text);
            let order = literal.text.chars().next().ok_or_else(unknown)?;
            if order == '>' {
                big_endian.push(literal.start);
            }
            return match code {
                "O" => {
                    Err("it holds Python objects; save an array of numbers, whose rows are of one \
                     length"
                        .into())
                }
                _ => Self::plain(order, code).ok_or_else(unknown),
            };
        };
        let mut read = Vec::new();
        let mut bytes = 0usize;
        for field in fields {
            let (item, count) = match field.items.as_deref() {
                Some([_name, ty]) => (Self::read(ty, big_endian)?, Some(1)),
                Some([_name, ty, shape]) => {
                    (Self::read(ty, big_endian)?, shape.sizes().and_then(|it| product(&it)))
                }
                _ => return Err(unknown()),
            };
            let count = count.ok_or_else(unknown)?;
            bytes = item
                .bytes
                .checked_mul(count)
                .and_then(|more| more.checked_add(bytes))
                .ok_or_else(unknown)?;
            if item.bytes * count > 0 {
                read.push((item, count));
            }
        }
        Ok(Self { bytes, kind: DtypeKind::Record(read) })
    }

    fn plain(order: char, code: &str) -> Option<Self> {
        // A time or a duration has its unit in brackets.
        let (letter, size) = code.split('[').next()?.split_at_checked(1)?;
        let size: usize = size.parse().ok()?;
        let (bytes, part) = match letter {
            "i" | "u" | "f" | "m" | "M" => (size, size),
            "c" => (size, size / 2),
            "U" => (size.checked_mul(4)?, 4),
            "b" | "S" | "V" => (size, 1),
            _ => return None,
        };
        Some(Self {
            bytes,
            kind: DtypeKind::Plain(code.into(), if order == '>' { part.max(1) } else { 1 }),
        })
    }

    /// Returns the type's code in a header, or `None` for a record.
    pub fn code(&self) -> Option<&str> {
        if let DtypeKind::Plain(code, _) = &self.kind { Some(code) } else { None }
    }

    /// Returns the number type, if the item is one number or the two parts of a complex one.
    pub fn number(&self) -> Option<NumberType> {
        NUMBERS.into_iter().find(|known| Some(known.1) == self.code()).map(|known| known.0)
    }

    /// Whether the item is bytes of no type, as padding is.
    pub fn is_raw(&self) -> bool {
        self.code().is_some_and(|code| code.starts_with('V'))
    }

    /// Returns NumPy's name for the type.
    pub fn name(&self) -> &str {
        let known = NUMBERS.into_iter().find(|known| Some(known.1) == self.code());
        known.map(|known| known.2).or(self.code()).unwrap_or("records")
    }

    /// Returns all the fields of a record, at any depth, or else the type itself.
    pub fn leaves(&self) -> Vec<&Self> {
        match &self.kind {
            DtypeKind::Plain(..) => vec![self],
            DtypeKind::Record(fields) => {
                fields.iter().flat_map(|(field, _)| field.leaves()).collect()
            }
        }
    }

    /// Converts any number of items to little-endian, in place.
    pub fn make_little_endian(&self, items: &mut [u8]) {
        match &self.kind {
            &DtypeKind::Plain(_, part) => {
                for number in items.chunks_exact_mut(part) {
                    number.reverse();
                }
            }
            DtypeKind::Record(fields) => {
                for mut record in items.chunks_exact_mut(self.bytes) {
                    for (field, count) in fields {
                        let (own, rest) = record.split_at_mut(field.bytes * count);
                        field.make_little_endian(own);
                        record = rest;
                    }
                }
            }
        }
    }
}

/// Returns the number of items in a shape, or `None` if that overflows.
pub fn product(sizes: &[usize]) -> Option<usize> {
    if sizes.contains(&0) {
        Some(0)
    } else {
        sizes.iter().try_fold(1usize, |product, &size| product.checked_mul(size))
    }
}
