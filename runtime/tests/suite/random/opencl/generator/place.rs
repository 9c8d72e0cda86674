//! Variables, their parts, and their addresses.

use super::{Generator, Kind, Number, OWN, Shape, Space, UINT};

#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub shape: Shape,
    /// The address space, or `None` if the address must not be taken.
    pub space: Option<Space>,
    pub is_writable: bool,
    /// Whether the value is the same for a whole group.
    pub is_uniform: bool,
    /// Whether a pointer leads here. A block that captures that pointer reaches the object itself.
    pub is_behind_pointer: bool,
}

impl Place {
    pub fn new(text: impl Into<String>, shape: Shape) -> Self {
        let text = text.into();
        let space = Some(Space::Private);
        Self { text, shape, space, is_writable: true, is_uniform: false, is_behind_pointer: false }
    }

    pub fn read_only(self) -> Self {
        Self { space: None, is_writable: false, ..self }
    }

    pub fn behind_pointer(self, space: Space) -> Self {
        Self {
            space: Some(space),
            is_writable: space != Space::Constant,
            is_behind_pointer: true,
            ..self
        }
    }

    fn part(&self, suffix: &str, shape: Shape) -> Self {
        Self { text: format!("{}{suffix}", self.text), shape, ..self.clone() }
    }

    pub fn number(&self) -> Number {
        let Shape::Number(number) = self.shape else { panic!("`{}` is no number", self.text) };
        number
    }
}

impl Generator {
    /// Picks a part of one of the first `limit` variables. Later variables are likelier.
    pub fn find(&mut self, limit: usize, accepts: impl Fn(&Place) -> bool) -> Option<Place> {
        for _ in 0..40 {
            let index = self.rng.usize(..limit).max(self.rng.usize(..limit));
            let mut place = Some(self.variables[index].clone())
                .filter(|place| place.is_uniform || !self.is_uniform);
            while let Some(whole) = place {
                if accepts(&whole) {
                    return Some(whole);
                }
                place = self.step_into(&whole);
            }
        }
        None
    }

    /// Descends to a number, and maybe to some of its components or to one of its bytes.
    pub fn some_number_in(&mut self, mut place: Place) -> Place {
        while let Some(part) = self.step_into(&place) {
            place = part;
        }
        let number = place.number();
        match place.space {
            Some(space) if !number.is_float() && number.width != 3 && self.one_in(12) => {
                let index = self.index(number.bits / 8 * number.width);
                let text = format!("(({space}uchar *)&{})[{index}]", place.text);
                Place { text, shape: Shape::Number(UINT.of_bits(8)), ..place }
            }
            _ if number.width > 1 && self.one_in(2) => {
                let width = self.pick(&[1, 1, 2, 3, 4]).min(number.width);
                let components = self.distinct_components(number.width, width);
                Place {
                    space: None,
                    ..place.part(&components, Shape::Number(number.of_width(width)))
                }
            }
            _ => place,
        }
    }

    fn distinct_components(&mut self, of: u32, count: u32) -> String {
        if count * 2 == of && self.one_in(2) {
            return self.pick(&[".lo", ".hi", ".even", ".odd"]).into();
        }
        let mut all: Vec<u32> = (0..of).collect();
        self.rng.shuffle(&mut all);
        self.components(of, &all[..count as usize])
    }

    pub fn components(&mut self, of: u32, chosen: &[u32]) -> String {
        let has_letters = of <= 4 && chosen.len() <= 4 && self.rng.bool();
        let (prefix, names) =
            if has_letters { (".", &b"xyzw"[..]) } else { (".s", &b"0123456789abcdef"[..]) };
        prefix
            .chars()
            .chain(chosen.iter().map(|&index| char::from(names[index as usize])))
            .collect()
    }

    fn step_into(&mut self, whole: &Place) -> Option<Place> {
        let favourite = Shape::Number(self.favourite);
        let (index, shape) = match whole.shape {
            Shape::Number(_) => return None,
            Shape::Array(number, length) => (self.index(length), Shape::Number(number)),
            Shape::Spread(stride) => (format!("{} * {stride}", self.index(OWN)), favourite),
            Shape::Records(record, length) => (self.index(length), Shape::Record(record)),
            Shape::Pointers(space) => (self.index(2), Shape::Pointer(space)),
            Shape::Pointer(space) => {
                return Some(
                    Place::new(format!("(*{})", whole.text), favourite).behind_pointer(space),
                );
            }
            Shape::Record(record) => {
                let record = &self.records[record];
                let field = self.rng.usize(..record.fields.len());
                let space = whole.space.filter(|_| !record.is_union && !record.is_packed);
                return Some(Place {
                    space,
                    ..whole.part(&format!(".f{field}"), record.fields[field])
                });
            }
        };
        Some(whole.part(&format!("[{index}]"), shape))
    }

    pub fn index(&mut self, length: u32) -> String {
        let is_fit = |place: &&Place| {
            let is_scalar = match place.shape {
                Shape::Number(number) => number.width == 1 && number.kind != Kind::Float,
                _ => false,
            };
            is_scalar && (place.is_uniform || !self.is_uniform)
        };
        let scalars: Vec<&Place> = self.variables.iter().filter(is_fit).collect();
        let scalar = self.rng.choice(scalars);
        let is_computed = scalar.is_some() && self.rng.bool();
        match scalar {
            Some(scalar) if is_computed => format!("(uint){} % {length}", scalar.text),
            _ => self.rng.u32(..length).to_string(),
        }
    }

    /// Returns a pointer into one of the first `limit` variables.
    pub fn pointer(&mut self, space: Space, shape: Shape, limit: usize) -> Option<String> {
        let first = self.address(space, shape, limit)?;
        if !self.one_in(3) {
            return Some(first);
        }
        Some(format!("({} ? {first} : {})", self.condition(0), self.address(space, shape, limit)?))
    }

    fn address(&mut self, space: Space, shape: Shape, limit: usize) -> Option<String> {
        let converts = |from| from == space || (space == Space::Generic && from != Space::Constant);
        let place =
            self.find(limit, |place| place.shape == shape && place.space.is_some_and(converts))?;
        let generic = format!("({})", self.declarator(shape, "*"));
        Some(match space {
            Space::Generic => format!("{generic}&{}", place.text),
            Space::Local | Space::Global if self.setting.is_version_2 && self.one_in(8) => {
                format!("({space}{}){generic}&{}", self.declarator(shape, "*"), place.text)
            }
            _ => format!("&{}", place.text),
        })
    }

    /// Returns the vector type and the last two arguments of a `vload` or `vstore`.
    pub fn vector_in_array(&mut self, must_be_writable: bool) -> Option<(Number, String)> {
        let place = self.find(self.variables.len(), |place| {
            let is_long = matches!(place.shape, Shape::Array(Number { width: 1, .. }, 3..));
            is_long && place.space.is_some() && (place.is_writable || !must_be_writable)
        })?;
        let Shape::Array(number, length) = place.shape else { return None };
        let width = self.rng.u32(2..=length.min(4));
        Some((
            number.of_width(width),
            format!("0, {} + {}", place.text, self.index(length - width + 1)),
        ))
    }
}
