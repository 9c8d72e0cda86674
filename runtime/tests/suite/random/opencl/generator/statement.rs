//! Statements that do not branch. A function returns `None` if it found no suitable variable, and
//! has then written nothing.

use super::float::size_bits;
use super::{Generator, Kind, Number, OWN, Place, Shape, Space, UINT};

impl Generator {
    pub fn statement(&mut self) {
        self.function.budget = self.function.budget.saturating_sub(1);
        self.maybe_label();
        // A jump to a label must not pass a declaration.
        let may_declare = self.function.fuel.is_none();
        loop {
            let written = match self.rng.u32(..38) {
                0..9 if self.depth < 5 && self.function.budget > 0 => return self.construct(),
                9..13 => self.jump(),
                13..17 => self.call(),
                17..21 if self.function.is_converged => return self.exchange(),
                21..25 if may_declare => self.declaration(),
                25 if may_declare && self.setting.is_version_2 && self.depth < 3 => {
                    return self.block();
                }
                26 | 27 => self.copy(),
                28 => self.memory_function(),
                29..37 => self.assignment(),
                37 => return self.observe_expression(),
                _ => None,
            };
            if written.is_some() {
                return;
            }
        }
    }

    fn observe_expression(&mut self) {
        let ty = self.number_type();
        let value = self.expression(ty, 3);
        self.observe(Place::new(value, Shape::Number(ty)).read_only());
    }

    /// Mixes a part of a place into the digest.
    pub fn observe(&mut self, place: Place) {
        let place = self.some_number_in(place);
        let ty = place.number();
        let digest = self.function.digest;
        if ty.width == 1 && ty.bits <= 32 && !ty.is_float() {
            return self.line(format!("{digest} = {digest} * 33 + {};", place.text));
        }
        let words = (0..ty.width).map(|index| {
            let part = if ty.width == 1 { "seen".into() } else { format!("seen.s{index:x}") };
            let bits = if ty.is_float() {
                format!("({} + ({part} < 0))", size_bits(ty.of_width(1), &part))
            } else {
                part
            };
            let high =
                if ty.bits == 64 { format!(" + (uint)({bits} >> 32) * 5") } else { String::new() };
            format!("{digest} = {digest} * 33 + (uint){bits}{high}; ")
        });
        self.line(format!("{{ {ty} seen = {}; {}}}", place.text, words.collect::<String>()));
    }

    pub fn declaration(&mut self) -> Option<()> {
        let name = self.name("v");
        let ty = self.number_type();
        let space = self.some_space();
        let record = self.rng.choice(0..self.records.len());
        let shape = match (self.rng.u32(..14), record) {
            (0 | 1, _) => Shape::Array(self.favourite, self.rng.u32(1..6)),
            (2, _) if ty.width <= 2 => Shape::Array(ty, self.rng.u32(2..5)),
            (3 | 4, Some(record)) => Shape::Record(record),
            (5, Some(record)) if self.one_in(2) => Shape::Records(record, 2),
            (6..9, _) => Shape::Pointer(space),
            (9, _) => Shape::Pointers(space),
            (10, _) => Shape::Number(self.favourite),
            _ => Shape::Number(ty),
        };
        let is_uniform = shape == Shape::Number(ty) && self.function.is_converged && self.one_in(3);
        let value = self.uniform_if(is_uniform, |this| this.initialiser(shape, 2))?;
        let mut place = Place::new(&name, shape);
        if matches!(shape, Shape::Pointer(_)) && self.one_in(3) {
            self.line(format!(
                "struct {{ char tag; {}; }} {name} = {{1, {value}}};",
                self.declarator(shape, "held")
            ));
            place.text += ".held";
        } else {
            self.line(format!("{} = {value};", self.declarator(shape, &name)));
        }
        self.variables.push(Place {
            is_uniform,
            space: place.space.filter(|_| !is_uniform),
            ..place
        });
        Some(())
    }

    /// Returns an initialiser. A list may be incomplete, or use designators.
    fn initialiser(&mut self, shape: Shape, depth: u32) -> Option<String> {
        let limit = self.variables.len();
        let (parts, may_be_short) = match shape {
            Shape::Number(ty) => return Some(self.expression(ty, depth)),
            Shape::Pointer(space) => {
                return self.pointer(space, Shape::Number(self.favourite), limit);
            }
            Shape::Pointers(space) => (vec![Shape::Pointer(space); 2], false),
            Shape::Array(ty, length) => (vec![Shape::Number(ty); length as usize], true),
            Shape::Records(record, length) => (vec![Shape::Record(record); length as usize], true),
            Shape::Record(record) if self.records[record].is_union => {
                (self.records[record].fields[..1].into(), true)
            }
            Shape::Record(record) => (self.records[record].fields.clone(), true),
            Shape::Spread(_) => return None,
        };
        if may_be_short && self.one_in(4) {
            let index = self.rng.usize(..parts.len());
            let designator = if matches!(shape, Shape::Record(_)) {
                format!(".f{index}")
            } else {
                format!("[{index}]")
            };
            return Some(format!("{{{designator} = {}}}", self.initialiser(parts[index], 0)?));
        }
        let count = if may_be_short && self.one_in(3) {
            self.rng.usize(1..=parts.len())
        } else {
            parts.len()
        };
        let values: Option<Vec<_>> =
            parts[..count].iter().map(|&part| self.initialiser(part, 0)).collect();
        Some(format!("{{{}}}", values?.join(", ")))
    }

