//! `petrary run`: runs one kernel, with arguments from the command line.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use petrary::{Error, Kernel, Program, Queue, Range};

use crate::arguments::{self, DeviceArray, ParsedArgument};
use crate::output::{self, CommandError};
use crate::{SourceFlags, crash, image, overwrite, variables};

#[derive(clap::Args)]
pub struct RunCommand {
    /// OpenCL C, CUDA C in a .cu file, SPIR-V, PTX, or the text form of the IR
    file: PathBuf,
    /// The kernel to run, or an instance of a template, as in 'scale<float, 4>' [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The device to run on [default: the best one]
    #[arg(long, value_name = "ID")]
    device: Option<String>,
    #[command(flatten)]
    build: SourceFlags,
    /// The global size, in work-items
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    global: Range,
    /// The local size: the work-items of one group [default: chosen for the device]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    local: Option<Range>,
    /// The size of each group's dynamic shared memory, for `extern __shared__` in CUDA C
    #[arg(long, value_name = "BYTES")]
    shared: Option<usize>,
    /// One for each parameter, by its name or its position from 0. A buffer is FILE.npy,
    /// zeros:COUNT[:DTYPE], or same:NAME for another parameter's buffer. A value is numbers with
    /// commas between them, or FILE.npy. A local pointer takes its size in bytes. An image is
    /// FILE.png, FILE.npy or zeros:WIDTH,HEIGHT, each perhaps with a format, as in
    /// in.png:rgba-uint8. A sampler is its modes, as in linear,repeat,normalized
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = assignment)]
    arguments: Vec<(String, String)>,
    /// Sets a `__device__` or `__constant__` variable of CUDA C, from its start, to FILE.npy or to
    /// numbers with commas between them
    #[arg(long = "variable", value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<(String, String)>,
    /// Writes a buffer or a variable to FILE.npy, or an image to that or to FILE.png, once the
    /// kernel has run
    #[arg(long = "save", value_name = "NAME=FILE", value_parser = assignment)]
    saves: Vec<(String, String)>,
    /// Reports accesses that are out of range or misaligned. On `cpu` it also finds barriers that
    /// not all reach, and with `races`, data races
    #[arg(long, value_name = "LEVEL", value_parser = ["races"], require_equals = true)]
    check: Option<Option<String>>,
    /// Stops a kernel on `cpu` that runs for longer
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<f64>,
}

fn sizes(text: &str) -> Result<Range, String> {
    let sizes: Result<Vec<usize>, _> = text.split(',').map(|size| size.trim().parse()).collect();
    match sizes.as_deref() {
        Ok(&[x]) => Ok(x.into()),
        Ok(&[x, y]) => Ok([x, y].into()),
        Ok(&[x, y, z]) => Ok([x, y, z].into()),
        _ => Err("expected one to three whole numbers, with commas between them".into()),
    }
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0)
        .ok_or("expected a number above zero")
}

fn assignment(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    parts
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or_else(|| "expected NAME=VALUE".into())
}

impl RunCommand {
    pub fn run(mut self) -> Result<(), CommandError> {
        let check = self
            .check
            .iter()
            .map(|level| level.as_ref().map_or("-check".into(), |level| format!("-check={level}")));
        let options = check.chain(self.time_limit.map(|seconds| format!("-time-limit={seconds}")));
        let source =
            options.fold(self.build.source(&self.file)?, |source, option| source.options(&option));
        let device = crate::open(self.device.as_deref())?;
        let program = device.build(&source)?;
        let outputs: Vec<_> = self.saves.iter().map(|(_, path)| Path::new(path)).collect();
        overwrite::check(&outputs, &self.file, || program.included_files())?;
        output::note(program.warnings());
        let kernel = self.kernel(&program)?;
        arguments::resolve_labels(&kernel.params(), &mut self.arguments, &mut self.saves);
        let given = arguments::gather(&device, &kernel, &self.arguments)?;
        let saved = self
            .saves
            .iter()
            .map(|(name, path)| saved_buffer(&program, &kernel, &given, name, path))
            .collect::<Result<Vec<_>, _>>()?;

        let queue = device.queue()?;
        for (name, text) in &self.variables {
            variables::set(&queue, &program, name, text)?;
        }
        let range = self.local.map_or(self.global, |local| self.global.in_groups_of(local));
        let range = self.shared.map_or(range, |bytes| range.with_shared_bytes(bytes));
        let arguments: Vec<_> = given.iter().map(ParsedArgument::argument).collect();
        let is_checked = kernel.info().is_checked;
        if !is_checked {
            crash::blame_the_kernel();
        }
        // SAFETY: whoever runs a kernel from the command line answers for it, as for any program of
        // their own.
        let event = unsafe { queue.launch(range, &kernel, &arguments) }?;
        event.wait().map_err(|error| match error {
            Error::DeviceLost { .. } | Error::Driver { .. } if !is_checked => {
                CommandError::new(format!("{error}\n{}", crash::ADVICE))
            }
            _ => error.into(),
        })?;
        for (buffer, (_, path)) in saved.into_iter().zip(&self.saves) {
            output::save(path.as_ref(), &file_contents(&queue, &*buffer, path)?)?;
        }
        Ok(())
    }

    fn kernel(&self, program: &Program) -> Result<Kernel, CommandError> {
        let names: Vec<_> = program.kernel_names().collect();
        let file = self.file.display();
        match (self.kernel.as_deref(), &names[..]) {
            (Some(name), _) | (None, &[name]) => Ok(program.kernel(name)?),
            // The program's own error says what to do about templates.
            (None, []) => Ok(program.kernel("")?),
            (None, _) => Err(CommandError::new(format!(
                "{file} has several kernels; name one with --kernel: {}",
                names.join(", ")
            ))),
        }
    }
}

/// Returns the buffer, image or variable that `--save` names, after checking that its file can hold it.
fn saved_buffer(
    program: &Program,
    kernel: &Kernel,
    given: &[ParsedArgument],
    name: &str,
    path: &str,
) -> Result<Rc<dyn DeviceArray>, CommandError> {
    let refuse = |reason: String| CommandError::new(format!("cannot save `{name}`: {reason}"));
    let named = arguments::position(&kernel.params(), name).map(|index| &given[index]);
    let buffer: Rc<dyn DeviceArray> = match named {
        Some(ParsedArgument::Buffer(buffer)) => buffer.clone(),
        None if let Some(variable) = variables::to_save(program, name)? => Rc::new(variable),
        _ => return Err(refuse(format!("kernel `{}` has no such buffer", kernel.name()))),
    };
    let fits = match buffer.as_image() {
        Some(image) if image::has_extension(path, "png") => image::check_can_hold(image.layout()),
        Some(_) if image::has_extension(path, "npy") => Ok(()),
        Some(_) => return Err(refuse(format!("{path} must end in .png or .npy"))),
        None if image::has_extension(path, "png") => Err("a PNG file holds only an image"),
        None => Ok(()),
    };
    fits.map_err(|reason| refuse(format!("{reason}; name a .npy file")))?;
    Ok(buffer)
}

/// Reads a buffer or an image, and returns it in the format that the path asks for.
fn file_contents(
    queue: &Queue,
    buffer: &dyn DeviceArray,
    path: &str,
) -> Result<Vec<u8>, CommandError> {
    let array = buffer.read(queue)?;
    match buffer.as_image() {
        Some(image) if image::has_extension(path, "png") => {
            image::to_png(image.layout(), &array.bytes, path).map_err(CommandError::new)
        }
        _ => array.into_file().map_err(CommandError::new),
    }
}
