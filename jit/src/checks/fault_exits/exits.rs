//! The ways in which a work-item can leave a loop early.

use super::count::has_one_continue;
use crate::checks::{return_zeros, zeros};
use crate::ir::{
    Binary, Builder, Effect, Function, Inst, Label, Op, Region, Type, Unary, Value, Values,
};

/// A jump that is added to leave a loop early. It passes zeros.
#[derive(Clone)]
pub enum EarlyExit {
    Return,
    Break {
        to: Label,
        types: Vec<Type>,
        /// A slot that the jump sets, if it leaves invalid pointers that no check would catch.
        null_flag: Option<Value>,
    },
}

impl EarlyExit {
    pub fn take(&self, b: &mut Builder) {
        match self {
            Self::Return => return_zeros(b),
            Self::Break { to, types, null_flag } => {
                if let Some(flag) = *null_flag {
                    let one = b.constant(Type::I32, 1);
                    b.store(flag, one);
                }
                let values = zeros(b, types.iter().copied());
                b.effect(Op::Break(*to), &values);
            }
        }
    }

    /// Returns whether zeros are harmless for everything that leaves the loop. They are not for a
    /// pointer, whose uses would need a test, nor for an outer loop's counter, which would restart.
    pub fn can_pass_zeros(function: &Function, loop_inst: &Inst) -> bool {
        let has_pointer =
            |values: &[Value]| values.iter().any(|&value| function.ty(value).is_ptr());
        let is_harmful =
            |jump: &&Inst| matches!(jump.op, Op::Continue(_)) || has_pointer(&jump.args);
        !has_pointer(&loop_inst.results) && !jumps_out(loop_inst).iter().any(is_harmful)
    }

    /// Returns an exit that continues after the loop, since a barrier may follow. It can also be
    /// taken just before the loop. The loop may be wrapped in one or two new blocks.
    pub fn past(function: &mut Function, label: Label, loop_inst: &mut Inst) -> Self {
        let pos = loop_inst.pos;
        if loop_inst.regions[0].any(&mut |inst| inst.op == Op::Break(label)) {
            let end = function.new_label();
            let results = values_like(function, &loop_inst.results);
            let leave = Inst::new(Op::Break(end), &results, &[], pos);
            put_in_block(loop_inst, end, results, leave);
            return Self::to(function, end, &loop_inst.results);
        }
        // Nothing follows this loop, so the exit goes where one of the loop's own jumps leads.
        let mut next_iteration = None;
        for jump in jumps_out(loop_inst) {
            match jump.op {
                Op::Break(to) => return Self::to(function, to, &jump.args),
                Op::Continue(_) => next_iteration = Some(jump.clone()),
                _ => {}
            }
        }
        let Some(mut next_iteration) = next_iteration else { return Self::Return };
        // An outer loop with such a `continue` has no known bound, so it polls for faults itself.
        let [end, around] = [(); 2].map(|()| function.new_label());
        next_iteration.args = values_like(function, &next_iteration.args);
        let exit = Self::to(function, end, &next_iteration.args);
        put_in_block(loop_inst, end, Values::new(), Inst::new(Op::Unreachable, &[], &[], pos));
        put_in_block(loop_inst, around, next_iteration.args.clone(), next_iteration);
        exit
    }

    fn to(function: &Function, to: Label, values: &[Value]) -> Self {
        Self::Break {
            to,
            types: values.iter().map(|&value| function.ty(value)).collect(),
            null_flag: None,
        }
    }
}

fn values_like(function: &mut Function, values: &[Value]) -> Values {
    values.iter().map(|&value| function.new_value(function.ty(value))).collect()
}

/// Wraps an instruction in a block, which takes over its results. The instruction gets `results`
/// instead.
fn put_in_block(inst: &mut Inst, label: Label, results: Values, terminator: Inst) {
    let block = Inst::new(Op::Block(label), &[], &inst.results, inst.pos);
    let inner = Inst { results, ..std::mem::replace(inst, block) };
    inst.regions = vec![Region::of(vec![inner, terminator])];
}

/// An `if` that every iteration passes, with one branch that does nothing but leave the loop. It
/// passes the iteration's real values, which the first passes have not folded by its condition.
#[derive(Clone, Copy)]
pub struct ExistingExit {
    pub test: Label,
    leaves_on: bool,
}

impl ExistingExit {
    pub fn of(label: Label, body: &Region) -> Option<Self> {
        if !has_one_continue(label, body) {
            return None;
        }
        body.insts.iter().find_map(|inst| match inst.op {
            Op::If(test) => {
                let index =
                    inst.regions.iter().position(|region| only_leaves(&region.insts, test))?;
                Some(Self { test, leaves_on: index == 0 })
            }
            Op::Block(end) => Self::of_block(end, &inst.regions[0]),
            _ => None,
        })
    }

    /// Finds an exit in the form that `if let` gives: an `if` skips the rest of a block, and that
    /// rest leaves the loop.
    fn of_block(end: Label, block: &Region) -> Option<Self> {
        let ends_block = |region: &Region| region.any(&mut |inst| inst.op == Op::Break(end));
        let position = block.insts.iter().position(|inst| inst.regions.iter().any(ends_block))?;
        let (skip, rest) = block.insts[position..].split_first()?;
        let Op::If(test) = skip.op else { return None };
        let index = skip.regions.iter().position(|region| region.insts[0].op == Op::Break(test))?;
        only_leaves(rest, end).then_some(Self { test, leaves_on: index == 0 })
    }

    /// Makes the `if` leave the loop on this condition too.
    pub fn take_if(self, b: &mut Builder, test: &mut Inst, condition: Value) {
        test.args[0] = if self.leaves_on {
            b.binary(Binary::Or, test.args[0], condition)
        } else {
            let stays = b.unary(Unary::Not, condition);
            b.binary(Binary::And, test.args[0], stays)
        };
    }
}

/// Returns whether these last instructions of a region always jump beyond its construct, without
/// accessing memory. An access might rely on the exit's condition.
fn only_leaves(insts: &[Inst], construct: Label) -> bool {
    insts.iter().all(|inst| match inst.op {
        Op::Break(to) => to != construct,
        Op::Continue(_) | Op::Return | Op::Fault { .. } => true,
        Op::If(_) | Op::Block(_) => {
            inst.regions.iter().all(|region| only_leaves(&region.insts, construct))
        }
        _ => inst.op.effect() == Effect::Pure,
    })
}

/// Returns the jumps within a construct that lead beyond its end.
pub fn jumps_out(construct: &Inst) -> Vec<&Inst> {
    let mut own_labels = rustc_hash::FxHashSet::from_iter(construct.op.label());
    let mut jumps = Vec::new();
    for region in &construct.regions {
        region.walk(&mut |inst| match inst.op {
            Op::Break(to) | Op::Continue(to) if !own_labels.contains(&to) => jumps.push(inst),
            Op::Return => jumps.push(inst),
            _ => own_labels.extend(inst.op.label()),
        });
    }
    jumps
}
