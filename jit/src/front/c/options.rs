//! Build options.

use std::path::PathBuf;

use petrary_target::fault::{CheckLevel, Checks};
use petrary_target::target::{CodeFormat, TargetSpec};
use serde::Serialize;

use super::cuda_options::CudaOptions;
use super::option_words::split;
use super::warning::WarningLevels;
use crate::diagnostic::Diagnostic;

/// The language of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Dialect {
    OpenCl,
    Cuda,
}

impl Dialect {
    /// Returns the dialect that the last `-x` in some build options asks for.
    pub fn in_options(text: &str) -> Option<Self> {
        Self::chosen_by(&split(text).ok()?)
    }

    fn chosen_by(words: &[String]) -> Option<Self> {
        (0..words.len()).rev().find_map(|index| match words[index].strip_prefix("-x")? {
            "" => Self::named(words.get(index + 1)?),
            joined => Self::named(joined),
        })
    }

    fn named(name: &str) -> Option<Self> {
        match name {
            "cl" => Some(Self::OpenCl),
            "cu" | "cuda" => Some(Self::Cuda),
            _ => None,
        }
    }
}

/// The parsed build options. Their serialised form is part of a cache key.
#[derive(Serialize)]
pub struct BuildOptions {
    pub dialect: Dialect,
    /// The instances of CUDA C's kernel templates to compile, such as `scale<float, 4>`.
    pub instances: Vec<String>,
    /// Whether CUDA C's functions and variables are the device's unless they say otherwise.
    pub defaults_to_device: bool,
    pub cuda: CudaOptions,
    /// The language version, as in `__OPENCL_C_VERSION__`: 120 for 1.2.
    pub version: u32,
    pub has_double: bool,
    pub has_long_atomics: bool,
    pub has_sequential_order: bool,
    /// Whether atomics can order shared virtual memory with the host.
    pub has_svm_atomics: bool,
    /// The `-D`, `-U` and `-include` options, as preprocessor directives.
    pub directives: String,
    /// The folders to search for includes. A cache key depends on the files found, and not on these
    /// paths.
    #[serde(skip)]
    pub include_folders: Vec<PathBuf>,
    pub warnings: WarningLevels,
    /// Whether `a * b + c` may be fused, until a pragma says otherwise.
    pub contracts: bool,
    pub single_precision_constants: bool,
    pub uniform_groups: bool,
    pub debug: bool,
    pub finite_math: bool,
    pub fast_relaxed_math: bool,
    /// Whether `float` division and maths functions need only meet the relaxed accuracy bounds.
    pub unsafe_math: bool,
    /// Whether `float` division and `sqrt` must be correctly rounded.
    pub exact_division: bool,
    pub checks: Checks,
}

/// Options that are accepted and ignored: they permit something that Petrary need not do, ask for
/// what it always does, or tune another compiler.
const WITHOUT_EFFECT: &[&str] = &[
    "-O",
    "-Ofast",
    "-Og",
    "-Os",
    "-Oz",
    "-cl-auto-vectorize-disable",
    "-cl-auto-vectorize-enable",
    "-cl-denorms-are-zero",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeroes",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-opt-disable",
    "-cl-strict-aliasing",
    "-finclude-default-header",
    "-finline-functions",
    "-fno-builtin",
    "-fno-caret-diagnostics",
    "-fno-inline",
    "-fno-math-errno",
    "-fno-signed-zeros",
    "-fno-slp-vectorize",
    "-fno-strict-aliasing",
    "-fno-unroll-loops",
    "-fno-vectorize",
    "-fstrict-aliasing",
    "-funroll-loops",
    "-g0",
    "-legacy",
    "-m64",
    "-mcumode",
    "-mno-cumode",
    "-mno-wavefrontsize64",
    "-mwavefrontsize64",
    "-pedantic",
    "-profiling",
];

/// The prefixes of vendors' own options, which are ignored. They control registers, caches and
/// listings, and change no result.
const VENDORS_PREFIXES: &[&str] = &[
    "-cl-amd-",
    "-cl-arm-",
    "-cl-intel-",
    "-cl-nv-",
    "-cl-qcom-",
    "-fbin-",
    "-ferror-limit=",
    "-fno-bin-",
    "-nv-",
    "-qcom-",
    "-save-temps",
    "-ze-",
];

