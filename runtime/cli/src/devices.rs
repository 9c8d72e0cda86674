//! `petrary devices`: lists the devices.

use petrary::Device;
use serde_json::json;

use crate::output::{self, CommandError};

#[derive(clap::Args)]
pub struct DevicesCommand {
    /// Prints a JSON array; notes on drivers go to standard error
    #[arg(long)]
    json: bool,
}

impl DevicesCommand {
    pub fn run(self) -> Result<(), CommandError> {
        let devices = Device::all();
        let default = Device::best();
        let is_default = |device: &Device| default.as_ref().is_ok_and(|default| default == device);
        let mut notes: Vec<_> = Device::driver_notes()
            .iter()
            .map(|note| format!("{}: {}", note.driver, note.message))
            .collect();
        notes.extend(default.as_ref().err().map(|error| format!("no default device: {error}")));
        if self.json {
            output::note(&notes.join("\n"));
            let objects =
                devices.iter().map(|device| describe(device, is_default(device))).collect();
            return output::print(format!("{:#}\n", serde_json::Value::Array(objects)));
        }
        let mut text = String::new();
        let width = devices.iter().map(|device| device.name().chars().count()).max().unwrap_or(0);
        for device in &devices {
            let id = device.id();
            let name = device.name();
            let kind = device.kind();
            let gibibytes = device.limits().memory_bytes as f64 / f64::from(1 << 30);
            let mark = if is_default(device) { "  (default)" } else { "" };
            text += &format!("{id:<9} {name:<width$}  {kind:<14} {gibibytes:>6.1} GiB{mark}\n");
        }
        if !notes.is_empty() {
            text += &format!("\n{}\n", notes.join("\n"));
        }
        output::print(text)
    }
}

fn describe(device: &Device, is_default: bool) -> serde_json::Value {
    let limits = device.limits();
    json!({
        "id": device.id(),
        "name": device.name(),
        "kind": device.kind().to_string(),
        "default": is_default,
        "driver_version": device.driver_version(),
        "warning": device.warning(),
        "memory_bytes": limits.memory_bytes,
        "buffer_bytes": limits.buffer_bytes,
        "local_bytes": limits.local_bytes,
        "group_items": limits.group_items,
        "sub_group_size": limits.sub_group_size,
        "compute_units": limits.compute_units,
        "f64": limits.f64,
    })
}
