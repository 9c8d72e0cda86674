//! A chart in SVG: for each table, a bar for each ratio to Petrary's figure, on a logarithmic
//! scale.

use super::BenchmarkReport;
use crate::table::FigureTable;

const WIDTH: f64 = 760.0;
/// The x coordinate of a ratio of 1. A bar to its right is a peer that is slower.
const AXIS: f64 = 380.0;
/// The length of the longest bar.
const REACH: f64 = 190.0;
/// The height of a bar, and of a line of text.
const BAR: f64 = 13.0;
const COLOURS: [&str; 5] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"];

struct Chart {
    elements: String,
    y: f64,
}

impl Chart {
    fn text(&mut self, x: f64, attributes: &str, text: &str) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace(char::is_control, " ");
        self.elements +=
            &format!("<text x='{x:.1}' y='{:.1}' {attributes}>{text}</text>\n", self.y + BAR - 3.0);
    }

    fn bar(&mut self, x: f64, width: f64, column: usize) {
        let y = self.y;
        let height = BAR - 1.0;
        let colour = COLOURS[(column - 1) % COLOURS.len()];
        self.elements += &format!(
            "<rect x='{x:.1}' y='{y}' width='{width:.1}' height='{height}' fill='{colour}'/>\n"
        );
    }

    fn table(&mut self, table: &FigureTable) {
        let peers = 1..table.columns.len();
        let ratios =
            table.rows.iter().flat_map(|row| peers.clone().filter_map(|column| row.ratio(column)));
        let Some(widest) = ratios.map(|ratio| ratio.log2().abs().max(1.0)).reduce(f64::max) else {
            return;
        };
        self.text(
            10.0,
            "font-weight='bold'",
            &format!("{}: ratio to {}", table.heading(), table.columns[0]),
        );
        self.y += 1.5 * BAR;
        for column in peers.clone() {
            let x = 10.0 + 120.0 * (column - 1) as f64;
            self.bar(x, BAR, column);
            self.text(x + 1.4 * BAR, "", &table.columns[column]);
        }
        self.y += 1.5 * BAR;
        let top = self.y;
        for row in &table.rows {
            let first = self.y;
            self.text(10.0, "", &row.name);
            for (column, ratio) in
                peers.clone().filter_map(|column| Some((column, row.ratio(column)?)))
            {
                let length = REACH * ratio.log2() / widest;
                self.bar(AXIS + length.min(0.0), length.abs(), column);
                self.text(AXIS + length.max(0.0) + 4.0, "", &format!("{ratio:.2}"));
                self.y += BAR;
            }
            self.y = self.y.max(first + BAR) + 5.0;
        }
        self.elements += &format!("<path d='M{AXIS} {top}V{}' stroke='black'/>\n", self.y);
        self.y += 2.0 * BAR;
    }
}

impl BenchmarkReport {
    pub fn svg(&self) -> String {
        let mut chart = Chart { elements: String::new(), y: 10.0 };
        for table in &self.tables {
            chart.table(table);
        }
        for note in &self.notes {
            chart.text(10.0, "fill='#555'", note);
            chart.y += BAR;
        }
        let Chart { elements, y } = chart;
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{}' \
             font-family='sans-serif' font-size='11'>\n<rect width='100%' height='100%' \
             fill='white'/>\n{elements}</svg>\n",
            y + 10.0
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drivers_words_stay_text() {
        let report =
            BenchmarkReport { notes: vec!["<b>R&D\0".into()], ..BenchmarkReport::default() };
        assert!(report.svg().contains(">&lt;b>R&amp;D </text>"));
    }
}
