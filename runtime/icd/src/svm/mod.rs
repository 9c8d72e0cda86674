//! Shared virtual memory (SVM): a context's allocations, and pointers to them as kernels' arguments.

pub mod commands;

use std::collections::BTreeMap;
use std::sync::Arc;

use opencl_sys::*;
use petrary::sync::Mutex;
use petrary::{Buffer, Limits, ParamKind};

use crate::c::{ClId, HostPointer, InPointer};
use crate::context::ClContext;
use crate::device::BUFFER_ALIGN;
use crate::kernel::{ClArgument, ClKernel};
use crate::memory::{self, KERNEL_ACCESS};
use crate::{Result, require};

/// The largest alignment that `clSVMAlloc` gives, which is that of a huge page.
const MAX_ALIGN: usize = 2 << 20;

/// A context's allocations, by their address.
#[derive(Default)]
pub struct SvmAllocations(Mutex<BTreeMap<usize, Arc<SvmAllocation>>>);

/// The result of one `clSVMAlloc`.
pub struct SvmAllocation {
    start: usize,
    bytes: Buffer<u8>,
    mappings: Mutex<Vec<commands::SvmMapping>>,
}

impl SvmAllocations {
    /// Returns the allocation that a pointer points into, or just past.
    fn find(&self, pointer: HostPointer) -> Option<Arc<SvmAllocation>> {
        let all = self.0.lock();
        let (start, allocation) = all.range(..=pointer.0.addr()).next_back()?;
        (pointer.0.addr() - start <= allocation.bytes.len()).then(|| allocation.clone())
    }

    /// Returns the bytes from a pointer to the end of its allocation, if it points into SVM.
    pub fn rest(&self, pointer: HostPointer) -> Option<Buffer<u8>> {
        let allocation = self.find(pointer)?;
        allocation.bytes.slice(pointer.0.addr() - allocation.start..).ok()
    }

    /// Returns `size` bytes from a pointer on, or `None` if it points to other memory than SVM. It
    /// fails with `code` if they exceed their allocation.
    pub fn bytes(
        &self,
        pointer: HostPointer,
        size: usize,
        code: cl_int,
    ) -> Result<Option<Buffer<u8>>> {
        self.rest(pointer).map(|rest| rest.slice(..size).or(Err(code))).transpose()
    }

    /// Forgets an allocation. Its memory lives on until the commands that use it are done.
    fn free(&self, pointer: HostPointer) {
        self.0.lock().remove(&pointer.0.addr());
    }
}

/// Returns `CL_DEVICE_SVM_CAPABILITIES`.
pub fn capabilities(limits: &Limits) -> cl_device_svm_capabilities {
    if limits.fine_grained_svm {
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS
    } else if limits.svm {
        CL_DEVICE_SVM_COARSE_GRAIN_BUFFER
    } else {
        0
    }
}

/// Returns the device on which a context allocates SVM, if it has one.
fn allocating_device(context: &ClContext) -> Option<&petrary::Device> {
    context.devices.iter().map(|device| &device.own).find(|device| device.limits().svm)
}

/// `clSVMAlloc`
pub fn allocate(
    context: ClId<ClContext>,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> Option<*const ()> {
    const FINE_GRAINED: u64 = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    let context = context.get().ok()?;
    let device = allocating_device(&context)?;
    memory::check_flags(flags, KERNEL_ACCESS | FINE_GRAINED).ok()?;
    let align = if align == 0 { BUFFER_ALIGN } else { align as usize };
    let suits = |limits: Limits| {
        let has_grain = flags & FINE_GRAINED == 0 || limits.fine_grained_svm;
        has_grain && (1..=limits.buffer_bytes).contains(&(size as u64))
    };
    let is_valid = flags & FINE_GRAINED != CL_MEM_SVM_ATOMICS
        && align.is_power_of_two()
        && align <= MAX_ALIGN
        && context.devices.iter().all(|device| suits(device.own.limits()));
    if !is_valid {
        return None;
    }
    crate::exit::prepare();
    let padded = device.svm_buffer::<u8>(size + align.saturating_sub(BUFFER_ALIGN));
    let padded = padded.map_err(|error| context.report(error)).ok()?;
    let skipped = padded.svm_pointer()?.addr().wrapping_neg() % align;
    let bytes = padded.slice(skipped..skipped + size).ok()?;
    let pointer = bytes.svm_pointer()?;
    let start = pointer.addr();
    let allocation = SvmAllocation { start, bytes, mappings: Mutex::default() };
    context.svm.0.lock().insert(start, Arc::new(allocation));
    Some(pointer.cast_const().cast())
}

/// `clSVMFree`, which returns nothing.
pub fn free(context: ClId<ClContext>, pointer: HostPointer) -> Option<*const ()> {
    context.get().ok()?.svm.free(pointer);
    None
}

/// `clSetKernelArgSVMPointer`
pub fn set_argument(kernel: ClId<ClKernel>, index: cl_uint, pointer: HostPointer) -> Result {
    let kernel = kernel.get()?;
    let context = &kernel.program.context;
    allocating_device(context).ok_or(CL_INVALID_OPERATION)?;
    let param = kernel.params.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
    require(param.kind == ParamKind::Buffer, CL_INVALID_ARG_VALUE)?;
    let argument = if pointer.is_null() {
        ClArgument::Null
    } else {
        context.svm.find(pointer).ok_or(CL_INVALID_ARG_VALUE)?;
        ClArgument::Svm(pointer)
    };
    kernel.arguments.lock()[index as usize] = Some(argument);
    Ok(())
}

/// `clSetKernelExecInfo`
pub fn set_exec_info(
    kernel: ClId<ClKernel>,
    name: cl_kernel_exec_info,
    size: usize,
    value: InPointer<HostPointer>,
) -> Result {
    let kernel = kernel.get()?;
    require(!value.is_null() || size == 0, CL_INVALID_VALUE)?;
    match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => {
            allocating_device(&kernel.program.context).ok_or(CL_INVALID_OPERATION)?;
            require(size.is_multiple_of(size_of::<HostPointer>()), CL_INVALID_VALUE)?;
            let pointers = value.slice(size / size_of::<HostPointer>()).unwrap_or_default();
            *kernel.svm_pointers.lock() = pointers.to_vec();
            Ok(())
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            require(size == size_of::<cl_bool>(), CL_INVALID_VALUE)?;
            // No device shares the memory of `malloc`.
            require(value.cast::<cl_bool>().first() == Some(CL_FALSE), CL_INVALID_OPERATION)
        }
        _ => Err(CL_INVALID_VALUE),
    }
}

/// Returns the allocations that `clSetKernelExecInfo` has listed. Programs pass whole structs of
/// pointers, so those that are null or have been freed are left out.
pub fn listed(kernel: &ClKernel) -> Vec<Buffer<u8>> {
    let allocations = &kernel.program.context.svm;
    kernel.svm_pointers.lock().iter().filter_map(|&pointer| allocations.rest(pointer)).collect()
}
