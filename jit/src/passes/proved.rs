//! Applies the proofs of [`crate::analysis::bounds`]: drops the checks that cannot fail, and
//! computes indices in 32 bits.

use smallvec::smallvec;

use crate::analysis::bounds::{FALSE, NARROW, TRUE, ValueFacts};
use crate::analysis::definitions::{Definition, Definitions};
use crate::ir::{
    Binary, Builder, Compare, Effect, Function, Inst, Label, Op, Type, Unary, Value, ValueMap,
};

/// Returns for each value the facts that would be useful, which are those of checks and indices.
/// Other facts may hold for one launch only by chance.
pub fn useful_facts(function: &Function, definitions: &Definitions) -> Vec<ValueFacts> {
    let mut wanted = vec![0; function.value_count()];
    let mut checks = Vec::new();
    let mut indices = Vec::new();
    let mut loops = vec![None; function.label_count()];
    let mut feeds = Vec::new();
    function.body.walk(&mut |inst| match inst.op {
        Op::If(_) if has_faulting_branch(inst) => checks.push(inst.args[0]),
        // This comparison tests whether a sum has overflowed.
        Op::Compare(Compare::ULt)
            if definitions
                .binary(inst.args[1], Binary::Add)
                .is_some_and(|sum| sum.contains(&inst.args[0])) =>
        {
            checks.push(inst.result());
        }
        // Byte offsets stay in 64 bits, since devices scale an index while they widen it.
        Op::Offset => {
            let scaled = [Binary::Mul, Binary::Shl]
                .into_iter()
                .find_map(|op| definitions.binary(inst.args[1], op));
            indices.push(
                scaled
                    .filter(|&[_, size]| function.as_constant(size).is_some())
                    .map_or(inst.args[1], |[index, _]| index),
            );
        }
        Op::Loop(label) | Op::Continue(label) => {
            let params = &loops[label.index()].get_or_insert(inst).regions[0].params;
            feeds.extend(params.iter().copied().zip(inst.args.iter().copied()));
        }
        _ => {}
    });
    while let Some(check) = checks.pop() {
        if wanted[check.index()] != 0 {
            continue;
        }
        let Some(&Definition { ref op, args: [a, b, _] }) = definitions.get(check) else {
            continue;
        };
        if matches!(op, Op::Binary { .. } | Op::Unary(Unary::Not)) {
            checks.extend([a, b]);
        }
        wanted[check.index()] = TRUE | FALSE;
    }
    want_opposites(function, &mut wanted);
    feeds.sort_unstable();
    while let Some(index) = indices.pop() {
        if function.ty(index) != Type::I64 {
            continue;
        }
        let before = std::mem::replace(&mut wanted[index.index()], NARROW);
        if before == 0 {
            indices
                .extend(definitions.get(index).into_iter().flat_map(|definition| definition.args));
            let from = feeds.partition_point(|&(param, _)| param < index);
            indices.extend(
                feeds[from..].iter().take_while(|&&(param, _)| param == index).map(|&(_, fed)| fed),
            );
        }
    }
    function.body.walk(&mut |inst| {
        if matches!(inst.op, Op::Compare(_))
            && inst
                .args
                .iter()
                .any(|&arg| wanted[arg.index()] == NARROW && function.as_constant(arg).is_none())
        {
            wanted[inst.result().index()] |= NARROW;
        }
    });
    wanted
}

/// Wants the comparisons that are the opposite of a wanted one too. One of the two may lead to the
/// fault, while the other skips the access.
fn want_opposites(function: &Function, wanted: &mut [ValueFacts]) {
    let mut orderings = Vec::new();
    function.body.walk(&mut |inst| match inst.op {
        Op::Compare(Compare::ULt) => orderings.push(([inst.args[0], inst.args[1]], inst.result())),
        Op::Compare(Compare::ULe) => orderings.push(([inst.args[1], inst.args[0]], inst.result())),
        _ => {}
    });
    orderings.sort_unstable();
    for related in orderings.chunk_by(|a, b| a.0 == b.0) {
        let facts = related.iter().fold(0, |facts, (_, result)| facts | wanted[result.index()]);
        for (_, result) in related {
            wanted[result.index()] = facts;
        }
    }
}

