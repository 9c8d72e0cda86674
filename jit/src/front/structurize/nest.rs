//! Plans how a control-flow graph nests as loops and blocks. Nodes are indices; no IR is involved.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::components::find_components;

/// The deepest nesting of blocks in one sequence. A deeper sequence is guarded instead.
const MAX_BLOCK_DEPTH: usize = 24;
/// The deepest nesting of loops. All cycles nested more deeply share one further loop.
const MAX_LOOP_DEPTH: usize = 12;

/// The outgoing edges of a node.
pub struct BlockEdges {
    pub jumps: Vec<usize>,
    /// The node that control continues at after this node's end.
    pub next: Option<usize>,
}

impl BlockEdges {
    fn all(&self) -> impl Iterator<Item = usize> {
        self.jumps.iter().copied().chain(self.next)
    }
}

/// The whole graph or the body of a loop, ordered so that jumps between items lead forwards.
pub struct NestedSequence {
    pub items: Vec<NestedItem>,
    /// Whether each item tests the selector. Otherwise, jumps break out of blocks.
    pub is_guarded: bool,
}

/// A node or a loop within a sequence.
pub struct NestedItem {
    pub kind: NestedKind,
    /// The item's nodes that jumps from outside the item lead to.
    pub entries: Vec<usize>,
    /// The nodes of later items that this item jumps to.
    pub exits: Vec<usize>,
    /// Whether a block ends just before this item.
    pub ends_block: bool,
    /// The later items whose blocks start just before this item, outermost first.
    pub opens_blocks: Vec<usize>,
}

pub enum NestedKind {
    /// A single node. `falls_through` says whether its end leads to the next item.
    Node { node: usize, falls_through: bool },
    /// A cycle. A jump from within to one of the `headers` starts the next iteration.
    Loop { headers: Vec<usize>, body: NestedSequence },
}

/// Nests the nodes that are reachable from node 0, which must have no predecessors. Also returns
/// the nodes that are guarded by a test of the selector.
pub fn nest(graph: &[BlockEdges]) -> (NestedSequence, Vec<usize>) {
    let mut planner = NestPlanner {
        graph,
        predecessors: vec![Vec::new(); graph.len()],
        is_header: vec![false; graph.len()],
        guarded: Vec::new(),
    };
    let mut reached = vec![0];
    let mut next = 0;
    while let Some(&node) = reached.get(next) {
        for target in graph[node].all() {
            if planner.predecessors[target].is_empty() {
                reached.push(target);
            }
            planner.predecessors[target].push(node);
        }
        next += 1;
    }
    reached.sort_unstable();
    let sequence = planner.plan_sequence(&reached, false, 0);
    (sequence, planner.guarded)
}

struct NestPlanner<'a> {
    graph: &'a [BlockEdges],
    predecessors: Vec<Vec<usize>>,
    /// Whether each node is a header of a loop around the sequence that is being planned.
    is_header: Vec<bool>,
    guarded: Vec<usize>,
}

/// A block that starts before the item `start` and ends before the item `end`.
struct BlockExtent {
    start: usize,
    end: usize,
    /// The depth of the nest of blocks that this block is the outermost of.
    depth: usize,
}

