//! Works around lavapipe's bugs, each of which silently gives wrong results.

use std::mem::take;

use super::lavapipe_nesting::JumpEscapes;
use crate::ir::{
    Binary, Builder, Compare, Function, HardwareQuery, Inst, Op, Pos, Region, Type, Value, Values,
    eval,
};
use crate::lower::legalize::else_if_chains::{MAX_LEVELS, block};

/// A region with up to this many early exits gains nothing from a loop, since the loop and the test
/// after it add levels too.
const FEW_EXITS: usize = 2;

/// Keeps long sequences of early exits from nesting: see [`super::lavapipe_nesting`].
pub fn keep_exits_flat(function: &mut Function) {
    let mut body = take(&mut function.body);
    return_once(function, &mut body);
    function.body = body;
    let jumps = JumpEscapes::of(function);
    let mut body = take(&mut function.body);
    wrap_exit_sequences(function, &jumps, &mut body, 0);
    function.body = body;
}

/// Once lavapipe knows that an operand of a division is zero, it gives any value for `x / 0`, and
/// +0 for `0 / x`. It may learn that by inlining or unrolling, so each operand that can be zero is
/// combined with a zero that lavapipe cannot know.
pub fn hide_zeros_from_division(function: &mut Function) {
    Builder::rewrite(function, &mut |b, inst| {
        if !matches!(inst.op, Op::Binary { op: Binary::FDiv, .. }) {
            return None;
        }
        let ty = b.ty(inst.result());
        let zero = hidden_zero(b, ty.as_int());
        for operand in &mut inst.args {
            if b.function.as_constant(*operand).is_none_or(|bits| eval::float(ty, bits) == 0.0) {
                let bits = b.reinterpret(*operand, ty.as_int());
                let hidden = b.binary(Binary::Xor, bits, zero);
                *operand = b.reinterpret(hidden, ty);
            }
        }
        None
    });
}

/// Lavapipe never finds a uniform `clamp(x, -1, 1)` equal to -1. It may derive that clamp from
/// comparisons, so they and the maxima get a -1 that it cannot know.
pub fn hide_minus_one(function: &mut Function) {
    Builder::rewrite(function, &mut |b, inst| {
        if matches!(inst.op, Op::Compare(_) | Op::Binary { op: Binary::SMax, .. }) {
            for operand in &mut inst.args {
                let is_all_ones = b.function.as_constant(*operand) == Some(u32::MAX.into());
                if is_all_ones && b.ty(*operand) == Type::I32 {
                    let zero = hidden_zero(b, Type::I32);
                    *operand = b.binary(Binary::Xor, *operand, zero);
                }
            }
        }
        None
    });
}

/// Returns an integer zero that lavapipe cannot know.
fn hidden_zero(b: &mut Builder, ty: Type) -> Value {
    let group = b.value(Op::Hardware(HardwareQuery::GroupId, 0), &[], Type::I32);
    let never = b.compare_imm(Compare::Eq, group, u32::MAX.into());
    b.resize(never, ty, false)
}

/// If a function has many returns, turns them into breaks from one block.
fn return_once(function: &mut Function, body: &mut Region) {
    let mut returns = 0;
    body.walk(&mut |inst| returns += usize::from(inst.op == Op::Return));
    if returns <= MAX_LEVELS {
        return;
    }
    let label = function.new_label();
    let pos = function.pos;
    body.walk_mut(&mut |inst| {
        if inst.op == Op::Return {
            inst.op = Op::Break(label);
        }
    });
    let results: Values =
        function.results.clone().into_iter().map(|ty| function.new_value(ty)).collect();
    let block = block(label, &results, take(&mut body.insts), pos);
    body.insts = vec![block, Inst::new(Op::Return, &results, &[], pos)];
}

/// Wraps each region with many early exits in a loop that seems able to repeat. `around` counts the
/// early exits of the enclosing regions that are not wrapped.
fn wrap_exit_sequences(
    function: &mut Function,
    jumps: &JumpEscapes,
    region: &mut Region,
    around: usize,
) {
    for inst in &mut region.insts {
        let nests_exits = !matches!(inst.op, Op::Loop(_)) && !jumps.is_simple_if(inst);
        for inner in &mut inst.regions {
            let exits = if nests_exits { early_exits(jumps, inner) } else { 0 };
            if exits > FEW_EXITS && around + exits > MAX_LEVELS {
                wrap_exit_sequences(function, jumps, inner, around);
                put_in_loop(function, inner, inst.pos);
            } else {
                wrap_exit_sequences(function, jumps, inner, around + exits);
            }
        }
    }
}

fn early_exits(jumps: &JumpEscapes, region: &Region) -> usize {
    let mut count = 0;
    for inst in region.insts.iter().filter(|inst| jumps.may_escape(inst)) {
        count += 1;
        if jumps.is_simple_if(inst) {
            count += inst.regions.iter().map(|inner| early_exits(jumps, inner)).sum::<usize>();
        }
    }
    count
}

fn put_in_loop(function: &mut Function, region: &mut Region, pos: Pos) {
    let label = function.new_label();
    let mut insts = take(&mut region.insts);
    if let Some(exit) = insts.pop().filter(|exit| exit.op != Op::Unreachable) {
        insts.extend(seemingly_conditional(function, exit));
    }
    insts.push(Inst::new(Op::Continue(label), &[], &[], pos));
    let repeat =
        Inst { regions: vec![Region::of(insts)], ..Inst::new(Op::Loop(label), &[], &[], pos) };
    region.insts = vec![repeat, Inst::new(Op::Unreachable, &[], &[], pos)];
}

/// Returns code that takes the jump if the group's id differs from one that no group has. That is
/// always so, but the driver cannot tell.
fn seemingly_conditional(function: &mut Function, exit: Inst) -> [Inst; 3] {
    let pos = exit.pos;
    let group = function.new_value(Type::I32);
    let no_group = function.constant(Type::I32, u32::MAX.into());
    let condition = function.new_value(Type::Bool);
    let label = function.new_label();
    let regions =
        [exit, Inst::new(Op::Break(label), &[], &[], pos)].map(|only| Region::of(vec![only]));
    [
        Inst::new(Op::Hardware(HardwareQuery::GroupId, 0), &[], &[group], pos),
        Inst::new(Op::Compare(Compare::Ne), &[group, no_group], &[condition], pos),
        Inst { regions: regions.into(), ..Inst::new(Op::If(label), &[condition], &[], pos) },
    ]
}
