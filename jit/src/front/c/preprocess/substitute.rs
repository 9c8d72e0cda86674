//! Replaces one macro invocation: collects the arguments, and substitutes them into the body.

use smallvec::SmallVec;

use super::Preprocessor;
use super::define::Macro;
use crate::front::c::context::Result;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::{cpp_lexer, lexer};

const MAX_TOKEN_BYTES: usize = 1 << 20;

/// The arguments of one macro invocation, concatenated.
struct MacroArguments {
    tokens: Vec<Token>,
    ends: SmallVec<[usize; 8]>,
    /// The expanded arguments. Each is expanded once, however often it is used.
    expanded: Vec<Token>,
    expanded_ranges: SmallVec<[Option<(usize, usize)>; 8]>,
}

impl MacroArguments {
    fn get(&self, index: usize) -> &[Token] {
        &self.tokens[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

impl Preprocessor<'_> {
    pub(super) fn expand(&mut self, name: Token, definition: &Macro) -> Result<()> {
        let mut arguments = MacroArguments {
            tokens: self.take_buffer(),
            ends: SmallVec::new(),
            expanded: self.take_buffer(),
            expanded_ranges: SmallVec::new(),
        };
        if let Some(count) = definition.parameters {
            self.collect_arguments(name, count, definition.is_variadic, &mut arguments)?;
        }
        arguments.expanded_ranges.resize(arguments.ends.len(), None);
        self.add_optionals(name, definition, &mut arguments)?;
        let mut tokens = self.substitute(name, definition, &definition.body, &mut arguments)?;
        self.recycle(arguments.tokens);
        self.recycle(arguments.expanded);
        if let Some(first) = tokens.first_mut() {
            first.flags &= !Token::AFTER_SPACE;
        }
        self.inherited_space = name.flags & Token::AFTER_SPACE;
        self.push_expansion(name.symbol, tokens);
        Ok(())
    }

    fn collect_arguments(
        &mut self,
        name: Token,
        count: usize,
        is_variadic: bool,
        into: &mut MacroArguments,
    ) -> Result<()> {
        let mut depth = 0usize;
        loop {
            let token = self.next_unexpanded()?;
            match token.kind {
                TokenKind::End => {
                    let message = format!(
                        "the arguments of macro `{}` have no closing `)`",
                        self.cx.name(name.symbol)
                    );
                    return Err(self.cx.fatal(name.span(), message));
                }
                TokenKind::CloseParen if depth == 0 => break,
                TokenKind::Comma
                    if depth == 0 && !(is_variadic && into.ends.len() + 1 == count) =>
                {
                    into.ends.push(into.tokens.len());
                    continue;
                }
                TokenKind::OpenParen => depth += 1,
                TokenKind::CloseParen => depth -= 1,
                _ => {}
            }
            into.tokens.push(token);
        }
        if count > 0 || !into.tokens.is_empty() || !into.ends.is_empty() {
            into.ends.push(into.tokens.len());
        }
        if is_variadic && into.ends.len() + 1 == count {
            into.ends.push(into.tokens.len());
        }
        if into.ends.len() != count {
            let name_text = self.cx.name(name.symbol);
            let given = into.ends.len();
            let message =
                format!("macro `{name_text}` takes {count} argument(s), but is given {given}");
            return Err(self.cx.fatal(name.span(), message));
        }
        Ok(())
    }

    /// Adds an argument for each `__VA_OPT__`: its contents, or nothing if the variadic arguments
    /// expand to nothing.
    fn add_optionals(
        &mut self,
        name: Token,
        definition: &Macro,
        arguments: &mut MacroArguments,
    ) -> Result<()> {
        if definition.optionals.is_empty() {
            return Ok(());
        }
        let has_variable_arguments =
            !self.expanded_argument(arguments, arguments.ends.len() - 1)?.is_empty();
        for optional in &definition.optionals {
            let body = if has_variable_arguments { &optional[..] } else { &[] };
            let tokens = self.substitute(name, definition, body, arguments)?;
            arguments.tokens.extend_from_slice(&tokens);
            arguments.ends.push(arguments.tokens.len());
            let start = arguments.expanded.len();
            arguments.expanded.extend_from_slice(&tokens);
            arguments.expanded_ranges.push(Some((start, arguments.expanded.len())));
            self.recycle(tokens);
        }
        Ok(())
    }

    fn expanded_argument<'a>(
        &mut self,
        arguments: &'a mut MacroArguments,
        index: usize,
    ) -> Result<&'a [Token]> {
        let (start, end) = match arguments.expanded_ranges[index] {
            Some(range) => range,
            None => {
                let mut expanded = std::mem::take(&mut arguments.expanded);
                let start = expanded.len();
                self.expand_into(arguments.get(index), &mut expanded)?;
                arguments.expanded = expanded;
                *arguments.expanded_ranges[index].insert((start, arguments.expanded.len()))
            }
        };
        Ok(&arguments.expanded[start..end])
    }

