//! Finds the definition of each function that is used, and gives it a function of the tree.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::CudaParser;
use super::entity::{
    CppFunctionId, Declaration, DeclarationId, DeclarationKind, FunctionEnd, Progress, ScopeId,
};
use super::function::CppFunction;
use super::replay::MAX_TEMPLATE_DEPTH;
use super::scope::ScopeKind;
use super::types::{ListId, TemplateArgument};
use crate::front::c::ast::{FunctionId, Linkage};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::types::CType;

/// A function that has been used.
pub struct Definition {
    /// The declaration that the use found.
    pub declared: CppFunctionId,
    /// The declaration that has the body.
    pub defined: CppFunctionId,
    pub body: Progress<()>,
    is_reached: bool,
    /// The first use, and the function that it is in.
    first_use: (SourceSpan, Option<FunctionId>),
    /// How many instances of templates lead from a kernel to this function.
    depth: u32,
}

#[derive(Default)]
pub struct Definitions {
    pub all: FxHashMap<FunctionId, Definition>,
    /// The tree's function for each declaration that was used, and for each that has a body.
    ids: FxHashMap<CppFunctionId, FunctionId>,
    /// The detached definitions that have been parsed, by their class or namespace.
    detached: FxHashMap<(DeclarationId, ScopeId, Option<ListId>), CppFunctionId>,
    /// The functions that run-time code calls, and whose bodies may still have to be parsed.
    pending: VecDeque<FunctionId>,
}

