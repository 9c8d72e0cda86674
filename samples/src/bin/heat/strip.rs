//! One rank's rows of the plate.
//!
//! The inner rows need nothing from other ranks, so the device works on them while the host
//! exchanges the outer rows. Those have buffers of their own, which is all that the scheduler needs
//! to let the two overlap.

use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use petrary::{Buffer, Device, Queue, Result, block, device};

/// The temperature all around the plate.
pub const AMBIENT: f32 = 20.0;

/// Returns a cell's temperature one step later.
#[device]
pub fn relax(cells: &[f32], width: usize, x: usize, y: usize, above: f32, below: f32) -> f32 {
    let at = y * width + x;
    let left = if x > 0 { cells[at - 1] } else { AMBIENT };
    let right = if x + 1 < width { cells[at + 1] } else { AMBIENT };
    cells[at] + 0.2 * (left + right + above + below - 4.0 * cells[at])
}

pub struct Strip {
    queue: Queue,
    width: usize,
    now: Buffer<f32>,
    next: Buffer<f32>,
    /// Copies of the first row and the last, for the neighbours.
    edges: Buffer<f32>,
    /// The row above the first, and the one below the last.
    halos: Buffer<f32>,
}

impl Strip {
    pub fn new(device: &Device, width: usize, cells: &[f32]) -> Result<Self> {
        Ok(Self {
            queue: device.queue()?,
            width,
            now: device.buffer(cells)?,
            next: device.zeros(cells.len())?,
            edges: device.buffer(&[&cells[..width], &cells[cells.len() - width..]].concat())?,
            halos: device.zeros(2 * width)?,
        })
    }

    pub fn step(&mut self, world: &SimpleCommunicator) -> Result<()> {
        let width = self.width;
        let rows = self.now.len() / self.width;
        let Self { queue, now, next, edges, halos, .. } = self;
        let inner = block!(|x, row| {
            let y = row + 1;
            next[y * width + x] =
                relax(&now, width, x, y, now[(y - 1) * width + x], now[(y + 1) * width + x]);
        });
        queue.enqueue([width, rows.saturating_sub(2)], inner)?;

        // Neither the read nor the write waits for that launch.
        queue.write(halos, &trade(world, &queue.read(edges)?))?;

        let outer = block!(|x, side| {
            let y = side * (rows - 1);
            let above = if y > 0 { now[(y - 1) * width + x] } else { halos[x] };
            let below = if y + 1 < rows { now[(y + 1) * width + x] } else { halos[width + x] };
            let temperature = relax(&now, width, x, y, above, below);
            edges[side * width + x] = temperature;
            // A single row is both the first and the last.
            if side == 0 || rows > 1 {
                next[y * width + x] = temperature;
            }
        });
        queue.enqueue([width, 2], outer)?;
        std::mem::swap(now, next);
        Ok(())
    }

    pub fn read(&self) -> Result<Vec<f32>> {
        self.queue.read(&self.now)
    }
}

/// Sends the edges to the ranks above and below, and returns the halos.
fn trade(world: &SimpleCommunicator, edges: &[f32]) -> Vec<f32> {
    let width = edges.len() / 2;
    let mut halos = vec![AMBIENT; edges.len()];
    mpi::request::scope(|scope| {
        let neighbours = [world.rank() - 1, world.rank() + 1].into_iter();
        let mut requests = Vec::new();
        for ((rank, edge), halo) in neighbours.zip(edges.chunks(width)).zip(halos.chunks_mut(width))
        {
            if (0..world.size()).contains(&rank) {
                let neighbour = world.process_at_rank(rank);
                requests.push((
                    neighbour.immediate_receive_into(scope, halo),
                    neighbour.immediate_send(scope, edge),
                ));
            }
        }
        for (receiving, sending) in requests {
            receiving.wait();
            sending.wait();
        }
    });
    halos
}
