//! Runs statements. A jump travels outwards as an [`Interrupt`], until a statement has its label.

use super::{Evaluator, Interrupt, Outcome, refuse};
use crate::front::c::ast::{ExprId, LoopStmt, StmtId, StmtKind};
use crate::front::structurize::LabelId;

/// Searching this many statements or cases for a label counts as one step.
const LABELS_PER_STEP: u64 = 16;

impl Evaluator<'_> {
    pub(super) fn statement(&mut self, id: StmtId) -> Outcome<()> {
        self.step(self.tree()[id].span, |this| this.run_statement(id))
    }

    fn run_statement(&mut self, id: StmtId) -> Outcome<()> {
        match self.tree()[id].kind {
            StmtKind::Expr(expr) => self.discard(expr),
            StmtKind::Declare(variable) => self.declare(variable).map(drop),
            StmtKind::Block(ref statements) => self.block(id, 0, statements.len()),
            StmtKind::If { .. } => self.if_chain(id),
            StmtKind::Loop(ref repeated) => {
                let repeated = LoopStmt { ..*repeated };
                catch_jump(self.repeat(&repeated), Some(repeated.exit))
            }
            StmtKind::Switch(_) => self.switch(id),
            StmtKind::Label(_) | StmtKind::Case(_) => Ok(()),
            StmtKind::Goto(label) => Err(Interrupt::Jump(label)),
            StmtKind::Return(value) => self.return_statement(value),
        }
    }

    /// Returns the statements of a block. Any other statement is a block of itself alone.
    fn block_statements<'a>(&'a self, id: &'a StmtId) -> &'a [StmtId] {
        match &self.tree()[*id].kind {
            StmtKind::Block(statements) => statements,
            _ => std::slice::from_ref(id),
        }
    }

    /// Runs a block's statements from the index `next` up to `end`.
    fn block(&mut self, id: StmtId, mut next: usize, end: usize) -> Outcome<()> {
        while next < end {
            next = match self.statement(self.block_statements(&id)[next]) {
                Ok(()) => next + 1,
                Err(Interrupt::Jump(label)) => {
                    self.find_label(id, label)?.ok_or(Interrupt::Jump(label))?
                }
                Err(interrupt) => return Err(interrupt),
            };
        }
        Ok(())
    }

    /// Returns the index of a label that stands directly in a block.
    fn find_label(&mut self, block: StmtId, label: LabelId) -> Outcome<Option<usize>> {
        self.memory.take_steps(self.block_statements(&block).len() as u64 / LABELS_PER_STEP)?;
        Ok(self.block_statements(&block).iter().position(|&statement| {
            let kind = &self.tree()[statement].kind;
            matches!(*kind, StmtKind::Label(found) | StmtKind::Case(found) if found == label)
        }))
    }

    /// Runs a statement expression's body, without the last statement if that gives the result.
    pub(super) fn statements_before_result(
        &mut self,
        body: StmtId,
        has_result: bool,
    ) -> Outcome<()> {
        let count = self.block_statements(&body).len();
        self.block(body, 0, count - usize::from(has_result))
    }

    fn if_chain(&mut self, id: StmtId) -> Outcome<()> {
        let mut index = 0;
        loop {
            let StmtKind::If { arms, otherwise } = &self.tree()[id].kind else {
                unreachable!("the caller saw an `if`")
            };
            let Some(&(test, arm)) = arms.get(index) else {
                return otherwise.map_or(Ok(()), |otherwise| self.statement(otherwise));
            };
            if self.is_true(test)? {
                return self.statement(arm);
            }
            index += 1;
        }
    }

    fn repeat(&mut self, repeated: &LoopStmt) -> Outcome<()> {
        while self.passes(repeated.test_before)? {
            catch_jump(self.statement(repeated.body), repeated.next)?;
            if let Some(step) = repeated.step {
                self.discard(step)?;
            }
            if !self.passes(repeated.test_after)? {
                break;
            }
        }
        Ok(())
    }

    fn passes(&mut self, test: Option<ExprId>) -> Outcome<bool> {
        test.map_or(Ok(true), |test| self.is_true(test))
    }

    fn switch(&mut self, id: StmtId) -> Outcome<()> {
        let StmtKind::Switch(switch) = &self.tree()[id].kind else {
            unreachable!("the caller saw a `switch`")
        };
        let selector = self.value(switch.selector)?.number()?;
        let StmtKind::Switch(switch) = &self.program.tree()[id].kind else {
            unreachable!("statements do not change")
        };
        self.memory.take_steps(switch.cases.len() as u64 / LABELS_PER_STEP)?;
        let body = switch.body;
        let exit = switch.exit;
        let case = switch.cases.iter().find(|&&(value, _)| value == selector);
        let Some(label) = case.map(|&(_, label)| label).or(switch.default) else { return Ok(()) };
        let Some(start) = self.find_label(body, label)? else {
            return refuse("it jumps into a statement");
        };
        catch_jump(self.block(body, start, self.block_statements(&body).len()), Some(exit))
    }

    fn return_statement(&mut self, value: Option<ExprId>) -> Outcome<()> {
        match (value, self.frame.result_address) {
            (Some(value), Some(address)) => self.evaluate_into(address, value)?,
            (Some(value), None) if self.frame.function.is_some() => {
                self.frame.result = self.values(value)?;
            }
            _ => {}
        }
        Err(Interrupt::Return)
    }
}

/// Ends a jump to `label`, and lets everything else pass.
fn catch_jump(outcome: Outcome<()>, label: Option<LabelId>) -> Outcome<()> {
    match outcome {
        Err(Interrupt::Jump(target)) if Some(target) == label => Ok(()),
        outcome => outcome,
    }
}
