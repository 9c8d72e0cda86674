//! Keeps in a register what a loop accesses at one address throughout, as in `out[i] += ...`.
//!
//! The value is loaded once, before the loop. It is stored once, after the loop, unless another
//! load in the loop may read it. In between it lives in a new slot, which [`super::promote`] must
//! then turn into values.

use rustc_hash::FxHashSet;

use crate::analysis::aliasing::{Aliasing, Footprint};
use crate::analysis::definitions::Definitions;
use crate::analysis::loops::exit_test;
use crate::ir::{
    AccessFlags, Builder, Effect, Function, Inst, Label, Op, Region, Type, Unary, Value, ValueMap,
    Values,
};

/// The most addresses that are carried through one loop. More would not stay in registers.
const MAX_CARRIED: usize = 32;

/// What the pass may assume, and how far it goes.
#[derive(Clone, Copy)]
pub struct Carrying {
    /// Whether a buffer that is written overlaps no other.
    pub are_buffers_apart: bool,
    /// Whether what a loop only reads is carried too. Drivers do that themselves.
    pub takes_loads: bool,
}

/// An address whose value is carried.
struct Carried {
    footprint: Footprint,
    ty: Type,
    align: u32,
    /// Whether one store after the loop replaces those within it.
    is_stored_after: bool,
}

/// What happens to one loop.
struct LoopPlan {
    /// The index in the body of the test that may end the loop before any access, and the outcome
    /// for which the loop goes on.
    test: Option<(usize, bool)>,
    carried: Vec<Carried>,
}

struct Carrier {
    definitions: Definitions,
    aliasing: Aliasing,
    takes_loads: bool,
}

/// Returns whether anything changed. The function must be lowered, and its addresses must have been
/// hoisted.
pub fn run(function: &mut Function, rules: Carrying) -> bool {
    let Some(carrier) = Carrier::new(function, rules) else { return false };
    let mut has_changed = false;
    Builder::rewrite(function, &mut |b, inst| {
        let plan = carrier.plan(&b.function, inst)?;
        has_changed = true;
        Some(carrier.carry(b, inst, &plan))
    });
    has_changed
}

/// Returns whether the pass would do more if it knew that the buffers are apart.
pub fn gains_from_buffers_apart(function: &Function) -> bool {
    let [apart, overlapping] = [true, false].map(|are_buffers_apart| {
        let carrier = Carrier::new(function, Carrying { are_buffers_apart, takes_loads: true })?;
        let mut gain = 0;
        function.body.walk(&mut |inst| {
            for carried in carrier.plan(function, inst).iter().flat_map(|plan| &plan.carried) {
                gain += 1 + usize::from(carried.is_stored_after);
            }
        });
        Some(gain)
    });
    apart > overlapping
}

fn is_access(inst: &Inst) -> bool {
    matches!(inst.op, Op::Load(access) | Op::Store(access) if !access.volatile)
}

fn is_store(inst: &Inst) -> bool {
    matches!(inst.op, Op::Store(_))
}

/// Returns the labels of the constructs within a region.
fn labels_within(region: &Region, labels: &mut FxHashSet<Label>) {
    region.walk(&mut |inst| labels.extend(inst.op.label()));
}

/// Returns whether an instruction jumps to a construct that is not among these, or returns.
fn jumps_beyond(inst: &Inst, labels: &FxHashSet<Label>) -> bool {
    match inst.op {
        Op::Break(label) | Op::Continue(label) => !labels.contains(&label),
        _ => inst.op == Op::Return,
    }
}

impl Carrier {
    /// Returns `None` if the function has no loop that could gain.
    fn new(function: &Function, rules: Carrying) -> Option<Self> {
        let may_gain = |inst: &Inst| is_access(inst) && (rules.takes_loads || is_store(inst));
        let mut has_gain = |inst: &Inst| {
            matches!(inst.op, Op::Loop(_)) && inst.regions[0].insts.iter().any(may_gain)
        };
        function.body.any(&mut has_gain).then(|| Self {
            definitions: Definitions::of(function),
            aliasing: Aliasing::of(function, rules.are_buffers_apart),
            takes_loads: rules.takes_loads,
        })
    }

    fn footprint(&self, function: &Function, access: &Inst) -> Footprint {
        self.aliasing.footprint(function, &self.definitions, access)
    }

