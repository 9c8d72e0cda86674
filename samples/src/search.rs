//! Breadth-first search in one launch. Each node that is reached enqueues a work-item for each of
//! its edges.

use std::collections::VecDeque;

use petrary::{Device, atomic, block, device, enqueue};

use crate::{Result, check};

/// The edges of node `n` lead to `targets[starts[n]..starts[n + 1]]`.
#[device]
fn visit(node: usize, depth: u32, starts: &[u32], targets: &[u32], depths: &mut [u32]) {
    // Children run in no stated order, so a shorter way may be found later.
    if atomic::fetch_min(&mut depths[node], depth) > depth {
        let edges = &targets[starts[node] as usize..starts[node + 1] as usize];
        enqueue(edges.len(), |k| visit(edges[k] as usize, depth + 1, starts, targets, depths));
    }
}

pub fn run(device: &Device) -> Result<()> {
    let nodes = 5000;
    let edges =
        |node: u32| (0..(node + 3) % 7).map(move |k| (node * (2 * k + 3) + 7 * k + 1) % nodes);
    let mut edge_starts = vec![0];
    let mut edge_targets = Vec::new();
    for node in 0..nodes {
        edge_targets.extend(edges(node));
        edge_starts.push(edge_targets.len() as u32);
    }

    let queue = device.queue()?;
    let starts = device.buffer(&edge_starts)?;
    let targets = device.buffer(&edge_targets)?;
    let mut depths = device.buffer(&vec![u32::MAX; nodes as usize])?;
    // The launch is done when all its descendants are.
    queue.enqueue(1, block!(|| visit(0, 0, &starts, &targets, &mut depths)))?;

    let mut expected = vec![u32::MAX; nodes as usize];
    let mut waiting = VecDeque::from([(0, 0)]);
    while let Some((node, depth)) = waiting.pop_front() {
        if expected[node as usize] == u32::MAX {
            expected[node as usize] = depth;
            waiting.extend(edges(node).map(|next| (next, depth + 1)));
        }
    }
    check(&queue.read(&depths)?, expected)
}
