//! Basic blocks, branches and `OpPhi`. The graph goes through [`structurize`], whatever its form.
//!
//! A conditional branch is a node of its own, after that of its block. The constructs that it
//! needs then begin after the block's values, which stay visible to the blocks that follow.

use ::spirv::Op;
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{FunctionTranslator, MemoryPlace};
use crate::front::spirv::binary::{Flavour, Id, Instruction};
use crate::front::spirv::{Result, fail, require};
use crate::front::structurize::{BlockWriter, JumpTargets, LabelId, LabelledBlock, structurize};
use crate::ir::{Builder, Unary, Values};

struct SpirvBlock<'a> {
    label: Id,
    /// The instructions between the label and the terminator.
    body: &'a [Instruction<'a>],
    terminator: Instruction<'a>,
    exit: BlockExit,
}

/// Where a block leads. Targets are indices of blocks.
#[derive(Default)]
struct BlockExit {
    /// The targets of the arms of a conditional branch or a switch, each with its case values.
    arms: IndexMap<usize, Vec<u64>>,
    /// The target if no arm is taken, or `None` if the function returns.
    otherwise: Option<usize>,
}

impl BlockExit {
    fn targets(&self) -> impl Iterator<Item = usize> {
        self.arms.keys().copied().chain(self.otherwise)
    }
}

fn body_node(block: usize) -> LabelId {
    LabelId(2 * block as u32)
}

fn branch_node(block: usize) -> LabelId {
    LabelId(2 * block as u32 + 1)
}

fn is_terminator(op: Op) -> bool {
    use Op::*;
    matches!(op, Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable)
}

/// Writes the nodes of a function's graph as the structuriser asks for them.
struct GraphWriter<'f, 't, 'a> {
    function: &'f mut FunctionTranslator<'t, 'a>,
    blocks: &'f [SpirvBlock<'a>],
    nodes: &'f [LabelledBlock],
    targets: JumpTargets,
    /// For a predecessor's label and a block, the block's `OpPhi`s with their operands.
    edges: FxHashMap<(Id, usize), Vec<(Instruction<'a>, Id)>>,
    /// The slot through which each `OpPhi` gets its value.
    phi_slots: FxHashMap<Id, MemoryPlace>,
    /// The first error. Nothing is written after it.
    outcome: Result<()>,
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn write_body(&mut self, instructions: &'a [Instruction<'a>]) -> Result<()> {
        let mut blocks = self.split_into_blocks(instructions)?;
        let numbers: FxHashMap<Id, usize> =
            blocks.iter().enumerate().map(|(number, block)| (block.label, number)).collect();
        for (number, block) in blocks.iter_mut().enumerate() {
            let terminator = block.terminator;
            let exit = self.read_exit(terminator, number, &numbers);
            block.exit = exit.map_err(|error| self.shared.index.locate(terminator, error))?;
        }
        self.find_crossing_values(&blocks);
        self.find_pointers_of_bits(instructions);
        self.define_built_ins(instructions)?;
        let mut loops = vec![None; blocks.len()];
        if self.shared.index.flavour == Flavour::Shader {
            loops = declared_loops(&blocks, &numbers);
        }
        let nodes = graph(&blocks, &loops);
        let root = self.root;
        let mut writer = GraphWriter {
            function: self,
            blocks: &blocks,
            nodes: &nodes,
            targets: JumpTargets::default(),
            edges: phi_operands(&blocks),
            phi_slots: FxHashMap::default(),
            outcome: Ok(()),
        };
        writer.write_instructions(0)?;
        structurize(&mut writer, &nodes, body_node(blocks.len()), root);
        writer.outcome
    }

    fn split_into_blocks(
        &self,
        instructions: &'a [Instruction<'a>],
    ) -> Result<Vec<SpirvBlock<'a>>> {
        let index = self.shared.index;
        let mut blocks = Vec::new();
        for part in instructions.chunk_by(|_, next| next.op != Op::Label).skip(1) {
            let last = part.iter().rposition(|&inst| !index.has_no_effect(inst)).unwrap_or(0);
            let terminator = part[last];
            if !is_terminator(terminator.op) {
                let error = fail("it ends a block, and is not a branch that Petrary supports");
                return error.map_err(|error| index.locate(terminator, error));
            }
            let body = &part[1..last];
            blocks.push(SpirvBlock {
                label: part[0].id,
                body,
                terminator,
                exit: BlockExit::default(),
            });
        }
        require!(!blocks.is_empty(), "the function has no body");
        Ok(blocks)
    }

    /// Reads the terminator of the block with the index `own`.
    fn read_exit(
        &self,
        inst: Instruction<'a>,
        own: usize,
        numbers: &FxHashMap<Id, usize>,
    ) -> Result<BlockExit> {
        let block = |word: u32| match numbers.get(&inst.to_id(word)) {
            Some(&number) if number > 0 => Ok(number),
            _ => fail(format!("it cannot branch to {}", inst.to_id(word))),
        };
        let mut exit = BlockExit::default();
        match inst.op {
            Op::Branch => exit.otherwise = Some(block(inst.word(0)?)?),
            Op::BranchConditional => {
                // The last jump should be the one to a loop's header, or else to the next block.
                let targets = [block(inst.word(2)?)?, block(inst.word(1)?)?];
                let ranks = targets.map(|target| (target > own, target.abs_diff(own)));
                let arm = usize::from(ranks[1] > ranks[0]);
                exit.otherwise = Some(targets[1 - arm]);
                exit.arms.insert(targets[arm], vec![arm as u64]);
            }
            Op::Switch => {
                let selector = self.shared.index.definition(inst.id_at(0)?)?;
                let words = self.result_scalar(selector)?.bytes().div_ceil(4) as usize;
                exit.otherwise = Some(block(inst.word(1)?)?);
                for case in inst.words_from(2).chunks(words + 1) {
                    let (&target, value) = case.split_last().expect("a chunk is not empty");
                    let value = value.iter().rfold(0, |high, &low| high << 32 | u64::from(low));
                    exit.arms.entry(block(target)?).or_default().push(value);
                }
            }
            _ => {}
        }
        exit.arms.retain(|&target, _| Some(target) != exit.otherwise);
        Ok(exit)
    }

    /// Finds the values that another run uses. Every operand counts as an id, which at worst costs
    /// a slot that nothing reads.
    fn find_crossing_values(&mut self, blocks: &[SpirvBlock<'a>]) {
        let mut homes = FxHashMap::default();
        for block in blocks {
            homes.extend(block.body.iter().map(|inst| (inst.id, block.label)));
        }
        for block in blocks {
            for &inst in block.body.iter().chain([&block.terminator]) {
                let is_own_run = !matches!(inst.op, Op::Phi | Op::BranchConditional | Op::Switch);
                let crosses =
                    |id: &Id| homes.get(id).is_some_and(|&home| home != block.label || !is_own_run);
                self.crossing.extend(inst.ids_from(0).filter(crosses));
            }
        }
    }
}

