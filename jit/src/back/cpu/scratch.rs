//! Places local variables and private slots in a worker's scratch memory.
//!
//! Nothing is recursive, so every slot has a fixed place.

use petrary_target::layout::DYNAMIC_LOCAL_ALIGN;

use super::image::MARGIN;
use crate::ir::{Module, Op, Region};

/// Private memory starts at this offset, so that no pointer is null. A lane group keeps the point
/// at which it resumes in the bytes before it.
const PRIVATE_START: u64 = 4;

pub struct ScratchLayout {
    /// For each kernel, the offset of each of its variables in local memory.
    pub locals: Vec<Vec<u64>>,
    /// For each kernel, the end of its local variables of fixed size.
    pub local_bytes: Vec<u64>,
    /// For each function and each of its values, the offset if it is a slot.
    pub slots: Vec<Vec<u64>>,
    /// The size of one work-item's private memory.
    pub private_bytes: u64,
}

impl ScratchLayout {
    pub fn new(module: &Module) -> Self {
        let (locals, local_bytes) = module
            .kernels
            .iter()
            .map(|kernel| place_locals(module, &module[kernel.function].body))
            .unzip();
        let mut slots: Vec<_> =
            module.functions.iter().map(|function| vec![0; function.value_count()]).collect();
        let mut starts = vec![PRIVATE_START; module.functions.len()];
        let mut private_bytes = PRIVATE_START;
        for (index, function) in module.functions.iter().enumerate().rev() {
            let end = place_slots(&function.body, starts[index], &mut slots[index], &mut starts);
            private_bytes = private_bytes.max(end.next_multiple_of(4));
        }
        Self { locals, local_bytes, slots, private_bytes }
    }
}

/// Returns the offset of each local variable of one kernel, and the end of those of fixed size.
fn place_locals(module: &Module, body: &Region) -> (Vec<u64>, u64) {
    let mut offsets = vec![0; module.variables.len()];
    let mut end = MARGIN;
    body.walk(&mut |inst| {
        if let Op::Address(id) = inst.op
            && let (Some(size), 0) = (module[id].size, offsets[id.index()])
        {
            // Rows of lanes are quickest from the start of a cache line.
            let align = u64::from(module[id].align).max(if size >= 64 { 64 } else { 1 });
            offsets[id.index()] = end.next_multiple_of(align);
            end = offsets[id.index()] + size;
        }
    });
    let end = end.next_multiple_of(DYNAMIC_LOCAL_ALIGN.into());
    for (offset, variable) in offsets.iter_mut().zip(&module.variables) {
        if variable.size.is_none() {
            *offset = end;
        }
    }
    (offsets, end)
}

/// Places the slots of a region from `next` on, and returns their highest end. Moves the start of
/// each callee's slots past those that are live at its calls.
fn place_slots(region: &Region, mut next: u64, offsets: &mut [u64], starts: &mut [u64]) -> u64 {
    let mut highest = next;
    for inst in &region.insts {
        match inst.op {
            Op::Slot { size, align } => {
                offsets[inst.result().index()] = next.next_multiple_of(align.into());
                next = offsets[inst.result().index()] + size.max(1);
            }
            Op::Call(callee) => starts[callee.index()] = starts[callee.index()].max(next),
            _ => {}
        }
        let inner = inst.regions.iter().map(|region| place_slots(region, next, offsets, starts));
        highest = inner.fold(highest.max(next), u64::max);
    }
    highest
}
