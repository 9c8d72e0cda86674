//! Tokens, and the small phrases made of them: numbers, operands and declarations.

use super::types::{FundamentalKind, FundamentalType};
use super::warp::WARP_SIZE;
use super::{check, invalid};
use crate::error::Result;

/// A token is a word with all its dots, a string, or one other character. The end of the text is
/// the empty token.
pub struct Tokens<'a> {
    rest: &'a str,
    next: &'a str,
    next_line: u32,
    /// The line of the token taken last.
    pub line: u32,
}

#[derive(Clone, Debug)]
pub enum ParsedOperand<'a> {
    /// A name plus an offset.
    Name(&'a str, u64),
    Integer(u64),
    F32(u32),
    F64(u64),
    /// An address, in square brackets.
    Address(Box<Self>),
    /// A vector, in braces.
    Vector(Vec<Self>),
    /// The arguments or results of a call, in parentheses.
    List(Vec<Self>),
    /// `generic(name) + offset`, in an initialiser.
    Generic(&'a str, u64),
    /// A predicate after `!`.
    Negated(&'a str),
    /// Two destinations, with `|` between them.
    Pair([&'a str; 2]),
}

/// What follows the state space in a declaration.
pub struct Declaration<'a> {
    pub name: &'a str,
    pub ty: FundamentalType,
    pub alignment: u64,
    /// The number of elements; `None` for empty brackets.
    pub elements: Option<u64>,
}

impl Declaration<'_> {
    pub fn bytes(&self) -> Result<u64> {
        match self.elements.and_then(|elements| elements.checked_mul(self.ty.bytes())) {
            Some(bytes @ 1..0x1_0000_0000) => Ok(bytes),
            _ => invalid(format!("`{}` has no valid size", self.name)),
        }
    }

    /// Returns an address after `end` that is aligned as declared and no further, with a gap before
    /// it.
    pub fn place_after(&self, end: u64) -> u64 {
        if end == 0 { 0 } else { (end + 64).next_multiple_of(2 * self.alignment) + self.alignment }
    }
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '%' | '.')
}

fn number(token: &str) -> Option<ParsedOperand<'static>> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()
    };
    match token.split_at_checked(2) {
        Some(("0f" | "0F", digits)) if digits.len() == 8 => {
            u32::from_str_radix(digits, 16).ok().map(ParsedOperand::F32)
        }
        Some(("0d" | "0D", digits)) if digits.len() == 16 => {
            u64::from_str_radix(digits, 16).ok().map(ParsedOperand::F64)
        }
        Some(("0x" | "0X", digits)) => integer(digits, 16).map(ParsedOperand::Integer),
        _ if token.contains('.') => {
            token.parse().ok().map(|value: f64| ParsedOperand::F64(value.to_bits()))
        }
        _ => {
            integer(token, if token.starts_with('0') { 8 } else { 10 }).map(ParsedOperand::Integer)
        }
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { rest: text, next: "", next_line: 1, line: 1 };
        tokens.take();
        tokens
    }

    fn advance(&mut self, length: usize) -> &'a str {
        let (passed, rest) = self.rest.split_at(length);
        self.next_line += passed.bytes().filter(|&byte| byte == b'\n').count() as u32;
        self.rest = rest;
        passed
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        self.line = self.next_line;
        loop {
            self.advance(self.rest.len() - self.rest.trim_ascii_start().len());
            match self.rest.get(..2) {
                Some("//") => self.advance(self.rest.find('\n').unwrap_or(self.rest.len())),
                Some("/*") if let Some(end) = self.rest[2..].find("*/") => self.advance(end + 4),
                _ => break,
            };
        }
        let length = match self.rest.chars().next() {
            None => 0,
            Some('"') => self.rest[1..].find('"').map_or(1, |end| end + 2),
            // A register's type may follow without a space.
            Some('.') if self.rest.starts_with(".reg.") => ".reg".len(),
            Some(first) if is_word_character(first) => {
                self.rest.find(|character| !is_word_character(character)).unwrap_or(self.rest.len())
            }
            Some(other) => other.len_utf8(),
        };
        let token = self.advance(length);
        std::mem::replace(&mut self.next, token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.next == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        let found = self.take();
        check!(found == token, "expected `{token}`, found `{found}`");
        Ok(())
    }

    pub fn identifier(&mut self) -> Result<&'a str> {
        let token = self.take();
        let starts_well = token.starts_with(|first: char| first.is_ascii_alphabetic())
            || (token.len() > 1 && token.starts_with(['_', '$', '%']));
        check!(starts_well && !token[1..].contains(['.', '%']), "expected a name, found `{token}`");
        check!(token != "WARP_SZ", "`{token}` is predefined");
        Ok(token)
    }

    pub fn integer(&mut self) -> Result<u64> {
        let negative = self.eat("-");
        let token = self.take();
        match number(token) {
            Some(ParsedOperand::Integer(value)) => {
                Ok(if negative { value.wrapping_neg() } else { value })
            }
            _ => invalid(format!("expected an integer, found `{token}`")),
        }
    }

    /// Parses comma-separated items up to and including the token `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn offset(&mut self) -> Result<u64> {
        if self.eat("+") { self.integer() } else { Ok(0) }
    }

    pub fn operand(&mut self) -> Result<ParsedOperand<'a>> {
        if self.next == "-" {
            return self.integer().map(ParsedOperand::Integer);
        }
        Ok(match self.take() {
            "{" => ParsedOperand::Vector(self.list("}", Self::operand)?),
            "(" => ParsedOperand::List(self.list(")", Self::operand)?),
            "[" => {
                let inner = self.operand()?;
                self.expect("]")?;
                ParsedOperand::Address(Box::new(inner))
            }
            "!" => ParsedOperand::Negated(self.identifier()?),
            "WARP_SZ" => ParsedOperand::Integer(WARP_SIZE as u64),
            first if self.eat("|") => ParsedOperand::Pair([first, self.take()]),
            "generic" if self.eat("(") => {
                let name = self.identifier()?;
                self.expect(")")?;
                ParsedOperand::Generic(name, self.offset()?)
            }
            token if token.starts_with(|first: char| first.is_ascii_digit()) => {
                return number(token)
                    .map_or_else(|| invalid(format!("`{token}` is no number")), Ok);
            }
            token if token.starts_with(is_word_character) => {
                ParsedOperand::Name(token, self.offset()?)
            }
            token => return invalid(format!("expected an operand, found `{token}`")),
        })
    }

    pub fn ty(&mut self) -> Result<FundamentalType> {
        let token = self.take();
        token
            .strip_prefix('.')
            .and_then(FundamentalType::named)
            // Only instructions have the bf16 types.
            .filter(|ty| !ty.is_brain_float())
            .map_or_else(|| invalid(format!("unknown type `{token}`")), Ok)
    }

    pub fn declaration(&mut self) -> Result<Declaration<'a>> {
        let alignment = if self.eat(".align") { Some(self.integer()?) } else { None };
        let ty = self.ty()?;
        check!(ty.kind != FundamentalKind::Predicate, "only registers can be predicates");
        let alignment = alignment.unwrap_or(ty.bytes());
        check!(
            alignment.is_power_of_two() && alignment < 1 << 20,
            "{alignment} is no valid alignment"
        );
        // What a pointer parameter points to is only a hint.
        if self.eat(".ptr") {
            let _ = self.eat(".global")
                || self.eat(".shared")
                || self.eat(".const")
                || self.eat(".local");
            if self.eat(".align") {
                self.integer()?;
            }
        }
        let name = self.identifier()?;
        let elements =
            if self.eat("[") { self.list("]", Self::integer)?.first().copied() } else { Some(1) };
        Ok(Declaration { name, ty, alignment, elements })
    }
}

