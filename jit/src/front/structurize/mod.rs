//! Turns a control-flow graph into structured IR, for any front end whose source has `goto`.
//!
//! # Use
//!
//! 1. Give each basic block a [`LabelId`], and list the blocks with their edges as
//!    [`LabelledBlock`]s. Any graph will do, even an irreducible one.
//! 2. Implement [`BlockWriter`], which appends the instructions of one block. Wherever a block
//!    branches, call [`JumpTargets::jump`], typically inside an `if` or a `switch` of its own.
//! 3. Call [`structurize`]. It opens and closes loops and blocks in the builder, and has each
//!    reachable basic block written exactly once, in the right place.
//!
//! Values that cross from one basic block to another go through slots, since the IR's values are
//! visible only in their own region. Later passes turn the slots back into values.
//!
//! A basic block may hold structured code of any depth, and even another graph. It may also jump
//! to a label outside its graph, if the front end has [`set`](JumpTargets::set) a route to that
//! label.
//!
//! # Result
//!
//! No block is duplicated. Each cycle becomes a loop that holds that cycle alone, so that
//! work-items meet at a barrier after it, whichever iteration they left in. Within a loop, and
//! outside all loops, the basic blocks and inner loops are sorted so that jumps lead forwards. Each
//! such jump is a `break` out of a `block` that ends just before the target. Where a loop has
//! several entries, or blocks would nest too deeply, a jump stores its target in a selector slot
//! instead, and each possible target is guarded by a test of the selector.

mod components;
mod nest;
#[cfg(test)]
mod tests;
mod tidy;

use rustc_hash::FxHashMap;

use self::nest::{BlockEdges, NestedItem, NestedKind, NestedSequence};
pub use self::tidy::tidy;
use crate::ir::{Binary, Builder, Compare, Label, RegionHandle, Type, Value};

/// The name of a jump target. The front end chooses the numbers, uniquely within a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);

/// A basic block's label and outgoing edges.
pub struct LabelledBlock {
    pub label: LabelId,
    /// Every label that the block's own code may jump to.
    pub jumps: Vec<LabelId>,
    /// The label that control continues at after the block's code, or `None` if the code never
    /// reaches its end. The structuriser writes this jump.
    pub next: Option<LabelId>,
}

/// The front end's side of [`structurize`].
pub trait BlockWriter {
    /// Returns the builder and the jump targets of the function that is being written.
    fn output(&mut self) -> (&mut Builder, &mut JumpTargets);

    /// Appends the code of the basic block at `index` in the graph's list.
    fn write_block(&mut self, index: usize);
}

/// The way to reach a label from the code that is being written.
#[derive(Clone, Copy)]
pub enum JumpRoute {
    Break(Label),
    Continue(Label),
    /// The label comes next, so no instruction is needed.
    FallThrough,
}

#[derive(Clone, Copy)]
struct JumpTarget {
    route: JumpRoute,
    /// The slot that must be set to the label's number before the jump.
    selector: Option<Value>,
}

/// The current route to each label of a function.
#[derive(Default)]
pub struct JumpTargets(FxHashMap<LabelId, JumpTarget>);

impl JumpTargets {
    /// Makes later jumps to `label` take `route`.
    pub fn set(&mut self, label: LabelId, route: JumpRoute) {
        let target = self.0.entry(label).or_insert(JumpTarget { route, selector: None });
        target.route = route;
    }

    /// Returns whether there is a route to `label`.
    pub fn contains(&self, label: LabelId) -> bool {
        self.0.contains_key(&label)
    }

    /// Writes a jump to `label`. Panics if there is no route to the label.
    pub fn jump(&self, builder: &mut Builder, label: LabelId) {
        let JumpTarget { route, selector } = self.0[&label];
        if let Some(selector) = selector {
            let number = builder.constant(Type::I32, label.0.into());
            builder.store(selector, number);
        }
        match route {
            JumpRoute::Break(construct) => builder.break_to(construct, &[]),
            JumpRoute::Continue(construct) => builder.continue_to(construct, &[]),
            JumpRoute::FallThrough => {}
        }
    }
}

