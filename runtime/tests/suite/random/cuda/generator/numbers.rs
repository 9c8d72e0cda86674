//! Expressions of mixed integer types, enums and floats, which never overflow and have no effects.

use super::{Enum, Generator};

const INTEGERS: [&str; 12] = [
    "bool",
    "char",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "long long",
    "unsigned long long",
];

impl Generator {
    pub(super) fn integer_type(&mut self) -> &'static str {
        self.pick(&INTEGERS)
    }

    pub(super) fn float_type(&mut self) -> &'static str {
        if self.uses_f64 && self.rng.bool() { "double" } else { "float" }
    }

    pub(super) fn declare_enum(&mut self) {
        let name = self.name("Enum");
        let is_scoped = self.one_in(3);
        let base = self.pick(&["", "", ": unsigned char", ": short", ": unsigned", ": long long"]);
        let enumerators = Vec::from_iter((0..3).map(|_| self.name("item")));
        let [first, second, third] = &enumerators[..] else { unreachable!("there are three") };
        let sign = if base.contains("unsigned") { "" } else { self.maybe("-") };
        let value = self.rng.u32(..100);
        let key = if is_scoped { "enum class" } else { "enum" };
        self.declare(&format!(
            "{key} {name} {base} {{ {first}, {second} = {sign}{value}, {third} }};"
        ));
        let id = self.mark();
        let namespace = self.namespace.clone();
        self.declare(&format!("}} TYPE_ID({namespace}::{name}, {id}) namespace {namespace} {{"));
        self.enums.push(Enum { name, enumerators, is_scoped });
    }

    /// Returns an enumerator, and whether its enum is scoped.
    pub(super) fn enumerator(&mut self) -> (String, bool) {
        let chosen = &self.enums[self.rng.usize(..self.enums.len())];
        let enumerator = &chosen.enumerators[self.rng.usize(..chosen.enumerators.len())];
        if chosen.is_scoped || self.rng.bool() {
            (format!("{}::{enumerator}", chosen.name), chosen.is_scoped)
        } else {
            (enumerator.clone(), false)
        }
    }

    fn suffix(&mut self) -> &'static str {
        self.pick(&["", "", "", "u", "l", "ul", "ll", "ull"])
    }

    fn literal(&mut self) -> String {
        match self.rng.u32(..8) {
            0 => format!("{:#x}{}", self.rng.u32(..), self.suffix()),
            1 => format!("{}{}", self.rng.u64(..1 << 33), self.suffix()),
            2 => self.pick(&["true", "false", "'a'", "'\\xf0'", "0b101", "1'000"]).into(),
            3 => match self.enumerator() {
                (enumerator, true) => self.cast(&enumerator),
                (enumerator, false) => enumerator,
            },
            _ => format!("{}{}", self.rng.u32(..200), self.suffix()),
        }
    }

    fn cast(&mut self, value: &str) -> String {
        let ty = self.integer_type();
        match self.rng.u32(..3) {
            0 if !ty.contains(' ') => format!("{ty}({value})"),
            1 => format!("({ty})({value})"),
            _ => format!("static_cast<{ty}>({value})"),
        }
    }

    /// Returns a float that is a small multiple of a quarter, so that all its arithmetic is exact.
    pub(super) fn float(&mut self, depth: u32) -> String {
        let suffix = if self.float_type() == "float" { "f" } else { "" };
        format!("({} % 100 * 0.25{suffix})", self.number(depth))
    }

    /// Returns an expression of some integer type, or of an unscoped enum.
    pub(super) fn number(&mut self, depth: u32) -> String {
        if depth == 0 || self.one_in(6) {
            if self.scope.numbers.is_empty() || self.one_in(4) {
                return self.literal();
            }
            return self.scope.numbers[self.rng.usize(..self.scope.numbers.len())].clone();
        }
        let left = self.number(depth - 1);
        let right = self.number(depth - 1);
        match self.rng.u32(..12) {
            0 | 1 => format!("({left} {} {right})", self.pick(&["^", "^", "|", "&"])),
            2 => format!("({left} {} {right})", self.pick(&["<", ">=", "==", "!=", "&&", "||"])),
            3 => format!("(({left} % 1000) {} ({right} % 999))", self.pick(&["+", "-", "*"])),
            4 => format!("({left} * 77ull + {right})"),
            5 => {
                let divisor = self.rng.u32(1..50);
                format!("({left} {} {divisor}{})", self.pick(&["/", "%"]), self.suffix())
            }
            6 => format!("({left} >> {}{})", self.rng.u32(..12), self.suffix()),
            7 => format!("({}{left})", self.pick(&["~", "+", "!"])),
            8 => format!("({} & 1 ? {left} : {right})", self.number(depth - 1)),
            9 => format!("static_cast<int>({} + {right} % 50)", self.float(depth - 1)),
            10 => format!("({left} ^ sizeof({right}))"),
            _ => self.cast(&left),
        }
    }

    /// Returns an `unsigned`, as constructors and braces take it.
    pub(super) fn word(&mut self) -> String {
        format!("static_cast<unsigned>({})", self.number(1))
    }

    pub(super) fn number_declaration(&mut self) -> String {
        let name = self.name("n");
        let ty = self.integer_type();
        let value = self.number(2);
        let variable = self.rng.choice(&self.scope.variables).cloned();
        let (text, is_mutable) = match (self.rng.u32(..10), variable) {
            (0, Some(other)) => (format!("auto &{name} = {other};"), true),
            // Such a reference follows the variable only if the types happen to be the same.
            (1, Some(other)) => (format!("const {ty} &{name} = {other};"), false),
            (2, Some(other)) => (format!("decltype(({other})) {name} = {other};"), true),
            (3, _) => (format!("const auto {name} = {value};"), false),
            (4, _) => (format!("auto &&{name} = {value} ^ 1;"), true),
            (5, _) => (format!("{ty} {name}{{}};"), true),
            (6, _) => (format!("{ty} {name}(+{value});"), true),
            _ => (format!("{ty} {name} = {value};"), true),
        };
        if is_mutable {
            self.add_variable(&name);
        } else {
            self.scope.numbers.push(name);
        }
        text
    }

    pub(super) fn number_assignment(&mut self) -> String {
        let Some(variable) = self.rng.choice(&self.scope.variables).cloned() else {
            return self.number_declaration();
        };
        let value = self.number(2);
        match self.rng.u32(..6) {
            0 => format!("{variable} = {value};"),
            // g++ does not always evaluate the right side of a compound assignment first.
            1 => format!("{{ auto by = {value} % 7; ({variable} %= 100) *= by; }}"),
            2 => format!("{{ auto by = {value} & 63; ({variable} >>= 1) += by; }}"),
            3 => format!("({value} & 1 ? {variable} : {variable}) /= 3u;"),
            _ => format!("{variable} ^= {value};"),
        }
    }
}
