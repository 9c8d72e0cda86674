//! Asks mpmath how far off the references in `double` are.

use std::io::{Seek, Write};
use std::process::Command;

use test_support::skip;

use super::references::FUNCTIONS;

/// Returns, for each function and then each pair, by how many ulps the true value exceeds the
/// reference.
pub fn reference_errors(pairs: &[[f64; 2]]) -> Option<Vec<f64>> {
    if !Command::new("python3")
        .args(["-c", "import mpmath"])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        skip("python3 with mpmath is not on the PATH, so `double` is only held against `libm`");
        return None;
    }
    let lines = FUNCTIONS.iter().flat_map(|&(call, _, reference)| {
        pairs.iter().map(move |&[x, y]| format!("{call};{x:e};{y:e};{:e}\n", reference(x, y)))
    });
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(lines.collect::<String>().as_bytes()).and_then(|()| input.rewind()).unwrap();
    let output = Command::new("python3")
        .args(["-c", include_str!("reference_errors.py")])
        .stdin(input)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(
        str::from_utf8(&output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect(),
    )
}
