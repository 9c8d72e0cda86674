//! Scopes and name lookup.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::declarator::Position;
use super::entity::{ClassId, DeclarationId, DeclarationKind, Entity, Progress, ScopeId};
use super::{CudaParser, library};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::Token;
use crate::front::stack::with_stack;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScopeKind {
    Namespace(SymbolId),
    Class(ClassId),
    Enum,
    /// The parameters of a template, bound to arguments.
    Template,
    Block,
}

pub struct Scope {
    pub kind: ScopeKind,
    pub parent: Option<ScopeId>,
    /// The number of scopes around this one.
    pub depth: u32,
    pub names: FxHashMap<SymbolId, SmallVec<[Binding; 1]>>,
    /// The namespaces of `using namespace`, and the inline and unnamed ones. Each has the index of
    /// the token from which on it counts.
    pub nominated: Vec<(ScopeId, usize)>,
    /// The inline and unnamed namespaces, whose members count as this one's own.
    pub inline_namespaces: Vec<ScopeId>,
    /// Whether this is a template's scope, or within one. The next two are inherited likewise.
    pub in_template: bool,
    pub has_packs: bool,
    pub has_placeholders: bool,
}

#[derive(Clone)]
pub struct Binding {
    pub target: Target,
    /// The index of the token that declares the name. Earlier tokens do not see it.
    pub position: usize,
    /// Whether this is the name of a class or an enum, which any other name hides.
    pub is_tag: bool,
}

#[derive(Clone)]
pub enum Target {
    Known(Entity),
    /// A declaration that is parsed on first use.
    Declared(DeclarationId),
}

/// The kinds of name that a lookup accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Any,
    /// What can stand before `::`.
    Scope,
    /// What can follow `struct` or `enum`.
    Tag,
}

/// The position of a name that every token sees.
pub const EVERYWHERE: usize = 0;

