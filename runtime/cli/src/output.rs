//! What the command prints and writes.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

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
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Refusal::new(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a file whole or not at all: half of one may pass for a result, and the old one may be the
/// only input.
pub fn save(path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
    try_save(path, bytes)
        .map_err(|error| Refusal::new(format!("cannot write {}: {error}", path.display())))
}

fn try_save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Ok(old) if !old.is_file() => return fs::write(path, bytes),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        old => old.ok(),
    };
    let path = follow_links(path)?;
    if old.is_some() {
        // Renaming would get past a file's own protection.
        fs::OpenOptions::new().write(true).open(&path)?;
    }
    let mut file = petrary::part_file(path.parent().unwrap_or(&path))?;
    old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
    file.as_file_mut().write_all(bytes)?;
    // Some file systems tell only now that they are full.
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Where a write to this path goes. A link stays, even one whose file is yet to be made.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    // This refuses a circle of links.
    path.try_exists()?;
    let mut path = std::path::absolute(path)?;
    while let Ok(target) = fs::read_link(&path) {
        path = path.with_file_name(target);
    }
    Ok(path)
}

/// Lines up rows. The columns from `first_number` on are set right.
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
