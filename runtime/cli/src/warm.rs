//! `petrary warm`

use std::path::{Path, PathBuf};

use petrary::{Device, Target, cache};

use crate::BuildOptions;
use crate::output::{self, Refusal};

#[derive(clap::Args)]
pub struct Warm {
    /// OpenCL C files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The device to compile for [default: the best one]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    /// A target to compile for, in place of a device
    #[arg(long, conflicts_with = "device")]
    target: Option<Target>,
    #[command(flatten)]
    build: BuildOptions,
}

enum Goal {
    Device(Device),
    Target(Target),
}

impl Warm {
    pub fn run(self) -> Result<(), Refusal> {
        if std::env::var_os("PETRARY_CACHE").is_some_and(|mode| mode == "off" || mode == "read-only") {
            output::note("warning: PETRARY_CACHE forbids writing the cache, so kernels are only checked");
        }
        let goal = match &self.target {
            Some(target) => Goal::Target(target.clone()),
            None => Goal::Device(crate::open(self.device.as_deref())?),
        };
        let refusals = self.paths.iter().filter_map(|path| self.warm(path, &goal).err());
        let failed = refusals.inspect(Refusal::print).count();
        let counts = cache::statistics();
        output::print(format!(
            "kernels: {} built, {} cached\n",
            counts.compiled,
            counts.from_disk + counts.from_memory
        ))?;
        match (failed, self.paths.len()) {
            (0, _) => Ok(()),
            (failed, all) => Err(Refusal::new(format!("files that failed: {failed} of {all}"))),
        }
    }

    fn warm(&self, path: &Path, goal: &Goal) -> Result<(), Refusal> {
        let source = self.build.source(path)?;
        match goal {
            Goal::Target(target) => output::note(&source.warm(target)?),
            Goal::Device(device) => {
                let program = device.build(&source)?;
                output::note(program.warnings());
                program.warm()?;
            }
        }
        Ok(())
    }
}
