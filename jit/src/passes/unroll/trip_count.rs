//! Finds how often a loop repeats, by running it on the values that are known.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::definitions::Definitions;
use crate::ir::{Binary, Compare, Effect, Function, Inst, Op, Region, Type, Value, eval};
use crate::passes::simplify::compare_offsets;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TripCount {
    /// No more than this many iterations start. The last of them does not reach its end.
    AtMost(usize),
    /// The loop counts, but not to its end within the limit.
    TooMany,
    Unknown,
}

/// Returns the trip count of a loop, if no more than `most` iterations reach their end. With
/// `definitions`, it also follows a counter or a pointer from any start to a constant distance.
pub fn trip_count(
    function: &Function,
    definitions: Option<&Definitions>,
    construct: &Inst,
    most: usize,
) -> TripCount {
    let body = &construct.regions[0];
    let repeat = Op::Continue(construct.op.label().expect("loops have labels"));
    let mut run = Simulation {
        function,
        definitions,
        inner: FxHashMap::default(),
        jumps: FxHashMap::default(),
        has_compared: false,
        has_tested_equality: false,
    };
    let mut next = run.all(&construct.args);
    let mut starts = Vec::new();
    for iteration in 0..=most {
        if iteration <= STEPS_SEEN {
            starts.push(next.clone());
        }
        // Most loops are too long, and a look at the last iteration shows that sooner. An exit
        // that tests for equality could lie anywhere before it.
        if iteration == STEPS_SEEN
            && !run.has_tested_equality
            && let Some(last) = extrapolate(function, &body.params, &starts, most)
            && run.iteration(body, &repeat, last).is_some()
        {
            break;
        }
        match run.iteration(body, &repeat, next) {
            None => return TripCount::AtMost(iteration + 1),
            Some(_) if !run.has_compared => return TripCount::Unknown,
            Some(passed) => next = passed,
        }
    }
    TripCount::TooMany
}

/// The number of equal steps after which a loop is taken to count.
const STEPS_SEEN: usize = 2;

/// Returns a loop's parameters in a later iteration, if each took equal steps in the first ones,
/// and keeps its sign.
fn extrapolate(
    function: &Function,
    params: &[Value],
    starts: &[KnownValues],
    iteration: usize,
) -> Option<KnownValues> {
    let later = |(index, &param): (usize, &Value)| {
        let (Some(a), Some(b), Some(c)) = (starts[0][index], starts[1][index], starts[2][index])
        else {
            return starts.iter().all(|start| start[index].is_none()).then_some(None);
        };
        let ty = function.ty(param);
        let [first, second, third] = [a, b, c].map(|known| i128::from(ty.signed(known.bits)));
        let last = first + (second - first) * iteration as i128;
        let is_linear = second - first == third - second && [b.base, c.base] == [a.base; 2];
        let is_in_range = first >= 0 && (0..=i128::from(ty.mask() >> 1)).contains(&last);
        (is_linear && is_in_range).then_some(Some(Known { bits: last as u64, ..a }))
    };
    params.iter().enumerate().map(later).collect()
}

/// A constant, or the sum of one and a value from outside the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Known {
    base: Option<Value>,
    bits: u64,
}

type KnownValues = SmallVec<[Option<Known>; 4]>;

struct Simulation<'a> {
    function: &'a Function,
    definitions: Option<&'a Definitions>,
    /// The values that the loop defines, as they are in the current iteration.
    inner: FxHashMap<Value, Option<Known>>,
    /// For each jump that may have been taken, the operands on which all its instructions agree.
    jumps: FxHashMap<Op, KnownValues>,
    /// Whether the iteration has compared two values with a known difference. If not, it is taken
    /// to come no nearer to an end.
    has_compared: bool,
    /// Whether any such comparison was `eq` or `ne`.
    has_tested_equality: bool,
}

