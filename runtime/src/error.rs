//! The error type of the whole crate.

use std::fmt;

use petrary_jit::diagnostic::Diagnostic;

/// A result whose error type defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from Petrary. Both `Display` and `Debug` print the message, which is meant for the
/// person who wrote the kernel.
#[derive(Clone)]
#[non_exhaustive]
pub enum Error {
    /// The requested device does not exist.
    #[non_exhaustive]
    NoDevice {
        /// The device's id, and why it was not found.
        message: String,
    },
    /// A file cannot be read or written.
    #[non_exhaustive]
    File {
        /// The path, and the system's reason.
        message: String,
    },
    /// A kernel does not compile for the device, or a manifest is wrong. The message holds all
    /// diagnostics, as a compiler prints them.
    #[non_exhaustive]
    Build {
        /// The diagnostics.
        message: String,
    },
    /// `PETRARY_CACHE` is `required`, and a kernel is not in the cache.
    #[non_exhaustive]
    NotCached {
        /// The kernel's name, and the reason for the cache miss.
        message: String,
    },
    /// A name, an argument, a size or a setting is invalid. The call had no effect.
    #[non_exhaustive]
    Invalid {
        /// What is wrong.
        message: String,
    },
    /// A kernel faulted. Either a block did something that would panic on the host, such as
    /// indexing out of range, or a checked kernel failed a check, or a launch ran past its time
    /// limit. The faulting operation was skipped. The rest of the launch ran, except for long loops
    /// and later child kernels.
    #[non_exhaustive]
    Fault {
        /// A description of the faulting operation.
        message: String,
        /// The source file of the faulting operation.
        file: String,
        /// The line in that file, counting from 1.
        line: u32,
        /// The column in that line, counting from 1.
        column: u32,
    },
    /// A command did not run, because a [`Signal`](crate::Signal) that it waited for was dropped.
    /// Or child kernels did not run, because of the events that they waited for.
    #[non_exhaustive]
    Cancelled {
        /// What the command waited for.
        message: String,
    },
    /// The device or the host has too little memory.
    #[non_exhaustive]
    OutOfMemory {
        /// The allocation that failed.
        message: String,
    },
    /// The device is lost, and can run no more work.
    #[non_exhaustive]
    DeviceLost {
        /// The device, and its driver's reason.
        message: String,
    },
    /// The vendor's driver reported some other error.
    #[non_exhaustive]
    Driver {
        /// The device, and its driver's reason.
        message: String,
    },
}

impl Error {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid { message: message.into() }
    }

    pub(crate) fn no_host_memory(bytes: u128) -> Self {
        Self::OutOfMemory { message: format!("the host has no memory for {bytes} bytes") }
    }

    pub(crate) fn file(action: &str, path: &std::path::Path, error: &std::io::Error) -> Self {
        Self::File { message: format!("cannot {action} {}: {error}", path.display()) }
    }

    pub(crate) fn later_version(what: &str, version: i64, known: u32) -> Self {
        Self::invalid(format!(
            "{what} has format version {version}, and the latest that this release reads is {known}"
        ))
    }

    pub(crate) fn build(diagnostics: &[Diagnostic]) -> Self {
        Self::Build { message: render(diagnostics) }
    }

    pub(crate) fn from_driver(device: &str, error: petrary_drivers::Error) -> Self {
        let message = format!("{device}: {error}");
        match error {
            petrary_drivers::Error::OutOfMemory(_) => Self::OutOfMemory { message },
            petrary_drivers::Error::Lost(_) => Self::DeviceLost { message },
            petrary_drivers::Error::Failed(_) => Self::Driver { message },
        }
    }
}

/// Formats diagnostics as a compiler prints them.
pub(crate) fn render(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fault { message, file, line, column } => {
                write!(f, "{message}, at {file}:{line}:{column}")
            }
            Self::NoDevice { message }
            | Self::File { message }
            | Self::Build { message }
            | Self::NotCached { message }
            | Self::Invalid { message }
            | Self::Cancelled { message }
            | Self::OutOfMemory { message }
            | Self::DeviceLost { message }
            | Self::Driver { message } => f.write_str(message),
        }
    }
}

/// Prints the plain message, because `unwrap` and a failing `main` use `Debug`, and escaped
/// diagnostics are unreadable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
