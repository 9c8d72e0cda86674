//! Rewrites global addresses so that neighbouring accesses share a register, and differ by the constant that an access
//! can add for free. The assembler cannot do this: it does not know that a 32-bit index never wraps.
//!
//! In an innermost loop, an address that moves by a constant each round becomes a parameter of the loop, so that the
//! same holds once the assembler has unrolled it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::affine::{Affine, Definitions, Term};
use crate::ir::{Binary, Conversion, Effect, Function, Inst, Label, Op, Pos, Region, Space, Type, Value};

/// Each takes two registers.
const MOST_CURSORS: usize = 8;

/// The longest chain of instructions that is repeated before a loop.
const MOST_HOISTED: u32 = 12;

/// Leaves repeated and dead instructions behind.
pub fn share_addresses(function: &mut Function) {
    let definitions = Definitions::of(function);
    let mut body = std::mem::take(&mut function.body);
    Rewriter { function, definitions: &definitions, innermost: None, pos: Pos::default() }.region(&mut body);
    function.body = body;
}

struct Rewriter<'a> {
    function: &'a mut Function,
    definitions: &'a Definitions,
    innermost: Option<Loop>,
    pos: Pos,
}

#[derive(Default)]
struct Loop {
    /// The parameters that grow by a constant: their first value, and the step.
    counters: FxHashMap<Value, (Value, i64)>,
    /// For each value from within, the length of the chain that gives it; `None` if it changes from round to round.
    heights: FxHashMap<Value, Option<u32>>,
    /// What is to stand before the loop.
    before: Vec<Inst>,
    hoisted: FxHashMap<Value, Value>,
    cursors: Vec<Cursor>,
}

/// A pointer that is a parameter of the loop.
struct Cursor {
    follows: (Value, SmallVec<[Term; 4]>),
    param: Value,
    first: Value,
    stride: i64,
}

impl Loop {
    fn height(&self, value: Value) -> Option<u32> {
        self.heights.get(&value).copied().unwrap_or(Some(0))
    }
}

