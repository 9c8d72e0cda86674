//! Parses `__attribute__((...))`.

use petrary_target::SubGroups;

use super::CParser;
use crate::front::c::context::Result;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::warning::Warning;
use crate::ir::{Inlining, Unrolling};

const MAX_ALIGN: u64 = 1 << 16;
/// The alignment of a bare `aligned`, which is that of the largest vector.
const DEFAULT_ALIGN: u32 = 128;

const ACTED_ON: &[&str] = &[
    "aligned",
    "always_inline",
    "ext_vector_type",
    "intel_reqd_sub_group_size",
    "noinline",
    "opencl_unroll_hint",
    "overloadable",
    "packed",
    "reqd_work_group_size",
];

/// Attributes that are ignored, since no result depends on them.
const IGNORED: &[&str] = &[
    "align_value",
    "alloc_align",
    "alloc_size",
    "amdgpu_flat_work_group_size",
    "amdgpu_num_sgpr",
    "amdgpu_num_vgpr",
    "amdgpu_waves_per_eu",
    "annotate",
    "artificial",
    "assume_aligned",
    "cold",
    "const",
    "convergent",
    "deprecated",
    "fallthrough",
    "flatten",
    "format",
    "format_arg",
    "gnu_inline",
    "hot",
    "internal_linkage",
    "leaf",
    "malloc",
    "may_alias",
    "maybe_unused",
    "minsize",
    "no_builtin",
    "no_sanitize",
    "nodebug",
    "noduplicate",
    "noescape",
    "nomerge",
    "nonnull",
    "noreturn",
    "nosvm",
    "nothrow",
    "optnone",
    "pure",
    "returns_nonnull",
    "section",
    "target",
    "unused",
    "used",
    "vec_type_hint",
    "visibility",
    "warn_unused_result",
    "warning",
    "weak",
    "work_group_size_hint",
];

/// The ignored attributes that the host can still query.
const HINTS: [&str; 2] = ["work_group_size_hint", "vec_type_hint"];

/// Attributes that are errors, since ignoring them would change results.
const REFUSED: &[&str] = &["address_space", "alias", "cleanup", "mode", "vector_size"];

#[derive(Clone, Copy, Default)]
pub struct Attributes {
    pub align: Option<u32>,
    pub is_packed: bool,
    pub is_overloadable: bool,
    pub inlining: Option<Inlining>,
    pub group_size: Option<[u32; 3]>,
    pub sub_group_size: Option<u32>,
    pub unrolling: Unrolling,
    pub vector_lanes: Option<u8>,
    /// The range of token indices of each of [`HINTS`], if it is present.
    pub hints: [Option<[u32; 2]>; 2],
}

fn strip_underscores(name: &str) -> &str {
    name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).unwrap_or(name)
}

pub fn is_known_attribute(name: &str) -> bool {
    ACTED_ON.contains(&strip_underscores(name)) || IGNORED.contains(&strip_underscores(name))
}

impl CParser<'_> {
    /// Parses any attributes at the current position.
    pub(super) fn attributes(&mut self, into: &mut Attributes) -> Result<()> {
        while self.eat_keyword(Keyword::Attribute) {
            self.expect(TokenKind::OpenParen)?;
            self.parenthesized(|this| {
                loop {
                    if matches!(this.peek().kind, TokenKind::Identifier | TokenKind::Keyword(_)) {
                        this.attribute(into)?;
                    }
                    if !this.eat(TokenKind::Comma) {
                        return Ok(());
                    }
                }
            })?;
            self.expect(TokenKind::CloseParen)?;
        }
        Ok(())
    }

    fn attribute(&mut self, into: &mut Attributes) -> Result<()> {
        let token = self.advance();
        let name = self.cx.name(token.symbol).into_owned();
        match strip_underscores(&name) {
            "aligned" => {
                let align = if self.is(TokenKind::OpenParen) {
                    self.parenthesized(Self::alignment)?
                } else {
                    DEFAULT_ALIGN
                };
                into.align = into.align.max(Some(align));
            }
            "packed" => into.is_packed = true,
            "overloadable" => into.is_overloadable = true,
            "always_inline" => into.inlining = Some(Inlining::Always),
            "noinline" => into.inlining = Some(Inlining::Never),
            "opencl_unroll_hint" if self.is(TokenKind::OpenParen) => {
                into.unrolling = Unrolling::by(self.parenthesized(Self::integer_constant)? as u64)
            }
            "opencl_unroll_hint" => into.unrolling = Unrolling::Fully,
            "reqd_work_group_size" => {
                into.group_size = Some(self.parenthesized(|this| this.group_size(token))?)
            }
            "intel_reqd_sub_group_size" => {
                let size = u32::try_from(self.parenthesized(Self::integer_constant)?).unwrap_or(0);
                if !SubGroups::REQUIRED_SIZES.contains(&size) {
                    return self.fail_at(token, "{} takes a size of 1, 4, 8, 16 or 32");
                }
                into.sub_group_size = Some(size);
            }
            "ext_vector_type" => match self.parenthesized(Self::integer_constant)? {
                lanes @ (2 | 3 | 4 | 8 | 16) => into.vector_lanes = Some(lanes as u8),
                _ => return self.fail(token.span(), "a vector has 2, 3, 4, 8 or 16 lanes"),
            },
            "endian" if self.cx.symbols.text(self.ahead(1).symbol) == b"big" => {
                return self.fail(token.span(), "memory is little-endian");
            }
            name if REFUSED.contains(&name) => {
                return self.fail_at(token, "the attribute {} is not supported");
            }
            name => {
                if !IGNORED.contains(&name) && name != "endian" {
                    self.cx.warn(
                        Warning::UnknownAttribute,
                        token.span(),
                        format!("unknown attribute `{name}` is ignored"),
                    );
                }
                let start = self.at as u32 - 1;
                self.skip_arguments();
                if let Some(index) = HINTS.iter().position(|&hint| hint == name) {
                    into.hints[index] = Some([start, self.at as u32]);
                }
            }
        }
        Ok(())
    }

    pub(super) fn alignment(&mut self) -> Result<u32> {
        let start = self.peek().span();
        match u64::try_from(self.integer_constant()?) {
            Ok(align @ ..=MAX_ALIGN) if align.is_power_of_two() => Ok(align as u32),
            _ => self.fail(
                self.span_from(start),
                format!("an alignment must be a power of two, up to {MAX_ALIGN}"),
            ),
        }
    }

    fn group_size(&mut self, attribute: Token) -> Result<[u32; 3]> {
        let mut sizes = [0; 3];
        for (index, size) in sizes.iter_mut().enumerate() {
            if index > 0 {
                self.expect(TokenKind::Comma)?;
            }
            *size = u32::try_from(self.integer_constant()?).unwrap_or(0);
        }
        if sizes.contains(&0) {
            return self.fail_at(attribute, "{} takes three positive sizes");
        }
        Ok(sizes)
    }

    /// Skips a parenthesised group, if one starts at the current position.
    pub(super) fn skip_arguments(&mut self) {
        self.skip_group(TokenKind::OpenParen, TokenKind::CloseParen);
    }

    pub(super) fn skip_group(&mut self, open: TokenKind, close: TokenKind) {
        let mut depth = usize::from(self.eat(open));
        while depth > 0 {
            match self.advance().kind {
                kind if kind == open => depth += 1,
                kind if kind == close || kind == TokenKind::End => depth -= 1,
                _ => {}
            }
        }
    }
}
