//! Deletes the instructions, results and loop parameters that nothing observable depends on. Loops
//! stay, since they may not end.

use crate::ir::{Effect, Function, Inst, Label, Op, Region, Value, Values};

pub fn run(function: &mut Function) {
    run_keeping_loads_if(false, function);
}

/// As [`run`], but can keep unused loads, which may still fault once checks are added.
pub fn run_keeping_loads_if(keeps_loads: bool, function: &mut Function) {
    let mut marker = Marker {
        keeps_loads,
        origins: vec![ValueOrigin::Given; function.value_count()],
        constructs: (0..function.label_count()).map(|_| ConstructUses::default()).collect(),
        live: Live {
            values: vec![false; function.value_count()],
            labels: vec![false; function.label_count()],
        },
        work: Vec::new(),
    };
    marker.region(&function.body, None);
    let live = marker.propagate();
    Sweeper { live, receivers: vec![Default::default(); function.label_count()] }
        .region(&mut function.body);
}

/// The definition of a value.
#[derive(Clone, Copy)]
enum ValueOrigin<'a> {
    /// A constant, or a parameter of the function.
    Given,
    Inst(&'a Inst),
    Result(Label, usize),
    LoopParam(Label, usize),
}

#[derive(Default)]
struct ConstructUses<'a> {
    /// The value that selects one of the construct's regions.
    selector: Option<Value>,
    parent: Option<Label>,
    breaks: Vec<&'a [Value]>,
    /// The loop's first arguments, and those of each `continue`.
    iterations: Vec<&'a [Value]>,
}

struct Live {
    values: Vec<bool>,
    labels: Vec<bool>,
}

struct Marker<'a> {
    keeps_loads: bool,
    origins: Vec<ValueOrigin<'a>>,
    constructs: Vec<ConstructUses<'a>>,
    live: Live,
    work: Vec<Value>,
}

impl<'a> Marker<'a> {
    fn region(&mut self, region: &'a Region, parent: Option<Label>) {
        for inst in &region.insts {
            match inst.op {
                _ if let Some(label) = inst.op.label() => self.construct(inst, label, parent),
                Op::Break(label) => {
                    self.constructs[label.index()].breaks.push(&inst.args);
                    if parent != Some(label) {
                        self.keep(parent);
                    }
                }
                Op::Continue(label) => {
                    self.constructs[label.index()].iterations.push(&inst.args);
                    self.keep(parent);
                }
                Op::Load(_) if self.keeps_loads => {
                    self.work.extend([inst.args[0], inst.result()]);
                    self.keep(parent);
                }
                _ if is_removable(inst) => {
                    self.origins[inst.result().index()] = ValueOrigin::Inst(inst)
                }
                _ => {
                    self.work.extend(&inst.args);
                    self.keep(parent);
                }
            }
        }
    }

    fn construct(&mut self, inst: &'a Inst, label: Label, parent: Option<Label>) {
        let construct = &mut self.constructs[label.index()];
        construct.parent = parent;
        if let Op::Loop(_) = inst.op {
            construct.iterations.push(&inst.args);
        } else {
            construct.selector = inst.args.first().copied();
        }
        for (index, result) in inst.results.iter().enumerate() {
            self.origins[result.index()] = ValueOrigin::Result(label, index);
        }
        for region in &inst.regions {
            for (index, param) in region.params.iter().enumerate() {
                self.origins[param.index()] = ValueOrigin::LoopParam(label, index);
            }
            self.region(region, Some(label));
        }
    }

    /// Marks a construct and those around it as live.
    fn keep(&mut self, mut label: Option<Label>) {
        while let Some(index) = label.map(Label::index).filter(|&index| !self.live.labels[index]) {
            self.live.labels[index] = true;
            self.work.extend(self.constructs[index].selector);
            label = self.constructs[index].parent;
        }
    }

    fn propagate(mut self) -> Live {
        while let Some(value) = self.work.pop() {
            if std::mem::replace(&mut self.live.values[value.index()], true) {
                continue;
            }
            match self.origins[value.index()] {
                ValueOrigin::Given => {}
                ValueOrigin::Inst(inst) => self.work.extend(&inst.args),
                ValueOrigin::Result(label, index) => {
                    self.work.extend(
                        self.constructs[label.index()].breaks.iter().map(|values| values[index]),
                    );
                    self.keep(Some(label));
                }
                ValueOrigin::LoopParam(label, index) => {
                    self.work.extend(
                        self.constructs[label.index()]
                            .iterations
                            .iter()
                            .map(|values| values[index]),
                    );
                }
            }
        }
        self.live
    }
}

fn is_removable(inst: &Inst) -> bool {
    matches!(inst.op.effect(), Effect::Pure | Effect::Removable)
}

struct Sweeper {
    live: Live,
    /// By label, the construct's results and parameters from before the sweep.
    receivers: Vec<(Values, Values)>,
}

impl Sweeper {
    fn region(&mut self, region: &mut Region) {
        region.insts.retain_mut(|inst| self.keeps(inst));
    }

    /// Removes the dead parts of an instruction, and returns whether the instruction stays.
    fn keeps(&mut self, inst: &mut Inst) -> bool {
        if let Some(label) = inst.op.label() {
            if !self.live.labels[label.index()] {
                return false;
            }
            self.receivers[label.index()] = (inst.results.clone(), inst.regions[0].params.clone());
            inst.results.retain(|result| self.live.values[result.index()]);
            for region in &mut inst.regions {
                region.params.retain(|param| self.live.values[param.index()]);
                self.region(region);
            }
        }
        let receivers = match inst.op {
            Op::Break(label) => &self.receivers[label.index()].0,
            Op::Loop(label) | Op::Continue(label) => &self.receivers[label.index()].1,
            _ => return !is_removable(inst) || self.live.values[inst.result().index()],
        };
        let mut receivers = receivers.iter();
        inst.args.retain(|_| {
            receivers.next().is_some_and(|receiver| self.live.values[receiver.index()])
        });
        true
    }
}
