//! Implicit conversions and casts.

use super::CParser;
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, ExprKind, Initializer, Operation};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::types::{CType, QualifiedType};
use crate::front::c::warning::Warning;
use crate::front::c::{constant, int128};
use crate::ir::{self, Compare, Space};

/// Returns whether a pointer into `from` converts implicitly to a pointer into `to`.
pub fn space_converts(from: Option<Space>, to: Option<Space>) -> bool {
    from == to || to == Some(Space::Generic) && from != Some(Space::Constant)
}

impl CParser<'_> {
    pub fn constant(&mut self, bits: u64, ty: CType, span: SourceSpan) -> ExprId {
        self.wide_constant(bits.into(), ty, span)
    }

    /// Builds a constant of any scalar or pointer type, from the low bits of `bits`.
    pub fn wide_constant(&mut self, bits: u128, ty: CType, span: SourceSpan) -> ExprId {
        let kind = match ty {
            CType::Int128 { .. } => ExprKind::WideConstant(ir::int128::split(bits)),
            _ => ExprKind::Constant(bits as u64 & self.program.types.lane_type(ty).mask()),
        };
        self.add_expr(kind, ty, span)
    }

    /// Builds a conversion that the caller knows to be allowed.
    pub fn convert(&mut self, value: ExprId, to: CType) -> ExprId {
        let from = self.ty(value);
        let span = self.span(value);
        match (from, to, self.program.as_constant(value)) {
            _ if from == to => value,
            (_, CType::Numbers(element, 2..), _) if from.is_scalar_number() => {
                let lane = self.convert(value, CType::scalar(element));
                self.add_expr(ExprKind::Splat(lane), to, span)
            }
            (CType::Pointer(_), CType::Int128 { .. }, _)
            | (CType::Int128 { .. }, CType::Pointer(_), _) => {
                let address = self.convert(value, CType::scalar(CScalar::Ulong));
                self.convert(address, to)
            }
            _ if (from.is_int128() || to.is_int128())
                && to != CType::Void
                && let Some(bits) = self.program.constant_bits(value) =>
            {
                self.wide_constant(int128::evaluate_conversion(bits, from, to), to, span)
            }
            (CType::Numbers(from, _), CType::Numbers(scalar, _), Some(bits)) => {
                self.constant(constant::convert(bits, from, scalar), to, span)
            }
            (CType::Pointer(_), CType::BOOL, _) => {
                let null = self.constant(0, from, span);
                self.apply(Operation::Compare(Compare::Ne), &[value, null], to, span)
            }
            (CType::Pointer(_), CType::Numbers(..), _)
            | (CType::Numbers(..), CType::Pointer(_), _)
                if from != CType::LONG && to != CType::LONG =>
            {
                let number = self.convert(value, CType::LONG);
                self.convert(number, to)
            }
            (_, _, Some(bits)) if to != CType::Void => self.constant(bits, to, span),
            (_, CType::BOOL, _)
                if let ExprKind::Convert(inner) = self.program[value].kind
                    && self.ty(inner) == to =>
            {
                inner
            }
            _ => self.add_expr(ExprKind::Convert(value), to, span),
        }
    }

    /// Applies the integer promotions.
    pub(super) fn promote(&mut self, value: ExprId) -> ExprId {
        match self.ty(value) {
            CType::Numbers(scalar, 1) => self.convert(value, CType::scalar(scalar.promoted())),
            _ => value,
        }
    }

    /// Converts a scalar or pointer to a `bool` that says whether it is not zero.
    pub(super) fn condition_value(&mut self, value: ExprId) -> Result<ExprId> {
        match self.ty(value) {
            ty if ty.is_scalar_number() || ty.is_pointer() => Ok(self.convert(value, CType::BOOL)),
            ty if ty.is_vector() => self.fail_with_type(
                self.span(value),
                "{} cannot be a condition; reduce it with `any` or `all`",
                ty,
            ),
            ty => self.fail_with_type(self.span(value), "{} cannot be a condition", ty),
        }
    }

    pub(super) fn is_null(&self, value: ExprId) -> bool {
        let ty = self.ty(value);
        let is_untyped = ty.is_integer()
            || self.program.types.pointee(ty).is_some_and(|pointee| pointee.ty == CType::Void);
        is_untyped && self.program.constant_bits(value) == Some(0)
    }

    /// Returns `None` if the value converts implicitly, and otherwise the end of the error message.
    pub(super) fn conversion_error(&self, value: ExprId, to: CType) -> Option<&'static str> {
        let from = self.ty(value);
        let types = &self.program.types;
        match (from, to) {
            _ if from == to => None,
            (_, CType::Numbers(..) | CType::Int128 { .. }) if from.is_scalar_number() => None,
            (CType::Pointer(_), CType::BOOL) => None,
            (_, CType::Pointer(_)) if self.is_null(value) => None,
            _ if let Some((from, to)) = types.pointee(from).zip(types.pointee(to)) => {
                let mut inner = std::iter::successors(Some((from, to)), |(a, b)| {
                    types.pointee(a.ty).zip(types.pointee(b.ty))
                })
                .skip(1);
                (!space_converts(from.space, to.space) || inner.any(|(a, b)| a.space != b.space))
                    .then_some(": that changes the address space")
            }
            (CType::Numbers(_, a), CType::Numbers(_, b)) if a == b => {
                Some(": vectors need `convert_` or `as_` with the name of the type")
            }
            (CType::Pointer(_), _) | (_, CType::Pointer(_))
                if from.is_integer() || to.is_integer() =>
            {
                Some(" without a cast")
            }
            _ => Some(""),
        }
    }

    fn fail_conversion(
        &mut self,
        value: ExprId,
        to: CType,
        span: SourceSpan,
        reason: &str,
    ) -> Result<ExprId> {
        self.fail(
            span,
            format!(
                "cannot convert `{}` to `{}`{reason}",
                self.type_name(self.ty(value)),
                self.type_name(to)
            ),
        )
    }

    /// Converts as an assignment does.
    pub(super) fn coerce(&mut self, value: ExprId, to: CType) -> Result<ExprId> {
        if let Some(reason) = self.conversion_error(value, to) {
            return self.fail_conversion(value, to, self.span(value), reason);
        }
        let types = &self.program.types;
        if let Some((a, b)) = types.pointee(self.ty(value)).zip(types.pointee(to)) {
            let signless = |ty: QualifiedType| {
                ty.ty
                    .numbers()
                    .filter(|(element, _)| !element.is_float())
                    .map(|(element, lanes)| (element.bytes(), lanes))
            };
            let agrees = a.ty == b.ty
                || a.ty == CType::Void
                || b.ty == CType::Void
                || a.ty.is_int128() && b.ty.is_int128()
                || signless(a).is_some_and(|a| Some(a) == signless(b));
            if !agrees || a.is_const && !b.is_read_only() {
                let problem = if agrees { "drops `const`" } else { "changes what it points to" };
                let message = format!(
                    "converting `{}` to `{}` {problem}",
                    self.type_name(self.ty(value)),
                    self.type_name(to)
                );
                let warning =
                    if agrees { Warning::DiscardedQualifier } else { Warning::IncompatiblePointer };
                self.cx.warn(warning, self.span(value), message);
            }
        }
        Ok(self.convert_for_assignment(value, to))
    }

    pub(super) fn cast(&mut self, value: ExprId, to: CType, span: SourceSpan) -> Result<ExprId> {
        let from = self.ty(value);
        let types = &self.program.types;
        if let CType::Record(id) = to
            && types[id].is_union
            && types[id].fields.iter().any(|field| field.ty.ty == from)
        {
            // This is GNU C's cast to a union from the type of a member.
            let initializer =
                Initializer { parts: vec![(0, value)], has_gaps: true, ..Initializer::default() };
            let (_, lvalue) = self.temporary(to.into(), initializer, span);
            return self.read(lvalue);
        }
        let is_allowed = match types.pointee(from).zip(types.pointee(to)) {
            Some((a, b)) => space_converts(a.space, b.space) || space_converts(b.space, a.space),
            None => {
                to == CType::Void
                    || from.is_pointer() && to.is_integer()
                    || from.is_integer() && to.is_pointer()
            }
        };
        match self.conversion_error(value, to) {
            Some(reason) if !is_allowed => self.fail_conversion(value, to, span, reason),
            _ => Ok(self.convert_for_assignment(value, to)),
        }
    }

    /// Converts for an assignment or cast, where `true` fills a vector of integers with -1.
    fn convert_for_assignment(&mut self, value: ExprId, to: CType) -> ExprId {
        let value = match to {
            CType::Numbers(element, 2..)
                if self.ty(value) == CType::BOOL && !element.is_float() =>
            {
                self.mask(value, CType::scalar(element))
            }
            _ => value,
        };
        self.convert(value, to)
    }

    /// Builds a vector from scalars and shorter vectors.
    pub(super) fn vector_literal(
        &mut self,
        ty: CType,
        parts: &[ExprId],
        span: SourceSpan,
    ) -> Result<ExprId> {
        let (element, lanes) = ty.numbers().unwrap_or((CScalar::Int, 0));
        let fit = |&part: &ExprId| {
            self.coerce(part, CType::Numbers(element, self.ty(part).vector_lanes()))
        };
        let parts = parts.iter().map(fit).collect::<Result<Box<[_]>>>()?;
        match parts.iter().map(|&part| self.ty(part).lanes()).sum::<usize>() {
            given if given == lanes.into() => Ok(self.add_expr(ExprKind::Vector(parts), ty, span)),
            given => self.fail_with_type(
                span,
                &format!("{{}} has {lanes} lanes, but this gives {given}"),
                ty,
            ),
        }
    }
}
