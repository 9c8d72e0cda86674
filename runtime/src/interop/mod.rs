//! Other libraries' memory, used where it is.

#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "wgpu-31")]
mod wgpu;
