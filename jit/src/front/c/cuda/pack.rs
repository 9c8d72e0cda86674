//! Expands parameter packs, by parsing the same tokens once for each element.

use std::ops::Range;

use super::CudaParser;
use super::entity::Entity;
use super::operand::Operand;
use super::skip::{is_opener, is_terminator};
use super::types::Type;
use crate::front::c::context::Result;
use crate::front::c::token::{Keyword, Token, TokenKind};

impl CudaParser<'_> {
    /// Returns the element that a pack stands for here, and any other entity as it is.
    pub(super) fn pack_element(&mut self, entity: Entity, name: Token) -> Result<Entity> {
        match (entity, self.context.pack_index) {
            (Entity::PlaceholderPack(element), _) => Ok((*element).clone()),
            (Entity::Pack(all), Some(index)) if index < all.len() => Ok(all[index].clone()),
            (Entity::Pack(_), Some(_)) => {
                self.fail_at(name, "the pack {} is shorter than another that is expanded with it")
            }
            (Entity::Pack(_), None) => {
                self.fail_at(name, "the pack {} must be expanded with `...`")
            }
            (other, _) => Ok(other),
        }
    }

    /// Returns the index of the `...` that ends the current item of a list, if one does.
    pub(super) fn ends_with_ellipsis(&mut self) -> Option<usize> {
        if !self.scope().has_packs {
            return None;
        }
        let end = self.end_of_item(self.c.at, self.context.in_angles);
        (end > self.c.at + 1 && self.kind_at(end - 1) == TokenKind::Ellipsis).then_some(end - 1)
    }

    /// Returns the index of the `...` of a function's parameter that is a pack, and the index
    /// after the parameter.
    pub(super) fn parameter_pack_ellipsis(&mut self) -> Option<(usize, usize)> {
        if !self.scope().has_packs {
            return None;
        }
        let end = self.end_of_item(self.c.at, false);
        let has_name = self.kind_at(end - 1) == TokenKind::Identifier;
        let ellipsis = end - 1 - usize::from(has_name);
        let is_pack = ellipsis > self.c.at && self.kind_at(ellipsis) == TokenKind::Ellipsis;
        is_pack.then_some((ellipsis, end))
    }

    /// Returns a pack that these tokens expand: not one whose own `...` is among them.
    pub(super) fn pack_among(&self, tokens: Range<usize>) -> Option<&Entity> {
        let end = tokens.end;
        tokens.rev().find_map(|at| {
            let is_expanded = at + 1 < end && self.kind_at(at + 1) == TokenKind::Ellipsis;
            let is_counted = at >= 3
                && self.kind_at(at - 3) == TokenKind::Keyword(Keyword::Sizeof)
                && self.kind_at(at - 2) == TokenKind::Ellipsis;
            if self.kind_at(at) != TokenKind::Identifier || is_expanded || is_counted {
                return None;
            }
            let (entity, _) = self.local_meaning(self.c.tokens[at].symbol)?;
            matches!(entity, Entity::Pack(_) | Entity::PlaceholderPack(_)).then_some(entity)
        })
    }

    /// Parses `pattern` once for each element of its packs, and leaves the position at its end. A
    /// pack of placeholders has one element.
    pub(super) fn expand<T>(
        &mut self,
        pattern: Range<usize>,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let length = match self.pack_among(pattern.clone()) {
            Some(Entity::Pack(elements)) => elements.len(),
            Some(_) => 1,
            None => return self.fail_at(self.c.tokens[pattern.end], "this {} expands no pack"),
        };
        let outer = self.context.pack_index;
        let element = |index: usize| {
            self.spend(pattern.len())?;
            self.c.at = pattern.start;
            self.context.pack_index = Some(index);
            let element = read(self)?;
            if self.c.at < pattern.end {
                return Err(self.c.expected("`...`"));
            }
            Ok(element)
        };
        let elements = (0..length).map(element).collect();
        self.context.pack_index = outer;
        self.c.at = pattern.end;
        elements
    }

    /// Parses one item of a list, or all that it expands to.
    pub(super) fn item_or_expansion<T>(
        &mut self,
        into: &mut Vec<T>,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<()> {
        match self.ends_with_ellipsis() {
            Some(ellipsis) => {
                into.extend(self.expand(self.c.at..ellipsis, read)?);
                self.advance();
            }
            None => into.push(read(self)?),
        }
        Ok(())
    }

    /// Parses the rest of `sizeof...(pack)`.
    pub(super) fn pack_length(&mut self) -> Result<u64> {
        let name = self.parenthesized(|this| this.expect(TokenKind::Identifier))?;
        match self.local_meaning(name.symbol) {
            Some((Entity::Pack(elements), _)) => Ok(elements.len() as u64),
            _ => self.fail_at(name, "{} is not a pack"),
        }
    }

    /// Returns the index of the `...` of a fold expression, if the current `(` starts one.
    pub(super) fn fold_ellipsis(&self) -> Option<usize> {
        if !self.scope().has_packs {
            return None;
        }
        let end = self.closer_of(self.c.at);
        let mut inside = std::iter::successors(Some(self.c.at + 1), |&at| Some(self.after(at)));
        let ellipsis = inside.find(|&at| at >= end || self.kind_at(at) == TokenKind::Ellipsis)?;
        let is_operator = |at: usize| {
            let kind = self.kind_at(at);
            kind.punctuation().is_some() && !is_opener(kind) && !is_terminator(kind)
        };
        if ellipsis >= end {
            return None;
        }
        // A `...` at the end of template arguments is followed by `>` or a comma, too.
        let is_fold = if ellipsis == self.c.at + 1 {
            is_operator(ellipsis + 1)
        } else {
            is_operator(ellipsis - 1)
                && (ellipsis + 1 == end || self.kind_at(ellipsis + 1) == self.kind_at(ellipsis - 1))
                && (self.kind_at(ellipsis - 1) != TokenKind::Greater || ellipsis + 1 == end)
        };
        is_fold.then_some(ellipsis)
    }

    /// Parses a fold expression such as `(values + ...)`, from its `(`.
    pub(super) fn fold_expression(&mut self, ellipsis: usize) -> Result<Operand> {
        let start = self.c.at + 1;
        let end = self.closer_of(self.c.at);
        let mut operator =
            self.c.tokens[if ellipsis == start { ellipsis + 1 } else { ellipsis - 1 }];
        let is_shift = |at: usize| self.c.tokens[at].has(Token::STARTS_SHIFT);
        let mut width = 1;
        if is_shift(if ellipsis == start { ellipsis + 1 } else { ellipsis - 2 }) {
            operator.kind = TokenKind::Shr;
            width = 2;
        }
        let left = start..ellipsis.saturating_sub(width).max(start);
        let right = (ellipsis + 1 + width).min(end)..end;
        let starts_with_pack = self.pack_among(left.clone()).is_some();
        let operands = self.parenthesized(|this| {
            let mut operands = Vec::new();
            for (side, is_pack) in [(left, starts_with_pack), (right, !starts_with_pack)] {
                this.c.at = side.start;
                let is_lazy = matches!(operator.kind, TokenKind::AmpAmp | TokenKind::PipePipe);
                let read = |this: &mut Self| this.maybe_skipped(is_lazy, Self::unary);
                if is_pack {
                    operands.extend(this.expand(side, read)?);
                } else if !side.is_empty() {
                    operands.push(read(this)?);
                }
            }
            this.c.at = end;
            Ok(operands)
        })?;
        self.fold(operator, operands, starts_with_pack)
    }

    fn fold(
        &mut self,
        operator: Token,
        mut operands: Vec<Operand>,
        from_right: bool,
    ) -> Result<Operand> {
        let span = operator.span();
        if !from_right {
            operands.reverse();
        }
        let Some(mut result) = operands.pop() else {
            return match operator.kind {
                TokenKind::AmpAmp => Ok(self.constant(1, Type::BOOL, span)),
                TokenKind::PipePipe => Ok(self.constant(0, Type::BOOL, span)),
                TokenKind::Comma => Ok(self.nothing(span)),
                _ => self.fail_at(operator, "an empty pack cannot be folded with {}"),
            };
        };
        while let Some(next) = operands.pop() {
            let [left, right] = if from_right { [next, result] } else { [result, next] };
            result = self.binary(operator, left, right)?;
        }
        Ok(result)
    }
}
