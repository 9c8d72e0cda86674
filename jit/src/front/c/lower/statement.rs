//! Lowers statements whose jumps all lead outwards, which map directly to the IR's constructs.

use super::CFunctionLowering;
use crate::front::c::ast::{ExprId, LoopStmt, StmtId, StmtKind};
use crate::front::stack::with_stack;
use crate::front::structurize::{JumpRoute, LabelId};

/// The limit on the combined nesting of statements, expressions and jumps.
const MAX_DEPTH: usize = 900;

impl CFunctionLowering<'_, '_> {
    pub(super) fn jump(&mut self, label: LabelId) {
        // A label without a target is inside a statement expression, which gets an error.
        if self.targets.contains(label) {
            self.targets.jump(&mut self.builder, label);
        }
    }

    pub(super) fn jump_unless(&mut self, test: ExprId, label: LabelId) {
        match self.program.as_constant(test) {
            Some(0) => self.jump(label),
            Some(_) => {}
            None => {
                let test = self.value(test);
                self.builder.begin_if(test);
                self.builder.begin_else(&[]);
                self.jump(label);
                self.builder.end(&[]);
            }
        }
    }

    /// Runs `write` so that the slots it allocates last only as long as the current region.
    pub(super) fn in_region<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, self.builder.scope());
        let result = write(self);
        self.scope = outer;
        result
    }

    pub(super) fn statement(&mut self, id: StmtId) {
        let statement = &self.program[id];
        self.set_position(statement.span);
        if self.builder.depth() > MAX_DEPTH {
            self.shared.cx.too_deep(statement.span, "statements and jumps");
            return;
        }
        match &statement.kind {
            &StmtKind::Expr(expr) => self.discard(expr),
            &StmtKind::Declare(variable) => self.declare(variable),
            &StmtKind::Goto(label) => self.jump(label),
            &StmtKind::Return(value) => self.return_statement(value),
            StmtKind::Label(_) | StmtKind::Case(_) => {}
            _ => with_stack(|| self.in_region(|this| this.compound(id))),
        }
    }

    fn compound(&mut self, id: StmtId) {
        match &self.program[id].kind {
            _ if self.has_inner_jumps(id) => self.lower_as_graph(&[id]),
            StmtKind::Block(statements) => {
                for &statement in statements {
                    self.statement(statement);
                }
            }
            StmtKind::If { arms, otherwise } => self.if_chain(arms, *otherwise),
            StmtKind::Loop(repeated) => self.loop_statement(repeated),
            StmtKind::Switch(switch) => self.switch(switch),
            _ => unreachable!("the others hold no statements"),
        }
    }

    /// Returns whether a jump leads into one of the statement's children, other than from a
    /// `switch` to a case directly in its body.
    pub(super) fn has_inner_jumps(&self, id: StmtId) -> bool {
        let program = self.program;
        let is_entered = |&part: &StmtId| program[part].is_entered;
        match &program[id].kind {
            StmtKind::Block(statements) => statements.iter().any(is_entered),
            StmtKind::Switch(switch) => {
                let parts = program[switch.body].kind.children();
                parts
                    .iter()
                    .filter(|&&part| !matches!(program[part].kind, StmtKind::Case(_)))
                    .any(is_entered)
            }
            kind => kind.children().iter().any(is_entered),
        }
    }

    /// Lowers a statement expression. `finish` lowers the expression that gives its result.
    pub(super) fn statement_expression<T>(
        &mut self,
        body: StmtId,
        result: Option<ExprId>,
        finish: fn(&mut Self, ExprId) -> T,
    ) -> Option<T> {
        if self.program[body].is_entered {
            self.shared
                .cx
                .error(self.program[body].span, "a jump cannot lead into a statement expression");
        }
        let statements = self.program[body].kind.children();
        let before = &statements[..statements.len() - usize::from(result.is_some())];
        if self.has_inner_jumps(body) {
            self.lower_as_graph(before);
        } else {
            for &statement in before {
                self.statement(statement);
            }
        }
        result.map(|result| finish(self, result))
    }

    fn return_statement(&mut self, value: Option<ExprId>) {
        let mut values = Default::default();
        match (value, self.result) {
            (Some(value), Some(lvalue)) => self.evaluate_into(lvalue, value),
            (Some(value), None) => values = self.values(value),
            (None, _) => {}
        }
        self.builder.ret(&values);
    }

    /// Lowers an `if` with its `else if` arms. A long chain stays flat: each arm breaks out of one
    /// block around them all.
    fn if_chain(&mut self, arms: &[(ExprId, StmtId)], mut otherwise: Option<StmtId>) {
        let mut live: smallvec::SmallVec<[_; 4]> =
            arms.iter().filter(|&&(test, _)| self.program.as_constant(test) != Some(0)).collect();
        if let Some(certain) =
            live.iter().position(|&&(test, _)| self.program.as_constant(test).is_some())
        {
            otherwise = Some(live[certain].1);
            live.truncate(certain);
        }
        let chain = if live.len() > 1 { Some(self.builder.begin_block()) } else { None };
        for (index, &&(test, arm)) in live.iter().enumerate() {
            let test = self.value(test);
            self.builder.begin_if(test);
            self.statement(arm);
            match chain {
                Some(chain) if index + 1 < live.len() => self.builder.break_to(chain, &[]),
                _ => {
                    self.builder.begin_else(&[]);
                    if let Some(otherwise) = otherwise.take() {
                        self.statement(otherwise);
                    }
                }
            }
            self.builder.end(&[]);
        }
        if let Some(otherwise) = otherwise {
            self.statement(otherwise);
        }
        if chain.is_some() {
            self.builder.end(&[]);
        }
    }

    fn loop_statement(
        &mut self,
        &LoopStmt { test_before, body, next, step, test_after, exit, unrolling }: &LoopStmt,
    ) {
        // Macros wrap their statements in `do ... while (0)`, which needs no loop.
        if test_after.is_some_and(|test| self.program.as_constant(test) == Some(0)) {
            let label = self.builder.begin_block();
            for target in next.into_iter().chain([exit]) {
                self.targets.set(target, JumpRoute::Break(label));
            }
            self.statement(body);
            self.builder.end(&[]);
            return;
        }
        let (label, _) = self.builder.begin_loop(&[]);
        self.builder.hint_unrolling(unrolling);
        self.targets.set(exit, JumpRoute::Break(label));
        if let Some(test) = test_before {
            self.jump_unless(test, exit);
        }
        // If code follows the body, `continue` must reach it, and so breaks out of a block.
        let has_tail = step.is_some() || test_after.is_some();
        match next {
            Some(next) if has_tail => {
                let block = self.builder.begin_block();
                self.targets.set(next, JumpRoute::Break(block));
                self.statement(body);
                self.builder.end(&[]);
            }
            Some(next) => {
                self.targets.set(next, JumpRoute::Continue(label));
                self.statement(body);
            }
            None => self.statement(body),
        }
        if let Some(step) = step {
            self.discard(step);
        }
        if let Some(test) = test_after {
            self.jump_unless(test, exit);
        }
        self.builder.end_loop(&[]);
    }
}
