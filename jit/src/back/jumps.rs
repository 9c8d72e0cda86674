//! Jumps past several constructs, in languages whose `break` leaves only one.

use crate::ir::Label;

/// A `break` or a `continue`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Jump {
    pub label: Label,
    pub continues: bool,
}

impl Jump {
    /// Returns a number that identifies the jump within its function, and is never zero.
    pub fn number(self) -> u32 {
        2 * self.label.0 + 1 + u32::from(self.continues)
    }
}

/// The open loops and switches of C or WGSL, which can only be left one at a time. A jump that goes
/// further stores its number in the variable `jump` and breaks, and a test follows each statement
/// on its way.
#[derive(Default)]
pub struct OpenStatements(Vec<OpenStatement>);

struct OpenStatement {
    label: Label,
    is_loop: bool,
    /// The jumps that break from this statement in order to go further.
    passing: Vec<Jump>,
}

impl OpenStatements {
    pub fn open(&mut self, label: Label, is_loop: bool) {
        self.0.push(OpenStatement { label, is_loop, passing: Vec::new() });
    }

    /// Closes the innermost statement, and returns the lines that continue the jumps which broke
    /// from it.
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
        if go_further {
            tests.push("if (jump != 0u) { break; }".into());
        }
        tests
    }

    /// Returns the line that makes a jump.
    pub fn jump(&mut self, jump: Jump) -> String {
        self.direct_or_pass(jump).map_or_else(
            || format!("jump = {}u; break;", jump.number()),
            |keyword| format!("{keyword};"),
        )
    }

    /// Returns the number of statements that a jump must break from on its way.
    pub fn passed(&self, jump: Jump) -> usize {
        let inner = self.0.iter().rev().take_while(|statement| statement.label != jump.label);
        inner.filter(|statement| statement.is_loop || !jump.continues).count()
    }

    /// Returns the keyword that makes the jump directly. If there is none, records that the jump
    /// breaks from the innermost statement.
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
