//! Bit-fields. Each lies within a unit of memory that has the size of its declared type.

use super::CudaParser;
use super::conversion::Style;
use super::layout::Field;
use super::operand::Operand;
use super::types::{Arithmetic, Type};
use crate::builtins::CScalar;
use crate::front::c::ast::{Expr, ExprId, ExprKind};
use crate::front::c::context::Result;
use crate::front::c::parse::wrapping;
use crate::front::c::source::SourceSpan;
use crate::front::c::types::CType;
use crate::ir::Binary;

#[derive(Clone, Copy)]
pub struct BitField {
    /// The declared type.
    pub ty: Type,
    pub width: u32,
    /// The place of the lowest bit in the unit.
    pub shift: u32,
}

impl BitField {
    /// Returns the unit's bits that the field has, were it at the start.
    fn mask(self) -> u64 {
        u64::MAX.checked_shr(u64::BITS - self.width).unwrap_or(0)
    }
}

impl CudaParser<'_> {
    /// Parses the width after the `:` of a member, and turns the member into its unit.
    pub(super) fn bit_field(&mut self, field: &mut Field, span: SourceSpan) -> Result<()> {
        let bytes = self.size_of(field.ty, span)?;
        let is_integer = field.ty.is_integer() || field.ty.is_enum();
        let width = match u32::try_from(self.integer_constant()?) {
            Ok(width) if is_integer && bytes <= 8 && u64::from(width) <= 8 * bytes => width,
            _ => {
                return self.fail_with_type(
                    span,
                    "a bit-field of type {} cannot have this width",
                    field.ty,
                );
            }
        };
        field.bit_field = Some(BitField { ty: field.ty, width, shift: 0 });
        let unit = Arithmetic::of_scalar(CScalar::integer(bytes as u32, false));
        field.ty = Type::number(unit).qualified_like(field.ty);
        Ok(())
    }

    fn unit_operation(&mut self, op: Binary, unit: ExprId, operand: u64) -> ExprId {
        let Expr { ty, span, .. } = self.c.program[unit];
        let operand = self.c.constant(operand, ty.ty, span);
        self.c.apply(wrapping(op), &[unit, operand], ty.ty, span)
    }

    /// Returns the bit-field in an object that is its unit.
    pub(super) fn bit_field_of(&mut self, unit: Operand, field: BitField) -> Result<Operand> {
        let bits = self.value(unit)?.expr;
        let value = self.extract(bits, field);
        self.bit_fields.insert(value, (unit, field));
        Ok(Operand::new(value, field.ty.qualified_like(unit.ty), unit.category))
    }

    fn extract(&mut self, unit: ExprId, field: BitField) -> ExprId {
        let ty = self.c_type(field.ty);
        let is_signed = ty.numbers().is_some_and(|(scalar, _)| scalar.is_signed());
        let bits = if field.shift + field.width <= u32::BITS { u32::BITS } else { u64::BITS };
        let wide = self.c.convert(unit, CType::integer(bits / 8, false));
        let at_top =
            self.unit_operation(Binary::Shl, wide, (bits - field.shift - field.width).into());
        let at_top = self.c.convert(at_top, CType::integer(bits / 8, is_signed));
        let op = if is_signed { Binary::SShr } else { Binary::UShr };
        let value = self.unit_operation(op, at_top, (bits - field.width).into());
        self.c.convert(value, ty)
    }

    /// Returns the unit and the field, if an operand is a bit-field.
    pub(super) fn as_bit_field(&self, operand: Operand) -> Option<(Operand, BitField)> {
        self.bit_fields.get(&operand.expr).copied().filter(|_| operand.is_object())
    }

    /// Returns a bit-field as arithmetic takes it: as an `int` if that holds all its values.
    pub(super) fn promoted_bit_field(&mut self, operand: Operand) -> Option<Operand> {
        let (_, field) = self.as_bit_field(operand)?;
        let is_narrow = field.ty.is_integer() && field.width < u32::BITS;
        is_narrow.then(|| Operand::of_value(self.c.convert(operand.expr, CType::INT), Type::INT))
    }

    /// Returns the step that stores a value of the field's type in the lvalue `unit`.
    pub(super) fn store_bit_field(
        &mut self,
        unit: ExprId,
        field: BitField,
        value: ExprId,
    ) -> Result<ExprId> {
        let Expr { ty, span, .. } = self.c.program[unit];
        self.mark_written(unit);
        let value = self.c.convert(value, ty.ty);
        let [first, again] = self.c.evaluated_once(value)?;
        let own = self.unit_operation(Binary::And, again, field.mask());
        let own = self.unit_operation(Binary::Shl, own, field.shift.into());
        let previous = self.c.add_expr(ExprKind::Previous, ty.ty, span);
        let others = self.unit_operation(Binary::And, previous, !(field.mask() << field.shift));
        let value = self.c.apply(wrapping(Binary::Or), &[others, own], ty.ty, span);
        let update = ExprKind::Update { lvalue: unit, value, gives_previous: false };
        let update = self.c.add_expr(update, ty.ty, span);
        Ok(self.after_steps(&[first], update))
    }

    /// Builds an assignment to a bit-field. `new_value` makes the value from the field as it is.
    pub(super) fn assign_bit_field(
        &mut self,
        (unit, field): (Operand, BitField),
        gives_previous: bool,
        new_value: impl FnOnce(&mut Self, Operand) -> Result<Operand>,
    ) -> Result<Operand> {
        let span = self.span(unit);
        self.writable(unit)?;
        let (first, held) = self.hold(unit)?;
        let [unit, target] = [(); 2].map(|()| self.variable_operand(held, span));
        let current = self.bit_field_of(unit, field)?;
        let value = new_value(self, current)?;
        let value = self.convert(value, field.ty, Style::Copy)?;
        let mut steps = vec![first];
        let stored = self.store_bit_field(target.expr, field, value.expr)?;
        let result = if gives_previous {
            let [read, previous] = self.c.evaluated_once(current.expr)?;
            steps.extend([read, stored]);
            previous
        } else {
            self.extract(stored, field)
        };
        Ok(Operand::of_value(self.after_steps(&steps, result), field.ty.unqualified()))
    }
}
