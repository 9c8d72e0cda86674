//! Partial unrolling, in which a loop does several iterations each time round.
//!
//! A counted loop is split: a main loop with one test comes first, and the original does the
//! remainder. Any other loop keeps the exit of each copy, unless a constant count shows that it is
//! never taken.

use rustc_hash::FxHashSet;

use super::copier::{IterationCopier, LoopBody, take_slots};
use super::full::FullUnrolling;
use super::has_loop;
use crate::analysis::definitions::Definitions;
use crate::analysis::loops::exit_test;
use crate::ir::{
    Binary, Builder, Compare, Function, Inst, Label, Op, Region, Space, Type, Unrolling, Value,
    Values,
};

/// The number of iterations in the body of a loop that is unrolled unasked.
const FACTOR: usize = 4;
const MAX_INSTRUCTIONS: usize = 40;
/// The hint of a loop that is to stay as it is.
const DONE: Unrolling = Unrolling::By(1);

/// A loop that continues while a parameter has not reached a limit.
pub(super) struct Counted {
    /// The index of the counter among the loop's parameters.
    counter: usize,
    limit: Value,
    is_signed: bool,
    is_rising: bool,
    /// The counter's distance from one iteration to the next.
    step: u64,
    /// Whether the test is of the counter's next value, as opposed to the parameter.
    tests_next: bool,
    /// Whether the loop ends when the counter equals the limit.
    is_strict: bool,
    /// The `if` that leaves the loop.
    pub exit: Label,
}

impl Counted {
    /// Returns how far the counter must be from the limit, at least, for this many iterations to
    /// pass the test.
    fn reach(&self, iterations: usize) -> u64 {
        (iterations as u64 - u64::from(!self.tests_next)) * self.step - u64::from(!self.is_strict)
    }

    /// Returns the index of the iteration whose test ends the loop, if that is a constant.
    fn last_iteration(&self, function: &Function, construct: &Inst) -> Option<u64> {
        let ty = function.ty(self.limit);
        // This maps the counter's values to numbers that rise from zero to the type's mask.
        let rank = |value| {
            let bits = function.as_constant(value)? ^ u64::from(self.is_signed) << (ty.bits() - 1);
            Some(i128::from(if self.is_rising { bits } else { !bits & ty.mask() }))
        };
        let step = i128::from(self.step);
        let first = rank(construct.args[self.counter])? + i128::from(self.tests_next) * step;
        let end = rank(self.limit)? + i128::from(!self.is_strict);
        let last = ((end - first).max(0) + step - 1) / step;
        let wraps = first + last * step > ty.mask().into();
        (!wraps).then_some(last as u64)
    }
}

/// Unrolls the short loops that gain from it, and subtracts the added instructions from `budget`.
/// Returns whether it unrolled any.
pub fn unroll_partially(function: &mut Function, budget: &mut usize) -> bool {
    unroll_chosen(function, budget, |function, inst| {
        let is_short = LoopBody::of(inst)?.size <= MAX_INSTRUCTIONS;
        (is_short && gains(function, &inst.regions[0])).then_some(FACTOR)
    })
}

/// As [`unroll_partially`], for the innermost counted loops that `factor` gives a number of
/// iterations for.
pub fn unroll_chosen(
    function: &mut Function,
    budget: &mut usize,
    factor: impl Fn(&Function, &Inst) -> Option<usize>,
) -> bool {
    if !has_loop(&function.body) {
        return false;
    }
    let definitions = Definitions::of(function);
    let budget_before = *budget;
    let mut copier = IterationCopier::default();
    Builder::rewrite(function, &mut |b, inst| {
        let (Op::Loop(_), Unrolling::Auto | Unrolling::Fully) = (&inst.op, inst.unrolling) else {
            return None;
        };
        let body = &inst.regions[0];
        if has_loop(body) || body.any(&mut |inner| inner.op.properties().is_convergent) {
            return None;
        }
        let factor = factor(&b.function, inst)?;
        let shape = LoopBody::of(inst).filter(|it| it.is_plain())?;
        let counted = counted(&b.function, &definitions, shape, body)?;
        if !has_one_exit(inst) {
            return None;
        }
        *budget = budget.checked_sub(shape.size * factor)?;
        split(b, &mut copier, (shape, inst), &counted, factor);
        None
    });
    *budget < budget_before
}

/// Returns the most iterations of a loop that counts from one constant to another.
pub fn known_iterations(
    function: &Function,
    definitions: &Definitions,
    construct: &Inst,
) -> Option<u64> {
    let body = &construct.regions[0];
    let label = construct.op.label()?;
    counted_by_test(function, definitions, label, body)?.last_iteration(function, construct)
}

