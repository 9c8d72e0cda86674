//! Kernels, their arguments, and the queries about them.

use std::ffi::c_char;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};

use opencl_sys::*;
use petrary::image::{ImageAccess, Sampler};
use petrary::pipe::PipeAccess;
use petrary::sync::Mutex;
use petrary::{KernelInfo, Param, ParamKind};

use crate::c::{
    ClId, ClObject, HostPointer, InPointer, InfoValue, OutPointer, OwnedHandle, create,
};
use crate::device::ClDevice;
use crate::image::sampler::ClSampler;
use crate::memory::ClMemory;
use crate::program::{ClProgram, Executable};
use crate::queue::ClQueue;
use crate::{Result, image, pipe, require};

pub struct ClKernel {
    handle: OwnedHandle,
    pub program: Arc<ClProgram>,
    forms: Arc<[KernelForDevice]>,
    pub params: Arc<[Param]>,
    pub arguments: Mutex<Vec<Option<ClArgument>>>,
    /// The pointers to shared virtual memory that `clSetKernelExecInfo` has listed.
    pub svm_pointers: Mutex<Vec<HostPointer>>,
}

/// The kernel as it is built for one device.
pub struct KernelForDevice {
    device: Arc<ClDevice>,
    pub own: petrary::Kernel,
    pub info: KernelInfo,
}

/// A value that `clSetKernelArg` has set.
#[derive(Clone)]
pub enum ClArgument {
    /// A buffer or an image, which the kernel does not keep alive.
    Buffer(Weak<ClMemory>),
    /// A pipe, which the kernel does not keep alive either.
    Pipe(Weak<ClMemory>),
    Sampler(Sampler),
    /// A pointer into shared virtual memory.
    Svm(HostPointer),
    Null,
    Local(usize),
    Value(Vec<u8>),
    /// A device queue: its handle, and its size.
    Queue(usize, u32),
}

impl ClObject for ClKernel {
    const INVALID: cl_int = CL_INVALID_KERNEL;

    fn handle(&self) -> &OwnedHandle {
        &self.handle
    }
}

impl Drop for ClKernel {
    fn drop(&mut self) {
        self.program.kernel_count.fetch_sub(1, SeqCst);
    }
}

impl ClKernel {
    fn new(
        program: &Arc<ClProgram>,
        forms: Arc<[KernelForDevice]>,
        params: Arc<[Param]>,
    ) -> Arc<Self> {
        program.kernel_count.fetch_add(1, SeqCst);
        let arguments = Mutex::new(vec![None; params.len()]);
        create(|handle| Self {
            handle,
            program: program.clone(),
            forms,
            params,
            arguments,
            svm_pointers: Mutex::default(),
        })
    }

    /// Creates the kernel with this name, from the program's executable for each device.
    fn named(
        program: &Arc<ClProgram>,
        executables: &[(Arc<ClDevice>, Arc<Executable>)],
        name: &str,
    ) -> Result<Arc<Self>> {
        let mut forms = Vec::new();
        let mut refusal = None;
        let mut defined_on = 0;
        for (device, executable) in executables {
            let Some(kernel) = executable.kernel(name) else { continue };
            defined_on += 1;
            match kernel {
                Ok(own) => forms.push(KernelForDevice {
                    device: device.clone(),
                    info: own.info(),
                    own: own.clone(),
                }),
                Err(error) => refusal = Some(error),
            }
        }
        let Some(first) = forms.first() else {
            return Err(refusal
                .map_or(CL_INVALID_KERNEL_NAME, |error| program.context.report(error.clone())));
        };
        let params = first.own.params();
        let shape = |params: &[Param]| {
            Vec::from_iter(
                params.iter().map(|param| (param.kind, param.bytes, param.image, param.pipe)),
            )
        };
        let agree = forms[1..].iter().all(|form| shape(&form.own.params()) == shape(&params));
        require(agree && defined_on == executables.len(), CL_INVALID_KERNEL_DEFINITION)?;
        Ok(Self::new(program, forms.into(), params.into()))
    }

