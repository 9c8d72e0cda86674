//! Parses and builds casts.

use super::CudaParser;
use super::conversion::Style;
use super::operand::{Category, Operand};
use super::types::{Type, TypeKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Keyword, TokenKind};
use crate::front::c::types::CType;

impl CudaParser<'_> {
    /// Parses `static_cast<type>(value)` and its kin.
    pub(super) fn named_cast(&mut self, keyword: Keyword) -> Result<Operand> {
        let start = self.advance().span();
        if keyword == Keyword::DynamicCast {
            return self.refuse(start, "casts that need run-time types", "use `static_cast`");
        }
        self.expect(TokenKind::Less)?;
        let ty = self.nested(Self::type_id)?;
        self.expect(TokenKind::Greater)?;
        let operand = self.parenthesized(Self::expression)?;
        let span = self.c.span_from(start);
        match keyword {
            Keyword::StaticCast => match self.static_cast(operand, ty, span)? {
                Some(result) => Ok(result),
                None => self.fail_conversion(operand, ty),
            },
            _ => self.reinterpret(operand, ty),
        }
    }

    /// Builds a cast in the form of C.
    pub(super) fn cast(&mut self, operand: Operand, to: Type, span: SourceSpan) -> Result<Operand> {
        match self.static_cast(operand, to, span)? {
            Some(result) => Ok(result),
            None => self.reinterpret(operand, to),
        }
    }

    /// Builds a cast that keeps the value's meaning, if there is one. It may drop qualifiers.
    fn static_cast(
        &mut self,
        operand: Operand,
        to: Type,
        span: SourceSpan,
    ) -> Result<Option<Operand>> {
        let source = self.types.decayed(operand.ty);
        let is_number = |ty: Type| ty.arithmetic().is_some() || ty.is_enum();
        Ok(Some(match self.types.pointee(source).zip(self.types.pointee(to)) {
            _ if to.is_void() => Operand::of_value(self.discard(operand)?, Type::VOID),
            _ if to.is_reference() => return self.cast_to_reference(operand, to, span),
            _ if is_number(source) && is_number(to) => self.convert_scalar(operand, to)?,
            Some((a, b)) if a.is_function() || b.is_function() => {
                return Ok((a == b).then_some(self.value(operand)?));
            }
            Some((a, b)) => {
                let is_related =
                    self.distance_to_base(a, b).or_else(|| self.distance_to_base(b, a)).is_some();
                if !is_related
                    && !a.is_void()
                    && !b.is_void()
                    && self.pointer_conversion(a, b).is_none()
                {
                    return Ok(None);
                }
                self.convert_scalar(operand, to)?
            }
            None if source.is_scalar()
                && to.is_scalar()
                && source.kind != TypeKind::Null
                && self.standard_conversion(operand, to).is_none() =>
            {
                return Ok(None);
            }
            None if source.kind == TypeKind::Null && to.is_integer() && to != Type::BOOL => {
                return Ok(None);
            }
            None => self.convert(operand, to, Style::Direct)?,
        }))
    }

    fn cast_to_reference(
        &mut self,
        operand: Operand,
        to: Type,
        span: SourceSpan,
    ) -> Result<Option<Operand>> {
        let referred = self.types.referred(to);
        let offset = match operand.ty.class().zip(referred.class()) {
            Some((own, other)) => self.offset_between(own, other, span)?,
            None => (operand.ty.kind == referred.kind).then_some(0),
        };
        let Some(offset) = offset else {
            let converts = self.conversion(operand, to, true).is_some();
            return converts.then(|| self.convert(operand, to, Style::Direct)).transpose();
        };
        let category = category_of(to);
        if offset == 0
            && operand.ty.unqualified() == referred.unqualified()
            && operand.ty.is_volatile == referred.is_volatile
        {
            return Ok(Some(Operand::new(self.materialize(operand)?.expr, referred, category)));
        }
        let address = self.address(operand)?;
        let bytes = self.c.constant(offset as u64, CType::LONG, span);
        let pointer = self.c_pointer_to(referred);
        let address = self.c.offset(address, bytes, pointer, span);
        Ok(Some(Operand { category, ..self.deref(address, referred) }))
    }

    /// Builds a cast that keeps the bits of an address.
    fn reinterpret(&mut self, operand: Operand, to: Type) -> Result<Operand> {
        let c_type = self.c_type(to);
        if to.is_reference() {
            if !operand.is_object() {
                return self.fail_conversion(operand, to);
            }
            let address = self.address(operand)?;
            let address = self.c.convert(address, c_type);
            return Ok(Operand {
                category: category_of(to),
                ..self.deref(address, self.types.referred(to))
            });
        }
        let value = self.value(operand)?;
        let is_address = |ty: Type| ty.is_pointer() || ty.kind == TypeKind::Null;
        let is_allowed = value.ty == to.unqualified() && to.is_scalar()
            || is_address(value.ty) && (to.is_pointer() || to.is_integer())
            || (value.ty.is_integer() || value.ty.is_enum()) && to.is_pointer();
        if !is_allowed {
            return self.fail_conversion(operand, to);
        }
        Ok(Operand::of_value(self.c.convert(value.expr, c_type), to.unqualified()))
    }

    /// Parses the `(...)` or `{...}` after a type in an expression.
    pub(super) fn functional_cast(&mut self, ty: Type, start: SourceSpan) -> Result<Operand> {
        let result = match self.peek().kind {
            TokenKind::OpenBrace => {
                let list = self.braced_list()?;
                self.convert(list, ty, Style::Direct)?
            }
            TokenKind::OpenParen => {
                let args = self.arguments()?;
                let span = self.c.span_from(start);
                match args[..] {
                    [only] if ty.class().is_none() => self.cast(only, ty, span)?,
                    _ => self.direct_initialize(ty, &args, span)?,
                }
            }
            _ => {
                return self.fail_with_type(start, "expected an expression, found the type {}", ty);
            }
        };
        Ok(Operand::new(result.expr, result.ty, result.category))
    }
}

/// Returns the category of an expression whose type is this reference.
pub fn category_of(reference: Type) -> Category {
    if matches!(reference.kind, TypeKind::Reference(_)) {
        Category::Lvalue
    } else {
        Category::Xvalue
    }
}
