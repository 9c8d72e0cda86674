//! A process that exits with devices open. Vendors' exit handlers must find all work finished, and
//! no thread of Petrary's busy.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use petrary::cache::{self, Warmup};
use petrary::{Device, Event, Result, Signal, Source};
use test_support::{device_test, is_child_process, rerun_command};

const AT_REST: i32 = 42;
const PAUSE: Duration = Duration::from_millis(200);

/// Runs `start` on a device in a child process, which then exits. `is_at_rest` must hold in an exit
/// handler that was registered before any of Petrary's.
fn exit_after(id: &str, start: impl Fn(&Device) -> Result<()>, is_at_rest: fn() -> bool) {
    static IS_AT_REST: OnceLock<fn() -> bool> = OnceLock::new();
    extern "C" fn judge() {
        let is_at_rest = IS_AT_REST.get().is_some_and(|is_at_rest| is_at_rest());
        // SAFETY: the call only ends the process.
        unsafe { libc::_exit(if is_at_rest { AT_REST } else { 1 }) }
    }

    if is_child_process() {
        IS_AT_REST.set(is_at_rest).unwrap();
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(judge) };
        let device = Device::open(id).unwrap();
        start(&device).unwrap();
        std::process::exit(0);
    }
    let variables = [("PETRARY_DEVICE", id), ("PETRARY_CACHE", "off")];
    let output = rerun_command().envs(variables).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(AT_REST), "{}\n{errors}", output.status);
}

/// Has one of the device's own threads run `step`, once a command has ended.
fn on_watcher(device: &Device, step: fn()) -> Result<()> {
    struct Step(fn());

    impl Wake for Step {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }

    let gate = Signal::new();
    let mut buffer = device.zeros::<u32>(1 << 10)?;
    let mut event = device.queue()?.after([gate.event()]).fill(&mut buffer, 1)?;
    let waker = Waker::from(Arc::new(Step(step)));
    assert!(Pin::new(&mut event).poll(&mut Context::from_waker(&waker)).is_pending());
    gate.complete();
    Ok(())
}

#[device_test(except(cpu))]
fn the_exit_waits_for_a_thread_that_watches_a_device(id: &str) {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    static HAS_ENDED: AtomicBool = AtomicBool::new(false);
    let start = |device: &Device| {
        on_watcher(device, || {
            HAS_BEGUN.store(true, SeqCst);
            thread::sleep(PAUSE);
            HAS_ENDED.store(true, SeqCst);
        })?;
        while !HAS_BEGUN.load(SeqCst) {
            thread::yield_now();
        }
        Ok(())
    };
    exit_after(id, start, || HAS_ENDED.load(SeqCst));
}

#[device_test(except(cpu))]
fn the_exit_waits_for_work_in_flight_and_not_for_a_signal(id: &str) {
    static LAST: OnceLock<Event> = OnceLock::new();
    let start = |device: &Device| {
        let queue = device.queue()?;
        let mut count = device.zeros::<u32>(1)?;
        let mut events = Vec::new();
        // Children are launched in rounds, so the host has work to do after this thread has
        // stopped.
        for _ in 0..4 {
            events.push(
                queue.enqueue(1, petrary::block!(|_| petrary::enqueue(1, |_| count[0] += 1)))?,
            );
        }
        LAST.get_or_init(|| events.pop().unwrap());
        let never = Signal::new();
        queue.after([never.event()]).fill(&mut count, 0)?;
        std::mem::forget(never);
        Ok(())
    };
    exit_after(id, start, || LAST.get().is_some_and(Event::is_done));
}

#[device_test(except(cpu))]
fn the_exit_ends_a_warm_up(id: &str) {
    let start = |device: &Device| {
        let source = |value| {
            Source::new("k.cl", "kernel void k(global int *x) { *x = N; }").define("N", value)
        };
        let warming =
            (0..10_000).map(source).fold(Warmup::new().device(device), Warmup::source).start();
        while cache::statistics().driver_compiled == 0 {
            thread::yield_now();
        }
        std::mem::forget(warming);
        Ok(())
    };
    exit_after(id, start, || {
        let counts = || [cache::statistics().compiled, cache::statistics().driver_compiled];
        let before = counts();
        thread::sleep(PAUSE);
        counts() == before
    });
}
