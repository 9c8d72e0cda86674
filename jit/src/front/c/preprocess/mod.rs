//! The C99 preprocessor: files in, one vector of tokens out.
//!
//! Tokens come from a stack of macro expansions on top of a stack of files. A macro is disabled
//! while its expansion is on the stack. Tokens from a macro's body take the position of its use;
//! those from its arguments keep their own.

mod condition;
mod cuda_macros;
mod define;
mod directive;
mod expand;
mod pragma;
mod predefined;
mod query;
mod substitute;
mod system_headers;
mod target_macros;

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use self::expand::{Expansion, Macros};
use super::Includes;
use super::context::{FrontContext, Result};
use super::lexer::CLexer;
use super::options::Dialect;
use super::source::FileId;
use super::token::{Keyword, Token, TokenKind};
use super::warning::WarningLevels;

/// How many tokens macros and repeated includes may produce, besides an allowance for each byte of
/// source.
const TOKEN_BUDGET: usize = 1 << 24;
const TOKENS_PER_SOURCE_BYTE: usize = 8;

/// A pragma that the parser acts on.
#[derive(Clone, Copy, Debug)]
pub enum Pragma {
    Contract(bool),
    /// The maximum alignment of struct members from here on.
    Pack(Option<u32>),
    Warnings(WarningLevels),
    /// A hint for the loop that follows.
    Unroll(crate::ir::Unrolling),
}

pub struct Preprocessed {
    /// The tokens, of which the last is [`TokenKind::End`].
    pub tokens: Vec<Token>,
    /// The pragmas, each with the index of the token that follows it.
    pub pragmas: Vec<(usize, Pragma)>,
}

struct OpenFile {
    id: FileId,
    lexer: CLexer,
    /// The `#if`s that are open in this file.
    conditionals: Vec<directive::Conditional>,
}

struct Preprocessor<'a> {
    cx: &'a mut FrontContext,
    includes: &'a mut dyn Includes,
    main: FileId,
    /// The file of directives that the build options stand for.
    prelude: Option<FileId>,
    file: OpenFile,
    including_files: Vec<OpenFile>,
    /// The result of every attempt to read an included file.
    known_paths: FxHashMap<PathBuf, Option<FileId>>,
    included_once: FxHashSet<PathBuf>,
    skipped_headers: FxHashSet<String>,
    macros: Macros,
    expansions: Vec<Expansion>,
    /// A token that was read in search of a macro's `(`.
    lookahead: Option<Token>,
    /// The spacing of a macro's name, which the next token inherits.
    inherited_space: u8,
    spare_buffers: Vec<Vec<Token>>,
    nesting: u32,
    /// The number of tokens that may still be produced.
    budget: usize,
    counter: u32,
    pragma_state: pragma::PragmaState,
    output: Preprocessed,
}

/// Preprocesses `main`, after `prelude`. Fails only if an error leaves nothing worth parsing.
pub fn run(
    cx: &mut FrontContext,
    main: FileId,
    prelude: Option<FileId>,
    includes: &mut dyn Includes,
) -> Result<Preprocessed> {
    cx.warning_levels = cx.options.warnings;
    let size = cx.sources.file(main).text.len();
    let mut preprocessor = Preprocessor {
        main,
        prelude,
        file: OpenFile::new(cx, main),
        cx,
        includes,
        including_files: Vec::new(),
        known_paths: FxHashMap::default(),
        included_once: FxHashSet::default(),
        skipped_headers: FxHashSet::default(),
        macros: Macros::default(),
        expansions: Vec::new(),
        lookahead: None,
        inherited_space: 0,
        spare_buffers: Vec::new(),
        nesting: 0,
        budget: TOKEN_BUDGET + size * TOKENS_PER_SOURCE_BYTE,
        counter: 0,
        pragma_state: pragma::PragmaState::default(),
        output: Preprocessed { tokens: Vec::with_capacity(size / 3), pragmas: Vec::new() },
    };
    if let Some(prelude) = prelude {
        preprocessor.enter(prelude);
    }
    preprocessor.finish()
}

impl OpenFile {
    fn new(cx: &FrontContext, id: FileId) -> Self {
        let file = cx.sources.file(id);
        Self { id, lexer: CLexer::new(file.text.clone(), file.base), conditionals: Vec::new() }
    }
}

impl Preprocessor<'_> {
    fn finish(mut self) -> Result<Preprocessed> {
        loop {
            let mut token = self.next_expanded()?;
            match token.kind {
                TokenKind::Identifier if self.macros.is_pragma_operator(token.symbol) => {
                    let outcome = self.pragma_operator(token);
                    self.recover(outcome)?;
                    continue;
                }
                TokenKind::Identifier
                    if let Some(keyword) = self.cx.symbols.keyword(token.symbol)
                        && self.cx.options.dialect == Dialect::OpenCl
                        && (keyword != Keyword::Pipe || self.cx.options.is_version_2()) =>
                {
                    token.kind = TokenKind::Keyword(keyword);
                }
                // In CUDA C, a stray character may lie in host code, which is skipped.
                TokenKind::Stray if !self.cx.options.is_cuda() => self.cx.require_decoded(token)?,
                TokenKind::End => {
                    self.output.tokens.push(token);
                    return if self.cx.is_stopped() {
                        Err(super::context::Reported)
                    } else {
                        Ok(self.output)
                    };
                }
                _ => {}
            }
            self.output.tokens.push(token);
        }
    }

    /// Ignores an error, which has been reported already, unless it was fatal.
    fn recover(&self, outcome: Result<()>) -> Result<()> {
        if self.cx.is_stopped() { outcome } else { Ok(()) }
    }

    fn enter(&mut self, id: FileId) {
        let outer = std::mem::replace(&mut self.file, OpenFile::new(self.cx, id));
        self.including_files.push(outer);
    }

    /// Returns the next token from the files, executing any directives on the way.
    fn next_from_file(&mut self) -> Result<Token> {
        loop {
            let token = self.file.lexer.next(self.cx, false);
            match token.kind {
                TokenKind::Hash if token.has(Token::STARTS_LINE) => {
                    let outcome = self.directive(token);
                    self.recover(outcome)?;
                }
                TokenKind::End => {
                    if let Some(open) = self.file.conditionals.pop() {
                        return Err(self.cx.fatal(open.span, "this conditional has no `#endif`"));
                    }
                    match self.including_files.pop() {
                        Some(outer) => self.file = outer,
                        None => return Ok(token),
                    }
                }
                _ => return Ok(token),
            }
        }
    }

    fn spend_budget(&mut self, tokens: usize, at: Token) -> Result<()> {
        self.budget = self.budget.checked_sub(tokens).ok_or_else(|| {
            self.cx.fatal(
                at.span(),
                format!("macro expansion and includes exceed the limit of {TOKEN_BUDGET} tokens"),
            )
        })?;
        Ok(())
    }

    /// Splits text that the preprocessor itself supplies into tokens, all with the position of
    /// `at`.
    fn tokenize(&mut self, text: &[u8], at: Token) -> Vec<Token> {
        let mut lexer = CLexer::new(text.into(), at.position);
        std::iter::repeat_with(|| lexer.next(self.cx, true))
            .take_while(|token| token.kind != TokenKind::End)
            .map(|token| Token {
                position: at.position,
                len: at.len,
                flags: token.flags & Token::AFTER_SPACE,
                ..token
            })
            .collect()
    }

    fn spelling(&self, token: Token) -> &[u8] {
        token.spelling(&self.cx.symbols)
    }
}
