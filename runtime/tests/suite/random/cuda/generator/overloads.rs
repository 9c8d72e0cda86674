//! Random overload sets. A call goes through a template that gives 0 if no overload is the best, so
//! the judge also says which calls are ambiguous.

use super::Generator;

impl Generator {
    /// Declares an overload set, and returns an `unsigned` expression that tries to call it.
    pub(super) fn overloaded_call(&mut self, depth: u32) -> String {
        let function = self.name("choose");
        let class = self.class();
        let takes_object = self.rng.bool();
        let has_second = self.one_in(3);
        let mut signatures: Vec<String> = Vec::new();
        for _ in 0..self.rng.usize(2..=4) {
            let first = if self.one_in(4) {
                self.pick(&["T", "T &", "const T &", "T &&", "T *", "const T *"]).into()
            } else if takes_object != self.one_in(6) {
                self.object_parameter(class)
            } else {
                self.number_parameter()
            };
            let second =
                if has_second { format!(", {}", self.number_parameter()) } else { String::new() };
            let signature = first.clone() + &second;
            if !signatures.contains(&signature) {
                self.declare_overload(&function, &first, &second);
                signatures.push(signature);
            }
        }
        let call = format!("{function}(static_cast<A &&>(a)...)");
        self.declare(&format!(
            "template <class... A> __device__ auto try_{function}(int, A &&...a) \
             -> decltype({call}) {{ return {call}; }}\n\
             template <class... A> __device__ unsigned try_{function}(long, A &&...) {{ \
             return 0; }}"
        ));
        let first =
            if takes_object { self.object_argument(class, depth) } else { self.number_argument() };
        let second =
            if has_second { format!(", {}", self.number_argument()) } else { String::new() };
        format!("try_{function}(0, {first}{second})")
    }

    fn declare_overload(&mut self, function: &str, first: &str, second: &str) {
        let is_template = first.split(' ').any(|word| word == "T");
        let mark = self.mark();
        let (head, result) = if is_template {
            ("template <class T> ", format!("{mark} + TypeId<T>::value"))
        } else {
            ("", mark.to_string())
        };
        let last = if self.one_in(8) { ", int = 0" } else { "" };
        self.declare(&format!(
            "{head}__device__ unsigned {function}({first}{second}{last}) {{ return {result}; }}"
        ));
    }

    /// Returns a parameter that takes `ty` by value, by reference or by pointer.
    fn passed(&mut self, ty: &str) -> String {
        match self.rng.u32(..10) {
            0 => format!("{ty} &"),
            1 | 2 => format!("const {ty} &"),
            3 => format!("{ty} &&"),
            4 => format!("{}{ty} *", self.maybe("const ")),
            _ => ty.into(),
        }
    }

    fn number_parameter(&mut self) -> String {
        let ty = match self.rng.u32(..10) {
            0 => self.float_type().into(),
            1 => self.enums[self.rng.usize(..self.enums.len())].name.clone(),
            2 => return format!("{}void *", self.maybe("const ")),
            3..6 => self.pick(&["int", "unsigned", "long", "bool"]).to_owned(),
            _ => self.integer_type().into(),
        };
        self.passed(&ty)
    }

    fn object_parameter(&mut self, class: usize) -> String {
        let mut related = self.classes[class].ancestors.clone();
        related.extend([class, class, self.class()]);
        let chosen = self.pick(&related);
        self.passed(&self.class_name(chosen))
    }

    fn number_argument(&mut self) -> String {
        match (self.rng.u32(..10), self.rng.choice(&self.scope.variables).cloned()) {
            (0, _) => self.float(0),
            (1, _) => self.enumerator().0,
            (2, _) => self.pick(&["nullptr", "\"text\""]).into(),
            (3, Some(variable)) => format!("&{variable}"),
            (4 | 5, Some(variable)) => variable,
            _ => self.number(1),
        }
    }

    fn object_argument(&mut self, class: usize, depth: u32) -> String {
        let named = self.scope.objects.iter().find(|object| object.class == class);
        match named.map(|object| object.name.clone()) {
            Some(name) if self.one_in(4) => format!("&{name}"),
            _ => self.object(class, depth),
        }
    }
}
