//! Interoperation: uses the program's and other libraries' memory in place.

#[cfg(feature = "cust")]
mod cust;
mod host;
#[cfg(feature = "wgpu-31")]
mod wgpu;
