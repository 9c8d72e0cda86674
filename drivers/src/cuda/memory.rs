//! Device memory, and pinned host memory that kernels reach over the bus.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUpointer_attribute};

use super::api::{CudaHandle, output};
use super::transfers::Transfers;
use crate::{DeviceMemory, Error, MappedRange, Placement, Result};

/// One allocation of device memory or of pinned host memory.
pub struct CudaAllocation {
    transfers: Arc<Transfers>,
    pub address: u64,
    /// The host's pointer, if this is pinned memory.
    pinned: Option<CudaHandle<c_void>>,
    /// Whether another library owns the memory, so that it is not freed here.
    is_borrowed: bool,
}

impl CudaAllocation {
    pub fn new(transfers: &Arc<Transfers>, bytes: u64, placement: Placement) -> Result<Self> {
        // For a size beyond the address space, the driver would report an invalid value in place of
        // a lack of memory.
        if bytes >= 1 << 47 {
            return Err(Error::OutOfMemory(format!("no device has {bytes} bytes")));
        }
        let holding = |address, pinned| Self {
            transfers: transfers.clone(),
            address,
            pinned,
            is_borrowed: false,
        };
        // SAFETY: each call writes its output.
        transfers.stream.context.enter(|api| unsafe {
            if placement == Placement::Device {
                return Ok(holding(
                    output(|address| api.cuMemAlloc_v2(address, bytes as usize))?,
                    None,
                ));
            }
            let pointer = output(|pointer| {
                api.cuMemHostAlloc(pointer, bytes as usize, CU_MEMHOSTALLOC_DEVICEMAP)
            })?;
            let mut allocation = holding(0, Some(CudaHandle(pointer)));
            allocation.address =
                output(|address| api.cuMemHostGetDevicePointer_v2(address, pointer, 0))?;
            Ok(allocation)
        })
    }

    /// Wraps another library's memory. Returns `None` unless the address lies on this device.
    pub fn borrowed(transfers: &Arc<Transfers>, address: u64) -> Option<Self> {
        let attribute = CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        // SAFETY: the call writes an integer for this attribute.
        let owner = transfers.stream.context.enter(|api| unsafe {
            let ordinal = output(|ordinal: *mut i32| {
                api.cuPointerGetAttribute(ordinal.cast(), attribute, address)
            })?;
            output(|device| api.cuDeviceGet(device, ordinal))
        });
        let borrowed =
            || Self { transfers: transfers.clone(), address, pinned: None, is_borrowed: true };
        (owner == Ok(transfers.stream.context.device)).then(borrowed)
    }
}

impl DeviceMemory for CudaAllocation {
    fn address(&self) -> Option<u64> {
        Some(self.address)
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        self.pinned.as_ref().map(|pinned| pinned.0.cast())
    }

    unsafe fn read(&self, offset: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe {
            let Some(pinned) = &self.pinned else {
                return self.transfers.read(self.address + offset, to);
            };
            pinned
                .0
                .byte_add(offset as usize)
                .copy_to_nonoverlapping(to.as_mut_ptr().cast(), to.len());
        }
        Ok(())
    }

    unsafe fn write(&self, offset: u64, from: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe {
            let Some(pinned) = &self.pinned else {
                return self.transfers.write(self.address + offset, from);
            };
            pinned
                .0
                .byte_add(offset as usize)
                .copy_from_nonoverlapping(from.as_ptr().cast(), from.len());
        }
        Ok(())
    }

    unsafe fn copy_from_peer(
        &self,
        peer: &dyn DeviceMemory,
        range: Range<u64>,
    ) -> Option<Result<()>> {
        let peer = (peer as &dyn Any).downcast_ref::<Self>()?;
        let to = self.address + range.start;
        let from = peer.address + range.start;
        let bytes = (range.end - range.start) as usize;
        // SAFETY: the caller vouches for the range.
        Some(unsafe { self.transfers.copy_from_peer(to, &peer.transfers, from, bytes) })
    }

    unsafe fn map(&self, range: MappedRange, visit: &mut dyn FnMut(*mut u8)) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.transfers.map(self.address, range, visit) }
    }
}

impl Drop for CudaAllocation {
    fn drop(&mut self) {
        if self.is_borrowed {
            return;
        }
        // SAFETY: the memory is ours, and no submitted work uses it any more.
        self.transfers.stream.context.clean_up(|api| unsafe {
            match &self.pinned {
                Some(pinned) => api.cuMemFreeHost(pinned.0),
                None => api.cuMemFree_v2(self.address),
            }
        });
    }
}