    /// Returns `body` with the arguments substituted, and with `#` and `##` applied.
    fn substitute(
        &mut self,
        name: Token,
        definition: &Macro,
        body: &[Token],
        arguments: &mut MacroArguments,
    ) -> Result<Vec<Token>> {
        let mut output = self.take_buffer();
        let mut body = body.iter().peekable();
        // Track whether a `##` precedes this operand, and where the previous operand starts in the
        // output.
        let mut is_pasted = false;
        let mut left_start = 0;
        while let Some(&token) = body.next() {
            if token.kind == TokenKind::HashHash {
                is_pasted = true;
                continue;
            }
            let start = output.len();
            let placed = Token { position: name.position, len: name.len, ..token };
            let index = token.symbol.index();
            match token.kind {
                TokenKind::Hash
                    if definition.parameters.is_some()
                        && let Some(&parameter) = body.peek() =>
                {
                    body.next();
                    let text = self.stringify(arguments.get(parameter.symbol.index()));
                    output.push(Token {
                        kind: TokenKind::String,
                        symbol: self.intern_limited(&text, name)?,
                        ..placed
                    });
                }
                TokenKind::Parameter
                    if is_pasted
                        || body.peek().is_some_and(|next| next.kind == TokenKind::HashHash) =>
                {
                    output.extend_from_slice(arguments.get(index));
                }
                TokenKind::Parameter => {
                    output.extend_from_slice(self.expanded_argument(arguments, index)?)
                }
                _ => output.push(placed),
            }
            self.spend_budget(output.len() - start + 1, name)?;
            if let Some(first) = output.get_mut(start) {
                first.flags = first.flags & !Token::AFTER_SPACE | token.flags & Token::AFTER_SPACE;
            }
            let follows_paste = std::mem::take(&mut is_pasted);
            if !follows_paste {
                left_start = start;
            } else if left_start < start {
                let is_rest = definition.is_variadic
                    && token.kind == TokenKind::Parameter
                    && Some(index + 1) == definition.parameters;
                match (is_rest && output[start - 1].kind == TokenKind::Comma, output.len() > start)
                {
                    // GNU C's `, ## __VA_ARGS__` pastes nothing, and drops the comma if there are
                    // no arguments.
                    (true, false) => {
                        output.pop();
                    }
                    (false, true) => {
                        let right = output.remove(start);
                        output[start - 1] = self.paste(output[start - 1], right, name)?;
                    }
                    _ => {}
                }
            }
        }
        Ok(output)
    }

    fn paste(&mut self, left: Token, right: Token, name: Token) -> Result<Token> {
        let mut text = SmallVec::<[u8; 64]>::from_slice(self.spelling(left));
        text.extend_from_slice(self.spelling(right));
        let (kind, len) =
            if self.cx.options.is_cuda() { cpp_lexer::scan(&text) } else { lexer::scan(&text) };
        if len != text.len() {
            let message =
                format!("`##` makes `{}`, which is not one token", String::from_utf8_lossy(&text));
            return Err(self.cx.fatal(name.span(), message));
        }
        let symbol = if kind.punctuation().is_some() {
            SymbolId::NONE
        } else {
            self.intern_limited(&text, name)?
        };
        Ok(Token { kind, symbol, flags: left.flags & Token::AFTER_SPACE, ..name })
    }

    /// Interns the result of `#` or `##`. Its length is limited, since both can double a token's
    /// length at each step.
    fn intern_limited(&mut self, text: &[u8], name: Token) -> Result<SymbolId> {
        if text.len() > MAX_TOKEN_BYTES {
            let message = format!(
                "macro expansion makes a token longer than the limit of {MAX_TOKEN_BYTES} bytes"
            );
            return Err(self.cx.fatal(name.span(), message));
        }
        self.spend_budget(text.len() / 8, name)?;
        Ok(self.cx.symbols.intern(text))
    }

    fn stringify(&self, tokens: &[Token]) -> Vec<u8> {
        let mut text = vec![b'"'];
        for (index, &token) in tokens.iter().enumerate() {
            if text.len() > MAX_TOKEN_BYTES {
                break;
            }
            if index > 0 && token.has(Token::AFTER_SPACE) {
                text.push(b' ');
            }
            for &byte in self.spelling(token) {
                if byte == b'"' || byte == b'\\' && token.kind != TokenKind::Stray {
                    text.push(b'\\');
                }
                text.push(byte);
            }
        }
        text.push(b'"');
        text
    }
}
