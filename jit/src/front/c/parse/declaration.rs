//! Parses declarations of types and variables.

use super::CParser;
use super::declarator::Declarator;
use super::scope::{NameKind, Namespace};
use super::specifier::Specifiers;
use crate::front::c::ast::{
    ExprId, ExprKind, Initializer, Linkage, StaticData, StmtId, StmtKind, VariableDecl, VariableId,
};
use crate::front::c::constant::{InitializerError, MAX_DATA_BYTES};
use crate::front::c::context::Result;
use crate::front::c::source::{SourceSpan, lossy_text};
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, TokenKind};
use crate::front::c::types::{CType, QualifiedType};
use crate::ir::Space;

impl CParser<'_> {
    pub(super) fn external_declaration(&mut self) -> Result<()> {
        if self.eat(TokenKind::Semicolon) { Ok(()) } else { self.declaration(&mut Vec::new()) }
    }

    /// Parses a declaration, and appends a statement for each private variable.
    pub(super) fn declaration(&mut self, statements: &mut Vec<StmtId>) -> Result<()> {
        if self.static_assertion()? {
            return Ok(());
        }
        let specifiers = self.specifiers()?;
        if self.skip_printf_prototype()? {
            return Ok(());
        }
        while !self.eat(TokenKind::Semicolon) {
            let start = self.statement_start();
            let declarator = self.named_declarator(&specifiers)?;
            match declarator.ty.ty {
                _ if specifiers.storage == Some(Keyword::Typedef) => self.typedef(&declarator)?,
                CType::Function(signature) => {
                    let function = self.declare_function(&specifiers, &declarator, signature)?;
                    if self.is(TokenKind::OpenBrace) {
                        return self.define_function(function, declarator.name, signature);
                    }
                }
                _ if specifiers.is_kernel => {
                    return self.fail_at(
                        declarator.name,
                        "{} is not a function, so it cannot be a kernel",
                    );
                }
                _ => {
                    let variable = if specifiers.is_deduced {
                        self.deduced_variable(&specifiers, declarator)?
                    } else {
                        self.variable(&specifiers, &declarator)?
                    };
                    if self.program[variable].owner.is_some() {
                        statements.push(self.add_statement(StmtKind::Declare(variable), start));
                    }
                }
            }
            if !self.eat(TokenKind::Comma) {
                return self.expect(TokenKind::Semicolon).map(drop);
            }
        }
        Ok(())
    }

    /// Parses a `_Static_assert`, and returns whether there was one.
    pub(super) fn static_assertion(&mut self) -> Result<bool> {
        let keyword = self.peek();
        if !self.eat_keyword(Keyword::StaticAssert) {
            return Ok(false);
        }
        let (holds, message) = self.parenthesized(|this| {
            let holds = this.integer_constant()? != 0;
            let message =
                if this.eat(TokenKind::Comma) { this.string_bytes()? } else { Vec::new() };
            Ok((holds, message))
        })?;
        if !holds {
            self.cx.error(
                self.span_from(keyword.span()),
                format!("static assertion failed: {}", lossy_text(&message)),
            );
        }
        self.expect(TokenKind::Semicolon)?;
        Ok(true)
    }

    fn typedef(&mut self, &Declarator { name, mut ty, attributes }: &Declarator) -> Result<()> {
        ty.align = attributes.align.map(|align| align.ilog2() as u8).or(ty.align);
        if let CType::Record(id) = ty.ty
            && self.program.types[id].name == SymbolId::NONE
        {
            self.program.types[id].name = name.symbol;
        }
        match self.scopes.innermost(name.symbol, Namespace::Ordinary) {
            Some(NameKind::Type(earlier)) if earlier == ty => Ok(()),
            _ => self.declare(name, NameKind::Type(ty)),
        }
    }

    /// Returns the address space of a declared variable, or reports that it is not allowed here.
    fn space_of(
        &mut self,
        specifiers: &Specifiers,
        &Declarator { name, ty, .. }: &Declarator,
    ) -> Result<Space> {
        let is_static = self.bodies.is_empty() || specifiers.storage.is_some();
        let has_globals = self.cx.options.is_version_2();
        let in_kernel =
            self.bodies.first().is_some_and(|body| self.program[body.function].is_kernel);
        match ty.space {
            None if is_static && ty.is_sampler => Ok(Space::Constant),
            None | Some(Space::Private) if !is_static => Ok(Space::Private),
            None | Some(Space::Global) if is_static && has_globals => Ok(Space::Global),
            None if ty.is_const => Ok(Space::Constant),
            Some(Space::Constant) => Ok(Space::Constant),
            Some(Space::Local) if in_kernel => Ok(Space::Local),
            Some(Space::Local) => self.fail_at(
                name,
                "{} is in the local address space, so it must be declared in a kernel",
            ),
            _ if !is_static => self.fail_at(
                name,
                "{} is a function's variable: its address space can be private, local or \
                     constant",
            ),
            _ if has_globals => self.fail_at(
                name,
                "{} has static storage, so it must be in the global or constant address space",
            ),
            _ => self.fail_at(
                name,
                "{} has static storage, so it must be in the constant address space \
                 (or global, with -cl-std=CL2.0)",
            ),
        }
    }

    fn variable(&mut self, specifiers: &Specifiers, declarator: &Declarator) -> Result<VariableId> {
        let name = declarator.name;
        let space = self.space_of(specifiers, declarator)?;
        let mut ty = declarator.ty.in_space(space);
        if let Some(align) = declarator.attributes.align {
            ty.align = Some(align.max(self.program.types.align(ty)).ilog2() as u8);
        }
        if ty.ty.is_only_for_parameters() {
            self.size_of(ty.ty, name.span())?;
        }
        if let CType::Block(signature) = ty.ty {
            return self.block_variable(name, ty, signature);
        }
        let is_extern = specifiers.storage == Some(Keyword::Extern);
        let has_initializer = self.eat(TokenKind::Assign);
        let is_linked = is_extern || self.bodies.is_empty();
        let earlier =
            if is_linked { self.linked_variables.get(&name.symbol).copied() } else { None };
        let id = match earlier {
            Some(id) if self.redeclares(id, ty, has_initializer) => {
                let visible = self.look_up(name.symbol);
                if !matches!(visible, NameKind::Variable(visible) if visible == id) {
                    self.declare(name, NameKind::Variable(id))?;
                }
                id
            }
            Some(id)
                if !matches!(
                    self.scopes.innermost(name.symbol, Namespace::Ordinary),
                    Some(NameKind::Variable(_))
                ) =>
            {
                self.error_at(name, "{} was declared with another type before");
                return Err(self.cx.note(self.program[id].span, "it was declared here"));
            }
            _ => {
                let id = self.new_variable(name.symbol, name.span(), ty);
                if is_linked {
                    self.linked_variables.insert(name.symbol, id);
                }
                if is_extern || self.bodies.is_empty() && specifiers.storage.is_none() {
                    self.program[id].linkage = Linkage::External;
                }
                self.declare(name, NameKind::Variable(id))?;
                id
            }
        };
        if self.program.types.size(self.program[id].ty.ty).is_none() {
            self.program[id].ty = ty;
        }
        match space {
            Space::Local if has_initializer => {
                return self
                    .fail_at(name, "{} is in local memory, so it cannot have an initializer");
            }
            _ if has_initializer => {
                let (initializer, ty) = self.initializer(self.program[id].ty, name.span())?;
                self.program[id].ty = ty;
                self.initialize(id, initializer)?;
            }
            _ if is_extern => {}
            Space::Constant if self.program[id].data.is_none() => {
                return self.fail_at(name, "the constant {} needs an initializer");
            }
            _ => {
                self.size_of(self.program[id].ty.ty, name.span())?;
                self.program[id].data.get_or_insert_default();
            }
        }
        Ok(id)
    }

    /// Parses the rest of an `__auto_type` variable, which takes the type of its initializer.
    fn deduced_variable(
        &mut self,
        specifiers: &Specifiers,
        mut declarator: Declarator,
    ) -> Result<VariableId> {
        let name = declarator.name;
        if declarator.ty.ty != CType::Void || !self.eat(TokenKind::Assign) {
            return self
                .fail_at(name, "`__auto_type` takes a plain name and a value, as in {} = 1");
        }
        let value = self.rvalue(Self::assignment)?;
        declarator.ty.ty = self.ty(value);
        self.size_of(declarator.ty.ty, name.span())?;
        let space = self.space_of(specifiers, &declarator)?;
        if space == Space::Local || self.program.types.block(declarator.ty.ty).is_some() {
            return self.fail_at(name, "{} needs its type spelled out");
        }
        let id = self.new_variable(name.symbol, name.span(), declarator.ty.in_space(space));
        self.declare(name, NameKind::Variable(id))?;
        self.initialize(id, Initializer { parts: vec![(0, value)], ..Initializer::default() })?;
        Ok(id)
    }

    /// Returns whether a declaration of type `ty` validly redeclares the program-scope variable
    /// `id`.
    fn redeclares(&self, id: VariableId, ty: QualifiedType, has_initializer: bool) -> bool {
        let earlier = &self.program[id];
        let types = &self.program.types;
        let agrees = match (types.array(earlier.ty.ty), types.array(ty.ty)) {
            (Some((a, first)), Some((b, second))) if first.and(second).is_none() => a == b,
            _ => earlier.ty.ty == ty.ty,
        };
        let is_initialized = earlier.data.as_ref().is_some_and(|data| !data.bytes.is_empty());
        agrees && earlier.ty.space == ty.space && !(has_initializer && is_initialized)
    }

    pub fn new_variable(
        &mut self,
        name: SymbolId,
        span: SourceSpan,
        ty: QualifiedType,
    ) -> VariableId {
        let is_private = ty.space == Some(Space::Private);
        let owner = if is_private { self.bodies.last().map(|body| body.function) } else { None };
        let linkage = Linkage::Internal;
        VariableDecl {
            name,
            span,
            ty,
            linkage,
            owner,
            is_mutable: false,
            initializer: None,
            data: None,
            constant: None,
        }
        .add_to(&mut self.program)
    }

    /// Gives a variable its initializer, which is evaluated now unless the variable is private.
    pub(super) fn initialize(&mut self, id: VariableId, initializer: Initializer) -> Result<()> {
        let ty = self.program[id].ty;
        if let [(_, value)] = initializer.parts[..]
            && ty.is_read_only()
            && !ty.is_volatile
            && ty.ty.is_scalar_number()
        {
            self.program[id].constant = self.program.constant_bits(value);
        }
        if ty.space == Some(Space::Private) {
            self.program[id].initializer = Some(initializer);
            return Ok(());
        }
        let data = match self.program.evaluate_initializer(&initializer, self.data_room) {
            Ok(data) => data,
            Err(InitializerError::NotConstant(part)) => {
                return self.fail(
                    self.span(part),
                    "this initializer must be constant, as its variable has static storage",
                );
            }
            Err(InitializerError::TooLarge) => {
                return self.fail(
                    self.program[id].span,
                    format!("initial data exceeds the limit of {MAX_DATA_BYTES} bytes"),
                );
            }
        };
        self.data_room -= data.bytes.len() as u64;
        self.program[id].data = Some(data);
        Ok(())
    }

    /// Makes an unnamed private variable, and returns it with the lvalue that initialises it.
    pub fn temporary(
        &mut self,
        ty: QualifiedType,
        initializer: Initializer,
        span: SourceSpan,
    ) -> (VariableId, ExprId) {
        let ty = ty.in_space(Space::Private);
        let id = self.new_variable(SymbolId::NONE, span, ty);
        let depth = initializer.parts.iter().map(|&(_, part)| self.program[part].depth + 1).max();
        self.program[id].initializer = Some(initializer);
        let lvalue = self.add_expr(ExprKind::Temporary(id), ty, span);
        self.program[lvalue].depth = depth.unwrap_or(0);
        (id, lvalue)
    }

    /// Makes a read-only temporary that holds a value.
    pub fn hold_in_temporary(&mut self, value: ExprId) -> (VariableId, ExprId) {
        let ty = QualifiedType { is_const: true, ..self.ty(value).into() };
        self.temporary(
            ty,
            Initializer { parts: vec![(0, value)], ..Initializer::default() },
            self.span(value),
        )
    }

    /// Returns two expressions for a value. The first evaluates it, and the second reads it again
    /// any number of times.
    pub fn evaluated_once(&mut self, value: ExprId) -> Result<[ExprId; 2]> {
        let (variable, held) = self.hold_in_temporary(value);
        let again = self.variable_lvalue(variable, self.bodies.len(), self.span(value))?;
        Ok([self.read(held)?, self.read(again)?])
    }

    /// Puts a string in constant memory, and returns its lvalue.
    pub fn string_literal(&mut self, mut bytes: Vec<u8>, span: SourceSpan) -> ExprId {
        bytes.push(0);
        let character = QualifiedType::from(CType::scalar(crate::builtins::CScalar::Char))
            .in_space(Space::Constant);
        let ty = self.program.types.array_of(character, Some(bytes.len() as u64));
        let id = self.new_variable(SymbolId::NONE, span, ty);
        self.program[id].data = Some(StaticData { bytes, ..StaticData::default() });
        self.add_expr(ExprKind::Variable(id), ty, span)
    }
}
