//! Bindings and arrays, and the accesses to them.

use std::collections::{BTreeMap, BTreeSet};

use super::function::{Writer, name};
use super::{is_wide, type_name};
use crate::analysis::pointers::Root;
use crate::back::arrays::{Array, Arrays};
use crate::diagnostic::Diagnostic;
use crate::ir::{AtomicOp, FuncId, Inst, Module, Op, Order, Space, Type, Value};
use crate::layout::BINDING_SHIFT;

pub struct Storage {
    pub arrays: Arrays,
    /// For each binding, whether its words are atomic.
    bindings: BTreeMap<u32, bool>,
}

/// One array that an access may go to.
struct Place {
    variable: String,
    /// The offset within it.
    bytes: String,
    unit: Type,
    is_atomic: bool,
}

/// A value as one word, or as two.
pub fn to_words(ty: Type, value: &str) -> String {
    match ty {
        Type::F32 => format!("bitcast<u32>({value})"),
        Type::F64 => format!("bits_of_f64({value})"),
        _ => value.into(),
    }
}

pub fn from_words(ty: Type, words: &str) -> String {
    match ty {
        Type::F32 => format!("bitcast<f32>({words})"),
        Type::F64 => format!("bits_to_f64({words})"),
        _ => words.into(),
    }
}

fn is_atomic(array: &Array) -> bool {
    array.space == Space::Local && (array.has_narrow_stores || array.has_atomics) && array.element() == Type::I32
}

impl Storage {
    pub fn of(module: &Module) -> Self {
        let mut storage = Self { arrays: Arrays::of(module), bindings: BTreeMap::new() };
        let mut is_ordered = false;
        for function in &module.functions {
            function.body.walk(&mut |inst| match inst.op {
                Op::Binding(number) => _ = storage.bindings.insert(number, false),
                Op::Fence(fence) => is_ordered |= fence.global,
                Op::Atomic { order, .. } => is_ordered |= order != Order::Relaxed,
                _ => {}
            });
        }
        for (index, function) in module.functions.iter().enumerate() {
            function.body.walk(&mut |inst| {
                // WGSL has no fence. Atomic accesses at least keep their order in the code, and bypass private caches.
                let needs_atomics = match inst.op {
                    Op::Load(access) => access.volatile,
                    Op::Store(access) => access.volatile || is_ordered || function.accessed_type(inst).bytes() < 4,
                    Op::Atomic { .. } => true,
                    _ => false,
                };
                if needs_atomics && is_wide(function.ty(inst.args[0])) {
                    let bindings = storage.bindings_behind(FuncId::new(index), inst.args[0]);
                    storage.bindings.extend(bindings.into_iter().map(|number| (number, true)));
                }
            });
        }
        storage
    }

    fn bindings_behind(&self, function: FuncId, pointer: Value) -> BTreeSet<u32> {
        let pointers = self.arrays.pointers();
        let mut roots: Vec<_> = pointers.targets(function, pointer).iter().map(|target| target.0).collect();
        if roots.contains(&Root::Escaped) {
            // The program's data may hold pointers into itself.
            roots.extend(pointers.escaped().map(|target| target.0).chain([Root::Binding(0)]));
        }
        let number = |root| if let Root::Binding(number) = root { Some(number) } else { None };
        roots.into_iter().filter_map(number).filter(|number| self.bindings.contains_key(number)).collect()
    }

    /// Of all that lives outside functions.
    pub fn declarations(&self) -> String {
        let binding = |(number, &is_atomic): (&u32, &bool)| {
            let word = if is_atomic { "atomic<u32>" } else { "u32" };
            format!("@group(0) @binding({}) var<storage, read_write> memory{number}: array<{word}>;\n", number + 1)
        };
        let shared = self.arrays.accessed().filter(|(_, array)| array.owner().is_none());
        self.bindings.iter().map(binding).chain(shared.map(|array| declaration(array) + "\n")).collect()
    }

    pub fn own_arrays(&self, function: FuncId) -> impl Iterator<Item = String> {
        self.arrays.accessed().filter(move |(_, array)| array.owner() == Some(function)).map(declaration)
    }
}

fn declaration((number, array): (usize, &Array)) -> String {
    let space = match (array.space, array.owner()) {
        (Space::Local, _) => "<workgroup>",
        (_, None) => "<private>",
        _ => "",
    };
    let (element, size) =
        (if is_atomic(array) { "atomic<u32>" } else { type_name(array.element()) }, array.element().bytes());
    let fixed = array.bytes.max(u64::from(!array.is_dynamic)) + u64::from(size) - 1;
    let length = if array.is_dynamic {
        format!("({fixed} + dynamic_bytes) / {size}")
    } else {
        (fixed / u64::from(size)).to_string()
    };
    format!("var{space} array{number}: array<{element}, {length}>;")
}

impl Place {
    /// The unit that holds the first byte, or one after it.
    fn unit(&self, further: u32) -> String {
        let step = if further == 0 { String::new() } else { format!(" + {further}u") };
        format!("{}[({} >> {}u){step}]", self.variable, self.bytes, self.unit.bytes().ilog2())
    }

    fn load_unit(&self, further: u32) -> String {
        if self.is_atomic { format!("atomicLoad(&{})", self.unit(further)) } else { self.unit(further) }
    }

