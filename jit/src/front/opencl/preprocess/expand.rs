//! Expands macros.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Preprocessor;
use super::define::Macro;
use super::predefined::{self, DynamicMacro};
use crate::front::opencl::context::{MAX_NESTING, Result};
use crate::front::opencl::lexer::scan;
use crate::front::opencl::symbol::SymbolId;
use crate::front::opencl::token::{Token, TokenKind};
use crate::front::stack::with_stack;

const MAX_TOKEN_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub enum MacroState {
    /// The name has not been looked up among the predefined macros yet.
    #[default]
    Unresolved,
    Undefined,
    Predefined(Rc<Macro>),
    Defined(Rc<Macro>),
    Dynamic(DynamicMacro),
}

#[derive(Clone, Default)]
struct MacroEntry {
    meaning: MacroState,
    is_expanding: bool,
}

/// The macro table, indexed by symbol.
#[derive(Default)]
pub struct Macros(Vec<MacroEntry>);

impl Macros {
    fn entry(&mut self, name: SymbolId) -> &mut MacroEntry {
        if name.index() >= self.0.len() {
            self.0.resize(name.index() + 64, MacroEntry::default());
        }
        &mut self.0[name.index()]
    }

    pub fn state_mut(&mut self, name: SymbolId) -> &mut MacroState {
        &mut self.entry(name).meaning
    }

    pub fn undefine(&mut self, name: SymbolId) {
        self.entry(name).meaning = MacroState::Undefined;
    }

    pub fn is_pragma_operator(&mut self, name: SymbolId) -> bool {
        matches!(self.entry(name).meaning, MacroState::Dynamic(DynamicMacro::Pragma))
    }
}

