//! The interpreter's memory. Objects are separate, so no access can stray from one into another.

use crate::ir::Space;

/// A pointer holds an offset in this many low bits, and its object's number above them.
const OFFSET_BITS: u32 = 36;
/// The offset of an object's first byte, which leaves room to point before it.
const START: u64 = 1 << (OFFSET_BITS - 1);
const MAX_OBJECT_BYTES: u64 = 1 << 28;
/// The byte that fills uninitialised memory.
const UNSPECIFIED: u8 = 0xcd;

pub struct ObjectMemory {
    /// The objects by number. The entries of null and of freed objects are `None`.
    objects: Vec<Option<(Space, Vec<u8>)>>,
    /// The numbers that can be reused.
    free: Vec<usize>,
}

pub fn from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn number(pointer: u64) -> usize {
    (pointer >> OFFSET_BITS) as usize
}

impl ObjectMemory {
    pub fn new() -> Self {
        Self { objects: vec![None], free: Vec::new() }
    }

    pub fn allocate(&mut self, space: Space, size: u64) -> Result<u64, String> {
        if size > MAX_OBJECT_BYTES {
            return Err(format!(
                "{size} bytes of {space} memory are beyond the interpreter's {MAX_OBJECT_BYTES}"
            ));
        }
        let index = self.free.pop().unwrap_or_else(|| {
            self.objects.push(None);
            self.objects.len() - 1
        });
        self.objects[index] = Some((space, vec![UNSPECIFIED; size as usize]));
        Ok((index as u64) << OFFSET_BITS | START)
    }

    /// Allocates an object with these contents.
    pub fn allocate_with(&mut self, space: Space, bytes: &[u8]) -> Result<u64, String> {
        let pointer = self.allocate(space, bytes.len() as u64)?;
        self.object(pointer).copy_from_slice(bytes);
        Ok(pointer)
    }

    pub fn free(&mut self, pointer: u64) {
        self.objects[number(pointer)] = None;
        self.free.push(number(pointer));
    }

    /// Makes local memory unspecified again, for the next group.
    pub fn forget_local(&mut self) {
        for (_, bytes) in
            self.objects.iter_mut().flatten().filter(|(space, _)| *space == Space::Local)
        {
            bytes.fill(UNSPECIFIED);
        }
    }

    pub fn space(&self, pointer: u64) -> Option<Space> {
        self.objects.get(number(pointer))?.as_ref().map(|&(space, _)| space)
    }

    /// Returns the whole object that a pointer points into, or an empty slice if there is none.
    pub fn object(&mut self, pointer: u64) -> &mut [u8] {
        self.objects
            .get_mut(number(pointer))
            .and_then(Option::as_mut)
            .map_or(&mut [], |(_, bytes)| bytes)
    }

    /// Returns the bytes from a pointer to the end of its object, if that is constant.
    pub fn constant_bytes(&self, pointer: u64) -> Option<&[u8]> {
        let (_, bytes) = self
            .objects
            .get(number(pointer))?
            .as_ref()
            .filter(|(space, _)| *space == Space::Constant)?;
        bytes.get((pointer % (1 << OFFSET_BITS)).checked_sub(START)? as usize..)
    }

    /// Returns the bytes of an access through a pointer whose type has the space `typed`, or the
    /// reason why the access is invalid.
    pub fn access(
        &mut self,
        pointer: u64,
        typed: Space,
        size: u64,
        align: u32,
    ) -> Result<&mut [u8], String> {
        let space = self.space(pointer).ok_or("an access through a null or dangling pointer")?;
        let is_reachable = match typed {
            Space::Generic => space != Space::Constant,
            Space::Constant => matches!(space, Space::Constant | Space::Global),
            _ => space == typed,
        };
        if !is_reachable {
            return Err(format!("an access to {space} memory through a {typed} pointer"));
        }
        let offset = (pointer % (1 << OFFSET_BITS)).wrapping_sub(START);
        if !offset.is_multiple_of(u64::from(align)) {
            return Err(format!(
                "an access at byte {} of {space} memory is not aligned to {align}",
                offset as i64
            ));
        }
        let object = self.object(pointer);
        let length = object.len();
        object.get_mut(offset as usize..offset.saturating_add(size) as usize).ok_or_else(|| {
            format!(
                "an access to {size} bytes at byte {} is outside {length} bytes of {space} memory",
                offset as i64
            )
        })
    }
}
