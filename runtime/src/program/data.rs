//! A program's constants and program-scope variables in device memory.
//!
//! Each instance of a kernel template is compiled on its own, but must see the program's
//! `__device__` variables. So a program that has such variables leaves room after its data, into
//! which each instance moves the rest of its own.

use std::sync::Arc;

use petrary_jit::data::ProgramData;
use petrary_target::layout::BINDING_SHIFT;

use super::loaded::ProgramInstance;
use super::outline::Outline;
use crate::error::{Error, Result};
use crate::scheduler::{BufferStorage, DeviceAllocation, Engine, RawBuffer};

/// The room for the strings, tables and `static` variables of all instances of a program.
const INSTANCE_ROOM: u64 = 4 << 20;

#[derive(Clone)]
pub struct DeviceData {
    pub buffer: RawBuffer,
    /// The value of a kernel's pointer to the data.
    pub address: u64,
    allocation: Arc<DeviceAllocation>,
}

/// The data of an instance, with all but the common part moved up by `distance`.
pub(super) struct MovedData {
    pub distance: u64,
    pub data: Arc<ProgramData>,
}

impl ProgramInstance {
    /// Returns the program's variables, which the first call allocates and initialises.
    pub fn data(&self, engine: &Arc<Engine>) -> Result<DeviceData> {
        let mut cached = self.data.lock();
        if let Some(data) = &*cached {
            return Ok(data.clone());
        }
        let Outline { data, common_bytes, .. } = &*self.unit.outline;
        let used = data.size + u64::from(data.align.next_multiple_of(4));
        let bytes = used + if *common_bytes > 0 { INSTANCE_ROOM } else { 0 };
        let limit = engine.info.limits.allocation_bytes;
        if bytes > limit {
            let message = format!(
                "the program's variables need {bytes} bytes, and {} allows {limit}",
                engine.id
            );
            return Err(Error::OutOfMemory { message });
        }
        let allocation = engine.allocate(bytes)?;
        let address = allocation.memory.address().unwrap_or(1 << BINDING_SHIFT);
        let start = address.next_multiple_of(data.align.into()) - address;
        let image = data.image(address + start);
        if !image.is_empty() {
            // SAFETY: the memory is new, and has room for the image at any start below its
            // alignment.
            unsafe { allocation.memory.write(start, &image) }
                .map_err(|error| engine.error(error))?;
        }
        let storage = BufferStorage::new(allocation.clone(), bytes, false);
        let buffer = RawBuffer { storage, range: start..used };
        Ok(cached.insert(DeviceData { buffer, address: address + start, allocation }).clone())
    }
}

impl DeviceData {
    /// Writes an instance's own data after the part of the memory that is in use, which `self`
    /// must cover. `program` is the outline of the whole program. Returns the memory with that
    /// data included.
    pub(super) fn append(
        &self,
        program: &Outline,
        instance: &Outline,
    ) -> Result<(Self, MovedData)> {
        let Outline { data, common_bytes, .. } = instance;
        let start = self.buffer.range.start;
        let in_use = self.buffer.range.end - start;
        let lowest = self.address + in_use.saturating_sub(*common_bytes);
        let distance = lowest.next_multiple_of(data.align.max(4).into()) - self.address;
        let moved = data.moved(*common_bytes, distance);
        if start + moved.size > program.data.size + INSTANCE_ROOM {
            let message = format!(
                "the instances of the program's kernel templates need more than {INSTANCE_ROOM} \
                 bytes for their own tables and `static` variables; make the large ones \
                 `__device__` variables outside the templates"
            );
            return Err(Error::OutOfMemory { message });
        }
        let own = &moved.image(self.address)[(common_bytes + distance) as usize..];
        if !own.is_empty() {
            // SAFETY: the bytes lie within the allocation, and past all that any launch can reach.
            unsafe { self.allocation.memory.write(start + common_bytes + distance, own) }
                .map_err(|error| self.allocation.error(error))?;
        }
        let mut extended = self.clone();
        extended.buffer.range.end = start + moved.size;
        Ok((extended, MovedData { distance, data: Arc::new(moved) }))
    }
}
