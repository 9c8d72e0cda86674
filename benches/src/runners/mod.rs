//! Runners run a problem: on a Petrary device, or as a peer, through the same hardware's own API.

mod cuda;
mod opencl;
mod own;
mod vulkan;
mod wgpu;

pub use opencl::{Peer, peers};
pub use own::PetraryRunner;
use petrary::Device;

use crate::Result;
use crate::workloads::{Problem, Workload};

pub trait Runner {
    fn name(&self) -> String;
    /// Returns the compiler's version and the API that the runner uses, for the report.
    fn description(&self) -> String;
    /// Compiles the task's kernel and uploads its buffers. Returns `None` if this runner has no
    /// version of the workload.
    fn prepare<'a>(&'a self, task: JobSpec<'a>) -> Result<Option<Box<dyn Job + 'a>>>;

    /// Whether `prepare` starts from source, in this process.
    fn compiles(&self) -> bool {
        true
    }
}

/// A problem to prepare, and the name that its kernel gets.
#[derive(Clone, Copy)]
pub struct JobSpec<'a> {
    pub workload: &'a Workload,
    pub problem: &'a Problem,
    pub kernel: &'a str,
}

/// A compiled kernel with its buffers. Every method but `reset` waits for the device.
pub trait Job {
    /// Launches the kernel `launches` times in a row.
    fn run(&mut self, launches: usize) -> Result<()>;
    /// Launches the kernel once, and returns its seconds by the device's clock.
    fn timed(&mut self) -> Result<f64>;
    /// Copies the output's initial values from the host, in the fastest way that the API has.
    fn reset(&mut self) -> Result<()>;
    fn output(&mut self) -> Result<Vec<u32>>;
}

/// The runners that are compared on one device.
pub struct RunnerSet<'a> {
    /// Petrary's runners come first: OpenCL C, Rust blocks and CUDA C.
    pub runners: Vec<Box<dyn Runner + 'a>>,
    /// Each peer that is missing, with the reason.
    pub absent: Vec<String>,
}

impl<'a> RunnerSet<'a> {
    pub fn of(device: &Device, platforms: &'a [Peer]) -> Result<Self> {
        let runners: Vec<Box<dyn Runner>> = vec![
            Box::new(PetraryRunner::opencl_c(device)?),
            Box::new(PetraryRunner::rust(device)?),
            Box::new(PetraryRunner::cuda_c(device)?),
        ];
        let mut field = Self { runners, absent: Vec::new() };
        let (driver, index) = device.id().split_once(':').unwrap_or((device.id(), "0"));
        match driver {
            "cuda" => {
                field.add("NVRTC", cuda::NvrtcRunner::open(index.parse()?));
                field.add("cuBLAS", cuda::CublasRunner::open(index.parse()?));
            }
            "vulkan" => field.add("GLSL", vulkan::GlslRunner::open(device.name())),
            "wgpu" => field.add("WGSL", wgpu::WgslRunner::open(device.name())),
            "opencl" => {
                let same = platforms.iter().find(|peer| peer.drives(device));
                field.add("OpenCL", same.ok_or_else(|| "no platform has this device".into()));
            }
            _ => {
                for peer in
                    platforms.iter().filter(|peer| peer.is_processor() && !peer.is_checker())
                {
                    field.runners.push(Box::new(peer));
                }
                for name in ["PoCL", "Intel"] {
                    if !field.runners.iter().any(|runner| runner.name() == name) {
                        field.absent.push(format!("{name}: its OpenCL platform is not installed"));
                    }
                }
            }
        }
        Ok(field)
    }

    /// Returns the runners that show the cost of checked mode. The checked kernel comes first.
    pub fn of_checks(device: &Device, platforms: &'a [Peer]) -> Result<Self> {
        let mut field = Self { runners: Vec::new(), absent: Vec::new() };
        let levels = [["checked", "-check"], ["unchecked", ""], ["races", "-check=races"]];
        for [name, option] in levels.into_iter().take(if device.id() == "cpu" { 3 } else { 2 }) {
            field.runners.push(Box::new(PetraryRunner::with_checks(device, name, option)?));
        }
        let checker = platforms.iter().find(|peer| peer.is_checker());
        field.add("Oclgrind", checker.ok_or_else(|| "its OpenCL platform is not installed".into()));
        Ok(field)
    }

    fn add(&mut self, name: &str, peer: Result<impl Runner + 'a>) {
        match peer {
            Ok(peer) => self.runners.push(Box::new(peer)),
            Err(reason) => self.absent.push(format!("{name}: {reason}")),
        }
    }
}
