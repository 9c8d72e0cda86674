//! Expressions and declarations that make, copy and destroy objects.

use super::{Generator, Object, Scope};

impl Generator {
    pub(super) fn class(&mut self) -> usize {
        self.rng.usize(..self.classes.len())
    }

    pub(super) fn class_name(&self, class: usize) -> String {
        self.classes[class].name.clone()
    }

    /// Returns an object in scope that is of the class, or of one that derives from it.
    fn named_object(&mut self, class: usize) -> Option<Object> {
        let is_one = |object: &&Object| {
            object.class == class || self.classes[object.class].ancestors.contains(&class)
        };
        let all = Vec::from_iter(self.scope.objects.iter().filter(is_one));
        self.rng.choice(all).cloned()
    }

    /// Returns an expression of any category whose type is the class, perhaps with `const`.
    pub(super) fn object(&mut self, class: usize, depth: u32) -> String {
        let name = self.class_name(class);
        match self.named_object(class) {
            Some(object) if self.rng.bool() => match self.rng.u32(..4) {
                _ if object.class != class => {
                    format!("static_cast<const {name} &>({})", object.name)
                }
                0 => format!("moved({})", object.name),
                1 if !object.is_const => format!("{}.change({})", object.name, self.rng.u8(..)),
                _ => object.name,
            },
            // In `?:`, g++ may leave out a copy that is trivial, and with it a destructor.
            _ if depth > 0 && self.classes[class].has_own_copy && self.one_in(3) => {
                let test = self.number(1);
                // Compilers differ on whether they copy or move an xvalue beside a `const` lvalue.
                let [then, otherwise] =
                    [(); 2].map(|()| self.object(class, depth - 1).replace("moved(", "("));
                format!("({test} & 1 ? {then} : {otherwise})")
            }
            _ => self.new_object(class, depth),
        }
    }

    /// Returns a prvalue of the class, which a reference can keep alive.
    pub(super) fn new_object(&mut self, class: usize, depth: u32) -> String {
        let name = self.class_name(class);
        match self.rng.u32(..if depth == 0 { 3 } else { 8 }) {
            0 => format!("{name}{}", self.pick(&["()", "{}"])),
            1 => format!("{name}({})", self.word()),
            2 => format!("{name}{{{}}}", self.word()),
            // g++ may leave out a trivial copy or move here too, and with it a destructor.
            3 if self.classes[class].has_own_copy => {
                let source = self.object(class, depth - 1).replace("moved(", "(");
                format!("static_cast<{name}>({source})")
            }
            3 => format!("({} + 1u)", self.object(class, depth - 1)),
            4 => format!("({} + {}u)", self.object(class, depth - 1), self.rng.u8(..)),
            5 => format!("{name}({})", self.effect(depth - 1)),
            _ => self.factory_call(class, depth - 1),
        }
    }

    /// Declares a function that takes an object and returns one of `class`, and calls it.
    fn factory_call(&mut self, class: usize, depth: u32) -> String {
        let function = self.name("make");
        let name = self.class_name(class);
        let given = if self.rng.bool() { class } else { self.class() };
        let is_const = self.rng.bool();
        let given_name = self.class_name(given);
        let parameter = if is_const { format!("const {given_name} &") } else { given_name };
        let mut scope = Scope::default();
        scope.numbers.push("count".into());
        scope.objects.push(Object { name: "given".into(), class: given, is_const });
        scope.exits.push(format!("return {name}(count + 1);"));
        let body = self.in_scope(scope, |this| {
            let statement = this.statement(depth);
            let result = match this.rng.u32(..4) {
                0 if given == class => "given".into(),
                1 => "{}".into(),
                _ => this.new_object(class, depth),
            };
            format!("{statement}\nreturn {result};")
        });
        let inlining = self.pick(&["", "inline ", "static "]);
        self.declare(&format!(
            "{inlining}__device__ {name} {function}({parameter} given, unsigned count = 4) \
             {{\n{body}\n}}"
        ));
        // The first argument may change an object, but no number.
        let count = if self.rng.bool() { format!(", {}", self.word()) } else { String::new() };
        format!("{function}({}{count})", self.object(given, depth))
    }

    /// Returns an `unsigned` expression that uses objects, and may make temporaries.
    pub(super) fn effect(&mut self, depth: u32) -> String {
        let class = self.class();
        match self.rng.u32(..if depth == 0 { 2 } else { 7 }) {
            0 => format!("{}.which()", self.object(class, depth)),
            1..4 => format!("{}.sum()", self.object(class, depth)),
            4 => {
                let first = self.effect(depth - 1);
                let operator = self.pick(&["&&", "||", ","]);
                format!(
                    "static_cast<unsigned>((note({first}) & 1 {operator} {}))",
                    self.effect(depth - 1)
                )
            }
            5 => {
                let test = self.number(1);
                let then = self.effect(depth - 1);
                format!("({test} & 1 ? {then} : {})", self.effect(depth - 1))
            }
            _ => self.overloaded_call(depth - 1),
        }
    }

    pub(super) fn object_declaration(&mut self) -> String {
        let name = self.name("o");
        let mut class = self.class();
        let ty = self.class_name(class);
        let member = self.rng.choice(&self.classes[class].object_members).cloned();
        let ancestor = self.rng.choice(&self.classes[class].ancestors).copied();
        let text = match (self.rng.u32(..12), member, ancestor) {
            (0, ..) => format!("{ty} {name}{};", self.maybe("{}")),
            (1, ..) if !self.classes[class].is_explicit => {
                format!("{ty} {name} = {};", self.word())
            }
            (2, ..) => format!("const {ty} &{name} = {};", self.new_object(class, 2)),
            (3, ..) => format!("auto &&{name} = {};", self.new_object(class, 2)),
            (4, Some((member, member_class)), _) => {
                let whole = self.new_object(class, 1);
                class = member_class;
                format!("const auto &{name} = {whole}.{member};")
            }
            (5 | 6, _, Some(ancestor)) => {
                let derived = self.new_object(class, 1);
                class = ancestor;
                format!("const {} {}{name} = {derived};", self.class_name(class), self.maybe("&"))
            }
            (7, ..) => format!("{ty} {name}({});", self.word()),
            (8, ..) => format!("auto {name} = {};", self.object(class, 2)),
            _ => format!("{ty} {name} = {};", self.object(class, 2)),
        };
        self.scope.objects.push(Object { name, class, is_const: text.starts_with("const") });
        text
    }

    pub(super) fn object_assignment(&mut self) -> String {
        let mutable = Vec::from_iter(self.scope.objects.iter().filter(|object| !object.is_const));
        let Some(Object { name, class, .. }) = self.rng.choice(mutable).cloned() else {
            return self.object_declaration();
        };
        format!("{name} = {}; note({name}.sum());", self.object(class, 2))
    }

    /// Notes where a class has its bases and members, which the host and the device must agree on.
    pub(super) fn layout_notes(&mut self) -> String {
        let Some(Object { name, class, .. }) = self.rng.choice(&self.scope.objects).cloned() else {
            return self.object_declaration();
        };
        let class = &self.classes[class];
        let offset = |part: String| format!(" note((const char *){part} - (const char *)&{name});");
        let mut text = format!("note(sizeof {name} * 100 + alignof({}));", class.name);
        for &ancestor in &class.ancestors {
            let base = format!("static_cast<const {} *>(&{name})", self.classes[ancestor].name);
            text += &format!(" note(static_cast<const {} *>({base})->sum());", class.name);
            text += &offset(base);
        }
        for (member, _) in &class.object_members {
            text += &offset(format!("&{name}.{member}"));
        }
        text
    }
}
