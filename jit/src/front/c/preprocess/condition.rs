//! Evaluates the expressions of `#if`, in the widest integer types, which have 128 bits in OpenCL C
//! and 64 in CUDA C.

use super::Preprocessor;
use crate::builtins::CScalar;
use crate::front::c::context::{FrontContext, MAX_NESTING, Result};
use crate::front::c::cpp_lexer;
use crate::front::c::literal::{self, NumberLiteral};
use crate::front::c::token::{Token, TokenKind};
use crate::front::stack::with_stack;

#[derive(Clone, Copy)]
struct ConditionValue {
    bits: u128,
    is_unsigned: bool,
}

impl ConditionValue {
    fn signed(value: impl Into<i64>) -> Self {
        Self { bits: value.into() as u128, is_unsigned: false }
    }
}

/// A token, with its value if it is an operand.
type ConditionToken = (Token, Option<ConditionValue>);

impl Preprocessor<'_> {
    pub(super) fn condition(&mut self, line: &[Token]) -> Result<bool> {
        Ok(self.evaluate(line)? != 0)
    }

    /// Expands the macros in an expression, and returns its value.
    pub(super) fn evaluate(&mut self, line: &[Token]) -> Result<u128> {
        let mut items = Vec::with_capacity(line.len() + 1);
        self.with_input(line, |this| {
            loop {
                let mut token = this.next_expanded()?;
                if token.kind == TokenKind::Identifier && this.cx.options.is_cuda() {
                    token.kind =
                        cpp_lexer::operator_named(this.spelling(token)).unwrap_or(token.kind);
                }
                items.push((token, this.operand(token)?));
                if token.kind == TokenKind::End {
                    return Ok(());
                }
            }
        })?;
        let mut evaluator = Evaluator { cx: self.cx, items: &items, depth: 0 };
        let value = evaluator.conditional(true)?;
        evaluator.expect(TokenKind::End)?;
        Ok(value.bits)
    }

    fn operand(&mut self, token: Token) -> Result<Option<ConditionValue>> {
        if token.kind == TokenKind::Character {
            self.cx.require_decoded(token)?;
        }
        let text = self.spelling(token);
        let sign_bit = if self.cx.options.is_cuda() { 63 } else { 127 };
        let value = match token.kind {
            TokenKind::Number => match literal::number(text, CScalar::Double) {
                Ok(NumberLiteral::Integer(bits, _)) => Ok(ConditionValue {
                    bits,
                    is_unsigned: bits >> sign_bit != 0
                        || text.iter().any(|byte| b"uU".contains(byte)),
                }),
                Ok(NumberLiteral::Float(..)) => Err("`#if` takes no floating-point numbers".into()),
                Err(message) => Err(message),
            },
            TokenKind::Character => literal::character(text).map(ConditionValue::signed),
            TokenKind::Identifier => Ok(ConditionValue::signed(match text {
                b"defined" => self.defined(token)?,
                b"true" => true,
                _ => false,
            })),
            _ => return Ok(None),
        };
        value.map(Some).map_err(|message| self.cx.error(token.span(), message))
    }

    fn defined(&mut self, operator: Token) -> Result<bool> {
        let first = self.next_unexpanded()?;
        let name = if first.kind == TokenKind::OpenParen { self.next_unexpanded()? } else { first };
        let mut is_valid = name.kind == TokenKind::Identifier;
        if is_valid && first.kind == TokenKind::OpenParen {
            let close = self.next_unexpanded()?;
            is_valid = close.kind == TokenKind::CloseParen;
        }
        if !is_valid {
            return Err(self.cx.error(operator.span(), "`defined` takes the name of a macro"));
        }
        Ok(self.is_defined(name))
    }
}

struct Evaluator<'a> {
    cx: &'a mut FrontContext,
    /// The remaining tokens. The last is [`TokenKind::End`], which is never consumed.
    items: &'a [ConditionToken],
    depth: u32,
}

