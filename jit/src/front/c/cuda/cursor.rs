//! Reads tokens, and reports errors.

use super::CudaParser;
use super::types::Type;
use crate::front::c::context::{MAX_NESTING, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::stack::with_stack;

impl CudaParser<'_> {
    pub(super) fn peek(&self) -> Token {
        self.c.peek()
    }

    /// Returns the kind of the token that is `count` places after the current one.
    pub(super) fn ahead(&self, count: usize) -> TokenKind {
        self.c.ahead(count).kind
    }

    pub(super) fn kind_at(&self, at: usize) -> TokenKind {
        self.c.tokens[at].kind
    }

    pub(super) fn advance(&mut self) -> Token {
        self.c.advance()
    }

    pub(super) fn is(&self, kind: TokenKind) -> bool {
        self.c.is(kind)
    }

    pub(super) fn is_keyword(&self, keyword: Keyword) -> bool {
        self.c.is(TokenKind::Keyword(keyword))
    }

    pub(super) fn eat(&mut self, kind: TokenKind) -> bool {
        self.c.eat(kind)
    }

    pub(super) fn eat_keyword(&mut self, keyword: Keyword) -> bool {
        self.c.eat_keyword(keyword)
    }

    pub(super) fn expect(&mut self, kind: TokenKind) -> Result<Token> {
        self.c.expect(kind)
    }

    /// Returns the index of the bracket that closes the one at `at`.
    pub(super) fn closer_of(&self, at: usize) -> usize {
        self.closers[at] as usize
    }

    pub(super) fn text(&self, symbol: SymbolId) -> &[u8] {
        self.c.cx.symbols.text(symbol)
    }

    pub(super) fn name_text(&self, symbol: SymbolId) -> String {
        self.c.cx.name(symbol).into_owned()
    }

    /// Parses the bracket `open`, its contents and the matching closing bracket.
    pub(super) fn enclosed<T>(
        &mut self,
        open: TokenKind,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let start = self.c.at;
        self.expect(open)?;
        let in_angles = std::mem::take(&mut self.context.in_angles);
        let inside = self.nested(read);
        self.context.in_angles = in_angles;
        let inside = inside?;
        self.expect(self.kind_at(self.closer_of(start)))?;
        Ok(inside)
    }

    pub(super) fn parenthesized<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.enclosed(TokenKind::OpenParen, read)
    }

    /// Parses something that counts towards the limit on nesting.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        // Statements, expressions and declarations share one count, where OpenCL C has three. A
        // lambda or a class starts that count anew, but its scopes add to those around it.
        if self.context.nesting > 3 * MAX_NESTING || self.scope().depth > 4 * MAX_NESTING {
            return Err(self.c.cx.too_deep(self.peek().span(), "brackets and statements"));
        }
        self.spend(1)?;
        self.context.nesting += 1;
        let result = with_stack(|| read(self));
        self.context.nesting -= 1;
        result
    }

    /// Parses the rest of a chain of right-associative operators.
    pub(super) fn chained<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.c.check_chain(self.context.chain * 10, self.peek().span())?;
        self.context.chain += 1;
        let result = with_stack(|| read(self));
        self.context.chain -= 1;
        result
    }

    #[cold]
    pub(super) fn fail<T>(&mut self, span: SourceSpan, message: impl Into<String>) -> Result<T> {
        Err(self.c.cx.error(span, message))
    }

    #[cold]
    pub(super) fn fail_with_help<T>(
        &mut self,
        span: SourceSpan,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Result<T> {
        Err(self.c.cx.error_with_help(span, message, help))
    }

    /// Reports an error at `token`, with its spelling in place of `{}` in the message.
    #[cold]
    pub(super) fn fail_at<T>(&mut self, token: Token, message: &str) -> Result<T> {
        self.c.fail_at(token, message)
    }

    /// Reports an error, with the name of `ty` in place of `{}` in the message.
    #[cold]
    pub(super) fn fail_with_type<T>(
        &mut self,
        span: SourceSpan,
        message: &str,
        ty: Type,
    ) -> Result<T> {
        self.fail(span, message.replacen("{}", &format!("`{}`", self.type_name(ty)), 1))
    }

    /// Like [`Self::refuse`], for a feature that templates use to test their arguments. Were that
    /// only a failed substitution, the test would silently give the wrong answer.
    #[cold]
    pub(super) fn refuse_in_any_case<T>(
        &mut self,
        span: SourceSpan,
        feature: &str,
        help: &str,
    ) -> Result<T> {
        let is_test = self.scope().in_template;
        self.unmuted_if(is_test, |this| this.refuse(span, feature, help))
    }

    /// Runs `fail` so that device code reports its error even while an overload is only being tried.
    pub(super) fn unmuted_if<T>(
        &mut self,
        is_wanted: bool,
        fail: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let was_muted = self.c.cx.is_muted;
        self.c.cx.is_muted &= self.may_be_host_code || !is_wanted;
        let outcome = fail(self);
        self.c.cx.is_muted = was_muted;
        outcome
    }

    #[cold]
    pub(super) fn refuse_member_pointer<T>(&mut self, span: SourceSpan) -> Result<T> {
        self.refuse_in_any_case(span, "pointers to members", "pass a lambda that uses the member")
    }

    /// Reports a feature of C++ that kernels cannot use. `feature` is a plural.
    #[cold]
    pub(super) fn refuse<T>(&mut self, span: SourceSpan, feature: &str, help: &str) -> Result<T> {
        self.fail_with_help(span, format!("{feature} are not supported in device code"), help)
    }
}
