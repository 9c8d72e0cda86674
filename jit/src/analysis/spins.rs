//! Finds the loops that *spin*: they wait for another work-item, and do nothing to end that.
//!
//! A loop that polls memory is taken to be at work instead if it counts its rounds, or if it stores
//! to volatile local memory.

use rustc_hash::FxHashSet;

use super::definitions::Definitions;
use super::loops::exit_test;
use super::waiting::{self, Waiting};
use crate::ir::{Binary, FuncId, Function, Inst, Label, Module, Op, Region, Space, Type};

pub struct Spins {
    /// By function.
    loops: Vec<FxHashSet<Label>>,
    /// For each function, whether it or any that it calls has such a loop.
    may_spin: Vec<bool>,
}

impl Spins {
    pub fn of(module: &Module) -> Self {
        let mut spins = Self { loops: Vec::new(), may_spin: Vec::new() };
        for (function, polling) in module.functions.iter().zip(waiting::loops(module)) {
            let id = FuncId::new(spins.loops.len());
            spins.loops.push(spinning_loops(function, polling));
            let may_spin = function.body.any(&mut |inst| spins.is_spin(id, inst));
            spins.may_spin.push(may_spin);
        }
        spins
    }

    pub fn any(&self) -> bool {
        self.may_spin.contains(&true)
    }

    /// Returns whether an instruction is a loop that spins, or calls a function that may.
    pub fn is_spin(&self, function: FuncId, inst: &Inst) -> bool {
        match inst.op {
            Op::Loop(label) => self.loops[function.index()].contains(&label),
            Op::Call(callee) => self.may_spin[callee.index()],
            _ => false,
        }
    }

    /// Returns whether a work-item may hold a lock from this instruction on, given whether it may
    /// before. Until the group's next barrier, its neighbours may then be waiting for it.
    pub fn may_hold_lock(&self, function: FuncId, inst: &Inst, before: bool) -> bool {
        let mut is_spin = |inst: &Inst| self.is_spin(function, inst);
        match inst.op {
            _ if !self.may_spin[function.index()] => false,
            Op::Barrier(_) => false,
            Op::Loop(_) if inst.regions[0].any(&mut is_spin) => true,
            _ => before || is_spin(inst),
        }
    }
}

fn spinning_loops(function: &Function, polling: Vec<(Label, Waiting)>) -> FxHashSet<Label> {
    let waits = polling.into_iter().filter(|&(_, waiting)| waiting == Waiting::Waits);
    let mut labels = FxHashSet::from_iter(waits.map(|(label, _)| label));
    if labels.is_empty() {
        return labels;
    }
    let definitions = Definitions::of(function);
    let mut shares = |inst: &Inst| {
        matches!(inst.op, Op::Store(access) if access.volatile)
            && function.ty(inst.args[0]) == Type::Ptr(Space::Local)
    };
    function.body.walk(&mut |inst| {
        if let Op::Loop(label) = inst.op
            && labels.contains(&label)
            && (inst.regions[0].any(&mut shares) || counts(&definitions, label, &inst.regions[0]))
        {
            labels.remove(&label);
        }
    });
    labels
}

/// Returns whether one of a loop's exits tests a parameter that each round adds to.
fn counts(definitions: &Definitions, label: Label, body: &Region) -> bool {
    let Some(last) = body.insts.last().filter(|last| last.op == Op::Continue(label)) else {
        return false;
    };
    let mut counters = FxHashSet::default();
    for (&param, &next) in body.params.iter().zip(&last.args) {
        if definitions.binary(next, Binary::Add).is_some_and(|terms| terms.contains(&param)) {
            counters.extend([param, next]);
        }
    }
    let exits = body.insts.iter().filter(|inst| exit_test(inst, label).is_some());
    exits.filter_map(|exit| definitions.get(exit.args[0])).any(|test| {
        matches!(test.op, Op::Compare(_)) && test.args.iter().any(|arg| counters.contains(arg))
    })
}
