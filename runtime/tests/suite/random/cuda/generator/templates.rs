//! Templates with specialisations, packs and recursion.

use super::{Generator, Scope};

/// Partial and full specialisations, as their parameters, their pattern and a value. Any two that
/// match one type are ordered, and `SELF` is the template's name.
const SPECIALISATIONS: [(&str, &str, &str); 13] = [
    ("", "int", "1"),
    ("", "Box<char>", "2"),
    ("", "List<>", "3"),
    ("class T", "T *", "SELF<T>::value * 3"),
    ("class T", "const T *", "SELF<T>::value * 5"),
    ("class T", "T **", "SELF<T>::value * 7"),
    ("class T", "const T", "SELF<T>::value * 9"),
    ("class T", "Box<T>", "SELF<T>::value * 11"),
    ("class T", "Box<T *>", "SELF<T>::value * 13"),
    ("class T", "List<T, T>", "SELF<T>::value * 15"),
    ("class T, class U", "List<T, U>", "SELF<T>::value * 17 + SELF<U>::value"),
    ("class T, class... U", "List<T, U...>", "SELF<T>::value * 19 + SELF<List<U...>>::value"),
    ("class... T", "List<T...>", "(unsigned(sizeof...(T)) ^ ... ^ SELF<T>::value)"),
];

impl Generator {
    /// Declares a template, and returns statements that note what it gives.
    pub(super) fn template_use(&mut self) -> String {
        match self.rng.u32(..5) {
            0 => self.specialised_class(),
            1 => self.variadic_function(),
            2 => self.recursion_on_a_number(),
            3 => self.class_template(),
            _ => self.deduction(),
        }
    }

    fn type_argument(&mut self, depth: u32) -> String {
        match self.rng.u32(..if depth == 0 { 3 } else { 9 }) {
            0 => self.pick(&["int", "char"]).into(),
            1 => self.integer_type().into(),
            2 => {
                let class = self.class();
                self.class_name(class)
            }
            3 | 4 => {
                let target = self.type_argument(depth - 1);
                let qualifier = if target.starts_with("const") { "" } else { self.maybe("const ") };
                format!("{target} {qualifier}*")
            }
            5 => format!("{}Box<{}>", self.maybe("const "), self.type_argument(depth - 1)),
            6 => format!("List<{0}, {0}>", self.type_argument(depth - 1)),
            _ => {
                let count = self.rng.usize(..=3);
                format!("List<{}>", self.list(count, |this| this.type_argument(depth - 1)))
            }
        }
    }

    fn specialised_class(&mut self) -> String {
        let name = self.name("Traits");
        let body = |value: &str| format!("{{ static constexpr unsigned value = {value}; }};");
        self.declare(&format!("template <class T> struct {name} {}", body("TypeId<T>::value")));
        let mut all = SPECIALISATIONS;
        self.rng.shuffle(&mut all);
        for (parameters, pattern, value) in &all[..self.rng.usize(3..=all.len())] {
            let value = format!("{} + {}", value.replace("SELF", &name), self.mark());
            self.declare(&format!(
                "template <{parameters}> struct {name}<{pattern}> {}",
                body(&value)
            ));
        }
        let uses = self.list(3, |this| format!("note({name}<{}>::value)", this.type_argument(3)));
        uses + ";"
    }

    fn variadic_function(&mut self) -> String {
        let name = self.name("each");
        let passed = self.pick(&["A", "const A &", "A &&"]);
        let head = format!("template <class... A> __device__ unsigned {name}({passed}...a)");
        let text = match self.rng.u32(..5) {
            0 => format!("{head} {{ (observe(a), ...); return (NOTE_TYPE(A), ..., 1u); }}"),
            1 => {
                format!("{head} {{ return (1u - ... - unsigned(a)) * (unsigned(a) - ... - 2u); }}")
            }
            2 => format!("{head} {{ return ((note(a) & 1) {} ...); }}", self.pick(&["&&", "||"])),
            3 => format!(
                "{head} {{ unsigned all[] = {{7, note(a)...}}; \
                 return all[sizeof...(a)] + sizeof all; }}"
            ),
            _ => format!(
                "__device__ unsigned {name}() {{ return 5; }}\n\
                 template <class F, class... A> __device__ unsigned {name}(F first, {passed}...a) \
                 {{ observe(first); return {name}((a ^ first)...) * 3 + sizeof...(A); }}"
            ),
        };
        self.declare(&text);
        let count = self.rng.usize(..=4);
        format!("note({name}({}));", self.list(count, |this| this.number(1)))
    }

    fn recursion_on_a_number(&mut self) -> String {
        let name = self.name("unrolled");
        let scope = Scope { numbers: vec!["N".into(), "x".into()], ..Scope::default() };
        let [next, last] = self.in_scope(scope, |this| [(); 2].map(|()| this.number(2)));
        let step = format!("observe(x); return {name}<N - 1>({next});");
        let head = format!("template <int N, class T> __device__ auto {name}(T x)");
        let text = if self.rng.bool() {
            format!("{head} {{ if constexpr (N > 0) {{ {step} }} else return {last}; }}")
        } else {
            let step = format!("observe(x); return {name}<N - 1>(T({next}));");
            format!(
                "template <int N, class T = unsigned> __device__ T {name}(T x) {{ {step} }}\n\
                 template <> __device__ unsigned {name}<0>(unsigned x) {{ return x + 1; }}"
            )
        };
        let argument = if text.contains("template <>") { self.word() } else { self.number(1) };
        self.declare(&text);
        format!("observe({name}<{}>({argument}));", self.rng.u32(..4))
    }

    /// An aggregate that holds objects, or a class that derives from its argument.
    fn class_template(&mut self) -> String {
        let name = self.name("Holder");
        let variable = self.name("h");
        let class = self.class();
        let ty = self.class_name(class);
        if self.rng.bool() {
            self.declare(&format!(
                "template <class T, int N = 2> struct {name} {{ short tag; T items[N]; \
                 template <int I> __device__ const T &get() const; }};\n\
                 template <class T, int N> template <int I> __device__ \
                 const T &{name}<T, N>::get() const \
                 {{ return items[I % N]; }}"
            ));
            let given = self.rng.usize(..=2);
            let items = self.list(given, |this| this.object(class, 0));
            return format!(
                "{{ {name}<{ty}> {variable} = {{3, {{{items}}}}}; auto copy = {variable}; \
                 note(copy.get<{}>().sum() + copy.tag); }}",
                self.rng.u32(..4)
            );
        }
        self.declare(&format!(
            "template <class T, class U> struct {name} : T \
             {{ using T::T; U extra = U(note(T::id)); \
             __device__ auto total() const {{ return this->sum() % 100 + extra % 100; }} }};"
        ));
        let extra = self.integer_type();
        let value = self.word();
        format!(
            "{{ {name}<{ty}, {extra}> {variable}({value}); observe({variable}.total()); \
             note(sizeof {variable}); }}"
        )
    }

    fn deduction(&mut self) -> String {
        let name = self.name("deduce");
        let parameter = self.pick(&["T", "T &&", "const T &"]);
        self.declare(&format!(
            "template <class T> __device__ void {name}({parameter} x) \
             {{ NOTE_TYPE(T); NOTE_TYPE(decltype(x)); NOTE_TYPE(decltype((x))); }}"
        ));
        let class = self.class();
        let argument = match self.rng.u32(..6) {
            0 => "\"text\"".into(),
            1 => self.float(1),
            2 | 3 => self.object(class, 1),
            _ => self.number(1),
        };
        format!("{name}({argument});")
    }
}
