//! Operations and conversions on lanes, of which some may be addresses.

use smallvec::{SmallVec, smallvec};

use super::memory::ObjectId;
use super::outer::READS_RUN_TIME_VALUE;
use super::{Lane, Lanes, Outcome, refuse};
use crate::builtins::CScalar;
use crate::front::c::ast::Operation;
use crate::front::c::types::{CType, TypeTable};
use crate::front::c::{constant, int128};
use crate::ir::{self, Binary, Compare, eval};

/// Joins the one or two lanes of a scalar number.
pub fn wide_number(lanes: &[Lane]) -> Outcome<u128> {
    lanes.iter().try_rfold(0, |high: u128, low| Ok(high << 64 | u128::from(low.number()?)))
}

fn split_wide_number(bits: u128, ty: CType) -> Lanes {
    ir::int128::split(bits).map(Lane::from_bits)[..ty.lanes()].into()
}

pub fn convert(lanes: Lanes, from: CType, to: CType) -> Outcome<Lanes> {
    let holds_address =
        |ty| matches!(ty, CType::Pointer(_) | CType::Numbers(CScalar::Long | CScalar::Ulong, 1));
    if holds_address(from) && holds_address(to) {
        return Ok(lanes);
    }
    let as_number = |ty: CType| if ty.is_pointer() { CType::scalar(CScalar::Ulong) } else { ty };
    match (as_number(from), as_number(to)) {
        (_, CType::BOOL) if from.is_pointer() => {
            Ok(smallvec![Lane::from_bits(u64::from(!are_equal(lanes[0], Lane::default())?))])
        }
        (CType::Numbers(from, _), CType::Numbers(to, _)) => {
            let lane =
                |lane: &Lane| Ok(Lane::from_bits(constant::convert(lane.number()?, from, to)));
            lanes.iter().map(lane).collect()
        }
        (from, to) => {
            Ok(split_wide_number(int128::evaluate_conversion(wide_number(&lanes)?, from, to), to))
        }
    }
}

/// Applies an operation whose first operand has the type `from`.
pub fn apply(
    types: &TypeTable,
    operation: Operation,
    operands: &[Lanes],
    from: CType,
    to: CType,
) -> Outcome<Lanes> {
    let divides = matches!(
        operation,
        Operation::Binary { op: Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem, .. }
    );
    if let CType::Int128 { is_signed } = from {
        let bits = operands.iter().map(|lanes| wide_number(lanes)).collect::<Outcome<Vec<_>>>()?;
        if divides && bits[1] == 0 {
            return refuse("it divides by zero");
        }
        return Ok(split_wide_number(int128::evaluate(operation, is_signed, &bits), to));
    }
    if operation == Operation::Select && from == CType::BOOL {
        return Ok(operands[if operands[0][0].number()? != 0 { 1 } else { 2 }].clone());
    }
    let from_lane = if from.is_pointer() { ir::Type::I64 } else { types.lane_type(from) };
    let mut results = Lanes::new();
    for index in 0..to.lanes() {
        let lanes: SmallVec<[Lane; 3]> = operands.iter().map(|lanes| lanes[index]).collect();
        if let [a, b] = lanes[..]
            && (a.object.is_some() || b.object.is_some())
        {
            results.push(apply_to_addresses(operation, a, b)?);
            continue;
        }
        let bits = lanes.into_iter().map(Lane::number).collect::<Outcome<SmallVec<[u64; 3]>>>()?;
        if divides && bits[1] == 0 {
            return refuse("it divides by zero");
        }
        let result = match (operation, &bits[..]) {
            // C++ compilers round the product at compile time, even where they fuse at run time.
            (Operation::MulAdd, &[a, b, addend]) | (Operation::AddMul, &[addend, a, b]) => {
                let product = eval::binary(Binary::FMul, from_lane, a, b);
                Some(eval::binary(Binary::FAdd, from_lane, product, addend))
            }
            _ => constant::apply(operation, from_lane, types.lane_type(to), &bits),
        };
        results.push(Lane::from_bits(result.expect("each operation is arithmetic")));
    }
    Ok(results)
}

/// Applies an operation to two lanes, of which at least one is an address.
fn apply_to_addresses(operation: Operation, a: Lane, b: Lane) -> Outcome<Lane> {
    let truth = |is_true: bool| Lane::from_bits(is_true.into());
    Ok(match operation {
        Operation::Binary { op: Binary::Add, .. } if a.object.is_none() => b.offset(a.bits),
        Operation::Offset | Operation::Binary { op: Binary::Add, .. } => a.offset(b.number()?),
        Operation::Binary { op: Binary::Sub, .. } if b.object.is_none() => {
            a.offset(b.bits.wrapping_neg())
        }
        Operation::Binary { op: Binary::Sub, .. } => Lane::from_bits(distance(a, b)? as u64),
        Operation::CompareSwapped(op) => apply_to_addresses(Operation::Compare(op), b, a)?,
        Operation::Compare(Compare::Eq) => truth(are_equal(a, b)?),
        Operation::Compare(Compare::Ne) => truth(!are_equal(a, b)?),
        Operation::Compare(Compare::ULt | Compare::SLt) => truth(distance(a, b)? < 0),
        Operation::Compare(Compare::ULe | Compare::SLe) => truth(distance(a, b)? <= 0),
        _ => return refuse("it takes an address for a number"),
    })
}

fn check_known(lanes: [Lane; 2]) -> Outcome<()> {
    if lanes.iter().any(|lane| matches!(lane.object, Some(ObjectId::UnknownTarget(_)))) {
        return refuse(READS_RUN_TIME_VALUE);
    }
    Ok(())
}

/// Returns `a - b` in bytes.
fn distance(a: Lane, b: Lane) -> Outcome<i64> {
    check_known([a, b])?;
    if a.object != b.object {
        return refuse("it compares or subtracts pointers into different objects");
    }
    Ok(a.bits.wrapping_sub(b.bits) as i64)
}

fn are_equal(a: Lane, b: Lane) -> Outcome<bool> {
    check_known([a, b])?;
    if a.object == b.object {
        return Ok(a.bits == b.bits);
    }
    // Only a null pointer is known to differ from every object's address.
    if [a, b].iter().any(|lane| lane.object.is_none() && lane.bits != 0) {
        return refuse("it takes an address for a number");
    }
    Ok(false)
}
