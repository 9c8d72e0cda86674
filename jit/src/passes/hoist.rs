//! Loop-invariant code motion: computes before a loop what is the same in all its iterations.

use crate::ir::{Function, Inst, Motion, Op, Region};

/// The most instructions hoisted from one loop. Each may take a register for the whole loop.
const MAX_HOISTED: usize = 32;

pub fn run(function: &mut Function) {
    if function.body.any(&mut |inst| matches!(inst.op, Op::Loop(_))) {
        let mut body = std::mem::take(&mut function.body);
        let levels = vec![0; function.value_count()];
        Hoister { function, levels, before: Vec::new(), floor: 0 }.region(&mut body, false);
        function.body = body;
    }
}

struct Hoister<'a> {
    function: &'a Function,
    /// By value, the number of loops around its definition.
    levels: Vec<usize>,
    /// For each open loop, the instructions to insert before it.
    before: Vec<Vec<Inst>>,
    /// The lowest level to hoist to. Nothing leaves a loop with a barrier, since the CPU would save
    /// and restore the value at each barrier.
    floor: usize,
}

impl Hoister<'_> {
    fn region(&mut self, region: &mut Region, is_conditional: bool) {
        let level = self.before.len();
        let insts = std::mem::take(&mut region.insts);
        region.insts.reserve(insts.len());
        for mut inst in insts {
            let needed =
                inst.args.iter().map(|arg| self.levels[arg.index()]).fold(self.floor, usize::max);
            if needed < level
                && self.before[needed].len() < MAX_HOISTED
                && self.is_worthwhile(&inst, is_conditional)
            {
                self.levels[inst.result().index()] = needed;
                self.before[needed].push(inst);
                continue;
            }
            for result in &inst.results {
                self.levels[result.index()] = level;
            }
            if let (Op::Loop(_), [body]) = (&inst.op, &mut inst.regions[..]) {
                let outer_floor = self.floor;
                if body.any(&mut |inner| matches!(inner.op, Op::Barrier(_))) {
                    self.floor = level + 1;
                }
                for param in &body.params {
                    self.levels[param.index()] = level + 1;
                }
                self.before.push(Vec::new());
                self.region(body, is_conditional && level > 0);
                region.insts.extend(self.before.pop().into_iter().flatten());
                self.floor = outer_floor;
            } else {
                let is_conditional = is_conditional || !inst.args.is_empty();
                for inner in &mut inst.regions {
                    self.region(inner, is_conditional);
                }
            }
            region.insts.push(inst);
        }
    }

    fn is_worthwhile(&self, inst: &Inst, is_conditional: bool) -> bool {
        // An access adds a constant offset for free.
        if inst.op == Op::Offset && self.function.as_constant(inst.args[1]).is_some() {
            return false;
        }
        match inst.op.properties().motion {
            Motion::Speculate | Motion::Hoist => true,
            Motion::HoistIfUnconditional => !is_conditional,
            Motion::Pinned => false,
        }
    }
}
