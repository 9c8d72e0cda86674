//! The universally unique ids of `cl_khr_device_uuid`.

use petrary::Device;

use crate::platform;

/// Returns the hardware's id. If its driver has none, one is made from the device's description.
pub fn of_device(device: &Device) -> [u8; 16] {
    device.uuid().unwrap_or_else(|| from_words(&["device", device.id(), device.name()]))
}

/// Returns an id for this release of the library, together with the driver below it.
pub fn of_driver(device: &Device) -> [u8; 16] {
    from_words(&["driver", platform::VERSION, device.driver_version()])
}

fn from_words(words: &[&str]) -> [u8; 16] {
    let mut uuid = [0; 16];
    blake3::Hasher::new().update(words.join("\0").as_bytes()).finalize_xof().fill(&mut uuid);
    // RFC 9562 marks an id of the maker's own design as version 8 of variant 2.
    uuid[6] = uuid[6] & 0x0f | 8 << 4;
    uuid[8] = uuid[8] & 0x3f | 2 << 6;
    uuid
}
