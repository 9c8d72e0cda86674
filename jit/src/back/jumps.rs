//! What the jumps of a function ask of each construct.

use crate::ir::{Function, Inst, Label, Op, Region};

/// A `break` or a `continue`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Jump {
    pub label: Label,
    pub continues: bool,
}

impl Jump {
    /// Tells the jumps of a function apart, and is never zero.
    pub fn number(self) -> u32 {
        2 * self.label.0 + 1 + u32::from(self.continues)
    }
}

/// The open loops and switches of C or WGSL, which are left one at a time. A jump that goes further
/// notes its number in the variable `jump` and breaks, and each statement on the way is followed by
/// a test.
#[derive(Default)]
pub struct Statements(Vec<Statement>);

struct Statement {
    label: Label,
    is_loop: bool,
    /// The jumps that break from it in order to go further.
    passing: Vec<Jump>,
}

impl Statements {
    pub fn open(&mut self, label: Label, is_loop: bool) {
        self.0.push(Statement { label, is_loop, passing: Vec::new() });
    }

    /// Ends the innermost, and returns the lines that carry on with the jumps that broke from it.
    pub fn close(&mut self) -> Vec<String> {
        let mut tests = Vec::new();
        let mut go_further = false;
        for jump in self.0.pop().expect("a statement is open").passing {
            match self.direct_or_pass(jump) {
                Some(keyword) => tests
                    .push(format!("if (jump == {}u) {{ jump = 0u; {keyword}; }}", jump.number())),
                None => go_further = true,
            }
        }
        tests.extend(go_further.then(|| "if (jump != 0u) { break; }".into()));
        tests
    }

    /// The line that makes a jump.
    pub fn jump(&mut self, jump: Jump) -> String {
        self.direct_or_pass(jump).map_or_else(
            || format!("jump = {}u; break;", jump.number()),
            |keyword| format!("{keyword};"),
        )
    }

    /// How many statements are in a jump's way.
    pub fn passed(&self, jump: Jump) -> usize {
        let inner = self.0.iter().rev().take_while(|statement| statement.label != jump.label);
        inner.filter(|statement| statement.is_loop || !jump.continues).count()
    }

    /// The keyword that makes the jump. If none can, notes that it breaks from the innermost
    /// statement.
    fn direct_or_pass(&mut self, jump: Jump) -> Option<&'static str> {
        if self.passed(jump) == 0 {
            return Some(if jump.continues { "continue" } else { "break" });
        }
        let passing = &mut self.0.last_mut()?.passing;
        if !passing.contains(&jump) {
            passing.push(jump);
        }
        None
    }
}

#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// A `break` leaves it from elsewhere than the end of one of its regions, so it must be
    /// something that can be broken from.
    pub is_broken_from_within: bool,
    /// It is a loop that no jump leaves.
    pub is_endless: bool,
}

pub fn facts(function: &Function) -> Vec<Facts> {
    let mut finder = Finder {
        facts: vec![Facts::default(); function.label_count()],
        depths: vec![0; function.label_count()],
    };
    finder.region(&function.body, None, 0);
    finder.facts
}

struct Finder {
    facts: Vec<Facts>,
    /// The function's body has depth 0.
    depths: Vec<usize>,
}

impl Finder {
    /// Returns the least depth at which a jump from the region goes on.
    fn region(&mut self, region: &Region, owner: Option<Label>, depth: usize) -> usize {
        region.insts.iter().map(|inst| self.inst(inst, owner, depth)).min().unwrap_or(depth)
    }

    fn inst(&mut self, inst: &Inst, owner: Option<Label>, depth: usize) -> usize {
        match (&inst.op, inst.op.label()) {
            (_, Some(label)) => {
                self.depths[label.index()] = depth + 1;
                let regions =
                    inst.regions.iter().map(|region| self.region(region, Some(label), depth + 1));
                let least = regions.min().unwrap_or(depth);
                self.facts[label.index()].is_endless =
                    least > depth && matches!(inst.op, Op::Loop(_));
                least
            }
            (&Op::Break(label), _) => {
                self.facts[label.index()].is_broken_from_within |= owner != Some(label);
                self.depths[label.index()] - 1
            }
            (&Op::Continue(label), _) => self.depths[label.index()],
            (Op::Return, _) => 0,
            _ => usize::MAX,
        }
    }
}
