//! Writes the operations on a sub-group.

use super::function::OpenClWriter;
use crate::ir::{Inst, ShuffleMode, SubGroupOp};

impl OpenClWriter<'_> {
    pub fn sub_group(&mut self, op: SubGroupOp, inst: &Inst) {
        let arg = |index: usize| self.name(inst.args[index]);
        let expression = match op {
            SubGroupOp::Lane => "get_sub_group_local_id()".into(),
            SubGroupOp::Ballot => format!("as_ulong(sub_group_ballot({}).xy)", arg(0)),
            SubGroupOp::Shuffle(ShuffleMode::Index) => {
                format!("sub_group_shuffle({}, {})", arg(0), arg(1))
            }
            SubGroupOp::Shuffle(ShuffleMode::Xor) => {
                format!("sub_group_shuffle_xor({}, {})", arg(0), arg(1))
            }
            SubGroupOp::Barrier { global } => {
                // OpenCL's barrier needs the whole sub-group. A part of one runs in step anyway.
                let are_together = self.function.as_constant(inst.args[0]) != Some(0);
                let name = if are_together { "sub_group_barrier" } else { "mem_fence" };
                let flags = if global { " | CLK_GLOBAL_MEM_FENCE" } else { "" };
                return emit!(self, "{name}(CLK_LOCAL_MEM_FENCE{flags});");
            }
            _ => unreachable!("OpenCL C gets no `{op}`"),
        };
        self.define(inst.result(), format_args!("{expression}"));
    }
}
