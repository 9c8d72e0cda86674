//! Times the compiler alone, beside NVRTC and clang.

use std::process::Command;

use petrary::{Device, Source};

use crate::compilers::{Nvrtc, output_of};
use crate::report::BenchmarkReport;
use crate::table::{Figure, FigureTable};
use crate::workloads::{Workload, cuda_source};
use crate::{Result, seconds};

/// Compiles once. Its argument is the number of the round.
type Contestant<'a> = &'a dyn Fn(usize) -> Result<()>;

/// Runs the compilers in turns and returns the milliseconds of each. Round 0 warms up, and is not
/// counted.
fn race<const N: usize>(
    rounds: usize,
    contestants: [Option<Contestant<'_>>; N],
) -> Result<Vec<Option<Figure>>> {
    let mut times = [const { Vec::new() }; N];
    for round in 0..=rounds {
        for (contestant, times) in contestants.iter().zip(&mut times) {
            let Some(run) = contestant else { continue };
            let (time, ()) = seconds(|| run(round))?;
            if round > 0 {
                times.push(time * 1e3);
            }
        }
    }
    Ok(times.map(Figure::of).into())
}

pub fn to_ptx(workloads: &[&Workload], rounds: usize, report: &mut BenchmarkReport) -> Result<()> {
    let nvrtc = Nvrtc::get().inspect_err(|reason| report.absent(format!("NVRTC: {reason}"))).ok();
    let mut table =
        FigureTable::new("Source to PTX", "sm_90", "ms", ["Petrary", "CUDA C", "NVRTC"]);
    let target = "ptx:sm_90".parse()?;
    for (workload, ports) in
        workloads.iter().filter_map(|workload| Some((workload, workload.ports?)))
    {
        let own = |_| Ok(workload.opencl_source().compile(&target, None).map(drop)?);
        let own_cuda =
            |_| Ok(cuda_source(workload.name, ports.cuda).compile(&target, None).map(drop)?);
        let peer = nvrtc.map(|nvrtc| {
            move |round| nvrtc.ptx(ports.cuda, &format!("round_{round}"), 90).map(drop)
        });
        let peer = peer.as_ref().map(|peer| peer as _);
        table.push(workload.name, race(rounds, [Some(&own), Some(&own_cuda), peer])?);
    }
    report.add(table);
    Ok(())
}

/// Generates a source of small functions, all of which one kernel calls. It has no directives and
/// no blank lines.
fn library(lines: usize) -> String {
    let mut text =
        String::from("float part_0(global const float *data, int n, float x) { return x; }\n");
    let parts = lines / 20;
    for part in 1..=parts {
        let earlier = part - 1;
        let factor = part % 97;
        text += &format!(
            "typedef struct {{ float4 place; int count; uint flags[4]; }} State_{part};
            float part_{part}(global const float *data, int n, float x) {{
                State_{part} state = {{ (float4)(x, {factor}.5f, x * x, 1.0f), 0, {{ {part}u, 1u, 2u, 3u }} }};
                for (int i = {factor}; i < n; i += 3) {{
                    float value = data[i] * state.place.y - fmin(x, {factor}.0f);
                    if (value > state.place.z && (state.flags[i & 3] & 1u) == 0) {{
                        state.place.xy += (float2)(value, sqrt(fabs(value)));
                        state.flags[i & 3] ^= (uint)i << 3 | {part}u;
                    }} else if (state.count++ > 100) {{
                        break;
                    }}
                }}
                switch (state.count % 3) {{
                case 0: x += dot(state.place, state.place); break;
                case 1: x = mad(x, 0.5f, (float)state.flags[0]); break;
                default: x = clamp(x, -1.0f, state.place.w);
                }}
                x = state.count < n / 2 ? x * {factor}.25f : -x;
                return part_{earlier}(data, n - 1, x);
            }}\n"
        );
    }
    text + &format!(
        "kernel void NAME(global float *data, int n) {{ data[0] = part_{parts}(data, n, 1.0f); }}\n"
    )
}

/// Times the OpenCL C front end on a long source. Petrary also builds the IR, where clang stops
/// after type checking. Only clang's time includes starting a process.
pub fn front_end(lines: usize, rounds: usize, report: &mut BenchmarkReport) -> Result<()> {
    let text = library(lines);
    let device = Device::open("cpu")?;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &text)?;
    let version =
        |name: &'static str| Some((name, output_of(Command::new(name).arg("--version")).ok()?));
    let clang = ["clang", "clang-19"].into_iter().find_map(version);
    match &clang {
        Some((_, version)) => report.note(version.lines().next().unwrap_or_default().into()),
        None => report.absent("clang: it is not on the PATH"),
    }
    let own = |round| {
        Ok(device
            .build(&Source::new("library.cl", &text).define("NAME", format!("round_{round}")))
            .map(drop)?)
    };
    let arguments = ["-fsyntax-only", "-x", "cl", "-cl-std=CL1.2"];
    let peer = clang.map(|(name, _)| {
        move |_| output_of(Command::new(name).args(arguments).arg(file.path())).map(drop)
    });
    let mut table = FigureTable::new("Front end", "OpenCL C", "ms", ["Petrary", "clang"]);
    table.push(
        &format!("{lines} lines"),
        race(rounds, [Some(&own), peer.as_ref().map(|peer| peer as _)])?,
    );
    report.add(table);
    Ok(())
}
