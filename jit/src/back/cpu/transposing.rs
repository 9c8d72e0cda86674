//! Unrolls the loops in which each lane walks along a row of its own, as in a product with a
//! transposed matrix.
//!
//! Each iteration would gather one element from every row. Unrolled, each lane loads 16 bytes at
//! once, and a few shuffles sort them by iteration.

use petrary_target::TargetSpec;

use super::lane::CHUNK_BYTES;
use super::shapes::{JumpDestination, LaneShapes};
use crate::analysis::definitions::Definitions;
use crate::analysis::steps::Steps;
use crate::ir::{Effect, Function, Inst, Module, Op, Space, Type, Value};
use crate::observe::pass;
use crate::passes::unroll::{BUDGET, unroll_chosen};
use crate::passes::{addresses, clean_up, hoist};

/// The most instructions of a loop that is unrolled.
const MAX_INSTRUCTIONS: usize = 120;

/// Returns the results of the loads that unrolling would merge, if the instruction is such a loop.
pub fn loads(
    function: &Function,
    definitions: &Definitions,
    shapes: &LaneShapes,
    construct: &Inst,
) -> Vec<Value> {
    let Op::Loop(label) = construct.op else { return Vec::new() };
    let body = &construct.regions[0];
    let is_gather = |inst: &&Inst| {
        let Op::Load(access) = inst.op else { return false };
        let bytes = function.accessed_type(inst).bytes();
        !access.volatile
            && bytes >= 4
            && function.ty(inst.args[0]) != Type::Ptr(Space::Private)
            && shapes.stride(inst.args[0]).is_none_or(|it| it.unsigned_abs() > bytes.into())
    };
    // Chunks are only loaded while all lanes are active.
    if shapes.divergence(JumpDestination::NextRound(label)).leaks
        || body.insts.len() > MAX_INSTRUCTIONS
        || body.insts[body.insts.len() - 1].op != Op::Continue(label)
        || !body.insts.iter().any(|inst| is_gather(&inst))
        || body.any(&mut |inst| matches!(inst.op, Op::Loop(_)))
    {
        return Vec::new();
    }
    // A load cannot move up past a store to its own address space.
    let may_write = |inst: &Inst, load: &Inst| match inst.op {
        Op::Store(_) => function.ty(inst.args[0]) == function.ty(load.args[0]),
        _ => inst.op.effect() == Effect::SideEffect,
    };
    let steps = Steps::of(function, definitions, body);
    let walks = |load: &&Inst| {
        steps.get(load.args[0]) == Some(function.accessed_type(load).bytes().into())
            && !body.any(&mut |inst| may_write(inst, load))
    };
    body.insts.iter().filter(is_gather).filter(walks).map(Inst::result).collect()
}

/// Returns whether any loop was unrolled.
pub fn unroll(module: &mut Module, shapes: &[LaneShapes], target: &TargetSpec) -> bool {
    let mut budget = BUDGET;
    for (function, shapes) in module.functions.iter_mut().zip(shapes) {
        let definitions = Definitions::of(function);
        let mut factors = Vec::new();
        function.body.walk(&mut |inst| {
            let sizes = loads(function, &definitions, shapes, inst).into_iter();
            if let Some(bytes) = sizes.map(|value| function.ty(value).bytes()).min() {
                factors.push((inst.op.clone(), (CHUNK_BYTES / bytes) as usize));
            }
        });
        let factor = |_: &Function, inst: &Inst| {
            factors.iter().find(|(op, _)| *op == inst.op).map(|&(_, factor)| factor)
        };
        if !factors.is_empty()
            && pass("unroll", function, |it| unroll_chosen(it, &mut budget, factor))
        {
            clean_up(function, &module.variables);
            pass("addresses", function, |function| addresses::run(function, target));
            clean_up(function, &module.variables);
            pass("hoist", function, hoist::run);
        }
    }
    budget < BUDGET
}
