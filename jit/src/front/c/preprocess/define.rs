//! Parses macro definitions.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Preprocessor;
use super::expand::MacroState;
use crate::front::c::context::Result;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::warning::Warning;

const MAX_PARAMETERS: usize = 4096;

pub struct Macro {
    /// The number of parameters, or `None` for an object-like macro.
    pub parameters: Option<usize>,
    pub is_variadic: bool,
    pub body: Vec<Token>,
    /// The contents of each `__VA_OPT__`. In the body, each appears as an extra parameter after the
    /// real ones.
    pub optionals: Vec<Vec<Token>>,
}

impl Macro {
    fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.body.iter().chain(self.optionals.iter().flatten())
    }
}

impl Preprocessor<'_> {
    /// Defines `name` by the tokens that follow it.
    pub(super) fn define(&mut self, name: Token, rest: &[Token]) -> Result<()> {
        let new = self.parse_macro(name, rest)?;
        let spelling = |token: &Token| (token.kind, token.symbol);
        if let MacroState::Defined(old) = &*self.macros.state_mut(name.symbol)
            && (old.parameters != new.parameters
                || !old.tokens().map(spelling).eq(new.tokens().map(spelling)))
        {
            self.cx.warn(
                Warning::MacroRedefined,
                name.span(),
                format!("macro `{}` is redefined", self.cx.name(name.symbol)),
            );
        }
        *self.macros.state_mut(name.symbol) = MacroState::Defined(Rc::new(new));
        Ok(())
    }

    pub(super) fn parse_macro(&mut self, name: Token, mut rest: &[Token]) -> Result<Macro> {
        let mut names = SmallVec::<[SymbolId; 8]>::new();
        let mut is_variadic = false;
        let has_parameters = rest
            .first()
            .is_some_and(|t| t.kind == TokenKind::OpenParen && !t.has(Token::AFTER_SPACE));
        if has_parameters {
            let Some(close) = rest.iter().position(|token| token.kind == TokenKind::CloseParen)
            else {
                return Err(self
                    .cx
                    .error(name.span(), "the parameters of this macro have no closing `)`"));
            };
            if close > 2 * MAX_PARAMETERS + 1 {
                return Err(self.cx.error(
                    name.span(),
                    format!("this macro exceeds the limit of {MAX_PARAMETERS} parameters"),
                ));
            }
            let mut parameters = rest[1..close].split(|token| token.kind == TokenKind::Comma);
            if close == 1 {
                // An empty list splits into one empty piece, which is not a parameter.
                parameters.next();
            }
            for parameter in parameters {
                let symbol = match parameter {
                    _ if is_variadic => None,
                    [only] if only.kind == TokenKind::Ellipsis => {
                        Some(self.cx.symbols.intern(b"__VA_ARGS__"))
                    }
                    [first] | [first, Token { kind: TokenKind::Ellipsis, .. }]
                        if first.kind == TokenKind::Identifier =>
                    {
                        Some(first.symbol)
                    }
                    _ => None,
                };
                let Some(symbol) = symbol.filter(|symbol| !names.contains(symbol)) else {
                    let span = parameter.first().unwrap_or(&name).span();
                    return Err(self.cx.error(span, "expected a new name for a macro parameter"));
                };
                names.push(symbol);
                is_variadic = parameter.last().is_some_and(|last| last.kind == TokenKind::Ellipsis);
            }
            rest = &rest[close + 1..];
        }
        let mut body = rest.to_vec();
        for token in body.iter_mut().filter(|token| token.kind == TokenKind::Identifier) {
            if let Some(index) = names.iter().position(|&name| name == token.symbol) {
                token.kind = TokenKind::Parameter;
                token.symbol = SymbolId(index as u32);
            }
        }
        let optionals =
            if is_variadic { self.take_optionals(&mut body, names.len())? } else { Vec::new() };
        for part in std::iter::once(&body).chain(&optionals) {
            self.check_operators(part, has_parameters)?;
        }
        Ok(Macro {
            parameters: has_parameters.then_some(names.len()),
            is_variadic,
            body,
            optionals,
        })
    }

    /// Replaces each `__VA_OPT__(...)` by a parameter, numbered from `first`, and returns their
    /// contents.
    fn take_optionals(&mut self, body: &mut Vec<Token>, first: usize) -> Result<Vec<Vec<Token>>> {
        let mut optionals = Vec::new();
        let mut rest = std::mem::take(body).into_iter();
        while let Some(token) = rest.next() {
            if token.kind != TokenKind::Identifier || self.spelling(token) != b"__VA_OPT__" {
                body.push(token);
                continue;
            }
            let mut inside = Vec::new();
            let mut depth = 0;
            loop {
                let Some(next) =
                    rest.next().filter(|next| depth > 0 || next.kind == TokenKind::OpenParen)
                else {
                    return Err(self
                        .cx
                        .error(token.span(), "`__VA_OPT__` takes tokens in parentheses"));
                };
                depth += i32::from(next.kind == TokenKind::OpenParen)
                    - i32::from(next.kind == TokenKind::CloseParen);
                if depth == 0 {
                    break;
                }
                inside.push(next);
            }
            body.push(Token {
                kind: TokenKind::Parameter,
                symbol: SymbolId((first + optionals.len()) as u32),
                ..token
            });
            optionals.push(inside.split_off(1));
        }
        Ok(optionals)
    }

    fn check_operators(&mut self, body: &[Token], has_parameters: bool) -> Result<()> {
        for (index, token) in body.iter().enumerate() {
            let next = body.get(index + 1).map(|next| next.kind);
            if token.kind == TokenKind::HashHash && (index == 0 || next.is_none()) {
                return Err(self.cx.error(token.span(), "`##` cannot start or end a macro"));
            }
            if token.kind == TokenKind::Hash && has_parameters && next != Some(TokenKind::Parameter)
            {
                return Err(self
                    .cx
                    .error(token.span(), "`#` must be followed by a macro parameter"));
            }
        }
        Ok(())
    }
}
