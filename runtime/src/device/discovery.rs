//! Finds devices. Each driver is asked once in a process, and only when one of its devices may be
//! wanted.

use std::sync::{Arc, OnceLock, Weak};

use petrary_drivers::fork::{PerProcess, Process, block_forks};
use petrary_drivers::sync::Mutex;
use petrary_drivers::{Adapter, DRIVERS, Discovery};
use petrary_target::DeviceInfo;

use super::{Device, DeviceKind, Shared, fork, processor};
use crate::error::{Error, Result};
use crate::scheduler::Engine;

/// Why a driver shows no device, or leaves one out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriverNote {
    /// Such as `cuda`.
    pub driver: &'static str,
    /// Such as that its library is missing.
    pub message: String,
}

pub(super) struct Found {
    pub id: String,
    adapter: Arc<dyn Adapter>,
    pub info: DeviceInfo,
    /// The error that keeps the device from opening, if a variable asks for what it cannot do.
    bad_setting: Option<Error>,
    pub is_borrowed: bool,
    found_in: Process,
    shared: Mutex<Weak<Shared>>,
}

struct Findings {
    devices: Vec<Arc<Found>>,
    notes: Vec<String>,
    /// Whether the driver has seen a device that it cannot use, and that another may.
    has_refused: bool,
}

/// A forked child keeps its parent's findings, so that ids and handles mean the same in both.
fn findings(driver: usize) -> &'static Findings {
    static ALL: [OnceLock<Findings>; DRIVERS.len()] = [const { OnceLock::new() }; DRIVERS.len()];
    // Threads wait here and not on `ALL`, where a child would wait for ever for a search that the
    // fork cut off.
    static SEARCHES: [PerProcess<()>; DRIVERS.len()] = [const { PerProcess::new() }; DRIVERS.len()];
    if ALL[driver].get().is_none() {
        SEARCHES[driver].get_or_init(|| _ = ALL[driver].set(search(driver)));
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

fn search(driver: usize) -> Findings {
    let name = DRIVERS[driver].name;
    let span = tracing::info_span!(target: "petrary::device", "discover", driver = name);
    let _span = crate::trace::Span::begin("device", format_args!("discover {name}"), span);
    let discovery = discover(driver);
    let has_refused = discovery.as_ref().is_ok_and(|found| !found.refused.is_empty());
    let (adapters, mut notes) = match discovery {
        Ok(found) => (found.adapters, [found.refused, found.faulty].concat()),
        Err(error) => (Vec::new(), vec![error.to_string()]),
    };
    if adapters.is_empty() && notes.is_empty() {
        notes.push("the driver lists no device".into());
    }
    notes.iter().for_each(|note| tracing::info!(target: "petrary::device", note));
    let found = |(index, adapter)| {
        Found::new(
            if name == "cpu" { name.into() } else { format!("{name}:{index}") },
            adapter,
            false,
        )
    };
    Findings { devices: adapters.into_iter().enumerate().map(found).collect(), notes, has_refused }
}

impl Found {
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
            shared: Mutex::default(),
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
            shared: Mutex::default(),
            ..*self
        })
    }

    pub fn open(&self) -> Result<Arc<Engine>> {
        if let Some(error) = &self.bad_setting {
            return Err(error.clone());
        }
        let open =
            |adapter: &dyn Adapter| Engine::open(&self.id, adapter, &self.info, self.is_borrowed);
        if self.info.capabilities.is_in_process {
            return open(&*self.adapter);
        }
        if !self.found_in.is_ancestor() {
            return fork::call_vendor(|| open(&*self.adapter));
        }
        let restarted = self.restart().ok_or_else(|| fork::refusal(&self.id))?;
        fork::call_vendor(|| open(&*restarted))
    }

    /// The same device, from a new start of its driver in a forked child, if that is safe.
    fn restart(&self) -> Option<Box<dyn Adapter>> {
        let (name, _) = self.id.split_once(':')?;
        let driver = DRIVERS.iter().position(|driver| driver.name == name)?;
        if self.is_borrowed || !fork::were_vendors_idle() {
            return None;
        }
        // Listing the devices runs the code of every vendor that has one.
        let Findings { devices, has_refused, .. } = findings(driver);
        if *has_refused || !devices.iter().all(|found| found.adapter.restarts_after_fork()) {
            return None;
        }
        let index = devices.iter().position(|found| found.id == self.id)?;
        let adapter =
            fork::call_vendor(DRIVERS[driver].discover).ok()?.adapters.into_iter().nth(index)?;
        (adapter.info().name == self.adapter.info().name).then_some(adapter)
    }

    pub fn device(self: &Arc<Self>) -> Device {
        let _no_fork = block_forks();
        let mut weak = self.shared.lock();
        Device(weak.upgrade().unwrap_or_else(|| {
            let shared = Arc::new(Shared {
                found: self.clone(),
                scheduler: PerProcess::new(),
                blocks: PerProcess::new(),
            });
            *weak = Arc::downgrade(&shared);
            shared
        }))
    }
}

