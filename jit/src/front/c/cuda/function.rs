//! Parses the declarations of functions.

use std::rc::Rc;

use super::CudaParser;
use super::attribute::Attributes;
use super::declarator::{FunctionSuffix, Parameter, Position};
use super::entity::{
    ClassId, CppFunctionId, Declaration, DeclarationFlags, DeclarationId, DeclarationKind, Entity,
    FunctionEnd, Progress, ScopeId, Variable,
};
use super::scope::{EVERYWHERE, ScopeKind};
use super::template::Missing;
use super::types::{ListId, TemplateArgument, Type};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;

/// A function whose parameters have their types: one that is no template, or an instance.
#[derive(Clone)]
pub struct CppFunction {
    pub name: SymbolId,
    pub span: SourceSpan,
    /// The declaration, unless the function is an implicit member of its class.
    pub declaration: Option<DeclarationId>,
    /// The scope around the parameters, which binds any template arguments.
    pub scope: ScopeId,
    /// The class that this is a member of.
    pub class: Option<ClassId>,
    pub template_arguments: Option<ListId>,
    /// The result's type, which holds `auto` until the body has been parsed.
    pub result: Type,
    pub suffix: Rc<FunctionSuffix>,
    pub flags: DeclarationFlags,
    pub attributes: Attributes,
    pub end: FunctionEnd,
}

impl CppFunction {
    pub fn parameter_types(&self) -> impl Iterator<Item = Type> {
        self.suffix.params.iter().map(|param| param.ty.unqualified())
    }

    /// Returns the type of `*this`, if the function has one.
    pub fn object_type(&self) -> Option<Type> {
        let class = self.class.filter(|_| !self.flags.is_static)?;
        Some(self.suffix.object.applied_to(class))
    }
}

impl CudaParser<'_> {
    /// Returns whether device code may call what a declaration declares.
    pub(super) fn runs_on_device(&self, id: DeclarationId) -> bool {
        let Declaration { flags, kind, end, declarator, .. } = self.entities[id];
        flags.is_device
            || flags.is_kernel
            || flags.is_constexpr
            || kind == DeclarationKind::Lambda
            || matches!(end, FunctionEnd::Defaulted | FunctionEnd::Deleted)
            || self.is_library(declarator)
            || self.c.cx.options.defaults_to_device && !flags.is_host
    }

    /// Declares a function that is no template.
    pub(super) fn declare_function(&mut self, id: DeclarationId) -> Result<CppFunctionId> {
        self.declare_once(id, self.entities[id].scope, None)
    }

    /// Declares an instance of a function template. Missing arguments take their defaults.
    pub(super) fn instantiate_function(
        &mut self,
        id: DeclarationId,
        given: &[Option<TemplateArgument>],
        span: SourceSpan,
    ) -> Result<CppFunctionId> {
        if let Some(all) = given.iter().copied().collect::<Option<Vec<_>>>()
            && let key = (id, Some(self.types.list_of(&all)))
            && let Some(&Progress::Done(known)) = self.caches.functions.get(&key)
        {
            return Ok(known);
        }
        let header = self.header_of(id).expect("it is a template");
        let parent = self.entities[id].scope;
        let bound = self.bind_arguments(header, parent, given, Missing::TakesDefault, span)?;
        let arguments = self.types.list_of(&bound.arguments);
        self.declare_once(id, bound.scope, Some(arguments))
    }

    fn declare_once(
        &mut self,
        id: DeclarationId,
        scope: ScopeId,
        arguments: Option<ListId>,
    ) -> Result<CppFunctionId> {
        let key = (id, arguments);
        match self.caches.functions.insert(key, Progress::Started) {
            None | Some(Progress::Pending) => {}
            Some(earlier) => {
                self.caches.functions.insert(key, earlier.clone());
                return match earlier {
                    Progress::Done(known) => Ok(known),
                    Progress::Failed => Err(Reported),
                    _ => self.fail(self.peek().span(), "this function's type depends on itself"),
                };
            }
        }
        let result = self.parse_function(id, scope, arguments);
        let progress = self.progress_after(&result);
        self.caches.functions.insert(key, progress);
        result
    }

    /// Parses a function's declaration in `scope`.
    pub(super) fn parse_function(
        &mut self,
        id: DeclarationId,
        scope: ScopeId,
        template_arguments: Option<ListId>,
    ) -> Result<CppFunctionId> {
        let declaration = self.entities[id].clone();
        let Declaration { flags, name, end, .. } = declaration;
        let outer =
            self.enclosing_scopes(scope).find(|&it| self.entities[it].kind != ScopeKind::Template);
        let class = outer.and_then(|outer| self.class_of_scope(outer)).filter(|_| !flags.is_friend);
        let (result, suffix, attributes) =
            self.parse_at(declaration.specifiers.start, scope, |this| {
                if declaration.kind == DeclarationKind::Lambda {
                    return this.lambda_declarator(flags);
                }
                // A result after `->` may use the members.
                this.context.this = class.map(|class| this.unnamed_this(class));
                let (_, declarator) = this.indexed_declarator(&declaration, Position::Parameter)?;
                match (this.types.signature(declarator.ty), declarator.function) {
                    (Some((result, _)), Some(suffix)) => {
                        Ok((result, suffix, declarator.attributes))
                    }
                    _ => Err(this.c.expected("the parameters of a function")),
                }
            })?;
        let function = CppFunction {
            name: name.symbol,
            span: self.c.tokens[name.last].span(),
            declaration: Some(id),
            scope,
            class,
            template_arguments,
            result: if result.class().is_some() { result } else { result.unqualified() },
            suffix: suffix.into(),
            flags,
            attributes,
            end,
        };
        Ok(function.add_to(&mut self.entities))
    }

    fn unnamed_this(&mut self, class: ClassId) -> Variable {
        let ty = self.types.pointer_to(Type::of_class(class));
        self.new_local(SymbolId::NONE, self.peek().span(), ty, false)
    }

    pub(super) fn function_type(&mut self, id: CppFunctionId) -> Type {
        let function = &self.entities[id];
        self.types.function(function.result, &function.suffix.params)
    }

    /// Parses something in which parameters may be named, but have no values.
    pub(super) fn with_parameters_in_scope<T>(
        &mut self,
        suffix: &FunctionSuffix,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.scoped(|this| {
            let variable = |param: &Parameter| {
                this.new_local(
                    param.name.symbol,
                    param.name.span(),
                    param.ty,
                    param.ty.is_reference(),
                )
            };
            let variables = Vec::from_iter(suffix.params.iter().map(variable));
            this.bind_parameters(suffix, &variables);
            read(this)
        })
    }

    /// Binds the names of parameters to their variables.
    pub(super) fn bind_parameters(&mut self, suffix: &FunctionSuffix, variables: &[Variable]) {
        let all = suffix.params.iter().zip(variables);
        for (param, &variable) in all.clone().filter(|(param, _)| !param.is_in_pack) {
            self.bind(param.name.symbol, EVERYWHERE, Entity::Variable(variable));
        }
        for &pack in &suffix.packs {
            let elements = all.clone().filter(|(param, _)| param.name.symbol == pack);
            let elements = elements.map(|(_, &variable)| Entity::Variable(variable)).collect();
            self.bind(pack, EVERYWHERE, Entity::Pack(elements));
        }
    }
}
