//! Finds the names that a section of CUDA's device library declares. It knows only as much C++ as
//! the library uses.

use std::ops::Range;

/// Returns where `text` names what it declares in a namespace. Operators are left out. So is a
/// namespace that has members, since its name must not pull all of them in.
pub fn declared_names(text: &str) -> Vec<Range<usize>> {
    let mut scanner = Scanner { text, token: 0..0, names: Vec::new() };
    scanner.advance();
    while !scanner.peek().is_empty() {
        match scanner.peek() {
            "}" | ";" => scanner.advance(),
            "namespace" => scanner.namespace(),
            _ => scanner.declaration(),
        }
    }
    scanner.names
}

struct Scanner<'a> {
    text: &'a str,
    /// The current token, which is empty at the end of the text.
    token: Range<usize>,
    names: Vec<Range<usize>>,
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

impl<'a> Scanner<'a> {
    fn peek(&self) -> &'a str {
        &self.text[self.token.clone()]
    }

    fn advance(&mut self) {
        assert!(self.token.start < self.text.len(), "a declaration has no end:\n{}", self.text);
        let rest = self.text[self.token.end..].trim_ascii_start();
        let length = match rest.as_bytes() {
            [] => 0,
            [b':', b':', ..] => 2,
            [b'"', ..] => rest[1..].find('"').expect("a string has an end") + 2,
            bytes => bytes.iter().take_while(|&&byte| is_in_word(byte)).count().max(1),
        };
        let start = self.text.len() - rest.len();
        self.token = start..start + length;
    }

    /// Skips a token, or all up to its partner if it opens a bracket.
    fn skip(&mut self) {
        let end = match self.peek() {
            "(" => ")",
            "{" => "}",
            _ => return self.advance(),
        };
        self.advance();
        while self.peek() != end {
            self.skip();
        }
        self.advance();
    }

    /// Skips a template's parameters or arguments. A comparison in them must be in parentheses.
    fn skip_angles(&mut self) {
        self.advance();
        while self.peek() != ">" {
            if self.peek() == "<" { self.skip_angles() } else { self.skip() }
        }
        self.advance();
    }

    fn namespace(&mut self) {
        self.advance();
        let name = self.token.clone();
        self.advance();
        if self.peek() == "=" {
            self.names.push(name);
            return self.skip_rest();
        }
        self.advance();
        if self.peek() == "}" {
            self.names.push(name);
        }
    }

    /// Reads a declaration, whose name is the last word before its parameters, body or value.
    fn declaration(&mut self) {
        let mut name = None;
        let is_enum = self.peek() == "enum";
        loop {
            match self.peek() {
                "operator" => return self.skip_rest(),
                "(" | "{" | "[" | "=" | ":" | ";" => break,
                "<" => self.skip_angles(),
                "__attribute__" | "alignas" | "decltype" => {
                    self.advance();
                    self.skip();
                }
                word => {
                    if word.bytes().all(is_in_word) {
                        name = Some(self.token.clone());
                    }
                    self.advance();
                }
            }
        }
        self.names.extend(name);
        if is_enum { self.enumerators() } else { self.skip_rest() }
    }

    fn enumerators(&mut self) {
        while self.peek() != "}" {
            let is_before_name = matches!(self.peek(), "{" | ",");
            self.advance();
            if is_before_name && self.peek() != "}" {
                self.names.push(self.token.clone());
            }
        }
    }

    /// Skips to the end of a declaration: its semicolon, or its body.
    fn skip_rest(&mut self) {
        loop {
            let is_last = matches!(self.peek(), ";" | "{");
            self.skip();
            if is_last {
                return;
            }
        }
    }
}
