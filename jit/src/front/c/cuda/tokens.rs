//! Turns the preprocessor's tokens into those of C++, and pairs their brackets.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::CudaParser;
use crate::front::c::context::Result;
use crate::front::c::lexer::CLexer;
use crate::front::c::preprocess::{Pragma, Preprocessed};
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::warning::WarningLevels;
use crate::ir::Unrolling;

/// The pragmas, by the index of the token that follows each. The parser visits tokens in any order.
#[derive(Default)]
pub struct Pragmas {
    contracts: Vec<(usize, bool)>,
    packs: Vec<(usize, Option<u32>)>,
    warnings: Vec<(usize, WarningLevels)>,
    unrolling: FxHashMap<usize, Unrolling>,
}

/// Returns the last of the settings that was made before the token `at`.
fn setting_at<T: Copy>(settings: &[(usize, T)], at: usize) -> Option<T> {
    let count = settings.partition_point(|&(index, _)| index <= at);
    settings[..count].last().map(|&(_, setting)| setting)
}

impl Pragmas {
    fn add(&mut self, at: usize, pragma: Pragma) {
        match pragma {
            Pragma::Contract(contracts) => self.contracts.push((at, contracts)),
            Pragma::Pack(pack) => self.packs.push((at, pack)),
            Pragma::Warnings(levels) => self.warnings.push((at, levels)),
            Pragma::Unroll(unrolling) => _ = self.unrolling.insert(at, unrolling),
        }
    }

    pub fn pack_at(&self, at: usize) -> Option<u32> {
        setting_at(&self.packs, at).flatten()
    }

    pub fn unrolling_at(&self, at: usize) -> Unrolling {
        self.unrolling.get(&at).copied().unwrap_or_default()
    }
}

impl CudaParser<'_> {
    /// Applies the pragmas that hold at the current token.
    pub(super) fn apply_pragmas(&mut self) {
        let options = &self.c.cx.options;
        self.c.contracts =
            setting_at(&self.pragmas.contracts, self.c.at).unwrap_or(options.contracts);
        self.c.cx.warning_levels =
            setting_at(&self.pragmas.warnings, self.c.at).unwrap_or(options.warnings);
    }

    pub(super) fn append_program(&mut self, input: Preprocessed) -> Result<()> {
        self.c.tokens.reserve(input.tokens.len() + 1024);
        let mut done = 0;
        for (index, pragma) in input.pragmas {
            self.append_tokens(&input.tokens[done..index]);
            self.pragmas.add(self.c.tokens.len(), pragma);
            done = index;
        }
        self.append_tokens(&input.tokens[done..]);
        let end = self.c.tokens.len();
        self.pragmas.add(end, Pragma::Pack(None));
        self.pragmas.add(end, Pragma::Contract(self.c.cx.options.contracts));
        self.pair_brackets()
    }

    /// Appends the tokens of text that needs no preprocessing. Returns the range of their indices,
    /// at whose end is a [`TokenKind::End`].
    pub(super) fn append_text(&mut self, file: &str, text: &str) -> Result<Range<usize>> {
        let cx = &mut *self.c.cx;
        let id = cx.sources.add(file, text.as_bytes());
        let file = id.map_err(|reason| cx.fatal(SourceSpan::default(), reason))?;
        let file = cx.sources.file(file);
        let mut lexer = CLexer::new(file.text.clone(), file.base);
        let mut tokens = Vec::with_capacity(text.len() / 3);
        while tokens.last().is_none_or(|last: &Token| last.kind != TokenKind::End) {
            tokens.push(lexer.next(cx, false));
        }
        let start = self.c.tokens.len();
        self.append_tokens(&tokens);
        self.pair_brackets()?;
        Ok(start..self.c.tokens.len() - 1)
    }

    fn append_tokens(&mut self, mut input: &[Token]) {
        let output = &mut self.c.tokens;
        while let &[token, ref rest @ ..] = input {
            input = rest;
            let colon_follows = rest
                .first()
                .is_some_and(|next| next.kind == TokenKind::Colon && !next.has(Token::AFTER_SPACE));
            let with_kind = |kind| Token { kind, ..token };
            match token.kind {
                TokenKind::Identifier => {
                    output.push(with_kind(word_kind(self.c.cx.symbols.text(token.symbol))));
                }
                TokenKind::Colon if colon_follows => {
                    output.push(Token { len: 2, ..with_kind(TokenKind::ColonColon) });
                    input = &rest[1..];
                }
                // The lexer takes the start of `<::` for the digraph of `[`.
                TokenKind::OpenBracket if token.len == 2 && colon_follows => {
                    output.extend([TokenKind::Less, TokenKind::ColonColon].map(with_kind));
                    input = &rest[1..];
                }
                TokenKind::Shr => {
                    let half = with_kind(TokenKind::Greater);
                    output.push(Token { flags: token.flags | Token::STARTS_SHIFT, ..half });
                    output.push(Token { flags: 0, ..half });
                }
                _ => output.push(token),
            }
        }
    }

    /// Finds the closing bracket of each opening one among the latest tokens.
    fn pair_brackets(&mut self) -> Result<()> {
        let start = self.closers.len();
        self.closers.resize(self.c.tokens.len(), 0);
        let mut open = Vec::new();
        for index in start..self.c.tokens.len() {
            let token = self.c.tokens[index];
            let opener = match token.kind {
                TokenKind::OpenParen | TokenKind::OpenBracket | TokenKind::OpenBrace => {
                    open.push(index);
                    continue;
                }
                TokenKind::CloseParen => TokenKind::OpenParen,
                TokenKind::CloseBracket => TokenKind::OpenBracket,
                TokenKind::CloseBrace => TokenKind::OpenBrace,
                _ => continue,
            };
            match open.pop() {
                Some(first) if self.c.tokens[first].kind == opener => {
                    self.closers[first] = index as u32;
                }
                Some(first) => {
                    self.c.error_at(token, "this {} does not match the bracket that is open");
                    return Err(self.c.cx.note(self.c.tokens[first].span(), "it was opened here"));
                }
                None => return self.c.fail_at(token, "this {} closes nothing"),
            }
        }
        match open.pop() {
            Some(first) => self.c.fail_at(self.c.tokens[first], "this {} is never closed"),
            None => Ok(()),
        }
    }
}

