//! A table of figures, each with its ratio to the first in its row. Lower is better in every table.

use std::fmt;

use serde::{Deserialize, Serialize};

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[derive(Serialize, Deserialize)]
pub struct FigureTable {
    pub title: String,
    /// The id of a device, or the target of a compiler.
    pub subject: String,
    pub unit: String,
    /// The names of the runners. The first is Petrary.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub cells: Vec<Option<Figure>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figure {
    pub median: f64,
    /// The lower and the upper quartile of the rounds.
    pub quartiles: [f64; 2],
    /// The figure's rate as a share of the best bandwidth or arithmetic rate measured on the
    /// device.
    pub share_of_peak: Option<f64>,
}

impl Figure {
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let quarter = values.len() / 4;
        let quartiles = [*values.get(quarter)?, values[values.len() - 1 - quarter]];
        Some(Self { median: median(values), quartiles, share_of_peak: None })
    }
}

impl Row {
    /// Returns this column's median over the first column's: above 1 where the first is better.
    pub fn ratio(&self, column: usize) -> Option<f64> {
        Some((*self.cells.get(column)?)?.median / (*self.cells.first()?)?.median)
            .filter(|ratio| ratio.is_normal())
    }
}

impl FigureTable {
    pub fn new(
        title: &str,
        subject: &str,
        unit: &str,
        columns: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let columns = columns.into_iter().map(Into::into).collect();
        Self {
            title: title.into(),
            subject: subject.into(),
            unit: unit.into(),
            columns,
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, name: &str, cells: Vec<Option<Figure>>) {
        self.rows.push(Row { name: name.into(), cells });
    }

    pub fn drop_empty_columns(&mut self) {
        for column in (1..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row.cells[column].is_none()) {
                self.columns.remove(column);
                for row in self.rows.iter_mut() {
                    _ = row.cells.remove(column);
                }
            }
        }
    }

    pub fn heading(&self) -> String {
        format!("{}, {}", self.title, self.subject)
    }

    fn geometric_mean(&self, column: usize) -> Option<f64> {
        let logarithms =
            Vec::from_iter(self.rows.iter().filter_map(|row| Some(row.ratio(column)?.ln())));
        (!logarithms.is_empty())
            .then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
    }
}

/// Formats a value with three significant digits, or as a whole number.
pub fn figure(value: f64) -> String {
    let decimals =
        if value.fract() == 0.0 { 0.0 } else { (2.0 - value.log10().floor()).clamp(0.0, 6.0) };
    format!("{value:.*}", decimals as usize)
}

impl fmt::Display for FigureTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = || self.rows.iter().flat_map(|row| &row.cells).flatten();
        let has_spread = cells().any(|cell| cell.quartiles[0] != cell.quartiles[1]);
        let has_share = cells().any(|cell| cell.share_of_peak.is_some());
        let line =
            |f: &mut fmt::Formatter<'_>, name: &str, parts: &dyn Fn(usize) -> [String; 4]| {
                let mut text = format!("{name:<22}");
                for column in 0..self.columns.len() {
                    let [value, spread, share, ratio] = parts(column);
                    text += &format!("{value:>13}");
                    for (is_shown, part, width) in
                        [(has_spread, spread, 6), (has_share, share, 6), (column > 0, ratio, 7)]
                    {
                        text += &if is_shown { format!("{part:>width$}") } else { String::new() };
                    }
                }
                writeln!(f, "{}", text.trim_end())
            };
        let ratio = |ratio: Option<f64>| {
            ratio
                .map(|ratio| format!("{ratio:.*}", if ratio < 99.5 { 2 } else { 0 }))
                .unwrap_or_default()
        };
        writeln!(f, "{}: {}", self.heading(), self.unit)?;
        line(f, "", &|column| [&self.columns[column], "", "peak", "ratio"].map(String::from))?;
        for row in &self.rows {
            line(f, &row.name, &|column| match row.cells[column] {
                None => ["-", "", "", ""].map(String::from),
                Some(Figure { median, quartiles: [low, high], share_of_peak }) => [
                    figure(median),
                    if median > 0.0 {
                        format!("±{:.0}%", 50.0 * (high - low) / median)
                    } else {
                        String::new()
                    },
                    share_of_peak.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default(),
                    ratio(row.ratio(column)),
                ],
            })?;
        }
        if self.rows.len() > 2 && self.columns.len() > 1 {
            line(f, "geometric mean", &|column| {
                ["".into(), "".into(), "".into(), ratio(self.geometric_mean(column))]
            })?;
        }
        Ok(())
    }
}
