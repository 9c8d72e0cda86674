//! The dispatch table, through which the loader calls. Each group of calls has one of the
//! conventions of [`crate::c::entry`].

use std::ffi::c_char;
use std::sync::LazyLock;

use opencl_sys::cl_icd::cl_icd_dispatch;

use crate::c::entry::{Enqueuing, Finding, Making, Plain, Query};
use crate::c::{Id, In, release, retain};
use crate::context::{self, Context};
use crate::event::{self, Event};
use crate::kernel::{self, Kernel};
use crate::memory::{self, Memory, mapping, rectangle, transfer};
use crate::platform::{self, Platform};
use crate::program::{self, Program, build};
use crate::queue::{self, Queue};
use crate::{command, device, launch, unsupported};

macro_rules! table {
    ($($form:ident { $($($name:ident)|+ = $function:expr,)* })*) => {{
        // SAFETY: each entry is an optional function.
        let mut table: cl_icd_dispatch = unsafe { std::mem::zeroed() };
        $($(
            let address = $form::address($function);
            // SAFETY: the function has the parameters of these calls, or the first of them, as C
            // sees them.
            $(unsafe { (&raw mut table.$name).cast::<*const ()>().write(address) };)+
        )*)*
        table
    }};
}

pub static TABLE: LazyLock<cl_icd_dispatch> = LazyLock::new(|| {
    table! {
        Plain {
            clGetPlatformIDs = platform::list,
            clUnloadCompiler = || Ok(()),
            clUnloadPlatformCompiler = platform::check,
            clGetDeviceIDs = device::list,
            clRetainDevice | clReleaseDevice = device::check,
            clRetainDeviceEXT | clReleaseDeviceEXT = device::check,
            clCreateSubDevices | clCreateSubDevicesEXT = unsupported::sub_devices,
            clGetDeviceAndHostTimer = device::both_timers,
            clGetHostTimer = device::timer,
            clRetainContext = retain::<Context>,
            clReleaseContext = release::<Context>,
            clSetContextDestructorCallback = context::on_destruction,
            clRetainCommandQueue = retain::<Queue>,
            clReleaseCommandQueue = release::<Queue>,
            clSetCommandQueueProperty = queue::set_property,
            clSetDefaultDeviceCommandQueue = queue::set_default,
            clFlush = queue::flush,
            clFinish = queue::finish,
            clEnqueueMarker = command::old_marker,
            clEnqueueBarrier = command::old_barrier,
            clEnqueueWaitForEvents = command::old_wait,
            clRetainMemObject = retain::<Memory>,
            clReleaseMemObject = release::<Memory>,
            clSetMemObjectDestructorCallback = memory::on_destruction,
            clRetainProgram = retain::<Program>,
            clReleaseProgram = release::<Program>,
            clBuildProgram = build::build,
            clCompileProgram = build::compile,
            clGetProgramInfo = program::info,
            clCreateKernelsInProgram = kernel::create_all,
            clRetainKernel = retain::<Kernel>,
            clReleaseKernel = release::<Kernel>,
            clSetKernelArg = kernel::set_argument,
            clGetKernelSubGroupInfo | clGetKernelSubGroupInfoKHR = kernel::sub_group_info,
            clRetainEvent = retain::<Event>,
            clReleaseEvent = release::<Event>,
            clWaitForEvents = event::wait_for_all,
            clSetEventCallback = event::set_callback,
            clSetUserEventStatus = event::set_status,

            clGetSupportedImageFormats = unsupported::image_formats,
            clRetainSampler | clReleaseSampler
                | clGetSamplerInfo = || Err(opencl_sys::CL_INVALID_SAMPLER),
            clGetImageInfo | clGetPipeInfo = || Err(opencl_sys::CL_INVALID_MEM_OBJECT),
            clGetGLObjectInfo | clGetGLTextureInfo = || Err(opencl_sys::CL_INVALID_GL_OBJECT),
            clSetKernelArgSVMPointer | clSetKernelExecInfo = unsupported::refuse::<Kernel>,
            clSetProgramReleaseCallback
                | clSetProgramSpecializationConstant = unsupported::refuse::<Program>,
            clEnqueueReadImage | clEnqueueWriteImage | clEnqueueCopyImage | clEnqueueFillImage
                | clEnqueueCopyImageToBuffer | clEnqueueCopyBufferToImage | clEnqueueNativeKernel
                | clEnqueueSVMFree | clEnqueueSVMMemcpy | clEnqueueSVMMemFill | clEnqueueSVMMap
                | clEnqueueSVMUnmap | clEnqueueSVMMigrateMem | clEnqueueAcquireGLObjects
                | clEnqueueReleaseGLObjects | clEnqueueAcquireEGLObjectsKHR
                | clEnqueueReleaseEGLObjectsKHR = unsupported::refuse::<Queue>,
            clGetGLContextInfoKHR = || Err(opencl_sys::CL_INVALID_OPERATION),
        }
        Making {
            clCreateContext = context::create_with_devices,
            clCreateContextFromType = context::create_from_type,
            clCreateCommandQueue = queue::create_with_flags,
            clCreateCommandQueueWithProperties = queue::create_with_properties,
            clCreateBuffer = memory::create_buffer,
            clCreateBufferWithProperties = memory::create_with_properties,
            clCreateSubBuffer = memory::create_part,
            clEnqueueMapBuffer = mapping::map,
            clCreateProgramWithSource = program::create_from_source,
            clCreateProgramWithBinary = program::create_from_binaries,
            clCreateProgramWithBuiltInKernels = unsupported::built_in_kernels,
            clCreateKernel = kernel::create_one,
            clCloneKernel = kernel::duplicate,
            clCreateUserEvent = event::create_for_user,

            clCreateEventFromGLsyncKHR = unsupported::make_of_2,
            clCreateSamplerWithProperties = unsupported::make_of_2,
            clCreateProgramWithIL | clCreateFromGLBuffer | clCreateFromGLRenderbuffer
                | clCreateEventFromEGLSyncKHR = unsupported::make_of_3,
            clCreateSampler = unsupported::make_of_4,
            clCreateImage | clCreatePipe | clCreateFromGLTexture | clCreateFromGLTexture2D
                | clCreateFromGLTexture3D | clCreateFromEGLImageKHR = unsupported::make_of_5,
            clCreateImageWithProperties = unsupported::make_of_6,
            clCreateImage2D = unsupported::make_of_7,
            clCreateImage3D = unsupported::make_of_9,
            clEnqueueMapImage = unsupported::map_image,
        }
        Query {
            clGetPlatformInfo = platform::info,
            clGetDeviceInfo = device::info,
            clGetContextInfo = context::info,
            clGetCommandQueueInfo = queue::info,
            clGetMemObjectInfo = memory::info,
            clGetProgramBuildInfo = build::info,
            clGetKernelInfo = kernel::info,
            clGetKernelArgInfo = kernel::argument_info,
            clGetKernelWorkGroupInfo = kernel::group_info,
            clGetEventInfo = event::info,
            clGetEventProfilingInfo = event::profile,
        }
        Enqueuing {
            clEnqueueReadBuffer = transfer::read,
            clEnqueueWriteBuffer = transfer::write,
            clEnqueueCopyBuffer = transfer::copy,
            clEnqueueFillBuffer = transfer::fill,
            clEnqueueMigrateMemObjects = transfer::migrate,
            clEnqueueReadBufferRect = rectangle::read,
            clEnqueueWriteBufferRect = rectangle::write,
            clEnqueueCopyBufferRect = rectangle::copy,
            clEnqueueUnmapMemObject = mapping::unmap,
            clEnqueueNDRangeKernel = launch::over_range,
            clEnqueueTask = launch::once,
            clEnqueueMarkerWithWaitList = command::marker,
            clEnqueueBarrierWithWaitList = command::barrier,
        }
        Finding {
            clLinkProgram = build::link,
            clGetExtensionFunctionAddress = extension,
            clGetExtensionFunctionAddressForPlatform = |platform: Id<Platform>, name| {
                platform.get().ok().and_then(|_| extension(name))
            },
            clSVMAlloc | clSVMFree = || None,
        }
    }
});

fn extension(name: In<c_char>) -> Option<*const ()> {
    match name.bytes()? {
        b"clIcdGetPlatformIDsKHR" => Some(Plain::address(platform::list)),
        b"clGetPlatformInfo" => Some(Query::address(platform::info)),
        _ => None,
    }
}
