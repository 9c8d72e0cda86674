//! Writes the operations on a sub-group.

use super::function::{WgslWriter, name};
use super::order;
use crate::ir::{Inst, ShuffleMode, SubGroupOp, Type};

/// The parameter of a kernel that uses sub-groups.
pub const LANE_PARAMETER: &str = ", @builtin(subgroup_invocation_id) lane: u32";

impl WgslWriter<'_> {
    pub fn sub_group(&mut self, op: SubGroupOp, inst: &Inst) {
        let arg = |index: usize| name(inst.args[index]);
        let expression = match op {
            SubGroupOp::Lane => "lane".into(),
            SubGroupOp::Ballot => {
                let words = if self.function.ty(inst.result()) == Type::I32 { "x" } else { "xy" };
                format!("subgroupBallot({}).{words}", arg(0))
            }
            SubGroupOp::Shuffle(ShuffleMode::Index) => {
                format!("subgroupShuffle({}, {})", arg(0), arg(1))
            }
            SubGroupOp::Shuffle(ShuffleMode::Xor) => {
                format!("subgroupShuffleXor({}, {})", arg(0), arg(1))
            }
            SubGroupOp::Barrier { .. } => return self.line(order::SUB_GROUP_BARRIER),
            _ => unreachable!("WGSL gets no `{op}`"),
        };
        self.define(inst.result(), &expression);
    }
}
