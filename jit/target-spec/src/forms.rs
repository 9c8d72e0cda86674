//! The *forms* of a kernel's code on `cpu`: the ways in which a launch can fill the SIMD lanes. All
//! give the same results. The compiler estimates what each costs, and the runtime chooses.

use serde::{Deserialize, Serialize};

/// What the lanes of a vector hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LaneMapping {
    /// Work-items that are neighbours in dimension 0.
    #[default]
    Rows,
    /// Neighbours in dimension 1.
    Columns,
    /// Neighbours in dimension 2.
    Layers,
    /// Consecutive work-items of a group, from several of its rows.
    AcrossRows,
    /// The components of one work-item's own vectors, or the iterations of its inner loops. The
    /// rest of its code is scalar.
    OneItem,
}

impl LaneMapping {
    pub const ALL: [Self; 5] =
        [Self::Rows, Self::Columns, Self::Layers, Self::AcrossRows, Self::OneItem];

    /// Returns the dimension of the dispatched group that the lanes follow, if they are work-items.
    pub fn dimension(self) -> Option<usize> {
        match self {
            Self::Rows | Self::AcrossRows => Some(0),
            Self::Columns => Some(1),
            Self::Layers => Some(2),
            Self::OneItem => None,
        }
    }
}

/// One form. Recordings hold these, so fields may be added with defaults, but none may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CpuForm {
    pub mapping: LaneMapping,
    /// Whether the program's groups are only numbers that the code computes, so that the lanes hold
    /// work-items of several.
    pub merges_groups: bool,
    /// Whether the lanes fill just one vector. Fewer of them then wait for the slowest, and fewer
    /// cache lines are in use at once. With [`LaneMapping::OneItem`], the code is all scalar.
    pub is_narrow: bool,
}

impl CpuForm {
    /// The forms that can be asked for by name.
    pub const NAMED: [(&str, Self); 8] = [
        ("rows", Self::of(LaneMapping::Rows)),
        ("narrow-rows", Self { is_narrow: true, ..Self::of(LaneMapping::Rows) }),
        ("columns", Self::of(LaneMapping::Columns)),
        ("layers", Self::of(LaneMapping::Layers)),
        ("across-rows", Self::of(LaneMapping::AcrossRows)),
        ("across-groups", Self { merges_groups: true, ..Self::of(LaneMapping::Rows) }),
        ("one-item", Self::of(LaneMapping::OneItem)),
        ("scalar", Self { is_narrow: true, ..Self::of(LaneMapping::OneItem) }),
    ];

    pub const fn of(mapping: LaneMapping) -> Self {
        Self { mapping, merges_groups: false, is_narrow: false }
    }
}

/// Shows the form's name, or the names of the forms that it combines.
impl std::fmt::Display for CpuForm {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some((name, _)) = Self::NAMED.iter().find(|(_, form)| form == self) {
            out.write_str(name)
        } else if self.merges_groups {
            write!(out, "{} across-groups", Self { merges_groups: false, ..*self })
        } else {
            write!(out, "narrow-{}", Self::of(self.mapping))
        }
    }
}

/// What the compiler expects of one mapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MappingEstimate {
    /// The time for a work-item if all lanes are filled, in [`KernelProfile::TICKS_PER_CYCLE`].
    pub ticks: u64,
    /// Whether some access has lanes that are not neighbours in memory.
    pub is_scattered: bool,
    /// Whether a loop has such an access, or its lanes leave it at different times.
    pub may_gain_from_narrow: bool,
}

/// What the runtime needs to know of a kernel in order to choose its form. The general code's
/// layout has this.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelProfile {
    /// The mapping of the general code.
    pub general: LaneMapping,
    /// For each of [`LaneMapping::ALL`], the estimate, or `None` if the kernel cannot have that
    /// mapping.
    pub estimates: [Option<MappingEstimate>; 5],
    /// The instructions that a work-item runs, where a loop of unknown length counts once.
    pub instructions: u64,
    /// Whether the kernel has a loop of unknown length.
    pub has_open_loop: bool,
    /// Whether the work-items of a group share memory, meet at barriers, or wait for each other.
    pub cooperates: bool,
    /// Whether the code is faster if it knows that written buffers overlap no others.
    pub gains_from_buffers_apart: bool,
    /// Whether a loop has loads that only a variant merges.
    pub gains_from_unrolling: bool,
}

impl KernelProfile {
    pub const TICKS_PER_CYCLE: u64 = 64;

    pub fn estimate(&self, mapping: LaneMapping) -> Option<MappingEstimate> {
        self.estimates[mapping as usize]
    }
}