/// Returns the header of the innermost loop that each block lies in, by the `OpLoopMerge`s.
fn declared_loops(blocks: &[SpirvBlock<'_>], numbers: &FxHashMap<Id, usize>) -> Vec<Option<usize>> {
    let mut loops = vec![None; blocks.len()];
    let mut is_placed = vec![false; blocks.len()];
    let mut is_reached = vec![false; blocks.len()];
    let mut work = vec![0];
    while let Some(number) = work.pop() {
        let block = &blocks[number];
        let declaration = block.body.iter().rfind(|inst| inst.op == Op::LoopMerge && number > 0);
        let merge = declaration.and_then(|inst| numbers.get(&inst.id_at(0).ok()?).copied());
        let inner = if merge.is_some() { Some(number) } else { loops[number] };
        let after = merge.map(|merge| (merge, loops[number]));
        for (target, header) in after.into_iter().chain(block.exit.targets().map(|it| (it, inner)))
        {
            if !is_placed[target] {
                is_placed[target] = true;
                loops[target] = header;
            }
        }
        for target in block.exit.targets() {
            if !is_reached[target] {
                is_reached[target] = true;
                work.push(target);
            }
        }
    }
    loops
}

/// Returns the graph's nodes. A block that only leads out of its declared loop gets an edge back to
/// the header too. That keeps it in the loop, so the right lanes take part in its sub-group
/// operations.
fn graph(blocks: &[SpirvBlock<'_>], loops: &[Option<usize>]) -> Vec<LabelledBlock> {
    let mut nodes = Vec::new();
    for (number, SpirvBlock { exit, .. }) in blocks.iter().enumerate() {
        let mut label = body_node(number);
        if !exit.arms.is_empty() {
            nodes.push(LabelledBlock { label, jumps: Vec::new(), next: Some(branch_node(number)) });
            label = branch_node(number);
        }
        let jumps = exit.arms.keys().copied().chain(loops[number]).map(body_node).collect();
        nodes.push(LabelledBlock { label, jumps, next: exit.otherwise.map(body_node) });
    }
    nodes
}

fn phi_operands<'a>(
    blocks: &[SpirvBlock<'a>],
) -> FxHashMap<(Id, usize), Vec<(Instruction<'a>, Id)>> {
    let mut edges = FxHashMap::<_, Vec<_>>::default();
    for (number, block) in blocks.iter().enumerate() {
        for &phi in block.body.iter().filter(|inst| inst.op == Op::Phi) {
            for &[value, from] in phi.words.as_chunks().0 {
                edges.entry((phi.to_id(from), number)).or_default().push((phi, phi.to_id(value)));
            }
        }
    }
    edges
}

impl BlockWriter for GraphWriter<'_, '_, '_> {
    fn output(&mut self) -> (&mut Builder, &mut JumpTargets) {
        (&mut self.function.builder, &mut self.targets)
    }

    fn write_block(&mut self, index: usize) {
        if self.outcome.is_err() {
            return;
        }
        let depth = self.function.builder.depth();
        self.outcome = self.write_node(self.nodes[index].label);
        // The structuriser closes its own constructs, so an error must leave no other open.
        while self.function.builder.depth() > depth {
            self.function.builder.end(&[]);
        }
    }
}

impl<'a> GraphWriter<'_, '_, 'a> {
    fn write_node(&mut self, node: LabelId) -> Result<()> {
        let number = node.0 as usize / 2;
        let block = &self.blocks[number];
        self.function.run += 1;
        // The first block's instructions come before the graph.
        if node == body_node(number) && number > 0 {
            self.write_instructions(number)?;
        }
        if node == body_node(number) && !block.exit.arms.is_empty() {
            return Ok(());
        }
        self.function.builder.pos = block.terminator.pos;
        let index = self.function.shared.index;
        self.write_exit(block).map_err(|error| index.locate(block.terminator, error))
    }

    fn write_instructions(&mut self, number: usize) -> Result<()> {
        let index = self.function.shared.index;
        for &inst in self.blocks[number].body {
            self.function.builder.pos = inst.pos;
            let written = if inst.op == Op::Phi {
                self.write_phi(inst)
            } else {
                self.function.instruction(inst)
            };
            let kept = written.and_then(|()| self.function.keep_bits(inst));
            kept.map_err(|error| index.locate(inst, error))?;
        }
        Ok(())
    }

    fn phi_slot(&mut self, phi: Instruction<'a>) -> Result<MemoryPlace> {
        let ty = self.function.shared.ty(phi.ty)?;
        let slot = self.phi_slots.entry(phi.id);
        Ok(slot.or_insert_with(|| self.function.allocate(&ty, ty.align)).clone())
    }

    fn write_phi(&mut self, phi: Instruction<'a>) -> Result<()> {
        let slot = self.phi_slot(phi)?;
        let values = self.function.load(&slot, &slot.ty)?;
        self.function.define(phi, values)
    }

    /// Gives the `OpPhi`s of `target` their values for a branch from `block`.
    fn write_edge(&mut self, block: &SpirvBlock<'a>, target: usize) -> Result<()> {
        let index = self.function.shared.index;
        for (phi, value) in self.edges.remove(&(block.label, target)).unwrap_or_default() {
            let stored = self.phi_slot(phi).and_then(|slot| self.function.store_id(&slot, value));
            let passed = stored.and_then(|()| self.function.pass_bits(phi.id, value));
            passed.map_err(|error| index.locate(phi, error))?;
        }
        Ok(())
    }

    /// Writes a block's terminator, except for the last jump, which the structuriser adds.
    fn write_exit(&mut self, block: &SpirvBlock<'a>) -> Result<()> {
        let Some(otherwise) = block.exit.otherwise else {
            return self.write_return(block.terminator);
        };
        if !block.exit.arms.is_empty() {
            self.write_arms(block)?;
        }
        self.write_edge(block, otherwise)
    }

    fn write_arms(&mut self, block: &SpirvBlock<'a>) -> Result<()> {
        let selector = self.function.scalar(block.terminator, 0)?;
        for (number, (&target, cases)) in block.exit.arms.iter().enumerate() {
            let builder = &mut self.function.builder;
            match (block.terminator.op, number) {
                (Op::Switch, 0) => _ = builder.begin_switch(selector, Some(cases)),
                (Op::Switch, _) => builder.begin_case(&[], Some(cases)),
                _ if cases[..] == [1] => _ = builder.begin_if(selector),
                _ => {
                    let is_false = builder.unary(Unary::Not, selector);
                    builder.begin_if(is_false);
                }
            }
            self.function.run += 1;
            self.write_edge(block, target)?;
            self.targets.jump(&mut self.function.builder, body_node(target));
        }
        self.function.builder.end(&[]);
        self.function.run += 1;
        Ok(())
    }

    fn write_return(&mut self, inst: Instruction<'a>) -> Result<()> {
        let function = &mut *self.function;
        let mut values = Values::new();
        match (inst.op, function.result.clone()) {
            (Op::ReturnValue, Some(result)) => function.store_id(&result, inst.id_at(0)?)?,
            (Op::ReturnValue, None) => values = function.lanes(inst, 0)?,
            (Op::Unreachable, _) => {
                let types = function.builder.function.results.clone();
                values.extend(types.into_iter().map(|ty| function.builder.constant(ty, 0)));
            }
            _ => {}
        }
        function.builder.ret(&values);
        Ok(())
    }
}
