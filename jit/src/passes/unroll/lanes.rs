//! Runs the iterations of a work-item's inner loops side by side, in the lanes of the CPU's
//! vectors.
//!
//! A main loop comes first, in which each lane adds its number to the counter. The original loop
//! does the remainder. Only integers are summed across lanes, since another order would change the
//! bits of a float.

use rustc_hash::FxHashMap;

use super::copier::{IterationCopier, LoopBody};
use super::partial::{Counted, counted, has_one_exit, main_loop};
use crate::analysis::aliasing::Aliasing;
use crate::analysis::definitions::Definitions;
use crate::analysis::loops::exit_test;
use crate::analysis::steps::Steps;
use crate::ir::{
    Binary, Builder, Effect, Function, Inst, Op, Region, SubGroupOp, Type, Value, Values,
};

/// The most instructions of a loop that is run in lanes.
const MAX_INSTRUCTIONS: usize = 400;

/// What one parameter of a loop does.
#[derive(Clone, Copy)]
enum ParamRole {
    /// It grows by this much in each iteration.
    Counter(i64),
    /// It gathers one value from each iteration, by this operation.
    Total(Binary),
}

/// Finds and rewrites the loops of one lowered function.
pub struct LoopsInLanes {
    definitions: Definitions,
    aliasing: Aliasing,
}

impl LoopsInLanes {
    pub fn new(function: &Function, are_buffers_apart: bool) -> Self {
        Self {
            definitions: Definitions::of(function),
            aliasing: Aliasing::of(function, are_buffers_apart),
        }
    }

    /// Returns whether the instruction is a loop whose iterations can run side by side.
    pub fn takes(&self, function: &Function, inst: &Inst) -> bool {
        self.plan(function, inst).is_some()
    }

    pub fn rewrite(&self, function: &mut Function, lanes: u8) {
        let mut copier = IterationCopier::default();
        Builder::rewrite(function, &mut |b, inst| {
            let (shape, counted, roles) = self.plan(&b.function, inst)?;
            let neutral = |(&first, role): (&Value, &ParamRole)| match *role {
                ParamRole::Counter(_) => first,
                ParamRole::Total(op) => b.constant(b.ty(first), op.neutral_operand(b.ty(first))),
            };
            let first: Values = inst.args.iter().zip(&roles).map(neutral).collect();
            let last = main_loop(b, inst, &first, &counted, lanes.into(), |b, params| {
                let lane = b.value(Op::Warp { op: SubGroupOp::Lane, width: lanes }, &[], Type::I32);
                let own: Values = params
                    .iter()
                    .zip(&roles)
                    .map(|(&param, &role)| advanced(b, param, role, lane))
                    .collect();
                let mut insts = Vec::new();
                let body = (shape, &inst.regions[0]);
                let mut next =
                    copier.iteration(&mut b.function, body, &own, Some(counted.exit), &mut insts);
                for inst in insts {
                    b.push(inst);
                }
                let all = b.int(Type::I32, lanes.into());
                for (index, &role) in roles.iter().enumerate() {
                    if let ParamRole::Counter(_) = role {
                        next[index] = advanced(b, params[index], role, all);
                    }
                }
                next
            });
            for ((arg, last), role) in inst.args.iter_mut().zip(last).zip(roles) {
                *arg = match role {
                    ParamRole::Counter(_) => last,
                    ParamRole::Total(op) => {
                        let reduce = Op::Warp { op: SubGroupOp::Reduce(op), width: lanes };
                        let everyone = b.int(Type::I32, -1);
                        let total = b.value(reduce, &[last, everyone], b.ty(last));
                        b.binary(op, *arg, total)
                    }
                };
            }
            None
        });
    }

    fn plan(
        &self,
        function: &Function,
        inst: &Inst,
    ) -> Option<(LoopBody, Counted, Vec<ParamRole>)> {
        let Op::Loop(label) = inst.op else { return None };
        let body = &inst.regions[0];
        let (next, work) = body.insts.split_last()?;
        let is_plain = |inst: &Inst| match inst.op {
            Op::Load(access) | Op::Store(access) => !access.volatile,
            _ => inst.op.effect() == Effect::Pure || exit_test(inst, label).is_some(),
        };
        if work.len() > MAX_INSTRUCTIONS || !work.iter().all(is_plain) || !has_one_exit(inst) {
            return None;
        }
        let shape = LoopBody::of(inst)?;
        let counted = counted(function, &self.definitions, shape, body)?;
        let steps = Steps::of(function, &self.definitions, body);
        if !self.has_independent_rows(function, body, &steps) {
            return None;
        }
        let mut uses: FxHashMap<Value, u32> = FxHashMap::default();
        for &arg in body.insts.iter().flat_map(|inst| &inst.args) {
            *uses.entry(arg).or_default() += 1;
        }
        let role = |(&param, &next): (&Value, &Value)| {
            if let Some(step) = steps.get(param) {
                return Some(ParamRole::Counter(step));
            }
            let update = self.definitions.get(next)?;
            let Op::Binary { op, .. } = update.op else { return None };
            use Binary::{Add, And, Or, SMax, SMin, UMax, UMin, Xor};
            let is_total = matches!(op, Add | And | Or | Xor | UMin | UMax | SMin | SMax)
                && matches!(function.ty(param), Type::I32 | Type::I64)
                && update.args[..2].contains(&param)
                && [param, next].iter().all(|value| uses.get(value) == Some(&1));
            is_total.then_some(ParamRole::Total(op))
        };
        let roles = body.params.iter().zip(&next.args).map(role).collect::<Option<_>>()?;
        Some((shape, counted, roles))
    }

    /// Returns whether the loop goes through memory element by element, and no iteration touches
    /// what another one stores.
    fn has_independent_rows(&self, function: &Function, body: &Region, steps: &Steps) -> bool {
        let is_store = |inst: &&Inst| matches!(inst.op, Op::Store(_));
        let accesses =
            body.insts.iter().filter(|inst| is_store(inst) || matches!(inst.op, Op::Load(_)));
        let is_row = |inst: &Inst| {
            steps.get(inst.args[0]) == Some(function.accessed_type(inst).bytes().into())
        };
        let is_fixed_load = |inst: &Inst| !is_store(&inst) && steps.get(inst.args[0]) == Some(0);
        let footprint = |inst| self.aliasing.footprint(function, &self.definitions, inst);
        let is_independent = |store: &Inst| {
            accesses.clone().all(|other| {
                (other.args[0] == store.args[0] && is_row(other))
                    || self.aliasing.are_separate(
                        self.aliasing.footprint(function, &self.definitions, store),
                        footprint(other),
                    )
            })
        };
        accesses.clone().any(is_row)
            && accesses.clone().all(|inst| is_row(inst) || is_fixed_load(inst))
            && accesses.clone().filter(is_store).all(is_independent)
    }
}

/// Returns a parameter's value after this many more iterations, if it is a counter.
fn advanced(b: &mut Builder, param: Value, role: ParamRole, iterations: Value) -> Value {
    let ParamRole::Counter(step) = role else { return param };
    let is_pointer = b.ty(param).is_ptr();
    let iterations = b.resize(iterations, if is_pointer { Type::I64 } else { b.ty(param) }, true);
    let distance = b.binary_imm(Binary::Mul, iterations, step as u64);
    if is_pointer { b.offset(param, distance) } else { b.binary(Binary::Add, param, distance) }
}
