//! The peers of `cuda`: CUDA C compiled by NVRTC, and cuBLAS. Both call the driver API directly.

use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;

use super::{Job, JobSpec, Runner};
use crate::Result;
use crate::compilers::{self, Nvrtc};
use crate::library::{self, functions};
use crate::workloads::{Problem, SMALLEST};

const COMPUTE_CAPABILITY: [i32; 2] = [75, 76];
const STREAM_NON_BLOCKING: u32 = 1;

// Handles are pointers, which are only passed back.
functions!(Driver {
    cuInit(flags: u32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut usize, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuCtxSetCurrent(context: usize);
    cuStreamCreate(stream: *mut usize, flags: u32);
    cuStreamDestroy_v2(stream: usize);
    cuStreamSynchronize(stream: usize);
    cuEventCreate(event: *mut usize, flags: u32);
    cuEventDestroy_v2(event: usize);
    cuEventRecord(event: usize, stream: usize);
    cuEventElapsedTime(milliseconds: *mut f32, start: usize, end: usize);
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(pointer: *mut *mut u8, bytes: usize, flags: u32);
    cuMemFreeHost(pointer: *mut u8);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: usize);
    cuMemcpyDtoHAsync_v2(to: *mut u32, from: u64, bytes: usize, stream: usize);
    cuModuleLoadData(module: *mut usize, image: *const c_char);
    cuModuleUnload(module: usize);
    cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char);
    cuLaunchKernel(function: usize, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared: u32, stream: usize, parameters: *const *const c_void, extra: *mut c_void);
});

functions!(Blas {
    cublasCreate_v2(handle: *mut usize);
    cublasDestroy_v2(handle: usize);
    cublasSetStream_v2(handle: usize, stream: usize);
    cublasSgemm_v2(handle: usize, transpose_a: i32, transpose_b: i32, m: i32, n: i32, k: i32,
        alpha: *const f32, a: u64, a_stride: i32, b: u64, b_stride: i32, beta: *const f32, c: u64,
        c_stride: i32);
});

/// A stream in the device's primary context, which stays current on this thread.
struct PeerStream {
    api: Driver,
    device: i32,
    handle: usize,
    events: [usize; 2],
    sm: u32,
}

impl PeerStream {
    fn open(ordinal: i32) -> Result<Self> {
        let api = Driver::find(library::open(&["libcuda.so", "libcuda.so.1", "nvcuda.dll"])?)?;
        let mut device = 0;
        let mut context = 0;
        let mut handle = 0;
        let mut events = [0; 2];
        let mut capability = [0; 2];
        // SAFETY: each call writes its output.
        unsafe {
            api.cuInit(0)?;
            api.cuDeviceGet(&mut device, ordinal)?;
            api.cuDevicePrimaryCtxRetain(&mut context, device)?;
            api.cuCtxSetCurrent(context)?;
            api.cuStreamCreate(&mut handle, STREAM_NON_BLOCKING)?;
            for index in 0..2 {
                api.cuEventCreate(&mut events[index], 0)?;
                api.cuDeviceGetAttribute(
                    &mut capability[index],
                    COMPUTE_CAPABILITY[index],
                    device,
                )?;
            }
        }
        Ok(Self { api, device, handle, events, sm: (10 * capability[0] + capability[1]) as u32 })
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { self.api.cuStreamSynchronize(self.handle) }
    }

    fn job<'a>(
        &'a self,
        problem: &'a Problem,
        code: CudaCode<'a>,
    ) -> Result<Option<Box<dyn Job + 'a>>> {
        let mut job =
            CudaJob { stream: self, problem, code, buffers: Vec::new(), pinned: null_mut() };
        for bytes in problem.arrays().map(|array| array.bytes()) {
            let mut address = 0;
            // SAFETY: the buffer is that long, and the problem outlives the job, which waits before
            // it ends.
            unsafe {
                self.api.cuMemAlloc_v2(&mut address, bytes.len())?;
                job.buffers.push(address);
                self.api.cuMemcpyHtoDAsync_v2(address, bytes.as_ptr(), bytes.len(), self.handle)?;
            }
        }
        Ok(Some(Box::new(job)))
    }
}

