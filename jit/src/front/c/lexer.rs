//! The lexer, which splits text into preprocessing tokens.

use std::rc::Rc;

use super::context::FrontContext;
use super::cpp_lexer;
use super::source::SourceSpan;
use super::symbol::SymbolId;
use super::token::{Token, TokenKind};
use super::warning::Warning;

pub const IS_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

pub struct CLexer {
    text: Rc<[u8]>,
    base: u32,
    at: usize,
    starts_line: bool,
    /// A non-ASCII space that was skipped, and needs a warning before the next token.
    typographic_space: Option<SourceSpan>,
}

impl CLexer {
    /// Makes a lexer for `text`, whose first byte has the source position `base`.
    pub fn new(text: Rc<[u8]>, base: u32) -> Self {
        Self { text, base, at: 0, starts_line: true, typographic_space: None }
    }

    pub fn position(&self) -> u32 {
        self.base + self.at.min(self.text.len().saturating_sub(1)) as u32
    }

    /// Reads the next token. With `within_line`, the end of a line gives [`TokenKind::End`] and is
    /// not consumed.
    pub fn next(&mut self, cx: &mut FrontContext, within_line: bool) -> Token {
        let mut flags = self.skip_space(cx, within_line);
        if let Some(span) = self.typographic_space.take() {
            cx.warn(
                Warning::UnicodeWhitespace,
                span,
                "this no-break or typographic space counts as a plain one",
            );
        }
        let position = self.position();
        let rest = &self.text[self.at..];
        let (kind, len) = if cx.options.is_cuda() { cpp_lexer::scan(rest) } else { scan(rest) };
        if kind == TokenKind::Stray && rest[0].is_ascii_alphabetic() {
            cx.fatal(SourceSpan { start: position, len: 2 }, "this raw string is never closed");
        }
        if kind != TokenKind::End && self.starts_line {
            self.starts_line = false;
            flags |= Token::STARTS_LINE;
        }
        let symbol = match kind {
            TokenKind::Identifier
            | TokenKind::Number
            | TokenKind::Character
            | TokenKind::String
            | TokenKind::Stray => cx.symbols.intern(&rest[..len]),
            _ => SymbolId::NONE,
        };
        self.at += len;
        Token { kind, flags, len: len.min(255) as u8, symbol, position }
    }

    /// Reads `<name>` or `"name"`, in which there are no comments or escapes. Returns the name,
    /// whether it was quoted, and its span.
    pub fn header_name(&mut self, cx: &mut FrontContext) -> Option<(Vec<u8>, bool, SourceSpan)> {
        self.skip_space(cx, true);
        let (&open, rest) = self.text[self.at..].split_first()?;
        let close = match open {
            b'<' => b'>',
            b'"' => b'"',
            _ => return None,
        };
        let len = memchr::memchr2(close, b'\n', rest).filter(|&len| rest[len] == close)?;
        let span = SourceSpan { start: self.position(), len: len as u32 + 2 };
        self.at += len + 2;
        Some((rest[..len].to_vec(), open == b'"', span))
    }

    /// Skips the rest of the line without making tokens, and returns its text.
    pub fn rest_of_line(&mut self, cx: &mut FrontContext) -> &[u8] {
        let start = self.at;
        let is_cuda = cx.options.is_cuda();
        loop {
            match self.text[self.at..] {
                [] | [b'\n', ..] => return &self.text[start..self.at],
                [b'/', b'/' | b'*', ..] => {
                    self.skip_space(cx, true);
                }
                [b'"' | b'\'', ..] => self.at += quoted_len(&self.text[self.at..]).unwrap_or(1),
                // In C++, a word or a number may continue with a quote.
                [first, ..] if is_cuda && IS_WORD[first as usize] => {
                    self.at += cpp_lexer::scan(&self.text[self.at..]).1;
                }
                _ => self.at += 1,
            }
        }
    }

