//! Finds NVIDIA's driver library.
//!
//! A CUDA toolkit has a stub of that library, for linking. The stub often lies on the library path,
//! and must not hide the driver.

use std::path::PathBuf;

use cudarc::driver::sys::CUresult;
use libloading::Library;

use crate::{Error, Result};

/// The driver always has the first name. A stub usually has only the second.
const NAMES: &[&str] =
    if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

/// The folders where distributions, WSL and containers put the driver.
const USUAL_FOLDERS: [&str; 6] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",
];

/// Opens the first CUDA library that is not a stub. The library is never unloaded.
pub fn open() -> Result<&'static Library> {
    let Some(first) = NAMES.iter().find_map(|name| load(name.into())) else {
        return Err(Error::Failed(
            "NVIDIA's driver library (libcuda, nvcuda) is not installed".into(),
        ));
    };
    // The system's loader stops at the first file of a name, so libraries that a stub hides are
    // tried by their full paths.
    let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = std::env::split_paths(&library_path).chain(USUAL_FOLDERS.map(PathBuf::from));
    let hidden = folders.filter_map(|folder| load(folder.join(NAMES[0])));
    match std::iter::once(first).chain(hidden).find(|library| !is_stub(library)) {
        Some(library) => Ok(Box::leak(Box::new(library))),
        None => Err(Error::Failed(
            "the only CUDA library is a toolkit's stub: install NVIDIA's driver".into(),
        )),
    }
}

fn load(path: PathBuf) -> Option<Library> {
    // SAFETY: loading NVIDIA's library, or its stub, is sound.
    unsafe { Library::new(path) }.ok()
}

fn is_stub(library: &Library) -> bool {
    // SAFETY: that is the function's type, and it takes no pointer.
    let code = unsafe {
        symbol::<unsafe extern "C" fn(u32) -> u32>(library, "cuInit").map(|init| init(0))
    };
    code == Ok(CUresult::CUDA_ERROR_STUB_LIBRARY as u32)
}

/// Returns the latest version of CUDA that the driver supports, as 1000 times the major number plus
/// 10 times the minor.
pub fn version(library: &Library) -> Result<i32> {
    let mut version = 0;
    // SAFETY: that is the function's type, and it writes one integer.
    unsafe {
        symbol::<unsafe extern "C" fn(*mut i32) -> u32>(library, "cuDriverGetVersion")?(
            &mut version,
        )
    };
    Ok(version)
}

/// Looks up a function of the library.
///
/// # Safety
/// `F` is the type of that function, which is not called once the library has been dropped.
pub unsafe fn symbol<F: Copy>(library: &Library, name: &str) -> Result<F> {
    // SAFETY: passed on to the caller.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    found
        .map(|symbol| *symbol)
        .map_err(|_| Error::Failed(format!("the CUDA driver lacks {name}: update it")))
}
