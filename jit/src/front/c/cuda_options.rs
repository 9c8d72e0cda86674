//! The options of NVRTC and `nvcc`, which a source in CUDA C takes beside OpenCL's.

use std::iter::Peekable;
use std::vec::IntoIter;

use serde::Serialize;

use super::options::BuildOptions;
use crate::diagnostic::Diagnostic;

/// The settings that only CUDA C has.
#[derive(Serialize)]
pub struct CudaOptions {
    /// The value of `__CUDA_ARCH__`. It does not follow the device, so that all devices compile the
    /// same code.
    pub architecture: u32,
    /// The value of `__cplusplus`.
    pub standard: u32,
    /// The one kernel to compile, if the others are not wanted.
    pub only_kernel: Option<String>,
    precise_division: bool,
    precise_root: bool,
}

impl Default for CudaOptions {
    fn default() -> Self {
        Self {
            architecture: 750,
            standard: 201703,
            only_kernel: None,
            precise_division: true,
            precise_root: true,
        }
    }
}

/// Options that take no value, and that change no result. Their dashes are left out.
const IGNORED_FLAGS: &[&str] = &[
    "allow-unsupported-compiler",
    "c",
    "compile",
    "device-c",
    "dc",
    "device-w",
    "dw",
    "device-int128",
    "display-error-number",
    "dlink-time-opt",
    "dlto",
    "expt-extended-lambda",
    "expt-relaxed-constexpr",
    "extended-lambda",
    "extensible-whole-program",
    "ewp",
    "extra-device-vectorization",
    "forward-unknown-to-host-compiler",
    "minimal",
    "no-cache",
    "no-display-error-number",
    "no-source-include",
    "ptx",
    "cubin",
    "resource-usage",
    "res-usage",
    "restrict",
    "source-in-ptx",
    "src-in-ptx",
];

/// Options that take a value, and that change no result or only permit a change.
const IGNORED_SETTINGS: &[&str] = &[
    "builtin-initializer-list",
    "builtin-move-forward",
    "ccbin",
    "code",
    "compiler-bindir",
    "compiler-options",
    "cudart",
    "default-stream",
    "diag-error",
    "diag-suppress",
    "diag-warn",
    "dopt",
    "ftz",
    "gpu-code",
    "linker-options",
    "machine",
    "maxrregcount",
    "Ofast-compile",
    "Ofc",
    "optimize",
    "ptxas-options",
    "rdc",
    "relocatable-device-code",
    "split-compile",
    "threads",
    "Xcompiler",
    "Xcudafe",
    "Xlinker",
    "Xptxas",
];

impl BuildOptions {
    /// Applies `word` if it is an option of CUDA's compilers, and returns whether it is. Such an
    /// option has one dash or two, and its value follows `=` or is the next of `words`.
    pub(super) fn apply_cuda_option(
        &mut self,
        word: &str,
        words: &mut Peekable<IntoIter<String>>,
        included_files: &mut Vec<String>,
    ) -> Result<bool, Diagnostic> {
        let Some(option) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            return Ok(false);
        };
        let (name, joined) = match option.split_once('=') {
            Some((name, value)) => (name, Some(value.to_owned())),
            None => (option, None),
        };
        let value = || {
            let missing = || Diagnostic::error(format!("the build option `{word}` needs a value"));
            joined.or_else(|| words.next()).ok_or_else(missing)
        };
        match name {
            "use_fast_math" => {
                self.unsafe_math = true;
                self.cuda.precise_division = false;
                self.cuda.precise_root = false;
            }
            "fmad" => self.contracts = parse_switch(name, &value()?)?,
            "prec-div" => self.cuda.precise_division = parse_switch(name, &value()?)?,
            "prec-sqrt" => self.cuda.precise_root = parse_switch(name, &value()?)?,
            "std" => self.cuda.standard = parse_standard(&value()?)?,
            "arch" | "gpu-architecture" => self.cuda.architecture = parse_architecture(&value()?)?,
            "gencode" | "generate-code" => {
                let value = value()?;
                let named = value.split(',').find_map(|part| part.strip_prefix("arch="));
                self.cuda.architecture = parse_architecture(named.unwrap_or(&value))?;
            }
            "default-device" | "device-as-default-execution-space" => {
                self.defaults_to_device = true;
            }
            "lineinfo" | "generate-line-info" | "G" | "device-debug" => self.debug = true,
            "disable-warnings" => self.warnings.hide_all(),
            "define-macro" => self.add("-D", &value()?),
            "undefine-macro" => self.add("-U", &value()?),
            "include-path" => self.add("-I", &value()?),
            "pre-include" | "include" => included_files.push(value()?),
            "instantiate" => self.instances.push(value()?),
            "instantiate-only" => {
                self.instances = vec![value()?];
                self.cuda.only_kernel = self.instances.first().cloned();
            }
            _ if IGNORED_FLAGS.contains(&name) => {}
            _ if IGNORED_SETTINGS.contains(&name) => drop(value()?),
            _ => return Ok(false),
        }
        if matches!(name, "use_fast_math" | "prec-div" | "prec-sqrt") {
            // One setting of the IR covers both operations, so both must be allowed to be loose.
            self.exact_division = self.cuda.precise_division || self.cuda.precise_root;
        }
        Ok(true)
    }
}

fn parse_switch(name: &str, value: &str) -> Result<bool, Diagnostic> {
    match value {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(Diagnostic::error(format!("`--{name}` takes `true` or `false`, not `{value}`"))),
    }
}

fn parse_standard(name: &str) -> Result<u32, Diagnostic> {
    match name.strip_prefix("c++").or(name.strip_prefix("gnu++")) {
        Some("98" | "03") => Ok(199711),
        Some("0x" | "11") => Ok(201103),
        Some("14") => Ok(201402),
        Some("17") => Ok(201703),
        Some("20") => Ok(202002),
        _ => Err(Diagnostic::error(format!("unknown language version in `-std={name}`"))
            .with_help("CUDA C's versions are c++03, c++11, c++14, c++17 and c++20")),
    }
}

/// Returns the value of `__CUDA_ARCH__` for a name such as `sm_90a`.
fn parse_architecture(name: &str) -> Result<u32, Diagnostic> {
    if matches!(name, "native" | "all" | "all-major") {
        return Ok(CudaOptions::default().architecture);
    }
    let digits = name.strip_prefix("sm_").or(name.strip_prefix("compute_"));
    match digits.map(|digits| digits.trim_end_matches(['a', 'f']).parse::<u8>()) {
        Some(Ok(number @ 10..)) => Ok(u32::from(number) * 10),
        _ => Err(Diagnostic::error(format!("unknown architecture `{name}`"))
            .with_help("name one as in sm_80 or compute_80; it only sets `__CUDA_ARCH__`")),
    }
}
