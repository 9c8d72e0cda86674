//! Where local variables and private slots lie in a worker's scratch memory.
//!
//! Nothing is recursive, so every slot has a fixed place.

use super::image::MARGIN;
use crate::ir::{Module, Op, Region};
use crate::layout::DYNAMIC_LOCAL_ALIGN;

/// No pointer is null. A lane group keeps where to resume in these bytes of its frame.
const PRIVATE_START: u64 = 4;

pub struct Scratch {
    /// For each variable, its offset in the local memory of each kernel that uses it.
    pub locals: Vec<Vec<u64>>,
    /// For each kernel, where its local variables of fixed size end.
    pub local_bytes: Vec<u64>,
    /// For each function and each of its values, the offset if it is a slot.
    pub slots: Vec<Vec<u64>>,
    /// The private memory of one work-item.
    pub private_bytes: u64,
}

impl Scratch {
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
    for (offset, _) in
        offsets.iter_mut().zip(&module.variables).filter(|(_, variable)| variable.size.is_none())
    {
        *offset = end;
    }
    (offsets, end)
}

/// Returns the highest end, and moves the start of each callee past what is live at its calls.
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
