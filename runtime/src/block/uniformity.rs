//! Refuses a barrier that only some work-items of a group may reach, which would hang or crash a device.
//!
//! It works on the optimised module, where variables are values and every barrier stands in its kernel's own function.
//! A value is *varying* unless it is certain to be the same for the whole group; code is *apart* unless it is certain that
//! the whole group runs it together.

use petrary_jit::analysis::pointers::{Pointers, Root};
use petrary_jit::diagnostic::Diagnostic;
use petrary_jit::ir::{Effect, FuncId, Inst, Label, Module, Op, Pos, Range, Region, Space, Value};
use petrary_jit::passes::inline::Barriers;

/// How the names start of local variables that are read only between barriers at which nobody writes them.
pub const EXCHANGE: &str = "builtin.scratch";

pub fn check(module: &Module) -> Result<(), Diagnostic> {
    petrary_jit::with_stack_for(module, || {
        let module = &petrary_jit::passes::optimise(module, &[0], Barriers::Inlined)?;
        let mut facts = Facts { module, pointers: Pointers::of(module), varies: Vec::new() };
        // Callees come first.
        for id in (0..module.functions.len()).map(FuncId::new) {
            let varies = module[id].body.any(&mut |inst| facts.is_source(id, inst));
            facts.varies.push(varies);
        }
        module.entries().try_for_each(|kernel| check_kernel(&facts, kernel.function))
    })
}

fn check_kernel(facts: &Facts<'_>, function: FuncId) -> Result<(), Diagnostic> {
    let module = facts.module;
    let (values, labels) = (module[function].value_count(), module[function].label_count());
    let mut walk = Walk {
        facts,
        function,
        varying: vec![false; values],
        left_apart: vec![false; labels],
        crossed: vec![false; labels],
        open: Vec::new(),
        has_changed: true,
    };
    while std::mem::take(&mut walk.has_changed) {
        walk.region(&module[function].body, false).map_err(|pos| {
            let help = "all work-items of a group must make this call, so whether they get here cannot depend on their \
                index or on what memory holds; decide for the whole group with `group::any` or `group::broadcast`";
            Diagnostic::error(
                "only some work-items of a group may get here, and they would wait for the others for ever",
            )
            .at(module.location(pos))
            .with_help(help)
        })?;
    }
    Ok(())
}

struct Facts<'a> {
    module: &'a Module,
    pointers: Pointers,
    /// For each function, whether it has a source.
    varies: Vec<bool>,
}

impl Facts<'_> {
    /// Whether its results may be varying though its operands are not.
    fn is_source(&self, function: FuncId, inst: &Inst) -> bool {
        let is_steady = |root| match root {
            Root::Variable(id) if self.module[id].space == Space::Local => self.module[id].name.starts_with(EXCHANGE),
            Root::Variable(_) => true,
            // A captured value. A buffer may be changing, through another name or in another launch.
            Root::Param(..) => self.module[function].ty(inst.args[0]).space() == Some(Space::Constant),
            _ => false,
        };
        match inst.op {
            Op::Range(range, _) => matches!(range, Range::GlobalId | Range::LocalId),
            Op::Load(_) => !self.pointers.objects(function, inst.args[0]).all(is_steady),
            Op::Call(callee) => self.varies[callee.index()],
            _ => inst.op.effect() == Effect::Acts && !inst.results.is_empty(),
        }
    }
}

struct Walk<'a> {
    facts: &'a Facts<'a>,
    function: FuncId,
    varying: Vec<bool>,
    /// By label: some may `break` out of it without the others.
    left_apart: Vec<bool>,
    /// By label: some may jump from within it to beyond its end.
    crossed: Vec<bool>,
    open: Vec<&'a Inst>,
    has_changed: bool,
}

impl<'a> Walk<'a> {
    /// Fails at a barrier that is apart.
    fn region(&mut self, region: &'a Region, mut is_apart: bool) -> Result<(), Pos> {
        for inst in &region.insts {
            let has_varying = inst.args.iter().any(|arg| self.varying[arg.index()]);
            match inst.op {
                Op::Barrier(_) if is_apart => return Err(self.position(inst)),
                Op::Break(label) => {
                    let construct = self.jump(Some(label), is_apart);
                    self.pass(&inst.args, construct.map_or(&[], |it| &it.results), is_apart);
                    self.has_changed |= is_apart && !std::mem::replace(&mut self.left_apart[label.index()], true);
                }
                Op::Continue(label) => {
                    let construct = self.jump(Some(label), is_apart);
                    self.pass(&inst.args, construct.map_or(&[], |it| &it.regions[0].params), is_apart);
                }
                Op::Return => _ = self.jump(None, is_apart),
                _ if let Some(label) = inst.op.label() => {
                    let splits = if let Op::Loop(_) = inst.op {
                        self.pass(&inst.args, &inst.regions[0].params, false);
                        self.left_apart[label.index()] || self.crossed[label.index()]
                    } else {
                        has_varying
                    };
                    self.open.push(inst);
                    inst.regions.iter().try_for_each(|inner| self.region(inner, is_apart || splits))?;
                    self.open.pop();
                    is_apart |= self.crossed[label.index()];
                }
                _ if has_varying || self.facts.is_source(self.function, inst) => {
                    inst.results.iter().for_each(|&result| self.vary(result));
                }
                _ => {}
            }
        }
        Ok(())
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
            self.has_changed |= is_apart && !std::mem::replace(&mut self.crossed[label.index()], true);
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
