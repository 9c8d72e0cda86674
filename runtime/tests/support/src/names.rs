//! The names of the test devices. The `#[device_test]` attribute compiles this file too.
//!
//! A test device is a driver, or a configuration of one: the same hardware with a restricted
//! description. `configurations.rs` says what each configuration changes.

/// The test devices that are a driver's devices as users get them.
pub const DRIVERS: &[&str] = &["cpu", "cuda", "opencl", "vulkan", "wgpu"];

/// The configurations on which every test runs.
pub const USUAL_CONFIGURATIONS: &[&str] = &["cpu_avx2", "cpu_portable", "wgpu_webgpu_limits"];

/// The configurations that a test has to ask for.
pub const OPTIONAL_CONFIGURATIONS: &[&str] = &["cuda_variants", "vulkan_words"];

/// Returns the driver in a test device's name (`cpu_avx2`) or in a device's id (`cuda:0`).
pub fn driver_of(name: &str) -> &str {
    name.split_once(['_', ':']).map_or(name, |(driver, _)| driver)
}
