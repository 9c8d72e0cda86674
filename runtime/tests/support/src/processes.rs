//! Runs the calling test again, alone, in a child process.

use std::process::Command;

/// Set in the child process.
const CHILD: &str = "PETRARY_TEST_CHILD";

/// Whether this process was started by [`rerun_command`].
pub fn is_child_process() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Returns a command that runs the calling test alone.
pub fn rerun_command() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    command.env(CHILD, "1");
    command
}

/// Runs the calling test alone with these variables, asserts that it passes, and returns its
/// standard output followed by its standard error.
#[track_caller]
pub fn run_child_process(variables: &[(&str, &str)]) -> String {
    let output = rerun_command().envs(variables.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains(" 1 passed"), "{}\n{text}", output.status);
    text
}

/// Runs `test` in a child process that has these variables, and in which no other test runs.
#[track_caller]
pub fn isolate(
    variables: &[(&str, &str)],
    test: impl FnOnce() -> petrary::Result<()>,
) -> petrary::Result<()> {
    if is_child_process() {
        return test();
    }
    run_child_process(variables);
    Ok(())
}
