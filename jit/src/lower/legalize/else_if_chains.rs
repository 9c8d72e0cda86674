//! Flattens long chains of `else if` into sequences. SPIR-V and WGSL limit nesting, and drivers
//! limit it further.

use std::mem::{replace, take};

use crate::ir::{Function, Inst, Label, Op, Pos, Region, Values};

/// Nests up to this deep are left alone, since drivers do best with ordinary branches.
pub const MAX_LEVELS: usize = 16;

pub fn flatten_else_if_chains(function: &mut Function) {
    let mut body = take(&mut function.body);
    flatten_chains(function, &mut body);
    function.body = body;
}

pub fn block(label: Label, results: &Values, insts: Vec<Inst>, pos: Pos) -> Inst {
    Inst { regions: vec![Region::of(insts)], ..Inst::new(Op::Block(label), &[], results, pos) }
}

fn flatten_chains(function: &mut Function, region: &mut Region) {
    for inst in &mut region.insts {
        if inst.regions.iter().all(|region| region.depth() < MAX_LEVELS) {
            continue;
        }
        if let Op::If(label) = inst.op
            && ends_in_if(&inst.regions[deeper(inst)])
        {
            let first = replace(inst, Inst::new(Op::Unreachable, &[], &[], inst.pos));
            let results = first.results.clone();
            let pos = first.pos;
            *inst = block(label, &results, flatten_chain(function, first), pos);
        }
        for region in &mut inst.regions {
            flatten_chains(function, region);
        }
    }
}

/// Returns the index of an `if`'s more deeply nested branch.
fn deeper(choice: &Inst) -> usize {
    usize::from(choice.regions[0].depth() <= choice.regions[1].depth())
}

fn ends_in_if(region: &Region) -> bool {
    matches!(region.insts[..], [.., Inst { op: Op::If(_), .. }, _])
}

/// Moves each `if` of a chain to after the one that held it. All then jump to where the first one's
/// breaks lead.
fn flatten_chain(function: &mut Function, mut link: Inst) -> Vec<Inst> {
    let mut row = Vec::new();
    loop {
        let label = function.new_label();
        let index = deeper(&link);
        let onwards = Region::of(vec![Inst::new(Op::Break(label), &[], &[], link.pos)]);
        let rest = replace(&mut link.regions[index], onwards);
        let goes_on = ends_in_if(&rest);
        row.push(Inst { op: Op::If(label), results: Values::new(), ..link });
        row.extend(rest.insts);
        if !goes_on {
            return row;
        }
        let exit = row.pop().expect("a region has its terminator");
        link = row.pop().expect("the region ends in an `if`");
        join_breaks(&mut link, &exit);
    }
}

/// Replaces each break from the construct with the terminator that follows it.
fn join_breaks(construct: &mut Inst, exit: &Inst) {
    let leaves = construct.op.label().map(Op::Break);
    let results = &construct.results;
    for region in &mut construct.regions {
        region.walk_mut(&mut |inst| {
            if Some(&inst.op) == leaves.as_ref() {
                let given = |&arg| {
                    results
                        .iter()
                        .position(|&result| result == arg)
                        .map_or(arg, |index| inst.args[index])
                };
                inst.args = exit.args.iter().map(given).collect();
                inst.op = exit.op.clone();
            }
        });
    }
}
