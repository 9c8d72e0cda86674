//! Declares bindings and arrays, and writes the accesses to them.

use std::collections::{BTreeMap, BTreeSet};

use petrary_target::layout::BINDING_SHIFT;

use super::function::{WgslWriter, name};
use super::order::{self, OrderedSpaces};
use super::{is_wide, type_name};
use crate::analysis::pointers::Root;
use crate::back::arrays::{FloatAtomicUses, TypedArray, TypedArrays};
use crate::ir::{AtomicOp, FloatFormat, FuncId, Inst, MemoryOrder, Module, Op, Space, Type, Value};

pub struct WgslMemory {
    pub arrays: TypedArrays,
    /// For each binding, whether its words are atomic.
    bindings: BTreeMap<u32, bool>,
    /// The bindings whose words are atomic floats.
    float_bindings: BTreeSet<u32>,
    ordered: OrderedSpaces,
}

/// One array that an access may go to.
struct WgslLocation {
    variable: String,
    /// The expression for the byte offset within the array.
    bytes: String,
    unit: Type,
    is_atomic: bool,
    /// Whether accesses to the array are kept in [`order`].
    is_ordered: bool,
}

/// Returns the expression for a value's bits, as one word or two.
pub fn to_words(ty: Type, value: &str) -> String {
    match ty.float_format() {
        Some(FloatFormat::F16 | FloatFormat::BF16) => crate::back::narrow_floats_are_widened(),
        Some(FloatFormat::F32) => format!("bitcast<u32>({value})"),
        Some(FloatFormat::F64) => format!("bits_of_f64({value})"),
        None => value.into(),
    }
}

pub fn from_words(ty: Type, words: &str) -> String {
    match ty.float_format() {
        Some(FloatFormat::F16 | FloatFormat::BF16) => crate::back::narrow_floats_are_widened(),
        Some(FloatFormat::F32) => format!("bitcast<f32>({words})"),
        Some(FloatFormat::F64) => format!("bits_to_f64({words})"),
        None => words.into(),
    }
}

impl WgslMemory {
    pub fn of(module: &Module) -> Self {
        let mut arrays = TypedArrays::of(module);
        let ordered = OrderedSpaces::of(module);
        arrays.make_atomic(|array| {
            ordered.local || array.has_volatile_accesses || array.has_narrow_stores()
        });
        let mut storage =
            Self { arrays, bindings: BTreeMap::new(), float_bindings: BTreeSet::new(), ordered };
        for function in &module.functions {
            function.body.walk(&mut |inst| {
                if let Op::Binding(number) = inst.op {
                    storage.bindings.insert(number, false);
                }
            });
        }
        let mut has_float_atomics = false;
        for (index, function) in module.functions.iter().enumerate() {
            function.body.walk(&mut |inst| {
                let needs_atomics = match inst.op {
                    Op::Load(access) => access.volatile,
                    Op::Store(access) => {
                        access.volatile
                            || ordered.global
                            || function.accessed_type(inst).bytes() < 4
                    }
                    Op::Atomic { .. } => true,
                    _ => false,
                };
                has_float_atomics |= matches!(inst.op, Op::Atomic { op: AtomicOp::FAdd, .. });
                if needs_atomics && is_wide(function.ty(inst.args[0])) {
                    let bindings = storage.bindings_of(FuncId::new(index), inst.args[0]);
                    storage.bindings.extend(bindings.into_iter().map(|number| (number, true)));
                }
            });
        }
        // Keeping accesses in order takes integer atomics.
        if has_float_atomics && !ordered.global {
            storage.float_bindings = storage.find_float_bindings(module);
        }
        storage
    }

    /// Returns the bindings that have atomics on floats, and hold nothing but floats.
    fn find_float_bindings(&self, module: &Module) -> BTreeSet<u32> {
        let mut all = BTreeMap::<u32, FloatAtomicUses>::new();
        for (index, function) in module.functions.iter().enumerate() {
            function.body.walk(&mut |inst| {
                if inst.op.properties().memory.is_empty() || !is_wide(function.ty(inst.args[0])) {
                    return;
                }
                let bindings = self.bindings_of(FuncId::new(index), inst.args[0]);
                for &number in &bindings {
                    let uses = all.entry(number).or_default();
                    uses.note(&inst.op, function.accessed_type(inst));
                    // One of the other bindings may need this atomic to be on integers.
                    if bindings.len() > 1 && matches!(inst.op, Op::Atomic { .. }) {
                        uses.forbid();
                    }
                }
            });
        }
        all.retain(|_, uses| uses.element().is_some());
        all.into_keys().collect()
    }

