//! Parses a header, which is a Python literal. The crates for this refuse some that NumPy writes:
//! names that are not ASCII, and fields with titles, which PyOpenCL's vectors have.

const MAX_DEPTH: usize = 64;

pub struct PythonLiteral<'a> {
    /// The literal's text in the header, without a string's quotes.
    pub text: &'a str,
    /// The position of that text in the header.
    pub start: usize,
    /// The items of a tuple or a list, or a dictionary's keys and values in turn.
    pub items: Option<Vec<Self>>,
}

struct LiteralParser<'a> {
    text: &'a str,
    at: usize,
}

pub fn parse(text: &str) -> Option<PythonLiteral<'_>> {
    let mut reader = LiteralParser { text, at: 0 };
    let literal = reader.literal(0)?;
    let rest = reader.peek();
    if rest.is_none() { Some(literal) } else { None }
}

impl<'a> LiteralParser<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Skips any spaces, and returns the next character.
    fn peek(&mut self) -> Option<char> {
        self.at = self.text.len() - self.rest().trim_start().len();
        self.rest().chars().next()
    }

    fn accept(&mut self, wanted: char) -> bool {
        let is_there = self.peek() == Some(wanted);
        self.at += usize::from(is_there);
        is_there
    }

    fn literal(&mut self, depth: usize) -> Option<PythonLiteral<'a>> {
        if depth >= MAX_DEPTH {
            return None;
        }
        let first = self.peek()?;
        let start = self.at;
        let items = match first {
            '(' => Some(self.items(')', depth)?),
            '[' => Some(self.items(']', depth)?),
            '{' => Some(self.items('}', depth)?),
            '\'' | '"' => return self.string(first),
            // Python 2 puts a `u` before Unicode strings.
            'u' => {
                self.at += 1;
                return self.literal(depth + 1);
            }
            _ => {
                self.at += self
                    .rest()
                    .find(|c: char| !c.is_ascii_alphanumeric())
                    .filter(|&length| length > 0)?;
                None
            }
        };
        Some(PythonLiteral { text: &self.text[start..self.at], start, items })
    }

    fn items(&mut self, close: char, depth: usize) -> Option<Vec<PythonLiteral<'a>>> {
        self.at += 1;
        let mut items = Vec::new();
        let mut may_go_on = true;
        while !self.accept(close) {
            if !may_go_on {
                return None;
            }
            items.push(self.literal(depth + 1)?);
            may_go_on = self.accept(if close == '}' && items.len() % 2 == 1 { ':' } else { ',' });
        }
        Some(items)
    }

    fn string(&mut self, quote: char) -> Option<PythonLiteral<'a>> {
        let start = self.at + 1;
        let mut is_escaped = false;
        let is_end = |c| {
            let was_escaped = is_escaped;
            is_escaped = c == '\\' && !was_escaped;
            c == quote && !was_escaped
        };
        let end = start + self.text[start..].find(is_end)?;
        self.at = end + 1;
        Some(PythonLiteral { text: &self.text[start..end], start, items: None })
    }
}

impl PythonLiteral<'_> {
    /// Returns the value under a key of a dictionary.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.items.as_ref()?.chunks_exact(2).rfind(|pair| pair[0].text == key).map(|pair| &pair[1])
    }

    /// Reads a tuple of numbers, or one number.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        let items = self.items.as_deref().unwrap_or(std::slice::from_ref(self));
        // Python 2 puts an `L` after long integers.
        items.iter().map(|item| item.text.trim_end_matches('L').parse().ok()).collect()
    }
}