impl Simulation<'_> {
    /// Runs a loop's body, and returns what the jump `repeat` passes, if that may be taken.
    fn iteration(&mut self, body: &Region, repeat: &Op, start: KnownValues) -> Option<KnownValues> {
        self.set(&body.params, start);
        self.has_compared = false;
        self.region(body);
        self.jumps.remove(repeat)
    }

    /// Returns whether a value can ever be known. Floats cannot, since a device may round them
    /// differently, and a pointer needs a base.
    fn follows(&self, value: Value) -> bool {
        let ty = self.function.ty(value);
        !ty.is_float() && (!ty.is_ptr() || self.definitions.is_some())
    }

    fn set(&mut self, values: &[Value], known: impl IntoIterator<Item = Option<Known>>) {
        for (&value, known) in values.iter().zip(known) {
            if self.follows(value) {
                self.inner.insert(value, known);
            }
        }
    }

    fn get(&self, value: Value) -> Option<Known> {
        if !self.follows(value) {
            return None;
        }
        if let Some(bits) = self.function.as_constant(value) {
            return Some(Known { base: None, bits });
        }
        if let Some(&known) = self.inner.get(&value) {
            return known;
        }
        let definitions = self.definitions?;
        let (mut base, offset) = definitions.base_and_offset(self.function, value);
        let mut bits = offset as u64;
        if let Some([start, distance]) = definitions.binary(value, Binary::Add)
            && let Some(distance) = self.function.as_constant(distance)
        {
            base = start;
            bits = distance;
        }
        Some(Known { base: Some(base), bits })
    }

    fn all(&self, values: &[Value]) -> KnownValues {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn forget(&mut self, values: &[Value]) {
        self.set(values, std::iter::repeat(None));
    }

    fn region(&mut self, region: &Region) {
        for inst in &region.insts {
            match inst.op.effect() {
                Effect::Pure if !self.follows(inst.result()) => {}
                Effect::Pure => {
                    let known = self.evaluate(inst);
                    self.inner.insert(inst.result(), known);
                }
                Effect::Removable | Effect::SideEffect => self.forget(&inst.results),
                Effect::Construct => {
                    let Some(results) = self.construct(inst) else { return };
                    self.set(&inst.results, results);
                }
                Effect::Terminator => {
                    let passed = self.all(&inst.args);
                    let agreed = self.jumps.entry(inst.op.clone()).or_insert(passed.clone());
                    for (agreed, passed) in agreed.iter_mut().zip(passed) {
                        if *agreed != passed {
                            *agreed = None;
                        }
                    }
                }
            }
        }
    }

    /// Returns a construct's results, or `None` if the code after it is not reached.
    fn construct(&mut self, inst: &Inst) -> Option<KnownValues> {
        let taken = match inst.op {
            Op::If(_) => self.constant(inst.args[0]).map(|truth| usize::from(truth == 0)),
            _ => None,
        };
        for (index, region) in inst.regions.iter().enumerate() {
            if taken.is_none_or(|taken| taken == index) {
                self.forget(&region.params);
                self.region(region);
            }
        }
        self.jumps.remove(&Op::Break(inst.op.label()?))
    }

    fn constant(&self, value: Value) -> Option<u64> {
        self.get(value).filter(|known| known.base.is_none()).map(|known| known.bits)
    }

    fn evaluate(&mut self, inst: &Inst) -> Option<Known> {
        let from = self.function.ty(*inst.args.first()?);
        let to = self.function.ty(inst.result());
        let has_operand = |bits| inst.args.iter().any(|&arg| self.constant(arg) == Some(bits));
        let bits = match (&inst.op, &inst.args[..]) {
            (Op::Binary { op: Binary::Add, .. } | Op::Offset, &[a, b]) => {
                let [a, b] = [self.get(a)?, self.get(b)?];
                let has_one_base = b.base.is_none() || a.base.is_none() && !to.is_ptr();
                let bits = a.bits.wrapping_add(b.bits) & to.mask();
                return has_one_base.then_some(Known { base: a.base.or(b.base), bits });
            }
            (&Op::Compare(op), &[a, b]) => self.compare(op, from, [self.get(a)?, self.get(b)?])?,
            _ if from.is_ptr() || to.is_ptr() => return None,
            (Op::Binary { op: Binary::And, .. }, _) if has_operand(0) => 0,
            (Op::Binary { op: Binary::Or, .. }, _) if has_operand(to.mask()) => to.mask(),
            _ => {
                let operands: Option<SmallVec<[_; 3]>> =
                    inst.args.iter().map(|&arg| self.constant(arg)).collect();
                eval::evaluate(&inst.op, from, to, &operands?)?
            }
        };
        Some(Known { base: None, bits })
    }

    fn compare(&mut self, op: Compare, ty: Type, [a, b]: [Known; 2]) -> Option<u64> {
        if a.base != b.base {
            return None;
        }
        self.has_compared = true;
        self.has_tested_equality |= matches!(op, Compare::Eq | Compare::Ne);
        let offsets = [a.bits, b.bits];
        match a.base {
            Some(_) if ty.is_ptr() => compare_offsets(op, offsets).map(u64::from),
            // A sum may wrap, so the order of two different ones is not known.
            Some(_) if a != b && !matches!(op, Compare::Eq | Compare::Ne) => None,
            _ => eval::evaluate(&Op::Compare(op), ty, Type::Bool, &offsets),
        }
    }
}
