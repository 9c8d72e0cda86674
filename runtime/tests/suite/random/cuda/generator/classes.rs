//! Classes with bases and members, whose special member functions note each call.
//!
//! Every class can be made from nothing or from an `unsigned`, and can be copied and assigned. Its
//! `sum()` covers all of its data.

use super::Generator;

/// The most objects within one object, which bounds the code of a copy.
const MAX_SUBOBJECTS: usize = 6;

#[derive(Clone, Default)]
pub struct Class {
    pub name: String,
    /// The direct and indirect bases, of which none occurs twice.
    pub ancestors: Vec<usize>,
    /// The name and class of each member that is one object.
    pub object_members: Vec<(String, usize)>,
    pub is_explicit: bool,
    pub has_own_copy: bool,
    subobjects: usize,
}

/// A base or a data member.
struct Part {
    /// The name in a constructor's list of initializers.
    name: String,
    kind: PartKind,
}

#[derive(PartialEq)]
enum PartKind {
    Base,
    Number,
    Object,
    Array,
}

impl Generator {
    pub(super) fn declare_class(&mut self) {
        let name = self.name("Class");
        let is_explicit = self.one_in(3);
        let mut class =
            Class { name: name.clone(), is_explicit, subobjects: 1, ..Class::default() };
        let mut parts = self.bases(&mut class);
        let bases = Vec::from_iter(parts.iter().map(|base| base.name.as_str())).join(", ");
        let colon = if bases.is_empty() { "" } else { " : " };
        let mut text = format!("struct {name}{colon}{bases} {{\n");
        text += &format!("static constexpr unsigned id = {};\n", self.mark());
        for _ in 0..self.pick(&[0, 1, 1, 2, 2, 3]) {
            text += &self.member(&mut class, &mut parts);
        }
        text += &self.constructors(&class, &parts);
        class.has_own_copy = !self.one_in(3);
        text += &self.copies(&class, &parts);
        if !self.one_in(4) {
            text += &format!("__device__ ~{name}() {{ note({} + sum()); }}\n", self.mark());
        }
        text += &self.methods(&name, &parts);
        self.declare(&(text + "};"));
        let mark = self.mark();
        self.declare(&format!(
            "__device__ {name} operator+(const {name} &a, unsigned b) \
             {{ return {name}(a.sum() + b + {mark}); }}"
        ));
        self.classes.push(class);
    }

    /// Returns an earlier class of which `class` has room for `count` more objects.
    fn subobject(&mut self, class: &mut Class, count: usize) -> Option<usize> {
        let index = self.rng.choice(0..self.classes.len())?;
        let total = class.subobjects + count * self.classes[index].subobjects;
        if total > MAX_SUBOBJECTS {
            return None;
        }
        class.subobjects = total;
        Some(index)
    }

    fn bases(&mut self, class: &mut Class) -> Vec<Part> {
        let mut bases = Vec::new();
        for _ in 0..self.rng.usize(..=2) {
            let Some(base) = self.subobject(class, 1) else { continue };
            let added = [&self.classes[base].ancestors[..], &[base]].concat();
            if !added.iter().any(|ancestor| class.ancestors.contains(ancestor)) {
                class.ancestors.extend(added);
                bases.push(Part { name: self.classes[base].name.clone(), kind: PartKind::Base });
            }
        }
        bases
    }

    fn member(&mut self, class: &mut Class, parts: &mut Vec<Part>) -> String {
        let name = self.name("m");
        let count = self.pick(&[1, 1, 2]);
        let object = if self.rng.bool() { self.subobject(class, count) } else { None };
        let (text, kind) = match object {
            Some(index) if count == 1 => {
                class.object_members.push((name.clone(), index));
                let initializer = self.maybe("{5u}");
                (format!("{} {name}{initializer};\n", self.classes[index].name), PartKind::Object)
            }
            Some(index) => (format!("{} {name}[2];\n", self.classes[index].name), PartKind::Array),
            None => {
                let ty = self.integer_type();
                (format!("{ty} {name} = {};\n", self.number(1)), PartKind::Number)
            }
        };
        parts.push(Part { name, kind });
        text
    }

