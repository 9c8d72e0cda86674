//! Writes the instructions in which a warp's lanes work together. Each names its members, so the
//! hardware waits for lanes that have run apart.

use super::function::PtxWriter;
use crate::ir::{Binary, Inst, ShuffleMode, SubGroupOp};

/// The first version of PTX with these instructions, times ten.
pub const VERSION: u32 = 60;

const WARP_SIZE: u32 = 32;

impl PtxWriter<'_> {
    pub fn warp(&mut self, op: SubGroupOp, width: u8, inst: &Inst) {
        let Some((&members, args)) = inst.args.split_last() else {
            let to = self.register(inst.result());
            return emit!(self, "mov.u32 {to}, %laneid");
        };
        let members = self.operand(members);
        if let SubGroupOp::Barrier { .. } = op {
            return emit!(self, "bar.warp.sync {members}");
        }
        let to = self.register(inst.result());
        let value = self.register(args[0]);
        match op {
            SubGroupOp::Ballot => {
                let vote = self.hidden_vote(args[0]);
                emit!(self, "vote.sync.ballot.b32 {to}, {vote}, {members}")
            }
            SubGroupOp::Shuffle(mode) => {
                let lane = self.operand(args[1]);
                let (name, limit) = match mode {
                    ShuffleMode::Index => ("idx", WARP_SIZE - 1),
                    ShuffleMode::Xor => ("bfly", WARP_SIZE - 1),
                    ShuffleMode::Up => ("up", 0),
                    ShuffleMode::Down => ("down", WARP_SIZE - 1),
                };
                // The second byte has the bits of a lane's index that name its cluster.
                let bounds = (WARP_SIZE - u32::from(width)) << 8 | limit;
                emit!(self, "shfl.sync.{name}.b32 {to}, {value}, {lane}, {bounds:#x}, {members}")
            }
            SubGroupOp::Reduce(combine) => {
                emit!(self, "redux.sync.{} {to}, {value}, {members}", reduction_name(combine))
            }
            _ => unreachable!("PTX gets no `{op}`"),
        }
    }
}

fn reduction_name(combine: Binary) -> &'static str {
    match combine {
        Binary::Add => "add.u32",
        Binary::UMin => "min.u32",
        Binary::UMax => "max.u32",
        Binary::SMin => "min.s32",
        Binary::SMax => "max.s32",
        Binary::And => "and.b32",
        Binary::Or => "or.b32",
        Binary::Xor => "xor.b32",
        _ => unreachable!("PTX cannot reduce with `{combine}`"),
    }
}
