//! `constexpr` functions, which run both in the compiler and on the device.

use super::{Generator, Scope};

/// The locals of every function, which its statements work on.
const LOCALS: &str = "unsigned table[4] = {a, 2}; unsigned *cursor = table + 1; \
                      PAIR pair = {a, {1, 0}}; short narrow = 3;";
const VARIABLES: [&str; 7] =
    ["a", "table[a & 3]", "table[2]", "(*cursor)", "pair.first", "pair.rest[1]", "narrow"];

impl Generator {
    /// Declares a function, and returns statements that note its results.
    pub(super) fn constant_use(&mut self) -> String {
        let name = self.name("compute");
        let pair = self.name("Pair");
        let ty = self.integer_type();
        self.declare(&format!(
            "struct {pair} {{ unsigned first; {ty} rest[2]; \
             __device__ constexpr {pair} swapped() const \
             {{ return {{static_cast<unsigned>(rest[1]), \
             {{rest[0], static_cast<{ty}>(first)}}}}; }}\n\
             __device__ constexpr void mix(unsigned &other) \
             {{ other += first; first ^= other * 5; }} }};"
        ));
        let body = self.in_scope(Scope::default(), |this| {
            for variable in VARIABLES {
                this.add_variable(variable);
            }
            this.constant_block(2)
        });
        let locals = LOCALS.replace("PAIR", &pair);
        self.declare(&format!(
            "template <int DEPTH> __device__ constexpr unsigned {name}(unsigned a) \
             {{\n{locals}\n{body}\n\
             if constexpr (DEPTH > 0) a += {name}<DEPTH - 1>(a ^ *cursor);\n\
             for (unsigned entry : table) a = a * 31 + entry;\n\
             return a + unsigned(cursor - table) + pair.first + \
             unsigned(pair.rest[1]) + narrow;\n}}"
        ));
        let function = format!("{name}<{}>", self.rng.u32(..2));
        let constant = format!("{function}({}u)", self.rng.u32(..));
        let at_compile_time = match self.rng.u32(..4) {
            0 => format!("note(Constant<{constant}>::value);"),
            1 => format!("note(sizeof(char[{constant} % 1000 + 1]));"),
            2 => format!("{{ const unsigned local = {constant}; note(Constant<local>::value); }}"),
            _ => self.constant_table(&function),
        };
        format!("{at_compile_time} note({function}({}));", self.word())
    }

    /// Declares a variable that a constructor fills at compile time, and reads it at run time.
    fn constant_table(&mut self, function: &str) -> String {
        let name = self.name("Table");
        self.declare(&format!(
            "struct {name} {{ unsigned entries[4]; __device__ constexpr \
             {name}(unsigned start) : entries{{}} \
             {{ for (auto &entry : entries) entry = {function}(start++); }} }};\n\
             __device__ constexpr {name} the{name}(7);"
        ));
        format!(
            "note(the{name}.entries[{} % 4] + Constant<the{name}.entries[2]>::value);",
            self.word()
        )
    }

    fn constant_block(&mut self, depth: u32) -> String {
        self.nested(|this| {
            let count = this.rng.usize(2..=4);
            let statements = Vec::from_iter((0..count).map(|_| this.constant_statement(depth)));
            format!("{{\n{}\n}}", statements.join("\n"))
        })
    }

    fn constant_statement(&mut self, depth: u32) -> String {
        match self.rng.u32(..if depth == 0 { 8 } else { 13 }) {
            0 => self.number_declaration(),
            1 => format!("cursor = &table[{} % 4];", self.word()),
            2 => self
                .pick(&[
                    "pair = pair.swapped();",
                    "pair.mix(*cursor);",
                    "if (cursor < table + 3) *++cursor += a;",
                    "a += cursor == &table[2];",
                    "a ^= narrow != 0 && a / narrow > 9;",
                    "a += narrow ? a % narrow : 1;",
                ])
                .into(),
            3 => match self.rng.choice(&self.scope.exits).cloned() {
                Some(exit) => format!("if ({} & 1) {exit}", self.number(1)),
                None => format!("if ({} % 8 == 0) return a;", self.word()),
            },
            4..8 => self.constant_assignment(),
            8 | 9 => {
                let test = self.number(2);
                let then = self.constant_block(depth - 1);
                format!("if ({test} & 1) {then} else {}", self.constant_block(depth - 1))
            }
            10 => self.nested(|this| {
                let selector = this.word();
                this.scope.exits.push("break;".into());
                let [first, second] = [(); 2].map(|()| this.constant_block(depth - 1));
                let end = this.maybe("break;");
                format!("switch ({selector} % 3) {{ default: {first} {end} case 1: {second} }}")
            }),
            _ => self.nested(|this| {
                let index = this.name("i");
                this.scope.numbers.push(index.clone());
                this.scope.exits.extend(["break;".into(), "continue;".into()]);
                let body = this.constant_block(depth - 1);
                format!("for (int {index} = 0; {index} < 3; {index}++) {body}")
            }),
        }
    }

    fn constant_assignment(&mut self) -> String {
        let variable = self.pick(&self.scope.variables.clone());
        let value = self.number(2);
        format!("{variable} {} {value};", self.pick(&["=", "^="]))
    }
}
