//! Brings the lanes of a warp together at its instructions, and checks their member masks.

use super::ThreadOrder;
use super::memory::StateSpaces;
use super::thread::{Thread, ThreadStatus};
use crate::error::{Code, Error, Result, require};
use crate::ptx::warp::{WARP_SIZE, WarpOperands, lanes_of};

/// The number of lane runs after which other threads get a turn, since the lanes may be spinning on
/// something that another thread will write.
const TURN: u32 = 4096;

pub struct Warp {
    /// The lanes that exist and have not exited.
    live: u32,
    /// The lanes that wait at a warp instruction.
    waiting: u32,
    /// Whether the rule of targets before `sm_70` holds: every thread of a mask executes the very
    /// same instruction.
    needs_convergence: bool,
    order: ThreadOrder,
    /// The lanes that an instruction has released, and that have not run since.
    released: Vec<usize>,
}

fn existing(lanes: &[Thread<'_>]) -> u32 {
    u32::MAX >> (WARP_SIZE - lanes.len())
}

impl Warp {
    pub fn new(target_sm: u64, seed: u64) -> Self {
        Self {
            live: 0,
            waiting: 0,
            needs_convergence: target_sm < 70,
            order: ThreadOrder::new(WARP_SIZE, seed),
            released: Vec::new(),
        }
    }

    pub fn start(&mut self, lanes: &[Thread<'_>]) {
        self.live = existing(lanes);
    }

    /// Runs a lane, and then the lanes that it releases. These run as far ahead of all other
    /// threads as they can, which exposes a missing barrier.
    pub fn run(
        &mut self,
        lanes: &mut [Thread<'_>],
        mut lane: usize,
        spaces: &mut StateSpaces<'_>,
    ) -> Result<()> {
        for _ in 0..TURN {
            lanes[lane].run(spaces)?;
            match lanes[lane].state {
                ThreadStatus::WaitingForLanes => self.arrive(lanes, lane)?,
                ThreadStatus::Exited => self.exit(lanes, lane)?,
                ThreadStatus::Ready | ThreadStatus::Waiting { .. } => {}
            }
            let Some(next) = self.released.pop() else { break };
            lane = next;
        }
        self.released.clear();
        Ok(())
    }

    fn arrive(&mut self, lanes: &mut [Thread<'_>], lane: usize) -> Result<()> {
        let members = lanes[lane].warp_request().members;
        require!(
            members >> lane & 1 != 0,
            IllegalInstruction,
            "wrong member mask: {} is lane {lane}, which its own mask {members:#010x} leaves out",
            lanes[lane].place()
        );
        self.waiting |= 1 << lane;
        self.complete(lanes, lane)
    }

    /// An instruction does not wait for lanes that have exited.
    fn exit(&mut self, lanes: &mut [Thread<'_>], lane: usize) -> Result<()> {
        self.live &= !(1 << lane);
        for other in lanes_of(self.waiting) {
            if lanes[other].state == ThreadStatus::WaitingForLanes {
                self.complete(lanes, other)?;
            }
        }
        Ok(())
    }

    /// Executes the instruction at which a lane waits, if all its members have arrived.
    fn complete(&mut self, lanes: &mut [Thread<'_>], lane: usize) -> Result<()> {
        let request = lanes[lane].warp_request();
        let present = request.members & self.live;
        // A member that waits for something else is no mistake yet: it may come here afterwards.
        if present & !self.waiting != 0
            || lanes_of(present).any(|member| lanes[member].warp_request() != request)
        {
            return Ok(());
        }
        if self.needs_convergence {
            for member in lanes_of(request.members & existing(lanes)) {
                require!(
                    present >> member & 1 != 0 && lanes[member].is_at_same_place(&lanes[lane]),
                    IllegalInstruction,
                    "wrong member mask: before sm_70, all lanes of {:#010x} must execute the same \
                     instruction, but {} does not meet {}",
                    request.members,
                    lanes[lane].place(),
                    lanes[member].place()
                );
            }
        }
        let mut operands = WarpOperands { present, sources: [[0; 3]; WARP_SIZE] };
        for member in lanes_of(present) {
            operands.sources[member] = lanes[member].warp_sources();
        }
        for &member in self.order.next() {
            if present >> member & 1 != 0 {
                let (value, predicate) = operands.result(request.operation, member);
                lanes[member].finish_warp_instruction(value, predicate);
                self.released.push(member);
            }
        }
        self.waiting &= !present;
        Ok(())
    }

    /// Explains why a lane waits, if one does. No thread of the block may be ready to run.
    pub fn deadlock(&self, lanes: &[Thread<'_>]) -> Option<Error> {
        let waiter = &lanes[lanes_of(self.waiting).next()?];
        let request = waiter.warp_request();
        let reason = lanes_of(request.members & self.live).find_map(|member| {
            let other = &lanes[member];
            if other.state != ThreadStatus::WaitingForLanes {
                return Some(format!("{} never arrives: it waits at a barrier", other.place()));
            }
            let theirs = other.warp_request();
            (theirs != request)
                .then(|| format!("{} disagrees: it waits in {theirs}", other.place()))
        });
        let reason = reason.expect("the instruction would have completed");
        Some(Code::IllegalInstruction.because(format!(
            "wrong member mask: {} waits in {request}, but {reason}",
            waiter.place()
        )))
    }
}
