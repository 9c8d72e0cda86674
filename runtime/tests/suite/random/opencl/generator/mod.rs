//! Generates random OpenCL C that terminates, has no races, and has no undefined or unspecified
//! behaviour.
//!
//! Expressions have no effects, and what might overflow is unsigned. Floats stay far from subnormal
//! numbers and from infinity, and nothing sees the sign of a zero. A pointer only ever holds the
//! address of what was declared before it.

mod control;
mod expression;
mod float;
mod function;
mod place;
mod statement;
mod types;

use control::Jump;
use fastrand::Rng;
use function::Callee;
use place::Place;
use types::{INT, Kind, Number, Record, Shape, Space, UINT};

/// The elements of global and of local memory that each work-item has to itself.
const OWN: u32 = 4;
pub const INPUT_WORDS: usize = 512;
/// A kernel's global memory starts with a digest for each work-item. The other parts start here, in
/// bytes.
const COUNTERS_AT: usize = 256;
const ELEMENTS_AT: usize = 512;
/// Records have padding, so only what lies before them can be compared.
pub const RECORDS_AT: usize = 4096;
pub const SLAB_BYTES: usize = 12288;

#[derive(Clone, Copy)]
pub struct Setting {
    /// Whether there are blocks, generic pointers and work-group functions.
    pub is_version_2: bool,
    pub f64: bool,
    /// Roughly the most statements in a kernel, not counting its helpers.
    pub statements: u32,
    /// The work-items in a group: at most 20.
    pub group_items: u32,
    /// The work-items in the launch: at most 40.
    pub items: u32,
}

/// A kernel, as a function for an entry point to call. The entry point defines `ID` and `LOCAL_ID`,
/// and has `slab`, `in` and `n`.
pub struct Kernel {
    pub functions: String,
    /// The declarations for the entry point's outermost scope.
    pub local_memory: String,
    /// The call, which returns the work-item's digest.
    pub call: String,
}

struct Generator {
    rng: Rng,
    seed: u64,
    setting: Setting,
    text: String,
    depth: usize,
    names: u32,
    /// The type of the arrays in every space, so that pointers have much to choose from.
    favourite: Number,
    /// How far apart a work-item's own elements are: in global memory, and in local memory.
    strides: [u32; 2],
    has_local_memory: bool,
    records: Vec<Record>,
    callees: Vec<Callee>,
    /// The variables in scope, oldest first.
    variables: Vec<Place>,
    /// Whether the current expression must be the same for a whole group.
    is_uniform: bool,
    function: Function,
}

/// The state of the function or block that is being written.
#[derive(Clone, Default)]
struct Function {
    /// The variable into which every computed value is mixed.
    digest: &'static str,
    /// The result's shape, or `None` in the kernel, which returns its digest.
    result: Option<Shape>,
    /// How many more statements may be written.
    budget: u32,
    /// Whether the whole group gets here together, so that a barrier is allowed.
    is_converged: bool,
    jumps: Vec<Jump>,
    /// The counter that limits the jumps to labels that may still be placed here.
    fuel: Option<String>,
    labels: Vec<String>,
}

pub fn generate(seed: u64, setting: Setting) -> Kernel {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        seed,
        setting,
        text: String::new(),
        depth: 0,
        names: 0,
        favourite: INT,
        strides: [1; 2],
        has_local_memory: false,
        records: Vec::new(),
        callees: Vec::new(),
        variables: Vec::new(),
        is_uniform: false,
        function: Function::default(),
    };
    let (local_memory, call) = generator.program();
    Kernel { functions: generator.text, local_memory, call }
}

