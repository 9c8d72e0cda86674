//! The lexer of the text form: words, quoted strings and punctuation.

use std::str::FromStr;

use crate::diagnostic::{Diagnostic, Location};

pub type Parsed<T> = Result<T, Diagnostic>;

#[derive(Clone)]
pub struct Lexer<'a> {
    name: &'a str,
    text: &'a str,
    /// The byte range of the current token, which is empty at the end of the text.
    start: usize,
    end: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(name: &'a str, text: &'a str) -> Self {
        let mut lexer = Self { name, text: text.trim_start_matches('\u{feff}'), start: 0, end: 0 };
        lexer.advance();
        lexer
    }

    pub fn peek(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    /// Consumes and returns the current token.
    pub fn advance(&mut self) -> &'a str {
        let passed = self.peek();
        let mut rest = self.text[self.end..].trim_start();
        while rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after).trim_start();
        }
        let in_word = |c: char| c.is_ascii_alphanumeric() || "_.-+>%^$@".contains(c);
        let mut escaped = false;
        let closes = |c: char| {
            let closes = c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            closes
        };
        let length = match rest.chars().next() {
            None => 0,
            Some('"') => rest[1..].find(closes).map_or(1, |index| index + 2),
            Some(c) if in_word(c) => rest.find(|c| !in_word(c)).unwrap_or(rest.len()),
            Some(c) => c.len_utf8(),
        };
        self.start = self.text.len() - rest.len();
        self.end = self.start + length;
        passed
    }

    /// Consumes the current token if it is `token`, and returns whether it was.
    pub fn accept(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// Consumes the current token, and returns what `read` makes of it. If that fails, the error
    /// says that `what` was expected.
    pub fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let value = read(self.peek()).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(value)
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.take("a number", |token| token.parse().ok())
    }

    pub fn at_text(&self) -> bool {
        self.peek().starts_with('"')
    }

    /// Consumes a quoted string, and returns its unescaped contents.
    pub fn text(&mut self) -> Parsed<String> {
        let quoted =
            self.take("text in quotes", |token| token.strip_prefix('"')?.strip_suffix('"'))?;
        let mut text = String::with_capacity(quoted.len());
        let mut chars = quoted.chars();
        while let Some(c) = chars.next() {
            text.extend(if c == '\\' {
                chars.next().map(|c| if c == 'n' { '\n' } else { c })
            } else {
                Some(c)
            });
        }
        Ok(text)
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        match self.peek() {
            "" => self.error(format!("expected {what}, found the end of the text")),
            token => self.error(format!("expected {what}, found `{token:.40}`")),
        }
    }

    pub fn error(&self, message: String) -> Diagnostic {
        let before = &self.text[..self.start];
        let line_start = before.rfind('\n').map_or(0, |index| index + 1);
        Diagnostic::error(message).at(Some(Location {
            file: self.name.to_owned(),
            line: before.matches('\n').count() as u32 + 1,
            column: before[line_start..].chars().count() as u32 + 1,
            excerpt: self.text[line_start..].lines().next().map(str::to_owned),
            width: self.peek().chars().count().max(1) as u32,
        }))
    }
}
