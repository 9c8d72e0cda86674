//! The dominator tree of a function in the lane IR, by the algorithm of Cooper, Harvey and Kennedy.

use std::ops::Range;

use super::{LaneBlockId, LaneFunction};

pub struct Dominators {
    /// For each reachable block, the positions that its subtree takes in a preorder of the tree.
    subtrees: Vec<Option<Range<usize>>>,
}

impl Dominators {
    pub fn of(function: &LaneFunction) -> Self {
        let blocks = reverse_postorder(function);
        let parents = immediate_dominators(function, &blocks);
        // A block comes after its dominator, so each of these takes one sweep.
        let mut sizes = vec![1; blocks.len()];
        for node in (1..blocks.len()).rev() {
            sizes[parents[node]] += sizes[node];
        }
        let mut subtrees = vec![None; function.blocks.len()];
        subtrees[0] = Some(0..sizes[0]);
        let mut next_free = vec![1; blocks.len()];
        for node in 1..blocks.len() {
            let start = next_free[parents[node]];
            next_free[parents[node]] += sizes[node];
            next_free[node] = start + 1;
            subtrees[blocks[node].0] = Some(start..start + sizes[node]);
        }
        Self { subtrees }
    }

    /// Whether some path from the entry leads to the block.
    pub fn is_reached(&self, block: LaneBlockId) -> bool {
        self.subtrees[block.0].is_some()
    }

    /// Whether every path from the entry to `block` passes `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: LaneBlockId, block: LaneBlockId) -> bool {
        match (&self.subtrees[dominator.0], &self.subtrees[block.0]) {
            (Some(outer), Some(inner)) => outer.contains(&inner.start),
            _ => false,
        }
    }
}

/// Returns the reachable blocks, each before its successors but for back edges.
fn reverse_postorder(function: &LaneFunction) -> Vec<LaneBlockId> {
    let successors = |block: LaneBlockId| function.blocks[block.0].exit.successors();
    let mut is_seen = vec![false; function.blocks.len()];
    is_seen[0] = true;
    let mut path = vec![(LaneBlockId(0), successors(LaneBlockId(0)))];
    let mut blocks = Vec::new();
    while let Some((block, unvisited)) = path.last_mut() {
        let next = unvisited.find(|successor| !is_seen[successor.0]);
        if let Some(next) = next {
            is_seen[next.0] = true;
            path.push((next, successors(next)));
        } else {
            blocks.push(*block);
            path.pop();
        }
    }
    blocks.reverse();
    blocks
}

/// Returns the immediate dominator of each of `blocks`, as a position in that list.
fn immediate_dominators(function: &LaneFunction, blocks: &[LaneBlockId]) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut positions = vec![UNKNOWN; function.blocks.len()];
    for (node, block) in blocks.iter().enumerate() {
        positions[block.0] = node;
    }
    let mut parents = vec![UNKNOWN; blocks.len()];
    parents[0] = 0;
    loop {
        let mut has_changed = false;
        for (node, block) in blocks.iter().enumerate() {
            for successor in function.blocks[block.0].exit.successors() {
                let successor = positions[successor.0];
                let parent = match parents[successor] {
                    UNKNOWN => node,
                    known => common_ancestor(&parents, known, node),
                };
                has_changed |= parents[successor] != parent;
                parents[successor] = parent;
            }
        }
        if !has_changed {
            return parents;
        }
    }
}

fn common_ancestor(parents: &[usize], mut a: usize, mut b: usize) -> usize {
    while a != b {
        if a > b {
            a = parents[a];
        } else {
            b = parents[b];
        }
    }
    a
}
