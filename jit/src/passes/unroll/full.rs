//! Full unrolling of the loops that constants prove to end after few iterations.

use rustc_hash::FxHashMap;

use super::{IterationCopier, has_loop, size_if_unrollable};
use crate::ir::{Binary, Effect, Function, Inst, Op, Region, Space, Type, Value, eval};

const MAX_ITERATIONS: usize = 64;
/// The instructions of an iteration that only count and test, and that fold away in each copy.
const OVERHEAD: usize = 6;

/// The most instructions that one loop may become.
#[derive(Clone, Copy)]
pub struct UnrollLimits {
    pub usual: usize,
    /// The limit for a loop that indexes a private array, which unrolling may make promotable.
    pub for_arrays: usize,
    /// Whether a barrier may be copied. One in a branch never is, because PoCL 3.1 miscompiles long
    /// sequences of those.
    pub with_barriers: bool,
}

/// Unrolls one level of each loop nest, and subtracts the added instructions from `budget`. Returns
/// whether it unrolled any loop.
pub fn unroll_fully(function: &mut Function, limits: UnrollLimits, budget: &mut usize) -> bool {
    let mut body = std::mem::take(&mut function.body);
    let has_changed = Unroller { function, limits, budget, copier: IterationCopier::default() }
        .region(&mut body, limits.with_barriers);
    function.body = body;
    has_changed
}

struct Unroller<'a> {
    function: &'a mut Function,
    limits: UnrollLimits,
    budget: &'a mut usize,
    copier: IterationCopier,
}

impl Unroller<'_> {
    fn region(&mut self, region: &mut Region, with_barriers: bool) -> bool {
        let mut has_changed = false;
        for inst in &mut region.insts {
            let within = with_barriers && !matches!(inst.op, Op::If(_) | Op::Switch { .. });
            let mut changed_within = false;
            for inner in &mut inst.regions {
                changed_within |= self.region(inner, within);
            }
            if changed_within {
                has_changed = true;
            } else {
                has_changed |= self.unroll(inst, with_barriers).is_some();
            }
        }
        has_changed
    }

    /// Replaces a loop with a block of all its iterations. Returns `None` if it cannot.
    fn unroll(&mut self, inst: &mut Inst, with_barriers: bool) -> Option<()> {
        let Op::Loop(label) = inst.op else { return None };
        let function = &mut *self.function;
        let body = &inst.regions[0];
        if !inst.args.iter().any(|&first| function.as_constant(first).is_some()) {
            return None;
        }
        if !with_barriers && body.any(&mut |inner| matches!(inner.op, Op::Barrier(_))) {
            return None;
        }
        let size = size_if_unrollable(label, body)?.saturating_sub(OVERHEAD).max(1);
        let indexes_array = body.any(&mut |inner| {
            let is_private = || function.ty(inner.result()) == Type::Ptr(Space::Private);
            inner.op == Op::Offset && is_private() && function.as_constant(inner.args[1]).is_none()
        });
        let limit = if indexes_array { self.limits.for_arrays } else { self.limits.usual }
            .min(*self.budget);
        if !indexes_array && has_loop(body) {
            return None;
        }
        let iterations = iterations(function, inst, MAX_ITERATIONS.min(limit / size))?;
        *self.budget -= (iterations - 1) * size;

        let mut insts = Vec::with_capacity(iterations * body.insts.len());
        let mut params = inst.args.clone();
        for _ in 0..iterations {
            params = self.copier.iteration(function, body, &params, None, &mut insts);
        }
        insts.push(Inst::new(Op::Unreachable, &[], &[], inst.pos));
        inst.op = Op::Block(label);
        inst.regions = vec![Region::of(insts)];
        inst.args.clear();
        Some(())
    }
}

/// Returns the most iterations that can start, if no more than `most` of them reach their end.
fn iterations(function: &Function, construct: &Inst, most: usize) -> Option<usize> {
    let body = &construct.regions[0];
    let mut known = FxHashMap::<Value, u64>::default();
    let mut next = &construct.args;
    for iteration in 0..=most {
        let bits = |known: &FxHashMap<_, _>, value| {
            function.as_constant(value).or_else(|| known.get(&value).copied())
        };
        known = body
            .params
            .iter()
            .zip(next)
            .filter_map(|(&param, &arg)| Some((param, bits(&known, arg)?)))
            .collect();
        for inst in &body.insts {
            let operand = |index: usize| bits(&known, inst.args[index]);
            match inst.op {
                Op::If(label) if let Some(truth) = operand(0) => {
                    if !inst.regions[usize::from(truth == 0)]
                        .any(&mut |inner| inner.op == Op::Break(label))
                    {
                        return Some(iteration + 1);
                    }
                }
                _ if inst.op.effect() == Effect::Pure => {
                    let result = evaluate(function, inst, operand);
                    known.extend(result.map(|bits| (inst.result(), bits)));
                }
                _ => next = &inst.args,
            }
        }
        if !known.keys().any(|value| body.params.contains(value)) {
            break;
        }
    }
    None
}

/// Evaluates an instruction on integers and bools. Floats are left out, since a device may round
/// them differently.
fn evaluate(
    function: &Function,
    inst: &Inst,
    operand: impl Fn(usize) -> Option<u64>,
) -> Option<u64> {
    let from = function.ty(*inst.args.first()?);
    let to = function.ty(inst.result());
    if [from, to].iter().any(|ty| ty.is_float() || ty.is_ptr()) {
        return None;
    }
    let has_operand = |bits| operand(0) == Some(bits) || operand(1) == Some(bits);
    match inst.op {
        Op::Binary { op: Binary::And, .. } if has_operand(0) => Some(0),
        Op::Binary { op: Binary::Or, .. } if has_operand(to.mask()) => Some(to.mask()),
        _ => {
            let operands: Option<smallvec::SmallVec<[_; 3]>> =
                (0..inst.args.len()).map(&operand).collect();
            eval::evaluate(&inst.op, from, to, &operands?)
        }
    }
}
