//! Expressions. Each has exactly the type that was asked for, and binds at least as tightly as a
//! cast.

use super::{Generator, INT, Kind, Number, Shape, UINT};

pub fn cast(to: Number, value: &str) -> String {
    if to.width == 1 { format!("(({to}){value})") } else { format!("convert_{to}({value})") }
}

impl Generator {
    pub fn expression(&mut self, ty: Number, depth: u32) -> String {
        // An operation on a vector costs one for each lane.
        let depth = depth.min(if ty.width > 2 { 1 } else { 3 });
        if depth == 0 || self.one_in(6) {
            return self.leaf(ty);
        }
        match self.rng.u32(..16) {
            0 => format!(
                "(({ty})({} ? {}))",
                self.condition(depth - 1),
                self.two(ty, depth - 1).join(" : ")
            ),
            1 | 2 if ty.width > 1 => self.vector(ty, depth - 1),
            3 if self.one_in(4) => {
                let name = self.name("e");
                let [first, second] = self.two(ty, depth - 1);
                format!("({{ {ty} {name} = {first}; min({name}, {second}); }})")
            }
            _ if ty.is_float() => self.tame(ty, depth - 1),
            4 => self.integer_from_float(ty),
            5 | 6 => self.converted(ty, depth - 1),
            7 | 8 => self.built_in(ty, depth - 1),
            _ => cast(ty, &self.operation(ty, depth - 1)),
        }
    }

    pub fn two(&mut self, ty: Number, depth: u32) -> [String; 2] {
        let second = self.rng.u32(..=depth);
        [self.expression(ty, depth), self.expression(ty, second)]
    }

    pub fn literal(&mut self, ty: Number) -> String {
        if ty.width > 1 {
            let count = self.pick(&[1, ty.width]);
            return format!("(({ty})({}))", self.list(count, |this| this.literal(ty.of_width(1))));
        }
        if ty.is_float() {
            let digits = self
                .pick(&["0.0", "1.0", "-1.0", "2.0", "0.5", "0.1", "-3.3", "1000.7", "0x1.8p3"]);
            return format!("({digits}{})", if ty.bits == 32 { "f" } else { "" });
        }
        let size = match self.rng.u32(..5) {
            0 => self.rng.u64(..3),
            1 => self.rng.u64(..70),
            2 => (1 << (ty.bits - 1)) - self.rng.u64(..2),
            3 => (1 << self.rng.u32(..ty.bits)) - self.rng.u64(..2),
            _ => self.rng.u64(..),
        };
        let bits = if self.one_in(4) { size.wrapping_neg() } else { size };
        format!("(({ty}){:#x})", bits & u64::MAX >> (64 - ty.bits))
    }

    fn leaf(&mut self, ty: Number) -> String {
        let limit = self.variables.len();
        let is_plain = self.rng.bool();
        let found = match self.rng.u32(..24) {
            0..5 => None,
            5 => Some((UINT, format!("in[{}]", self.input_index()))),
            6 => self
                .vector_in_array(false)
                .map(|(from, at)| (from, format!("vload{}({at})", from.width))),
            _ => self.find(limit, |place| !is_plain || !place.is_behind_pointer).map(|variable| {
                let place = self.some_number_in(variable);
                (place.number(), place.text)
            }),
        };
        match found {
            Some((from, value)) => self.adapt(&value, from, ty),
            None => self.literal(ty),
        }
    }

    /// Returns an index that is linear in the work-item's id, or nearly so. A SIMD back end treats
    /// such indices specially.
    fn input_index(&mut self) -> String {
        let near = self.rng.u32(..40);
        let far = self.rng.u32(216..256);
        match self.rng.u32(..7) {
            _ if self.is_uniform => self.index(256),
            0 => format!("ID + {near}"),
            1 => format!("(uchar)(ID + {far})"),
            2 => format!("{far} - LOCAL_ID"),
            3 => format!("ID * {} + {}", self.rng.u32(..5), self.index(40)),
            4 => format!("(char)(LOCAL_ID + {}) + 128", far - 128),
            5 => format!("get_local_id(0) + get_local_id(1) * {near}"),
            _ => {
                format!("(ID + {near}) {}", self.pick(&["& 7", "/ 2", "% 5", "<< 1", "^ 1", "| 2"]))
            }
        }
    }

