//! Builds programs, and launches their kernels.

use std::ptr::null;
use std::sync::Arc;

use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use opencl3::kernel::{self as cl, set_kernel_arg};
use opencl3::program::Program;

use super::columns::{self, ColumnKernels};
use super::memory::OpenClBuffer;
use super::{OpenClContext, failed};
use crate::sync::Mutex;
use crate::{Dispatch, DriverKernel, Error, KernelCode, LoadOutput, Result, downcast};

/// A built kernel.
pub struct OpenClKernel {
    /// The lock is needed because setting arguments is the one thing in OpenCL that is not
    /// thread-safe.
    kernel: Mutex<cl::Kernel>,
    max_group_items: u32,
    columns: Option<ColumnKernels>,
    shared: Arc<OpenClContext>,
}

impl DriverKernel for OpenClKernel {
    fn max_group_items(&self) -> u32 {
        self.max_group_items
    }
}

/// Builds a kernel from its binary if the driver accepts that, and otherwise from its source.
///
/// # Safety
/// As for [`crate::DriverDevice::load`].
pub unsafe fn load(shared: &Arc<OpenClContext>, code: &KernelCode<'_>) -> Result<LoadOutput> {
    let context = &shared.context;
    let mut options = shared.build_options.to_owned();
    if code.shape.is_some() {
        options += " -D_any_group_size";
    }
    let finish =
        |kernel| Arc::new(OpenClKernel { columns: ColumnKernels::new(shared, code), ..kernel });
    if let Some(binary) = code.binary {
        // SAFETY: the caller vouches for the binary.
        let program = unsafe { Program::create_from_binary(context, context.devices(), &[binary]) };
        if let Ok(mut program) = program {
            let built = build(shared, &mut program, &options, code.entry);
            if let Ok(kernel) = built {
                return Ok(LoadOutput { kernel: finish(kernel), binary: None });
            }
        }
    }
    let source =
        str::from_utf8(code.bytes).map_err(|_| Error::Failed("OpenCL C must be UTF-8".into()))?;
    let mut program = create_program(shared, source)?;
    let kernel = finish(build(shared, &mut program, &options, code.entry)?);
    // If the driver gives no binary, the next load compiles again, which is no error.
    let binary =
        if code.wants_binary { program.get_binaries().unwrap_or_default().pop() } else { None };
    Ok(LoadOutput { kernel, binary: binary.filter(|binary| !binary.is_empty()) })
}

pub fn create_program(shared: &OpenClContext, source: &str) -> Result<Program> {
    Program::create_from_source(&shared.context, source)
        .map_err(failed("clCreateProgramWithSource"))
}

pub fn build(
    shared: &Arc<OpenClContext>,
    program: &mut Program,
    options: &str,
    entry: &str,
) -> Result<OpenClKernel> {
    let device = shared.context.default_device();
    program.build(&[device], options).map_err(|error| {
        let log = program.get_build_log(device).unwrap_or_default();
        Error::Failed(format!("{}:\n{}", failed("clBuildProgram")(error), log.trim_end()))
    })?;
    let kernel = cl::Kernel::create(program, entry).map_err(failed("clCreateKernel"))?;
    let items = kernel.get_work_group_size(device).map_err(failed("clGetKernelWorkGroupInfo"))?;
    let max_group_items = u32::try_from(items).unwrap_or(u32::MAX);
    Ok(OpenClKernel {
        kernel: Mutex::new(kernel),
        max_group_items,
        columns: None,
        shared: shared.clone(),
    })
}

impl OpenClKernel {
    /// Sets the kernel's arguments, and enqueues it.
    ///
    /// # Safety
    /// As for [`crate::DriverDevice::submit`].
    pub unsafe fn launch(&self, queue: &CommandQueue, dispatch: &Dispatch) -> Result<Event> {
        let mut local = dispatch.shape.size.map(|size| size as usize);
        let column_kernel = match (&self.columns, columns::long_dimension(local)) {
            (Some(columns), Some(dimension)) => {
                local.swap(0, dimension);
                Some(columns.get(&self.shared, dimension)?)
            }
            _ => None,
        };
        let kernel = column_kernel.as_deref().unwrap_or(self).kernel.lock();
        let mut index = 0;
        let mut pass = |bytes: usize, value: *const u8| {
            index += 1;
            // SAFETY: below, the value is null or has that many bytes, and the parameters come in
            // this order.
            unsafe { set_kernel_arg(kernel.get(), index - 1, bytes, value.cast()) }
                .map_err(failed("clSetKernelArg"))
        };
        for binding in &dispatch.bindings {
            let handle = downcast::<OpenClBuffer>(&*binding.memory).handle();
            pass(size_of_val(&handle), (&raw const handle).cast())?;
        }
        if !dispatch.arguments.is_empty() {
            pass(dispatch.arguments.len(), dispatch.arguments.as_ptr())?;
        }
        if dispatch.shape.dynamic_local_bytes != 0 {
            pass(dispatch.shape.dynamic_local_bytes as usize, null())?;
        }
        let global =
            [0, 1, 2].map(|dimension| dispatch.groups[dimension] as usize * local[dimension]);
        // SAFETY: the caller vouches for the launch, and both sizes have three dimensions.
        unsafe {
            queue.enqueue_nd_range_kernel(
                kernel.get(),
                3,
                null(),
                global.as_ptr(),
                local.as_ptr(),
                &[],
            )
        }
        .map_err(failed("clEnqueueNDRangeKernel"))
    }
}
