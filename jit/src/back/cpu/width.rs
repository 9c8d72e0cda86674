//! Chooses the number of lanes for a module.

use petrary_target::layout::Layout;
use rustc_hash::FxHashSet;

use super::shapes::{LaneShape, LaneShapes, register_type};
use crate::ir::{Function, HardwareQuery, Inst, Module, Op, RangeQuery, Value};

const CHOICES: [u32; 5] = [1, 4, 8, 16, 32];

/// The size of an emitter's vectors, and how much code can take several for each value.
#[derive(Clone, Copy)]
pub struct VectorProfile {
    /// The 32-bit lanes of one vector.
    pub lanes: u32,
    /// The most [`LaneDemand::work`] and [`LaneDemand::registers`] for four vectors to a 32-bit
    /// value, and for two.
    pub limits: [(usize, usize); 2],
}

/// The most lanes for groups of unknown size in several dimensions, whose rows are seldom longer.
const TILE_ROW: u32 = 16;

/// The work that an access which goes lane by lane counts as.
const SCATTERED_WORK: usize = 12;

/// The most instructions of a module that [`suits_most_lanes`].
const SHORT_MODULE: usize = 160;

/// Returns whether a module that is not yet lowered should run its operations on whole groups in as
/// many lanes as there can be. Each lane group then pays for pausing at a barrier once, which is
/// most of the time of a short kernel.
pub fn suits_most_lanes(module: &Module, lanes: u32) -> bool {
    let mut size = 0;
    let mut is_suited = module.entries().all(|entry| {
        entry.signature.required_group_size.is_none_or(|[row, ..]| row.is_multiple_of(lanes))
    });
    for function in &module.functions {
        function.body.walk(&mut |inst| {
            size += 1;
            // Sub-groups have their own size, and the rows of a tile are short.
            is_suited &= !matches!(
                inst.op,
                Op::SubGroup { .. } | Op::Range(RangeQuery::GlobalId | RangeQuery::LocalId, 1..)
            );
        });
    }
    is_suited && size <= SHORT_MODULE
}

/// An estimate of a module's size and register pressure. It counts vectors, for as many lanes as
/// one vector holds.
#[derive(Default)]
pub struct LaneDemand {
    /// The number of vector instructions.
    work: usize,
    /// The most vectors that stay live throughout an innermost loop.
    registers: usize,
    /// Whether a work-item asks for its id in another dimension than the lanes'.
    is_tiled: bool,
    /// The dimension that the lanes follow.
    dimension: usize,
    /// The most work-items in that dimension that any kernel requires.
    required_row: u32,
    /// Whether some kernel leaves the size of its groups open.
    has_open_row: bool,
}

impl LaneDemand {
    pub fn of(
        module: &Module,
        shapes: &[LaneShapes],
        layouts: &[Layout],
        dimension: usize,
    ) -> Self {
        let mut demand = Self { dimension, ..Self::default() };
        for (function, shapes) in module.functions.iter().zip(shapes) {
            function.body.walk(&mut |inst| demand.add(function, shapes, inst));
        }
        // The runtime gives long rows to kernels that cannot observe their groups, unless they are
        // children.
        demand.is_tiled &= layouts.iter().any(|layout| layout.observes_groups || layout.guarded);
        for kernel in &module.kernels {
            match kernel.signature.required_group_size {
                Some(size) => demand.required_row = demand.required_row.max(size[dimension]),
                None => demand.has_open_row = true,
            }
        }
        demand
    }

    /// Returns the best number of lanes. More lanes hide latencies and share the scalar work, but
    /// the code grows with them, and its values spill to the stack.
    pub fn lanes(&self, vectors: VectorProfile) -> u32 {
        let exceeded = vectors
            .limits
            .iter()
            .filter(|&&(work, registers)| self.work > work || self.registers > registers);
        let most = (4 * vectors.lanes) >> exceeded.count();
        let likely = if self.is_tiled { TILE_ROW } else { most };
        let row = self.required_row.max(if self.has_open_row { likely } else { 0 });
        CHOICES
            .into_iter()
            .find(|&lanes| lanes >= row.min(most))
            .unwrap_or(CHOICES[CHOICES.len() - 1])
    }

    fn add(&mut self, function: &Function, shapes: &LaneShapes, inst: &Inst) {
        let vectors = |&value: &Value| match shapes.of(value) {
            LaneShape::Varying => register_type(function.ty(value)).bytes().div_ceil(4) as usize,
            _ => 0,
        };
        self.work += inst.results.iter().map(vectors).sum::<usize>();
        match inst.op {
            Op::Load(_) | Op::Store(_) => {
                let bytes = i64::from(function.accessed_type(inst).bytes());
                let is_row = shapes
                    .stride(inst.args[0])
                    .is_some_and(|stride| stride == 0 || stride == bytes);
                self.work += if is_row { 1 } else { SCATTERED_WORK };
            }
            Op::Hardware(HardwareQuery::LocalId, d) => {
                self.is_tiled |= usize::from(d) != self.dimension
            }
            Op::Loop(_) if !inst.regions[0].any(&mut |inner| matches!(inner.op, Op::Loop(_))) => {
                let mut from_outside = FxHashSet::default();
                inst.regions[0].walk(&mut |inner| from_outside.extend(&inner.args));
                inst.regions[0].walk(&mut |inner| {
                    for result in &inner.results {
                        from_outside.remove(result);
                    }
                });
                self.registers = self.registers.max(from_outside.iter().map(vectors).sum());
            }
            _ => {}
        }
    }
}