    pub fn adapt(&mut self, value: &str, from: Number, to: Number) -> String {
        if from.width == 1 && to.width > 1 {
            return format!("(({to})({}))", self.adapt(value, from, to.of_width(1)));
        }
        if from.width != to.width {
            let chosen: Vec<u32> = (0..to.width).map(|_| self.rng.u32(..from.width)).collect();
            let swizzled = format!("{value}{}", self.components(from.width, &chosen));
            return self.adapt(&swizzled, from.of_width(to.width), to);
        }
        match (from.is_float(), to.is_float()) {
            _ if from == to => value.into(),
            (true, true) if from.bits < to.bits => cast(to, value),
            (_, true) => {
                let short = self.adapt(value, from, INT.of_bits(16).of_width(to.width));
                format!("({} * 0.1f)", cast(to, &short))
            }
            (true, false) => cast(to, &cast(INT.of_width(to.width), value)),
            (false, false) => cast(to, value),
        }
    }

    fn vector(&mut self, ty: Number, depth: u32) -> String {
        match self.rng.u32(..4) {
            0 => format!("({} ? {})", self.comparison(ty, depth), self.two(ty, depth).join(" : ")),
            1 if ty.width != 3 => {
                let mask = self.expression(ty.of_kind(Kind::Unsigned), 0);
                format!("shuffle({}, {mask})", self.expression(ty, depth))
            }
            _ => {
                let mut parts = Vec::new();
                let mut left = ty.width;
                while left > 0 {
                    let width = self.pick(&[1, 1, 2, 3, 4]).min(left);
                    parts.push(self.expression(ty.of_width(width), depth));
                    left -= width;
                }
                format!("(({ty})({}))", parts.join(", "))
            }
        }
    }

    fn converted(&mut self, ty: Number, depth: u32) -> String {
        let from = self.integer_type(ty.width);
        let pieces = ty.bits * ty.width / from.bits;
        match self.rng.u32(..5) {
            0 => format!("convert_{ty}_sat({})", self.expression(from, depth)),
            1 if ty.width != 3 && (1..=8).contains(&pieces) => {
                format!("as_{ty}({})", self.expression(from.of_width(pieces), depth))
            }
            2 => cast(ty, &self.comparison(from, depth)),
            3 if ty.width == 1 => cast(ty, &self.condition(depth)),
            _ => cast(ty, &self.expression(from, depth)),
        }
    }

    /// Returns an expression that is neither 0 nor -1.
    pub fn divisor(&mut self, ty: Number, depth: u32) -> String {
        match self.rng.u32(..4) {
            0 => format!(
                "(({ty})({}))",
                self.pick(&[1, 2, 3, 4, 7, 10, 16, 64, 100, -2, -5, -8, -128])
            ),
            1 => format!("(({} & ({ty})(-4)) | ({ty})(1))", self.literal(ty)),
            _ => format!(
                "(({} & ({ty})({})) | ({ty})(1))",
                self.expression(ty, depth),
                self.pick(&[-4, 60])
            ),
        }
    }

