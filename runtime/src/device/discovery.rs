//! Finds devices. Each driver is queried once in a process, and only when one of its devices may be
//! needed.

use std::any::Any;
use std::sync::{Arc, OnceLock, Weak};

use petrary_drivers::fork::{PerProcess, Process};
use petrary_drivers::sync::Mutex;
use petrary_drivers::{Adapter, DRIVERS, Discovery, DriverDevice};
use petrary_target::{DeviceInfo, DeviceKind};

use super::{fork, processor};
use crate::error::{Error, Result};
use crate::trace::TraceSpan;

/// A driver's reason for listing no device, or for leaving one out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriverNote {
    /// The driver's name, such as `cuda`.
    pub driver: &'static str,
    /// The reason, such as a missing library.
    pub message: String,
}

/// A device that a driver has listed, whether or not it is open.
pub struct DiscoveredDevice {
    pub id: String,
    adapter: Arc<dyn Adapter>,
    pub info: DeviceInfo,
    /// The error that keeps the device from opening, if a variable asks for what it cannot do.
    bad_setting: Option<Error>,
    pub is_borrowed: bool,
    pub found_in: Process,
    /// The state that all handles of this device share, while any exists. Only the layer that
    /// defines the handle knows its type.
    pub handle_state: Mutex<Option<Weak<dyn Any + Send + Sync>>>,
}

/// The result of querying one driver.
struct DriverDevices {
    devices: Vec<Arc<DiscoveredDevice>>,
    notes: Vec<String>,
    /// Whether the driver has seen a device that it cannot use, but that another driver might.
    has_refused: bool,
}

/// Returns a driver's devices, querying it on the first call. A forked child keeps its parent's
/// result, so that ids and handles mean the same in both.
fn driver_devices(driver: usize) -> &'static DriverDevices {
    static ALL: [OnceLock<DriverDevices>; DRIVERS.len()] =
        [const { OnceLock::new() }; DRIVERS.len()];
    // Threads wait here and not on `ALL`, where a forked child would wait for ever for a search
    // that the fork interrupted.
    static SEARCHES: [PerProcess<()>; DRIVERS.len()] = [const { PerProcess::new() }; DRIVERS.len()];
    if ALL[driver].get().is_none() {
        SEARCHES[driver].get_or_init(|| {
            _ = ALL[driver].set(search(driver));
        });
    }
    ALL[driver].wait()
}

fn discover(driver: usize) -> petrary_drivers::Result<Discovery> {
    static FIRST_LOADED_IN: [OnceLock<Process>; DRIVERS.len()] =
        [const { OnceLock::new() }; DRIVERS.len()];
    let name = DRIVERS[driver].name;
    if name == "cpu" {
        return (DRIVERS[driver].discover)();
    }
    let loaded_in = *FIRST_LOADED_IN[driver].get_or_init(Process::current);
    fork::check(loaded_in, name)
        .map_err(|error| petrary_drivers::Error::Failed(error.to_string()))?;
    fork::call_vendor(DRIVERS[driver].discover)
}

fn search(driver: usize) -> DriverDevices {
    let name = DRIVERS[driver].name;
    let span = tracing::info_span!(target: "petrary::device", "discover", driver = name);
    let _span = TraceSpan::begin("device", format_args!("discover {name}"), span);
    let discovery = discover(driver);
    let has_refused = discovery.as_ref().is_ok_and(|found| !found.refused.is_empty());
    let (adapters, mut notes) = match discovery {
        Ok(found) => (found.adapters, [found.refused, found.faulty].concat()),
        Err(error) => (Vec::new(), vec![error.to_string()]),
    };
    if adapters.is_empty() && notes.is_empty() {
        notes.push("the driver lists no device".into());
    }
    for note in &notes {
        tracing::info!(target: "petrary::device", note);
    }
    let found = |(index, adapter)| {
        let id = if name == "cpu" { name.into() } else { format!("{name}:{index}") };
        DiscoveredDevice::new(id, adapter, false)
    };
    DriverDevices {
        devices: adapters.into_iter().enumerate().map(found).collect(),
        notes,
        has_refused,
    }
}

impl DiscoveredDevice {
    pub fn new(id: String, adapter: Box<dyn Adapter>, is_borrowed: bool) -> Arc<Self> {
        let mut info = adapter.info().clone();
        let bad_setting = processor::complete(&mut info.target).err();
        Arc::new(Self {
            id,
            adapter: adapter.into(),
            info,
            bad_setting,
            is_borrowed,
            found_in: Process::current(),
            handle_state: Mutex::default(),
        })
    }

