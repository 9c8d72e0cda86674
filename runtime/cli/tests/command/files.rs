//! The files that `run` reads and writes.

use std::process::Command;

use crate::{Folder, Outcome, skip};

#[test]
fn what_numpy_saves_is_read_or_refused_by_name() {
    if !Command::new("python3")
        .args(["-c", "import numpy"])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return skip("python3 with NumPy is not on the PATH");
    }
    let folder = Folder::with(&[("files.py", include_str!("files.py"))]);
    let mut python = Command::new("python3");
    python
        .args(["files.py", env!("CARGO_BIN_EXE_petrary")])
        .current_dir(&folder.0)
        .env("PETRARY_CACHE", "off");
    let Outcome { status, stderr, .. } = python.output().unwrap().into();
    assert_eq!(status, Some(0), "{stderr}");
}

#[test]
fn sources_and_recordings_work_as_windows_saves_them() {
    let folder = Folder::with(&[(
        "k.cl",
        "#define N 2 * \\\n 21\nkernel void k() { printf(\"got %d\", N); }\n",
    )]);
    folder.expect("petrary compile k.cl --target ir -o k.ir", 0, &[]);
    folder.expect("PETRARY_RECORD=k.jsonl petrary run k.cl --global 1", 0, &[]);
    for name in ["k.cl", "k.ir", "k.jsonl"] {
        let text = std::fs::read_to_string(folder.path(name)).unwrap();
        folder.write(name, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    folder.expect("PETRARY_CACHE_DIR=empty petrary warm k.jsonl", 0, &["1 built"]);
    for name in ["k.cl", "k.ir"] {
        folder.expect(&format!("petrary run {name} --global 1"), 0, &["got 42"]);
    }
}

#[cfg(unix)]
mod saving {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    const RUN: &str = "petrary run k.cl --global 1 --arg x=zeros:100000 --save x";

    fn folder() -> Folder {
        Folder::with(&[
            ("k.cl", "kernel void k(global int *x) { *x = 7; }"),
            ("old.npy", "the only copy"),
        ])
    }

    #[test]
    fn a_write_that_fails_or_is_killed_half_way_leaves_no_half() {
        let folder = folder();
        for (name, is_killed) in
            [("new.npy", false), ("old.npy", false), ("new.npy", true), ("old.npy", true)]
        {
            let mut command = folder.command(&format!("PETRARY_CACHE=off {RUN}={name}"));
            let Outcome { status, stderr, .. } =
                limit_files(&mut command, 50_000, is_killed).output().unwrap().into();
            assert_eq!(status, (!is_killed).then_some(1), "{stderr}");
            assert!(!folder.path("new.npy").exists());
            assert_eq!(fs::read(folder.path("old.npy")).unwrap(), b"the only copy");
            if !is_killed {
                assert!(stderr.contains(&format!("cannot write {name}")), "{stderr}");
                assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
            }
        }
    }

    #[test]
    fn links_and_permissions_stay() {
        let folder = folder();
        fs::set_permissions(folder.path("old.npy"), fs::Permissions::from_mode(0o640)).unwrap();
        for name in ["old.npy", "new.npy"] {
            symlink(name, folder.path("link")).unwrap();
            folder.expect(&format!("{RUN}=link"), 0, &[]);
            assert!(folder.path("link").is_symlink() && folder.numbers::<i32>(name).1[0] == 7);
            fs::remove_file(folder.path("link")).unwrap();
        }
        let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
        assert_eq!([mode("old.npy"), mode("new.npy")], [0o640, mode("k.cl")]);
        folder.expect(&format!("{RUN}=no/folder.npy"), 1, &["cannot write no/folder.npy"]);
    }
}

/// Limits the size of a command's files. A write past the limit kills the process, or else fails as
/// on a full disk.
#[cfg(unix)]
pub fn limit_files(command: &mut Command, bytes: libc::rlim_t, is_killed: bool) -> &mut Command {
    let limit = move || {
        // SAFETY: the calls only read their arguments.
        unsafe {
            libc::signal(libc::SIGXFSZ, if is_killed { libc::SIG_DFL } else { libc::SIG_IGN });
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes });
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, limit) }
}
