//! Lowers statements that jumps lead into. They are flattened into a control-flow graph, which
//! [`structurize`] nests again. A statement that no jump leads into stays whole, as one step of a
//! basic block.

use rustc_hash::FxHashSet;

use super::CFunctionLowering;
use crate::front::c::ast::{ExprId, LoopStmt, StmtId, StmtKind, Switch};
use crate::front::stack::with_stack;
use crate::front::structurize::{BlockWriter, JumpTargets, LabelId, LabelledBlock, structurize};
use crate::ir::Builder;

/// A piece of a basic block.
#[derive(Clone, Copy)]
enum BlockStep<'a> {
    Statement(StmtId),
    /// An expression that is evaluated for its side effects.
    Discard(ExprId),
    JumpUnless(ExprId, LabelId),
    /// The jump from a `switch` to one of its cases.
    Dispatch(&'a Switch),
}

/// A control-flow graph under construction. Its blocks are in source order, and the last is open.
#[derive(Default)]
struct StatementGraph<'a> {
    blocks: Vec<LabelledBlock>,
    /// The steps of each block. Only a block's last step may jump.
    steps: Vec<Vec<BlockStep<'a>>>,
}

impl StatementGraph<'_> {
    fn start_block(&mut self, label: LabelId) {
        self.blocks.push(LabelledBlock { label, jumps: Vec::new(), next: None });
        self.steps.push(Vec::new());
    }

    fn open_block(&mut self) -> &mut LabelledBlock {
        self.blocks.last_mut().expect("a block is open")
    }

    /// Ends the open block with a jump to `next`, and starts the block `label`.
    fn end_block(&mut self, next: Option<LabelId>, label: LabelId) {
        self.open_block().next = next;
        self.start_block(label);
    }

    fn fall_into(&mut self, label: LabelId) {
        self.end_block(Some(label), label);
    }
}

/// Lowers the steps of a finished graph as the structuriser asks for them.
struct StepLowering<'s, 'a, 'b> {
    lowering: &'s mut CFunctionLowering<'a, 'b>,
    steps: &'s [Vec<BlockStep<'a>>],
}

impl BlockWriter for StepLowering<'_, '_, '_> {
    fn output(&mut self) -> (&mut Builder, &mut JumpTargets) {
        (&mut self.lowering.builder, &mut self.lowering.targets)
    }

    fn write_block(&mut self, index: usize) {
        for &step in &self.steps[index] {
            match step {
                BlockStep::Statement(statement) => self.lowering.statement(statement),
                BlockStep::Discard(expr) => self.lowering.discard(expr),
                BlockStep::JumpUnless(test, label) => self.lowering.jump_unless(test, label),
                BlockStep::Dispatch(switch) => self.lowering.dispatch(switch),
            }
        }
    }
}

