//! Sub-groups (CUDA's warps): the parts of a group that run in lockstep. The device chooses their
//! size, so code must work for any.
//!
//! At present a sub-group is one work-item on every device, as on the host.

#[doc(inline)]
pub use petrary_rust_front::library::sub_group::*;