/// Writes a control-flow graph as structured IR, at the builder's current position.
///
/// Control enters at `blocks[0]`, which no edge may lead back to. A jump to `exit`, which is not
/// the label of a block, continues after the graph. List the blocks in source order, which is kept
/// where the edges allow. The selector slot, if one is needed, is allocated in `slot_scope`.
pub fn structurize(
    writer: &mut impl BlockWriter,
    blocks: &[LabelledBlock],
    exit: LabelId,
    slot_scope: RegionHandle,
) {
    let (sequence, guarded_blocks) = nest::nest(&inner_edges(blocks));
    let (builder, targets) = writer.output();
    let mut selector = None;
    if !guarded_blocks.is_empty() {
        selector = Some(builder.slot_in(slot_scope, 4, 4));
    }
    for index in guarded_blocks {
        let target = JumpTarget { route: JumpRoute::FallThrough, selector };
        targets.0.insert(blocks[index].label, target);
    }
    let whole_graph = builder.begin_block();
    targets.set(exit, JumpRoute::Break(whole_graph));
    targets.set(blocks[0].label, JumpRoute::FallThrough);
    targets.jump(builder, blocks[0].label);

    NestEmitter { writer: &mut *writer, blocks, selector }.write_sequence(&sequence);

    let (builder, targets) = writer.output();
    builder.end(&[]);
    for block in blocks {
        targets.0.remove(&block.label);
    }
}

/// Returns the edges that stay within the graph, as indices of blocks.
fn inner_edges(blocks: &[LabelledBlock]) -> Vec<BlockEdges> {
    let indices: FxHashMap<LabelId, usize> =
        blocks.iter().enumerate().map(|(index, block)| (block.label, index)).collect();
    let index_of = |label: &LabelId| indices.get(label).copied();
    let edges = |block: &LabelledBlock| BlockEdges {
        jumps: block.jumps.iter().filter_map(index_of).collect(),
        next: block.next.as_ref().and_then(index_of),
    };
    blocks.iter().map(edges).collect()
}

/// Writes the constructs that [`nest`] has planned.
struct NestEmitter<'a, W> {
    writer: &'a mut W,
    blocks: &'a [LabelledBlock],
    selector: Option<Value>,
}

impl<W: BlockWriter> NestEmitter<'_, W> {
    fn builder(&mut self) -> &mut Builder {
        self.writer.output().0
    }

    fn set_routes(&mut self, indices: &[usize], route: JumpRoute) {
        let (_, targets) = self.writer.output();
        for &index in indices {
            targets.set(self.blocks[index].label, route);
        }
    }

    fn write_sequence(&mut self, sequence: &NestedSequence) {
        for item in &sequence.items {
            if sequence.is_guarded {
                self.begin_guard(item);
            } else {
                self.adjust_blocks(sequence, item);
            }
            match &item.kind {
                &NestedKind::Node { node, falls_through } => {
                    self.write_node(node, falls_through && !sequence.is_guarded);
                }
                NestedKind::Loop { headers, body } => {
                    let (label, _) = self.builder().begin_loop(&[]);
                    self.set_routes(headers, JumpRoute::Continue(label));
                    self.write_sequence(body);
                    self.builder().end_loop(&[]);
                }
            }
            if sequence.is_guarded {
                self.builder().end(&[]);
            }
        }
    }

    /// Opens an `if` that tests whether the selector names one of the item's entries.
    fn begin_guard(&mut self, item: &NestedItem) {
        let selector = self.selector.expect("a graph with a guarded sequence has a selector");
        let (builder, _) = self.writer.output();
        let selected = builder.load(selector, Type::I32);
        let mut test = builder.bool(false);
        for &entry in &item.entries {
            let number = self.blocks[entry].label.0.into();
            let is_selected = builder.compare_imm(Compare::Eq, selected, number);
            test = builder.binary(Binary::Or, test, is_selected);
        }
        let guard = builder.begin_if(test);
        self.set_routes(&item.exits, JumpRoute::Break(guard));
    }

    /// Closes and opens the `block`s whose bounds lie just before the item.
    fn adjust_blocks(&mut self, sequence: &NestedSequence, item: &NestedItem) {
        if item.ends_block {
            self.builder().end(&[]);
        }
        for &target in &item.opens_blocks {
            let block = self.builder().begin_block();
            self.set_routes(&sequence.items[target].entries, JumpRoute::Break(block));
        }
    }

    fn write_node(&mut self, index: usize, falls_through: bool) {
        self.writer.write_block(index);
        let Some(next) = self.blocks[index].next else { return };
        let (builder, targets) = self.writer.output();
        if falls_through {
            targets.set(next, JumpRoute::FallThrough);
        }
        targets.jump(builder, next);
    }
}
