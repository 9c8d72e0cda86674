//! Parses K&R-style definitions: `int add(a, b) int a, b; { ... }`.

use super::CParser;
use crate::front::c::context::Result;
use crate::front::c::token::{Keyword, TokenKind};
use crate::front::c::types::{CType, ParameterDecl, QualifiedType};
use crate::front::c::warning::Warning;
use crate::ir::Space;

impl CParser<'_> {
    /// Returns whether the current parenthesis holds plain names, followed by a body or by their
    /// declarations.
    pub(super) fn starts_old_style_definition(&mut self) -> bool {
        let mut at = 1;
        while self.ahead(at).kind == TokenKind::Identifier && !self.starts_type(self.ahead(at)) {
            let next = self.ahead(at + 2);
            match self.ahead(at + 1).kind {
                TokenKind::Comma => at += 2,
                TokenKind::CloseParen if next.kind != TokenKind::Keyword(Keyword::Attribute) => {
                    return self.bodies.is_empty()
                        && (next.kind == TokenKind::OpenBrace || self.starts_type(next));
                }
                _ => return false,
            }
        }
        false
    }

    /// Parses the names, and their declarations up to the body. An undeclared parameter is an
    /// `int`.
    pub(super) fn old_style_parameters(&mut self) -> Result<Vec<ParameterDecl>> {
        let span = self.peek().span();
        let mut params = Vec::new();
        while self.advance().kind != TokenKind::CloseParen {
            let name = self.advance();
            let ty = QualifiedType::from(CType::INT).in_space(Space::Private);
            params.push(ParameterDecl {
                name: name.symbol,
                span: name.span(),
                ty,
                spelling: None,
                is_restrict: false,
            });
        }
        self.cx.warn(
            Warning::OldStyleDefinition,
            self.span_from(span),
            "these parameters lack their types",
        );
        while !self.is(TokenKind::OpenBrace) {
            let start = self.at;
            let specifiers = self.specifiers()?;
            loop {
                let declared = self.parameter_declarator(&specifiers, start)?;
                match params.iter_mut().find(|param| param.name == declared.name) {
                    Some(param) => *param = declared,
                    None => {
                        return self
                            .fail(declared.span, "this is not one of the function's parameters");
                    }
                }
                if !self.eat(TokenKind::Comma) {
                    break;
                }
            }
            self.expect(TokenKind::Semicolon)?;
        }
        Ok(params)
    }
}
