//! Expands `copy` and `zero` into loads and stores: straight-line code if they are few, and
//! otherwise a loop.

use crate::ir::{Binary, Builder, Compare, Function, Inst, Op, Type, Values};
use crate::passes::split_copies::{copy_pieces, pieces};

/// The most pieces that are copied without a loop.
const MAX_UNROLLED: u64 = 32;
/// The number of pieces that one iteration of the loop copies.
const PIECES_PER_ITERATION: u64 = 4;

pub fn run(function: &mut Function) {
    if !function.body.any(&mut |inst| matches!(inst.op, Op::Copy { .. } | Op::Zero { .. })) {
        return;
    }
    Builder::rewrite(function, &mut |builder, inst| {
        let (Op::Copy { size, align } | Op::Zero { size, align }) = inst.op else { return None };
        let piece = u64::from(align.min(4));
        if size > piece * MAX_UNROLLED {
            let step = piece * PIECES_PER_ITERATION;
            let rest = size % step;
            let align = align.min(step as u32);
            copy_in_loop(builder, inst, size - rest, step, align);
            for pointer in &mut inst.args {
                *pointer = builder.offset_imm(*pointer, (size - rest) as i64);
            }
            copy_bytes(builder, inst, rest, align);
        } else {
            copy_bytes(builder, inst, size, align);
        }
        Some(Values::new())
    });
}

fn copy_bytes(builder: &mut Builder, inst: &Inst, size: u64, align: u32) {
    copy_pieces(builder, inst, align, &pieces(&vec![None; size as usize], align));
}

fn copy_in_loop(builder: &mut Builder, inst: &Inst, size: u64, step: u64, align: u32) {
    let start = builder.int(Type::I64, 0);
    let (label, done) = builder.begin_loop(&[start]);
    let mut iteration = inst.clone();
    for pointer in &mut iteration.args {
        *pointer = builder.offset(*pointer, done[0]);
    }
    copy_bytes(builder, &iteration, step, align);
    let next = builder.binary_imm(Binary::Add, done[0], step);
    let is_last = builder.compare_imm(Compare::Eq, next, size);
    builder.begin_if(is_last);
    builder.break_to(label, &[]);
    builder.end(&[]);
    builder.end_loop(&[next]);
}
