//! The platform, of which there is one.

use std::sync::{Arc, LazyLock};

use opencl_sys::*;

use crate::c::{
    ClId, ClObject, InfoValue, OutPointer, OwnedHandle, create_for_good, named_versions, version,
};
use crate::{Result, require};

pub const NAME: &str = "Petrary";
pub const VERSION: &str = concat!("OpenCL 3.1 Petrary ", env!("CARGO_PKG_VERSION"));
pub const NUMERIC_VERSION: u32 = version(3, 1);
pub const EXTENSION: &str = "cl_khr_icd";

pub struct ClPlatform(OwnedHandle);

pub static PLATFORM: LazyLock<Arc<ClPlatform>> = LazyLock::new(|| create_for_good(ClPlatform));

impl ClObject for ClPlatform {
    const INVALID: cl_int = CL_INVALID_PLATFORM;

    fn handle(&self) -> &OwnedHandle {
        &self.0
    }
}

/// Answers a call that lists objects.
pub fn give<T>(
    all: impl FnOnce() -> Result<Vec<ClId<T>>>,
    room: cl_uint,
    ids: OutPointer<ClId<T>>,
    count: OutPointer<cl_uint>,
) -> Result {
    require(if ids.is_null() { !count.is_null() } else { room > 0 }, CL_INVALID_VALUE)?;
    count.set(0);
    let all = all()?;
    count.set(all.len() as cl_uint);
    ids.set_all(all.into_iter().take(room as usize));
    Ok(())
}

pub fn list(
    room: cl_uint,
    ids: OutPointer<ClId<ClPlatform>>,
    count: OutPointer<cl_uint>,
) -> Result {
    give(|| Ok(vec![PLATFORM.id()]), room, ids, count)
}

pub fn check(platform: ClId<ClPlatform>) -> Result {
    platform.get().map(drop)
}

pub fn info(platform: ClId<ClPlatform>, name: cl_uint) -> Result<InfoValue> {
    if !platform.is_null() {
        check(platform)?;
    }
    Ok(match name {
        CL_PLATFORM_PROFILE => "FULL_PROFILE".into(),
        CL_PLATFORM_VERSION => VERSION.into(),
        CL_PLATFORM_NUMERIC_VERSION => NUMERIC_VERSION.into(),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => NAME.into(),
        CL_PLATFORM_EXTENSIONS => EXTENSION.into(),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => named_versions([(EXTENSION, version(1, 0))]),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => 1u64.into(),
        CL_PLATFORM_ICD_SUFFIX_KHR => "PETRARY".into(),
        _ => return Err(CL_INVALID_VALUE),
    })
}
