//! The dispatch table, through which the loader calls. Each group of calls has one of the
//! conventions of [`crate::c::entry`].

use std::ffi::c_char;
use std::sync::LazyLock;

use opencl_sys::cl_icd::cl_icd_dispatch;

use crate::c::entry::{AddressCall, CreateCall, EnqueueCall, InfoCall, StatusCall};
use crate::c::{ClId, InPointer, release, retain};
use crate::context::{self, ClContext};
use crate::event::{self, ClEvent};
use crate::image::sampler::{self, ClSampler};
use crate::kernel::{self, ClKernel};
use crate::memory::{self, ClMemory, in_place, mapping, rectangle, transfer};
use crate::platform::{self, ClPlatform};
use crate::program::{self, ClProgram, build};
use crate::queue::{self, ClQueue};
use crate::{command, device, image, launch, sub_groups, svm, unsupported};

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
        StatusCall {
            clGetPlatformIDs = platform::list,
            clUnloadCompiler = || Ok(()),
            clUnloadPlatformCompiler = platform::check,
            clGetDeviceIDs = device::list,
            clRetainDevice | clReleaseDevice = device::check,
            clRetainDeviceEXT | clReleaseDeviceEXT = device::check,
            clCreateSubDevices | clCreateSubDevicesEXT = unsupported::sub_devices,
            clGetDeviceAndHostTimer = device::both_timers,
            clGetHostTimer = device::timer,
            clRetainContext = retain::<ClContext>,
            clReleaseContext = release::<ClContext>,
            clSetContextDestructorCallback = context::on_destruction,
            clRetainCommandQueue = retain::<ClQueue>,
            clReleaseCommandQueue = release::<ClQueue>,
            clSetCommandQueueProperty = queue::set_property,
            clSetDefaultDeviceCommandQueue = queue::set_default,
            clFlush = queue::flush,
            clFinish = queue::finish,
            clEnqueueMarker = command::old_marker,
            clEnqueueBarrier = command::old_barrier,
            clEnqueueWaitForEvents = command::old_wait,
            clRetainMemObject = retain::<ClMemory>,
            clReleaseMemObject = in_place::release,
            clSetMemObjectDestructorCallback = memory::on_destruction,
            clGetSupportedImageFormats = image::formats::list,
            clRetainSampler = retain::<ClSampler>,
            clReleaseSampler = release::<ClSampler>,
            clRetainProgram = retain::<ClProgram>,
            clReleaseProgram = release::<ClProgram>,
            clSetProgramSpecializationConstant = program::il::set_constant,
            clBuildProgram = build::build,
            clCompileProgram = build::compile,
            clGetProgramInfo = program::info,
            clCreateKernelsInProgram = kernel::create_all,
            clRetainKernel = retain::<ClKernel>,
            clReleaseKernel = release::<ClKernel>,
            clSetKernelArg = kernel::set_argument,
            clSetKernelArgSVMPointer = svm::set_argument,
            clSetKernelExecInfo = svm::set_exec_info,
            clGetKernelSubGroupInfo | clGetKernelSubGroupInfoKHR = sub_groups::kernel_info,
            clGetKernelSuggestedLocalWorkSize = launch::suggest_group,
            clRetainEvent = retain::<ClEvent>,
            clReleaseEvent = release::<ClEvent>,
            clWaitForEvents = event::wait_for_all,
            clSetEventCallback = event::set_callback,
            clSetUserEventStatus = event::set_status,

            clGetGLObjectInfo | clGetGLTextureInfo = || Err(opencl_sys::CL_INVALID_GL_OBJECT),
            clSetProgramReleaseCallback = unsupported::refuse::<ClProgram>,
            clEnqueueNativeKernel | clEnqueueAcquireGLObjects
                | clEnqueueReleaseGLObjects | clEnqueueAcquireEGLObjectsKHR
                | clEnqueueReleaseEGLObjectsKHR = unsupported::refuse::<ClQueue>,
            clGetGLContextInfoKHR = || Err(opencl_sys::CL_INVALID_OPERATION),
        }
        CreateCall {
            clCreateContext = context::create_with_devices,
            clCreateContextFromType = context::create_from_type,
            clCreateCommandQueue = queue::create_with_flags,
            clCreateCommandQueueWithProperties = queue::create_with_properties,
            clCreateBuffer = memory::create_buffer,
            clCreateBufferWithProperties = memory::create_with_properties,
            clCreateSubBuffer = memory::create_part,
            clEnqueueMapBuffer = mapping::map,
            clCreateImage = image::create::without_properties,
            clCreateImageWithProperties = image::create::with_properties,
            clCreateImage2D = image::create::old_2d,
            clCreateImage3D = image::create::old_3d,
            clEnqueueMapImage = image::transfer::map,
            clCreatePipe = crate::pipe::create,
            clCreateSampler = sampler::create_with_modes,
            clCreateSamplerWithProperties = sampler::create_with_properties,
            clCreateProgramWithSource = program::create_from_source,
            clCreateProgramWithIL = program::il::create,
            clCreateProgramWithBinary = program::create_from_binaries,
            clCreateProgramWithBuiltInKernels = unsupported::built_in_kernels,
            clCreateKernel = kernel::create_one,
            clCloneKernel = kernel::duplicate,
            clCreateUserEvent = event::create_for_user,

            clCreateEventFromGLsyncKHR = unsupported::make_of_2,
            clCreateFromGLBuffer | clCreateFromGLRenderbuffer
                | clCreateEventFromEGLSyncKHR = unsupported::make_of_3,
            clCreateFromGLTexture | clCreateFromGLTexture2D
                | clCreateFromGLTexture3D | clCreateFromEGLImageKHR = unsupported::make_of_5,
        }
        InfoCall {
            clGetPlatformInfo = platform::info,
            clGetDeviceInfo = device::info,
            clGetContextInfo = context::info,
            clGetCommandQueueInfo = queue::info,
            clGetMemObjectInfo = memory::info,
            clGetImageInfo = image::info,
            clGetPipeInfo = crate::pipe::info,
            clGetSamplerInfo = sampler::info,
            clGetProgramBuildInfo = build::info,
            clGetKernelInfo = kernel::info,
            clGetKernelArgInfo = kernel::argument_info,
            clGetKernelWorkGroupInfo = kernel::group_info,
            clGetEventInfo = event::info,
            clGetEventProfilingInfo = event::profile,
        }
        EnqueueCall {
            clEnqueueReadBuffer = transfer::read,
            clEnqueueWriteBuffer = transfer::write,
            clEnqueueCopyBuffer = transfer::copy,
            clEnqueueFillBuffer = transfer::fill,
            clEnqueueMigrateMemObjects = transfer::migrate,
            clEnqueueReadBufferRect = rectangle::read,
            clEnqueueWriteBufferRect = rectangle::write,
            clEnqueueCopyBufferRect = rectangle::copy,
            clEnqueueReadImage = image::transfer::read,
            clEnqueueWriteImage = image::transfer::write,
            clEnqueueCopyImage = image::transfer::copy,
            clEnqueueFillImage = image::transfer::fill,
            clEnqueueCopyImageToBuffer = image::transfer::copy_to_buffer,
            clEnqueueCopyBufferToImage = image::transfer::copy_from_buffer,
            clEnqueueUnmapMemObject = mapping::unmap,
            clEnqueueSVMFree = svm::commands::free,
            clEnqueueSVMMemcpy = svm::commands::copy,
            clEnqueueSVMMemFill = svm::commands::fill,
            clEnqueueSVMMap = svm::commands::map,
            clEnqueueSVMUnmap = svm::commands::unmap,
            clEnqueueSVMMigrateMem = svm::commands::migrate,
            clEnqueueNDRangeKernel = launch::over_range,
            clEnqueueTask = launch::once,
            clEnqueueMarkerWithWaitList = command::marker,
            clEnqueueBarrierWithWaitList = command::barrier,
        }
        AddressCall {
            clLinkProgram = build::link,
            clGetExtensionFunctionAddress = extension,
            clGetExtensionFunctionAddressForPlatform = |platform: ClId<ClPlatform>, name| {
                platform.get().ok().and_then(|_| extension(name))
            },
            clSVMAlloc = svm::allocate,
            clSVMFree = svm::free,
        }
    }
});

fn extension(name: InPointer<c_char>) -> Option<*const ()> {
    match name.bytes()? {
        b"clIcdGetPlatformIDsKHR" => Some(StatusCall::address(platform::list)),
        b"clGetKernelSuggestedLocalWorkSizeKHR" => Some(StatusCall::address(launch::suggest_group)),
        b"clCreateProgramWithILKHR" => Some(CreateCall::address(program::il::create)),
        b"clGetPlatformInfo" => Some(InfoCall::address(platform::info)),
        _ => None,
    }
}
