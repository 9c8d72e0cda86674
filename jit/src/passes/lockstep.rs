//! Keeps a warp in lockstep where CUDA C counts on it.
//!
//! Older CUDA code lets the threads of a warp exchange values through `volatile` shared memory with
//! no barrier, as in the last steps of a reduction. That works on NVIDIA's GPUs. Elsewhere it needs
//! sub-groups of 32, and a barrier of the sub-group around each store.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::calls::transitively_holds;
use crate::analysis::waiting::{self, Waiting};
use crate::ir::{
    Builder, Function, Inst, Module, Op, Region, Space, SubGroupOp, Type, Value, Values, WARP_SIZE,
    WHOLE_SUB_GROUP,
};

const WARP_BARRIER: Op =
    Op::SubGroup { op: SubGroupOp::Barrier { global: false }, width: WHOLE_SUB_GROUP };

/// Adds the barriers to the functions that exchange values so, and returns whether there are any.
pub fn run(module: &mut Module) -> bool {
    let exchanges = Vec::from_iter(module.functions.iter().map(exchanges_without_barrier));
    // A thread that polls shared memory waits for another, so they are not in lockstep.
    if !exchanges.contains(&true) || waiting::of_module(module) == Waiting::Waits {
        return false;
    }
    for (function, _) in module.functions.iter_mut().zip(exchanges).filter(|&(_, does)| does) {
        Builder::rewrite(function, &mut |builder, inst| {
            if !matches!(inst.op, Op::Store(_)) || !is_volatile_shared(&builder.function, inst) {
                return None;
            }
            builder.effect(WARP_BARRIER, &[]);
            builder.effect(inst.op.clone(), &inst.args);
            builder.effect(WARP_BARRIER, &[]);
            Some(Values::new())
        });
    }
    let uses_warps = transitively_holds(module, |inst| inst.op == WARP_BARRIER);
    for entry in module.entries_mut().filter(|entry| uses_warps[entry.function.index()]) {
        entry.signature.required_sub_group_size = Some(WARP_SIZE);
    }
    true
}

fn is_volatile_shared(function: &Function, inst: &Inst) -> bool {
    matches!(inst.op, Op::Load(access) | Op::Store(access) if access.volatile)
        && function.ty(inst.args[0]) == Type::Ptr(Space::Local)
}

/// Returns whether a thread may read what another has stored since the last barrier.
fn exchanges_without_barrier(function: &Function) -> bool {
    let mut search = Search { function, bases: FxHashMap::default(), has_exchange: false };
    if function.body.any(&mut |inst| is_volatile_shared(function, inst)) {
        search.region(&function.body);
    }
    search.has_exchange
}

/// The volatile accesses of some code that no barrier in it keeps from those of other code.
#[derive(Default)]
struct OpenAccesses {
    /// The addresses that are loaded before any barrier.
    first_loads: FxHashSet<Value>,
    /// The addresses that are stored after the last barrier, by the start of their array.
    last_stores: FxHashMap<Value, FxHashSet<Value>>,
    /// Whether every path through the code has a barrier.
    has_barrier: bool,
}

impl OpenAccesses {
    fn add_stores(&mut self, stores: FxHashMap<Value, FxHashSet<Value>>) {
        for (base, addresses) in stores {
            self.last_stores.entry(base).or_default().extend(addresses);
        }
    }
}

struct Search<'a> {
    function: &'a Function,
    /// For each pointer that is an offset of another, the first pointer of that chain.
    bases: FxHashMap<Value, Value>,
    has_exchange: bool,
}

impl Search<'_> {
    fn base(&self, pointer: Value) -> Value {
        self.bases.get(&pointer).copied().unwrap_or(pointer)
    }

    /// Notes an exchange if `later` loads from an array that `earlier` stores to. A thread that
    /// reads back its own store exchanges nothing.
    fn compare(&mut self, earlier: &OpenAccesses, later: &OpenAccesses) {
        let is_others = |&address: &Value| {
            earlier.last_stores.get(&self.base(address)).is_some_and(|own| !own.contains(&address))
        };
        self.has_exchange |= later.first_loads.iter().any(is_others);
    }

    fn region(&mut self, region: &Region) -> OpenAccesses {
        let mut all = OpenAccesses::default();
        for inst in &region.insts {
            let own = self.instruction(inst);
            self.compare(&all, &own);
            if !all.has_barrier {
                all.first_loads.extend(own.first_loads);
            }
            if own.has_barrier {
                all.last_stores.clear();
                all.has_barrier = true;
            }
            all.add_stores(own.last_stores);
        }
        all
    }

    fn instruction(&mut self, inst: &Inst) -> OpenAccesses {
        let mut own = OpenAccesses::default();
        match inst.op {
            Op::Offset => _ = self.bases.insert(inst.result(), self.base(inst.args[0])),
            Op::Barrier(_) | Op::SubGroup { op: SubGroupOp::Barrier { .. }, .. } => {
                own.has_barrier = true;
            }
            Op::Load(_) if is_volatile_shared(self.function, inst) => {
                own.first_loads.insert(inst.args[0]);
            }
            Op::Store(_) if is_volatile_shared(self.function, inst) => {
                own.last_stores.entry(self.base(inst.args[0])).or_default().insert(inst.args[0]);
            }
            _ if inst.regions.is_empty() => {}
            _ => {
                own.has_barrier = true;
                for region in &inst.regions {
                    let inner = self.region(region);
                    if let Op::Loop(_) = inst.op {
                        self.compare(&inner, &inner);
                    }
                    own.has_barrier &= inner.has_barrier;
                    own.first_loads.extend(inner.first_loads);
                    own.add_stores(inner.last_stores);
                }
            }
        }
        own
    }
}
