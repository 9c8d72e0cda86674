//! Parses attributes, in the forms of GCC, of C++ and of CUDA.

use super::CudaParser;
use super::entity::ScopeId;
use super::skip::{is_opener, is_terminator};
use crate::front::c::context::Result;
use crate::front::c::source::{SourceSpan, lossy_text};
use crate::front::c::token::{Keyword, TokenKind};
use crate::ir::Inlining;

const MAX_ALIGN: i128 = 1 << 16;
/// The alignment of a bare `aligned`.
const DEFAULT_ALIGN: u32 = 16;

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub align: Option<u32>,
    pub is_packed: bool,
    pub is_restrict: bool,
    pub inlining: Option<Inlining>,
    /// The first number of `__launch_bounds__`.
    pub max_group_items: Option<u32>,
    /// The index of the message of `unavailable`, which makes any use an error.
    pub unavailable: Option<usize>,
}

impl CudaParser<'_> {
    /// Parses any attributes at the current position.
    pub(super) fn attributes(&mut self, into: &mut Attributes) -> Result<()> {
        loop {
            match self.peek().kind {
                TokenKind::Keyword(Keyword::Attribute) => {
                    self.advance();
                    self.parenthesized(|this| {
                        this.parenthesized(|this| this.attribute_list(into))
                    })?;
                }
                TokenKind::OpenBracket if self.ahead(1) == TokenKind::OpenBracket => {
                    self.enclosed(TokenKind::OpenBracket, |this| {
                        this.enclosed(TokenKind::OpenBracket, |this| this.attribute_list(into))
                    })?;
                }
                TokenKind::Keyword(Keyword::Alignas) => {
                    self.advance();
                    into.align = into.align.max(self.parenthesized(Self::alignment)?);
                }
                TokenKind::Keyword(Keyword::LaunchBounds) => {
                    self.advance();
                    into.max_group_items = self.parenthesized(Self::launch_bounds)?;
                }
                TokenKind::Keyword(Keyword::ForceInline) => {
                    self.advance();
                    into.inlining = Some(Inlining::Always);
                }
                TokenKind::Keyword(Keyword::NoInline) => {
                    self.advance();
                    into.inlining = Some(Inlining::Never);
                }
                TokenKind::Keyword(Keyword::Declspec) => _ = self.skip_attribute(),
                _ => return Ok(()),
            }
        }
    }

    fn attribute_list(&mut self, into: &mut Attributes) -> Result<()> {
        while !is_terminator(self.peek().kind) {
            if self.ahead(1) == TokenKind::ColonColon {
                self.c.at += 2;
            }
            if is_opener(self.peek().kind) {
                return Err(self.c.expected("an attribute"));
            }
            let token = self.advance();
            match self.name_text(token.symbol).trim_matches('_') {
                "aligned" if self.is(TokenKind::OpenParen) => {
                    into.align = into.align.max(self.parenthesized(Self::alignment)?);
                }
                "aligned" => into.align = into.align.max(Some(DEFAULT_ALIGN)),
                "packed" => into.is_packed = true,
                "always_inline" => into.inlining = Some(Inlining::Always),
                "noinline" => into.inlining = Some(Inlining::Never),
                "unavailable" => into.unavailable = Some(self.c.at + 1),
                // Ignoring these would change results.
                "address_space" | "alias" | "cleanup" | "ext_vector_type" | "mode"
                | "no_unique_address" | "vector_size" => {
                    return self.fail_at(token, "the attribute {} is not supported");
                }
                _ => {}
            }
            self.skip_group(TokenKind::OpenParen);
        }
        Ok(())
    }

    /// Parses an alignment, or a type whose alignment it is. Zero asks for none.
    fn alignment(&mut self) -> Result<Option<u32>> {
        let span = self.peek().span();
        if let Some(ty) = self.try_type_id()? {
            return self.align_of(ty, span).map(Some);
        }
        match self.integer_constant()? {
            0 => Ok(None),
            align @ 1..=MAX_ALIGN if align.count_ones() == 1 => Ok(Some(align as u32)),
            _ => self.fail(span, format!("an alignment must be a power of two, up to {MAX_ALIGN}")),
        }
    }

    fn launch_bounds(&mut self) -> Result<Option<u32>> {
        let items = self.integer_constant()?;
        while self.eat(TokenKind::Comma) {
            self.integer_constant()?;
        }
        Ok(u32::try_from(items).ok().filter(|&items| items > 0))
    }

    /// Reports a use of something whose declaration has `unavailable`, with its message at `at`.
    #[cold]
    pub(super) fn fail_unavailable<T>(
        &mut self,
        span: SourceSpan,
        name: &str,
        at: usize,
    ) -> Result<T> {
        let message = format!("`{name}` is not supported");
        let at = at.min(self.c.tokens.len() - 1);
        match self.quietly(|this| this.parse_at(at, ScopeId::GLOBAL, |this| this.c.string_bytes()))
        {
            Some(reason) => self.fail(span, format!("{message}: {}", lossy_text(&reason))),
            None => self.fail(span, message),
        }
    }
}
