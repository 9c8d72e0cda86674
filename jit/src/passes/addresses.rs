//! Rewrites addresses so that neighbouring accesses share a register, and differ by a constant that
//! the access adds for free. A vendor's compiler cannot do this, because it does not know that a
//! 32-bit index never wraps.
//!
//! - A local or private address is recomputed in 32 bits, with its constant added last.
//! - A global address is derived from an earlier access's, if they differ by a constant and at most
//!   one multiple of a value.
//! - In an innermost loop, an address that advances by a constant in each iteration can become a
//!   *cursor*: a pointer that is a parameter of the loop.

use petrary_target::target::TargetSpec;
use smallvec::SmallVec;

use crate::analysis::definitions::Definition;
use crate::analysis::polynomials::{AddressPrecision, Polynomial, Polynomials, Term};
use crate::ir::{Binary, Conversion, Function, Inst, Label, Op, Pos, Region, Space, Type, Value};

/// The most cursors in one loop. Each takes two registers.
const MAX_CURSORS: usize = 8;
/// The most earlier accesses that are searched for a nearby address.
const MAX_ANCHORS: usize = 32;

/// Returns whether anything changed. Duplicate and dead instructions are left for later passes.
pub fn run(function: &mut Function, target: &TargetSpec) -> bool {
    let polynomials = Polynomials::of(function);
    let values_before = function.value_count();
    let mut body = std::mem::take(&mut function.body);
    AddressRewriter {
        function,
        polynomials,
        target,
        anchors: Vec::new(),
        floor: 0,
        innermost: None,
        pos: Pos::default(),
    }
    .region(&mut body);
    function.body = body;
    function.value_count() > values_before
}

struct AddressRewriter<'a> {
    function: &'a mut Function,
    polynomials: Polynomials,
    target: &'a TargetSpec,
    /// The addresses of the earlier accesses that are in scope.
    anchors: Vec<Anchor>,
    /// The number of anchors from before the latest loop, which are not reused.
    floor: usize,
    /// The current loop, if it may get cursors.
    innermost: Option<CursorLoop>,
    pos: Pos,
}

/// A pointer that other addresses can be derived from. It equals `base` plus `sum`.
struct Anchor {
    pointer: Value,
    base: Value,
    sum: Polynomial,
}

struct CursorLoop {
    /// The loop's rank. Values of a lower rank are defined outside it.
    rank: u32,
    counters: Vec<Counter>,
    /// The instructions to insert before the loop.
    before: Vec<Inst>,
    /// Each cursor, with its first value and its stride.
    cursors: Vec<(Anchor, Value, i64)>,
}

/// A loop parameter that grows by a constant in each iteration.
struct Counter {
    param: Value,
    first: Value,
    step: i64,
}

