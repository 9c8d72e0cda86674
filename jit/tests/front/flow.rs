//! Random functions full of jumps, compared with a flat reference machine that runs the same steps.

use std::fmt::Write;

use petrary_jit::interp::InterpretedLaunch;

use crate::support::*;

const FUEL: i32 = 60;

#[derive(Clone, Copy)]
enum Step {
    Mix(u32),
    /// Spends fuel; jumps unless some is left and this bit of the state is set.
    JumpUnless(u32, usize),
    Jump(usize),
    Dispatch(usize),
    Return,
}

#[derive(Clone, Copy, Default)]
struct Enclosing {
    exit: Option<usize>,
    next: Option<usize>,
    switch: Option<usize>,
}

struct Generator {
    random: Random,
    text: String,
    steps: Vec<Step>,
    /// The step at each label; the first `named` can be named by a `goto`.
    labels: Vec<Option<usize>>,
    named: usize,
    /// The labels of each switch's cases 0 to 5, of its default, and of its exit.
    switches: Vec<[Option<usize>; 8]>,
}

impl Generator {
    fn label(&mut self) -> usize {
        self.labels.push(None);
        self.labels.len() - 1
    }

    fn place(&mut self, label: usize) {
        self.labels[label] = Some(self.steps.len());
    }

    fn emit(&mut self, text: &str, step: Step) {
        self.text += text;
        self.steps.push(step);
    }

    fn test(&mut self, before: &str, after: &str, otherwise: usize) {
        let bit = self.random.below(12) as u32;
        self.emit(
            &format!("{before}(--fuel > 0 && (state >> {bit} & 3)){after}"),
            Step::JumpUnless(bit, otherwise),
        );
    }

    fn labels_here(&mut self, enclosing: Enclosing) {
        let named = self.random.below(self.named * 3 + 1);
        let case = self.random.below(12);
        if named < self.named && self.labels[named].is_none() {
            write!(self.text, "l{named}: ").unwrap();
            self.place(named);
        }
        if let Some(switch) = enclosing.switch
            && case < 7
            && self.switches[switch][case].is_none()
        {
            self.text += &if case == 6 { "default: ".into() } else { format!("case {case}: ") };
            self.switches[switch][case] = Some(self.label());
            self.place(self.labels.len() - 1);
        }
    }

    fn block(&mut self, depth: usize, enclosing: Enclosing, length: usize) {
        self.text += "{\n";
        for _ in 0..=self.random.below(length) {
            self.labels_here(enclosing);
            let keeps_cases = self.random.below(4) == 0;
            self.statement(
                depth,
                Enclosing {
                    switch: if keeps_cases { enclosing.switch } else { None },
                    ..enclosing
                },
            );
        }
        self.text += "}\n";
    }

    fn mix(&mut self, after: &str) {
        let salt = self.random.bits() as u32;
        self.emit(
            &format!("state = (state ^ state >> 13) * 2654435761u + {salt}u{after}"),
            Step::Mix(salt),
        );
    }

    fn jump_if(&mut self, text: &str, step: Step) {
        let past = self.label();
        self.test("if ", " ", past);
        self.emit(text, step);
        self.place(past);
    }

    fn statement(&mut self, depth: usize, enclosing: Enclosing) {
        let named = self.random.below(self.named.max(1));
        match (self.random.below(if depth == 0 { 9 } else { 15 }), enclosing.exit, enclosing.next) {
            (0 | 1, ..) if self.named > 0 => {
                self.jump_if(&format!("goto l{named};\n"), Step::Jump(named))
            }
            (2, ..) if named < self.named && self.labels[named].is_none() => {
                self.emit(&format!("goto l{named};\n"), Step::Jump(named))
            }
            (3, Some(exit), _) => self.emit("break;\n", Step::Jump(exit)),
            (4, Some(exit), _) => self.jump_if("({ break; });\n", Step::Jump(exit)),
            (5, _, Some(next)) => self.jump_if("continue;\n", Step::Jump(next)),
            (6, ..) if self.random.below(8) == 0 => self.jump_if("return state;\n", Step::Return),
            (9 | 10, ..) => self.if_chain(depth - 1, enclosing),
            (11 | 12, ..) => self.repeat(depth - 1, enclosing),
            (13 | 14, ..) => {
                let exit = self.label();
                let switch = self.switches.len();
                self.switches.push([None, None, None, None, None, None, None, Some(exit)]);
                self.emit("switch (state % 6) ", Step::Dispatch(switch));
                self.block(
                    depth - 1,
                    Enclosing { exit: Some(exit), switch: Some(switch), ..enclosing },
                    8,
                );
                self.place(exit);
            }
            _ => self.mix(";\n"),
        }
    }

