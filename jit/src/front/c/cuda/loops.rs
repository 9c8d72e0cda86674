//! Parses loops.

use smallvec::smallvec;

use super::CudaParser;
use super::conversion::Style;
use super::declarator::{Declarator, Position};
use super::entity::{Entity, Variable};
use super::name::Name;
use super::operand::Operand;
use super::scope::Wanted;
use super::types::{Length, Type, TypeKind};
use crate::front::c::ast::{ExprId, LoopStmt, StmtId, StmtKind, VariableId};
use crate::front::c::context::Result;
use crate::front::c::parse::{BreakTarget, StatementStart};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::structurize::LabelId;
use crate::ir::Unrolling;

/// The body of a loop, and the labels that its jumps lead to.
pub struct LoopBody {
    statement: StmtId,
    next: Option<LabelId>,
    exit: LabelId,
    unrolling: Unrolling,
}

impl LoopBody {
    /// Makes the body of a loop that the source does not have.
    pub fn plain(parser: &mut CudaParser<'_>, kind: StmtKind, start: StatementStart) -> Self {
        let statement = parser.c.add_statement(kind, start);
        Self { statement, next: None, exit: parser.c.new_label(), unrolling: Unrolling::Auto }
    }

    fn into_loop(self, test_before: Option<ExprId>, step: Option<ExprId>) -> LoopStmt {
        let Self { statement: body, next, exit, unrolling } = self;
        LoopStmt { test_before, body, next, step, test_after: None, exit, unrolling }
    }
}

/// What a range `for` declares for each element.
struct ElementDeclaration {
    name: Token,
    ty: Type,
    /// The names of a structured binding.
    parts: Vec<Token>,
}

