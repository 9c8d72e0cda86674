//! Pointers to functions. Devices have none, so each is a number, and a call through one goes to a
//! dispatcher that compares it with those of all functions of that type whose address is taken.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::CudaParser;
use super::call::OverloadSet;
use super::conversion::Style;
use super::entity::{CppFunctionId, Entity};
use super::name::Name;
use super::operand::Operand;
use super::overload::{Call, Candidate};
use super::scope::Wanted;
use super::types::Type;
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprKind, FunctionId, StmtKind};
use crate::front::c::context::{Reported, Result};
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::types::CType;
use crate::ir::{Compare, Inlining};

pub const FUNCTION_POINTER: CType = CType::scalar(CScalar::Ulong);

#[derive(Default)]
pub struct FunctionPointers {
    /// The functions whose address is taken, in order.
    targets: Vec<PointedFunction>,
    by_number: FxHashMap<u64, PointedFunction>,
    /// The dispatcher for each type of function that is called through a pointer.
    dispatchers: Vec<(Type, FunctionId)>,
}

#[derive(Clone, Copy)]
struct PointedFunction {
    number: u64,
    ty: Type,
    id: FunctionId,
    /// The type of the object, if this is the call operator of a lambda without captures.
    closure: Option<Type>,
}

impl CudaParser<'_> {
    /// Returns the functions of a name that need no deduction, each once.
    fn complete_functions(&mut self, set: &OverloadSet) -> Vec<CppFunctionId> {
        let mut all: Vec<CppFunctionId> = Vec::new();
        for &candidate in &set.candidates {
            if let Some(function) = self.quietly(|this| this.complete_function(candidate, set))
                && !all.iter().any(|&other| self.is_redeclaration(other, function))
            {
                all.push(function);
            }
        }
        all
    }

    fn complete_function(
        &mut self,
        candidate: Candidate,
        set: &OverloadSet,
    ) -> Result<CppFunctionId> {
        let Candidate::Declared(id) = candidate else { return Err(Reported) };
        let span = set.name.span();
        match (self.header_of(id), set.explicit_arguments) {
            (None, None) => self.declare_function(id),
            (None, Some(_)) => self.fail_at(set.name, "{} is no template"),
            (Some(header), explicit) => {
                let explicit = explicit.map(|list| self.types.list(list)).unwrap_or_default();
                let given = self.group_arguments(header, &explicit, span)?;
                self.instantiate_function(id, &given, span)
            }
        }
    }

    /// Returns the function that a name stands for without a call, which must be only one.
    pub(super) fn only_function(&mut self, functions: Operand) -> Result<CppFunctionId> {
        let set = self.overload_set(functions).expect("it is the name of functions");
        match (&self.complete_functions(&set)[..], set.candidates.first()) {
            (&[only], _) => Ok(only),
            ([], Some(&first)) => self.complete_function(first, &set),
            ([], None) => self.fail_undeclared(set.name, None),
            _ => self.fail_at(set.name, "{} is overloaded; name the types of its parameters"),
        }
    }

    /// Returns the one among a name's functions whose parameters have these types.
    pub(super) fn function_with_parameters(
        &mut self,
        functions: Operand,
        types: &[Type],
        result: Option<Type>,
    ) -> Result<CppFunctionId> {
        let set = self.overload_set(functions).expect("it is the name of functions");
        let explicit = set.explicit_arguments.map(|list| self.types.list(list)).unwrap_or_default();
        let mut found = Vec::new();
        for &candidate in &set.candidates {
            let Candidate::Declared(id) = candidate else { continue };
            let function = self.quietly(|this| match this.header_of(id) {
                Some(_) => {
                    this.instance_with_parameters(id, &explicit, types, result, set.name.span())
                }
                None => this.complete_function(candidate, &set),
            });
            let function = function
                .filter(|&it| self.entities[it].parameter_types().eq(types.iter().copied()));
            let is_library = self.is_library(self.entities[id].declarator);
            found.extend(function.map(|it| {
                ((!self.runs_on_device(id), self.header_of(id).is_some(), is_library), it)
            }));
        }
        let args = Vec::from_iter(types.iter().map(|&ty| self.unknown_value(ty, set.name.span())));
        let call = Call::new(&args, set.name.span());
        let order = |a: &(_, CppFunctionId), b: &(_, CppFunctionId)| match Ord::cmp(&a.0, &b.0) {
            Ordering::Equal if self.entities[a.1].template_arguments.is_some() => {
                self.compare_templates([a.1, b.1], &call)
            }
            order => order,
        };
        match found.into_iter().min_by(order) {
            Some((_, function)) => Ok(function),
            None => self.fail_at(set.name, "no overload of {} has these parameters"),
        }
    }

    /// Returns the one among a name's functions that a pointer of this type can point to.
    pub(super) fn function_of_type(
        &mut self,
        functions: Operand,
        pointer: Type,
    ) -> Result<CppFunctionId> {
        let span = self.span(functions);
        if let Some((result, params)) =
            self.types.pointee(pointer).and_then(|it| self.types.signature(it))
        {
            let function = self.function_with_parameters(functions, &params, Some(result))?;
            if self.result_of(function, span)? == result {
                return Ok(function);
            }
        }
        self.fail_conversion(functions, pointer)
    }

    pub(super) fn function_pointer(
        &mut self,
        function: CppFunctionId,
        span: SourceSpan,
    ) -> Result<Operand> {
        // `decltype(&T::f)` only asks whether there is such a member.
        if self.entities[function].object_type().is_some() && !self.context.is_unevaluated {
            return self.refuse_member_pointer(span);
        }
        self.pointer_to_function(function, None, span)
    }

    fn pointer_to_function(
        &mut self,
        function: CppFunctionId,
        closure: Option<Type>,
        span: SourceSpan,
    ) -> Result<Operand> {
        self.check_callable(function, span)?;
        self.result_of(function, span)?;
        let ty = self.function_type(function);
        let pointer = self.types.pointer_to(ty);
        if self.context.is_unevaluated {
            return Ok(self.unknown_value(pointer, span));
        }
        let id = self.use_function(function, span)?;
        // The number must be the same whichever kernels are compiled, since memory may hold it.
        let defined = self.definitions.all[&id].defined;
        let is_library = self.entities[defined]
            .declaration
            .is_some_and(|it| self.is_library(self.entities[it].declarator));
        let position = if is_library { 0 } else { self.entities[defined].span.start };
        let number =
            FxBuildHasher.hash_one((position, self.function_name(function), self.type_name(ty)))
                | 1;
        let target = PointedFunction { number, ty, id, closure };
        let pointers = &mut self.function_pointers;
        match pointers.by_number.insert(number, target) {
            None => pointers.targets.push(target),
            Some(earlier) if earlier.id == id => {}
            Some(_) => {
                return self.fail(
                    span,
                    "this function cannot be told from another by its pointer; rename it",
                );
            }
        }
        Ok(self.constant(number.into(), pointer, span))
    }

    /// Returns the call operator of a lambda without captures, if a `to` can point to it.
    pub(super) fn function_of_lambda(&mut self, lambda: Type, to: Type) -> Option<CppFunctionId> {
        let class = lambda
            .class()
            .filter(|&it| self.entities[it].captures.as_ref().is_some_and(|all| all.is_empty()))?;
        self.types.pointee(to).filter(|it| it.is_function())?;
        self.quietly(|this| {
            let token = this.peek();
            let scope = this.open_class(class, token.span())?;
            let entity = this.look_up_in(scope, this.special.call, Wanted::Any)?;
            let functions = this.overloads_of(
                &Name { token, entity, qualifier: Some(scope), arguments: None },
                None,
            );
            this.function_of_type(functions, to)
        })
    }

    pub(super) fn lambda_as_function(&mut self, lambda: Operand, to: Type) -> Option<Operand> {
        let function = self.function_of_lambda(lambda.ty, to)?;
        self.pointer_to_function(function, Some(lambda.ty.unqualified()), self.span(lambda)).ok()
    }

    /// Builds a call through a pointer.
    pub(super) fn call_pointer(
        &mut self,
        callee: Operand,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        let pointer = self.value(callee)?;
        let ty = self.types.pointee(pointer.ty).unwrap_or(pointer.ty);
        let Some((result, params)) = self.types.signature(ty) else {
            return self.fail_with_type(span, "a value of type {} cannot be called", callee.ty);
        };
        if params.len() != args.len() {
            return self.fail(
                span,
                format!("expected {} argument(s), found {}", params.len(), args.len()),
            );
        }
        let mut values = Vec::new();
        for (&arg, &param) in args.iter().zip(&params) {
            let converted = self.convert(arg, param, Style::Copy)?;
            values.push(self.passed_value(converted, param)?);
        }
        if self.context.is_unevaluated {
            return Ok(self.unknown_value(result, span));
        }
        let known = self
            .c
            .program
            .as_constant(pointer.expr)
            .and_then(|it| self.function_pointers.by_number.get(&it).copied());
        let callee = match known {
            Some(target) if target.ty == ty && target.closure.is_none() => {
                self.reach(target.id);
                target.id
            }
            _ => {
                values.insert(0, pointer.expr);
                self.dispatcher(ty, span)
            }
        };
        self.build_call(callee, values, result, span)
    }

    fn dispatcher(&mut self, ty: Type, span: SourceSpan) -> FunctionId {
        if let Some(&(_, known)) =
            self.function_pointers.dispatchers.iter().find(|&&(other, _)| other == ty)
        {
            return known;
        }
        let name = self.c.cx.symbols.intern(self.type_name(ty).as_bytes());
        let id = self.new_tree_function(name, span);
        self.function_pointers.dispatchers.push((ty, id));
        id
    }

    fn targets_of_type(&self, ty: Type) -> Vec<PointedFunction> {
        self.function_pointers.targets.iter().copied().filter(|target| target.ty == ty).collect()
    }

    /// Marks the functions that calls through pointers may reach.
    pub(super) fn reach_function_pointers(&mut self) {
        for (ty, id) in self.function_pointers.dispatchers.clone() {
            for target in self.targets_of_type(ty) {
                self.reach(target.id);
            }
            if let Ok(trap) = self.trap_function(self.c.program[id].span) {
                self.reach(trap);
            }
        }
    }

    /// Returns the function that fails the launch, for a pointer that leads to no function.
    fn trap_function(&mut self, span: SourceSpan) -> Result<FunctionId> {
        let Entity::Functions(all) = self.library_entity("__trap", span)? else {
            return Err(Reported);
        };
        let trap = self.declare_function(all[0])?;
        self.use_function(trap, span)
    }

    pub(super) fn write_dispatchers(&mut self) {
        for (ty, id) in self.function_pointers.dispatchers.clone() {
            // Any error is among the diagnostics.
            _ = self.write_dispatcher(ty, id);
        }
    }

    fn write_dispatcher(&mut self, ty: Type, id: FunctionId) -> Result<()> {
        let span = self.c.program[id].span;
        let (result, params) = self.types.signature(ty).expect("it is a function's type");
        let mut variables = Vec::new();
        let mut c_result = self.c_type(result);
        if !result.is_void() && self.is_passed_by_address(result, span)? {
            variables.push(self.new_local(SymbolId::NONE, span, result, true).id);
            c_result = CType::Void;
        }
        let first = variables.len();
        for param in params {
            let is_indirect = param.is_reference() || self.is_passed_by_address(param, span)?;
            variables.push(self.new_local(SymbolId::NONE, span, param, is_indirect).id);
        }
        let selector = self.new_local(SymbolId::NONE, span, Type::SIZE, false).id;
        let start = self.c.statement_start();
        let mut arms = SmallVec::new();
        for target in self.targets_of_type(ty) {
            let numbers = [
                self.read_variable(selector, span),
                self.c.constant(target.number, FUNCTION_POINTER, span),
            ];
            let test = self.c.compare(Compare::Eq, false, numbers, span);
            let mut values =
                Vec::from_iter(variables.iter().map(|&it| self.read_variable(it, span)));
            if let Some(closure) = target.closure {
                let pointer = self.c_pointer_to(closure);
                values.insert(first, self.c.constant(0, pointer, span));
            }
            let call = self.c.add_expr(ExprKind::Call(target.id, values.into()), c_result, span);
            arms.push((
                test,
                self.c.add_statement(StmtKind::Return(Some(call)), self.c.statement_start()),
            ));
        }
        let trap = self.trap_function(span)?;
        let trap = self.c.add_expr(ExprKind::Call(trap, Box::new([])), CType::Void, span);
        let otherwise = Some(self.c.add_statement(StmtKind::Expr(trap), self.c.statement_start()));
        let body = self.c.add_statement(StmtKind::If { arms, otherwise }, start);
        variables.insert(first, selector);
        let function = &mut self.c.program[id];
        function.params = variables;
        function.body = Some(body);
        function.inlining = Inlining::Always;
        let signature = function.signature;
        self.c.program.types.signatures[signature.0 as usize].result = c_result;
        Ok(())
    }
}