    /// Returns a separate device on the same adapter, with a changed description.
    pub fn restricted(&self, restrict: impl FnOnce(&mut DeviceInfo)) -> Arc<Self> {
        let mut info = self.info.clone();
        restrict(&mut info);
        Arc::new(Self {
            id: self.id.clone(),
            adapter: self.adapter.clone(),
            info,
            bad_setting: self.bad_setting.clone(),
            handle_state: Mutex::default(),
            ..*self
        })
    }

    /// Opens the device in its driver.
    pub fn open_driver(&self) -> Result<Box<dyn DriverDevice>> {
        if let Some(error) = &self.bad_setting {
            return Err(error.clone());
        }
        let id = self.id.as_str();
        let open = |adapter: &dyn Adapter| {
            let span =
                tracing::info_span!(target: "petrary::device", "open", id, name = self.info.name);
            let _span = TraceSpan::begin("device", format_args!("open {id}"), span);
            adapter.open(&self.info).map_err(|error| Error::from_driver(id, error))
        };
        if self.info.capabilities.is_in_process {
            return open(&*self.adapter);
        }
        if !self.found_in.is_ancestor() {
            return fork::call_vendor(|| open(&*self.adapter));
        }
        let restarted = self.restart().ok_or_else(|| fork::refusal(&self.id))?;
        fork::call_vendor(|| open(&*restarted))
    }

    /// Restarts the driver in a forked child, if that is safe, and returns the same device's new
    /// adapter.
    fn restart(&self) -> Option<Box<dyn Adapter>> {
        let (name, _) = self.id.split_once(':')?;
        let driver = DRIVERS.iter().position(|driver| driver.name == name)?;
        if self.is_borrowed || !fork::were_vendors_idle() {
            return None;
        }
        // Listing the devices runs the code of every vendor that has a device.
        let DriverDevices { devices, has_refused, .. } = driver_devices(driver);
        if *has_refused || !devices.iter().all(|found| found.adapter.restarts_after_fork()) {
            return None;
        }
        let index = devices.iter().position(|found| found.id == self.id)?;
        let adapter =
            fork::call_vendor(DRIVERS[driver].discover).ok()?.adapters.into_iter().nth(index)?;
        (adapter.info().name == self.adapter.info().name).then_some(adapter)
    }
}

/// Returns the devices of all drivers that may have hardware of their own to offer.
fn candidates() -> impl Iterator<Item = &'static Arc<DiscoveredDevice>> {
    let drivers = drivers_to_ask(std::env::consts::OS, |driver| driver_devices(driver).has_refused);
    drivers.flat_map(|driver| &driver_devices(driver).devices)
}

/// Returns the drivers to query. A driver stays unloaded if it could only find the devices of a
/// better one.
fn drivers_to_ask(os: &str, has_refused: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    (0..DRIVERS.len()).filter(move |&driver| {
        let covered_by = (DRIVERS[driver].covered_by)(os);
        DRIVERS.iter().position(|better| Some(better.name) == covered_by).is_none_or(&has_refused)
    })
}

pub fn all() -> impl Iterator<Item = &'static Arc<DiscoveredDevice>> {
    (0..DRIVERS.len()).flat_map(|driver| &driver_devices(driver).devices)
}

pub fn distinct() -> Vec<&'static Arc<DiscoveredDevice>> {
    let all: Vec<_> = candidates().collect();
    let described: Vec<_> = all.iter().map(|found| &found.info).collect();
    (0..all.len()).filter(|&index| is_distinct(&described, index)).map(|index| all[index]).collect()
}

/// Returns whether a device is listed under the best driver for its vendor. Drivers name one card
/// differently, so the vendor id is all that can be compared. Better drivers come first in `all`.
fn is_distinct(all: &[&DeviceInfo], index: usize) -> bool {
    let is_hardware =
        |info: &DeviceInfo| !matches!(info.kind, DeviceKind::Cpu | DeviceKind::SoftwareGpu);
    let own = all[index];
    if !is_hardware(own) {
        return own.capabilities.is_in_process;
    }
    let first = all.iter().find(|other| is_hardware(other) && other.vendor_id == own.vendor_id);
    first.is_some_and(|first| first.api == own.api)
}

pub fn notes() -> Vec<DriverNote> {
    let from_driver = |driver: usize| {
        driver_devices(driver)
            .notes
            .iter()
            .map(move |note| DriverNote { driver: DRIVERS[driver].name, message: note.clone() })
    };
    (0..DRIVERS.len()).flat_map(from_driver).collect()
}