    pub fn on(&self, device: &Arc<ClDevice>) -> Option<&KernelForDevice> {
        self.forms.iter().find(|form| form.device == *device)
    }

    /// Returns the error code for a launch on a device that the kernel is not built for.
    pub fn refuse(&self, device: &Arc<ClDevice>) -> cl_int {
        let executables = self.program.executables().unwrap_or_default();
        let executable = executables.iter().find(|(own, _)| own == device);
        match executable.and_then(|(_, executable)| executable.kernel(self.forms[0].own.name())) {
            Some(Err(error)) => self.program.context.report(error.clone()),
            _ => CL_INVALID_PROGRAM_EXECUTABLE,
        }
    }

    /// Returns the kernel for the device of a query, which may be null if there is only one.
    pub fn asked_on(&self, device: ClId<ClDevice>) -> Result<&KernelForDevice> {
        match &*self.forms {
            [only] if device.is_null() => Ok(only),
            _ => self.on(&device.get()?).ok_or(CL_INVALID_DEVICE),
        }
    }
}

pub fn create_one(program: ClId<ClProgram>, name: InPointer<c_char>) -> Result<ClId<ClKernel>> {
    let program = program.get()?;
    program.build_if_executable()?;
    ClKernel::named(&program, &program.executables()?, &name.text().ok_or(CL_INVALID_VALUE)?)
        .map(ClKernel::retained)
}

pub fn create_all(
    program: ClId<ClProgram>,
    room: cl_uint,
    ids: OutPointer<ClId<ClKernel>>,
    count: OutPointer<cl_uint>,
) -> Result {
    let program = program.get()?;
    let executables = program.executables()?;
    let names = executables[0].1.kernels.iter().map(|(name, _)| name);
    let all: Vec<_> =
        names.filter_map(|name| ClKernel::named(&program, &executables, name).ok()).collect();
    require(ids.is_null() || room as usize >= all.len(), CL_INVALID_VALUE)?;
    count.set(all.len() as cl_uint);
    if !ids.is_null() {
        ids.set_all(all.into_iter().map(ClKernel::retained));
    }
    Ok(())
}

pub fn duplicate(kernel: ClId<ClKernel>) -> Result<ClId<ClKernel>> {
    let kernel = kernel.get()?;
    let copy = ClKernel::new(&kernel.program, kernel.forms.clone(), kernel.params.clone());
    copy.arguments.lock().clone_from(&kernel.arguments.lock());
    copy.svm_pointers.lock().clone_from(&kernel.svm_pointers.lock());
    Ok(copy.retained())
}

/// Returns the object of an argument that must be a handle, and not null.
fn object_argument<T: ClObject>(size: usize, value: InPointer<u8>) -> Result<Arc<T>> {
    require(size == size_of::<ClId<T>>(), CL_INVALID_ARG_SIZE)?;
    value.cast::<ClId<T>>().first().ok_or(T::INVALID)?.get()
}