/// Returns the kind of token that a word is.
fn word_kind(text: &[u8]) -> TokenKind {
    use Keyword::*;
    TokenKind::Keyword(match text {
        b"and" => return TokenKind::AmpAmp,
        b"and_eq" => return TokenKind::AmpEq,
        b"or_eq" => return TokenKind::PipeEq,
        b"xor_eq" => return TokenKind::CaretEq,
        b"bitand" => return TokenKind::Amp,
        b"bitor" => return TokenKind::Pipe,
        b"compl" => return TokenKind::Tilde,
        b"not" => return TokenKind::Bang,
        b"not_eq" => return TokenKind::BangEq,
        b"or" => return TokenKind::PipePipe,
        b"xor" => return TokenKind::Caret,
        b"alignas" | b"__align__" | b"__builtin_align__" => Alignas,
        b"alignof" => Alignof,
        b"asm" => Asm,
        b"catch" => Catch,
        b"class" => Class,
        b"const_cast" => ConstCast,
        b"constexpr" | b"consteval" => Constexpr,
        b"decltype" | b"__decltype" => Decltype,
        b"delete" => Delete,
        b"dynamic_cast" => DynamicCast,
        b"explicit" => Explicit,
        b"friend" => Friend,
        b"mutable" => Mutable,
        b"namespace" => Namespace,
        b"new" => New,
        b"noexcept" => Noexcept,
        b"nullptr" => Nullptr,
        b"operator" => Operator,
        b"private" | b"protected" | b"public" => AccessLabel,
        b"reinterpret_cast" => ReinterpretCast,
        b"static_assert" => StaticAssert,
        b"static_cast" => StaticCast,
        b"template" => Template,
        b"this" => This,
        b"throw" => Throw,
        b"try" => Try,
        b"typeid" => Typeid,
        b"typename" => Typename,
        b"using" => Using,
        b"virtual" => Virtual,
        b"_Float16" => Half,
        b"__constant__" => Constant,
        b"__declspec" | b"__maxnreg__" => Declspec,
        b"__device__" | b"__managed__" => Device,
        b"__forceinline__" => ForceInline,
        b"__global__" => Kernel,
        b"__host__" => Host,
        b"__launch_bounds__" => LaunchBounds,
        b"__noinline__" => NoInline,
        b"__null" => GnuNull,
        b"__shared__" => Shared,
        b"constinit" | b"register" | b"thread_local" | b"__cdecl" | b"__extension__"
        | b"__grid_constant__" | b"__inline_hint__" | b"__stdcall" => Ignored,
        b"half" | b"restrict" => return TokenKind::Identifier,
        _ => match Keyword::spelled(text) {
            None
            | Some(
                Access | Constant | Generic | GenericSelection | Global | Kernel | Label | Local
                | Nullability | Pipe | Private | VecStep,
            ) => return TokenKind::Identifier,
            Some(AutoType) => Auto,
            Some(shared_with_c) => shared_with_c,
        },
    })
}
