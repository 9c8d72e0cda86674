//! Steers round lavapipe's faults in control flow, each of which silently gives wrong results.

use std::mem::take;

use super::shallow::{MOST_LEVELS, block};
use crate::ir::{Compare, Function, Hardware, Inst, Op, Pos, Region, Type, Value, Values};

pub fn avoid_faults(function: &mut Function, is_kernel: bool, is_old: bool) {
    let mut body = take(&mut function.body);
    return_once(function, &mut body);
    keep_rows(function, &mut body);
    if is_old {
        let (levels, labels) = (vec![0; function.value_count()], vec![0; function.label_count()]);
        Results { function, levels, labels, open: Vec::new() }.region(&mut body);
        if is_kernel {
            retire_spare_lanes(function, &mut body);
        }
    }
    function.body = body;
}

/// Mesa nests all that follows a return within an `else`, and lavapipe ignores the conditions beyond 80 levels.
fn return_once(function: &mut Function, body: &mut Region) {
    let mut returns = 0;
    body.walk(&mut |inst| returns += usize::from(inst.op == Op::Return));
    if returns <= MOST_LEVELS {
        return;
    }
    let (label, pos) = (function.new_label(), function.pos);
    body.walk_mut(&mut |inst| {
        if inst.op == Op::Return {
            inst.op = Op::Break(label);
        }
    });
    let results: Values = function.results.clone().into_iter().map(|ty| function.new_value(ty)).collect();
    let block = block(label, &results, take(&mut body.insts), pos);
    body.insts = vec![block, Inst::new(Op::Return, &results, &[], pos)];
}

/// Mesa does the same to the breaks from a block, but not to those from a loop that seems able to go round.
fn keep_rows(function: &mut Function, body: &mut Region) {
    let mut breaks = vec![0; function.label_count()];
    body.walk(&mut |inst| {
        if let Op::Break(label) = inst.op {
            breaks[label.index()] += 1;
        }
    });
    body.walk_mut(&mut |inst| {
        let Op::Block(label) = inst.op else { return };
        if breaks[label.index()] > MOST_LEVELS {
            inst.op = Op::Loop(label);
            let insts = &mut inst.regions[0].insts;
            if let Some(exit) = insts.pop().filter(|exit| exit.op != Op::Unreachable) {
                insts.extend(seemingly_conditional(function, Compare::Ne, 0, exit));
            }
            insts.push(Inst::new(Op::Continue(label), &[], &[], inst.pos));
        }
    });
}

/// The lanes that fill up the last vector of a group keep old lavapipe's loops going, past barriers too.
fn retire_spare_lanes(function: &mut Function, body: &mut Region) {
    let pos = function.pos;
    let [size, id] = [Hardware::GroupSize, Hardware::LocalId].map(|what| hardware(function, what, pos));
    let test = exit_if(function, Compare::ULe, [size.result(), id.result()], Inst::new(Op::Return, &[], &[], pos));
    body.insts.splice(0..0, [size, id].into_iter().chain(test));
}

/// Old lavapipe goes on computing a loop's values for work-items that have left it, unless they meet others in a phi.
/// So each jump that takes such a value out of a loop gets a twin, which is never taken.
struct Results<'a> {
    function: &'a mut Function,
    /// How many loops are around each value, not counting the one whose parameter it is.
    levels: Vec<usize>,
    /// How many are around each construct.
    labels: Vec<usize>,
    /// The twins for each open loop.
    open: Vec<Vec<Inst>>,
}

impl Results<'_> {
    fn region(&mut self, region: &mut Region) {
        for inst in &mut region.insts {
            let level = self.open.len();
            let params = inst.regions.iter().flat_map(|region| &region.params);
            inst.results.iter().chain(params).for_each(|value| self.levels[value.index()] = level);
            inst.op.label().iter().for_each(|label| self.labels[label.index()] = level);
            match inst.op {
                Op::Loop(_) => self.repeat(&mut inst.regions[0]),
                Op::Break(label) => self.exit(inst, self.labels[label.index()]),
                Op::Continue(label) => self.exit(inst, self.labels[label.index()] + 1),
                Op::Return => self.exit(inst, 0),
                _ => inst.regions.iter_mut().for_each(|region| self.region(region)),
            }
        }
    }

    fn repeat(&mut self, body: &mut Region) {
        self.open.push(Vec::new());
        self.region(body);
        for (index, twin) in self.open.pop().into_iter().flatten().enumerate() {
            body.insts.splice(0..0, seemingly_conditional(self.function, Compare::Eq, index, twin));
        }
    }

    /// The jump goes on within `level` loops.
    fn exit(&mut self, jump: &Inst, level: usize) {
        let deepest = jump.args.iter().map(|arg| self.levels[arg.index()]).fold(level, usize::max);
        for twins in &mut self.open[level..deepest] {
            if twins.iter().all(|twin| twin.op != jump.op) {
                let zeros = jump.args.iter().map(|&arg| self.function.constant(self.function.ty(arg), 0));
                twins.push(Inst { args: zeros.collect(), ..jump.clone() });
            }
        }
    }
}

/// Compares the group's id with one that no group has. The driver knows no answer, nor that for another `variant`.
fn seemingly_conditional(function: &mut Function, compare: Compare, variant: usize, exit: Inst) -> [Inst; 3] {
    let group = hardware(function, Hardware::GroupId, exit.pos);
    let no_group = function.constant(Type::I32, !variant as u64);
    let [test, choice] = exit_if(function, compare, [group.result(), no_group], exit);
    [group, test, choice]
}

fn hardware(function: &mut Function, what: Hardware, pos: Pos) -> Inst {
    Inst::new(Op::Hardware(what, 0), &[], &[function.new_value(Type::I32)], pos)
}

fn exit_if(function: &mut Function, compare: Compare, operands: [Value; 2], exit: Inst) -> [Inst; 2] {
    let (condition, label, pos) = (function.new_value(Type::Bool), function.new_label(), exit.pos);
    let regions = [exit, Inst::new(Op::Break(label), &[], &[], pos)].map(|only| Region::of(vec![only]));
    let choice = Inst { regions: regions.into(), ..Inst::new(Op::If(label), &[condition], &[], pos) };
    [Inst::new(Op::Compare(compare), &operands, &[condition], pos), choice]
}
