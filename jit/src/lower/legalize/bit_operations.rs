//! Expands the dot products and the reversals of bits that a target has no instruction for. Those
//! that remain are on i32.

use petrary_target::Instructions;
use smallvec::smallvec;

use super::packed_bytes::{is_dot_product, reuse_words};
use crate::builtins::bits::write_reversed_bits;
use crate::ir::{Binary, Builder, Function, Inst, Module, Op, Type, Unary, Value};
use crate::passes::clean_up;

pub fn expand_bit_operations(module: &mut Module, instructions: &Instructions) {
    let is_missing = |function: &Function, inst: &Inst| {
        let has_it_for_words = match inst.op {
            Op::Unary(Unary::ReverseBits) => instructions.reverse_bits,
            _ if is_dot_product(inst) => instructions.dot_product,
            _ => return false,
        };
        !has_it_for_words || function.ty(inst.result()) != Type::I32
    };
    for function in &mut module.functions {
        if !function.body.any(&mut |inst| is_dot_product(inst) || is_missing(function, inst)) {
            continue;
        }
        reuse_words(function);
        Builder::rewrite(function, &mut |b, inst| {
            if !is_missing(&b.function, inst) {
                return None;
            }
            Some(smallvec![match inst.op {
                Op::Binary { op, .. } => dot_product(b, op, inst.args[0], inst.args[1]),
                _ if instructions.reverse_bits => reverse_as_words(b, inst.args[0]),
                _ => write_reversed_bits(b, inst.args[0]),
            }])
        });
        clean_up(function, &module.variables);
    }
}

/// Reverses an integer of any width but 32 bits with the instruction for words.
fn reverse_as_words(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    let low = b.resize(value, Type::I32, false);
    let reversed = b.unary(Unary::ReverseBits, low);
    if ty != Type::I64 {
        let shifted = b.binary_imm(Binary::UShr, reversed, (32 - ty.bits()).into());
        return b.resize(shifted, ty, false);
    }
    let high = b.binary_imm(Binary::UShr, value, 32);
    let high = b.resize(high, Type::I32, false);
    let [new_high, new_low] =
        [reversed, b.unary(Unary::ReverseBits, high)].map(|word| b.resize(word, ty, false));
    let new_high = b.binary_imm(Binary::Shl, new_high, 32);
    b.binary(Binary::Or, new_high, new_low)
}

fn dot_product(b: &mut Builder, op: Binary, left: Value, right: Value) -> Value {
    let ty = b.ty(left);
    let mut sum = b.int(ty, 0);
    for index in 0..ty.bytes() {
        let x = byte(b, left, index, op == Binary::SDot);
        let y = byte(b, right, index, op != Binary::UDot);
        let product = b.binary(Binary::Mul, x, y);
        sum = b.binary(Binary::Add, product, sum);
    }
    sum
}

/// Returns one byte of an integer, extended to the integer's type.
fn byte(b: &mut Builder, value: Value, index: u32, is_signed: bool) -> Value {
    let top = u64::from(b.ty(value).bits() - 8);
    let position = u64::from(8 * index);
    if is_signed {
        let raised = b.binary_imm(Binary::Shl, value, top - position);
        return b.binary_imm(Binary::SShr, raised, top);
    }
    let lowered = b.binary_imm(Binary::UShr, value, position);
    b.binary_imm(Binary::And, lowered, 0xff)
}
