//! Lowers a `switch` whose cases all stand directly in its body.
//!
//! Cases that fall through into one another form a chain, which shares one region of the IR's
//! switch. Within the region, each case tests whether it has been reached.

use rustc_hash::FxHashMap;

use super::CFunctionLowering;

use crate::front::c::ast::{StmtId, StmtKind, Switch};
use crate::front::structurize::{JumpRoute, LabelId};
use crate::ir::{Binary, Compare, Value};

/// A run of case labels, and the statements up to the next label.
#[derive(Default)]
struct CaseSection {
    values: Vec<u64>,
    is_default: bool,
    statements: Vec<StmtId>,
}

impl CFunctionLowering<'_, '_> {
    pub(super) fn switch(&mut self, switch: &Switch) {
        let selector = self.value(switch.selector);
        let sections = self.sections(switch);
        let chains: Vec<_> = sections
            .split_inclusive(|section| {
                section.statements.last().is_some_and(|&last| self.never_falls_through(last))
            })
            .collect();
        for (index, &chain) in chains.iter().enumerate() {
            let values: Vec<u64> =
                chain.iter().flat_map(|section| &section.values).copied().collect();
            let has_default = chain.iter().any(|section| section.is_default);
            let cases = if has_default { None } else { Some(&values[..]) };
            self.open_case(index, selector, cases, switch.exit);
            self.fallthrough_chain(selector, chain);
        }
        if !chains.is_empty() {
            self.builder.end(&[]);
        }
    }

    fn open_case(&mut self, index: usize, selector: Value, values: Option<&[u64]>, exit: LabelId) {
        if index == 0 {
            let label = self.builder.begin_switch(selector, values);
            self.targets.set(exit, JumpRoute::Break(label));
        } else {
            self.builder.begin_case(&[], values);
        }
    }

    /// Splits the body into sections. Also allocates the body's variables, since every case can see
    /// them.
    fn sections(&mut self, switch: &Switch) -> Vec<CaseSection> {
        let mut values = values_by_label(switch);
        let mut sections: Vec<CaseSection> = Vec::new();
        for id in self.program[switch.body].kind.children() {
            if let StmtKind::Declare(variable) = self.program[id].kind {
                self.allocate(variable);
            }
            let StmtKind::Case(label) = self.program[id].kind else {
                if let Some(section) = sections.last_mut() {
                    section.statements.push(id);
                }
                continue;
            };
            let mut section =
                sections.pop_if(|last| last.statements.is_empty()).unwrap_or_default();
            section.values.extend(values.remove(&label).unwrap_or_default());
            section.is_default |= switch.default == Some(label);
            sections.push(section);
        }
        sections
    }

    /// Returns whether control certainly does not reach the end of a statement.
    fn never_falls_through(&self, id: StmtId) -> bool {
        match &self.program[id].kind {
            StmtKind::Goto(_) | StmtKind::Return(_) => true,
            StmtKind::Block(statements) => {
                statements.last().is_some_and(|&last| self.never_falls_through(last))
            }
            _ => false,
        }
    }

    fn fallthrough_chain(&mut self, selector: Value, chain: &[CaseSection]) {
        // A section runs if the selector names it or an earlier one; after a default, unless it
        // names a later one.
        let guarded = chain.len() - 1;
        let default = chain.iter().position(|section| section.is_default).unwrap_or(guarded);
        let mut tests = vec![selector; guarded];
        let mut named = None;
        for index in 0..default {
            tests[index] =
                self.extend_test(named, selector, &chain[index], Compare::Eq, Binary::Or);
            named = Some(tests[index]);
        }
        let mut unnamed = None;
        for index in (default..guarded).rev() {
            let later = &chain[index + 1];
            tests[index] = self.extend_test(unnamed, selector, later, Compare::Ne, Binary::And);
            unnamed = Some(tests[index]);
        }
        for (index, section) in chain.iter().enumerate() {
            let guard = tests.get(index);
            if let Some(&test) = guard {
                self.builder.begin_if(test);
            }
            for &statement in &section.statements {
                self.statement(statement);
            }
            if guard.is_some() {
                self.builder.end(&[]);
            }
        }
    }

    /// Joins a comparison of the selector with each of the section's values onto `test`.
    fn extend_test(
        &mut self,
        mut test: Option<Value>,
        selector: Value,
        section: &CaseSection,
        compare: Compare,
        join: Binary,
    ) -> Value {
        for &value in &section.values {
            let outcome = self.builder.compare_imm(compare, selector, value);
            test = Some(test.map_or(outcome, |test| self.builder.binary(join, test, outcome)));
        }
        test.unwrap_or_else(|| self.builder.bool(join == Binary::And))
    }

    /// Writes a jump to the case that the selector names.
    pub(super) fn dispatch(&mut self, switch: &Switch) {
        let selector = self.value(switch.selector);
        self.builder.begin_switch(selector, None);
        self.jump(switch.default.unwrap_or(switch.exit));
        for cases in switch.cases.chunk_by(|a, b| a.1 == b.1) {
            self.builder
                .begin_case(&[], Some(&cases.iter().map(|case| case.0).collect::<Vec<_>>()));
            self.jump(cases[0].1);
        }
        self.builder.end(&[]);
    }
}

fn values_by_label(switch: &Switch) -> FxHashMap<LabelId, Vec<u64>> {
    switch
        .cases
        .chunk_by(|a, b| a.1 == b.1)
        .map(|cases| (cases[0].1, cases.iter().map(|case| case.0).collect()))
        .collect()
}
