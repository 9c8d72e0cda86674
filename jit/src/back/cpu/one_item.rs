//! Prepares a module to run one work-item at a time, with that work-item's own parallelism in the
//! lanes: its vectors, or else the iterations of its inner loops.

use super::packs::Packs;
use crate::ir::{Function, Module, Op};
use crate::observe::pass;
use crate::passes::clean_up;
use crate::passes::unroll::LoopsInLanes;

/// The iterations that run side by side. Fewer would not hide latencies, and more would leave too
/// much to the scalar remainder.
const ITERATIONS: u8 = 16;

/// Returns the number of lanes among `widths` with which packs gain most, and each function's packs.
/// If none gain, that is one lane and no packs.
pub fn best_packs<'a>(module: &'a Module, widths: &[u32]) -> (u32, Vec<Packs<'a>>) {
    let gain = |packs: &[Packs<'_>]| packs.iter().map(|packs| packs.gain).sum::<i64>();
    let mut best = (1, Vec::new());
    for &lanes in widths {
        let of_function = |function| Packs::find(function, lanes as usize);
        let packs = Vec::from_iter(module.functions.iter().map(of_function));
        if gain(&packs) > gain(&best.1) {
            best = (lanes, packs);
        }
    }
    best
}

fn count_loops(function: &Function, are_buffers_apart: bool) -> usize {
    if !function.body.any(&mut |inst| matches!(inst.op, Op::Loop(_))) {
        return 0;
    }
    let loops = LoopsInLanes::new(function, are_buffers_apart);
    let mut count = 0;
    function.body.walk(&mut |inst| count += usize::from(loops.takes(function, inst)));
    count
}

/// Returns whether more loops can run in lanes if the buffers are known to be apart.
pub fn gains_from_buffers_apart(function: &Function) -> bool {
    let if_apart = count_loops(function, true);
    if_apart > 0 && if_apart > count_loops(function, false)
}

/// Runs the iterations of the kernels' inner loops side by side where that is possible, and returns
/// the number of lanes if any are.
pub fn spread_loops(module: &mut Module, are_buffers_apart: bool) -> Option<u32> {
    let mut lanes = None;
    for kernel in &module.kernels {
        let function = &mut module.functions[kernel.function.index()];
        if count_loops(function, are_buffers_apart) > 0 {
            let loops = LoopsInLanes::new(function, are_buffers_apart);
            pass("loops_in_lanes", function, |function| loops.rewrite(function, ITERATIONS));
            clean_up(function, &module.variables);
            lanes = Some(ITERATIONS.into());
        }
    }
    lanes
}
