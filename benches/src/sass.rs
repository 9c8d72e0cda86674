//! Counts the registers and SASS instructions that `ptxas` gives for Petrary's PTX and for NVRTC's,
//! on sm_90. Nothing is timed.

use std::collections::HashMap;

use petrary::Source;

use crate::Result;
use crate::compilers::{Nvrtc, cuda_tool, output_of};
use crate::report::BenchmarkReport;
use crate::table::{Figure, FigureTable};
use crate::workloads::{Size, Workload};

const FIGURES: [(&str, &str); 4] = [
    ("Registers", "for each work-item"),
    ("Spills and stack", "bytes"),
    ("Whole kernel", "instructions"),
    ("Main loop", "instructions for each unit of work"),
];

pub fn compare(workloads: &[&Workload], report: &mut BenchmarkReport) -> Result<()> {
    let tools = ["ptxas", "nvdisasm"]
        .iter()
        .try_for_each(|name| output_of(cuda_tool(name).arg("--version")).map(drop));
    let nvrtc = match tools.and_then(|()| Nvrtc::get()) {
        Ok(nvrtc) => nvrtc,
        Err(reason) => {
            report.absent(format!("the CUDA toolkit: {reason}"));
            return Ok(());
        }
    };
    let mut tables = FIGURES.map(|(title, unit)| {
        FigureTable::new(title, "sm_90", unit, ["Petrary", "general code", "NVRTC"])
    });
    for (workload, ports) in
        workloads.iter().filter_map(|workload| Some((workload, workload.ports?)))
    {
        let source = Source::new(workload.name, workload.opencl);
        let target = "ptx:sm_90".parse()?;
        let [x, y] = workload.problem(Size::Tiny).group.map(|size| size as u32);
        let all = [
            figures(&source.compile_for_groups(&target, "NAME", [x, y, 1])?.code, workload)?,
            figures(&source.compile(&target, None)?.code, workload)?,
            figures(nvrtc.ptx(ports.cuda, "NAME", 90)?.as_bytes(), workload)?,
        ];
        for (index, table) in tables
            .iter_mut()
            .enumerate()
            .filter(|&(index, _)| all.iter().any(|it| it[index].is_some()))
        {
            table.push(
                workload.name,
                all.iter().map(|figures| Figure::of(vec![figures[index]?])).collect(),
            );
        }
    }
    for table in tables {
        report.add(table);
    }
    Ok(())
}

/// Assembles the PTX and returns its counts, in the order of [`FIGURES`].
fn figures(ptx: &[u8], workload: &Workload) -> Result<[Option<f64>; 4]> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("kernel.ptx"), ptx)?;
    let run =
        |tool, arguments: &[&str]| output_of(cuda_tool(tool).args(arguments).current_dir(&folder));
    let summary = run("ptxas", &["-v", "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin"])?;
    let sum_before = |words: &str| {
        let numbers = summary
            .match_indices(words)
            .map(|(at, _)| summary[..at].split_whitespace().last()?.parse::<f64>().ok());
        numbers
            .flatten()
            .reduce(|a, b| a + b)
            .ok_or_else(|| format!("ptxas did not report `{words}`"))
    };
    let listing = run("nvdisasm", &["--print-code", "kernel.cubin"])?;
    let code = SassListing::read(&listing);
    Ok([
        Some(sum_before(" registers")?),
        Some(sum_before("bytes stack frame")? + sum_before("bytes spill stores")?),
        Some(code.instructions.len() as f64),
        workload.unit_of_work.and_then(|unit| code.leanest_loop(unit)),
    ])
}

/// A disassembled kernel, without the `NOP`s that pad it.
struct SassListing<'a> {
    instructions: Vec<&'a str>,
    /// The instructions of each loop: from a label to a jump back to it.
    loops: Vec<std::ops::Range<usize>>,
}

impl<'a> SassListing<'a> {
    fn read(listing: &'a str) -> Self {
        let mut code = Self { instructions: Vec::new(), loops: Vec::new() };
        let mut labels = HashMap::new();
        for line in listing.lines().map(str::trim) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, code.instructions.len());
            } else if let Some((_, text)) =
                line.strip_prefix("/*").and_then(|line| line.split_once("*/"))
                && let Some(name) =
                    text.split([' ', ';']).find(|word| !word.is_empty() && !word.starts_with('@'))
                && name != "NOP"
            {
                code.instructions.push(name);
                let target = text.split(['(', ')']).nth(1).and_then(|label| labels.get(label));
                if name.starts_with("BRA")
                    && let Some(&start) = target
                {
                    code.loops.push(start..code.instructions.len());
                }
            }
        }
        code
    }

    /// Returns the lowest number of instructions per unit of work among the loops.
    fn leanest_loop(&self, unit: &str) -> Option<f64> {
        let costs = self.loops.iter().map(|body| {
            body.len() as f64
                / self.instructions[body.clone()]
                    .iter()
                    .filter(|name| name.starts_with(unit))
                    .count() as f64
        });
        costs.filter(|cost| cost.is_finite()).reduce(f64::min)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_loop_is_counted_from_its_label_to_its_jump() {
        let code = super::SassListing::read(
            "/*0000*/ @P0 BRA `(.L_x_1) ;
            .L_x_0:
            /*0010*/ FFMA R0, R1, R2, R0 ;
            /*0020*/ FFMA.FTZ R0, R1, R2, R0 ;
            /*0030*/ @!P1 BRA `(.L_x_0) ;
            .L_x_1:
            /*0040*/ EXIT ;
            /*0050*/ NOP;",
        );
        assert_eq!(
            (code.instructions.len(), code.leanest_loop("FFMA"), code.leanest_loop("LDG")),
            (5, Some(1.5), None)
        );
    }
}
