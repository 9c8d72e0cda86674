//! The peers' compilers, and their saved output for machines that lack them.

use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null;
use std::sync::LazyLock;

use crate::Result;
use crate::library::{self, functions};
use crate::workloads::{SMALLEST, WORKLOADS, Workload};

/// The oldest GPUs that NVRTC 13 compiles for. Drivers take their PTX for all later ones.
const SAVED_SM: u32 = 75;

functions!(Api {
    nvrtcVersion(major: *mut i32, minor: *mut i32);
    nvrtcCreateProgram(program: *mut usize, source: *const c_char, name: *const c_char,
        headers: i32, texts: *const *const c_char, names: *const *const c_char);
    nvrtcCompileProgram(program: usize, count: i32, options: *const *const c_char);
    nvrtcGetPTXSize(program: usize, bytes: *mut usize);
    nvrtcGetPTX(program: usize, text: *mut u8);
    nvrtcGetProgramLogSize(program: usize, bytes: *mut usize);
    nvrtcGetProgramLog(program: usize, text: *mut u8);
    nvrtcDestroyProgram(program: *mut usize);
});

pub struct Nvrtc {
    api: Api,
    pub version: String,
    /// Whether this version caches compiled code through the driver, unless it is told not to.
    has_cache: bool,
}

/// Returns the path of NVRTC, from the variable that the tests also use.
fn nvrtc_path() -> Option<PathBuf> {
    std::env::var_os("PETRARY_TEST_NVRTC").map(PathBuf::from)
}

impl Nvrtc {
    pub fn get() -> Result<&'static Self> {
        static NVRTC: LazyLock<std::result::Result<Nvrtc, String>> =
            LazyLock::new(|| Nvrtc::open().map_err(|error| error.to_string()));
        Ok(NVRTC.as_ref().map_err(Clone::clone)?)
    }

    fn open() -> Result<Self> {
        // NVRTC opens its built-ins by name alone, which finds them only if they are loaded or on
        // the library path.
        let beside = nvrtc_path()
            .and_then(|path| path.parent()?.read_dir().ok())
            .into_iter()
            .flatten()
            .flatten();
        for entry in beside
            .filter(|entry| entry.file_name().to_string_lossy().starts_with("libnvrtc-builtins.so"))
        {
            library::open(&[entry.path()])?;
        }
        let names = [
            "libnvrtc.so",
            "libnvrtc.so.13",
            "libnvrtc.so.12",
            "nvrtc64_130_0.dll",
            "nvrtc64_120_0.dll",
        ];
        let api = Api::find(library::open(&Vec::from_iter(
            nvrtc_path().into_iter().chain(names.map(PathBuf::from)),
        ))?)?;
        let mut major = 0;
        let mut minor = 0;
        // SAFETY: the call writes two integers.
        unsafe { api.nvrtcVersion(&mut major, &mut minor) }?;
        Ok(Self { api, version: format!("{major}.{minor}"), has_cache: (major, minor) >= (12, 9) })
    }

    pub fn ptx(&self, source: &str, kernel: &str, sm: u32) -> Result<String> {
        let api = &self.api;
        let source = CString::new(source)?;
        let architecture = CString::new(format!("-arch=compute_{sm}"))?;
        let name = CString::new(format!("-DNAME={kernel}"))?;
        // Functions then need no `__device__`, so that OpenCL C's can be shared.
        let on_device = c"-default-device".as_ptr();
        let options = [architecture.as_ptr(), name.as_ptr(), on_device, c"--no-cache".as_ptr()];
        let count = 3 + i32::from(self.has_cache);
        let mut program = 0;
        let mut bytes = 0;
        // SAFETY: the strings outlive the calls, and each output buffer has the size that NVRTC
        // asked for.
        unsafe {
            api.nvrtcCreateProgram(&mut program, source.as_ptr(), null(), 0, null(), null())?;
            let is_done = api.nvrtcCompileProgram(program, count, options.as_ptr()).is_ok();
            (if is_done { Api::nvrtcGetPTXSize } else { Api::nvrtcGetProgramLogSize })(
                api, program, &mut bytes,
            )?;
            let mut text = vec![0; bytes];
            (if is_done { Api::nvrtcGetPTX } else { Api::nvrtcGetProgramLog })(
                api,
                program,
                text.as_mut_ptr(),
            )?;
            api.nvrtcDestroyProgram(&mut program)?;
            let text = CStr::from_bytes_until_nul(&text)?.to_str()?;
            if is_done { Ok(text.into()) } else { Err(text.into()) }
        }
    }
}

/// Returns a command for a program of the CUDA toolkit: the one beside NVRTC, or else the one on
/// the `PATH`.
pub fn cuda_tool(name: &str) -> Command {
    let beside =
        nvrtc_path().and_then(|path| Some(path.parent()?.with_file_name("bin").join(name)));
    Command::new(beside.filter(|path| path.exists()).unwrap_or_else(|| name.into()))
}

/// Runs the command and returns its standard output followed by its standard error.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output =
        command.output().map_err(|error| format!("{program} cannot be started: {error}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(format!("{program} failed: {text}").into()) }
}

pub fn compile_glsl(source: &str) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("kernel.comp"), source)?;
    let arguments = ["--target-env", "vulkan1.2", "-o", "kernel.spv", "kernel.comp"];
    output_of(Command::new("glslangValidator").args(arguments).current_dir(&folder))?;
    Ok(std::fs::read(folder.path().join("kernel.spv"))?)
}

pub fn spirv(workload: &Workload, glsl: &str) -> Result<Vec<u8>> {
    saved(workload, "spv").map_or_else(|| compile_glsl(glsl), Ok)
}

/// Reads a file that [`save`] wrote to the folder `peer-code` beside this program. The kernel in it
/// is called `NAME`.
pub fn saved(workload: &Workload, extension: &str) -> Option<Vec<u8>> {
    let folder = std::env::current_exe().ok()?.with_file_name("peer-code");
    std::fs::read(folder.join(workload.name).with_extension(extension)).ok()
}

/// Compiles every workload with the peers' compilers that are installed, and saves the code.
pub fn save(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    let ports = || {
        WORKLOADS
            .iter()
            .chain([&SMALLEST])
            .filter_map(|workload| Some((workload.name, workload.ports?)))
    };
    let write = |name: &str, extension, code: Result<Vec<u8>>| -> Result<()> {
        Ok(std::fs::write(folder.join(name).with_extension(extension), code?)?)
    };
    let ptx = |source| Ok(Nvrtc::get()?.ptx(source, "NAME", SAVED_SM)?.into_bytes());
    let outcomes = [
        ports().try_for_each(|(name, ports)| write(name, "ptx", ptx(ports.cuda))),
        ports().try_for_each(|(name, ports)| write(name, "spv", compile_glsl(ports.glsl))),
    ];
    for reason in outcomes.into_iter().filter_map(Result::err) {
        println!("skipped: {reason}");
    }
    Ok(())
}
