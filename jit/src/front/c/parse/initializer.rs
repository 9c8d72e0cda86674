//! Parses initializers, with designators and brace elision.

use super::{CParser, NestingKind};
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, ExprKind, Initializer};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::TokenKind;
use crate::front::c::types::{CType, QualifiedType};
use crate::front::c::warning::Warning;
use crate::ir::Space;

/// How many values the range designators of a program may add.
pub(super) const MAX_REPEATS: u64 = 1 << 24;

/// The object that is being initialised, or a member or element of it.
#[derive(Clone, Copy)]
pub(super) struct Subobject {
    pub ty: CType,
    pub offset: u64,
}

/// An aggregate that is being filled, and the index of its next member or element.
pub(super) struct OpenAggregate {
    pub object: Subobject,
    pub next: u64,
}

#[derive(Default)]
pub(super) struct InitializerState {
    pub initializer: Initializer,
    /// Whether the values are evaluated at compile time.
    pub is_static: bool,
    /// Whether there was a range designator, which needs the earlier values to stay in `parts`.
    has_runs: bool,
    /// Whether excess elements have been warned about.
    has_excess: bool,
    /// The end offset of the furthest value so far.
    end: u64,
    /// The number of bytes that the values cover, if none overlaps another.
    covered: u64,
}

impl CParser<'_> {
    /// Parses an initializer. Also returns the type, in which an unsized array now has its length.
    pub(super) fn initializer(
        &mut self,
        ty: QualifiedType,
        span: SourceSpan,
    ) -> Result<(Initializer, QualifiedType)> {
        let unsized_element =
            self.program.types.array(ty.ty).filter(|(_, length)| length.is_none());
        if unsized_element.is_none() {
            self.size_of(ty.ty, span)?;
        }
        let is_static =
            self.bodies.is_empty() || matches!(ty.space, Some(Space::Constant | Space::Global));
        let object = Subobject { ty: ty.ty, offset: 0 };
        let mut progress = InitializerState { is_static, ..InitializerState::default() };
        let length = if self.is(TokenKind::OpenBrace) {
            self.initializer_list(object, &mut progress)?
        } else if self.takes_string(ty.ty) {
            self.string_initializer(object, &mut progress)?
        } else if matches!(ty.ty, CType::Array(_)) {
            return Err(self.expected("`{`, to initialize an array"));
        } else {
            let value = self.rvalue(Self::assignment)?;
            self.add_value(object, value, &mut progress)?;
            1
        };
        let ty = match unsized_element {
            Some((element, _)) => {
                QualifiedType { ty: self.program.types.array_of(element, Some(length)).ty, ..ty }
            }
            None => ty,
        };
        self.check_limits(ty.ty, span)?;
        progress.initializer.has_gaps |= Some(progress.covered) != self.program.types.size(ty.ty);
        Ok((progress.initializer, ty))
    }

    fn add_value(
        &mut self,
        object: Subobject,
        value: ExprId,
        progress: &mut InitializerState,
    ) -> Result<()> {
        let value = self.coerce(value, object.ty)?;
        self.add_part(object.offset, value, progress);
        Ok(())
    }

    pub(super) fn add_part(&self, offset: u64, value: ExprId, progress: &mut InitializerState) {
        let size = self.program.types.size(self.ty(value)).unwrap_or(0);
        progress.initializer.parts.push((offset, value));
        progress.initializer.has_gaps |= offset < progress.end;
        progress.end = progress.end.max(offset + size);
        progress.covered = progress.covered.wrapping_add(size);
    }

    /// Zeroes an object again, if an earlier designator may have set a part of it.
    fn zero_again(&mut self, object: Subobject, progress: &mut InitializerState) {
        if object.offset < progress.end {
            let zeros = self.add_expr(ExprKind::Zeros, object.ty, self.peek().span());
            progress.initializer.parts.push((object.offset, zeros));
            progress.initializer.has_gaps = true;
        }
    }

    fn takes_string(&self, ty: CType) -> bool {
        let element = self.program.types.array(ty).map(|(element, _)| element.ty);
        if !matches!(element, Some(CType::Numbers(CScalar::Char | CScalar::Uchar, 1))) {
            return false;
        }
        // A macro may have put the string in parentheses.
        let is_wrapped = [0, 1, 2].map(|at| self.ahead(at).kind)
            == [TokenKind::OpenParen, TokenKind::String, TokenKind::CloseParen];
        (is_wrapped || self.is(TokenKind::String))
            && self.ahead(if is_wrapped { 3 } else { 1 }).kind != TokenKind::OpenBracket
    }

    /// Fills an array from a string, and returns the string's size.
    fn string_initializer(
        &mut self,
        object: Subobject,
        progress: &mut InitializerState,
    ) -> Result<u64> {
        let span = self.peek().span();
        let mut bytes = if self.is(TokenKind::String) {
            self.string_bytes()?
        } else {
            self.parenthesized(Self::string_bytes)?
        };
        bytes.push(0);
        if self.subobject(object, bytes.len().saturating_sub(2) as u64).is_none() {
            self.cx.warn(
                Warning::ExcessInitializers,
                span,
                "this string is longer than the array that it initializes",
            );
        }
        self.zero_again(object, progress);
        for (index, &byte) in bytes.iter().enumerate() {
            let Some(element) = self.subobject(object, index as u64) else { break };
            let value = self.constant(byte.into(), element.ty, span);
            self.add_value(element, value, progress)?;
        }
        Ok(bytes.len() as u64)
    }

    /// Returns the member or element of an aggregate at `index`.
    pub(super) fn subobject(
        &self,
        Subobject { ty, offset }: Subobject,
        index: u64,
    ) -> Option<Subobject> {
        let types = &self.program.types;
        let (ty, within) = match (ty, types.array(ty)) {
            (CType::Record(id), _) => {
                types[id].fields.get(index as usize).map(|field| (field.ty.ty, field.offset))?
            }
            (_, Some((element, length))) if index < length.unwrap_or(u64::MAX) => {
                (element.ty, types.size(element.ty)?.checked_mul(index)?)
            }
            _ => return None,
        };
        // A flexible array member has no room.
        if types.size(ty).is_none() || within >= 1 << 60 {
            return None;
        }
        Some(Subobject { ty, offset: offset + within })
    }

    /// Returns the next member or element of an aggregate, and advances past it.
    fn take_subobject(&self, level: &mut OpenAggregate) -> Option<Subobject> {
        let part = self.subobject(level.object, level.next)?;
        let is_union =
            matches!(level.object.ty, CType::Record(id) if self.program.types[id].is_union);
        level.next = if is_union { u64::MAX } else { level.next + 1 };
        Some(part)
    }

    /// Parses a list in braces, and returns how many of the object's members or elements it
    /// reaches.
    fn initializer_list(
        &mut self,
        object: Subobject,
        progress: &mut InitializerState,
    ) -> Result<u64> {
        self.enclosed(TokenKind::OpenBrace, NestingKind::Declarations, |this| {
            if !object.ty.is_aggregate() {
                this.scalar_list(object, progress)?;
                return Ok(1);
            }
            if this.takes_string(object.ty) {
                let length = this.string_initializer(object, progress)?;
                this.skip_rest_of_list(object.ty, progress)?;
                return Ok(length);
            }
            this.zero_again(object, progress);
            let mut levels = vec![OpenAggregate { object, next: 0 }];
            let mut length = 0;
            while !this.is(TokenKind::CloseBrace) {
                let ranges = this.designation(&mut levels)?;
                let first = progress.initializer.parts.len();
                progress.has_runs |= !ranges.is_empty();
                let before = this.tree_size();
                this.element(&mut levels, progress)?;
                this.fold_to_bytes(before, progress);
                for range in ranges.iter().rev() {
                    this.repeat_parts(range, first, &mut levels, progress)?;
                }
                length = length.max(levels[0].next);
                if !this.eat(TokenKind::Comma) {
                    break;
                }
            }
            Ok(length)
        })
    }

    /// Returns the number of expressions so far, and the number of nodes that may refer to one.
    fn tree_size(&self) -> (usize, usize) {
        (self.program.exprs.len(), self.program.stmts.len() + self.program.variables.len())
    }

    /// Replaces an element that folded to a constant with its bytes, and drops its tree nodes.
    fn fold_to_bytes(&mut self, (exprs, others): (usize, usize), progress: &mut InitializerState) {
        let Initializer { bytes, parts, .. } = &mut progress.initializer;
        if let [(offset, value)] = parts[..]
            && progress.is_static
            && !progress.has_runs
            && self.tree_size().1 == others
            // A block's captures may refer to the expression too.
            && self.bodies.len() < 2
            && let Some(bits) = self.program.constant_bits(value)
            && let Some(size) = self.program.types.size(self.ty(value))
            && offset + size <= self.data_room
        {
            let start = offset as usize;
            let size = size as usize;
            bytes.resize(bytes.len().max(start + size), 0);
            bytes[start..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            parts.clear();
            self.program.exprs.truncate(exprs);
        }
    }

    /// Parses the inside of braces around a scalar, a pointer or a vector.
    fn scalar_list(&mut self, object: Subobject, progress: &mut InitializerState) -> Result<()> {
        let span = self.peek().span();
        let mut values = Vec::new();
        if self.is(TokenKind::OpenBrace) {
            self.initializer_list(object, progress)?;
            return self.skip_rest_of_list(object.ty, progress);
        }
        if !object.ty.is_vector() && !self.is(TokenKind::CloseBrace) {
            let value = self.rvalue(Self::assignment)?;
            self.add_value(object, value, progress)?;
            return self.skip_rest_of_list(object.ty, progress);
        }
        while !self.is(TokenKind::CloseBrace) {
            values.push(self.rvalue(Self::assignment)?);
            if !self.eat(TokenKind::Comma) {
                break;
            }
        }
        let given: usize = values.iter().map(|&it| usize::from(self.ty(it).vector_lanes())).sum();
        for _ in given..object.ty.vector_lanes().into() {
            values.push(self.constant(0, CType::INT, span));
        }
        let value = if object.ty.is_vector() {
            self.vector_literal(object.ty, &values, span)?
        } else {
            values[0]
        };
        self.add_value(object, value, progress)
    }

    /// Skips any elements after the last that the object has room for.
    fn skip_rest_of_list(&mut self, ty: CType, progress: &mut InitializerState) -> Result<()> {
        while self.eat(TokenKind::Comma) {
            if self.is(TokenKind::CloseBrace) {
                break;
            }
            self.skip_excess(ty, progress)?;
        }
        Ok(())
    }

    /// Skips an excess element. As in clang, the element is never evaluated.
    fn skip_excess(&mut self, ty: CType, progress: &mut InitializerState) -> Result<()> {
        let span = self.peek().span();
        let types = &self.program.types;
        // Other compilers keep the extra values of flexible arrays and vectors, so dropping them
        // would be wrong.
        let last_field = if let CType::Record(id) = ty { types[id].fields.last() } else { None };
        let is_flexible = last_field.is_some_and(|last| types.size(last.ty.ty).is_none());
        if is_flexible || ty.is_vector() {
            return self.fail_with_type(span, "too many initializers for {}", ty);
        }
        if !progress.has_excess {
            progress.has_excess = true;
            let message =
                format!("too many initializers for `{}`; the rest are ignored", self.type_name(ty));
            self.cx.warn(Warning::ExcessInitializers, span, message);
        }
        if self.is(TokenKind::OpenBrace) {
            self.skip_group(TokenKind::OpenBrace, TokenKind::CloseBrace);
            return Ok(());
        }
        self.assignment().map(drop)
    }

    pub(super) fn descend(
        &mut self,
        levels: &mut Vec<OpenAggregate>,
        span: SourceSpan,
    ) -> Result<()> {
        let Some(object) = self.next_subobject(levels) else {
            return self.fail_with_type(
                span,
                "this designator lies outside {}",
                levels[0].object.ty,
            );
        };
        levels.push(OpenAggregate { object, next: 0 });
        Ok(())
    }

    fn next_subobject(&self, levels: &mut Vec<OpenAggregate>) -> Option<Subobject> {
        loop {
            let level = levels.last_mut().expect("the braces' own level stays");
            match self.take_subobject(level) {
                Some(part) => return Some(part),
                None if levels.len() > 1 => {
                    levels.pop();
                }
                None => return None,
            }
        }
    }

    fn element(
        &mut self,
        levels: &mut Vec<OpenAggregate>,
        progress: &mut InitializerState,
    ) -> Result<()> {
        let span = self.peek().span();
        let Some(mut object) = self.next_subobject(levels) else {
            return self.skip_excess(levels[0].object.ty, progress);
        };
        if self.is(TokenKind::OpenBrace) {
            return self.initializer_list(object, progress).map(drop);
        }
        // A value goes to the first subobject that can take it. A string is not parsed until it is
        // known whether that subobject is an array.
        let mut value = None;
        loop {
            if value.is_none() && self.takes_string(object.ty) {
                return self.string_initializer(object, progress).map(drop);
            }
            if value.is_none() && !(self.is(TokenKind::String) && object.ty.is_aggregate()) {
                value = Some(self.rvalue(Self::assignment)?);
            }
            if let Some(value) =
                value.filter(|&value| !object.ty.is_aggregate() || self.ty(value) == object.ty)
            {
                return self.add_value(object, value, progress);
            }
            let mut level = OpenAggregate { object, next: 0 };
            let Some(first) = self.take_subobject(&mut level) else {
                return self.fail_with_type(span, "{} has nothing to initialize", level.object.ty);
            };
            object = first;
            levels.push(level);
        }
    }
}
