//! The grammar of expressions, down to their postfix operators.

use super::CudaParser;
use super::operand::Operand;
use super::operator::applied_operator;
use super::types::Type;
use crate::front::c::context::Result;
use crate::front::c::token::{Keyword, Token, TokenKind};

impl CudaParser<'_> {
    pub(super) fn expression(&mut self) -> Result<Operand> {
        let mut left = self.assignment()?;
        while self.is(TokenKind::Comma) {
            let comma = self.advance();
            let right = self.assignment()?;
            left = self.binary(comma, left, right)?;
        }
        Ok(left)
    }

    pub(super) fn assignment(&mut self) -> Result<Operand> {
        let left = self.conditional()?;
        let operator = self.peek();
        if operator.kind != TokenKind::Assign && applied_operator(operator.kind).is_none() {
            return Ok(left);
        }
        self.advance();
        let right = self.chained(Self::initializer_clause)?;
        self.binary(operator, left, right)
    }

    pub(super) fn conditional(&mut self) -> Result<Operand> {
        let mut test = self.binary_expression(1)?;
        if !self.is(TokenKind::Question) {
            return Ok(test);
        }
        let span = self.advance().span();
        let mut then = None;
        if self.is(TokenKind::Colon) {
            // This is GNU C's `a ?: b`.
            let value = self.scalar(test, None)?;
            let [first, again] = self.c.evaluated_once(value.expr)?;
            test = Operand::of_value(first, value.ty);
            then = Some(Operand::of_value(again, value.ty));
        }
        let test = self.truth(test)?;
        let then = match then {
            Some(then) => then,
            None => self.maybe_skipped(true, |this| this.nested(Self::expression))?,
        };
        self.expect(TokenKind::Colon)?;
        let otherwise = self.maybe_skipped(true, |this| this.chained(Self::assignment))?;
        self.conditional_operator(test, [then, otherwise], span)
    }

    /// Returns the binary operator at the current token, and how many tokens it has.
    fn binary_operator(&self) -> Option<(Token, usize)> {
        let token = self.peek();
        match token.kind {
            TokenKind::Greater if self.context.in_angles => None,
            TokenKind::Greater if token.has(Token::STARTS_SHIFT) => {
                Some((Token { kind: TokenKind::Shr, ..token }, 2))
            }
            _ => Some((token, 1)),
        }
    }

    fn binary_expression(&mut self, least: u8) -> Result<Operand> {
        let mut left = self.unary()?;
        while let Some((operator, length)) = self.binary_operator()
            && let Some(precedence) =
                operator.kind.precedence().filter(|&precedence| precedence >= least)
        {
            self.c.at += length;
            let is_lazy = matches!(operator.kind, TokenKind::AmpAmp | TokenKind::PipePipe);
            let right =
                self.maybe_skipped(is_lazy, |this| this.binary_expression(precedence + 1))?;
            left = self.binary(operator, left, right)?;
        }
        Ok(left)
    }

    pub(super) fn unary(&mut self) -> Result<Operand> {
        let token = self.peek();
        match token.kind {
            TokenKind::OpenParen if let Some(ty) = self.parenthesized_type()? => {
                let span = self.c.span_from(token.span());
                if self.is(TokenKind::OpenBrace) {
                    // This is C's compound literal.
                    let value = self.functional_cast(ty, span)?;
                    return self.postfix(value);
                }
                let operand = self.chained(Self::unary)?;
                self.cast(operand, ty, span)
            }
            TokenKind::Keyword(keyword @ (Keyword::Sizeof | Keyword::Alignof)) => {
                self.size_query(keyword)
            }
            TokenKind::Keyword(Keyword::Ignored) => {
                self.advance();
                self.chained(Self::unary)
            }
            TokenKind::PlusPlus | TokenKind::MinusMinus => {
                self.advance();
                let operand = self.chained(Self::unary)?;
                self.increment(operand, token, false)
            }
            TokenKind::Plus
            | TokenKind::Minus
            | TokenKind::Tilde
            | TokenKind::Bang
            | TokenKind::Star
            | TokenKind::Amp => {
                self.advance();
                let operand = self.chained(Self::unary)?;
                self.prefix(token, operand)
            }
            _ => {
                let primary = self.primary()?;
                self.postfix(primary)
            }
        }
    }

    /// Parses a type in parentheses, if that is what the current `(` holds.
    fn parenthesized_type(&mut self) -> Result<Option<Type>> {
        let open = self.c.at;
        if self.fold_ellipsis().is_some() {
            return Ok(None);
        }
        self.advance();
        let in_angles = std::mem::take(&mut self.context.in_angles);
        let ty = self.nested(Self::try_type_id);
        self.context.in_angles = in_angles;
        match ty? {
            Some(ty) if self.eat(TokenKind::CloseParen) => Ok(Some(ty)),
            _ => {
                self.c.at = open;
                Ok(None)
            }
        }
    }

    /// Parses `sizeof` or `alignof`.
    fn size_query(&mut self, keyword: Keyword) -> Result<Operand> {
        let start = self.advance().span();
        let number = if self.eat(TokenKind::Ellipsis) {
            self.pack_length()?
        } else {
            let named =
                if self.is(TokenKind::OpenParen) { self.parenthesized_type()? } else { None };
            let ty = match named {
                Some(ty) => self.types.referred(ty),
                None => self.unevaluated(|this| this.chained(Self::unary))?.ty,
            };
            let span = self.c.span_from(start);
            if keyword == Keyword::Sizeof {
                self.size_of(ty, span)?
            } else {
                self.align_of(ty, span)?.into()
            }
        };
        Ok(self.constant(number.into(), Type::SIZE, self.c.span_from(start)))
    }

    fn postfix(&mut self, mut operand: Operand) -> Result<Operand> {
        loop {
            let token = self.peek();
            operand = match token.kind {
                TokenKind::OpenBracket => {
                    let index = self.enclosed(token.kind, |this| match this.peek().kind {
                        TokenKind::OpenBrace => this.braced_list(),
                        _ => this.expression(),
                    })?;
                    self.element(operand, index, self.c.span_from(self.span(operand)))?
                }
                TokenKind::OpenParen => self.call(operand)?,
                TokenKind::Shl if self.starts_launch() => self.launch(operand)?,
                TokenKind::Dot | TokenKind::Arrow if self.ahead(1) == TokenKind::Star => {
                    return self.refuse_member_pointer(token.span());
                }
                TokenKind::Dot => {
                    self.advance();
                    self.member(operand)?
                }
                TokenKind::Arrow => {
                    self.advance();
                    self.pointed_member(operand, token)?
                }
                TokenKind::PlusPlus | TokenKind::MinusMinus => {
                    self.advance();
                    self.increment(operand, token, true)?
                }
                _ => return Ok(operand),
            };
        }
    }
}
