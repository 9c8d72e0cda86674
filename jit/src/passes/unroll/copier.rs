//! Measures a loop's body, and copies its iterations.

use rustc_hash::FxHashMap;

use crate::ir::{Function, Inst, Label, Op, Region, Value, ValueMap, Values};

/// What decides whether and how a loop's body is copied.
#[derive(Clone, Copy)]
pub struct LoopBody {
    pub label: Label,
    /// The number of instructions.
    pub size: usize,
    /// Whether the only `continue` is at the end.
    pub continues_at_end: bool,
    has_calls_or_slots: bool,
}

impl LoopBody {
    /// Returns `None` unless the instruction is a loop that repeats, and that may be copied.
    pub fn of(inst: &Inst) -> Option<Self> {
        let Op::Loop(label) = inst.op else { return None };
        let body = &inst.regions[0];
        let mut size = 0;
        let mut continues = 0;
        let mut has_calls_or_slots = false;
        let mut can_be_copied = true;
        body.walk(&mut |inst| {
            size += 1;
            continues += usize::from(inst.op == Op::Continue(label));
            has_calls_or_slots |= matches!(inst.op, Op::Call(_) | Op::Slot { .. });
            can_be_copied &= inst.op.properties().can_be_unrolled;
        });
        let continues_at_end = continues == 1 && body.insts.last()?.op == Op::Continue(label);
        let body = Self { label, size, continues_at_end, has_calls_or_slots };
        (can_be_copied && continues > 0).then_some(body)
    }

    /// Returns whether the body is simple enough for unrolling to pay by itself.
    pub fn is_plain(self) -> bool {
        self.continues_at_end && !self.has_calls_or_slots
    }
}

/// Moves the slots of a loop's body to `out`, which must come before all its copies. The copies
/// then share their memory, as the iterations did.
pub fn take_slots(body: &mut Region, out: &mut Vec<Inst>) {
    out.extend(body.insts.extract_if(.., |inst| matches!(inst.op, Op::Slot { .. })));
    for region in body.insts.iter_mut().flat_map(|inst| &mut inst.regions) {
        take_slots(region, out);
    }
}

/// Copies the iterations of a loop within its function.
#[derive(Default)]
pub struct IterationCopier {
    values: ValueMap,
    labels: FxHashMap<Label, Label>,
}

impl IterationCopier {
    /// Appends one iteration of a loop with these parameters, and returns the parameters of the
    /// next. The construct with the label `skipped` is left out.
    pub fn iteration(
        &mut self,
        function: &mut Function,
        (shape, body): (LoopBody, &Region),
        params: &[Value],
        skipped: Option<Label>,
        out: &mut Vec<Inst>,
    ) -> Values {
        for (&param, &value) in body.params.iter().zip(params) {
            self.values.insert(param, value);
        }
        let kept = body.insts.iter().filter(|inst| skipped.is_none() || inst.op.label() != skipped);
        if shape.continues_at_end {
            out.extend(kept.map(|inst| self.inst(function, inst)));
            return out.pop().expect("a region has its terminator").args;
        }
        // Each `continue` becomes a `break` from a block around the iteration.
        let end = function.new_label();
        let mut copy = Region::of(kept.map(|inst| self.inst(function, inst)).collect());
        copy.walk_mut(&mut |inst| {
            if inst.op == Op::Continue(shape.label) {
                inst.op = Op::Break(end);
            }
        });
        let next: Values = params.iter().map(|&old| function.new_value(function.ty(old))).collect();
        let block = Inst::new(Op::Block(end), &[], &next, body.insts[0].pos);
        out.push(Inst { regions: vec![copy], ..block });
        next
    }

    fn inst(&mut self, function: &mut Function, inst: &Inst) -> Inst {
        let mut op = inst.op.clone();
        if let Some(label) = op.label() {
            self.labels.insert(label, function.new_label());
        }
        if let Some(label) = op.label_mut() {
            *label = self.labels.get(label).copied().unwrap_or(*label);
        }
        let args = inst.args.iter().map(|&arg| self.values.get(arg)).collect();
        let copy = |region: &Region| Region {
            params: self.define(function, &region.params),
            insts: region.insts.iter().map(|inst| self.inst(function, inst)).collect(),
        };
        let regions = inst.regions.iter().map(copy).collect();
        let results = self.define(function, &inst.results);
        Inst { op, args, regions, results, unrolling: inst.unrolling, pos: inst.pos }
    }

    fn define(&mut self, function: &mut Function, values: &[Value]) -> Values {
        let copy = |&value: &Value| {
            let copy = function.new_value(function.ty(value));
            self.values.insert(value, copy);
            copy
        };
        values.iter().map(copy).collect()
    }
}
