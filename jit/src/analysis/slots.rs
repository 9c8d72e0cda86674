//! Finds the promotable slots: those that are only loaded, stored and copied at constant offsets,
//! and so need no memory.

use crate::ir::{Function, Inst, Op, Type, Value};

/// A slot larger than this stays in memory, since it would not fit in any device's registers.
const MAX_BYTES: u64 = 2048;

/// A byte offset within a slot.
#[derive(Clone, Copy)]
pub struct SlotByte {
    /// The slot's index among those of the function that are small enough.
    pub slot: usize,
    pub offset: i64,
}

pub struct Slots {
    /// By value, the byte that a pointer is known to point to.
    places: Vec<Option<SlotByte>>,
    /// The size of each slot, or `None` if it must stay in memory.
    sizes: Vec<Option<u64>>,
    /// For each slot, the index of its first entry in `words`.
    first_words: Vec<usize>,
    /// For each eight bytes and each [`AccessDirection`], the one pointer type of all accesses, or
    /// i64 if there is none.
    words: Vec<[Option<Type>; 2]>,
}

#[derive(Clone, Copy)]
pub enum AccessDirection {
    Read,
    Write,
}

impl Slots {
    pub fn of(function: &Function) -> Self {
        let mut slots = Self {
            places: vec![None; function.value_count()],
            sizes: Vec::new(),
            first_words: Vec::new(),
            words: Vec::new(),
        };
        function.body.walk(&mut |inst| slots.note(function, inst));
        slots
    }

    /// Returns the byte that a pointer points to, if that is in a promotable slot.
    pub fn byte_at(&self, pointer: Value) -> Option<SlotByte> {
        self.places
            .get(pointer.index())
            .copied()
            .flatten()
            .filter(|place| self.sizes[place.slot].is_some())
    }

    /// Returns the size of each slot, or zero if it must stay in memory.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.sizes.iter().map(|size| size.unwrap_or(0) as usize)
    }

    pub fn none_is_promotable(&self) -> bool {
        self.sizes.iter().all(Option::is_none)
    }

    /// Returns whether all accesses to the byte in that direction have this pointer type. Other
    /// bits, such as another member of a union, may not survive being held as a pointer.
    pub fn is_only_pointer(&self, place: SlotByte, direction: AccessDirection, ty: Type) -> bool {
        let word = self.words[self.first_words[place.slot] + place.offset as usize / 8];
        place.offset % 8 == 0 && word[direction as usize].is_none_or(|only| only == ty)
    }

    fn note(&mut self, function: &Function, inst: &Inst) {
        match inst.op {
            Op::Slot { size, .. } if size <= MAX_BYTES => {
                self.places[inst.result().index()] =
                    Some(SlotByte { slot: self.sizes.len(), offset: 0 });
                self.sizes.push(Some(size));
                self.first_words.push(self.words.len());
                self.words.resize(self.words.len() + size.div_ceil(8) as usize, [None; 2]);
            }
            Op::Offset if let Some(bits) = function.as_constant(inst.args[1]) => {
                let moved = |place: SlotByte| SlotByte {
                    offset: place.offset.wrapping_add(bits as i64),
                    ..place
                };
                self.places[inst.result().index()] = self.places[inst.args[0].index()].map(moved);
            }
            Op::Load(_) => {
                self.scalar(inst.args[0], AccessDirection::Read, function.ty(inst.result()))
            }
            Op::Store(_) => {
                self.scalar(inst.args[0], AccessDirection::Write, function.ty(inst.args[1]));
                self.keep_in_memory(inst.args[1]);
            }
            Op::Copy { size, .. } => {
                self.bytes(inst.args[0], AccessDirection::Write, size, Type::I64);
                self.bytes(inst.args[1], AccessDirection::Read, size, Type::I64);
            }
            // Zeros are a valid pointer of any type, so no type is recorded.
            Op::Zero { size, .. } => {
                self.access(inst.args[0], size);
            }
            _ => {
                for &arg in &inst.args {
                    self.keep_in_memory(arg);
                }
            }
        }
    }

    fn scalar(&mut self, pointer: Value, direction: AccessDirection, ty: Type) {
        self.bytes(pointer, direction, ty.bytes().into(), ty);
    }

    fn bytes(&mut self, pointer: Value, direction: AccessDirection, bytes: u64, ty: Type) {
        let Some(SlotByte { slot, offset }) = self.access(pointer, bytes) else { return };
        let start = offset as usize;
        let end = offset as usize + bytes as usize;
        let ty = if ty.is_ptr() && start.is_multiple_of(8) { ty } else { Type::I64 };
        for word in &mut self.words[self.first_words[slot]..][start / 8..end.div_ceil(8)] {
            let only = &mut word[direction as usize];
            *only = Some(if only.is_none_or(|other| other == ty) { ty } else { Type::I64 });
        }
    }

    /// Returns the first byte of an access. An access that leaves its slot keeps the slot in
    /// memory, and gives `None`.
    fn access(&mut self, pointer: Value, bytes: u64) -> Option<SlotByte> {
        let place = self.byte_at(pointer)?;
        let end = u64::try_from(place.offset).ok().and_then(|offset| offset.checked_add(bytes));
        if end.is_none() || end > self.sizes[place.slot] {
            self.keep_in_memory(pointer);
        }
        self.byte_at(pointer)
    }

    fn keep_in_memory(&mut self, pointer: Value) {
        if let Some(place) = self.places[pointer.index()] {
            self.sizes[place.slot] = None;
        }
    }
}

/// Returns the alignment of the address at `offset` from one that is aligned to `align`.
pub fn align_at(align: u32, offset: u64) -> u32 {
    1 << (offset | u64::from(align)).trailing_zeros()
}
