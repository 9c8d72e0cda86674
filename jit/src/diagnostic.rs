//! Errors and warnings about users' kernels.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Severity {
    Error,
    Warning,
    /// Adds information to the previous diagnostic.
    Note,
}

/// A place in a source file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// The text of the line, if the source is available.
    pub excerpt: Option<String>,
    /// How many characters to underline.
    pub width: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub location: Option<Location>,
    /// Advice on how to fix the problem.
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), location: None, help: None }
    }

    #[must_use]
    pub fn at(self, location: Option<Location>) -> Self {
        Self { location, ..self }
    }

    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        };
        write!(f, "{severity}: {}", Printable(&self.message))?;
        let margin = " "
            .repeat(self.location.as_ref().map_or(1, |location| location.line.to_string().len()));
        if let Some(location @ Location { file, line, column, .. }) = &self.location {
            write!(f, "\n{margin}--> {}:{line}:{column}", Printable(file))?;
            if let Some((text, marks)) = location.underlined() {
                write!(f, "\n{margin} |\n{line} | {}\n{margin} | {marks}", Printable(&text))?;
            }
        }
        match &self.help {
            Some(help) => write!(f, "\n{margin} = help: {}", Printable(help)),
            None => Ok(()),
        }
    }
}

impl Location {
    /// Returns the part of the excerpt around the column, and the line of carets that goes under
    /// it.
    fn underlined(&self) -> Option<(String, String)> {
        const BEFORE: usize = 100;
        const AFTER: usize = 60;
        let column = (self.column as usize).saturating_sub(1);
        let skipped = if column > BEFORE { column - AFTER } else { 0 };
        let mut characters = self.excerpt.as_ref()?.chars().skip(skipped);
        let mut take =
            |count| characters.by_ref().take(count).collect::<String>().replace('\t', "    ");
        let before = format!("{}{}", if skipped > 0 { "..." } else { "" }, take(column - skipped));
        let marked = take((self.width as usize).min(AFTER));
        let after = take(AFTER);
        let rest = if characters.next().is_some() { "..." } else { "" };
        let marks = " ".repeat(before.width()) + &"^".repeat(marked.width().max(1));
        Some((format!("{before}{marked}{after}{rest}"), marks))
    }
}

/// Displays users' text with terminal control characters replaced.
struct Printable<'a>(&'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"))
    }
}
