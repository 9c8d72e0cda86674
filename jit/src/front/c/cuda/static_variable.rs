//! Parses variables with static storage: `__shared__`, `__device__`, `__constant__` and constants.

use rustc_hash::{FxHashMap, FxHashSet};

use super::CudaParser;
use super::declarator::{Declarator, Position};
use super::entity::{
    Declaration, DeclarationFlags, DeclarationId, DeclarationKind, Entity, ScopeId, Variable,
};
use super::scope::Target;
use super::types::{Length, ListId, Type};
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, ExprKind, Operation, StaticData, VariableDecl, VariableId};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::TokenKind;
use crate::front::c::types::{CType, QualifiedType};
use crate::front::stack::with_stack;
use crate::ir::Space;

/// The alignment that dynamic shared memory has at least.
const DYNAMIC_ALIGN: u32 = 16;

#[derive(Default)]
pub struct StaticVariables {
    /// For a variable in constant memory, its copy in global memory. A generic pointer cannot
    /// point to constant memory, so every address is that of the copy.
    global_copies: FxHashMap<VariableId, VariableId>,
    /// For each such copy, the variable in constant memory.
    originals: FxHashMap<VariableId, VariableId>,
    /// The `__constant__` variables. They are in global memory, since the host may write them.
    written_by_host: FxHashSet<VariableId>,
    /// The instances of variable templates that the host can name.
    instances: Vec<(String, VariableId)>,
}

