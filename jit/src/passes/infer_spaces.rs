//! Infers address spaces: a generic pointer that can point into only one space gets that space's
//! type.

use crate::analysis::pointers::{PointerTarget, Pointers};
use crate::ir::{Builder, Conversion, FuncId, Function, Module, Op, Space, Type, Value};

/// Returns whether the module had any generic pointer.
pub fn run(module: &mut Module) -> bool {
    if !module.functions.iter().any(has_generic) {
        return false;
    }
    let pointers = Pointers::of(module);
    let mut was_generic = Vec::new();
    for id in (0..module.functions.len()).map(FuncId::new) {
        for index in 0..module[id].results.len() {
            if let Some(space) = only_space(pointers.result_targets(module, id, index)) {
                module[id].results[index] = Type::Ptr(space);
            }
        }
        let function = &mut module[id];
        was_generic.push(
            values(function).map(|value| function.ty(value) == Type::GENERIC).collect::<Vec<_>>(),
        );
        for value in values(function) {
            if let Some(space) = only_space(pointers.targets(id, value)) {
                function.retype(value, Type::Ptr(space));
            }
        }
    }
    let params: Vec<_> =
        module.functions.iter().map(|function| types(function, function.params())).collect();
    for (function, was) in module.functions.iter_mut().zip(was_generic) {
        add_casts(function, &was, &params);
    }
    true
}

/// Returns whether the function uses any generic pointer.
pub fn has_generic(function: &Function) -> bool {
    let any = |values: &[Value]| values.iter().any(|&value| function.ty(value) == Type::GENERIC);
    any(function.params())
        || function.results.contains(&Type::GENERIC)
        || function.body.any(&mut |inst| any(&inst.args) || any(&inst.results))
}

fn values(function: &Function) -> impl Iterator<Item = Value> + use<> {
    (0..function.value_count()).map(Value::new)
}

fn types(function: &Function, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| function.ty(value)).collect()
}

fn only_space(targets: &[PointerTarget]) -> Option<Space> {
    let &(_, space) = targets.first()?;
    targets.iter().all(|target| target.1 == space).then_some(space)
}

/// Inserts casts wherever a retyped pointer meets an operand or receiver of another type.
fn add_casts(function: &mut Function, was_generic: &[bool], params: &[Vec<Type>]) {
    let mut receivers = vec![(Vec::new(), Vec::new()); function.label_count()];
    Builder::rewrite(function, &mut |builder, inst| {
        let function = &builder.function;
        if let Some(label) = inst.op.label() {
            receivers[label.index()] =
                (types(function, &inst.results), types(function, &inst.regions[0].params));
        }
        let mut wanted = types(function, &inst.args);
        match inst.op {
            Op::Offset => wanted[0] = function.ty(inst.result()),
            Op::Select => wanted[1..].fill(function.ty(inst.result())),
            Op::Compare(_) if wanted[0] != wanted[1] => wanted.fill(Type::GENERIC),
            Op::Break(label) => wanted.clone_from(&receivers[label.index()].0),
            Op::Loop(label) | Op::Continue(label) => wanted.clone_from(&receivers[label.index()].1),
            Op::Call(callee) => wanted.clone_from(&params[callee.index()]),
            Op::Return => wanted.clone_from(&function.results),
            // A pointer that was generic keeps its generic representation in memory.
            Op::Store(_) | Op::Convert(Conversion::PtrToInt) => {
                let last = inst.args.len() - 1;
                if was_generic.get(inst.args[last].index()) == Some(&true) {
                    wanted[last] = Type::GENERIC;
                }
            }
            // The cast goes through generic, which folding removes again.
            Op::Convert(Conversion::Space) if function.ty(inst.result()) != Type::GENERIC => {
                wanted[0] = Type::GENERIC
            }
            _ => {}
        }
        for (arg, ty) in inst.args.iter_mut().zip(wanted) {
            *arg = builder.convert(Conversion::Space, *arg, ty);
        }
        None
    });
}
