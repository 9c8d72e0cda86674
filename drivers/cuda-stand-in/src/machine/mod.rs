//! Runs a decoded kernel, one thread at a time.

mod memory;
mod thread;

pub use memory::{Heap, Owner, Window};

use self::memory::StateSpaces;
use self::thread::{Thread, ThreadStatus};
use crate::error::{Result, require};
use crate::ptx::{AddressSpan, DecodedModule};

/// The limits of compute capability 9.0, and a modest amount of memory.
pub mod limits {
    /// The compute capability times ten. `CUDA_STAND_IN_SM` sets another, and changes nothing else.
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

/// The values of `%tid`, `%ntid`, `%ctaid` and `%nctaid`.
type SpecialRegisters = [[u32; 3]; 4];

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
    let mut threads: Vec<_> =
        (0..block.iter().product::<u32>()).map(|_| Thread::new(module)).collect();
    let mut order = ThreadOrder::new(threads.len());
    for index in (0..grid.map(u64::from).iter().product()).rev() {
        let block_id = coordinates(index, grid);
        spaces.shared.forget_contents();
        for (index, thread) in threads.iter_mut().enumerate() {
            thread.start(entry, [coordinates(index as u64, block), block, block_id, grid])?;
        }
        run_block(&mut threads, &mut order, &mut spaces)?;
    }
    Ok(())
}

fn run_block(
    threads: &mut [Thread<'_>],
    order: &mut ThreadOrder,
    spaces: &mut StateSpaces<'_>,
) -> Result<()> {
    loop {
        while threads.iter().any(|thread| thread.state == ThreadStatus::Ready) {
            for &index in order.next() {
                if threads[index].state == ThreadStatus::Ready {
                    threads[index].run(spaces)?;
                }
            }
        }
        let Some(first) = threads.iter().find(|thread| thread.state != ThreadStatus::Exited) else {
            return Ok(());
        };
        for other in threads.iter() {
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
    fn new(count: usize) -> Self {
        Self { indices: (0..count).collect(), random: 1, shuffled: false }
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