    /// Returns whether a global pointer can only point into bindings of atomic floats.
    pub fn points_to_floats(&self, function: FuncId, pointer: Value) -> bool {
        self.bindings_of(function, pointer).is_subset(&self.float_bindings)
    }

    fn unit_of(&self, binding: u32) -> Type {
        if self.float_bindings.contains(&binding) { Type::F32 } else { Type::I32 }
    }

    fn bindings_of(&self, function: FuncId, pointer: Value) -> BTreeSet<u32> {
        let pointers = self.arrays.pointers();
        let mut roots: Vec<_> =
            pointers.targets(function, pointer).iter().map(|target| target.0).collect();
        if roots.contains(&Root::Escaped) {
            // The program's data may hold pointers into itself.
            roots.extend(pointers.escaped().map(|target| target.0).chain([Root::Binding(0)]));
        }
        let number = |root| if let Root::Binding(number) = root { Some(number) } else { None };
        roots
            .into_iter()
            .filter_map(number)
            .filter(|number| self.bindings.contains_key(number))
            .collect()
    }

    /// Returns the declarations of all memory outside functions.
    pub fn declarations(&self) -> String {
        let binding = |(number, &is_atomic): (&u32, &bool)| {
            let unit = type_name(self.unit_of(*number));
            let word = if is_atomic { format!("atomic<{unit}>") } else { unit.into() };
            format!(
                "@group(0) @binding({}) var<storage, read_write> memory{number}: array<{word}>;\n",
                number + 1
            )
        };
        let shared = self.arrays.accessed().filter(|(_, array)| array.owner().is_none());
        let order = self.ordered.any().then(|| order::DECLARATIONS.into());
        self.bindings
            .iter()
            .map(binding)
            .chain(shared.map(|array| declaration(array) + "\n"))
            .chain(order)
            .collect()
    }

    /// Returns the statements of a barrier. Other work-items may pass on what this one did before
    /// it, so its ordered accesses must have completed. The branch, which is never taken, waits for
    /// them.
    fn barrier(&self, orders_global: bool) -> String {
        let written =
            self.bindings.iter().find(|&(_, &is_atomic)| is_atomic && self.ordered.global);
        let wait = written.map(|(number, _)| {
            format!("{} if delay != 0u {{ atomicOr(&memory{number}[0], delay); }} ", order::FENCE)
        });
        let storage = if orders_global || wait.is_some() { "storageBarrier(); " } else { "" };
        format!("{}{storage}workgroupBarrier();", wait.unwrap_or_default())
    }

    pub fn own_arrays(&self, function: FuncId) -> impl Iterator<Item = String> {
        self.arrays
            .accessed()
            .filter(move |(_, array)| array.owner() == Some(function))
            .map(declaration)
    }
}

fn declaration((number, array): (usize, &TypedArray)) -> String {
    let space = match (array.space, array.owner()) {
        (Space::Local, _) => "<workgroup>",
        (_, None) => "<private>",
        _ => "",
    };
    let element = if array.has_atomics { "atomic<u32>" } else { type_name(array.element()) };
    let size = array.element().bytes();
    let fixed = array.bytes.max(u64::from(!array.is_dynamic)) + u64::from(size) - 1;
    let length = if array.is_dynamic {
        format!("({fixed} + dynamic_bytes) / {size}")
    } else {
        (fixed / u64::from(size)).to_string()
    };
    format!("var{space} array{number}: array<{element}, {length}>;")
}

impl WgslLocation {
    /// Returns the element that holds the first byte, or the one `further` elements after it.
    fn unit(&self, further: u32) -> String {
        let step = if further == 0 { String::new() } else { format!(" + {further}u") };
        let delay = if self.is_ordered { " + delay" } else { "" };
        format!(
            "{}[({} >> {}u){step}{delay}]",
            self.variable,
            self.bytes,
            self.unit.bytes().ilog2()
        )
    }

