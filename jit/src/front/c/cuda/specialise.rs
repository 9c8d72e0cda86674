//! Instantiates the templates of classes, aliases and variables, and chooses their specialisations.

use std::rc::Rc;

use super::CudaParser;
use super::deduce::{Deduction, Matching};
use super::entity::{
    Declaration, DeclarationId, Entity, FunctionEnd, Progress, ScopeId, TemplateId,
};
use super::scope::{Binding, Target, Wanted};
use super::skip::SkippedName;
use super::template::{BoundArguments, Missing};
use super::types::{ListId, TemplateArgument, Type, TypeKind};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, TokenKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TemplateKind {
    Class,
    Alias,
    Variable,
}

pub struct Template {
    pub kind: TemplateKind,
    pub name: SymbolId,
    pub scope: ScopeId,
    /// The `<` of the declaration that has the default arguments.
    pub header: usize,
    pub definition: Option<DeclarationId>,
    /// The partial and the explicit specialisations. An explicit one has no parameters.
    pub specialisations: Vec<DeclarationId>,
}

/// The declaration that defines an instance, and the arguments of that declaration's parameters.
pub struct ChosenDefinition {
    pub declaration: DeclarationId,
    pub bound: BoundArguments,
}

impl CudaParser<'_> {
    /// Indexes a declaration of a template, or a specialisation if its name has arguments. Only a
    /// declaration with a body defines a class.
    pub(super) fn index_template(&mut self, declaration: Declaration, kind: TemplateKind) {
        let Declaration { name, scope, end, .. } = declaration;
        let header = *declaration.headers.last().expect("a template has a header");
        let is_definition = kind != TemplateKind::Class || end != FunctionEnd::Prototype;
        let id = declaration.add_to(&mut self.entities);
        if name.arguments.is_some() {
            self.index.has_tuple_size |= self.text(name.symbol) == b"tuple_size";
            // The template may be the host's.
            let template = self.quietly(|this| this.specialised_template(name, scope));
            match template {
                _ if !is_definition => {}
                Some(template) => self.entities[template].specialisations.push(id),
                None if self.entities[id].headers.len() > 1 => {
                    _ = self.index.specialised_members.insert(name.symbol)
                }
                None => {}
            }
            return;
        }
        if name.is_qualified() {
            if is_definition {
                self.index.detached.entry(name.symbol).or_default().push(id);
            }
            return;
        }
        self.index.template_names.insert(name.symbol);
        let template = match self.earlier_tag(scope, name) {
            Some(Entity::Template(earlier)) => earlier,
            _ => {
                let specialisations = Vec::new();
                let template = Template {
                    kind,
                    name: name.symbol,
                    scope,
                    header,
                    definition: None,
                    specialisations,
                };
                let template = template.add_to(&mut self.entities);
                let target = Target::Known(Entity::Template(template));
                self.add_binding(
                    scope,
                    name.symbol,
                    Binding { target, position: name.last, is_tag: true },
                );
                template
            }
        };
        if self.template_parameters(header).iter().any(|parameter| parameter.default.is_some()) {
            self.entities[template].header = header;
        }
        if is_definition {
            self.entities[template].definition = Some(id);
        }
    }

    fn specialised_template(&mut self, name: SkippedName, scope: ScopeId) -> Result<TemplateId> {
        self.parse_at(name.start, scope, |this| {
            let found = match this.qualifier_of(name)? {
                Some(scope) => this.look_up_in(scope, name.symbol, Wanted::Tag)?,
                None => this.look_up(name.symbol, Wanted::Tag)?,
            };
            match found {
                Some(Entity::Template(template)) => Ok(template),
                _ => Err(Reported),
            }
        })
    }

    /// Parses the qualifier of a declared name from its start, and returns its scope.
    pub(super) fn qualifier_of(&mut self, name: SkippedName) -> Result<Option<ScopeId>> {
        let mut scope = self.eat(TokenKind::ColonColon).then_some(ScopeId::GLOBAL);
        while self.c.at < name.last {
            let part = self.name_part(scope)?;
            let entity = self.declared(&part)?;
            scope = Some(self.scope_of(&entity, part.token)?);
            self.expect(TokenKind::ColonColon)?;
            self.eat_keyword(Keyword::Template);
        }
        Ok(scope)
    }

    /// Returns what a template stands for with these arguments.
    pub(super) fn instantiate(
        &mut self,
        id: TemplateId,
        given: &[TemplateArgument],
        span: SourceSpan,
    ) -> Result<Entity> {
        let Template { kind, header, scope, .. } = self.entities[id];
        if let Some(known) = self.known_instance(id, given, span)? {
            return Ok(known);
        }
        let is_dependent = given.iter().any(|&it| self.types.is_dependent_argument(it));
        let has_expansion = given.iter().any(|it| matches!(it, TemplateArgument::Expansion(_)));
        match kind {
            TemplateKind::Variable if is_dependent => return Ok(Entity::Dependent),
            TemplateKind::Class if has_expansion => return Ok(self.pattern(id, given)),
            _ => {}
        }
        let grouped = self.group_arguments(header, given, span)?;
        let bound = self.bind_arguments(header, scope, &grouped, Missing::TakesDefault, span)?;
        let arguments = self.flatten(&bound.arguments);
        if kind == TemplateKind::Class && is_dependent {
            return Ok(self.pattern(id, &arguments));
        }
        let key = (id, self.types.list_of(&arguments));
        let entity = match self.known_instance(id, &arguments, span)? {
            Some(known) => known,
            None if kind == TemplateKind::Class => {
                let class = self.new_class(self.entities[id].name, scope);
                self.entities[class].instance = Some(key);
                Entity::Type(Type::of_class(class))
            }
            None => self.instantiate_declaration(key, span)?,
        };
        // An alias such as `void_t` may drop its arguments, which must still turn out to be valid.
        let entity = match entity {
            Entity::Type(ty) if is_dependent && !self.types.is_dependent(ty) => {
                Entity::Type(TypeKind::Dependent.into())
            }
            _ => entity,
        };
        for list in [key.1, self.types.list_of(given)] {
            self.caches.instances.insert((id, list), Progress::Done(entity.clone()));
        }
        Ok(entity)
    }

    fn known_instance(
        &mut self,
        id: TemplateId,
        arguments: &[TemplateArgument],
        span: SourceSpan,
    ) -> Result<Option<Entity>> {
        match self.caches.instances.get(&(id, self.types.list_of(arguments))) {
            Some(Progress::Done(entity)) => Ok(Some(entity.clone())),
            Some(Progress::Failed) => Err(Reported),
            Some(Progress::Started) => self.fail(span, "this instance depends on itself"),
            Some(Progress::Pending) | None => Ok(None),
        }
    }

    fn pattern(&mut self, template: TemplateId, arguments: &[TemplateArgument]) -> Entity {
        let list = [&[TemplateArgument::Template(template)], arguments].concat();
        Entity::Type(TypeKind::Pattern(self.types.list_of(&list)).into())
    }

    /// Instantiates the template of an alias or a variable.
    fn instantiate_declaration(
        &mut self,
        key: (TemplateId, ListId),
        span: SourceSpan,
    ) -> Result<Entity> {
        self.caches.instances.insert(key, Progress::Started);
        let result = self.choose_definition(key, span).and_then(|chosen| {
            let entity = self.parse_declaration(chosen.declaration, chosen.bound.scope)?;
            if let Entity::Variable(variable) = entity {
                self.note_variable_instance(chosen.declaration, key.1, variable);
            }
            Ok(entity)
        });
        let progress = self.progress_after(&result);
        self.caches.instances.insert(key, progress);
        if result.is_err() {
            self.note_path(span, |this| {
                format!("in `{}`, instantiated here", this.name_text(this.entities[key.0].name))
            });
        }
        result
    }

    /// Chooses the specialisation that fits an instance best, or else the template's definition.
    pub(super) fn choose_definition(
        &mut self,
        (id, arguments): (TemplateId, ListId),
        span: SourceSpan,
    ) -> Result<ChosenDefinition> {
        let Template { name, scope, .. } = self.entities[id];
        if self.index.specialised_members.contains(&name) && self.class_of_scope(scope).is_some() {
            let feature = "specialisations of a member template outside its class template";
            return self.refuse_in_any_case(
                span,
                feature,
                "move the specialisation into the class",
            );
        }
        let arguments = self.types.list(arguments);
        let mut matches = Vec::new();
        for declaration in self.entities[id].specialisations.clone() {
            let bound = self.quietly(|this| this.match_specialisation(id, declaration, &arguments));
            matches.extend(bound.map(|bound| ChosenDefinition { declaration, bound }));
        }
        let all = Vec::from_iter(matches.iter().map(|chosen| chosen.declaration));
        let definition = self.entities[id].definition;
        for chosen in matches {
            let own = chosen.declaration;
            let mut others = all.iter().filter(|&&other| other != own);
            if others
                .all(|&other| self.is_narrower(id, own, other) && !self.is_narrower(id, other, own))
            {
                return Ok(chosen);
            }
        }
        let name = self.qualified_name(scope, name);
        if !all.is_empty() {
            return self.fail(span, format!("more than one specialisation of `{name}` fits"));
        }
        let Some(declaration) = definition else {
            return self.fail(span, format!("`{name}` is not defined for these arguments"));
        };
        let header = self.header_of(declaration).expect("a template has a header");
        let grouped = self.group_arguments(header, &arguments, span)?;
        let bound = self.bind_arguments(header, scope, &grouped, Missing::TakesDefault, span)?;
        Ok(ChosenDefinition { declaration, bound })
    }

    /// Returns the `<` of a declaration's innermost `template <...>`.
    pub(super) fn header_of(&self, declaration: DeclarationId) -> Option<usize> {
        self.entities[declaration].headers.last().copied()
    }

    fn match_specialisation(
        &mut self,
        template: TemplateId,
        id: DeclarationId,
        arguments: &[TemplateArgument],
    ) -> Result<BoundArguments> {
        self.refuse_constraint(id)?;
        let header = self.header_of(id).ok_or(Reported)?;
        let mut deduction = Deduction::new(self, header, Matching::Exact);
        let pattern = self.specialisation_pattern(template, id)?;
        if !self.deduce_list(&pattern, arguments, &mut deduction) {
            return Err(Reported);
        }
        let span = self.c.tokens[header].span();
        let parent = self.specialisation_scope(template, id);
        let bound =
            self.bind_arguments(header, parent, &deduction.arguments, Missing::TakesDefault, span)?;
        // Deduction passes over what depends on the parameters, which can only be compared now.
        let is_same = self.specialised_arguments(template, id, bound.scope)? == arguments;
        if is_same { Ok(bound) } else { Err(Reported) }
    }

    /// Returns the scope around a specialisation, which its qualified name may have changed.
    fn specialisation_scope(&mut self, template: TemplateId, id: DeclarationId) -> ScopeId {
        if self.entities[id].name.is_qualified() && self.entities[id].scope == ScopeId::GLOBAL {
            return self.entities[template].scope;
        }
        self.entities[id].scope
    }

    fn specialisation_pattern(
        &mut self,
        template: TemplateId,
        id: DeclarationId,
    ) -> Result<Rc<[TemplateArgument]>> {
        if let Some(known) = self.caches.specialisations.get(&id) {
            return Ok(known.clone());
        }
        let header = self.header_of(id).ok_or(Reported)?;
        let scope = self.bind_placeholders(header, self.entities[id].scope)?;
        let pattern: Rc<[_]> = self.specialised_arguments(template, id, scope)?.into();
        self.caches.specialisations.insert(id, pattern.clone());
        Ok(pattern)
    }

    /// Parses the arguments after a specialisation's name, and adds the defaults.
    fn specialised_arguments(
        &mut self,
        template: TemplateId,
        id: DeclarationId,
        scope: ScopeId,
    ) -> Result<Vec<TemplateArgument>> {
        let at = self.entities[id].name.arguments.ok_or(Reported)?;
        let given = self.parse_at(at, scope, Self::template_arguments)?;
        if given.iter().any(|it| matches!(it, TemplateArgument::Expansion(_))) {
            return Ok(given);
        }
        let Template { header, scope, .. } = self.entities[template];
        let span = self.c.tokens[at].span();
        let grouped = self.group_arguments(header, &given, span)?;
        let bound = self.bind_arguments(header, scope, &grouped, Missing::TakesDefault, span)?;
        Ok(self.flatten(&bound.arguments))
    }

    /// Returns whether all that fits the specialisation `own` fits `other` too.
    fn is_narrower(
        &mut self,
        template: TemplateId,
        own: DeclarationId,
        other: DeclarationId,
    ) -> bool {
        let compare = |this: &mut Self| {
            let header = this.header_of(other).ok_or(Reported)?;
            let mut deduction = Deduction::new(this, header, Matching::Ordering);
            let pattern = this.specialisation_pattern(template, other)?;
            let arguments = this.specialisation_pattern(template, own)?;
            Ok(this.deduce_list(&pattern, &arguments, &mut deduction))
        };
        self.quietly(compare).unwrap_or(false)
    }
}
