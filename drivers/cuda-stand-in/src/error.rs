//! The driver's result codes, and the explanations that go with them.

use std::ffi::CStr;

macro_rules! codes {
    ($($variant:ident = $value:literal, $name:literal, $text:literal;)*) => {
        /// `CUresult`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Code {
            $($variant = $value,)*
        }

        /// The name and the description of a code.
        pub(crate) fn describe(code: u32) -> Option<(&'static CStr, &'static CStr)> {
            match code {
                $($value => Some(($name, $text)),)*
                _ => None,
            }
        }
    };
}

codes! {
    Success = 0, c"CUDA_SUCCESS", c"no error";
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"the driver is not initialised";
    NoDevice = 100, c"CUDA_ERROR_NO_DEVICE", c"no CUDA device was found";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"no such device";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"no valid context is current";
    PeerAccessUnsupported = 217, c"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
        c"the devices cannot reach each other's memory";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"the PTX did not compile";
    Contained = 226, c"CUDA_ERROR_CONTAINED", c"the device has contained an exception";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"no such handle";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"no such symbol";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"the work is not finished";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"illegal memory access";
    PeerAccessAlreadyEnabled = 704, c"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED",
        c"peer access is enabled already";
    Assert = 710, c"CUDA_ERROR_ASSERT", c"an assertion failed on the device";
    IllegalInstruction = 715, c"CUDA_ERROR_ILLEGAL_INSTRUCTION", c"illegal instruction";
    MisalignedAddress = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned address";
    InvalidAddressSpace = 717, c"CUDA_ERROR_INVALID_ADDRESS_SPACE",
        c"wrong address space for the operation";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"the launch failed";
    NotPermitted = 800, c"CUDA_ERROR_NOT_PERMITTED", c"the operation is not permitted";
}

#[derive(Clone, Debug)]
pub(crate) struct Error {
    pub code: Code,
    pub reason: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Code {
    #[cold]
    pub(crate) fn because(self, reason: impl Into<String>) -> Error {
        Error { code: self, reason: reason.into() }
    }
}

/// Returns an error with the code and the formatted reason, unless the condition holds.
macro_rules! require {
    ($condition:expr, $code:ident, $($reason:tt)+) => {
        if !$condition {
            return Err($crate::error::Code::$code.because(format!($($reason)+)));
        }
    };
}
pub(crate) use require;
