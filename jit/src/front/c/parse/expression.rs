//! The grammar of expressions.

use super::scope::NameKind;
use super::{CParser, NestingKind};
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, ExprKind};
use crate::front::c::context::{Reported, Result};
use crate::front::c::literal::{self, NumberLiteral};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::{CType, QualifiedType};
use crate::ir::Space;

impl CParser<'_> {
    /// Parses an expression with `read`, and converts it to an rvalue.
    pub(super) fn rvalue(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let expr = read(self)?;
        self.read(expr)
    }

    pub(super) fn integer_constant(&mut self) -> Result<i128> {
        let expr = self.rvalue(Self::conditional)?;
        match self.integer_value(expr) {
            Some(value) => Ok(value),
            None => self.fail(self.span(expr), "expected a constant integer"),
        }
    }

    /// Evaluates an integer. The greatest values of `unsigned long long` wrap to negative ones.
    pub(super) fn integer_value(&self, expr: ExprId) -> Option<i128> {
        if !self.ty(expr).is_integer() || self.cx.is_stopped() {
            return None;
        }
        let bits = self.program.evaluate_bits(expr)?;
        Some(match self.ty(expr) {
            CType::Numbers(scalar, _) if scalar.is_signed() => {
                scalar.ty().signed(bits as u64).into()
            }
            _ => bits.cast_signed(),
        })
    }

    pub(super) fn expression(&mut self) -> Result<ExprId> {
        let mut expr = self.assignment()?;
        while self.eat(TokenKind::Comma) {
            let pair = [self.read(expr)?, self.rvalue(Self::assignment)?];
            expr = self.add_expr(ExprKind::Comma(pair), self.ty(pair[1]), self.span(pair[1]));
        }
        Ok(expr)
    }

    pub(super) fn assignment(&mut self) -> Result<ExprId> {
        let lvalue = self.conditional()?;
        let kind = match self.peek().kind {
            TokenKind::Assign => TokenKind::Assign,
            TokenKind::PlusEq => TokenKind::Plus,
            TokenKind::MinusEq => TokenKind::Minus,
            TokenKind::StarEq => TokenKind::Star,
            TokenKind::SlashEq => TokenKind::Slash,
            TokenKind::PercentEq => TokenKind::Percent,
            TokenKind::AmpEq => TokenKind::Amp,
            TokenKind::PipeEq => TokenKind::Pipe,
            TokenKind::CaretEq => TokenKind::Caret,
            TokenKind::ShlEq => TokenKind::Shl,
            TokenKind::ShrEq => TokenKind::Shr,
            _ => return Ok(lvalue),
        };
        let operator = Token { kind, ..self.advance() };
        let value = self.chained(|this| this.rvalue(Self::assignment))?;
        if kind == TokenKind::Assign {
            self.assign(lvalue, value, operator.span())
        } else {
            self.compound_assign(lvalue, operator, value, false)
        }
    }

    fn conditional(&mut self) -> Result<ExprId> {
        let test = self.binary_expression(1)?;
        if !self.is(TokenKind::Question) {
            return Ok(test);
        }
        let span = self.advance().span();
        let test = self.read(test)?;
        let (test, then) = if self.is(TokenKind::Colon) {
            // This is GNU C's `a ?: b`.
            self.evaluated_once(test)?.into()
        } else {
            (test, self.nested(NestingKind::Expressions, |this| this.rvalue(Self::expression))?)
        };
        self.expect(TokenKind::Colon)?;
        let otherwise = self.chained(|this| this.rvalue(Self::conditional))?;
        self.conditional_operator(test, then, otherwise, span)
    }

    fn binary_expression(&mut self, least: u8) -> Result<ExprId> {
        let mut left = self.unary()?;
        while let Some(precedence) =
            self.peek().kind.precedence().filter(|&precedence| precedence >= least)
        {
            let operator = self.advance();
            let value = self.read(left)?;
            let right = self.rvalue(|this| this.binary_expression(precedence + 1))?;
            left = self.binary(operator, value, right)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<ExprId> {
        let token = self.peek();
        match token.kind {
            TokenKind::OpenParen if self.starts_type(self.ahead(1)) => {
                let ty = self.parenthesized(Self::abstract_type)?;
                self.cast_or_literal(ty, self.span_from(token.span()))
            }
            TokenKind::Keyword(
                keyword @ (Keyword::Sizeof | Keyword::Alignof | Keyword::VecStep),
            ) => self.size_query(keyword),
            TokenKind::Keyword(Keyword::Extension)
            | TokenKind::Plus
            | TokenKind::Minus
            | TokenKind::Tilde
            | TokenKind::Bang
            | TokenKind::Star
            | TokenKind::Amp
            | TokenKind::PlusPlus
            | TokenKind::MinusMinus => {
                self.advance();
                let operand = self.chained(Self::unary)?;
                match token.kind {
                    TokenKind::Keyword(_) => Ok(operand),
                    TokenKind::Amp => self.address_of(operand, token.span()),
                    TokenKind::PlusPlus | TokenKind::MinusMinus => {
                        self.increment(operand, token, false)
                    }
                    TokenKind::Star => {
                        self.read(operand).and_then(|pointer| self.deref(pointer, token.span()))
                    }
                    _ => self.read(operand).and_then(|operand| self.prefix(token, operand)),
                }
            }
            _ => self.primary().and_then(|primary| self.postfix(primary)),
        }
    }

    /// Parses what follows a type in parentheses: a compound literal, a vector literal, or the
    /// operand of a cast.
    fn cast_or_literal(&mut self, ty: QualifiedType, span: SourceSpan) -> Result<ExprId> {
        if self.is(TokenKind::OpenBrace) {
            return self.compound_literal(ty, span).and_then(|literal| self.postfix(literal));
        }
        let is_list = self.is(TokenKind::OpenParen)
            && self.ahead(1).kind != TokenKind::OpenBrace
            && !self.starts_type(self.ahead(1));
        if !(ty.ty.is_vector() && is_list) {
            let operand = self.chained(|this| this.rvalue(Self::unary))?;
            return self.cast(operand, ty.ty, span);
        }
        let parts = self.arguments()?;
        let vector = match parts[..] {
            [only] if self.ty(only) == ty.ty || self.ty(only).is_scalar_number() => {
                self.cast(only, ty.ty, span)?
            }
            [only] => {
                return self
                    .rvalue(|this| this.postfix(only))
                    .and_then(|operand| self.cast(operand, ty.ty, span));
            }
            _ => self.vector_literal(ty.ty, &parts, self.span_from(span))?,
        };
        self.postfix(vector)
    }

    fn compound_literal(&mut self, ty: QualifiedType, span: SourceSpan) -> Result<ExprId> {
        let is_temporary = !self.bodies.is_empty() && ty.space != Some(Space::Constant);
        let (initializer, ty) =
            self.initializer(if is_temporary { ty.in_space(Space::Private) } else { ty }, span)?;
        if is_temporary {
            return Ok(self.temporary(ty, initializer, span).1);
        }
        let ty = ty
            .in_space(ty.space.filter(|&space| space == Space::Global).unwrap_or(Space::Constant));
        let id = self.new_variable(SymbolId::NONE, span, ty);
        self.initialize(id, initializer)?;
        Ok(self.add_expr(ExprKind::Variable(id), ty, span))
    }

    /// Parses `sizeof`, `_Alignof` or `vec_step`.
    fn size_query(&mut self, keyword: Keyword) -> Result<ExprId> {
        let start = self.advance().span();
        let mut ty = None;
        if self.is(TokenKind::OpenParen) && self.starts_type(self.ahead(1)) {
            ty = Some(self.parenthesized(Self::abstract_type)?);
        }
        let ty = match ty {
            Some(ty) if !self.is(TokenKind::OpenBrace) && !self.is(TokenKind::OpenParen) => ty,
            Some(ty) => self.cast_or_literal(ty, start).map(|operand| self.program[operand].ty)?,
            None => self.chained(Self::unary).map(|operand| self.program[operand].ty)?,
        };
        let span = self.span_from(start);
        let size = if ty.ty == CType::Void { 1 } else { self.size_of(ty.ty, span)? };
        Ok(match keyword {
            Keyword::Sizeof => self.constant(size, CType::scalar(CScalar::Ulong), span),
            Keyword::Alignof => self.constant(
                self.program.types.align(ty).into(),
                CType::scalar(CScalar::Ulong),
                span,
            ),
            _ => self.constant(ty.ty.vector_lanes().next_power_of_two().into(), CType::INT, span),
        })
    }

    fn postfix(&mut self, mut expr: ExprId) -> Result<ExprId> {
        loop {
            let token = self.peek();
            expr = match token.kind {
                TokenKind::OpenBracket => {
                    let index = self.enclosed(token.kind, NestingKind::Expressions, |this| {
                        this.rvalue(Self::expression)
                    })?;
                    self.index(expr, index, self.span_from(self.span(expr)))?
                }
                TokenKind::OpenParen => self.call_block(expr)?,
                TokenKind::Dot => {
                    self.advance();
                    self.member(expr)?
                }
                TokenKind::Arrow => {
                    self.advance();
                    let whole =
                        self.read(expr).and_then(|pointer| self.deref(pointer, token.span()))?;
                    self.member(whole)?
                }
                TokenKind::PlusPlus | TokenKind::MinusMinus => {
                    self.advance();
                    self.increment(expr, token, true)?
                }
                _ => return Ok(expr),
            };
        }
    }

    /// Parses a list of rvalues in parentheses.
    pub(super) fn arguments(&mut self) -> Result<Vec<ExprId>> {
        self.parenthesized(|this| {
            let mut values = Vec::new();
            while !this.is(TokenKind::CloseParen) {
                if !values.is_empty() {
                    if !this.is(TokenKind::Comma) {
                        break;
                    }
                    this.advance();
                }
                values.push(this.rvalue(Self::assignment)?);
            }
            Ok(values)
        })
    }

    fn primary(&mut self) -> Result<ExprId> {
        let token = self.peek();
        let span = token.span();
        let text = self.cx.symbols.text(token.symbol);
        let (bits, scalar) = match token.kind {
            TokenKind::Identifier => {
                self.advance();
                return self.identifier(token);
            }
            // Parentheses around a function's name keep a macro of that name from expanding.
            TokenKind::OpenParen
                if [1, 2, 3].map(|count| self.ahead(count).kind)
                    == [TokenKind::Identifier, TokenKind::CloseParen, token.kind] =>
            {
                let name = self.parenthesized(|this| Ok(this.advance()))?;
                return self.identifier(name);
            }
            TokenKind::OpenParen if self.ahead(1).kind == TokenKind::OpenBrace => {
                return self.parenthesized(Self::statement_expression);
            }
            TokenKind::OpenParen => return self.parenthesized(Self::expression),
            TokenKind::String => {
                let bytes = self.string_bytes()?;
                return Ok(self.string_literal(bytes, span));
            }
            TokenKind::Caret => return self.block_literal(),
            TokenKind::Keyword(Keyword::GenericSelection) => {
                self.advance();
                return self.parenthesized(Self::generic_selection);
            }
            TokenKind::Keyword(Keyword::True) => (1, CScalar::Bool),
            TokenKind::Keyword(Keyword::False) => (0, CScalar::Bool),
            TokenKind::Character => {
                let value = literal::character(text);
                self.cx.require_decoded(token)?;
                (value.map_err(|message| self.cx.error(span, message))? as u64, CScalar::Int)
            }
            TokenKind::Number => {
                let is_double =
                    self.cx.options.has_double && !self.cx.options.single_precision_constants;
                match literal::number(
                    text,
                    if is_double { CScalar::Double } else { CScalar::Float },
                ) {
                    Ok(NumberLiteral::Integer(bits, ty)) => {
                        self.advance();
                        return Ok(self.wide_constant(bits, ty, span));
                    }
                    Ok(NumberLiteral::Float(value, scalar)) => (scalar.encode(value), scalar),
                    Err(message) => return self.fail(span, message),
                }
            }
            _ => return Err(self.expected("an expression")),
        };
        self.advance();
        Ok(self.constant(bits, CType::scalar(scalar), span))
    }

    /// Parses one string literal, or several adjacent ones, which are concatenated.
    pub fn string_bytes(&mut self) -> Result<Vec<u8>> {
        if !self.is(TokenKind::String) {
            return Err(self.expected("a string"));
        }
        let mut bytes = Vec::new();
        while self.is(TokenKind::String) {
            let token = self.advance();
            self.cx.require_decoded(token)?;
            bytes.extend(
                literal::string(self.cx.symbols.text(token.symbol))
                    .map_err(|message| self.cx.error(token.span(), message))?,
            );
        }
        Ok(bytes)
    }

    fn identifier(&mut self, name: Token) -> Result<ExprId> {
        let is_call = self.is(TokenKind::OpenParen);
        match self.look_up(name.symbol) {
            NameKind::Variable(id) => self.variable_lvalue(id, self.bodies.len(), name.span()),
            NameKind::Enumerator(bits, scalar) => {
                Ok(self.constant(bits, CType::scalar(scalar), name.span()))
            }
            NameKind::Function(last) if is_call => self.call(name, Some(last)),
            NameKind::Function(_) => self.fail_at(
                name,
                "the function {} can only be called: OpenCL C has no function pointers",
            ),
            NameKind::Type(_) | NameKind::MissingType(_) => {
                self.fail_at(name, "expected an expression, found the type {}")
            }
            NameKind::Poisoned => Err(Reported),
            _ if is_call => self.call(name, None),
            _ => match (self.cx.symbols.text(name.symbol), self.bodies.first()) {
                (b"__func__" | b"__FUNCTION__" | b"__PRETTY_FUNCTION__", Some(body)) => Ok(self
                    .string_literal(
                        self.cx.symbols.text(self.program[body.function].name).to_vec(),
                        name.span(),
                    )),
                _ => self.fail_at(name, "{} is not declared"),
            },
        }
    }

    /// Parses the inside of `_Generic(...)`.
    fn generic_selection(&mut self) -> Result<ExprId> {
        let control = self.rvalue(Self::assignment)?;
        let mut matching = None;
        let mut default = None;
        while self.eat(TokenKind::Comma) {
            let ty =
                if self.eat_keyword(Keyword::Default) { None } else { Some(self.abstract_type()?) };
            self.expect(TokenKind::Colon)?;
            let expr = Some(self.assignment()?);
            match ty {
                None => default = expr,
                Some(ty) if ty == self.ty(control).into() => matching = expr,
                Some(_) => {}
            }
        }
        match matching.or(default) {
            Some(expr) => Ok(expr),
            None => self.fail_with_type(
                self.span(control),
                "`_Generic` has no case for {}",
                self.ty(control),
            ),
        }
    }
}
