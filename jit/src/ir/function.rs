//! Functions: a tree of regions and instructions, with a table of values.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{FloatFormat, Op, Pos, Type, handle, named};

handle! {
    /// A constant, a parameter or a result, within one function.
    Value
}

handle! {
    /// The name of one construct, within one function.
    Label
}

pub type Values = SmallVec<[Value; 4]>;

/// An instruction.
#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    /// The regions of a construct. Other instructions have none.
    pub regions: Vec<Region>,
    /// For a loop, the unrolling that the source asks for. It never changes the meaning.
    pub unrolling: Unrolling,
    pub pos: Pos,
}

/// A hint on how to unroll a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Unrolling {
    /// The passes decide.
    #[default]
    Auto,
    /// As far as the passes can: fully, if the number of iterations is known.
    Fully,
    /// This many iterations for each test. 1 forbids unrolling.
    By(u16),
}

impl Unrolling {
    /// Returns the hint for a count in the source. As in CUDA, 0 forbids unrolling.
    pub fn by(count: u64) -> Self {
        u16::try_from(count.max(1)).map_or(Self::Fully, Self::By)
    }
}

/// A list of instructions that ends in a terminator.
#[derive(Clone, Debug, Default)]
pub struct Region {
    /// The parameters of a loop's or a function's body. Other regions have none.
    pub params: Values,
    pub insts: Vec<Inst>,
}

named! {
    /// The inlining that the source asks for.
    pub enum Inlining {
        Auto = "auto",
        Always = "inline",
        Never = "noinline",
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    /// The name for messages and listings. It need not be unique, nor valid in any language.
    pub name: String,
    pub results: Vec<Type>,
    pub body: Region,
    pub inlining: Inlining,
    pub pos: Pos,
    /// By value, its type, and its bits if it is a constant.
    values: Vec<(Type, Option<u64>)>,
    constants: FxHashMap<(Type, u64), Value>,
    /// The number of labels.
    labels: u32,
}

impl Function {
    /// Returns a function with no parameters, no results and an empty body.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            results: Vec::new(),
            body: Region::default(),
            inlining: Inlining::Auto,
            pos: Pos::default(),
            values: Vec::new(),
            constants: FxHashMap::default(),
            labels: 0,
        }
    }

    /// Returns whether the function is one that [`crate::builtins`] wrote.
    pub fn is_builtin(&self) -> bool {
        self.name.starts_with("builtin.")
    }

    /// Returns whether the function has no place in the user's source: it is built in, or from
    /// CUDA's device library.
    pub fn is_from_library(&self) -> bool {
        self.pos.line == 0
    }

    /// Returns whether the function loads or stores a pixel of any format.
    pub fn chooses_by_format(&self) -> bool {
        self.name.starts_with("builtin.image.") && self.inlining == Inlining::Never
    }

    /// Has a built-in function inlined that is otherwise kept out of line for its size.
    pub fn inline_if_builtin(&mut self) {
        if self.is_builtin() && self.inlining == Inlining::Never {
            self.inlining = Inlining::Always;
        }
    }

    pub fn params(&self) -> &[Value] {
        &self.body.params
    }

    /// Creates a value, which the caller must then define.
    pub fn new_value(&mut self, ty: Type) -> Value {
        self.values.push((ty, None));
        Value::new(self.values.len() - 1)
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// Returns the unique value for these bits, truncated to the type's width. The only valid
    /// constant pointer is null.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        *self.constants.entry((ty, bits)).or_insert_with(|| {
            self.values.push((ty, Some(bits)));
            Value::new(self.values.len() - 1)
        })
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].0
    }

    /// Returns the type that a load, a store or an atomic accesses.
    pub fn accessed_type(&self, inst: &Inst) -> Type {
        self.ty(inst.args.get(1).copied().unwrap_or_else(|| inst.result()))
    }

    /// Calls `visit` with the format of each float that the function takes, returns or computes
    /// with.
    pub fn visit_float_formats(&self, mut visit: impl FnMut(FloatFormat)) {
        let mut visit_type = |ty: Type| {
            if let Some(format) = ty.float_format() {
                visit(format);
            }
        };
        for ty in self.params().iter().map(|&param| self.ty(param)).chain(self.results.clone()) {
            visit_type(ty);
        }
        self.body.walk(&mut |inst| {
            for &value in inst.args.iter().chain(&inst.results) {
                visit_type(self.ty(value));
            }
        });
    }

    /// Returns the type of every value. Some of the values may no longer be in use.
    pub fn value_types(&self) -> impl Iterator<Item = Type> {
        self.values.iter().map(|&(ty, _)| ty)
    }

    /// Changes the type of a value that is not a constant.
    pub fn retype(&mut self, value: Value, ty: Type) {
        debug_assert!(self.as_constant(value).is_none());
        self.values[value.index()].0 = ty;
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.values[value.index()].1
    }

    /// Returns the size of a side table for values. Some of the values may no longer be in use.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Returns the size of a side table for labels.
    pub fn label_count(&self) -> usize {
        self.labels as usize
    }
}

impl Inst {
    pub fn new(op: Op, args: &[Value], results: &[Value], pos: Pos) -> Self {
        Self {
            op,
            args: Values::from_slice(args),
            results: Values::from_slice(results),
            regions: Vec::new(),
            unrolling: Unrolling::Auto,
            pos,
        }
    }

    /// Returns the first result.
    #[inline]
    pub fn result(&self) -> Value {
        self.results[0]
    }
}

impl Region {
    pub fn of(insts: Vec<Inst>) -> Self {
        Self { params: Values::new(), insts }
    }

    /// Visits every instruction in order, a construct before its contents.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        for inst in &self.insts {
            visit(inst);
            for region in &inst.regions {
                region.walk(visit);
            }
        }
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Inst)) {
        for inst in &mut self.insts {
            visit(inst);
            for region in &mut inst.regions {
                region.walk_mut(visit);
            }
        }
    }

    /// Returns how deeply the region's constructs nest.
    pub fn depth(&self) -> usize {
        self.insts
            .iter()
            .flat_map(|inst| &inst.regions)
            .map(|region| 1 + region.depth())
            .max()
            .unwrap_or(0)
    }

    /// Returns whether any instruction, at any depth, passes the test.
    pub fn any(&self, test: &mut impl FnMut(&Inst) -> bool) -> bool {
        self.insts
            .iter()
            .any(|inst| test(inst) || inst.regions.iter().any(|region| region.any(test)))
    }
}

/// A substitution of values. A value without an entry maps to itself.
#[derive(Default)]
pub struct ValueMap(Vec<Option<Value>>);

impl ValueMap {
    pub fn insert(&mut self, from: Value, to: Value) {
        if from.index() >= self.0.len() {
            self.0.resize(from.index() + 1, None);
        }
        self.0[from.index()] = Some(to);
    }

    #[inline]
    pub fn get(&self, value: Value) -> Value {
        self.0.get(value.index()).copied().flatten().unwrap_or(value)
    }

    #[inline]
    pub fn apply(&self, values: &mut [Value]) {
        for value in values {
            *value = self.get(*value);
        }
    }
}
