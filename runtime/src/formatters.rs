//! Formats the records that kernels print. Rust's `print!` needs a function of the host's for
//! that, which is registered here when the kernel is lowered.

use std::collections::BTreeMap;

use petrary_drivers::sync::Mutex;
use petrary_jit::print::Printed;

/// Returns the text of one `print!`, given a source of the scalars that the kernel sent.
type FormatFn = fn(&mut dyn FnMut() -> u64) -> String;

/// The formatters, by the string that a kernel sends in place of a `printf` format.
static FORMATTERS: Mutex<BTreeMap<Vec<u8>, FormatFn>> = Mutex::new(BTreeMap::new());

fn with_formatters<T>(work: impl FnOnce(&mut BTreeMap<Vec<u8>, FormatFn>) -> T) -> T {
    let _no_fork = petrary_drivers::fork::block_forks();
    work(&mut FORMATTERS.lock())
}

/// Registers the formatter for the records that start with `key`.
pub fn register(key: Vec<u8>, formatter: FormatFn) {
    with_formatters(|formatters| formatters.insert(key, formatter));
}

/// Appends the text of one record, from Rust's `print!` or from OpenCL C's `printf`.
pub fn format(values: &[Printed<'_>], out: &mut Vec<u8>) {
    let formatter = if let [Printed::Pointer(_, Some(key)), ..] = values {
        with_formatters(|formatters| formatters.get(*key).copied())
    } else {
        None
    };
    let Some(formatter) = formatter else { return petrary_jit::print::format(values, out) };
    let mut words =
        values[1..].iter().map(|value| if let Printed::Integer(bits) = value { *bits } else { 0 });
    // A user's `Display` may panic, and this thread belongs to the runtime.
    let text = std::panic::catch_unwind(move || formatter(&mut || words.next().unwrap_or(0)));
    out.extend(text.as_deref().unwrap_or("(formatting panicked)\n").as_bytes());
}
