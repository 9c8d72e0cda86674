//! Tests the stand-in itself: it runs NVIDIA's own PTX correctly, and rejects what would fail on a
//! GPU.

mod numbers;
mod nvrtc;
mod refusals;
mod warps;

use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;

use cuda_stand_in::api::*;
use cuda_stand_in::error::Code;
use parking_lot::{Mutex, MutexGuard};

/// The error is a failed call's code and explanation.
type Outcome<T> = Result<T, (Code, String)>;

fn check(code: Code) -> Outcome<()> {
    if code == Code::Success { Ok(()) } else { Err((code, last_refusal())) }
}

fn output<T>(call: impl FnOnce(Out<'_, T>) -> Code) -> Outcome<T> {
    let mut value = MaybeUninit::uninit();
    check(call(Some(&mut value)))?;
    // SAFETY: a call that succeeds writes its output.
    Ok(unsafe { value.assume_init() })
}

/// A new context. A fault ends all work in the context, so only one test holds one at a time.
struct Gpu {
    stream: usize,
    _turn: MutexGuard<'static, ()>,
}

impl Gpu {
    fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock();
        check(cuInit(0)).unwrap();
        check(cuCtxPushCurrent_v2(output(|context| cuDevicePrimaryCtxRetain(context, 0)).unwrap()))
            .unwrap();
        Self { stream: output(|stream| cuStreamCreate(stream, 1)).unwrap(), _turn: turn }
    }

    /// Runs the entry `k`, whose one parameter points to `data`.
    fn run<T: Copy>(&self, ptx: &str, blocks: u32, threads: u32, data: &mut [T]) -> Outcome<()> {
        let ptx = CString::new(ptx).unwrap();
        let bytes = size_of_val(data);
        let stream = self.stream;
        let address = output(|address| cuMemAlloc_v2(address, bytes))?;
        let parameters = [(&raw const address).cast::<c_void>()];
        // SAFETY: the strings end in NUL, and `data` outlives the wait.
        unsafe {
            let module = output(|module| cuModuleLoadData(module, ptx.as_ptr().cast()))?;
            let kernel = output(|kernel| cuModuleGetFunction(kernel, module, c"k".as_ptr()))?;
            check(cuMemcpyHtoDAsync_v2(address, data.as_ptr().cast(), bytes, stream))?;
            let parameters = parameters.as_ptr();
            let extra = std::ptr::null();
            check(cuLaunchKernel(
                kernel, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, extra,
            ))?;
            check(cuMemcpyDtoHAsync_v2(data.as_mut_ptr().cast(), address, bytes, stream))?;
        }
        check(cuStreamSynchronize(stream))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        cuCtxPopCurrent_v2(None);
        cuDevicePrimaryCtxRelease_v2(0);
    }
}
