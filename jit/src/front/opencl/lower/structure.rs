//! Nests any control-flow graph as loops and blocks, without copying a node.
//!
//! Each cycle becomes a loop that holds that cycle alone, so that work-items meet at a barrier
//! after it whichever round they left in. Within a loop, and outside all, the nodes and inner loops
//! stand in an order in which jumps lead forwards, each out of a block that ends before its target.
//! Where a loop has several entries, or blocks would nest too deeply, a jump sets a selector
//! instead, and each unit tests whether it is meant.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::opencl::context::with_stack;

const MAX_BLOCK_DEPTH: usize = 24;
/// Cycles within this many loops all share one more.
const MAX_LOOP_DEPTH: usize = 12;

pub struct Edges {
    pub jumps: Vec<usize>,
    /// Where the node's end leads.
    pub next: Option<usize>,
}

impl Edges {
    fn all(&self) -> impl Iterator<Item = usize> {
        self.jumps.iter().copied().chain(self.next)
    }
}

pub struct Sequence {
    pub units: Vec<Unit>,
    /// Whether the units test the selector, in place of having blocks.
    pub is_guarded: bool,
}

pub struct Unit {
    pub shape: Shape,
    /// Its nodes that jumps from outside it lead to.
    pub entries: Vec<usize>,
    /// The nodes of later units that it jumps to.
    pub exits: Vec<usize>,
    /// Whether a block ends just before it.
    pub ends_block: bool,
    /// The later units whose blocks start just before it, outermost first.
    pub opens_blocks: Vec<usize>,
}

pub enum Shape {
    /// With whether the node's end leads to the next unit.
    Node { node: usize, falls_through: bool },
    /// A jump to a header from within starts the next round.
    Loop { headers: Vec<usize>, body: Sequence },
}

/// Nests what node 0 reaches, which nothing leads back to. Also returns the nodes that the selector
/// must name.
pub fn nest(graph: &[Edges]) -> (Sequence, Vec<usize>) {
    let mut nesting = Nesting {
        graph,
        sources: vec![Vec::new(); graph.len()],
        is_header: vec![false; graph.len()],
        selected: Vec::new(),
    };
    let mut reached = vec![0];
    let mut next = 0;
    while let Some(&node) = reached.get(next) {
        for target in graph[node].all() {
            if nesting.sources[target].is_empty() {
                reached.push(target);
            }
            nesting.sources[target].push(node);
        }
        next += 1;
    }
    reached.sort_unstable();
    (nesting.sequence(&reached, false, 0), nesting.selected)
}

struct Nesting<'a> {
    graph: &'a [Edges],
    sources: Vec<Vec<usize>>,
    is_header: Vec<bool>,
    selected: Vec<usize>,
}

