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
    unrolls_partly: bool,
    shares_addresses: bool,
    makes_cursors: bool,
}

impl Tuning {
    pub fn of(format: &Format) -> Self {
        let on = |name: &str, usual: usize| std::env::var(name).map_or(usual, |it| it.parse().unwrap());
        // On the CPU, the time to compile is all ours, and each instruction is several.
        let (usually, for_arrays) = if matches!(format, Format::Cpu(_)) {
            (on("X_U", 160), on("X_A", 800))
        } else {
            (on("X_U", 1200), on("X_A", 2400))
        };
        let is_ptx = matches!(format, Format::Ptx { .. });
        Self {
            unrolled: unroll::Limits { usually, for_arrays },
            // Other drivers do that themselves.
            unrolls_partly: on("X_P", is_ptx.into()) == 1,
            shares_addresses: on("X_S", 1) == 1,
            makes_cursors: on("X_C", is_ptx.into()) == 1,
        }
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
            if self.unrolls_partly && unroll::partly(function, &mut budget) {
                tidy(function, &module.variables);
            }
            if self.shares_addresses && addresses::run(function, self.makes_cursors) {
                tidy(function, &module.variables);
                hoist::run(function);
            }
        }
        check(module, "tuning");
    }
}
