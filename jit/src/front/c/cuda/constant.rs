//! Constant expressions and `static_assert`.

use super::conversion::Style;
use super::entity::{DeclarationKind, ScopeId};
use super::evaluate::{NotConstant, PartialProgram};
use super::function::CppFunction;
use super::operand::Operand;
use super::types::{Type, TypeKind};
use super::{CudaParser, evaluate};
use crate::front::c::ast::{ExprId, FunctionId, StaticData, TypedAst, VariableId};
use crate::front::c::constant::{InitializerError, MAX_DATA_BYTES};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::{SourceSpan, lossy_text};
use crate::front::c::token::TokenKind;
use crate::front::c::types::CType;

/// The most steps that one constant expression may take.
const MAX_STEPS: u64 = 1 << 24;
/// The most steps that are spent on folding a call that need not be constant.
const FOLDING_STEPS: u64 = 1 << 16;
/// How many steps count as one token towards the limit on the parser's work.
const STEPS_PER_TOKEN: u64 = 16;

impl PartialProgram for CudaParser<'_> {
    fn tree(&self) -> &TypedAst {
        &self.c.program
    }

    fn define(&mut self, function: FunctionId) -> bool {
        let Some(definition) = self.definitions.all.get(&function) else { return false };
        let CppFunction { flags, declaration, .. } = self.entities[definition.defined];
        let is_implied = declaration.is_some_and(|id| {
            self.entities[id].kind == DeclarationKind::Lambda
                || self.is_library(self.entities[id].declarator)
        });
        (flags.is_constexpr || is_implied)
            && CudaParser::define(self, function).is_ok()
            && self.c.program[function].body.is_some()
    }
}

