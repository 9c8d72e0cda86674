//! Images and samplers, against references on the host.

mod blocks;
mod checked;
mod formats;
mod language;
mod samplers;

use petrary::image::{AddressMode, FilterMode, Sampler};
use petrary::{Argument, Kernel, Queue, Range, Result, Source};

/// The side of a square range that is large enough for a variant.
const LARGE: usize = 128;

/// Returns a kernel's source with `GENERAL`, a statement that keeps it on its general code if
/// `is_general` is set, as any kernel with a child is.
fn with_general(is_general: bool, text: &str) -> Source {
    let child =
        "if (get_work_dim() == 3) enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{})";
    let statement = if is_general { child } else { "" };
    Source::new("k.cl", format!("#define GENERAL {statement}\n{text}")).options("-cl-std=CL2.0")
}

const fn sampler(
    is_normalised: bool,
    address_mode: AddressMode,
    filter_mode: FilterMode,
) -> Sampler {
    Sampler { is_normalised, address_mode, filter_mode }
}

/// Launches a kernel whose buffers have a value for each work-item.
fn launch(
    queue: &Queue,
    range: impl Into<Range>,
    kernel: &Kernel,
    arguments: &[&dyn Argument],
) -> Result<()> {
    // SAFETY: no access leaves an image, and the tests size their buffers by their ranges.
    unsafe { queue.launch(range, kernel, arguments) }.map(drop)
}
