//! Statements and lambdas, whose blocks end the lives of objects on every way out.

use super::{Generator, Object, Scope};

impl Generator {
    pub(super) fn statement(&mut self, depth: u32) -> String {
        match self.rng.u32(..if depth == 0 { 11 } else { 21 }) {
            0 => self.number_declaration(),
            1 => self.number_assignment(),
            2 => {
                let value = self.number(3);
                format!("observe({value}); NOTE_TYPE(decltype({value}));")
            }
            3 | 4 => self.object_declaration_within(depth),
            5 => format!("note({});", self.effect(depth.min(2))),
            6 => self.layout_notes(),
            7 | 8 => format!("note({});", self.overloaded_call(0)),
            9 | 10 => match self.rng.choice(&self.scope.exits).cloned() {
                Some(exit) => format!("if ({} & 1) {exit}", self.number(1)),
                None => self.template_use(),
            },
            11 => self.object_assignment(),
            12 => self.template_use(),
            13 => self.constant_use(),
            14 | 15 => self.nested(|this| this.branch(depth - 1)),
            16 => self.nested(|this| this.counted_loop(depth - 1)),
            17 => self.nested(|this| this.range_loop(depth - 1)),
            18 => self.nested(|this| this.switch(depth - 1)),
            _ => self.lambda(depth - 1),
        }
    }

    /// Declares an object, which at depth 0 calls no function that has statements of its own.
    fn object_declaration_within(&mut self, depth: u32) -> String {
        if depth > 0 {
            return self.object_declaration();
        }
        let name = self.name("o");
        let class = self.class();
        let text = format!("auto {name} = {};", self.object(class, 0));
        self.scope.objects.push(Object { name, class, is_const: false });
        text
    }

    fn block(&mut self, depth: u32) -> String {
        self.nested(|this| {
            let count = this.rng.usize(1..=3);
            let statements = Vec::from_iter((0..count).map(|_| this.statement(depth)));
            format!("{{\n{}\n}}", statements.join("\n"))
        })
    }

    fn branch(&mut self, depth: u32) -> String {
        let start = if self.one_in(3) { self.object_declaration_within(0) } else { String::new() };
        let test = if self.rng.bool() { self.effect(1) } else { self.number(2) };
        let then = self.block(depth);
        let otherwise =
            if self.rng.bool() { format!(" else {}", self.block(depth)) } else { String::new() };
        format!("if ({start} {test} & 1) {then}{otherwise}")
    }

    fn loop_body(&mut self, depth: u32) -> String {
        self.scope.exits.extend(["break;".into(), "continue;".into()]);
        self.block(depth)
    }

    fn counted_loop(&mut self, depth: u32) -> String {
        let index = self.name("i");
        let count = format!("{} % 3", self.word());
        let effect =
            if self.one_in(3) { format!("note({}), ", self.effect(0)) } else { String::new() };
        self.scope.numbers.push(index.clone());
        let body = self.loop_body(depth);
        match self.rng.u32(..4) {
            0 => format!("{{ unsigned {index} = 0; while ({effect}{index}++ < {count}) {body} }}"),
            1 => format!(
                "{{ unsigned {index} = 0; do {body} while ({effect}++{index} < {count}); }}"
            ),
            _ => format!("for (unsigned {index} = 0; {index} < {count}; {effect}{index}++) {body}"),
        }
    }

    fn range_loop(&mut self, depth: u32) -> String {
        let array = self.name("array");
        let name = self.name("o");
        let class = self.class();
        let given = self.rng.usize(..=2);
        let elements = self.list(given, |this| this.object(class, 0));
        let ty = self.class_name(class);
        let declared = self.pick(&["auto ", "auto &", "const auto &", "auto &&"]);
        let is_const = declared.starts_with("const");
        self.scope.objects.push(Object { name: name.clone(), class, is_const });
        let body = self.loop_body(depth);
        format!("{{ {ty} {array}[2] = {{{elements}}}; for ({declared}{name} : {array}) {body} }}")
    }

    fn switch(&mut self, depth: u32) -> String {
        let start = if self.one_in(3) { self.object_declaration_within(0) } else { String::new() };
        let mut text = format!("switch ({start} {} % 4) {{\n", self.word());
        self.scope.exits.push("break;".into());
        let mut labels = ["case 0:", "case 1: case 3:", "default:"];
        self.rng.shuffle(&mut labels);
        for label in &labels[..self.rng.usize(2..=3)] {
            text += &format!("{label} {} {}\n", self.block(depth), self.maybe("break;"));
        }
        text + "}"
    }

    /// Declares a lambda, changes a variable that it may have captured, and calls it twice.
    fn lambda(&mut self, depth: u32) -> String {
        let name = self.name("lambda");
        let parameter = self.name("p");
        let mut scope = Scope { exits: vec!["return 1;".into()], ..self.scope.clone() };
        let mut specifier = "";
        let mut captures = String::from("&");
        if self.rng.bool() {
            // The order of a closure's members is unspecified, so it copies one object at most.
            captures = "=".into();
            scope.objects = Vec::from_iter(self.rng.choice(&self.scope.objects).cloned());
            specifier = self.maybe("mutable");
            if specifier.is_empty() {
                scope.variables.clear();
                for object in &mut scope.objects {
                    object.is_const = true;
                }
            }
        }
        if self.one_in(3) {
            let added = self.name("c");
            captures += &format!(", {added} = {}", self.number(1));
            scope.numbers.push(added);
        }
        scope.numbers.push(parameter.clone());
        let ty =
            if self.one_in(3) { self.pick(&["auto", "const auto &"]) } else { self.integer_type() };
        let body = self.in_scope(scope, |this| {
            format!("{{ {} return {}; }}", this.block(depth), this.number(2))
        });
        let change = self.number_assignment();
        let [first, second] = [(); 2].map(|()| self.number(1));
        format!(
            "auto {name} = [{captures}]({ty} {parameter}) {specifier} -> unsigned {body};\n\
             {change} note({name}({first})); note({name}({second}));"
        )
    }
}
