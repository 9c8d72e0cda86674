//! Writes `.file` and `.loc`, with which NVIDIA's profilers show the source beside its
//! instructions.

use std::fmt::Write;

use crate::ir::{Module, Pos};

/// Writes the `.file` directives, numbered from 1. PTX is ASCII, and `ptxas` has no escapes in its
/// strings.
pub fn write_files(out: &mut String, module: &Module) {
    if !module.keeps_lines {
        return;
    }
    for (number, name) in (1..).zip(&module.files) {
        _ = writeln!(
            out,
            ".file {number} \"{}\"",
            name.replace(|c| !(' '..='~').contains(&c) || c == '"', "?")
        );
    }
}

/// Writes a position before the first statement that has it.
pub struct LineDirectives {
    /// The number of files, or zero if no positions are written.
    files: usize,
    wanted: Pos,
    written: Pos,
}

impl LineDirectives {
    pub fn new(module: &Module) -> Self {
        let files = if module.keeps_lines { module.files.len() } else { 0 };
        Self { files, wanted: Pos::default(), written: Pos::default() }
    }

    /// Sets the position of the next statement. Code without a position keeps the previous one.
    pub fn move_to(&mut self, pos: Pos) {
        if pos.line != 0 && (pos.file as usize) < self.files {
            self.wanted = pos;
        }
    }

    pub fn write(&mut self, code: &mut String) {
        if self.written != self.wanted {
            self.written = self.wanted;
            let Pos { file, line, column } = self.wanted;
            _ = writeln!(code, "\t.loc {} {line} {column}", file + 1);
        }
    }
}
