//! Turns PTX or a cubin into a function, and launches it.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute_enum::*;
use cudarc::driver::sys::{CUDA_KERNEL_NODE_PARAMS, CUfunc_st, CUjit_option, CUjitInputType, CUmod_st, CUstream};
use smallvec::SmallVec;

use super::api::{Api, Handle, output};
use super::context::Context;
use crate::sync::Mutex;
use crate::{Code, Dispatch, Error, Kernel, Loaded, Result};

struct Module {
    context: Arc<Context>,
    handle: Handle<CUmod_st>,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and no submitted work uses it any more.
        self.context.clean_up(|api| unsafe { api.cuModuleUnload(self.handle.0) });
    }
}

pub struct Function {
    _module: Module,
    handle: Handle<CUfunc_st>,
    max_group_items: u32,
    /// The dynamic shared memory that a launch may have without opting in to more.
    dynamic_bytes: Mutex<u32>,
    /// The dynamic shared memory that holds variables which PTX cannot declare.
    variable_bytes: u32,
    /// Where each parameter stands in the argument block.
    offsets: Vec<u32>,
}

impl Kernel for Function {
    fn max_group_items(&self) -> u32 {
        self.max_group_items
    }
}

/// # Safety
/// As for [`crate::Device::load`].
pub unsafe fn load(context: &Arc<Context>, code: &Code<'_>) -> Result<Loaded> {
    let text = |bytes: &[u8]| CString::new(bytes).map_err(|_| Error::Failed("PTX cannot hold a NUL".into()));
    let entry = text(code.entry.as_bytes())?;
    // SAFETY: the caller vouches for the code and the binary, and the context is current.
    context.enter(|api| unsafe {
        let holding = |module| Module { context: context.clone(), handle: Handle(module) };
        let find = |module| Function::new(api, holding(module), &entry, code);
        if let Some(Ok(kernel)) = code.binary.map(|cubin| load_cubin(api, cubin).and_then(find)) {
            return Ok(Loaded { kernel, binary: None });
        }
        let ptx = text(code.bytes)?;
        if code.wants_binary {
            let cubin = link(api, &ptx)?;
            return Ok(Loaded { kernel: find(load_cubin(api, &cubin)?)?, binary: Some(cubin) });
        }
        let module = with_log(|count, options, values| {
            output(|module| api.cuModuleLoadDataEx(module, ptx.as_ptr().cast(), count, options, values))
        })?;
        Ok(Loaded { kernel: find(module)?, binary: None })
    })
}

/// PTX declares at most 48 KiB of shared memory. Code that has more asks for it in a comment.
fn variable_bytes(code: &Code<'_>) -> Option<u32> {
    let request = format!("// Dynamic shared bytes for the variables of {}: ", code.entry);
    let (_, after) = str::from_utf8(code.bytes).ok()?.split_once(&request)?;
    after.lines().next()?.parse().ok()
}

/// Gives a compilation the options that collect its errors, and adds these to its failure.
fn with_log<T>(compile: impl FnOnce(u32, *mut CUjit_option, *mut *mut c_void) -> Result<T>) -> Result<T> {
    let mut log = [0u8; 4096];
    let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), without_provenance_mut(log.len() - 1)];
    compile(options.len() as u32, options.as_mut_ptr(), values.as_mut_ptr()).map_err(|error| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        match error {
            Error::Failed(reason) if !log.is_empty() => Error::Failed(format!("{reason}:\n{}", log.trim_end())),
            other => other,
        }
    })
}

/// The linker is the only part of the driver that hands a cubin back.
///
/// # Safety
/// A context is current.
unsafe fn link(api: &Api, ptx: &CStr) -> Result<Vec<u8>> {
    let (kind, text) = (CUjitInputType::CU_JIT_INPUT_PTX, ptx.to_bytes_with_nul());
    // SAFETY: the options outlive the link, which only reads the text, and which owns the cubin until it is destroyed.
    with_log(|count, options, values| unsafe {
        let link = output(|link| api.cuLinkCreate_v2(count, options, values, link))?;
        let complete = || {
            let (data, name) = (text.as_ptr().cast_mut().cast(), c"petrary.ptx".as_ptr());
            api.cuLinkAddData_v2(link, kind, data, text.len(), name, 0, null_mut(), null_mut()).check()?;
            let mut bytes = 0;
            let cubin = output(|cubin| api.cuLinkComplete(link, cubin, &mut bytes))?;
            Ok(std::slice::from_raw_parts(cubin.cast::<u8>(), bytes).to_vec())
        };
        let cubin = complete();
        api.cuLinkDestroy(link).ignore();
        cubin
    })
}

/// # Safety
/// A context is current, and the cubin is whole.
unsafe fn load_cubin(api: &Api, cubin: &[u8]) -> Result<*mut CUmod_st> {
    // The driver reads the ELF headers in place, so they must be aligned. What is no ELF file it reads up to a NUL.
    let mut aligned = vec![0u64; cubin.len() / 8 + 1];
    // SAFETY: the words have room for the bytes, and the driver copies what it keeps.
    unsafe {
        aligned.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(cubin.as_ptr(), cubin.len());
        output(|module| api.cuModuleLoadData(module, aligned.as_ptr().cast()))
    }
}

impl Function {
    /// # Safety
    /// The module's context is current.
    unsafe fn new(api: &Api, module: Module, entry: &CStr, code: &Code<'_>) -> Result<Arc<Self>> {
        // SAFETY: each call writes its output.
        unsafe {
            let function = output(|function| api.cuModuleGetFunction(function, module.handle.0, entry.as_ptr()))?;
            let get = |attribute| output(|to| api.cuFuncGetAttribute(to, attribute, function)).map(|it| it as u32);
            Ok(Arc::new(Self {
                _module: module,
                handle: Handle(function),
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

    /// Lends a description of the dispatch, as graphs take it.
    ///
    /// # Safety
    /// As for [`crate::Device::submit`], and the context is current.
    pub unsafe fn describe<T>(
        &self,
        api: &Api,
        dispatch: &Dispatch,
        take: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> Result<T>,
    ) -> Result<T> {
        let ([gx, gy, gz], [x, y, z]) = (dispatch.groups, dispatch.shape.size);
        let (function, shared) = (self.handle.0, self.variable_bytes + dispatch.shape.dynamic_local_bytes);
        if shared > 0
            && let allowed = &mut *self.dynamic_bytes.lock()
            && shared > *allowed
        {
            let attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            // SAFETY: the function is loaded.
            unsafe { api.cuFuncSetAttribute(function, attribute, shared as i32) }.check()?;
            *allowed = shared;
        }
        // The driver only copies what these point to.
        let parameter = |&offset: &u32| dispatch.arguments[offset as usize..].as_ptr().cast_mut().cast::<c_void>();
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
    /// As for [`Self::describe`].
    pub unsafe fn launch(&self, api: &Api, stream: CUstream, dispatch: &Dispatch) -> Result<()> {
        let ([gx, gy, gz], [x, y, z]) = (dispatch.groups, dispatch.shape.size);
        // SAFETY: the caller's.
        unsafe {
            self.describe(api, dispatch, |launch| {
                let (shared, parameters) = (launch.sharedMemBytes, launch.kernelParams);
                api.cuLaunchKernel(launch.func, gx, gy, gz, x, y, z, shared, stream, parameters, null_mut()).check()
            })
        }
    }
}
