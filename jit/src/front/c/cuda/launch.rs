//! Parses `kernel<<<...>>>(...)` in device code.

use super::CudaParser;
use super::entity::CppFunctionId;
use super::operand::Operand;
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::TokenKind;

impl CudaParser<'_> {
    pub(super) fn starts_launch(&self) -> bool {
        self.is(TokenKind::Shl) && self.ahead(1) == TokenKind::Less
    }

    /// Parses the configuration and the arguments after the name of a kernel.
    pub(super) fn launch(&mut self, callee: Operand) -> Result<Operand> {
        let span = self.span(callee);
        self.c.at += 2;
        let in_angles = std::mem::replace(&mut self.context.in_angles, true);
        let configuration = self.nested(Self::launch_configuration);
        self.context.in_angles = in_angles;
        let configuration = configuration?;
        let args = self.arguments()?;
        let kernel = self.choose_callee(callee, &args, span)?;
        if !self.entities[kernel].flags.is_kernel {
            let name = self.function_name(kernel);
            return self
                .fail(span, format!("`{name}` is not `__global__`, so it cannot be launched"));
        }
        let args = self.converted_arguments(kernel, &args, span)?;
        self.enqueue(kernel, &configuration, &args, span)
    }

    fn launch_configuration(&mut self) -> Result<Vec<Operand>> {
        let mut configuration = vec![self.assignment()?];
        while self.eat(TokenKind::Comma) {
            configuration.push(self.assignment()?);
        }
        for _ in 0..3 {
            self.expect(TokenKind::Greater)?;
        }
        Ok(configuration)
    }

    fn enqueue(
        &mut self,
        _kernel: CppFunctionId,
        _configuration: &[Operand],
        _args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        self.refuse(span, "launches", "launch the kernel from the host")
    }
}
