//! Branches, loops and jumps. Barriers occur only in constructs that the whole group enters and
//! leaves together.

use super::{Generator, INT, Place, Shape, UINT};

/// A `break`, `continue`, `goto` or `return` that may be written here.
#[derive(Clone)]
pub struct Jump {
    pub keyword: String,
    /// Whether the whole group must take the jump together.
    pub is_uniform: bool,
    /// The counter that the jump decrements, if it may go backwards.
    pub fuel: Option<String>,
}

impl Generator {
    pub fn construct(&mut self) {
        let before = self.function.clone();
        if self.function.is_converged && self.one_in(2) {
            // A label that the whole group jumps to cannot be placed in divergent code.
            self.function.is_converged = false;
            self.function.fuel = None;
        }
        match self.rng.u32(..12) {
            0..4 => self.if_chain(),
            4..8 => self.repeat(),
            8 | 9 => self.switch(),
            10 if self.function.fuel.is_none() => self.tangle(),
            _ => {
                let label = self.name("past");
                self.allow(&format!("goto {label}"), None);
                self.repeat();
                self.line(format!("{label}:;"));
            }
        }
        self.function.is_converged = before.is_converged;
        self.function.fuel = before.fuel;
        self.function.jumps = before.jumps;
    }

    fn allow(&mut self, keyword: &str, fuel: Option<&str>) {
        let jump = Jump {
            keyword: keyword.into(),
            is_uniform: self.function.is_converged,
            fuel: fuel.map(Into::into),
        };
        self.function.jumps.retain(|outer| outer.keyword != keyword);
        self.function.jumps.push(jump);
    }

    fn test(&mut self) -> String {
        self.uniform_if(self.function.is_converged, |this| this.condition(1))
    }

    fn selector(&mut self, count: u32) -> String {
        format!(
            "{} % {count}",
            self.uniform_if(self.function.is_converged, |this| this.expression(UINT, 1))
        )
    }

    /// Writes the statements between a pair of braces.
    fn body(&mut self, most: u32) {
        let scope = self.variables.len();
        let callees = self.callees.len();
        self.depth += 1;
        for _ in 0..self.rng.u32(1..=most).min(self.function.budget.max(1)) {
            self.statement();
        }
        self.leave_scope(scope);
        self.callees.truncate(callees);
        self.depth -= 1;
    }

    pub fn leave_scope(&mut self, scope: usize) {
        while self.variables.len() > scope {
            self.observe(self.variables[self.variables.len() - 1].clone());
            self.variables.pop();
        }
    }

    fn if_chain(&mut self) {
        for arm in 0..self.pick(&[1, 1, 1, 2, 3]) {
            let test = self.test();
            self.line(format!("{}if ({test}) {{", if arm == 0 { "" } else { "} else " }));
            self.body(3);
        }
        if self.rng.bool() {
            self.line("} else {");
            self.body(2);
        }
        self.line("}");
    }

    fn repeat(&mut self) {
        let counter = self.name("i");
        let count = self.selector(4);
        let scope = self.variables.len();
        let (open, close) = match (self.function.fuel.clone(), self.rng.u32(..6)) {
            (Some(fuel), 0..3) => {
                (format!("while ({fuel}-- > 0 && {}) {{", self.test()), "}".into())
            }
            (Some(fuel), _) => {
                ("do {".into(), format!("}} while ({fuel}-- > 0 && {});", self.test()))
            }
            (None, form) => {
                let ty = self.integer_type(1);
                let counted = Place::new(&counter, Shape::Number(ty)).read_only();
                self.variables.push(Place { is_uniform: self.function.is_converged, ..counted });
                let (open, close) = match form {
                    0 => (
                        format!("for ({ty} {counter} = 0; {counter} < 3; {counter}++) {{"),
                        "}".into(),
                    ),
                    1 => (
                        format!(
                            "for ({ty} {counter} = 0; {counter} < 4 && {counter} <= {count}; \
                             ++{counter}) {{"
                        ),
                        "}".into(),
                    ),
                    2 => (
                        format!(
                            "for ({ty} {counter} = {count} * 2 + 1; {counter} > 1; {counter} -= \
                             2) {{"
                        ),
                        "}".into(),
                    ),
                    3 => (
                        format!("{{ {ty} {counter} = {count}; do {{"),
                        format!("}} while ({counter}-- > 0); }}"),
                    ),
                    4 => (
                        format!("{{ {ty} {counter} = {count}; while ({counter}--) {{"),
                        "} }".into(),
                    ),
                    _ => (
                        format!("for ({ty} {counter} = {count};;) {{ if (++{counter} > 3) break;"),
                        "}".into(),
                    ),
                };
                (open, close)
            }
        };
        self.allow("break", None);
        self.allow("continue", None);
        self.line(with_hint(open));
        self.body(4);
        self.variables.truncate(scope);
        self.line(close);
    }