impl Rewriter<'_> {
    fn region(&mut self, region: &mut Region) {
        for mut inst in std::mem::take(&mut region.insts) {
            self.pos = inst.pos;
            match inst.op {
                Op::Load(_) | Op::Store(_) | Op::Atomic { .. }
                    if matches!(self.function.ty(inst.args[0]), Type::Ptr(Space::Global | Space::Constant)) =>
                {
                    inst.args[0] = self.address(inst.args[0], &mut region.insts);
                }
                Op::Loop(label) if !inst.regions[0].any(&mut |inner| matches!(inner.op, Op::Loop(_))) => {
                    self.innermost_loop(label, &mut inst, &mut region.insts);
                }
                _ => inst.regions.iter_mut().for_each(|inner| self.region(inner)),
            }
            region.insts.push(inst);
        }
    }

    fn innermost_loop(&mut self, label: Label, inst: &mut Inst, out: &mut Vec<Inst>) {
        self.innermost = Some(self.survey(label, inst));
        self.region(&mut inst.regions[0]);
        let Loop { before, cursors, .. } = self.innermost.take().expect("no loop lies within");
        out.extend(before);
        inst.args.extend(cursors.iter().map(|cursor| cursor.first));
        inst.regions[0].params.extend(cursors.iter().map(|cursor| cursor.param));
        self.advance(&mut inst.regions[0], label, &cursors);
    }

    fn survey(&self, label: Label, construct: &Inst) -> Loop {
        let body = &construct.regions[0];
        let mut found = Loop { heights: body.params.iter().map(|&param| (param, None)).collect(), ..Loop::default() };
        let mut jumps = Vec::new();
        body.walk(&mut |inst| {
            let highest = inst.args.iter().try_fold(0, |highest, &arg| Some(found.height(arg)?.max(highest)));
            let height = highest.filter(|&highest| highest < MOST_HOISTED && inst.op.effect() == Effect::Pure);
            found.heights.extend(inst.results.iter().map(|&result| (result, height.map(|height| height + 1))));
            if inst.op == Op::Continue(label) {
                jumps.push(inst);
            }
        });
        for (index, (&param, &first)) in body.params.iter().zip(&construct.args).enumerate() {
            let mut steps = jumps.iter().map(|jump| match self.definitions.exact(self.function, jump.args[index])? {
                (Binary::Add, a, b) if a == param => Some(self.function.ty(b).signed(self.function.as_constant(b)?)),
                _ => None,
            });
            if let Some(step) = steps.next().flatten().filter(|&step| steps.all(|other| other == Some(step))) {
                found.counters.insert(param, (first, step));
            }
        }
        found
    }

    /// Gives each `continue` the next values of the cursors.
    fn advance(&mut self, region: &mut Region, label: Label, cursors: &[Cursor]) {
        let inner = region.insts.iter_mut().flat_map(|inst| &mut inst.regions);
        inner.for_each(|inner| self.advance(inner, label, cursors));
        if let Some(mut jump) = region.insts.pop_if(|last| last.op == Op::Continue(label)) {
            jump.args.extend(cursors.iter().map(|cursor| self.moved(cursor.param, cursor.stride, &mut region.insts)));
            region.insts.push(jump);
        }
    }

    fn address(&mut self, pointer: Value, out: &mut Vec<Inst>) -> Value {
        let is_counter = |value| self.innermost.as_ref().is_some_and(|open| open.counters.contains_key(&value));
        let sum = self.definitions.affine(self.function, pointer, &is_counter);
        let shared = self.cursor(&sum).unwrap_or_else(|| self.build(sum.base, &sum.terms, out));
        self.moved(shared, sum.constant, out)
    }

    fn cursor(&mut self, sum: &Affine) -> Option<Value> {
        let (open, follows) = (self.innermost.as_ref()?, (sum.base, sum.terms.clone()));
        if let Some(cursor) = open.cursors.iter().find(|cursor| cursor.follows == follows) {
            return Some(cursor.param);
        }
        let stride = sum.terms.iter().try_fold(0i64, |stride, &(value, factor)| match open.counters.get(&value) {
            Some(&(_, step)) => Some(stride.wrapping_add(step.wrapping_mul(factor))),
            None => open.height(value).map(|_| stride),
        })?;
        if stride == 0 || open.height(sum.base).is_none() || open.cursors.len() == MOST_CURSORS {
            return None;
        }
        let mut open = self.innermost.take()?;
        let base = self.at_start(sum.base, &mut open);
        let terms: Vec<_> =
            sum.terms.iter().map(|&(value, factor)| (self.at_start(value, &mut open), factor)).collect();
        let first = self.build(base, &terms, &mut open.before);
        let param = self.function.new_value(self.function.ty(base));
        open.cursors.push(Cursor { follows, param, first, stride });
        self.innermost = Some(open);
        Some(param)
    }

    /// What a counter, or a value that does not change, is before the loop.
    fn at_start(&mut self, value: Value, open: &mut Loop) -> Value {
        if let Some(&known) = open.counters.get(&value).map(|(first, _)| first).or(open.hoisted.get(&value)) {
            return known;
        }
        let Some(inst) = self.definitions.get(value).filter(|_| open.heights.contains_key(&value)) else {
            return value;
        };
        let args: SmallVec<[_; 3]> = inst.args.iter().map(|&arg| self.at_start(arg, open)).collect();
        let copy = self.emit(inst.op.clone(), &args, self.function.ty(value), &mut open.before);
        open.hoisted.insert(value, copy);
        copy
    }

    fn build(&mut self, base: Value, terms: &[Term], out: &mut Vec<Inst>) -> Value {
        terms.iter().fold(base, |pointer, &(mut value, factor)| {
            if self.function.ty(value) == Type::I32 {
                value = self.emit(Op::Convert(Conversion::SignExtend), &[value], Type::I64, out);
            }
            let factor = self.function.constant(Type::I64, factor as u64);
            let bytes = self.emit(Op::binary(Binary::Mul), &[value, factor], Type::I64, out);
            self.emit(Op::Offset, &[pointer, bytes], self.function.ty(base), out)
        })
    }

    fn moved(&mut self, pointer: Value, bytes: i64, out: &mut Vec<Inst>) -> Value {
        let bytes = self.function.constant(Type::I64, bytes as u64);
        self.emit(Op::Offset, &[pointer, bytes], self.function.ty(pointer), out)
    }

    fn emit(&mut self, op: Op, args: &[Value], ty: Type, out: &mut Vec<Inst>) -> Value {
        let result = self.function.new_value(ty);
        out.push(Inst::new(op, args, &[result], self.pos));
        result
    }
}