    /// Skips lines up to and including the `#` of the next directive. Returns false at the end of
    /// the file.
    pub fn skip_to_directive(&mut self, cx: &mut FrontContext) -> bool {
        loop {
            self.rest_of_line(cx);
            self.skip_space(cx, false);
            self.typographic_space = None;
            match scan(&self.text[self.at..]) {
                (TokenKind::End, _) => return false,
                (TokenKind::Hash, len) => {
                    self.at += len;
                    self.starts_line = false;
                    return true;
                }
                _ => {}
            }
        }
    }

    /// Skips white space and comments, and returns the flags for the next token.
    fn skip_space(&mut self, cx: &mut FrontContext, within_line: bool) -> u8 {
        let start = self.at;
        loop {
            match &self.text[self.at..] {
                [b' ' | b'\t' | 0x0b | 0x0c | 0, ..] => self.at += 1,
                [b'\n', ..] if !within_line => {
                    self.starts_line = true;
                    self.at += 1;
                }
                [b'/', b'/', rest @ ..] => {
                    self.at += 2 + memchr::memchr(b'\n', rest).unwrap_or(rest.len())
                }
                [b'/', b'*', rest @ ..] => {
                    let end = memchr::memchr_iter(b'/', rest)
                        .find(|&slash| slash > 0 && rest[slash - 1] == b'*');
                    if end.is_none() {
                        cx.fatal(
                            SourceSpan { start: self.position(), len: 2 },
                            "this comment is never closed",
                        );
                    }
                    self.at += 2 + end.map_or(rest.len(), |slash| slash + 1);
                }
                // Concatenating files leaves byte-order marks in the middle.
                [0xef, 0xbb, 0xbf, ..] => self.at += 3,
                rest @ [0x80..=0xff, ..]
                    if let Some(space) = first_character(rest).filter(|c| c.is_whitespace()) =>
                {
                    self.typographic_space =
                        Some(SourceSpan { start: self.position(), len: space.len_utf8() as u32 });
                    self.at += space.len_utf8();
                }
                _ => return if self.at > start { Token::AFTER_SPACE } else { 0 },
            }
        }
    }
}

/// Returns the kind and length of the token that starts `text`.
pub fn scan(text: &[u8]) -> (TokenKind, usize) {
    match text {
        [] | [b'\n', ..] => (TokenKind::End, 0),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (TokenKind::Number, number_len(text)),
        [b'L', b'\'', ..] if let Some(len) = quoted_len(&text[1..]) => {
            (TokenKind::Character, len + 1)
        }
        [first, ..] if IS_WORD[*first as usize] => (TokenKind::Identifier, word_len(text)),
        [b'"', ..] => {
            quoted_len(text).map_or((TokenKind::Stray, 1), |len| (TokenKind::String, len))
        }
        [b'\'', ..] => {
            quoted_len(text).map_or((TokenKind::Stray, 1), |len| (TokenKind::Character, len))
        }
        [0x80..=0xff, ..] => match first_character(text) {
            Some(letter) if letter.is_alphabetic() => (TokenKind::Identifier, word_len(text)),
            other => (TokenKind::Stray, other.map_or(1, char::len_utf8)),
        },
        _ => punctuation(text),
    }
}

