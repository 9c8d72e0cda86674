//! `clEnqueueNDRangeKernel` and `clEnqueueTask`, and the group size that they choose.

use std::sync::Arc;

use opencl_sys::*;
use petrary::image::Image;
use petrary::pipe::Pipe;
use petrary::{Buffer, KernelInfo, Limits, Local, Range, Untyped};

use crate::c::{ClId, InPointer, OutPointer};
use crate::command::ClCommand;
use crate::kernel::{ClArgument, ClKernel};
use crate::queue::ClQueue;
use crate::{Result, require, svm};

/// An argument, in the form that the runtime takes.
enum RuntimeArgument<'a> {
    Buffer(Buffer<u8>),
    Image(Image),
    Pipe(Arc<Pipe>),
    Local(Local<u8>),
    Kept(&'a dyn petrary::Argument),
}

pub fn once(command: ClCommand, kernel: ClId<ClKernel>) -> Result {
    launch(&command, CL_COMMAND_TASK, kernel, None, &[1], Some(&[1]))
}

pub fn over_range(
    command: ClCommand,
    kernel: ClId<ClKernel>,
    dimensions: cl_uint,
    offset: InPointer<usize>,
    size: InPointer<usize>,
    group: InPointer<usize>,
) -> Result {
    kernel.get()?;
    require((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
    let [offset, size, group] = [offset, size, group].map(|sizes| sizes.slice(dimensions as usize));
    launch(
        &command,
        CL_COMMAND_NDRANGE_KERNEL,
        kernel,
        offset,
        size.unwrap_or(&[0; 3][..dimensions as usize]),
        group,
    )
}

/// `clGetKernelSuggestedLocalWorkSize`
pub fn suggest_group(
    queue: ClId<ClQueue>,
    kernel: ClId<ClKernel>,
    dimensions: cl_uint,
    offset: InPointer<usize>,
    size: InPointer<usize>,
    suggested: OutPointer<usize>,
) -> Result {
    let queue = ClQueue::on_host(queue)?;
    let kernel = kernel.get()?;
    queue.context.is(&kernel.program.context)?;
    let form = kernel.on(&queue.device).ok_or_else(|| kernel.refuse(&queue.device))?;
    require(kernel.arguments.lock().iter().all(Option::is_some), CL_INVALID_KERNEL_ARGS)?;
    require((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
    let [offset, size] = [offset, size].map(|sizes| sizes.slice(dimensions as usize));
    let size = size.filter(|size| !size.contains(&0)).ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?;
    check_offset(offset, size)?;
    require(!suggested.is_null(), CL_INVALID_VALUE)?;
    // A required size is the answer even if it does not suit the range.
    let group = match form.info.required_group_size {
        Some(required) => required.map(|size| size as usize),
        None => {
            form.own.group_size_for(extent(size)).map_err(|error| queue.context.report(error))?
        }
    };
    suggested.set_all(group.into_iter().take(size.len()));
    Ok(())
}

fn check_offset(offset: Option<&[usize]>, size: &[usize]) -> Result {
    let mut pairs = offset.into_iter().flatten().zip(size);
    let ids_fit = pairs.all(|(offset, size)| offset.checked_add(*size).is_some());
    require(ids_fit, CL_INVALID_GLOBAL_OFFSET)
}

fn extent(sizes: &[usize]) -> Range {
    match *sizes {
        [x, y, z] => [x, y, z].into(),
        [x, y] => [x, y].into(),
        _ => sizes[0].into(),
    }
}

/// Checks the local size, and returns OpenCL's code for what is wrong with it.
fn check_group(
    info: &KernelInfo,
    limits: &Limits,
    size: &[usize],
    given: Option<&[usize]>,
) -> Result {
    let whole =
        |sizes: &[usize]| std::array::from_fn::<_, 3, _>(|d| sizes.get(d).copied().unwrap_or(1));
    let required = info.required_group_size.map(|size| size.map(|size| size as usize));
    let Some(group) = given.map(whole).or(required) else { return Ok(()) };
    require(
        !group.contains(&0) && required.is_none_or(|required| required == group),
        CL_INVALID_WORK_GROUP_SIZE,
    )?;
    require(
        group.iter().zip(limits.group_size).all(|(&size, most)| size <= most as usize),
        CL_INVALID_WORK_ITEM_SIZE,
    )?;
    let divides = whole(size).iter().zip(group).all(|(size, group)| size.is_multiple_of(group));
    let fits = group.iter().product::<usize>() <= info.group_items as usize;
    require(fits && (divides || info.non_uniform_groups), CL_INVALID_WORK_GROUP_SIZE)
}

fn launch(
    command: &ClCommand,
    kind: cl_command_type,
    kernel: ClId<ClKernel>,
    offset: Option<&[usize]>,
    size: &[usize],
    group: Option<&[usize]>,
) -> Result {
    let kernel = kernel.get()?;
    let context = &command.queue.context;
    let device = &command.queue.device;
    context.is(&kernel.program.context)?;
    let form = kernel.on(device).ok_or_else(|| kernel.refuse(device))?;
    let nothing = &device.open().map_err(|error| context.report(error))?.nothing;

    let default_queue = context.default_queue(device).lock().upgrade();
    let arguments = kernel.arguments.lock();
    let mut child_bytes = default_queue.and_then(|queue| queue.bytes);
    let mut ready = Vec::with_capacity(arguments.len());
    for argument in arguments.iter() {
        ready.push(match argument.as_ref().ok_or(CL_INVALID_KERNEL_ARGS)? {
            ClArgument::Buffer(memory) => {
                let memory = memory.upgrade().ok_or(CL_INVALID_KERNEL_ARGS)?;
                let bytes = command.bytes(&memory, 0..memory.size)?;
                match memory.image {
                    Some(image) => RuntimeArgument::Image(
                        Image::new(&bytes, image.layout).map_err(|error| context.report(error))?,
                    ),
                    None => RuntimeArgument::Buffer(bytes),
                }
            }
            ClArgument::Pipe(memory) => {
                let pipe = memory.upgrade().and_then(|memory| memory.pipe.clone());
                RuntimeArgument::Pipe(pipe.ok_or(CL_INVALID_KERNEL_ARGS)?)
            }
            ClArgument::Sampler(sampler) => RuntimeArgument::Kept(sampler),
            &ClArgument::Svm(pointer) => {
                command.require_svm()?;
                RuntimeArgument::Buffer(context.svm.rest(pointer).ok_or(CL_INVALID_KERNEL_ARGS)?)
            }
            ClArgument::Null => RuntimeArgument::Kept(nothing),
            // OpenCL allows a size of zero, and the runtime does not.
            &ClArgument::Local(bytes) => RuntimeArgument::Local(Local::new(bytes.max(1))),
            ClArgument::Value(bytes) => RuntimeArgument::Kept(bytes),
            ClArgument::Queue(handle, bytes) => {
                child_bytes = Some(
                    child_bytes
                        .unwrap_or(0)
                        .saturating_add(*bytes)
                        .min(crate::device::MAX_QUEUE_BYTES),
                );
                RuntimeArgument::Kept(handle)
            }
        });
    }

    check_offset(offset, size)?;
    if size.contains(&0) {
        return command.mark(kind);
    }
    check_group(&form.info, &device.own.limits(), size, group)?;
    let range = offset.map_or(extent(size), |offset| extent(size).starting_at(extent(offset)));
    let range = group.map_or(range, |group| range.in_groups_of(extent(group)));

    let untyped = Vec::from_iter(ready.iter().map(|ready| match ready {
        RuntimeArgument::Buffer(buffer) => Untyped(buffer),
        RuntimeArgument::Image(image) => Untyped(image),
        RuntimeArgument::Pipe(pipe) => Untyped(&**pipe),
        RuntimeArgument::Local(local) => Untyped(local),
        RuntimeArgument::Kept(argument) => Untyped(*argument),
    }));
    let passed = Vec::from_iter(untyped.iter().map(|argument| argument as &dyn petrary::Argument));
    let listed = svm::listed(&kernel);
    if !listed.is_empty() {
        command.require_svm()?;
    }
    let start = |queue: petrary::Queue| {
        let queue = if listed.is_empty() { queue } else { queue.reaching(&listed)? };
        let sized = child_bytes.map(|bytes| queue.with_room_for_children(bytes as usize));
        // SAFETY: OpenCL leaves it to the program to keep its kernels in range.
        unsafe { sized.unwrap_or(queue).launch(range, &form.own, &passed) }
    };
    command.run(kind, start).map(drop)
}
