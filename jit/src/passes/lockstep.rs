//! Keeps a warp in lockstep where CUDA C counts on it.
//!
//! Older CUDA code lets the threads of a warp exchange values through `volatile` memory with no
//! barrier, as in the last steps of a reduction. That works on NVIDIA's GPUs. Elsewhere it needs
//! sub-groups of 32, and barriers of the sub-group between the stores and the loads.

use std::mem::take;

use rustc_hash::FxHashSet;

use crate::analysis::calls::transitively_holds;
use crate::analysis::spins::Spins;
use crate::ir::{
    FuncId, Function, Inst, Module, Op, Pos, Region, Space, SubGroupOp, Type, WARP_SIZE,
    WHOLE_SUB_GROUP,
};

/// Adds the barriers to the functions that exchange values so, and returns whether there are any.
pub fn run(module: &mut Module) -> bool {
    let mut candidates = Vec::new();
    for (index, function) in module.functions.iter().enumerate() {
        for space in [Space::Global, Space::Local] {
            if function.body.any(&mut |inst| Accesses::of(function, space, inst).volatile_load) {
                candidates.push((index, space));
            }
        }
    }
    if candidates.is_empty() {
        return false;
    }
    let spins = Spins::of(module);
    // In a kernel that spins, volatile global memory serves to wait, and any function may be called
    // with a lock held.
    if spins.any() {
        let kernels = FxHashSet::from_iter(module.entries().map(|entry| entry.function.index()));
        candidates.retain(|(index, space)| *space == Space::Local && kernels.contains(index));
    }
    let mut has_changed = false;
    for (index, space) in candidates {
        let function = &mut module.functions[index];
        let mut body = function.body.clone();
        let mut writer = Writer {
            function,
            space,
            id: FuncId::new(index),
            spins: &spins,
            may_hold_lock: false,
            has_exchange: false,
        };
        writer.region(&mut body, Accesses::default());
        // Code that only stores after it loads has barriers of its own between the steps.
        if writer.has_exchange {
            function.body = body;
            has_changed = true;
        }
    }
    let uses_warps = transitively_holds(module, is_warp_barrier);
    for entry in module.entries_mut().filter(|entry| uses_warps[entry.function.index()]) {
        entry.signature.required_sub_group_size = Some(WARP_SIZE);
    }
    has_changed
}

/// The kinds of access to one address space in some code.
#[derive(Clone, Copy, Default)]
struct Accesses {
    volatile_load: bool,
    store: bool,
    atomic: bool,
}

impl Accesses {
    /// In global memory only volatile accesses count, since kernels have many others there.
    fn of(function: &Function, space: Space, inst: &Inst) -> Self {
        let is_shared = space == Space::Local;
        let none = Self::default();
        let accesses = match inst.op {
            Op::Load(access) => Self { volatile_load: access.volatile, ..none },
            Op::Store(access) => Self { store: access.volatile || is_shared, ..none },
            Op::Atomic { .. } => Self { atomic: is_shared, ..none },
            _ => return none,
        };
        if function.ty(inst.args[0]) == Type::Ptr(space) { accesses } else { none }
    }

    fn or(self, other: Self) -> Self {
        Self {
            volatile_load: self.volatile_load || other.volatile_load,
            store: self.store || other.store,
            atomic: self.atomic || other.atomic,
        }
    }

    /// Returns whether `later` may load what another thread wrote here.
    fn is_read_by(self, later: Self) -> bool {
        (self.store || self.atomic) && later.volatile_load
    }

    /// Returns whether `later` may change what another thread still needs here.
    fn is_disturbed_by(self, later: Self) -> bool {
        (self.volatile_load || self.atomic) && later.store
            || (self.volatile_load || self.store) && later.atomic
    }
}

struct Writer<'a> {
    function: &'a Function,
    space: Space,
    id: FuncId,
    spins: &'a Spins,
    /// Whether the thread's neighbours may be waiting for it here, so that it must not wait for them.
    may_hold_lock: bool,
    /// Whether some volatile load follows a write with no barrier between them.
    has_exchange: bool,
}

impl Writer<'_> {
    fn is_barrier(&self, inst: &Inst) -> bool {
        match inst.op {
            Op::SubGroup { op: SubGroupOp::Barrier { global }, .. } => {
                global || self.space == Space::Local
            }
            Op::Barrier(_) => true,
            _ => false,
        }
    }

    fn barrier(&self, pos: Pos) -> Inst {
        let op = SubGroupOp::Barrier { global: self.space == Space::Global };
        Inst::new(Op::SubGroup { op, width: WHOLE_SUB_GROUP }, &[], &[], pos)
    }

    fn needs_barrier(&mut self, earlier: Accesses, later: Accesses) -> bool {
        if self.may_hold_lock {
            return false;
        }
        self.has_exchange |= earlier.is_read_by(later);
        earlier.is_read_by(later) || earlier.is_disturbed_by(later)
    }

    /// Returns the accesses of an instruction that no barrier and no spin in it precedes.
    fn first_accesses(&self, inst: &Inst) -> Accesses {
        if self.spins.is_spin(self.id, inst) {
            return Accesses::default();
        }
        let mut all = Accesses::of(self.function, self.space, inst);
        for region in &inst.regions {
            for inner in region
                .insts
                .iter()
                .take_while(|inner| !self.is_barrier(inner) && !self.spins.is_spin(self.id, inner))
            {
                all = all.or(self.first_accesses(inner));
            }
        }
        all
    }

    /// Adds barriers to a region. `open` has the accesses since the last barrier before it, and
    /// the result has those at its end.
    fn region(&mut self, region: &mut Region, mut open: Accesses) -> Accesses {
        // The accesses that are open where an inner construct may jump out of the region.
        let mut at_jumps = Accesses::default();
        for mut inst in take(&mut region.insts) {
            // The barrier goes before a whole construct, where the threads that skip it are too.
            let first = self.first_accesses(&inst);
            if self.needs_barrier(open, first) {
                region.insts.push(self.barrier(inst.pos));
                open = Accesses::default();
            }
            if self.is_barrier(&inst) {
                open = Accesses::default();
            }
            self.may_hold_lock = self.spins.may_hold_lock(self.id, &inst, self.may_hold_lock);
            open = open.or(Accesses::of(self.function, self.space, &inst));
            let before = open;
            for inner in &mut inst.regions {
                let at_end = self.region(inner, before);
                open = open.or(at_end);
                // One round of a loop may meet the next.
                if matches!(inst.op, Op::Loop(_)) && self.needs_barrier(at_end, first) {
                    inner.insts.insert(0, self.barrier(inst.pos));
                }
            }
            if may_jump_out(&inst) {
                at_jumps = at_jumps.or(open);
            }
            region.insts.push(inst);
        }
        open.or(at_jumps)
    }
}

/// Returns whether a construct holds a jump to one around it.
fn may_jump_out(construct: &Inst) -> bool {
    let mut labels = FxHashSet::from_iter(construct.op.label());
    construct.regions.iter().any(|region| {
        region.any(&mut |inst| {
            labels.extend(inst.op.label());
            matches!(inst.op, Op::Break(label) | Op::Continue(label) if !labels.contains(&label))
        })
    })
}

fn is_warp_barrier(inst: &Inst) -> bool {
    matches!(inst.op, Op::SubGroup { op: SubGroupOp::Barrier { .. }, .. })
}
