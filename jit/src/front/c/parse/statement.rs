//! Parses statements.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::attribute::Attributes;
use super::function::{FunctionBody, NamedLabel};
use super::scope::NameKind;
use super::{CParser, NestingKind};
use crate::front::c::ast::{ExprId, ExprKind, LoopStmt, Stmt, StmtId, StmtKind, Switch};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::CType;
use crate::front::structurize::LabelId;
use crate::ir::Unrolling;

const MAX_CASE_RANGE: u128 = 4096;

/// An enclosing statement that `break` can leave.
pub enum BreakTarget {
    Loop { exit: LabelId, next: Option<LabelId> },
    Switch { switch: Switch, values: CaseValues, label_count: usize },
}

/// The values of the cases so far, with all the bits of the selector's type.
#[derive(Default)]
pub struct CaseValues {
    in_order: Vec<u128>,
    seen: FxHashSet<u128>,
}

/// The start of a statement: its position in the source, and the index that its first nested
/// statement will get.
#[derive(Clone, Copy)]
pub struct StatementStart(SourceSpan, u32);

impl CParser<'_> {
    pub fn statement_start(&self) -> StatementStart {
        StatementStart(self.peek().span(), self.program.stmts.len() as u32)
    }

    pub fn add_statement(
        &mut self,
        kind: StmtKind,
        StatementStart(span, first): StatementStart,
    ) -> StmtId {
        Stmt { kind, span, first, is_entered: false }.add_to(&mut self.program)
    }

    pub fn current_body(&mut self) -> &mut FunctionBody {
        self.bodies.last_mut().expect("statements stand in bodies")
    }

    pub fn new_label(&mut self) -> LabelId {
        self.program.label_count += 1;
        LabelId(self.program.label_count - 1)
    }

    /// Parses a compound statement, without opening a new scope.
    pub(super) fn compound_statement(&mut self) -> Result<StmtId> {
        let start = self.statement_start();
        let open = self.expect(TokenKind::OpenBrace)?;
        let mut statements = Vec::new();
        let local_labels = self.local_labels()?;
        while !self.is(TokenKind::CloseBrace) {
            if self.is(TokenKind::End) {
                return Err(self.cx.fatal(open.span(), "this `{` is never closed"));
            }
            self.with_recovery(|this| this.statement(&mut statements))?;
        }
        self.apply_pragmas();
        self.advance();
        for (name, hidden) in local_labels.into_iter().rev() {
            let labels = &mut self.current_body().labels;
            let is_defined = labels.remove(&name.symbol).is_some_and(|label| label.is_defined);
            if let Some(label) = hidden {
                labels.insert(name.symbol, label);
            }
            if !is_defined {
                self.error_at(name, "there is no label {} in this block");
            }
        }
        Ok(self.add_statement(StmtKind::Block(statements), start))
    }

    /// Parses GNU C's `__label__` declarations at the start of a block. Returns each name with the
    /// label that it shadows.
    fn local_labels(&mut self) -> Result<Vec<(Token, Option<NamedLabel>)>> {
        let mut declared = Vec::new();
        while self.eat_keyword(Keyword::Label) {
            loop {
                let name = self.expect(TokenKind::Identifier)?;
                let label = NamedLabel::undefined(self.new_label(), name);
                let hidden = self.current_body().labels.insert(name.symbol, label);
                declared.push((name, hidden));
                if !self.eat(TokenKind::Comma) {
                    break;
                }
            }
            self.expect(TokenKind::Semicolon)?;
        }
        Ok(declared)
    }

    /// Parses the body of an `if`, a loop or a `switch`, as a block with its own scope.
    fn substatement(&mut self) -> Result<StmtId> {
        let read = |this: &mut Self| {
            if this.is(TokenKind::OpenBrace) {
                return this.compound_statement();
            }
            let start = this.statement_start();
            let mut statements = Vec::new();
            this.statement(&mut statements)?;
            Ok(this.add_statement(StmtKind::Block(statements), start))
        };
        self.nested(NestingKind::Statements, |this| this.scoped(read))
    }

    /// Parses a statement or declaration, with its labels.
    fn statement(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        while let Some(label) = self.label()? {
            into.push(label);
            if self.is(TokenKind::CloseBrace) {
                return Ok(());
            }
        }
        if self.starts_declaration() {
            return self.declaration(into);
        }
        let mut attributes = Attributes { unrolling: self.unroll_pragma(), ..Default::default() };
        self.attributes(&mut attributes)?;
        let unrolling = attributes.unrolling;
        let start = self.statement_start();
        let kind = match self.peek().kind {
            TokenKind::OpenBrace => {
                into.push(self.substatement()?);
                return Ok(());
            }
            TokenKind::Semicolon => return self.expect(TokenKind::Semicolon).map(drop),
            TokenKind::Keyword(Keyword::If) => self.if_chain()?,
            TokenKind::Keyword(Keyword::While | Keyword::Do) => self.while_loop(unrolling)?,
            TokenKind::Keyword(Keyword::For) => self.scoped(|this| this.for_loop(unrolling))?,
            TokenKind::Keyword(Keyword::Switch) => self.switch()?,
            TokenKind::Keyword(Keyword::Asm) => {
                return self.fail(start.0, "inline assembly is not supported");
            }
            _ => {
                let kind = self.simple_statement()?;
                self.expect(TokenKind::Semicolon)?;
                kind
            }
        };
        into.push(self.add_statement(kind, start));
        Ok(())
    }

    /// Returns the hint of a pragma that stands directly before the current token.
    fn unroll_pragma(&mut self) -> Unrolling {
        self.apply_pragmas();
        let (index, unrolling) = self.unroll_pragma;
        if index == self.at { unrolling } else { Unrolling::Auto }
    }

    fn starts_declaration(&mut self) -> bool {
        let start = self.at;
        self.eat_keyword(Keyword::Extension);
        while self.eat_keyword(Keyword::Attribute) {
            self.skip_arguments();
        }
        let token = self.peek();
        let next = self.ahead(1);
        self.at = start;
        let is_misspelt_type = token.kind == TokenKind::Identifier
            && (next.kind == TokenKind::Identifier || self.starts_type(next))
            && matches!(self.look_up(token.symbol), NameKind::Undeclared);
        self.starts_type(token)
            || token.kind == TokenKind::Keyword(Keyword::StaticAssert)
            || is_misspelt_type
    }

    fn simple_statement(&mut self) -> Result<StmtKind> {
        match self.peek().kind {
            TokenKind::Keyword(Keyword::Return) => {
                let keyword = self.advance();
                self.return_value(keyword).map(StmtKind::Return)
            }
            TokenKind::Keyword(keyword @ (Keyword::Goto | Keyword::Break | Keyword::Continue)) => {
                self.jump_target(keyword).map(StmtKind::Goto)
            }
            _ => self.rvalue(Self::expression).map(StmtKind::Expr),
        }
    }

    /// Parses a `goto`, `break` or `continue`, and returns the label that it leads to.
    pub fn jump_target(&mut self, keyword: Keyword) -> Result<LabelId> {
        let token = self.advance();
        let fresh = self.new_label();
        let target = match keyword {
            Keyword::Goto => {
                let name = self.expect(TokenKind::Identifier)?;
                self.current_body().is_unstructured = true;
                Some(
                    self.current_body()
                        .labels
                        .entry(name.symbol)
                        .or_insert(NamedLabel::undefined(fresh, name))
                        .id,
                )
            }
            _ => self.current_body().breakables.iter_mut().rev().find_map(|breakable| {
                match (keyword, breakable) {
                    (
                        Keyword::Break,
                        &mut (BreakTarget::Loop { exit, .. }
                        | BreakTarget::Switch { switch: Switch { exit, .. }, .. }),
                    ) => Some(exit),
                    (_, BreakTarget::Loop { next, .. }) => Some(*next.get_or_insert(fresh)),
                    _ => None,
                }
            }),
        };
        match target {
            Some(target) => Ok(target),
            None => self.fail_at(token, "{} is outside any loop"),
        }
    }

    fn return_value(&mut self, keyword: Token) -> Result<Option<ExprId>> {
        let value =
            if self.is(TokenKind::Semicolon) { None } else { Some(self.rvalue(Self::expression)?) };
        let given = value.map_or(CType::Void, |value| self.ty(value));
        if self.program.types.block(given).is_some() {
            return self.fail(keyword.span(), "a block cannot be returned");
        }
        let result = *self.current_body().result.get_or_insert(given);
        match (result, value) {
            (CType::Void, _) if given != CType::Void => self
                .fail(keyword.span(), "this function returns `void`, so it cannot return a value"),
            (CType::Void, _) => Ok(value),
            (result, Some(value)) => self.coerce(value, result).map(Some),
            (result, None) => self.fail_with_type(
                keyword.span(),
                "this function must return a value of type {}",
                result,
            ),
        }
    }

    fn label(&mut self) -> Result<Option<StmtId>> {
        let token = self.peek();
        let start = self.statement_start();
        let kind = match token.kind {
            TokenKind::Keyword(Keyword::Case | Keyword::Default) => StmtKind::Case(self.case()?),
            TokenKind::Identifier if self.ahead(1).kind == TokenKind::Colon => {
                StmtKind::Label(self.named_label()?)
            }
            _ => return Ok(None),
        };
        self.expect(TokenKind::Colon)?;
        Ok(Some(self.add_statement(kind, start)))
    }

    /// Parses the name of a label where it is defined.
    pub fn named_label(&mut self) -> Result<LabelId> {
        let name = self.advance();
        let fresh = self.new_label();
        let labels = &mut self.current_body().labels;
        let label = labels.entry(name.symbol).or_insert(NamedLabel::undefined(fresh, name));
        if label.is_defined {
            return self.fail_at(name, "the label {} is already defined");
        }
        label.is_defined = true;
        Ok(label.id)
    }

    fn case(&mut self) -> Result<LabelId> {
        let keyword = self.advance();
        let mut range = None;
        if keyword.kind == TokenKind::Keyword(Keyword::Case) {
            let first = self.integer_constant()?;
            let last = if self.eat(TokenKind::Ellipsis) { self.integer_constant()? } else { first };
            range = Some((first, last));
        }
        self.add_case(keyword, range)
    }

    /// Adds a range of values to the innermost `switch`, or its default if there is no range.
    pub fn add_case(&mut self, keyword: Token, range: Option<(i128, i128)>) -> Result<LabelId> {
        let label = self.new_label();
        let span = self.span_from(keyword.span());
        let breakables = self.bodies.last_mut().into_iter().flat_map(|body| &mut body.breakables);
        let Some(BreakTarget::Switch { switch, values, label_count }) =
            breakables.rev().find(|open| matches!(open, BreakTarget::Switch { .. }))
        else {
            return self.fail_at(keyword, "{} is outside any `switch`");
        };
        *label_count += 1;
        let ty = self.program.ty(switch.selector);
        let mask =
            if ty.is_int128() { u128::MAX } else { self.program.types.lane_type(ty).mask().into() };
        let mut is_duplicate = false;
        match range {
            None => {
                is_duplicate = switch.default.is_some();
                switch.default = Some(label);
            }
            Some((first, last)) => {
                let is_empty = match ty {
                    CType::Int128 { is_signed: false } => {
                        last.cast_unsigned() < first.cast_unsigned()
                    }
                    _ => last < first,
                };
                let distance = last.wrapping_sub(first).cast_unsigned();
                let count = if is_empty { 0 } else { distance.saturating_add(1) };
                if count > MAX_CASE_RANGE {
                    let message = format!("this range exceeds the limit of {MAX_CASE_RANGE} cases");
                    return self.fail(span, message);
                }
                for step in 0..count {
                    let value = first.cast_unsigned().wrapping_add(step) & mask;
                    switch.cases.push((value as u64, label));
                    values.in_order.push(value);
                    is_duplicate = !values.seen.insert(value);
                    if is_duplicate {
                        break;
                    }
                }
            }
        }
        if is_duplicate {
            return self.fail(span, "this `switch` already has that case");
        }
        Ok(label)
    }

    fn switch(&mut self) -> Result<StmtKind> {
        self.advance();
        let selector = self.parenthesized(|this| this.rvalue(Self::expression))?;
        let target = self.begin_switch(selector)?;
        let (body, target) = self.breakable_body(target)?;
        self.finish_switch(target, body)
    }

    pub fn begin_switch(&mut self, selector: ExprId) -> Result<BreakTarget> {
        if !self.ty(selector).is_integer() {
            return self.fail_with_type(
                self.span(selector),
                "a `switch` takes an integer, not {}",
                self.ty(selector),
            );
        }
        let switch = Switch {
            selector: self.promote(selector),
            body: StmtId(0),
            cases: Vec::new(),
            default: None,
            exit: self.new_label(),
        };
        Ok(BreakTarget::Switch { switch, values: CaseValues::default(), label_count: 0 })
    }

    pub fn finish_switch(&mut self, target: BreakTarget, body: StmtId) -> Result<StmtKind> {
        let BreakTarget::Switch { mut switch, values, label_count } = target else {
            unreachable!("it was given as a switch")
        };
        self.narrow_switch(&mut switch, &values.in_order)?;
        let children = self.program[body].kind.children();
        let direct = children
            .iter()
            .filter(|&&child| matches!(self.program[child].kind, StmtKind::Case(_)))
            .count();
        self.current_body().is_unstructured |= direct < label_count;
        Ok(StmtKind::Switch(Box::new(Switch { body, ..switch })))
    }

    fn breakable_body(&mut self, breakable: BreakTarget) -> Result<(StmtId, BreakTarget)> {
        self.current_body().breakables.push(breakable);
        let body = self.substatement();
        let breakable = self.current_body().breakables.pop().expect("it was pushed above");
        Ok((body?, breakable))
    }

    fn condition(&mut self) -> Result<ExprId> {
        let value = self.rvalue(Self::expression)?;
        self.condition_value(value)
    }

    fn if_chain(&mut self) -> Result<StmtKind> {
        let mut arms = SmallVec::new();
        while self.eat_keyword(Keyword::If) {
            arms.push((self.parenthesized(Self::condition)?, self.substatement()?));
            if !self.eat_keyword(Keyword::Else) {
                return Ok(StmtKind::If { arms, otherwise: None });
            }
        }
        Ok(StmtKind::If { arms, otherwise: Some(self.substatement()?) })
    }

    fn loop_body(
        &mut self,
        test_before: Option<ExprId>,
        step: Option<ExprId>,
        unrolling: Unrolling,
    ) -> Result<LoopStmt> {
        let exit = self.new_label();
        let (body, breakable) = self.breakable_body(BreakTarget::Loop { exit, next: None })?;
        let BreakTarget::Loop { next, .. } = breakable else {
            unreachable!("it was given as a loop")
        };
        Ok(LoopStmt { test_before, body, next, step, test_after: None, exit, unrolling })
    }

    fn while_loop(&mut self, unrolling: Unrolling) -> Result<StmtKind> {
        if self.advance().kind == TokenKind::Keyword(Keyword::While) {
            let test = self.parenthesized(Self::condition)?;
            return self.loop_body(Some(test), None, unrolling).map(StmtKind::Loop);
        }
        let repeated = self.loop_body(None, None, unrolling)?;
        if !self.eat_keyword(Keyword::While) {
            return Err(self.expected("`while`"));
        }
        let test_after = Some(self.parenthesized(Self::condition)?);
        self.expect(TokenKind::Semicolon)?;
        Ok(StmtKind::Loop(LoopStmt { test_after, ..repeated }))
    }

    /// Parses a `for` into a block that holds the first clause and the loop.
    fn for_loop(&mut self, unrolling: Unrolling) -> Result<StmtKind> {
        self.advance();
        self.expect(TokenKind::OpenParen)?;
        let mut statements = Vec::new();
        if self.starts_declaration() {
            self.declaration(&mut statements)?;
        } else if !self.eat(TokenKind::Semicolon) {
            let start = self.statement_start();
            let first = self.rvalue(Self::expression)?;
            statements.push(self.add_statement(StmtKind::Expr(first), start));
            self.expect(TokenKind::Semicolon)?;
        }
        let start = self.statement_start();
        let test = if self.is(TokenKind::Semicolon) { None } else { Some(self.condition()?) };
        self.expect(TokenKind::Semicolon)?;
        let step = if self.is(TokenKind::CloseParen) {
            None
        } else {
            Some(self.rvalue(Self::expression)?)
        };
        self.expect(TokenKind::CloseParen)?;
        let repeated = self.loop_body(test, step, unrolling)?;
        statements.push(self.add_statement(StmtKind::Loop(repeated), start));
        Ok(StmtKind::Block(statements))
    }

    /// Parses the braces of `({ ... })`, whose value is that of a final expression statement.
    pub(super) fn statement_expression(&mut self) -> Result<ExprId> {
        let span = self.peek().span();
        if self.bodies.is_empty() {
            return self.fail(span, "a statement expression is allowed only in a function");
        }
        let body = self.substatement()?;
        // The last statement stays in place, so that jumps within it are seen.
        let last = self.program[body].kind.children().last().map(|&last| &self.program[last].kind);
        let result = if let Some(&StmtKind::Expr(result)) = last { Some(result) } else { None };
        Ok(self.add_expr(
            ExprKind::Statements { body, result },
            result.map_or(CType::Void, |result| self.ty(result)),
            span,
        ))
    }
}
