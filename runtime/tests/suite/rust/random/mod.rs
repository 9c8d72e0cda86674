//! Random `#[device]` functions with closures, enums and iterators give the host's results.
//!
//! rustc builds them into one program, which compares them on each device.
//! `PETRARY_TEST_SEEDS=FROM..TO` chooses other functions.

mod generator;

use std::fmt::Write;
use std::process::Command;

use test_support::{all_devices, seeds, skip};

/// The number of functions in one program.
const BATCH: usize = 25;

#[test]
fn functions_agree_with_the_host() {
    if !std::env::current_exe().unwrap().parent().unwrap().ends_with("deps") {
        return skip("the tests have been copied away from the library, which rustc needs");
    }
    let library = test_support::petrary_rlib();
    let devices = Vec::from_iter(all_devices().iter().map(|device| device.id().to_owned()));
    for batch in Vec::from_iter(seeds(0..6)).chunks(BATCH) {
        let mut source = String::from(include_str!("program.rs"));
        for &seed in batch {
            source += &generator::function(seed);
        }
        let names = Vec::from_iter(batch.iter().map(|seed| format!("seed_{seed}")));
        writeln!(source, "fn main() {{ compare!({}); }}", names.join(", ")).unwrap();

        let mut folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("random.rs");
        let program = folder.path().join("random");
        std::fs::write(&file, source).unwrap();
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args(["--edition=2024", "-Awarnings", "-Coverflow-checks=off", "-Cstrip=debuginfo"]);
        rustc.arg("-L").arg(library.parent().unwrap());
        rustc.arg(format!("--extern=petrary={}", library.display()));
        rustc.arg(&file).arg("-o").arg(&program);
        for command in [&mut rustc, Command::new(&program).args(&devices)] {
            let output = command.output().unwrap();
            if !output.status.success() {
                folder.disable_cleanup(true);
                panic!("{}\nin {}", String::from_utf8_lossy(&output.stderr), file.display());
            }
        }
    }
}
