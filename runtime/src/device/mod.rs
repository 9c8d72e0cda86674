//! Finds and describes devices, and parses the targets that stand in for them. This is the only
//! layer that knows drivers and code formats by name.

pub(crate) mod discovery;
pub(crate) mod fork;
mod limits;
mod processor;
mod target;

pub(crate) use discovery::DiscoveredDevice;
pub use discovery::DriverNote;
pub use limits::Limits;
pub use target::Target;
pub(crate) use target::{spec_for_checking_options, specs_for_all_features};

#[doc(inline)]
pub use petrary_target::DeviceKind;
