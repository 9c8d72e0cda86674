//! The runtime and the compiler on every device. A function with `#[device_test]` becomes one test
//! for each device, such as `ranges::each_item_runs_once_in_small_tiles::on_vulkan`.

mod algorithms;
mod arguments;
mod blocks;
mod buffers;
mod builtins;
mod checked;
mod children;
#[cfg(all(unix, feature = "cpu"))]
mod cpu;
mod cuda;
mod cuda_c;
mod cuda_library;
mod device_functions;
mod fault_exits;
mod faults;
mod features;
mod foreign;
mod images;
#[cfg(feature = "cpu")]
mod large;
mod maths;
#[cfg(feature = "cpu")]
mod nesting;
mod operations;
mod random;
mod ranges;
mod rust;
mod scaling;
mod scheduler;
mod scopes;
mod spirv;
mod support;
mod svm;
mod variants;
mod views;