    /// Returns an operation, whose type C may have promoted.
    fn operation(&mut self, ty: Number, depth: u32) -> String {
        let [a, b] = self.two(ty, depth);
        match self.rng.u32(..12) {
            0 | 1 => format!("({a} {} {b})", self.pick(&["&", "|", "^", "^", ">>"])),
            2 => format!("({a} {} {})", self.pick(&["/", "%"]), self.divisor(ty, depth)),
            3 => format!("({}{a})", self.pick(&["~", "~", "!"])),
            4 => format!("({a} >> {})", self.rng.u32(..ty.bits + 3)),
            5 if ty.width == 1 => {
                let other = self.integer_type(1);
                format!(
                    "({a} {} {})",
                    self.pick(&["&", "|", "^", "<", ">="]),
                    self.expression(other, depth)
                )
            }
            6 | 7 if ty.kind == Kind::Signed && ty.is_promoted() => {
                format!("({a} {} {b})", self.pick(&["+", "-", "*"]))
            }
            6 if ty.kind == Kind::Signed => {
                format!(
                    "(({a} >> {0}) {1} ({b} >> {0}))",
                    ty.bits / 2 + 1,
                    self.pick(&["+", "-", "*"])
                )
            }
            _ => {
                let unsigned = if ty.is_promoted() { UINT } else { ty.of_kind(Kind::Unsigned) };
                let [a, b] =
                    [a, b].map(|value| if unsigned == ty { value } else { cast(unsigned, &value) });
                match self.pick(&["+", "+", "-", "-", "*", "*", "<<", "negate"]) {
                    "negate" => format!("(-{a})"),
                    operator => format!("({a} {operator} {b})"),
                }
            }
        }
    }

    fn built_in(&mut self, ty: Number, depth: u32) -> String {
        let [a, b] = self.two(ty, depth);
        match self.rng.u32(..8) {
            0 => cast(ty, &format!("{}({a})", self.pick(&["clz", "popcount", "abs"]))),
            1 => format!(
                "{}({a}, {b}, {})",
                self.pick(&["select", "bitselect"]),
                self.expression(ty, 0)
            ),
            2 if ty.bits > 8 => {
                let half = ty.of_bits(ty.bits / 2);
                format!("upsample({}, {})", cast(half, &a), cast(half.of_kind(Kind::Unsigned), &b))
            }
            _ => {
                let names = [
                    "min", "max", "add_sat", "sub_sat", "hadd", "rhadd", "mul_hi", "rotate",
                    "abs_diff",
                ];
                cast(ty, &format!("{}({a}, {b})", self.pick(&names)))
            }
        }
    }

    fn comparison(&mut self, ty: Number, depth: u32) -> String {
        let [a, b] = if ty.is_float() {
            [self.wild(ty, depth), self.expression(ty, 0)]
        } else {
            self.two(ty, depth)
        };
        format!("({a} {} {b})", self.pick(&["<", "<=", ">", ">=", "<", ">", "==", "!="]))
    }

    /// Returns an `int` expression that is 0 or 1.
    pub fn condition(&mut self, depth: u32) -> String {
        let ty = self.number_type();
        match self.rng.u32(..12) {
            0..3 if depth > 0 => {
                format!(
                    "({} {} {})",
                    self.condition(depth - 1),
                    self.pick(&["&&", "||"]),
                    self.condition(depth - 1)
                )
            }
            3 if depth > 0 => format!("(!{})", self.condition(depth - 1)),
            4 if !self.is_uniform && self.one_in(2) => {
                self.same_pointers().unwrap_or_else(|| "(ID < 7)".into())
            }
            4..8 => {
                format!("(({} & {}) != 0)", self.expression(INT, depth), self.pick(&[1, 2, 3, 16]))
            }
            _ if ty.width > 1 => {
                format!("{}{}", self.pick(&["any", "all"]), self.comparison(ty, 0))
            }
            _ => self.comparison(ty, depth),
        }
    }

    fn same_pointers(&mut self) -> Option<String> {
        let limit = self.variables.len();
        let first = self.find(limit, |place| matches!(place.shape, Shape::Pointer(_)))?;
        let Shape::Pointer(space) = first.shape else { return None };
        Some(format!(
            "({} == {})",
            first.text,
            self.pointer(space, Shape::Number(self.favourite), limit)?
        ))
    }
}
