//! Damaged entries, and folders that cannot be written or trusted.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use super::{HEADER_BYTES, KERNEL, RUN, WARM, files_under, forge, project};
use crate::{Folder, Outcome};

/// Asserts that the kernel ran, with this many warnings about the cache.
#[track_caller]
fn assert_costs(outcome: &Outcome, warnings: usize) {
    let said = outcome.stderr.lines().filter(|line| line.contains("cache")).count();
    assert_eq!((outcome.result(), said), ("1", warnings), "{outcome:#?}");
}

fn set_mode(folder: &Folder, name: &str, mode: u32) {
    fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
}

#[test]
fn damaged_entries_and_those_of_other_versions_are_replaced() {
    let folder = project();
    let damages: [fn(&mut Vec<u8>); 6] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes.fill(0),
        |bytes| *bytes.iter_mut().nth_back(40).unwrap() ^= 1,
        |bytes| bytes[HEADER_BYTES - 1] ^= 1,
        |bytes| bytes[.."petrary cache 9".len()].copy_from_slice(b"petrary cache 9"),
    ];
    folder.warm(WARM);
    for (damage, reason) in
        damages.into_iter().zip(["damaged"; 5].into_iter().chain(["another version"]))
    {
        for path in [folder.entries("code"), folder.entries("outline")].concat() {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        folder.expect(&format!("PETRARY_CACHE=required {RUN}"), 1, &[reason]);
        assert_costs(&folder.run(RUN), 0);
        assert_eq!(folder.warm(WARM), [0, 0, 1]);
    }
}

#[test]
fn no_entry_stands_in_for_another() {
    let folder = project();
    for value in [1, 2] {
        _ = folder.warm(&format!("{WARM} -DVALUE={value}"));
    }
    let [a, b] = folder.entries("code").try_into().unwrap();
    let aside = folder.path("aside");
    for (from, to) in [(&a, &aside), (&b, &a), (&aside, &b)] {
        fs::rename(from, to).unwrap();
    }
    assert_eq!(
        [1, 2].map(|value| folder.run(&format!("{RUN} -DVALUE={value}")).result().to_owned()),
        ["1", "2"]
    );
}

#[test]
fn code_that_the_driver_refuses_is_replaced() {
    let folder = project();
    folder.warm(WARM);
    let entry = &folder.entries("code")[0];
    let whole = fs::read(entry).unwrap();
    // The key and the length come first, and then the table of kernels.
    forge(entry, |contents| {
        for at in [0, 35, 36, 37] {
            contents[at] ^= 0x7f;
        }
    });
    folder.expect(
        &format!("PETRARY_CACHE=required {RUN}"),
        1,
        &["the driver refused", "holds no kernel"],
    );
    assert_costs(&folder.run(RUN), 0);
    assert_eq!(fs::read(entry).unwrap(), whole);
}

#[test]
fn a_binary_that_the_driver_refuses_is_replaced() {
    let folder = project();
    let Some(device) = folder.device("opencl") else { return };
    let has_compiled = || {
        let outcome = folder.run(&format!("{WARM} --device {device} --json"));
        assert_eq!(outcome.status, Some(0), "{outcome:#?}");
        outcome.json()["kernels"][0]["driver_compiled"] == true
    };
    assert!(has_compiled());
    forge(&folder.entries("binary")[0], |contents| contents.fill(b'x'));
    assert_eq!([has_compiled(), has_compiled()], [true, false]);
}

#[test]
fn modes_that_forbid_writing_write_nothing() {
    let folder = project();
    for mode in ["off", "read-only"] {
        assert_costs(&folder.run(&format!("PETRARY_CACHE={mode} {RUN}")), 0);
        assert!(!folder.path("cache").exists());
    }
    folder.warm(WARM);
    assert_eq!(
        ["off", "read-only"].map(|mode| folder.warm(&format!("PETRARY_CACHE={mode} {WARM}"))),
        [[1, 1, 0], [0, 0, 1]]
    );
    for (name, value) in
        [("PETRARY_CACHE", "yes"), ("PETRARY_CACHE_SIZE", "big"), ("PETRARY_CACHE_TRUST", "no")]
    {
        folder.expect(&format!("{name}={value} {RUN}"), 1, &[&format!("{name} is `{value}`")]);
    }
}

#[test]
fn a_missing_folder_is_made_and_an_impossible_one_costs_one_warning() {
    let folder = project();
    assert_costs(&folder.run(&format!("PETRARY_CACHE_DIR=a/b/c {RUN}")), 0);
    assert_costs(
        &folder.run(&format!("PETRARY_CACHE_DIR=src/k.cl PETRARY_CACHE_LAYERS=gone {RUN}")),
        1,
    );
    // A warm-up fails if it can store nothing.
    folder.expect(&format!("PETRARY_CACHE_DIR=src/k.cl {WARM}"), 1, &["cannot be kept"]);
}

