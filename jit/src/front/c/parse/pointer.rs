//! Type-checks operators on pointers, and builds pointer arithmetic.

use super::CParser;
use super::convert::space_converts;
use super::operator::{comparison, wrapping};
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, Operation};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::types::{CType, QualifiedType};
use crate::front::c::warning::Warning;
use crate::ir::Binary;

impl CParser<'_> {
    /// Returns the type that two pointers, or a pointer and a null, both convert to. If
    /// `of_integer` names a warning, any integer is accepted beside a pointer, with that warning.
    pub(super) fn common_pointer(
        &mut self,
        left: ExprId,
        right: ExprId,
        of_integer: Option<Warning>,
        span: SourceSpan,
    ) -> Result<Option<CType>> {
        let a = self.ty(left);
        let b = self.ty(right);
        Ok(Some(match (self.program.types.pointee(a), self.program.types.pointee(b)) {
            (Some(_), _) if self.is_null(right) => a,
            (_, Some(_)) if self.is_null(left) => b,
            (Some(p), Some(q))
                if space_converts(p.space, q.space) || space_converts(q.space, p.space) =>
            {
                let space = if space_converts(p.space, q.space) { q.space } else { p.space };
                self.pointer_to(QualifiedType {
                    ty: if p.ty == q.ty { p.ty } else { CType::Void },
                    space,
                    ..p.qualify_part(q)
                })
            }
            (Some(_), Some(_)) => {
                return self.fail(
                    span,
                    format!(
                        "`{}` and `{}` point to different address spaces",
                        self.type_name(a),
                        self.type_name(b)
                    ),
                );
            }
            (Some(_), None) | (None, Some(_))
                if let Some(warning) = of_integer
                    && (a.is_integer() || b.is_integer()) =>
            {
                self.cx.warn(warning, span, "this takes an integer for a pointer, without a cast");
                if a.is_pointer() { a } else { b }
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn pointer_operator(
        &mut self,
        operator: Token,
        left: ExprId,
        right: ExprId,
    ) -> Result<ExprId> {
        let span = operator.span();
        match (operator.kind, self.ty(left).is_pointer(), self.ty(right).is_pointer()) {
            (TokenKind::Plus | TokenKind::Minus, true, false) => {
                return self.advance_pointer(left, right, operator.kind == TokenKind::Minus, span);
            }
            (TokenKind::Plus, false, true) => {
                return self.advance_pointer(right, left, false, span);
            }
            _ => {}
        }
        let of_integer = comparison(operator.kind).map(|_| Warning::PointerIntegerCompare);
        let Some(ty) = self.common_pointer(left, right, of_integer, span)? else {
            return self.fail_operands(operator, left, right);
        };
        let operands = [left, right].map(|operand| self.convert(operand, ty));
        if let Some((compare, is_swapped)) = comparison(operator.kind) {
            let truth = self.compare(CScalar::Ulong.compare(compare), is_swapped, operands, span);
            return Ok(self.convert(truth, CType::INT));
        }
        if operator.kind != TokenKind::Minus || !self.ty(left).is_pointer() {
            return self.fail_operands(operator, left, right);
        }
        let addresses = operands.map(|operand| self.convert(operand, CType::LONG));
        let size = self.stride(left, span)?;
        let (op, by) = if size.is_power_of_two() {
            (Binary::SShr, size.ilog2().into())
        } else {
            (Binary::SDiv, size)
        };
        let operands = [
            self.apply(wrapping(Binary::Sub), &addresses, CType::LONG, span),
            self.constant(by, CType::LONG, span),
        ];
        Ok(self.apply(wrapping(op), &operands, CType::LONG, span))
    }

    fn stride(&mut self, pointer: ExprId, span: SourceSpan) -> Result<u64> {
        match self.program.types.pointee(self.ty(pointer)) {
            Some(pointee) if pointee.ty != CType::Void => self.size_of(pointee.ty, span),
            _ => Ok(1),
        }
    }

    pub fn advance_pointer(
        &mut self,
        pointer: ExprId,
        count: ExprId,
        is_backwards: bool,
        span: SourceSpan,
    ) -> Result<ExprId> {
        let size = self.stride(pointer, span)? as i64;
        let bytes = self.byte_offset(count, if is_backwards { -size } else { size })?;
        Ok(self.offset(pointer, bytes, self.ty(pointer), span))
    }

    pub fn offset(
        &mut self,
        pointer: ExprId,
        bytes: ExprId,
        ty: CType,
        span: SourceSpan,
    ) -> ExprId {
        self.apply(Operation::Offset, &[pointer, bytes], ty, span)
    }

    /// Builds the byte offset of `count` elements of `size` bytes.
    pub(super) fn byte_offset(&mut self, count: ExprId, size: i64) -> Result<ExprId> {
        let span = self.span(count);
        if !self.ty(count).is_integer() {
            return self.fail_with_type(
                span,
                "an index must be an integer, not {}",
                self.ty(count),
            );
        }
        let operands =
            [self.convert(count, CType::LONG), self.constant(size as u64, CType::LONG, span)];
        let scale = Operation::Binary { op: Binary::Mul, no_wrap: true };
        Ok(if size == 1 { operands[0] } else { self.apply(scale, &operands, CType::LONG, span) })
    }
}
