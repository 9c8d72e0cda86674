//! The members that a class has without defining them, which work on each base and member in turn.

use std::rc::Rc;

use super::CudaParser;
use super::attribute::Attributes;
use super::conversion::Style;
use super::declarator::{FunctionSuffix, Parameter};
use super::entity::{
    ClassId, CppFunctionId, Declaration, DeclarationFlags, DeclarationId, FunctionEnd, Variable,
};
use super::function::CppFunction;
use super::layout::{Field, Trivial};
use super::loops::LoopBody;
use super::operand::{Category, Operand};
use super::overload::Candidate;
use super::types::{Type, TypeKind};
use crate::front::c::ast::{ExprId, ExprKind, StmtKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Keyword, Token, TokenKind};
use crate::front::c::types::CType;
use crate::front::stack::with_stack;

/// What the constructors, the destructor and the assignment operators that a class declares imply.
pub struct SpecialMembers {
    pub trivial: Trivial,
    /// Whether a constructor has a body of the program's.
    pub has_constructor: bool,
    pub has_destructor: bool,
}

impl CudaParser<'_> {
    /// Returns the parameter's type if a declaration is one that copies or moves its class.
    pub(super) fn copied_parameter(&mut self, id: DeclarationId, class: ClassId) -> Option<Type> {
        let Declaration { parameters, name, .. } = self.entities[id];
        let tokens = &self.c.tokens[parameters?..self.after(parameters?)];
        let has_reference =
            tokens.iter().any(|it| matches!(it.kind, TokenKind::Amp | TokenKind::AmpAmp));
        if self.header_of(id).is_some() || !has_reference && name.symbol != self.special.assign {
            return None;
        }
        let function = self.quietly(|this| this.declare_function(id))?;
        let (first, rest) = self.entities[function].suffix.params.split_first()?;
        let is_copy = self.types.referred(first.ty).class() == Some(class)
            && rest.iter().all(|it| it.default.is_some());
        is_copy.then_some(first.ty)
    }

    fn has_own_body(&self, id: DeclarationId) -> bool {
        matches!(self.entities[id].end, FunctionEnd::Body(_) | FunctionEnd::Prototype)
    }

    /// Returns whether a function has no parameters, and either nothing in its body or `= default`.
    fn does_nothing_itself(&self, id: DeclarationId) -> bool {
        let Declaration { parameters, end, .. } = self.entities[id];
        let is_empty = |open: usize| self.after(open) == open + 2;
        let takes_nothing = parameters.is_some_and(|open| {
            is_empty(open)
                || self.kind_at(open + 1) == TokenKind::Keyword(Keyword::Void)
                    && self.after(open) == open + 3
        });
        let does_nothing = match end {
            FunctionEnd::Defaulted => true,
            FunctionEnd::Body(open) => self.kind_at(open) == TokenKind::OpenBrace && is_empty(open),
            _ => false,
        };
        takes_nothing && does_nothing
    }

    /// Returns the destructor, if it does more than destroy the bases and the members.
    fn own_destructor(&mut self, class: ClassId) -> Result<Option<DeclarationId>> {
        let scope = self.open_class(class, self.peek().span())?;
        let declared = self.functions_in(scope, self.special.destructor);
        Ok(declared.into_iter().find(|&id| !self.does_nothing_itself(id)))
    }

    pub(super) fn special_members(&mut self, class: ClassId) -> Result<SpecialMembers> {
        let scope = self.open_class(class, self.peek().span())?;
        let [constructors, destructors, assignments] =
            [self.special.constructor, self.special.destructor, self.special.assign]
                .map(|name| self.functions_in(scope, name));
        let mut defines_copy = |all: &[DeclarationId]| {
            all.iter()
                .any(|&id| self.has_own_body(id) && self.copied_parameter(id, class).is_some())
        };
        let copy = !defines_copy(&constructors);
        let assignment = !defines_copy(&assignments);
        let is_defaulted =
            |&id: &DeclarationId| !self.has_own_body(id) && self.does_nothing_itself(id);
        let construction = constructors.is_empty() || constructors.iter().any(is_defaulted);
        Ok(SpecialMembers {
            has_constructor: constructors.iter().any(|&id| self.has_own_body(id)),
            has_destructor: destructors.iter().any(|&id| self.has_own_body(id)),
            trivial: Trivial {
                construction,
                copy,
                assignment,
                destruction: self.own_destructor(class)?.is_none(),
            },
        })
    }

    /// Returns the implicit constructors or assignment operators of a class.
    pub(super) fn implicit_members(
        &mut self,
        class: ClassId,
        name: SymbolId,
    ) -> Result<Vec<Candidate>> {
        let all = match &self.entities[class].implicit_members {
            Some(known) => known.clone(),
            None => self.declare_implicit_members(class)?,
        };
        self.entities[class].implicit_members = Some(all.clone());
        Ok(all
            .iter()
            .filter(|&&id| self.entities[id].name == name)
            .map(|&id| Candidate::Implicit(id))
            .collect())
    }

    fn declare_implicit_members(&mut self, class: ClassId) -> Result<Rc<[CppFunctionId]>> {
        let span = self.peek().span();
        let scope = self.open_class(class, span)?;
        let names = [self.special.constructor, self.special.assign];
        let declared = names.map(|name| self.functions_in(scope, name));
        let copied = declared.each_ref().map(|all| {
            Vec::from_iter(all.iter().filter_map(|&id| self.copied_parameter(id, class)))
        });
        let may_move = copied.iter().all(Vec::is_empty)
            && self.functions_in(scope, self.special.destructor).is_empty();
        let ty = Type::of_class(class);
        let copy = self.types.reference_to(ty.with_const());
        let moved = self.types.rvalue_reference_to(ty);
        let mut wanted = Vec::from_iter(declared[0].is_empty().then_some((names[0], None)));
        for (name, copied) in names.into_iter().zip(copied) {
            if copied.iter().all(|&it| matches!(it.kind, TypeKind::RvalueReference(_))) {
                wanted.push((name, Some(copy)));
            }
            if may_move {
                wanted.push((name, Some(moved)));
            }
        }
        let token =
            Token { symbol: SymbolId::NONE, ..self.c.tokens[self.entities[class].members.end] };
        let declare = |(name, parameter): (SymbolId, Option<Type>)| {
            let params = parameter.map(|ty| Parameter {
                name: token,
                ty,
                default: None,
                is_restrict: false,
                is_in_pack: false,
            });
            let function = CppFunction {
                name,
                span: token.span(),
                declaration: None,
                scope,
                class: Some(class),
                template_arguments: None,
                result: if name == names[0] { Type::VOID } else { self.types.reference_to(ty) },
                suffix: FunctionSuffix {
                    params: Vec::from_iter(params),
                    ..FunctionSuffix::default()
                }
                .into(),
                flags: DeclarationFlags::default(),
                attributes: Attributes::default(),
                end: FunctionEnd::Defaulted,
            };
            function.add_to(&mut self.entities)
        };
        Ok(wanted.into_iter().map(declare).collect())
    }

    /// Returns whether a special member works member by member, having no body of its own.
    pub(super) fn is_defaulted(&mut self, id: CppFunctionId, span: SourceSpan) -> Result<bool> {
        let CppFunction { end, declaration, .. } = self.entities[id];
        Ok(match end {
            FunctionEnd::Defaulted => true,
            FunctionEnd::Body(_) => declaration.is_some_and(|it| self.does_nothing_itself(it)),
            FunctionEnd::Deleted => self.check_callable(id, span).map(|()| false)?,
            FunctionEnd::Prototype => self
                .find_definition(id)
                .is_some_and(|it| self.entities[it].end == FunctionEnd::Defaulted),
        })
    }

    /// Returns a base or a member of the object that a variable points to.
    fn part_of(&mut self, object: Variable, part: Field, span: SourceSpan) -> Operand {
        let whole = self.variable_operand(object, span);
        let ty = if part.is_mutable { part.ty } else { part.ty.qualified_like(whole.ty) };
        Operand::new(self.part(whole.expr, part.offset, ty), ty, Category::Lvalue)
    }

    /// Returns the value of a class whose parts have their defaults, except for any `base`.
    pub(super) fn memberwise_default(
        &mut self,
        class: ClassId,
        base: Option<Operand>,
        span: SourceSpan,
    ) -> Result<Operand> {
        let layout = self.layout(class, span)?;
        self.construction(Type::of_class(class), span, |this, object| {
            let mut steps = Vec::new();
            for (index, &part) in layout.parts.iter().enumerate() {
                let value = match base {
                    Some(base) if index < layout.base_count && base.ty == part.ty => Some(base),
                    _ if this.entities[class].is_union && part.initializer.is_none() => None,
                    _ => this.with_this(object, |this| this.default_member_value(part, span))?,
                };
                if let Some(value) = value {
                    let whole = this.variable_operand(object, span).expr;
                    steps.push(this.store_member(whole, part, value)?);
                }
            }
            Ok(steps)
        })
    }

    /// Builds something in which `this` is the pointer that the variable `object` holds.
    pub(super) fn with_this<T>(
        &mut self,
        object: Variable,
        build: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let pointer =
            Variable { id: object.id, ty: self.types.pointer_to(object.ty), is_indirect: false };
        let outer = self.context.this.replace(pointer);
        let result = build(self);
        self.context.this = outer;
        result
    }

    /// Returns a copy of an object, which may be an array.
    pub(super) fn copy_of(&mut self, source: Operand, span: SourceSpan) -> Result<Operand> {
        if !source.ty.is_array() {
            return self.convert(source, source.ty, Style::Direct);
        }
        if self.trivial(source.ty, span)?.copy {
            return self.copy_of_bytes(source);
        }
        self.construction(source.ty, span, |this, target| {
            let (first, held) = this.hold(source)?;
            let each = this.for_each_element([target, held], false, span, |this, [to, from]| {
                let value = this.copy_of(Operand { category: source.category, ..from }, span)?;
                this.store(to.expr, value)
            })?;
            Ok(vec![first, each])
        })
    }

    /// Returns what a defaulted copy or move constructor makes of `source`.
    pub(super) fn memberwise_copy(&mut self, source: Operand, span: SourceSpan) -> Result<Operand> {
        let class = source.ty.class().expect("it is a constructor's argument");
        let layout = self.layout(class, span)?;
        if layout.trivial.copy || self.entities[class].is_union {
            return self.copy_of_bytes(source);
        }
        self.construction(source.ty, span, |this, target| {
            let (first, held) = this.hold(source)?;
            let mut steps = vec![first];
            for &part in &layout.parts {
                let from = Operand { category: source.category, ..this.part_of(held, part, span) };
                let value = if part.ty.is_reference() {
                    this.copy_of_bytes(from)?
                } else {
                    this.copy_of(from, span)?
                };
                let to = this.part_of(target, part, span);
                steps.push(this.store(to.expr, value)?);
            }
            Ok(steps)
        })
    }

    /// Builds what a defaulted assignment operator does, and returns the target.
    pub(super) fn memberwise_assign(
        &mut self,
        target: Operand,
        source: Operand,
        span: SourceSpan,
    ) -> Result<Operand> {
        self.spend(4)?;
        let ty = target.ty;
        let layout = match ty.class() {
            Some(class) => Some(self.layout(class, span)?),
            None => None,
        };
        let is_trivial = self.trivial(ty, span)?.assignment;
        if is_trivial && layout.as_ref().is_none_or(|layout| layout.data_size == layout.size) {
            let value = if source.is_object() { self.copy_of_bytes(source)? } else { source };
            let value = Operand::of_value(self.passed_bytes(value)?, ty);
            let lvalue = self.place(target)?;
            return Ok(Operand::new(self.store(lvalue, value)?, ty, Category::Lvalue));
        }
        let (source_step, from) = self.hold(source)?;
        let (target_step, to) = self.hold(target)?;
        let mut steps = vec![source_step, target_step];
        let assign = |this: &mut Self, [to, from]: [Operand; 2]| {
            let from = Operand { category: source.category, ..from };
            let result = with_stack(|| match to.ty.kind {
                TypeKind::Array(..) => this.memberwise_assign(to, from, span),
                _ => this.assign(to, from, span),
            })?;
            this.discard(result)
        };
        match layout {
            _ if is_trivial => {
                let [to, from] = [to, from].map(|it| self.variable_operand(it, span));
                let value = self.copy_of_bytes(from)?;
                steps.push(self.store(to.expr, value)?);
            }
            Some(layout) => {
                for &part in &layout.parts {
                    let pair = [to, from].map(|it| self.part_of(it, part, span));
                    steps.push(assign(self, pair)?);
                }
            }
            None => steps.push(self.for_each_element([to, from], false, span, assign)?),
        }
        let result = self.variable_operand(to, span);
        Ok(Operand { expr: self.after_steps(&steps, result.expr), ..result })
    }

    /// Returns the tree's value for the bytes of a class's value.
    fn passed_bytes(&mut self, value: Operand) -> Result<ExprId> {
        let needs_object = value.category != Category::Value
            || !self.trivial(value.ty, self.span(value))?.destruction;
        if needs_object && !matches!(self.c.program[value.expr].kind, ExprKind::Read(_)) {
            return Ok(self.copy_of_bytes(value)?.expr);
        }
        Ok(value.expr)
    }

    /// Returns the step that destroys an object.
    pub(super) fn destroy(&mut self, object: Operand) -> Result<ExprId> {
        self.spend(4)?;
        let span = self.span(object);
        let object = Operand { ty: object.ty.unqualified(), ..object };
        if self.trivial(object.ty, span)?.destruction {
            return self.discard(object);
        }
        let class = object.ty.class();
        if let Some(class) = class
            && let Some(declaration) = self.own_destructor(class)?
            && let destructor = self.declare_function(declaration)?
            && !self.is_defaulted(destructor, span)?
        {
            return Ok(self.call_member(destructor, object, &[], span)?.expr);
        }
        let (first, held) = self.hold(object)?;
        let mut steps = vec![first];
        match class {
            // A union does not know which member is alive.
            Some(class) if self.entities[class].is_union => {}
            Some(class) => {
                for &part in self.layout(class, span)?.parts.iter().rev() {
                    let part = self.part_of(held, part, span);
                    steps.push(with_stack(|| self.destroy(part))?);
                }
            }
            None => {
                steps.push(self.for_each_element([held], true, span, |this, [element]| {
                    this.destroy(element)
                })?)
            }
        }
        Ok(self.sequence(&steps, span))
    }

    /// Returns a loop over the innermost elements of arrays of one shape, which the variables
    /// point to. `build` gives the step for one element of each.
    pub(super) fn for_each_element<const N: usize>(
        &mut self,
        arrays: [Variable; N],
        is_backwards: bool,
        span: SourceSpan,
        build: impl FnOnce(&mut Self, [Operand; N]) -> Result<ExprId>,
    ) -> Result<ExprId> {
        let start = self.c.statement_start();
        let (element, count) = self.types.elements(arrays[0].ty);
        self.size_of(element, span)?;
        let mut statements = Vec::new();
        self.counted_loop(count, span, &mut statements, |this, counter| {
            let start = this.c.statement_start();
            let mut elements = arrays.map(|array| this.variable_operand(array, span));
            for array in &mut elements {
                let element = this.types.elements(array.ty).0;
                let pointer = this.c_pointer_to(element);
                let first = this.address(*array)?;
                let mut pointer = this.c.convert(first, pointer);
                if is_backwards {
                    let last = this.c.constant(count.wrapping_sub(1), CType::LONG, span);
                    pointer = this.c.advance_pointer(pointer, last, false, span)?;
                }
                let index = this.read_variable(counter, span);
                let pointer = this.c.advance_pointer(pointer, index, is_backwards, span)?;
                *array = this.deref(pointer, element);
            }
            let step = this.full_expression(|this| build(this, elements))?;
            Ok(LoopBody::plain(this, StmtKind::Expr(step), start))
        })?;
        let body = self.c.add_statement(StmtKind::Block(statements), start);
        Ok(self.c.add_expr(ExprKind::Statements { body, result: None }, CType::Void, span))
    }
}
