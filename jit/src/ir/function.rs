//! Functions: a tree of regions and instructions, beside a table of values.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Op, Pos, Type, handle, named};

handle! {
    /// A constant, a parameter or a result, within one function.
    Value
}

handle! {
    /// The name of one construct, within one function.
    Label
}

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    /// Empty but for constructs.
    pub regions: Vec<Region>,
    pub pos: Pos,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    /// Empty but for the body of a loop or function.
    pub params: Values,
    pub insts: Vec<Inst>,
}

named! {
    /// The source's wish.
    Inlining {
        Auto = "auto",
        Always = "inline",
        Never = "noinline",
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    /// For people; it need not be unique, nor valid in any language.
    pub name: String,
    pub results: Vec<Type>,
    pub body: Region,
    pub inlining: Inlining,
    pub pos: Pos,
    values: Vec<(Type, Option<u64>)>,
    constants: FxHashMap<(Type, u64), Value>,
    labels: u32,
}

impl Function {
    /// A function with no parameters, no results and, so far, no body.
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

    pub fn params(&self) -> &[Value] {
        &self.body.params
    }

    /// A value that the caller is about to define.
    pub fn new_value(&mut self, ty: Type) -> Value {
        self.values.push((ty, None));
        Value::new(self.values.len() - 1)
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// The one value for these bits, cut to the type's width. The only constant pointer is null.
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

    /// What a load, a store or an atomic moves.
    pub fn accessed_type(&self, inst: &Inst) -> Type {
        self.ty(inst.args.get(1).copied().unwrap_or_else(|| inst.result()))
    }

    /// Changes the type of a value that is no constant.
    pub fn retype(&mut self, value: Value, ty: Type) {
        debug_assert!(self.as_constant(value).is_none());
        self.values[value.index()].0 = ty;
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        self.values[value.index()].1
    }

    /// The size of a side table for values. Not all of them are still in use.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The size of a side table for labels.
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
            pos,
        }
    }

    /// The first result.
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

    /// How deep its constructs nest.
    pub fn depth(&self) -> usize {
        self.insts
            .iter()
            .flat_map(|inst| &inst.regions)
            .map(|region| 1 + region.depth())
            .max()
            .unwrap_or(0)
    }

    /// Whether any instruction, at any depth, passes the test.
    pub fn any(&self, test: &mut impl FnMut(&Inst) -> bool) -> bool {
        self.insts
            .iter()
            .any(|inst| test(inst) || inst.regions.iter().any(|region| region.any(test)))
    }
}

/// Replacements for values; any other stands for itself.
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
