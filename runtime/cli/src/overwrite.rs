//! Refuses an output that would replace what the command reads, or another of its outputs.

use std::path::{Path, PathBuf};

use crate::output::{CommandError, follow_links};

/// The variables that name a file to which every command may add. The library itself adds to no
/// other kind of file.
const OUTPUT_VARIABLES: [&str; 2] = ["PETRARY_TRACE", "PETRARY_RECORD"];

/// Fails if an output is the source, an included file, a variable's file or another output.
/// `included` is called only if an output exists already.
pub fn check(
    outputs: &[&Path],
    source: &Path,
    included: impl FnOnce() -> Vec<PathBuf>,
) -> Result<(), CommandError> {
    let mut protected = vec![(source.to_owned(), "the source".to_owned())];
    if outputs.iter().any(|output| output.is_file()) {
        protected.extend(included().into_iter().map(|path| (path, "the included file".into())));
    }
    protected.extend(variables());
    for &output in outputs {
        check_against(output, &protected)?;
        protected.push((output.into(), "another output,".into()));
    }
    Ok(())
}

fn variables() -> impl Iterator<Item = (PathBuf, String)> {
    OUTPUT_VARIABLES.into_iter().filter_map(|name| {
        let path = std::env::var_os(name).filter(|path| !path.is_empty())?;
        Some((path.into(), format!("the file of {name},")))
    })
}

fn check_against(output: &Path, protected: &[(PathBuf, String)]) -> Result<(), CommandError> {
    match protected.iter().find(|(path, _)| are_one_file(output, path)) {
        Some((path, role)) => Err(CommandError::new(format!(
            "writing {} would overwrite {role} {}; choose another name",
            output.display(),
            path.display()
        ))),
        None => Ok(()),
    }
}

/// Whether writing one path would replace the other. Devices and pipes, such as `/dev/null`, hold
/// nothing that a write could replace.
fn are_one_file(first: &Path, second: &Path) -> bool {
    if first.exists() && !first.is_file() {
        return false;
    }
    let has_same_place = place(first).is_some_and(|own| Some(own) == place(second));
    has_same_place
        || first.is_file()
            && second.is_file()
            && same_file::is_same_file(first, second).unwrap_or(false)
}

/// Returns the canonical form of a path whose file need not exist yet.
fn place(path: &Path) -> Option<PathBuf> {
    let path = follow_links(path).ok()?;
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