    fn store_unit(&self, further: u32, value: &str) -> String {
        let unit = self.unit(further);
        if self.is_atomic { format!("atomicStore(&{unit}, {value});") } else { format!("{unit} = {value};") }
    }

    /// Where in its word a narrow value starts.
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
        let (words, unit, shift) = (to_words(ty, value), self.unit(0), self.shift());
        let others = format!("~({:#x}u << {shift})", ty.mask());
        match ty.bytes() {
            _ if ty == self.unit => self.store_unit(0, value),
            // Only bits that change are cleared, so that setting a flag again never hides it.
            ..4 if self.is_atomic => {
                format!("atomicAnd(&{unit}, {others} | ({value} << {shift})); atomicOr(&{unit}, {value} << {shift});")
            }
            ..4 => self.store_unit(0, &format!("({unit} & {others}) | ({value} << {shift})")),
            bytes if bytes == self.unit.bytes() => self.store_unit(0, &words),
            _ => self.store_unit(0, &format!("{words}.x")) + " " + &self.store_unit(1, &format!("{words}.y")),
        }
    }

    /// Statements that leave the value before in the variable `result`.
    fn atomic(&self, op: AtomicOp, operands: &[String], result: &str) -> String {
        let word = format!("&{}", self.unit(0));
        let exchange =
            |expected: &str, new: &str| format!("let outcome = atomicCompareExchangeWeak({word}, {expected}, {new});");
        let function = match op {
            AtomicOp::Load => return format!("{result} = {};", self.load_unit(0)),
            AtomicOp::Store => return self.store_unit(0, &operands[0]),
            AtomicOp::CompareExchange => {
                let (exchange, expected) = (exchange(&operands[0], &operands[1]), &operands[0]);
                return format!(
                    "loop {{ {exchange} {result} = outcome.old_value; if outcome.exchanged | ({result} != {expected}) {{ break; }} }}"
                );
            }
            // The words are unsigned.
            AtomicOp::SMin | AtomicOp::SMax => {
                let new =
                    format!("bitcast<u32>({}(bitcast<i32>({result}), bitcast<i32>({})))", &op.name()[1..], operands[0]);
                return format!(
                    "loop {{ {result} = {}; {} if outcome.exchanged {{ break; }} }}",
                    self.load_unit(0),
                    exchange(result, &new)
                );
            }
            AtomicOp::Exchange => "Exchange",
            AtomicOp::Add => "Add",
            AtomicOp::And => "And",
            AtomicOp::Or => "Or",
            AtomicOp::Xor => "Xor",
            AtomicOp::UMin => "Min",
            AtomicOp::UMax => "Max",
        };
        format!("{result} = atomic{function}({word}, {});", operands[0])
    }
}

impl Writer<'_> {
    pub fn memory(&mut self, inst: &Inst) -> Result<(), Diagnostic> {
        if let Op::Barrier(fence) = inst.op {
            self.line(if fence.global { "storageBarrier(); workgroupBarrier();" } else { "workgroupBarrier();" });
        }
        let Some(&pointer) = inst.args.first() else { return Ok(()) };
        let (ty, places) = (self.function.accessed_type(inst), self.places(pointer));
        let operands: Vec<_> = inst.args[1..].iter().copied().map(name).collect();
        let result = inst.results.first().map(|result| format!("next{}", result.0)).unwrap_or_default();
        let statement = |place: &Place| match inst.op {
            Op::Atomic { op, .. } => place.atomic(op, &operands, &result),
            Op::Load(_) => format!("{result} = {};", place.load(ty)),
            _ => place.store(ty, &operands[0]),
        };
        match (&inst.op, &places[..]) {
            (Op::Atomic { .. }, _) if ty == Type::I64 => return Err(self.refuse(inst, "WGSL has no 64-bit atomics")),
            (Op::Load(_), [(_, only)]) => self.define(inst.result(), &only.load(ty)),
            _ => {
                self.declare(&inst.results);
                if let [tested @ .., (_, last)] = &places[..] {
                    let is_in =
                        |number: u32| format!("({}.y >> {}u) == {}u", name(pointer), BINDING_SHIFT - 32, number + 1);
                    let arms: String = tested
                        .iter()
                        .map(|(number, place)| format!("if {} {{ {} }} else ", is_in(*number), statement(place)))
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
        Ok(())
    }

    /// Each with its binding's number. A pointer that can only be null has none.
    fn places(&self, pointer: Value) -> Vec<(u32, Place)> {
        let storage = self.storage;
        if is_wide(self.function.ty(pointer)) {
            let place = |number: u32| {
                let (variable, bytes) = (format!("memory{number}"), format!("{}.x", name(pointer)));
                (number, Place { variable, bytes, unit: Type::I32, is_atomic: storage.bindings[&number] })
            };
            return storage.bindings_behind(self.id, pointer).into_iter().map(place).collect();
        }
        let place = |number: usize| {
            let array = storage.arrays.get(number);
            let bytes = if array.base == 0 { name(pointer) } else { format!("({} - {}u)", name(pointer), array.base) };
            (0, Place { variable: format!("array{number}"), bytes, unit: array.element(), is_atomic: is_atomic(array) })
        };
        storage.arrays.behind(self.id, pointer).map(place).into_iter().collect()
    }
}