impl CudaParser<'_> {
    /// Parses a variable of a namespace, or a static member. `scope` has any template's arguments.
    pub(super) fn variable_outside_functions(
        &mut self,
        id: DeclarationId,
        scope: ScopeId,
    ) -> Result<Entity> {
        let Declaration { name, flags, scope: owner, .. } = self.entities[id];
        let is_definition = |other: DeclarationId| {
            self.entities[other].kind == DeclarationKind::Variable
                && !self.entities[other].flags.is_extern
        };
        let definition = self.entities[owner]
            .names
            .get(&name.symbol)
            .into_iter()
            .flatten()
            .find_map(|binding| match binding.target {
                Target::Declared(other) if flags.is_extern && is_definition(other) => Some(other),
                _ => None,
            });
        if let Some(definition) = definition {
            return self.meaning(definition);
        }
        let mut chosen = (id, scope);
        for other in self.index.detached.get(&name.symbol).cloned().unwrap_or_default() {
            let headers = self.entities[other].headers.clone();
            if self.entities[other].kind == DeclarationKind::Variable
                && self.has_initializer(other)
                && let Some(inside) =
                    self.quietly(|this| this.detached_scope(other, &headers, owner))
            {
                chosen = (other, inside);
                // An explicit specialisation replaces the template's definition.
                if self.is_explicit_specialisation(other) {
                    break;
                }
            }
        }
        let declaration = self.entities[chosen.0].clone();
        self.parse_at(declaration.specifiers.start, chosen.1, |this| {
            let (specifiers, declarator) =
                this.indexed_declarator(&declaration, Position::Variable)?;
            let entity = this.static_variable(specifiers.flags, &declarator)?;
            match entity {
                Entity::Variable(_)
                    if !matches!(this.peek().kind, TokenKind::Semicolon | TokenKind::Comma) =>
                {
                    Err(this.c.expected("`;`"))
                }
                _ => Ok(entity),
            }
        })
    }

    fn has_initializer(&mut self, id: DeclarationId) -> bool {
        let start = self.entities[id].name.last;
        let end = self.end_of_item(start, false);
        (start..end).any(|at| {
            matches!(
                self.kind_at(at),
                TokenKind::Assign | TokenKind::OpenBrace | TokenKind::OpenParen
            )
        })
    }

    /// Parses the initializer of a variable with static storage, after its declarator.
    pub(super) fn static_variable(
        &mut self,
        flags: DeclarationFlags,
        declarator: &Declarator,
    ) -> Result<Entity> {
        if flags.is_shared {
            return self.shared_variable(flags, declarator).map(Entity::Variable);
        }
        let Declarator { name, mut ty, attributes, .. } = *declarator;
        let span = name.span();
        if flags.is_constexpr {
            ty = ty.with_const();
        }
        let has_initializer = matches!(
            self.peek().kind,
            TokenKind::Assign | TokenKind::OpenParen | TokenKind::OpenBrace
        );
        let is_local = self.context.body.is_some();
        let by_default = self.c.cx.options.defaults_to_device && !flags.is_host;
        let is_on_device = flags.is_device || flags.is_constant || is_local || by_default;
        let is_definition = !flags.is_extern && self.class_of_scope(self.context.scope).is_none();
        let is_constant = (ty.is_const || flags.is_constexpr)
            && !ty.is_volatile
            && (has_initializer
                || flags.is_constexpr
                || ty.class().is_some() && !is_on_device && is_definition);
        if flags.is_extern && is_on_device && !has_initializer {
            let message =
                format!("`{}` is declared, but never defined", self.name_text(name.symbol));
            return self.fail_with_help(
                span,
                message,
                "Petrary links no files of CUDA C; include the definition, or remove `extern`",
            );
        }
        // A class that device code cannot use, such as a texture, is the better reason to give.
        if let Some(class) = ty.class() {
            self.open_class(class, span)?;
        }
        if !is_on_device && !is_constant {
            return Ok(Entity::HostVariable(ty));
        }
        let (variable, construction) = self.in_constant_context(|this| {
            let (ty, value) = this.deducing_initializer(ty)?;
            this.size_of(ty, span)?;
            let mut c_type = this.c_object_type(ty, Space::Global);
            if let Some(align) = attributes.align {
                c_type.align = Some(align.max(this.align_of(ty, span)?).ilog2() as u8);
            }
            let variable = Variable {
                id: this.c.new_variable(name.symbol, span, c_type),
                ty,
                is_indirect: ty.is_reference(),
            };
            let construction = match value {
                Some(value) => this.initialize_variable(variable, value)?,
                None => None,
            };
            Ok((variable, construction))
        })?;
        let id = variable.id;
        let is_zero = construction.is_none() && self.c.program[id].initializer.is_none();
        let data =
            if is_zero { StaticData::default() } else { self.evaluate_object(id, construction)? };
        let has_mutable = self.has_mutable_member(variable.ty, span)?;
        let own = &mut self.c.program[id];
        own.initializer = None;
        own.ty.is_const = is_constant && !has_mutable;
        if is_constant && own.ty.ty.is_scalar_number() {
            let bytes = data.bytes.iter().rev();
            own.constant = data
                .bases
                .is_empty()
                .then(|| bytes.fold(0, |bits, &byte| bits << 8 | u128::from(byte)));
        }
        // A variable that points to itself needs an address, so it stays in global memory.
        if is_constant && !has_mutable && !data.bases.values().any(|&base| base == id) {
            own.ty.space = Some(Space::Constant);
        }
        own.data = Some(data);
        if flags.is_constant {
            self.statics.written_by_host.insert(id);
        }
        Ok(Entity::Variable(variable))
    }

    fn has_mutable_member(&mut self, ty: Type, span: SourceSpan) -> Result<bool> {
        match self.types.elements(ty).0.class() {
            Some(class) => Ok(self.layout(class, span)?.has_mutable),
            None => Ok(false),
        }
    }

    pub(super) fn shared_variable(
        &mut self,
        flags: DeclarationFlags,
        declarator: &Declarator,
    ) -> Result<Variable> {
        let Declarator { name, ty, attributes, .. } = *declarator;
        let span = name.span();
        if matches!(
            self.peek().kind,
            TokenKind::Assign | TokenKind::OpenParen | TokenKind::OpenBrace
        ) || ty.is_reference()
        {
            return self.fail_at(name, "{} is in shared memory, so it cannot have an initializer");
        }
        let mut align = self.align_of(ty, span)?.max(attributes.align.unwrap_or(1));
        let mut stored = ty;
        if flags.is_extern {
            let element = self.types.array(ty).map_or(ty, |(element, _)| element);
            stored = self.types.array_of(element, Length::Unknown);
            align = align.max(DYNAMIC_ALIGN);
        } else {
            self.size_of(ty, span)?;
        }
        let c_type = QualifiedType {
            align: Some(align.ilog2() as u8),
            ..self.c_object_type(stored, Space::Local)
        };
        let id = self.c.new_variable(name.symbol, span, c_type);
        self.c.program[id].data = Some(StaticData::default());
        Ok(Variable { id, ty, is_indirect: false })
    }

    /// Lists the `__device__` and `__constant__` variables for the host. A `const` one is left
    /// out, since its value is compiled in. So is one that device code cannot hold, which is an
    /// error only where a kernel uses it.
    pub(super) fn export_variables(&mut self) {
        let mut seen = FxHashSet::default();
        for id in std::mem::take(&mut self.index.device_variables) {
            if let Some(Entity::Variable(variable)) = self.quietly(|this| this.meaning(id))
                && self.c.program[variable.id].ty.space == Some(Space::Global)
                && seen.insert(variable.id)
            {
                let name =
                    self.qualified_name(self.entities[id].scope, self.entities[id].name.symbol);
                self.c.program.exported.push((name, variable.id));
            }
        }
    }

    pub(super) fn note_variable_instance(
        &mut self,
        id: DeclarationId,
        arguments: ListId,
        variable: Variable,
    ) {
        if self.c.program[variable.id].ty.space == Some(Space::Global) && !variable.ty.is_const {
            let mut name =
                self.qualified_name(self.entities[id].scope, self.entities[id].name.symbol);
            self.write_template_arguments(&mut name, &self.types.list(arguments));
            self.statics.instances.push((name, variable.id));
        }
    }

    /// Lists the instances of variable templates too, in an order that no kernel affects.
    pub(super) fn export_variable_instances(&mut self) {
        self.statics.instances.sort_by(|a, b| a.0.cmp(&b.0));
        self.c.program.exported.append(&mut self.statics.instances);
    }

    fn in_global_memory(&mut self, id: VariableId) -> VariableId {
        let VariableDecl { name, span, ty, constant, ref data, .. } = self.c.program[id];
        if ty.space != Some(Space::Constant) {
            return id;
        }
        if let Some(&known) = self.statics.global_copies.get(&id) {
            return known;
        }
        let data = data.clone();
        let copy = self.c.new_variable(
            name,
            span,
            QualifiedType { is_const: true, ..ty }.in_space(Space::Global),
        );
        self.c.program[copy].data = data;
        self.c.program[copy].constant = constant;
        self.statics.global_copies.insert(id, copy);
        self.statics.originals.insert(copy, id);
        copy
    }

    /// Makes an lvalue in constant memory refer to its variable's copy in global memory.
    pub(super) fn move_to_global_memory(&mut self, lvalue: ExprId) {
        if self.c.program[lvalue].ty.space != Some(Space::Constant) {
            return;
        }
        for part in Vec::from_iter(self.wholes(lvalue)) {
            self.c.program[part].ty.space = Some(Space::Global);
            if let ExprKind::Variable(id) = self.c.program[part].kind {
                self.c.program[part].kind = ExprKind::Variable(self.in_global_memory(id));
            }
        }
    }

    /// Returns a pointer into constant memory for one that is known to point to a constant string.
    pub(super) fn in_constant_memory(&mut self, pointer: ExprId) -> Option<ExprId> {
        let span = self.c.span(pointer);
        if let ExprKind::Apply(Operation::Select, [test, then, otherwise])
        | ExprKind::Conditional([test, then, otherwise]) = self.c.program[pointer].kind
        {
            let [then, otherwise] =
                [then, otherwise].map(|arm| with_stack(|| self.in_constant_memory(arm)));
            return Some(self.c.branch([test, then?, otherwise?], span));
        }
        if let ExprKind::Convert(inner) = self.c.program[pointer].kind
            && self.c.ty(inner).is_pointer()
            && self.c.program.evaluate(inner).is_none()
        {
            return self.in_constant_memory(inner);
        }
        let mut value = pointer;
        // A `const` pointer is what its initializer is.
        if let ExprKind::Read(lvalue) = self.c.program[pointer].kind
            && let ExprKind::Variable(id) = self.c.program[lvalue].kind
            && let VariableDecl { ty, initializer: Some(initializer), .. } = &self.c.program[id]
            && ty.is_const
        {
            value = initializer.parts.first()?.1;
        }
        let character = QualifiedType::from(CType::scalar(CScalar::Char)).in_space(Space::Constant);
        let address = *self.c.program.evaluate(value)?.first()?;
        let &original = self.statics.originals.get(&address.base?)?;
        let lvalue =
            self.c.add_expr(ExprKind::Variable(original), self.c.program[original].ty, span);
        let start = self.c.address(lvalue, character, span);
        let bytes = self.c.constant(address.bits, CType::LONG, span);
        Some(self.c.offset(start, bytes, self.c.ty(start), span))
    }

    pub(super) fn check_not_constant_memory(&mut self, lvalue: ExprId) -> Result<()> {
        match self.root_variable(lvalue) {
            Some(id)
                if self.statics.written_by_host.contains(&id)
                    || self.c.program[id].ty.space == Some(Space::Constant) =>
            {
                let name = self.name_text(self.c.program[id].name);
                let message =
                    format!("`{name}` is in constant memory, which device code cannot write");
                self.fail_with_help(self.c.span(lvalue), message, "declare it `__device__`")
            }
            _ => Ok(()),
        }
    }
}
