//! Parses K&R-style definitions: `int add(a, b) int a, b; { ... }`.

use super::Parser;
use crate::front::opencl::context::Result;
use crate::front::opencl::token::{Keyword, Kind};
use crate::front::opencl::types::{Parameter, Qualified, Ty};
use crate::front::opencl::warning::Warning;
use crate::ir::Space;

impl Parser<'_> {
    /// Returns whether the current parenthesis holds plain names, followed by a body or by their
    /// declarations.
    pub(super) fn starts_old_style_definition(&mut self) -> bool {
        let mut at = 1;
        while self.ahead(at).kind == Kind::Identifier && !self.starts_type(self.ahead(at)) {
            let next = self.ahead(at + 2);
            match self.ahead(at + 1).kind {
                Kind::Comma => at += 2,
                Kind::CloseParen if next.kind != Kind::Keyword(Keyword::Attribute) => {
                    return self.bodies.is_empty()
                        && (next.kind == Kind::OpenBrace || self.starts_type(next));
                }
                _ => return false,
            }
        }
        false
    }

    /// Parses the names, and their declarations up to the body. An undeclared parameter is an
    /// `int`.
    pub(super) fn old_style_parameters(&mut self) -> Result<Vec<Parameter>> {
        let span = self.peek().span();
        let mut params = Vec::new();
        while self.advance().kind != Kind::CloseParen {
            let name = self.advance();
            let ty = Qualified::from(Ty::INT).within(Space::Private);
            params.push(Parameter {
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
        while !self.is(Kind::OpenBrace) {
            let start = self.at;
            let specifiers = self.specifiers()?;
            loop {
                let declared = self.parameter_declarator(&specifiers, start)?;
                match params.iter_mut().find(|param| param.name == declared.name) {
                    Some(param) => *param = declared,
                    None => {
                        return self
                            .fail(declared.span, "this is none of the function's parameters");
                    }
                }
                if !self.eat(Kind::Comma) {
                    break;
                }
            }
            self.expect(Kind::Semicolon)?;
        }
        Ok(params)
    }
}
