//! The passes that trade size for speed, as far as suits each target.

use super::{addresses, check, hoist, optimise_function, tidy, unroll};
use crate::ir::Module;
use crate::target::Format;

/// The deepest nest of loops that is unrolled.
const UNROLLED_LEVELS: usize = 4;
/// The instructions that unrolling may add to a module, each time.
const BUDGET: usize = 6000;

#[derive(Clone, Copy)]
pub struct Tuning {
    unrolled: unroll::Limits,
    /// Whether to unroll loops partly, and give them cursors. Other drivers have their own compilers for that.
    shapes_loops: bool,
}

impl Tuning {
    pub fn of(format: &Format) -> Self {
        // On the CPU, the time to compile is all ours, and each instruction is several.
        let (usually, for_arrays) = if matches!(format, Format::Cpu(_)) { (160, 800) } else { (1200, 2400) };
        Self { unrolled: unroll::Limits { usually, for_arrays }, shapes_loops: matches!(format, Format::Ptx { .. }) }
    }

    /// Before lowering, since it can free private arrays from memory.
    pub fn unroll(self, module: &mut Module) {
        let mut budget = BUDGET;
        for function in &mut module.functions {
            for _ in 0..UNROLLED_LEVELS {
                if !unroll::wholly(function, self.unrolled, &mut budget) {
                    break;
                }
                tidy(function, &module.variables);
                optimise_function(function, &module.variables, 1);
            }
        }
        check(module, "unrolling");
    }

    /// After lowering.
    pub fn finish(self, module: &mut Module) {
        let mut budget = BUDGET;
        for function in &mut module.functions {
            hoist::run(function);
            if self.shapes_loops && unroll::partly(function, &mut budget) {
                tidy(function, &module.variables);
            }
            if addresses::run(function, self.shapes_loops) {
                tidy(function, &module.variables);
                hoist::run(function);
            }
        }
        check(module, "tuning");
    }
}
