//! Parses statements other than loops.

use smallvec::SmallVec;

use super::CudaParser;
use super::conversion::Style;
use super::operand::Operand;
use super::skip::is_opener;
use super::types::{Type, TypeKind};
use crate::front::c::ast::{ExprId, ExprKind, StmtId, StmtKind};
use crate::front::c::context::Result;
use crate::front::c::parse::BreakTarget;
use crate::front::c::token::{Keyword, TokenKind};
use crate::front::c::warning::Warning;
use crate::front::structurize::LabelId;

impl CudaParser<'_> {
    /// Parses statements in a scope of their own, and returns them as a block that ends with the
    /// destructors of its variables.
    pub(super) fn block(
        &mut self,
        read: impl FnOnce(&mut Self, &mut Vec<StmtId>) -> Result<()>,
    ) -> Result<StmtId> {
        let start = self.c.statement_start();
        let live = self.body().cleanups.len();
        let mut statements = Vec::new();
        self.scoped(|this| this.nested(|this| read(this, &mut statements)))?;
        self.leave_scopes(live, &mut statements)?;
        Ok(self.c.add_statement(StmtKind::Block(statements), start))
    }

    pub(super) fn compound_statement(&mut self) -> Result<StmtId> {
        self.block(|this, into| {
            this.expect(TokenKind::OpenBrace)?;
            while !this.eat(TokenKind::CloseBrace) {
                this.statement_or_skip(into)?;
            }
            Ok(())
        })
    }

    /// Parses a statement, and skips it if it has an error. After an error in a declaration, the
    /// rest of the block would only repeat it, so that fails too.
    fn statement_or_skip(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        let start = self.c.at;
        let Err(reported) = self.statement(into) else { return Ok(()) };
        self.c.at = start;
        let is_harmless = self.quietly(Self::starts_declaration) == Some(false)
            && self.ahead(1) != TokenKind::Identifier
            || matches!(self.peek().kind, TokenKind::Keyword(Keyword::Return));
        // An instance or a callee has one error, so that the notes on how it is reached follow that.
        if !is_harmless || self.c.cx.is_muted || !self.is_kernel_body() {
            return Err(reported);
        }
        self.body().has_error = true;
        self.skip_statement()?;
        if self.c.at == start { Err(reported) } else { Ok(()) }
    }

    fn is_kernel_body(&mut self) -> bool {
        let declared = self.body().declared;
        self.entities[declared].flags.is_kernel && !self.scope().in_template
    }

    /// Parses the body of an `if`, a loop or a `switch`, as a block.
    pub(super) fn substatement(&mut self) -> Result<StmtId> {
        if self.is(TokenKind::OpenBrace) {
            self.compound_statement()
        } else {
            self.block(Self::statement)
        }
    }

    /// Parses a statement or a declaration, with its labels.
    fn statement(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        use Keyword::*;
        while let Some(label) = self.label()? {
            into.push(label);
            if self.is(TokenKind::CloseBrace) {
                return Ok(());
            }
        }
        let first = self.c.at;
        let unrolling = self.pragmas.unrolling_at(first);
        self.skip_attributes();
        let start = self.c.statement_start();
        let token = self.peek();
        let kind = match token.kind {
            TokenKind::OpenBrace | TokenKind::Keyword(If | Switch | For | While | Do) => {
                into.push(match token.kind {
                    TokenKind::OpenBrace => self.compound_statement()?,
                    TokenKind::Keyword(If) => self.block(Self::if_chain)?,
                    TokenKind::Keyword(Switch) => self.block(Self::switch)?,
                    _ => self.block(|this, into| this.any_loop(unrolling, into))?,
                });
                return Ok(());
            }
            TokenKind::Semicolon => return self.expect(TokenKind::Semicolon).map(drop),
            TokenKind::Keyword(Try) => return self.refuse_exceptions(),
            TokenKind::Keyword(Asm) if self.is_empty_asm() => {
                self.skip_past_semicolon();
                return Ok(());
            }
            TokenKind::Keyword(Asm) => {
                let help = "use an intrinsic; inline PTX could only ever run on NVIDIA's devices";
                return self.refuse(token.span(), "inline PTX and other `asm` statements", help);
            }
            TokenKind::Keyword(Return) => {
                self.advance();
                StmtKind::Return(self.return_value(token)?)
            }
            TokenKind::Keyword(keyword @ (Goto | Break | Continue)) => {
                let target = self.jump(keyword, into)?;
                into.push(self.c.add_statement(StmtKind::Goto(target), self.c.statement_start()));
                return self.expect(TokenKind::Semicolon).map(drop);
            }
            _ if self.starts_declaration()? => {
                self.c.at = first;
                self.declaration(into)?;
                return self.expect(TokenKind::Semicolon).map(drop);
            }
            _ => StmtKind::Expr(self.discarded_expression()?),
        };
        self.expect(TokenKind::Semicolon)?;
        into.push(self.c.add_statement(kind, start));
        Ok(())
    }

    /// Parses a full expression of which only the side effects matter.
    pub(super) fn discarded_expression(&mut self) -> Result<ExprId> {
        self.full_expression(|this| {
            let operand = this.expression()?;
            if let TypeKind::Overloads(_) = operand.ty.kind {
                let message = "this names a function, but does not call it; add `()`";
                this.c.cx.warn(Warning::UnusedValue, this.span(operand), message);
            }
            this.discard(operand)
        })
    }

    /// Returns whether the current `asm` has no instructions, and so is only a hint to an optimiser.
    fn is_empty_asm(&self) -> bool {
        let open = 1 + usize::from(self.ahead(1) != TokenKind::OpenParen);
        self.text(self.c.ahead(open + 1).symbol) == b"\"\""
            && self.ahead(open + 2) != TokenKind::String
    }

    /// Parses a `goto`, `break` or `continue`, appends the destructors for it, and returns its target.
    fn jump(&mut self, keyword: Keyword, into: &mut Vec<StmtId>) -> Result<LabelId> {
        let span = self.peek().span();
        let target = self.c.jump_target(keyword)?;
        let live = match keyword {
            Keyword::Goto => self.live_at_label(target, true, span)?,
            _ => {
                let mut open = self.body().breakables.iter();
                open.rfind(|&&(_, is_loop)| is_loop || keyword == Keyword::Break)
                    .map_or(0, |&(live, _)| live)
            }
        };
        self.add_cleanups(live, into)?;
        Ok(target)
    }

    fn label(&mut self) -> Result<Option<StmtId>> {
        let token = self.peek();
        let start = self.c.statement_start();
        let kind = match token.kind {
            TokenKind::Keyword(Keyword::Default) => {
                self.advance();
                StmtKind::Case(self.c.add_case(token, None)?)
            }
            TokenKind::Keyword(Keyword::Case) => {
                self.advance();
                let first = self.integer_constant()?;
                let last =
                    if self.eat(TokenKind::Ellipsis) { self.integer_constant()? } else { first };
                StmtKind::Case(self.c.add_case(token, Some((first, last)))?)
            }
            TokenKind::Identifier if self.ahead(1) == TokenKind::Colon => {
                let label = self.c.named_label()?;
                self.live_at_label(label, false, token.span())?;
                StmtKind::Label(label)
            }
            _ => return Ok(None),
        };
        self.expect(TokenKind::Colon)?;
        Ok(Some(self.c.add_statement(kind, start)))
    }

    /// Parses a declaration or an expression up to a `;`, as a `for` starts with.
    pub(super) fn init_statement(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        if self.starts_declaration()? {
            self.declaration(into)?;
        } else if !self.is(TokenKind::Semicolon) {
            let start = self.c.statement_start();
            let step = self.discarded_expression()?;
            self.add_steps(&[step], start, into);
        }
        self.expect(TokenKind::Semicolon).map(drop)
    }

    /// Counts the semicolons in the parentheses that start at `open`, outside any inner brackets.
    pub(super) fn semicolons_within(&self, open: usize) -> usize {
        let inside = std::iter::successors(Some(open + 1), |&at| Some(self.after(at)));
        let inside = inside.take_while(|&at| at < self.after(open));
        inside.filter(|&at| self.kind_at(at) == TokenKind::Semicolon).count()
    }

    /// Returns whether the condition at the current token declares a variable.
    pub(super) fn starts_declaring_condition(&mut self) -> Result<bool> {
        match self.peek_type()? {
            Some(end) if !is_opener(self.kind_at(end)) && !self.is_keyword(Keyword::Typename) => {
                Ok(true)
            }
            _ => Ok(self.is_keyword(Keyword::Constexpr)),
        }
    }

    /// Parses a condition, which may declare a variable, and converts it with `convert`.
    pub(super) fn condition(
        &mut self,
        into: &mut Vec<StmtId>,
        convert: fn(&mut Self, Operand) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let span = self.peek().span();
        let mut variable = None;
        if self.starts_declaring_condition()? {
            let specifiers = self.specifiers()?;
            variable = self.init_declarator(&specifiers, into)?;
        }
        self.full_expression(|this| {
            let operand = match variable {
                Some(variable) => this.variable_operand(variable, span),
                None => this.expression()?,
            };
            convert(this, operand)
        })
    }

    /// Parses the parentheses of an `if` or a `switch`, which may start with a statement.
    fn header(
        &mut self,
        into: &mut Vec<StmtId>,
        convert: fn(&mut Self, Operand) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let has_statement = self.semicolons_within(self.c.at) > 0;
        self.parenthesized(|this| {
            if has_statement {
                this.init_statement(into)?;
            }
            this.condition(into, convert)
        })
    }

    /// Returns whether the current `if` has only an expression in its parentheses.
    fn is_plain_if(&mut self) -> Result<bool> {
        if !self.is_keyword(Keyword::If) || self.ahead(1) != TokenKind::OpenParen {
            return Ok(false);
        }
        self.c.at += 2;
        let declares = self.starts_declaring_condition()?;
        self.c.at -= 2;
        Ok(!declares && self.semicolons_within(self.c.at + 1) == 0)
    }

    fn if_chain(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        if self.ahead(1) == TokenKind::Keyword(Keyword::Constexpr) {
            return self.constexpr_if(into);
        }
        let start = self.c.statement_start();
        let mut arms = SmallVec::new();
        let otherwise = loop {
            self.advance();
            arms.push((self.header(into, Self::truth)?, self.substatement()?));
            if !self.eat_keyword(Keyword::Else) {
                break None;
            }
            if !self.is_plain_if()? {
                break Some(self.substatement()?);
            }
        };
        into.push(self.c.add_statement(StmtKind::If { arms, otherwise }, start));
        Ok(())
    }

    /// Parses `if constexpr`, and skips the branches that it discards.
    fn constexpr_if(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        loop {
            self.c.at += 2;
            let test = self.header(into, Self::truth)?;
            if self.evaluate_number(Operand::of_value(test, Type::BOOL))? != 0 {
                into.push(self.substatement()?);
                return if self.eat_keyword(Keyword::Else) {
                    self.skip_statement()
                } else {
                    Ok(())
                };
            }
            self.skip_statement()?;
            if !self.eat_keyword(Keyword::Else) {
                return Ok(());
            }
            if !self.is_keyword(Keyword::If)
                || self.ahead(1) != TokenKind::Keyword(Keyword::Constexpr)
            {
                into.push(self.substatement()?);
                return Ok(());
            }
        }
    }

    fn switch(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        let start = self.c.statement_start();
        self.advance();
        let selector = self.header(into, |this, operand| match this.scalar(operand, None)? {
            value if value.ty.is_integer() || value.ty.is_enum() => Ok(value.expr),
            value => this.fail_with_type(
                this.span(value),
                "a `switch` takes an integer, not {}",
                value.ty,
            ),
        })?;
        let target = self.c.begin_switch(selector)?;
        let (body, target) = self.breakable_body(target, Self::substatement)?;
        let kind = self.c.finish_switch(target, body)?;
        into.push(self.c.add_statement(kind, start));
        Ok(())
    }

    /// Parses a body that `break` can leave, and returns it with what its jumps have noted.
    pub(super) fn breakable_body(
        &mut self,
        target: BreakTarget,
        read: impl FnOnce(&mut Self) -> Result<StmtId>,
    ) -> Result<(StmtId, BreakTarget)> {
        let is_loop = matches!(target, BreakTarget::Loop { .. });
        let body = self.body();
        body.breakables.push((body.cleanups.len(), is_loop));
        self.c.current_body().breakables.push(target);
        let statement = read(self);
        self.body().breakables.pop();
        let target = self.c.current_body().breakables.pop().expect("it was pushed above");
        Ok((statement?, target))
    }

    /// Parses the braces of GNU C's `({ ... })`, whose value is that of its last statement.
    pub(super) fn statement_expression(&mut self) -> Result<Operand> {
        let span = self.peek().span();
        if self.context.body.is_none() {
            return self.fail(span, "a statement expression is allowed only in a function");
        }
        let end = self.closer_of(self.c.at);
        let live = self.body().cleanups.len();
        let mut result = None;
        let body = self.block(|this, into| {
            this.advance();
            while !this.eat(TokenKind::CloseBrace) {
                let first = this.c.at;
                this.skip_statement()?;
                let is_last = std::mem::replace(&mut this.c.at, first) == end;
                let is_expression = !matches!(
                    this.peek().kind,
                    TokenKind::OpenBrace
                        | TokenKind::Semicolon
                        | TokenKind::Keyword(
                            Keyword::If
                                | Keyword::For
                                | Keyword::While
                                | Keyword::Do
                                | Keyword::Switch
                                | Keyword::Return
                                | Keyword::Asm
                        )
                );
                if !is_last || !is_expression || this.starts_declaration()? {
                    this.statement(into)?;
                    continue;
                }
                let start = this.c.statement_start();
                let mut ty = Type::VOID;
                let value = this.full_expression(|this| {
                    let operand = this.expression()?;
                    ty = this.types.decayed(operand.ty);
                    if ty.is_void() {
                        return Ok(operand.expr);
                    }
                    let value = this.convert(operand, ty, Style::Copy)?;
                    this.passed_value(value, ty)
                })?;
                if this.body().cleanups.len() > live
                    || !ty.is_void() && this.is_passed_by_address(ty, span)?
                {
                    return this.refuse(
                        span,
                        "statement expressions with destructors",
                        "use a lambda",
                    );
                }
                this.expect(TokenKind::Semicolon)?;
                this.add_steps(&[value], start, into);
                result = Some(Operand::of_value(value, ty));
            }
            Ok(())
        })?;
        let ty = result.map_or(Type::VOID, |result| result.ty);
        let c_type = self.c_type(ty);
        let kind = ExprKind::Statements { body, result: result.map(|result| result.expr) };
        Ok(Operand::of_value(self.c.add_expr(kind, c_type, span), ty))
    }
}
