//! Times side by side, each with its ratio to the first.

/// For each workload and column, the median in seconds.
pub type Rows = Vec<(&'static str, Vec<f64>)>;

pub fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

pub fn print(title: &str, columns: &[String], rows: &Rows) {
    let line = |name: &str, cells: Vec<String>| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>22}")).collect();
        println!("{name:<14}{cells}");
    };
    println!("\n{title}: median ms (ratio to {})", columns[0]);
    line("", columns.to_vec());
    for (name, seconds) in rows {
        line(name, seconds.iter().map(|time| format!("{:.3} ({:.2})", time * 1e3, time / seconds[0])).collect());
    }
    let mean = |column: usize| {
        let logarithms = rows.iter().map(|(_, seconds)| (seconds[column] / seconds[0]).ln());
        format!("({:.2})", (logarithms.sum::<f64>() / rows.len() as f64).exp())
    };
    line("geometric mean", (0..columns.len()).map(mean).collect());
}
