//! Parses OpenCL C 2.0 blocks. Each becomes a function, and a record with copies of the variables
//! that the block uses.

use rustc_hash::FxHashMap;

use super::function::FunctionBody;
use super::scope::NameKind;
use super::{CParser, NestingKind};
use crate::front::c::ast::{ExprId, ExprKind, Initializer, VariableId};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::types::{CType, QualifiedType, RecordField, RecordId, SignatureId};
use crate::ir::Space;

/// The variables that a block has captured so far.
pub struct BlockCaptures {
    record: RecordId,
    /// The block's parameter that points to the record.
    pointer: VariableId,
    offsets: FxHashMap<VariableId, u64>,
    size: u64,
    /// The values that the enclosing code copies into the record.
    initializer: Initializer,
}

impl CParser<'_> {
    pub(super) fn require_blocks(&mut self, span: SourceSpan) -> Result<()> {
        if self.cx.options.is_version_2() {
            Ok(())
        } else {
            self.fail(span, "blocks need -cl-std=CL2.0")
        }
    }

    pub(super) fn block_literal(&mut self) -> Result<ExprId> {
        let span = self.advance().span();
        self.require_blocks(span)?;
        let (result, params) = match self.peek().kind {
            TokenKind::OpenBrace => (None, Vec::new()),
            TokenKind::OpenParen => (None, self.parameters()?),
            _ => match self.abstract_type()?.ty {
                CType::Function(id) => {
                    (Some(self.program.types[id].result), self.program.types[id].params.clone())
                }
                result => (Some(result), Vec::new()),
            },
        };
        if let Some(result) = result
            && result != CType::Void
        {
            self.size_of(result, span)?;
        }
        let signature = self.signature(CType::Void, params);
        let function = self.new_function(SymbolId::NONE, span, signature);
        let record = self.program.types.new_record(SymbolId::NONE, false);
        self.program.types[record].block = Some(function);
        let ty = QualifiedType::from(CType::Record(record)).in_space(Space::Private);
        let pointer_type = QualifiedType::from(self.pointer_to(ty)).in_space(Space::Private);
        let pointer = self.new_variable(SymbolId::NONE, span, pointer_type);
        self.program[pointer].owner = Some(function);
        self.program[function].params.push(pointer);

        let captures = BlockCaptures {
            record,
            pointer,
            offsets: FxHashMap::default(),
            size: 0,
            initializer: Initializer::default(),
        };
        let body = FunctionBody { captures: Some(captures), ..FunctionBody::new(function, result) };
        let body = self.nested(NestingKind::Statements, |this| this.function_body(body))?;
        self.program.types.signatures[signature.0 as usize].result =
            body.result.unwrap_or(CType::Void);
        let captures = body.captures.expect("a block has captures");
        let record = &mut self.program.types[record];
        record.size = Some(captures.size.max(1).next_multiple_of(record.align.into()));
        self.check_limits(ty.ty, span)?;
        let (_, lvalue) =
            self.temporary(QualifiedType { is_const: true, ..ty }, captures.initializer, span);
        Ok(self.add_expr(ExprKind::Read(lvalue), ty.ty, span))
    }

    /// Parses the initializer of a variable that is declared as a block. The variable takes the
    /// type of that particular block.
    pub(super) fn block_variable(
        &mut self,
        name: Token,
        ty: QualifiedType,
        declared: SignatureId,
    ) -> Result<VariableId> {
        if !self.eat(TokenKind::Assign) {
            return self.fail_at(
                name,
                "the block {} needs an initializer, as it cannot be assigned later",
            );
        }
        let value = self.rvalue(Self::assignment)?;
        let types = &self.program.types;
        let signature =
            types.block(self.ty(value)).map(|function| self.program[function].signature);
        if !signature.is_some_and(|id| {
            types.have_same_parameters(id, declared) && types[id].result == types[declared].result
        }) {
            return self.fail(
                self.span(value),
                "expected a block with the declared parameters and result",
            );
        }
        let id = self.new_variable(
            name.symbol,
            name.span(),
            QualifiedType { ty: self.ty(value), is_const: true, ..ty },
        );
        self.declare(name, NameKind::Variable(id))?;
        self.initialize(id, Initializer { parts: vec![(0, value)], ..Initializer::default() })?;
        Ok(id)
    }

    /// Returns an lvalue for a variable, as seen from the innermost of the first `level` bodies. A
    /// block captures the variable if it belongs to an outer body.
    pub(super) fn variable_lvalue(
        &mut self,
        id: VariableId,
        level: usize,
        span: SourceSpan,
    ) -> Result<ExprId> {
        let name = self.program[id].name;
        let ty = self.program[id].ty;
        let owner = self.program[id].owner;
        if ty.space == Some(Space::Local) {
            for captures in self.bodies[..level].iter().filter_map(|body| body.captures.as_ref()) {
                self.program.types[captures.record].local_variable = Some(name);
            }
        }
        let body = self.bodies[..level]
            .last()
            .filter(|body| owner.is_some_and(|owner| owner != body.function));
        let Some(captures) = body.and_then(|body| body.captures.as_ref()) else {
            return Ok(self.add_expr(ExprKind::Variable(id), ty, span));
        };
        let pointer = captures.pointer;
        let offset = match captures.offsets.get(&id) {
            Some(&offset) => offset,
            None => self.capture(id, level, span)?,
        };
        let pointer = self.variable_lvalue(pointer, level, span)?;
        let pointer = self.read(pointer)?;
        // The record is still incomplete, but each field in it is naturally aligned.
        let bytes = self.constant(offset, CType::LONG, span);
        let pointer_type = self.pointer_to(ty);
        let address = self.offset(pointer, bytes, pointer_type, span);
        let lvalue = self.add_expr(ExprKind::Deref(address), ty, span);
        Ok(self.add_expr(ExprKind::Captured(lvalue, name), ty, span))
    }

    /// Adds a variable to the captures of the block at `level`, and returns its offset.
    fn capture(&mut self, id: VariableId, level: usize, span: SourceSpan) -> Result<u64> {
        let ty = self.program[id].ty;
        if matches!(ty.ty, CType::Array(_)) {
            return self.fail(
                span,
                "a block cannot capture an array; put it in a struct, or capture a pointer",
            );
        }
        let outer = self.variable_lvalue(id, level - 1, span)?;
        let value = self.read(outer)?;
        let size = self.size_of_variable(ty.ty, span)?;
        let align = self.program.types.align(ty);
        let captures = self.bodies[level - 1].captures.as_mut().expect("it is a block");
        let offset = captures.size.next_multiple_of(align.into());
        captures.size = offset + size;
        captures.offsets.insert(id, offset);
        captures.initializer.parts.push((offset, value));
        let field = RecordField { name: self.program[id].name, ty, offset };
        let record = &mut self.program.types[captures.record];
        record.align = record.align.max(align);
        record.fields.push(field);
        Ok(offset)
    }
}
