//! Mesa's software device for Vulkan, which two drivers meet.

/// The first major version that is known to run loops to their end, and to fuse `fma`.
pub const FIRST_EXACT: u32 = 26;

/// For the versions before that.
pub fn warning() -> String {
    format!(
        "this version of lavapipe may silently end a kernel's loops after 65,535 rounds in total; \
         use `cpu`, or Mesa {FIRST_EXACT} or later"
    )
}