impl CudaParser<'_> {
    pub(super) fn new_scope(&mut self, kind: ScopeKind, parent: Option<ScopeId>) -> ScopeId {
        let outer = parent.map(|parent| &self.entities[parent]);
        let scope = Scope {
            kind,
            parent,
            depth: outer.map_or(0, |outer| outer.depth + 1),
            names: FxHashMap::default(),
            nominated: Vec::new(),
            inline_namespaces: Vec::new(),
            in_template: kind == ScopeKind::Template || outer.is_some_and(|it| it.in_template),
            has_packs: outer.is_some_and(|outer| outer.has_packs),
            has_placeholders: outer.is_some_and(|outer| outer.has_placeholders),
        };
        scope.add_to(&mut self.entities)
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.entities[self.context.scope]
    }

    /// Returns a scope and those around it, from the inside out.
    pub(super) fn enclosing_scopes(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self.entities[scope].parent)
    }

    pub(super) fn is_namespace(&self, scope: ScopeId) -> bool {
        matches!(self.entities[scope].kind, ScopeKind::Namespace(_))
    }

    pub(super) fn class_of_scope(&self, scope: ScopeId) -> Option<ClassId> {
        if let ScopeKind::Class(class) = self.entities[scope].kind { Some(class) } else { None }
    }

    pub(super) fn within<T>(&mut self, scope: ScopeId, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context.scope, scope);
        let result = read(self);
        self.context.scope = outer;
        result
    }

    /// Parses in a new block scope.
    pub(super) fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.new_scope(ScopeKind::Block, Some(self.context.scope));
        self.within(scope, read)
    }

    pub(super) fn add_binding(&mut self, scope: ScopeId, name: SymbolId, binding: Binding) {
        if name != SymbolId::NONE {
            self.entities[scope].names.entry(name).or_default().push(binding);
        }
    }

    /// Binds a name in the current scope, for the tokens from `position` on.
    pub(super) fn bind(&mut self, name: SymbolId, position: usize, entity: Entity) {
        let scope = &mut self.entities[self.context.scope];
        scope.has_packs |= matches!(entity, Entity::Pack(_) | Entity::PlaceholderPack(_));
        let binding = Binding { target: Target::Known(entity), position, is_tag: false };
        self.add_binding(self.context.scope, name, binding);
    }

    /// Binds a name in a block, or reports that the block has declared it already.
    pub(super) fn declare_local(&mut self, name: Token, entity: Entity) -> Result<()> {
        let earlier = self.scope().names.get(&name.symbol).into_iter().flatten();
        let is_repeated = earlier.filter(|earlier| !earlier.is_tag).any(|earlier| {
            !matches!((&earlier.target, &entity),
                (Target::Known(Entity::Type(a)), Entity::Type(b)) if a == b)
        });
        if is_repeated {
            return self.fail_at(name, "{} is already declared in this scope");
        }
        self.bind(name.symbol, self.c.at - 1, entity);
        Ok(())
    }

    pub(super) fn is_library(&self, at: usize) -> bool {
        at >= self.library_start
    }

    /// Returns whether the current token sees what `scope` declared at `position`.
    pub(super) fn sees(&self, scope: ScopeId, position: usize) -> bool {
        let at = self.c.at;
        match self.entities[scope].kind {
            _ if position == EVERYWHERE => true,
            ScopeKind::Namespace(_) => {
                self.is_library(position) || position <= at && !self.is_library(at)
            }
            // Only a class's own declarations miss its later members, and their bodies do not.
            ScopeKind::Class(class) => {
                position <= at
                    || self.context.body.is_some()
                    || self.context.this.is_some()
                    || !self.entities[class].members.contains(&at)
                    || !self.enclosing_scopes(self.context.scope).any(|outer| outer == scope)
            }
            ScopeKind::Enum => true,
            ScopeKind::Template | ScopeKind::Block => position <= at,
        }
    }

    /// Looks up an unqualified name.
    pub(super) fn look_up(&mut self, name: SymbolId, wanted: Wanted) -> Result<Option<Entity>> {
        let mut nominated = Vec::new();
        let mut next = Some(self.context.scope);
        while let Some(scope) = next {
            next = self.entities[scope].parent;
            let found = match self.entities[scope].kind {
                ScopeKind::Namespace(_) => {
                    self.load_library(name)?;
                    self.add_nominated(scope, &mut nominated);
                    // A nominated namespace's names count from the scope around both on.
                    let is_inside =
                        |&inner: &ScopeId| self.enclosing_scopes(inner).any(|it| it == scope);
                    let mut scopes: SmallVec<[ScopeId; 4]> = smallvec![scope];
                    scopes.extend(nominated.iter().copied().filter(is_inside));
                    self.look_up_among(&scopes, name, wanted)?
                }
                ScopeKind::Class(class) => self.search_class(class, name, wanted, false)?,
                _ => {
                    self.add_nominated(scope, &mut nominated);
                    self.look_up_among(&[scope], name, wanted)?
                }
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Adds the namespaces that `scope` nominates, and those that they do.
    fn add_nominated(&self, scope: ScopeId, found: &mut Vec<ScopeId>) {
        for &(namespace, position) in &self.entities[scope].nominated {
            if self.sees(scope, position) && !found.contains(&namespace) {
                found.push(namespace);
                with_stack(|| self.add_nominated(namespace, found));
            }
        }
    }

    /// Returns a namespace, and the inline ones within it at any depth.
    pub(super) fn with_inline_namespaces(&self, scope: ScopeId) -> SmallVec<[ScopeId; 4]> {
        let mut all: SmallVec<[ScopeId; 4]> = smallvec![scope];
        let mut next = 0;
        while let Some(&outer) = all.get(next) {
            all.extend_from_slice(&self.entities[outer].inline_namespaces);
            next += 1;
        }
        all
    }

    /// Returns the functions of this name that a namespace's `using` declarations bring in.
    pub(super) fn functions_used_in(
        &mut self,
        scope: ScopeId,
        name: SymbolId,
    ) -> Vec<DeclarationId> {
        let mut functions = Vec::new();
        for binding in self.entities[scope].names.get(&name).cloned().unwrap_or_default() {
            if let Target::Declared(id) = binding.target
                && self.entities[id].kind == DeclarationKind::Using
                && let Some(Entity::Functions(more)) = self.quietly(|this| this.meaning(id))
            {
                functions.extend_from_slice(&more);
            }
        }
        functions
    }

    /// Looks up a name after `::`.
    pub(super) fn look_up_in(
        &mut self,
        scope: ScopeId,
        name: SymbolId,
        wanted: Wanted,
    ) -> Result<Option<Entity>> {
        if let Some(class) = self.class_of_scope(scope) {
            return self.search_class(class, name, wanted, true);
        }
        self.load_library(name)?;
        let own = self.look_up_among(&self.with_inline_namespaces(scope), name, wanted)?;
        if own.is_some() {
            return Ok(own);
        }
        let mut nominated = Vec::new();
        self.add_nominated(scope, &mut nominated);
        self.look_up_among(&nominated, name, wanted)
    }

    /// Looks up a name in a class and its bases. An unqualified name is not looked up in a base
    /// that depends on a template's parameter.
    fn search_class(
        &mut self,
        class: ClassId,
        name: SymbolId,
        wanted: Wanted,
        is_qualified: bool,
    ) -> Result<Option<Entity>> {
        self.spend(1)?;
        let scope = self.open_class(class, self.peek().span())?;
        if let Some(own) = self.look_up_among(&[scope], name, wanted)? {
            return Ok(Some(own));
        }
        for index in 0..self.entities[class].bases.len() {
            let base = self.entities[class].bases[index];
            if base.is_dependent && !is_qualified {
                continue;
            }
            if let Some(found) = with_stack(|| self.search_class(base.class, name, wanted, true))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Returns what a name means in these scopes together.
    fn look_up_among(
        &mut self,
        scopes: &[ScopeId],
        name: SymbolId,
        wanted: Wanted,
    ) -> Result<Option<Entity>> {
        let mut visible = SmallVec::<[Binding; 2]>::new();
        for &scope in scopes {
            let all = self.entities[scope].names.get(&name).into_iter().flatten();
            visible.extend(all.filter(|binding| self.sees(scope, binding.position)).cloned());
        }
        let mut functions = Vec::new();
        let mut best = None;
        let mut has_own_function = false;
        for mut binding in visible {
            if let Target::Declared(id) = binding.target
                && self.entities[id].kind == DeclarationKind::Using
            {
                // A program may bring in the host's names, which are not declared here.
                let Some(entity) = self.quietly(|this| this.meaning(id)) else { continue };
                binding.target = Target::Known(entity);
            }
            let is_own = !self.is_library(binding.position);
            let count = functions.len();
            match &binding.target {
                _ if !self.accepts(wanted, &binding) => {}
                Target::Known(Entity::Functions(more)) => functions.extend_from_slice(more),
                &Target::Declared(id) if self.is_function_declaration(id) => functions.push(id),
                _ => {
                    let rank = (is_own, !binding.is_tag);
                    if best.as_ref().is_none_or(|(best, _)| rank >= *best) {
                        best = Some((rank, binding.target));
                    }
                }
            }
            has_own_function |= is_own && functions.len() > count;
        }
        // The program's names hide the library's, and any name hides that of a class.
        match best {
            Some((rank, target)) if functions.is_empty() || rank > (has_own_function, true) => {
                self.spend(1)?;
                match target {
                    Target::Known(entity) => Ok(Some(entity)),
                    Target::Declared(id) => self.meaning(id).map(Some),
                }
            }
            _ if functions.is_empty() => Ok(None),
            _ => Ok(Some(Entity::Functions(functions.into()))),
        }
    }

    fn is_function_declaration(&self, id: DeclarationId) -> bool {
        matches!(self.entities[id].kind, DeclarationKind::Function | DeclarationKind::Lambda)
    }

    fn accepts(&self, wanted: Wanted, binding: &Binding) -> bool {
        use DeclarationKind::*;
        match (wanted, &binding.target) {
            (Wanted::Any, _) => true,
            (Wanted::Tag, _) => binding.is_tag,
            (Wanted::Scope, &Target::Declared(id)) => {
                matches!(self.entities[id].kind, Typedef | Alias | Enum)
            }
            (Wanted::Scope, Target::Known(entity)) => matches!(
                entity,
                Entity::Namespace(_)
                    | Entity::Type(_)
                    | Entity::Template(_)
                    | Entity::Pack(_)
                    | Entity::PlaceholderPack(_)
            ),
        }
    }

    /// Returns the functions of this name that a scope itself declares, wherever it does.
    pub(super) fn functions_in(&self, scope: ScopeId, name: SymbolId) -> Vec<DeclarationId> {
        let bindings = self.entities[scope].names.get(&name).into_iter().flatten();
        let function = |binding: &Binding| match binding.target {
            Target::Declared(id) if self.is_function_declaration(id) => Some(id),
            _ => None,
        };
        bindings.filter_map(function).collect()
    }

    /// Returns the meaning of a name in the blocks and the templates around the current token,
    /// with the kind of its scope. It parses nothing.
    pub(super) fn local_meaning(&self, name: SymbolId) -> Option<(&Entity, ScopeKind)> {
        self.enclosing_scopes(self.context.scope).find_map(|scope| {
            let bindings = self.entities[scope].names.get(&name)?;
            let binding = bindings.iter().rfind(|binding| self.sees(scope, binding.position))?;
            Some(match &binding.target {
                Target::Known(entity) => Some((entity, self.entities[scope].kind)),
                Target::Declared(_) => None,
            })
        })?
    }

    /// Parses a declaration that is no function, unless that has been done.
    pub(super) fn meaning(&mut self, id: DeclarationId) -> Result<Entity> {
        let name = self.entities[id].name;
        let use_span = self.peek().span();
        match &self.entities[id].meaning {
            Progress::Done(entity) => return Ok(entity.clone()),
            Progress::Failed => return Err(Reported),
            Progress::Started => {
                let message = format!("`{}` depends on itself", self.name_text(name.symbol));
                return self.fail(use_span, message);
            }
            Progress::Pending => self.entities[id].meaning = Progress::Started,
        }
        let scope = self.entities[id].scope;
        let result = self.parse_declaration(id, scope);
        self.entities[id].meaning = self.progress_after(&result);
        if result.is_err() {
            self.note_path(use_span, |this| {
                format!("`{}` is used here", this.qualified_name(scope, name.symbol))
            });
        }
        result
    }

    /// Parses a declaration that is no function. `scope` has the arguments if it is a template.
    pub(super) fn parse_declaration(
        &mut self,
        id: DeclarationId,
        scope: ScopeId,
    ) -> Result<Entity> {
        let declaration = self.entities[id].clone();
        if declaration.kind == DeclarationKind::Variable {
            return self.variable_outside_functions(id, scope);
        }
        self.parse_at(declaration.specifiers.start, scope, |this| match declaration.kind {
            DeclarationKind::Alias => this.type_id().map(Entity::Type),
            DeclarationKind::Using => this.used_name(),
            DeclarationKind::Enum => this.enum_specifier().map(Entity::Type),
            DeclarationKind::Enumerator => this.enumerator(declaration.name.symbol),
            _ => {
                let (_, declarator) = this.indexed_declarator(&declaration, Position::Parameter)?;
                this.typedef_type(&declarator).map(Entity::Type)
            }
        })
    }

    /// Indexes the parts of the library that declare a name, on its first use.
    pub(super) fn load_library(&mut self, name: SymbolId) -> Result<()> {
        if !self.index.library_names.insert(name) {
            return Ok(());
        }
        let sections: SmallVec<[_; 4]> = library::sections(self.text(name)).collect();
        for section in sections {
            if self.index.library_sections.insert(section.id) {
                let tokens = self.append_text(&format!("<cuda>/{}", section.file), section.text)?;
                self.parse_at(tokens.start, ScopeId::GLOBAL, |this| {
                    this.index_declarations(tokens.end)
                })?;
            }
        }
        Ok(())
    }

    /// Looks up one of the library's names in the global namespace.
    pub(super) fn library_entity(&mut self, name: &str, span: SourceSpan) -> Result<Entity> {
        let symbol = self.c.cx.symbols.intern(name.as_bytes());
        self.load_library(symbol)?;
        let at = self.c.tokens.len() - 1;
        match self.parse_at(at, ScopeId::GLOBAL, |this| this.look_up(symbol, Wanted::Any))? {
            Some(entity) => Ok(entity),
            None => self.fail(span, format!("the library lacks `{name}`")),
        }
    }
}
