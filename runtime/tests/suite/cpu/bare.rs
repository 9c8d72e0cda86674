//! Runs code of any emitter and width directly on the CPU driver, in buffers that border on
//! unmapped pages.

use petrary_drivers::{
    Command, DRIVERS, Dispatch, DriverDevice, GroupShape, KernelCode, Submission,
};
use petrary_jit::Compiled;
use petrary_jit::data::ProgramData;
use petrary_jit::ir::Module;
use petrary_target::layout::{self, FieldSource, Layout};
use petrary_target::target::{CodeFormat, CpuTarget, TargetSpec};

pub use super::guarded::Edge;
use super::guarded::Guarded;

/// A launch of a kernel whose parameters are the buffers and then the number.
pub struct Launch<'a> {
    pub module: &'a Module,
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub buffers: &'a [Vec<u8>],
    pub number: u32,
}

pub fn target(cpu: &CpuTarget, (emitter, lanes): (&str, u32)) -> TargetSpec {
    let format = CodeFormat::Cpu(CpuTarget {
        emitter: Some(emitter.into()),
        lanes: Some(lanes),
        ..cpu.clone()
    });
    TargetSpec {
        local_bytes: 1 << 20,
        private_bytes: 1 << 20,
        argument_bytes: 4096,
        ..TargetSpec::modest(format)
    }
}

pub fn open() -> Box<dyn DriverDevice> {
    let driver = DRIVERS.iter().find(|driver| driver.name == "cpu").unwrap();
    let adapter = (driver.discover)().unwrap().adapters.remove(0);
    adapter.open(adapter.info()).unwrap()
}

impl Launch<'_> {
    fn arguments(&self, layout: &Layout, buffers: &[Guarded], data: u64) -> Vec<u8> {
        let mut block = vec![0; layout.argument_bytes as usize];
        for field in &layout.fields {
            let (number, bytes) = match field.source {
                FieldSource::Bytes { .. } => (self.number.into(), 4),
                FieldSource::Address(layout::MemoryRole::Param(index)) => {
                    (buffers[index as usize].address(), 8)
                }
                FieldSource::Address(_) => (data, 8),
                FieldSource::GlobalSize(d) => (self.global[usize::from(d)], 8),
                FieldSource::GroupCount(d) => {
                    (self.global[usize::from(d)] / self.local[usize::from(d)], 8)
                }
                FieldSource::EnqueuedLocalSize(d) | FieldSource::LocalSize(d) => {
                    (self.local[usize::from(d)], 8)
                }
                _ => continue,
            };
            block[field.offset as usize..][..bytes].copy_from_slice(&number.to_le_bytes()[..bytes]);
        }
        block
    }

    /// Runs the launch, and returns the buffers' contents.
    ///
    /// # Safety
    /// The code is for this machine, and its work-items stay in range and meet at their barriers.
    pub unsafe fn run(
        &self,
        device: &dyn DriverDevice,
        code: &Compiled,
        edge: Edge,
    ) -> petrary_drivers::Result<Vec<Vec<u8>>> {
        let layout = &code.layouts[0];
        let data = ProgramData::of(self.module).unwrap();
        let buffers: Vec<_> =
            self.buffers.iter().map(|bytes| Guarded::holding(bytes, edge)).collect();
        let variables = device.allocate(data.size, petrary_drivers::Placement::Device)?;
        let entry = &layout.entry[..];
        let argument_bytes = layout.argument_bytes;
        let address = variables.address().unwrap();
        let code = KernelCode { bytes: &code.code, entry, argument_bytes, ..KernelCode::default() };
        // SAFETY: the caller vouches for the code, and all memory lives until the wait has ended.
        unsafe {
            variables.write(0, &data.image(address))?;
            let commands = &[Command::Dispatch(Dispatch {
                kernel: device.load(&code)?.kernel,
                groups: [0, 1, 2].map(|d| (self.global[d] / self.local[d]) as u32),
                shape: GroupShape {
                    size: layout.dispatched_size(self.local.map(|size| size as u32)),
                    dynamic_local_bytes: 0,
                },
                arguments: self.arguments(layout, &buffers, address).into(),
                bindings: Vec::new(),
                is_independent: false,
                has_loop: true,
                is_abandoned: None,
                stopwatch: None,
            })];
            device
                .wait(0, device.submit(&Submission { commands, ..Submission::default() })?.fence)?;
        }
        Ok(buffers.iter().map(Guarded::to_vec).collect())
    }
}
