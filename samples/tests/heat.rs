//! The heat sample under Open MPI's `mpirun`, with all ranks on this machine.

use std::path::Path;
use std::process::Command;

use petrary::Device;
use petrary::cache::Settings;
use test_support::device_test;

/// Runs the sample, and returns whether it succeeded and all that it printed.
fn mpirun(ranks: u32, cache: &Path, arguments: &str) -> (bool, String) {
    let mut command = Command::new("mpirun");
    command.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "--timeout",
        "300",
        "-n",
        &ranks.to_string(),
    ]);
    command.args("--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split(' '));
    command.arg(env!("CARGO_BIN_EXE_heat")).args(arguments.split(' '));
    let output = command
        .env("PETRARY_CACHE", "on")
        .env("PETRARY_CACHE_DIR", cache)
        .output()
        .expect("mpirun starts");
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

struct Solution {
    text: String,
    plate: String,
    /// How many kernels all ranks compiled together.
    compiled: u64,
}

fn solve(ranks: u32, cache: &Path, arguments: &str) -> Solution {
    let (is_done, text) = mpirun(ranks, cache, arguments);
    assert!(is_done, "{text}");
    let line = |start| {
        text.lines().find_map(|line| line.strip_prefix(start)).unwrap_or_else(|| panic!("{text}"))
    };
    let compiled = line("kernels: ").split(' ').next().unwrap().parse().unwrap();
    Solution { plate: line("plate: ").into(), compiled, text }
}

fn kernels_in(cache: &Path) -> u64 {
    let mut settings = Settings::from_environment().unwrap();
    settings.folder = Some(cache.into());
    settings.own_folder().unwrap().usage().unwrap().code.files
}

/// The rows do not divide evenly, and the heat crosses each border between ranks.
const PLATE: &str = "--size 37 --steps 30";

#[device_test]
fn four_ranks_give_the_result_of_one_and_compile_each_kernel_once(id: &str) {
    let arguments = format!("{PLATE} --device {id}");
    let caches = [(); 2].map(|()| tempfile::tempdir());
    let [first, second] = caches.each_ref().map(|cache| cache.as_ref().unwrap().path());
    let one = solve(1, first, &arguments);
    let four = solve(4, second, &arguments);
    assert_eq!(four.plate, one.plate);
    assert_eq!([one.compiled, four.compiled, kernels_in(second)], [2; 3], "{}", four.text);
}

#[test]
fn the_variants_of_large_launches_are_compiled_once_too() {
    let cache = tempfile::tempdir().unwrap();
    let arguments = "--size 301 --steps 70 --device cpu";
    let four = solve(4, cache.path(), arguments);
    assert!(four.compiled > 2 && four.compiled == kernels_in(cache.path()), "{}", four.text);
    assert_eq!(solve(4, cache.path(), arguments).compiled, 0);
}

#[test]
fn ranks_take_the_devices_in_turn_and_may_have_a_single_row() {
    let cache = tempfile::tempdir().unwrap();
    let devices = Device::all();
    let ids = Vec::from_iter(devices.iter().map(Device::id)).join(",");
    let four = solve(4, cache.path(), &format!("--size 5 --steps 4 --device {ids}"));
    for (rank, (rows, device)) in
        ["0 to 0", "1 to 1", "2 to 2", "3 to 4"].iter().zip(devices.iter().cycle()).enumerate()
    {
        assert!(
            four.text.contains(&format!("rank {rank}: rows {rows} on {device}")),
            "{}",
            four.text
        );
    }
    assert_eq!(four.plate, solve(1, cache.path(), "--size 5 --steps 4").plate);
}

#[test]
fn one_ranks_failure_ends_all() {
    let cache = tempfile::tempdir().unwrap();
    for (arguments, cause) in
        [("--device cpu,none", "rank 1: there is no device `none`"), ("--size 1", "from 2")]
    {
        let (is_done, text) = mpirun(2, cache.path(), arguments);
        assert!(!is_done && text.contains(cause) && !text.contains("time limit"), "{text}");
    }
}
