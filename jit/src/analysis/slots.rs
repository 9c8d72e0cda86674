//! Which slots are only ever loaded, stored and copied at constant offsets, and so need no memory.

use crate::ir::{Function, Inst, Op, Value};

/// A larger slot stays in memory: it would not fit any device's registers.
const MAX_BYTES: u64 = 2048;

/// A byte of a slot.
#[derive(Clone, Copy)]
pub struct Place {
    /// Counts the function's slots that are small enough.
    pub slot: usize,
    pub offset: i64,
}

pub struct Slots {
    places: Vec<Option<Place>>,
    /// The size of each slot; `None` once its address is needed.
    sizes: Vec<Option<u64>>,
}

impl Slots {
    pub fn of(function: &Function) -> Self {
        let mut slots = Self { places: vec![None; function.value_count()], sizes: Vec::new() };
        function.body.walk(&mut |inst| slots.note(function, inst));
        slots
    }

    /// Where a pointer leads, if that is into a slot which needs no memory.
    pub fn place(&self, pointer: Value) -> Option<Place> {
        self.places.get(pointer.index()).copied().flatten().filter(|place| self.sizes[place.slot].is_some())
    }

    /// For each slot its size, or zero if it needs memory.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.sizes.iter().map(|size| size.unwrap_or(0) as usize)
    }

    pub fn all_need_memory(&self) -> bool {
        self.sizes.iter().all(Option::is_none)
    }

    fn note(&mut self, function: &Function, inst: &Inst) {
        let bytes = |value: Value| u64::from(function.ty(value).bytes());
        match inst.op {
            Op::Slot { size, .. } if size <= MAX_BYTES => {
                self.places[inst.result().index()] = Some(Place { slot: self.sizes.len(), offset: 0 });
                self.sizes.push(Some(size));
            }
            Op::Offset if let Some(bits) = function.as_constant(inst.args[1]) => {
                let moved = |place: Place| Place { offset: place.offset.wrapping_add(bits as i64), ..place };
                self.places[inst.result().index()] = self.places[inst.args[0].index()].map(moved);
            }
            Op::Load(_) => self.access(inst.args[0], bytes(inst.result())),
            Op::Store(_) => {
                self.access(inst.args[0], bytes(inst.args[1]));
                self.pin(inst.args[1]);
            }
            Op::Copy { size, .. } | Op::Zero { size, .. } => inst.args.iter().for_each(|&arg| self.access(arg, size)),
            _ => inst.args.iter().for_each(|&arg| self.pin(arg)),
        }
    }

    fn access(&mut self, pointer: Value, bytes: u64) {
        if let Some(place) = self.place(pointer) {
            let end = u64::try_from(place.offset).ok().and_then(|offset| offset.checked_add(bytes));
            if end.is_none() || end > self.sizes[place.slot] {
                self.pin(pointer);
            }
        }
    }

    fn pin(&mut self, pointer: Value) {
        if let Some(place) = self.places[pointer.index()] {
            self.sizes[place.slot] = None;
        }
    }
}

/// The alignment that remains at an offset from an aligned address.
pub fn align_at(align: u32, offset: u64) -> u32 {
    1 << (offset | u64::from(align)).trailing_zeros()
}
