//! Which barriers only some work-items of a group may reach.
//!
//! It works on the optimised module, where variables are values and every barrier stands in its
//! kernel's own function. A value is *varying* unless it is certain to be the same for the whole
//! group; code is *apart* unless it is certain that the whole group runs it together.

use super::pointers::{Pointers, Root};
use crate::ir::{Effect, FuncId, Inst, Label, Module, Op, Pos, Range, Region, Space, Value};

/// How the names start of local variables that are read only between barriers at which nobody
/// writes them.
pub const EXCHANGE: &str = "builtin.scratch";

pub struct Uniformity<'a> {
    module: &'a Module,
    pointers: Pointers,
    /// For each function, whether it has a source.
    varies: Vec<bool>,
}

pub struct Divergence {
    /// For each barrier in order, its position if it is apart.
    pub barriers: Vec<Option<Pos>>,
    /// By label: whether the rounds of this loop are apart.
    pub loops_apart: Vec<bool>,
    /// The first result of each call that the whole group makes together, and that gives all of it
    /// the same.
    pub uniform_calls: Vec<Value>,
}

impl<'a> Uniformity<'a> {
    /// Callees come first in the module.
    pub fn of(module: &'a Module) -> Self {
        Self::with_varying(module, &vec![false; module.functions.len()])
    }

    /// Takes the results of the marked functions as varying, whatever they compute.
    pub fn with_varying(module: &'a Module, is_marked: &[bool]) -> Self {
        let mut facts = Self { module, pointers: Pointers::of(module), varies: Vec::new() };
        for id in (0..module.functions.len()).map(FuncId::new) {
            let varies =
                is_marked[id.index()] || module[id].body.any(&mut |inst| facts.is_source(id, inst));
            facts.varies.push(varies);
        }
        facts
    }

    /// For each barrier of a kernel's function, in order, its position if it is apart.
    pub fn barriers_apart(&self, function: FuncId) -> Vec<Option<Pos>> {
        self.divergence(function, &[]).barriers
    }

    /// Whether a call of the function may give varying results for operands that are not.
    pub fn varies(&self, function: FuncId) -> bool {
        self.varies[function.index()]
    }

    /// What is apart in a kernel's function, if work-items may leave these loops at any time.
    pub fn divergence(&self, function: FuncId, left_alone: &[Label]) -> Divergence {
        let values = self.module[function].value_count();
        let labels = self.module[function].label_count();
        let mut walk = Walk {
            facts: self,
            function,
            varying: vec![false; values],
            left_apart: vec![false; labels],
            crossed: vec![false; labels],
            loops_apart: vec![false; labels],
            open: Vec::new(),
            barriers: Vec::new(),
            uniform_calls: Vec::new(),
            has_changed: true,
        };
        for label in left_alone {
            walk.left_apart[label.index()] = true;
        }
        while std::mem::take(&mut walk.has_changed) {
            walk.barriers.clear();
            walk.uniform_calls.clear();
            walk.region(&self.module[function].body, false);
        }
        Divergence {
            barriers: walk.barriers,
            loops_apart: walk.loops_apart,
            uniform_calls: walk.uniform_calls,
        }
    }

    /// Whether its results may be varying though its operands are not.
    fn is_source(&self, function: FuncId, inst: &Inst) -> bool {
        let is_steady = |&(root, space): &(Root, Space)| match root {
            Root::Variable(id) if space == Space::Local => {
                self.module[id].name.starts_with(EXCHANGE)
            }
            // A buffer may be changing, through another name or in another launch.
            _ => space == Space::Constant,
        };
        match inst.op {
            Op::Range(range, _) => matches!(range, Range::GlobalId | Range::LocalId),
            Op::Load(_) => !self.pointers.targets(function, inst.args[0]).iter().all(is_steady),
            Op::Call(callee) => self.varies[callee.index()],
            _ => inst.op.effect() == Effect::Acts && !inst.results.is_empty(),
        }
    }
}

struct Walk<'a> {
    facts: &'a Uniformity<'a>,
    function: FuncId,
    varying: Vec<bool>,
    /// By label: some may `break` out of it without the others.
    left_apart: Vec<bool>,
    /// By label: some may jump from within it to beyond its end.
    crossed: Vec<bool>,
    loops_apart: Vec<bool>,
    open: Vec<&'a Inst>,
    barriers: Vec<Option<Pos>>,
    uniform_calls: Vec<Value>,
    has_changed: bool,
}

impl<'a> Walk<'a> {
    fn region(&mut self, region: &'a Region, mut is_apart: bool) {
        for inst in &region.insts {
            let has_varying = inst.args.iter().any(|arg| self.varying[arg.index()]);
            match inst.op {
                Op::Barrier(_) => self.barriers.push(is_apart.then(|| self.position(inst))),
                Op::Break(label) => {
                    let construct = self.jump(Some(label), is_apart);
                    self.pass(&inst.args, construct.map_or(&[], |it| &it.results), is_apart);
                    self.has_changed |=
                        is_apart && !std::mem::replace(&mut self.left_apart[label.index()], true);
                }
                Op::Continue(label) => {
                    let construct = self.jump(Some(label), is_apart);
                    self.pass(
                        &inst.args,
                        construct.map_or(&[], |it| &it.regions[0].params),
                        is_apart,
                    );
                }
                Op::Return => _ = self.jump(None, is_apart),
                _ if let Some(label) = inst.op.label() => {
                    let splits = if let Op::Loop(_) = inst.op {
                        self.pass(&inst.args, &inst.regions[0].params, false);
                        self.left_apart[label.index()] || self.crossed[label.index()]
                    } else {
                        has_varying
                    };
                    self.loops_apart[label.index()] = is_apart || splits;
                    self.open.push(inst);
                    inst.regions.iter().for_each(|inner| self.region(inner, is_apart || splits));
                    self.open.pop();
                    is_apart |= self.crossed[label.index()];
                }
                _ if has_varying || self.facts.is_source(self.function, inst) => {
                    inst.results.iter().for_each(|&result| self.vary(result));
                }
                Op::Call(_) if !is_apart => self.uniform_calls.extend(inst.results.first()),
                _ => {}
            }
        }
    }

    /// The built-in library has no positions, but the calls into it do.
    fn position(&self, inst: &Inst) -> Pos {
        let outwards = self.open.iter().rev().map(|construct| construct.pos);
        std::iter::once(inst.pos).chain(outwards).find(|pos| pos.line != 0).unwrap_or_default()
    }

    /// Returns the construct that it leads to.
    fn jump(&mut self, to: Option<Label>, is_apart: bool) -> Option<&'a Inst> {
        for &construct in self.open.iter().rev() {
            let label = construct.op.label()?;
            if Some(label) == to {
                return Some(construct);
            }
            self.has_changed |=
                is_apart && !std::mem::replace(&mut self.crossed[label.index()], true);
        }
        None
    }

    fn pass(&mut self, from: &[Value], to: &[Value], is_apart: bool) {
        for (from, &to) in from.iter().zip(to) {
            if is_apart || self.varying[from.index()] {
                self.vary(to);
            }
        }
    }

    fn vary(&mut self, value: Value) {
        self.has_changed |= !std::mem::replace(&mut self.varying[value.index()], true);
    }
}
