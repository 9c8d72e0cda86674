//! `petrary compile`: compiles a source for a target, with no device.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use petrary::Target;

use crate::log::PassLog;
use crate::output::{self, CommandError};
use crate::{SourceFlags, overwrite};

#[derive(clap::Args)]
pub struct CompileCommand {
    /// OpenCL C, CUDA C in a .cu file, or the text form of the IR
    file: PathBuf,
    /// ir, ptx:sm_90 and the like, spirv, wgsl or opencl-c
    #[arg(long)]
    target: Target,
    /// Only this kernel, or this instance of a template, as in 'scale<float, 4>' [default: all]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    #[command(flatten)]
    build: SourceFlags,
    /// What to write
    #[arg(long, value_name = "WHAT", default_value = "code")]
    emit: Emit,
    /// Where to write it [default: standard output]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    #[arg(skip)]
    passes: PassLog,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Emit {
    /// The target's code
    Code,
    /// The IR after each pass that changes it
    Passes,
    /// Each kernel's memory, arguments and size of code
    Resources,
}

impl CompileCommand {
    /// Returns the collector that must listen to the compiler, if the passes are wanted.
    pub fn passes(&self) -> Option<PassLog> {
        (self.emit == Emit::Passes).then(|| self.passes.clone())
    }

    pub fn run(self) -> Result<(), CommandError> {
        let source = self.build.source(&self.file)?;
        let kernel = self.kernel.as_deref();
        overwrite::check(self.output_file().as_slice(), &self.file, || {
            source.included_files(&self.target)
        })?;
        let compilation = match self.emit {
            Emit::Code | Emit::Passes => source.compile(&self.target, kernel),
            Emit::Resources => source.resources(&self.target, kernel),
        };
        // The IR after each pass is printed even if compiling failed, since it may explain the
        // error.
        let passes = self.passes.take();
        if !passes.is_empty() {
            self.write(passes.as_bytes())?;
        }
        let compilation = compilation?;
        output::note(&compilation.warnings);
        if self.emit == Emit::Passes { Ok(()) } else { self.write(&compilation.code) }
    }

    fn output_file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| path.as_os_str() != "-")
    }

    fn write(&self, bytes: &[u8]) -> Result<(), CommandError> {
        match self.output_file() {
            Some(path) => output::save(path, bytes),
            None if self.emit == Emit::Code
                && !self.target.is_text()
                && std::io::stdout().is_terminal() =>
            {
                Err(CommandError::new("this target's code is not text: name a file with -o"))
            }
            None => output::print(bytes),
        }
    }
}
