//! Performs implicit conversions.

use super::CudaParser;
use super::aggregate::ListElement;
use super::cast::category_of;
use super::conversion::{Conversion, Style, binds_temporaries};
use super::entity::ClassId;
use super::operand::{Category, Operand};
use super::types::{Type, TypeKind};
use crate::front::c::ast::ExprId;
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::types::CType;
use crate::front::stack::with_stack;

impl CudaParser<'_> {
    /// Converts as an initialisation does. The result is a value, or for a reference the object
    /// that it binds to.
    pub(super) fn convert(&mut self, from: Operand, to: Type, style: Style) -> Result<Operand> {
        with_stack(|| self.convert_operand(from, to, style))
    }

    fn convert_operand(&mut self, from: Operand, to: Type, style: Style) -> Result<Operand> {
        let span = self.span(from);
        if to.is_reference() {
            return self.bind_reference(from, to, style);
        }
        let to = if to.is_array() { to } else { to.unqualified() };
        if let TypeKind::BracedList(list) = from.ty.kind {
            let elements = self.braced_lists[list as usize].clone();
            return self.list_initialize(to, &elements, style, span);
        }
        if to.is_array() && self.is_string_literal(from) {
            return self.list_initialize(to, &[ListElement::plain(from)], style, span);
        }
        let is_standard = self.standard_conversion(from, to).is_some();
        if to.class().is_some() && (is_standard || style == Style::Direct) {
            return self.construct(to, &[from], Style::Direct, span);
        }
        if is_standard
            || style == Style::Direct && from.ty.kind == TypeKind::Null && to == Type::BOOL
        {
            return self.convert_scalar(from, to);
        }
        match self.user_conversion(from, to, style).and_then(|conversion| conversion.user) {
            Some((function, _)) if self.entities[function].name == self.special.constructor => {
                self.call_constructor(function, to, &[from], span)
            }
            Some((function, _)) => {
                let result = self.call_member(function, from, &[], span)?;
                self.convert(result, to, style)
            }
            None if let Some(function) = self.lambda_as_function(from, to) => Ok(function),
            None => self.fail_conversion(from, to),
        }
    }

    #[cold]
    pub(super) fn fail_conversion<T>(&mut self, from: Operand, to: Type) -> Result<T> {
        let span = self.span(from);
        // A class that cannot be used has a better reason to give.
        for class in [from.ty, to].into_iter().filter_map(Type::class) {
            self.layout(class, span)?;
        }
        let message =
            format!("cannot convert `{}` to `{}`", self.type_name(from.ty), self.type_name(to));
        let source = self.types.decayed(from.ty);
        let reason = match to.kind {
            TypeKind::Reference(_) if from.category != Category::Lvalue => {
                ": it is a temporary value"
            }
            TypeKind::RvalueReference(_) if from.category == Category::Lvalue => {
                ": it is an lvalue"
            }
            _ if source.is_scalar() && to.is_scalar() => " without a cast",
            _ => "",
        };
        self.fail(span, message + reason)
    }

    /// Performs a conversion between scalars that is known to be allowed. A pointer to a class
    /// moves to the base or the derived class that `to` points to.
    pub(super) fn convert_scalar(&mut self, from: Operand, to: Type) -> Result<Operand> {
        let span = self.span(from);
        if let TypeKind::Overloads(_) = from.ty.kind {
            let function = self.function_of_type(from, to)?;
            return self.function_pointer(function, span);
        }
        let value = self.value(from)?;
        let classes = [value.ty, to].map(|ty| self.types.pointee(ty).and_then(Type::class));
        let offset = match classes {
            [Some(own), Some(other)] => self.offset_between(own, other, span)?.unwrap_or(0),
            _ => 0,
        };
        let c_type = self.c_type(to);
        if offset == 0 {
            return Ok(Operand::of_value(self.c.convert(value.expr, c_type), to.unqualified()));
        }
        // A null pointer stays null.
        let [first, again] = self.c.evaluated_once(value.expr)?;
        let bytes = self.c.constant(offset as u64, CType::LONG, span);
        let operands = [
            self.c.convert(first, CType::BOOL),
            self.c.offset(again, bytes, c_type, span),
            self.c.constant(0, c_type, span),
        ];
        Ok(Operand::of_value(self.c.branch(operands, span), to.unqualified()))
    }

    /// Returns the bytes from an object of class `from` to its base or derived object of class `to`.
    pub(super) fn offset_between(
        &mut self,
        from: ClassId,
        to: ClassId,
        span: SourceSpan,
    ) -> Result<Option<i64>> {
        if let Some(offset) = self.base_offset(from, to, span)? {
            return Ok(Some(offset as i64));
        }
        Ok(self.base_offset(to, from, span)?.map(|offset| -(offset as i64)))
    }

    /// Returns the part of an operand that is of the class `base`, which may be its own class.
    pub(super) fn as_base(&mut self, operand: Operand, base: Type) -> Result<Operand> {
        let span = self.span(operand);
        let object = self.materialize(operand)?;
        let ty = base.qualified_like(operand.ty);
        let Some((own, base)) =
            operand.ty.class().zip(base.class()).filter(|(own, base)| own != base)
        else {
            return Ok(Operand::new(object.expr, ty, object.category));
        };
        let Some(offset) = self.base_offset(own, base, span)? else {
            return self.fail_conversion(operand, ty);
        };
        let whole = self.place(object)?;
        Ok(Operand::new(self.part(whole, offset, ty), ty, object.category))
    }

    fn bind_reference(&mut self, from: Operand, to: Type, style: Style) -> Result<Operand> {
        let span = self.span(from);
        let referred = self.types.referred(to);
        let object = match self.direct_binding(from, to) {
            Some(Some(_))
                if self.as_bit_field(from).is_some() && binds_temporaries(to, referred) =>
            {
                let value = self.value(from)?;
                self.materialize(value)?
            }
            Some(Some(_)) => self.as_base(from, referred)?,
            Some(None) => return self.fail_conversion(from, to),
            None if referred.is_function() => {
                let pointer = self.types.pointer_to(referred);
                let pointer = self.convert(from, pointer, style)?;
                self.deref(pointer.expr, referred)
            }
            None if let TypeKind::BracedList(list) = from.ty.kind
                && let [only] = self.braced_lists[list as usize][..]
                && self.direct_binding(only.value, to).is_some() =>
            {
                self.bind_reference(only.value, to, style)?
            }
            None if let Some(Conversion { user: Some((function, _)), .. }) =
                self.user_conversion(from, to, style) =>
            {
                let result = self.call_member(function, from, &[], span)?;
                self.as_base(result, referred)?
            }
            None if binds_temporaries(to, referred) => {
                let value = self.convert(from, referred, Style::Copy)?;
                self.materialize(value)?
            }
            None => return self.fail_conversion(from, to),
        };
        Ok(Operand::new(object.expr, object.ty.qualified_like(referred), category_of(to)))
    }

    /// Returns the value that a built-in operator takes for an operand. An object of a class goes
    /// through its conversion function, and `other` is the type of the other operand.
    pub(super) fn scalar(&mut self, operand: Operand, other: Option<Type>) -> Result<Operand> {
        match operand.ty.class().and_then(|class| self.scalar_type_of(class, other)) {
            Some(ty) => self.convert(operand, ty, Style::Copy),
            None if let Some(promoted) = self.promoted_bit_field(operand) => Ok(promoted),
            None => self.value(operand),
        }
    }

    /// Returns the scalar type that a class converts to by itself.
    pub(super) fn scalar_type_of(&mut self, class: ClassId, other: Option<Type>) -> Option<Type> {
        let mut types = Vec::new();
        for id in self.conversion_functions(class, None) {
            let ty = self.types.referred(self.entities[id].result);
            let ty = self.types.decayed(ty);
            if ty.is_scalar() && !self.entities[id].flags.is_explicit && !types.contains(&ty) {
                types.push(ty);
            }
        }
        // Among several, C++ refuses to choose. The one that loses nothing is what is meant.
        let widest = types.iter().copied().max_by_key(|ty| ty.arithmetic());
        types.iter().copied().find(|&ty| Some(ty) == other && ty.is_pointer()).or(widest)
    }

    /// Converts a condition to the tree's `bool`.
    pub(super) fn truth(&mut self, operand: Operand) -> Result<ExprId> {
        Ok(self.convert(operand, Type::BOOL, Style::Direct)?.expr)
    }
}
