//! The `cpu` driver: machine code from Petrary's own compiler, run by a pool of threads.
//!
//! `submit` turns commands into tasks (`task.rs`), whose groups the threads of `pool.rs` claim
//! (`parts.rs`).

#[cfg_attr(target_os = "macos", path = "code_macos.rs")]
mod code;
mod container;
mod copier;
mod kernel;
mod memory;
mod parts;
mod pool;
mod scratch;
mod task;

use std::path::Path;
use std::sync::Arc;

use sysinfo::{CpuRefreshKind, System};

use crate::{
    Adapter, DeviceMemory, Discovery, DriverDevice, KernelCode, LoadOutput, MAX_STREAMS, Placement,
    Result, StreamFence, Submission, Submitted,
};
use petrary_target::{
    Batching, Capabilities, CodeFormat, CpuTarget, DeviceInfo, DeviceKind, DeviceLimits,
    TargetSpec, cpu::MAX_BUFFER_BYTES,
};

const GROUP_ITEMS: u32 = petrary_target::SubGroups::CPU.group_items;
const PRIVATE_BYTES: u64 = 16 << 20;

pub fn discover() -> Result<Discovery> {
    let container_bytes =
        if cfg!(target_os = "linux") { container::memory_limit(Path::new("/")) } else { None };
    Ok(Discovery { adapters: vec![Box::new(describe(container_bytes))], ..Discovery::default() })
}

/// Describes the processor. `container_bytes` is the process's memory limit, if it has one.
fn describe(container_bytes: Option<u64>) -> CpuAdapter {
    let mut system = System::new();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    system.refresh_memory();
    let brand =
        system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty());
    // If the system does not report its memory, only the limit on one buffer applies.
    let host_bytes = match system.total_memory() {
        0 => MAX_BUFFER_BYTES,
        bytes => bytes,
    };
    let container_bytes = container_bytes.filter(|&bytes| bytes < host_bytes);
    let memory_bytes = container_bytes.unwrap_or(host_bytes);
    let info = DeviceInfo {
        name: brand.unwrap_or(std::env::consts::ARCH).to_owned(),
        kind: DeviceKind::Cpu,
        vendor_id: 0,
        uuid: None,
        driver_version: env!("CARGO_PKG_VERSION").to_owned(),
        api: "cpu".into(),
        // The compiler adds the processor's extensions, since only it knows which it can use.
        target: TargetSpec {
            local_bytes: 16 << 20,
            private_bytes: PRIVATE_BYTES,
            argument_bytes: 1 << 16,
            ..TargetSpec::modest(CodeFormat::Cpu(CpuTarget::baseline()))
        },
        limits: DeviceLimits {
            memory_bytes,
            allocation_bytes: memory_bytes.min(MAX_BUFFER_BYTES),
            private_bytes: PRIVATE_BYTES,
            group_items: GROUP_ITEMS,
            group_size: [GROUP_ITEMS; 3],
            groups: [i32::MAX as u32, 1 << 16, 1 << 16],
            compute_units: std::thread::available_parallelism()
                .map_or(1, |cores| cores.get() as u32),
            bindings: None,
        },
        capabilities: Capabilities {
            is_in_process: true,
            batching: Batching::Never,
            ..Capabilities::default()
        },
    };
    CpuAdapter { info, budget: Arc::new(memory::MemoryBudget::new(container_bytes)) }
}

struct CpuAdapter {
    info: DeviceInfo,
    budget: Arc<memory::MemoryBudget>,
}

impl Adapter for CpuAdapter {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self, _: &DeviceInfo) -> Result<Box<dyn DriverDevice>> {
        let cores = self.info.limits.compute_units as usize;
        let pool = Arc::new(pool::ThreadPool::new(cores)?);
        Ok(Box::new(CpuDevice { pool, budget: self.budget.clone() }))
    }
}

struct CpuDevice {
    pool: Arc<pool::ThreadPool>,
    budget: Arc<memory::MemoryBudget>,
}

impl DriverDevice for CpuDevice {
    fn allocate(&self, bytes: u64, _: Placement) -> Result<Arc<dyn DeviceMemory>> {
        let copier = copier::Copier::new(&self.pool);
        Ok(Arc::new(memory::CpuBuffer::new(bytes, &self.budget, copier)?))
    }

    unsafe fn load(&self, code: &KernelCode<'_>) -> Result<LoadOutput> {
        Ok(LoadOutput {
            kernel: Arc::new(kernel::CpuKernel::load(code.bytes, code.entry)?),
            binary: None,
        })
    }

    fn streams(&self) -> usize {
        MAX_STREAMS
    }

    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let mut tasks = smallvec::SmallVec::new();
        for command in submission.commands {
            // SAFETY: the caller's promises last until the fence completes, which is after the
            // tasks have run.
            unsafe { task::CpuTask::add(&mut tasks, command, &self.pool) }?;
        }
        let clock = submission.is_timed.then(Arc::<pool::CpuTimer>::default);
        let fence = self.pool.submit(submission, tasks, clock.clone());
        Ok(Submitted { fence, timer: clock.map(|clock| Box::new(clock) as _) })
    }

    fn completed(&self, stream: usize) -> Result<StreamFence> {
        Ok(self.pool.completed(stream))
    }

    fn wait(&self, stream: usize, fence: StreamFence) -> Result<()> {
        self.pool.wait(stream, fence);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_stay_within_a_containers_limit() {
        let adapter = describe(Some(1000));
        let limits = adapter.info().limits;
        assert_eq!([limits.memory_bytes, limits.allocation_bytes], [1000, 1000]);
        let device = adapter.open(adapter.info()).unwrap();
        let first = device.allocate(600, Placement::Device).unwrap();
        assert!(matches!(
            device.allocate(600, Placement::Device),
            Err(crate::Error::OutOfMemory(_))
        ));
        drop(first);
        assert!(device.allocate(1000, Placement::Device).is_ok());
    }
}
