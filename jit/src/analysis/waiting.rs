//! Finds the loops in which a work-item may wait for another, as at a lock.
//!
//! Such a loop *polls*: it reads one address again and again, atomically or through `volatile`, and
//! what it finds decides whether it ends.

use rustc_hash::FxHashSet;

use super::calls::transitively_holds;
use super::definitions::Definitions;
use super::loops::exit_test;
use crate::ir::{
    AtomicOp, Compare, Conversion, Function, Inst, Label, Module, Op, Region, Space, Type, Value,
};

/// How a loop depends on other work-items. Later kinds depend on them more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Waiting {
    #[default]
    Never,
    /// It repeats a compare-and-swap until no other work-item has come between. One of those that
    /// try always succeeds.
    Retries,
    /// It may go on until another work-item has done something.
    Waits,
}

/// Returns for each function the loops that retry or wait.
pub fn loops(module: &Module) -> Vec<Vec<(Label, Waiting)>> {
    let may_poll = transitively_holds(module, |inst| match inst.op {
        Op::Atomic { op, .. } => op != AtomicOp::Store,
        Op::Load(access) => access.volatile,
        _ => false,
    });
    let of_function = |(function, &has_polls): (&Function, &bool)| {
        let mut found = Vec::new();
        if has_polls {
            let definitions = Definitions::of(function);
            function.body.walk(&mut |inst| {
                let Op::Loop(label) = inst.op else { return };
                if polls(function, &may_poll, label, &inst.regions[0]) {
                    let retries = retries(&definitions, label, &inst.regions[0]);
                    found.push((label, if retries { Waiting::Retries } else { Waiting::Waits }));
                }
            });
        }
        found
    };
    module.functions.iter().zip(&may_poll).map(of_function).collect()
}

/// Returns the most that any of a module's loops depends on other work-items.
pub fn of_module(module: &Module) -> Waiting {
    loops(module).into_iter().flatten().map(|(_, waiting)| waiting).max().unwrap_or_default()
}

/// Returns whether a loop's end depends on a poll.
fn polls(function: &Function, may_poll: &[bool], label: Label, body: &Region) -> bool {
    // The values that may differ from one iteration to the next even if memory stays as it is.
    let mut changing = FxHashSet::from_iter(body.params.iter().copied());
    let mut reads = Vec::new();
    let mut atomics = 0;
    let mut has_barrier = false;
    body.walk(&mut |inst| {
        let is_fixed = !inst.args.first().is_some_and(|pointer| changing.contains(pointer));
        let is_shared = |pointer| function.ty(pointer) != Type::Ptr(Space::Private);
        match inst.op {
            Op::Atomic { .. } if is_fixed => {
                atomics += 1;
                reads.push(inst);
            }
            Op::Load(access) if access.volatile && is_fixed && is_shared(inst.args[0]) => {
                reads.push(inst);
            }
            Op::Call(callee) if may_poll[callee.index()] => reads.push(inst),
            Op::Barrier(_) => has_barrier = true,
            _ => {}
        }
        if !inst.regions.is_empty() || inst.args.iter().any(|arg| changing.contains(arg)) {
            changing.extend(&inst.results);
        }
        changing.extend(inst.regions.iter().flat_map(|region| &region.params));
    });
    // A counter that the loop itself advances, as that of a queue of work, ends the loop unaided.
    let advances = |inst: &Inst| {
        matches!(inst.op, Op::Atomic { op: AtomicOp::Add, .. })
            && function.as_constant(inst.args[1]) != Some(0)
            && atomics == 1
    };
    let polled = reads.into_iter().filter(|inst| !advances(inst)).flat_map(|inst| &inst.results);
    let mut influence =
        Influence { values: polled.copied().collect(), open: Vec::new(), decides_exit: false };
    // At a barrier, the other work-items get their turn anyway.
    if has_barrier || influence.values.is_empty() {
        return false;
    }
    loop {
        let before = influence.values.len();
        influence.open =
            vec![OpenConstruct { label, params: &body.params, results: &[], is_chosen: false }];
        influence.region(body);
        if influence.decides_exit || influence.values.len() == before {
            return influence.decides_exit;
        }
    }
}

/// Follows what depends on the polled values within a loop.
struct Influence<'a> {
    values: FxHashSet<Value>,
    /// The loop, and the constructs within it around the current instruction.
    open: Vec<OpenConstruct<'a>>,
    decides_exit: bool,
}

