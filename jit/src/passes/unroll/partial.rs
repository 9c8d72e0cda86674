//! Partial unrolling. A short counted loop is preceded by a copy that does several iterations for
//! each test, so that their loads overlap.

use super::{IterationCopier, has_loop, size_if_unrollable};
use crate::analysis::definitions::Definitions;
use crate::analysis::loops::exit_test;
use crate::ir::{
    Binary, Builder, Compare, Function, Inst, Label, Op, Region, Space, Type, Value, Values,
};

/// The number of iterations in the unrolled loop's body.
const FACTOR: u64 = 4;
const MAX_INSTRUCTIONS: usize = 40;

/// A loop that continues while a parameter has not reached a limit.
struct Counted {
    /// The index of the counter among the loop's parameters.
    counter: usize,
    limit: Value,
    is_signed: bool,
    is_rising: bool,
    /// The counter must be further than this from the limit, for all [`FACTOR`] iterations to pass
    /// the test.
    reach: u64,
    /// The `if` that leaves the loop.
    exit: Label,
}

/// Unrolls the loops that gain from it, and subtracts the added instructions from `budget`. Returns
/// whether it unrolled any.
pub fn unroll_partially(function: &mut Function, budget: &mut usize) -> bool {
    if !has_loop(&function.body) {
        return false;
    }
    let definitions = Definitions::of(function);
    let budget_before = *budget;
    let mut copier = IterationCopier::default();
    Builder::rewrite(function, &mut |b, inst| {
        let Op::Loop(label) = inst.op else { return None };
        let body = &inst.regions[0];
        if has_loop(body) || !gains(&b.function, body) {
            return None;
        }
        let size = size_if_unrollable(label, body).filter(|&size| size <= MAX_INSTRUCTIONS)?;
        let counted = counted(&b.function, &definitions, label, body)?;
        *budget = budget.checked_sub(size * FACTOR as usize)?;
        inst.args = write_unrolled_loop(b, &mut copier, inst, &counted);
        None
    });
    *budget < budget_before
}

/// Returns whether a loop has loads worth overlapping, and no convergent operation.
fn gains(function: &Function, body: &Region) -> bool {
    body.any(&mut |inst| {
        matches!(inst.op, Op::Load(_)) && function.ty(inst.args[0]) != Type::Ptr(Space::Private)
    }) && !body.any(&mut |inst| inst.op.properties().is_convergent)
}

fn counted(
    function: &Function,
    definitions: &Definitions,
    label: Label,
    body: &Region,
) -> Option<Counted> {
    let mut exits = 0;
    body.walk(&mut |inst| exits += usize::from(inst.op == Op::Break(label)));
    if exits != 1 {
        return None;
    }
    let (exit, goes_on) =
        body.insts.iter().find_map(|inst| Some((inst, exit_test(inst, label)?)))?;
    let test = definitions.get(exit.args[0])?;
    let Op::Compare(op @ (Compare::SLt | Compare::SLe | Compare::ULt | Compare::ULe)) = test.op
    else {
        return None;
    };
    let [less, more] =
        if goes_on { [test.args[0], test.args[1]] } else { [test.args[1], test.args[0]] };
    let is_strict = matches!(op, Compare::SLt | Compare::ULt) == goes_on;

    let next = &body.insts.last()?.args;
    [(true, less, more), (false, more, less)].into_iter().find_map(|(is_rising, tested, limit)| {
        let counter =
            (0..next.len()).find(|&index| [body.params[index], next[index]].contains(&tested))?;
        let [param, step] = definitions.binary(next[counter], Binary::Add)?;
        let ty = function.ty(limit);
        let step =
            ty.signed(function.as_constant(step)?).wrapping_mul(if is_rising { 1 } else { -1 });
        let is_fixed = definitions.rank(limit) < definitions.rank(body.params[counter]);
        let is_simple = param == body.params[counter]
            && matches!(ty, Type::I32 | Type::I64)
            && (1..1 << 24).contains(&step);
        let reach = || (FACTOR - u64::from(tested == param)) * step as u64 - u64::from(!is_strict);
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        let exit = exit.op.label()?;
        (is_fixed && is_simple).then(|| Counted {
            counter,
            limit,
            is_signed,
            is_rising,
            reach: reach(),
            exit,
        })
    })
}

/// Writes the unrolled loop, and returns the parameters with which the original loop continues.
fn write_unrolled_loop(
    b: &mut Builder,
    copier: &mut IterationCopier,
    construct: &Inst,
    counted: &Counted,
) -> Values {
    let &Counted { counter, limit, is_signed, is_rising, reach, exit } = counted;
    let (less, larger, smaller) = if is_signed {
        (Compare::SLt, Binary::SMax, Binary::SMin)
    } else {
        (Compare::ULt, Binary::UMax, Binary::UMin)
    };
    // Moving the limit must not wrap it.
    let lowest = u64::from(is_signed) << (b.ty(limit).bits() - 1);
    let (clamp, end, back) = if is_rising {
        (larger, lowest + reach, Binary::Sub)
    } else {
        (smaller, !(lowest + reach), Binary::Add)
    };
    let limit = b.binary_imm(clamp, limit, end);
    let limit = b.binary_imm(back, limit, reach);
    let has_room = |b: &mut Builder, params: &[Value]| {
        if is_rising {
            b.compare(less, params[counter], limit)
        } else {
            b.compare(less, limit, params[counter])
        }
    };

    // The test goes at the end, where it is the loop's only branch.
    let enters = has_room(b, &construct.args);
    let done = b.begin_if(enters);
    let (_, mut params) = b.begin_loop(&construct.args);
    let mut insts = Vec::new();
    for _ in 0..FACTOR {
        params = copier.iteration(
            &mut b.function,
            &construct.regions[0],
            &params,
            Some(exit),
            &mut insts,
        );
    }
    for inst in insts {
        b.push(inst);
    }
    let goes_on = has_room(b, &params);
    b.begin_if(goes_on);
    b.begin_else(&[]);
    b.break_to(done, &params);
    b.end(&[]);
    b.end_loop(&params);
    b.begin_else(&[]);
    b.end(&construct.args)
}