    /// Wraps an atomic's result so that fences can wait for it.
    fn noted(&self, result: String) -> String {
        if self.is_ordered { format!("noted({result})") } else { result }
    }

    fn load_unit(&self, further: u32) -> String {
        if self.is_atomic {
            self.noted(format!("atomicLoad(&{})", self.unit(further)))
        } else {
            self.unit(further)
        }
    }

    fn store_unit(&self, further: u32, value: &str) -> String {
        let unit = self.unit(further);
        match (self.is_atomic, self.is_ordered) {
            (_, true) => format!("noted(atomicExchange(&{unit}, {value}));"),
            (true, _) => format!("atomicStore(&{unit}, {value});"),
            _ => format!("{unit} = {value};"),
        }
    }

    /// Returns the bit at which a narrow value starts in its word.
    fn shift(&self) -> String {
        format!("(({} & 3u) * 8u)", self.bytes)
    }

    fn load(&self, ty: Type) -> String {
        match ty.bytes() {
            _ if ty == self.unit => self.load_unit(0),
            ..4 => format!("({} >> {}) & {:#x}u", self.load_unit(0), self.shift(), ty.mask()),
            bytes if bytes == self.unit.bytes() => from_words(ty, &self.load_unit(0)),
            _ => from_words(ty, &format!("vec2u({}, {})", self.load_unit(0), self.load_unit(1))),
        }
    }

    fn store(&self, ty: Type, value: &str) -> String {
        let words = to_words(ty, value);
        let unit = self.unit(0);
        let shift = self.shift();
        let others = format!("~({:#x}u << {shift})", ty.mask());
        match ty.bytes() {
            _ if ty == self.unit => self.store_unit(0, value),
            // Only the bits that change are cleared, so that setting a flag again never hides it.
            ..4 if self.is_atomic => {
                let set = self.noted(format!("atomicOr(&{unit}, {value} << {shift})"));
                format!("atomicAnd(&{unit}, {others} | ({value} << {shift})); {set};")
            }
            ..4 => self.store_unit(0, &format!("({unit} & {others}) | ({value} << {shift})")),
            bytes if bytes == self.unit.bytes() => self.store_unit(0, &words),
            _ => {
                self.store_unit(0, &format!("{words}.x"))
                    + " "
                    + &self.store_unit(1, &format!("{words}.y"))
            }
        }
    }

    /// Returns the statements of an atomic, which leave the previous value in the variable
    /// `result`.
    fn atomic(&self, op: AtomicOp, operands: &[String], result: &str) -> String {
        let word = format!("&{}", self.unit(0));
        let exchange = |expected: &str, new: &str| {
            let before = self.noted("outcome.old_value".into());
            format!(
                "let outcome = atomicCompareExchangeWeak({word}, {expected}, {new}); {result} = \
                 {before};"
            )
        };
        let function = match op {
            // These take and give the bits of a float.
            AtomicOp::Load | AtomicOp::Store | AtomicOp::Exchange if self.unit == Type::F32 => {
                let float = operands.first().map(|bits| from_words(Type::F32, bits));
                let before = match float {
                    Some(float) if op == AtomicOp::Store => return self.store_unit(0, &float),
                    Some(float) => format!("atomicExchange({word}, {float})"),
                    None => self.load_unit(0),
                };
                return format!("{result} = {};", to_words(Type::F32, &before));
            }
            AtomicOp::Load => return format!("{result} = {};", self.load_unit(0)),
            AtomicOp::Store => return self.store_unit(0, &operands[0]),
            AtomicOp::CompareExchange => {
                let exchange = exchange(&operands[0], &operands[1]);
                let expected = &operands[0];
                return format!(
                    "loop {{ {exchange} if outcome.exchanged | ({result} != {expected}) {{ break; \
                     }} }}"
                );
            }
            // The words are unsigned, so a signed minimum or maximum needs a loop.
            AtomicOp::SMin | AtomicOp::SMax => {
                let new = format!(
                    "bitcast<u32>({}(bitcast<i32>({result}), bitcast<i32>({})))",
                    &op.name()[1..],
                    operands[0]
                );
                return format!(
                    "{result} = {}; loop {{ {} if outcome.exchanged {{ break; }} }}",
                    self.load_unit(0),
                    exchange(result, &new)
                );
            }
            AtomicOp::Exchange => "Exchange",
            AtomicOp::Add | AtomicOp::FAdd => "Add",
            AtomicOp::And => "And",
            AtomicOp::Or => "Or",
            AtomicOp::Xor => "Xor",
            AtomicOp::UMin => "Min",
            AtomicOp::UMax => "Max",
            AtomicOp::FMin | AtomicOp::FMax => {
                unreachable!("`{op}` has been expanded")
            }
        };
        format!("{result} = {};", self.noted(format!("atomic{function}({word}, {})", operands[0])))
    }
}

