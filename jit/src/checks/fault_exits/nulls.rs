//! Keeps a work-item from using the null pointers that an early exit from a loop has given it.
//!
//! The work-item cannot return, since its group waits for it at a barrier. So it sets a flag, and
//! skips the operations that might use such a pointer. Their results are varying anyway, so they
//! never decide who reaches a barrier.

use super::exits::EarlyExit;
use super::if_faults_remain;
use crate::checks::zeros;
use crate::ir::call_graph::callees;
use crate::ir::{
    Builder, Compare, Conversion, Effect, Function, Inst, Label, Module, Op, Region, Space, Type,
    Value, Values,
};
use crate::passes::promote;

/// The exits of one function that pass null pointers, or that may leave pointers in memory
/// unwritten.
pub struct NullExits {
    /// A slot that is nonzero once the work-item has taken such an exit. The first exit creates it.
    flag: Option<Value>,
    /// The constructs that these exits break from.
    ends: Vec<Label>,
    /// Whether the function reads pointers from memory.
    loads_pointers: bool,
}

/// Returns for each function whether it, or any of its callees, loads a pointer.
pub fn loads_pointers(module: &Module) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::new();
    for function in &module.functions {
        // Callees come first in the module.
        let calls_one = callees(function).iter().any(|callee| found[callee.index()]);
        found.push(calls_one || function.body.any(&mut |inst| is_pointer_load(function, inst)));
    }
    found
}

fn is_pointer_load(function: &Function, inst: &Inst) -> bool {
    let is_load =
        matches!(inst.op, Op::Load(_)) && function.ty(inst.args[0]) != Type::Ptr(Space::Constant);
    is_load && function.ty(inst.result()).is_ptr()
}

impl NullExits {
    pub fn new(loads_pointers: bool) -> Self {
        Self { flag: None, ends: Vec::new(), loads_pointers }
    }

    pub fn add_if_needed(&mut self, function: &mut Function, exit: &mut EarlyExit) {
        if let EarlyExit::Break { to, types, null_flag } = exit
            && (self.loads_pointers || types.iter().any(|ty| ty.is_ptr()))
        {
            self.ends.push(*to);
            *null_flag = Some(
                *self.flag.get_or_insert_with(|| function.new_value(Type::Ptr(Space::Private))),
            );
        }
    }

    /// Declares the flag, and guards the affected operations with it. `loads_pointers` comes from
    /// [`loads_pointers`].
    pub fn skip_uses(&self, function: &mut Function, loads_pointers: &[bool]) {
        let Some(flag) = self.flag else { return };
        let may_be_null = self.possibly_null_pointers(function);
        let declaration = Inst::new(Op::Slot { size: 4, align: 4 }, &[], &[flag], function.pos);
        let mut declaration = Some(declaration);
        Builder::rewrite(function, &mut |b, inst| {
            if let Some(declaration) = declaration.take() {
                b.push(declaration);
                let zero = b.constant(Type::I32, 0);
                b.store(flag, zero);
            }
            let may_use_null = match inst.op {
                Op::Call(callee) if loads_pointers[callee.index()] => true,
                Op::Enqueue(_) => true,
                _ => inst.args.iter().any(|arg| may_be_null.get(arg.index()) == Some(&true)),
            };
            let is_step = matches!(inst.op.effect(), Effect::Removable | Effect::SideEffect);
            if !is_step || !may_use_null {
                return None;
            }
            skip_if_set(b, flag, inst);
            Some(Values::new())
        });
        promote::run(function);
    }

    /// Returns for each value whether it is a pointer that may come from such an exit. Every
    /// pointer that has been in memory may.
    fn possibly_null_pointers(&self, function: &Function) -> Vec<bool> {
        let mut constructs: Vec<Option<&Inst>> = vec![None; function.label_count()];
        let mut flows_to: Vec<Values> = vec![Values::new(); function.value_count()];
        let mut open = Vec::new();
        function.body.walk(&mut |inst| {
            let construct =
                |label: Label| constructs[label.index()].expect("a jump's target is open");
            let receivers = match inst.op {
                Op::Break(to) => &construct(to).results,
                Op::Continue(to) => &construct(to).regions[0].params,
                _ if let Some(label) = inst.op.label() => {
                    constructs[label.index()] = Some(inst);
                    &inst.regions[0].params
                }
                _ => {
                    if is_pointer_load(function, inst)
                        || inst.op == Op::Convert(Conversion::IntToPtr)
                    {
                        open.push(inst.result());
                    }
                    for arg in &inst.args {
                        flows_to[arg.index()].extend_from_slice(&inst.results);
                    }
                    return;
                }
            };
            for (arg, &receiver) in inst.args.iter().zip(receivers) {
                flows_to[arg.index()].push(receiver);
            }
        });
        for end in &self.ends {
            open.extend(constructs[end.index()].iter().flat_map(|construct| &construct.results));
        }
        let mut may_be_null = vec![false; function.value_count()];
        while let Some(value) = open.pop() {
            if function.ty(value).is_ptr() && !may_be_null[value.index()] {
                may_be_null[value.index()] = true;
                open.extend_from_slice(&flows_to[value.index()]);
            }
        }
        may_be_null
    }
}

/// Emits an `if` that skips the operation if the flag is set, and that takes over its results.
fn skip_if_set(b: &mut Builder, flag: Value, step: &Inst) {
    let flag = b.load(flag, Type::I32);
    let has_left = b.compare_imm(Compare::Ne, flag, 0);
    let has_left = if_faults_remain(b, has_left);
    let types = Vec::from_iter(step.results.iter().map(|&result| b.ty(result)));
    let skipped = zeros(b, types.iter().copied());
    let results: Values = types.iter().map(|&ty| b.function.new_value(ty)).collect();
    let label = b.function.new_label();
    let leave = |values: &[Value]| Inst::new(Op::Break(label), values, &[], step.pos);
    let skip = Region::of(vec![leave(&skipped)]);
    let run = Region::of(vec![Inst { results: results.clone(), ..step.clone() }, leave(&results)]);
    b.push(Inst {
        regions: vec![skip, run],
        ..Inst::new(Op::If(label), &[has_left], &step.results, step.pos)
    });
}
