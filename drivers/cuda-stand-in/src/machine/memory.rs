//! The state spaces, with a check on every access.

use std::alloc::Layout;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::limits;
use crate::error::{Code, Result, require};
use crate::options::{MAX_DEVICES, REFUSES_SLOW};
use crate::ptx::{AddressSpan, Space};

/// The byte that fills uninitialised memory. A word of it is neither zero, nor small, nor a valid
/// address.
const GARBAGE: u8 = 0xd5;

/// A state space other than the global one: variables in the order of their addresses, with nothing
/// between them.
#[derive(Clone, Default)]
pub struct Window {
    /// Each variable, with its start in `bytes`.
    variables: Vec<(AddressSpan, usize)>,
    bytes: Vec<u8>,
}

impl Window {
    /// Adds a variable above all others, and returns its contents.
    pub fn add(&mut self, span: AddressSpan) -> &mut [u8] {
        let start = self.bytes.len();
        self.variables.push((span, start));
        self.bytes.resize(start + span.bytes as usize, GARBAGE);
        &mut self.bytes[start..]
    }

    /// Removes the variables from an address on.
    pub fn truncate(&mut self, address: u64) {
        while let Some((_, start)) = self.variables.pop_if(|(span, _)| span.address >= address) {
            self.bytes.truncate(start);
        }
    }