    fn cases(&mut self) -> Vec<String> {
        let mut cases: Vec<String> =
            (0..5).map(|case| format!("case {case}")).chain(["default".into()]).collect();
        self.rng.shuffle(&mut cases);
        cases.truncate(self.rng.usize(2..5));
        cases
    }

    fn switch(&mut self) {
        let selector = self.selector(5);
        self.line(format!("switch ({selector}) {{"));
        self.allow("break", None);
        let (outer, others): (Vec<_>, _) =
            self.function.labels.drain(..).partition(|label| !label.starts_with("to"));
        self.function.labels = others;
        for case in self.cases() {
            self.line(format!("{case}: {{"));
            if !self.one_in(5) {
                self.body(2);
            }
            let end = self.pick(&["} break;", "} break;", "}"]);
            self.line(end);
        }
        self.line("}");
        self.function.labels.extend(outer);
    }

    /// Writes statements with labels at any depth, which `goto` or a `switch` jumps to.
    fn tangle(&mut self) {
        let fuel = self.name("fuel");
        let outer = std::mem::take(&mut self.function.labels);
        let amount = self.rng.u32(2..9);
        self.line(format!("{{ {INT} {fuel} = {amount};"));
        let is_switch = self.one_in(3);
        let selector = self.selector(5);
        if is_switch {
            self.function.labels = self.cases();
            self.allow("break", None);
        }
        for _ in 0..self.rng.u32(u32::from(!is_switch)..4) {
            let label = self.name("to");
            self.allow(&format!("goto {label}"), Some(&fuel));
            self.function.labels.push(label);
        }
        self.line(if is_switch { format!("switch ({selector}) {{") } else { "{".into() });
        self.function.fuel = Some(fuel);
        self.function.budget += 2;
        for _ in 0..3 {
            self.body(2);
            self.jump();
        }
        for label in std::mem::replace(&mut self.function.labels, outer) {
            self.line(format!("{label}: {} += {};", self.function.digest, self.text.len() % 100));
        }
        self.line("} }");
    }

    pub fn maybe_label(&mut self) {
        if self.function.fuel.is_some()
            && self.one_in(2)
            && let Some(index) = self.rng.choice(0..self.function.labels.len())
        {
            let label = self.function.labels.swap_remove(index);
            self.line(format!("{label}:;"));
        }
    }

    pub fn jump(&mut self) -> Option<()> {
        let is_converged = self.function.is_converged;
        let allowed: Vec<&Jump> =
            self.function.jumps.iter().filter(|jump| is_converged || !jump.is_uniform).collect();
        let index = self.rng.choice(0..allowed.len())?.max(self.rng.usize(..allowed.len()));
        let Jump { keyword, fuel, .. } = allowed[index].clone();
        if keyword == "return" && !self.one_in(3) {
            return None;
        }
        let test = self.test();
        let value = if keyword == "return" { self.result() } else { String::new() };
        let spending = fuel.map_or(String::new(), |fuel| format!(" && {fuel}-- > 0"));
        self.line(format!("if ({test}{spending}) {keyword} {value};"));
        Some(())
    }
}

/// Gives half of all loops a hint on unrolling, which the length of their first line chooses.
fn with_hint(mut line: String) -> String {
    let keyword = ["for (", "while (", "do {"].iter().filter_map(|word| line.find(word)).min();
    if let Some(hint) = ["unroll", "unroll 2", "unroll 3", "nounroll"].get(line.len() % 8) {
        line.insert_str(keyword.expect("the line opens a loop"), &format!("_Pragma({hint:?}) "));
    }
    line
}