fn has_faulting_branch(construct: &Inst) -> bool {
    let mut insts = construct.regions.iter().flat_map(|region| &region.insts);
    insts.any(|inst| matches!(inst.op, Op::Fault { .. }))
}

/// Returns for each value whether the wanted facts may depend on it. Memory is not followed.
pub fn relevant_values(function: &Function, wanted: &[ValueFacts]) -> Vec<bool> {
    let mut constructs = vec![None; function.label_count()];
    let mut sources = vec![Vec::new(); function.value_count()];
    function.body.walk(&mut |inst| {
        if let Some(label) = inst.op.label() {
            constructs[label.index()] = Some(inst);
        }
        let construct =
            |label: Label| constructs[label.index()].expect("labels enclose their jumps");
        let receivers = match inst.op {
            Op::Break(label) => &construct(label).results,
            Op::Loop(label) | Op::Continue(label) => &construct(label).regions[0].params,
            _ if inst.op.effect() == Effect::Pure => {
                // A comparison bounds each operand by the other.
                let compared = inst.args.iter().filter(|&&arg| {
                    matches!(inst.op, Op::Compare(_)) && function.as_constant(arg).is_none()
                });
                for value in compared.chain(&inst.results) {
                    sources[value.index()].extend_from_slice(&inst.args);
                }
                return;
            }
            _ => return,
        };
        for (receiver, &arg) in receivers.iter().zip(&inst.args) {
            sources[receiver.index()].push(arg);
        }
    });
    let mut is_relevant = vec![false; function.value_count()];
    let mut work: Vec<_> =
        (0..wanted.len()).filter(|&index| wanted[index] != 0).map(Value::new).collect();
    while let Some(value) = work.pop() {
        is_relevant[value.index()] = true;
        work.append(&mut sources[value.index()]);
    }
    is_relevant
}

/// Rewrites the function according to its facts. Redundant conversions and dead code are left for
/// later passes.
pub fn apply(function: &mut Function, facts: &[ValueFacts]) {
    let mut loops = vec![Vec::new(); function.label_count()];
    let mut widened = ValueMap::default();
    // The loop parameters that were just narrowed. They are widened again before the loop's first
    // instruction.
    let mut narrowed = Vec::new();
    Builder::rewrite(function, &mut |b, inst| {
        for (old, new) in narrowed.drain(..) {
            widened.insert(old, b.resize(new, Type::I64, true));
        }
        widened.apply(&mut inst.args);
        if let Op::Loop(label) = inst.op {
            for (index, param) in inst.regions[0]
                .params
                .iter_mut()
                .enumerate()
                .filter(|(_, param)| facts[param.index()] & NARROW != 0)
            {
                let narrow = b.function.new_value(Type::I32);
                narrowed.push((*param, narrow));
                *param = narrow;
                loops[label.index()].push(index);
            }
        }
        if let Op::Loop(label) | Op::Continue(label) = inst.op {
            for &index in loops[label.index()].iter() {
                inst.args[index] = b.resize(inst.args[index], Type::I32, true);
            }
        }
        Some(smallvec![replacement(b, inst, facts[inst.results.first()?.index()])?])
    });
}

/// Returns the constant or the 32-bit computation that replaces an instruction, if any.
fn replacement(b: &mut Builder, inst: &Inst, facts: ValueFacts) -> Option<Value> {
    use Binary::*;
    if facts & (TRUE | FALSE) != 0 {
        return Some(b.bool(facts & TRUE != 0));
    }
    let is_small_count = || b.function.as_constant(inst.args[1]).is_some_and(|count| count < 31);
    let (op, ty) = match inst.op {
        _ if facts & NARROW == 0 => return None,
        Op::Compare(_) => (inst.op.clone(), Type::Bool),
        Op::Binary { op: UMulHigh | SMulHigh, .. } => return None,
        Op::Binary { op: Shl | UShr | SShr, .. } if !is_small_count() => return None,
        Op::Binary { op, .. } => {
            (Op::Binary { op, no_wrap: matches!(op, Add | Sub | Mul | Shl) }, Type::I32)
        }
        _ => return None,
    };
    let args = [0, 1].map(|index| b.resize(inst.args[index], Type::I32, true));
    let narrow = b.value(op, &args, ty);
    Some(b.resize(narrow, b.ty(inst.result()), true))
}
