//! Finds the kernels, and gives them the parameters that a host passes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::CudaParser;
use super::body::Body;
use super::declarator::Parameter;
use super::entity::{CppFunctionId, Declaration, DeclarationId, Entity, ScopeId, Variable};
use super::function::CppFunction;
use crate::builtins::CScalar;
use crate::front::c::ast::{StmtId, StmtKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::TokenKind;
use crate::front::c::types::{CType, ParameterDecl, QualifiedType};
use crate::ir::Space;

/// The name of an instance that the build options ask for, and the index of its first token.
pub struct InstanceName {
    text: String,
    start: usize,
}

impl CudaParser<'_> {
    pub(super) fn append_instance_names(&mut self) -> Result<Vec<InstanceName>> {
        let names = self.c.cx.options.instances.clone();
        let append = |text: String| {
            let start = self.append_text("<kernel name>", &text)?.start;
            Ok(InstanceName { text, start })
        };
        names.into_iter().map(append).collect()
    }

    /// Adds the kernels that are no templates, the explicit instances, and those asked for.
    pub(super) fn add_kernels(&mut self, instances: &[InstanceName]) {
        // An error in one kernel does not hide those in others.
        for instance in instances {
            _ = self.add_instance(instance);
        }
        let mut kernels = Vec::new();
        for id in std::mem::take(&mut self.index.kernels) {
            let Ok(function) = self.declared_kernel(id) else { continue };
            // Another file may define a kernel that this one only launches.
            if let Some(defined) = self.find_definition(function) {
                kernels.push((function, defined, self.function_name(function)));
            }
        }
        let mut definitions = FxHashMap::<&str, FxHashSet<CppFunctionId>>::default();
        for (_, defined, name) in &kernels {
            definitions.entry(name).or_default().insert(*defined);
        }
        for (function, _, name) in &kernels {
            let is_overloaded = definitions[name.as_str()].len() > 1;
            let name =
                if is_overloaded { self.name_with_parameters(*function) } else { name.clone() };
            _ = self.add_kernel(*function, &name, self.entities[*function].span);
        }
    }

    fn name_with_parameters(&self, function: CppFunctionId) -> String {
        let types =
            Vec::from_iter(self.entities[function].parameter_types().map(|ty| self.type_name(ty)));
        format!("{}({})", self.function_name(function), types.join(", "))
    }

    /// Declares a kernel. For an explicit instance or specialisation, it finds the template's.
    fn declared_kernel(&mut self, id: DeclarationId) -> Result<CppFunctionId> {
        let Declaration { name, scope, .. } = self.entities[id];
        let own = self.declare_function(id)?;
        if self.functions_in(scope, name.symbol).contains(&id) {
            return Ok(own);
        }
        let token = self.c.tokens[name.last];
        let explicit = self.explicit_arguments(id, scope)?;
        let types = Vec::from_iter(self.entities[own].parameter_types());
        let owner = self.parse_at(name.start, scope, |this| this.qualifier_of(name))?;
        let mut templates = self.functions_in(owner.unwrap_or(scope), name.symbol);
        templates.retain(|&template| self.header_of(template).is_some());
        let instance = templates.into_iter().find_map(|template| {
            self.quietly(|this| {
                this.instance_with_parameters(template, &explicit, &types, None, token.span())
            })
        });
        match instance {
            Some(instance) => Ok(instance),
            None => self.fail_at(token, "no template {} has an instance with these parameters"),
        }
    }

    fn add_instance(&mut self, InstanceName { text, start }: &InstanceName) -> Result<()> {
        let span = self.c.tokens[*start].span();
        let function = self.parse_at(*start, ScopeId::GLOBAL, |this| {
            // NVRTC's names of instances may take their address.
            this.eat(TokenKind::Amp);
            let name = this.name()?;
            let Entity::Functions(_) = this.declared(&name)? else {
                return this.fail_at(name.token, "{} is not a kernel");
            };
            let functions = this.overloads_of(&name, None);
            let function = if this.is(TokenKind::OpenParen) {
                let params = this.parameters()?.params;
                let types = Vec::from_iter(params.iter().map(|param| param.ty.unqualified()));
                this.function_with_parameters(functions, &types, None)?
            } else {
                this.only_function(functions)?
            };
            if !this.is(TokenKind::End) {
                return Err(this.c.expected("the end of the kernel's name"));
            }
            Ok(function)
        })?;
        if !self.entities[function].flags.is_kernel {
            return self.fail(span, format!("`{text}` is not `__global__`, so it is no kernel"));
        }
        self.add_kernel(function, text, span)
    }

    fn add_kernel(&mut self, function: CppFunctionId, name: &str, span: SourceSpan) -> Result<()> {
        let id = self.use_function(function, span)?;
        if !self.c.program[id].is_kernel {
            self.c.program[id].is_kernel = true;
            self.c.program[id].name = self.c.cx.symbols.intern(name.as_bytes());
        }
        self.reach(id);
        Ok(())
    }

    /// Declares a kernel's parameters, and returns the variables that its body sees.
    pub(super) fn kernel_parameters(
        &mut self,
        params: &[Parameter],
        into: &mut Vec<StmtId>,
    ) -> Result<Vec<Variable>> {
        let Body { id, declared, .. } = *self.body();
        let CppFunction { result, span, .. } = self.entities[declared];
        if !result.is_void() && !self.types.is_dependent(result) {
            return self.fail(span, "a kernel must return `void`");
        }
        let signature = self.c.program[id].signature;
        let mut variables = Vec::new();
        for param in params {
            let passed = self.passed_parameter(param)?;
            let variable =
                self.new_local(passed.name, passed.span, param.ty, param.ty.is_reference());
            let mut given = variable.id;
            if passed.ty.ty != self.c.program[variable.id].ty.ty {
                let start = self.c.statement_start();
                given = self.c.new_variable(passed.name, passed.span, passed.ty);
                let value = self.read_variable(given, passed.span);
                let value = self.c.convert(value, self.c.program[variable.id].ty.ty);
                self.set_initializer(variable.id, value);
                into.push(self.c.add_statement(StmtKind::Declare(variable.id), start));
            }
            self.c.program[id].params.push(given);
            self.c.program.types.signatures[signature.0 as usize].params.push(passed);
            variables.push(variable);
        }
        Ok(variables)
    }

    /// Returns a parameter as the host passes it: a pointer is global, and a `bool` is a byte.
    fn passed_parameter(&mut self, param: &Parameter) -> Result<ParameterDecl> {
        let span = param.name.span();
        self.size_of(param.ty, span)?;
        let referred = param.ty.is_reference().then(|| self.types.referred(param.ty));
        let (ty, named) = match self.types.pointee(param.ty).or(referred) {
            Some(pointee) if !pointee.is_function() => {
                // The host checks the size of the elements, if their class is defined.
                self.quietly(|this| this.size_of(pointee, span));
                let target = QualifiedType {
                    is_const: pointee.is_const,
                    ..self.c_object_type(pointee, Space::Global)
                };
                (self.c.program.types.pointer_to(target), pointee)
            }
            _ => match self.c_type(param.ty) {
                CType::BOOL => (CType::scalar(CScalar::Uchar), param.ty),
                ty => (ty, param.ty),
            },
        };
        let spelling = self.c.cx.symbols.intern(self.type_name(named.unqualified()).as_bytes());
        Ok(ParameterDecl {
            name: param.name.symbol,
            span,
            ty: QualifiedType::from(ty).in_space(Space::Private),
            spelling: Some([SymbolId::NONE, spelling]),
            is_restrict: param.is_restrict,
        })
    }
}