    fn plan(&self, function: &Function, construct: &Inst) -> Option<LoopPlan> {
        let Op::Loop(label) = construct.op else { return None };
        let body = &construct.regions[0];
        let rank = self.definitions.rank(*body.params.first()?);
        let is_fixed =
            |access: &&Inst| self.definitions.rank(self.footprint(function, access).base) < rank;
        if !body.insts.iter().filter(|inst| is_access(inst)).any(|inst| is_fixed(&inst)) {
            return None;
        }
        let first = body.insts.iter().position(|inst| inst.op.effect() != Effect::Pure)?;
        let test = exit_test(&body.insts[first], label).map(|goes_on| (first, goes_on));
        let mut accesses = Vec::new();
        let mut has_other_effects = false;
        body.walk(&mut |inst| {
            if !is_access(inst) {
                has_other_effects |= inst.op.effect() == Effect::SideEffect;
            } else {
                accesses.push((self.footprint(function, inst), inst));
            }
        });
        if has_other_effects {
            return None;
        }

        // Only an address that the first iteration is certain to access is known to be valid.
        let mut inner = FxHashSet::default();
        labels_within(body, &mut inner);
        let may_leave = |inst: &Inst| {
            inst.regions.iter().any(|region| region.any(&mut |it| jumps_beyond(it, &inner)))
        };
        let certain = body.insts[first + usize::from(test.is_some())..].iter();
        let certain = certain.take_while(|inst| !may_leave(inst)).filter(|inst| is_access(inst));
        let (stores, loads): (Vec<_>, Vec<_>) =
            certain.filter(is_fixed).partition(|it| is_store(it));
        // A loop that waits for memory must keep reading it, even if the source forgot `volatile`.
        let takes_loads = self.takes_loads
            && test.is_some_and(|(index, _)| self.counts(body, body.insts[index].args[0]));
        let candidates = stores.into_iter().chain(loads.into_iter().filter(|_| takes_loads));

        let mut carried: Vec<Carried> = Vec::new();
        for candidate in candidates.take(4 * MAX_CARRIED) {
            let footprint = self.footprint(function, candidate);
            let ty = function.accessed_type(candidate);
            let is_new = carried.iter().all(|other| other.footprint != footprint);
            if !is_new || ty.is_ptr() || carried.len() == MAX_CARRIED {
                continue;
            }
            let mut others = accesses.iter().filter(|&&(other, access)| {
                let is_same = other == footprint && function.accessed_type(access) == ty;
                !is_same && self.aliasing.may_overlap(footprint, other)
            });
            if others.clone().any(|(_, access)| is_store(access)) {
                continue;
            }
            let is_stored_after = is_store(candidate) && others.next().is_none();
            let is_loaded = accesses.iter().any(|&(other, it)| other == footprint && !is_store(it));
            let (Op::Load(flags) | Op::Store(flags)) = candidate.op else { continue };
            if is_stored_after || is_loaded {
                carried.push(Carried { footprint, ty, align: flags.align, is_stored_after });
            }
        }
        (!carried.is_empty()).then_some(LoopPlan { test, carried })
    }

    /// Returns whether a loop's test compares a parameter that changes by arithmetic alone.
    fn counts(&self, body: &Region, condition: Value) -> bool {
        let next = &body.insts[body.insts.len() - 1].args;
        let is_counter = |value: &Value| {
            let index = body.params.iter().position(|param| param == value);
            let step = index.and_then(|index| self.definitions.get(*next.get(index)?));
            step.is_some_and(|step| step.args.contains(value))
        };
        let test = self.definitions.get(condition);
        test.is_some_and(|test| {
            matches!(test.op, Op::Compare(_)) && test.args.iter().any(is_counter)
        })
    }

    /// Writes the loop with its loads before it and its stores after it, and returns its results.
    fn carry(&self, b: &mut Builder, construct: &mut Inst, plan: &LoopPlan) -> Values {
        let enters = first_test(b, construct, plan.test);
        let slots: Vec<Value> =
            plan.carried.iter().map(|it| b.slot(it.ty.bytes().into(), it.ty.bytes())).collect();
        let carried = || plan.carried.iter().zip(slots.iter().copied());
        let pointer = |b: &mut Builder, it: &Carried| {
            b.offset_imm(it.footprint.base, it.footprint.offset.into())
        };
        b.begin_if(enters);
        for (it, slot) in carried() {
            let pointer = pointer(b, it);
            let value = b.value(Op::Load(AccessFlags::aligned(it.align)), &[pointer], it.ty);
            b.store(slot, value);
        }
        b.end(&[]);
        let store_back = |b: &mut Builder| {
            b.begin_if(enters);
            for (it, slot) in carried().filter(|(it, _)| it.is_stored_after) {
                let value = b.load(slot, it.ty);
                let pointer = pointer(b, it);
                b.effect(Op::Store(AccessFlags::aligned(it.align)), &[pointer, value]);
            }
            b.end(&[]);
        };

        let mut own = FxHashSet::from_iter(construct.op.label());
        labels_within(&construct.regions[0], &mut own);
        let mut rewritten = construct.clone();
        b.rewrite_within(&mut rewritten.regions[0], &mut |b, inst| {
            if jumps_beyond(inst, &own) {
                store_back(b);
            }
            if !is_access(inst) {
                return None;
            }
            let footprint = self.footprint(&b.function, inst);
            let ty = b.function.accessed_type(inst);
            let (it, slot) = carried().find(|(it, _)| it.footprint == footprint && it.ty == ty)?;
            if is_store(inst) {
                b.store(slot, inst.args[1]);
                return it.is_stored_after.then(Values::new);
            }
            inst.op = Op::Load(AccessFlags::aligned(ty.bytes()));
            inst.args[0] = slot;
            None
        });
        b.push(rewritten);
        store_back(b);
        construct.results.clone()
    }
}

/// Emits the loop's first test, and returns whether the loop goes on after that.
fn first_test(b: &mut Builder, construct: &Inst, test: Option<(usize, bool)>) -> Value {
    let Some((index, goes_on)) = test else { return b.bool(true) };
    let body = &construct.regions[0];
    let mut values = ValueMap::default();
    for (&param, &first) in body.params.iter().zip(&construct.args) {
        values.insert(param, first);
    }
    for inst in &body.insts[..index] {
        let args: Values = inst.args.iter().map(|&arg| values.get(arg)).collect();
        let copy = b.value(inst.op.clone(), &args, b.ty(inst.result()));
        values.insert(inst.result(), copy);
    }
    let outcome = values.get(body.insts[index].args[0]);
    if goes_on { outcome } else { b.unary(Unary::Not, outcome) }
}
