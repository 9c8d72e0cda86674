//! Checks the types of pipes, and of the packets that calls pass to them.

use petrary_target::image::ImageAccess;
use petrary_target::pipe::{MAX_PACKET_BYTES, PipeAccess};

use super::CParser;
use crate::builtins::BuiltinType;
use crate::front::c::ast::ExprId;
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::types::{CType, QualifiedType};

impl CParser<'_> {
    /// Returns the type `pipe PACKET`, which is read-only until a qualifier says otherwise.
    pub(super) fn pipe_of(&mut self, packet: QualifiedType, span: SourceSpan) -> Result<CType> {
        let is_data = packet.ty.numbers().is_some() || packet.ty.is_int128();
        if !(is_data || packet.ty.is_aggregate()) || packet.is_sampler {
            return self.fail_with_type(span, "a pipe cannot hold {}", packet.ty);
        }
        let bytes = self.size_of(packet.ty, span)?;
        if !(1..=MAX_PACKET_BYTES.into()).contains(&bytes) {
            let message =
                format!("a packet must have 1 to {MAX_PACKET_BYTES} bytes, and this has {bytes}");
            return self.fail(span, message);
        }
        Ok(self.program.types.pipe_of(packet))
    }

    /// Returns the access that a qualifier gives a pipe.
    pub(super) fn pipe_access(
        &mut self,
        qualifier: ImageAccess,
        span: SourceSpan,
    ) -> Result<PipeAccess> {
        match PipeAccess::from_name(qualifier.name()) {
            Some(access) => Ok(access),
            None => self.fail(span, "a pipe is `read_only` or `write_only`, and never both"),
        }
    }

    /// If the arguments of a built-in function are a pipe and a pointer, checks that the pointer
    /// suits the pipe's packets.
    pub(super) fn check_packet_pointer(&mut self, args: &[ExprId]) -> Result<()> {
        let &[pipe, .., pointer] = args else { return Ok(()) };
        let types = &self.program.types;
        let pipe = self.ty(pipe);
        let (BuiltinType::Pipe(operand), Some(packet), Some(pointee)) =
            (types.builtin_type(pipe), types.packet(pipe), types.pointee(self.ty(pointer)))
        else {
            return Ok(());
        };
        let problem = if pointee.ty != packet.ty {
            "points to another type than"
        } else if types.align(pointee) < operand.align {
            "is less aligned than"
        } else if operand.access == PipeAccess::ReadOnly && pointee.is_read_only() {
            "is read-only, so it cannot receive"
        } else {
            return Ok(());
        };
        let message = format!(
            "`{}` {problem} the packets of `{}`",
            self.type_name(self.ty(pointer)),
            self.type_name(pipe)
        );
        self.fail(self.span(pointer), message)
    }
}
