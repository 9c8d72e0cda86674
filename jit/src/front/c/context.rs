//! The state that all stages of one translation share: the sources, the symbols, the options and
//! the diagnostics.

use std::borrow::Cow;

use super::options::BuildOptions;
use super::source::{SourceSpan, Sources, lossy_text};
use super::symbol::{SymbolId, SymbolTable};
use super::token::Token;
use super::warning::{Warning, WarningLevels};
use crate::diagnostic::{Diagnostic, Severity};

/// How deeply statements, expressions, declarators, macro arguments and includes may nest.
pub const MAX_NESTING: u32 = 256;
const MAX_ERRORS: usize = 50;
const MAX_WARNINGS: usize = 100;

/// A marker for an error that is already among the diagnostics.
#[derive(Clone, Copy, Debug)]
pub struct Reported;

pub type Result<T> = std::result::Result<T, Reported>;

pub struct FrontContext {
    /// The options of the file that is being read.
    pub options: BuildOptions,
    /// The options of the linked files that were read before it.
    pub earlier_options: Vec<BuildOptions>,
    pub sources: Sources,
    pub symbols: SymbolTable,
    pub diagnostics: Vec<Diagnostic>,
    /// The warning levels of the options, as changed by the pragmas read so far.
    pub warning_levels: WarningLevels,
    /// The system headers that CUDA C included, and that were left out since none was found.
    pub skipped_headers: Vec<String>,
    /// Whether errors go unreported, as while C++ tries an overload that may not fit.
    pub is_muted: bool,
    errors: usize,
    warnings: usize,
    stopped: bool,
}

impl FrontContext {
    pub fn new(options: BuildOptions) -> Self {
        let sources = Sources::default();
        let symbols = SymbolTable::new();

        let warning_levels = options.warnings;
        Self {
            options,
            earlier_options: Vec::new(),
            sources,
            symbols,
            diagnostics: Vec::new(),
            warning_levels,
            skipped_headers: Vec::new(),
            is_muted: false,
            errors: 0,
            warnings: 0,
            stopped: false,
        }
    }

    pub fn options_of(&self, unit: usize) -> &BuildOptions {
        self.earlier_options.get(unit).unwrap_or(&self.options)
    }

    pub fn name(&self, symbol: SymbolId) -> Cow<'_, str> {
        lossy_text(self.symbols.text(symbol))
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Returns whether a fatal error has stopped the translation.
    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    #[cold]
    pub fn report(&mut self, span: SourceSpan, diagnostic: Diagnostic) -> Reported {
        if self.stopped || self.is_muted {
            return Reported;
        }
        self.errors += usize::from(diagnostic.severity == Severity::Error);
        if self.errors > MAX_ERRORS {
            self.stopped = true;
            self.diagnostics.push(Diagnostic::error(format!("stopping after {MAX_ERRORS} errors")));
        } else {
            self.diagnostics.push(diagnostic.at(Some(self.sources.locate(span))));
        }
        Reported
    }

    /// Reports an error that has no position in the source.
    pub fn report_unlocated(&mut self, diagnostic: Diagnostic) -> Reported {
        self.diagnostics.push(diagnostic);
        Reported
    }

    pub fn error(&mut self, span: SourceSpan, message: impl Into<String>) -> Reported {
        self.report(span, Diagnostic::error(message))
    }

    pub fn error_with_help(
        &mut self,
        span: SourceSpan,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Reported {
        self.report(span, Diagnostic::error(message).with_help(help))
    }

    /// Reports an error and stops the translation.
    pub fn fatal(&mut self, span: SourceSpan, message: impl Into<String>) -> Reported {
        self.is_muted = false;
        self.error(span, message);
        self.stopped = true;
        Reported
    }

    pub fn too_deep(&mut self, span: SourceSpan, what: &str) -> Reported {
        self.fatal(span, format!("{what} exceed the nesting limit of {MAX_NESTING} levels"))
    }

    /// Adds a note to the error just reported.
    pub fn note(&mut self, span: SourceSpan, message: impl Into<String>) -> Reported {
        self.report(span, Diagnostic { severity: Severity::Note, ..Diagnostic::error(message) })
    }

    /// Turns the diagnostics from the index `first` on into notes to the error before them.
    pub fn turn_into_notes(&mut self, first: usize) {
        for diagnostic in &mut self.diagnostics[first..] {
            self.errors -= usize::from(diagnostic.severity == Severity::Error && self.errors > 1);
            diagnostic.severity = Severity::Note;
        }
    }

    pub fn warn(&mut self, warning: Warning, span: SourceSpan, message: impl Into<String>) {
        let Some(severity) = self.warning_levels.severity(warning) else { return };
        self.warnings += 1;
        if severity == Severity::Error || self.warnings <= MAX_WARNINGS {
            self.report(span, Diagnostic { severity, ..Diagnostic::error(message) });
        }
    }

    /// Reports an error if a literal or stray character contains bytes that could not be decoded.
    pub fn require_decoded(&mut self, token: Token) -> Result<()> {
        if self.sources.has_undecodable_bytes
            && self.name(token.symbol).contains(char::REPLACEMENT_CHARACTER)
        {
            let help =
                "save the file as UTF-8, or write such a byte in a literal as an escape like \\xe9";
            return Err(self.error_with_help(
                token.span(),
                "this has bytes that are not valid UTF-8",
                help,
            ));
        }
        Ok(())
    }
}
