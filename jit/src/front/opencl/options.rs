//! OpenCL build options.

use std::path::PathBuf;

use serde::Serialize;

use crate::checks::{Checks, Level};
use crate::diagnostic::Diagnostic;
use crate::target::{Format, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Warnings {
    Shown,
    Hidden,
    AreErrors,
}

/// Serialised, they are part of a cache key.
#[derive(Serialize)]
pub struct Options {
    /// As `__OPENCL_C_VERSION__` has it: 120 for 1.2.
    pub version: u32,
    pub has_double: bool,
    pub has_long_atomics: bool,
    pub has_sequential_order: bool,
    /// `-D` and `-U`, as lines of source.
    pub directives: String,
    /// What is found in them matters to a key, and not where they are.
    #[serde(skip)]
    pub include_folders: Vec<PathBuf>,
    pub warnings: Warnings,
    pub single_precision_constants: bool,
    pub uniform_groups: bool,
    pub debug: bool,
    pub finite_math: bool,
    pub fast_relaxed_math: bool,
    /// Whether `float` division and functions have only the relaxed bounds.
    pub unsafe_math: bool,
    /// Whether `float` division and `sqrt` must be correctly rounded.
    pub exact_division: bool,
    pub checks: Checks,
}

/// Options that allow what we need not do, or ask for what we always do.
const WITHOUT_EFFECT: &[&str] = &[
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-Wall",
    "-Wextra",
    "-cl-denorms-are-zero",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-opt-disable",
    "-cl-strict-aliasing",
];

impl Options {
    fn new(target: &Target) -> Self {
        Self {
            version: 120,
            has_double: target.f64,
            has_long_atomics: target.atomics64.global && target.atomics64.local,
            has_sequential_order: matches!(target.format, Format::Cpu(_) | Format::Ptx { .. }),
            directives: String::new(),
            include_folders: Vec::new(),
            warnings: Warnings::Shown,
            single_precision_constants: false,
            uniform_groups: false,
            debug: false,
            finite_math: false,
            fast_relaxed_math: false,
            unsafe_math: false,
            exact_division: false,
            checks: Checks::default(),
        }
    }

    pub fn parse(text: &str, target: &Target) -> Result<Self, Diagnostic> {
        let mut options = Self::new(target);
        let mut words = split(text)?.into_iter();
        while let Some(word) = words.next() {
            match word.as_str() {
                "-w" => options.warnings = Warnings::Hidden,
                "-Werror" if options.warnings == Warnings::Hidden => {}
                "-Werror" => options.warnings = Warnings::AreErrors,
                "-cl-single-precision-constant" => options.single_precision_constants = true,
                "-cl-uniform-work-group-size" => options.uniform_groups = true,
                "-cl-fp32-correctly-rounded-divide-sqrt" => options.exact_division = true,
                "-g" => options.debug = true,
                "-cl-finite-math-only" => options.finite_math = true,
                "-cl-unsafe-math-optimizations" => options.unsafe_math = true,
                "-cl-fast-relaxed-math" => {
                    (options.fast_relaxed_math, options.finite_math, options.unsafe_math) = (true, true, true);
                }
                "-check" => options.checks.level = options.checks.level.max(Level::Accesses),
                "-check=races" => options.checks.level = Level::Races,
                _ if let Some(seconds) = word.strip_prefix("-time-limit=") => {
                    let refusal = || Diagnostic::error(format!("`{word}` needs a number of seconds above zero"));
                    options.checks.time_limit_ms = Some(Checks::parse_time_limit(seconds).ok_or_else(refusal)?);
                }
                _ if WITHOUT_EFFECT.contains(&word.as_str()) => {}
                _ if let Some(version) = word.strip_prefix("-cl-std=") => options.version = language(version)?,
                _ if let Some((flag @ ("-D" | "-U" | "-I"), joined)) = word.split_at_checked(2) => {
                    let value = if joined.is_empty() { words.next() } else { Some(joined.to_owned()) };
                    let missing = || Diagnostic::error(format!("the build option `{flag}` needs a value"));
                    options.add(flag, &value.ok_or_else(missing)?);
                }
                _ => {
                    let help = "the options are OpenCL's (-D, -U, -I, -w, -Werror, -g and those that start with -cl-), \
                        -check, -check=races and -time-limit=SECONDS";
                    return Err(Diagnostic::error(format!("unknown build option `{word}`")).with_help(help));
                }
            }
        }
        Ok(options)
    }

    /// Whether the language has the generic address space, blocks and the other additions of OpenCL C 2.0.
    pub fn is_version_2(&self) -> bool {
        self.version >= 200
    }

    fn add(&mut self, flag: &str, value: &str) {
        if flag == "-I" {
            return self.include_folders.push(value.into());
        }
        let value = value.replace(['\n', '\r'], " ");
        let (name, body) = value.split_once('=').unwrap_or((&value, "1"));
        // The comment keeps a final backslash from joining two lines.
        self.directives +=
            &if flag == "-D" { format!("#define {name} {body} //\n") } else { format!("#undef {name}\n") };
    }
}

fn language(name: &str) -> Result<u32, Diagnostic> {
    match name.to_ascii_uppercase().as_str() {
        "CL" | "CL1.0" => Ok(100),
        "CL1.1" => Ok(110),
        "CL1.2" => Ok(120),
        "CL2.0" => Ok(200),
        "CL3.0" => Ok(300),
        _ => Err(Diagnostic::error(format!("unknown language version in `-cl-std={name}`"))
            .with_help("the versions are CL1.0, CL1.1, CL1.2, CL2.0 and CL3.0")),
    }
}

/// Splits at spaces outside quotes. A backslash escapes only a quote or a space, so that Windows paths survive.
fn split(text: &str) -> Result<Vec<String>, Diagnostic> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = text.trim_end_matches('\0').chars().peekable();
    while let Some(character) = characters.next() {
        let is_escapable = |&next: &char| next == '"' || quote.is_none() && matches!(next, '\'' | ' ');
        match character {
            '\\' if quote != Some('\'')
                && let Some(escaped) = characters.next_if(is_escapable) =>
            {
                word.get_or_insert_default().push(escaped);
            }
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && character.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    if let Some(quote) = quote {
        return Err(Diagnostic::error(format!("the build options open a quote ({quote}) and never close it")));
    }
    words.extend(word);
    Ok(words)
}
