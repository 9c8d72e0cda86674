//! Finds other vendors' platforms without the loader, whose list under `petrary opencl` holds
//! Petrary's alone.

use std::ffi::{c_char, c_void};
use std::fs;
use std::path::{Path, PathBuf};

use libloading::Library;
use opencl3::platform::Platform;

type GetFunctionAddress = unsafe extern "C" fn(*const c_char) -> Option<GetPlatformIds>;
type GetPlatformIds = unsafe extern "C" fn(u32, *mut *mut c_void, *mut u32) -> i32;

/// The first entry in the table of a platform that a loader must set up before it can be called.
const ICD2_TAG: u64 = u64::from_be_bytes(*b"OPENCL31");

/// Loads the platforms that `PETRARY_OPENCL_VENDORS` names: a folder of `.icd` files, or one such
/// file. Adds the reason for each that fails to `refused`.
pub fn platforms(refused: &mut Vec<String>) -> Vec<Platform> {
    let place = PathBuf::from(
        std::env::var_os("PETRARY_OPENCL_VENDORS").unwrap_or("/etc/OpenCL/vendors".into()),
    );
    let listed =
        fs::read_dir(&place).map(|entries| entries.flatten().map(|entry| entry.path()).collect());
    let mut files: Vec<_> = listed.unwrap_or_else(|_| vec![place]);
    files.retain(|file| file.extension().is_some_and(|extension| extension == "icd"));
    files.sort();
    let mut platforms = Vec::new();
    for file in &files {
        match load(file) {
            Ok(found) => platforms.extend(found),
            Err(reason) => refused.push(format!("{}: {reason}", file.display())),
        }
    }
    platforms
}

/// Loads the library that an `.icd` file names, and returns its platforms.
fn load(file: &Path) -> Result<Vec<Platform>, Box<dyn std::error::Error>> {
    let text = fs::read_to_string(file)?;
    if text.contains("petrary_opencl") {
        return Ok(Vec::new());
    }
    let mut ids = [std::ptr::null_mut(); 16];
    let mut count = 0;
    // SAFETY: the file names an installable client driver, which has these functions, and whose
    // objects start with a pointer to their table. It stays loaded for good.
    unsafe {
        let library = Box::leak(Box::new(Library::new(text.trim())?));
        let lookup = library.get::<GetFunctionAddress>(b"clGetExtensionFunctionAddress\0")?;
        let list = lookup(c"clIcdGetPlatformIDsKHR".as_ptr())
            .ok_or("it is not an installable client driver")?;
        let status = list(ids.len() as u32, ids.as_mut_ptr(), &raw mut count);
        if status != 0 {
            return Ok(Vec::new());
        }
        let ids = ids.into_iter().take(count as usize);
        if ids.clone().any(|id| id.cast::<*const u64>().read().read() == ICD2_TAG) {
            return Err(
                "only the loader can set it up; have the loader list it beside Petrary".into()
            );
        }
        Ok(ids.map(Platform::new).collect())
    }
}
