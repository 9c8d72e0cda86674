//! Interoperation: uses other libraries' memory in place.

#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "wgpu-31")]
mod wgpu;