    /// Returns an expression for a number, a record or a pointer.
    pub fn value(&mut self, shape: Shape) -> Option<String> {
        let Shape::Record(record) = shape else { return self.initialiser(shape, 1) };
        let place = self.find(self.variables.len(), |place| place.shape == shape);
        let is_variable = place.is_some() && !self.one_in(4);
        match place {
            Some(place) if is_variable => Some(place.text),
            _ => Some(format!(
                "(({}){})",
                self.records[record].name.clone(),
                self.initialiser(shape, 0)?
            )),
        }
    }

    /// Assigns a record or a pointer.
    fn copy(&mut self) -> Option<()> {
        let index = self.rng.usize(1..self.variables.len());
        let variable = self.variables[index].clone();
        let (target, value) = match variable.shape {
            Shape::Pointer(space) | Shape::Pointers(space) if variable.is_writable => {
                let element = if variable.shape == Shape::Pointer(space) {
                    ""
                } else {
                    self.pick(&["[0]", "[1]"])
                };
                (
                    variable.text + element,
                    self.pointer(space, Shape::Number(self.favourite), index)?,
                )
            }
            _ => {
                let is_record =
                    |place: &Place| matches!(place.shape, Shape::Record(_)) && place.is_writable;
                let place = self.find(self.variables.len(), is_record)?;
                (place.text, self.value(place.shape)?)
            }
        };
        self.line(format!("{target} = {value};"));
        Some(())
    }

    pub fn assignment(&mut self) -> Option<()> {
        let is_converged = self.function.is_converged;
        let variable = self.find(self.variables.len(), |place| {
            place.is_writable && (is_converged || !place.is_uniform)
        })?;
        let place =
            Some(self.uniform_if(variable.is_uniform, |this| this.some_number_in(variable)))
                .filter(|place| place.is_writable)?;
        let change =
            self.uniform_if(place.is_uniform, |this| this.change(&place.text, place.number()));
        if !place.is_uniform && self.one_in(10) {
            let first = self.condition(0);
            let operator = self.pick(&["&&", "||"]);
            let second = self.condition(0);
            self.line(format!(
                "if ({first} {operator} ({change}, {second})) {} += 5;",
                self.function.digest
            ));
        } else {
            self.line(change + ";");
        }
        if self.one_in(2) && place.space != Some(Space::Global) {
            self.observe(place);
        }
        Some(())
    }

    fn change(&mut self, target: &str, ty: Number) -> String {
        let may_wrap = ty.kind == Kind::Unsigned || ty.is_promoted();
        match self.rng.u32(..10) {
            0 if ty.is_float() => format!("{target} += 0.75f"),
            0 if may_wrap => format!("{target}{}", self.pick(&["++", "--"])),
            1 | 2 if may_wrap => {
                format!("{target} {}= {}", self.pick(&["+", "-"]), self.expression(ty, 2))
            }
            3 | 4 if !ty.is_float() => {
                format!(
                    "{target} {}= {}",
                    self.pick(&["^", "^", "|", ">>"]),
                    self.expression(ty, 2)
                )
            }
            5 if !ty.is_float() => {
                format!("{target} {}= {}", self.pick(&["/", "%"]), self.divisor(ty, 1))
            }
            _ => format!("{target} = {}", self.expression(ty, 2)),
        }
    }

    /// Each counter has one operation, whose order does not matter.
    fn memory_function(&mut self) -> Option<()> {
        if self.rng.bool() {
            let (ty, at) = self.vector_in_array(true)?;
            let value = self.expression(ty, 1);
            self.line(format!("vstore{}({value}, {at});", ty.width));
        } else {
            let counter = self.rng.usize(..5);
            let value = self.expression(UINT, 1);
            let operation = ["add", "sub", "xor", "min", "max"][counter];
            self.line(format!("atomic_{operation}(counters + {counter}, {value});"));
        }
        Some(())
    }

    /// Between two barriers, each work-item reads or writes an element of one other.
    fn exchange(&mut self) {
        let items = self.setting.group_items;
        let digest = self.function.digest;
        if self.setting.is_version_2 && self.one_in(16) {
            let function = self.pick(&[
                "reduce_add",
                "reduce_max",
                "scan_inclusive_add",
                "scan_exclusive_min",
            ]);
            let value = self.expression(UINT, 1);
            return self.line(format!("{digest} ^= work_group_{function}({value});"));
        }
        let which = usize::from(self.has_local_memory && !self.one_in(8));
        let element = self.rng.u32(..OWN);
        let (array, fence) =
            [("own", "CLK_GLOBAL_MEM_FENCE"), ("shared", "CLK_LOCAL_MEM_FENCE")][which];
        let stride = self.strides[which];
        let neighbour = format!("(LOCAL_ID + {}) % {items}", self.rng.u32(1..8));
        let step = if stride == 1 { OWN } else { 1 };
        let other = format!("{array}[({neighbour} - LOCAL_ID) * {step} + {}]", element * stride);
        self.line(format!("barrier({fence});"));
        if self.one_in(3) {
            self.line(format!(
                "{other} ^= ({})(({}){digest});",
                self.favourite,
                self.favourite.of_width(1)
            ));
        } else {
            self.observe(Place::new(other, Shape::Number(self.favourite)).read_only());
        }
        self.line(format!("barrier({fence});"));
    }

    /// Returns the work-item's own elements, in the order of [`Generator::strides`].
    pub fn own_memory(&self) -> [Place; 2] {
        [("own", Space::Global, self.strides[0]), ("shared", Space::Local, self.strides[1])].map(
            |(name, space, stride)| {
                let shape = if stride == 1 {
                    Shape::Array(self.favourite, OWN)
                } else {
                    Shape::Spread(stride)
                };
                Place::new(name, shape).behind_pointer(space)
            },
        )
    }
}
