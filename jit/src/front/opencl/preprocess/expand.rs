//! Defining and expanding macros.

use std::rc::Rc;

use smallvec::SmallVec;

use super::Preprocessor;
use super::predefined::{self, Dynamic};
use crate::front::opencl::context::{MAX_NESTING, Result, with_stack};
use crate::front::opencl::lexer::scan;
use crate::front::opencl::symbol::Symbol;
use crate::front::opencl::token::{Kind, Token};

const MAX_TOKEN_BYTES: usize = 1 << 20;
const MAX_PARAMETERS: usize = 4096;

pub struct Macro {
    /// `None` for a macro that is used without parentheses.
    parameters: Option<usize>,
    is_variadic: bool,
    body: Vec<Token>,
}

#[derive(Clone, Default)]
pub enum Meaning {
    /// Not yet looked up among the predefined macros.
    #[default]
    Unasked,
    Undefined,
    Predefined(Rc<Macro>),
    Defined(Rc<Macro>),
    Dynamic(Dynamic),
}

#[derive(Clone, Default)]
struct Entry {
    meaning: Meaning,
    is_expanding: bool,
}

/// What each symbol means to the preprocessor.
#[derive(Default)]
pub struct Macros(Vec<Entry>);

impl Macros {
    fn entry(&mut self, name: Symbol) -> &mut Entry {
        if name.index() >= self.0.len() {
            self.0.resize(name.index() + 64, Entry::default());
        }
        &mut self.0[name.index()]
    }

    pub fn undefine(&mut self, name: Symbol) {
        self.entry(name).meaning = Meaning::Undefined;
    }

    pub fn is_pragma_operator(&mut self, name: Symbol) -> bool {
        matches!(self.entry(name).meaning, Meaning::Dynamic(Dynamic::Pragma))
    }
}

pub struct Expansion {
    tokens: Vec<Token>,
    next: usize,
    /// `None` for tokens that are expanded on their own, past whose end nothing may read.
    of_macro: Option<Symbol>,
}

/// The arguments of one use of a macro, end to end.
struct Arguments {
    tokens: Vec<Token>,
    ends: SmallVec<[usize; 8]>,
}

