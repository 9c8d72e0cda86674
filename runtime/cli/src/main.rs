//! The `petrary` command.

mod arguments;
mod cache;
mod compile;
mod crash;
mod devices;
mod image;
mod log;
mod npy;
mod opencl;
mod output;
mod overwrite;
mod run;
mod variables;
mod warm;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};
use output::CommandError;
use petrary::{Device, Source};

/// Compiles and runs kernels on CUDA, Vulkan, OpenCL, wgpu and the CPU.
#[derive(Parser)]
#[command(
    name = "petrary",
    version,
    after_help = "Exit status: 0 for success, 1 for an error, 2 for wrong usage."
)]
struct CommandLine {
    /// Logs what Petrary does to standard error
    #[arg(long, global = true, value_name = "LEVEL", display_order = 100)]
    log: Option<log::LogLevel>,
    #[command(subcommand)]
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Lists the devices, and says why a driver shows none
    Devices(devices::DevicesCommand),
    /// Compiles OpenCL C or CUDA C for a target, with no device
    Compile(compile::CompileCommand),
    /// Runs one kernel, with its buffers in .npy files and its images in PNG files
    Run(run::RunCommand),
    /// Runs an OpenCL program with Petrary as its only platform
    Opencl(opencl::OpenClCommand),
    /// Compiles kernels into the kernel cache, so that no program has to compile them
    Warm(warm::WarmCommand),
    /// Manages the kernel cache, and moves it between machines
    #[command(subcommand)]
    Cache(cache::CacheCommand),
    /// Prints a shell's completion script for this command
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct BuildFlags {
    /// OpenCL build options, or NVRTC's for CUDA C
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    options: Vec<String>,
    /// Defines a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Adds a folder to look for includes in
    #[arg(short = 'I', value_name = "FOLDER")]
    folders: Vec<PathBuf>,
}

impl BuildFlags {
    fn add_to(&self, source: Source) -> Source {
        let mut source = self.options.iter().fold(source, |source, text| source.options(text));
        for define in &self.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            source = source.define(name, value);
        }
        self.folders.iter().fold(source, Source::include_folder)
    }
}

/// The flags of a command that builds one file.
#[derive(clap::Args)]
struct SourceFlags {
    #[command(flatten)]
    build: BuildFlags,
    /// Sets a specialisation constant of SPIR-V to a number, or to true or false
    #[arg(long = "constant", value_name = "ID=VALUE")]
    constants: Vec<String>,
}

impl SourceFlags {
    fn source(&self, path: &Path) -> Result<Source, CommandError> {
        let source = self.build.add_to(Source::from_file(path)?);
        self.constants.iter().try_fold(source, |source, text| arguments::specialise(source, text))
    }
}

/// Opens the device with this id, or the default one.
fn open(id: Option<&str>) -> Result<Device, CommandError> {
    Ok(id.map_or_else(Device::best, Device::open)?)
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), CommandError> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "petrary", &mut script);
    output::print(script)
}

fn main() -> ExitCode {
    let CommandLine { log, command } = CommandLine::parse();
    log::start(
        log,
        if let CliCommand::Compile(compile) = &command { compile.passes() } else { None },
    );
    let outcome = match command {
        CliCommand::Devices(command) => command.run(),
        CliCommand::Compile(command) => command.run(),
        CliCommand::Run(command) => command.run(),
        CliCommand::Opencl(_) if log.is_some() => {
            let reason =
                "--log cannot see into another program; set PETRARY_TRACE=FILE for its timeline";
            CommandLine::command().error(ErrorKind::ArgumentConflict, reason).exit()
        }
        CliCommand::Opencl(command) => return command.run(),
        CliCommand::Warm(command) => command.run(),
        CliCommand::Cache(command) => command.run(),
        CliCommand::Completions { shell } => print_completions(shell),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(refusal) => {
            refusal.print();
            ExitCode::FAILURE
        }
    }
}
