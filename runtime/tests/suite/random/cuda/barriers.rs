//! Random kernels in which threads return before barriers, and warps go separate ways. The
//! interpreter's results are the reference.

use std::fmt::Write;

use fastrand::Rng;
use petrary::{Device, Range, Source};
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::interp::{self, InterpretedArgument, InterpretedLaunch};
use petrary_jit::ir::{Module, verify};
use petrary_jit::variant::Variant;
use petrary_jit::{CompileStage, CompilerPipeline};
use petrary_target::SubGroups;
use petrary_target::target::{CodeFormat, TargetSpec};
use test_support::{device_test, driver_of, seeds};

use super::words_of;

/// The last warp of a block is not full.
const BLOCK: usize = 80;
const THREADS: usize = 2 * BLOCK;

/// The threads that are sure to be at a statement together, unless they have returned.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Team {
    Block,
    Warp,
    Thread,
}

struct Generator {
    random: Rng,
    text: String,
    uses_warps: bool,
}

impl Generator {
    /// Returns a number below `limit` that is the same throughout a team.
    fn number(&mut self, team: Team, limit: u32) -> String {
        let source = match team {
            Team::Block => "b + n",
            Team::Warp => "t / 32 + n",
            Team::Thread => "x",
        };
        format!("mix({source}, {}u) % {limit}", self.random.u16(..))
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").unwrap();
    }

    /// `loop_team` is the team at the start of the innermost loop's body.
    fn statements(&mut self, depth: u32, team: Team, loop_team: Option<Team>) {
        for _ in 0..self.random.u32(1..4) {
            self.statement(depth, team, loop_team);
        }
    }

    fn statement(&mut self, depth: u32, team: Team, loop_team: Option<Team>) {
        let chosen = [team, team, Team::Warp, Team::Thread][self.random.usize(..4)];
        let inner = if chosen > team { chosen } else { team };
        let choice = self.random.u32(..if depth < 3 { 12 } else { 7 });
        match choice {
            0 | 1 if team == Team::Block => {
                self.line("row[t] = x; __syncthreads();");
                self.line("x += row[x % blockDim.x]; __syncthreads();");
            }
            2 if team == Team::Block => self.line("x = mix(x, __syncthreads_count(x & 4));"),
            1 | 3 if self.uses_warps => self.line("x = mix(x, __ballot_sync(~0u, x & 8));"),
            0 | 4 if self.uses_warps => self.line("x += neighbour(x);"),
            5 => {
                let number = self.number(chosen, 5);
                self.line(&format!("if ({number} == 0) {{ *own = x; return; }}"));
            }
            6 if loop_team == Some(team) => {
                let number = self.number(team, 3);
                let jump = if self.random.bool() { "break" } else { "continue" };
                self.line(&format!("if ({number} == 0) {jump};"));
            }
            7 | 8 => {
                let number = self.number(inner, 2);
                self.line(&format!("if ({number}) {{"));
                self.statements(depth + 1, inner, loop_team);
                if choice == 8 {
                    self.line("} else {");
                    self.statements(depth + 1, inner, loop_team);
                }
                self.line("}");
            }
            9 | 10 => {
                let number = self.number(inner, 4);
                self.line(&format!("for (unsigned end = {number}, n = 0; n < end; n++) {{"));
                self.statements(depth + 1, inner, Some(inner));
                self.line("}");
            }
            11 => {
                let number = self.number(inner, 4);
                self.line(&format!("switch ({number}) {{"));
                for label in ["case 0", "case 2", "default"] {
                    self.line(&format!("{label}: {{"));
                    self.statements(depth + 1, inner, None);
                    self.line("break; }");
                }
                self.line("}");
            }
            _ => self.line("x = mix(x, n); *own = ~x;"),
        }
    }
}

fn generate(seed: u64, uses_warps: bool) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), text: String::new(), uses_warps };
    for _ in 0..4 {
        generator.statements(0, Team::Block, None);
    }
    format!(
        "__device__ unsigned mix(unsigned a, unsigned b) {{ return (a + b + 1) * 2654435761u >> 7; }}
__device__ unsigned neighbour(unsigned x) {{
    unsigned there = __activemask() >> (threadIdx.x % 32 ^ 9) & 1;
    unsigned found = __shfl_xor_sync(~0u, x, 9);
    return there ? found : 1;
}}
__global__ void k(unsigned *out) {{
__shared__ unsigned row[{BLOCK}];
unsigned t = threadIdx.x, b = blockIdx.x, n = 0, x = mix(t, b), *own = out + b * {BLOCK} + t;
row[t] = 0;
__syncthreads();
{}*own = x;
}}
",
        generator.text
    )
}

fn translated(text: &str) -> Module {
    let target = TargetSpec::modest(CodeFormat::OpenClC);
    translate("barriers.cu", text.as_bytes(), "-x cu -w", &target, &mut NoFiles).unwrap().module
}

fn interpret(module: &Module) -> Result<Vec<u32>, String> {
    let mut arguments = [InterpretedArgument::Buffer(vec![0; 4 * THREADS])];
    let sizes = InterpretedLaunch::new(&[THREADS as u64], &[BLOCK as u64]);
    let launch = InterpretedLaunch { fuel: 1 << 28, ..sizes };
    interp::run(verify(module).unwrap(), "k", launch, &mut arguments)
        .map_err(|error| error.to_string())?;
    let [InterpretedArgument::Buffer(bytes)] = arguments else { unreachable!("it was a buffer") };
    Ok(words_of(&bytes))
}

#[test]
fn predicates_bring_the_whole_group_to_each_barrier() {
    for seed in seeds(0..24) {
        let text = generate(seed, seed % 4 != 0);
        let module = translated(&text);
        let sub_groups = SubGroups::of_size([1, 8, 32][seed as usize % 3], 1024);
        let format =
            if seed % 5 == 0 { CodeFormat::OpenClC } else { CodeFormat::SpirV(Default::default()) };
        let target = TargetSpec { sub_groups, ..TargetSpec::modest(format) };
        let variant = Variant::default();
        let mut pipeline = CompilerPipeline::new(&module, &[0], &target, &variant);
        pipeline.run(&[CompileStage::Optimise]).unwrap();
        // For any other language, the interpreter demands that all work-items reach each barrier.
        pipeline.module.kernels[0].signature.is_cuda = false;
        let expected = interpret(&module).unwrap();
        assert_eq!(interpret(&pipeline.module), Ok(expected), "{text}\nseed {seed}");
    }
}

#[device_test]
fn devices_give_the_interpreters_results(device: &Device) -> petrary::Result<()> {
    // PoCL takes minutes for the many barriers that stand in for warps there.
    let is_slow_at_warps =
        driver_of(device.id()) == "opencl" && device.limits().sub_group_size == 1;
    let queue = device.queue()?;
    for seed in seeds(0..4) {
        let text = generate(seed, seed % 4 != 0 && !is_slow_at_warps);
        let options = if seed % 3 == 2 { "-w -check" } else { "-w" };
        let kernel =
            device.build(&Source::new("barriers.cu", &text).options(options))?.kernel("k")?;
        let out = device.buffer(&[0u32; THREADS])?;
        // SAFETY: each thread writes its own word, and those that have not returned meet at each
        // barrier.
        unsafe { queue.launch(Range::from(THREADS).in_groups_of(BLOCK), &kernel, &[&out]) }?;
        assert_eq!(Ok(queue.read(&out)?), interpret(&translated(&text)), "{text}\nseed {seed}");
    }
    Ok(())
}
