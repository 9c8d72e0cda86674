//! The tokens that C++ spells differently from C.

use super::lexer::{self, IS_WORD};
use super::token::TokenKind;

/// The most characters between a raw string's quote and its parenthesis.
const MAX_DELIMITER: usize = 16;

/// Returns the kind and length of the C++ token that starts `text`. A raw string that is never
/// closed gives [`TokenKind::Stray`], and takes all of the text.
pub fn scan(text: &[u8]) -> (TokenKind, usize) {
    let (kind, len) = lexer::scan(text);
    let (token, rest) = text.split_at(len);
    match (kind, rest) {
        (TokenKind::Number, [b'\'', ..]) => (kind, separated_number_len(text, len)),
        (TokenKind::Identifier, [b'"', ..]) if is_raw_prefix(token) => {
            raw_string(rest).map_or((kind, len), |(kind, quoted)| (kind, len + quoted))
        }
        (TokenKind::Identifier, [b'"' | b'\'', ..]) if is_encoding_prefix(token) => {
            match lexer::scan(rest) {
                (TokenKind::Stray, _) => (kind, len),
                (kind, quoted) => (kind, len + quoted),
            }
        }
        // In `vector<::name>`, `<:` is not the other spelling of `[`.
        (TokenKind::OpenBracket, [b':', after @ ..])
            if token == b"<:" && !matches!(after, [b':' | b'>', ..]) =>
        {
            (TokenKind::Less, 1)
        }
        _ => (kind, len),
    }
}

fn is_encoding_prefix(word: &[u8]) -> bool {
    matches!(word, b"u8" | b"u" | b"U" | b"L")
}

fn is_raw_prefix(word: &[u8]) -> bool {
    word.strip_suffix(b"R").is_some_and(|rest| rest.is_empty() || is_encoding_prefix(rest))
}

/// Returns the length of a number such as `1'000'000`, whose first `len` bytes have been read.
fn separated_number_len(text: &[u8], mut len: usize) -> usize {
    while let [b'\'', next, ..] = text[len..]
        && IS_WORD[next as usize]
    {
        len += 1 + lexer::number_len(&text[len + 1..]);
    }
    len
}

/// Scans a raw string from its opening quote. Returns `None` if it has no valid delimiter.
fn raw_string(text: &[u8]) -> Option<(TokenKind, usize)> {
    let ends_delimiter = |byte: &u8| b"()\\".contains(byte) || byte.is_ascii_whitespace();
    let open = text.iter().take(MAX_DELIMITER + 2).position(ends_delimiter)?;
    if text[open] != b'(' {
        return None;
    }
    let closing = [b")", &text[1..open], b"\""].concat();
    Some(match memchr::memmem::find(&text[open..], &closing) {
        Some(close) => (TokenKind::String, open + close + closing.len()),
        None => (TokenKind::Stray, text.len()),
    })
}

/// Returns the operator that a word such as `and` stands for.
pub fn operator_named(word: &[u8]) -> Option<TokenKind> {
    Some(match word {
        b"and" => TokenKind::AmpAmp,
        b"or" => TokenKind::PipePipe,
        b"not" => TokenKind::Bang,
        b"not_eq" => TokenKind::BangEq,
        b"bitand" => TokenKind::Amp,
        b"bitor" => TokenKind::Pipe,
        b"xor" => TokenKind::Caret,
        b"compl" => TokenKind::Tilde,
        b"and_eq" => TokenKind::AmpEq,
        b"or_eq" => TokenKind::PipeEq,
        b"xor_eq" => TokenKind::CaretEq,
        _ => return None,
    })
}
