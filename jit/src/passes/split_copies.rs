//! Splits each copy or zeroing of a promotable slot into loads and stores of the scalars that the
//! slot holds.

use crate::analysis::slots::{AccessDirection, SlotByte, Slots, align_at};
use crate::ir::{AccessFlags, Builder, Function, Inst, Op, Type, Values};

/// For each byte of each slot, the type of a scalar that starts there.
type SlotShapes = Vec<Vec<Option<Type>>>;

pub fn run(function: &mut Function) {
    if !function.body.any(&mut |inst| matches!(inst.op, Op::Copy { .. } | Op::Zero { .. })) {
        return;
    }
    let slots = Slots::of(function);
    let shapes = shapes(function, &slots);
    Builder::rewrite(function, &mut |builder, inst| {
        let (Op::Copy { size, align } | Op::Zero { size, align }) = inst.op else { return None };
        let place = inst.args.iter().find_map(|&pointer| slots.byte_at(pointer))?;
        let shape = &shapes[place.slot][place.offset as usize..][..size as usize];
        let mut pieces = pieces(shape, align);
        for (offset, ty) in &mut pieces {
            if ty.is_ptr() && !moves_pointer(&slots, inst, *offset, *ty) {
                *ty = Type::I64;
            }
        }
        copy_pieces(builder, inst, align, &pieces);
        Some(Values::new())
    });
}

/// Returns whether the bytes at the offset can only have been written as this pointer type, or will
/// only be read as it.
fn moves_pointer(slots: &Slots, inst: &Inst, offset: u64, ty: Type) -> bool {
    let is_only = |pointer, direction| {
        let at = |place: SlotByte| SlotByte { offset: place.offset + offset as i64, ..place };
        slots.byte_at(pointer).is_some_and(|place| slots.is_only_pointer(at(place), direction, ty))
    };
    is_only(inst.args[0], AccessDirection::Read)
        || inst.args.get(1).is_none_or(|&from| is_only(from, AccessDirection::Write))
}

/// Writes a `copy` or `zero` as the scalars at these offsets. All loads come first, so that back
/// ends can merge them.
pub fn copy_pieces(builder: &mut Builder, inst: &Inst, align: u32, pieces: &[(u64, Type)]) {
    let access = |offset| AccessFlags::aligned(align_at(align, offset));
    let read = |&(offset, ty): &(u64, Type)| match inst.args.get(1) {
        Some(&from) => {
            let pointer = builder.offset_imm(from, offset as i64);
            builder.value(Op::Load(access(offset)), &[pointer], ty)
        }
        None => builder.constant(ty, 0),
    };
    let values: Vec<_> = pieces.iter().map(read).collect();
    for (&(offset, _), value) in pieces.iter().zip(values) {
        let pointer = builder.offset_imm(inst.args[0], offset as i64);
        builder.effect(Op::Store(access(offset)), &[pointer, value]);
    }
}

/// Returns scalars that cover all bytes: those in `shape`, and integers for the gaps.
pub fn pieces(shape: &[Option<Type>], align: u32) -> Vec<(u64, Type)> {
    let mut pieces = Vec::new();
    let mut offset = 0;
    while offset < shape.len() {
        let rest = &shape[offset..];
        let ty = rest[0].filter(|ty| ty.bytes() as usize <= rest.len()).unwrap_or_else(|| {
            let gap = 1 + rest[1..].iter().take(3).take_while(|ty| ty.is_none()).count() as u32;
            Type::int_of_bytes(align_at(align, offset as u64).min(1 << gap.ilog2()))
                .expect("at most four bytes")
        });
        pieces.push((offset as u64, ty));
        offset += ty.bytes() as usize;
    }
    pieces
}

/// Finds the scalars that each promotable slot holds.
fn shapes(function: &Function, slots: &Slots) -> SlotShapes {
    let mut shapes: SlotShapes = slots.sizes().map(|size| vec![None; size]).collect();
    let mut copies = Vec::new();
    function.body.walk(&mut |inst| {
        let Some(place) = inst.args.first().and_then(|&pointer| slots.byte_at(pointer)) else {
            return;
        };
        let scalar = match inst.op {
            Op::Load(_) => inst.result(),
            Op::Store(_) => inst.args[1],
            Op::Copy { size, .. } => {
                return copies.extend(slots.byte_at(inst.args[1]).map(|from| (place, from, size)));
            }
            _ => return,
        };
        shapes[place.slot][place.offset as usize].get_or_insert(function.ty(scalar));
    });
    // Values flow forwards through a chain of copies, and their uses backwards. Whatever the two
    // sweeps miss only costs speed.
    for &(to, from, size) in copies.iter().chain(copies.iter().rev()) {
        let at = |place: SlotByte, byte: usize| (place.slot, place.offset as usize + byte);
        for (to, from) in (0..size as usize).map(|byte| (at(to, byte), at(from, byte))) {
            let here = shapes[to.0][to.1];
            let there = shapes[from.0][from.1];
            shapes[to.0][to.1] = here.or(there);
            shapes[from.0][from.1] = there.or(here);
        }
    }
    shapes
}
