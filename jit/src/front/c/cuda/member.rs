//! Parses the members of objects, and the elements of arrays.

use super::CudaParser;
use super::entity::{ClassId, Entity};
use super::layout::Field;
use super::operand::{Category, Operand};
use super::scope::Wanted;
use super::types::{Arithmetic, Type};
use crate::front::c::context::{MAX_NESTING, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Token, TokenKind};

impl CudaParser<'_> {
    /// Returns `*this`.
    pub(super) fn this_object(&mut self, span: SourceSpan) -> Result<Operand> {
        let Some(this) = self.context.this else {
            return self.fail(span, "this needs an object, and there is no `this` here");
        };
        let pointer = self.read_variable(this.id, span);
        Ok(self.deref(pointer, self.types.pointee(this.ty).expect("`this` is a pointer")))
    }

    /// Returns the data member `name` of an object of `class`, or of a class derived from it.
    pub(super) fn field(
        &mut self,
        object: Operand,
        class: ClassId,
        name: Token,
    ) -> Result<Operand> {
        let object = self.as_base(object, Type::of_class(class))?;
        let Some(&field) = self.layout(class, name.span())?.members.get(&name.symbol) else {
            return self.fail_at(name, "there is no member {}");
        };
        self.member_of(object, field, name.span())
    }

    pub(super) fn member_of(
        &mut self,
        object: Operand,
        field: Field,
        span: SourceSpan,
    ) -> Result<Operand> {
        let outer = Type { is_const: object.ty.is_const && !field.is_mutable, ..object.ty };
        let ty = field.ty.qualified_like(outer);
        let whole = self.place(object)?;
        let lvalue = self.part(whole, field.offset, ty);
        self.c.program[lvalue].span = span;
        let mut member = Operand::new(lvalue, ty, object.category);
        if let Some(bit_field) = field.bit_field {
            member = self.bit_field_of(member, bit_field)?;
        }
        if ty.is_reference() {
            let pointer = self.read_bytes(lvalue);
            member = self.deref(pointer, self.types.referred(ty));
        }
        Ok(Operand { declared_type: Some(self.types.id_of(field.value_type())), ..member })
    }

    /// Parses the member after a `.`.
    pub(super) fn member(&mut self, object: Operand) -> Result<Operand> {
        let token = self.peek();
        if self.eat(TokenKind::Tilde) {
            self.skip_name();
            self.parenthesized(|_| Ok(()))?;
            return Ok(Operand::of_value(self.destroy(object)?, Type::VOID));
        }
        let Some(class) = object.ty.class() else {
            let problem = if object.ty.is_pointer() {
                "is a pointer; reach {} with `->`"
            } else {
                "has no member {}"
            };
            return self.fail_at(token, &format!("`{}` {problem}", self.type_name(object.ty)));
        };
        let scope = self.open_class(class, token.span())?;
        // A qualifier such as `Base::` may be a name of the class, or one that is visible here.
        let is_qualified = self.is(TokenKind::ColonColon)
            || token.kind == TokenKind::Identifier
                && self.ahead(1) == TokenKind::ColonColon
                && self.look_up_in(scope, token.symbol, Wanted::Scope)?.is_none();
        let name = if is_qualified { self.name()? } else { self.name_in(Some(scope))? };
        let span = self.c.span_from(self.span(object));
        let result = match name.entity {
            Some(Entity::Field(owner)) => self.field(object, owner, name.token)?,
            Some(Entity::Functions(_)) => return Ok(self.overloads_of(&name, Some(object))),
            None if name.token.symbol == self.special.assign => {
                return Ok(self.overloads_of(&name, Some(object)));
            }
            _ => {
                let member = self.name_operand(&name)?;
                let step = self.discard(object)?;
                return Ok(self.after_effects(step, member));
            }
        };
        self.c.program[result.expr].span = span;
        Ok(result)
    }

    /// Parses the member after a `->`.
    pub(super) fn pointed_member(&mut self, mut pointer: Operand, arrow: Token) -> Result<Operand> {
        let symbol = self.operator_symbol(TokenKind::Arrow);
        for _ in 0..MAX_NESTING {
            if pointer.ty.class().is_none() {
                break;
            }
            pointer = self.call_member_operator(symbol, &[pointer], arrow.span())?;
        }
        let object = self.pointee(pointer, arrow.span())?;
        self.member(object)
    }

    /// Returns the object that a pointer points to.
    pub(super) fn pointee(&mut self, pointer: Operand, span: SourceSpan) -> Result<Operand> {
        let pointer = self.scalar(pointer, None)?;
        match self.types.pointee(pointer.ty) {
            Some(ty) if !ty.is_void() => Ok(self.deref(pointer.expr, ty)),
            _ => self.fail_with_type(span, "expected a pointer to an object, found {}", pointer.ty),
        }
    }

    /// Builds `base[index]`.
    pub(super) fn element(
        &mut self,
        base: Operand,
        index: Operand,
        span: SourceSpan,
    ) -> Result<Operand> {
        if let Some(class) = base.ty.class() {
            let scope = self.open_class(class, span)?;
            let has_operator = self.look_up_in(scope, self.special.index, Wanted::Any)?.is_some();
            if has_operator || self.scalar_type_of(class, None).is_none() {
                return self.call_member_operator(self.special.index, &[base, index], span);
            }
        }
        let is_swapped = index.ty.is_pointer() || index.ty.is_array();
        let [base, index] = if is_swapped { [index, base] } else { [base, index] };
        let index = self.scalar(index, None)?;
        if self.as_arithmetic(index.ty).is_none_or(Arithmetic::is_float) {
            return self.fail_with_type(
                self.span(index),
                "an index must be an integer, not {}",
                index.ty,
            );
        }
        // An array does not become a pointer, so that it can stay in its own address space.
        if let Some((element, _)) = self.types.array(base.ty) {
            self.size_of(element, span)?;
            let whole = self.place(base)?;
            let category =
                if base.category == Category::Lvalue { base.category } else { Category::Xvalue };
            return Ok(Operand::new(self.c.index(whole, index.expr, span)?, element, category));
        }
        let pointer = self.scalar(base, None)?;
        let Some(element) = self.types.pointee(pointer.ty) else {
            return self.fail_with_type(span, "{} cannot be indexed", pointer.ty);
        };
        self.size_of(element, span)?;
        let address = self.c.advance_pointer(pointer.expr, index.expr, false, span)?;
        let object = self.deref(address, element);
        self.c.program[object.expr].span = span;
        Ok(object)
    }
}
