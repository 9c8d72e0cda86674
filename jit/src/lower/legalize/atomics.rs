//! Expands the atomics that a target has no instruction for into loops of compare-and-swap: those
//! on floats, and those on 16 bits.

use petrary_target::target::TargetSpec;

use crate::ir::{
    AtomicOp, Binary, Builder, Compare, Function, Inst, MemoryOrder, MemoryScope, Module, Op, Type,
    Value, Values,
};
use crate::lower::private_atomics::updated_value;

/// The width of the narrowest atomic that every target has.
const WORD_BYTES: u32 = 4;

/// An atomic instruction, with its operands.
struct AtomicAccess<'a> {
    op: AtomicOp,
    order: MemoryOrder,
    scope: MemoryScope,
    ty: Type,
    pointer: Value,
    operands: &'a [Value],
}

impl<'a> AtomicAccess<'a> {
    fn of(function: &Function, inst: &'a Inst) -> Option<Self> {
        let Op::Atomic { op, order, scope } = inst.op else { return None };
        let ty = function.accessed_type(inst);
        Some(Self { op, order, scope, ty, pointer: inst.args[0], operands: &inst.args[1..] })
    }

    fn is_missing_from(&self, _target: &TargetSpec) -> bool {
        self.ty.is_float() || self.ty == Type::I16
    }
}

pub fn expand_atomics(module: &mut Module, target: &TargetSpec) {
    let mut has_narrow_atomics = false;
    for function in &mut module.functions {
        let mut is_missing = |inst: &Inst| {
            AtomicAccess::of(function, inst).is_some_and(|access| access.is_missing_from(target))
        };
        if !function.body.any(&mut is_missing) {
            continue;
        }
        Builder::rewrite(function, &mut |b, inst| {
            let access = AtomicAccess::of(&b.function, inst)?;
            if !access.is_missing_from(target) {
                return None;
            }
            has_narrow_atomics |= access.ty.bytes() < WORD_BYTES;
            let before = swap_until_unchanged(b, &access);
            Some(inst.results.iter().map(|_| before).collect::<Values>())
        });
    }
    if has_narrow_atomics {
        pad_variables(module);
    }
}

/// Makes every local variable consist of whole words. Buffers do already.
fn pad_variables(module: &mut Module) {
    for variable in &mut module.variables {
        variable.align = variable.align.max(WORD_BYTES);
        variable.size = variable.size.map(|size| size.next_multiple_of(WORD_BYTES.into()));
    }
}

/// The aligned word that holds an atomic's value.
struct EnclosingWord {
    pointer: Value,
    ty: Type,
    /// The bit at which the value starts, if it is narrower than the word.
    shift: Option<Value>,
}

impl EnclosingWord {
    fn of(b: &mut Builder, access: &AtomicAccess<'_>) -> Self {
        if access.ty.bytes() >= WORD_BYTES {
            return Self { pointer: access.pointer, ty: access.ty.as_int(), shift: None };
        }
        let address = b.reinterpret(access.pointer, Type::I64);
        let bytes = b.binary_imm(Binary::And, address, (WORD_BYTES - 1).into());
        let zero = b.int(Type::I64, 0);
        let back = b.binary(Binary::Sub, zero, bytes);
        let pointer = b.offset(access.pointer, back);
        let bytes = b.resize(bytes, Type::I32, false);
        Self { pointer, ty: Type::I32, shift: Some(b.binary_imm(Binary::Shl, bytes, 3)) }
    }

    /// Returns the value of type `ty` that a word holds.
    fn extract(&self, b: &mut Builder, word: Value, ty: Type) -> Value {
        let shifted = self.shift.map_or(word, |shift| b.binary(Binary::UShr, word, shift));
        let bits = b.resize(shifted, ty.as_int(), false);
        b.reinterpret(bits, ty)
    }

    /// Returns a word in which `value` has replaced the one that it held.
    fn insert(&self, b: &mut Builder, word: Value, value: Value) -> Value {
        let ty = b.ty(value);
        let bits = b.reinterpret(value, ty.as_int());
        let Some(shift) = self.shift else { return bits };
        let mask = b.constant(self.ty, ty.mask());
        let mask = b.binary(Binary::Shl, mask, shift);
        let bits = b.resize(bits, self.ty, false);
        let bits = b.binary(Binary::Shl, bits, shift);
        let filled = b.binary(Binary::Or, word, mask);
        let cleared = b.binary(Binary::Xor, filled, mask);
        b.binary(Binary::Or, cleared, bits)
    }
}

/// Writes an atomic as a loop that computes the new value, and stores it if memory has not changed
/// meanwhile. Returns the value before.
fn swap_until_unchanged(b: &mut Builder, access: &AtomicAccess<'_>) -> Value {
    let AtomicAccess { op, order, scope, ty, operands, .. } = *access;
    let word = EnclosingWord::of(b, access);
    let load_order = if op == AtomicOp::Load { order } else { MemoryOrder::Relaxed };
    let load = Op::Atomic { op: AtomicOp::Load, order: load_order, scope };
    let first = b.value(load, &[word.pointer], word.ty);
    if op == AtomicOp::Load {
        return word.extract(b, first, ty);
    }
    let (label, params) = b.begin_loop(&[first]);
    let expected = params[0];
    let before = word.extract(b, expected, ty);
    let after = updated_value(b, op, before, operands);
    let new = word.insert(b, expected, after);
    let swap = Op::Atomic { op: AtomicOp::CompareExchange, order, scope };
    let found = b.value(swap, &[word.pointer, expected, new], word.ty);
    let has_swapped = b.compare(Compare::Eq, found, expected);
    b.begin_if(has_swapped);
    b.break_to(label, &[before]);
    b.end(&[]);
    b.end_loop(&[found])[0]
}
