//! Counts the instructions and registers that GPUs' own compilers make of Petrary's code and of the
//! peers'. Nothing is timed, and no GPU is needed.

pub mod amd;
mod kernels;
pub mod sass;

pub use kernels::{CountedKernel, KernelSet, kernel_sets};

use crate::Result;
use crate::report::BenchmarkReport;
use crate::table::{Figure, FigureTable};

/// One compiler's figures for one kernel. A figure is `None` if it does not apply.
type Counts<const N: usize> = [Option<f64>; N];

/// The tables of one GPU architecture.
struct CountTables<const N: usize> {
    architecture: &'static str,
    /// The title and the unit of each figure.
    figures: [(&'static str, &'static str); N],
    columns: &'static [&'static str],
}

impl<const N: usize> CountTables<N> {
    /// Adds a table for each set and each figure. `count` gives a kernel's counts for each column,
    /// or `None` if the peer has no twin of it.
    fn report(
        &self,
        sets: &[KernelSet],
        report: &mut BenchmarkReport,
        count: impl Fn(&CountedKernel) -> Result<Option<Vec<Counts<N>>>>,
    ) {
        for set in sets {
            let mut tables = self.figures.map(|(title, unit)| {
                let title = format!("{title} of {}", set.name);
                FigureTable::new(&title, self.architecture, unit, self.columns.iter().copied())
            });
            for kernel in &set.kernels {
                match count(kernel) {
                    Ok(Some(columns)) => push_rows(&mut tables, &kernel.name, &columns),
                    Ok(None) => {}
                    Err(error) => {
                        report.fail(format!("{} for {}: {error}", kernel.name, self.architecture))
                    }
                }
            }
            for table in tables {
                report.add(table);
            }
        }
    }
}

fn push_rows<const N: usize>(tables: &mut [FigureTable; N], name: &str, columns: &[Counts<N>]) {
    for (index, table) in tables.iter_mut().enumerate() {
        let cells = Vec::from_iter(columns.iter().map(|counts| Figure::of(vec![counts[index]?])));
        if cells.iter().any(Option::is_some) {
            table.push(name, cells);
        }
    }
}
