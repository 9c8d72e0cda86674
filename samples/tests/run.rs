//! The sample, as a user runs it.

use std::path::Path;
use std::process::Command;

use image::{Rgb, RgbImage};

/// Whether it succeeded, and all that it printed.
fn run(folder: &Path, arguments: &[&str]) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_samples"));
    command.current_dir(folder).args(arguments).env("PETRARY_CACHE", "on").env("PETRARY_CACHE_DIR", "cache");
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_second_run_compiles_nothing() {
    let folder = tempfile::tempdir().unwrap();
    // Not flat, and smaller than a tile in one direction.
    let picture = RgbImage::from_fn(37, 5, |x, y| Rgb([7 * x as u8, 50 * y as u8, (x % 2 * 255) as u8]));
    picture.save(folder.path().join("in.jpg")).unwrap();
    let [first, second] = [(); 2].map(|()| run(folder.path(), &["in.jpg"]));
    assert!(first.0 && first.1.contains("correct") && !first.1.contains("kernels: 0 compiled"), "{}", first.1);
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

#[test]
fn each_named_sample_agrees_with_the_host_on_every_device() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["saxpy", "reduction", "scan", "matrix", "n-body", "search", "mandelbrot", "pipeline"] {
        let (is_done, text) = run(folder.path(), &[name]);
        assert!(is_done && text.contains("correct"), "{name}: {text}");
    }
    assert_eq!(image::image_dimensions(folder.path().join("mandelbrot.png")).unwrap(), (512, 384));
}
