//! Runs a decoded kernel, one thread at a time.

mod memory;
mod thread;
mod warp;

pub use memory::{Heap, Owner, Window};

use self::memory::StateSpaces;
use self::thread::{Thread, ThreadStatus};
use self::warp::Warp;
use crate::error::{Result, require};
use crate::ptx::warp::WARP_SIZE;
use crate::ptx::{AddressSpan, DecodedModule, ThreadIds};

/// The limits of compute capability 9.0, and a modest amount of memory.
pub mod limits {
    /// The compute capability times ten. `CUDA_STAND_IN_SM` sets another, with the same limits.
    pub fn sm() -> u64 {
        std::env::var("CUDA_STAND_IN_SM")
            .map_or(90, |sm| sm.parse().expect("CUDA_STAND_IN_SM is a number"))
    }

    pub const MEMORY_BYTES: u64 = 2 << 30;
    pub const MULTIPROCESSORS: u64 = 4;
    pub const MULTIPROCESSOR_THREADS: u64 = 2048;
    pub const GRID: [u32; 3] = [0x7fff_ffff, 65535, 65535];
    pub const BLOCK: [u32; 3] = [1024, 1024, 64];
    pub const BLOCK_THREADS: u64 = 1024;
    pub const STATIC_SHARED_BYTES: u64 = 48 << 10;
    pub const SHARED_BYTES: u64 = 227 << 10;
    pub const CONSTANT_BYTES: u64 = 64 << 10;
    pub const LOCAL_BYTES: u64 = 512 << 10;
    pub const PARAMETER_BYTES: u64 = 4096;
    pub const CALL_DEPTH: usize = 1024;
}

#[derive(Clone)]
pub struct GridLaunch {
    pub entry: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u64,
    pub parameters: Window,
}

fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / (x * y)].map(|coordinate| coordinate as u32)
}

pub fn run(module: &DecodedModule, launch: GridLaunch, global: &mut Heap) -> Result<()> {
    let GridLaunch { entry, grid, block, dynamic_shared_bytes, parameters } = launch;
    let mut shared = Window::default();
    for variable in module.shared_variables(entry) {
        shared.add(variable.span);
    }
    shared
        .add(AddressSpan { address: module.dynamic_shared_address(), bytes: dynamic_shared_bytes });
    let mut spaces = StateSpaces { global, shared, constant: module.constants.clone(), parameters };
    let new_thread = |linear: u32| {
        let thread = coordinates(linear.into(), block);
        Thread::new(
            module,
            ThreadIds { thread, block_size: block, block: [0; 3], grid_size: grid, linear },
        )
    };
    let mut threads: Vec<_> = (0..block.iter().product()).map(new_thread).collect();
    // Threads that never meet in their warps run faster without them.
    let warp_count =
        if module.has_warp_instructions { threads.len().div_ceil(WARP_SIZE) } else { 0 };
    let mut warps: Vec<_> =
        (0..warp_count).map(|index| Warp::new(module.target_sm, index as u64)).collect();
    let mut order = ThreadOrder::new(threads.len(), 1);
    for block_index in (0..grid.map(u64::from).iter().product()).rev() {
        let block_id = coordinates(block_index, grid);
        spaces.shared.forget_contents();
        for thread in &mut threads {
            thread.start(entry, block_id)?;
        }
        for (warp, lanes) in warps.iter_mut().zip(threads.chunks(WARP_SIZE)) {
            warp.start(lanes);
        }
        run_block(&mut threads, &mut warps, &mut order, &mut spaces)?;
    }
    Ok(())
}

fn run_block(
    threads: &mut [Thread<'_>],
    warps: &mut [Warp],
    order: &mut ThreadOrder,
    spaces: &mut StateSpaces<'_>,
) -> Result<()> {
    loop {
        while threads.iter().any(|thread| thread.state == ThreadStatus::Ready) {
            for &index in order.next() {
                if threads[index].state != ThreadStatus::Ready {
                    continue;
                }
                let Some(warp) = warps.get_mut(index / WARP_SIZE) else {
                    threads[index].run(spaces)?;
                    continue;
                };
                let lanes = threads.chunks_mut(WARP_SIZE).nth(index / WARP_SIZE);
                warp.run(lanes.expect("the warp exists"), index % WARP_SIZE, spaces)?;
            }
        }
        for (warp, lanes) in warps.iter().zip(threads.chunks(WARP_SIZE)) {
            if let Some(error) = warp.deadlock(lanes) {
                return Err(error);
            }
        }
        let Some(first) = threads.iter().find(|thread| thread.state != ThreadStatus::Exited) else {
            return Ok(());
        };
        // By the specification of `exit`, a barrier does not wait for a thread that has exited.
        for other in threads.iter().filter(|thread| thread.state != ThreadStatus::Exited) {
            let meets = match (first.state, other.state) {
                (ThreadStatus::Waiting { aligned: true }, _)
                | (_, ThreadStatus::Waiting { aligned: true }) => {
                    other.state == first.state && other.is_at_same_place(first)
                }
                _ => true,
            };
            require!(
                meets,
                IllegalInstruction,
                "divergent barrier: {} does not meet {}",
                first.place(),
                other.place()
            );
        }
        for it in threads.iter_mut().filter(|thread| thread.state != ThreadStatus::Exited) {
            it.state = ThreadStatus::Ready;
        }
    }
}

/// The order in which threads take their turns: a shuffle, then its reverse, so that every pair of
/// threads runs in both orders.
struct ThreadOrder {
    indices: Vec<usize>,
    random: u64,
    shuffled: bool,
}

impl ThreadOrder {
    fn new(count: usize, seed: u64) -> Self {
        Self { indices: (0..count).collect(), random: seed, shuffled: false }
    }

    fn next(&mut self) -> &[usize] {
        self.shuffled = !self.shuffled;
        if self.shuffled {
            for index in 1..self.indices.len() {
                self.random = self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
                self.indices.swap(index, (self.random >> 33) as usize % index);
            }
        } else {
            self.indices.reverse();
        }
        &self.indices
    }
}