impl CudaParser<'_> {
    /// Runs the evaluator with a budget of steps, which count towards the parser's work too.
    fn with_steps<T>(
        &mut self,
        budget: u64,
        run: impl FnOnce(&mut Self, &mut u64) -> T,
    ) -> Result<T> {
        let mut steps = budget;
        let result = run(self, &mut steps);
        self.spend(((budget - steps) / STEPS_PER_TOKEN) as usize)?;
        Ok(result)
    }

    #[cold]
    fn fail_not_constant<T>(
        &mut self,
        span: SourceSpan,
        what: &str,
        cause: NotConstant,
    ) -> Result<T> {
        self.c.cx.error(span, format!("{what} must be constant, but {}", cause.reason));
        if cause.span != span {
            self.c.cx.note(cause.span, "the evaluation stopped here");
        }
        Err(Reported)
    }

    /// Returns the bits of a scalar that must be constant.
    pub(super) fn evaluate_number(&mut self, value: Operand) -> Result<u128> {
        if let Some(bits) = self.c.program.constant_bits(value.expr) {
            return Ok(bits);
        }
        if matches!(self.c.ty(value.expr), CType::Pointer(_)) {
            return self.refuse(
                self.span(value),
                "addresses as constants",
                "pass the address as an argument",
            );
        }
        self.with_steps(MAX_STEPS, |this, steps| evaluate::number(this, value.expr, steps))?
            .or_else(|cause| self.fail_not_constant(self.span(value), "this value", cause))
    }

    /// Returns the bytes of a variable with static storage.
    pub(super) fn evaluate_object(
        &mut self,
        id: VariableId,
        construct: Option<ExprId>,
    ) -> Result<StaticData> {
        let variable = &self.c.program[id];
        let span = variable.span;
        let plain = variable.initializer.as_ref().filter(|_| construct.is_none());
        let data = match plain.map(|it| self.c.program.evaluate_initializer(it, self.c.data_room)) {
            Some(Ok(data)) => Some(data),
            Some(Err(InitializerError::TooLarge)) => None,
            _ => Some(
                self.with_steps(MAX_STEPS, |this, steps| {
                    evaluate::object(this, id, construct, steps)
                })?
                .or_else(|cause| {
                    self.fail_not_constant(span, "this variable's initializer", cause)
                })?,
            ),
        };
        match data.filter(|data| data.bytes.len() as u64 <= self.c.data_room) {
            Some(data) => {
                self.c.data_room -= data.bytes.len() as u64;
                Ok(data)
            }
            None => {
                self.fail(span, format!("initial data exceeds the limit of {MAX_DATA_BYTES} bytes"))
            }
        }
    }

    /// Replaces a number with a constant, if a short evaluation finds it.
    pub(super) fn fold_if_constant(&mut self, value: Operand) -> Result<Operand> {
        if !self.c.ty(value.expr).is_scalar_number()
            || self.c.program.constant_bits(value.expr).is_some()
        {
            return Ok(value);
        }
        Ok(
            match self.with_steps(FOLDING_STEPS, |this, steps| {
                evaluate::number(this, value.expr, steps)
            })? {
                Ok(bits) => self.constant(bits, value.ty, self.span(value)),
                Err(_) => value,
            },
        )
    }

    /// Parses something that is evaluated now, even within `sizeof` or `decltype`.
    pub(super) fn in_constant_context<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let was_unevaluated = std::mem::take(&mut self.context.is_unevaluated);
        let result = self.with_temporaries(read);
        self.context.is_unevaluated = was_unevaluated;
        Ok(result?.0)
    }

    /// Parses a scalar constant, and returns its bits and its type. It is converted to any `ty`.
    pub(super) fn constant_expression(&mut self, ty: Option<Type>) -> Result<(u128, Type)> {
        self.in_constant_context(|this| {
            let start = this.peek().span();
            let operand = this.conditional()?;
            let value = match ty {
                Some(ty) => this.convert(operand, ty, Style::Direct)?,
                None => this.scalar(operand, None)?,
            };
            if !value.ty.is_scalar() {
                return this.fail_with_type(
                    start,
                    "expected a constant number, found {}",
                    value.ty,
                );
            }
            Ok((this.evaluate_number(value)?, value.ty))
        })
    }

    pub(super) fn integer_constant(&mut self) -> Result<i128> {
        Ok(self.typed_integer_constant()?.0)
    }

    pub(super) fn typed_integer_constant(&mut self) -> Result<(i128, Type)> {
        let span = self.peek().span();
        match self.constant_expression(None)? {
            (bits, ty) if ty.is_integer() || ty.is_enum() => Ok((self.integer_of(bits, ty), ty)),
            (_, ty) => self.fail_with_type(span, "expected a constant integer, found {}", ty),
        }
    }

    /// Returns the value that the bits of an integer or an enum stand for.
    pub(super) fn integer_of(&self, bits: u128, ty: Type) -> i128 {
        match ty.kind {
            TypeKind::Enum(id) => self.entities[id].underlying.value_of(bits),
            TypeKind::Number(arithmetic) => arithmetic.value_of(bits),
            _ => bits.cast_signed(),
        }
    }

    /// Parses a `static_assert`, and returns whether it holds, with its message.
    fn assertion(&mut self) -> Result<(bool, Vec<u8>)> {
        self.advance();
        self.parenthesized(|this| {
            let (holds, _) = this.constant_expression(Some(Type::BOOL))?;
            let message =
                if this.eat(TokenKind::Comma) { this.string_bytes()? } else { Vec::new() };
            Ok((holds != 0, message))
        })
    }

    fn require(&mut self, (holds, message): (bool, Vec<u8>), span: SourceSpan) -> Result<()> {
        match &message[..] {
            _ if holds => Ok(()),
            [] => self.fail(span, "static assertion failed"),
            text => self.fail(span, format!("static assertion failed: {}", lossy_text(text))),
        }
    }

    pub(super) fn static_assertion(&mut self) -> Result<()> {
        let span = self.peek().span();
        let outcome = self.assertion()?;
        self.require(outcome, span)
    }

    /// Checks a `static_assert` outside functions, unless it is about the host's names.
    pub(super) fn lenient_static_assertion(&mut self, at: usize, scope: ScopeId) -> Result<()> {
        match self.quietly(|this| this.parse_at(at, scope, Self::assertion)) {
            Some(outcome) => self.require(outcome, self.c.tokens[at].span()),
            None => Ok(()),
        }
    }
}
