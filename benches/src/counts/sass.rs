//! Counts the registers and SASS instructions that `ptxas` gives for Petrary's PTX and for NVRTC's,
//! on sm_90. Nothing is timed.

use std::collections::HashMap;

use super::{CountTables, CountedKernel, Counts, KernelSet};
use crate::Result;
use crate::compilers::{Nvrtc, cuda_tool, output_of};
use crate::report::BenchmarkReport;

const TARGET: &str = "ptx:sm_90";
const TABLES: CountTables<4> = CountTables {
    architecture: "sm_90",
    figures: [
        ("Instructions", "in the whole kernel, slow paths included"),
        ("Registers", "for each work-item"),
        ("Accesses to local memory", "instructions for arrays and spills"),
        ("Main loop", "instructions for each unit of work"),
    ],
    columns: &["Petrary", "general code", "CUDA C", "NVRTC"],
};

pub fn compare(sets: &[KernelSet], report: &mut BenchmarkReport) {
    let tools = ["ptxas", "nvdisasm"]
        .iter()
        .try_for_each(|name| output_of(cuda_tool(name).arg("--version")).map(drop));
    let nvrtc = match tools.and_then(|()| Nvrtc::get()) {
        Ok(nvrtc) => nvrtc,
        Err(reason) => return report.absent(format!("the CUDA toolkit: {reason}")),
    };
    TABLES.report(sets, report, |kernel| {
        Ok(Some(vec![
            counts(&kernel.variant(TARGET, "")?, kernel)?,
            counts(&kernel.general_code(TARGET)?, kernel)?,
            counts(&kernel.cuda_variant(TARGET)?, kernel)?,
            counts(nvrtc.ptx(&kernel.cuda, "NAME", 90)?.as_bytes(), kernel)?,
        ]))
    });
}

/// Assembles the PTX and returns its counts, in the order of [`TABLES`].
fn counts(ptx: &[u8], kernel: &CountedKernel) -> Result<Counts<4>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("kernel.ptx"), ptx)?;
    let run =
        |tool, arguments: &[&str]| output_of(cuda_tool(tool).args(arguments).current_dir(&folder));
    let summary = run("ptxas", &["-v", "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin"])?;
    let (before, _) = summary.rsplit_once(" registers").ok_or("ptxas reported no registers")?;
    let registers = before.rsplit(' ').next().unwrap_or_default().parse()?;
    let listing = run("nvdisasm", &["--print-code", "kernel.cubin"])?;
    let code = SassListing::read(&listing);
    Ok([
        Some(code.instructions.len() as f64),
        Some(registers),
        Some(code.local_accesses() as f64),
        kernel.unit_of_work.and_then(|unit| code.leanest_loop(unit)),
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

    fn local_accesses(&self) -> usize {
        let is_local = |name: &&&str| matches!(name.split('.').next(), Some("LDL" | "STL"));
        self.instructions.iter().filter(is_local).count()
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
            /*0040*/ @P0 STL.64 [R1], R2 ;
            /*0050*/ NOP;",
        );
        assert_eq!(
            (code.instructions.len(), code.leanest_loop("FFMA"), code.leanest_loop("LDG")),
            (5, Some(1.5), None)
        );
        assert_eq!(code.local_accesses(), 1);
    }
}
