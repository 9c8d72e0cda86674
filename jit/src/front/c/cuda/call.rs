//! Parses and builds calls.

use super::CudaParser;
use super::conversion::Style;
use super::declarator::Parameter;
use super::entity::{CppFunctionId, Entity, FunctionEnd};
use super::function::CppFunction;
use super::name::Name;
use super::operand::{Category, Operand};
use super::overload::{Call, Candidate, Choice};
use super::types::{ListId, Type, TypeKind};
use crate::front::c::ast::{Expr, ExprId, ExprKind, FunctionId};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::types::CType;

/// The functions that a name stands for, before a call chooses among them.
#[derive(Clone)]
pub struct OverloadSet {
    pub name: Token,
    pub candidates: Vec<Candidate>,
    pub explicit_arguments: Option<ListId>,
    /// The object before the `.` of a member's name.
    pub object: Option<Operand>,
    /// Whether the arguments' namespaces may have more functions of the name.
    pub is_unqualified: bool,
}

impl CudaParser<'_> {
    /// Returns an operand for the functions that a name has found, which may be none.
    pub(super) fn overloads_of(&mut self, name: &Name, object: Option<Operand>) -> Operand {
        let declared = match &name.entity {
            Some(Entity::Functions(all)) => &all[..],
            _ => &[],
        };
        let is_member =
            declared.iter().any(|&id| self.class_of_scope(self.entities[id].scope).is_some());
        let mut candidates = Vec::from_iter(declared.iter().copied().map(Candidate::Declared));
        if let Some(class) = name.qualifier.and_then(|scope| self.class_of_scope(scope))
            && name.token.symbol == self.special.assign
        {
            candidates = self.quietly(|this| this.assignment_operators(class)).unwrap_or_default();
        }
        self.overload_sets.push(OverloadSet {
            name: name.token,
            candidates,
            explicit_arguments: name.arguments,
            object,
            is_unqualified: name.qualifier.is_none() && !is_member,
        });
        let ty = TypeKind::Overloads(self.overload_sets.len() as u32 - 1);
        Operand { ty: ty.into(), ..self.nothing(name.token.span()) }
    }

    pub(super) fn overload_set(&self, operand: Operand) -> Option<OverloadSet> {
        let TypeKind::Overloads(index) = operand.ty.kind else { return None };
        Some(self.overload_sets[index as usize].clone())
    }

    /// Parses a list of arguments in parentheses.
    pub(super) fn arguments(&mut self) -> Result<Vec<Operand>> {
        self.parenthesized(|this| {
            let mut args = Vec::new();
            if this.is(TokenKind::CloseParen) {
                return Ok(args);
            }
            loop {
                this.item_or_expansion(&mut args, Self::initializer_clause)?;
                if !this.eat(TokenKind::Comma) {
                    return Ok(args);
                }
            }
        })
    }

    /// Parses the arguments after an expression, and builds the call.
    pub(super) fn call(&mut self, callee: Operand) -> Result<Operand> {
        let args = self.arguments()?;
        self.call_with(callee, &args, self.c.span_from(self.span(callee)))
    }

    pub(super) fn call_with(
        &mut self,
        callee: Operand,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        if callee.ty.class().is_some() {
            let operands = [&[callee], args].concat();
            return self.call_member_operator(self.special.call, &operands, span);
        }
        let Some(set) = self.overload_set(callee) else {
            return self.call_pointer(callee, args, span);
        };
        let function = self.choose_callee(callee, args, span)?;
        if self.entities[function].object_type().is_none() {
            let result = self.call_function(function, None, args, span)?;
            // The object before the `.` of a static function is evaluated all the same.
            let Some(object) = set.object else { return Ok(result) };
            let step = self.discard(object)?;
            return Ok(self.after_effects(step, result));
        }
        let object = match set.object {
            Some(object) => object,
            None => self.this_object(set.name.span())?,
        };
        self.call_member(function, object, args, span)
    }

    /// Returns `operand`, after a step. A constant stays one if the step does nothing.
    pub(super) fn after_effects(&mut self, step: ExprId, operand: Operand) -> Operand {
        if self.c.program[step].cost != Expr::HAS_EFFECTS {
            return operand;
        }
        Operand::new(self.after_steps(&[step], operand.expr), operand.ty, operand.category)
    }

    pub(super) fn choose_callee(
        &mut self,
        callee: Operand,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<CppFunctionId> {
        let Some(mut set) = self.overload_set(callee) else {
            return self.fail(span, "expected the name of a function");
        };
        let this = self.context.this.filter(|_| set.object.is_none() && !set.is_unqualified);
        let object = set.object.or(this.and_then(|_| self.quietly(|this| this.this_object(span))));
        let call =
            Call { explicit_arguments: set.explicit_arguments, object, ..Call::new(args, span) };
        if set.is_unqualified
            && let Choice::Best(viable) =
                self.choose_unqualified(set.name.symbol, &mut set.candidates, &call)
        {
            return Ok(viable.function);
        }
        if set.candidates.is_empty() {
            return self.fail_undeclared(set.name, None);
        }
        self.choose_or_fail(&set.candidates, &call, |this| {
            format!("overload of `{}`", this.name_text(set.name.symbol))
        })
    }

    pub(super) fn call_member(
        &mut self,
        id: CppFunctionId,
        object: Operand,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        let class = self.entities[id].class.expect("it is a member");
        let object = self.as_base(object, Type::of_class(class))?;
        if self.entities[id].name == self.special.assign && self.is_defaulted(id, span)? {
            // A value needs no temporary, since only its bytes are wanted.
            let is_plain =
                args[0].ty.class() == Some(class) && !self.is_passed_by_address(object.ty, span)?;
            let source = match args[0].category {
                Category::Value if is_plain && self.trivial(object.ty, span)?.assignment => args[0],
                _ => self.converted_arguments(id, args, span)?[0],
            };
            return self.memberwise_assign(object, source, span);
        }
        let this = self.address(object)?;
        self.call_function(id, Some(this), args, span)
    }

    /// Reports an error if device code cannot call a function.
    pub(super) fn check_callable(&mut self, id: CppFunctionId, span: SourceSpan) -> Result<()> {
        let CppFunction { declaration, flags, attributes, end, span: declared, .. } =
            self.entities[id];
        let is_host = declaration.is_some_and(|it| !self.runs_on_device(it));
        if let Some(message) = attributes.unavailable {
            let name = self.qualified_name(self.entities[id].scope, self.entities[id].name);
            return self.fail_unavailable(span, &name, message);
        }
        let (problem, help) = match end {
            FunctionEnd::Deleted => ("is deleted", "call another overload"),
            _ if self.context.is_unevaluated => return Ok(()),
            _ if flags.is_kernel => {
                ("is a kernel, so it can only be launched", "launch it with `<<<...>>>`")
            }
            _ if is_host => (
                "is a host function, so device code cannot call it",
                "declare it `__device__`, or `__host__ __device__`",
            ),
            _ => return Ok(()),
        };
        let name = self.function_name(id);
        self.c.cx.error_with_help(span, format!("`{name}` {problem}"), help);
        Err(self.c.cx.note(declared, "it is declared here"))
    }

    /// Converts the arguments to the parameters' types, and adds the default ones.
    pub(super) fn converted_arguments(
        &mut self,
        id: CppFunctionId,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Vec<Operand>> {
        let CppFunction { ref suffix, scope, declaration, .. } = self.entities[id];
        let suffix = suffix.clone();
        if args.len() > suffix.params.len() && !self.context.is_unevaluated {
            return self.refuse(
                span,
                "functions with C's `...`",
                "use a template with a parameter pack",
            );
        }
        let is_library =
            declaration.is_some_and(|it| self.is_library(self.entities[it].declarator));
        let convert = |(index, param): (usize, &Parameter)| {
            let mut arg = match (args.get(index), param.default) {
                (Some(&arg), _) => arg,
                (None, Some(at)) => self.splice_from(at, scope, Self::initializer_clause)?,
                (None, None) => return self.fail(span, "this call has too few arguments"),
            };
            // The address of a constant would keep `std::min(x, LIMIT)` from being folded.
            if is_library && self.types.referred(param.ty).is_const && self.is_known_number(arg) {
                arg = self.value(arg)?;
            }
            self.convert(arg, param.ty, Style::Copy)
        };
        suffix.params.iter().enumerate().map(convert).collect()
    }

    /// Returns whether an operand is a constant, or the name of one.
    fn is_known_number(&self, operand: Operand) -> bool {
        match self.c.program[operand.expr].kind {
            ExprKind::Variable(id) => self.c.program[id].constant.is_some(),
            _ => self.c.program.constant_bits(operand.expr).is_some(),
        }
    }

    /// Builds a call. `this` points to the object of a member function.
    pub(super) fn call_function(
        &mut self,
        id: CppFunctionId,
        this: Option<ExprId>,
        args: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        self.check_callable(id, span)?;
        let converted = self.converted_arguments(id, args, span)?;
        let result = self.result_of(id, span)?;
        if self.context.is_unevaluated {
            return Ok(self.unknown_value(result, span));
        }
        let callee = self.use_function(id, span)?;
        let types = Vec::from_iter(self.entities[id].parameter_types());
        let mut values = Vec::from_iter(this);
        for (&arg, ty) in converted.iter().zip(types) {
            values.push(self.passed_value(arg, ty)?);
        }
        let call = self.build_call(callee, values, result, span)?;
        let may_fold = self.entities[id].flags.is_constexpr
            && this.is_none()
            && args.iter().all(|&arg| self.is_known_number(arg));
        if may_fold && call.ty.is_scalar() {
            let value = self.value(call)?;
            let folded = self.fold_if_constant(value)?;
            if folded.expr != value.expr && (!call.is_object() || call.ty.is_const) {
                return Ok(folded);
            }
        }
        Ok(call)
    }

    /// Returns the type of a function's result, and parses the body if that deduces it.
    pub(super) fn result_of(&mut self, id: CppFunctionId, span: SourceSpan) -> Result<Type> {
        if !self.types.is_dependent(self.entities[id].result) {
            return Ok(self.entities[id].result);
        }
        let function = self.use_function(id, span)?;
        self.define(function)?;
        let result = self.entities[self.definitions.all[&function].declared].result;
        if self.types.is_dependent(result) {
            let name = self.function_name(id);
            return self
                .fail(span, format!("`{name}` is used before a `return` has given it a type"));
        }
        self.entities[id].result = result;
        Ok(result)
    }

    /// Builds the call of a function of the tree, whose arguments are in the form that it takes.
    pub(super) fn build_call(
        &mut self,
        callee: FunctionId,
        mut values: Vec<ExprId>,
        result: Type,
        span: SourceSpan,
    ) -> Result<Operand> {
        if !result.is_void() && self.is_passed_by_address(result, span)? {
            let value = self.construction(result, span, |this, object| {
                values.insert(0, this.read_variable(object.id, span));
                Ok(vec![this.c.add_expr(ExprKind::Call(callee, values.into()), CType::Void, span)])
            })?;
            return Ok(Operand { ty: result, ..value });
        }
        let c_type = self.c_type(result);
        let call = self.c.add_expr(ExprKind::Call(callee, values.into()), c_type, span);
        let referred = self.types.referred(result);
        Ok(match result.kind {
            TypeKind::Reference(_) => self.deref(call, referred),
            TypeKind::RvalueReference(_) => {
                Operand { category: Category::Xvalue, ..self.deref(call, referred) }
            }
            _ => Operand::of_value(call, result),
        })
    }
}