impl NestPlanner<'_> {
    /// Returns a node's successors, leaving out the back edges of the enclosing loops.
    fn successors(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph[node].all().filter(|&target| !self.is_header[target])
    }

    /// Orders `nodes` as a sequence within `depth` loops.
    fn plan_sequence(
        &mut self,
        nodes: &[usize],
        has_many_entries: bool,
        depth: usize,
    ) -> NestedSequence {
        let components = find_components(nodes, |node| self.successors(node));
        let components = self.sort_topologically(components);
        let item_of = component_indices(&components);
        let mut items = Vec::with_capacity(components.len());
        for (index, component) in components.iter().enumerate() {
            items.push(self.plan_item(component, index, &item_of, depth));
        }
        let mut is_guarded = has_many_entries;
        if !is_guarded {
            let block_depth = self.place_blocks(&mut items, &item_of);
            is_guarded = block_depth > MAX_BLOCK_DEPTH;
        }
        if is_guarded {
            self.guarded.extend(items.iter().flat_map(|item| &item.entries));
        }
        NestedSequence { items, is_guarded }
    }

    /// Plans the strongly connected component that is the item at `index` of its sequence.
    fn plan_item(
        &mut self,
        component: &[usize],
        index: usize,
        item_of: &FxHashMap<usize, usize>,
        depth: usize,
    ) -> NestedItem {
        let is_exit = |target: &usize| item_of.get(target).is_some_and(|&item| item != index);
        let successors = component.iter().flat_map(|&node| self.successors(node));
        let exits = successors.filter(is_exit).collect();
        let first = component[0];
        let is_cycle = component.len() > 1 || self.successors(first).any(|target| target == first);
        let mut entries = vec![first];
        let kind = if is_cycle {
            let is_entry = |&node: &usize| {
                self.predecessors[node].iter().any(|source| item_of.get(source) != Some(&index))
            };
            entries = component.iter().copied().filter(is_entry).collect();
            self.plan_loop(component, &entries, depth)
        } else {
            let falls_through = self.graph[first].next.is_some_and(|next| {
                !self.is_header[next] && item_of.get(&next) == Some(&(index + 1))
            });
            NestedKind::Node { node: first, falls_through }
        };
        NestedItem { kind, entries, exits, ends_block: false, opens_blocks: Vec::new() }
    }

    fn plan_loop(&mut self, nodes: &[usize], entries: &[usize], depth: usize) -> NestedKind {
        let mut headers = vec![entries[0]];
        if depth >= MAX_LOOP_DEPTH {
            let is_jumped_back_to =
                |&node: &usize| self.predecessors[node].iter().any(|&source| source >= node);
            headers = nodes.iter().copied().filter(is_jumped_back_to).collect();
        }
        for &header in &headers {
            self.is_header[header] = true;
        }
        let has_many_entries = entries.len() > 1 || headers != entries;
        let body = self.plan_sequence(nodes, has_many_entries, depth + 1);
        for &header in &headers {
            self.is_header[header] = false;
        }
        NestedKind::Loop { headers, body }
    }

    /// Orders the components so that edges lead forwards, and otherwise by their first nodes.
    fn sort_topologically(&self, mut components: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        let component_of = component_indices(&components);
        let targets_of = |(index, component): (usize, &Vec<usize>)| {
            let targets = component.iter().flat_map(|&node| self.successors(node));
            targets
                .filter_map(|target| component_of.get(&target).copied())
                .filter(|&target| target != index)
                .collect()
        };
        let targets: Vec<Vec<usize>> = components.iter().enumerate().map(targets_of).collect();
        let mut in_degrees = vec![0usize; components.len()];
        for &target in targets.iter().flatten() {
            in_degrees[target] += 1;
        }
        let mut ready: BinaryHeap<_> = (0..components.len())
            .filter(|&index| in_degrees[index] == 0)
            .map(|index| Reverse((components[index][0], index)))
            .collect();
        let mut ordered = Vec::with_capacity(components.len());
        while let Some(Reverse((_, index))) = ready.pop() {
            ordered.push(std::mem::take(&mut components[index]));
            for &target in &targets[index] {
                in_degrees[target] -= 1;
                if in_degrees[target] == 0 {
                    ready.push(Reverse((components[target][0], target)));
                }
            }
        }
        ordered
    }

    /// Gives each item that is jumped to a block, which starts as late as it can. Returns how
    /// deeply the blocks nest.
    fn place_blocks(&self, items: &mut [NestedItem], item_of: &FxHashMap<usize, usize>) -> usize {
        let mut first_jump = vec![None; items.len()];
        for (index, item) in items.iter().enumerate() {
            let jumps = match item.kind {
                NestedKind::Node { node, falls_through: true } => &self.graph[node].jumps,
                _ => &item.exits,
            };
            let forward_jumps = jumps.iter().filter(|&&target| !self.is_header[target]);
            for &target in forward_jumps.filter_map(|target| item_of.get(target)) {
                first_jump[target].get_or_insert(index);
            }
        }
        // A new block grows to contain every earlier block that it would overlap.
        let mut outermost: Vec<BlockExtent> = Vec::new();
        for (end, first_jump) in first_jump.into_iter().enumerate() {
            let Some(mut start) = first_jump else { continue };
            let mut depth = 1;
            while let Some(inner) = outermost.pop_if(|inner| inner.end > start) {
                start = start.min(inner.start);
                depth = depth.max(inner.depth + 1);
            }
            outermost.push(BlockExtent { start, end, depth });
            items[end].ends_block = true;
            items[start].opens_blocks.push(end);
        }
        for item in items {
            item.opens_blocks.reverse();
        }
        outermost.iter().map(|block| block.depth).max().unwrap_or(0)
    }
}

/// Maps each node to the index of its component.
fn component_indices(components: &[Vec<usize>]) -> FxHashMap<usize, usize> {
    components
        .iter()
        .enumerate()
        .flat_map(|(index, nodes)| nodes.iter().map(move |&node| (node, index)))
        .collect()
}
