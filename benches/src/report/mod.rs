//! The results of one run. They are printed as they come, and can be saved.

mod chart;
mod regressions;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::table::FigureTable;

#[derive(Default, Serialize, Deserialize)]
pub struct BenchmarkReport {
    /// Descriptions of the hardware, the drivers and the peers, absent ones included.
    pub notes: Vec<String>,
    pub tables: Vec<FigureTable>,
    /// The measurements that gave an error or a wrong result, and so have no figure.
    pub failures: Vec<String>,
}

impl BenchmarkReport {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || -> Result<Self> { Ok(serde_json::from_slice(&std::fs::read(path)?)?) };
        Ok(parse()
            .map_err(|error| format!("cannot read the report {}: {error}", path.display()))?)
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report has no maps") + "\n"
    }

    pub fn note(&mut self, note: String) {
        println!("{note}");
        self.notes.push(note);
    }

    pub fn absent(&mut self, peer: impl std::fmt::Display) {
        self.note(format!("absent: {peer}"));
    }

    pub fn fail(&mut self, failure: String) {
        eprintln!("error: {failure}");
        self.failures.push(failure);
    }

    pub fn add(&mut self, mut table: FigureTable) {
        if !table.rows.is_empty() {
            table.drop_empty_columns();
            println!("\n{table}");
            self.tables.push(table);
        }
    }
}
