//! Checks for barrier divergence, by counting the work-items that arrive at each barrier which may
//! be divergent.
//!
//! It relies on the CPU device, where work-items that wait at different barriers all continue.

use super::report::{CheckSite, CheckTable};
use super::{emit_if, is_barrier, ranges};
use crate::analysis::uniformity::Uniformity;
use crate::ir::{
    AtomicOp, Binary, Builder, Compare, FaultKind, Fence, MemoryOrder, MemoryScope, Module, Op,
    RangeQuery, Space, Type, Value, Values, VarId, Variable,
};

/// The fence of a barrier that orders the group's local memory.
pub const GROUP_BARRIER: Fence = Fence {
    order: MemoryOrder::AcquireRelease,
    scope: MemoryScope::Group,
    local: true,
    global: false,
};

/// Adds a local variable to the module.
pub fn add_local(module: &mut Module, name: &str, size: u64) -> VarId {
    let name = name.into();
    let bytes = Vec::new();
    let pointers = Vec::new();
    let pos = Default::default();
    module.add_variable(Variable {
        name,
        space: Space::Local,
        size: Some(size),
        align: 8,
        bytes,
        pointers,
        pos,
    })
}

pub fn is_first_of_group(b: &mut Builder) -> Value {
    let any_id =
        ranges(b, RangeQuery::LocalId).into_iter().reduce(|all, id| b.binary(Binary::Or, all, id));
    b.compare_imm(Compare::Eq, any_id.expect("there are three"), 0)
}

/// Adds the count and its test to each barrier that may be divergent.
pub fn count_arrivals(module: &mut Module, check_table: &mut CheckTable) {
    if !module.functions.iter().any(|function| function.body.any(&mut is_barrier)) {
        return;
    }
    let is_cuda = module.is_cuda();
    let uniformity = Uniformity::of(module);
    let kernels: Vec<_> = module
        .kernels
        .iter()
        .map(|it| (it.function, uniformity.divergent_barriers(it.function)))
        .collect();
    for (id, barriers) in kernels {
        let last @ 1.. = 4 * barriers.iter().flatten().count() as u64 else { continue };
        // CUDA C's barriers do not wait for threads that have returned, so a last count has all the others.
        let size = if is_cuda { last + 4 } else { last };
        let counters = add_local(module, "checks.arrivals", size);
        let mut barriers = barriers.into_iter();
        let mut counts = None;
        let mut next = 0;
        Builder::rewrite(&mut module.functions[id.index()], &mut |b, inst| {
            let counts = *counts.get_or_insert_with(|| start(b, counters, size));
            let Op::Barrier(fence) = inst.op else { return None };
            let pos = barriers.next().flatten()?;
            let all = is_cuda.then(|| counts.map(|counts| b.offset_imm(counts, last as i64)));
            let counts = counts.map(|counts| b.offset_imm(counts, next));
            next += 4;
            counted_barrier(b, fence, counts, all, check_table.add_site(pos, CheckSite::Barrier));
            Some(Values::new())
        });
    }
}

/// Emits the counters' initialisation. Returns the group's counts of arrivals at each barrier, and
/// this work-item's copy of them.
fn start(b: &mut Builder, counters: VarId, size: u64) -> [Value; 2] {
    let counts = [b.value(Op::Address(counters), &[], Type::Ptr(Space::Local)), b.slot(size, 4)];
    b.effect(Op::Zero { size, align: 4 }, &[counts[1]]);
    let is_first = is_first_of_group(b);
    emit_if(b, is_first, |b| b.effect(Op::Zero { size, align: 4 }, &[counts[0]]));
    b.effect(Op::Barrier(GROUP_BARRIER), &[]);
    counts
}

/// Returns by how much the group's count has grown since this work-item last looked.
fn new_arrivals(b: &mut Builder, [arrived, seen]: [Value; 2]) -> Value {
    let now = b.load(arrived, Type::I32);
    let before = b.load(seen, Type::I32);
    b.store(seen, now);
    let came = b.binary(Binary::Sub, now, before);
    b.resize(came, Type::I64, false)
}

/// Emits a barrier that counts its arrivals, and faults unless the whole group has come. With the
/// counts of `all` barriers, only those must come that wait at any.
fn counted_barrier(
    b: &mut Builder,
    fence: Fence,
    own: [Value; 2],
    all: Option<[Value; 2]>,
    site: u32,
) {
    let one = b.constant(Type::I32, 1);
    let add =
        Op::Atomic { op: AtomicOp::Add, order: MemoryOrder::Relaxed, scope: MemoryScope::Group };
    for [arrived, _] in all.into_iter().chain([own]) {
        b.value(add.clone(), &[arrived, one], Type::I32);
    }
    b.effect(Op::Barrier(Fence { local: true, ..fence }), &[]);
    let came = new_arrivals(b, own);
    let items = match all {
        Some(all) => new_arrivals(b, all),
        None => {
            let sizes = ranges(b, RangeQuery::LocalSize).into_iter();
            sizes.reduce(|all, size| b.binary(Binary::Mul, all, size)).expect("there are three")
        }
    };
    let nothing = b.constant(Type::I64, 0);
    let differs = b.compare(Compare::Ne, came, items);
    emit_if(b, differs, |b| {
        b.effect(Op::Fault { kind: FaultKind::Check, site }, &[nothing, came, items])
    });
    // No work-item may count again before all have read the count.
    b.effect(Op::Barrier(GROUP_BARRIER), &[]);
}
