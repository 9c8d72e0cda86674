//! Expands macros.

use std::rc::Rc;

use super::define::Macro;
use super::predefined::{self, DynamicMacro};
use super::{Preprocessor, cuda_macros};
use crate::front::c::context::{MAX_NESTING, Result};
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Token, TokenKind};
use crate::front::stack::with_stack;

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
        let definition = if !self.cx.options.is_cuda() {
            predefined::definition(&text, &self.cx.options)
        } else if text == "assert" && self.is_name_defined(b"NDEBUG", name) {
            Some("(...) ((void)0)".into())
        } else {
            cuda_macros::definition(&self.cx.name(name.symbol), &self.cx.options)
        };
        let Some(definition) = definition else { return MacroState::Undefined };
        let tokens = self.tokenize(definition.as_bytes(), name);
        self.parse_macro(name, &tokens)
            .map_or(MacroState::Undefined, |parsed| MacroState::Predefined(Rc::new(parsed)))
    }

    fn is_name_defined(&mut self, name: &[u8], at: Token) -> bool {
        let symbol = self.cx.symbols.intern(name);
        self.is_defined(Token { symbol, ..at })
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

    /// Makes a macro's replacement the next input, and disables the macro until it has been read.
    pub(super) fn push_expansion(&mut self, name: SymbolId, tokens: Vec<Token>) {
        self.macros.entry(name).is_expanding = true;
        self.expansions.push(Expansion { tokens, next: 0, of_macro: Some(name) });
    }

    fn pop_expansion(&mut self) {
        if let Some(expansion) = self.expansions.pop() {
            if let Some(name) = expansion.of_macro {
                self.macros.entry(name).is_expanding = false;
            }
            self.recycle(expansion.tokens);
        }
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
