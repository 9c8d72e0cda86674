//! Parses `kernel<<<...>>>(...)` in device code.

use super::CudaParser;
use super::entity::{CppFunctionId, Entity};
use super::operand::Operand;
use super::types::Type;
use crate::front::c::ast::ExprKind;
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::token::TokenKind;
use crate::front::c::types::CType;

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

    /// Builds a launch. The library converts and checks its configuration.
    fn enqueue(
        &mut self,
        kernel: CppFunctionId,
        configuration: &[Operand],
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        if !(2..=4).contains(&configuration.len()) {
            return self.fail(
                span,
                "`<<< >>>` takes a grid and a block, and then perhaps the bytes of shared memory \
                 and a stream",
            );
        }
        let Entity::Functions(all) = self.library_entity("__configure_launch", span)? else {
            return Err(Reported);
        };
        let configure = self.declare_function(all[0])?;
        let configuration = self.call_function(configure, None, configuration, span)?;
        if self.context.is_unevaluated {
            return Ok(self.nothing(span));
        }
        let mut operands = vec![self.passed_value(configuration, configuration.ty)?];
        let types = Vec::from_iter(self.entities[kernel].parameter_types());
        for (&arg, ty) in args.iter().zip(types) {
            // As in CUDA, a kernel gets the bytes of an object.
            let value = if ty.class().is_some() {
                let object = self.place(arg)?;
                self.read_bytes(object)
            } else {
                self.passed_value(arg, ty)?
            };
            operands.push(value);
        }
        let launch = ExprKind::Launch(self.use_function(kernel, span)?, operands.into());
        Ok(Operand::of_value(self.c.add_expr(launch, CType::Void, span), Type::VOID))
    }
}
