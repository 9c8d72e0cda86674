//! Checks the version of lavapipe, Mesa's software device, for the `vulkan` and `wgpu` drivers.

use crate::{Error, Result};

/// The first major version that is known to run loops to their end.
const FIRST_USABLE: u32 = 26;

/// Refuses the versions that give wrong results.
pub fn check_version(major: u32) -> Result<()> {
    if major >= FIRST_USABLE {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "this version of lavapipe may silently end a kernel's loops after 65,535 rounds in total; \
         use `cpu`, or Mesa {FIRST_USABLE} or later"
    )))
}
