//! Finds the loops that keep private arrays in memory: those whose counters are the only variables
//! in all the indices of some array.
//!
//! The answer is an estimate, from a graph of which values each value is computed from. A wrong one
//! costs code size or speed, and never changes a result.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::trip_count::TripCount;
use crate::analysis::loops::exit_test;
use crate::ir::{Effect, Function, Inst, Label, Op, Region, Space, Type, Unrolling, Value};

/// An array larger than this would not leave a work-item of any GPU enough registers.
pub const MAX_ARRAY_BYTES: u64 = 1024;
const PRIVATE: Type = Type::Ptr(Space::Private);

/// Returns whether an instruction adds a variable to a private pointer.
pub fn is_indexing(function: &Function, inst: &Inst) -> bool {
    inst.op == Op::Offset
        && function.ty(inst.result()) == PRIVATE
        && function.as_constant(inst.args[1]).is_none()
}

pub fn loops_to_unroll(
    function: &Function,
    trip_count: impl Fn(&Inst) -> TripCount,
) -> FxHashSet<Label> {
    let mut graph = ValueGraph {
        function,
        trip_count: &trip_count,
        sources: vec![SmallVec::new(); function.value_count()],
        users: vec![SmallVec::new(); function.value_count()],
        constructs: FxHashMap::default(),
        variables: function.params().to_vec(),
        accessed: Vec::new(),
        pinned: Vec::new(),
    };
    graph.region(&function.body, None, false);
    let ValueGraph { sources, users, constructs, variables, accessed, mut pinned, .. } = graph;

    let is_variable = reach(variables, &[&users], |_| true);
    pinned.extend(accessed.iter().filter(|pointer| is_variable[pointer.index()]));
    let stays_in_memory = reach(pinned, &[&sources, &users], |it| function.ty(it) == PRIVATE);
    let freed = accessed.into_iter().filter(|pointer| !stays_in_memory[pointer.index()]);
    let is_needed = reach(freed.collect(), &[&sources], |_| true);
    let counts = |inst: &Inst| inst.regions[0].params.iter().any(|it| is_needed[it.index()]);
    constructs.into_iter().filter(|(_, inst)| counts(inst)).map(|(label, _)| label).collect()
}

/// For each value, its neighbours in one direction.
type Edges = Vec<SmallVec<[Value; 4]>>;

/// Returns by value whether the edges lead to it from `work`, through values that pass the test.
fn reach(mut work: Vec<Value>, edges: &[&Edges], test: impl Fn(Value) -> bool) -> Vec<bool> {
    let mut is_reached = vec![false; edges[0].len()];
    while let Some(value) = work.pop() {
        if test(value) && !std::mem::replace(&mut is_reached[value.index()], true) {
            work.extend(edges.iter().flat_map(|edges| &edges[value.index()]));
        }
    }
    is_reached
}

struct ValueGraph<'a> {
    function: &'a Function,
    trip_count: &'a dyn Fn(&Inst) -> TripCount,
    sources: Edges,
    users: Edges,
    constructs: FxHashMap<Label, &'a Inst>,
    /// The values that no unrolling makes constant.
    variables: Vec<Value>,
    /// The private pointers through which memory is accessed.
    accessed: Vec<Value>,
    /// The private pointers whose arrays stay in memory, whatever their indices are.
    pinned: Vec<Value>,
}

impl<'a> ValueGraph<'a> {
    fn connect(&mut self, source: Value, user: Value) {
        if self.function.as_constant(source).is_none() {
            self.sources[user.index()].push(source);
            self.users[source.index()].push(user);
        }
    }

    /// `selector` is the value that decides whether the region runs, if the region is a branch.
    fn region(&mut self, region: &'a Region, selector: Option<Value>, is_in_loop: bool) {
        for inst in &region.insts {
            match inst.op {
                Op::Break(label) => {
                    let construct = self.constructs[&label];
                    self.pass_on(&inst.args, &construct.results, selector);
                }
                Op::Continue(label) => {
                    let construct = self.constructs[&label];
                    self.pass_on(&inst.args, &construct.regions[0].params, None);
                }
                Op::Loop(label) => {
                    self.constructs.insert(label, inst);
                    self.enter_loop(inst, label, is_in_loop);
                    self.region(&inst.regions[0], None, true);
                }
                _ if let Some(label) = inst.op.label() => {
                    self.constructs.insert(label, inst);
                    for inner in &inst.regions {
                        self.region(inner, inst.args.first().copied(), is_in_loop);
                    }
                }
                _ => self.operation(inst),
            }
        }
    }

    fn pass_on(&mut self, values: &[Value], receivers: &[Value], selector: Option<Value>) {
        for (&value, &receiver) in values.iter().zip(receivers) {
            for source in selector.into_iter().chain([value]) {
                self.connect(source, receiver);
            }
        }
    }

    fn enter_loop(&mut self, inst: &Inst, label: Label, is_in_loop: bool) {
        let body = &inst.regions[0];
        let mut uses_array =
            |inner: &Inst| inner.args.iter().any(|&arg| self.function.ty(arg) == PRIVATE);
        let may_unroll = !matches!(inst.unrolling, Unrolling::By(_)) && body.any(&mut uses_array);
        let test = body.insts.iter().find(|inner| exit_test(inner, label).is_some());
        match may_unroll.then(|| (self.trip_count)(inst)) {
            Some(TripCount::AtMost(_)) => self.pass_on(&inst.args, &body.params, None),
            // The count may follow from an outer loop's counter.
            Some(TripCount::Unknown) if is_in_loop && let Some(test) = test => {
                self.pass_on(&inst.args, &body.params, Some(test.args[0]));
            }
            _ => {
                self.pass_on(&inst.args, &body.params, None);
                self.variables.extend(&body.params);
            }
        }
    }

    fn operation(&mut self, inst: &Inst) {
        let function = self.function;
        let addresses = match inst.op {
            Op::Load(_) | Op::Store(_) | Op::Zero { .. } => 1,
            Op::Copy { .. } => 2,
            _ => 0,
        };
        let keeps_track = matches!(inst.op, Op::Offset | Op::Select | Op::Compare(_));
        for (index, &arg) in inst.args.iter().enumerate() {
            if function.ty(arg) == PRIVATE && !keeps_track {
                if index < addresses { &mut self.accessed } else { &mut self.pinned }.push(arg);
            }
        }
        let folds = match inst.op {
            Op::Slot { size, .. } => {
                if size > MAX_ARRAY_BYTES {
                    self.pinned.push(inst.result());
                }
                true
            }
            Op::Address(_) => true,
            Op::Load(_) => function.ty(inst.args[0]) == Type::Ptr(Space::Constant),
            _ => inst.op.effect() == Effect::Pure && !inst.args.is_empty(),
        };
        if !folds {
            return self.variables.extend(&inst.results);
        }
        for &arg in &inst.args {
            self.connect(arg, inst.result());
        }
    }
}