impl CudaParser<'_> {
    pub(super) fn any_loop(&mut self, unrolling: Unrolling, into: &mut Vec<StmtId>) -> Result<()> {
        let keyword = self.advance();
        let repeated = match keyword.kind {
            TokenKind::Keyword(Keyword::For) if self.semicolons_within(self.c.at) < 2 => {
                return self.range_for(unrolling, into);
            }
            TokenKind::Keyword(Keyword::For) => {
                self.expect(TokenKind::OpenParen)?;
                self.init_statement(into)?;
                Self::for_loop
            }
            TokenKind::Keyword(Keyword::While) => Self::while_loop,
            _ => Self::do_loop,
        };
        let start = self.c.statement_start();
        let repeated = repeated(self, unrolling)?;
        into.push(self.c.add_statement(StmtKind::Loop(repeated), start));
        Ok(())
    }

    fn loop_body(
        &mut self,
        unrolling: Unrolling,
        read: impl FnOnce(&mut Self, LabelId) -> Result<StmtId>,
    ) -> Result<LoopBody> {
        let exit = self.c.new_label();
        let (statement, target) =
            self.breakable_body(BreakTarget::Loop { exit, next: None }, |this| read(this, exit))?;
        let BreakTarget::Loop { next, .. } = target else { unreachable!("it was given as a loop") };
        Ok(LoopBody { statement, next, exit, unrolling })
    }

    fn loop_condition(&mut self) -> Result<ExprId> {
        self.full_expression(|this| {
            let test = this.expression()?;
            this.truth(test)
        })
    }

    /// Parses a `for` after its first statement.
    fn for_loop(&mut self, unrolling: Unrolling) -> Result<LoopStmt> {
        let test = if self.is(TokenKind::Semicolon) { None } else { Some(self.loop_condition()?) };
        self.expect(TokenKind::Semicolon)?;
        let step =
            if self.is(TokenKind::CloseParen) { None } else { Some(self.discarded_expression()?) };
        self.expect(TokenKind::CloseParen)?;
        Ok(self.loop_body(unrolling, |this, _| this.substatement())?.into_loop(test, step))
    }

    fn while_loop(&mut self, unrolling: Unrolling) -> Result<LoopStmt> {
        self.expect(TokenKind::OpenParen)?;
        if !self.starts_declaring_condition()? {
            let test = self.loop_condition()?;
            self.expect(TokenKind::CloseParen)?;
            return Ok(self
                .loop_body(unrolling, |this, _| this.substatement())?
                .into_loop(Some(test), None));
        }
        // A variable in the condition is made anew in each round, so it goes into the body.
        let body = self.loop_body(unrolling, |this, exit| {
            let live = this.body().cleanups.len();
            this.block(|this, into| {
                let test = this.condition(into, Self::truth)?;
                this.expect(TokenKind::CloseParen)?;
                let start = this.c.statement_start();
                let arms = smallvec![(test, this.substatement()?)];
                let otherwise = this.block(|this, into| {
                    this.add_cleanups(live, into)?;
                    into.push(this.c.add_statement(StmtKind::Goto(exit), this.c.statement_start()));
                    Ok(())
                })?;
                into.push(
                    this.c.add_statement(StmtKind::If { arms, otherwise: Some(otherwise) }, start),
                );
                Ok(())
            })
        })?;
        Ok(body.into_loop(None, None))
    }

    fn do_loop(&mut self, unrolling: Unrolling) -> Result<LoopStmt> {
        let body = self.loop_body(unrolling, |this, _| this.substatement())?;
        if !self.eat_keyword(Keyword::While) {
            return Err(self.c.expected("`while`"));
        }
        let test_after = Some(self.parenthesized(Self::loop_condition)?);
        self.expect(TokenKind::Semicolon)?;
        Ok(LoopStmt { test_after, ..body.into_loop(None, None) })
    }

    /// Appends a loop that counts from zero to `count`. `build` gets the counter.
    pub(super) fn counted_loop(
        &mut self,
        count: u64,
        span: SourceSpan,
        into: &mut Vec<StmtId>,
        build: impl FnOnce(&mut Self, VariableId) -> Result<LoopBody>,
    ) -> Result<()> {
        let ty = if count <= i32::MAX as u64 { Type::INT } else { Type::LONG };
        let counter = self.new_local(SymbolId::NONE, span, ty, false);
        let [zero, count] = [0, count].map(|bits| self.constant(bits.into(), ty, span));
        self.set_initializer(counter.id, zero.expr);
        into.push(self.c.add_statement(StmtKind::Declare(counter.id), self.c.statement_start()));
        let start = self.c.statement_start();
        let (test, step) = self.test_and_step(counter, TokenKind::Less, |_| count, span)?;
        let body = build(self, counter.id)?;
        into.push(
            self.c.add_statement(StmtKind::Loop(body.into_loop(Some(test), Some(step))), start),
        );
        Ok(())
    }

    /// Builds the comparison of a loop's variable with its end, and the variable's increment.
    fn test_and_step(
        &mut self,
        variable: Variable,
        comparison: TokenKind,
        end: impl FnOnce(&mut Self) -> Operand,
        span: SourceSpan,
    ) -> Result<(ExprId, ExprId)> {
        let operator =
            |kind| Token { kind, flags: 0, len: 1, symbol: SymbolId::NONE, position: span.start };
        let test = self.full_expression(|this| {
            let [current, end] = [this.variable_operand(variable, span), end(this)];
            let test = this.binary(operator(comparison), current, end)?;
            this.truth(test)
        })?;
        let step = self.full_expression(|this| {
            let current = this.variable_operand(variable, span);
            let next = this.increment(current, operator(TokenKind::PlusPlus), false)?;
            this.discard(next)
        })?;
        Ok((test, step))
    }

    fn element_declaration(&mut self) -> Result<ElementDeclaration> {
        let specifiers = self.specifiers()?;
        if let Some((ty, parts)) = self.structured_binding(&specifiers)? {
            return Ok(ElementDeclaration {
                name: Token { symbol: SymbolId::NONE, ..parts[0] },
                ty,
                parts,
            });
        }
        let Declarator { name, ty, .. } = self.declarator(&specifiers, Position::Variable)?;
        Ok(ElementDeclaration { name, ty, parts: Vec::new() })
    }

    fn range_for(&mut self, unrolling: Unrolling, into: &mut Vec<StmtId>) -> Result<()> {
        let has_statement = self.semicolons_within(self.c.at) > 0;
        self.expect(TokenKind::OpenParen)?;
        if has_statement {
            self.init_statement(into)?;
        }
        let element = self.element_declaration()?;
        let hidden = Token { symbol: SymbolId::NONE, ..self.expect(TokenKind::Colon)? };
        let span = hidden.span();
        let any_reference = self.types.rvalue_reference_to(TypeKind::Auto.into());
        let range = self.local_variable(hidden, any_reference, None, into, |this, declared| {
            let value = this.range_expression()?;
            this.deduced(declared, value)
        })?;
        self.expect(TokenKind::CloseParen)?;
        if let Some((_, Length::Known(count))) = self.types.array(self.types.referred(range.ty)) {
            return self.counted_loop(count, span, into, |this, counter| {
                this.range_body(&element, unrolling, |this| {
                    let array = this.variable_operand(range, span);
                    let index = Operand::of_value(this.read_variable(counter, span), Type::LONG);
                    this.element(array, index, span)
                })
            });
        }
        let mut bound = |name: &str| {
            self.local_variable(hidden, TypeKind::Auto.into(), None, into, |this, declared| {
                let value = this.range_bound(range, name, hidden)?;
                this.deduced(declared, value)
            })
        };
        let current = bound("begin")?;
        let end = bound("end")?;
        let start = self.c.statement_start();
        let (test, step) = self.test_and_step(
            current,
            TokenKind::BangEq,
            |this| this.variable_operand(end, span),
            span,
        )?;
        let body = self.range_body(&element, unrolling, |this| {
            let current = this.variable_operand(current, span);
            this.prefix(Token { kind: TokenKind::Star, ..hidden }, current)
        })?;
        into.push(
            self.c.add_statement(StmtKind::Loop(body.into_loop(Some(test), Some(step))), start),
        );
        Ok(())
    }

    /// Parses what a range `for` goes through. A list in braces becomes an array.
    fn range_expression(&mut self) -> Result<Operand> {
        if !self.is(TokenKind::OpenBrace) {
            return self.expression();
        }
        let list = self.braced_list()?;

        let Some(&first) = self.list_values(list).first() else {
            return self.fail(self.span(list), "an empty list has no type of elements");
        };
        let element = self.types.decayed(first.ty);
        let array = self.types.array_of(element, Length::Unknown);
        self.convert(list, array, Style::Copy)
    }

    /// Calls `begin` or `end` for a range: its member, or else the function of its namespace.
    fn range_bound(&mut self, range: Variable, name: &str, at: Token) -> Result<Operand> {
        let span = at.span();
        let object = self.variable_operand(range, span);
        let Some(class) = object.ty.class() else {
            return self.fail_with_type(span, "a `for` cannot go through {}", object.ty);
        };
        let token = Token {
            kind: TokenKind::Identifier,
            symbol: self.c.cx.symbols.intern(name.as_bytes()),
            ..at
        };
        let scope = self.open_class(class, span)?;
        let entity = self.look_up_in(scope, token.symbol, Wanted::Any)?;
        if matches!(entity, Some(Entity::Functions(_))) {
            let callee = self.overloads_of(
                &Name { token, entity, qualifier: Some(scope), arguments: None },
                Some(object),
            );
            return self.call_with(callee, &[], span);
        }
        let callee = self
            .overloads_of(&Name { token, entity: None, qualifier: None, arguments: None }, None);
        self.call_with(callee, &[object], span)
    }

    fn range_body(
        &mut self,
        element: &ElementDeclaration,
        unrolling: Unrolling,
        value: impl FnOnce(&mut Self) -> Result<Operand>,
    ) -> Result<LoopBody> {
        self.loop_body(unrolling, |this, _| {
            this.block(|this, into| {
                let variable =
                    this.local_variable(element.name, element.ty, None, into, |this, declared| {
                        let value = value(this)?;
                        if element.parts.is_empty() {
                            this.deduced(declared, value)
                        } else {
                            this.bound_object(declared, value)
                        }
                    })?;
                if !element.parts.is_empty() {
                    this.bind_parts(variable, &element.parts, into)?;
                }
                into.push(this.substatement()?);
                Ok(())
            })
        })
    }
}
