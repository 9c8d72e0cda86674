//! Prototypes of built-in functions, which headers for other compilers bring along.

use super::CParser;
use super::attribute::Attributes;
use super::function::FunctionBody;
use crate::builtins;
use crate::front::c::ast::{FunctionId, StmtId, StmtKind};
use crate::front::c::context::Result;
use crate::front::c::token::TokenKind;
use crate::front::c::types::CType;
use crate::ir::Inlining;

impl CParser<'_> {
    /// Skips the declarator of `printf`, the only variadic function, and returns whether there was
    /// one.
    pub(super) fn skip_printf_prototype(&mut self) -> Result<bool> {
        if self.cx.symbols.text(self.peek().symbol) != b"printf"
            || self.ahead(1).kind != TokenKind::OpenParen
        {
            return Ok(false);
        }
        let start = self.at;
        self.advance();
        self.skip_arguments();
        if self.tokens[self.at - 2].kind != TokenKind::Ellipsis {
            self.at = start;
            return Ok(false);
        }
        self.attributes(&mut Attributes::default())?;
        self.expect(TokenKind::Semicolon)?;
        Ok(true)
    }

    /// Gives an undefined function a body that calls the built-in function of the same name, if an
    /// overload takes its parameters.
    pub(super) fn add_builtin_body(&mut self, id: FunctionId) {
        let function = &self.program[id];
        if function.body.is_some()
            || self.cx.has_errors()
            || !builtins::exists(&self.cx.name(function.name))
        {
            return;
        }
        self.bodies.push(FunctionBody::new(id, None));
        self.program[id].builtin_body = self.forward_to_builtin(id);
        self.program[id].inlining = Inlining::Always;
        self.bodies.pop();
    }

    fn forward_to_builtin(&mut self, id: FunctionId) -> Option<StmtId> {
        let span = self.program[id].span;
        let signature = &self.program.types[self.program[id].signature];
        let result = signature.result;
        let mut args = Vec::new();
        for param in signature.params.clone() {
            self.program.types.size(param.ty.ty)?;
            let variable = self.new_variable(param.name, param.span, param.ty);
            self.program[id].params.push(variable);
            args.push(
                self.variable_lvalue(variable, 1, span)
                    .and_then(|lvalue| self.read(lvalue))
                    .ok()?,
            );
        }
        let overload = self.resolve_builtin(&self.cx.name(self.program[id].name), &args)?;
        let call = self.call_builtin(overload, &args, span).ok()?;
        if result != CType::Void && self.conversion_error(call, result).is_some() {
            return None;
        }
        let start = self.statement_start();
        let value = self.convert(call, result);
        let statement = self.add_statement(StmtKind::Return(Some(value)), start);
        Some(self.add_statement(StmtKind::Block(vec![statement]), start))
    }
}
