//! Kernel launches, and the limits on them.

use std::ffi::c_void;
use std::sync::{Arc, Weak};

use super::with_context;
use crate::context::{CuContext, Handle};
use crate::error::{Code, Result, require};
use crate::machine::{self, GridLaunch, Window, limits};
use crate::ptx::{DecodedFunction, DecodedModule};

fn check_shape(function: &DecodedFunction, grid: [u32; 3], block: [u32; 3]) -> Result<()> {
    let within = |size: [u32; 3], limit: [u32; 3]| {
        size.iter().zip(limit).all(|(size, max)| (1..=max).contains(size))
    };
    require!(
        within(grid, limits::GRID),
        InvalidValue,
        "the grid {grid:?} is beyond {:?}",
        limits::GRID
    );
    require!(
        within(block, limits::BLOCK),
        InvalidValue,
        "the block {block:?} is beyond {:?}",
        limits::BLOCK
    );
    let threads = u64::from(block.iter().product::<u32>());
    require!(
        threads <= function.max_threads,
        InvalidValue,
        "{threads} threads exceed {}",
        function.max_threads
    );
    let required = function.required_block.unwrap_or(block);
    require!(
        block == required,
        InvalidValue,
        "the block {block:?} is not the required {required:?}"
    );
    Ok(())
}

/// Returns the parameter buffer that the list `extra` describes.
///
/// # Safety
/// `extra` is a list of keys and values as in the manual.
unsafe fn packed_parameters<'a>(mut extra: *const *const c_void) -> Result<&'a [u8]> {
    const END: usize = 0;
    const BUFFER_POINTER: usize = 1;
    const BUFFER_SIZE: usize = 2;
    let mut pointer = std::ptr::null::<u8>();
    let mut bytes = 0;
    // SAFETY: a value follows every key but the last, and describes the caller's buffer.
    unsafe {
        loop {
            match *extra as usize {
                END => break,
                BUFFER_POINTER => pointer = (*extra.add(1)).cast(),
                BUFFER_SIZE => bytes = *(*extra.add(1)).cast::<usize>(),
                key => return Err(Code::InvalidValue.because(format!("unknown launch key {key}"))),
            }
            extra = extra.add(2);
        }
        require!(!pointer.is_null(), InvalidValue, "the parameter buffer is null");
        Ok(std::slice::from_raw_parts(pointer, bytes))
    }
}

/// # Safety
/// As for [`cuLaunchKernel`].
unsafe fn read_parameters(
    function: &DecodedFunction,
    pointers: *const *const c_void,
    extra: *const *const c_void,
) -> Result<Window> {
    require!(pointers.is_null() || extra.is_null(), InvalidValue, "the parameters are given twice");
    let needed = function.entry_parameters.last().map_or(0, |last| last.end()) as usize;
    // SAFETY: the caller upholds this function's contract.
    let packed = if extra.is_null() { &[] } else { unsafe { packed_parameters(extra) }? };
    let given = packed.len();
    require!(
        !pointers.is_null() || given == needed,
        InvalidValue,
        "{given} bytes of parameters, not {needed}"
    );
    let mut window = Window::default();
    for (index, &parameter) in function.entry_parameters.iter().enumerate() {
        let to = window.add(parameter);
        to.copy_from_slice(if pointers.is_null() {
            &packed[parameter.address as usize..parameter.end() as usize]
        } else {
            // SAFETY: the caller passes a pointer to each parameter.
            unsafe { std::slice::from_raw_parts((*pointers.add(index)).cast(), to.len()) }
        });
    }
    Ok(window)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchKernel(
    kernel: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared_bytes: u32,
    stream: Handle,
    pointers: *const *const c_void,
    extra: *const *const c_void,
) -> Code {
    let shape = [[grid_x, grid_y, grid_z], [block_x, block_y, block_z]];
    with_context(|context| {
        // SAFETY: the caller upholds this function's contract.
        unsafe { prepare(context, kernel, shape, dynamic_shared_bytes, pointers, extra) }?
            .enqueue(context, stream)
    })
}

/// A launch that has been checked, with a copy of its parameters.
#[derive(Clone)]
pub(super) struct ValidatedLaunch(Weak<DecodedModule>, GridLaunch);

/// # Safety
/// As for [`cuLaunchKernel`].
pub(super) unsafe fn prepare(
    context: &mut CuContext,
    kernel: Handle,
    [grid, block]: [[u32; 3]; 2],
    dynamic_shared_bytes: u32,
    pointers: *const *const c_void,
    extra: *const *const c_void,
) -> Result<ValidatedLaunch> {
    let kernel = context.kernels.get(kernel)?;
    let module = context.modules.get(kernel.module)?;
    let function = &module.functions[kernel.function];
    check_shape(function, grid, block)?;
    let bytes = u64::from(dynamic_shared_bytes);
    let allowed = kernel.max_dynamic_shared_bytes;
    require!(
        bytes <= allowed,
        InvalidValue,
        "{bytes} bytes of dynamic shared memory exceed {allowed}"
    );
    // SAFETY: the caller upholds this function's contract.
    let parameters = unsafe { read_parameters(function, pointers, extra) }?;
    context.heap.reserve_stacks(function.frame_bytes.max(context.heap.stack_bytes()))?;
    let launch =
        GridLaunch { entry: kernel.function, grid, block, dynamic_shared_bytes: bytes, parameters };
    Ok(ValidatedLaunch(Arc::downgrade(module), launch))
}

impl ValidatedLaunch {
    pub(super) fn enqueue(self, context: &mut CuContext, stream: Handle) -> Result<()> {
        context.streams.enqueue(stream, move |heap| {
            let unloaded =
                || Code::LaunchFailed.because("the module was unloaded before its kernel ran");
            machine::run(&*self.0.upgrade().ok_or_else(unloaded)?, self.1, heap)
        })
    }
}