pub struct Expansion {
    tokens: Vec<Token>,
    next: usize,
    /// The macro that is being expanded. It is `None` for tokens that are expanded in isolation,
    /// past whose end nothing may read.
    of_macro: Option<SymbolId>,
}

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
    pub(super) fn macro_state(&mut self, name: Token) -> &MacroState {
        if let MacroState::Unresolved = self.macros.entry(name.symbol).meaning {
            self.macros.entry(name.symbol).meaning = self.predefined_state(name);
        }
        &self.macros.entry(name.symbol).meaning
    }

    fn predefined_state(&mut self, name: Token) -> MacroState {
        let text = self.cx.name(name.symbol);
        if let Some(dynamic) = DynamicMacro::named(&text) {
            return MacroState::Dynamic(dynamic);
        }
        let Some(definition) = predefined::definition(&text, &self.cx.options) else {
            return MacroState::Undefined;
        };
        let tokens = self.tokenize(definition.as_bytes(), name);
        self.parse_macro(name, &tokens)
            .map_or(MacroState::Undefined, |parsed| MacroState::Predefined(Rc::new(parsed)))
    }

    pub(super) fn next_unexpanded(&mut self) -> Result<Token> {
        if let Some(token) = self.lookahead.take() {
            return Ok(token);
        }
        while let Some(expansion) = self.expansions.last_mut() {
            if let Some(&(mut token)) = expansion.tokens.get(expansion.next) {
                expansion.next += 1;
                if token.kind == TokenKind::Identifier
                    && self.macros.entry(token.symbol).is_expanding
                {
                    token.flags |= Token::NEVER_EXPANDS;
                }
                return Ok(token);
            }
            if expansion.of_macro.is_none() {
                let position = expansion
                    .tokens
                    .last()
                    .map_or(self.file.lexer.position(), |last| last.position);
                return Ok(Token {
                    kind: TokenKind::End,
                    flags: 0,
                    len: 1,
                    symbol: SymbolId::NONE,
                    position,
                });
            }
            self.pop_expansion();
        }
        self.next_from_file()
    }

    pub(super) fn next_expanded(&mut self) -> Result<Token> {
        loop {
            let mut token = self.next_unexpanded()?;
            token.flags |= std::mem::take(&mut self.inherited_space);
            if token.kind != TokenKind::Identifier || token.has(Token::NEVER_EXPANDS) {
                return Ok(token);
            }
            let definition = match self.macro_state(token) {
                MacroState::Unresolved | MacroState::Undefined => return Ok(token),
                &MacroState::Dynamic(DynamicMacro::Query(query)) => {
                    return if self.eat_open_paren()? {
                        self.evaluate_feature_test(query, token)
                    } else {
                        Ok(token)
                    };
                }
                &MacroState::Dynamic(dynamic) => return Ok(self.dynamic_value(dynamic, token)),
                MacroState::Defined(definition) | MacroState::Predefined(definition) => {
                    definition.clone()
                }
            };
            if definition.parameters.is_some() {
                let is_invocation = self.eat_open_paren()?;
                if !is_invocation {
                    return Ok(token);
                }
            }
            let outcome = self.expand(token, &definition);
            self.recover(outcome)?;
        }
    }

    fn eat_open_paren(&mut self) -> Result<bool> {
        let next = self.next_unexpanded()?;
        if !matches!(next.kind, TokenKind::OpenParen | TokenKind::End) {
            self.lookahead = Some(next);
        }
        Ok(next.kind == TokenKind::OpenParen)
    }

    /// Runs `read` with `tokens` as the whole of the input.
    pub(super) fn with_input<T>(
        &mut self,
        tokens: &[Token],
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let depth = self.expansions.len();
        let mut buffer = self.take_buffer();
        buffer.extend_from_slice(tokens);
        self.expansions.push(Expansion { tokens: buffer, next: 0, of_macro: None });
        let result = read(self);
        self.lookahead = None;
        while self.expansions.len() > depth {
            self.pop_expansion();
        }
        result
    }

    /// Appends the full expansion of `tokens` to `output`.
    pub(super) fn expand_into(&mut self, tokens: &[Token], output: &mut Vec<Token>) -> Result<()> {
        let Some(&first) = tokens.first() else { return Ok(()) };
        if tokens.iter().all(|&t| {
            t.kind != TokenKind::Identifier || matches!(self.macro_state(t), MacroState::Undefined)
        }) {
            output.extend_from_slice(tokens);
            return Ok(());
        }
        if self.nesting >= MAX_NESTING {
            return Err(self.cx.too_deep(first.span(), "macro arguments"));
        }
        self.spend_budget(tokens.len(), first)?;
        self.nesting += 1;
        let outcome = self.with_input(tokens, |this| {
            loop {
                match with_stack(|| this.next_expanded())? {
                    Token { kind: TokenKind::End, .. } => return Ok(()),
                    token => output.push(token),
                }
            }
        });
        self.nesting -= 1;
        outcome
    }

    pub(super) fn take_buffer(&mut self) -> Vec<Token> {
        self.spare_buffers.pop().unwrap_or_default()
    }

    pub(super) fn recycle(&mut self, mut buffer: Vec<Token>) {
        buffer.clear();
        self.spare_buffers.push(buffer);
    }

    fn pop_expansion(&mut self) {
        if let Some(expansion) = self.expansions.pop() {
            if let Some(name) = expansion.of_macro {
                self.macros.entry(name).is_expanding = false;
            }
            self.recycle(expansion.tokens);
        }
    }

    fn expand(&mut self, name: Token, definition: &Macro) -> Result<()> {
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
        self.macros.entry(name.symbol).is_expanding = true;
        self.expansions.push(Expansion { tokens, next: 0, of_macro: Some(name.symbol) });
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
        let (kind, len) = scan(&text);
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

    fn dynamic_value(&mut self, dynamic: DynamicMacro, token: Token) -> Token {
        let resolved = self.cx.sources.resolve_position(token.position);
        let (kind, text) = match dynamic {
            DynamicMacro::Line => (TokenKind::Number, resolved.line.to_string()),
            DynamicMacro::File | DynamicMacro::FileName | DynamicMacro::BaseFile => {
                self.includes.note_name_use();
                let name = match dynamic {
                    DynamicMacro::FileName => {
                        resolved.file.rsplit(['/', '\\']).next().unwrap_or_default()
                    }
                    DynamicMacro::BaseFile => &self.cx.sources.file(self.main).name,
                    _ => resolved.file,
                };
                (
                    TokenKind::String,
                    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"")),
                )
            }
            DynamicMacro::IncludeLevel => {
                (TokenKind::Number, self.including_files.len().to_string())
            }
            DynamicMacro::Counter => {
                self.counter += 1;
                (TokenKind::Number, (self.counter - 1).to_string())
            }
            DynamicMacro::Pragma | DynamicMacro::Query(_) => return token,
        };
        Token { kind, symbol: self.cx.symbols.intern(text.as_bytes()), ..token }
    }
}
