//! What takes a whole program to see: errors from rustc, printed text, and counts of compilations.

use std::path::Path;
use std::process::Command;

use petrary::{Constant, Plain, block, cache, device, kernel};

use crate::support::{DEVICES, on_every_device, skip};

/// Checks a file against the library that these tests were built with, and returns each line of
/// errors.
///
/// Its metadata goes to `out`.
fn errors_of(file: &Path, out: &Path, options: &[&str]) -> Vec<String> {
    let library = crate::support::library();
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

/// What the calling test prints in a process of its own. Within that process, `None`, once `work`
/// has run.
pub(super) fn output_alone(work: impl FnOnce()) -> Option<String> {
    const INSIDE: &str = "PETRARY_TEST_ALONE";
    if std::env::var_os(INSIDE).is_some() {
        work();
        return None;
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    let output = test.env(INSIDE, "1").env("PETRARY_CACHE", "off").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    Some(text)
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

#[test]
fn printing_gives_what_the_host_prints() {
    let cell = Cell { heat: -0.75, walls: [-128, 1, 2, 3] };
    let printed = output_alone(|| {
        [1, u64::MAX].into_iter().for_each(|n| report(&cell, n));
        on_every_device(|_, queue| {
            [1, u64::MAX]
                .into_iter()
                .try_for_each(|n| queue.enqueue(1, block!(|| report(&cell, n)))?.wait())
        });
    });
    let Some(printed) = printed else { return };
    let lines = Vec::from_iter(printed.lines().filter_map(|line| Some(line.split_once('<')?.1)));
    assert_eq!(lines, lines[..4].repeat(1 + DEVICES.len()));
}

#[test]
fn only_a_value_that_is_compiled_in_compiles_anew() {
    output_alone(|| {
        on_every_device(|device, queue| {
            let mut out = device.zeros::<u32>(1)?;
            let mut run = |plain: u32, marked: (u32, [u32; 2])| {
                let before = cache::statistics().compiled;
                let marked = Constant::new(marked);
                let block = block!(|i| {
                    let (factor, terms) = marked;
                    out[i] = plain * factor + terms[i + 1];
                });
                queue.enqueue(1, block)?;
                Ok((queue.read(&out)?[0], cache::statistics().compiled - before))
            };
            // Devices may share code, so each has values of its own.
            let own = DEVICES.iter().position(|other| other == device).unwrap() as u32;
            let runs = [
                run(1, (10, [own, 1]))?,
                run(2, (10, [own, 1]))?,
                run(2, (10, [own, 5]))?,
                run(3, (10, [own, 1]))?,
            ];
            assert_eq!(runs, [(11, 1), (21, 0), (25, 1), (31, 0)]);
            Ok(())
        });
    });
}

#[device]
fn warm<const BY: usize>([x, y]: [usize; 2], source: Cell, width: usize, cells: &mut [Cell]) {
    cells[y * width + x].heat += source.heat * source.walls[x * BY] as f32;
}

#[test]
fn a_named_kernel_compiles_for_any_target_and_launches() {
    let source = kernel!(warm::<2>).unwrap();
    for target in ["ir", "ptx:sm_90", "spirv", "wgsl", "opencl-c"] {
        let compiled = source.compile(&target.parse().unwrap(), None).unwrap();
        assert!(compiled.code.windows(4).any(|name| name == b"warm"), "{target}");
    }
    on_every_device(|device, queue| {
        let cell = Cell { heat: 0.5, walls: [1, 2, 3, 4] };
        let kernel = device.build(&source)?.kernel("warm")?;
        let cells = device.buffer(&[cell; 4])?;
        // SAFETY: it is safe code, and nothing else uses the buffer.
        unsafe { queue.launch([2, 2], &kernel, &[&cell, &2usize, &cells]) }?;
        assert_eq!(
            Vec::from_iter(queue.read(&cells)?.iter().map(|cell| cell.heat)),
            [1.0, 2.0, 1.0, 2.0]
        );
        Ok(())
    });
}

#[test]
fn kernels_print_while_the_program_holds_the_lock_of_stdout() {
    let Some(text) = output_alone(|| {
        on_every_device(|device, queue| {
            let printer =
                crate::support::kernel(device, "", r#"kernel void k() { printf("from C\n"); }"#)?;
            let lock = std::io::stdout().lock();
            let event = queue.enqueue(1, block!(|i| println!("from block {i}")))?;
            std::thread::scope(|scope| scope.spawn(|| event.wait()).join().unwrap())?;
            // SAFETY: the kernel reaches no memory.
            unsafe { queue.launch(1, &printer, &[]) }?.wait()?;
            drop(lock);
            Ok(())
        });
    }) else {
        return;
    };
    assert_eq!(
        text.matches("from block 0\nfrom C\n").count(),
        crate::support::DEVICES.len(),
        "{text}"
    );
}
