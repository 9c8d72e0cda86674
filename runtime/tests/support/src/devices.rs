//! Finds and opens the devices behind each test device's name.

use std::sync::LazyLock;

use petrary::Device;
use petrary::cache::{Mode, Settings};

use crate::configurations::configure;
use crate::names::{DRIVERS, OPTIONAL_CONFIGURATIONS, USUAL_CONFIGURATIONS, driver_of};
use crate::{is_child_process, skip, skip_optional};

/// What runs a kernel, in a test that holds the interpreter to the same standard as the devices.
#[derive(Clone, Copy)]
pub enum Executor {
    /// The IR interpreter.
    Interpreter,
    /// A test device.
    Device(&'static Device),
}

impl Executor {
    /// Whether it can compute with `double`.
    pub fn has_f64(self) -> bool {
        match self {
            Self::Interpreter => true,
            Self::Device(device) => device.limits().f64,
        }
    }
}

/// Each test device's name, with its open devices.
///
/// All are opened together and stay open, because the Vulkan validation layer loses track of
/// objects if one device opens while another is in use.
static TEST_DEVICES: LazyLock<Vec<(&str, Vec<Device>)>> = LazyLock::new(|| {
    turn_off_disk_cache();
    let devices = find_devices();
    let mut test_devices = Vec::new();
    for name in [DRIVERS, USUAL_CONFIGURATIONS, OPTIONAL_CONFIGURATIONS].concat() {
        let of_driver = devices.iter().filter(|device| driver_of(device.id()) == driver_of(name));
        let members: Vec<Device> = if DRIVERS.contains(&name) {
            of_driver.cloned().collect()
        } else {
            of_driver.filter_map(|device| configure(device, name)).collect()
        };
        for device in &members {
            // A device that cannot open gives the same error to each of its own tests.
            _ = device.queue();
        }
        test_devices.push((name, members));
    }
    test_devices
});

/// Turns the disk cache off unless `PETRARY_CACHE` is set. No kernel here is compiled twice, and
/// PoCL doubles its work when it is asked for a binary to store.
fn turn_off_disk_cache() {
    if std::env::var_os("PETRARY_CACHE").is_none() {
        let mut settings = Settings::from_environment().unwrap();
        settings.mode = Mode::Off;
        // This fails if a test that needs no device has already used the cache, which costs only
        // time.
        _ = settings.apply();
    }
}

/// Returns the id in `PETRARY_DEVICE`, which limits the tests to one device.
fn chosen_id() -> Option<String> {
    std::env::var("PETRARY_DEVICE").ok().filter(|id| !id.is_empty())
}

fn find_devices() -> Vec<Device> {
    match chosen_id() {
        Some(id) => vec![Device::open(&id).unwrap()],
        None => Device::all(),
    }
}

/// Reports why a driver has no device to test.
fn skip_driver(driver: &str) {
    // The parent process would take a skipped test for one that has passed.
    assert!(!is_child_process(), "the child process has no `{driver}` device");
    if let Some(id) = chosen_id() {
        return skip_optional(&format!("all devices but `{id}`, which PETRARY_DEVICE names"));
    }
    let notes = Device::driver_notes().into_iter().filter(|note| note.driver == driver);
    let reasons = Vec::from_iter(notes.map(|note| note.message));
    skip(&format!("`{driver}` has no device: {}", reasons.join("; ")));
}

fn members_of(test_device: &str) -> &'static [Device] {
    let entry = TEST_DEVICES.iter().find(|(name, _)| *name == test_device);
    &entry.expect("the name is in `names.rs`").1
}

/// Returns the open devices behind a test device's name, and reports a skip if there are none.
pub fn devices_of(test_device: &str) -> &'static [Device] {
    let driver = driver_of(test_device);
    let devices = members_of(test_device);
    if members_of(driver).is_empty() {
        skip_driver(driver);
    } else if devices.is_empty() {
        skip_optional(&format!("`{test_device}` does not differ from `{driver}` here"));
    }
    devices
}

/// Returns every driver's open devices, for a test that uses them together.
pub fn all_devices() -> Vec<Device> {
    DRIVERS.iter().flat_map(|driver| devices_of(driver)).cloned().collect()
}

/// Like [`all_devices`], but the devices close when the caller drops them.
pub fn open_devices() -> Vec<Device> {
    let devices = find_devices();
    for driver in DRIVERS {
        if !devices.iter().any(|device| driver_of(device.id()) == *driver) {
            skip_driver(driver);
        }
    }
    for device in &devices {
        device.queue().unwrap();
    }
    devices
}

/// Runs a test on each device behind a test device's name. A machine may have several.
pub fn for_each_device(test_device: &str, test: &dyn Fn(&'static Device)) {
    for device in devices_of(test_device) {
        println!("on {device}");
        test(device);
    }
}

/// Runs a test with the id of each of a driver's devices. It opens none, and with `PETRARY_DEVICE`
/// it does not even load a driver, so a child process can start from a clean state.
pub fn for_each_id(driver: &str, test: &dyn Fn(&'static str)) {
    static IDS: LazyLock<Vec<String>> = LazyLock::new(|| match chosen_id() {
        Some(id) => vec![id],
        None => Device::all().iter().map(|device| device.id().to_owned()).collect(),
    });
    let ids = Vec::from_iter(IDS.iter().filter(|id| driver_of(id) == driver));
    if ids.is_empty() {
        skip_driver(driver);
    }
    for id in ids {
        println!("on {id}");
        test(id);
    }
}

/// Whether a `vulkan` or `wgpu` device is lavapipe, Mesa's software driver.
pub fn is_lavapipe(device: &Device) -> bool {
    device.name().starts_with("llvmpipe")
}
