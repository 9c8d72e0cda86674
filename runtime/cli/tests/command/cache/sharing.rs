//! Many processes that share one cache folder.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{RUN, WARM, project};
use crate::{Folder, Outcome};

const PROCESSES: usize = 16;

/// A warm-up process that is blocked on reading one of its files.
pub struct Held(Child, fs::File);

impl Folder {
    /// Creates the file as a named pipe, so that a reader blocks on it.
    pub(super) fn make_pipe(&self, name: &str) {
        assert!(
            std::process::Command::new("mkfifo").arg(self.path(name)).status().unwrap().success()
        );
    }

    /// Starts a warm-up, and returns once it has opened the pipe.
    pub(super) fn warm_held_at(&self, name: &str, line: &str) -> Held {
        self.make_pipe(name);
        Held(self.command(line).spawn().unwrap(), fs::File::create(self.path(name)).unwrap())
    }

    fn run_at_once(&self, line: &str) -> Vec<Outcome> {
        let children = Vec::from_iter((0..PROCESSES).map(|_| self.command(line).spawn().unwrap()));
        children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect()
    }
}

impl Held {
    pub fn finish(self, source: &str) -> Outcome {
        let Self(child, mut pipe) = self;
        pipe.write_all(source.as_bytes()).unwrap();
        drop(pipe);
        child.wait_with_output().unwrap().into()
    }
}

pub fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came to pass");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Returns a project that compiles slowly enough for processes to overlap.
fn slow_project() -> Folder {
    let folder = project();
    let steps = "if (x[0] & 1) x[x[1]] += x[2] / x[3];".repeat(60);
    folder.write("src/k.cl", format!("kernel void k(global int *x) {{ {steps} }}"));
    folder
}

#[test]
fn processes_that_want_one_kernel_compile_it_once() {
    let outcomes = slow_project().run_at_once(&format!("{WARM} --json"));
    let sum = |count: &str| {
        outcomes.iter().map(|outcome| outcome.json()[count].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!([sum("built"), sum("cached")], [1, PROCESSES as u64 - 1]);
}

#[test]
fn a_killed_compiler_blocks_nobody() {
    let folder = slow_project();
    let is_killed_at_work = || {
        _ = fs::remove_dir_all(folder.path("cache"));
        let mut child = folder.command(WARM).spawn().unwrap();
        let is_at_work = || folder.entries("outline").len() == 1 && claims(&folder) == 1;
        wait_until(|| is_at_work() || !folder.entries("code").is_empty());
        child.kill().and_then(|()| child.wait()).unwrap();
        is_at_work() && folder.entries("code").is_empty()
    };
    wait_until(is_killed_at_work);
    assert_eq!(folder.warm(WARM), [1, 1, 0]);
    // A process deletes a lock only if it got the lock, and not if it gave up waiting.
    assert_eq!(claims(&folder), 0);
}

/// Counts the lock files of code entries.
fn claims(folder: &Folder) -> usize {
    let is_claim = |lock: &&PathBuf| {
        !lock.ends_with("pruning.lock") && !lock.with_extension("outline").exists()
    };
    folder.entries("lock").iter().filter(is_claim).count()
}

#[test]
fn results_are_right_where_no_lock_can_be_had() {
    let folder = project();
    folder.warm(WARM);
    for entry in [folder.entries("code"), folder.entries("outline")].concat() {
        fs::create_dir(entry.with_extension("lock")).and_then(|()| fs::remove_file(entry)).unwrap();
    }
    assert!(
        folder
            .run_at_once(RUN)
            .iter()
            .all(|outcome| outcome.result() == "1" && !outcome.stderr.contains("cache"))
    );
    assert_eq!(folder.warm(WARM), [0, 0, 1]);
}

#[test]
fn results_are_right_while_processes_are_killed_and_the_folder_is_pruned() {
    let folder = project();
    let is_over = AtomicBool::new(false);
    let work = || {
        let mut usual = Duration::ZERO;
        let mut kills = 0;
        for round in 0..8 {
            let value = fastrand::u32(0..12);
            let start = Instant::now();
            let mut child = folder
                .command(&format!("PETRARY_CACHE_SIZE=100KiB {RUN} -DVALUE={value}"))
                .spawn()
                .unwrap();
            if round % 2 == 1 {
                std::thread::sleep(usual.mul_f32(fastrand::f32()));
                child.kill().unwrap();
            }
            let outcome = Outcome::from(child.wait_with_output().unwrap());
            if round % 2 == 1 && outcome.status.is_none() {
                kills += 1;
            } else {
                assert!(
                    outcome.result() == value.to_string() && !outcome.stderr.contains("cache"),
                    "{outcome:#?}"
                );
                usual = start.elapsed();
            }
        }
        kills
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let commands =
                ["prune --size 40KiB", "verify", "prune --size 0", "clear"].into_iter().cycle();
            for command in commands.take_while(|_| !is_over.load(Relaxed)) {
                folder.expect(&format!("petrary cache {command}"), 0, &[]);
            }
        });
        let workers = Vec::from_iter((0..PROCESSES).map(|_| scope.spawn(work)));
        let kills = Vec::from_iter(workers.into_iter().map(|worker| worker.join()));
        is_over.store(true, Relaxed);
        assert!(kills.into_iter().map(Result::unwrap).sum::<u32>() > 0);
    });
    folder.expect("petrary cache verify", 0, &["0 bad"]);
}
