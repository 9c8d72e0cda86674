//! The passes that trade size for speed, as far as suits each target.

use super::{Keep, addresses, carry, check, hoist, optimise_function, tidy, unroll};
use crate::ir::Module;
use crate::observe::pass;
use crate::target::CodeFormat;

/// The deepest nest of loops that is unrolled.
const UNROLLED_LEVELS: usize = 4;
/// The instructions that unrolling may add to a module, each time.
const BUDGET: usize = 6000;

#[derive(Clone, Copy)]
pub struct Tuning {
    unrolled: unroll::Limits,
    unrolls_partly: bool,
    addresses: addresses::Wishes,
}

impl Tuning {
    pub fn of(format: &CodeFormat) -> Self {
        let unrolled = match format {
            // There the time to compile is all ours, each instruction is several, and a barrier is
            // a place to resume.
            CodeFormat::Cpu(_) => {
                unroll::Limits { usually: 160, for_arrays: 800, with_barriers: false }
            }
            _ => unroll::Limits { usually: 1200, for_arrays: 2400, with_barriers: true },
        };
        // Other drivers reshape loops themselves. OpenCL's pointers may all be wide.
        let is_ptx = matches!(format, CodeFormat::Ptx { .. });
        let addresses =
            addresses::Wishes { short_addresses: *format != CodeFormat::OpenClC, cursors: is_ptx };
        Self { unrolled, unrolls_partly: is_ptx, addresses }
    }

    /// Before lowering, since it can free private arrays from memory.
    pub fn unroll(self, module: &mut Module) {
        // Checks make a loop about three times as long.
        let scale = if module.checks.level == crate::checks::CheckLevel::Off { 1 } else { 3 };
        let limits =
            unroll::Limits { for_arrays: scale * self.unrolled.for_arrays, ..self.unrolled };
        let mut budget = scale * BUDGET;
        for function in &mut module.functions {
            for _ in 0..UNROLLED_LEVELS {
                if !pass("unroll", function, |function| {
                    unroll::wholly(function, limits, &mut budget)
                }) {
                    break;
                }
                tidy(function, &module.variables);
                optimise_function(function, &module.variables, 1, Keep::default());
            }
        }
        check(module, "unrolling");
    }

    /// After lowering.
    pub fn finish(self, module: &mut Module) {
        let mut budget = BUDGET;
        for function in &mut module.functions {
            pass("hoist", function, hoist::run);
            pass("carry", function, carry::run);
            if self.unrolls_partly
                && pass("unroll", function, |function| unroll::partly(function, &mut budget))
            {
                tidy(function, &module.variables);
            }
            if pass("addresses", function, |function| addresses::run(function, self.addresses)) {
                tidy(function, &module.variables);
                pass("hoist", function, hoist::run);
            }
        }
        check(module, "tuning");
    }
}
