//! The cache, through the library's API. A process has one cache, so each test runs in a child
//! process.

mod bounds;
mod forms;
mod programs;
mod timeline;
mod variants;
mod warming;

use std::fmt::{Debug, Write};
use std::sync::{Barrier, Mutex};

use petrary::cache::{self, Mode, Settings};
use petrary::{Device, Kernel, Source, block};
use tempfile::TempDir;
use test_support::{is_child_process, run_child_process};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};

/// Runs the calling test in a child process, and returns `None`. In that process, it applies the
/// changed settings and returns the folder that holds the `cache` folder.
fn alone(change: impl FnOnce(&mut Settings, &TempDir)) -> Option<TempDir> {
    alone_with(&[], change)
}

/// Like [`alone`], with variables for the child process.
fn alone_with(
    variables: &[(&str, &str)],
    change: impl FnOnce(&mut Settings, &TempDir),
) -> Option<TempDir> {
    if !is_child_process() {
        run_child_process(variables);
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut settings = Settings::from_environment().unwrap();
    settings.mode = Mode::On;
    settings.folder = Some(folder.path().join("cache"));
    change(&mut settings, &folder);
    settings.apply().unwrap();
    Some(folder)
}

fn storing(value: u32) -> Source {
    Source::new("k.cl", "kernel void k(global uint *out) { *out = VALUE; }").define("VALUE", value)
}

fn kernel(device: &Device, value: u32) -> Kernel {
    device.build(&storing(value)).unwrap().kernel("k").unwrap()
}

fn stored_by(device: &Device, kernel: &Kernel) -> u32 {
    let queue = device.queue().unwrap();
    let out = device.zeros::<u32>(1).unwrap();
    // SAFETY: the kernel writes one value.
    unsafe { queue.launch(1, kernel, &[&out]) }.unwrap();
    queue.read(&out).unwrap()[0]
}

#[test]
fn threads_that_want_one_kernel_compile_it_once() {
    // With no folder there are no file locks, so the memory cache alone must prevent duplicate
    // work.
    let Some(_folder) = alone(|settings, _| settings.mode = Mode::Off) else { return };
    let device = Device::open("cpu").unwrap();
    let start = Barrier::new(16);
    let work = || {
        let queue = device.queue().unwrap();
        let mut out = device.zeros::<u32>(1).unwrap();
        start.wait();
        let kernel = kernel(&device, 7);
        start.wait();
        queue.enqueue(1, block!(|i| out[i] = 8)).unwrap();
        assert_eq!([stored_by(&device, &kernel), queue.read(&out).unwrap()[0]], [7, 8]);
    };
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(work);
        }
    });
    assert_eq!(cache::statistics().compiled, 2);
    assert!(Settings::from_environment().unwrap().apply().is_err());
}

/// A `tracing` subscriber that collects the text of the cache's events.
struct Listener(&'static Mutex<String>);

impl tracing::Subscriber for Listener {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        metadata.target() == "petrary::cache"
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut text = self.0.lock().unwrap();
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(text, "{value:?} "));
        text.push('\n');
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn each_miss_has_an_event_with_its_reason() {
    static HEARD: Mutex<String> = Mutex::new(String::new());
    let Some(folder) = alone(|_, _| {}) else { return };
    tracing::subscriber::set_global_default(Listener(&HEARD)).unwrap();
    let source = Source::new("k.cl", "#include <a.h>\nkernel void k(global int *x) { *x = A; }")
        .include_folder(&folder);
    for value in [1, 1, 2] {
        std::fs::write(folder.path().join("a.h"), format!("#define A {value}")).unwrap();
        Device::open("cpu").unwrap().build(&source).unwrap().kernel("k").unwrap();
    }
    let expected = [
        r#"miss "outline" "k.cl" there is no entry "#,
        r#"miss "code" "k" there is no entry "#,
        r#"hit "outline" "k.cl" Memory "#,
        r#"hit "code" "k" Memory "#,
        r#"miss "outline" "k.cl" the included file `a.h` has changed "#,
        r#"miss "code" "k" the included file `a.h` has changed "#,
    ];
    assert_eq!(Vec::from_iter(HEARD.lock().unwrap().lines()), expected);
}