impl<'a> CFunctionLowering<'a, '_> {
    fn new_label(&mut self) -> LabelId {
        self.label_count += 1;
        LabelId(self.label_count - 1)
    }

    /// Lowers consecutive statements by way of a control-flow graph.
    pub(super) fn lower_as_graph(&mut self, statements: &[StmtId]) {
        let entry = self.new_label();
        let exit = self.new_label();
        let mut graph = StatementGraph::default();
        graph.start_block(entry);
        for &statement in statements {
            self.flatten(&mut graph, statement, statements.len() == 1);
        }
        graph.open_block().next = Some(exit);

        // A `goto` into a statement expression has no target. It gets an error elsewhere.
        let labels: FxHashSet<LabelId> =
            graph.blocks.iter().map(|block| block.label).chain([exit]).collect();
        for block in &mut graph.blocks {
            let has_target =
                |label: &LabelId| labels.contains(label) || self.targets.contains(*label);
            block.next = block.next.filter(has_target);
        }

        let slot_scope = self.scope;
        let mut steps = StepLowering { lowering: self, steps: &graph.steps };
        structurize(&mut steps, &graph.blocks, exit, slot_scope);
    }

    /// Adds a step, which may jump to `jumps` and to the target of any `goto` among the statements
    /// whose indices are `nested`.
    fn add_step(
        &mut self,
        graph: &mut StatementGraph<'a>,
        step: BlockStep<'a>,
        mut jumps: Vec<LabelId>,
        nested: &[u32],
    ) {
        for &index in nested {
            if let StmtKind::Goto(label) = self.program[StmtId(index)].kind {
                jumps.push(label);
            }
        }
        graph.steps.last_mut().expect("a block is open").push(step);
        if jumps.is_empty() {
            return;
        }
        graph.open_block().jumps = jumps;
        let following = self.new_label();
        match step {
            BlockStep::Dispatch(_) => graph.end_block(None, following),
            _ => graph.fall_into(following),
        }
    }

    /// Adds a statement to the graph. `is_root` says that the graph is for this statement alone.
    fn flatten(&mut self, graph: &mut StatementGraph<'a>, id: StmtId, is_root: bool) {
        let statement = &self.program[id];
        let must_split = statement.is_entered || (is_root && self.has_inner_jumps(id));
        match statement.kind {
            StmtKind::Label(label) | StmtKind::Case(label) => graph.fall_into(label),
            StmtKind::Goto(label) => graph.end_block(Some(label), self.new_label()),
            _ if must_split => with_stack(|| self.flatten_compound(graph, id)),
            _ => {
                if let StmtKind::Declare(variable) = statement.kind {
                    self.allocate(variable);
                }
                let nested: Vec<u32> = (statement.first..id.0).collect();
                self.add_step(graph, BlockStep::Statement(id), Vec::new(), &nested);
                if let StmtKind::Return(_) = statement.kind {
                    graph.end_block(None, self.new_label());
                }
            }
        }
    }

    fn flatten_compound(&mut self, graph: &mut StatementGraph<'a>, id: StmtId) {
        let program = self.program;
        let statement = &program[id];
        // In the table, the statements within this one's own expressions lie between its children.
        let children = statement.kind.children();
        let starts = [statement.first].into_iter().chain(children.iter().map(|child| child.0 + 1));
        let ends = children.iter().map(|&child| program[child].first).chain([id.0]);
        let nested: Vec<u32> = starts.zip(ends).flat_map(|(start, end)| start..end).collect();
        match &statement.kind {
            StmtKind::If { arms, otherwise } => self.flatten_if(graph, arms, *otherwise, &nested),
            StmtKind::Loop(repeated) => self.flatten_loop(graph, repeated, &nested),
            StmtKind::Switch(switch) => {
                let mut cases: Vec<LabelId> = switch.cases.iter().map(|&(_, case)| case).collect();
                cases.push(switch.default.unwrap_or(switch.exit));
                self.add_step(graph, BlockStep::Dispatch(switch), cases, &nested);
                self.flatten(graph, switch.body, false);
                graph.fall_into(switch.exit);
            }
            _ => {
                for child in children {
                    self.flatten(graph, child, false);
                }
            }
        }
    }

    fn add_test(
        &mut self,
        graph: &mut StatementGraph<'a>,
        test: ExprId,
        otherwise: LabelId,
        nested: &[u32],
    ) {
        self.add_step(graph, BlockStep::JumpUnless(test, otherwise), vec![otherwise], nested);
    }

    fn flatten_if(
        &mut self,
        graph: &mut StatementGraph<'a>,
        arms: &[(ExprId, StmtId)],
        otherwise: Option<StmtId>,
        nested: &[u32],
    ) {
        let end = self.new_label();
        for &(test, arm) in arms {
            let next = self.new_label();
            self.add_test(graph, test, next, nested);
            self.flatten(graph, arm, false);
            graph.end_block(Some(end), next);
        }
        if let Some(otherwise) = otherwise {
            self.flatten(graph, otherwise, false);
        }
        graph.fall_into(end);
    }

    fn flatten_loop(
        &mut self,
        graph: &mut StatementGraph<'a>,
        repeated: &LoopStmt,
        nested: &[u32],
    ) {
        let top = self.new_label();
        graph.fall_into(top);
        if let Some(test) = repeated.test_before {
            self.add_test(graph, test, repeated.exit, nested);
        }
        self.flatten(graph, repeated.body, false);
        if let Some(next) = repeated.next {
            graph.fall_into(next);
        }
        if let Some(step) = repeated.step {
            self.add_step(graph, BlockStep::Discard(step), Vec::new(), nested);
        }
        if let Some(test) = repeated.test_after {
            self.add_test(graph, test, repeated.exit, nested);
        }
        graph.end_block(Some(top), repeated.exit);
    }
}
