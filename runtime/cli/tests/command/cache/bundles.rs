//! `petrary cache export` and `import`.

use std::fs;

use super::{RUN, WARM, files_under, project, with_samples};
use crate::Folder;

/// Returns a project and the bundle exported from its cache.
fn exported() -> (Folder, Vec<u8>) {
    let folder = project();
    folder.warm(WARM);
    folder.expect("petrary cache export all.bin", 0, &["exported: 3"]);
    fs::remove_dir_all(folder.path("cache")).unwrap();
    let bundle = fs::read(folder.path("all.bin")).unwrap();
    (folder, bundle)
}

fn sealed(contents: &[u8]) -> Vec<u8> {
    [contents, blake3::hash(contents).as_bytes()].concat()
}

#[test]
fn a_bundle_fills_another_cache() {
    let (folder, _) = exported();
    let outcome = folder.run("petrary cache import all.bin");
    assert!(outcome.result().contains("imported: 3") && outcome.stderr.is_empty(), "{outcome:#?}");
    assert_eq!(folder.warm(WARM), [0, 0, 1]);
    assert_eq!(folder.run(&format!("PETRARY_CACHE=required {RUN}")).result(), "1");

    folder.expect("petrary cache export all.bin", 0, &[]);
    folder.expect("petrary cache export src/k.cl", 1, &["is no bundle"]);
    folder.expect("petrary cache export gone/all.bin", 1, &["cannot write gone/all.bin"]);
    folder.expect("petrary cache import src/k.cl", 1, &["is no bundle"]);
}

#[test]
fn a_bundle_holds_what_it_takes_to_compile_again() {
    let (folder, bundle) = exported();
    let elsewhere = Folder::with(&[]);
    elsewhere.write("all.bin", bundle);
    let cache = format!("PETRARY_CACHE_DIR={}", elsewhere.path("cache").display());
    assert_eq!(elsewhere.warm("petrary warm all.bin --target ptx:sm_80"), [1, 1, 0]);
    assert_eq!(folder.warm(&format!("{cache} {WARM} --target ptx:sm_80")), [0, 0, 1]);
}

#[test]
fn the_bundle_of_version_1_opens() {
    let folder = with_samples();
    fs::rename(folder.path("kernels"), folder.path("aside")).unwrap();
    folder.expect("petrary cache import bundle-1.bin", 0, &["imported: 15"]);
    folder.expect("petrary cache verify", 0, &["15 from other builds"]);
    assert_eq!(folder.warm("petrary warm bundle-1.bin"), [5, 5, 0]);
    fs::rename(folder.path("aside"), folder.path("kernels")).unwrap();
    assert_eq!(folder.warm("petrary warm manifest-1.toml --device cpu"), [0, 0, 5]);
}

#[test]
fn a_damaged_bundle_is_refused_whole() {
    let (folder, bundle) = exported();
    let length = bundle.len();
    let head = "petrary bundle 1\n".len();
    let flipped = |at: usize| [&bundle[..at], &[bundle[at] ^ 4], &bundle[at + 1..]].concat();
    let mut damaged =
        Vec::from([head, head + 70, length / 2, length - 33, length - 1].map(flipped));
    damaged.extend(
        [head - 1, head, length / 2, length - 32, length - 1].map(|end| bundle[..end].to_vec()),
    );
    // The last two bundles have a correct hash, but an entry that is truncated or of an unknown
    // kind.
    let contents = &bundle[..length - 32];
    damaged.extend([
        [&bundle[..], b"\n"].concat(),
        sealed(&contents[..length - 40]),
        sealed(&[contents, &[9; 73]].concat()),
    ]);
    for bytes in damaged {
        folder.write("bad.bin", bytes);
        folder.expect("petrary cache import bad.bin", 1, &["bad.bin is damaged"]);
        folder.expect("petrary warm bad.bin", 1, &["bad.bin is damaged"]);
    }
    folder.write("later.bin", sealed(b"petrary bundle 2\n"));
    folder.expect("petrary cache import later.bin", 1, &["version 2"]);
    assert!(!folder.path("cache").exists());
}

#[test]
fn no_name_in_a_bundle_becomes_a_path() {
    let folder = Folder::with(&[("work/empty", "")]);
    let source = r#"{"name": "../k.cl", "text": "#.to_owned()
        + r##""#include \"a.h\"\nkernel void k() {}", "##
        + r#""includes": {"../a.h": "", "empty": "replaced"}}"#;
    let key = b"../../../../../../../../../../xx";
    let length = (source.len() as u64).to_le_bytes();
    folder.write(
        "work/all.bin",
        sealed(&[b"petrary bundle 1\n\x04", &key[..], key, &length, source.as_bytes()].concat()),
    );
    let before = files_under(&folder.path(""));
    for line in ["petrary cache import all.bin", "petrary warm all.bin"] {
        assert!(
            folder
                .command(line)
                .current_dir(folder.path("work"))
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    folder.expect("PETRARY_CACHE_DIR=work/cache petrary cache clear", 0, &["deleted: 4"]);
    assert_eq!(
        (files_under(&folder.path("")), fs::read(folder.path("work/empty")).unwrap()),
        (before, vec![])
    );
}
