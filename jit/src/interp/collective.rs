//! Collective operations in the interpreter.
//!
//! Work-items run one at a time, each until it needs the others. Within a sub-group, those that
//! wait at the earliest position go first: no other work-item can still arrive there.

use super::Machine;
use super::item::WorkItem;
use crate::diagnostic::Diagnostic;
use crate::ir::{Binary, GroupOp, Op, SubGroupOp, Type, eval};

/// The result of a shuffle from a lane that does not take part.
const UNSPECIFIED: u64 = 0xcdcd_cdcd;

/// Runs a sub-group until each of its work-items has ended or waits for the whole group.
pub fn run_sub_group<'a>(
    machine: &mut Machine<'a>,
    items: &mut [WorkItem<'a>],
) -> Result<(), Diagnostic> {
    for item in items.iter_mut() {
        item.resume(machine)?;
    }
    loop {
        let waits_for_sub_group = |item: &&WorkItem<'_>| {
            item.awaited().is_some_and(|inst| matches!(inst.op, Op::SubGroup { .. }))
        };
        let earliest =
            items.iter().filter(waits_for_sub_group).min_by(|a, b| a.compare_position(b));
        let Some(earliest) = earliest else { return Ok(()) };
        let inst = earliest.awaited().expect("the work-item waits");
        let Op::SubGroup { op, width } = inst.op else { unreachable!("it was chosen as one") };
        let ty = earliest.awaited_type();
        let operands_if_there = |item: &WorkItem<'_>| {
            item.compare_position(earliest).is_eq().then(|| item.awaited_operands())
        };
        let operands: Vec<Option<[u64; 2]>> = items.iter().map(operands_if_there).collect();
        let width = machine.sub_group_size.min(width.into());
        let clusters = items.chunks_mut(width as usize).zip(operands.chunks(width as usize));
        for (cluster, operands) in clusters {
            for (lane, item) in cluster.iter_mut().enumerate() {
                if operands[lane].is_some() {
                    item.receive(result(op, ty, width, operands, lane));
                    item.resume(machine)?;
                }
            }
        }
    }
}

/// Returns one lane's result. `operands` has those of the lanes of its cluster that take part.
fn result(op: SubGroupOp, ty: Type, width: u32, operands: &[Option<[u64; 2]>], lane: usize) -> u64 {
    let values: Vec<Option<u64>> = operands.iter().map(|own| own.map(|own| own[0])).collect();
    match op {
        SubGroupOp::Ballot => {
            values.iter().rfold(0, |bits, &value| bits << 1 | u64::from(value == Some(1)))
        }
        SubGroupOp::Shuffle(mode) => {
            let [_, operand] = operands[lane].expect("the lane takes part");
            let source = mode.source(lane as u32, operand as u32, width);
            values.get(source as usize).copied().flatten().unwrap_or(UNSPECIFIED)
        }
        SubGroupOp::Reduce(op) => tree(op, ty, &values).expect("the lane takes part"),
        SubGroupOp::Scan(op) => tree(op, ty, &values[..=lane]).expect("the lane takes part"),
        SubGroupOp::Barrier { .. } => 0,
        SubGroupOp::Size | SubGroupOp::DefaultSize | SubGroupOp::Lane | SubGroupOp::Index => {
            unreachable!("no work-item waits at a query")
        }
    }
}

/// Combines the values that exist in the order of a binary tree.
fn tree(op: Binary, ty: Type, values: &[Option<u64>]) -> Option<u64> {
    if let [only] = values {
        return *only;
    }
    let (lower, upper) = values.split_at(values.len().next_power_of_two() / 2);
    match (tree(op, ty, lower), tree(op, ty, upper)) {
        (Some(a), Some(b)) => Some(eval::binary(op, ty, a, b) & ty.mask()),
        (a, b) => a.or(b),
    }
}

/// Gives each work-item its result, if all wait at an operation on the group and not at a barrier.
pub fn finish_group_operation(items: &mut [WorkItem<'_>]) {
    let mut items = Vec::from_iter(items.iter_mut().filter(|item| item.awaited().is_some()));
    let Some(&Op::Group { op, combine }) = items[0].awaited().map(|inst| &inst.op) else { return };
    let ty = items[0].awaited_type();
    let mut total = match op {
        GroupOp::Reduce => combine.neutral_operand(ty),
        GroupOp::ExclusiveScan => combine.identity(ty),
    };
    for item in items.iter_mut() {
        let [value, _] = item.awaited_operands();
        item.receive(total);
        total = eval::binary(combine, ty, total, value) & ty.mask();
    }
    if op == GroupOp::Reduce {
        for item in items {
            item.receive(total);
        }
    }
}
