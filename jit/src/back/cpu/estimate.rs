//! The cost model: estimates the time of a work-item under each mapping of lanes, for the runtime's
//! first choice of a form. The figures are rough, since the runtime times the close ones.

use petrary_target::forms::{KernelProfile, LaneMapping, MappingEstimate};
use petrary_target::layout::Layout;

use super::faults::FaultRecord;
use super::one_item;
use super::packs::Packs;
use super::shapes::{self, JumpDestination, LaneIds, LaneShape, LaneShapes, register_type};
use super::transposing;
use crate::analysis::definitions::Definitions;
use crate::analysis::waiting::{self, Waiting};
use crate::ir::{
    Binary, Effect, FuncId, Function, HardwareQuery, Inst, Label, Module, Op, Region, Space, Type,
    Unary, Value,
};
use crate::passes::carry;
use crate::passes::unroll::{LoopsInLanes, known_iterations};

/// The iterations that a loop of unknown length is taken to have.
const USUAL_ITERATIONS: f64 = 64.0;
/// The lanes that the figures for vectors are for.
const LANES: f64 = 8.0;

// Cycles for one instruction, on a scalar or on a vector of 32-bit lanes.
const SCALAR: f64 = 0.3;
const SCALAR_ACCESS: f64 = 0.5;
const VECTOR: f64 = 0.5;
const DIVISION: f64 = 5.0;
const BRANCH: f64 = 1.0;
const DIVERGENT_BRANCH: f64 = 3.0;
const ROW: f64 = 1.0;
const SPACED_ROW: f64 = 3.0;
const GATHER: f64 = 13.0;
const SCATTER: f64 = 16.0;
const TRANSPOSED: f64 = 3.0;
const ATOMIC: f64 = 8.0;

/// The factor for a loop whose lanes leave one by one, and idle from then on.
const RAGGED: f64 = 1.5;
/// The factor for a loop in which lanes fail each other's compare-and-swap.
const CONTENDED: f64 = 4.0;
/// The factor for lanes of work-items in a long kernel that computes in vectors of its own. Each
/// element of those then takes a register, so most are spilled.
const SPILLED: f64 = 1.5;
/// The instructions from which a kernel is taken to have more vectors than there are registers.
const LONG_KERNEL: f64 = 1000.0;

/// Returns the profile of a module's only kernel. `shapes` are those for [`LaneMapping::Rows`].
pub fn profile(
    module: &Module,
    layout: &Layout,
    shapes: &[LaneShapes],
    general: LaneMapping,
    waiting: Waiting,
) -> KernelProfile {
    let mut uses_dimension = [false; 3];
    let mut cooperates = waiting == Waiting::Waits;
    for function in &module.functions {
        function.body.walk(&mut |inst| match inst.op {
            Op::Hardware(HardwareQuery::LocalId, d) => uses_dimension[usize::from(d)] = true,
            Op::Barrier(_) | Op::Address(_) => cooperates = true,
            _ => {}
        });
    }
    let mut facts = ModuleFacts::of(module, layout, waiting);
    let in_lanes = |ids| facts.estimate(Some(&shapes::analyse(module, ids, None)));
    let rows = facts.estimate(Some(shapes));
    let mut estimates = [None; 5];
    if waiting != Waiting::Waits {
        estimates[LaneMapping::Rows as usize] = Some(rows.mapping);
        for (d, mapping) in [(1, LaneMapping::Columns), (2, LaneMapping::Layers)] {
            if uses_dimension[usize::from(d)] && !cooperates {
                estimates[mapping as usize] = Some(in_lanes(LaneIds::Along(d)).mapping);
            }
        }
        if layout.observes_groups {
            estimates[LaneMapping::AcrossRows as usize] = Some(in_lanes(LaneIds::Any).mapping);
        }
    }
    // A kernel that shares memory runs one work-item at a time only in tiny groups, which leave no
    // choice. Its packs are not worth looking for.
    if !cooperates {
        facts.packs = one_item::best_packs(module, &[4, 8]).1;
    }
    let one_item = facts.estimate(None);
    let has_packs = facts.packs.iter().any(|packs| !packs.all.is_empty());
    let fills_lanes_itself = has_packs && one_item.cycles < SPILLED * rows.cycles / LANES;
    if fills_lanes_itself && rows.instructions >= LONG_KERNEL {
        for estimate in estimates.iter_mut().flatten() {
            estimate.ticks = (estimate.ticks as f64 * SPILLED) as u64;
        }
    }
    estimates[LaneMapping::OneItem as usize] = Some(one_item.mapping);
    let gains_from_buffers_apart = |function| {
        carry::gains_from_buffers_apart(function) || one_item::gains_from_buffers_apart(function)
    };
    KernelProfile {
        general,
        estimates,
        instructions: rows.instructions as u64,
        has_open_loop: rows.has_open_loop,
        cooperates,
        gains_from_buffers_apart: !layout.is_loop_free
            && module.functions.iter().any(gains_from_buffers_apart),
        gains_from_unrolling: rows.has_transposed_loads,
    }
}

