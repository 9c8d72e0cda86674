//! Writes a random `fn(u64, u64) -> u64`. It is valid Rust, always ends, and never panics.

use fastrand::Rng;

/// Returns the source of the function `seed_N`.
pub fn function(seed: u64) -> String {
    let numbers = vec!["a".into(), "b".into()];
    let mut writer = FunctionWriter { random: Rng::with_seed(seed), numbers, name_count: 0 };
    let statements = Vec::from_iter((0..4).map(|_| writer.statement()));
    let statements = statements.join("\n    ");
    format!(
        "#[device]\nfn seed_{seed}(a: u64, b: u64) -> u64 {{\n    let mut hash = 0u64;\n    \
         let values = [a, 3, b, a % 9, 1];\n    \
         let mut table = [a, b, a % 7, b % 5, a ^ b];\n    {statements}\n    \
         table.into_iter().fold(hash, mixed)\n}}\n"
    )
}

struct FunctionWriter {
    random: Rng,
    /// The `u64` variables in scope.
    numbers: Vec<String>,
    name_count: usize,
}

/// An expression for an iterator of `u64`, and what a device can do with it.
struct Items {
    text: String,
    /// Whether it knows its length without calling a closure.
    is_counted: bool,
    is_reversible: bool,
}

impl FunctionWriter {
    fn fresh_name(&mut self) -> String {
        self.name_count += 1;
        format!("v{}", self.name_count)
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// Returns a new variable's name, and what `write` writes with it in scope.
    fn with_variable(&mut self, write: impl FnOnce(&mut Self) -> String) -> (String, String) {
        let name = self.fresh_name();
        // It stands there twice, so that it is used more often.
        self.numbers.extend([name.clone(), name.clone()]);
        let text = write(self);
        self.numbers.truncate(self.numbers.len() - 2);
        (name, text)
    }

    /// Writes a closure of one parameter, whose pattern starts with `prefix`.
    fn closure(&mut self, prefix: &str, body: impl FnOnce(&mut Self) -> String) -> String {
        let (name, body) = self.with_variable(body);
        format!("|{prefix}{name}| {body}")
    }

    fn statement(&mut self) -> String {
        let name = self.fresh_name();
        match self.random.u8(..7) {
            0 => {
                let value = self.number(3);
                self.numbers.push(name.clone());
                format!("let {name}: u64 = {value}; hash = mixed(hash, {name});")
            }
            1 => {
                let items = self.items(3).text;
                let [skips, ends] = [(); 2].map(|()| self.truth(0));
                format!(
                    "for {name} in {items} {{ if {skips} && {name} % 2 == 0 {{ continue; }} \
                     hash = mixed(hash, {name}); if {ends} && {name} > 4 {{ break; }} }}"
                )
            }
            2 => {
                let items = self.items(2);
                let end =
                    if items.is_reversible && self.random.bool() { "next_back" } else { "next" };
                let test = self.closure("", |this| this.truth(0));
                format!(
                    "{{ let mut {name} = {}; hash = mixed(hash, {name}.{end}().unwrap_or(9)); \
                     hash ^= {name}.any({test}) as u64; hash = {name}.fold(hash, mixed); }}",
                    items.text
                )
            }
            3 => {
                let (parameter, value) = self.with_variable(|this| this.number(2));
                let mode = self.pick(&["", "move "]);
                format!(
                    "{{ let mut {name} = {mode}|{parameter}: u64| {{ hash = mixed(hash, {value}); \
                     table[1] ^= hash; hash ^ table[1] }}; \
                     let result = {name}(a) ^ twice(b, &mut {name}); hash ^= result; }}"
                )
            }
            4 => {
                let key = self.closure("&", |this| this.small());
                format!("table.sort_by_key({key}); table.swap(0, {} as usize);", self.small())
            }
            5 => format!("table = table.map({});", self.closure("", |this| this.number(2))),
            _ => format!("hash = mixed(hash, {}.fold(1, mixed));", self.items(4).text),
        }
    }

    fn leaf(&mut self) -> String {
        match self.random.u8(..6) {
            0 => format!("{}u64", self.random.u8(..9)),
            _ => self.numbers[self.random.usize(..self.numbers.len())].clone(),
        }
    }

    /// Writes a number below five.
    fn small(&mut self) -> String {
        format!("({} % 5)", self.leaf())
    }

    fn number(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        match self.random.u8(..10) {
            0 | 1 => {
                let operator = self.pick(&["+", "-", "*", "^", "&", "|"]);
                format!("({} {operator} {})", self.number(depth), self.leaf())
            }
            2 => format!("{}.unwrap_or({})", self.option(depth), self.leaf()),
            3 => format!(
                "(if {} {{ {} }} else {{ {} }})",
                self.truth(depth),
                self.number(depth),
                self.leaf()
            ),
            4 => {
                let token = self.token(depth);
                let (name, value) = self.with_variable(|this| this.number(depth));
                format!(
                    "(match {token} {{ Token::End => 1, Token::Small(small) => u64::from(small), \
                     Token::Pair {{ right: Some({name}), .. }} \
                     | Token::Pair {{ left: {name}, .. }} => {value} }})"
                )
            }
            5 => format!("twice({}, {})", self.leaf(), self.closure("", |this| this.number(depth))),
            6 => {
                let total = self.pick(&["sum::<u64>()", "product::<u64>()", "count() as u64"]);
                format!("({}.{total})", self.items(depth).text)
            }
            7 => {
                let (name, value) = self.with_variable(|this| this.number(depth));
                format!(
                    "(|| -> Result<u64, u8> {{ let {name} = {}.ok_or(3u8)?; Ok({value}) }})()\
                     .unwrap_or_else(u64::from)",
                    self.option(depth)
                )
            }
            8 => format!("std::cmp::max(({}, a), ({}, b)).1", self.small(), self.small()),
            _ => format!("u8::try_from({}).map_or(7, u64::from)", self.number(depth)),
        }
    }

    fn truth(&mut self, depth: u32) -> String {
        let comparison = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        let Some(depth) = depth.checked_sub(1) else {
            return format!("({} {comparison} {})", self.small(), self.small());
        };
        match self.random.u8(..3) {
            0 => format!("({} {comparison} {})", self.token(depth), self.token(depth)),
            1 => format!("({} {comparison} {})", self.option(depth), self.option(depth)),
            _ => {
                let items = self.items(depth).text;
                let method = self.pick(&["any", "all"]);
                format!("{items}.{method}({})", self.closure("", |this| this.truth(0)))
            }
        }
    }

    fn token(&mut self, depth: u32) -> String {
        format!(
            "(match {} {{ 0 => Token::default(), 1 => Token::Small({} as u8), \
             _ => Token::Pair {{ left: {}, right: {} }} }})",
            self.small(),
            self.leaf(),
            self.small(),
            self.option(depth)
        )
    }

    fn option(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return format!("{}.checked_sub({})", self.leaf(), self.small());
        };
        let choice = self.random.u8(..10);
        let source = if choice < 4 { self.option(depth) } else { self.items(depth).text };
        let call = match choice {
            0 => format!("map({})", self.closure("", |this| this.number(depth))),
            1 => format!("and_then({})", self.closure("", |this| this.option(depth))),
            2 => format!("filter({})", self.closure("&", |this| this.truth(depth))),
            3 => format!("{}({})", self.pick(&["or", "xor", "and", "min"]), self.option(depth)),
            4 => self.pick(&["min()", "max()", "last()", "reduce(mixed)", "next()"]).into(),
            5 => format!("nth({} as usize)", self.small()),
            6 => format!("find({})", self.closure("&", |this| this.truth(0))),
            7 => format!("position({}).map(|k| k as u64)", self.closure("", |this| this.truth(0))),
            _ => {
                let method = self.pick(&["min_by_key", "max_by_key"]);
                format!("{method}({})", self.closure("&", Self::small))
            }
        };
        format!("{source}.{call}")
    }

