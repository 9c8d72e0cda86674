//! Feature-test operators such as `__has_include(...)`, which expand to 0 or 1.

use super::Preprocessor;
use crate::front::opencl::context::Result;
use crate::front::opencl::source::readable;
use crate::front::opencl::token::{Kind, Token};
use crate::front::opencl::{parse, warning};

#[derive(Clone, Copy)]
pub enum Query {
    Attribute,
    Builtin,
    Feature,
    Identifier,
    Include,
    /// A test for an attribute syntax that OpenCL C lacks.
    OtherAttribute,
    Warning,
}

impl Query {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "__has_attribute" => Self::Attribute,
            "__has_builtin" => Self::Builtin,
            "__has_feature" | "__has_extension" => Self::Feature,
            "__is_identifier" => Self::Identifier,
            "__has_include" => Self::Include,
            "__has_c_attribute" | "__has_cpp_attribute" | "__has_declspec_attribute" => {
                Self::OtherAttribute
            }
            "__has_warning" => Self::Warning,
            _ => return None,
        })
    }
}

impl Preprocessor<'_> {
    /// Reads the argument after the opening parenthesis, and returns the number that replaces the
    /// whole test.
    pub(super) fn answer(&mut self, query: Query, at: Token) -> Result<Token> {
        let mut tokens = Vec::new();
        let mut depth = 0usize;
        loop {
            let token = self.next_unexpanded()?;
            match token.kind {
                Kind::CloseParen if depth > 0 => depth -= 1,
                Kind::CloseParen if !tokens.is_empty() => break,
                Kind::CloseParen | Kind::End => {
                    return Err(self
                        .cx
                        .fatal(at.span(), "expected an argument in parentheses after this"));
                }
                Kind::OpenParen => depth += 1,
                _ => {}
            }
            tokens.push(token);
        }
        let name = readable(self.spelling(tokens[0]));
        let holds = match query {
            Query::Attribute => parse::is_known_attribute(&name),
            Query::Builtin => parse::is_compiler_builtin(&name),
            Query::Feature if name == "blocks" => self.cx.options.is_version_2(),
            Query::Feature => matches!(
                &*name,
                "attribute_overloadable"
                    | "attribute_ext_vector_type"
                    | "c_alignas"
                    | "c_alignof"
                    | "c_generic_selections"
                    | "c_static_assert"
            ),
            Query::Identifier => {
                tokens[0].kind == Kind::Identifier
                    && self.cx.symbols.keyword(tokens[0].symbol).is_none()
            }
            Query::Include => {
                let (name, is_quoted) = self.computed_header_name(at, &tokens)?;
                self.find_header(&name, is_quoted, at.span())?.is_some()
            }
            Query::OtherAttribute => false,
            Query::Warning => warning::is_known(name.trim_matches('"')),
        };
        Ok(Token {
            kind: Kind::Number,
            symbol: self.cx.symbols.intern(if holds { b"1" } else { b"0" }),
            ..at
        })
    }
}
