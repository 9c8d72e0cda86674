//! The special registers, which tell a thread where it is.

use super::warp::WARP_SIZE;

const LANES: u32 = WARP_SIZE as u32;

/// The number of warp ids: as many warps as a multiprocessor holds.
const WARP_IDS: u32 = 64;

#[derive(Clone, Copy)]
pub struct ThreadIds {
    pub thread: [u32; 3],
    pub block_size: [u32; 3],
    pub block: [u32; 3],
    pub grid_size: [u32; 3],
    /// The thread's index in its block, with `x` varying fastest.
    pub linear: u32,
}

impl ThreadIds {
    fn lane(&self) -> u32 {
        self.linear % LANES
    }
}

#[derive(Clone, Copy)]
pub enum SpecialRegister {
    Scalar(fn(&ThreadIds) -> u32),
    /// A vector such as `%tid`, and one of its dimensions.
    Component(fn(&ThreadIds) -> [u32; 3], usize),
}

impl SpecialRegister {
    pub fn named(name: &str) -> Option<Self> {
        if let Some((vector, dimension)) = name.split_once('.') {
            let dimension = ["x", "y", "z"].iter().position(|&known| known == dimension)?;
            let vector: fn(&ThreadIds) -> [u32; 3] = match vector {
                "%tid" => |ids| ids.thread,
                "%ntid" => |ids| ids.block_size,
                "%ctaid" => |ids| ids.block,
                "%nctaid" => |ids| ids.grid_size,
                _ => return None,
            };
            return Some(Self::Component(vector, dimension));
        }
        Some(Self::Scalar(match name {
            "%laneid" => ThreadIds::lane,
            // A warp's id is unique in its block, but the manual does not make it the warp's index.
            "%warpid" => |ids| WARP_IDS - 1 - ids.linear / LANES,
            "%nwarpid" => |_| WARP_IDS,
            "%lanemask_eq" => |ids| 1 << ids.lane(),
            "%lanemask_ge" => |ids| u32::MAX << ids.lane(),
            "%lanemask_gt" => |ids| !1 << ids.lane(),
            "%lanemask_le" => |ids| !(!1 << ids.lane()),
            "%lanemask_lt" => |ids| !(u32::MAX << ids.lane()),
            _ => return None,
        }))
    }

    #[inline]
    pub fn read(self, ids: &ThreadIds) -> u32 {
        match self {
            Self::Scalar(scalar) => scalar(ids),
            Self::Component(vector, dimension) => vector(ids)[dimension],
        }
    }
}
