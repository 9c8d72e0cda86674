//! Other compilers that tests call.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::skip;

/// Runs a tool on a file of this name, and returns its output file or its messages. Reports a skip
/// if there is no such tool.
fn run_tool(
    tool: &str,
    options: &str,
    name: &str,
    input: &[u8],
) -> Option<Result<Vec<u8>, String>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), input).unwrap();
    let mut command = Command::new(tool);
    command.current_dir(&folder).args(options.split_whitespace()).args([name, "-o", "output"]);
    let Ok(output) = command.output() else {
        skip(&format!("there is no {tool}"));
        return None;
    };
    if !output.status.success() {
        return Some(Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()));
    }
    Some(Ok(std::fs::read(folder.path().join("output")).unwrap()))
}

/// Compiles a GLSL compute shader for a version of Vulkan, or reports a skip.
pub fn glslang(shader: &str, version: &str) -> Option<Vec<u8>> {
    let options = format!("--target-env {version}");
    run_tool("glslangValidator", &options, "in.comp", shader.as_bytes()).map(Result::unwrap)
}

/// Assembles SPIR-V 1.4, or reports a skip.
pub fn assemble_spirv(text: &str) -> Option<Vec<u8>> {
    run_tool("spirv-as", "--target-env spv1.4", "in.spvasm", text.as_bytes()).map(Result::unwrap)
}

/// Optimises SPIR-V as DXC does, or reports a skip.
pub fn optimise_spirv(code: &[u8]) -> Option<Vec<u8>> {
    run_tool("spirv-opt", "-O", "in.spv", code).map(Result::unwrap)
}

/// Compiles OpenCL C to SPIR-V with clang and Khronos's translator, or reports a skip. The error
/// has the messages of the one that refused.
pub fn clang_spirv(text: &str, options: &str) -> Option<Result<Vec<u8>, String>> {
    let options = format!("-w -cl-std=CL1.2 -target spir64 -emit-llvm -c {options}");
    match run_tool("clang-15", &options, "in.cl", text.as_bytes())? {
        Ok(bitcode) => run_tool("llvm-spirv-15", "", "in.bc", &bitcode),
        refusal => Some(refusal),
    }
}

/// Returns the newest `petrary` library that has the running test's features, for tests in that
/// package which call rustc. The library's dependencies are in the same folder.
pub fn petrary_rlib() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let features = features_of(&test).expect("Cargo has recorded the test's features");
    let is_library = |name: &str| name.starts_with("libpetrary-") && name.ends_with(".rlib");
    let files = test.parent().unwrap().read_dir().unwrap().map(Result::unwrap);
    let libraries = files.filter(|file| file.file_name().to_str().is_some_and(is_library));
    let matching = libraries.filter(|file| features_of(&file.path()).as_ref() == Some(&features));
    matching.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).unwrap().path()
}

/// Returns the features in Cargo's fingerprint of a file built from the `petrary` package.
fn features_of(built: &Path) -> Option<String> {
    let (_, hash) = built.file_stem()?.to_str()?.rsplit_once('-')?;
    let fingerprints =
        built.parent()?.with_file_name(".fingerprint").join(format!("petrary-{hash}"));
    let fingerprint = fingerprints
        .read_dir()
        .ok()?
        .flatten()
        .find(|file| file.path().extension() == Some("json".as_ref()))?;
    let fingerprint: serde_json::Value =
        serde_json::from_slice(&std::fs::read(fingerprint.path()).ok()?).ok()?;
    Some(fingerprint["features"].as_str()?.to_owned())
}
