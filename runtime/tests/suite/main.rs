//! One suite for every device that the machine has. `PETRARY_DEVICE` narrows it to one.

mod blocks;
mod device_functions;
mod faults;
mod support;
