//! Represents local and private memory as typed arrays, for targets that have no pointers to it.
//!
//! Objects share an array if any one pointer may point into more than one of them, so each access
//! knows its array. An array's elements have the type of all its accesses if those agree, and are
//! words otherwise. Words have 64 bits if an atomic needs that. An array with atomics on floats may
//! consist of floats although other atomics load, store or exchange their bits.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::analysis::pointers::{PointerTarget, Pointers, Root};
use crate::ir::{AtomicOp, Conversion, FuncId, Inst, Module, Op, Space, Type, Value, VarId};

/// Arrays' bases are multiples of this, which preserves the alignment of any object.
const BASE_ALIGN: u64 = 1 << 16;

#[derive(Clone)]
pub struct TypedArray {
    pub space: Space,
    /// The pointer to the first byte. It is zero, unless pointers into the array are compared or
    /// converted to integers.
    pub base: u32,
    pub has_atomics: bool,
    pub has_volatile_accesses: bool,
    /// The size, without the dynamic local memory that follows if `is_dynamic` is set.
    pub bytes: u64,
    pub is_dynamic: bool,
    element: Option<Type>,
    narrowest_store: Option<u32>,
    has_long_atomics: bool,
    float_atomics: FloatAtomicUses,
    /// Whether pointers into the array are compared or converted to integers.
    is_observed: bool,
    users: ArrayUsers,
}

#[derive(Clone, Copy, PartialEq)]
enum ArrayUsers {
    None,
    One(FuncId),
    Several,
}

/// Whether some memory has atomics on floats, and whether all its accesses would suit floats.
#[derive(Clone, Copy, Default)]
pub struct FloatAtomicUses {
    has_any: bool,
    float: Option<Type>,
    has_other_types: bool,
}

impl FloatAtomicUses {
    /// Records an access to a value of this type.
    pub fn note(&mut self, op: &Op, ty: Type) {
        let as_float = match (op, ty) {
            (Op::Atomic { op: AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange, .. }, _) => {
                if ty == Type::I64 {
                    Type::F64
                } else {
                    Type::F32
                }
            }
            _ => ty,
        };
        self.has_any |= matches!(op, Op::Atomic { .. }) && ty.is_float();
        self.has_other_types |= *self.float.get_or_insert(as_float) != as_float;
    }

    /// Records a use that rules floats out.
    pub fn forbid(&mut self) {
        self.has_other_types = true;
    }

    /// Returns the float type that the memory must and can have.
    pub fn element(self) -> Option<Type> {
        if self.has_any && !self.has_other_types { self.float } else { None }
    }
}

pub struct TypedArrays {
    pointers: Pointers,
    targets: IndexSet<PointerTarget, FxBuildHasher>,
    /// A union-find forest: for each target, another that shares its array, or itself.
    leaders: Vec<usize>,
    /// The arrays, by the index of their leader.
    arrays: Vec<TypedArray>,
    offsets: FxHashMap<Root, u64>,
}

fn in_array(ty: Type) -> bool {
    matches!(ty, Type::Ptr(Space::Local | Space::Private))
}

impl TypedArrays {
    pub fn of(module: &Module) -> Self {
        let mut all = Self {
            pointers: Pointers::of(module),
            targets: IndexSet::default(),
            leaders: Vec::new(),
            arrays: Vec::new(),
            offsets: FxHashMap::default(),
        };
        each_inst(module, |id, inst| {
            for &pointer in inst
                .args
                .iter()
                .chain(&inst.results)
                .filter(|&&value| in_array(module[id].ty(value)))
            {
                all.unite(id, pointer);
            }
        });
        for index in 0..all.leaders.len() {
            all.leaders[index] = all.leader(index);
        }
        each_inst(module, |id, inst| all.note(module, id, inst));
        for (index, variable) in module.variables.iter().enumerate() {
            let root = (Root::Variable(VarId::new(index)), Space::Local);
            if let Some(size) = variable.size {
                all.place(root, size, variable.align);
            }
        }
        for (index, variable) in
            module.variables.iter().enumerate().filter(|(_, variable)| variable.size.is_none())
        {
            let root = (Root::Variable(VarId::new(index)), Space::Local);
            all.place(root, 0, variable.align);
            if let Some(array) = all.index_of(root) {
                all.arrays[array].is_dynamic = true;
            }
        }
        all.choose_bases();
        all
    }

    /// Puts all objects that a pointer may point into in one array.
    fn unite(&mut self, function: FuncId, pointer: Value) {
        let own = self.pointers.targets(function, pointer);
        let mut targets: smallvec::SmallVec<[PointerTarget; 4]> = own.into();
        if let Some(&escaped) = own.iter().find(|target| target.0 == Root::Escaped)
            && !self.targets.contains(&escaped)
        {
            targets.extend(self.pointers.escaped().filter(|target| target.1 == escaped.1));
        }
        let mut first = None;
        for target in targets {
            let (index, is_new) = self.targets.insert_full(target);
            if is_new {
                self.leaders.push(index);
                self.arrays.push(TypedArray::new(target.1));
            }
            let leader = self.leader(index);
            self.leaders[leader] = *first.get_or_insert(leader);
            self.leaders[index] = self.leaders[leader];
        }
    }

    fn leader(&self, mut index: usize) -> usize {
        while self.leaders[index] != index {
            index = self.leaders[index];
        }
        index
    }

