//! The checks that a kernel can be built with, and the record in which it reports a fault.

use serde::{Deserialize, Serialize};

/// The size of the record in [`crate::layout::MemoryRole::Faults`], which starts as zeros. It holds
/// the fault's site plus one and the index of its kind, 32 bits each; then the fault's operands;
/// and the word at [`CLOCK_OFFSET`].
pub const RECORD_BYTES: usize = 96;

/// The offset in the record of the 32-bit [`ClockState`].
pub const CLOCK_OFFSET: usize = 88;

/// On targets that [relay faults](crate::TargetSpec::relays_faults), the 64 bits at this offset are
/// added to the record's address, to give the place that the first fault is written to. The record
/// that work-items compete for can thus lie in device memory, and the report in the host's.
pub const RELAY_OFFSET: usize = 120;

/// The state of a launch's time limit. The kernel starts the clock, and the host stops it.
#[derive(Clone, Copy)]
pub enum ClockState {
    Idle,
    Running,
    Stopped,
}

/// The run-time checks that are compiled into a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checks {
    pub level: CheckLevel,
    pub time_limit_ms: Option<u32>,
}

/// The mistakes that a checked kernel looks for. Each level includes the one before it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum CheckLevel {
    #[default]
    Off,
    /// Invalid memory accesses and, on the CPU, barriers that only some work-items reach.
    Accesses,
    Races,
}

impl Checks {
    /// Whether any check is asked for.
    pub fn are_on(self) -> bool {
        self != Self::default()
    }

    /// Returns the checks that either asks for, with the shorter time limit.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let time_limit_ms = self.time_limit_ms.into_iter().chain(other.time_limit_ms).min();
        Self { level: self.level.max(other.level), time_limit_ms }
    }

    /// Parses a positive number of seconds into milliseconds. The longest limit is 49 days.
    pub fn parse_time_limit(text: &str) -> Option<u32> {
        let milliseconds = (text.parse::<f64>().ok()? * 1000.0).ceil();
        (milliseconds >= 1.0).then_some(milliseconds as u32)
    }
}
