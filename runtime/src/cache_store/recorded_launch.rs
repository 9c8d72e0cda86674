//! The facts of a launch that a recording holds: those that decide its variant, and the group sizes
//! that a driver compiles for. They are stored as JSON, for any device, so fields may be added with
//! defaults, but none may change. `launch` writes them, and warms the cache from them.

use petrary_jit::variant::ImageFact;
use petrary_target::forms::CpuForm;
use serde::{Deserialize, Serialize};

/// The facts of a launch that decide which code it needs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecordedLaunch {
    pub size: Vec<u64>,
    /// The group size, or nothing if the program left it to Petrary.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group: Vec<u64>,
    /// The bytes of local memory for each parameter, or nothing if no parameter has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub local: Vec<u64>,
    /// For each parameter, the first parameter with the same buffer, or nothing if none share one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buffers: Vec<usize>,
    /// With `proofs`, these decide the variant. A launch that is too small for one has neither.
    #[serde(default, skip_serializing_if = "VariantBlockers::are_none")]
    pub obstacles: VariantBlockers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proofs: Option<RecordedProofs>,
    /// Whether `cpu` took the launch for a long one, whatever the number of its work-items.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub long: bool,
    /// The form that `cpu` has found to be the fastest, if it has timed several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<CpuForm>,
    /// The formats of the images and the modes of the samplers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageFact>,
    /// Whether the launch had shared virtual memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub svm: bool,
}

/// The facts of a child kernel's dispatch that decide which code it needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedChild {
    pub index: usize,
    pub group: [u32; 3],
    #[serde(default)]
    pub local_bytes: u32,
}

/// All recorded launches of one kernel. It is empty if they are not known.
#[derive(Clone, Default)]
pub struct RecordedLaunches {
    pub launches: Vec<RecordedLaunch>,
    pub children: Vec<RecordedChild>,
}

impl RecordedLaunches {
    /// Returns the launches that had shared virtual memory, if there are any.
    pub fn with_svm(&self) -> Option<Self> {
        let launches = Vec::from_iter(self.launches.iter().filter(|launch| launch.svm).cloned());
        (!launches.is_empty()).then(|| Self { launches, children: self.children.clone() })
    }
}

/// The facts that keep a launch from the fastest variant, on any device.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct VariantBlockers {
    /// Whether the ids start above zero.
    pub offset: bool,
    /// Whether a buffer that is written may overlap another.
    pub overlap: bool,
    /// Whether a buffer may start at an offset that is not aligned for vector accesses.
    pub misalignment: bool,
}

impl VariantBlockers {
    pub fn are_none(&self) -> bool {
        *self == Self::default()
    }
}

/// The checks that could not fail in a launch, without the values that proved it. Code compiled
/// from wrong proofs does no harm, since a launch only takes the variant for its own proofs.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedProofs {
    /// A hash of the facts that the prover looks for. Another device or release may optimise the
    /// kernel differently.
    pub of: String,
    /// One digit for each value about which the prover wants a fact.
    pub facts: String,
}
