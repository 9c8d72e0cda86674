//! Pipes. SPIR-V gives the size of a packet in each instruction, and not in the pipe's type. So the
//! host cannot check it, and the kernel does.

use ::spirv::{Op, Scope};
use petrary_target::pipe::MAX_PACKET_BYTES;

use super::FunctionTranslator;
use super::library::LibraryArgument;
use super::library::Signedness::Unsigned;
use crate::builtins::{BuiltinType, PipeOperand};
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::types::SpirvTypeKind;
use crate::front::spirv::{Result, fail, require};

/// Returns the function of OpenCL C for an instruction, and whether a scope is its first operand.
fn pipe_function(op: Op) -> Option<(&'static str, bool)> {
    Some(match op {
        Op::ReadPipe | Op::ReservedReadPipe => ("read_pipe", false),
        Op::WritePipe | Op::ReservedWritePipe => ("write_pipe", false),
        Op::ReserveReadPipePackets => ("reserve_read_pipe", false),
        Op::ReserveWritePipePackets => ("reserve_write_pipe", false),
        Op::CommitReadPipe => ("commit_read_pipe", false),
        Op::CommitWritePipe => ("commit_write_pipe", false),
        Op::GetNumPipePackets => ("get_pipe_num_packets", false),
        Op::GetMaxPipePackets => ("get_pipe_max_packets", false),
        Op::GroupReserveReadPipePackets => ("reserve_read_pipe", true),
        Op::GroupReserveWritePipePackets => ("reserve_write_pipe", true),
        Op::GroupCommitReadPipe => ("commit_read_pipe", true),
        Op::GroupCommitWritePipe => ("commit_write_pipe", true),
        _ => return None,
    })
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_pipe(&mut self, inst: Instruction<'a>) -> Result<bool> {
        if inst.op == Op::IsValidReserveId {
            self.define_by_call(inst, "is_valid_reserve_id", Unsigned)?;
            return Ok(true);
        }
        let Some((name, has_scope)) = pipe_function(inst.op) else { return Ok(false) };
        let prefix = match self.known_operand(inst, 0) {
            _ if !has_scope => "",
            Some(scope) if scope == Scope::Workgroup as u64 => "work_group_",
            Some(scope) if scope == Scope::Subgroup as u64 => "sub_group_",
            _ => return fail("its scope must be a work-group or a sub-group"),
        };
        let pipe_index = usize::from(has_scope);
        // The last two operands are the size and the alignment of a packet.
        let size_index = inst.words.len().saturating_sub(2);
        require!(size_index > pipe_index, "it has too few operands");
        let mut args = vec![self.pipe(inst, pipe_index, size_index)?];
        args.extend(self.arguments(inst, pipe_index + 1..size_index, Unsigned)?);
        let results = self.call_library(&format!("{prefix}{name}"), &args)?;
        self.define_converted(inst, results)?;
        Ok(true)
    }

    fn pipe(
        &mut self,
        inst: Instruction<'a>,
        index: usize,
        size_index: usize,
    ) -> Result<LibraryArgument> {
        let operand = self.operand(inst, index)?;
        let SpirvTypeKind::Pipe(access) = operand.ty.kind else {
            return fail("its operand is not a pipe");
        };
        let size = self.known_operand(inst, size_index);
        let Some((size, align)) = size.zip(self.known_operand(inst, size_index + 1)) else {
            return fail("the size and the alignment of its packets must be constants");
        };
        let is_valid = (1..=MAX_PACKET_BYTES.into()).contains(&size) && align.is_power_of_two();
        require!(is_valid, "a packet cannot have {size} bytes and an alignment of {align}");
        let pipe = PipeOperand::new(access, size as u32, align as u32).checking_size();
        Ok(LibraryArgument { values: operand.values, ty: BuiltinType::Pipe(pipe) })
    }
}
