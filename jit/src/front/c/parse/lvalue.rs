//! Lvalues: reading and assigning them, taking their addresses, and selecting their members,
//! elements and lanes.

use super::CParser;
use crate::front::c::ast::{Expr, ExprId, ExprKind, Operation};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::types::{CType, QualifiedType};
use crate::ir::Binary;

/// Returns the greatest power of two that divides `bytes`, up to 2^30.
pub fn alignment_of(bytes: u64) -> u32 {
    1 << bytes.trailing_zeros().min(30)
}

impl CParser<'_> {
    /// Converts an expression to an rvalue. An array decays to a pointer to its first element.
    pub fn read(&mut self, expr: ExprId) -> Result<ExprId> {
        let Expr { ty, span, .. } = self.program[expr];
        if !self.program[expr].is_lvalue() {
            return Ok(expr);
        }
        if let Some((element, _)) = self.program.types.array(ty.ty) {
            return Ok(self.address(expr, ty.qualify_part(element), span));
        }
        match self.program[expr].kind {
            ExprKind::Variable(id) if let Some(bits) = self.program[id].constant => {
                Ok(self.wide_constant(bits, ty.ty, span))
            }
            ExprKind::Deref(pointer) if ty.ty == CType::Void => {
                Ok(self.add_expr(ExprKind::Convert(pointer), CType::Void, span))
            }
            _ => {
                self.size_of_variable(ty.ty, span)?;
                Ok(self.add_expr(ExprKind::Read(expr), ty.ty, span))
            }
        }
    }

    /// Returns the outermost object that an lvalue is a part of.
    fn root(&self, mut lvalue: ExprId) -> &ExprKind {
        while let ExprKind::Part { whole, .. } | ExprKind::Swizzle(whole, _) =
            self.program[lvalue].kind
        {
            lvalue = whole;
        }
        &self.program[lvalue].kind
    }

    fn keep_in_memory(&mut self, lvalue: ExprId) {
        if let ExprKind::Variable(id) | ExprKind::Temporary(id) = *self.root(lvalue) {
            self.program[id].is_mutable = true;
        }
    }

    pub fn address(&mut self, lvalue: ExprId, pointee: QualifiedType, span: SourceSpan) -> ExprId {
        self.keep_in_memory(lvalue);
        // The pointer's type keeps a reduced alignment, but not a variable's increased one.
        let natural = self.program.types.align(pointee.ty);
        let ty = self.pointer_to(QualifiedType {
            align: pointee.align.filter(|power| 1 << power < natural),
            ..pointee
        });
        self.add_expr(ExprKind::Address(lvalue), ty, span)
    }

    pub(super) fn address_of(&mut self, lvalue: ExprId, span: SourceSpan) -> Result<ExprId> {
        match self.program[lvalue].kind {
            _ if !self.program[lvalue].is_lvalue() => {
                self.fail(span, "this value has no address; store it in a variable first")
            }
            ExprKind::Swizzle(..) => self.fail(span, "the lanes of a vector have no address"),
            ExprKind::Captured(_, name) => {
                let message = format!(
                    "the block captures a copy of `{}`, which has no address",
                    self.cx.name(name)
                );
                Err(self.cx.error_with_help(
                    span,
                    message,
                    "copy the capture to a variable of the block, and take that one's address",
                ))
            }
            _ if self.program.types.block(self.ty(lvalue)).is_some() => {
                self.fail(span, "a block has no address")
            }
            _ => Ok(self.address(lvalue, self.program[lvalue].ty, span)),
        }
    }

    pub(super) fn deref(&mut self, pointer: ExprId, span: SourceSpan) -> Result<ExprId> {
        match self.program.types.pointee(self.ty(pointer)) {
            Some(pointee) => Ok(self.add_expr(ExprKind::Deref(pointer), pointee, span)),
            None => self.fail_with_type(span, "expected a pointer, found {}", self.ty(pointer)),
        }
    }

    /// Returns the expression as an addressable lvalue, using a temporary if needed.
    fn materialize(&mut self, expr: ExprId) -> ExprId {
        match self.program[expr].kind {
            _ if !self.program[expr].is_lvalue() => self.hold_in_temporary(expr).1,
            ExprKind::Swizzle(..) => {
                let value = self.add_expr(ExprKind::Read(expr), self.ty(expr), self.span(expr));
                self.hold_in_temporary(value).1
            }
            _ => expr,
        }
    }

    pub fn index(&mut self, base: ExprId, index: ExprId, span: SourceSpan) -> Result<ExprId> {
        let element = match (self.ty(base), self.program.types.array(self.ty(base))) {
            (CType::Numbers(element, lanes @ 2..), _) => match self.program.constant_bits(index) {
                Some(lane) if self.ty(index).is_integer() && lane < lanes.into() => {
                    return Ok(self.swizzle(base, &[lane as u8], span));
                }
                _ => CType::scalar(element).into(),
            },
            (_, Some((element, _))) => element,
            _ => {
                let base = self.read(base)?;
                let (pointer, index) =
                    if self.ty(index).is_pointer() { (index, base) } else { (base, index) };
                if !self.ty(pointer).is_pointer() {
                    return self.fail_with_type(span, "{} cannot be indexed", self.ty(pointer));
                }
                let pointer = self.advance_pointer(pointer, index, false, span)?;
                return self.deref(pointer, span);
            }
        };
        let whole = self.materialize(base);
        let size = self.size_of(element.ty, span)?;
        if self.ty(whole).is_vector() {
            self.keep_in_memory(whole);
        }
        let bytes = self.byte_offset(index, size as i64)?;
        Ok(self.add_expr(
            ExprKind::Part { whole, bytes, align: alignment_of(size) },
            self.program[whole].ty.qualify_part(element),
            span,
        ))
    }

    /// Parses the name of a member of `ty`, and returns the field indices that lead to it.
    pub(super) fn member_path(&mut self, ty: CType) -> Result<Vec<usize>> {
        let name = self.expect(TokenKind::Identifier)?;
        let message = match ty {
            CType::Record(id)
                if let Some(path) = self.program.types.member_path(id, name.symbol) =>
            {
                return Ok(path);
            }
            CType::Record(id) if self.program.types[id].size.is_none() => {
                "is not defined, so it has no member {}"
            }
            CType::Pointer(_) => "is a pointer; reach {} with `->`",
            _ => "has no member {}",
        };
        self.fail_at(name, &format!("`{}` {message}", self.type_name(ty)))
    }

    /// Parses the member or swizzle after a `.`.
    pub(super) fn member(&mut self, whole: ExprId) -> Result<ExprId> {
        if self.ty(whole).is_vector() {
            let name = self.expect(TokenKind::Identifier)?;
            return match parse_swizzle(
                self.cx.symbols.text(name.symbol),
                self.ty(whole).lanes() as u8,
            ) {
                Some(lanes) => Ok(self.swizzle(whole, &lanes, self.span_from(self.span(whole)))),
                None => self.fail_at(
                    name,
                    &format!("`{}` has no lanes {{}}", self.type_name(self.ty(whole))),
                ),
            };
        }
        let path = self.member_path(self.ty(whole))?;
        let span = self.span_from(self.span(whole));
        let whole = self.materialize(whole);
        let mut ty = self.program[whole].ty;
        let mut offset = 0;
        for index in path {
            let CType::Record(id) = ty.ty else { unreachable!("a path leads through records") };
            let field = self.program.types[id].fields[index];
            ty = ty.qualify_part(field.ty);
            offset += field.offset;
        }
        let bytes = self.constant(offset, CType::LONG, span);
        Ok(self.add_expr(ExprKind::Part { whole, bytes, align: alignment_of(offset) }, ty, span))
    }

    fn swizzle(&mut self, vector: ExprId, lanes: &[u8], span: SourceSpan) -> ExprId {
        let (whole, inner) = match self.program[vector].kind {
            ExprKind::Swizzle(whole, inner) => (whole, inner),
            _ => (vector, std::array::from_fn(|lane| lane as u8)),
        };
        let picks = std::array::from_fn(|index| {
            lanes.get(index).map_or(u8::MAX, |&lane| inner[usize::from(lane)])
        });
        let ty = self.program[vector].ty;
        let (element, _) = ty.ty.numbers().expect("it is a vector");
        self.add_expr(
            ExprKind::Swizzle(whole, picks),
            QualifiedType { ty: CType::Numbers(element, lanes.len() as u8), align: None, ..ty },
            span,
        )
    }

    fn check_writable(&mut self, lvalue: ExprId) -> Result<()> {
        let Expr { ty, span, .. } = self.program[lvalue];
        let repeats =
            |picks: &[u8]| (1..picks.len()).any(|index| picks[..index].contains(&picks[index]));
        match (&self.program[lvalue].kind, self.root(lvalue)) {
            _ if ty.space.is_none() => {
                self.fail(span, "this is not an lvalue, so it cannot be assigned to")
            }
            (_, &ExprKind::Captured(_, name)) => {
                let message = format!(
                    "the block captures a copy of `{}`, which cannot be written",
                    self.cx.name(name)
                );
                Err(self.cx.error_with_help(
                    span,
                    message,
                    "return the value, or capture a pointer to the variable",
                ))
            }
            _ if ty.is_read_only() => {
                self.fail_with_type(span, "this is read-only: its type is {}", ty)
            }
            _ if matches!(ty.ty, CType::Array(_)) => {
                self.fail(span, "an array cannot be assigned to; assign its elements")
            }
            (ExprKind::Swizzle(_, picks), _) if repeats(&picks[..ty.ty.lanes()]) => {
                self.fail(span, "this assigns to one lane twice")
            }
            _ => {
                self.size_of(ty.ty, span)?;
                self.keep_in_memory(lvalue);
                Ok(())
            }
        }
    }

    pub(super) fn assign(
        &mut self,
        lvalue: ExprId,
        value: ExprId,
        span: SourceSpan,
    ) -> Result<ExprId> {
        self.check_writable(lvalue)?;
        let value = self.coerce(value, self.ty(lvalue))?;
        Ok(self.add_expr(ExprKind::Assign { lvalue, value }, self.ty(lvalue), span))
    }

    /// Builds a compound assignment. As in clang, the operand's side effects happen before the
    /// lvalue is read.
    pub fn compound_assign(
        &mut self,
        lvalue: ExprId,
        operator: Token,
        operand: ExprId,
        gives_previous: bool,
    ) -> Result<ExprId> {
        self.check_writable(lvalue)?;
        let ty = self.ty(lvalue);
        let span = operator.span();
        let mut first = Vec::new();
        let mut early = |this: &mut Self, value| {
            let [evaluation, again] = this.evaluated_once(value)?;
            first.push(evaluation);
            Ok(again)
        };
        let operand = match self.program[operand].kind {
            _ if self.program[operand].cost != Expr::HAS_EFFECTS
                || self.ty(operand).lanes() == 0 =>
            {
                operand
            }
            // Keep a product as a product, so that it can be contracted.
            ExprKind::Apply(product @ Operation::Binary { op: Binary::FMul, .. }, [a, b, _]) => {
                let factors = [early(self, a)?, early(self, b)?];
                self.apply(product, &factors, self.ty(operand), span)
            }
            _ => early(self, operand)?,
        };
        let previous = self.add_expr(ExprKind::Previous, ty, span);
        let value =
            self.binary(operator, previous, operand).and_then(|value| self.coerce(value, ty))?;
        let update = self.add_expr(ExprKind::Update { lvalue, value, gives_previous }, ty, span);
        Ok(first
            .into_iter()
            .rfold(update, |rest, first| self.add_expr(ExprKind::Comma([first, rest]), ty, span)))
    }

    /// Builds `++` or `--`.
    pub(super) fn increment(
        &mut self,
        lvalue: ExprId,
        operator: Token,
        gives_previous: bool,
    ) -> Result<ExprId> {
        let kind =
            if operator.kind == TokenKind::PlusPlus { TokenKind::Plus } else { TokenKind::Minus };
        let one = self.constant(1, CType::INT, operator.span());
        self.compound_assign(lvalue, Token { kind, ..operator }, one, gives_previous)
    }
}

/// Returns the lanes that a swizzle such as `xy`, `s07` or `odd` selects from a vector of `count`
/// lanes.
fn parse_swizzle(name: &[u8], count: u8) -> Option<Vec<u8>> {
    let half = count.div_ceil(2);
    let letters = |alphabet: &[u8], name: &[u8]| -> Option<Vec<u8>> {
        name.iter()
            .map(|letter| alphabet.iter().position(|known| known == letter).map(|lane| lane as u8))
            .collect()
    };
    let lanes = match name {
        b"lo" => return Some((0..half).collect()),
        b"hi" => return Some((half..2 * half).collect()),
        b"even" => return Some((0..2 * half).step_by(2).collect()),
        b"odd" => return Some((1..2 * half).step_by(2).collect()),
        [b's' | b'S', digits @ ..] => letters(b"0123456789abcdef", &digits.to_ascii_lowercase())?,
        _ => letters(b"xyzw", name).or_else(|| letters(b"rgba", name))?,
    };
    (matches!(lanes.len(), 1..=4 | 8 | 16) && lanes.iter().all(|&lane| lane < count))
        .then_some(lanes)
}