/// Carries out the innermost hints that ask for a number of iterations, and returns whether there
/// were any.
pub fn unroll_as_asked(function: &mut Function, rules: &mut FullUnrolling) -> bool {
    let mut is_pending = |inst: &Inst| matches!(inst.unrolling, Unrolling::By(2..));
    if !function.body.any(&mut is_pending) {
        return false;
    }
    let definitions = Definitions::of(function);
    let mut in_branches = FxHashSet::default();
    find_loops_in_branches(&function.body, false, &mut in_branches);
    let mut copier = IterationCopier::default();
    Builder::rewrite(function, &mut |b, inst| {
        let Unrolling::By(count @ 2..) = inst.unrolling else { return None };
        if inst.regions[0].any(&mut is_pending) {
            return None;
        }
        // A hint that cannot be followed leaves the loop to the usual rules.
        inst.unrolling = Unrolling::Auto;
        let shape = LoopBody::of(inst)?;
        let factor = rules.asked.most_copies(shape).min(count.into());
        if factor < 2 || !rules.may_copy_barriers(inst, true, in_branches.contains(&shape.label)) {
            return None;
        }
        rules.asked.spend(shape, factor);
        inst.unrolling = DONE;
        let mut slots = Vec::new();
        take_slots(&mut inst.regions[0], &mut slots);
        for slot in slots {
            b.push(slot);
        }

        let body = &inst.regions[0];
        let counted = counted(&b.function, &definitions, shape, body);
        let last = counted.as_ref().and_then(|it| it.last_iteration(&b.function, inst));
        let is_convergent = body.any(&mut |inner| {
            inner.op.properties().is_convergent || rules.convergent_callees.is_called_by(inner)
        });
        match (counted, last) {
            (Some(counted), Some(last)) => {
                let needless = |copy| (copy as u64 != last % factor as u64).then_some(counted.exit);
                repeat_body(&mut b.function, &mut copier, (shape, inst), factor, needless);
            }
            (Some(counted), None)
                if !is_convergent && has_one_exit(inst) && counted.reach(factor) < 1 << 30 =>
            {
                split(b, &mut copier, (shape, inst), &counted, factor);
            }
            _ => repeat_body(&mut b.function, &mut copier, (shape, inst), factor, |_| None),
        }
        None
    });
    true
}

fn find_loops_in_branches(region: &Region, is_in_branch: bool, found: &mut FxHashSet<Label>) {
    for inst in &region.insts {
        if let (Op::Loop(label), true) = (&inst.op, is_in_branch) {
            found.insert(*label);
        }
        let is_branch = matches!(inst.op, Op::If(_) | Op::Switch { .. });
        for inner in &inst.regions {
            find_loops_in_branches(inner, is_in_branch || is_branch, found);
        }
    }
}

/// Replaces a loop's body with `factor` copies of it. `skipped` gives the exit that a copy lacks.
fn repeat_body(
    function: &mut Function,
    copier: &mut IterationCopier,
    (shape, construct): (LoopBody, &mut Inst),
    factor: usize,
    skipped: impl Fn(usize) -> Option<Label>,
) {
    let body = &mut construct.regions[0];
    let mut insts = Vec::new();
    let mut params = body.params.clone();
    for copy in 0..factor {
        params = copier.iteration(function, (shape, body), &params, skipped(copy), &mut insts);
    }
    insts.push(Inst::new(Op::Continue(shape.label), &params, &[], construct.pos));
    body.insts = insts;
}

pub(super) fn has_one_exit(construct: &Inst) -> bool {
    let exit = construct.op.label().map(Op::Break);
    let mut exits = 0;
    construct.regions[0].walk(&mut |inst| exits += usize::from(Some(&inst.op) == exit.as_ref()));
    exits == 1
}

/// Returns whether a loop has loads worth overlapping.
fn gains(function: &Function, body: &Region) -> bool {
    body.any(&mut |inst| {
        matches!(inst.op, Op::Load(_)) && function.ty(inst.args[0]) != Type::Ptr(Space::Private)
    })
}

pub(super) fn counted(
    function: &Function,
    definitions: &Definitions,
    LoopBody { label, continues_at_end, .. }: LoopBody,
    body: &Region,
) -> Option<Counted> {
    if continues_at_end { counted_by_test(function, definitions, label, body) } else { None }
}

/// As [`counted`], but other `continue`s than the last are not looked at.
fn counted_by_test(
    function: &Function,
    definitions: &Definitions,
    label: Label,
    body: &Region,
) -> Option<Counted> {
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

    let next = &body.insts.last().filter(|last| last.op == Op::Continue(label))?.args;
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
        let is_signed = matches!(op, Compare::SLt | Compare::SLe);
        let exit = exit.op.label()?;
        (is_fixed && is_simple).then(|| Counted {
            counter,
            limit,
            is_signed,
            is_rising,
            step: step as u64,
            tests_next: tested != param,
            is_strict,
            exit,
        })
    })
}

/// Writes a main loop that does `factor` iterations for each test, and leaves the original loop to
/// continue from its results.
fn split(
    b: &mut Builder,
    copier: &mut IterationCopier,
    (shape, construct): (LoopBody, &mut Inst),
    counted: &Counted,
    factor: usize,
) {
    construct.args = main_loop(b, construct, &construct.args, counted, factor, |b, params| {
        let mut params = Values::from_slice(params);
        let body = (shape, &construct.regions[0]);
        let mut insts = Vec::new();
        for _ in 0..factor {
            params =
                copier.iteration(&mut b.function, body, &params, Some(counted.exit), &mut insts);
        }
        for inst in insts {
            b.push(inst);
        }
        params
    });
    construct.unrolling = DONE;
}

/// Writes a loop that repeats for as long as `factor` iterations of `construct` are left, and
/// returns its last parameters. `iterations` writes those, and returns the next parameters.
pub(super) fn main_loop(
    b: &mut Builder,
    construct: &Inst,
    first: &[Value],
    counted: &Counted,
    factor: usize,
    iterations: impl FnOnce(&mut Builder, &[Value]) -> Values,
) -> Values {
    let &Counted { counter, limit, is_signed, is_rising, .. } = counted;
    let reach = counted.reach(factor);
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
    let enters = has_room(b, first);
    let done = b.begin_if(enters);
    let (_, params) = b.begin_loop(first);
    // A driver may unroll the main loop further, unless the source has had its wish.
    if construct.unrolling != Unrolling::Auto {
        b.hint_unrolling(DONE);
    }
    let params = iterations(b, &params);
    let goes_on = has_room(b, &params);
    b.begin_if(goes_on);
    b.begin_else(&[]);
    b.break_to(done, &params);
    b.end(&[]);
    b.end_loop(&params);
    b.begin_else(&[]);
    b.end(first)
}
