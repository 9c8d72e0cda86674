//! Skips tokens by their grammar alone, without knowing what the names mean.

use super::CudaParser;
use crate::front::c::context::Result;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, TokenKind};

/// A possibly qualified name, and where its parts are among the tokens.
#[derive(Clone, Copy)]
pub struct SkippedName {
    pub start: usize,
    /// The index of the last part, which is `start` unless the name is qualified.
    pub last: usize,
    /// The last part. An operator, a constructor and a destructor have symbols of their own.
    pub symbol: SymbolId,
    /// The `<` of the last part's template arguments.
    pub arguments: Option<usize>,
}

impl SkippedName {
    pub fn plain(at: usize, symbol: SymbolId) -> Self {
        Self { start: at, last: at, symbol, arguments: None }
    }

    pub fn is_qualified(self) -> bool {
        self.last != self.start
    }
}

/// Returns whether a keyword is a word of an arithmetic type, `void` or `auto`.
pub fn is_type_word(keyword: Keyword) -> bool {
    use Keyword::*;
    matches!(
        keyword,
        Auto | Bool
            | Char
            | Double
            | Float
            | Half
            | Int
            | Int128
            | Long
            | Short
            | Signed
            | Unsigned
            | Void
    )
}

pub fn is_opener(kind: TokenKind) -> bool {
    matches!(kind, TokenKind::OpenParen | TokenKind::OpenBracket | TokenKind::OpenBrace)
}

/// Returns whether a token ends whatever is open at its level.
pub fn is_terminator(kind: TokenKind) -> bool {
    use TokenKind::*;
    matches!(kind, CloseParen | CloseBracket | CloseBrace | Semicolon | End)
}

impl CudaParser<'_> {
    /// Returns the index after the token at `at`, or after its group if it opens one.
    pub(super) fn after(&self, at: usize) -> usize {
        match self.kind_at(at) {
            kind if is_opener(kind) => self.closer_of(at) + 1,
            TokenKind::End => at,
            _ => at + 1,
        }
    }

    /// Skips one token, or a whole group in brackets.
    pub(super) fn skip(&mut self) {
        self.c.at = self.after(self.c.at);
    }

    /// Skips a group that starts with `open`, and returns whether there was one.
    pub(super) fn skip_group(&mut self, open: TokenKind) -> bool {
        let is_there = self.is(open);
        if is_there {
            self.skip();
        }
        is_there
    }

    /// Skips to the end of a declaration or a simple statement, and past its `;`.
    pub(super) fn skip_past_semicolon(&mut self) {
        while !is_terminator(self.peek().kind) {
            self.skip();
        }
        self.eat(TokenKind::Semicolon);
    }

    pub(super) fn skip_item(&mut self) {
        self.c.at = self.end_of_item(self.c.at, self.context.in_angles);
    }

    /// Skips one attribute, and returns whether there was one.
    pub(super) fn skip_attribute(&mut self) -> bool {
        use Keyword::*;
        match self.peek().kind {
            TokenKind::Keyword(Attribute | Alignas | LaunchBounds | Declspec) => {
                self.advance();
                self.skip_group(TokenKind::OpenParen);
            }
            TokenKind::Keyword(ForceInline | NoInline) => self.skip(),
            TokenKind::OpenBracket if self.ahead(1) == TokenKind::OpenBracket => self.skip(),
            _ => return false,
        }
        true
    }

    pub(super) fn skip_attributes(&mut self) {
        while self.skip_attribute() {}
    }

    /// Skips a name in a declaration, where every `<` after an identifier starts template
    /// arguments. If there is no name, its symbol is [`SymbolId::NONE`].
    pub(super) fn skip_name(&mut self) -> SkippedName {
        let mut name = SkippedName::plain(self.c.at, SymbolId::NONE);
        self.eat(TokenKind::ColonColon);
        loop {
            self.eat_keyword(Keyword::Template);
            name.last = self.c.at;
            let qualifier = std::mem::replace(&mut name.symbol, SymbolId::NONE);
            match self.peek().kind {
                TokenKind::Identifier => name.symbol = self.advance().symbol,
                TokenKind::Tilde if self.ahead(1) == TokenKind::Identifier => {
                    self.c.at += 2;
                    name.symbol = self.special.destructor;
                }
                TokenKind::Keyword(Keyword::Operator) => {
                    name.symbol = self.operator_name();
                    if name.symbol == self.special.conversion {
                        while !is_opener(self.peek().kind) && !is_terminator(self.peek().kind) {
                            self.advance();
                            self.skip_angles();
                        }
                    }
                }
                _ => return name,
            }
            name.arguments = self.skip_angles();
            if !self.eat(TokenKind::ColonColon) {
                if name.symbol == qualifier && self.is(TokenKind::OpenParen) {
                    name.symbol = self.special.constructor;
                }
                return name;
            }
        }
    }

    /// Skips a statement, as in the branch that `if constexpr` discards.
    pub(super) fn skip_statement(&mut self) -> Result<()> {
        self.nested(|this| {
            this.skip_attributes();
            while this.eat_keyword(Keyword::If) {
                this.eat_keyword(Keyword::Constexpr);
                this.skip();
                this.skip_statement()?;
                if !this.eat_keyword(Keyword::Else) {
                    return Ok(());
                }
                this.skip_attributes();
            }
            match this.peek().kind {
                TokenKind::OpenBrace => this.skip(),
                TokenKind::Keyword(Keyword::For | Keyword::While | Keyword::Switch) => {
                    this.advance();
                    this.skip();
                    this.skip_statement()?;
                }
                TokenKind::Keyword(Keyword::Do) => {
                    this.advance();
                    this.skip_statement()?;
                    this.skip_past_semicolon();
                }
                _ => this.skip_past_semicolon(),
            }
            Ok(())
        })
    }
}
