//! Carries a memory location that a loop updates, as in `out[i] += ...`, in a loop parameter, and
//! loads it only before the first iteration. The stores stay, so reads through other pointers are
//! unaffected.

use crate::analysis::definitions::Definitions;
use crate::analysis::loops::exit_test;
use crate::ir::{
    AccessFlags, Builder, Compare, Effect, Function, Inst, Label, Op, Region, Type, Value, ValueMap,
};

/// The indices of an update's load and store in the loop's body.
struct Update {
    load: usize,
    store: usize,
    /// The exit test before the load: its comparison, its operands, and the result for which the
    /// loop continues.
    test: Option<(Op, [Value; 2], bool)>,
}

/// The function must have no generic pointers, and its addresses must have been hoisted.
pub fn run(function: &mut Function) {
    let has_store = |body: &Region| body.insts.iter().any(|inst| matches!(inst.op, Op::Store(_)));
    if !function.body.any(&mut |inst| matches!(inst.op, Op::Loop(_)) && has_store(&inst.regions[0]))
    {
        return;
    }
    let definitions = Definitions::of(function);
    let mut carried = ValueMap::default();
    Builder::rewrite(function, &mut |b, inst| {
        carried.apply(&mut inst.args);
        let Op::Loop(label) = inst.op else { return None };
        let Update { load, store, test } = update(&b.function, &definitions, label, inst)?;
        let body = &mut inst.regions[0];
        let stored = body.insts[store].args[1];
        let load = body.insts.remove(load);
        let pointer = carried.get(load.args[0]);
        let ty = b.ty(load.result());
        let first = match test {
            None => b.value(load.op.clone(), &[pointer], ty),
            Some((compare, operands, goes_on)) => {
                let at_first = |value| {
                    body.params
                        .iter()
                        .position(|&param| param == value)
                        .map_or(carried.get(value), |index| inst.args[index])
                };
                let outcome = b.value(compare, &operands.map(at_first), Type::Bool);
                let wanted = b.bool(goes_on);
                let is_loaded = b.compare(Compare::Eq, outcome, wanted);
                b.begin_if(is_loaded);
                let loaded = b.value(load.op.clone(), &[pointer], ty);
                let unused = b.constant(ty, 0);
                b.begin_else(&[loaded]);
                b.end(&[unused])[0]
            }
        };
        let param = b.function.new_value(ty);
        carried.insert(load.result(), param);
        inst.args.push(first);
        body.params.push(param);
        body.insts.last_mut()?.args.push(stored);
        None
    });
}

/// Finds a load and a store of one invariant address, in a loop where nothing else may write it.
fn update(
    function: &Function,
    definitions: &Definitions,
    label: Label,
    construct: &Inst,
) -> Option<Update> {
    let body = &construct.regions[0];
    let is_outer =
        |value| definitions.rank(value) < definitions.rank(*body.params.first().unwrap_or(&value));
    let store = body.insts.iter().position(|inst| {
        matches!(inst.op, Op::Store(AccessFlags { volatile: false, .. })) && is_outer(inst.args[0])
    })?;
    let [pointer, stored] = body.insts[store].args[..] else { return None };
    let load = body.insts[..store].iter().position(|inst| {
        matches!(inst.op, Op::Load(AccessFlags { volatile: false, .. }))
            && inst.args[0] == pointer
            && function.ty(inst.result()) == function.ty(stored)
    })?;
    let mut writers = 0;
    let mut continues = 0;
    body.walk(&mut |inst| {
        let is_elsewhere =
            matches!(inst.op, Op::Store(_)) && function.ty(inst.args[0]) != function.ty(pointer);
        writers += usize::from(inst.op.effect() == Effect::SideEffect && !is_elsewhere);
        continues += usize::from(inst.op == Op::Continue(label));
    });
    if writers > 1 || continues > 1 || body.insts.last()?.op != Op::Continue(label) {
        return None;
    }
    // A load that the first iteration would not reach may be out of bounds.
    let mut before = body.insts[..load].iter().filter(|inst| !inst.regions.is_empty());
    let test = match (before.next(), before.next()) {
        (None, _) => None,
        (Some(exit), None) => {
            let test = definitions
                .get(*exit.args.first()?)
                .filter(|test| matches!(test.op, Op::Compare(_)))?;
            let operands = [test.args[0], test.args[1]];
            if !operands.iter().all(|value| is_outer(*value) || body.params.contains(value)) {
                return None;
            }
            Some((test.op.clone(), operands, exit_test(exit, label)?))
        }
        _ => return None,
    };
    Some(Update { load, store, test })
}