fn candidates() -> impl Iterator<Item = &'static Arc<Found>> {
    let drivers = drivers_to_ask(std::env::consts::OS, |driver| findings(driver).has_refused);
    drivers.flat_map(|driver| &findings(driver).devices)
}

/// Leaves a driver unloaded if it could only find again what a better one has.
fn drivers_to_ask(os: &str, has_refused: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    (0..DRIVERS.len()).filter(move |&driver| {
        let covered_by = (DRIVERS[driver].covered_by)(os);
        DRIVERS.iter().position(|better| Some(better.name) == covered_by).is_none_or(&has_refused)
    })
}

pub fn all() -> Vec<Device> {
    (0..DRIVERS.len()).flat_map(|driver| &findings(driver).devices).map(Found::device).collect()
}

pub fn distinct() -> Vec<Device> {
    let all: Vec<_> = candidates().collect();
    let described: Vec<_> = all.iter().map(|found| &found.info).collect();
    (0..all.len())
        .filter(|&index| is_distinct(&described, index))
        .map(|index| all[index].device())
        .collect()
}

/// Drivers name one card differently, so its maker is all that they can be compared by. Better
/// drivers come first.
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
    let of_driver = |driver: usize| {
        findings(driver)
            .notes
            .iter()
            .map(move |note| DriverNote { driver: DRIVERS[driver].name, message: note.clone() })
    };
    (0..DRIVERS.len()).flat_map(of_driver).collect()
}

pub fn by_id(id: &str) -> Result<Device> {
    let missing =
        |why: String| Error::NoDevice { message: format!("there is no device `{id}`: {why}") };
    let (name, index) = id.split_once(':').unwrap_or((id, "0"));
    let Some(driver) = DRIVERS.iter().position(|driver| driver.name == name) else {
        let names: Vec<_> = DRIVERS.iter().map(|driver| driver.name).collect();
        return Err(missing(format!("the drivers in this build are {}", names.join(", "))));
    };
    let index: usize =
        index.parse().map_err(|_| missing(format!("an id looks like `{name}:0`")))?;
    let Findings { devices, notes, .. } = findings(driver);
    devices.get(index).map(Found::device).ok_or_else(|| {
        let others = devices.iter().map(|other| format!("there is `{}`", other.id));
        missing(others.chain(notes.iter().cloned()).collect::<Vec<_>>().join("; "))
    })
}

pub fn best() -> Result<Device> {
    if let Some(id) = std::env::var_os("PETRARY_DEVICE").filter(|id| !id.is_empty()) {
        return Device::open(&id.to_string_lossy()).map_err(|error| match error {
            Error::NoDevice { message } => {
                Error::NoDevice { message: format!("PETRARY_DEVICE is set, and {message}") }
            }
            other => other,
        });
    }
    let ranked = (0..RANKS)
        .flat_map(|wanted| candidates().filter(move |found| rank(&found.info) == Some(wanted)));
    for found in ranked {
        let device = found.device();
        match device.engine() {
            Ok(_) => return Ok(device),
            // A child must not silently get a slower device than its parent would.
            Err(error) if found.found_in.is_ancestor() => return Err(error),
            Err(_) => {}
        }
    }
    Err(Error::NoDevice {
        message: "no GPU was found, and this build has no `cpu` device that works here".into(),
    })
}

const RANKS: u8 = 3;

/// Lower is better; `None` is never chosen.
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
        let cpu = by_id("cpu").unwrap().info().clone();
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
        let cpu = by_id("cpu").unwrap().info().clone();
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
