//! The objects that exist during an evaluation, and the limits on their time and space.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Outcome, refuse};
use crate::front::c::ast::{ExprId, VariableId};
use crate::front::c::constant::MAX_DATA_BYTES;

/// Copying or clearing this many bytes counts as one step.
const BYTES_PER_STEP: u64 = 64;
pub const POINTER_BYTES: u64 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ObjectId {
    /// A variable that the evaluation did not declare: a static one, or one of a function that is
    /// being parsed.
    Outer(VariableId),
    /// Whatever this pointer variable holds at run time. It can be passed on, but not used.
    UnknownTarget(VariableId),
    Local {
        frame: u64,
        variable: VariableId,
    },
    /// The aggregate that a call or a conditional gave.
    Value {
        frame: u64,
        expr: ExprId,
    },
}

#[derive(Default)]
pub struct Object {
    pub size: u64,
    /// The leading bytes. The others are zero, so a large object costs only what is written.
    pub bytes: Vec<u8>,
    /// For each offset that holds an address, the object that the address is relative to.
    pub pointers: BTreeMap<u64, ObjectId>,
    pub access: Access,
}

/// What the evaluation may do with an object.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Access {
    #[default]
    ReadWrite,
    ReadOnly,
    /// The program may change the object at run time, so only its address is known.
    AddressOnly,
}

/// A copy of some of an object's bytes.
#[derive(Default)]
pub struct Contents {
    pub size: u64,
    /// The leading bytes. The others are zero.
    pub bytes: SmallVec<[u8; 16]>,
    pub pointers: SmallVec<[(u64, ObjectId); 1]>,
}

impl Contents {
    /// Copies a range out of an object's leading bytes and its pointers.
    pub fn copy_of<T: Copy>(
        bytes: &[u8],
        pointers: &BTreeMap<u64, T>,
        range: Range<u64>,
        target: impl Fn(T) -> ObjectId,
    ) -> Outcome<Self> {
        let mut contents = Self { size: range.end - range.start, ..Self::default() };
        for (&offset, &pointer) in pointers.range(overlapping_pointers(&range)) {
            if offset < range.start || offset + POINTER_BYTES > range.end {
                return refuse("it reads a part of a pointer");
            }
            contents.pointers.push((offset - range.start, target(pointer)));
        }
        contents.bytes.extend_from_slice(&bytes[stored_part(&range, bytes)]);
        Ok(contents)
    }

    pub fn cost(&self) -> u64 {
        self.bytes.len() as u64 / BYTES_PER_STEP + self.pointers.len() as u64
    }
}

/// Returns the offsets at which a pointer would overlap the range.
fn overlapping_pointers(range: &Range<u64>) -> Range<u64> {
    if range.is_empty() {
        return range.clone();
    }
    range.start.saturating_sub(POINTER_BYTES - 1)..range.end
}

/// Returns the part of a range that lies within an object's leading bytes.
fn stored_part(range: &Range<u64>, bytes: &[u8]) -> Range<usize> {
    let clamp = |offset: u64| offset.min(bytes.len() as u64) as usize;
    clamp(range.start)..clamp(range.end)
}

/// Returns the range of an access, if it is within an object of `object_size` bytes.
pub fn checked_range(offset: u64, size: u64, object_size: u64) -> Outcome<Range<u64>> {
    match offset.checked_add(size) {
        Some(end) if end <= object_size => Ok(offset..end),
        _ => refuse("it accesses memory outside the bounds of an object"),
    }
}

pub struct Memory<'a> {
    objects: FxHashMap<ObjectId, Object>,
    stored_bytes: u64,
    steps: &'a mut u64,
}

impl<'a> Memory<'a> {
    pub fn new(steps: &'a mut u64) -> Self {
        Self { objects: FxHashMap::default(), stored_bytes: 0, steps }
    }

    pub fn take_steps(&mut self, count: u64) -> Outcome<()> {
        let is_enough = count <= *self.steps;
        *self.steps = self.steps.saturating_sub(count);
        if is_enough { Ok(()) } else { refuse("it takes too many steps at compile time") }
    }

    pub fn get(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(&id)
    }

    /// Adds an object of zeros, in place of any earlier one of this id.
    pub fn create(&mut self, id: ObjectId, size: u64) {
        self.remove(id);
        self.objects.insert(id, Object { size, ..Object::default() });
    }

    pub fn remove(&mut self, id: ObjectId) -> Option<Object> {
        let object = self.objects.remove(&id)?;
        self.stored_bytes -= object.bytes.len() as u64;
        Some(object)
    }

    pub fn restrict(&mut self, id: ObjectId, access: Access) {
        if let Some(object) = self.objects.get_mut(&id) {
            object.access = access;
        }
    }

    /// Writes to an object that exists.
    pub fn write(&mut self, id: ObjectId, offset: u64, contents: &Contents) -> Outcome<()> {
        let object = &self.objects[&id];
        let range = checked_range(offset, contents.size, object.size)?;
        let cleared = stored_part(&range, &object.bytes);
        let written_end = offset + contents.bytes.len() as u64;
        let growth = match contents.bytes.len() {
            0 => 0,
            _ => written_end.saturating_sub(object.bytes.len() as u64),
        };
        if growth > MAX_DATA_BYTES - self.stored_bytes {
            return refuse("it needs more than 512 MiB of memory at compile time");
        }
        self.take_steps((growth + cleared.len() as u64) / BYTES_PER_STEP + contents.cost())?;
        self.stored_bytes += growth;

        let object = self.objects.get_mut(&id).expect("it was found above");
        object.bytes[cleared].fill(0);
        if !contents.bytes.is_empty() {
            object.bytes.resize(object.bytes.len() + growth as usize, 0);
            object.bytes[offset as usize..written_end as usize].copy_from_slice(&contents.bytes);
        }
        object.pointers.extract_if(overlapping_pointers(&range), |_, _| true).for_each(drop);
        object.pointers.extend(contents.pointers.iter().map(|&(at, target)| (offset + at, target)));
        Ok(())
    }
}
