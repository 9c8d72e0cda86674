//! Which files the command may write, and which it must leave alone.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::Command;

use test_support::device_test;

use crate::{Folder, Outcome};

const SOURCE: &str =
    "#include \"lib/n.h\"\nkernel void k(global int *x, global int *y) { *x = N; }";
const HEADER: &str = "#define N 7";
const RUN: &str = "petrary run k.cl --global 1 --arg x=zeros:1 --arg y=zeros:1";

fn limit(command: &mut Command, resource: impl Into<i64>, most: libc::rlim_t) -> &mut Command {
    let resource = resource.into() as _;
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most });
            Ok(())
        })
    }
}

#[test]
fn no_spelling_of_an_output_replaces_the_source_or_a_header() {
    let folder = Folder::with(&[("k.cl", SOURCE), ("lib/n.h", HEADER)]);
    symlink("k.cl", folder.path("soft")).unwrap();
    symlink("lib", folder.path("linked")).unwrap();
    fs::hard_link(folder.path("k.cl"), folder.path("hard")).unwrap();
    for output in ["k.cl", "./lib/../k.cl", "soft", "hard", "lib/n.h", "linked/n.h"] {
        let lines = [
            format!("petrary compile k.cl --target ir -o {output}"),
            format!("petrary compile soft --target wgsl --emit passes -o {output}"),
            format!("{RUN} --save x={output}"),
        ];
        for line in lines.iter() {
            folder.expect(line, 1, &["would overwrite"]);
        }
        folder.expect(&format!("petrary cache export {output}"), 1, &["no bundle"]);
        for variable in ["PETRARY_TRACE", "PETRARY_RECORD"] {
            let outcome = folder.run(&format!("{variable}={output} {RUN}"));
            assert!(outcome.stderr.contains("something else"), "{outcome:?}");
        }
    }
    folder.write("forced.h", "");
    folder.expect(
        &format!("{RUN} --options=-include --options=forced.h --save x=forced.h"),
        1,
        &["would overwrite"],
    );
    assert_eq!(
        ["k.cl", "lib/n.h"].map(|name| fs::read_to_string(folder.path(name)).unwrap()),
        [SOURCE, HEADER]
    );
}

#[test]
fn no_output_replaces_another() {
    let folder = Folder::with(&[("k.cl", SOURCE), ("lib/n.h", HEADER)]);
    folder.expect(&format!("{RUN} --save x=a.npy --save y=lib/../a.npy"), 1, &["another output"]);
    folder.expect(&format!("PETRARY_TRACE=t.json {RUN} --save x=t.json"), 1, &["PETRARY_TRACE"]);
    folder.expect(&format!("{RUN} --save x=/dev/null --save y=/dev/null"), 0, &[]);
    assert!(!folder.path("a.npy").exists());
}

#[test]
fn an_export_clears_what_a_killed_one_left_and_nothing_else() {
    let folder =
        Folder::with(&[("k.cl", SOURCE), ("lib/n.h", HEADER), ("out/.petrary-notes.part", "")]);
    let count = || fs::read_dir(folder.path("out")).unwrap().count();
    folder.expect(RUN, 0, &[]);
    let mut export = folder.command("petrary cache export out/first");
    let killed =
        limit(limit(&mut export, libc::RLIMIT_CORE, 0), libc::RLIMIT_FSIZE, 64).output().unwrap();
    assert_eq!((killed.status.code(), count()), (None, 2));

    let in_use = fs::File::create(folder.path("out/.petrary-AAAAAAAA.part")).unwrap();
    in_use.lock().unwrap();
    folder.expect("petrary cache export out/second", 0, &[]);
    assert_eq!(count(), 3);
    assert!(
        ["second", ".petrary-notes.part", ".petrary-AAAAAAAA.part"]
            .iter()
            .all(|name| folder.path("out").join(name).exists())
    );
}

#[test]
fn a_header_that_cannot_be_read_is_not_called_missing() {
    let optional = "#if __has_include(\"circle.h\")\n#endif\nkernel void k() {}";
    let folder = Folder::with(&[("k.cl", SOURCE), ("lib/n.h", HEADER), ("optional.cl", optional)]);
    folder.expect("petrary run optional.cl --global 1", 0, &[]);
    symlink("circle.h", folder.path("circle.h")).unwrap();
    folder.expect(
        "petrary run optional.cl --global 1",
        1,
        &["cannot read the included file `circle.h`", "symbolic links"],
    );

    // At one of these limits the cache's lock takes the last descriptor.
    let run = |most| {
        Outcome::from(
            limit(&mut folder.command(&format!("{RUN} -DX={most}")), libc::RLIMIT_NOFILE, most)
                .output()
                .unwrap(),
        )
    };
    let messages: String = (4..16).map(|most| run(most).stderr).collect();
    assert!(
        messages.contains("`lib/n.h`: Too many open files") && !messages.contains("cannot find"),
        "{messages}"
    );
}

#[device_test]
fn a_kernel_over_a_limit_keeps_no_other_from_running(id: &str) {
    let source = "kernel void large(global int *x) { local int a[1 << 28]; a[*x] = 1; *x = a[1]; }
        kernel void k(global int *x) { local int a[4]; a[*x] = 7; *x = a[0]; }";
    let folder = Folder::with(&[("k.cl", source)]);
    let run = format!("petrary run k.cl --device {id} --global 1 --arg x=zeros:1 --save x=x.npy");
    folder.expect(&format!("{run} --kernel large"), 1, &["local memory"]);
    folder.expect(&format!("{run} --kernel k"), 0, &[]);
    assert_eq!(folder.numbers::<i32>("x.npy").1, [7]);
}