impl Evaluator<'_> {
    fn peek(&self) -> Token {
        self.items[0].0
    }

    fn advance(&mut self) -> ConditionToken {
        let item = self.items[0];
        if self.items.len() > 1 {
            self.items = &self.items[1..];
        }
        item
    }

    fn expect(&mut self, kind: TokenKind) -> Result<()> {
        let (token, _) = self.advance();
        if token.kind == kind {
            return Ok(());
        }
        let wanted = kind.punctuation().map_or("an operator".into(), |text| format!("`{text}`"));
        Err(self.cx.error(token.span(), format!("expected {wanted} in this condition")))
    }

    fn nested(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<ConditionValue>,
    ) -> Result<ConditionValue> {
        if self.depth >= MAX_NESTING {
            return Err(self.cx.too_deep(self.peek().span(), "the parts of this condition"));
        }
        self.depth += 1;
        let value = with_stack(|| read(self));
        self.depth -= 1;
        value
    }

    /// Evaluates a conditional expression. `is_live` is false in an unevaluated operand, where
    /// dividing by zero is allowed.
    fn conditional(&mut self, is_live: bool) -> Result<ConditionValue> {
        let test = self.binary(1, is_live)?;
        if self.peek().kind != TokenKind::Question {
            return Ok(test);
        }
        self.advance();
        let then = self.nested(|this| this.conditional(is_live && test.bits != 0))?;
        self.expect(TokenKind::Colon)?;
        let otherwise = self.nested(|this| this.conditional(is_live && test.bits == 0))?;
        let bits = if test.bits != 0 { then.bits } else { otherwise.bits };
        Ok(self
            .wrap(ConditionValue { bits, is_unsigned: then.is_unsigned || otherwise.is_unsigned }))
    }

    /// Wraps a value around to the width of the dialect's widest integers.
    fn wrap(&self, value: ConditionValue) -> ConditionValue {
        match (self.cx.options.is_cuda(), value.is_unsigned) {
            (false, _) => value,
            (true, true) => ConditionValue { bits: (value.bits as u64).into(), ..value },
            (true, false) => ConditionValue::signed(value.bits as i64),
        }
    }

    fn binary(&mut self, least: u8, is_live: bool) -> Result<ConditionValue> {
        let mut left = self.unary(is_live)?;
        while let Some(precedence) =
            self.peek().kind.precedence().filter(|&precedence| precedence >= least)
        {
            let (operator, _) = self.advance();
            let is_decided = operator.kind
                == if left.bits == 0 { TokenKind::AmpAmp } else { TokenKind::PipePipe };
            let right = self.nested(|this| this.binary(precedence + 1, is_live && !is_decided))?;
            if is_live
                && right.bits == 0
                && matches!(operator.kind, TokenKind::Slash | TokenKind::Percent)
            {
                return Err(self.cx.error(operator.span(), "division by zero in this condition"));
            }
            let is_shift = matches!(operator.kind, TokenKind::Shl | TokenKind::Shr);
            let is_unsigned = left.is_unsigned || right.is_unsigned && !is_shift;
            let [a, b] =
                [left, right].map(|value| self.wrap(ConditionValue { is_unsigned, ..value }));
            left = self.wrap(apply(operator.kind, a, b));
        }
        Ok(left)
    }

    fn unary(&mut self, is_live: bool) -> Result<ConditionValue> {
        match self.advance() {
            (_, Some(value)) => Ok(value),
            (Token { kind: TokenKind::OpenParen, .. }, _) => {
                let mut value = self.nested(|this| this.conditional(is_live))?;
                while self.peek().kind == TokenKind::Comma {
                    self.advance();
                    value = self.nested(|this| this.conditional(is_live))?;
                }
                self.expect(TokenKind::CloseParen)?;
                Ok(value)
            }
            (Token { kind, .. }, _)
                if matches!(
                    kind,
                    TokenKind::Plus | TokenKind::Minus | TokenKind::Tilde | TokenKind::Bang
                ) =>
            {
                let value = self.nested(|this| this.unary(is_live))?;
                Ok(self.wrap(match kind {
                    TokenKind::Minus => ConditionValue { bits: value.bits.wrapping_neg(), ..value },
                    TokenKind::Tilde => ConditionValue { bits: !value.bits, ..value },
                    TokenKind::Bang => ConditionValue::signed(value.bits == 0),
                    _ => value,
                }))
            }
            (token, _) => Err(self.cx.error(token.span(), "expected a value in this condition")),
        }
    }
}

/// Applies an operator to two values of the same type.
fn apply(operator: TokenKind, left: ConditionValue, right: ConditionValue) -> ConditionValue {
    let is_unsigned = left.is_unsigned;
    let a = left.bits;
    let b = right.bits;
    let order = if is_unsigned { a.cmp(&b) } else { a.cast_signed().cmp(&b.cast_signed()) };
    let count = u32::try_from(b).unwrap_or(u32::MAX);
    let bits = match operator {
        TokenKind::Plus => a.wrapping_add(b),
        TokenKind::Minus => a.wrapping_sub(b),
        TokenKind::Star => a.wrapping_mul(b),
        TokenKind::Slash | TokenKind::Percent if b == 0 => 0,
        TokenKind::Slash if is_unsigned => a / b,
        TokenKind::Slash => a.cast_signed().wrapping_div(b.cast_signed()).cast_unsigned(),
        TokenKind::Percent if is_unsigned => a % b,
        TokenKind::Percent => a.cast_signed().wrapping_rem(b.cast_signed()).cast_unsigned(),
        TokenKind::Shl => a.unbounded_shl(count),
        TokenKind::Shr if is_unsigned => a.unbounded_shr(count),
        TokenKind::Shr => a.cast_signed().unbounded_shr(count).cast_unsigned(),
        TokenKind::Amp => a & b,
        TokenKind::Pipe => a | b,
        TokenKind::Caret => a ^ b,
        _ => {
            return ConditionValue::signed(match operator {
                TokenKind::AmpAmp => a != 0 && b != 0,
                TokenKind::PipePipe => a != 0 || b != 0,
                TokenKind::Less => order.is_lt(),
                TokenKind::Greater => order.is_gt(),
                TokenKind::LessEq => order.is_le(),
                TokenKind::GreaterEq => order.is_ge(),
                TokenKind::EqEq => a == b,
                _ => a != b,
            });
        }
    };
    ConditionValue { bits, is_unsigned }
}
