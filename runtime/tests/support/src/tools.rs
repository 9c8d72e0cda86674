//! Other compilers that tests call.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::skip;

/// Compiles a GLSL compute shader for a version of Vulkan, or reports a skip.
pub fn glslang(shader: &str, version: &str) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.comp"), shader).unwrap();
    let mut command = Command::new("glslangValidator");
    let Ok(output) = command
        .current_dir(&folder)
        .args(["--target-env", version, "in.comp", "-o", "out.spv"])
        .output()
    else {
        skip("there is no glslangValidator");
        return None;
    };
    assert!(output.status.success(), "{output:?}");
    std::fs::read(folder.path().join("out.spv")).ok()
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
