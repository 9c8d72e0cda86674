//! Opens NVIDIA's libraries at run time.

use std::ffi::OsStr;

use libloading::Library;

use crate::Result;

/// Opens the first library in `names` that loads. It is never closed.
pub fn open(names: &[impl AsRef<OsStr>]) -> Result<&'static Library> {
    // SAFETY: NVIDIA's libraries are sound to load.
    let found = names.iter().find_map(|name| unsafe { Library::new(name.as_ref()) }.ok());
    let missing = || format!("{} is not on the library path", names[0].as_ref().display());
    Ok(Box::leak(Box::new(found.ok_or_else(missing)?)))
}

/// Defines a struct of C functions that return a status code, with a method for each that turns the
/// code into a `Result`.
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
                    // SAFETY: the caller upholds the function's contract.
                    match unsafe { (self.$name)($($argument),*) } {
                        0 => Ok(()),
                        status => {
                            let name = stringify!($name);
                            Err(format!("{name} failed with status {status}").into())
                        }
                    }
                }
            )*
        }
    };
}
pub(crate) use functions;
