//! The runner for Petrary, which uses only its public API.

use petrary::{Argument, Block, Buffer, Device, Event, Kernel, Queue, Range, Sequence};

use super::{Job, JobSpec, Runner};
use crate::workloads::{HostArray, Problem, blocks};
use crate::{Result, seconds};

pub struct PetraryRunner {
    queue: Queue,
    language: Language,
    /// Whether a block is recorded once, and replayed.
    replays: bool,
    /// For checked mode: the name of the column, and the build option.
    checks: Option<[&'static str; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    OpenClC,
    Rust,
    CudaC,
}

impl PetraryRunner {
    /// The names of the columns, by [`Language`].
    pub const NAMES: [&str; 3] = ["Petrary", "Rust block", "CUDA C"];

    pub fn opencl_c(device: &Device) -> Result<Self> {
        Ok(Self {
            queue: device.queue()?,
            language: Language::OpenClC,
            replays: false,
            checks: None,
        })
    }

    pub fn rust(device: &Device) -> Result<Self> {
        Ok(Self { language: Language::Rust, ..Self::opencl_c(device)? })
    }

    pub fn cuda_c(device: &Device) -> Result<Self> {
        Ok(Self { language: Language::CudaC, ..Self::opencl_c(device)? })
    }

    pub fn rust_in_sequence(device: &Device) -> Result<Self> {
        Ok(Self { replays: true, ..Self::rust(device)? })
    }

    pub fn with_checks(device: &Device, name: &'static str, option: &'static str) -> Result<Self> {
        Ok(Self { checks: Some([name, option]), ..Self::opencl_c(device)? })
    }

    /// Returns the build options. GLSL and WGSL have only the accuracy that OpenCL calls relaxed,
    /// so a fair comparison with them relaxes Petrary's too.
    fn options(&self) -> &'static str {
        let is_shader =
            ["vulkan", "wgpu"].iter().any(|driver| self.queue.device().id().starts_with(driver));
        if is_shader { "-cl-fast-relaxed-math" } else { "" }
    }
}

impl Runner for PetraryRunner {
    fn name(&self) -> String {
        self.checks.map_or(Self::NAMES[self.language as usize], |[name, _]| name).into()
    }

    fn description(&self) -> String {
        match self.language {
            Language::OpenClC => format!("OpenCL C {}", self.options()).trim().into(),
            Language::Rust => "with bounds checks".into(),
            Language::CudaC => {
                format!("NVRTC's source, in Petrary {}", self.options()).trim().into()
            }
        }
    }

    fn compiles(&self) -> bool {
        self.language != Language::Rust
    }

    fn prepare<'a>(
        &'a self,
        JobSpec { workload, problem, kernel }: JobSpec<'a>,
    ) -> Result<Option<Box<dyn Job + 'a>>> {
        let device = self.queue.device();
        let queue = &self.queue;
        let source = match self.language {
            Language::Rust if workload.block.is_none() => return Ok(None),
            Language::OpenClC | Language::Rust => workload.opencl_source(),
            Language::CudaC => match workload.cuda_source() {
                Some(source) => source,
                None => return Ok(None),
            },
        };
        let buffers = problem
            .arrays()
            .map(|array| device.buffer(array.words()))
            .collect::<petrary::Result<Vec<_>>>()?;
        let range = match (problem.range, problem.group) {
            ([items, 1], None) => Range::from(items),
            (items, None) => Range::from(items),
            ([items, 1], Some([group, 1])) => Range::from(items).in_groups_of(group),
            (items, Some(group)) => Range::from(items).in_groups_of(group),
        };
        let code = match workload.block {
            Some(launch) if self.replays => {
                let mut sequence = queue.timed().sequence();
                launch(
                    &mut |block| sequence.enqueue(range, block).map(drop),
                    &buffers,
                    problem.n as usize,
                )?;
                PetraryCode::Sequence(sequence)
            }
            Some(block) if self.language == Language::Rust => PetraryCode::Block(block),
            _ => {
                let source = source.options(self.options()).define("NAME", kernel);
                let source = source.options(self.checks.map_or("", |[_, option]| option));
                let typed = problem.arrays().zip(&buffers).map(|(array, buffer)| match array {
                    HostArray::Floats(_) => {
                        Ok(Box::new(buffer.cast::<f32>()?) as Box<dyn Argument>)
                    }
                    HostArray::Halves(_) => Ok(Box::new(buffer.cast::<u16>()?) as _),
                    HostArray::Bytes(_) => Ok(Box::new(buffer.cast::<u8>()?) as _),
                    HostArray::Words(_) => Ok(Box::new(buffer.slice(..)?) as _),
                });
                let arguments =
                    typed.chain([Ok(Box::new(problem.n) as _)]).collect::<petrary::Result<_>>()?;
                PetraryCode::Kernel(device.build(&source)?.kernel(kernel)?, arguments)
            }
        };
        Ok(Some(Box::new(PetraryJob {
            queue,
            problem,
            code,
            range,
            buffers,
            has_children: workload.enqueues,
        })))
    }
}

enum PetraryCode {
    Kernel(Kernel, Vec<Box<dyn Argument>>),
    Block(blocks::SubmitBlock),
    /// A sequence that was recorded on a timed queue.
    Sequence(Sequence),
}

struct PetraryJob<'a> {
    queue: &'a Queue,
    problem: &'a Problem,
    code: PetraryCode,
    range: Range,
    buffers: Vec<Buffer<u32>>,
    has_children: bool,
}

impl PetraryJob<'_> {
    fn launch(&mut self, queue: &Queue) -> petrary::Result<Event> {
        match &mut self.code {
            PetraryCode::Block(launch) => {
                let mut event = None;
                let mut submit = |block: Block<'_>| {
                    queue.enqueue(self.range, block).map(|own| event = Some(own))
                };
                launch(&mut submit, &self.buffers, self.problem.n as usize)?;
                Ok(event.expect("each workload submits its block"))
            }
            PetraryCode::Sequence(sequence) => sequence.replay(),
            PetraryCode::Kernel(kernel, arguments) => {
                let arguments: smallvec::SmallVec<[_; 8]> =
                    arguments.iter().map(|argument| &**argument).collect();
                // SAFETY: each kernel keeps to the sizes of its problem.
                unsafe { queue.launch(self.range, kernel, &arguments) }
            }
        }
    }
}

impl Job for PetraryJob<'_> {
    fn run(&mut self, launches: usize) -> Result<()> {
        (1..launches).try_for_each(|_| self.launch(self.queue).map(drop))?;
        Ok(self.launch(self.queue)?.wait()?)
    }

    fn timed(&mut self) -> Result<f64> {
        if self.has_children {
            return Ok(seconds(|| self.run(1))?.0);
        }
        Ok(self.launch(&self.queue.timed())?.times()?.duration().as_secs_f64())
    }

    fn reset(&mut self) -> Result<()> {
        Ok(self
            .queue
            .write(&mut self.buffers[self.problem.inputs.len()], self.problem.output.words())?)
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        Ok(self.queue.read(&self.buffers[self.problem.inputs.len()])?)
    }
}
