//! The kinds of warning, and the level that build options and pragmas give each.

use serde::Serialize;

use crate::diagnostic::Severity;

macro_rules! warnings {
    ($($kind:ident: $($name:literal)+,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Warning {
            $($kind,)*
        }

        /// For each kind, the names that may follow `-W`: clang's names for the warning and for its
        /// groups.
        const NAMES: &[&[&str]] = &[$(&[$($name),+],)*];
    };
}

warnings! {
    ConditionalTypeMismatch: "conditional-type-mismatch",
    Directive: "#warnings" "cpp",
    DiscardedQualifier: "incompatible-pointer-types-discards-qualifiers"
        "incompatible-pointer-types" "discarded-qualifiers",
    DivisionByZero: "division-by-zero" "div-by-zero",
    ExcessInitializers: "excess-initializers",
    Format: "format",
    GnuDesignator: "gnu-designator" "gnu",
    IgnoredPragma: "ignored-pragmas" "pragmas",
    ImplicitInt: "implicit-int" "implicit",
    IncompatiblePointer: "incompatible-pointer-types",
    LongLong: "long-long",
    MacroRedefined: "macro-redefined",
    MissingHeader: "missing-header",
    OldStyleDefinition: "deprecated-non-prototype" "old-style-definition",
    PointerIntegerCompare: "pointer-integer-compare",
    PointerSign: "pointer-sign",
    PragmaMessage: "#pragma-messages",
    UnicodeWhitespace: "unicode-whitespace",
    UnknownAttribute: "unknown-attributes" "attributes",
    UnknownPragma: "unknown-pragmas" "pragmas",
    UnusedValue: "unused-value" "unused",
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
struct WarningLevel {
    is_hidden: bool,
    /// Whether the warning is an error. `None` follows `-Werror`.
    is_error: Option<bool>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct WarningLevels {
    levels: [WarningLevel; NAMES.len()],
    all_are_hidden: bool,
    all_are_errors: bool,
}

impl Default for WarningLevels {
    fn default() -> Self {
        let mut levels = [WarningLevel::default(); NAMES.len()];
        // Portable source has pragmas for other compilers, and clang narrows a `long long` without
        // a warning. Host code includes headers that devices need not have. So `-Werror` alone
        // refuses none of these.
        for warning in [
            Warning::UnknownPragma,
            Warning::PragmaMessage,
            Warning::LongLong,
            Warning::MissingHeader,
        ] {
            levels[warning as usize].is_error = Some(false);
        }
        Self { levels, all_are_hidden: false, all_are_errors: false }
    }
}

impl WarningLevels {
    /// Returns the severity of a warning, or `None` if it is hidden.
    pub fn severity(&self, warning: Warning) -> Option<Severity> {
        let level = self.levels[warning as usize];
        if self.all_are_hidden || level.is_hidden {
            return None;
        }
        Some(if level.is_error.unwrap_or(self.all_are_errors) {
            Severity::Error
        } else {
            Severity::Warning
        })
    }

    pub fn hide_all(&mut self) {
        self.all_are_hidden = true;
    }

    /// Applies the text that follows `-W` in an option. Unknown warning names are ignored.
    pub fn apply_option(&mut self, text: &str) {
        match text {
            "error" => self.all_are_errors = true,
            "no-error" => self.all_are_errors = false,
            _ if let Some(name) = text.strip_prefix("error=") => {
                self.show_as(name, Severity::Error)
            }
            _ if let Some(name) = text.strip_prefix("no-error=") => {
                for level in self.named(name) {
                    level.is_error = Some(false);
                }
            }
            _ if let Some(name) = text.strip_prefix("no-") => self.hide(name),
            name => {
                for level in self.named(name) {
                    level.is_hidden = false;
                }
            }
        }
    }

    pub fn hide(&mut self, name: &str) {
        for level in self.named(name) {
            level.is_hidden = true;
        }
    }

    pub fn show_as(&mut self, name: &str, severity: Severity) {
        let shown = WarningLevel { is_hidden: false, is_error: Some(severity == Severity::Error) };
        for level in self.named(name) {
            *level = shown;
        }
    }

    fn named(&mut self, name: &str) -> impl Iterator<Item = &mut WarningLevel> {
        let all = self.levels.iter_mut().zip(NAMES);
        all.filter(move |(_, names)| name == "everything" || names.contains(&name))
            .map(|(level, _)| level)
    }
}

/// Returns whether an option such as `-Wformat` names a warning that Petrary gives.
pub fn is_known(option: &str) -> bool {
    option.strip_prefix("-W").is_some_and(|name| NAMES.iter().any(|names| names.contains(&name)))
}