#[test]
fn a_full_disk_costs_one_warning_and_leaves_no_part_of_an_entry() {
    let folder = project();
    let mut command = folder.command(RUN);
    // SAFETY: these calls take no lock and allocate nothing.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 100, rlim_max: 100 });
            Ok(())
        })
    };
    assert_costs(&command.output().unwrap().into(), 1);
    assert_eq!(
        ["code", "outline", "part", "lock"].map(|ending| folder.entries(ending).len()),
        [0; 4]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_only_folder_serves_and_costs_one_warning_for_a_miss() {
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    let folder = project();
    folder.warm(WARM);
    let chmod = |mode| {
        std::process::Command::new("chmod")
            .args(["-R", mode])
            .arg(folder.path("cache"))
            .status()
            .unwrap()
    };
    chmod("a-w");
    let run = |line: &str| {
        let mut command = folder.command(line);
        // SAFETY: the call takes no lock and allocates nothing. It makes file permissions apply to
        // root too.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
                Ok(())
            })
        };
        command.output().unwrap().into()
    };
    let outcomes =
        [run(&format!("PETRARY_CACHE=required {RUN}")), run(&format!("{RUN} -Dk=other"))];
    chmod("u+w");
    assert_costs(&outcomes[0], 0);
    assert_costs(&outcomes[1], 1);
}

#[test]
fn a_folder_that_is_deleted_meanwhile_is_made_again() {
    let folder = project();
    let warming = folder.warm_held_at("later.cl", &format!("{WARM} later.cl -j 1"));
    fs::remove_dir_all(folder.path("cache")).unwrap();
    let outcome = warming.finish(&KERNEL.replace("VALUE", "2"));
    assert!(
        outcome.result().contains("2 built") && !outcome.stderr.contains("cache"),
        "{outcome:#?}"
    );
    assert_eq!(folder.entries("code").len(), 1);
}

#[test]
fn the_folder_is_private_and_one_that_is_not_is_loaded_only_if_trusted() {
    let folder = project();
    folder.warm(WARM);
    for item in walkdir::WalkDir::new(folder.path("cache")) {
        assert_eq!(item.as_ref().unwrap().metadata().unwrap().mode() & 0o077, 0, "{item:?}");
    }
    let code = folder.entries("code").remove(0);
    let before = files_under(&folder.path("cache"));
    for (name, mode) in
        [("cache", 0o700), ("cache/petrary-entries", 0o700), (code.to_str().unwrap(), 0o600)]
    {
        set_mode(&folder, name, mode | 0o002);
        folder.expect(
            &format!("PETRARY_CACHE=required {RUN}"),
            1,
            &["other users can write", "PETRARY_CACHE_TRUST"],
        );
        assert_costs(
            &folder.run(&format!("PETRARY_CACHE_TRUST=1 PETRARY_CACHE=required {RUN}")),
            0,
        );
        assert_costs(&folder.run(RUN), 1);
        set_mode(&folder, name, mode);
    }
    set_mode(&folder, "cache", 0o777);
    assert_eq!(folder.run(&format!("{RUN} -DVALUE=2")).result(), "2");
    assert_eq!(files_under(&folder.path("cache")), before);
    folder.expect("petrary cache export all.bin", 1, &["other users can write"]);
    folder.expect(
        &format!("PETRARY_CACHE_DIR=own PETRARY_CACHE_LAYERS=cache PETRARY_CACHE=required {RUN}"),
        1,
        &["other users"],
    );
}

#[test]
fn clear_and_prune_delete_only_the_caches_own_files() {
    let like_an_entry = format!("{}.code", "0".repeat(62));
    for command in ["clear", "prune --size 0"] {
        let folder = project();
        for name in
            ["notes.txt", "ledger", "petrary-entries/notes.txt", "petrary-entries/ab/mine.code"]
        {
            folder.write(name, "mine");
        }
        for place in [
            "ab",
            "elsewhere",
            "petrary-entries/abc",
            &format!("petrary-entries/cd/{like_an_entry}"),
        ] {
            folder.write(&format!("{place}/{like_an_entry}"), "mine");
        }
        symlink("../elsewhere", folder.path("petrary-entries/ef")).unwrap();
        for name in ["", "petrary-entries"] {
            set_mode(&folder, name, 0o755);
        }
        // The cache keeps two files beside its entries, and may write entries through the link.
        let is_spared = |file: &PathBuf| {
            let is_behind_link =
                file.starts_with(folder.path("elsewhere")) && !file.ends_with(&like_an_entry);
            is_behind_link
                || file.ends_with("petrary-entries/ledger")
                || file.ends_with("pruning.lock")
        };
        let own = || {
            Vec::from_iter(
                files_under(&folder.path("")).into_iter().filter(|file| !is_spared(file)),
            )
        };
        let before = own();
        folder.warm(&format!("PETRARY_CACHE_DIR=. {WARM}"));
        assert!(own().len() > before.len());
        folder.expect(&format!("PETRARY_CACHE_DIR=. petrary cache {command}"), 0, &["deleted"]);
        assert_eq!(own(), before);
    }
}