/// Returns whether a module writes local memory through `volatile`, as kernels do that count on
/// neighbouring work-items' running in step.
pub fn counts_on_lockstep(module: &Module) -> bool {
    module.functions.iter().any(|function| {
        function.body.any(&mut |inst| {
            matches!(inst.op, Op::Store(access) if access.volatile)
                && function.ty(inst.args[0]) == Type::Ptr(Space::Local)
        })
    })
}

/// What all of a module's estimates rest on.
struct ModuleFacts<'a> {
    module: &'a Module,
    definitions: Vec<Definitions>,
    waiting_loops: Vec<Vec<(Label, Waiting)>>,
    packs: Vec<Packs<'a>>,
    fault_record: FaultRecord,
}

/// The estimate for some code, which runs once.
#[derive(Clone, Copy, Default)]
struct Tally {
    cycles: f64,
    instructions: f64,
    mapping: MappingEstimate,
    has_open_loop: bool,
    has_transposed_loads: bool,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.cycles += other.cycles;
        self.instructions += other.instructions;
        self.mapping.is_scattered |= other.mapping.is_scattered;
        self.mapping.may_gain_from_narrow |= other.mapping.may_gain_from_narrow;
        self.has_open_loop |= other.has_open_loop;
        self.has_transposed_loads |= other.has_transposed_loads;
    }
}

impl<'a> ModuleFacts<'a> {
    fn of(module: &'a Module, layout: &Layout, waiting: Waiting) -> Self {
        Self {
            module,
            definitions: module.functions.iter().map(Definitions::of).collect(),
            waiting_loops: if waiting == Waiting::Never {
                Vec::new()
            } else {
                waiting::loops(module)
            },
            packs: Vec::new(),
            fault_record: FaultRecord::of(layout),
        }
    }

    /// Estimates the kernel with these shapes, or with none, for one work-item at a time.
    fn estimate(&self, shapes: Option<&[LaneShapes]>) -> Tally {
        let mut callees = Vec::new();
        for (index, function) in self.module.functions.iter().enumerate() {
            let has_loop = || function.body.any(&mut |inst| matches!(inst.op, Op::Loop(_)));
            let estimator = Estimator {
                function,
                definitions: &self.definitions[index],
                shapes: shapes.map(|shapes| &shapes[index]),
                packs: self.packs.get(index),
                in_lanes: (shapes.is_none() && has_loop())
                    .then(|| LoopsInLanes::new(function, true)),
                waiting_loops: self.waiting_loops.get(index).map_or(&[], Vec::as_slice),
                fault_record: self.fault_record,
                callees: &callees,
            };
            let tally = estimator.region(&function.body, &[]);
            callees.push(tally);
        }
        let FuncId(kernel) = self.module.kernels[0].function;
        let mut tally = callees[kernel as usize];
        let cycles = tally.cycles / if shapes.is_some() { LANES } else { 1.0 };
        tally.mapping.ticks = (cycles * KernelProfile::TICKS_PER_CYCLE as f64) as u64 + 1;
        tally
    }
}

struct Estimator<'a> {
    function: &'a Function,
    definitions: &'a Definitions,
    /// The shapes, if the lanes are work-items.
    shapes: Option<&'a LaneShapes>,
    packs: Option<&'a Packs<'a>>,
    in_lanes: Option<LoopsInLanes>,
    waiting_loops: &'a [(Label, Waiting)],
    fault_record: FaultRecord,
    callees: &'a [Tally],
}

