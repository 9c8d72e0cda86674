//! Launches on a mock GPU driver, which shows how they are batched into submissions.

use std::sync::{Arc, OnceLock};

use petrary_drivers::sync::Mutex;
use petrary_drivers::{
    Adapter, DeviceMemory, DriverKernel, KernelCode, LoadOutput, Placement, Result, StreamFence,
    Submission, Submitted,
};
use petrary_target::{Batching, Capabilities, CodeFormat, DeviceInfo, TargetSpec};

use super::Device;
use crate::device::DiscoveredDevice;
use crate::program::Source;

#[derive(Default)]
struct MockLog {
    /// How many dispatches each submission had.
    submissions: Mutex<Vec<usize>>,
    /// No submission completes until this is set.
    is_released: OnceLock<()>,
}

#[derive(Clone)]
struct Mock {
    info: DeviceInfo,
    log: Arc<MockLog>,
}

impl Adapter for Mock {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn open(&self, _: &DeviceInfo) -> Result<Box<dyn petrary_drivers::DriverDevice>> {
        Ok(Box::new(self.clone()))
    }
}

impl DriverKernel for Mock {
    fn max_group_items(&self) -> u32 {
        self.info.limits.group_items
    }
}

impl petrary_drivers::DriverDevice for Mock {
    fn streams(&self) -> usize {
        1
    }

    fn allocate(&self, bytes: u64, placement: Placement) -> Result<Arc<dyn DeviceMemory>> {
        Device::open("cpu").unwrap().engine().unwrap().driver.allocate(bytes, placement)
    }

    unsafe fn load(&self, _: &KernelCode<'_>) -> Result<LoadOutput> {
        Ok(LoadOutput { kernel: Arc::new(self.clone()), binary: None })
    }

    unsafe fn submit(&self, submission: &Submission<'_>) -> Result<Submitted> {
        let mut submissions = self.log.submissions.lock();
        submissions
            .push(submission.commands.iter().map(|command| command.dispatches().len()).sum());
        Ok(Submitted { fence: submissions.len() as StreamFence, timer: None })
    }

    fn completed(&self, _: usize) -> Result<StreamFence> {
        Ok(0)
    }

    fn wait(&self, _: usize, _: StreamFence) -> Result<()> {
        self.log.is_released.wait();
        Ok(())
    }
}

/// Gives a busy device 200 launches of one work-item, and returns the most dispatches in one
/// submission.
fn largest_submission(body: &str) -> crate::error::Result<usize> {
    let info = DeviceInfo {
        target: TargetSpec::modest(CodeFormat::SpirV(Default::default())),
        capabilities: Capabilities { batching: Batching::WithoutLoops, ..Capabilities::default() },
        ..Device::open("cpu")?.info().clone()
    };
    let log = Arc::new(MockLog::default());
    let device = Device::from_discovered(&DiscoveredDevice::new(
        "mock".into(),
        Box::new(Mock { info, log: log.clone() }),
        false,
    ));
    let source =
        Source::new("k.cl", format!("kernel void k(int n) {{ volatile local int x; {body} }}"));
    let kernel = device.build(&source)?.kernel("k")?;
    let queue = device.queue()?;
    // SAFETY: the mock runs nothing.
    let launched =
        (0..200).try_for_each(|_| unsafe { queue.launch(1, &kernel, &[&5i32]) }.map(drop));
    log.is_released.get_or_init(|| ());
    launched?;
    queue.finish()?;
    let submissions = log.submissions.lock();
    assert_eq!(submissions.iter().sum::<usize>(), 200);
    Ok(submissions.iter().copied().max().unwrap_or(0))
}

#[test]
fn launches_that_may_be_long_never_share_a_submission() -> crate::error::Result<()> {
    assert_eq!(largest_submission("x = n;")?, 64);
    assert_eq!(largest_submission("for (int i = 0; i < n; i++) x += i;")?, 1);
    Ok(())
}