    /// Writes a constructor's initializers for some of the parts, in an order that must not matter.
    fn initializers(&mut self, parts: &[Part], value: impl Fn(&Part) -> String) -> String {
        let mut all = Vec::new();
        for part in parts {
            if part.kind != PartKind::Array && !self.one_in(5) {
                all.push(format!("{}({})", part.name, value(part)));
            }
        }
        self.rng.shuffle(&mut all);
        if all.is_empty() { String::new() } else { format!(" : {}", all.join(", ")) }
    }

    fn constructors(&mut self, class: &Class, parts: &[Part]) -> String {
        let name = &class.name;
        let explicit = if class.is_explicit { "explicit " } else { "" };
        let list = self.initializers(parts, |part| format!("note(a * 3 + {})", part.name.len()));
        let mark = self.mark();
        let from_number =
            format!("__device__ {explicit}{name}(unsigned a){list} {{ note({mark} + a); }}\n");
        let mark = self.mark();
        from_number
            + &match self.rng.u32(..3) {
                0 => format!("{name}() = default;\n"),
                1 => format!("__device__ {name}() : {name}({mark}u) {{ note(sum()); }}\n"),
                _ => format!("__device__ {name}() {{ note({mark}); }}\n"),
            }
    }

    /// Writes the constructors and assignments that copy and move, or leaves them to the compiler.
    fn copies(&mut self, class: &Class, parts: &[Part]) -> String {
        let name = &class.name;
        let moves = self.rng.bool();
        let mut text = String::new();
        for (parameter, wrap) in
            [(format!("const {name} &"), "constant"), (format!("{name} &&"), "moved")]
        {
            if wrap == "moved" && !moves {
                break;
            }
            let source = |part: &Part| match part.kind {
                PartKind::Base if wrap == "moved" => {
                    format!("static_cast<{} &&>(other)", part.name)
                }
                PartKind::Base => "other".to_owned(),
                _ => format!("{wrap}(other.{})", part.name),
            };
            let mark = self.mark();
            let is_written = if wrap == "moved" { !self.one_in(3) } else { class.has_own_copy };
            if is_written {
                let list = self.initializers(parts, source);
                text += &format!("__device__ {name}({parameter}other){list} {{ note({mark}); }}\n");
            } else if moves {
                text += &format!("{name}({parameter}) = default;\n");
            }
            if self.rng.bool() {
                let assign = |part: &Part| match part.kind {
                    PartKind::Base => format!("{}::operator=({}); ", part.name, source(part)),
                    PartKind::Array => String::new(),
                    _ => format!("{} = {}; ", part.name, source(part)),
                };
                let assignments = String::from_iter(parts.iter().map(assign));
                text += &format!(
                    "__device__ {name} &operator=({parameter}other) \
                     {{ note({mark} * 2); {assignments}return *this; }}\n"
                );
            } else if moves {
                text += &format!("{name} &operator=({parameter}) = default;\n");
            }
        }
        text
    }

    fn methods(&mut self, name: &str, parts: &[Part]) -> String {
        let mut sum = String::from("id");
        let mut changes = String::new();
        for Part { name, kind } in parts {
            let (term, change) = match kind {
                PartKind::Base => (format!("{name}::sum()"), format!("{name}::change(by + 1)")),
                PartKind::Number => (format!("unsigned(this->{name})"), format!("{name} ^= by")),
                PartKind::Object => (format!("{name}.sum()"), format!("{name}.change(by + 2)")),
                PartKind::Array => (
                    format!("{name}[0].sum() * 3 + {name}[1].sum()"),
                    format!("{name}->change(by)"),
                ),
            };
            sum = format!("({sum}) * 31 + {term}");
            changes += &format!("{change}; ");
        }
        let mut text = format!(
            "__device__ unsigned sum() const {{ return {sum}; }}\n\
             __device__ {name} &change(unsigned by = 9) {{ {changes}return *this; }}\n"
        );
        for qualifiers in self.pick(&[&["const"][..], &["", "const"], &["&", "const &", "&&"]]) {
            let mark = self.mark();
            text += &format!("__device__ unsigned which() {qualifiers} {{ return {mark}; }}\n");
        }
        if self.one_in(3) {
            let explicit = self.maybe("explicit ");
            let ty = self.pick(&["bool", "short", "long"]);
            text +=
                &format!("__device__ {explicit}operator {ty}() const {{ return note(sum()); }}\n");
        }
        text
    }
}
