//! Behaviour that only a whole program shows: errors from rustc, printed text, and counts of
//! compilations.

use std::path::Path;
use std::process::Command;

use petrary::{Constant, Device, Plain, Queue, Result, block, cache, device, kernel};
use test_support::{device_test, is_child_process, run_child_process, skip};

/// Checks a file against the library that these tests were built with, and returns each line of
/// errors.
///
/// Its metadata goes to `out`.
fn errors_of(file: &Path, out: &Path, options: &[&str]) -> Vec<String> {
    let library = test_support::petrary_rlib();
    let folder = library.parent().unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args([
        "--edition=2024",
        "--crate-type=lib",
        "--emit=metadata",
        "--error-format=short",
        "-Awarnings",
    ]);
    rustc.args(options);
    rustc
        .arg("-L")
        .arg(folder)
        .arg(format!("--extern=petrary={}", library.display()))
        .arg("--out-dir")
        .arg(out);
    let text = String::from_utf8(rustc.arg(file).output().unwrap().stderr).unwrap();
    text.lines()
        .filter(|line| !line.contains("aborting due to") && line.contains("error"))
        .map(String::from)
        .collect()
}

/// Each line that ends in `//~ WORDS` has an error with those words, and no other line has any.
#[test]
fn what_a_device_cannot_do_is_refused_where_it_stands() {
    if !std::env::current_exe().unwrap().parent().unwrap().ends_with("deps") {
        return skip("the tests have been copied away from the library, which rustc needs");
    }
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    let out = tempfile::tempdir().unwrap();
    let mut wrong = errors_of(
        &tests.join("device-library/src/lib.rs"),
        out.path(),
        &["--crate-name=device_library"],
    );
    let other_crate =
        format!("--extern=device_library={}", out.path().join("libdevice_library.rmeta").display());
    let files = tests.join("refused").read_dir().unwrap();
    for file in files.map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&file).unwrap();
        let mut errors = errors_of(&file, out.path(), &[&other_crate]);
        for (number, line) in (1..).zip(text.lines()) {
            let Some((_, words)) = line.split_once("//~ ") else { continue };
            let place = format!("{}:{number}:", file.display());
            let here = Vec::from_iter(errors.extract_if(.., |error| error.starts_with(&place)));
            if !here.iter().any(|error| error.contains(words)) {
                wrong.push(format!("{place} lacks `{words}`, and has {here:#?}"));
            }
        }
        wrong.extend(errors);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Runs `work` in a child process with an empty cache, and returns what that process prints. In the
/// child process it returns `None`.
pub(super) fn output_of(device: &Device, work: impl FnOnce() -> Result<()>) -> Option<String> {
    if is_child_process() {
        work().unwrap();
        return None;
    }
    Some(run_child_process(&[("PETRARY_DEVICE", device.id()), ("PETRARY_CACHE", "off")]))
}

#[derive(Clone, Copy, Debug, Plain)]
#[repr(C)]
struct Cell {
    heat: f32,
    walls: [i8; 4],
}

#[device]
#[derive(Debug)]
enum Side {
    North = -4,
    South,
}

#[device]
#[allow(clippy::print_literal, reason = "it is tested")]
fn report(cell: &Cell, n: u64) {
    let (width, side) = (9, if n > 1 { Side::North } else { Side::South });
    print!("<{n:#x} {:+08.2} {:e} {} {{}} %d ", cell.heat, cell.heat * 1e20, cell.heat / 3.0);
    println!("{0:*^width$} {0:b} {cell:?} {side:?} {:?} {name}>", cell.walls[0], name = "é");
    println!("<{:?}>", (n.checked_sub(2), n == 1, [n as u8; 33]));
}

#[device_test]
fn printing_gives_what_the_host_prints(device: &Device, queue: &Queue) {
    let cell = Cell { heat: -0.75, walls: [-128, 1, 2, 3] };
    let printed = output_of(device, || {
        for n in [1, u64::MAX] {
            report(&cell, n);
        }
        for n in [1, u64::MAX] {
            queue.enqueue(1, block!(|| report(&cell, n)))?.wait()?;
        }
        Ok(())
    });
    let Some(printed) = printed else { return };
    let lines = Vec::from_iter(printed.lines().filter_map(|line| Some(line.split_once('<')?.1)));
    assert_eq!(lines, lines[..4].repeat(2));
}

#[device_test]
fn only_a_constant_causes_a_new_compilation(device: &Device, queue: &Queue) {
    output_of(device, || {
        let mut out = device.zeros::<u32>(1)?;
        let mut run = |plain: u32, constant: (u32, [u32; 2])| {
            let before = cache::statistics().compiled;
            let constant = Constant::new(constant);
            let block = block!(|i| {
                let (factor, terms) = constant;
                out[i] = plain * factor + terms[i + 1];
            });
            queue.enqueue(1, block)?;
            Ok((queue.read(&out)?[0], cache::statistics().compiled - before))
        };
        let runs = [
            run(1, (10, [0, 1]))?,
            run(2, (10, [0, 1]))?,
            run(2, (10, [0, 5]))?,
            run(3, (10, [0, 1]))?,
        ];
        assert_eq!(runs, [(11, 1), (21, 0), (25, 1), (31, 0)]);
        Ok(())
    });
}

#[device]
fn warm<const BY: usize>([x, y]: [usize; 2], source: Cell, width: usize, cells: &mut [Cell]) {
    cells[y * width + x].heat += source.heat * source.walls[x * BY] as f32;
}

#[test]
fn a_named_kernel_compiles_for_any_target() {
    let source = kernel!(warm::<2>).unwrap();
    for target in ["ir", "ptx:sm_90", "spirv", "wgsl", "opencl-c"] {
        let compiled = source.compile(&target.parse().unwrap(), None).unwrap();
        assert!(compiled.code.windows(4).any(|name| name == b"warm"), "{target}");
    }
}

#[device_test]
fn a_named_kernel_launches(device: &Device, queue: &Queue) -> Result<()> {
    let source = kernel!(warm::<2>)?;
    let cell = Cell { heat: 0.5, walls: [1, 2, 3, 4] };
    let kernel = device.build(&source)?.kernel("warm")?;
    let cells = device.buffer(&[cell; 4])?;
    // SAFETY: the kernel is safe Rust, and nothing else uses the buffer.
    unsafe { queue.launch([2, 2], &kernel, &[&cell, &2usize, &cells]) }?;
    assert_eq!(
        Vec::from_iter(queue.read(&cells)?.iter().map(|cell| cell.heat)),
        [1.0, 2.0, 1.0, 2.0]
    );
    Ok(())
}

#[device_test]
fn kernels_print_while_the_program_holds_the_lock_of_stdout(device: &Device, queue: &Queue) {
    let printed = output_of(device, || {
        let text = r#"kernel void k() { printf("from C\n"); }"#;
        let printer = test_support::kernel(device, "", text)?;
        let lock = std::io::stdout().lock();
        let event = queue.enqueue(1, block!(|i| println!("from block {i}")))?;
        std::thread::scope(|scope| scope.spawn(|| event.wait()).join().unwrap())?;
        // SAFETY: the kernel accesses no memory.
        unsafe { queue.launch(1, &printer, &[]) }?.wait()?;
        drop(lock);
        Ok(())
    });
    let Some(printed) = printed else { return };
    assert_eq!(printed.matches("from block 0\nfrom C\n").count(), 1, "{printed}");
}