    fn if_chain(&mut self, depth: usize, enclosing: Enclosing) {
        let end = self.label();
        for _ in 0..=self.random.below(3) {
            let next = self.label();
            self.test("if ", " ", next);
            self.block(depth, enclosing, 3);
            self.emit("else ", Step::Jump(end));
            self.place(next);
        }
        self.block(depth, enclosing, 2);
        self.place(end);
    }

    fn repeat(&mut self, depth: usize, enclosing: Enclosing) {
        let [top, body, next, exit] = [(); 4].map(|()| self.label());
        let inside = Enclosing { exit: Some(exit), next: Some(next), ..enclosing };
        self.place(top);
        if self.random.below(2) == 0 {
            self.test("for (; ", "; ", exit);
            self.emit("", Step::Jump(body));
            self.place(next);
            self.mix(") ");
            self.emit("", Step::Jump(top));
            self.place(body);
            self.block(depth, inside, 4);
            self.emit("", Step::Jump(next));
        } else {
            self.text += "do ";
            self.block(depth, inside, 4);
            self.place(next);
            self.test("while ", ";\n", exit);
            self.emit("", Step::Jump(top));
        }
        self.place(exit);
    }

    fn evaluate(&self, mut state: u32) -> i32 {
        let mut at = 0;
        let mut fuel = FUEL;
        while let Some(&step) = self.steps.get(at) {
            let target = match step {
                Step::Mix(salt) => {
                    state = (state ^ state >> 13).wrapping_mul(2_654_435_761).wrapping_add(salt);
                    None
                }
                Step::JumpUnless(bit, label) => {
                    fuel -= 1;
                    (fuel <= 0 || state >> bit & 3 == 0).then_some(label)
                }
                Step::Jump(label) => Some(label),
                Step::Dispatch(switch) => [state as usize % 6, 6, 7]
                    .into_iter()
                    .find_map(|case| self.switches[switch][case]),
                Step::Return => break,
            };
            at = target.map_or(at + 1, |label| self.labels[label].unwrap());
        }
        state as i32
    }
}

#[test]
fn random_jumps_go_where_they_say() {
    for seed in 0..240 {
        let (named, depth, length) = [(0, 3, 6), (2, 3, 6), (6, 2, 12), (60, 1, 300)][seed % 4];
        let mut generator = Generator {
            random: Random(seed as u64),
            text: String::new(),
            steps: Vec::new(),
            labels: vec![None; named],
            named,
            switches: Vec::new(),
        };
        generator.block(depth, Enclosing::default(), length);
        for label in 0..named {
            if generator.labels[label].is_none() {
                write!(generator.text, "l{label}: ").unwrap();
                generator.place(label);
                generator.mix(";\n");
            }
        }
        let source = format!(
            "uint f(uint state) {{ int fuel = {FUEL}; {} return state; }}
            kernel void k(global uint *out) {{
                out[get_global_id(0)] = f(out[get_global_id(0)] * 2654435761u);
            }}",
            generator.text
        );
        let expected: Vec<i32> =
            (0..12u32).map(|item| generator.evaluate(item.wrapping_mul(2_654_435_761))).collect();
        assert_eq!(
            run(&build(&source), InterpretedLaunch::new(&[12], &[12]), 12),
            expected,
            "seed {seed}:\n{source}"
        );
    }
}
