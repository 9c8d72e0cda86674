//! NVIDIA's libraries, opened at run time.

use std::ffi::OsStr;

use libloading::Library;

use crate::Result;

/// The first of these that opens. It stays open for good.
pub fn open(names: &[impl AsRef<OsStr>]) -> Result<&'static Library> {
    // SAFETY: NVIDIA's libraries are sound to load.
    let found = names.iter().find_map(|name| unsafe { Library::new(name.as_ref()) }.ok());
    let missing = || format!("{} is not on the library path", names[0].as_ref().display());
    Ok(Box::leak(Box::new(found.ok_or_else(missing)?)))
}

/// Defines a struct of C functions that each return a status, with a method for each that checks
/// it.
macro_rules! functions {
    ($table:ident { $($name:ident($($argument:ident: $ty:ty),*);)* }) => {
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        struct $table {
            $($name: unsafe extern "C" fn($($ty),*) -> i32,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            fn find(library: &'static libloading::Library) -> $crate::Result<Self> {
                // SAFETY: the types are those of the library's header.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }

            $(
                /// # Safety
                /// As in the library's manual.
                unsafe fn $name(&self, $($argument: $ty),*) -> $crate::Result<()> {
                    // SAFETY: the caller's.
                    match unsafe { (self.$name)($($argument),*) } {
                        0 => Ok(()),
                        status => Err(format!("{} failed with status {status}", stringify!($name)).into()),
                    }
                }
            )*
        }
    };
}
pub(crate) use functions;
