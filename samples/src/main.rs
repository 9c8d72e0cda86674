//! Runs a Rust block and an OpenCL C filter on every device, and checks both against the host.

mod blur;
mod picture;
mod springs;
mod timing;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use petrary::Device;
use timing::Times;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Runs a Rust block and an OpenCL C filter on every device, and checks both against the host.
#[derive(Parser)]
struct Options {
    /// A PNG or JPEG to blur [default: a generated picture]
    picture: Option<PathBuf>,
    /// Where to write the blurred picture, as a PNG
    #[arg(short, long, default_value = "blurred.png")]
    output: PathBuf,
    /// Only this device [default: all]
    #[arg(long, value_name = "ID", env = "PETRARY_DEVICE")]
    device: Option<String>,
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
    let picture = options.picture.as_deref().map_or_else(|| Ok(picture::generate()), picture::read)?;
    if options
        .output
        .canonicalize()
        .is_ok_and(|output| options.picture.as_ref().and_then(|input| input.canonicalize().ok()) == Some(output))
    {
        return Err("the output would replace the picture itself; name another file with --output".into());
    }
    let devices = match options.device.as_deref().filter(|id| !id.is_empty()) {
        Some(id) => vec![Device::open(id)?],
        None => {
            Device::driver_notes().iter().for_each(|note| println!("{:<9} {}", note.driver, note.message));
            Device::all()
        }
    };
    for device in &devices {
        println!("{:<9} {} ({})", device.id(), device.name(), device.kind());
        device.warning().iter().for_each(|warning| println!("{:<9} warning: {warning}", ""));
    }

    println!("\n{:<9} {:<8} {}", "device", "work", Times::HEADING);
    let (expected, mut blurred, mut failures) = (blur::on_host(&picture), None, 0);
    for device in &devices {
        let blur = || {
            let (result, times) = blur::on_device(device, &picture)?;
            if result != expected {
                return Err("the picture differs from the host's".into());
            }
            blurred = Some(result);
            Ok(times)
        };
        failures += report(device, "springs", || springs::run(device)) + report(device, "blur", blur);
    }
    let counts = petrary::cache::statistics();
    println!("\nkernels: {} compiled, {} from the disk cache", counts.compiled, counts.from_disk);
    if let Some(blurred) = blurred {
        picture::write(&blurred, &options.output)?;
        println!("wrote {} ({}x{})", options.output.display(), blurred.width(), blurred.height());
    }
    if failures == 0 { Ok(()) } else { Err(format!("runs that failed: {failures}").into()) }
}

/// Prints a row, and returns 1 if it is a failure.
fn report(device: &Device, work: &str, run: impl FnOnce() -> Result<Times>) -> u32 {
    let outcome = run();
    let text = outcome.as_ref().map_or_else(|error| format!("FAILED: {error}"), |times| format!("{times}  correct"));
    println!("{:<9} {work:<8} {text}", device.id());
    outcome.is_err().into()
}
