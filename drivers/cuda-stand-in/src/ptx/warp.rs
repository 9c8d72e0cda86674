//! The instructions that the lanes of a warp execute together, and what each lane gets from them.

use super::RegisterIndex;

pub const WARP_SIZE: usize = 32;

pub struct WarpInstruction {
    pub operation: WarpOperation,
    /// The member mask: a bit for each lane that takes part.
    pub members: RegisterIndex,
    pub sources: [RegisterIndex; 3],
    pub value: RegisterIndex,
    pub predicate: RegisterIndex,
}

/// An instruction with its qualifiers. Lanes meet only if theirs are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOperation {
    Barrier,
    Shuffle(ShuffleMode),
    Vote(VoteMode),
    MatchAny { bits: u32 },
    MatchAll { bits: u32 },
    Reduce { operator: ReduceOperator, is_signed: bool },
    Elect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VoteMode {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReduceOperator {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// The lanes that have met at an instruction, with the source operands of each.
pub struct WarpOperands {
    pub present: u32,
    pub sources: [[u64; 3]; WARP_SIZE],
}

/// Returns the lanes of a mask, lowest first.
pub fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.checked_sub(1)?;
        Some(lane)
    })
}

impl WarpOperands {
    /// Returns the value and the predicate that a lane receives.
    pub fn result(&self, operation: WarpOperation, lane: usize) -> (u32, bool) {
        let own = self.sources[lane][0];
        match operation {
            WarpOperation::Barrier => (0, false),
            WarpOperation::Shuffle(mode) => self.shuffle(mode, lane),
            WarpOperation::Vote(mode) => {
                let ballot = self.lanes_with(1);
                match mode {
                    VoteMode::All => (0, ballot == self.present),
                    VoteMode::Any => (0, ballot != 0),
                    VoteMode::Uniform => (0, ballot == 0 || ballot == self.present),
                    VoteMode::Ballot => (ballot, false),
                }
            }
            WarpOperation::MatchAny { .. } => (self.lanes_with(own), false),
            WarpOperation::MatchAll { .. } => {
                let all_match = self.lanes_with(own) == self.present;
                (if all_match { self.present } else { 0 }, all_match)
            }
            WarpOperation::Reduce { operator, is_signed } => {
                (self.reduce(operator, is_signed), false)
            }
            // The manual leaves the leader open, and a program would expect the lowest lane.
            WarpOperation::Elect => {
                let leader = self.present.ilog2();
                (leader, leader as usize == lane)
            }
        }
    }

    fn lanes_with(&self, value: u64) -> u32 {
        let lanes = lanes_of(self.present).filter(|&lane| self.sources[lane][0] == value);
        lanes.map(|lane| 1 << lane).sum()
    }

    fn shuffle(&self, mode: ShuffleMode, lane: usize) -> (u32, bool) {
        let [_, selector, bounds] = self.sources[lane].map(|source| source as i32);
        let lane = lane as i32;
        let selector = selector & 31;
        let segment_mask = bounds >> 8 & 31;
        let segment_start = lane & segment_mask;
        let limit = segment_start | bounds & 31 & !segment_mask;
        let wanted = match mode {
            ShuffleMode::Up => lane - selector,
            ShuffleMode::Down => lane + selector,
            ShuffleMode::Butterfly => lane ^ selector,
            ShuffleMode::Index => segment_start | selector & !segment_mask,
        };
        let is_in_range = if mode == ShuffleMode::Up { wanted >= limit } else { wanted <= limit };
        let source = if is_in_range { wanted } else { lane };
        if self.present >> source & 1 == 0 {
            // The garbage differs from lane to lane, so that it does not cancel out.
            return ((lane as u32 + 1).wrapping_mul(0x9e37_79b9), is_in_range);
        }
        (self.sources[source as usize][0] as u32, is_in_range)
    }

    fn reduce(&self, operator: ReduceOperator, is_signed: bool) -> u32 {
        let number = |bits: u64| if is_signed { i64::from(bits as i32) } else { bits as i64 };
        let numbers = lanes_of(self.present).map(|lane| number(self.sources[lane][0]));
        let total = numbers.reduce(|a, b| match operator {
            ReduceOperator::Add => a + b,
            ReduceOperator::Min => a.min(b),
            ReduceOperator::Max => a.max(b),
            ReduceOperator::And => a & b,
            ReduceOperator::Or => a | b,
            ReduceOperator::Xor => a ^ b,
        });
        total.expect("a lane is present") as u32
    }
}
