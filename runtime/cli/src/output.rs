//! What the command prints and writes.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// The whole text that says why the command did not do its work.
pub struct Refusal(String);

impl Refusal {
    pub fn new(reason: impl std::fmt::Display) -> Self {
        Self(format!("error: {reason}"))
    }

    pub fn print(&self) {
        note(&self.0);
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

impl From<petrary::Error> for Refusal {
    fn from(error: petrary::Error) -> Self {
        match error {
            petrary::Error::Build { message, .. } => Self(message),
            other => Self::new(other),
        }
    }
}

/// Prints lines, if there are any, to the error stream.
pub fn note(text: &str) {
    if !text.is_empty() {
        _ = writeln!(io::stderr(), "{text}");
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Refusal> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Refusal::new(format!("cannot print: {error}"))),
        _ => Ok(()),
    }
}

/// Replaces a file whole or not at all, as it may be the only copy of the input.
pub fn save(path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
    try_save(path, bytes).map_err(|error| Refusal::new(format!("cannot write {}: {error}", path.display())))
}

fn try_save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Some(old) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else { return fs::write(path, bytes) };
    let path = fs::canonicalize(path)?;
    // Renaming would get past a file's own protection.
    fs::OpenOptions::new().write(true).open(&path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(old.permissions())?;
    file.persist(path)?;
    Ok(())
}

/// Lines up rows. The columns from `first_number` on are set right.
pub fn table<const N: usize>(rows: &[[String; N]], first_number: usize) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let cell = |(column, text): (usize, &String)| {
        let (text, width) = (text.replace(char::is_control, "\u{fffd}"), widths[column]);
        if column < first_number { format!("{text:<width$}") } else { format!("{text:>width$}") }
    };
    rows.iter()
        .map(|row| Vec::from_iter(row.iter().enumerate().map(cell)).join("  ").trim_end().to_owned() + "\n")
        .collect()
}