impl AddressRewriter<'_> {
    fn region(&mut self, region: &mut Region) {
        let insts = std::mem::take(&mut region.insts);
        let anchors_before = self.anchors.len();
        region.insts.reserve(insts.len());
        for mut inst in insts {
            self.pos = inst.pos;
            match inst.op {
                Op::Load(_) | Op::Store(_) | Op::Atomic { .. } => {
                    inst.args[0] = match self.function.ty(inst.args[0]) {
                        Type::Ptr(Space::Local | Space::Private)
                            if self.target.has_short_addresses() =>
                        {
                            self.short_address(inst.args[0], &mut region.insts)
                        }
                        _ => self.long_address(inst.args[0], &mut region.insts),
                    }
                }
                Op::Loop(label) => {
                    // No anchor is kept live across a loop.
                    self.floor = self.anchors.len();
                    self.visit_loop(label, &mut inst, &mut region.insts);
                }
                _ => {
                    for inner in &mut inst.regions {
                        self.region(inner);
                    }
                }
            }
            region.insts.push(inst);
        }
        self.anchors.truncate(anchors_before);
        self.floor = self.floor.min(anchors_before);
    }

    fn visit_loop(&mut self, label: Label, inst: &mut Inst, out: &mut Vec<Inst>) {
        let is_innermost = || !inst.regions[0].any(&mut |inner| matches!(inner.op, Op::Loop(_)));
        self.innermost = if self.target.needs_loop_tuning() && is_innermost() {
            self.find_counters(label, inst)
        } else {
            None
        };
        self.region(&mut inst.regions[0]);
        let Some(CursorLoop { before, cursors, .. }) = self.innermost.take() else { return };
        out.extend(before);
        inst.args.extend(cursors.iter().map(|&(_, first, _)| first));
        inst.regions[0].params.extend(cursors.iter().map(|(anchor, ..)| anchor.pointer));
        self.advance(&mut inst.regions[0], label, &cursors);
    }

    /// Finds a loop's counters. Returns `None` if it has none.
    fn find_counters(&mut self, label: Label, construct: &Inst) -> Option<CursorLoop> {
        let body = &construct.regions[0];
        let mut jumps = Vec::new();
        let mut counters = Vec::new();
        body.walk(&mut |inst| {
            if inst.op == Op::Continue(label) {
                jumps.push(inst);
            }
        });
        for (index, (&param, &first)) in body.params.iter().zip(&construct.args).enumerate() {
            let ty = self.function.ty(param);
            let step_at = |jump: &&Inst| {
                let definition = self.polynomials.definitions.get(jump.args[index])?;
                let &Definition { op: Op::Binary { op: Binary::Add, no_wrap }, args: [a, b, _] } =
                    definition
                else {
                    return None;
                };
                let is_exact = no_wrap || ty == Type::I64;
                if a != param || !is_exact {
                    return None;
                }
                Some(ty.signed(self.function.as_constant(b)?))
            };
            let Some(step) = jumps.first().and_then(step_at) else { continue };
            if jumps[1..].iter().all(|jump| step_at(jump) == Some(step)) {
                counters.push(Counter { param, first, step });
            }
        }
        let rank = self.polynomials.definitions.rank(counters.first()?.param);
        Some(CursorLoop { rank, counters, before: Vec::new(), cursors: Vec::new() })
    }

    /// Passes the cursors' next values to each `continue` of the loop.
    fn advance(&mut self, region: &mut Region, label: Label, cursors: &[(Anchor, Value, i64)]) {
        let inner = region.insts.iter_mut().flat_map(|inst| &mut inst.regions);
        for inner in inner {
            self.advance(inner, label, cursors);
        }
        if let Some(mut jump) = region.insts.pop_if(|last| last.op == Op::Continue(label)) {
            jump.args.extend(
                cursors.iter().map(|(anchor, _, stride)| {
                    self.moved(anchor.pointer, *stride, &mut region.insts)
                }),
            );
            region.insts.push(jump);
        }
    }

    fn short_address(&mut self, pointer: Value, out: &mut Vec<Inst>) -> Value {
        let (base, Polynomial { mut terms, constant }) =
            self.polynomials.address(self.function, pointer, AddressPrecision::LowWord);
        // If the constant is small, the rest is small too, and so fits in its low word.
        if terms.is_empty() || (constant as i32).unsigned_abs() >= 1 << 30 {
            return pointer;
        }
        let rank = |value| self.polynomials.definitions.rank(value);
        terms.sort_by_key(|&Term { values: (a, b), .. }| rank(a).max(b.map_or(0, rank)));
        let products: SmallVec<[_; 4]> =
            terms.iter().map(|term| self.product(term, Type::I32, out)).collect();
        let add = |a, &b| self.emit(Op::binary(Binary::Add), &[a, b], Type::I32, out);
        let bytes = products[1..].iter().fold(products[0], add);
        let bytes = self.resized(bytes, Type::I64, out);
        let shared = self.emit(Op::Offset, &[base, bytes], self.function.ty(base), out);
        self.moved(shared, (constant as i32).into(), out)
    }

    fn long_address(&mut self, pointer: Value, out: &mut Vec<Inst>) -> Value {
        let (base, sum) = self.polynomials.address(self.function, pointer, AddressPrecision::Exact);
        if sum.terms.is_empty() {
            return pointer;
        }
        let cursors =
            self.innermost.iter().flat_map(|open| &open.cursors).map(|(anchor, ..)| anchor);
        let anchors = self.anchors[self.floor..]
            .iter()
            .rev()
            .take(MAX_ANCHORS)
            .chain(cursors)
            .filter(|anchor| anchor.base == base);
        let distances = anchors.map(|anchor| (anchor.pointer, sum.clone().plus(&anchor.sum, -1)));
        let is_near = |distance: &Polynomial| {
            matches!(distance.terms[..], [] | [Term { values: (_, None), .. }])
        };
        let nearest = distances
            .filter(|(_, distance)| is_near(distance))
            .min_by_key(|(_, distance)| distance.terms.len());
        let pointer = match nearest {
            Some((anchor, distance)) if distance.terms.is_empty() => {
                return self.moved(anchor, distance.constant, out);
            }
            Some((anchor, distance)) => self.build(anchor, &distance, out),
            None => self.cursor(base, &sum).unwrap_or(pointer),
        };
        self.anchors.push(Anchor { pointer, base, sum });
        pointer
    }

    /// Makes a cursor for the address, if it advances by a constant in each iteration.
    fn cursor(&mut self, base: Value, sum: &Polynomial) -> Option<Value> {
        let open = self.innermost.as_ref().filter(|open| open.cursors.len() < MAX_CURSORS)?;
        let is_fixed = |value| self.polynomials.definitions.rank(value) < open.rank;
        let mut first = sum.clone();
        let mut stride = 0i64;
        for term in &mut first.terms {
            match (term.values, open.counters.iter().find(|counter| counter.param == term.values.0))
            {
                ((_, None), Some(counter)) => {
                    term.values.0 = counter.first;
                    stride = stride.wrapping_add(counter.step.wrapping_mul(term.factor));
                }
                ((a, b), _) if is_fixed(a) && b.is_none_or(is_fixed) => {}
                _ => return None,
            }
        }
        if stride == 0 || !is_fixed(base) {
            return None;
        }
        let mut open = self.innermost.take()?;
        let first = self.build(base, &first, &mut open.before);
        let pointer = self.function.new_value(self.function.ty(base));
        open.cursors.push((Anchor { pointer, base, sum: sum.clone() }, first, stride));
        self.innermost = Some(open);
        Some(pointer)
    }

    /// Emits the pointer `base + sum`.
    fn build(&mut self, base: Value, sum: &Polynomial, out: &mut Vec<Inst>) -> Value {
        let pointer = sum.terms.iter().fold(base, |pointer, term| {
            let bytes = self.product(term, Type::I64, out);
            self.emit(Op::Offset, &[pointer, bytes], self.function.ty(base), out)
        });
        self.moved(pointer, sum.constant, out)
    }

    fn product(
        &mut self,
        &Term { values: (a, b), factor }: &Term,
        ty: Type,
        out: &mut Vec<Inst>,
    ) -> Value {
        let first = self.resized(a, ty, out);
        let factor = self.function.constant(ty, factor as u64);
        let others = b.map(|b| self.resized(b, ty, out)).into_iter().chain([factor]);
        others.fold(first, |product, other| {
            self.emit(Op::binary(Binary::Mul), &[product, other], ty, out)
        })
    }

    fn resized(&mut self, value: Value, to: Type, out: &mut Vec<Inst>) -> Value {
        let conversion =
            if to == Type::I64 { Conversion::SignExtend } else { Conversion::Truncate };
        if self.function.ty(value) == to {
            value
        } else {
            self.emit(Op::Convert(conversion), &[value], to, out)
        }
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