impl Arguments {
    fn get(&self, index: usize) -> &[Token] {
        &self.tokens[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

impl Preprocessor<'_> {
    pub(super) fn meaning(&mut self, name: Token) -> &Meaning {
        if let Meaning::Unasked = self.macros.entry(name.symbol).meaning {
            self.macros.entry(name.symbol).meaning = self.predefined_meaning(name);
        }
        &self.macros.entry(name.symbol).meaning
    }

    fn predefined_meaning(&mut self, name: Token) -> Meaning {
        let text = self.cx.name(name.symbol);
        if let Some(dynamic) = Dynamic::named(&text) {
            return Meaning::Dynamic(dynamic);
        }
        let Some(definition) = predefined::definition(&text, &self.cx.options) else { return Meaning::Undefined };
        let tokens = self.tokens_of(definition.as_bytes(), name);
        self.parse_macro(name, &tokens).map_or(Meaning::Undefined, |parsed| Meaning::Predefined(Rc::new(parsed)))
    }

    /// Defines `name` by the tokens that follow it.
    pub(super) fn define(&mut self, name: Token, rest: &[Token]) -> Result<()> {
        let new = self.parse_macro(name, rest)?;
        let essence = |token: &Token| (token.kind, token.symbol);
        if let Meaning::Defined(old) = &self.macros.entry(name.symbol).meaning
            && (old.parameters != new.parameters || !old.body.iter().map(essence).eq(new.body.iter().map(essence)))
        {
            self.cx.warn(name.span(), format!("macro `{}` is redefined", self.cx.name(name.symbol)));
        }
        self.macros.entry(name.symbol).meaning = Meaning::Defined(Rc::new(new));
        Ok(())
    }

    fn parse_macro(&mut self, name: Token, mut rest: &[Token]) -> Result<Macro> {
        let mut names = SmallVec::<[Symbol; 8]>::new();
        let mut is_variadic = false;
        let has_parameters = rest.first().is_some_and(|t| t.kind == Kind::OpenParen && !t.has(Token::AFTER_SPACE));
        if has_parameters {
            let Some(close) = rest.iter().position(|token| token.kind == Kind::CloseParen) else {
                return Err(self.cx.error(name.span(), "the parameters of this macro have no closing `)`"));
            };
            if close > 2 * MAX_PARAMETERS + 1 {
                return Err(self
                    .cx
                    .error(name.span(), format!("this macro exceeds the limit of {MAX_PARAMETERS} parameters")));
            }
            for parameter in rest[1..close].split(|token| token.kind == Kind::Comma).filter(|_| close > 1) {
                let symbol = match parameter {
                    _ if is_variadic => None,
                    [only] if only.kind == Kind::Ellipsis => Some(self.cx.symbols.intern(b"__VA_ARGS__")),
                    [first] | [first, Token { kind: Kind::Ellipsis, .. }] if first.kind == Kind::Identifier => {
                        Some(first.symbol)
                    }
                    _ => None,
                };
                let Some(symbol) = symbol.filter(|symbol| !names.contains(symbol)) else {
                    let span = parameter.first().unwrap_or(&name).span();
                    return Err(self.cx.error(span, "expected a new name for a macro parameter"));
                };
                names.push(symbol);
                is_variadic = parameter.last().is_some_and(|last| last.kind == Kind::Ellipsis);
            }
            rest = &rest[close + 1..];
        }
        let mut body = rest.to_vec();
        for token in body.iter_mut().filter(|token| token.kind == Kind::Identifier) {
            if let Some(index) = names.iter().position(|&name| name == token.symbol) {
                (token.kind, token.symbol) = (Kind::Parameter, Symbol(index as u32));
            }
        }
        for (index, token) in body.iter().enumerate() {
            let next = body.get(index + 1).map(|next| next.kind);
            if token.kind == Kind::HashHash && (index == 0 || next.is_none()) {
                return Err(self.cx.error(token.span(), "`##` cannot start or end a macro"));
            }
            if token.kind == Kind::Hash && has_parameters && next != Some(Kind::Parameter) {
                return Err(self.cx.error(token.span(), "`#` must be followed by a macro parameter"));
            }
        }
        Ok(Macro { parameters: has_parameters.then_some(names.len()), is_variadic, body })
    }

    pub(super) fn next_unexpanded(&mut self) -> Result<Token> {
        if let Some(token) = self.lookahead.take() {
            return Ok(token);
        }
        while let Some(expansion) = self.expansions.last_mut() {
            if let Some(&(mut token)) = expansion.tokens.get(expansion.next) {
                expansion.next += 1;
                if token.kind == Kind::Identifier && self.macros.entry(token.symbol).is_expanding {
                    token.flags |= Token::NEVER_EXPANDS;
                }
                return Ok(token);
            }
            if expansion.of_macro.is_none() {
                let position = expansion.tokens.last().map_or(self.file.lexer.position(), |last| last.position);
                return Ok(Token { kind: Kind::End, flags: 0, len: 1, symbol: Symbol::NONE, position });
            }
            self.pop_expansion();
        }
        self.next_from_file()
    }

    pub(super) fn next_expanded(&mut self) -> Result<Token> {
        loop {
            let mut token = self.next_unexpanded()?;
            token.flags |= std::mem::take(&mut self.inherited_space);
            if token.kind != Kind::Identifier || token.has(Token::NEVER_EXPANDS) {
                return Ok(token);
            }
            let definition = match self.meaning(token) {
                Meaning::Unasked | Meaning::Undefined => return Ok(token),
                &Meaning::Dynamic(dynamic) => return Ok(self.dynamic_value(dynamic, token)),
                Meaning::Defined(definition) | Meaning::Predefined(definition) => definition.clone(),
            };
            if definition.parameters.is_some() {
                let next = self.next_unexpanded()?;
                if next.kind != Kind::OpenParen {
                    self.lookahead = Some(next).filter(|next| next.kind != Kind::End);
                    return Ok(token);
                }
            }
            let outcome = self.expand(token, &definition);
            self.recover(outcome)?;
        }
    }

    /// Runs `read` with `tokens` as the whole of the input.
    pub(super) fn reading<T>(&mut self, tokens: &[Token], read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.expansions.len();
        let mut buffer = self.buffer();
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
        if tokens.iter().all(|&t| t.kind != Kind::Identifier || matches!(self.meaning(t), Meaning::Undefined)) {
            output.extend_from_slice(tokens);
            return Ok(());
        }
        if self.nesting >= MAX_NESTING {
            return Err(self.cx.too_deep(first.span(), "macro arguments"));
        }
        self.spend(tokens.len(), first)?;
        self.nesting += 1;
        let outcome = self.reading(tokens, |this| {
            loop {
                match with_stack(|| this.next_expanded())? {
                    Token { kind: Kind::End, .. } => return Ok(()),
                    token => output.push(token),
                }
            }
        });
        self.nesting -= 1;
        outcome
    }

    pub(super) fn buffer(&mut self) -> Vec<Token> {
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
        let mut arguments = Arguments { tokens: self.buffer(), ends: SmallVec::new() };
        if let Some(count) = definition.parameters {
            self.collect_arguments(name, count, definition.is_variadic, &mut arguments)?;
        }
        let mut tokens = self.substitute(name, definition, &arguments)?;
        self.recycle(arguments.tokens);
        if let Some(first) = tokens.first_mut() {
            first.flags &= !Token::AFTER_SPACE;
        }
        self.inherited_space = name.flags & Token::AFTER_SPACE;
        self.macros.entry(name.symbol).is_expanding = true;
        self.expansions.push(Expansion { tokens, next: 0, of_macro: Some(name.symbol) });
        Ok(())
    }

    fn collect_arguments(&mut self, name: Token, count: usize, is_variadic: bool, into: &mut Arguments) -> Result<()> {
        let mut depth = 0usize;
        loop {
            let token = self.next_unexpanded()?;
            match token.kind {
                Kind::End => {
                    let message = format!("the arguments of macro `{}` have no closing `)`", self.cx.name(name.symbol));
                    return Err(self.cx.fatal(name.span(), message));
                }
                Kind::CloseParen if depth == 0 => break,
                Kind::Comma if depth == 0 && !(is_variadic && into.ends.len() + 1 == count) => {
                    into.ends.push(into.tokens.len());
                    continue;
                }
                Kind::OpenParen => depth += 1,
                Kind::CloseParen => depth -= 1,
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
            let (name_text, given) = (self.cx.name(name.symbol), into.ends.len());
            let message = format!("macro `{name_text}` takes {count} argument(s), but is given {given}");
            return Err(self.cx.fatal(name.span(), message));
        }
        Ok(())
    }

    fn substitute(&mut self, name: Token, definition: &Macro, arguments: &Arguments) -> Result<Vec<Token>> {
        let mut output = self.buffer();
        let mut expanded = self.buffer();
        // An argument is expanded once, however often it is used.
        let mut expanded_ranges = SmallVec::<[Option<(usize, usize)>; 8]>::from_elem(None, arguments.ends.len());
        let mut body = definition.body.iter().peekable();
        // Whether a `##` comes before this operand, and where the operand before that starts in the output.
        let (mut is_pasted, mut left_start) = (false, 0);
        while let Some(&token) = body.next() {
            if token.kind == Kind::HashHash {
                is_pasted = true;
                continue;
            }
            let start = output.len();
            let placed = Token { position: name.position, len: name.len, ..token };
            let index = token.symbol.index();
            match token.kind {
                Kind::Hash
                    if definition.parameters.is_some()
                        && let Some(parameter) = body.next() =>
                {
                    let text = self.stringify(arguments.get(parameter.symbol.index()));
                    output.push(Token { kind: Kind::String, symbol: self.intern_made(&text, name)?, ..placed });
                }
                Kind::Parameter if is_pasted || body.peek().is_some_and(|next| next.kind == Kind::HashHash) => {
                    output.extend_from_slice(arguments.get(index));
                }
                Kind::Parameter => {
                    let (from, to) = match expanded_ranges[index] {
                        Some(range) => range,
                        None => {
                            let from = expanded.len();
                            self.expand_into(arguments.get(index), &mut expanded)?;
                            *expanded_ranges[index].insert((from, expanded.len()))
                        }
                    };
                    output.extend_from_slice(&expanded[from..to]);
                }
                _ => output.push(placed),
            }
            self.spend(output.len() - start + 1, name)?;
            if let Some(first) = output.get_mut(start) {
                first.flags = first.flags & !Token::AFTER_SPACE | token.flags & Token::AFTER_SPACE;
            }
            if !std::mem::take(&mut is_pasted) {
                left_start = start;
            } else if left_start < start {
                let is_rest =
                    definition.is_variadic && token.kind == Kind::Parameter && index + 1 == arguments.ends.len();
                match (is_rest && output[start - 1].kind == Kind::Comma, output.len() > start) {
                    // GNU's `, ## __VA_ARGS__` pastes nothing, and drops the comma before nothing.
                    (true, false) => _ = output.pop(),
                    (false, true) => {
                        let right = output.remove(start);
                        output[start - 1] = self.paste(output[start - 1], right, name)?;
                    }
                    _ => {}
                }
            }
        }
        self.recycle(expanded);
        Ok(output)
    }

    fn paste(&mut self, left: Token, right: Token, name: Token) -> Result<Token> {
        let mut text = SmallVec::<[u8; 64]>::from_slice(self.spelling(left));
        text.extend_from_slice(self.spelling(right));
        let (kind, len) = scan(&text);
        if len != text.len() {
            let message = format!("`##` makes `{}`, which is not one token", String::from_utf8_lossy(&text));
            return Err(self.cx.fatal(name.span(), message));
        }
        let symbol = if kind.punctuation().is_some() { Symbol::NONE } else { self.intern_made(&text, name)? };
        Ok(Token { kind, symbol, flags: left.flags & Token::AFTER_SPACE, ..name })
    }

    /// Interns what `#` or `##` made. Both can double the length of a token at each step.
    fn intern_made(&mut self, text: &[u8], name: Token) -> Result<Symbol> {
        if text.len() > MAX_TOKEN_BYTES {
            let message = format!("macro expansion makes a token longer than the limit of {MAX_TOKEN_BYTES} bytes");
            return Err(self.cx.fatal(name.span(), message));
        }
        self.spend(text.len() / 8, name)?;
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
                if byte == b'"' || byte == b'\\' && token.kind != Kind::Stray {
                    text.push(b'\\');
                }
                text.push(byte);
            }
        }
        text.push(b'"');
        text
    }

    fn dynamic_value(&mut self, dynamic: Dynamic, token: Token) -> Token {
        let place = self.cx.sources.place(token.position);
        let (kind, text) = match dynamic {
            Dynamic::Line => (Kind::Number, place.line.to_string()),
            Dynamic::File => {
                self.includes.note_name_use();
                (Kind::String, format!("\"{}\"", place.file.replace('\\', "\\\\").replace('"', "\\\"")))
            }
            Dynamic::Counter => {
                self.counter += 1;
                (Kind::Number, (self.counter - 1).to_string())
            }
            Dynamic::Pragma | Dynamic::Query => return token,
        };
        Token { kind, symbol: self.cx.symbols.intern(text.as_bytes()), ..token }
    }
}