    pub fn total_bytes(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn forget_contents(&mut self) {
        self.bytes.fill(GARBAGE);
    }

    #[inline]
    pub fn bytes(&mut self, address: u64, length: u64) -> Option<&mut [u8]> {
        let index =
            self.variables.partition_point(|(span, _)| span.address <= address).checked_sub(1)?;
        let (span, start) = self.variables[index];
        let offset = span.offset_of(address, length)?;
        Some(&mut self.bytes[start + offset..][..length as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Device,
    /// Pinned memory, whose device address is its host address.
    Host,
    Module,
}

struct HeapAllocation {
    span: AddressSpan,
    owner: Owner,
    data: *mut u8,
    layout: Layout,
    /// What a [`LentRange`] watches, to know whether the memory has been freed.
    life: Arc<()>,
}

// SAFETY: the allocation owns `data`.
unsafe impl Send for HeapAllocation {}

impl Drop for HeapAllocation {
    fn drop(&mut self) {
        // SAFETY: allocated with this layout.
        unsafe { std::alloc::dealloc(self.data, self.layout) };
    }
}

/// Bytes of one device's memory, for work on another device's stream.
pub struct LentRange {
    data: *mut u8,
    bytes: usize,
    life: Weak<()>,
}

// SAFETY: the bytes are used only while their allocation lives, and under the driver's lock.
unsafe impl Send for LentRange {}

impl LentRange {
    /// Copies a range of the same size, unless either has been freed.
    ///
    /// # Safety
    /// The ranges do not overlap, and no other thread uses a heap meanwhile.
    pub unsafe fn copy_from(&self, source: &Self) -> Result<()> {
        let are_alive = self.life.strong_count() > 0 && source.life.strong_count() > 0;
        require!(are_alive, IllegalAddress, "memory was freed before the copy that uses it ran");
        // SAFETY: both allocations live, and hold the ranges.
        unsafe { self.data.copy_from_nonoverlapping(source.data, self.bytes.min(source.bytes)) };
        Ok(())
    }
}

/// Linux maps nothing here unasked, so the host crashes if it follows a device pointer.
const DEVICE_ADDRESSES: Range<u64> = 0x2000_0000_0000..0x3000_0000_0000;
const ALIGNMENT: u64 = 256;
const GAP: u64 = 1 << 20;

/// The global state space.
#[derive(Default)]
pub struct Heap {
    /// The live allocations, in the order of their addresses.
    allocations: Vec<HeapAllocation>,
    used_bytes: u64,
    /// The size of the address range handed out so far. Device addresses are never reused.
    used_addresses: u64,
    /// The local memory that is reserved for each resident thread.
    stack_bytes: u64,
}

impl Heap {
    /// Returns an empty heap, whose addresses no other device has.
    pub fn of_device(device: usize) -> Self {
        let share = (DEVICE_ADDRESSES.end - DEVICE_ADDRESSES.start) / MAX_DEVICES as u64;
        Self { used_addresses: device as u64 * share, ..Self::default() }
    }

    /// Returns a range of device memory, for use outside this heap.
    pub fn lend(&self, address: u64, bytes: usize) -> Result<LentRange> {
        let found = self.find(address, bytes as u64).filter(|_| Self::is_device_address(address));
        let (allocation, offset) = found.ok_or_else(|| {
            Code::InvalidValue
                .because(format!("{bytes} bytes at {address:#x} are not that device's"))
        })?;
        let data = allocation.data.wrapping_add(offset);
        Ok(LentRange { data, bytes, life: Arc::downgrade(&allocation.life) })
    }

    pub fn is_device_address(address: u64) -> bool {
        DEVICE_ADDRESSES.contains(&address)
    }

    pub fn allocate(&mut self, bytes: u64, owner: Owner) -> Result<u64> {
        require!(bytes > 0, InvalidValue, "an allocation cannot be empty");
        require!(
            bytes <= limits::MEMORY_BYTES - self.used_bytes,
            OutOfMemory,
            "no room for {bytes} bytes"
        );
        let layout = Layout::from_size_align(bytes as usize, ALIGNMENT as usize)
            .expect("the size is bounded");
        // SAFETY: the layout is not empty.
        let data = unsafe { std::alloc::alloc(layout) };
        require!(!data.is_null(), OutOfMemory, "the host has no room for {bytes} bytes");
        // SAFETY: just allocated.
        unsafe { data.write_bytes(GARBAGE, layout.size()) };
        let address = if owner == Owner::Host {
            data as u64
        } else {
            DEVICE_ADDRESSES.start + self.used_addresses
        };
        self.used_addresses += bytes.next_multiple_of(ALIGNMENT) + GAP;
        self.used_bytes += bytes;
        let index = self.allocations.partition_point(|other| other.span.address < address);
        self.allocations.insert(
            index,
            HeapAllocation {
                span: AddressSpan { address, bytes },
                owner,
                data,
                layout,
                life: Arc::default(),
            },
        );
        Ok(address)
    }

    pub fn stack_bytes(&self) -> u64 {
        self.stack_bytes
    }

    /// Sets how much local memory is reserved for each thread that the device can hold at once.
    pub fn reserve_stacks(&mut self, bytes: u64) -> Result<()> {
        let threads = limits::MULTIPROCESSORS * limits::MULTIPROCESSOR_THREADS;
        let used_bytes = self.used_bytes - self.stack_bytes * threads + bytes * threads;
        require!(
            used_bytes <= limits::MEMORY_BYTES,
            OutOfMemory,
            "no room for {threads} stacks of {bytes} bytes"
        );
        self.used_bytes = used_bytes;
        self.stack_bytes = bytes;
        Ok(())
    }

    pub fn free(&mut self, address: u64, owner: Owner) -> Result<()> {
        let index = self
            .allocations
            .binary_search_by_key(&address, |allocation| allocation.span.address)
            .ok();
        let Some(index) = index.filter(|&index| self.allocations[index].owner == owner) else {
            return Err(
                Code::InvalidValue.because(format!("{address:#x} starts no {owner:?} allocation"))
            );
        };
        self.used_bytes -= self.allocations.remove(index).span.bytes;
        Ok(())
    }

    #[inline]
    fn find(&self, address: u64, length: u64) -> Option<(&HeapAllocation, usize)> {
        let index = self
            .allocations
            .partition_point(|other| other.span.address <= address)
            .checked_sub(1)?;
        let allocation = &self.allocations[index];
        Some((allocation, allocation.span.offset_of(address, length)?))
    }

    pub fn is_pinned(&self, address: u64) -> bool {
        self.find(address, 1).is_some_and(|(allocation, _)| allocation.owner == Owner::Host)
    }

    #[inline]
    pub fn bytes(&mut self, address: u64, length: u64) -> Option<&mut [u8]> {
        let (allocation, offset) = self.find(address, length)?;
        // SAFETY: the range lies in the allocation, which `self` lends out only once.
        Some(unsafe {
            std::slice::from_raw_parts_mut(allocation.data.add(offset), length as usize)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryAccessKind {
    Load,
    Store,
    Atomic,
}

/// The state spaces that the threads of a block share.
pub struct StateSpaces<'a> {
    pub global: &'a mut Heap,
    pub shared: Window,
    pub constant: Window,
    pub parameters: Window,
}

impl StateSpaces<'_> {
    #[inline]
    pub fn access<'a>(
        &'a mut self,
        local: &'a mut Window,
        access: MemoryAccessKind,
        space: Space,
        address: u64,
        length: u64,
    ) -> Result<&'a mut [u8]> {
        let (space, address) = space.locate(address);
        let fault = move |code: Code, what: &str| {
            code.because(format!(
                "{access:?} of {length} bytes at {space:?} address {address:#x} is {what}"
            ))
        };
        if address & (length - 1) != 0 {
            return Err(fault(Code::MisalignedAddress, "misaligned"));
        }
        if *REFUSES_SLOW
            && space == Space::Global
            && access != MemoryAccessKind::Store
            && self.global.is_pinned(address)
        {
            return Err(fault(Code::NotPermitted, "in the host's memory, across the bus"));
        }
        let found = match (space, access) {
            (Space::Global, _) => self.global.bytes(address, length),
            (Space::Shared, _) => self.shared.bytes(address, length),
            (Space::Local, MemoryAccessKind::Load | MemoryAccessKind::Store) => {
                local.bytes(address, length)
            }
            (Space::Const, MemoryAccessKind::Load) => self.constant.bytes(address, length),
            (Space::Param, MemoryAccessKind::Load) => self.parameters.bytes(address, length),
            _ => return Err(fault(Code::InvalidAddressSpace, "not possible in that space")),
        };
        found.ok_or_else(|| fault(Code::IllegalAddress, "out of range"))
    }
}
