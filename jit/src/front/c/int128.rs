//! The IR for operations on `long long`, whose values are two i64s. Constant expressions are
//! evaluated by writing the same IR for constants, which folds.

use smallvec::{SmallVec, smallvec};

use super::ast::Operation;
use super::types::CType;
use crate::builtins::CScalar;
use crate::ir::int128::{self, Int128};
use crate::ir::{Binary, Builder, Compare, Type, Value, Values};

/// Writes an operation whose operands have the type `long long`, or its unsigned form.
pub fn apply(
    builder: &mut Builder,
    operation: Operation,
    is_signed: bool,
    operands: &[Values],
) -> Values {
    let [a, b] = [0, operands.len() - 1].map(|index| Int128::from_words(&operands[index]));
    let result = match operation {
        Operation::Unary(op) => int128::unary(builder, op, a),
        Operation::Binary { op: Binary::Mul, .. } if is_signed => {
            int128::signed_product(builder, a, b)
        }
        Operation::Binary { op, .. } => int128::binary(builder, op, a, b),
        Operation::Compare(op) => return smallvec![int128::compare(builder, op, a, b)],
        Operation::CompareSwapped(op) => return smallvec![int128::compare(builder, op, b, a)],
        Operation::Offset | Operation::MulAdd | Operation::AddMul | Operation::Select => {
            unreachable!("these start with a pointer, a float or a condition")
        }
    };
    result.words()[..].into()
}

/// Writes a conversion between two scalar types, of which at least one has 128 bits.
pub fn convert(builder: &mut Builder, value: &[Value], from: CType, to: CType) -> Values {
    let is_signed = |ty| ty == CType::Int128 { is_signed: true };
    let number = match from {
        CType::Numbers(scalar, _) if scalar.is_float() => {
            int128::from_float(builder, value[0], is_signed(to))
        }
        CType::Numbers(scalar, _) => int128::extend(builder, value[0], scalar.is_signed()),
        _ => Int128::from_words(value),
    };
    let CType::Numbers(scalar, _) = to else { return number.words()[..].into() };
    smallvec![match scalar {
        CScalar::Bool => {
            let zero = int128::constant(builder, 0);
            int128::compare(builder, Compare::Ne, number, zero)
        }
        _ if scalar.is_float() => int128::to_float(builder, number, is_signed(from), scalar.ty()),
        _ => int128::truncate(builder, number, scalar.ty()),
    }]
}

/// Evaluates [`apply`] for constants.
pub fn evaluate(operation: Operation, is_signed: bool, operands: &[u128]) -> u128 {
    let builder = &mut Builder::new("", &[], &[]);
    let words = |&bits: &u128| int128::constant(builder, bits).words()[..].into();
    let operands: SmallVec<[Values; 2]> = operands.iter().map(words).collect();
    let result = apply(builder, operation, is_signed, &operands);
    folded(builder, &result)
}

/// Evaluates [`convert`] for a constant.
pub fn evaluate_conversion(bits: u128, from: CType, to: CType) -> u128 {
    // Long tables of `ULL` literals take this way, which needs no builder.
    if let CType::Numbers(scalar, _) = to
        && (CScalar::Char..=CScalar::Ulong).contains(&scalar)
    {
        return bits & u128::from(scalar.ty().mask());
    }
    let builder = &mut Builder::new("", &[], &[]);
    let ty = from.numbers().map_or(Type::I64, |(scalar, _)| scalar.ty());
    let words = int128::split(bits).map(|word| builder.constant(ty, word));
    let result = convert(builder, &words[..from.lanes()], from, to);
    folded(builder, &result)
}

/// Returns the bits of one or two constants, lowest first.
fn folded(builder: &Builder, words: &[Value]) -> u128 {
    let bits = |&word| builder.function.as_constant(word).expect("constants give constants");
    words.iter().map(bits).rfold(0, |high, low| high << 64 | u128::from(low))
}