struct OpenConstruct<'a> {
    label: Label,
    params: &'a [Value],
    results: &'a [Value],
    /// Whether a polled value has had a part in reaching the current point of the construct.
    is_chosen: bool,
}

impl<'a> Influence<'a> {
    fn region(&mut self, region: &'a Region) {
        for inst in &region.insts {
            let has_influence = inst.args.iter().any(|arg| self.values.contains(arg));
            match (&inst.op, inst.op.label()) {
                (_, Some(label)) => {
                    let params = &inst.regions[0].params;
                    self.pass(&inst.args, params, false);
                    let is_chosen = has_influence && !matches!(inst.op, Op::Loop(_));
                    self.open.push(OpenConstruct {
                        label,
                        params,
                        results: &inst.results,
                        is_chosen,
                    });
                    for region in &inst.regions {
                        self.region(region);
                    }
                    self.open.pop();
                }
                (Op::Break(_) | Op::Continue(_) | Op::Return, _) => self.jump(inst),
                _ if has_influence => self.values.extend(&inst.results),
                _ => {}
            }
        }
    }

    fn jump(&mut self, inst: &Inst) {
        let is_target = |open: &OpenConstruct<'_>| matches!(inst.op, Op::Break(label) | Op::Continue(label) if label == open.label);
        let depth = self.open.iter().position(is_target);
        let passed = &mut self.open[depth.unwrap_or(0)..];
        let is_chosen = passed.iter().any(|open| open.is_chosen);
        // Whatever the jump skips is chosen too.
        for open in passed {
            open.is_chosen |= is_chosen;
        }
        match (&inst.op, depth) {
            (Op::Continue(_), Some(depth)) => {
                self.pass(&inst.args, self.open[depth].params, is_chosen)
            }
            (_, Some(depth @ 1..)) => self.pass(&inst.args, self.open[depth].results, is_chosen),
            _ => self.decides_exit |= is_chosen,
        }
    }

    fn pass(&mut self, args: &[Value], receivers: &[Value], is_chosen: bool) {
        for (arg, &receiver) in args.iter().zip(receivers) {
            if is_chosen || self.values.contains(arg) {
                self.values.insert(receiver);
            }
        }
    }
}

/// Returns whether each iteration tries to swap the value that it last found, and ends the loop if
/// that succeeds.
fn retries(definitions: &Definitions, label: Label, body: &Region) -> bool {
    let bits = |value| {
        let source = |value: &Value| {
            let cast =
                definitions.get(*value).filter(|it| it.op == Op::Convert(Conversion::Bits))?;
            Some(cast.args[0])
        };
        std::iter::successors(Some(value), source).last().unwrap_or(value)
    };
    let is_swap =
        |inst: &&Inst| matches!(inst.op, Op::Atomic { op: AtomicOp::CompareExchange, .. });
    let mut continues = 0;
    body.walk(&mut |inst| continues += usize::from(inst.op == Op::Continue(label)));
    let next = &body.insts[body.insts.len() - 1];
    let (Some(swap), 1, true) =
        (body.insts.iter().find(is_swap), continues, next.op == Op::Continue(label))
    else {
        return false;
    };
    let is_read = |value| {
        let reads = |inst: &&Inst| matches!(inst.op, Op::Load(_) | Op::Atomic { .. });
        let mut reads = body.insts.iter().filter(reads);
        reads.any(|inst| inst.args[0] == swap.args[0] && inst.results.contains(&bits(value)))
    };
    let expected = bits(swap.args[1]);
    let is_fresh = match body.params.iter().position(|&param| param == expected) {
        Some(index) => match definitions.get(bits(next.args[index])) {
            Some(choice) if choice.op == Op::Select => {
                choice.args[1..].iter().any(|&it| is_read(it))
            }
            _ => is_read(next.args[index]),
        },
        None => is_read(expected),
    };
    let ends_on_success = |inst: &Inst| {
        let goes_on = exit_test(inst, label)?;
        let test = definitions.get(inst.args[0])?;
        let Op::Compare(op @ (Compare::Eq | Compare::Ne | Compare::FEq | Compare::FNe)) = test.op
        else {
            return None;
        };
        let compared = [bits(test.args[0]), bits(test.args[1])];
        let is_of_swap = compared.contains(&swap.result()) && compared.contains(&expected);
        Some(is_of_swap && goes_on == matches!(op, Compare::Ne | Compare::FNe))
    };
    is_fresh && body.insts.iter().any(|inst| ends_on_success(inst) == Some(true))
}
