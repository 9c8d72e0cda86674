//! Simplifies constructs. One with a known path becomes a block or is dissolved, and a small `if`
//! becomes selects.

use smallvec::SmallVec;

use super::Simplifier;
use crate::ir::{Effect, Inst, Label, Motion, Op, Region, Unary, Value};

/// The most instructions, and the most results, of an `if` whose branches are both computed.
const MAX_SPECULATED: usize = 6;

/// The jumps that leave or repeat one construct.
#[derive(Clone, Default)]
pub struct ConstructExits {
    /// Whether any `continue` names the construct.
    repeats: bool,
    /// The number of reachable breaks so far.
    breaks: usize,
    /// For each result, the value that all those breaks pass, if they agree.
    common: SmallVec<[Option<Value>; 2]>,
}

impl ConstructExits {
    pub fn of(body: &Region, labels: usize) -> Vec<Self> {
        let mut exits = vec![Self::default(); labels];
        body.walk(&mut |inst| {
            if let Op::Continue(label) = inst.op {
                exits[label.index()].repeats = true;
            }
        });
        exits
    }

    pub fn note_break(&mut self, values: &[Value]) {
        if self.breaks == 0 {
            self.common = values.iter().copied().map(Some).collect();
        }
        for (common, &value) in self.common.iter_mut().zip(values) {
            if *common != Some(value) {
                *common = None;
            }
        }
        self.breaks += 1;
    }
}

impl Simplifier<'_> {
    pub(super) fn construct(&mut self, mut inst: Inst) {
        let label = inst.op.label().expect("constructs have labels");
        let condition = inst.args.first().copied();
        let mut is_kept: SmallVec<[bool; 2]> = (0..inst.regions.len())
            .map(|index| self.kept_exits.contains(&(label, index)))
            .collect();
        self.resolve_known_path(&mut inst, label);
        if inst.args.first().copied() != condition {
            // The condition was a negation, and the regions have been swapped.
            is_kept.reverse();
        }
        if matches!(inst.op, Op::Loop(_)) {
            self.memory.forget_all();
        }
        self.define(&[]);
        let began = self.clock;
        let mut first_region_breaks = 0;
        let is_kept_block = matches!(inst.op, Op::Block(_)) && is_kept.contains(&true);
        let was_in_kept_block = std::mem::replace(&mut self.is_in_kept_block, is_kept_block);
        for (index, region) in inst.regions.iter_mut().enumerate() {
            self.define(&region.params);
            let knows_condition = matches!(inst.op, Op::If(_)) && !is_kept[index];
            self.region(region, knows_condition.then(|| (inst.args[0], index == 0)));
            if index == 0 {
                first_region_breaks = self.exits[label.index()].breaks;
            }
        }
        self.is_in_kept_block = was_in_kept_block;
        self.finish_construct(inst, label, began, first_region_breaks);
    }

    /// Turns a construct into a block if its path is known, and removes a negation from an `if`.
    #[inline(never)]
    fn resolve_known_path(&mut self, inst: &mut Inst, label: Label) {
        if let (Op::If(_), Some((Op::Unary(Unary::Not), [opposite, ..]))) =
            (&inst.op, inst.args.first().and_then(|&condition| self.expression(condition)))
        {
            inst.args[0] = self.resolve(opposite);
            inst.regions.swap(0, 1);
        }
        let selector = inst.args.first().and_then(|&selector| self.function.as_constant(selector));
        let taken = match (&inst.op, selector) {
            (Op::If(_), Some(truth)) => usize::from(truth == 0),
            (Op::Switch { cases, .. }, Some(value)) => cases
                .iter()
                .find(|case| case.0 == value)
                .map_or(inst.regions.len() - 1, |case| case.1 as usize),
            (Op::Switch { .. }, _) if inst.regions.len() == 1 => 0,
            (Op::Loop(_), _) if !self.exits[label.index()].repeats => {
                let params = std::mem::take(&mut inst.regions[0].params);
                for (&param, &first) in params.iter().zip(&inst.args) {
                    self.map.insert(param, first);
                }
                0
            }
            _ => return,
        };
        inst.regions = vec![inst.regions.swap_remove(taken)];
        inst.op = Op::Block(label);
        inst.args.clear();
    }

    #[inline(never)]
    fn finish_construct(
        &mut self,
        mut inst: Inst,
        label: Label,
        began: u32,
        first_region_breaks: usize,
    ) {
        self.pos = inst.pos;
        let exits = std::mem::take(&mut self.exits[label.index()]);
        let ends_in_break =
            |region: &Region| region.insts.last().is_some_and(|last| last.op == Op::Break(label));
        match inst.op {
            Op::Block(_) if exits.breaks == usize::from(ends_in_break(&inst.regions[0])) => {
                self.out.append(&mut inst.regions[0].insts);
                if let Some(exit) = self.out.pop_if(|last| last.op == Op::Break(label)) {
                    for (&result, value) in inst.results.iter().zip(exit.args) {
                        self.map.insert(result, value);
                    }
                }
                return;
            }
            Op::If(_) if inst.regions.iter().all(ends_in_break) && is_cheap(&inst) => {
                return self.speculate(inst);
            }
            // Only one branch reaches the code that follows, so the condition is known there.
            Op::If(_)
                if !self.is_in_kept_block
                    && (first_region_breaks == 0 || first_region_breaks == exits.breaks) =>
            {
                self.learn(inst.args[0], first_region_breaks > 0);
            }
            _ => {}
        }
        self.define(&inst.results);
        for (&result, common) in inst.results.iter().zip(exits.common) {
            if let Some(value) = common.filter(|&value| self.defined_at(value) < began) {
                self.map.insert(result, value);
            }
        }
        self.out.push(inst);
        if exits.breaks == 0 {
            self.out.push(Inst::new(Op::Unreachable, &[], &[], self.pos));
        }
    }

    /// Replaces an `if` with both its branches and a `select` for each result.
    fn speculate(&mut self, mut inst: Inst) {
        let [if_true, if_false] = [0, 1].map(|index| {
            self.out.append(&mut inst.regions[index].insts);
            self.out.pop().expect("a region has its terminator").args
        });
        for (index, &result) in inst.results.iter().enumerate() {
            let args = [inst.args[0], if_true[index], if_false[index]];
            let value = self.emit(Op::Select, &args, self.function.ty(result));
            self.map.insert(result, value);
        }
    }
}

/// Returns whether an `if` is small and cheap enough to speculate.
fn is_cheap(construct: &Inst) -> bool {
    let is_cheap = |inst: &Inst| {
        let properties = inst.op.properties();
        properties.motion == Motion::Speculate || properties.effect == Effect::Terminator
    };
    let insts = || construct.regions.iter().flat_map(|region| &region.insts);
    construct.results.len() <= MAX_SPECULATED
        && insts().count() <= MAX_SPECULATED + 2
        && insts().all(is_cheap)
}
