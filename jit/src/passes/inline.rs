//! Inlines calls, within limits that keep the code's size linear in the source's.

use rustc_hash::FxHashSet;

use super::unroll::MAX_ARRAY_BYTES;
use super::{Preserved, finish_inlining, optimise_function};
use crate::analysis::calls::transitively_holds;
use crate::analysis::waiting::{self, Waiting};
use crate::diagnostic::Diagnostic;
use crate::ir::call_graph::callees;
use crate::ir::{
    Conversion, FuncId, Function, Inlining, Inst, Label, Module, Op, Pos, Region, Value, Values,
    collective_ops,
};
use crate::observe::pass;

/// A body of up to this many instructions costs little more than its call.
const SMALL: usize = 24;
/// The same for each value that a call passes. A function of vectors passes many.
const SMALL_PER_VALUE: usize = 4;
/// The most instructions that all copies of one function may add.
const GROWTH: usize = 3000;
/// The largest body that is copied more than once, unless the source asks for it.
const LARGE: usize = 600;
/// The largest body that is inlined at all, unless it must be.
const HUGE: usize = 20_000;
/// The most instructions that inlining for the sake of arrays may add to a module.
const GROWTH_FOR_ARRAYS: usize = 65_536;
/// Output languages limit nesting, so a call is not inlined if that would nest this deeply.
const DEEP: usize = 64;
/// The limits on size and depth for inlining that is mandatory.
const MAX_SIZE: usize = 1 << 20;
pub const MAX_DEPTH: usize = 1100;

/// Whether functions that hold a barrier must be inlined. Those with a collective operation always
/// are, since its lowering depends on the kernel and on all the control flow around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BarrierInlining {
    MayBeCalled,
    Inlined,
}

#[derive(Clone, Copy, Default)]
struct CalleeFacts {
    calls: usize,
    size: usize,
    depth: usize,
    must_inline: bool,
}

pub struct Inliner {
    facts: Vec<CalleeFacts>,
}

impl Inliner {
    pub fn new(module: &Module, barriers: BarrierInlining) -> Self {
        let mut facts = vec![CalleeFacts::default(); module.functions.len()];
        for callee in module.functions.iter().flat_map(callees) {
            facts[callee.index()].calls += 1;
        }
        if module.functions.len() > 1 {
            let must_inline = transitively_holds(module, |inst| match inst.op {
                Op::Barrier(_) => barriers == BarrierInlining::Inlined,
                _ => matches!(inst.op, collective_ops!()),
            });
            for (facts, must_inline) in facts.iter_mut().zip(must_inline) {
                facts.must_inline = must_inline;
            }
        }
        Self { facts }
    }

    /// Records the size of a function in its final form. Call it before inlining into its callers.
    pub fn measure(&mut self, module: &Module, id: FuncId) {
        let facts = &mut self.facts[id.index()];
        facts.depth = module[id].body.depth();
        module[id].body.walk(&mut |_| facts.size += 1);
    }

    /// Inlines the worthwhile calls in a function, whose callees must precede it in the module.
    pub fn inline_into(&self, module: &mut Module, id: FuncId) -> Result<(), Diagnostic> {
        let (callees, rest) = module.functions.split_at_mut(id.index());
        let caller = &mut rest[0];
        let mut body = std::mem::take(&mut caller.body);
        let outcome = self.region(&mut body, caller, callees, 0, &mut 0);
        caller.body = body;
        outcome.map_err(|callee| {
            let message = format!(
                "`{}` holds a barrier or a collective operation, and is too large once its calls \
                 are inlined",
                module[id].name
            );
            Diagnostic::error(message).at(module.location(module[callee].pos)).with_help(format!(
                "this device inlines such functions, up to {MAX_SIZE} instructions and \
                 {MAX_DEPTH} levels of nesting"
            ))
        })
    }

    /// Inlines the calls in a region. The error is a callee that must be inlined and does not fit.
    fn region(
        &self,
        region: &mut Region,
        caller: &mut Function,
        callees: &[Function],
        depth: usize,
        added: &mut usize,
    ) -> Result<(), FuncId> {
        for inst in &mut region.insts {
            for region in &mut inst.regions {
                self.region(region, caller, callees, depth + 1, added)?;
            }
            let Op::Call(id) = inst.op else { continue };
            let callee = &callees[id.index()];
            let facts = self.facts[id.index()];
            let fits = *added + facts.size <= MAX_SIZE && depth + facts.depth < MAX_DEPTH;
            if facts.must_inline && !fits {
                return Err(id);
            }
            if facts.must_inline || (fits && is_worthwhile(callee, facts, depth)) {
                *added += facts.size;
                replace_call(inst, caller, callee);
            }
        }
        Ok(())
    }
}

