//! The environment variables with which a test changes the stand-in's behaviour.

use std::sync::LazyLock;

use crate::error::Code;

/// `CUDA_STAND_IN_REFUSE_SLOW` refuses what a GPU only does slowly: a wait that spins, a kernel's
/// loads and atomics in the host's memory, and a copy between devices that could be peers and are
/// not. Polling then never sees work complete, as with a long kernel.
pub static REFUSES_SLOW: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("CUDA_STAND_IN_REFUSE_SLOW").is_some());

/// Returns the code that every kernel fault reports, if `CUDA_STAND_IN_FAULT` is `assert` or
/// `contained`.
pub fn fault_code() -> Option<Code> {
    match std::env::var("CUDA_STAND_IN_FAULT").ok()?.as_str() {
        "assert" => Some(Code::Assert),
        "contained" => Some(Code::Contained),
        other => panic!("CUDA_STAND_IN_FAULT cannot be `{other}`"),
    }
}

/// The most devices that the stand-in poses as.
pub const MAX_DEVICES: usize = 8;

/// The number of devices, from `CUDA_STAND_IN_DEVICES`.
pub static DEVICES: LazyLock<usize> = LazyLock::new(|| {
    let Ok(text) = std::env::var("CUDA_STAND_IN_DEVICES") else { return 1 };
    let count = text.parse().ok().filter(|count| (1..=MAX_DEVICES).contains(count));
    count.unwrap_or_else(|| panic!("CUDA_STAND_IN_DEVICES cannot be `{text}`"))
});
