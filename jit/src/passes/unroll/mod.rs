//! Repeats the bodies of loops. Both kinds leave the copies for [`super::simplify`] to fold.

mod partly;
mod wholly;

pub use partly::partly;
use rustc_hash::FxHashMap;
pub use wholly::{Limits, wholly};

use crate::ir::{Function, Inst, Label, Op, Region, Value, ValueMap, Values};

/// The instructions of a loop, if its one `continue` ends its body and all else can be copied.
fn size_if_plain(label: Label, body: &Region) -> Option<usize> {
    let mut size = 0;
    let mut continues = 0;
    let mut can_be_copied = true;
    body.walk(&mut |inst| {
        size += 1;
        continues += usize::from(inst.op == Op::Continue(label));
        // Each copy of a slot would take memory of its own, and a child has one record.
        can_be_copied &= !matches!(
            inst.op,
            Op::Slot { .. } | Op::Enqueue(_) | Op::Queue(_) | Op::Print | Op::Call(_)
        );
    });
    (can_be_copied && continues == 1 && body.insts.last()?.op == Op::Continue(label))
        .then_some(size)
}

fn has_loop(body: &Region) -> bool {
    body.any(&mut |inst| matches!(inst.op, Op::Loop(_)))
}

/// Copies rounds of a plain loop within its function.
#[derive(Default)]
struct Copier {
    values: ValueMap,
    labels: FxHashMap<Label, Label>,
}

impl Copier {
    /// Appends one round with these parameters, and returns those of the next. The construct
    /// `skipped` is left out.
    fn round(
        &mut self,
        function: &mut Function,
        body: &Region,
        params: &[Value],
        skipped: Option<Label>,
        out: &mut Vec<Inst>,
    ) -> Values {
        body.params
            .iter()
            .zip(params)
            .for_each(|(&param, &value)| self.values.insert(param, value));
        let (jump, insts) = body.insts.split_last().expect("a region has its terminator");
        let kept = insts.iter().filter(|inst| skipped.is_none() || inst.op.label() != skipped);
        out.extend(kept.map(|inst| self.inst(function, inst)));
        jump.args.iter().map(|&arg| self.values.get(arg)).collect()
    }

    fn inst(&mut self, function: &mut Function, inst: &Inst) -> Inst {
        let mut op = inst.op.clone();
        self.labels.extend(op.label().map(|label| (label, function.new_label())));
        if let Some(label) = op.label_mut() {
            *label = self.labels.get(label).copied().unwrap_or(*label);
        }
        let args = inst.args.iter().map(|&arg| self.values.get(arg)).collect();
        let copy = |region: &Region| Region {
            params: self.define(function, &region.params),
            insts: region.insts.iter().map(|inst| self.inst(function, inst)).collect(),
        };
        let regions = inst.regions.iter().map(copy).collect();
        Inst { op, args, regions, results: self.define(function, &inst.results), pos: inst.pos }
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
