//! Host programs that are rebuilt, moved and changed.

use std::fs;
use std::path::Path;
use std::process::Command;

const LIBRARY: &str = "
    #[petrary::device]
    #[derive(Clone, Copy)]
    pub struct Step(pub u32);
    #[petrary::device]
    pub fn next(x: u32, step: Step) -> u32 { x + step.0 }";

const HOST: &str = r#"
    #[derive(Clone, Copy, petrary::Plain)]
    #[repr(C)]
    struct Cell { value: u32 }
    const START: u32 = 10;
    fn main() -> petrary::Result<()> {
        let device = petrary::Device::open("cpu")?;
        let (queue, mut out, step) = (device.queue()?, device.zeros::<Cell>(1)?, library::Step(3));
        let factor = petrary::Constant::new(std::env::args().count() as u32);
        queue.enqueue(1, petrary::block!(|i| out[i].value = factor * library::next(START, step)))?;
        let compiled = petrary::cache::statistics().compiled;
        print!("{} after compiling {compiled}", queue.read(&out)?[0].value);
        Ok(())
    }"#;

/// Builds the crate `name` and its library against this test's `petrary`, and returns a command
/// that runs the program.
fn build(folder: &Path, name: &str, [library, host]: [&str; 2], flags: &[&str]) -> Command {
    let petrary = test_support::petrary_rlib();
    fs::create_dir_all(folder).unwrap();
    for (name, text, kind) in
        [("library", library, "--crate-type=lib"), (name, host, "--extern=library")]
    {
        let source = folder.join(name).with_extension("rs");
        fs::write(&source, text).unwrap();
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc
            .args(["--edition=2024", "-Cstrip=symbols", kind])
            .args(flags)
            .arg(source)
            .arg("--out-dir")
            .arg(folder);
        rustc.arg("-L").arg(petrary.parent().unwrap()).arg("-L").arg(folder);
        let output = rustc.arg(format!("--extern=petrary={}", petrary.display())).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let mut program = Command::new(folder.join(name));
    program.env("PETRARY_CACHE", "on").env("PETRARY_CACHE_DIR", folder.with_file_name("cache"));
    program
}

#[test]
fn a_block_is_compiled_again_only_if_its_code_has_changed() {
    let folder = tempfile::tempdir().unwrap();
    let said = |program: &mut Command| String::from_utf8(program.output().unwrap().stdout).unwrap();
    let mut first = build(&folder.path().join("first"), "host", [LIBRARY, HOST], &[]);
    assert_eq!(
        [said(&mut first), said(&mut first)],
        ["13 after compiling 1", "13 after compiling 0"]
    );
    assert_eq!(said(first.arg("one more for the factor")), "26 after compiling 1");

    let shifted = format!("\n\n{HOST}");
    let release = ["-Copt-level=1", "-Cdebug-assertions=off"];
    let mut rebuilt = build(&folder.path().join("moved"), "renamed", [LIBRARY, &shifted], &release);
    assert_eq!(said(&mut rebuilt), "13 after compiling 0");

    let mut changed =
        build(&folder.path().join("first"), "host", [&LIBRARY.replace('+', "-"), HOST], &[]);
    assert_eq!(said(&mut changed), "7 after compiling 1");
    let mut changed =
        build(&folder.path().join("first"), "host", [LIBRARY, &HOST.replace("= 10", "= 20")], &[]);
    assert_eq!(said(&mut changed), "23 after compiling 1");
}
