//! Runs samples on every device, and checks them against the host. Each is one file.

mod blur;
mod conjugate_gradient;
mod group_by;
mod mandelbrot;
mod matrix;
mod n_body;
mod path_tracer;
mod picture;
mod pipeline;
mod reduction;
mod saxpy;
mod scan;
mod search;
mod springs;
mod timing;

use std::error::Error;
use std::fmt::{Debug, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use petrary::Device;
use timing::Times;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Runs a sample on every device, and checks it against the host. With no name, it times a Rust
/// block and an OpenCL C blur.
#[derive(Parser)]
#[command(
    subcommand_value_name = "SAMPLE",
    subcommand_help_heading = "Samples",
    disable_help_subcommand = true
)]
struct Options {
    #[command(subcommand)]
    sample: Option<Sample>,
    /// A PNG or JPEG to blur [default: a generated picture]
    picture: Option<PathBuf>,
    /// Where to write the picture, as a PNG [default: blurred.png, or the sample's name]
    #[arg(short, long, global = true)]
    output: Option<PathBuf>,
    /// Only this device [default: all]
    #[arg(long, value_name = "ID", env = "PETRARY_DEVICE", global = true)]
    device: Option<String>,
}

#[derive(Clone, Copy, Subcommand)]
enum Sample {
    /// y = a * x + y
    Saxpy,
    /// A sum, with shared memory, barriers and an atomic
    Reduction,
    /// Running sums, in several launches
    Scan,
    /// A matrix product, tile by tile
    Matrix,
    /// Gravity, with structs, methods and operators
    NBody,
    /// Breadth-first search, in which each node enqueues its edges
    Search,
    /// A picture whose tiles enqueue smaller ones where it has detail
    Mandelbrot,
    /// A path tracer, with an enum of materials and glam's vectors
    PathTracer,
    /// Two devices, each with one stage of the work
    Pipeline,
    /// A query over columns: filter, sort, and reduce by key
    GroupBy,
    /// A linear solver whose rounds replay with no trip to the host
    ConjugateGradient,
}

fn main() -> ExitCode {
    run(&Options::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(options: &Options) -> Result<()> {
    let devices = match options.device.as_deref().filter(|id| !id.is_empty()) {
        Some(id) => vec![Device::open(id)?],
        None => {
            for note in Device::driver_notes() {
                println!("{:<9} {}", note.driver, note.message);
            }
            Device::all()
        }
    };
    for device in &devices {
        println!("{:<9} {} ({})", device.id(), device.name(), device.kind());
    }

    let failures = match options.sample {
        Some(_) if options.picture.is_some() => return Err("only the blur takes a picture".into()),
        Some(sample) => devices
            .iter()
            .map(|device| report(device, "", || run_sample(sample, device, options)))
            .sum(),
        None => compare_times(&devices, options)?,
    };
    if failures == 0 { Ok(()) } else { Err(format!("runs that failed: {failures}").into()) }
}

/// Runs one sample, and returns a remark for its row of the output.
fn run_sample(sample: Sample, device: &Device, options: &Options) -> Result<String> {
    match sample {
        Sample::Saxpy => saxpy::run(device)?,
        Sample::Reduction => reduction::run(device)?,
        Sample::Scan => scan::run(device)?,
        Sample::Matrix => matrix::run(device)?,
        Sample::NBody => n_body::run(device)?,
        Sample::Search => search::run(device)?,
        Sample::GroupBy => group_by::run(device)?,
        Sample::ConjugateGradient => {
            return Ok(format!("{} steps", conjugate_gradient::run(device)?));
        }
        Sample::Mandelbrot => {
            return write_picture(&mandelbrot::run(device)?, "mandelbrot", options);
        }
        Sample::PathTracer => {
            return write_picture(&path_tracer::run(device)?, "path-tracer", options);
        }
        Sample::Pipeline => {
            let other = Device::all()
                .into_iter()
                .find(|other| other != device)
                .unwrap_or_else(|| device.clone());
            pipeline::run(device, &other)?;
            return Ok(format!("with {}", other.id()));
        }
    }
    Ok(String::new())
}

/// Writes a sample's picture, and returns the remark that says where.
fn write_picture(picture: &image::RgbaImage, name: &str, options: &Options) -> Result<String> {
    let output = options.output.clone().unwrap_or(format!("{name}.png").into());
    picture::write(picture, &output)?;
    Ok(format!("wrote {}", output.display()))
}

/// Returns an error for the first value that differs from the host's.
fn check<T: PartialEq + Debug>(found: &[T], expected: impl IntoIterator<Item = T>) -> Result<()> {
    let mut expected = expected.into_iter();
    for index in 0..=found.len() {
        let found = found.get(index);
        let expected = expected.next();
        if found != expected.as_ref() {
            return Err(format!("value {index} is {found:?}, and on the host {expected:?}").into());
        }
    }
    Ok(())
}

/// Returns how many runs failed.
fn compare_times(devices: &[Device], options: &Options) -> Result<u32> {
    let output = options.output.clone().unwrap_or("blurred.png".into());
    let picture =
        options.picture.as_deref().map_or_else(|| Ok(picture::generate()), picture::read)?;
    let input = options.picture.as_ref().and_then(|input| input.canonicalize().ok());
    if input.is_some() && input == output.canonicalize().ok() {
        return Err(
            "the output would replace the picture itself; name another file with --output".into()
        );
    }
    println!("\n{:<9} {:<8} {}", "device", "work", Times::HEADING);
    let expected = blur::on_host(&picture);
    let mut blurred = None;
    let mut failures = 0;
    for device in devices {
        let blur = || {
            let (result, times) = blur::on_device(device, &picture)?;
            if result != expected {
                return Err("the picture differs from the host's".into());
            }
            blurred = Some(result);
            Ok(times)
        };
        failures +=
            report(device, "springs", || springs::run(device)) + report(device, "blur", blur);
    }
    let counts = petrary::cache::statistics();
    println!("\nkernels: {} compiled, {} from the disk cache", counts.compiled, counts.from_disk);
    if let Some(blurred) = blurred {
        picture::write(&blurred, &output)?;
        println!("wrote {} ({}x{})", output.display(), blurred.width(), blurred.height());
    }
    Ok(failures)
}

/// Calls `run` and prints its row. Returns 1 for a failure, and 0 otherwise.
fn report<T: Display>(device: &Device, work: &str, run: impl FnOnce() -> Result<T>) -> u32 {
    let outcome = run();
    let text = outcome
        .as_ref()
        .map_or_else(|error| format!("FAILED: {error}"), |found| format!("{found}  correct"));
    let row = format!("{work:<8} {text}");
    println!("{:<9} {}", device.id(), row.trim_start());
    outcome.is_err().into()
}
