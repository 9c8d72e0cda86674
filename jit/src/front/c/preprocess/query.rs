//! Feature-test operators such as `__has_include(...)`, which expand to 0 or 1.

use super::{Preprocessor, system_headers};
use crate::front::c::context::Result;
use crate::front::c::source::lossy_text;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::{parse, warning};

#[derive(Clone, Copy)]
pub enum FeatureTest {
    Attribute,
    Builtin,
    CppAttribute,
    Feature,
    Identifier,
    Include,
    /// A test for an attribute syntax that neither dialect has.
    OtherAttribute,
    Warning,
}

impl FeatureTest {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "__has_attribute" => Self::Attribute,
            "__has_builtin" => Self::Builtin,
            "__has_feature" | "__has_extension" => Self::Feature,
            "__is_identifier" => Self::Identifier,
            "__has_include" => Self::Include,
            "__has_cpp_attribute" => Self::CppAttribute,
            "__has_c_attribute" | "__has_declspec_attribute" => Self::OtherAttribute,
            "__has_warning" => Self::Warning,
            _ => return None,
        })
    }
}

impl Preprocessor<'_> {
    /// Reads the argument after the opening parenthesis, and returns the number that replaces the
    /// whole test.
    pub(super) fn evaluate_feature_test(&mut self, query: FeatureTest, at: Token) -> Result<Token> {
        let mut tokens = Vec::new();
        let mut depth = 0usize;
        loop {
            let token = self.next_unexpanded()?;
            match token.kind {
                TokenKind::CloseParen if depth > 0 => depth -= 1,
                TokenKind::CloseParen if !tokens.is_empty() => break,
                TokenKind::CloseParen | TokenKind::End => {
                    return Err(self
                        .cx
                        .fatal(at.span(), "expected an argument in parentheses after this"));
                }
                TokenKind::OpenParen => depth += 1,
                _ => {}
            }
            tokens.push(token);
        }
        let name = lossy_text(self.spelling(tokens[0]));
        let is_cuda = self.cx.options.is_cuda();
        let holds = match query {
            FeatureTest::Attribute => parse::is_known_attribute(&name),
            FeatureTest::Builtin => parse::is_compiler_builtin(&name),
            FeatureTest::Feature if is_cuda => false,
            FeatureTest::Feature if name == "blocks" => self.cx.options.is_version_2(),
            FeatureTest::Feature => matches!(
                &*name,
                "attribute_overloadable"
                    | "attribute_ext_vector_type"
                    | "c_alignas"
                    | "c_alignof"
                    | "c_generic_selections"
                    | "c_static_assert"
            ),
            FeatureTest::Identifier => {
                tokens[0].kind == TokenKind::Identifier
                    && self.cx.symbols.keyword(tokens[0].symbol).is_none()
            }
            FeatureTest::Include => {
                let (name, is_quoted) = self.computed_header_name(at, &tokens)?;
                is_cuda && system_headers::is_built_in(&name)
                    || self.find_header(&name, is_quoted, at.span())?.is_some()
            }
            FeatureTest::CppAttribute => {
                let known = ["deprecated", "fallthrough", "maybe_unused", "nodiscard", "noreturn"];
                is_cuda && known.contains(&&*name)
            }
            FeatureTest::OtherAttribute => false,
            FeatureTest::Warning => warning::is_known(name.trim_matches('"')),
        };
        Ok(Token {
            kind: TokenKind::Number,
            symbol: self.cx.symbols.intern(if holds { b"1" } else { b"0" }),
            ..at
        })
    }
}
