//! The public modules of the device library. The front end defines their functions; their
//! introductions are here, since those link to the runtime and run on a device.

pub mod atomic;
pub mod bytes;
pub mod group;
pub mod operators;
pub mod sub_group;
