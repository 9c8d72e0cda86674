//! Reads constant memory in place of a slot that only ever holds a copy of it. A front end makes
//! such a copy when it takes the address of a kernel's argument or of a table, since no generic
//! pointer can point into constant memory. After inlining, most turn out to be needless.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::analysis::definitions::Definitions;
use crate::ir::{Builder, Function, Op, Space, Type, Value};

const CONSTANT: Type = Type::Ptr(Space::Constant);

/// Returns whether it changed anything.
pub fn run(function: &mut Function) -> bool {
    if !function.body.any(&mut |inst| matches!(inst.op, Op::Copy { .. })) {
        return false;
    }
    let definitions = Definitions::of(function);
    let (slot_of, originals) = find_copies(function, &definitions);
    if originals.is_empty() {
        return false;
    }
    for (&pointer, slot) in &slot_of {
        if pointer != *slot && originals.contains_key(slot) {
            function.retype(pointer, CONSTANT);
        }
    }
    Builder::rewrite(function, &mut |b, inst| match inst.op {
        Op::Slot { .. } => {
            let original = *originals.get(&inst.result())?;
            // The address of a variable may be defined after the slot, so it is taken again.
            let again = definitions.get(original).map(|it| b.value(it.op.clone(), &[], CONSTANT));
            Some(smallvec![again.unwrap_or(original)])
        }
        Op::Copy { .. } if b.ty(inst.args[0]) == CONSTANT => Some(smallvec![]),
        _ => None,
    });
    true
}

/// Returns the slot of each pointer into one. Also returns, for each slot that is written by one
/// whole copy and otherwise only read, the parameter or the variable's address that it copies.
fn find_copies(
    function: &Function,
    definitions: &Definitions,
) -> (FxHashMap<Value, Value>, FxHashMap<Value, Value>) {
    let mut slot_of = FxHashMap::default();
    let mut originals = FxHashMap::default();
    let mut needed = Vec::new();
    let is_whole = |slot, bytes| matches!(definitions.get(slot), Some(it) if matches!(it.op, Op::Slot { size, .. } if size == bytes));
    let is_always_known = |pointer| match definitions.get(pointer) {
        Some(definition) => matches!(definition.op, Op::Address(_)),
        None => function.params().contains(&pointer),
    };
    function.body.walk(&mut |inst| match (&inst.op, &inst.args[..]) {
        (Op::Slot { .. }, _) => _ = slot_of.insert(inst.result(), inst.result()),
        (Op::Offset, [base, _]) if let Some(&slot) = slot_of.get(base) => {
            slot_of.insert(inst.result(), slot);
        }
        (&Op::Copy { size, .. }, &[to, from]) => {
            let is_first = !originals.contains_key(&to) && is_whole(to, size);
            if is_first && function.ty(from) == CONSTANT && is_always_known(from) {
                originals.insert(to, from);
            } else {
                needed.extend(slot_of.get(&to).copied());
            }
        }
        (Op::Load(_), _) => {}
        (_, args) => needed.extend(args.iter().filter_map(|arg| slot_of.get(arg).copied())),
    });
    for slot in needed {
        originals.remove(&slot);
    }
    (slot_of, originals)
}
