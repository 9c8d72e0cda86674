//! Runs the samples as a user does.

use std::path::Path;
use std::process::Command;

use image::{Rgb, RgbImage};
use petrary::Device;
use petrary::cache::{Mode, Settings, Status, Warmup};

const NAMES: [&str; 9] = [
    "saxpy",
    "reduction",
    "scan",
    "matrix",
    "n-body",
    "search",
    "mandelbrot",
    "path-tracer",
    "pipeline",
];

/// Runs the samples' program, and returns whether it succeeded and all that it printed.
fn run(folder: &Path, arguments: &[&str]) -> (bool, String) {
    run_with(folder, arguments, &[])
}

fn run_with(folder: &Path, arguments: &[&str], variables: &[(&str, &str)]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_samples"));
    command
        .current_dir(folder)
        .args(arguments)
        .env("PETRARY_CACHE", "on")
        .env("PETRARY_CACHE_DIR", "cache");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_second_run_compiles_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // The picture is not flat, and is smaller than a tile in one direction.
    let picture =
        RgbImage::from_fn(37, 5, |x, y| Rgb([7 * x as u8, 50 * y as u8, (x % 2 * 255) as u8]));
    picture.save(folder.path().join("in.jpg")).unwrap();
    let [first, second] = [(); 2].map(|()| run(folder.path(), &["in.jpg"]));
    assert!(
        first.0 && first.1.contains("correct") && !first.1.contains("kernels: 0 compiled"),
        "{}",
        first.1
    );
    assert!(second.0 && second.1.contains("kernels: 0 compiled"), "{}", second.1);
    assert_eq!(image::image_dimensions(folder.path().join("blurred.png")).unwrap(), (37, 5));
}

#[test]
fn a_bad_picture_is_refused_and_no_input_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("text.png"), "no picture").unwrap();
    let (is_done, text) = run(folder.path(), &["text.png"]);
    assert!(!is_done && text.contains("cannot read text.png"), "{text}");

    assert!(run(folder.path(), &["--device", "cpu"]).0);
    let (is_done, text) = run(folder.path(), &["./blurred.png"]);
    assert!(!is_done && text.contains("--output"), "{text}");
}

/// These choose their kernels by the device, so no recording on `cpu` covers them.
#[test]
fn the_samples_of_algorithms_agree_with_the_host_on_every_device() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["group-by", "conjugate-gradient"] {
        let (is_done, text) = run(folder.path(), &[name]);
        assert!(is_done && text.contains("correct"), "{name}: {text}");
    }
}

/// The recording is made on `cpu` alone, and this process, which has none of the samples' code,
/// warms from it.
#[test]
fn each_sample_agrees_with_the_host_on_every_device_after_a_warm_up_from_its_recording() {
    let folder = tempfile::tempdir().unwrap();
    RgbImage::from_fn(20, 9, |x, y| Rgb([9 * x as u8, 20 * y as u8, 0]))
        .save(folder.path().join("in.png"))
        .unwrap();
    let run_all = |variables: &[(&str, &str)]| {
        for name in NAMES.into_iter().chain(["in.png"]) {
            let (is_done, text) = run_with(folder.path(), &[name], variables);
            assert!(is_done && text.contains("correct"), "{name}: {text}");
        }
    };
    run_all(&[
        ("PETRARY_CACHE", "off"),
        ("PETRARY_DEVICE", "cpu"),
        ("PETRARY_RECORD", "all.jsonl"),
    ]);
    let (is_done, text) = run_with(folder.path(), &["saxpy"], &[("PETRARY_CACHE", "required")]);
    assert!(!is_done && text.contains("not in the cache"), "{text}");

    let mut settings = Settings::from_environment().unwrap();
    settings.mode = Mode::On;
    settings.folder = Some(folder.path().join("cache"));
    settings.apply().unwrap();
    let devices = Device::all();
    // All devices open first, because the Vulkan validation layer loses track of objects if one
    // opens while another is in use.
    for device in &devices {
        device.queue().unwrap();
    }
    let warmup =
        devices.iter().fold(Warmup::new().path(folder.path().join("all.jsonl")), Warmup::device);
    for outcome in warmup.start().wait() {
        assert!(matches!(outcome.status, Status::Built | Status::Cached), "{outcome:?}");
    }
    run_all(&[("PETRARY_CACHE", "required")]);
    assert_eq!(image::image_dimensions(folder.path().join("mandelbrot.png")).unwrap(), (512, 384));
}