fn punctuation(text: &[u8]) -> (TokenKind, usize) {
    let or_assignment = |plain, assignment, len| match text.get(len) {
        Some(b'=') => (assignment, len + 1),
        _ => (plain, len),
    };
    match text {
        [b'(', ..] => (TokenKind::OpenParen, 1),
        [b')', ..] => (TokenKind::CloseParen, 1),
        [b'[', ..] => (TokenKind::OpenBracket, 1),
        [b']', ..] => (TokenKind::CloseBracket, 1),
        [b'{', ..] => (TokenKind::OpenBrace, 1),
        [b'}', ..] => (TokenKind::CloseBrace, 1),
        [b',', ..] => (TokenKind::Comma, 1),
        [b';', ..] => (TokenKind::Semicolon, 1),
        [b'?', ..] => (TokenKind::Question, 1),
        [b'~', ..] => (TokenKind::Tilde, 1),
        [b'.', b'.', b'.', ..] => (TokenKind::Ellipsis, 3),
        [b'.', ..] => (TokenKind::Dot, 1),
        [b'#', b'#', ..] => (TokenKind::HashHash, 2),
        [b'#', ..] => (TokenKind::Hash, 1),
        [b'<', b':', ..] => (TokenKind::OpenBracket, 2),
        [b':', b'>', ..] => (TokenKind::CloseBracket, 2),
        [b'<', b'%', ..] => (TokenKind::OpenBrace, 2),
        [b'%', b'>', ..] => (TokenKind::CloseBrace, 2),
        [b'%', b':', b'%', b':', ..] => (TokenKind::HashHash, 4),
        [b'%', b':', ..] => (TokenKind::Hash, 2),
        [b':', ..] => (TokenKind::Colon, 1),
        [b'-', b'>', ..] => (TokenKind::Arrow, 2),
        [b'+', b'+', ..] => (TokenKind::PlusPlus, 2),
        [b'-', b'-', ..] => (TokenKind::MinusMinus, 2),
        [b'&', b'&', ..] => (TokenKind::AmpAmp, 2),
        [b'|', b'|', ..] => (TokenKind::PipePipe, 2),
        [b'<', b'<', ..] => or_assignment(TokenKind::Shl, TokenKind::ShlEq, 2),
        [b'>', b'>', ..] => or_assignment(TokenKind::Shr, TokenKind::ShrEq, 2),
        [b'+', ..] => or_assignment(TokenKind::Plus, TokenKind::PlusEq, 1),
        [b'-', ..] => or_assignment(TokenKind::Minus, TokenKind::MinusEq, 1),
        [b'*', ..] => or_assignment(TokenKind::Star, TokenKind::StarEq, 1),
        [b'/', ..] => or_assignment(TokenKind::Slash, TokenKind::SlashEq, 1),
        [b'%', ..] => or_assignment(TokenKind::Percent, TokenKind::PercentEq, 1),
        [b'&', ..] => or_assignment(TokenKind::Amp, TokenKind::AmpEq, 1),
        [b'|', ..] => or_assignment(TokenKind::Pipe, TokenKind::PipeEq, 1),
        [b'^', ..] => or_assignment(TokenKind::Caret, TokenKind::CaretEq, 1),
        [b'<', ..] => or_assignment(TokenKind::Less, TokenKind::LessEq, 1),
        [b'>', ..] => or_assignment(TokenKind::Greater, TokenKind::GreaterEq, 1),
        [b'=', ..] => or_assignment(TokenKind::Assign, TokenKind::EqEq, 1),
        [b'!', ..] => or_assignment(TokenKind::Bang, TokenKind::BangEq, 1),
        _ => (TokenKind::Stray, 1),
    }
}

fn first_character(text: &[u8]) -> Option<char> {
    text[..text.len().min(4)].utf8_chunks().next()?.valid().chars().next()
}

fn word_len(text: &[u8]) -> usize {
    let mut len = 0;
    loop {
        len += match text.get(len) {
            Some(&byte) if IS_WORD[byte as usize] => 1,
            Some(0x80..)
                if let Some(letter) =
                    first_character(&text[len..]).filter(|c| c.is_alphabetic()) =>
            {
                letter.len_utf8()
            }
            _ => return len,
        };
    }
}

pub fn number_len(text: &[u8]) -> usize {
    let continues = |pair: &[u8]| match *pair {
        [b'e' | b'E' | b'p' | b'P', b'+' | b'-'] => true,
        _ => pair[1] == b'.' || IS_WORD[pair[1] as usize],
    };
    1 + text.windows(2).take_while(|pair| continues(pair)).count()
}

/// Returns the length of a character or string literal, if it is closed on its line.
fn quoted_len(text: &[u8]) -> Option<usize> {
    let mut len = 1;
    loop {
        match *text.get(len)? {
            b'\n' => return None,
            b'\\' => len += 2,
            byte if byte == text[0] => return Some(len + 1),
            _ => len += 1,
        }
    }
}
