//! `petrary compile`

use std::io::IsTerminal;
use std::path::PathBuf;

use petrary::Target;

use crate::BuildOptions;
use crate::output::{self, Refusal};

#[derive(clap::Args)]
pub struct Compile {
    /// OpenCL C, or the text form of the IR
    file: PathBuf,
    /// ir, ptx:sm_90 and the like, spirv, wgsl or opencl-c
    #[arg(long)]
    target: Target,
    /// Only this kernel [default: all]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    #[command(flatten)]
    build: BuildOptions,
    /// Where to write the code [default: standard output]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Compile {
    pub fn run(self) -> Result<(), Refusal> {
        let compilation = self.build.source(&self.file)?.compile(&self.target, self.kernel.as_deref())?;
        output::note(&compilation.warnings);
        match self.output.filter(|path| path.as_os_str() != "-") {
            Some(path) => output::save(&path, &compilation.code),
            None if !self.target.is_text() && std::io::stdout().is_terminal() => {
                Err(Refusal::new("this target's code is not text: name a file with -o"))
            }
            None => output::print(&compilation.code),
        }
    }
}