impl Estimator<'_> {
    /// `transposed` are the results of the loads that the innermost loop would merge.
    fn region(&self, region: &Region, transposed: &[Value]) -> Tally {
        let mut sum = Tally::default();
        for inst in &region.insts {
            sum.add(match inst.op {
                Op::Loop(label) => self.repeated(label, inst),
                Op::Call(callee) => self.callees[callee.index()],
                Op::Load(_) | Op::Store(_) => self.access(inst, transposed),
                _ if !inst.regions.is_empty() => self.branch(inst, transposed),
                _ => Tally { cycles: self.cycles(inst), instructions: 1.0, ..Tally::default() },
            });
        }
        sum
    }

    fn repeated(&self, label: Label, inst: &Inst) -> Tally {
        let transposed = match self.shapes {
            Some(shapes) => transposing::loads(self.function, self.definitions, shapes, inst),
            None => Vec::new(),
        };
        let mut body = self.region(&inst.regions[0], &transposed);
        let is_ragged = self
            .shapes
            .is_some_and(|shapes| shapes.divergence(JumpDestination::NextRound(label)).leaks);
        if self.waiting_loops.contains(&(label, Waiting::Retries)) {
            body.cycles *= if self.shapes.is_some() { CONTENDED } else { 1.0 };
            return body;
        }
        if self.in_lanes.as_ref().is_some_and(|loops| loops.takes(self.function, inst)) {
            body.cycles /= LANES / 2.0;
        }
        let iterations =
            known_iterations(self.function, self.definitions, inst).map(|it| it as f64);
        body.cycles *=
            iterations.unwrap_or(USUAL_ITERATIONS) * if is_ragged { RAGGED } else { 1.0 };
        body.instructions *= iterations.unwrap_or(1.0);
        body.has_open_loop |= iterations.is_none();
        body.has_transposed_loads |= !transposed.is_empty();
        body.mapping.may_gain_from_narrow |= is_ragged || body.mapping.is_scattered;
        body
    }

    /// Lanes that disagree run all the regions of a branch, and one work-item runs only one.
    fn branch(&self, inst: &Inst, transposed: &[Value]) -> Tally {
        let mut sum = Tally::default();
        let mut longest: f64 = 0.0;
        for region in inst.regions.iter().filter(|region| {
            !self.fault_record.is_written_by(self.function, self.definitions, region)
        }) {
            let tally = self.region(region, transposed);
            longest = longest.max(tally.cycles);
            sum.add(tally);
        }
        sum.cycles = match inst.args.first() {
            Some(&selector) if self.is_varying(selector) => sum.cycles + DIVERGENT_BRANCH,
            Some(_) => longest + BRANCH,
            None => longest,
        };
        sum
    }

    fn is_varying(&self, value: Value) -> bool {
        self.shapes.is_some_and(|shapes| shapes.of(value) == LaneShape::Varying)
    }

    /// Returns the share that one value has in the cost of its pack.
    fn share(&self, value: Value) -> Option<f64> {
        let packs = self.packs?;
        Some(1.0 / packs.all[packs.place(value)?.0].members.len() as f64)
    }

    fn access(&self, inst: &Inst, transposed: &[Value]) -> Tally {
        let mut tally = Tally { instructions: 1.0, ..Tally::default() };
        let pointer = inst.args[0];
        let value = inst.args.get(1).copied().unwrap_or_else(|| inst.result());
        let Some(shapes) = self.shapes else {
            tally.cycles = SCALAR_ACCESS * self.share(value).unwrap_or(1.0);
            return tally;
        };
        let bytes = u64::from(self.function.ty(value).bytes());
        let is_private = self.function.ty(pointer) == Type::Ptr(Space::Private);
        let is_load = matches!(inst.op, Op::Load(_));
        tally.cycles = match shapes.stride(pointer).map(i64::unsigned_abs) {
            Some(0) if is_private => ROW,
            Some(0) => SCALAR_ACCESS,
            Some(stride) if stride == bytes && !is_private => ROW,
            Some(stride) if stride <= 8 * bytes && !is_private => SPACED_ROW,
            _ => {
                tally.mapping.is_scattered = true;
                let is_field = self.definitions.base_and_offset(self.function, pointer).1 % 16 != 0;
                match is_load {
                    true if transposed.contains(&value) => TRANSPOSED,
                    // The first field pays for the whole record.
                    true if is_field && bytes >= 4 && !is_private => ROW,
                    true => GATHER,
                    false => SCATTER,
                }
            }
        };
        tally
    }

    fn cycles(&self, inst: &Inst) -> f64 {
        use Binary::{FDiv, SDiv, SRem, UDiv, URem};
        let vector = match inst.op {
            Op::Atomic { .. } => return ATOMIC * if self.shapes.is_some() { LANES } else { 1.0 },
            _ if inst.op.effect() != Effect::Pure => return 0.0,
            Op::Binary { op: FDiv | UDiv | SDiv | URem | SRem, .. }
            | Op::Unary(Unary::Sqrt)
            | Op::Quick(_) => DIVISION,
            _ => VECTOR,
        };
        let result = inst.result();
        let ty = register_type(self.function.ty(result));
        match self.share(result) {
            Some(share) => vector * share,
            None if self.is_varying(result) => vector * f64::from(ty.bytes().div_ceil(4)),
            None if ty.is_float() || vector == DIVISION => vector,
            // An access scales and adds its index for free.
            None if matches!(
                inst.op,
                Op::Offset | Op::Binary { op: Binary::Shl, no_wrap: true }
            ) =>
            {
                0.0
            }
            None => SCALAR,
        }
    }
}
