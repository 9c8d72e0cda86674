//! Turns PTX into a function, and launches it.
//!
//! No cubin is handed back for the cache. Only the driver's linker gives one, and that compiles PTX
//! as relocatable code, which takes more registers and stack than the same PTX loaded whole. The
//! driver keeps its own cache of modules.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::CUfunction_attribute_enum::*;
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUfunc_st, CUjit_option, CUmod_st, CUstream};
use smallvec::SmallVec;

use super::api::{CudaApi, CudaHandle, output};
use super::context::CudaContext;
use crate::sync::Mutex;
use crate::{Dispatch, DriverKernel, Error, KernelCode, LoadOutput, Result, downcast};

/// A loaded PTX module, which the kernels in it share.
struct CudaModule {
    context: Arc<CudaContext>,
    handle: CudaHandle<CUmod_st>,
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and no submitted work uses it any more.
        self.context.clean_up(|api| unsafe { api.cuModuleUnload(self.handle.0) });
    }
}

/// A loaded kernel.
pub struct CudaKernel {
    module: Arc<CudaModule>,
    handle: CudaHandle<CUfunc_st>,
    max_group_items: u32,
    /// The dynamic shared memory that a launch may have without opting in to more.
    dynamic_bytes: Mutex<u32>,
    /// The dynamic shared memory that holds variables which PTX cannot declare.
    variable_bytes: u32,
    /// The offset of each parameter in the argument block.
    offsets: Vec<u32>,
}

impl DriverKernel for CudaKernel {
    fn max_group_items(&self) -> u32 {
        self.max_group_items
    }
}

/// Loads a kernel. Its PTX is compiled, unless a sibling has the module already.
///
/// # Safety
/// As for [`crate::DriverDevice::load`].
pub unsafe fn load(context: &Arc<CudaContext>, code: &KernelCode<'_>) -> Result<LoadOutput> {
    let text = |bytes: &[u8]| {
        CString::new(bytes).map_err(|_| Error::Failed("PTX cannot contain a NUL byte".into()))
    };
    let entry = text(code.entry.as_bytes())?;
    // SAFETY: the caller vouches for the code, and the context is current.
    context.enter(|api| unsafe {
        let module = match code.sibling {
            Some(sibling) => downcast::<CudaKernel>(sibling).module.clone(),
            None => Arc::new(CudaModule {
                context: context.clone(),
                handle: CudaHandle(compile(api, &text(code.bytes)?)?),
            }),
        };
        Ok(LoadOutput { kernel: CudaKernel::new(api, module, &entry, code)?, binary: None })
    })
}

/// Returns the dynamic shared memory that the kernel's variables need, if they need any.
fn variable_bytes(code: &KernelCode<'_>) -> Option<u32> {
    let request = petrary_target::layout::ptx_shared_bytes_comment(code.entry);
    let (_, after) = str::from_utf8(code.bytes).ok()?.split_once(&request)?;
    after.lines().next()?.parse().ok()
}

/// Has the driver compile PTX into a module. An error includes the compiler's log.
///
/// # Safety
/// A context is current.
unsafe fn compile(api: &CudaApi, ptx: &CStr) -> Result<*mut CUmod_st> {
    let mut log = [0u8; 4096];
    let mut options =
        [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast::<c_void>(), without_provenance_mut(log.len() - 1)];
    let count = options.len() as u32;
    // SAFETY: the call writes its output, and no more of the log than it is told of.
    let module = unsafe {
        output(|module| {
            api.cuModuleLoadDataEx(
                module,
                ptx.as_ptr().cast(),
                count,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        })
    };
    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
    match module {
        Err(Error::Failed(reason)) if !log.is_empty() => {
            Err(Error::Failed(format!("{reason}:\n{}", log.trim_end())))
        }
        other => other,
    }
}

impl CudaKernel {
    /// # Safety
    /// The module's context is current.
    unsafe fn new(
        api: &CudaApi,
        module: Arc<CudaModule>,
        entry: &CStr,
        code: &KernelCode<'_>,
    ) -> Result<Arc<Self>> {
        // SAFETY: each call writes its output.
        unsafe {
            let function = output(|function| {
                api.cuModuleGetFunction(function, module.handle.0, entry.as_ptr())
            })?;
            let get = |attribute| {
                output(|to| api.cuFuncGetAttribute(to, attribute, function)).map(|it| it as u32)
            };
            module
                .context
                .most_private_bytes
                .fetch_max(get(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize, Relaxed);
            Ok(Arc::new(Self {
                module,
                handle: CudaHandle(function),
                max_group_items: get(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                dynamic_bytes: get(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)?.into(),
                variable_bytes: variable_bytes(code).unwrap_or(0),
                offsets: match code.foreign {
                    Some(foreign) => foreign.parameter_offsets.clone(),
                    None => Vec::from_iter((code.argument_bytes > 0).then_some(0)),
                },
            }))
        }
    }

    /// Calls `take` with the parameters of the dispatch, in the form that a graph's node takes.
    ///
    /// # Safety
    /// As for [`crate::DriverDevice::submit`], and the context is current.
    pub unsafe fn with_launch_params<T>(
        &self,
        api: &CudaApi,
        dispatch: &Dispatch,
        take: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> Result<T>,
    ) -> Result<T> {
        let [gx, gy, gz] = dispatch.groups;
        let [x, y, z] = dispatch.shape.size;
        let function = self.handle.0;
        let shared = self.variable_bytes + dispatch.shape.dynamic_local_bytes;
        if shared > 0 {
            let mut allowed = self.dynamic_bytes.lock();
            if shared > *allowed {
                let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                // SAFETY: the function is loaded.
                unsafe { api.cuFuncSetAttribute(function, attribute, shared as i32) }.check()?;
                *allowed = shared;
            }
        }
        // The pointers are mutable only in type: the driver copies the parameters.
        let parameter = |&offset: &u32| {
            dispatch.arguments[offset as usize..].as_ptr().cast_mut().cast::<c_void>()
        };
        let mut parameters: SmallVec<[_; 8]> = self.offsets.iter().map(parameter).collect();
        take(&CUDA_KERNEL_NODE_PARAMS {
            func: function,
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: x,
            blockDimY: y,
            blockDimZ: z,
            sharedMemBytes: shared,
            kernelParams: if parameters.is_empty() { null_mut() } else { parameters.as_mut_ptr() },
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        })
    }

    /// # Safety
    /// As for [`Self::with_launch_params`].
    pub unsafe fn launch(
        &self,
        api: &CudaApi,
        stream: CUstream,
        dispatch: &Dispatch,
    ) -> Result<()> {
        let [gx, gy, gz] = dispatch.groups;
        let [x, y, z] = dispatch.shape.size;
        // SAFETY: the caller vouches for the dispatch, and the context is current.
        unsafe {
            self.with_launch_params(api, dispatch, |launch| {
                let shared = launch.sharedMemBytes;
                let parameters = launch.kernelParams;
                api.cuLaunchKernel(
                    launch.func,
                    gx,
                    gy,
                    gz,
                    x,
                    y,
                    z,
                    shared,
                    stream,
                    parameters,
                    null_mut(),
                )
                .check()
            })
        }
    }
}
