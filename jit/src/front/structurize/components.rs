//! Tarjan's search for the strongly connected components of a graph.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::stack::with_stack;

/// Returns the components of the subgraph of `nodes`, each with its nodes sorted.
pub fn find_components<I: Iterator<Item = usize>>(
    nodes: &[usize],
    successors: impl Fn(usize) -> I,
) -> Vec<Vec<usize>> {
    let unvisited = nodes.iter().copied().collect();
    let mut search = ComponentSearch { unvisited, ..ComponentSearch::default() };
    for &node in nodes {
        search.visit(node, &successors);
    }
    search.found
}

#[derive(Default)]
struct ComponentSearch {
    unvisited: FxHashSet<usize>,
    stack: Vec<usize>,
    /// The index in `stack` of each node that is on it.
    heights: FxHashMap<usize, usize>,
    found: Vec<Vec<usize>>,
}

impl ComponentSearch {
    /// Returns the lowest height on the stack that the node reaches.
    fn visit<I: Iterator<Item = usize>>(
        &mut self,
        node: usize,
        successors: &impl Fn(usize) -> I,
    ) -> usize {
        let is_first_visit = self.unvisited.remove(&node);
        if !is_first_visit {
            return self.heights.get(&node).copied().unwrap_or(usize::MAX);
        }
        let height = self.stack.len();
        self.stack.push(node);
        self.heights.insert(node, height);
        let mut lowest = height;
        for successor in successors(node) {
            let reached = with_stack(|| self.visit(successor, successors));
            lowest = lowest.min(reached);
        }
        if lowest == height {
            let mut component = self.stack.split_off(height);
            for member in &component {
                self.heights.remove(member);
            }
            component.sort_unstable();
            self.found.push(component);
        }
        lowest
    }
}
