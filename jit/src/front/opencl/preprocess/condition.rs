//! Evaluates the expressions of `#if`.

use super::Preprocessor;
use crate::builtins::Scalar;
use crate::front::opencl::context::{Context, MAX_NESTING, Result};
use crate::front::opencl::literal::{self, Number};
use crate::front::opencl::token::{Kind, Token};
use crate::front::stack::with_stack;

#[derive(Clone, Copy)]
struct Value {
    bits: u64,
    is_unsigned: bool,
}

impl Value {
    fn signed(value: impl Into<i64>) -> Self {
        Self { bits: value.into() as u64, is_unsigned: false }
    }
}

/// A token, with its value if it is an operand.
type Item = (Token, Option<Value>);

impl Preprocessor<'_> {
    pub(super) fn condition(&mut self, line: &[Token]) -> Result<bool> {
        let mut items = Vec::with_capacity(line.len() + 1);
        self.reading(line, |this| {
            loop {
                let token = this.next_expanded()?;
                items.push((token, this.operand(token)?));
                if token.kind == Kind::End {
                    return Ok(());
                }
            }
        })?;
        let mut evaluator = Evaluator { cx: self.cx, items: &items, depth: 0 };
        let value = evaluator.conditional(true)?;
        evaluator.expect(Kind::End)?;
        Ok(value.bits != 0)
    }

    fn operand(&mut self, token: Token) -> Result<Option<Value>> {
        if token.kind == Kind::Character {
            self.cx.require_decoded(token)?;
        }
        let text = self.spelling(token);
        let value = match token.kind {
            Kind::Number => match literal::number(text, Scalar::Double) {
                Ok(Number::Integer(bits, _)) => Ok(Value {
                    bits,
                    is_unsigned: bits >> 63 != 0 || text.iter().any(|byte| b"uU".contains(byte)),
                }),
                Ok(Number::Float(..)) => Err("`#if` takes no floating-point numbers".into()),
                Err(message) => Err(message),
            },
            Kind::Character => literal::character(text).map(Value::signed),
            Kind::Identifier => Ok(Value::signed(match text {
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
        let name = if first.kind == Kind::OpenParen { self.next_unexpanded()? } else { first };
        let mut is_valid = name.kind == Kind::Identifier;
        if is_valid && first.kind == Kind::OpenParen {
            let close = self.next_unexpanded()?;
            is_valid = close.kind == Kind::CloseParen;
        }
        if !is_valid {
            return Err(self.cx.error(operator.span(), "`defined` takes the name of a macro"));
        }
        Ok(self.is_defined(name))
    }
}

struct Evaluator<'a> {
    cx: &'a mut Context,
    /// The remaining tokens. The last is [`Kind::End`], which is never consumed.
    items: &'a [Item],
    depth: u32,
}

impl Evaluator<'_> {
    fn peek(&self) -> Token {
        self.items[0].0
    }

    fn advance(&mut self) -> Item {
        let item = self.items[0];
        if self.items.len() > 1 {
            self.items = &self.items[1..];
        }
        item
    }

    fn expect(&mut self, kind: Kind) -> Result<()> {
        let (token, _) = self.advance();
        if token.kind == kind {
            return Ok(());
        }
        let wanted = kind.punctuation().map_or("an operator".into(), |text| format!("`{text}`"));
        Err(self.cx.error(token.span(), format!("expected {wanted} in this condition")))
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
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
    fn conditional(&mut self, is_live: bool) -> Result<Value> {
        let test = self.binary(1, is_live)?;
        if self.peek().kind != Kind::Question {
            return Ok(test);
        }
        self.advance();
        let then = self.nested(|this| this.conditional(is_live && test.bits != 0))?;
        self.expect(Kind::Colon)?;
        let otherwise = self.nested(|this| this.conditional(is_live && test.bits == 0))?;
        let bits = if test.bits != 0 { then.bits } else { otherwise.bits };
        Ok(Value { bits, is_unsigned: then.is_unsigned || otherwise.is_unsigned })
    }

    fn binary(&mut self, least: u8, is_live: bool) -> Result<Value> {
        let mut left = self.unary(is_live)?;
        while let Some(precedence) =
            self.peek().kind.precedence().filter(|&precedence| precedence >= least)
        {
            let (operator, _) = self.advance();
            let is_decided =
                operator.kind == if left.bits == 0 { Kind::AmpAmp } else { Kind::PipePipe };
            let right = self.nested(|this| this.binary(precedence + 1, is_live && !is_decided))?;
            if is_live && right.bits == 0 && matches!(operator.kind, Kind::Slash | Kind::Percent) {
                return Err(self.cx.error(operator.span(), "division by zero in this condition"));
            }
            left = apply(operator.kind, left, right);
        }
        Ok(left)
    }

    fn unary(&mut self, is_live: bool) -> Result<Value> {
        match self.advance() {
            (_, Some(value)) => Ok(value),
            (Token { kind: Kind::OpenParen, .. }, _) => {
                let mut value = self.nested(|this| this.conditional(is_live))?;
                while self.peek().kind == Kind::Comma {
                    self.advance();
                    value = self.nested(|this| this.conditional(is_live))?;
                }
                self.expect(Kind::CloseParen)?;
                Ok(value)
            }
            (
                Token {
                    kind: kind @ (Kind::Plus | Kind::Minus | Kind::Tilde | Kind::Bang), ..
                },
                _,
            ) => {
                let value = self.nested(|this| this.unary(is_live))?;
                Ok(match kind {
                    Kind::Minus => Value { bits: value.bits.wrapping_neg(), ..value },
                    Kind::Tilde => Value { bits: !value.bits, ..value },
                    Kind::Bang => Value::signed(value.bits == 0),
                    _ => value,
                })
            }
            (token, _) => Err(self.cx.error(token.span(), "expected a value in this condition")),
        }
    }
}

fn apply(operator: Kind, left: Value, right: Value) -> Value {
    let is_unsigned =
        left.is_unsigned || right.is_unsigned && !matches!(operator, Kind::Shl | Kind::Shr);
    let widen = |value: Value| {
        if is_unsigned { i128::from(value.bits) } else { i128::from(value.bits as i64) }
    };
    let a = widen(left);
    let b = widen(right);
    let result = match operator {
        Kind::Plus => a + b,
        Kind::Minus => a - b,
        Kind::Star => a.wrapping_mul(b),
        Kind::Slash => a.checked_div(b).unwrap_or(0),
        Kind::Percent => a.checked_rem(b).unwrap_or(0),
        Kind::Shl => a << right.bits.min(64),
        Kind::Shr => a >> right.bits.min(64),
        Kind::Amp => a & b,
        Kind::Pipe => a | b,
        Kind::Caret => a ^ b,
        _ => {
            return Value::signed(match operator {
                Kind::AmpAmp => a != 0 && b != 0,
                Kind::PipePipe => a != 0 || b != 0,
                Kind::Less => a < b,
                Kind::Greater => a > b,
                Kind::LessEq => a <= b,
                Kind::GreaterEq => a >= b,
                Kind::EqEq => a == b,
                _ => a != b,
            });
        }
    };
    Value { bits: result as u64, is_unsigned }
}
