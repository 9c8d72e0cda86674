//! Reads one type's bytes as another type, on the host and on a device.

use petrary_rust_front::expansion::DeviceFunction;
use petrary_rust_front::library::bytes;
use petrary_rust_front::{Data, TypeToken};

use crate::plain::{Plain, as_bytes, overwrite};

/// Returns a value of another type with the same bytes, in a kernel or on the host. A smaller type
/// gets the first bytes, and a larger one ends with zeros.
///
/// ```
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let pixels = device.buffer(&[[1u8, 2, 3]])?;
/// let mut words = device.zeros::<u32>(1)?;
/// queue.enqueue(1, petrary::block!(|i| words[i] = petrary::reinterpret(pixels[i])))?;
/// assert_eq!(queue.read(&words)?, [0x03_02_01]);
/// # Ok::<(), petrary::Error>(())
/// ```
pub fn reinterpret<From: Plain + Data, To: Plain + Data>(value: From) -> To {
    let mut result = [To::device_read(&mut || 0)];
    let shared = size_of::<From>().min(size_of::<To>());
    overwrite(&mut result, |bytes| {
        bytes.fill(0);
        bytes[..shared].copy_from_slice(&as_bytes(&[value])[..shared]);
    });
    result[0]
}

// The front end cannot name `Plain`, so the function is declared here, as `#[device]` would.
#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum reinterpret {}

impl reinterpret {
    #[doc(hidden)]
    pub fn on_device<From: Plain + Data, To: Plain + Data>(
        _: &(),
    ) -> DeviceFunction<(TypeToken<From>, ()), To> {
        DeviceFunction::new(&["value"], |cx, value| {
            bytes::reinterpret(cx, To::device_layout(), value)
        })
        .with_host_function(&reinterpret::<From, To>)
    }
}
