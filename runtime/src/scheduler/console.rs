//! Writes to the process's standard streams, even while the program holds their locks.
//!
//! The thread that holds a lock may be waiting for the very launch that is printing. The standard
//! library has no `try_lock` for these streams, so a helper thread waits for the lock. If that
//! takes too long, the text goes straight to the stream's file descriptor.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use petrary_drivers::fork::PerProcess;
use petrary_drivers::sync::Mutex;

/// How long the program may hold a lock before the text bypasses it.
const TIMEOUT: Duration = Duration::from_millis(200);

pub static STDOUT: Console =
    Console::new(|| Box::new(io::stdout().lock()), || duplicate(&io::stdout()));
pub static STDERR: Console =
    Console::new(|| Box::new(io::stderr().lock()), || duplicate(&io::stderr()));

/// Standard output or standard error.
pub struct Console {
    lock: fn() -> Box<dyn Write>,
    unlocked: fn() -> io::Result<File>,
    /// Whether a helper thread is waiting for the lock. Text then bypasses the lock at once, so
    /// that only one launch is delayed.
    is_held: AtomicBool,
    /// Held while a text is written, so that two texts do not interleave.
    turn: PerProcess<Mutex<()>>,
}

impl Console {
    const fn new(lock: fn() -> Box<dyn Write>, unlocked: fn() -> io::Result<File>) -> Self {
        Self { lock, unlocked, is_held: AtomicBool::new(false), turn: PerProcess::new() }
    }

    /// Writes text. As in C, a closed stream is not an error for the kernel.
    pub fn write(&'static self, text: Vec<u8>) {
        let _turn = self.turn.get_or_init(Mutex::default).lock();
        let unwritten =
            if self.is_held.load(Relaxed) { Some(text) } else { self.write_under_lock(text) };
        if let Some(text) = unwritten {
            _ = (self.unlocked)().and_then(|mut file| file.write_all(&text));
        }
    }

    /// Writes under the stream's lock, which keeps the text after any unfinished line of the
    /// program's. Returns the text if the lock was not free in time.
    fn write_under_lock(&'static self, text: Vec<u8>) -> Option<Vec<u8>> {
        let text = Arc::new(Mutex::new(Some(text)));
        let offered = text.clone();
        let (tell, has_lock) = mpsc::channel();
        self.is_held.store(true, Relaxed);
        let writer = thread::Builder::new().name("petrary-print".into()).spawn(move || {
            let mut stream = (self.lock)();
            self.is_held.store(false, Relaxed);
            let text = offered.lock().take();
            _ = tell.send(());
            if let Some(text) = text {
                _ = stream.write_all(&text).and_then(|()| stream.flush());
            }
        });
        _ = has_lock.recv_timeout(TIMEOUT);
        let unwritten = text.lock().take();
        match writer {
            Ok(writer) if unwritten.is_none() => {
                _ = writer.join();
            }
            Ok(_) => {}
            Err(_) => self.is_held.store(false, Relaxed),
        }
        unwritten
    }
}

#[cfg(unix)]
fn duplicate(stream: &impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn duplicate(stream: &impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}
