//! Builds `?:`.

use super::CudaParser;
use super::conversion::Style;
use super::operand::{Category, Operand};
use super::types::{Type, TypeKind};
use crate::front::c::ast::ExprId;
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::types::CType;

impl CudaParser<'_> {
    pub(super) fn conditional_operator(
        &mut self,
        test: ExprId,
        arms: [Operand; 2],
        span: SourceSpan,
    ) -> Result<Operand> {
        let [then, otherwise] = arms;
        if then.ty.is_void() && otherwise.ty.is_void() {
            return Ok(Operand::of_value(
                self.c.branch([test, then.expr, otherwise.expr], span),
                Type::VOID,
            ));
        }
        if then.is_object()
            && then.category == otherwise.category
            && let Some(ty) = self.common_object_type(arms)
        {
            return self.conditional_object(test, arms, ty, span);
        }
        let ty = self.common_value_type(arms, span)?;
        let mut values = arms;
        for value in &mut values {
            *value = self.maybe_skipped(true, |this| this.convert(*value, ty, Style::Copy))?;
        }
        if values.iter().all(|value| value.category == Category::Value) {
            return Ok(Operand::of_value(
                self.c.branch([test, values[0].expr, values[1].expr], span),
                ty,
            ));
        }
        self.construction(ty, span, |this, object| {
            let mut operands = [test; 3];
            for (step, value) in operands[1..].iter_mut().zip(values) {
                let target = this.variable_operand(object, span).expr;
                let stored = this.store(target, value)?;
                *step = this.c.convert(stored, CType::Void);
            }
            Ok(vec![this.c.branch(operands, span)])
        })
    }

    /// Returns the type that a reference to either of two objects would have.
    fn common_object_type(&mut self, [a, b]: [Operand; 2]) -> Option<Type> {
        let base = match self.distance_to_base(a.ty, b.ty) {
            Some(_) => b.ty,
            None => self.distance_to_base(b.ty, a.ty).map(|_| a.ty)?,
        };
        Some(base.qualified_like(a.ty).qualified_like(b.ty))
    }

    fn conditional_object(
        &mut self,
        test: ExprId,
        arms: [Operand; 2],
        ty: Type,
        span: SourceSpan,
    ) -> Result<Operand> {
        if let Some(bits) = self.c.program.as_constant(test) {
            return self.as_base(arms[usize::from(bits == 0)], ty);
        }
        if !ty.is_scalar() {
            return self.chosen_object(test, arms, ty, span);
        }
        // Most uses only read the result, and choosing between values keeps them out of memory.
        let operands = [test, self.value(arms[0])?.expr, self.value(arms[1])?.expr];
        let value = self.c.branch(operands, span);
        self.conditional_lvalues.insert(value, (test, arms));
        Ok(Operand::new(value, ty, arms[0].category))
    }

    /// Returns the one of two objects that `test` chooses, through their addresses.
    pub(super) fn chosen_object(
        &mut self,
        test: ExprId,
        arms: [Operand; 2],
        ty: Type,
        span: SourceSpan,
    ) -> Result<Operand> {
        let mut operands = [test; 3];
        for (address, arm) in operands[1..].iter_mut().zip(arms) {
            let object = self.as_base(arm, ty)?;
            *address = self.address(object)?;
        }
        let pointer = self.c.branch(operands, span);
        Ok(Operand { category: arms[0].category, ..self.deref(pointer, ty) })
    }

    fn common_value_type(&mut self, arms: [Operand; 2], span: SourceSpan) -> Result<Type> {
        let mut types = arms.map(|arm| self.types.decayed(arm.ty));
        if types.iter().any(|ty| ty.class().is_some()) {
            let converts =
                [0, 1].map(|side| self.conversion(arms[side], types[1 - side], true).is_some());
            match converts {
                _ if types[0] == types[1] => return Ok(types[0]),
                [true, false] => return Ok(types[1]),
                [false, true] => return Ok(types[0]),
                _ => {}
            }
        }
        let mut values = arms;
        for (value, ty) in values.iter_mut().zip(&mut types) {
            *ty = match (ty.class(), ty.kind) {
                (Some(class), _) => self.scalar_type_of(class, None).unwrap_or(*ty),
                (_, TypeKind::Overloads(_)) => self.value(*value)?.ty,
                _ => *ty,
            };
            value.ty = *ty;
        }
        match types.map(|ty| self.as_arithmetic(ty)) {
            _ if types[0] == types[1] => Ok(types[0]),
            [Some(a), Some(b)] => Ok(Type::number(a.common(b))),
            _ if let Some(pointer) = self.common_pointer(values[0], values[1]) => Ok(pointer),
            _ => {
                let [a, b] = arms.map(|arm| self.type_name(arm.ty));
                self.fail(span, format!("the results of `?:` do not match: `{a}` and `{b}`"))
            }
        }
    }
}