pub fn set_argument(
    kernel: ClId<ClKernel>,
    index: cl_uint,
    size: usize,
    value: InPointer<u8>,
) -> Result {
    let kernel = kernel.get()?;
    let param = kernel.params.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
    let argument = match param.kind {
        ParamKind::Buffer => {
            require(
                size == size_of::<ClId<ClMemory>>() || size == 0 && value.is_null(),
                CL_INVALID_ARG_SIZE,
            )?;
            match value.cast::<ClId<ClMemory>>().first().filter(|id| !id.is_null()) {
                Some(id) => {
                    let memory = id.get()?;
                    kernel.program.context.is(&memory.context).or(Err(CL_INVALID_MEM_OBJECT))?;
                    require(memory.is_buffer(), CL_INVALID_MEM_OBJECT)?;
                    ClArgument::Buffer(Arc::downgrade(&memory))
                }
                None => ClArgument::Null,
            }
        }
        ParamKind::Image if let Some(wanted) = param.image => {
            let memory = object_argument::<ClMemory>(size, value)?;
            kernel.program.context.is(&memory.context).or(Err(CL_INVALID_MEM_OBJECT))?;
            image::check_argument(&memory, wanted)?;
            ClArgument::Buffer(Arc::downgrade(&memory))
        }
        ParamKind::Pipe if let Some(wanted) = param.pipe => {
            let memory = object_argument::<ClMemory>(size, value)?;
            kernel.program.context.is(&memory.context).or(Err(CL_INVALID_MEM_OBJECT))?;
            pipe::check_argument(&memory, wanted)?;
            ClArgument::Pipe(Arc::downgrade(&memory))
        }
        ParamKind::Sampler => {
            let sampler = object_argument::<ClSampler>(size, value)?;
            kernel.program.context.is(&sampler.context).or(Err(CL_INVALID_SAMPLER))?;
            ClArgument::Sampler(sampler.own)
        }
        ParamKind::Local => {
            require(value.is_null(), CL_INVALID_ARG_VALUE)?;
            ClArgument::Local(size)
        }
        _ => {
            require(!value.is_null(), CL_INVALID_ARG_VALUE)?;
            require(size == param.bytes, CL_INVALID_ARG_SIZE)?;
            if param.type_name == "queue_t" {
                let id = value.cast::<ClId<ClQueue>>().first().unwrap_or(ClId::NULL);
                ClArgument::Queue(
                    id.address(),
                    id.get().ok().and_then(|queue| queue.bytes).ok_or(CL_INVALID_DEVICE_QUEUE)?,
                )
            } else {
                ClArgument::Value(value.slice(size).unwrap_or_default().into())
            }
        }
    };
    kernel.arguments.lock()[index as usize] = Some(argument);
    Ok(())
}

pub fn info(kernel: ClId<ClKernel>, name: cl_uint) -> Result<InfoValue> {
    let kernel = kernel.get()?;
    let KernelForDevice { own, info, .. } = &kernel.forms[0];
    Ok(match name {
        CL_KERNEL_FUNCTION_NAME => own.name().into(),
        CL_KERNEL_NUM_ARGS => (kernel.params.len() as cl_uint).into(),
        CL_KERNEL_REFERENCE_COUNT => kernel.references().into(),
        CL_KERNEL_CONTEXT => kernel.program.context.id().into(),
        CL_KERNEL_PROGRAM => kernel.program.id().into(),
        CL_KERNEL_ATTRIBUTES => {
            let required = info
                .required_group_size
                .map(|[x, y, z]| format!("reqd_work_group_size({x},{y},{z})"));
            let lanes = info
                .required_sub_group_size
                .map(|size| format!("intel_reqd_sub_group_size({size})"));
            let all = required.into_iter().chain(lanes).chain(info.hints.clone());
            Vec::from_iter(all).join(" ").into()
        }
        _ => return Err(CL_INVALID_VALUE),
    })
}

