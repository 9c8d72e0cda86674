//! Collective operations of work-groups and sub-groups.

use ::spirv::{GroupOperation, Op, Scope};

use super::FunctionTranslator;
use super::library::Signedness::{self, Signed, Unsigned};
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::{Result, fail, require};
use crate::ir::{Binary, Compare, Type, Value, Values};

/// Returns the name that OpenCL C has for the operation of a reduction or a scan.
fn combining_operation(op: Op) -> Option<(&'static str, Signedness)> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => ("add", Signed),
        GroupSMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformFMin => ("min", Signed),
        GroupSMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformFMax => ("max", Signed),
        GroupUMin | GroupNonUniformUMin => ("min", Unsigned),
        GroupUMax | GroupNonUniformUMax => ("max", Unsigned),
        GroupNonUniformIMul | GroupNonUniformFMul => ("mul", Signed),
        GroupNonUniformBitwiseAnd => ("and", Unsigned),
        GroupNonUniformBitwiseOr => ("or", Unsigned),
        GroupNonUniformBitwiseXor => ("xor", Unsigned),
        GroupNonUniformLogicalAnd => ("logical_and", Signed),
        GroupNonUniformLogicalOr => ("logical_or", Signed),
        GroupNonUniformLogicalXor => ("logical_xor", Signed),
        _ => return None,
    })
}

/// Returns the function of OpenCL C that takes the same operands as an operation on a sub-group,
/// after its scope.
fn sub_group_function(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        GroupNonUniformElect => "sub_group_elect",
        GroupAll | GroupNonUniformAll => "sub_group_all",
        GroupAny | GroupNonUniformAny => "sub_group_any",
        GroupBroadcast | GroupNonUniformBroadcast => "sub_group_broadcast",
        GroupNonUniformBroadcastFirst => "sub_group_broadcast_first",
        GroupNonUniformBallot => "sub_group_ballot",
        GroupNonUniformInverseBallot => "sub_group_inverse_ballot",
        GroupNonUniformBallotBitExtract => "sub_group_ballot_bit_extract",
        GroupNonUniformBallotFindLSB => "sub_group_ballot_find_lsb",
        GroupNonUniformBallotFindMSB => "sub_group_ballot_find_msb",
        GroupNonUniformShuffle => "sub_group_shuffle",
        GroupNonUniformShuffleXor => "sub_group_shuffle_xor",
        GroupNonUniformShuffleUp => "sub_group_shuffle_up",
        GroupNonUniformShuffleDown => "sub_group_shuffle_down",
        GroupNonUniformRotateKHR => "sub_group_rotate",
        _ => return None,
    })
}