impl Nesting<'_> {
    /// The targets of a node's edges, but for those that start another round of an enclosing loop.
    fn onwards(&self, node: usize) -> impl Iterator<Item = usize> {
        self.graph[node].all().filter(|&target| !self.is_header[target])
    }

    fn sequence(&mut self, nodes: &[usize], has_many_entries: bool, depth: usize) -> Sequence {
        let components = self.in_order(Components::find(self, nodes));
        let unit_of = index_of(&components);
        let exits_of = |index: usize| {
            let targets = components[index].iter().flat_map(|&node| self.onwards(node));
            targets
                .filter(|target| unit_of.get(target).is_some_and(|&unit| unit != index))
                .collect()
        };
        let exits: Vec<Vec<usize>> = (0..components.len()).map(exits_of).collect();
        let mut units = Vec::with_capacity(components.len());
        for (index, (component, exits)) in components.iter().zip(exits).enumerate() {
            let is_entry = |&node: &usize| {
                self.sources[node].iter().any(|source| unit_of.get(source) != Some(&index))
            };
            let first = component[0];
            let (entries, shape) =
                if component.len() == 1 && !self.onwards(first).any(|target| target == first) {
                    let next = self.graph[first].next.filter(|next| exits.contains(next));
                    (
                        vec![first],
                        Shape::Node {
                            node: first,
                            falls_through: next.is_some_and(|next| unit_of[&next] == index + 1),
                        },
                    )
                } else {
                    let entries: Vec<usize> = component.iter().copied().filter(is_entry).collect();
                    let shape = self.cycle(component, &entries, depth);
                    (entries, shape)
                };
            units.push(Unit { shape, entries, exits, ends_block: false, opens_blocks: Vec::new() });
        }
        let is_guarded =
            has_many_entries || self.place_blocks(&mut units, &unit_of) > MAX_BLOCK_DEPTH;
        if is_guarded {
            self.selected.extend(units.iter().flat_map(|unit| &unit.entries));
        }
        Sequence { units, is_guarded }
    }

    fn cycle(&mut self, nodes: &[usize], entries: &[usize], depth: usize) -> Shape {
        let mut headers = vec![entries[0]];
        if depth >= MAX_LOOP_DEPTH {
            let is_jumped_back_to =
                |&node: &usize| self.sources[node].iter().any(|&source| source >= node);
            headers = nodes.iter().copied().filter(is_jumped_back_to).collect();
        }
        headers.iter().for_each(|&header| self.is_header[header] = true);
        let body = self.sequence(nodes, entries.len() > 1 || headers != entries, depth + 1);
        headers.iter().for_each(|&header| self.is_header[header] = false);
        Shape::Loop { headers, body }
    }

    /// Orders the components so that edges lead forwards, and otherwise as the source does.
    fn in_order(&self, mut components: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
        let component_of = index_of(&components);
        let targets_of = |(index, component): (usize, &Vec<usize>)| {
            let targets = component.iter().flat_map(|&node| self.onwards(node));
            targets
                .filter_map(|target| component_of.get(&target).copied())
                .filter(|&target| target != index)
                .collect()
        };
        let targets: Vec<Vec<usize>> = components.iter().enumerate().map(targets_of).collect();
        let mut waiting = vec![0usize; components.len()];
        targets.iter().flatten().for_each(|&target| waiting[target] += 1);
        let mut ready: BinaryHeap<_> = (0..components.len())
            .filter(|&index| waiting[index] == 0)
            .map(|index| Reverse((components[index][0], index)))
            .collect();
        let mut ordered = Vec::with_capacity(components.len());
        while let Some(Reverse((_, index))) = ready.pop() {
            ordered.push(std::mem::take(&mut components[index]));
            for &target in &targets[index] {
                waiting[target] -= 1;
                if waiting[target] == 0 {
                    ready.push(Reverse((components[target][0], target)));
                }
            }
        }
        ordered
    }

    /// Starts each block as late as it can, and returns how deeply they nest.
    fn place_blocks(&self, units: &mut [Unit], unit_of: &FxHashMap<usize, usize>) -> usize {
        let mut first_jump = vec![None; units.len()];
        for (index, unit) in units.iter().enumerate() {
            let jumps = match unit.shape {
                Shape::Node { node, falls_through: true } => &self.graph[node].jumps,
                _ => &unit.exits,
            };
            for target in jumps
                .iter()
                .filter(|&&target| !self.is_header[target])
                .filter_map(|target| unit_of.get(target))
            {
                first_jump[*target].get_or_insert(index);
            }
        }
        // The blocks so far that no other holds: start, end and depth.
        let mut outermost: Vec<(usize, usize, usize)> = Vec::new();
        for (end, first_jump) in first_jump.into_iter().enumerate() {
            let Some(mut start) = first_jump else { continue };
            let mut depth = 1;
            while let Some((inner_start, _, inner_depth)) =
                outermost.pop_if(|&mut (_, inner_end, _)| inner_end > start)
            {
                (start, depth) = (start.min(inner_start), depth.max(inner_depth + 1));
            }
            outermost.push((start, end, depth));
            units[end].ends_block = true;
            units[start].opens_blocks.push(end);
        }
        units.iter_mut().for_each(|unit| unit.opens_blocks.reverse());
        outermost.iter().map(|&(.., depth)| depth).max().unwrap_or(0)
    }
}

fn index_of(components: &[Vec<usize>]) -> FxHashMap<usize, usize> {
    components
        .iter()
        .enumerate()
        .flat_map(|(index, nodes)| nodes.iter().map(move |&node| (node, index)))
        .collect()
}

/// Tarjan's search for strongly connected components, each of which it sorts.
#[derive(Default)]
struct Components {
    unvisited: FxHashSet<usize>,
    stack: Vec<usize>,
    /// Where each node stands on the stack, while it does.
    heights: FxHashMap<usize, usize>,
    found: Vec<Vec<usize>>,
}

impl Components {
    fn find(nesting: &Nesting<'_>, nodes: &[usize]) -> Vec<Vec<usize>> {
        let mut search = Self { unvisited: nodes.iter().copied().collect(), ..Self::default() };
        nodes.iter().for_each(|&node| _ = search.visit(nesting, node));
        search.found
    }

    /// Returns the lowest height on the stack that the node reaches.
    fn visit(&mut self, nesting: &Nesting<'_>, node: usize) -> usize {
        if !self.unvisited.remove(&node) {
            return self.heights.get(&node).copied().unwrap_or(usize::MAX);
        }
        let height = self.stack.len();
        self.stack.push(node);
        self.heights.insert(node, height);
        let lowest = with_stack(|| {
            nesting
                .onwards(node)
                .fold(height, |lowest, target| lowest.min(self.visit(nesting, target)))
        });
        if lowest == height {
            let mut component = self.stack.split_off(height);
            component.iter().for_each(|node| _ = self.heights.remove(node));
            component.sort_unstable();
            self.found.push(component);
        }
        lowest
    }
}