impl WgslWriter<'_> {
    pub fn memory(&mut self, inst: &Inst) {
        match inst.op {
            Op::Barrier(fence) => self.line(&self.storage.barrier(fence.global)),
            Op::Fence(_) => self.fence(),
            Op::Atomic { order, .. } if order != MemoryOrder::Relaxed => {
                self.fence();
                self.access(inst);
                self.fence();
            }
            _ => self.access(inst),
        }
    }

    fn fence(&mut self) {
        if self.storage.ordered.any() {
            self.line(order::FENCE);
        }
    }

    fn access(&mut self, inst: &Inst) {
        let pointer = inst.args[0];
        let ty = self.function.accessed_type(inst);
        let locations = self.locations(pointer);
        let operands: Vec<_> = inst.args[1..].iter().copied().map(name).collect();
        let result =
            inst.results.first().map(|result| format!("next{}", result.0)).unwrap_or_default();
        let statement = |location: &WgslLocation| match inst.op {
            Op::Atomic { op, .. } => location.atomic(op, &operands, &result),
            Op::Load(_) => format!("{result} = {};", location.load(ty)),
            _ => location.store(ty, &operands[0]),
        };
        match (&inst.op, &locations[..]) {
            (Op::Load(_), [(_, only)]) => self.define(inst.result(), &only.load(ty)),
            _ => {
                self.declare(&inst.results);
                if let [tested @ .., (_, last)] = &locations[..] {
                    let is_in = |number: u32| {
                        format!(
                            "({}.y >> {}u) == {}u",
                            name(pointer),
                            BINDING_SHIFT - 32,
                            number + 1
                        )
                    };
                    let arms: String = tested
                        .iter()
                        .map(|(number, location)| {
                            format!("if {} {{ {} }} else ", is_in(*number), statement(location))
                        })
                        .collect();
                    self.line(&if arms.is_empty() {
                        statement(last)
                    } else {
                        format!("{arms}{{ {} }}", statement(last))
                    });
                }
                self.receive(&inst.results);
            }
        }
    }

    /// Returns the locations that a pointer may point to, each with its binding's number. A pointer
    /// that can only be null has none.
    fn locations(&self, pointer: Value) -> Vec<(u32, WgslLocation)> {
        let storage = self.storage;
        if is_wide(self.function.ty(pointer)) {
            let location = |number: u32| {
                let variable = format!("memory{number}");
                let bytes = format!("{}.x", name(pointer));
                let is_atomic = storage.bindings[&number];
                let is_ordered = is_atomic && storage.ordered.global;
                let unit = storage.unit_of(number);
                (number, WgslLocation { variable, bytes, unit, is_atomic, is_ordered })
            };
            return storage.bindings_of(self.id, pointer).into_iter().map(location).collect();
        }
        let location = |number: usize| {
            let array = storage.arrays.get(number);
            let bytes = if array.base == 0 {
                name(pointer)
            } else {
                format!("({} - {}u)", name(pointer), array.base)
            };
            let is_atomic = array.has_atomics;
            let is_ordered = array.has_atomics && storage.ordered.local;
            (
                0,
                WgslLocation {
                    variable: format!("array{number}"),
                    bytes,
                    unit: array.element(),
                    is_atomic,
                    is_ordered,
                },
            )
        };
        storage.arrays.array_of(self.id, pointer).map(location).into_iter().collect()
    }
}