/// The same for the operations of extensions, which have no scope.
fn unscoped_function(op: Op) -> Option<&'static str> {
    use Op::*;
    Some(match op {
        SubgroupBallotKHR => "sub_group_ballot",
        SubgroupFirstInvocationKHR => "sub_group_broadcast_first",
        SubgroupAllKHR => "sub_group_all",
        SubgroupAnyKHR => "sub_group_any",
        SubgroupReadInvocationKHR | SubgroupShuffleINTEL => "sub_group_shuffle",
        SubgroupShuffleXorINTEL => "sub_group_shuffle_xor",
        _ => return None,
    })
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_group(&mut self, inst: Instruction<'a>) -> Result<bool> {
        let is_work_group = self.scope(inst, 0) == Some(Scope::Workgroup);
        match inst.op {
            op if let Some(name) = unscoped_function(op) => {
                self.define_by_call(inst, name, Unsigned)
            }
            Op::SubgroupAllEqualKHR => self.all_equal(inst),
            op if let Some((name, sign)) = combining_operation(op) => {
                self.combine(inst, name, sign, is_work_group)
            }
            Op::GroupAll if is_work_group => {
                self.define_by_call(inst.skip(1), "work_group_all", Signed)
            }
            Op::GroupAny if is_work_group => {
                self.define_by_call(inst.skip(1), "work_group_any", Signed)
            }
            Op::GroupBroadcast if is_work_group => self.group_broadcast(inst.skip(1)),
            Op::GroupAsyncCopy if is_work_group => {
                self.define_by_call(inst.skip(1), "async_work_group_strided_copy", Unsigned)
            }
            Op::GroupWaitEvents if is_work_group => {
                self.define_by_call(inst.skip(1), "wait_group_events", Signed)
            }
            Op::GroupNonUniformRotateKHR if inst.words.len() > 3 => self.define_by_call(
                self.in_sub_group(inst)?,
                "sub_group_clustered_rotate",
                Unsigned,
            ),
            op if let Some(name) = sub_group_function(op) => {
                self.define_by_call(self.in_sub_group(inst)?, name, Unsigned)
            }
            Op::GroupNonUniformAllEqual => self.all_equal(self.in_sub_group(inst)?),
            Op::GroupNonUniformBallotBitCount => {
                let name = match inst.enumerant(1, GroupOperation::from_u32)? {
                    GroupOperation::InclusiveScan => "sub_group_ballot_inclusive_scan",
                    GroupOperation::ExclusiveScan => "sub_group_ballot_exclusive_scan",
                    _ => "sub_group_ballot_bit_count",
                };
                self.define_by_call(self.in_sub_group(inst)?.skip(1), name, Unsigned)
            }
            Op::GroupNonUniformQuadBroadcast | Op::GroupNonUniformQuadSwap => {
                self.quad_shuffle(self.in_sub_group(inst)?)
            }
            _ => return Ok(false),
        }?;
        Ok(true)
    }

    /// Checks that the scope is the sub-group, and returns the instruction without that operand.
    fn in_sub_group(&self, inst: Instruction<'a>) -> Result<Instruction<'a>> {
        require!(self.scope(inst, 0) == Some(Scope::Subgroup), "its scope is not supported");
        Ok(inst.skip(1))
    }

    /// Defines the result by calling a function on each lane of the first operand and on `more`.
    fn call_on_lanes(
        &mut self,
        inst: Instruction<'a>,
        name: &str,
        sign: Signedness,
        more: &[Value],
    ) -> Result<()> {
        let results = self.map_lanes(inst, |this, [lane]| {
            this.call_scalar(name, sign, &[&[lane], more].concat())
        })?;
        self.define_converted(inst, Values::from_vec(results))
    }

    fn combine(
        &mut self,
        inst: Instruction<'a>,
        operation: &str,
        sign: Signedness,
        is_work_group: bool,
    ) -> Result<()> {
        let mut prefix = "work_group";
        if !is_work_group {
            self.in_sub_group(inst)?;
            prefix = "sub_group_non_uniform";
        }
        let mut more = Vec::new();
        let name = match inst.enumerant(1, GroupOperation::from_u32)? {
            GroupOperation::Reduce => format!("{prefix}_reduce_{operation}"),
            GroupOperation::InclusiveScan => format!("{prefix}_scan_inclusive_{operation}"),
            GroupOperation::ExclusiveScan => format!("{prefix}_scan_exclusive_{operation}"),
            GroupOperation::ClusteredReduce if !is_work_group => {
                more.push(self.scalar(inst, 3)?);
                format!("sub_group_clustered_reduce_{operation}")
            }
            other => return fail(format!("the operation `{other:?}` is not supported")),
        };
        // A narrow integer would be widened, and its scans would start from the wrong limit.
        let ty = self.result_scalar(inst)?;
        let is_narrow = is_work_group && matches!(ty, Type::I8 | Type::I16);
        require!(!is_narrow, "a work-group cannot combine integers of {} bits", ty.bits());
        self.call_on_lanes(inst.skip(2), &name, sign, &more)
    }

    fn group_broadcast(&mut self, inst: Instruction<'a>) -> Result<()> {
        let local_id = self.lanes(inst, 1)?;
        self.call_on_lanes(inst, "work_group_broadcast", Unsigned, &local_id)
    }

    fn all_equal(&mut self, inst: Instruction<'a>) -> Result<()> {
        let answers = self.map_lanes(inst, |this, [lane]| {
            let answer = this.call_scalar("sub_group_non_uniform_all_equal", Unsigned, &[lane])?;
            Ok(this.builder.compare_imm(Compare::Ne, answer, 0))
        })?;
        let result = self.fold(Binary::And, &answers);
        self.define_one(inst, result)
    }

    /// Translates a shuffle among four neighbouring lanes.
    fn quad_shuffle(&mut self, inst: Instruction<'a>) -> Result<()> {
        let operand = self.integer(inst, 1, Type::I32)?;
        if inst.op == Op::GroupNonUniformQuadSwap {
            let mask = self.builder.binary_imm(Binary::Add, operand, 1);
            return self.call_on_lanes(inst, "sub_group_shuffle_xor", Unsigned, &[mask]);
        }
        let own = self.call_scalar("get_sub_group_local_id", Unsigned, &[])?;
        let first = self.builder.binary_imm(Binary::And, own, !3);
        let source = self.builder.binary(Binary::Add, first, operand);
        self.call_on_lanes(inst, "sub_group_shuffle", Unsigned, &[source])
    }
}
