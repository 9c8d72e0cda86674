//! Puts before a short counted loop another, which does several of its rounds with one test, so that their loads
//! wait together.

use super::{Copier, has_loop, size_if_plain};
use crate::analysis::definitions::Definitions;
use crate::ir::{Binary, Builder, Compare, Function, Inst, Label, Op, Region, Space, Type, Value, Values};

const ROUNDS: u64 = 4;
const MOST_INSTRUCTIONS: usize = 40;

/// A loop that goes on for as long as `counter + ahead < limit`.
struct Counted {
    /// Which parameter.
    counter: usize,
    step: u64,
    ahead: u64,
    limit: Value,
    compare: Compare,
    /// The loop's test, and what that gives if it goes on.
    test: (Value, bool),
}

/// Takes what it adds from `budget`, and returns whether it added any.
pub fn partly(function: &mut Function, budget: &mut usize) -> bool {
    if !has_loop(&function.body) {
        return false;
    }
    let (definitions, budget_before, mut copier) = (Definitions::of(function), *budget, Copier::default());
    Builder::rewrite(function, &mut |b, inst| {
        let Op::Loop(label) = inst.op else { return None };
        let body = Some(&inst.regions[0]).filter(|body| !has_loop(body))?;
        let size = size_if_plain(label, body).filter(|&size| size <= MOST_INSTRUCTIONS)?;
        let counted = counted(&b.function, &definitions, label, body)?;
        *budget = budget.checked_sub(size * ROUNDS as usize)?;
        inst.args = write_quick_loop(b, &mut copier, inst, &counted);
        None
    });
    *budget < budget_before
}

fn counted(function: &Function, definitions: &Definitions, label: Label, body: &Region) -> Option<Counted> {
    let mut branches = body.insts.iter().filter(|inst| !inst.regions.is_empty());
    let (exit, None) = (branches.next()?, branches.next()) else { return None };
    let (Op::If(own), [first, second]) = (&exit.op, &exit.regions[..]) else { return None };
    let is_only = |region: &Region, label| matches!(&region.insts[..], [only] if only.op == Op::Break(label));
    let goes_on = [true, false].into_iter().find(|&truth| {
        let (stays, leaves) = if truth { (first, second) } else { (second, first) };
        is_only(stays, *own) && is_only(leaves, label)
    })?;
    let loads =
        body.any(&mut |inst| matches!(inst.op, Op::Load(_)) && function.ty(inst.args[0]) != Type::Ptr(Space::Private));
    if !loads || !exit.results.is_empty() || body.any(&mut |inst| matches!(inst.op, Op::Barrier(_))) {
        return None;
    }
    let test = definitions.get(exit.args[0])?;
    let (compare, tested, limit) = match (&test.op, goes_on, test.args) {
        (&Op::Compare(op @ (Compare::SLt | Compare::ULt)), true, [a, b, _]) => (op, a, b),
        (Op::Compare(Compare::SLe), false, [a, b, _]) => (Compare::SLt, b, a),
        (Op::Compare(Compare::ULe), false, [a, b, _]) => (Compare::ULt, b, a),
        _ => return None,
    };
    let next = &body.insts.last()?.args;
    let counter = (0..next.len()).find(|&index| [body.params[index], next[index]].contains(&tested))?;
    let [param, step] = definitions.binary(next[counter], Binary::Add)?;
    let step = function.as_constant(step).filter(|step| (1..1 << 24).contains(step))?;
    let is_fixed = definitions.rank(limit) < definitions.rank(body.params[counter]);
    (param == body.params[counter] && is_fixed && matches!(function.ty(limit), Type::I32 | Type::I64)).then_some(
        Counted {
            counter,
            step,
            ahead: if tested == param { 0 } else { step },
            limit,
            compare,
            test: (exit.args[0], goes_on),
        },
    )
}

/// Returns the parameters with which the loop itself takes over.
fn write_quick_loop(b: &mut Builder, copier: &mut Copier, construct: &Inst, counted: &Counted) -> Values {
    let (reach, ty) = ((ROUNDS - 1) * counted.step + counted.ahead, b.ty(counted.limit));
    let (larger, lowest) =
        if counted.compare == Compare::SLt { (Binary::SMax, 1 << (ty.bits() - 1)) } else { (Binary::UMax, 0) };
    let limit = b.binary_imm(larger, counted.limit, lowest + reach);
    let limit = b.binary_imm(Binary::Sub, limit, reach);
    let has_room = |b: &mut Builder, params: &[Value]| b.compare(counted.compare, params[counted.counter], limit);

    // The test stands at the end, where it is the loop's only branch.
    let enters = has_room(b, &construct.args);
    let done = b.begin_if(enters);
    let ((_, mut params), mut insts) = (b.begin_loop(&construct.args), Vec::new());
    let known = Some((counted.test.0, b.bool(counted.test.1)));
    for _ in 0..ROUNDS {
        params = copier.round(&mut b.function, &construct.regions[0], &params, known, &mut insts);
    }
    // Nothing leaves through the copies of the loop's own exit.
    for inst in insts.into_iter().filter(|inst| inst.regions.is_empty()) {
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