/// Inlines all of a function's calls to the chosen functions, transitively. If that would exceed
/// the limits on size or nesting, changes nothing and returns false.
pub fn inline_chosen(module: &mut Module, id: FuncId, is_chosen: &[bool]) -> bool {
    let mut inliner = Inliner::new(module, BarrierInlining::MayBeCalled);
    for callee in (0..id.index()).map(FuncId::new) {
        inliner.measure(module, callee);
    }
    let mut caller = module[id].clone();
    let mut body = std::mem::take(&mut caller.body);
    let mut added = 0;
    let mut regions = vec![(&mut body, 0)];
    while let Some((region, depth)) = regions.pop() {
        for inst in &mut region.insts {
            if let Op::Call(callee) = inst.op
                && is_chosen[callee.index()]
            {
                let facts = inliner.facts[callee.index()];
                added += facts.size;
                if added > HUGE || depth + facts.depth >= DEEP {
                    return false;
                }
                replace_call(inst, &mut caller, &module[callee]);
            }
            regions.extend(inst.regions.iter_mut().map(|inner| (inner, depth + 1)));
        }
    }
    caller.body = body;
    module[id] = caller;
    true
}

/// Inlines into the kernels the functions in which a work-item may wait for another. On the CPU,
/// only a kernel's own function can give the other work-items their turn.
pub fn calls_that_wait(module: &mut Module) {
    let waits = |loops: Vec<(Label, Waiting)>| loops.iter().any(|it| it.1 == Waiting::Waits);
    let has_own_wait = Vec::from_iter(waiting::loops(module).into_iter().map(waits));
    let calls_one = transitively_holds(
        module,
        |inst| matches!(inst.op, Op::Call(callee) if has_own_wait[callee.index()]),
    );
    let may_wait = Vec::from_iter(has_own_wait.iter().zip(&calls_one).map(|(a, b)| a | b));
    let keep = Preserved::for_checks(module);
    for id in Vec::from_iter(module.entries().map(|entry| entry.function)) {
        if calls_one[id.index()] && inline_chosen(module, id, &may_wait) {
            optimise_function(&mut module.functions[id.index()], &module.variables, 0, keep);
        }
    }
    finish_inlining(module, keep);
}

/// Inlines the remaining calls that are passed a pointer into one of their caller's slots, since
/// such a call keeps the slot in memory. Callees must precede their callers in the module.
pub fn calls_that_take_arrays(module: &mut Module) {
    if module.functions.len() == 1 {
        return;
    }
    let mut inliner = Inliner::new(module, BarrierInlining::MayBeCalled);
    for id in (0..module.functions.len()).map(FuncId::new) {
        inliner.measure(module, id);
    }
    let mut is_reached = vec![false; module.functions.len()];
    for entry in module.entries() {
        is_reached[entry.function.index()] = true;
    }
    let mut budget = GROWTH_FOR_ARRAYS;
    // Callers come first, so that no budget goes to a function that is then no longer called.
    for index in (0..module.functions.len()).rev() {
        if !is_reached[index] {
            continue;
        }
        let (earlier, rest) = module.functions.split_at_mut(index);
        let before = budget;
        pass("inline_for_arrays", &mut rest[0], |caller| {
            let mut body = std::mem::take(&mut caller.body);
            let own = FxHashSet::default();
            let facts = &inliner.facts;
            ArrayInliner { caller, callees: earlier, facts, own, budget: &mut budget }
                .region(&mut body, 0);
            caller.body = body;
        });
        if budget < before {
            optimise_function(&mut rest[0], &module.variables, 0, Preserved::default());
        }
        for callee in callees(&rest[0]) {
            is_reached[callee.index()] = true;
        }
    }
    if budget < GROWTH_FOR_ARRAYS {
        finish_inlining(module, Preserved::default());
    }
}

