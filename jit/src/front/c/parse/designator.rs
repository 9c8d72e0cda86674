//! Parses the designators of initializers: `.member`, `[index]` and `[first ... last]`.

use super::initializer::{InitializerState, MAX_REPEATS, OpenAggregate};
use super::{CParser, NestingKind};
use crate::front::c::ast::Expr;
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::TokenKind;
use crate::front::c::types::CType;
use crate::front::c::warning::Warning;

/// GNU C's `[first ... last]`. The first element is initialised as usual, and then copied to the
/// others.
pub(super) struct RangeDesignator {
    /// The index of the array among the open aggregates.
    level: usize,
    others: u64,
    stride: u64,
    span: SourceSpan,
}

impl CParser<'_> {
    /// Parses any designators, moves to the subobject that they name, and returns their ranges.
    pub(super) fn designation(
        &mut self,
        levels: &mut Vec<OpenAggregate>,
    ) -> Result<Vec<RangeDesignator>> {
        let mut is_first = true;
        let mut ranges = Vec::new();
        // GNU C once wrote `member: value` and `[index] value`.
        let has_colon = self.is(TokenKind::Identifier) && self.ahead(1).kind == TokenKind::Colon;
        let may_lack_assign = self.is(TokenKind::OpenBracket);
        while matches!(self.peek().kind, TokenKind::Dot | TokenKind::OpenBracket)
            || has_colon && is_first
        {
            let token = self.peek();
            if is_first {
                is_first = false;
                levels.truncate(1);
            } else {
                self.descend(levels, token.span())?;
            }
            let ty = levels[levels.len() - 1].object.ty;
            let path = if has_colon || self.eat(TokenKind::Dot) {
                self.member_path(ty)?.into_iter().map(|index| index as u64).collect()
            } else if matches!(ty, CType::Array(_)) {
                vec![self.enclosed(TokenKind::OpenBracket, NestingKind::Expressions, |this| {
                    this.indices(levels, &mut ranges)
                })?]
            } else {
                return self.fail_with_type(token.span(), "{} is not an array", ty);
            };
            for (step, index) in path.into_iter().enumerate() {
                if step > 0 {
                    self.descend(levels, token.span())?;
                }
                let level = levels.last_mut().expect("the braces' own level stays");
                level.next = index;
                if self.subobject(level.object, index).is_none() {
                    return self.fail_with_type(
                        self.span_from(token.span()),
                        "this designator lies outside {}",
                        ty,
                    );
                }
            }
        }
        if is_first {
            return Ok(ranges);
        }
        if self.eat(TokenKind::Assign) {
            return Ok(ranges);
        }
        if has_colon && self.is(TokenKind::Colon) {
            self.advance();
        } else if !may_lack_assign {
            return Err(self.expected("`=`"));
        }
        let message =
            "this designator is in an obsolete form; write `.member = value` or `[index] = value`";
        self.cx.warn(Warning::GnuDesignator, self.peek().span(), message);
        Ok(ranges)
    }

    /// Parses an index or a range of the innermost array, and returns the first index.
    fn indices(
        &mut self,
        levels: &[OpenAggregate],
        ranges: &mut Vec<RangeDesignator>,
    ) -> Result<u64> {
        let start = self.peek().span();
        let level = levels.len() - 1;
        let index = |this: &mut Self| Ok(this.integer_constant()?.try_into().unwrap_or(u64::MAX));
        let first = index(self)?;
        if self.eat(TokenKind::Ellipsis) {
            let last = index(self)?;
            let span = self.span_from(start);
            let array = levels[level].object;
            let Some(element) = self.subobject(array, first).and(self.subobject(array, last))
            else {
                return self.fail_with_type(span, "this designator lies outside {}", array.ty);
            };
            let Some(others) = last.checked_sub(first) else {
                return self.fail(span, "this range is empty");
            };
            ranges.push(RangeDesignator {
                level,
                others,
                stride: self.program.types.size(element.ty).unwrap_or(0),
                span,
            });
        }
        Ok(first)
    }

    /// Copies the values from index `first` on to the other elements of a range, and moves to its
    /// last element.
    pub(super) fn repeat_parts(
        &mut self,
        range: &RangeDesignator,
        first: usize,
        levels: &mut [OpenAggregate],
        progress: &mut InitializerState,
    ) -> Result<()> {
        let mut parts = progress.initializer.parts[first..].to_vec();
        let Some(room) =
            self.repeat_room.checked_sub(range.others.saturating_mul(parts.len().max(1) as u64))
        else {
            return self.fail(
                range.span,
                format!("range designators exceed the limit of {MAX_REPEATS} values"),
            );
        };
        self.repeat_room = room;
        // A value's side effects must happen only once.
        for ((_, original), (_, copy)) in
            progress.initializer.parts[first..].iter_mut().zip(&mut parts)
        {
            if self.program[*original].cost == Expr::HAS_EFFECTS && !progress.is_static {
                let (variable, held) = self.hold_in_temporary(*original);
                let again = self.variable_lvalue(variable, self.bodies.len(), range.span)?;
                *original = self.read(held)?;
                *copy = self.read(again)?;
            }
        }
        for step in 1..=range.others {
            for &(offset, value) in &parts {
                self.add_part(offset + step * range.stride, value, progress);
            }
        }
        levels[range.level].next += range.others;
        for level in &mut levels[range.level + 1..] {
            level.object.offset += range.others * range.stride;
        }
        Ok(())
    }
}
