//! The table of the driver library's functions. All are looked up before any is called.
//!
//! `cudarc` supplies the types. Its own wrappers panic on a missing symbol, and return a Rust enum
//! that a newer driver's result codes do not fit, so the calls go through this table instead.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::{self, *};
use libloading::Library;

use super::library::{self, symbol};
use crate::{Error, Result};

/// CUDA 12.0, which came with version 525 of the driver, is the first to have all these functions.
const OLDEST_VERSION: i32 = 12000;

/// The result codes after which every call fails, and only a new process can use CUDA.
const FATAL: [u32; 14] = [
    214, // CUDA_ERROR_ECC_UNCORRECTABLE
    226, // CUDA_ERROR_CONTAINED
    700, // CUDA_ERROR_ILLEGAL_ADDRESS
    702, // CUDA_ERROR_LAUNCH_TIMEOUT
    710, // CUDA_ERROR_ASSERT
    714, // CUDA_ERROR_HARDWARE_STACK_ERROR
    715, // CUDA_ERROR_ILLEGAL_INSTRUCTION
    716, // CUDA_ERROR_MISALIGNED_ADDRESS
    717, // CUDA_ERROR_INVALID_ADDRESS_SPACE
    718, // CUDA_ERROR_INVALID_PC
    719, // CUDA_ERROR_LAUNCH_FAILED
    721, // CUDA_ERROR_TENSOR_MEMORY_LEAK
    810, // CUDA_ERROR_MPS_CLIENT_TERMINATED
    911, // CUDA_ERROR_EXTERNAL_DEVICE
];

/// The first fatal error that this process has met.
pub static FATAL_ERROR: OnceLock<Error> = OnceLock::new();

macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct CudaApi {
            $($name: unsafe extern "C" fn($($ty),*) -> u32,)*
            cuGetErrorName: unsafe extern "C" fn(u32, *mut *const c_char) -> u32,
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl CudaApi {
            /// # Safety
            /// The library is NVIDIA's.
            unsafe fn find(library: &'static Library) -> Result<Self> {
                // SAFETY: passed on to the caller; the signatures are checked below.
                unsafe {
                    let cuGetErrorName = symbol(library, "cuGetErrorName")?;
                    Ok(Self { $($name: symbol(library, stringify!($name))?,)* cuGetErrorName })
                }
            }

            $(
                /// # Safety
                /// The arguments are as NVIDIA's manual demands for this function.
                pub unsafe fn $name(&self, $($argument: $ty),*) -> CallStatus<'_> {
                    const _: unsafe fn($($ty),*) -> CUresult = sys::$name;
                    // SAFETY: passed on to the caller.
                    let code = unsafe { (self.$name)($($argument),*) };
                    CallStatus { api: self, call: stringify!($name), code }
                }
            )*
        }
    };
}

functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    cuDeviceGetName(name: *mut c_char, room: i32, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDeviceGetAttribute(value: *mut i32, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceCanAccessPeer(can: *mut i32, device: CUdevice, peer: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxEnablePeerAccess(peer: CUcontext, flags: u32);
    cuCtxGetLimit(value: *mut usize, limit: CUlimit);
    cuCtxSetLimit(limit: CUlimit, value: usize);
    cuStreamCreate(stream: *mut CUstream, flags: u32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuGraphCreate(graph: *mut CUgraph, flags: u32);
    cuGraphDestroy(graph: CUgraph);
    cuGraphAddKernelNode_v2(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode,
        count: usize, launch: *const CUDA_KERNEL_NODE_PARAMS);
    cuGraphInstantiateWithFlags(instance: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphExecKernelNodeSetParams_v2(instance: CUgraphExec, node: CUgraphNode,
        launch: *const CUDA_KERNEL_NODE_PARAMS);
    cuGraphExecDestroy(instance: CUgraphExec);
    cuGraphLaunch(instance: CUgraphExec, stream: CUstream);
    cuPointerGetAttribute(value: *mut c_void, attribute: CUpointer_attribute, address: CUdeviceptr);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, pointer: *mut c_void, flags: u32);
    cuMemFreeHost(pointer: *mut c_void);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyPeerAsync(to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr,
        from_context: CUcontext, bytes: usize, stream: CUstream);
    cuMemsetD32Async(to: CUdeviceptr, word: u32, count: usize, stream: CUstream);
    cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, count: u32,
        options: *mut CUjit_option, values: *mut *mut c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut i32, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: i32);
    cuLaunchKernel(function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32,
        block_y: u32, block_z: u32, shared_bytes: u32, stream: CUstream,
        parameters: *mut *mut c_void, extra: *mut *mut c_void);
}

/// Returns the driver's functions. The first call loads and initialises the library.
pub fn api() -> Result<&'static CudaApi> {
    static API: LazyLock<Result<CudaApi>> = LazyLock::new(|| {
        let library = library::open()?;
        let version = library::version(library)?;
        if version < OLDEST_VERSION {
            let found = version_name(version);
            let oldest = version_name(OLDEST_VERSION);
            return Err(Error::Failed(format!(
                "NVIDIA's driver is for {found}; update it to 525 ({oldest}) or later"
            )));
        }
        // SAFETY: the library is NVIDIA's, and `cuInit` takes no pointer.
        unsafe {
            let api = CudaApi::find(library)?;
            api.cuInit(0).check()?;
            Ok(api)
        }
    });
    API.as_ref().map_err(Error::clone)
}

pub fn version_name(version: i32) -> String {
    format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
}

/// The result code of a call, with the function's name for the error message.
#[must_use]
pub struct CallStatus<'a> {
    api: &'a CudaApi,
    call: &'static str,
    code: u32,
}

impl CallStatus<'_> {
    pub fn is(&self, result: CUresult) -> bool {
        self.code == result as u32
    }

    #[inline]
    pub fn check(self) -> Result<()> {
        if self.is(CUresult::CUDA_SUCCESS) { Ok(()) } else { Err(self.error()) }
    }

    /// Discards the result of a call whose failure leaves nothing to be done.
    pub fn ignore(self) {}

    #[cold]
    fn error(self) -> Error {
        let mut name = std::ptr::null();
        // SAFETY: the call leaves null or a static C string.
        let name = unsafe {
            (self.api.cuGetErrorName)(self.code, &mut name);
            if name.is_null() {
                format!("code {}", self.code)
            } else {
                CStr::from_ptr(name).to_string_lossy().into()
            }
        };
        let reason = format!("{} failed with {name}", self.call);
        if self.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
            Error::OutOfMemory(reason)
        } else if FATAL.contains(&self.code) {
            FATAL_ERROR
                .get_or_init(|| {
                    Error::Lost(format!("{reason}, after which only a new process can use CUDA"))
                })
                .clone()
        } else if self.is(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED) {
            Error::Lost(reason)
        } else {
            Error::Failed(reason)
        }
    }
}

/// Makes a call that has an output parameter, and returns the value that it writes there.
///
/// # Safety
/// The call writes the value whenever it succeeds.
#[inline]
pub unsafe fn output<'a, T>(call: impl FnOnce(*mut T) -> CallStatus<'a>) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    call(value.as_mut_ptr()).check()?;
    // SAFETY: the call succeeded.
    Ok(unsafe { value.assume_init() })
}

/// A pointer to one of the driver's objects, which threads may share.
pub struct CudaHandle<T>(pub *mut T);

// SAFETY: the driver API is thread-safe, and any thread may use an object while its context is
// current there.
unsafe impl<T> Send for CudaHandle<T> {}
// SAFETY: the driver API is thread-safe.
unsafe impl<T> Sync for CudaHandle<T> {}
