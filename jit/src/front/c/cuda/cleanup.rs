//! Runs destructors: of temporaries at the end of a full expression, and of variables wherever
//! control leaves their scope.

use super::CudaParser;
use super::entity::Variable;
use super::layout::Field;
use super::operand::{Category, Operand};
use super::types::Type;
use crate::front::c::ast::{ExprId, StmtId, StmtKind, VariableId};
use crate::front::c::context::Result;
use crate::front::c::parse::StatementStart;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::types::CType;
use crate::front::structurize::LabelId;

/// The most objects with destructors that may be alive at once in a function. Each jump repeats
/// the calls for those that it leaves.
const MAX_LIVE_OBJECTS: usize = 256;

/// An object that will have to be destroyed: a part of a variable.
#[derive(Clone, Copy)]
pub struct Cleanup {
    pub variable: Variable,
    pub part: Field,
    /// For a temporary that may be skipped, a `bool` that says whether it was made.
    pub flag: Option<VariableId>,
}

/// The steps that a full expression needs around it for its temporaries.
#[derive(Default)]
pub struct TemporarySteps {
    pub before: Vec<ExprId>,
    pub after: Vec<ExprId>,
}

impl CudaParser<'_> {
    /// Parses or builds a full expression, whose temporaries are destroyed after it.
    pub(super) fn full_expression(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let (value, steps) = self.with_temporaries(read)?;
        let value = self.keeping(value, &steps.after)?;
        Ok(self.after_steps(&steps.before, value))
    }

    pub(super) fn with_temporaries<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, TemporarySteps)> {
        self.apply_pragmas();
        let outer = std::mem::take(&mut self.context.temporaries);
        let was_conditional = std::mem::take(&mut self.context.is_conditional);
        let result = read(self);
        let temporaries = std::mem::replace(&mut self.context.temporaries, outer);
        self.context.is_conditional = was_conditional;
        let result = result?;
        let mut steps = TemporarySteps::default();
        for &cleanup in temporaries.iter().rev() {
            steps.before.extend(cleanup.flag.map(|flag| self.initialization_of(flag)));
            steps.after.push(self.run_cleanup(cleanup)?);
        }
        Ok((result, steps))
    }

    /// Returns an expression that evaluates `value`, runs `steps`, and then gives the value.
    pub(super) fn keeping(&mut self, value: ExprId, steps: &[ExprId]) -> Result<ExprId> {
        if steps.is_empty() {
            return Ok(value);
        }
        let span = self.c.span(value);
        if self.c.ty(value) == CType::Void {
            return Ok(self.sequence(&[&[value], steps].concat(), span));
        }
        let [first, again] = self.c.evaluated_once(value)?;
        Ok(self.after_steps(&[&[first], steps].concat(), again))
    }

    /// Parses or builds a part of an expression, which run time may skip if `is_skippable`.
    pub(super) fn maybe_skipped<T>(
        &mut self,
        is_skippable: bool,
        read: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let was_conditional = self.context.is_conditional;
        self.context.is_conditional |= is_skippable;
        let result = read(self);
        self.context.is_conditional = was_conditional;
        result
    }

    /// Has a temporary destroyed. Returns any step that must follow its construction.
    pub(super) fn destroy_at_end_of_expression(
        &mut self,
        variable: Variable,
        span: SourceSpan,
    ) -> Result<Option<ExprId>> {
        if self.context.is_unevaluated || self.trivial(variable.ty, span)?.destruction {
            return Ok(None);
        }
        let mut cleanup = Cleanup { variable, part: Field::unnamed(variable.ty), flag: None };
        let mut step = None;
        if self.context.is_conditional {
            let flag = self.new_local(SymbolId::NONE, span, Type::BOOL, false);
            let [no, yes] = [0, 1].map(|bits| self.constant(bits, Type::BOOL, span));
            self.set_initializer(flag.id, no.expr);
            let lvalue = self.variable_operand(flag, span).expr;
            step = Some(self.store(lvalue, yes)?);
            cleanup.flag = Some(flag.id);
        }
        self.context.temporaries.push(cleanup);
        Ok(step)
    }

    pub(super) fn destroy_at_end_of_scope(
        &mut self,
        cleanup: Cleanup,
        span: SourceSpan,
    ) -> Result<()> {
        if self.trivial(cleanup.part.ty, span)?.destruction {
            return Ok(());
        }
        if self.body().cleanups.len() >= MAX_LIVE_OBJECTS {
            let message = format!(
                "this exceeds the limit of {MAX_LIVE_OBJECTS} live objects with destructors in a function"
            );
            return self.fail(span, message);
        }
        self.body().cleanups.push(cleanup);
        Ok(())
    }

    /// Returns the temporaries that live as long as a variable or a member with this initializer.
    pub(super) fn temporaries_bound_by(&self, value: Operand) -> Vec<VariableId> {
        let mut bound = self.bound_temporaries.get(&value.expr).cloned().unwrap_or_default();
        bound.extend(self.root_variable(value.expr).filter(|_| value.is_object()));
        bound
    }

    /// Lets the temporaries that a variable's references are bound to live as long as it does.
    pub(super) fn extend_lifetimes(&mut self, value: Operand) -> Result<()> {
        let bound = self.temporaries_bound_by(value);
        let extended =
            self.context.temporaries.extract_if(.., |it| bound.contains(&it.variable.id));
        for cleanup in Vec::from_iter(extended) {
            self.destroy_at_end_of_scope(cleanup, self.span(value))?;
        }
        Ok(())
    }

    fn run_cleanup(&mut self, Cleanup { variable, part, flag }: Cleanup) -> Result<ExprId> {
        let span = self.c.program[variable.id].span;
        let whole = self.variable_operand(variable, span).expr;
        let object = self.part(whole, part.offset, part.ty);
        let step = self.destroy(Operand::new(object, part.ty, Category::Lvalue))?;
        let Some(flag) = flag else { return Ok(step) };
        let operands = [self.read_variable(flag, span), step, self.nothing(span).expr];
        Ok(self.c.branch(operands, span))
    }

    /// Returns the steps that destroy the live variables after the first `kept`.
    pub(super) fn cleanups_from(&mut self, kept: usize) -> Result<Vec<ExprId>> {
        let cleanups = self.body().cleanups[kept..].to_vec();
        cleanups.into_iter().rev().map(|cleanup| self.run_cleanup(cleanup)).collect()
    }

    pub(super) fn add_steps(
        &mut self,
        steps: &[ExprId],
        start: StatementStart,
        into: &mut Vec<StmtId>,
    ) {
        into.extend(steps.iter().map(|&step| self.c.add_statement(StmtKind::Expr(step), start)));
    }

    /// Appends statements that destroy the live variables after the first `kept`, for a jump.
    pub(super) fn add_cleanups(&mut self, kept: usize, into: &mut Vec<StmtId>) -> Result<()> {
        let start = self.c.statement_start();
        let steps = self.cleanups_from(kept)?;
        self.add_steps(&steps, start, into);
        Ok(())
    }

    /// Like [`Self::add_cleanups`], where the variables' scope ends.
    pub(super) fn leave_scopes(&mut self, kept: usize, into: &mut Vec<StmtId>) -> Result<()> {
        self.add_cleanups(kept, into)?;
        self.body().cleanups.truncate(kept);
        Ok(())
    }

    /// Returns how many of the live variables stay so at a label, for a `goto` or for the label
    /// itself. Whichever comes first sets that.
    pub(super) fn live_at_label(
        &mut self,
        label: LabelId,
        is_jump: bool,
        span: SourceSpan,
    ) -> Result<usize> {
        let body = self.body();
        let last_of = |cleanups: &[Cleanup]| cleanups.last().map(|cleanup| cleanup.variable.id);
        let here = (body.cleanups.len(), last_of(&body.cleanups));
        let (count, last) = *body.labels.entry(label).or_insert(here);
        let is_within = body.cleanups.get(..count).is_some_and(|outer| last_of(outer) == last);
        if (count, last) == here || is_jump && is_within {
            return Ok(count);
        }
        let feature = "jumps forward into or out of the scope of an object with a destructor";
        self.refuse(span, feature, "use `break` or `return`")
    }
}