struct ArrayInliner<'a> {
    caller: &'a mut Function,
    callees: &'a [Function],
    facts: &'a [CalleeFacts],
    /// The pointers into those slots of the caller that are small enough for registers.
    own: FxHashSet<Value>,
    budget: &'a mut usize,
}

impl ArrayInliner<'_> {
    fn region(&mut self, region: &mut Region, depth: usize) {
        for inst in &mut region.insts {
            let takes_array = inst.args.iter().any(|arg| self.own.contains(arg));
            match inst.op {
                Op::Slot { size, .. } if size <= MAX_ARRAY_BYTES => self.own.extend(&inst.results),
                Op::Offset | Op::Select | Op::Convert(Conversion::Space) if takes_array => {
                    self.own.extend(&inst.results);
                }
                Op::Call(id) if takes_array => {
                    let callee = &self.callees[id.index()];
                    let facts = self.facts[id.index()];
                    let fits = facts.size <= HUGE.min(*self.budget) && depth + facts.depth < DEEP;
                    if fits && callee.inlining != Inlining::Never {
                        *self.budget -= facts.size;
                        replace_call(inst, self.caller, callee);
                    }
                }
                _ => {}
            }
            for inner in &mut inst.regions {
                self.region(inner, depth + 1);
            }
        }
    }
}

fn is_worthwhile(callee: &Function, facts: CalleeFacts, depth: usize) -> bool {
    let passed = callee.params().len() + callee.results.len();
    let is_shallow = facts.depth == 0 || depth + facts.depth < DEEP;
    is_shallow
        && match callee.inlining {
            Inlining::Never => false,
            Inlining::Always => facts.size <= HUGE / facts.calls.clamp(1, 8),
            Inlining::Auto if facts.calls == 1 => facts.size <= HUGE,
            Inlining::Auto => {
                facts.size <= SMALL.max(SMALL_PER_VALUE * passed)
                    || (facts.size <= LARGE && facts.size * (facts.calls - 1) <= GROWTH)
            }
        }
}

/// Replaces the call with a block that holds the callee's body. Returns become breaks from it.
fn replace_call(call: &mut Inst, caller: &mut Function, callee: &Function) {
    let exit = caller.new_label();
    let mut values = vec![None; callee.value_count()];
    for (param, &arg) in callee.params().iter().zip(&call.args) {
        values[param.index()] = Some(arg);
    }
    let mut copier = BodyCopier {
        caller,
        callee,
        values,
        labels: vec![None; callee.label_count()],
        exit,
        pos: call.pos,
    };
    call.regions = vec![Region::of(copier.insts(&callee.body))];
    call.op = Op::Block(exit);
    call.args.clear();
}

struct BodyCopier<'a> {
    caller: &'a mut Function,
    callee: &'a Function,
    values: Vec<Option<Value>>,
    labels: Vec<Option<Label>>,
    exit: Label,
    /// The call's position, which instructions without one, such as a built-in function's, inherit.
    pos: Pos,
}

impl BodyCopier<'_> {
    fn insts(&mut self, region: &Region) -> Vec<Inst> {
        region.insts.iter().map(|inst| self.inst(inst)).collect()
    }

    fn inst(&mut self, inst: &Inst) -> Inst {
        let mut op = inst.op.clone();
        if let Some(label) = op.label_mut() {
            *label = *self.labels[label.index()].get_or_insert_with(|| self.caller.new_label());
        } else if op == Op::Return {
            op = Op::Break(self.exit);
        }
        let args = self.values(&inst.args);
        let results = self.values(&inst.results);
        let copy = |region: &Region| Region {
            params: self.values(&region.params),
            insts: self.insts(region),
        };
        let regions = inst.regions.iter().map(copy).collect();
        Inst {
            op,
            args,
            results,
            regions,
            unrolling: inst.unrolling,
            pos: if inst.pos.line == 0 { self.pos } else { inst.pos },
        }
    }

    fn values(&mut self, values: &[Value]) -> Values {
        let copy = |&value: &Value| {
            *self.values[value.index()].get_or_insert_with(|| {
                match self.callee.as_constant(value) {
                    Some(bits) => self.caller.constant(self.callee.ty(value), bits),
                    None => self.caller.new_value(self.callee.ty(value)),
                }
            })
        };
        values.iter().map(copy).collect()
    }
}