impl Generator {
    fn program(&mut self) -> (String, String) {
        let seed = self.seed;
        let Setting { items, group_items, .. } = self.setting;
        let width = self.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 4]);
        let favourite = self.integer_type(width);
        self.favourite = favourite.of_width(width.min(128 / favourite.bits));
        self.strides = [self.pick(&[1, items]), self.pick(&[1, group_items])];
        self.has_local_memory = self.rng.bool();
        let favourite = self.favourite;
        let table = Shape::Array(self.favourite, 5);
        let elements = self.list(5, |this| this.literal(favourite));
        self.line(format!("constant {favourite} table{seed}[5] = {{{elements}}};"));
        let in_constant = Place::new(format!("table{seed}"), table);
        self.variables
            .push(Place { is_uniform: true, ..in_constant.behind_pointer(Space::Constant) });
        for _ in 0..self.rng.u32(..3) {
            self.record();
        }
        for _ in 0..self.pick(&[0, 0, 1, 1, 2]) {
            self.helper();
        }

        let mut local_memory = format!("local {favourite} shared{seed}[{}];", OWN * group_items);
        let elements = format!("(global {favourite} *)(slab + {ELEMENTS_AT})");
        let mut call = format!(
            "kernel{seed}({elements}, shared{seed}, (global uint *)(slab + {COUNTERS_AT}), in, n"
        );
        let home = (!self.records.is_empty() && self.one_in(4))
            .then(|| self.pick(&[Space::Local, Space::Global]));
        match (home, self.records.first().map(|record| &record.name)) {
            (Some(Space::Local), Some(record)) => {
                local_memory += &format!(" local {record} records{seed}[{group_items}];");
                call += &format!(", records{seed} + LOCAL_ID");
            }
            (Some(_), Some(record)) => {
                call += &format!(", (global {record} *)(slab + {RECORDS_AT}) + ID")
            }
            _ => {}
        }
        self.kernel(home);
        (local_memory, call + ")")
    }

    /// Declares a struct or a union. The first one takes at most 128 bytes.
    fn record(&mut self) {
        let name = self.name("Record");
        let is_union = self.one_in(4);
        let is_packed = !is_union && self.one_in(5);
        let fields: Vec<Shape> = (0..self.rng.u32(2..=4)).map(|_| self.field(is_union)).collect();
        let declare = |(index, &field)| self.declarator(field, &format!("f{index}")) + "; ";
        let members: String = fields.iter().enumerate().map(declare).collect();
        let keyword = if is_union { "union" } else { "struct" };
        let attribute = if is_packed { " __attribute__((packed))" } else { "" };
        self.line(format!("typedef {keyword}{attribute} {{ {members}}} {name};"));
        self.records.push(Record { name, fields, is_union, is_packed });
    }

    /// All of a union's fields are integers that fill eight bytes.
    fn field(&mut self, in_union: bool) -> Shape {
        let integer = self.integer_type(1);
        match self.rng.u32(..6) {
            0..3 if in_union => Shape::Array(integer, 64 / integer.bits),
            _ if in_union => Shape::Number(integer.of_width(64 / integer.bits)),
            0 => Shape::Number(self.favourite),
            1 => Shape::Array(integer, self.rng.u32(1..=3)),
            2 | 3 if !self.records.is_empty() => Shape::Record(0),
            _ => {
                let number = self.number_type();
                Shape::Number(number.of_width(number.width.min(4)))
            }
        }
    }

    fn declarator(&self, shape: Shape, name: &str) -> String {
        match shape {
            Shape::Number(number) => format!("{number} {name}"),
            Shape::Array(number, length) => format!("{number} {name}[{length}]"),
            Shape::Record(index) => format!("{} {name}", self.records[index].name),
            Shape::Records(index, length) => {
                format!("{} {name}[{length}]", self.records[index].name)
            }
            Shape::Pointer(space) => format!("{space}{} *{name}", self.favourite),
            Shape::Pointers(space) => format!("{space}{} *{name}[2]", self.favourite),
            Shape::Spread(_) => unreachable!("these are reached through the kernel's parameters"),
        }
    }

    /// Wide vectors are rare, since they make much code.
    fn some_width(&mut self) -> u32 {
        match self.rng.u32(..200) {
            0 => 16,
            1..4 => 8,
            4..36 => self.pick(&[2, 2, 3, 4]),
            _ => 1,
        }
    }

    fn integer_type(&mut self, width: u32) -> Number {
        Number {
            kind: self.pick(&[Kind::Signed, Kind::Unsigned]),
            bits: self.pick(&[8, 16, 32, 32, 32, 64]),
            width,
        }
    }

    fn float_type(&mut self, width: u32) -> Number {
        Number {
            kind: Kind::Float,
            bits: if self.one_in(4) && self.setting.f64 { 64 } else { 32 },
            width,
        }
    }

    fn number_type(&mut self) -> Number {
        let width = self.some_width();
        if self.one_in(6) { self.float_type(width) } else { self.integer_type(width) }
    }

    fn some_space(&mut self) -> Space {
        if self.setting.is_version_2 && self.one_in(2) {
            return Space::Generic;
        }
        self.pick(&[Space::Private, Space::Private, Space::Local, Space::Global, Space::Constant])
    }

    /// Names differ from kernel to kernel, so that one program can hold many.
    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        if self.depth == 0 {
            format!("{stem}{}_{}", self.seed, self.names)
        } else {
            format!("{stem}{}", self.names)
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "  ".repeat(self.depth), line.as_ref());
    }

    fn list(&mut self, count: u32, mut item: impl FnMut(&mut Self) -> String) -> String {
        (0..count).map(|_| item(self)).collect::<Vec<_>>().join(", ")
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.rng.u32(..times) == 0
    }

    /// Calls `write`, whose expressions are uniform in a group if `is_wanted`.
    fn uniform_if<T>(&mut self, is_wanted: bool, write: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.is_uniform;
        self.is_uniform |= is_wanted;
        let written = write(self);
        self.is_uniform = before;
        written
    }
}