impl CudaParser<'_> {
    /// Returns the tree's function for a use of `declared`.
    pub(super) fn use_function(
        &mut self,
        declared: CppFunctionId,
        span: SourceSpan,
    ) -> Result<FunctionId> {
        let id = match self.definitions.ids.get(&declared) {
            Some(&known) => known,
            None => self.add_definition(declared, span)?,
        };
        // Outside a body, only constant evaluation can call the function, and that asks for it.
        if self.context.body.is_some() && !self.context.is_unevaluated {
            self.reach(id);
        }
        Ok(id)
    }

    pub(super) fn reach(&mut self, id: FunctionId) {
        let definition = self.definitions.all.get_mut(&id).expect("the function has been used");
        if !std::mem::replace(&mut definition.is_reached, true) {
            self.definitions.pending.push_back(id);
        }
    }

    fn add_definition(&mut self, declared: CppFunctionId, span: SourceSpan) -> Result<FunctionId> {
        let Some(defined) = self.find_definition(declared) else {
            let name = self.function_name(declared);
            let help = "Petrary links no files of CUDA C; include the definition";
            self.c.cx.error_with_help(
                span,
                format!("`{name}` is declared, but never defined"),
                help,
            );
            return Err(self.c.cx.note(self.entities[declared].span, "it is declared here"));
        };
        self.check_same_result(declared, defined)?;
        let id = match self.definitions.ids.get(&defined) {
            Some(&known) => known,
            None => {
                let caller = self.context.body.as_ref().map(|body| body.id);
                let outer = caller.and_then(|caller| self.definitions.all.get(&caller));
                let levels = u32::from(self.entities[self.entities[defined].scope].in_template);
                let depth = outer.map_or(0, |outer| outer.depth) + levels;
                if depth > MAX_TEMPLATE_DEPTH {
                    return Err(self.too_many_instances(span));
                }
                let name = self.c.cx.symbols.intern(self.function_name(declared).as_bytes());
                let id = self.new_tree_function(name, self.entities[defined].span);
                let first_use = (span, caller);
                let body = Progress::Pending;
                let definition =
                    Definition { declared, defined, body, is_reached: false, first_use, depth };
                self.definitions.all.insert(id, definition);
                id
            }
        };
        self.definitions.ids.extend([(declared, id), (defined, id)]);
        Ok(id)
    }

    fn check_same_result(&mut self, declared: CppFunctionId, defined: CppFunctionId) -> Result<()> {
        let [promised, given] = [declared, defined].map(|id| self.entities[id].result);
        if self.types.is_dependent(promised) || promised.unqualified() == given.unqualified() {
            return Ok(());
        }
        let name = self.function_name(declared);
        let message = format!("`{name}` is defined with another result than it was declared with");
        self.c.cx.error(self.entities[defined].span, message);
        Err(self.c.cx.note(self.entities[declared].span, "it is declared here"))
    }

    /// Adds a function without parameters or a result to the tree.
    pub(super) fn new_tree_function(&mut self, name: SymbolId, span: SourceSpan) -> FunctionId {
        let signature = self.c.signature(CType::Void, Vec::new());
        let id = self.c.new_function(name, span, signature);
        self.c.program[id].linkage = Linkage::Internal;
        id
    }

    /// Returns the declaration of the same function that has a body, or that is `= default`.
    pub(super) fn find_definition(&mut self, id: CppFunctionId) -> Option<CppFunctionId> {
        let CppFunction { name, end, declaration, .. } = self.entities[id];
        let Some(declaration) = declaration else { return Some(id) };
        let mut detached = self.index.detached.get(&name).cloned().unwrap_or_default();
        // An explicit specialisation replaces the template's definition.
        detached.sort_by_key(|&other| !self.is_explicit_specialisation(other));
        for other in detached {
            if let Some(found) = self.quietly(|this| this.match_detached(id, declaration, other)) {
                return Some(found);
            }
        }
        if end != FunctionEnd::Prototype {
            return Some(id);
        }
        // The program's definition comes before the library's.
        self.functions_in(self.entities[declaration].scope, name).into_iter().find_map(|other| {
            let has_body = self.entities[other].end != FunctionEnd::Prototype;
            has_body
                .then(|| self.quietly(|this| this.match_redeclaration(id, declaration, other)))?
        })
    }

    pub(super) fn is_explicit_specialisation(&self, id: DeclarationId) -> bool {
        self.entities[id].headers.iter().any(|&header| self.is_empty_header(header))
    }

    /// Returns the function that `other`, in the same scope, declares if it is the same as `id`.
    fn match_redeclaration(
        &mut self,
        id: CppFunctionId,
        declaration: DeclarationId,
        other: DeclarationId,
    ) -> Result<CppFunctionId> {
        let CppFunction { span, template_arguments, .. } = self.entities[id];
        let found = match (template_arguments, self.header_of(other)) {
            (None, None) => self.declare_function(other)?,
            (Some(arguments), Some(_)) => {
                self.require_same_template(declaration, other, self.entities[other].scope)?;
                let given = Vec::from_iter(self.types.list(arguments).iter().copied().map(Some));
                self.instantiate_function(other, &given, span)?
            }
            _ => return Err(Reported),
        };
        if self.have_same_parameters(id, found) { Ok(found) } else { Err(Reported) }
    }

    pub(super) fn have_same_parameters(&self, a: CppFunctionId, b: CppFunctionId) -> bool {
        let [a, b] = [a, b].map(|id| &self.entities[id]);
        a.parameter_types().eq(b.parameter_types())
            && a.suffix.object == b.suffix.object
            && (a.name != self.special.conversion || a.result == b.result)
    }

    /// Fails unless two declarations are of the same template. `parent` is the scope around `other`.
    pub(super) fn require_same_template(
        &mut self,
        own: DeclarationId,
        other: DeclarationId,
        parent: ScopeId,
    ) -> Result<()> {
        let (own_header, other_header) =
            self.header_of(own).zip(self.header_of(other)).ok_or(Reported)?;
        let span = self.c.tokens[other_header].span();
        let own_patterns = self.parameter_patterns(own, self.entities[own].scope, &[], span)?;
        let other_patterns = self.parameter_patterns(other, parent, &[], span)?;
        let is_same = self.template_parameters(own_header).len()
            == self.template_parameters(other_header).len()
            && self.fits_patterns(&own_patterns, &other_patterns, other_header)
            && self.fits_patterns(&other_patterns, &own_patterns, own_header);
        if is_same { Ok(()) } else { Err(Reported) }
    }

    /// Returns the function that the detached `other` defines, if it is the same as `id`.
    fn match_detached(
        &mut self,
        id: CppFunctionId,
        declaration: DeclarationId,
        other: DeclarationId,
    ) -> Result<CppFunctionId> {
        let CppFunction { span, template_arguments, .. } = self.entities[id];
        let owner = self.entities[declaration].scope;
        let key = (other, owner, template_arguments);
        let mut headers = self.entities[other].headers.to_vec();
        if self.entities[other].kind != DeclarationKind::Function {
            return Err(Reported);
        }
        let own_header = match template_arguments {
            Some(_) => Some(headers.pop().ok_or(Reported)?),
            None => None,
        };
        let mut scope = self.detached_scope(other, &headers, owner)?;
        if let Some((header, arguments)) = own_header.zip(template_arguments)
            && !self.is_empty_header(header)
        {
            self.require_same_template(declaration, other, scope)?;
            scope = self.bind_again(header, scope, &self.types.list(arguments))?;
        }
        let found = match self.definitions.detached.get(&key) {
            Some(&known) => known,
            None => self.parse_function(other, scope, template_arguments)?,
        };
        self.definitions.detached.insert(key, found);
        if !self.have_same_parameters(id, found) {
            return Err(Reported);
        }
        if own_header.is_some_and(|header| self.is_empty_header(header)) {
            let explicit = self.explicit_arguments(other, scope)?;
            let types = Vec::from_iter(self.entities[found].parameter_types());
            let result = Some(self.entities[found].result);
            if self.instance_with_parameters(declaration, &explicit, &types, result, span)? != id {
                return Err(Reported);
            }
        }
        Ok(found)
    }

    /// Parses the template arguments after the name in an explicit specialisation or instance.
    pub(super) fn explicit_arguments(
        &mut self,
        id: DeclarationId,
        scope: ScopeId,
    ) -> Result<Vec<TemplateArgument>> {
        match self.entities[id].name.arguments {
            Some(at) => self.parse_at(at, scope, Self::template_arguments),
            None => Ok(Vec::new()),
        }
    }

    /// Returns the scope in which to parse a detached definition as a member of `owner`, or fails
    /// if it is a member of something else. `headers` are those of the classes around it.
    pub(super) fn detached_scope(
        &mut self,
        id: DeclarationId,
        headers: &[usize],
        owner: ScopeId,
    ) -> Result<ScopeId> {
        let Declaration { name, scope, .. } = self.entities[id];
        let classes = self.enclosing_scopes(owner).filter_map(|scope| self.class_of_scope(scope));
        let mut arguments =
            Vec::from_iter(classes.map(|class| self.entities[class].definition_arguments.clone()));
        arguments.retain(|arguments| !arguments.is_empty());
        // The name is looked up where the definition stands, and the rest within its owner.
        let mut outside = scope;
        let mut inside = owner;
        for &header in headers {
            let arguments = arguments.pop();
            if !self.is_empty_header(header) {
                let arguments = arguments.ok_or(Reported)?;
                outside = self.bind_again(header, outside, &arguments)?;
                inside = self.bind_again(header, inside, &arguments)?;
            }
        }
        let qualifier = self.parse_at(name.start, outside, |this| this.qualifier_of(name))?;
        let owners = self.with_inline_namespaces(qualifier.unwrap_or(scope));
        let is_owner = owners[0] == owner
            || owners.contains(&owner)
                && self.entities[owner].kind != ScopeKind::Namespace(SymbolId::NONE);
        if is_owner { Ok(inside) } else { Err(Reported) }
    }

    /// Parses a function's body, unless that has been done or is being done.
    pub(super) fn define(&mut self, id: FunctionId) -> Result<()> {
        let Some(definition) = self.definitions.all.get_mut(&id) else { return Ok(()) };
        match definition.body {
            Progress::Pending => definition.body = Progress::Started,
            Progress::Failed => return Err(Reported),
            Progress::Started | Progress::Done(()) => return Ok(()),
        }
        // An error in a body is an error even while an overload is only being tried.
        let was_muted = std::mem::take(&mut self.c.cx.is_muted);
        let result = self.function_body(id);
        let progress = self.progress_after(&result);
        self.definitions.all.get_mut(&id).expect("it was there").body = progress;
        if result.is_err() {
            self.note_callers(id);
        }
        self.c.cx.is_muted = was_muted;
        result
    }

    /// Says how a kernel reaches the function that has an error.
    #[cold]
    fn note_callers(&mut self, mut id: FunctionId) {
        while let Some(definition) = self.definitions.all.get(&id) {
            let Definition { declared, first_use: (span, caller), .. } = *definition;
            let is_instance = self.entities[self.entities[declared].scope].in_template;
            let verb = if is_instance { "instantiated" } else { "called" };
            if is_instance || caller.is_some() {
                self.note_path(span, |this| {
                    format!("in `{}`, {verb} here", this.function_name(declared))
                });
            }
            let Some(caller) = caller else { return };
            id = caller;
        }
    }

    /// Parses the bodies of all functions that the kernels reach.
    pub(super) fn define_reached_functions(&mut self) {
        loop {
            while let Some(id) = self.definitions.pending.pop_front() {
                // An error in one function does not hide those in others.
                _ = self.define(id);
            }
            self.reach_function_pointers();
            if self.definitions.pending.is_empty() {
                break;
            }
        }
        if !self.c.cx.has_errors() {
            self.write_dispatchers();
        }
    }
}
