//! Generates C++ whose result the standard and the Itanium ABI fix, as both CUDA C and host code.
//!
//! Where C++ leaves the order of operands open, at most one of them has an effect. No function
//! returns a local object by name, since compilers may or may not copy it.

mod classes;
mod constants;
mod numbers;
mod objects;
mod overloads;
mod statements;
mod templates;

use fastrand::Rng;

use classes::Class;

/// Returns whether the program of this seed may use `double`, which some devices lack.
pub fn uses_f64(seed: u64) -> bool {
    seed % 2 == 1
}

/// Returns the namespace `seed_N`. Its function `run(input, out)` stores the thread's digest after
/// each of its `statements`.
pub fn generate(seed: u64, statements: usize) -> String {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        namespace: format!("seed_{seed}"),
        uses_f64: uses_f64(seed),
        declarations: String::new(),
        name_count: 0,
        classes: Vec::new(),
        enums: Vec::new(),
        scope: Scope::default(),
    };
    for _ in 0..2 {
        generator.declare_enum();
    }
    for _ in 0..generator.rng.usize(2..=5) {
        generator.declare_class();
    }
    generator.scope.numbers.push("input".into());
    let mut body = String::new();
    for _ in 0..3 {
        body += &(generator.number_declaration() + "\n");
    }
    body += &(generator.object_declaration() + "\n");
    for index in 0..statements {
        body += &format!("{}\nout[{index}] = digests[threadIdx.x];\n", generator.statement(3));
    }
    let Generator { namespace, declarations, .. } = generator;
    format!(
        "namespace {namespace} {{\n{declarations}\
         __device__ void run(unsigned input, unsigned *out) {{\n{body}}}\n}}\n"
    )
}

/// A variable of a class type, or a reference to one.
#[derive(Clone)]
struct Object {
    name: String,
    class: usize,
    is_const: bool,
}

/// What the code that is being written can use.
#[derive(Clone, Default)]
struct Scope {
    /// Expressions of integer types that have no effects.
    numbers: Vec<String>,
    /// Those of `numbers` that can be assigned to.
    variables: Vec<String>,
    objects: Vec<Object>,
    /// The statements that leave the current block, such as `break;`.
    exits: Vec<String>,
}

struct Enum {
    name: String,
    enumerators: Vec<String>,
    is_scoped: bool,
}

struct Generator {
    rng: Rng,
    namespace: String,
    uses_f64: bool,
    /// The text that stands before the function `run`.
    declarations: String,
    name_count: u32,
    classes: Vec<Class>,
    enums: Vec<Enum>,
    scope: Scope,
}

impl Generator {
    fn name(&mut self, stem: &str) -> String {
        self.name_count += 1;
        format!("{stem}{}", self.name_count)
    }

    /// Returns a number for `note` that no other place in the program has.
    fn mark(&mut self) -> u32 {
        self.name_count += 1;
        1000 + self.name_count
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// Returns `text` half of the time, and otherwise nothing.
    fn maybe<'a>(&mut self, text: &'a str) -> &'a str {
        if self.rng.bool() { text } else { "" }
    }

    /// Returns the results of `count` calls of `write`, with commas between them.
    fn list(&mut self, count: usize, mut write: impl FnMut(&mut Self) -> String) -> String {
        Vec::from_iter((0..count).map(|_| write(self))).join(", ")
    }

    fn declare(&mut self, text: &str) {
        self.declarations += text;
        self.declarations.push('\n');
    }

    /// Runs `write` in `scope`, and then returns to the current one.
    fn in_scope<T>(&mut self, scope: Scope, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = write(self);
        self.scope = outer;
        result
    }

    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.in_scope(self.scope.clone(), write)
    }

    fn add_variable(&mut self, name: &str) {
        self.scope.numbers.push(name.into());
        self.scope.variables.push(name.into());
    }
}
