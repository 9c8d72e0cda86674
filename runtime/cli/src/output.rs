//! The command's output: errors, text, tables and files.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The error with which the command ends, as the whole text to print.
pub struct CommandError(String);

impl CommandError {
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

impl From<petrary::Error> for CommandError {
    fn from(error: petrary::Error) -> Self {
        match error {
            petrary::Error::Build { message, .. } => Self(message),
            other => Self::new(other),
        }
    }
}

/// Prints the text, unless it is empty, to standard error.
pub fn note(text: &str) {
    if !text.is_empty() {
        _ = writeln!(io::stderr(), "{text}");
    }
}

/// Writes to standard output. A reader that closes the pipe early, such as `head`, is no failure.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), CommandError> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CommandError::new(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a file whole or not at all. Half a file might pass for a result, and the old file may be
/// the only copy of an input.
pub fn save(path: &Path, bytes: &[u8]) -> Result<(), CommandError> {
    try_save(path, bytes)
        .map_err(|error| CommandError::new(format!("cannot write {}: {error}", path.display())))
}

fn try_save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Ok(old) if !old.is_file() => return fs::write(path, bytes),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        old => old.ok(),
    };
    let path = follow_links(path)?;
    if old.is_some() {
        // Renaming would get past the file's own write protection, so that is tested first.
        fs::OpenOptions::new().write(true).open(&path)?;
    }
    let mut file = petrary::part_file(path.parent().unwrap_or(&path))?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    // Some file systems report only at this point that they are full.
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Returns the path that a write to this one reaches. A symbolic link is thus kept, even one whose
/// file does not exist yet.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    // This call refuses a cycle of links.
    path.try_exists()?;
    let mut path = std::path::absolute(path)?;
    while let Ok(target) = fs::read_link(&path) {
        path = path.with_file_name(target);
    }
    Ok(path)
}

/// Formats rows as a table. The columns from `first_number` on are aligned to the right.
pub fn table<const N: usize>(rows: &[[String; N]], first_number: usize) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let cell = |(column, text): (usize, &String)| {
        let text = text.replace(char::is_control, "\u{fffd}");
        let width = widths[column];
        if column < first_number { format!("{text:<width$}") } else { format!("{text:>width$}") }
    };
    rows.iter()
        .map(|row| {
            Vec::from_iter(row.iter().enumerate().map(cell)).join("  ").trim_end().to_owned() + "\n"
        })
        .collect()
}
