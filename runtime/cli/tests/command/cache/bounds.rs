//! The cache folder's size limit, and the commands that maintain the folder.

use std::fs;
use std::time::{Duration, SystemTime};

use super::{WARM, files_under};
use crate::Folder;

/// Each kernel takes three disk blocks: its outline, its code and its source.
const KERNEL_BYTES: u64 = 3 * 4096;

fn project() -> Folder {
    Folder::with(&[("src/k.cl", "kernel void k(global int *x) { *x = VALUE; }")])
}

fn bytes(folder: &Folder) -> u64 {
    folder.run("petrary cache stats --json").json()["total"]["bytes"].as_u64().unwrap()
}

/// Makes the cache's files look an hour older.
fn age(folder: &Folder) {
    for file in files_under(&folder.path("cache"))
        .iter()
        .map(|path| fs::File::options().write(true).open(path).unwrap())
    {
        file.set_modified(file.metadata().unwrap().modified().unwrap() - Duration::from_secs(3600))
            .unwrap();
    }
}

fn is_cached(folder: &Folder, value: u32) -> bool {
    folder.warm(&format!("PETRARY_CACHE=read-only {WARM} -DVALUE={value}")) == [0, 0, 1]
}

#[test]
fn the_folder_keeps_to_its_size_and_drops_what_was_used_longest_ago() {
    let folder = project();
    let limit = 4 * KERNEL_BYTES;
    for value in [1, 2, 3, 1, 4, 1, 5, 6, 1, 7] {
        folder.warm(&format!("PETRARY_CACHE_SIZE={limit} {WARM} -DVALUE={value}"));
        assert!(bytes(&folder) <= limit);
        age(&folder);
    }
    assert_eq!(
        [1, 2, 3, 4, 6, 7].map(|value| is_cached(&folder, value)),
        [true, false, false, false, true, true]
    );

    // Entries that are older than the ledger count too.
    fs::remove_file(folder.path("cache/petrary-entries/ledger")).unwrap();
    folder.warm(&format!("PETRARY_CACHE_SIZE={} {WARM} -DVALUE=8", 2 * KERNEL_BYTES));
    assert!(bytes(&folder) <= 2 * KERNEL_BYTES && is_cached(&folder, 8));
}

#[test]
fn a_warm_up_that_does_not_fit_fails() {
    let folder = project();
    folder.write(
        "all.toml",
        "version = 1\n[[build]]\nsources = ['src']\ndefines.VALUE = [1, 2, 3, 4]",
    );
    folder.expect(
        "PETRARY_CACHE_SIZE=20KiB petrary warm all.toml",
        1,
        &["evicted", "raise PETRARY_CACHE_SIZE"],
    );
    folder.expect("petrary warm all.toml", 0, &[" 0 failed"]);
    // A warm-up's cached kernels count as much as those that it built.
    folder.write(
        "more.toml",
        "version = 1\n[[build]]\nsources = ['src']\ndefines.VALUE = [1, 2, 3, 4, 5]",
    );
    let line = format!("PETRARY_CACHE_SIZE={} petrary warm more.toml -j 1", 4 * KERNEL_BYTES);
    folder.expect(&line, 1, &["evicted"]);
}

#[test]
fn stats_verify_prune_and_clear() {
    let folder = project();
    for command in ["stats", "verify", "prune", "clear"] {
        folder.expect(&format!("petrary cache {command}"), 0, &[" 0 "]);
        assert!(!folder.path("cache").exists());
    }
    for value in [1, 2, 3] {
        folder.warm(&format!("{WARM} -DVALUE={value}"));
        age(&folder);
    }
    folder.expect(
        "petrary cache stats",
        0,
        &["/cache\n", "limit   1.0 GiB", "code          3  12.0 KiB", "total         9"],
    );
    folder.expect("petrary cache verify", 0, &["9 whole"]);
    folder.expect(&format!("petrary cache prune --size {}", 2 * KERNEL_BYTES), 0, &["deleted: 3"]);
    assert_eq!([1, 2, 3].map(|value| is_cached(&folder, value)), [false, true, true]);

    let [damaged, other] = folder.entries("code").try_into().unwrap();
    let [dead, living] =
        ["AAAAAAAA.part", "BBBBBBBB.part"].map(|ending| other.with_extension(ending));
    for file in [&damaged, &dead, &living] {
        fs::write(file, "half").unwrap();
    }
    fs::File::options()
        .write(true)
        .open(&dead)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    folder.expect(
        "petrary cache verify",
        1,
        &["5 whole", "1 bad", damaged.file_name().unwrap().to_str().unwrap()],
    );
    folder.expect("petrary cache prune", 0, &["deleted: 2"]);
    assert_eq!([damaged, dead, living].map(|file| file.exists()), [false, false, true]);
    folder.expect("PETRARY_CACHE=off petrary cache clear", 0, &["deleted: 6"]);
    assert_eq!(fs::read_dir(folder.path("cache")).unwrap().count(), 0);
}

#[test]
fn layers_are_read_in_turn_and_never_written() {
    let folder = project();
    for value in [1, 2] {
        folder.warm(&format!("PETRARY_CACHE_DIR=layers/{value} {WARM} -DVALUE={value}"));
    }
    let state = || {
        let files = files_under(&folder.path("layers")).into_iter();
        Vec::from_iter(files.map(|file| (file.metadata().unwrap().modified().unwrap(), file)))
    };
    let before = state();
    let list = std::env::join_paths(["layers/1", "layers/2"]).unwrap();
    let layers = format!("PETRARY_CACHE_LAYERS={}", list.display());
    let counts = [1, 2, 3].map(|value| folder.warm(&format!("{layers} {WARM} -DVALUE={value}")));
    assert_eq!((counts, folder.entries("code").len()), ([[0, 0, 1], [0, 0, 1], [1, 1, 0]], 1));
    folder.expect(&format!("{layers} petrary cache stats"), 0, &["layer   layers/2"]);
    folder.expect(&format!("{layers} petrary cache clear"), 0, &["deleted: 3"]);
    assert_eq!(state(), before);
}