impl Drop for PeerStream {
    fn drop(&mut self) {
        // SAFETY: this struct owns the handles, and no job is left.
        unsafe {
            for &event in &self.events {
                _ = self.api.cuEventDestroy_v2(event);
            }
            _ = self.api.cuStreamDestroy_v2(self.handle);
            _ = self.api.cuCtxSetCurrent(0);
            _ = self.api.cuDevicePrimaryCtxRelease_v2(self.device);
        }
    }
}

pub struct NvrtcRunner {
    stream: PeerStream,
    /// `None` if NVRTC is not installed. The runner then loads saved PTX.
    nvrtc: Option<&'static Nvrtc>,
}

impl NvrtcRunner {
    pub fn open(ordinal: i32) -> Result<Self> {
        let nvrtc = match Nvrtc::get() {
            Err(_) if compilers::saved(&SMALLEST, "ptx").is_some() => None,
            nvrtc => Some(nvrtc?),
        };
        Ok(Self { stream: PeerStream::open(ordinal)?, nvrtc })
    }
}

impl Runner for NvrtcRunner {
    fn name(&self) -> String {
        "NVRTC".into()
    }

    fn description(&self) -> String {
        let code =
            self.nvrtc.map_or("saved PTX".into(), |nvrtc| format!("version {}", nvrtc.version));
        format!("{code}, through the driver's API")
    }

    fn compiles(&self) -> bool {
        self.nvrtc.is_some()
    }

    fn prepare<'a>(
        &'a self,
        JobSpec { workload, problem, kernel }: JobSpec<'a>,
    ) -> Result<Option<Box<dyn Job + 'a>>> {
        let Some(ports) = workload.ports else { return Ok(None) };
        let (ptx, kernel) = match self.nvrtc {
            Some(nvrtc) => (nvrtc.ptx(ports.cuda, kernel, self.stream.sm)?.into_bytes(), kernel),
            None => (compilers::saved(workload, "ptx").ok_or("its PTX was not saved")?, "NAME"),
        };
        let api = &self.stream.api;
        let mut module = 0;
        let mut function = 0;
        // SAFETY: each call reads a C string, and writes its output.
        unsafe {
            api.cuModuleLoadData(&mut module, CString::new(ptx)?.as_ptr())?;
            api.cuModuleGetFunction(&mut function, module, CString::new(kernel)?.as_ptr())?;
        }
        self.stream.job(problem, CudaCode::Kernel { module, function })
    }
}

pub struct CublasRunner {
    api: Blas,
    handle: usize,
    stream: PeerStream,
}

impl CublasRunner {
    pub fn open(ordinal: i32) -> Result<Self> {
        let names = [
            "libcublas.so",
            "libcublas.so.13",
            "libcublas.so.12",
            "cublas64_13.dll",
            "cublas64_12.dll",
        ];
        let api = Blas::find(library::open(&names)?)?;
        let stream = PeerStream::open(ordinal)?;
        let mut handle = 0;
        // SAFETY: the stream's context is current, and the stream outlives the handle.
        unsafe {
            api.cublasCreate_v2(&mut handle)?;
            api.cublasSetStream_v2(handle, stream.handle)?;
        }
        Ok(Self { api, handle, stream })
    }
}

impl Runner for CublasRunner {
    fn name(&self) -> String {
        "cuBLAS".into()
    }

    fn description(&self) -> String {
        "its own matrix product, in 32-bit floats".into()
    }

    fn compiles(&self) -> bool {
        false
    }

    fn prepare<'a>(&'a self, task: JobSpec<'a>) -> Result<Option<Box<dyn Job + 'a>>> {
        if task.workload.name.starts_with("matrix") {
            self.stream.job(task.problem, CudaCode::Product(self))
        } else {
            Ok(None)
        }
    }
}

impl Drop for CublasRunner {
    fn drop(&mut self) {
        // SAFETY: this struct owns the handle, and no job is left.
        _ = unsafe { self.api.cublasDestroy_v2(self.handle) };
    }
}

enum CudaCode<'a> {
    Kernel { module: usize, function: usize },
    Product(&'a CublasRunner),
}