    fn index_of(&self, target: PointerTarget) -> Option<usize> {
        self.targets.get_index_of(&target).map(|index| self.leaders[index])
    }

    /// Returns the number of a pointer's array, or `None` if the pointer can only be null.
    pub fn array_of(&self, function: FuncId, pointer: Value) -> Option<usize> {
        self.index_of(*self.pointers.targets(function, pointer).first()?)
    }

    fn note(&mut self, module: &Module, id: FuncId, inst: &Inst) {
        let function = &module[id];
        match inst.op {
            Op::Slot { size, align } => {
                self.place((Root::Slot(id, inst.result()), Space::Private), size.max(1), align);
                if let Some(index) = self.array_of(id, inst.result()) {
                    self.arrays[index].add_user(id);
                }
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic { .. }
                if let Some(index) = self.array_of(id, inst.args[0]) =>
            {
                let array = &mut self.arrays[index];
                let ty = function.accessed_type(inst);
                if inst.results.is_empty() {
                    array.narrowest_store =
                        Some(array.narrowest_store.unwrap_or(8).min(ty.bytes()));
                }
                match inst.op {
                    Op::Load(access) | Op::Store(access) => {
                        array.has_volatile_accesses |= access.volatile
                    }
                    _ => {
                        array.has_atomics = true;
                        array.has_long_atomics |= ty == Type::I64;
                    }
                }
                array.float_atomics.note(&inst.op, ty);
                array.element = Some(match array.element.unwrap_or(ty) {
                    other if other == ty && ty.bytes() >= 4 => ty,
                    other if other.bytes() == 8 && ty.bytes() == 8 => Type::I64,
                    _ => Type::I32,
                });
                array.add_user(id);
            }
            Op::Compare(_) | Op::Convert(Conversion::PtrToInt) => {
                for &pointer in &inst.args {
                    if let Some(index) = self.array_of(id, pointer) {
                        self.arrays[index].is_observed = true;
                    }
                }
            }
            _ => {}
        }
    }

    fn place(&mut self, target: PointerTarget, size: u64, align: u32) {
        if let Some(index) = self.index_of(target) {
            let offset = self.arrays[index].bytes.next_multiple_of(align.into());
            self.arrays[index].bytes = offset + size;
            self.offsets.insert(target.0, offset);
        }
    }

    /// Gives the arrays whose addresses are observed bases that differ from each other and from
    /// null.
    fn choose_bases(&mut self) {
        let mut observed: Vec<_> =
            self.arrays.iter_mut().filter(|array| array.is_observed).collect();
        observed.sort_by_key(|array| array.is_dynamic);
        let mut base = BASE_ALIGN;
        for array in observed {
            array.base = base as u32;
            base = (base + array.bytes + 1).next_multiple_of(BASE_ALIGN);
        }
    }

    /// Returns the pointer to an object.
    pub fn address(&self, root: Root, space: Space) -> u32 {
        self.index_of((root, space))
            .map_or(0, |index| self.arrays[index].base + self.offsets[&root] as u32)
    }

    pub fn get(&self, index: usize) -> &TypedArray {
        &self.arrays[index]
    }

    /// Returns the arrays that are accessed and so need a declaration, with their numbers.
    pub fn accessed(&self) -> impl Iterator<Item = (usize, &TypedArray)> {
        self.arrays.iter().enumerate().filter(|(_, array)| array.element.is_some())
    }

    /// Gives the chosen local arrays atomic words as their elements.
    pub fn make_atomic(&mut self, is_chosen: impl Fn(&TypedArray) -> bool) {
        for array in
            self.arrays.iter_mut().filter(|array| array.space == Space::Local && is_chosen(array))
        {
            array.has_atomics = true;
            array.element = array.element.and(Some(Type::I32));
        }
    }

    pub fn pointers(&self) -> &Pointers {
        &self.pointers
    }
}

fn each_inst(module: &Module, mut visit: impl FnMut(FuncId, &Inst)) {
    for (index, function) in module.functions.iter().enumerate() {
        function.body.walk(&mut |inst| visit(FuncId::new(index), inst));
    }
}

impl TypedArray {
    fn new(space: Space) -> Self {
        Self {
            space,
            base: 0,
            has_atomics: false,
            has_volatile_accesses: false,
            bytes: 0,
            is_dynamic: false,
            element: None,
            narrowest_store: None,
            has_long_atomics: false,
            float_atomics: FloatAtomicUses::default(),
            is_observed: false,
            users: ArrayUsers::None,
        }
    }

    /// Records a function that owns or accesses part of the array.
    fn add_user(&mut self, function: FuncId) {
        let is_alone = self.users == ArrayUsers::None || self.users == ArrayUsers::One(function);
        self.users = if is_alone { ArrayUsers::One(function) } else { ArrayUsers::Several };
    }

    pub fn element(&self) -> Type {
        match self.float_atomics.element() {
            Some(float) => float,
            None if self.has_long_atomics => Type::I64,
            None => self.element.unwrap_or(Type::I32),
        }
    }

    /// Returns whether any store writes only part of an element.
    pub fn has_narrow_stores(&self) -> bool {
        self.narrowest_store.is_some_and(|bytes| bytes < self.element().bytes())
    }

    /// Returns the function that can declare the array, if it is private and no other function uses
    /// it.
    pub fn owner(&self) -> Option<FuncId> {
        if let (Space::Private, ArrayUsers::One(function)) = (self.space, self.users) {
            Some(function)
        } else {
            None
        }
    }
}
