//! Which changes must cause a cache miss, and which must not.

use std::fs;

use super::{KERNEL, RUN, WARM, project, with_samples};
use crate::Folder;

#[test]
fn a_hit_replays_the_warnings_and_parses_nothing() {
    let folder = project();
    folder.expect(
        &format!("PETRARY_CACHE=required {RUN}"),
        1,
        &["`k`", "not in the cache", "no entry"],
    );
    fs::remove_dir_all(folder.path("cache")).unwrap();
    let first = folder.run(WARM);
    assert!(first.stderr.contains("src/k.cl:2") && first.stdout.contains("1 built"), "{first:#?}");
    assert_eq!((folder.warm(WARM), folder.run(WARM).stderr), ([0, 0, 1], first.stderr));
    assert_eq!(folder.run(&format!("PETRARY_CACHE=required {RUN}")).result(), "1");
}

#[test]
fn a_project_that_has_moved_is_a_hit_whose_warnings_name_the_new_place() {
    let folder = Folder::with(&[
        ("old/src/k.cl", KERNEL),
        ("old/lib/value.h", "#warning here\n#define VALUE 1"),
    ]);
    let warm =
        |place: &str| format!("petrary warm {0}/src/k.cl -I {0}/lib", folder.path(place).display());
    assert_eq!(folder.warm(&warm("old")), [1, 1, 0]);
    fs::rename(folder.path("old"), folder.path("new")).unwrap();
    assert_eq!(folder.warm(&warm("new")), [0, 0, 1]);
    folder.expect(&warm("new"), 0, &["new/src/k.cl:2", "new/lib/value.h:1"]);

    folder.write("new/src/k.cl", format!("// A comment costs parsing alone.\n{KERNEL}"));
    assert_eq!(folder.warm(&warm("new")), [1, 0, 1]);
}

#[test]
fn line_information_follows_a_kernel_that_moves() {
    let folder = Folder::with(&[]);
    let kernel = "kernel void k(global int *x) { *x = 1; }";
    let built = |name: &str, blank_lines: usize, options: &str| {
        folder.write(name, "\n".repeat(blank_lines) + kernel);
        folder.warm(&format!("petrary warm {name} --target ptx:sm_90 --options={options}"))[1]
    };
    assert_eq!([built("a.cl", 0, ""), built("b.cl", 6, "")], [1, 0]);
    for (name, blank_lines) in [("a.cl", 0), ("a.cl", 6), ("b.cl", 6)] {
        assert_eq!([(); 2].map(|()| built(name, blank_lines, "-g")), [1, 0]);
        let marks = [format!(".file 1 \"{name}\""), format!(".loc 1 {} ", blank_lines + 1)];
        let mut all = folder.entries("code").into_iter().map(|entry| fs::read(entry).unwrap());
        assert!(
            all.any(|code| marks.iter().all(|mark| String::from_utf8_lossy(&code).contains(mark))),
            "{marks:?}"
        );
    }
}

#[test]
fn every_change_to_the_source_or_its_options_is_a_miss() {
    let folder = project();
    let result = |options: &str| folder.run(&format!("{RUN} {options}")).result().to_owned();
    assert_eq!(["", "-DVALUE=2", "--options=-DVALUE=3"].map(result), ["1", "2", "3"]);
    folder.write("lib/value.h", "#include <deep/inner.h>");
    for (file, text, expected) in [
        (
            "lib/deep/inner.h",
            "#if __has_include(\"more.h\")\n#define VALUE 5\n#else\n#define VALUE 4\n#endif",
            "4",
        ),
        ("lib/deep/more.h", "", "5"),
        // This header shadows the one in `lib`.
        ("src/value.h", "#define VALUE 6", "6"),
        ("src/k.cl", &KERNEL.replace(", VALUE", ", -VALUE"), "-6"),
    ] {
        folder.write(file, text);
        assert_eq!(result(""), expected);
    }
    fs::remove_file(folder.path("src/value.h")).unwrap();
    folder.write("first/value.h", "#define VALUE 7");
    assert_eq!(result("-I first"), "-5");
    assert_eq!(folder.run("petrary run src/k.cl -I first -I lib --global 1").result(), "-7");
    folder.expect(&format!("{RUN} --options=-Werror"), 1, &["mind this"]);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_a_miss_and_undoing_it_is_a_hit() {
    let folder = project();
    let edit = |value: u32| {
        folder.write("lib/value.h", format!("#define VALUE {value}"));
        let file = fs::File::options().write(true).open(folder.path("lib/value.h")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    edit(1);
    assert_eq!(folder.run(RUN).result(), "1");
    edit(2);
    folder.expect(&format!("PETRARY_CACHE=required {RUN}"), 1, &["`value.h` has changed"]);
    assert_eq!(folder.run(RUN).result(), "2");
    edit(1);
    assert_eq!(folder.warm(WARM), [0, 0, 1]);
}

#[test]
fn where_files_lie_matters_if_the_program_can_tell() {
    let named = "#define JOIN(a, b) a##b\nkernel void k() { printf(\"%s\", JOIN(__FI, LE__)); }";
    let counted = "kernel void k() { int n = 0;\n#include \"once.h\"\n#include <once.h>\n\
        printf(\"%d\", n); }";
    let once = "#pragma once\nn++;";
    let folder = Folder::with(&[
        ("a.cl", named),
        ("b.cl", named),
        ("k.cl", counted),
        ("once.h", once),
        ("copy/once.h", once),
    ]);
    let result = |words| folder.run(&format!("petrary run --global 1 {words}")).result().to_owned();
    assert_eq!(
        ["a.cl", "b.cl", "k.cl -I .", "k.cl -I copy"].map(result),
        ["a.cl", "b.cl", "1", "2"]
    );
}

#[test]
fn another_build_of_the_compiler_is_a_miss() {
    let folder = with_samples();
    folder.expect(
        "petrary cache import bundle-1.bin",
        0,
        &["another build", "petrary warm bundle-1.bin"],
    );
    // The bundle was made by the same command line.
    assert_eq!(folder.warm("petrary warm manifest-1.toml --target ptx:sm_90"), [5, 5, 0]);
}

/// The driver returns cubins only from its linker, and those are slower than PTX that is loaded
/// whole.
#[test]
fn cuda_keeps_ptx_for_each_compute_capability_and_no_cubin() {
    let folder = project();
    let Some(cuda) = folder.device("stand-in") else { return };
    let warm = |variables| {
        let kernel =
            &folder.run(&format!("{variables} {WARM} --device {cuda} --json")).json()["kernels"][0];
        (kernel["status"] == "built", kernel["driver_compiled"] == true)
    };
    let runs = ["", "", "CUDA_STAND_IN_VERSION=13010", "CUDA_STAND_IN_SM=80"].map(warm);
    assert_eq!(runs, [(true, true), (false, true), (false, true), (true, true)]);
    assert_eq!(folder.entries("binary").len(), 0);
}

#[test]
fn another_emitter_or_width_is_a_miss() {
    let folder = project();
    let warm = |emitter, lanes| {
        folder.warm(&format!("PETRARY_CPU_EMITTER={emitter} PETRARY_CPU_LANES={lanes} {WARM}"))
    };
    let settings = [("", ""), ("portable", ""), ("portable", "4"), ("portable", "8")];
    assert_eq!(settings.map(|(emitter, lanes)| warm(emitter, lanes)), [[1, 1, 0]; 4]);
    assert_eq!(settings.map(|(emitter, lanes)| warm(emitter, lanes)), [[0, 0, 1]; 4]);
}
