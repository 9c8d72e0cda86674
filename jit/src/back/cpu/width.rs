//! How many lanes suit a module.

use rustc_hash::FxHashSet;

use super::shapes::{Shape, Shapes, held};
use crate::ir::{Function, Hardware, Inst, Kernel, Module, Op, Value};

const CHOICES: [u32; 5] = [1, 4, 8, 16, 32];

/// What an emitter's vectors are like.
#[derive(Clone, Copy)]
pub struct Vectors {
    /// Of 32 bits.
    pub lanes: u32,
    /// For four vectors to a 32-bit value and for two, the most [`Demand::work`] and [`Demand::registers`].
    pub limits: [(usize, usize); 2],
}

/// The most lanes for groups of unknown size in several dimensions, whose rows are seldom longer.
const TILE_ROW: u32 = 16;

/// What an access that goes lane by lane counts as.
const SCATTERED_WORK: usize = 12;

/// The numbers count vectors, for as many lanes as one vector holds.
#[derive(Default)]
struct Demand {
    /// Instructions.
    work: usize,
    /// The most that stay live throughout an innermost loop.
    registers: usize,
    /// Whether a work-item asks where it is in dimension 1 or 2.
    is_tiled: bool,
}

/// The work-items in dimension 0 of every group, if that is known.
pub fn row_of(kernel: &Kernel) -> Option<u32> {
    kernel.signature.required_group_size.filter(|_| !kernel.signature.non_uniform_groups).map(|size| size[0])
}

/// More lanes hide latencies and share the scalar work, but the code grows with them, and its values move to the stack.
pub fn choose(module: &Module, shapes: &[Shapes], vectors: Vectors) -> u32 {
    let mut demand = Demand::default();
    for (function, shapes) in module.functions.iter().zip(shapes) {
        function.body.walk(&mut |inst| demand.add(function, shapes, inst));
    }
    let exceeded =
        vectors.limits.iter().filter(|&&(work, registers)| demand.work > work || demand.registers > registers);
    let most = (4 * vectors.lanes) >> exceeded.count();
    let likely = if demand.is_tiled { TILE_ROW } else { most };
    let row =
        module.kernels.iter().map(|kernel| kernel.signature.required_group_size.map_or(likely, |size| size[0])).max();
    CHOICES.into_iter().find(|&lanes| Some(lanes.min(most)) >= row).unwrap_or(most)
}

impl Demand {
    fn add(&mut self, function: &Function, shapes: &Shapes, inst: &Inst) {
        let vectors = |&value: &Value| match shapes.of(value) {
            Shape::Varying => held(function.ty(value)).bytes().div_ceil(4) as usize,
            _ => 0,
        };
        self.work += inst.results.iter().map(vectors).sum::<usize>();
        match inst.op {
            Op::Load(_) | Op::Store(_) => {
                let bytes = i64::from(function.accessed_type(inst).bytes());
                let is_row = match shapes.of(inst.args[0]) {
                    Shape::Uniform => true,
                    Shape::Strided(stride) => stride == bytes,
                    Shape::Indexed { index, scale, .. } => (shapes.of(index), scale) == (Shape::Strided(1), bytes),
                    Shape::Varying => false,
                };
                self.work += if is_row { 1 } else { SCATTERED_WORK };
            }
            Op::Hardware(Hardware::LocalId, 1..) => self.is_tiled = true,
            Op::Loop(_) if !inst.regions[0].any(&mut |inner| matches!(inner.op, Op::Loop(_))) => {
                let mut from_outside = FxHashSet::default();
                inst.regions[0].walk(&mut |inner| from_outside.extend(&inner.args));
                inst.regions[0]
                    .walk(&mut |inner| inner.results.iter().for_each(|result| _ = from_outside.remove(result)));
                self.registers = self.registers.max(from_outside.iter().map(vectors).sum());
            }
            _ => {}
        }
    }
}
