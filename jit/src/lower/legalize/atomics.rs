//! Expands the atomics that a target has no instruction for into loops of integer atomics: those
//! on floats, and those on 16 bits.

use petrary_target::target::TargetSpec;

use crate::ir::{
    AtomicOp, Binary, Builder, Compare, FloatFormat, FuncId, Function, Inst, Label, MemoryOrder,
    MemoryScope, Module, Op, Space, Type, Value, Values,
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

    /// Returns whether the target has an instruction for this atomic.
    fn is_native(&self, function: &Function, target: &TargetSpec) -> bool {
        let is_local = function.ty(self.pointer) == Type::Ptr(Space::Local);
        let offered = if is_local {
            target.instructions.local_atomics
        } else {
            target.instructions.global_atomics
        };
        match (self.ty.float_format(), self.op) {
            (None, _) => self.ty.bytes() >= WORD_BYTES,
            (Some(FloatFormat::F16), op) => op == AtomicOp::FAdd && offered.add_f16,
            (Some(FloatFormat::BF16), op) => op == AtomicOp::FAdd && offered.add_bf16,
            (Some(FloatFormat::F32), AtomicOp::FAdd) => offered.add_f32,
            (Some(FloatFormat::F32), _) => offered.min_max_f32,
            (Some(FloatFormat::F64), AtomicOp::FAdd) => offered.add_f64,
            (Some(FloatFormat::F64), _) => offered.min_max_f64,
        }
    }

    /// Writes another atomic with this one's order and scope, on the type of its last argument.
    fn write(&self, b: &mut Builder, op: AtomicOp, args: &[Value]) -> Value {
        let ty = b.ty(args[args.len() - 1]);
        b.value(Op::Atomic { op, order: self.order, scope: self.scope }, args, ty)
    }
}

pub fn expand_atomics(module: &mut Module, target: &TargetSpec) {
    expand_atomics_where(module, target, |_, function, inst| {
        AtomicAccess::of(function, inst).is_some_and(|access| !access.is_native(function, target))
    });
}

/// Expands the atomics that pass the test, which must be on floats or on 16 bits.
pub fn expand_atomics_where(
    module: &mut Module,
    target: &TargetSpec,
    is_chosen: impl Fn(FuncId, &Function, &Inst) -> bool,
) {
    let mut has_narrow_atomics = false;
    for (index, function) in module.functions.iter_mut().enumerate() {
        let id = FuncId::new(index);
        if !function.body.any(&mut |inst| is_chosen(id, function, inst)) {
            continue;
        }
        Builder::rewrite(function, &mut |b, inst| {
            let access = AtomicAccess::of(&b.function, inst)?;
            if !is_chosen(id, &b.function, inst) {
                return None;
            }
            let is_narrow = access.ty.bytes() < WORD_BYTES;
            has_narrow_atomics |= is_narrow;
            let before = match access.op {
                AtomicOp::FMin | AtomicOp::FMax
                    if !is_narrow && target.has_signed_atomic_min_max() =>
                {
                    compare_as_integers(b, &access)
                }
                _ => swap_until_unchanged(b, &access),
            };
            Some(inst.results.iter().map(|_| before).collect::<Values>())
        });
    }
    if has_narrow_atomics {
        pad_variables(module);
    }
}

/// Writes `fmin` or `fmax` as an integer atomic, which never has to be repeated for a number.
/// Returns the value before.
///
/// Positive floats have the order of signed integers, and negative ones the opposite of unsigned
/// integers. So a NaN of one sign loses to every number, as it should. One of the other sign wins,
/// and is then replaced by a compare-and-swap.
fn compare_as_integers(b: &mut Builder, access: &AtomicAccess<'_>) -> Value {
    let format = access.ty.expect_float();
    let sign = format.sign_mask();
    let infinity = format.infinity_bits();
    let is_minimum = access.op == AtomicOp::FMin;
    let (if_negative, if_positive, losing_nan) = if is_minimum {
        (AtomicOp::UMax, AtomicOp::SMin, sign - 1)
    } else {
        (AtomicOp::UMin, AtomicOp::SMax, u64::MAX)
    };
    let bits = b.reinterpret(access.operands[0], format.int_type());
    let magnitude = b.binary_imm(Binary::And, bits, sign - 1);
    let is_number = b.compare_imm(Compare::ULe, magnitude, infinity);
    let losing_nan = b.constant(format.int_type(), losing_nan);
    let bits = b.select(is_number, bits, losing_nan);
    let is_negative = b.compare_imm(Compare::SLt, bits, 0);

    let (label, _) = b.begin_loop(&[]);
    b.begin_if(is_negative);
    let before = access.write(b, if_negative, &[access.pointer, bits]);
    b.begin_else(&[before]);
    let before = access.write(b, if_positive, &[access.pointer, bits]);
    let before = b.end(&[before])[0];
    let is_settled = if is_minimum {
        b.compare_imm(Compare::ULe, before, sign | infinity)
    } else {
        b.compare_imm(Compare::SLe, before, infinity)
    };
    break_if(b, is_settled, label, before);
    let found = access.write(b, AtomicOp::CompareExchange, &[access.pointer, before, bits]);
    let has_swapped = b.compare(Compare::Eq, found, before);
    break_if(b, has_swapped, label, before);
    let before = b.end_loop(&[])[0];
    b.reinterpret(before, access.ty)
}

fn break_if(b: &mut Builder, condition: Value, label: Label, result: Value) {
    b.begin_if(condition);
    b.break_to(label, &[result]);
    b.end(&[]);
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
    let found = access.write(b, AtomicOp::CompareExchange, &[word.pointer, expected, new]);
    let has_swapped = b.compare(Compare::Eq, found, expected);
    break_if(b, has_swapped, label, before);
    b.end_loop(&[found])[0]
}
