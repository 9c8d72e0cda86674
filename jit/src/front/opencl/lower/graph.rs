//! Statements that jumps lead into. They are opened up into a control-flow graph, which
//! [`super::structure`] nests again. Whatever no jump leads into stays whole, as one step of a
//! node.

use rustc_hash::FxHashMap;

use super::Writer;
use super::statement::{Target, Way};
use super::structure::{self, Edges, Sequence, Shape};
use crate::front::opencl::ast::{ExprId, LabelId, Loop, StmtId, StmtKind, Switch};
use crate::front::opencl::context::with_stack;
use crate::ir::{Binary, Compare, Type, Value};

#[derive(Clone, Copy)]
enum Step<'a> {
    Statement(StmtId),
    Discard(ExprId),
    JumpUnless(ExprId, LabelId),
    Dispatch(&'a Switch),
}

struct Node<'a> {
    label: LabelId,
    steps: Vec<Step<'a>>,
    /// Where the steps may jump, which may be outside the graph.
    jumps: Vec<LabelId>,
    /// Where the last step leads, if it ends.
    next: Option<LabelId>,
}

/// Its nodes are in the order of the source, and only the last step of each jumps.
#[derive(Default)]
struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    selector: Option<Value>,
}

impl<'a> Graph<'a> {
    fn start(&mut self, label: LabelId) {
        self.nodes.push(Node { label, steps: Vec::new(), jumps: Vec::new(), next: None });
    }

    /// Ends the current node with a jump, and starts another.
    fn leave(&mut self, next: Option<LabelId>, label: LabelId) {
        self.nodes.last_mut().expect("a node is open").next = next;
        self.start(label);
    }

    fn fall_into(&mut self, label: LabelId) {
        self.leave(Some(label), label);
    }
}

