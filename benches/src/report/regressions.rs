//! Compares Petrary's figures with those of an earlier run.

use super::BenchmarkReport;
use crate::runners::PetraryRunner;
use crate::table::{Figure, FigureTable, figure};

/// A figure has regressed if its lower quartile exceeds the earlier upper quartile by this factor.
const MARGIN: f64 = 1.05;

/// Returns each of Petrary's figures in the table, with a name that is unique in the report.
fn own_figures(table: &FigureTable) -> impl Iterator<Item = (String, Figure)> {
    table.rows.iter().flat_map(move |row| {
        let own = table
            .columns
            .iter()
            .zip(&row.cells)
            .filter(|(column, _)| PetraryRunner::NAMES.contains(&column.as_str()));
        own.filter_map(move |(column, cell)| {
            Some((format!("{}, {}, {column}", table.heading(), row.name), (*cell)?))
        })
    })
}

impl BenchmarkReport {
    /// Returns how many figures both reports have, and a line for each figure that has regressed.
    pub fn regressions_from(&self, old: &Self) -> (usize, Vec<String>) {
        let before: std::collections::HashMap<_, _> =
            old.tables.iter().flat_map(own_figures).collect();
        let both = self
            .tables
            .iter()
            .flat_map(own_figures)
            .filter_map(|(name, now)| Some((*before.get(&name)?, now, name)));
        let both = Vec::from_iter(both);
        let worse =
            both.iter().filter(|(before, now, _)| now.quartiles[0] > MARGIN * before.quartiles[1]);
        let line = |(before, now, name): &(Figure, Figure, _)| {
            format!("{name}: {} to {}", figure(before.median), figure(now.median))
        };
        (both.len(), worse.map(line).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(rows: &[(&str, [f64; 3], f64)]) -> BenchmarkReport {
        let mut table = FigureTable::new("Kernels", "cpu", "ms", ["Petrary", "PoCL"]);
        for &(name, own, peer) in rows {
            table.push(name, vec![Figure::of(own.into()), Figure::of(vec![peer])]);
        }
        BenchmarkReport { tables: vec![table], ..BenchmarkReport::default() }
    }

    #[test]
    fn only_our_figures_count_and_only_beyond_their_spread() {
        let old = report(&[
            ("slower", [1.0; 3], 1.0),
            ("noisy", [1.0, 1.0, 2.0], 1.0),
            ("quicker", [1.0; 3], 1.0),
        ]);
        let new = report(&[
            ("slower", [2.0; 3], 1.0),
            ("noisy", [2.0; 3], 1.0),
            ("quicker", [0.5; 3], 9.0),
            ("new", [9.0; 3], 1.0),
        ]);
        assert_eq!(
            new.regressions_from(&old),
            (3, vec!["Kernels, cpu, slower, Petrary: 1 to 2".to_owned()])
        );
    }
}
