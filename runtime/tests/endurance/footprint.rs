//! Measures the process's memory and other resources. Rust's heap is counted apart from that of
//! vendors' libraries.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt, fs};

static RUST_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: each call is forwarded to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        RUST_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        RUST_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        RUST_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const NAMES: [&str; 6] = [
    "KiB in Rust's heap",
    "KiB in libraries' heap",
    "KiB resident",
    "mappings",
    "descriptors",
    "threads",
];

#[derive(Clone, Copy)]
pub struct Footprint {
    /// The measurements, in the order of [`NAMES`].
    amounts: [u64; NAMES.len()],
    /// How many kernels the vendors' drivers have loaded so far.
    loads: u64,
}

/// The growth that does not count as a leak: caches fill, and threads start when first needed.
pub struct Slack {
    pub rust_kib: u64,
    pub library_kib: u64,
    pub threads: u64,
}

/// lavapipe and PoCL keep a little of each kernel, and PoCL keeps its shared library mapped.
const KIB_FOR_A_LOAD: u64 = 8;
const MAPPINGS_FOR_A_LOAD: u64 = 5;
/// Vulkan's validation layer grows with the work that it sees, by 200 to 700 KiB in a round.
const LAYERS_KIB_FOR_A_ROUND: u64 = 1536;

impl Footprint {
    pub fn now() -> Self {
        let rust_bytes = RUST_BYTES.load(Relaxed);
        let library_bytes = allocated_bytes().saturating_sub(rust_bytes);
        let read = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap();
        let entries = |name| fs::read_dir(format!("/proc/self/{name}")).unwrap().count();
        let status = read("status");
        let resident = status
            .split("VmRSS:")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next()?.parse().ok());
        let mappings = read("maps").lines().count();
        let amounts = [
            rust_bytes >> 10,
            library_bytes >> 10,
            resident.unwrap(),
            mappings,
            entries("fd"),
            entries("task"),
        ];
        let counts = petrary::cache::statistics();
        Self {
            amounts: amounts.map(|amount| amount as u64),
            loads: counts.driver_compiled + counts.driver_from_disk,
        }
    }
}

/// Keeps `malloc` from holding on to large blocks that have been freed, which would be resident.
pub fn prepare() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes the allocator's lock, and changes only where later blocks come from.
    assert_eq!(unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10) }, 1);
}

/// Returns freed memory to the system, and then the bytes that `malloc` has in use.
#[cfg(target_env = "gnu")]
fn allocated_bytes() -> usize {
    // SAFETY: any thread may call these at any time.
    let (_, usage) = unsafe { (libc::malloc_trim(0), libc::mallinfo2()) };
    usage.uordblks + usage.hblkhd
}

#[cfg(not(target_env = "gnu"))]
fn allocated_bytes() -> usize {
    0
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.amounts
            .iter()
            .zip(NAMES)
            .try_for_each(|(amount, name)| write!(f, "{amount} {name}, "))?;
        write!(f, "after {} loads", self.loads)
    }
}

/// Describes each measurement that has grown too much. The first quarter of the rounds fills the
/// caches. The minimum of the last quarter is compared with the maximum of the second, so that a
/// brief peak does not count.
pub fn growth(phase: &str, rounds: &[Footprint], slack: Slack) -> Vec<String> {
    let quarter = rounds.len() / 4;
    let early = &rounds[quarter..2 * quarter];
    let late = &rounds[rounds.len() - quarter..];
    let loads = late[0].loads - early[quarter - 1].loads;
    println!("{phase}: {} rounds, with {loads} loads between the quarters", rounds.len());
    let has_layers =
        std::env::var_os("VK_INSTANCE_LAYERS").is_some_and(|layers| !layers.is_empty());
    let layers_kib = if has_layers {
        (rounds.len() - 3 * quarter + 1) as u64 * LAYERS_KIB_FOR_A_ROUND
    } else {
        0
    };
    let library_kib = slack.library_kib + loads * KIB_FOR_A_LOAD + layers_kib;
    // Memory that is allocated becomes resident only as it is touched.
    let resident_kib = library_kib + (32 << 10);
    let allowed = [
        slack.rust_kib,
        library_kib,
        resident_kib,
        64 + loads * MAPPINGS_FOR_A_LOAD,
        0,
        slack.threads,
    ];
    let grown = |index: usize| {
        let amount = |round: &Footprint| round.amounts[index];
        let from = early.iter().map(amount).max()?;
        let to = late.iter().map(amount).min()?;
        let line = format!("{phase}: from {from} to {to} {}", NAMES[index]);
        println!("{line}");
        (to > from + allowed[index]).then_some(line)
    };
    (0..NAMES.len()).filter_map(grown).collect()
}
