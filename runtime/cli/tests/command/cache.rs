//! The disk cache, from one process to the next.

use std::fs;
use std::path::PathBuf;

use crate::Folder;

const KERNEL: &str = "#include \"value.h\"\n#warning mind this\nkernel void k(global int *out) { *out = VALUE; }";
const RUN: &str = "petrary run src/k.cl -I lib --global 1 --arg out=zeros:1 --save out=out.npy";

fn project() -> Folder {
    Folder::with(&[("src/k.cl", KERNEL), ("lib/value.h", "#ifndef VALUE\n#define VALUE 1\n#endif")])
}

#[track_caller]
fn result(folder: &Folder, line: &str) -> i32 {
    folder.expect(line, 0, &["mind this"]);
    folder.numbers("out.npy").1[0]
}

fn entries(folder: &Folder) -> Vec<PathBuf> {
    let inside = |path| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    inside(folder.path("cache/v1")).flat_map(inside).collect()
}

#[test]
fn a_warmed_kernel_is_not_compiled_again_even_from_elsewhere() {
    let folder = project();
    folder.expect(&format!("PETRARY_CACHE=required {RUN}"), 1, &["`k`", "not in the cache"]);
    folder.expect("petrary warm src/k.cl -I lib", 0, &["1 built, 0 cached", "mind this"]);
    folder.expect("petrary warm src/k.cl -I lib", 0, &["0 built, 1 cached", "mind this"]);
    assert_eq!(result(&folder, &format!("PETRARY_CACHE=required {RUN}")), 1);
    folder.write("moved/other.cl", format!("\n\n{KERNEL}"));
    folder.expect("petrary warm moved/other.cl -I lib", 0, &["0 built, 1 cached", "moved/other.cl:4"]);
}

#[test]
fn every_change_that_matters_is_a_miss() {
    let folder = project();
    assert_eq!([result(&folder, RUN), result(&folder, &format!("{RUN} -DVALUE=2"))], [1, 2]);
    folder.write("lib/value.h", "#ifndef VALUE\n#define VALUE 3\n#endif");
    assert_eq!(result(&folder, RUN), 3);
    folder.write("src/value.h", "#define VALUE 4");
    assert_eq!(result(&folder, RUN), 4);
    folder.write("src/k.cl", KERNEL.replace("= VALUE", "= -VALUE"));
    assert_eq!(result(&folder, RUN), -4);
    folder.expect("petrary warm src/k.cl --target ptx:sm_90", 0, &["1 built"]);
    folder.expect("petrary warm src/k.cl --target ptx:sm_80", 0, &["1 built"]);
}

#[test]
fn damaged_entries_are_replaced() {
    let folder = project();
    let damages: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(60),
        |bytes| bytes.fill(0),
        |bytes| *bytes.iter_mut().nth_back(40).unwrap() ^= 1,
    ];
    assert_eq!(result(&folder, RUN), 1);
    for damage in damages {
        for path in entries(&folder) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        folder.expect("petrary warm src/k.cl -I lib", 0, &["1 built"]);
        assert_eq!(result(&folder, &format!("PETRARY_CACHE=required {RUN}")), 1);
    }
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_a_compilation() {
    let folder = project();
    for mode in ["off", "read-only"] {
        assert_eq!((result(&folder, &format!("PETRARY_CACHE={mode} {RUN}")), entries(&folder).len()), (1, 0));
    }
    let outcome = folder.run(&format!("PETRARY_CACHE_DIR=src/k.cl {RUN}"));
    assert_eq!((outcome.status, outcome.stderr.matches("cannot write the cache").count()), (Some(0), 1));
    folder.expect(&format!("PETRARY_CACHE=yes {RUN}"), 1, &["PETRARY_CACHE", "`yes`"]);
}

#[test]
fn warming_goes_on_past_a_bad_file() {
    let folder =
        Folder::with(&[("bad.cl", "kernel void k() { x; }"), ("good.cl", "kernel void a() {} kernel void b() {}")]);
    folder.expect(
        "petrary warm bad.cl gone.cl good.cl",
        1,
        &["bad.cl:1:19", "cannot read gone.cl", "2 built", "2 of 3"],
    );
}