impl<'a> Writer<'a, '_> {
    fn new_label(&mut self) -> LabelId {
        self.label_count += 1;
        LabelId(self.label_count - 1)
    }

    pub(super) fn graph(&mut self, statements: &[StmtId]) {
        let entry = self.new_label();
        let exit = self.new_label();
        let mut graph = Graph::default();
        graph.start(entry);
        statements
            .iter()
            .for_each(|&statement| self.open(&mut graph, statement, statements.len() == 1));
        graph.nodes.last_mut().expect("a node is open").next = Some(exit);

        let indices: FxHashMap<LabelId, usize> =
            graph.nodes.iter().enumerate().map(|(index, node)| (node.label, index)).collect();
        let inside = |label: &LabelId| indices.get(label).copied();
        let edges = |node: &Node<'_>| Edges {
            jumps: node.jumps.iter().filter_map(inside).collect(),
            next: node.next.as_ref().and_then(inside),
        };
        let (sequence, selected) =
            structure::nest(&graph.nodes.iter().map(edges).collect::<Vec<_>>());
        graph.selector = (!selected.is_empty()).then(|| self.builder.slot_in(self.scope, 4, 4));
        for node in selected {
            self.targets.insert(
                graph.nodes[node].label,
                Target { way: Way::Onwards, selector: graph.selector },
            );
        }
        let whole = self.builder.begin_block();
        self.aim(exit, Way::Break(whole));
        self.aim(entry, Way::Onwards);
        self.jump(entry);
        self.sequence(&graph, &sequence);
        self.builder.end(&[]);
        graph.nodes.iter().for_each(|node| _ = self.targets.remove(&node.label));
    }

    /// Adds a step, which may jump to `jumps` and to wherever the statements in `within` do.
    fn step(
        &mut self,
        graph: &mut Graph<'a>,
        step: Step<'a>,
        mut jumps: Vec<LabelId>,
        within: &[u32],
    ) {
        jumps.extend(within.iter().filter_map(|&index| match self.program[StmtId(index)].kind {
            StmtKind::Goto(label) => Some(label),
            _ => None,
        }));
        let node = graph.nodes.last_mut().expect("a node is open");
        node.steps.push(step);
        if !jumps.is_empty() {
            node.jumps = jumps;
            let next = self.new_label();
            graph.leave(Some(next).filter(|_| !matches!(step, Step::Dispatch(_))), next);
        }
    }

    fn open(&mut self, graph: &mut Graph<'a>, id: StmtId, is_root: bool) {
        let program = self.program;
        let statement = &program[id];
        match &statement.kind {
            &(StmtKind::Label(label) | StmtKind::Case(label)) => graph.fall_into(label),
            &StmtKind::Goto(label) => graph.leave(Some(label), self.new_label()),
            kind if !(statement.is_entered || is_root && self.has_inner_jumps(id)) => {
                if let &StmtKind::Declare(variable) = kind {
                    self.allocate(variable);
                }
                self.step(
                    graph,
                    Step::Statement(id),
                    Vec::new(),
                    &(statement.first..id.0).collect::<Vec<_>>(),
                );
                if let StmtKind::Return(_) = kind {
                    graph.leave(None, self.new_label());
                }
            }
            kind => with_stack(|| {
                // The statements in its own expressions lie between its parts.
                let parts = kind.children();
                let starts =
                    [statement.first].into_iter().chain(parts.iter().map(|part| part.0 + 1));
                let ends = parts.iter().map(|&part| program[part].first).chain([id.0]);
                let own: Vec<u32> = starts.zip(ends).flat_map(|(start, end)| start..end).collect();
                match kind {
                    StmtKind::If { arms, otherwise } => self.open_if(graph, arms, *otherwise, &own),
                    StmtKind::Loop(repeated) => self.open_loop(graph, repeated, &own),
                    StmtKind::Switch(switch) => {
                        let cases = switch
                            .cases
                            .iter()
                            .map(|case| case.1)
                            .chain([switch.default.unwrap_or(switch.exit)]);
                        self.step(graph, Step::Dispatch(switch), cases.collect(), &own);
                        self.open(graph, switch.body, false);
                        graph.fall_into(switch.exit);
                    }
                    _ => parts.iter().for_each(|&part| self.open(graph, part, false)),
                }
            }),
        }
    }

    fn test(&mut self, graph: &mut Graph<'a>, test: ExprId, otherwise: LabelId, own: &[u32]) {
        self.step(graph, Step::JumpUnless(test, otherwise), vec![otherwise], own);
    }

    fn open_if(
        &mut self,
        graph: &mut Graph<'a>,
        arms: &[(ExprId, StmtId)],
        otherwise: Option<StmtId>,
        own: &[u32],
    ) {
        let end = self.new_label();
        for &(test, arm) in arms {
            let next = self.new_label();
            self.test(graph, test, next, own);
            self.open(graph, arm, false);
            graph.leave(Some(end), next);
        }
        otherwise.inspect(|&otherwise| self.open(graph, otherwise, false));
        graph.fall_into(end);
    }

    fn open_loop(&mut self, graph: &mut Graph<'a>, repeated: &Loop, own: &[u32]) {
        let top = self.new_label();
        graph.fall_into(top);
        repeated.test_before.inspect(|&test| self.test(graph, test, repeated.exit, own));
        self.open(graph, repeated.body, false);
        repeated.next.inspect(|&next| graph.fall_into(next));
        repeated.step.inspect(|&step| self.step(graph, Step::Discard(step), Vec::new(), own));
        repeated.test_after.inspect(|&test| self.test(graph, test, repeated.exit, own));
        graph.leave(Some(top), repeated.exit);
    }

    fn sequence(&mut self, graph: &Graph<'a>, sequence: &Sequence) {
        let aim_all = |this: &mut Self, nodes: &[usize], way| {
            nodes.iter().for_each(|&node| this.aim(graph.nodes[node].label, way))
        };
        for unit in &sequence.units {
            if let Some(selector) = graph.selector.filter(|_| sequence.is_guarded) {
                let selected = self.builder.load(selector, Type::I32);
                let mut test = self.builder.bool(false);
                for &entry in &unit.entries {
                    let is_named = self.builder.compare_imm(
                        Compare::Eq,
                        selected,
                        graph.nodes[entry].label.0.into(),
                    );
                    test = self.builder.binary(Binary::Or, test, is_named);
                }
                let guard = self.builder.begin_if(test);
                aim_all(self, &unit.exits, Way::Break(guard));
            } else {
                if unit.ends_block {
                    self.builder.end(&[]);
                }
                for &target in &unit.opens_blocks {
                    let block = self.builder.begin_block();
                    aim_all(self, &sequence.units[target].entries, Way::Break(block));
                }
            }
            match &unit.shape {
                &Shape::Node { node, falls_through } => {
                    self.node(&graph.nodes[node], falls_through && !sequence.is_guarded)
                }
                Shape::Loop { headers, body } => {
                    let (label, _) = self.builder.begin_loop(&[]);
                    aim_all(self, headers, Way::Continue(label));
                    self.sequence(graph, body);
                    self.builder.end_loop(&[]);
                }
            }
            if sequence.is_guarded {
                self.builder.end(&[]);
            }
        }
    }

    fn node(&mut self, node: &Node<'a>, falls_through: bool) {
        for &step in &node.steps {
            match step {
                Step::Statement(statement) => self.statement(statement),
                Step::Discard(expr) => self.discard(expr),
                Step::JumpUnless(test, label) => self.jump_unless(test, label),
                Step::Dispatch(switch) => self.dispatch(switch),
            }
        }
        if let Some(next) = node.next {
            if falls_through {
                self.aim(next, Way::Onwards);
            }
            self.jump(next);
        }
    }
}
