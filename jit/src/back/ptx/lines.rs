//! `.file` and `.loc`, by which NVIDIA's profilers show the source beside its instructions.

use std::fmt::Write;

use crate::ir::{Module, Pos};

/// Files count from 1. PTX is ASCII, and `ptxas` knows no escapes in its strings.
pub fn write_files(out: &mut String, module: &Module) {
    for (number, name) in (1..).zip(module.files.iter().filter(|_| module.keeps_lines)) {
        _ = writeln!(
            out,
            ".file {number} \"{}\"",
            name.replace(|c| !(' '..='~').contains(&c) || c == '"', "?")
        );
    }
}

/// Writes a position before the first statement that has it.
pub struct Lines {
    /// None, if no position is to be written.
    files: usize,
    wanted: Pos,
    written: Pos,
}

impl Lines {
    pub fn new(module: &Module) -> Self {
        let files = if module.keeps_lines { module.files.len() } else { 0 };
        Self { files, wanted: Pos::default(), written: Pos::default() }
    }

    /// What has no position of its own keeps the last.
    pub fn move_to(&mut self, pos: Pos) {
        if pos.line != 0 && (pos.file as usize) < self.files {
            self.wanted = pos;
        }
    }

    pub fn write(&mut self, code: &mut String) {
        if std::mem::replace(&mut self.written, self.wanted) != self.wanted {
            let Pos { file, line, column } = self.wanted;
            _ = writeln!(code, "\t.loc {} {line} {column}", file + 1);
        }
    }
}