impl ParsedOperand<'_> {
    /// The destination that discards its value.
    pub const SINK: Self = Self::Name("_", 0);

    /// The destinations of an instruction whose second one is optional. A missing one is the sink.
    pub fn both_destinations(self) -> [Self; 2] {
        match self {
            Self::Pair(names) => names.map(|name| Self::Name(name, 0)),
            only => [only, Self::SINK],
        }
    }

    /// The bits of a literal as a value of the type.
    pub fn literal(&self, ty: FundamentalType) -> Result<u64> {
        Ok(match (self, ty.kind, ty.bits) {
            (&Self::Integer(value), FundamentalKind::Predicate, _) => u64::from(value != 0),
            (
                &Self::Integer(value),
                FundamentalKind::Bits | FundamentalKind::Signed | FundamentalKind::Unsigned,
                _,
            ) => value & ty.mask(),
            (&Self::F32(bits), FundamentalKind::Float | FundamentalKind::Bits, 32) => bits.into(),
            (&Self::F64(bits), FundamentalKind::Float | FundamentalKind::Bits, 64) => bits,
            (&Self::F64(bits), FundamentalKind::Float, 32) => {
                (f64::from_bits(bits) as f32).to_bits().into()
            }
            _ => return invalid(format!("{self:?} is no operand of type {ty}")),
        })
    }
}
