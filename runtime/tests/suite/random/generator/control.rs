//! Constructs, and jumps out of any number of them.

use petrary_jit::ir::{Binary, Compare, Label, Type, Unrolling, Value};

use super::{Generator, INTS, Known};

/// An open construct.
#[derive(Clone)]
pub struct Target {
    label: Label,
    results: Vec<Type>,
    /// For a loop: its counter in the next iteration, and the types of its other parameters.
    next_round: Option<(Value, Vec<Type>)>,
    /// Whether the whole group runs the construct together, so that it may hold barriers.
    is_converged: bool,
}

impl Generator<'_> {
    /// Whether a barrier is allowed here.
    pub fn allows_barrier(&self) -> bool {
        self.group.is_some() && self.targets.iter().all(|target| target.is_converged)
    }

    pub fn construct(&mut self) {
        let is_converged = self.allows_barrier() && self.rng.bool();
        let is_uniform = is_converged || self.one_in(3);
        let results = self.some_types(3);
        let target =
            |label| Target { label, results: results.clone(), next_round: None, is_converged };
        let last = match self.rng.u32(..8) {
            0 => {
                let label = self.out.begin_block();
                self.region(target(label))
            }
            1 => self.switch(is_uniform, target),
            2..4 => self.repeat(is_uniform, target),
            _ => {
                let condition = self.condition(is_uniform);
                let label = self.out.begin_if(condition.value);
                let first = self.region(target(label));
                self.out.begin_else(&first);
                self.region(target(label))
            }
        };
        for value in self.out.end(&last) {
            self.keep(Known { value, is_uniform: false });
        }
    }

    fn switch(&mut self, is_uniform: bool, target: impl Fn(Label) -> Target) -> Vec<Value> {
        let ty = self.pick(&INTS);
        let selector = self.operand(ty, is_uniform).value;
        let selector = self.out.binary_imm(Binary::SRem, selector, 6);
        let mut cases: Vec<u64> = (-3..6).map(|case| case as u64).collect();
        self.rng.shuffle(&mut cases);
        let label = self.out.begin_switch(selector, None);
        let mut results = self.region(target(label));
        for cases in cases.chunks(self.rng.usize(1..4)).take(self.rng.usize(1..4)) {
            self.out.begin_case(&results, Some(cases));
            results = self.region(target(label));
        }
        results
    }

    fn repeat(&mut self, is_uniform: bool, target: impl Fn(Label) -> Target) -> Vec<Value> {
        let limit = self.operand(Type::I32, is_uniform).value;
        let types = self.some_types(3);
        let limit = self.out.binary_imm(Binary::And, limit, 3);
        let mut first = vec![self.out.int(Type::I32, -1)];
        first.extend(self.operands(&types));
        let (label, params) = self.out.begin_loop(&first);
        if let Some(&count) = [1, 2, 3].get(label.index() % 6) {
            self.out.hint_unrolling(Unrolling::By(count));
        }
        let scope = self.known.len();
        let target = target(label);
        let counter = self.out.binary_imm(Binary::Add, params[0], 1);
        self.known.extend(params.iter().map(|&value| Known { value, is_uniform: false }));
        self.known.push(Known { value: counter, is_uniform: target.is_converged });

        let is_done = self.out.compare(Compare::SLt, limit, counter);
        self.out.begin_if(is_done);
        let results = self.operands(&target.results);
        self.out.break_to(label, &results);
        self.out.end(&[]);
        let results = self.region(Target { next_round: Some((counter, types)), ..target });
        self.known.truncate(scope);
        results
    }

    /// Writes statements, and returns the results for the region's end.
    fn region(&mut self, target: Target) -> Vec<Value> {
        let scope = self.known.len();
        let is_loop = target.next_round.is_some();
        self.targets.push(target.clone());
        for _ in 0..self.rng.u32(..4) + u32::from(is_loop) {
            if self.budget > 0 {
                self.statement();
            }
        }
        if is_loop && !self.one_in(8) {
            self.jump_to(target.clone(), true);
        } else if self.targets.len() > 1 && self.one_in(3) || self.one_in(12) {
            self.jump();
        }
        let results = self.operands(&target.results);
        self.targets.pop();
        self.known.truncate(scope);
        results
    }

    fn jump(&mut self) {
        // Work-items that have diverged must not miss a barrier.
        let is_free = self.group.is_none() || self.allows_barrier();
        if is_free && self.one_in(6) {
            let results = self.operands(&self.out.function.results.clone());
            return self.out.ret(&results);
        }
        let allowed: Vec<&Target> =
            self.targets.iter().filter(|target| is_free || !target.is_converged).collect();
        let target = allowed[self.rng.usize(..allowed.len())].clone();
        let goes_round = self.rng.bool();
        self.jump_to(target, goes_round);
    }

    fn jump_to(&mut self, target: Target, goes_round: bool) {
        if let Some((counter, types)) = target.next_round.filter(|_| goes_round) {
            let values = [vec![counter], self.operands(&types)].concat();
            self.out.continue_to(target.label, &values);
        } else {
            let values = self.operands(&target.results);
            self.out.break_to(target.label, &values);
        }
    }
}
