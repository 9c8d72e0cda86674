//! The benchmarks run, and their results are correct. No test depends on a measured time.

use std::process::{Command, Output};

use serde_json::Value;
use test_support::{device_test, skip_optional};

fn benches(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_benches"));
    command
        .arg("--quick")
        .args(arguments.split(' '))
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .output()
        .unwrap()
}

fn file(name: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// Runs the benchmarks, asserts that every result is correct, and returns the report's tables.
fn tables(name: &str, arguments: &str) -> Vec<Value> {
    let output = benches(&format!("--json {name} {arguments}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&std::fs::read(file(name)).unwrap()).unwrap();
    report["tables"].as_array().unwrap().clone()
}

#[test]
fn every_workload_gives_its_checked_result() {
    let tables =
        tables("own.json", "--device cpu --without-peers --measure kernels,children,checks");
    assert_eq!(tables[1]["columns"], serde_json::json!(["checked", "unchecked", "races"]));
    let measured = |table: &Value, column: usize| {
        let rows = table["rows"].as_array().unwrap();
        rows.iter().filter(|row| row["cells"][column]["median"].is_number()).count()
    };
    assert_eq!([0, 1, 2].map(|column| measured(&tables[0], column)), [24, 9, 23]);
    assert_eq!(tables[2]["title"], "CPU workloads: Kernels of tiny size");
    assert_eq!(measured(&tables[2], 0), 9);
}

#[device_test]
fn cpu_workloads_run_only_on_processors_and_are_not_counted(id: &str) {
    // `column-walk` leaves the group size open, which a peer must pass on.
    let arguments = format!("--device {id} --workload column-walk --measure kernels,ptx,sass,amd");
    let tables = tables(&format!("cpu-workloads-{}.json", id.replace(':', "-")), &arguments);
    let is_processor = petrary::Device::open(id).unwrap().kind() == petrary::DeviceKind::Cpu;
    assert_eq!(tables.len(), usize::from(is_processor));
}

#[device_test]
fn the_peers_give_the_checked_result_too(id: &str) {
    // Each of the last two needs a feature that a peer has to turn on.
    let workloads = "histogram,softmax-f16,float-histogram";
    let arguments = format!("--device {id} --workload {workloads} --measure kernels,copies");
    assert_eq!(tables(&format!("peers-{}.json", id.replace(':', "-")), &arguments).len(), 2);
}

#[test]
fn a_run_is_drawn_and_compared() {
    let arguments = "--device cpu --without-peers --workload triad --measure \
         kernels,first-result,first-large,warm-start,launches,ptx,front-end";
    let mut tables = tables("now.json", &format!("{arguments} --svg now.svg"));
    assert!(std::fs::read_to_string(file("now.svg")).unwrap().contains(">Rust block</text>"));

    tables.truncate(1);
    tables[0]["rows"][0]["cells"] = serde_json::json!([{ "median": 0, "quartiles": [0, 0] }]);
    let old = serde_json::json!({ "notes": [], "tables": tables, "failures": [] });
    std::fs::write(file("old.json"), old.to_string()).unwrap();
    let output = benches(
        "--device cpu --without-peers --workload triad --measure kernels --compare old.json",
    );
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stdout).contains("1 of 1 figures are worse")
    );

    let output = benches("--compare now.svg");
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot read the report now.svg"));
}

/// Returns the figures of a table's only row, for each column.
fn only_row(table: &Value) -> Vec<f64> {
    let [row] = &table["rows"].as_array().unwrap()[..] else { panic!("{table}") };
    row["cells"].as_array().unwrap().iter().map(|cell| cell["median"].as_f64().unwrap()).collect()
}

#[test]
fn nvidias_and_amds_code_is_counted() {
    for measure in ["sass", "amd"] {
        let arguments = format!("--measure {measure} --counted tanh(float)");
        let tables = tables(&format!("{measure}.json"), &arguments);
        if tables.is_empty() {
            skip_optional(&format!("`--measure {measure}`, whose compilers are not installed"));
            continue;
        }
        let [instructions, registers, memory] = [0, 1, 2].map(|index| only_row(&tables[index]));
        assert!(instructions.iter().all(|count| (15.0..300.0).contains(count)), "{instructions:?}");
        assert!(registers.iter().all(|count| (2.0..=32.0).contains(count)), "{registers:?}");
        assert_eq!(memory, vec![0.0; if measure == "sass" { 4 } else { 3 }]);
    }
}

#[test]
fn blocks_are_measured_from_a_warmed_cache_and_in_sequences() {
    let tables = tables(
        "warmed.json",
        "--device cpu --without-peers --workload histogram,copy --measure warmed",
    );
    let [row] = &tables[0]["rows"].as_array().unwrap()[..] else {
        panic!("only `histogram` has a block")
    };
    assert_eq!(
        row["cells"].as_array().unwrap().iter().filter(|cell| cell["median"].is_number()).count(),
        4
    );
}

#[device_test(only(cpu, cuda))]
fn the_algorithms_agree_with_their_peers(id: &str) {
    let name = format!("algorithms-{}.json", id.replace(':', "-"));
    let tables = tables(&name, &format!("--device {id} --measure algorithms"));
    assert_eq!(tables[0]["rows"].as_array().unwrap().len(), 13);
}