struct CudaJob<'a> {
    stream: &'a PeerStream,
    problem: &'a Problem,
    code: CudaCode<'a>,
    buffers: Vec<u64>,
    /// Pinned memory with the output's initial values, or null before the first `reset`.
    pinned: *mut u8,
}

impl CudaJob<'_> {
    fn launch(&self, launches: usize) -> Result<()> {
        let PeerStream { api, handle: stream, .. } = self.stream;
        let n = &self.problem.n;
        let addresses = self.buffers.iter().map(|address| std::ptr::from_ref(address).cast());
        let parameters: smallvec::SmallVec<[_; 8]> =
            addresses.chain([std::ptr::from_ref(n).cast()]).collect();
        let [grid_x, grid_y] = self.problem.groups();
        let [x, y] = self.problem.fixed_group();
        let n = *n;
        // SAFETY: the arguments have the parameters' types, and each kernel keeps to the sizes of
        // its problem.
        (0..launches).try_for_each(|_| unsafe {
            match self.code {
                CudaCode::Kernel { function, .. } => api.cuLaunchKernel(
                    function,
                    grid_x,
                    grid_y,
                    1,
                    x,
                    y,
                    1,
                    0,
                    *stream,
                    parameters.as_ptr(),
                    null_mut(),
                ),
                // cuBLAS is column-major, so it sees the transposed matrices and multiplies them in
                // the other order.
                CudaCode::Product(blas) => {
                    let [a, b, out] = [0, 1, 2].map(|index| self.buffers[index]);
                    blas.api.cublasSgemm_v2(
                        blas.handle,
                        0,
                        0,
                        n,
                        n,
                        n,
                        &1.0,
                        b,
                        n,
                        a,
                        n,
                        &0.0,
                        out,
                        n,
                    )
                }
            }
        })
    }
}

impl Job for CudaJob<'_> {
    fn run(&mut self, launches: usize) -> Result<()> {
        self.launch(launches).and_then(|()| self.stream.finish())
    }

    fn timed(&mut self) -> Result<f64> {
        let &PeerStream { api, handle, events: [start, end], .. } = self.stream;
        let mut milliseconds = 0.0;
        // SAFETY: the events and the stream are alive.
        unsafe {
            api.cuEventRecord(start, handle)?;
            self.launch(1)?;
            api.cuEventRecord(end, handle)?;
            self.stream.finish()?;
            api.cuEventElapsedTime(&mut milliseconds, start, end)?;
        }
        Ok(f64::from(milliseconds) * 1e-3)
    }

    fn reset(&mut self) -> Result<()> {
        let PeerStream { api, handle, .. } = self.stream;
        let bytes = self.problem.output.bytes();
        // SAFETY: both allocations have that length, and live until the job has waited.
        unsafe {
            if self.pinned.is_null() {
                api.cuMemHostAlloc(&mut self.pinned, bytes.len(), 0)?;
                self.pinned.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            api.cuMemcpyHtoDAsync_v2(
                self.buffers[self.problem.inputs.len()],
                self.pinned,
                bytes.len(),
                *handle,
            )
        }
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        let PeerStream { api, handle, .. } = self.stream;
        let mut words = vec![0; self.problem.output.words().len()];
        let output = self.buffers[self.problem.inputs.len()];
        // SAFETY: the buffer is that long, and the copy is waited for.
        unsafe { api.cuMemcpyDtoHAsync_v2(words.as_mut_ptr(), output, 4 * words.len(), *handle) }?;
        self.stream.finish().map(|()| words)
    }
}

impl Drop for CudaJob<'_> {
    fn drop(&mut self) {
        let api = &self.stream.api;
        _ = self.stream.finish();
        // SAFETY: the job owns these, and the stream is idle.
        unsafe {
            for &address in &self.buffers {
                _ = api.cuMemFree_v2(address);
            }
            if !self.pinned.is_null() {
                _ = api.cuMemFreeHost(self.pinned);
            }
            if let CudaCode::Kernel { module, .. } = self.code {
                _ = api.cuModuleUnload(module);
            }
        }
    }
}