    fn source(&mut self) -> Items {
        let text = match self.random.u8(..5) {
            0 => format!("({}..{} + 2)", self.small(), self.small()),
            1 => format!("[{}, {}, b].into_iter()", self.leaf(), self.leaf()),
            2 => format!("values[{} as usize..].iter().copied()", self.small()),
            3 => format!("({}..={} + 1)", self.small(), self.small()),
            _ => {
                let text = format!("Digits({})", self.leaf());
                return Items { text, is_counted: false, is_reversible: false };
            }
        };
        // Only arrays and slices have an exact length on the host.
        Items { is_counted: !text.starts_with('('), is_reversible: true, text }
    }

    fn items(&mut self, depth: u32) -> Items {
        let Some(depth) = depth.checked_sub(1) else { return self.source() };
        let Items { text, is_counted, is_reversible } = self.items(depth);
        let count = format!("{} as usize", self.small());
        let (call, is_counted, is_reversible) = match self.random.u8(..15) {
            0 | 1 if is_reversible => ("rev()".into(), is_counted, true),
            2 => (format!("skip({count})"), is_counted, is_counted),
            3 => (format!("take({count} + 1)"), is_counted, is_counted),
            4 => (format!("step_by({count} + 1)"), is_counted, is_counted),
            5 => ("enumerate().map(|(k, v)| mixed(v, k as u64))".into(), false, is_counted),
            6 => {
                let other = self.source();
                let call = format!("zip({}).map(|(x, y)| x * 3 + y)", other.text);
                (call, false, is_counted && other.is_counted)
            }
            7 => {
                let other = self.source();
                (format!("chain({})", other.text), false, is_reversible && other.is_reversible)
            }
            8 => (
                format!("filter({})", self.closure("&", |this| this.truth(0))),
                false,
                is_reversible,
            ),
            9 => (
                format!("filter_map({})", self.closure("", |this| this.option(0))),
                false,
                is_reversible,
            ),
            10 => {
                let method = self.pick(&["take_while", "skip_while"]);
                (format!("{method}({})", self.closure("&", |this| this.truth(0))), false, false)
            }
            11 => (
                format!("flat_map({})", self.closure("", |this| format!("0..{}", this.small()))),
                false,
                false,
            ),
            12 => (
                "scan(1u64, |sum, v| { *sum += v; (*sum % 7 != 0).then_some(*sum) })".into(),
                false,
                false,
            ),
            _ => (
                format!("map({})", self.closure("", |this| this.number(depth.min(1)))),
                false,
                is_reversible,
            ),
        };
        Items { text: format!("{text}.{call}"), is_counted, is_reversible }
    }
}