impl BuildOptions {
    fn new(target: &TargetSpec) -> Self {
        Self {
            dialect: Dialect::OpenCl,
            instances: Vec::new(),
            defaults_to_device: false,
            cuda: CudaOptions::default(),
            version: 120,
            has_double: target.f64,
            has_long_atomics: target.atomics64.global && target.atomics64.local,
            has_sequential_order: matches!(
                target.format,
                CodeFormat::Cpu(_) | CodeFormat::Ptx { .. }
            ),
            has_svm_atomics: target.has_host_addresses(),
            directives: String::new(),
            include_folders: Vec::new(),
            warnings: WarningLevels::default(),
            contracts: true,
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

    pub fn parse(text: &str, target: &TargetSpec) -> Result<Self, Diagnostic> {
        let mut options = Self::new(target);
        // As in clang, the `-include` files follow all defines.
        let mut included_files = Vec::new();
        // The `-isystem` folders are searched after those of `-I`.
        let mut system_folders = Vec::new();
        let words = split(text)?;
        if Dialect::chosen_by(&words) == Some(Dialect::Cuda) {
            options.dialect = Dialect::Cuda;
            options.version = 200;
            options.uniform_groups = true;
            options.exact_division = true;
        }
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            if options.is_cuda()
                && options.apply_cuda_option(&word, &mut words, &mut included_files)?
            {
                continue;
            }
            match word.as_str() {
                "-w" => options.warnings.hide_all(),
                _ if let Some(text) =
                    word.strip_prefix("-W").filter(|text| !text.contains(',')) =>
                {
                    options.warnings.apply_option(text);
                }
                "-ffp-contract=off" => options.contracts = false,
                "-ffp-contract=on" | "-ffp-contract=fast" => options.contracts = true,
                "-cl-single-precision-constant" => options.single_precision_constants = true,
                "-cl-uniform-work-group-size" => options.uniform_groups = true,
                "-cl-fp32-correctly-rounded-divide-sqrt" => options.exact_division = true,
                "-g" | "-g1" | "-g2" | "-g3" | "-gline-tables-only" => options.debug = true,
                "-cl-finite-math-only" => options.finite_math = true,
                "-cl-unsafe-math-optimizations" => options.unsafe_math = true,
                "-cl-fast-relaxed-math" | "-ffast-math" => {
                    options.fast_relaxed_math = true;
                    options.finite_math = true;
                    options.unsafe_math = true;
                }
                "-check" => options.checks.level = options.checks.level.max(CheckLevel::Accesses),
                "-check=races" => options.checks.level = CheckLevel::Races,
                _ if let Some(seconds) = word.strip_prefix("-time-limit=") => {
                    let refusal = || {
                        Diagnostic::error(format!("`{word}` needs a number of seconds above zero"))
                    };
                    options.checks.time_limit_ms =
                        Some(Checks::parse_time_limit(seconds).ok_or_else(refusal)?);
                }
                _ if WITHOUT_EFFECT.contains(&word.as_str()) => {}
                _ if word.strip_prefix("-O").is_some_and(|level| level.parse::<u8>().is_ok()) => {}
                // The next word is an option of clang's own, and is read like any other.
                "-Xclang" if words.peek().is_some() => {}
                _ if VENDORS_PREFIXES.iter().any(|prefix| word.starts_with(prefix)) => {
                    // Skip the option's value, as in `-cl-nv-maxrregcount 64` and
                    // `-cl-nv-arch sm_50`.
                    words.next_if(|next| !next.starts_with('-'));
                }
                "-mllvm" if words.peek().is_some() => {
                    words.next();
                }
                "-x" if words.peek().is_some_and(|name| Dialect::named(name).is_some()) => {
                    words.next();
                }
                _ if word.strip_prefix("-x").and_then(Dialect::named).is_some() => {}
                "-isystem" if let Some(folder) = words.peek() => {
                    system_folders.push(folder.into());
                    words.next();
                }
                "-include" if words.peek().is_some() => included_files.extend(words.next()),
                _ if options.is_cuda() && word.starts_with("-cl-std=") => {
                    return Err(Diagnostic::error(format!("`{word}` does not apply to CUDA C"))
                        .with_help("remove it, or add `-x cl` if the source is OpenCL C"));
                }
                _ if let Some(version) =
                    word.strip_prefix("-cl-std=").or(word.strip_prefix("-std=")) =>
                {
                    options.version = parse_language_version(version)?;
                }
                _ if let Some((flag @ ("-D" | "-U" | "-I"), joined)) = word.split_at_checked(2) => {
                    let value =
                        if joined.is_empty() { words.next() } else { Some(joined.to_owned()) };
                    let missing =
                        || Diagnostic::error(format!("the build option `{flag}` needs a value"));
                    options.add(flag, &value.ok_or_else(missing)?);
                }
                _ => {
                    let help = if options.is_cuda() {
                        "the options are NVRTC's (such as -D, -I, -std, -arch, --use_fast_math \
                         and --fmad), -check, -check=races and -time-limit=SECONDS"
                    } else {
                        "the options are OpenCL's (-D, -U, -I, -w, -W..., -g and those that \
                         start with -cl-), -check, -check=races and -time-limit=SECONDS"
                    };
                    return Err(
                        Diagnostic::error(format!("unknown build option `{word}`")).with_help(help)
                    );
                }
            }
        }
        for file in included_files {
            options.directives += &format!("#include \"{file}\"\n");
        }
        options.include_folders.append(&mut system_folders);
        Ok(options)
    }

    pub fn is_cuda(&self) -> bool {
        self.dialect == Dialect::Cuda
    }

    /// Returns whether the language has the generic address space, blocks and the other additions
    /// of OpenCL C 2.0.
    pub fn is_version_2(&self) -> bool {
        self.version >= 200
    }

    /// Applies a `-D`, `-U` or `-I` option.
    pub(super) fn add(&mut self, flag: &str, value: &str) {
        if flag == "-I" {
            return self.include_folders.push(value.into());
        }
        let value = value.replace(['\n', '\r'], " ");
        let (name, body) = value.split_once('=').unwrap_or((&value, "1"));
        // The comment keeps a final backslash from joining two lines.
        self.directives += &if flag == "-D" {
            format!("#define {name} {body} //\n")
        } else {
            format!("#undef {name}\n")
        };
    }
}

fn parse_language_version(name: &str) -> Result<u32, Diagnostic> {
    match name.to_ascii_uppercase().as_str() {
        "CL" | "CL1.0" => Ok(100),
        "CL1.1" => Ok(110),
        "CL1.2" => Ok(120),
        "CL2.0" => Ok(200),
        "CL3.0" => Ok(300),
        "CL3.1" => Ok(310),
        _ => Err(Diagnostic::error(format!("unknown language version in `-cl-std={name}`"))
            .with_help("the versions are CL1.0, CL1.1, CL1.2, CL2.0, CL3.0 and CL3.1")),
    }
}
