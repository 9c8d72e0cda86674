//! Parses the declarations in a block.

use super::CudaParser;
use super::cleanup::Cleanup;
use super::conversion::Style;
use super::declarator::{Declarator, Position};
use super::entity::{DeclarationFlags, Entity, ScopeId, Variable};
use super::layout::Field;
use super::operand::Operand;
use super::scope::Wanted;
use super::specifier::Specifiers;
use super::types::{Length, Type, TypeKind};
use crate::front::c::ast::{StmtId, StmtKind};
use crate::front::c::context::Result;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};

impl CudaParser<'_> {
    pub(super) fn starts_declaration(&mut self) -> Result<bool> {
        use Keyword::*;
        match self.peek().kind {
            TokenKind::Keyword(Using | Namespace | StaticAssert | Alignas | Attribute) => {
                return Ok(true);
            }
            TokenKind::Keyword(Ignored) => return Ok(self.ahead(1) != TokenKind::OpenParen),
            TokenKind::Keyword(keyword) if DeclarationFlags::default().add(keyword) => {
                return Ok(true);
            }
            _ => {}
        }
        let is_typename = self.is_keyword(Typename);
        let Some(mut end) = self.peek_type()? else { return self.starts_with_class_template() };
        if is_typename {
            let start = self.c.at;
            self.simple_type()?;
            end = std::mem::replace(&mut self.c.at, start);
        }
        Ok(match self.kind_at(end) {
            TokenKind::OpenBrace => {
                matches!(self.peek().kind, TokenKind::Keyword(Class | Struct | Union | Enum))
            }
            TokenKind::OpenParen if self.is_keyword(Typeof) => true,
            // `T (*name)[4]` and `T (name) = 1` declare, and `T(value).f()` does not.
            TokenKind::OpenParen => match (self.kind_at(end + 1), self.kind_at(self.after(end))) {
                (
                    TokenKind::Star | TokenKind::Amp,
                    TokenKind::OpenBracket | TokenKind::OpenParen | TokenKind::Assign,
                ) => true,
                (TokenKind::Identifier, TokenKind::Assign | TokenKind::Semicolon) => {
                    self.closer_of(end) == end + 2
                }
                _ => false,
            },
            _ => true,
        })
    }

    /// Parses a declaration up to its `;`, and appends the statements that it needs.
    pub(super) fn declaration(&mut self, into: &mut Vec<StmtId>) -> Result<()> {
        match self.peek().kind {
            TokenKind::Keyword(Keyword::StaticAssert) => return self.static_assertion(),
            TokenKind::Keyword(Keyword::Using | Keyword::Namespace) => return self.local_alias(),
            _ => {}
        }
        let specifiers = self.specifiers()?;
        if self.is(TokenKind::Semicolon) {
            return self.anonymous_union(&specifiers, into);
        }
        loop {
            self.init_declarator(&specifiers, into)?;
            if !self.eat(TokenKind::Comma) {
                return Ok(());
            }
        }
    }

    /// Parses one declarator with its initializer. Returns the variable, if it declares one.
    pub(super) fn init_declarator(
        &mut self,
        specifiers: &Specifiers,
        into: &mut Vec<StmtId>,
    ) -> Result<Option<Variable>> {
        if let Some((ty, names)) = self.structured_binding(specifiers)? {
            let variable = self.local_variable(
                Token { symbol: SymbolId::NONE, ..names[0] },
                ty,
                None,
                into,
                Self::binding_initializer,
            )?;
            return self.bind_parts(variable, &names, into).map(|()| None);
        }
        let position =
            if specifiers.flags.is_typedef { Position::Parameter } else { Position::Block };
        let declarator = self.declarator(specifiers, position)?;
        let Declarator { name, ty, attributes, .. } = declarator;
        let DeclarationFlags {
            is_static,
            is_extern,
            is_constexpr,
            is_shared,
            is_constant,
            is_device,
            ..
        } = specifiers.flags;
        if name.symbol == SymbolId::NONE {
            return Err(self.c.expected("a name"));
        }
        if specifiers.flags.is_typedef {
            let ty = self.typedef_type(&declarator)?;
            return self.declare_local(name, Entity::Type(ty)).map(|()| None);
        }

        if ty.is_function() || is_extern && !is_shared {
            return self.redeclare_in_block(name).map(|()| None);
        }
        if is_static || is_constexpr || is_shared || is_constant || is_device {
            let entity = self.static_variable(specifiers.flags, &declarator)?;
            let variable =
                if let Entity::Variable(variable) = entity { Some(variable) } else { None };
            return self.declare_local(name, entity).map(|()| variable);
        }
        if let Some(result) = self.named_result(name, ty, into)? {
            return Ok(Some(result));
        }
        self.local_variable(name, ty, attributes.align, into, Self::deducing_initializer).map(Some)
    }

    /// Makes a name of the namespace visible in a block, where a variable may hide it. The
    /// namespace may define such a function only later.
    fn redeclare_in_block(&mut self, name: Token) -> Result<()> {
        let namespace = self.enclosing_scopes(self.context.scope).find(|&it| self.is_namespace(it));
        let namespace = namespace.unwrap_or(ScopeId::GLOBAL);
        let mut found = self.within(namespace, |this| this.look_up(name.symbol, Wanted::Any))?;
        if let Some(Entity::Functions(visible)) = &found {
            let mut all = self.functions_in(namespace, name.symbol);
            all.retain(|id| !visible.contains(id));
            found = Some(Entity::Functions([&visible[..], &all].concat().into()));
        }
        if let Some(entity) = found {
            self.bind(name.symbol, self.c.at - 1, entity);
        }
        Ok(())
    }

    /// Parses `using` in any form, or the alias of a namespace.
    fn local_alias(&mut self) -> Result<()> {
        let is_namespace = self.advance().kind == TokenKind::Keyword(Keyword::Namespace);
        if self.is_keyword(Keyword::Namespace) {
            return self.using_directive();
        }
        if self.ahead(1) != TokenKind::Assign {
            self.eat_keyword(Keyword::Typename);
            let name = self.name()?;
            let entity = self.declared(&name)?;
            self.bind(name.token.symbol, self.c.at - 1, entity);
            return Ok(());
        }
        let name = self.expect(TokenKind::Identifier)?;
        self.advance();
        let entity = if is_namespace { self.used_name()? } else { Entity::Type(self.type_id()?) };
        self.declare_local(name, entity)
    }

    /// Declares the members of `union { ... };`. Any other type without a declarator needs nothing.
    fn anonymous_union(&mut self, specifiers: &Specifiers, into: &mut Vec<StmtId>) -> Result<()> {
        let Some(class) =
            specifiers.ty.class().filter(|&it| self.entities[it].name == SymbolId::NONE)
        else {
            return Ok(());
        };
        let declarator = self.declarator(specifiers, Position::TypeId)?;
        let variable = match specifiers.flags.is_shared {
            true => self.shared_variable(specifiers.flags, &declarator)?,
            false => self.local_variable(
                declarator.name,
                specifiers.ty,
                None,
                into,
                Self::deducing_initializer,
            )?,
        };
        for name in self.field_names(class)? {
            self.bind(name, self.c.at - 1, Entity::UnionMember(variable));
        }
        Ok(())
    }

    /// Parses an initializer, and completes a type that holds `auto` or lacks a length.
    pub(super) fn deducing_initializer(
        &mut self,
        declared: Type,
    ) -> Result<(Type, Option<Operand>)> {
        if !self.types.is_dependent(declared) {
            let value = self.initializer(declared)?;
            let is_unsized = matches!(declared.kind, TypeKind::Array(_, Length::Unknown));
            let ty = value
                .filter(|_| is_unsized)
                .map_or(declared, |value| value.ty.qualified_like(declared));
            return Ok((ty, value));
        }
        let value = self.single_initializer()?;
        self.deduced(declared, value)
    }

    fn single_initializer(&mut self) -> Result<Operand> {
        match self.peek().kind {
            TokenKind::Assign => {
                self.advance();
                self.initializer_clause()
            }
            TokenKind::OpenParen => self.parenthesized(Self::assignment),
            TokenKind::OpenBrace => self.enclosed(TokenKind::OpenBrace, Self::assignment),
            _ => Err(self.c.expected("an initializer, which gives `auto` its type")),
        }
    }

    /// Completes a type that may hold `auto` from its value, and converts the value to it.
    pub(super) fn deduced(
        &mut self,
        declared: Type,
        value: Operand,
    ) -> Result<(Type, Option<Operand>)> {
        let ty = if self.types.is_dependent(declared) {
            self.deduce_auto(declared, value)?
        } else {
            declared
        };
        Ok((ty, Some(self.convert(value, ty, Style::Copy)?)))
    }

    /// Declares a private variable. `initialize` gives its complete type and its value.
    pub(super) fn local_variable(
        &mut self,
        name: Token,
        declared: Type,
        align: Option<u32>,
        into: &mut Vec<StmtId>,
        initialize: impl FnOnce(&mut Self, Type) -> Result<(Type, Option<Operand>)>,
    ) -> Result<Variable> {
        let start = self.c.statement_start();
        let span = name.span();
        let declare = |this: &mut Self, ty: Type| {
            this.size_of(ty, span)?;
            let variable = this.new_local(name.symbol, span, ty, ty.is_reference());
            if let Some(align) = align.filter(|_| !variable.is_indirect) {
                this.c.program[variable.id].ty.align =
                    Some(align.max(this.align_of(ty, span)?).ilog2() as u8);
            }
            this.declare_local(name, Entity::Variable(variable))?;
            Ok(variable)
        };
        // An initializer may name its variable, if the type is known without it.
        let is_complete = !self.types.is_dependent(declared)
            && !matches!(declared.kind, TypeKind::Array(_, Length::Unknown));
        let early = if is_complete { Some(declare(self, declared)?) } else { None };
        let ((variable, construction), steps) = self.with_temporaries(|this| {
            let (ty, value) = initialize(this, declared)?;
            let variable = early.map_or_else(|| declare(this, ty), Ok)?;
            let Some(value) = value else { return Ok((variable, None)) };
            this.extend_lifetimes(value)?;
            if ty.is_const && !ty.is_volatile && this.c.ty(value.expr).is_scalar_number() {
                this.c.program[variable.id].constant = this.c.program.constant_bits(value.expr);
            }
            Ok((variable, this.initialize_variable(variable, value)?))
        })?;
        self.add_steps(&steps.before, start, into);
        into.push(self.c.add_statement(StmtKind::Declare(variable.id), start));
        self.add_steps(&Vec::from_iter(construction.into_iter().chain(steps.after)), start, into);
        if !variable.is_indirect {
            self.destroy_at_end_of_scope(
                Cleanup { variable, part: Field::unnamed(variable.ty), flag: None },
                span,
            )?;
        }
        Ok(variable)
    }

    /// Parses the initializer of a structured binding, which copies an array whole.
    fn binding_initializer(&mut self, declared: Type) -> Result<(Type, Option<Operand>)> {
        let value = self.single_initializer()?;
        self.bound_object(declared, value)
    }

    pub(super) fn bound_object(
        &mut self,
        declared: Type,
        value: Operand,
    ) -> Result<(Type, Option<Operand>)> {
        if !value.ty.is_array() || declared.is_reference() {
            return self.deduced(declared, value);
        }
        Ok((value.ty.qualified_like(declared), Some(self.copy_of(value, self.span(value))?)))
    }

    /// Parses the `[a, b]` of a structured binding, and returns the object's type and the names.
    pub(super) fn structured_binding(
        &mut self,
        specifiers: &Specifiers,
    ) -> Result<Option<(Type, Vec<Token>)>> {
        let mut ty = specifiers.ty;
        match (self.peek().kind, self.ahead(1)) {
            _ if ty.kind != TypeKind::Auto => return Ok(None),
            (TokenKind::Amp, TokenKind::OpenBracket) => ty = self.types.reference_to(ty),
            (TokenKind::AmpAmp, TokenKind::OpenBracket) => ty = self.types.rvalue_reference_to(ty),
            (TokenKind::OpenBracket, _) => {}
            _ => return Ok(None),
        }
        self.c.at += usize::from(ty.is_reference());
        self.enclosed(TokenKind::OpenBracket, |this| {
            let mut names = vec![this.expect(TokenKind::Identifier)?];
            while this.eat(TokenKind::Comma) {
                names.push(this.expect(TokenKind::Identifier)?);
            }
            Ok(Some((ty, names)))
        })
    }

    /// Makes each of `names` a reference to a member or an element of a variable.
    pub(super) fn bind_parts(
        &mut self,
        variable: Variable,
        names: &[Token],
        into: &mut Vec<StmtId>,
    ) -> Result<()> {
        let span = names[0].span();
        let ty = self.types.referred(variable.ty);
        if self.index.has_tuple_size
            && let Some(class) = ty.class()
            && !self.entities[class].head.is_some_and(|head| self.is_library(head))
        {
            return self.refuse(
                span,
                "structured bindings in a program that specialises `std::tuple_size`",
                "name the members",
            );
        }
        let mut parts = match ty.class() {
            Some(class) => self.layout(class, span)?.parts.clone(),
            None => vec![Field::unnamed(ty)],
        };
        // An array counts by its elements, and so does a class that holds only that.
        if let [only] = parts[..]
            && let Some((element, Length::Known(length))) = self.types.array(only.ty)
            && length == names.len() as u64
        {
            let size = self.size_of(element, span)?;
            parts = (0..length)
                .map(|index| Field { offset: index * size, ..Field::unnamed(element) })
                .collect();
        }
        if parts.len() != names.len() || ty.is_scalar() {
            return self.fail_with_type(
                span,
                &format!("{{}} does not have {} parts", names.len()),
                ty,
            );
        }
        for (&name, part) in names.iter().zip(parts) {
            let start = self.c.statement_start();
            let object = self.variable_operand(variable, span);
            let member = self.member_of(object, part, name.span())?;
            let reference = self.new_local(name.symbol, name.span(), member.ty, true);
            self.initialize_variable(reference, member)?;
            into.push(self.c.add_statement(StmtKind::Declare(reference.id), start));
            self.declare_local(name, Entity::Variable(reference))?;
        }
        Ok(())
    }
}
