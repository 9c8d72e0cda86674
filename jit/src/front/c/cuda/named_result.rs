//! Puts a variable that every `return` names where the result is returned, as all C++ compilers
//! do. Programs can tell, since no copy constructor runs.

use super::CudaParser;
use super::body::Body;
use super::entity::{Entity, Variable};
use super::operand::Operand;
use super::types::Type;
use crate::front::c::ast::{ExprId, ExprKind, StmtId};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};

impl CudaParser<'_> {
    /// Parses a variable's initializer and declares it as the function's result, if it can be that.
    pub(super) fn named_result(
        &mut self,
        name: Token,
        ty: Type,
        into: &mut Vec<StmtId>,
    ) -> Result<Option<Variable>> {
        let Body { declared, result_pointer: Some(pointer), open, has_named_result: false, .. } =
            *self.body()
        else {
            return Ok(None);
        };
        let is_result_type = ty.kind == self.entities[declared].result.kind && !ty.is_volatile;
        if !is_result_type || !self.is_always_returned(name.symbol, open)? {
            return Ok(None);
        }
        let start = self.c.statement_start();
        let variable = Variable { id: pointer, ty, is_indirect: true };
        self.declare_local(name, Entity::Variable(variable))?;
        self.body().has_named_result = true;
        let step = self.full_expression(|this| match this.initializer(ty)? {
            Some(value) => {
                let object = this.variable_operand(variable, name.span());
                this.store(object.expr, value)
            }
            None => Ok(this.nothing(name.span()).expr),
        })?;
        self.add_steps(&[step], start, into);
        Ok(Some(variable))
    }

    /// Returns whether the current token is directly in the body that starts at `open`, all of
    /// whose `return`s give the variable `name`.
    fn is_always_returned(&mut self, name: SymbolId, open: usize) -> Result<bool> {
        let body = open + 1..self.closer_of(open);
        let is_named = |at: usize| {
            self.c.tokens[at].symbol == name && self.kind_at(at + 1) == TokenKind::Semicolon
        };
        let is_other = |at: usize| match self.kind_at(at) {
            TokenKind::Keyword(Keyword::Return) => at < self.c.at || !is_named(at + 1),
            TokenKind::Keyword(Keyword::Goto) => true,
            _ => at > self.c.at && self.c.tokens[at].symbol == name && self.may_declare(at),
        };
        let first_other = body.clone().find(|&at| is_other(at));
        let mut top_level = std::iter::successors(Some(body.start), |&at| Some(self.after(at)));
        let is_outermost = top_level.find(|&at| at >= self.c.at) == Some(self.c.at);
        self.spend(first_other.unwrap_or(body.end) - body.start)?;
        Ok(first_other.is_none() && is_outermost)
    }

    /// Returns whether the name at `at` looks like a declaration, which would hide the variable.
    fn may_declare(&self, at: usize) -> bool {
        let follows_pointer = matches!(self.kind_at(at - 1), TokenKind::Amp | TokenKind::AmpAmp);
        matches!(
            self.kind_at(at - 1 - usize::from(follows_pointer)),
            TokenKind::Identifier
                | TokenKind::Greater
                | TokenKind::Keyword(Keyword::Auto | Keyword::Const)
        )
    }

    /// Checks that a `return` gives the variable that is the result, which needs no further step.
    pub(super) fn return_named_result(
        &mut self,
        operand: Operand,
        span: SourceSpan,
    ) -> Result<ExprId> {
        if let ExprKind::Deref(pointer) = self.c.program[operand.expr].kind
            && let ExprKind::Read(lvalue) = self.c.program[pointer].kind
            && self.root_variable(lvalue) == self.body().result_pointer
        {
            return Ok(self.nothing(span).expr);
        }
        self.fail(
            span,
            "this variable hides the one that the function returns elsewhere; rename it",
        )
    }
}