pub fn by_id(id: &str) -> Result<&'static Arc<DiscoveredDevice>> {
    let missing =
        |why: String| Error::NoDevice { message: format!("there is no device `{id}`: {why}") };
    let (name, index) = id.split_once(':').unwrap_or((id, "0"));
    let Some(driver) = DRIVERS.iter().position(|driver| driver.name == name) else {
        let names: Vec<_> = DRIVERS.iter().map(|driver| driver.name).collect();
        return Err(missing(format!("the drivers in this build are {}", names.join(", "))));
    };
    let index: usize =
        index.parse().map_err(|_| missing(format!("an id looks like `{name}:0`")))?;
    let DriverDevices { devices, notes, .. } = driver_devices(driver);
    devices.get(index).ok_or_else(|| {
        let others = devices.iter().map(|other| format!("there is `{}`", other.id));
        missing(others.chain(notes.iter().cloned()).collect::<Vec<_>>().join("; "))
    })
}

/// Returns the devices that may be chosen by default, best first. Drivers are queried lazily.
pub fn ranked() -> impl Iterator<Item = &'static Arc<DiscoveredDevice>> {
    (0..RANKS)
        .flat_map(|wanted| candidates().filter(move |found| rank(&found.info) == Some(wanted)))
}

const RANKS: u8 = 3;

/// Returns a device's rank, where lower is better, or `None` if it is never chosen by default.
fn rank(info: &DeviceInfo) -> Option<u8> {
    match info.kind {
        DeviceKind::DiscreteGpu => Some(0),
        DeviceKind::IntegratedGpu => Some(1),
        _ if info.capabilities.is_in_process => Some(2),
        _ => None,
    }
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use petrary_target::Capabilities;
    use petrary_target::DeviceKind::*;

    use super::*;

    #[test]
    fn gpus_rank_before_the_cpu_and_emulations_not_at_all() {
        let cpu = by_id("cpu").unwrap().info.clone();
        let other =
            |kind| DeviceInfo { kind, capabilities: Capabilities::default(), ..cpu.clone() };
        let ranks =
            [DiscreteGpu, IntegratedGpu, Cpu, SoftwareGpu, Other].map(|kind| rank(&other(kind)));
        assert_eq!((ranks, rank(&cpu)), ([Some(0), Some(1), None, None, None], Some(2)));
    }

    #[test]
    #[cfg(all(feature = "opencl", feature = "vulkan", feature = "wgpu"))]
    fn a_mac_reaches_its_gpus_through_metal_alone() {
        let names = |os, has_refused: bool| {
            let asked = drivers_to_ask(os, move |_| has_refused).map(|driver| DRIVERS[driver].name);
            asked.filter(|&name| name != "cuda").collect::<Vec<_>>()
        };
        assert_eq!(names("macos", false), ["wgpu", "cpu"]);
        assert_eq!(names("linux", false), ["vulkan", "opencl", "cpu"]);
        assert_eq!(names("linux", true), ["vulkan", "opencl", "wgpu", "cpu"]);
        assert_eq!(names("windows", false), ["vulkan", "opencl", "wgpu", "cpu"]);
    }

    #[test]
    fn a_card_is_distinct_under_its_best_driver_alone() {
        let cpu = by_id("cpu").unwrap().info.clone();
        let all = [
            ("cuda", DiscreteGpu, 1, true),
            ("cuda", DiscreteGpu, 1, true),
            ("vulkan", DiscreteGpu, 1, false),
            ("vulkan", IntegratedGpu, 2, true),
            ("vulkan", SoftwareGpu, 4, false),
            ("opencl", Cpu, 3, false),
            ("opencl", IntegratedGpu, 2, false),
            ("opencl", DiscreteGpu, 3, true),
            ("wgpu on vulkan", IntegratedGpu, 5, true),
            ("wgpu on dx12", IntegratedGpu, 5, false),
            ("cpu", Cpu, 0, true),
        ];
        let infos = all.map(|(api, kind, vendor_id, _)| DeviceInfo {
            api: api.into(),
            capabilities: Capabilities { is_in_process: api == "cpu", ..cpu.capabilities },
            kind,
            vendor_id,
            ..cpu.clone()
        });
        assert_eq!(
            std::array::from_fn(|index| is_distinct(&infos.each_ref(), index)),
            all.map(|row| row.3)
        );
    }
}