pub fn argument_info(kernel: ClId<ClKernel>, index: cl_uint, name: cl_uint) -> Result<InfoValue> {
    const QUALIFIERS: [&str; 6] = ["global", "constant", "local", "const", "volatile", "restrict"];
    let kernel = kernel.get()?;
    let param = kernel.params.get(index as usize).ok_or(CL_INVALID_ARG_INDEX)?;
    let spaced = param.type_name.replace('*', " * ");
    let has = |qualifier: &str| {
        matches!(param.kind, ParamKind::Buffer | ParamKind::Local)
            && spaced.split(' ').any(|word| word == qualifier)
    };
    Ok(match name {
        CL_KERNEL_ARG_NAME => param.name.as_str().into(),
        CL_KERNEL_ARG_TYPE_NAME if param.pipe.is_some() => {
            param.type_name.split_once("pipe ").map_or("", |(_, packet)| packet).into()
        }
        CL_KERNEL_ARG_TYPE_NAME => {
            let access = param.image.map(|image| image.access.name());
            let is_qualifier = |word| QUALIFIERS.contains(&word) || access == Some(word);
            let words = spaced.split_whitespace().filter(|&word| !is_qualifier(word));
            Vec::from_iter(words).join(" ").replace(" *", "*").into()
        }
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => match param.kind {
            ParamKind::Buffer if has("constant") => CL_KERNEL_ARG_ADDRESS_CONSTANT.into(),
            ParamKind::Buffer | ParamKind::Image | ParamKind::Pipe => {
                CL_KERNEL_ARG_ADDRESS_GLOBAL.into()
            }
            ParamKind::Local => CL_KERNEL_ARG_ADDRESS_LOCAL.into(),
            _ => CL_KERNEL_ARG_ADDRESS_PRIVATE.into(),
        },
        CL_KERNEL_ARG_ACCESS_QUALIFIER if let Some(pipe) = param.pipe => match pipe.access {
            PipeAccess::ReadOnly => CL_KERNEL_ARG_ACCESS_READ_ONLY.into(),
            PipeAccess::WriteOnly => CL_KERNEL_ARG_ACCESS_WRITE_ONLY.into(),
        },
        CL_KERNEL_ARG_ACCESS_QUALIFIER => match param.image.map(|image| image.access) {
            Some(ImageAccess::ReadOnly) => CL_KERNEL_ARG_ACCESS_READ_ONLY.into(),
            Some(ImageAccess::WriteOnly) => CL_KERNEL_ARG_ACCESS_WRITE_ONLY.into(),
            Some(ImageAccess::ReadWrite) => CL_KERNEL_ARG_ACCESS_READ_WRITE.into(),
            None => CL_KERNEL_ARG_ACCESS_NONE.into(),
        },
        CL_KERNEL_ARG_TYPE_QUALIFIER if param.pipe.is_some() => {
            u64::from(CL_KERNEL_ARG_TYPE_PIPE).into()
        }
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            let flags = [
                ("const", CL_KERNEL_ARG_TYPE_CONST),
                ("constant", CL_KERNEL_ARG_TYPE_CONST),
                ("volatile", CL_KERNEL_ARG_TYPE_VOLATILE),
                ("restrict", CL_KERNEL_ARG_TYPE_RESTRICT),
            ];
            flags
                .into_iter()
                .filter(|(word, _)| has(word))
                .fold(0, |all, (_, flag)| all | u64::from(flag))
                .into()
        }
        _ => return Err(CL_INVALID_VALUE),
    })
}

pub fn group_info(
    kernel: ClId<ClKernel>,
    device: ClId<ClDevice>,
    name: cl_uint,
) -> Result<InfoValue> {
    let kernel = kernel.get()?;
    let KernelForDevice { info, device, .. } = kernel.asked_on(device)?;
    Ok(match name {
        CL_KERNEL_WORK_GROUP_SIZE => (info.group_items as usize).into(),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => {
            InfoValue::list(&info.required_group_size.unwrap_or_default().map(|size| size as usize))
        }
        CL_KERNEL_LOCAL_MEM_SIZE => {
            let size = |argument: &ClArgument| {
                if let ClArgument::Local(bytes) = argument { *bytes as u64 } else { 0 }
            };
            kernel
                .arguments
                .lock()
                .iter()
                .flatten()
                .map(size)
                .fold(info.local_bytes, u64::saturating_add)
                .into()
        }
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => {
            (device.own.limits().group_multiple as usize).into()
        }
        // OpenCL defines this as the least that a work-item uses.
        CL_KERNEL_PRIVATE_MEM_SIZE | CL_KERNEL_SPILL_MEM_SIZE_INTEL => 0u64.into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}
