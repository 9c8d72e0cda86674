//! Builds operators: calls of overloaded ones, and the built-in ones that C's parser has too.

use super::CudaParser;
use super::conversion::{Rank, Style};
use super::entity::{ClassId, DeclarationId, Entity, ScopeId};
use super::operand::{Category, Operand};
use super::overload::{Call, Candidate, Choice, Viable};
use super::scope::ScopeKind;
use super::scope::Wanted;
use super::types::{Type, TypeKind};
use crate::front::c::ast::{ExprId, ExprKind};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::types::CType;

/// Returns the operator that a compound assignment applies.
pub fn applied_operator(assignment: TokenKind) -> Option<TokenKind> {
    use TokenKind::*;
    Some(match assignment {
        PlusEq => Plus,
        MinusEq => Minus,
        StarEq => Star,
        SlashEq => Slash,
        PercentEq => Percent,
        AmpEq => Amp,
        PipeEq => Pipe,
        CaretEq => Caret,
        ShlEq => Shl,
        ShrEq => Shr,
        _ => return None,
    })
}

fn is_comparison(kind: TokenKind) -> bool {
    use TokenKind::*;
    matches!(kind, EqEq | BangEq | Less | Greater | LessEq | GreaterEq)
}

impl CudaParser<'_> {
    fn member_operators(
        &mut self,
        object: Type,
        name: SymbolId,
        span: SourceSpan,
    ) -> Result<Vec<Candidate>> {
        let Some(class) = object.class() else { return Ok(Vec::new()) };
        if name == self.special.assign {
            return self.assignment_operators(class);
        }
        let scope = self.open_class(class, span)?;
        Ok(match self.look_up_in(scope, name, Wanted::Any)? {
            Some(Entity::Functions(all)) => all.iter().copied().map(Candidate::Declared).collect(),
            _ => Vec::new(),
        })
    }

    /// Returns the assignment operators of a class, which hide those of its bases.
    pub(super) fn assignment_operators(&mut self, class: ClassId) -> Result<Vec<Candidate>> {
        let name = self.special.assign;
        let scope = self.open_class(class, self.peek().span())?;
        let mut all = self.implicit_members(class, name)?;
        if self.entities[scope].names.contains_key(&name)
            && let Some(Entity::Functions(declared)) = self.look_up_in(scope, name, Wanted::Any)?
        {
            all.extend(declared.iter().copied().map(Candidate::Declared));
        }
        Ok(all)
    }

    /// Calls one of the operators that only a member can overload: `=`, `()`, `[]` and `->`.
    pub(super) fn call_member_operator(
        &mut self,
        name: SymbolId,
        operands: &[Operand],
        span: SourceSpan,
    ) -> Result<Operand> {
        let object = operands[0];
        let candidates = self.member_operators(object.ty, name, span)?;
        if candidates.is_empty() {
            let message = format!("{{}} has no `{}`", self.name_text(name));
            return self.fail_with_type(span, &message, object.ty);
        }
        let call = Call { object: Some(object), ..Call::new(&operands[1..], span) };
        let describe =
            |this: &Self| format!("`{}` of `{}`", this.name_text(name), this.type_name(object.ty));
        let function = self.choose_or_fail(&candidates, &call, describe)?;
        self.call_member(function, object, call.args, span)
    }

    /// Calls the function that overloads an operator, unless the built-in one applies.
    fn overloaded(&mut self, operator: Token, operands: &[Operand]) -> Result<Option<Operand>> {
        let has_class = operands.iter().any(|operand| operand.ty.class().is_some());
        if !has_class && !operands.iter().any(|operand| operand.ty.is_enum()) {
            return Ok(None);
        }
        let span = operator.span();
        let name = self.operator_symbol(operator.kind);
        let mut candidates = self.member_operators(operands[0].ty, name, span)?;
        // Members of the class around the expression do not hide the free operators.
        let scope = self.enclosing_scopes(self.context.scope).find(|&it| {
            let own = &self.entities[it];
            self.is_namespace(it)
                || !own.nominated.is_empty()
                || own.kind == ScopeKind::Block && own.names.contains_key(&name)
        });
        if let Some(Entity::Functions(all)) =
            self.within(scope.unwrap_or(ScopeId::GLOBAL), |this| this.look_up(name, Wanted::Any))?
        {
            let is_free = |&&id: &&DeclarationId| self.is_namespace(self.entities[id].scope);
            candidates.extend(all.iter().filter(is_free).copied().map(Candidate::Declared));
        }
        let call = Call {
            is_operator: true,
            allows_user_conversions: has_class,
            ..Call::new(operands, span)
        };
        let choice = self.choose_unqualified(name, &mut candidates, &call);
        let has_builtin = matches!(
            operator.kind,
            TokenKind::Comma | TokenKind::Bang | TokenKind::AmpAmp | TokenKind::PipePipe
        ) || operator.kind == TokenKind::Amp && operands.len() == 1
            || operands.iter().all(|it| {
                it.ty.class().is_none_or(|class| self.scalar_type_of(class, None).is_some())
            });
        match choice {
            Choice::Best(Viable { function, conversions }) => {
                // The built-in operator is no worse if it converts each object as this would.
                let mut pairs = operands.iter().zip(&conversions);
                let uses_no_type = pairs.all(|(operand, conversion)| match operand.ty.kind {
                    TypeKind::Class(_) => conversion.rank == Rank::User,
                    TypeKind::Enum(_) => conversion.rank != Rank::Exact,
                    _ => true,
                });
                if has_builtin && uses_no_type {
                    return Ok(None);
                }
                Ok(Some(match self.entities[function].object_type() {
                    Some(_) => self.call_member(function, operands[0], &operands[1..], span)?,
                    None => self.call_function(function, None, operands, span)?,
                }))
            }
            _ if has_builtin => Ok(None),
            _ => {
                let describe = |this: &Self| format!("`{}`", this.name_text(name));
                self.choose_or_fail(&candidates, &call, describe).map(|_| None)
            }
        }
    }

    /// Builds any operator with two operands, the assignments and the comma too.
    pub(super) fn binary(
        &mut self,
        operator: Token,
        left: Operand,
        right: Operand,
    ) -> Result<Operand> {
        let span = operator.span();
        if operator.kind == TokenKind::Assign {
            return self.assign(left, right, span);
        }
        if let Some(result) = self.overloaded(operator, &[left, right])? {
            return Ok(result);
        }
        if let Some(kind) = applied_operator(operator.kind) {
            return self.compound_assign(left, Token { kind, ..operator }, right, false);
        }
        match operator.kind {
            TokenKind::Comma => {
                let step = self.discard(left)?;
                let right = if matches!(right.ty.kind, TypeKind::Overloads(_)) {
                    self.value(right)?
                } else {
                    right
                };
                let right = Operand::new(right.expr, right.ty, right.category);
                // A construction is built around its steps, so it may gain another.
                Ok(self.after_effects(step, right))
            }
            TokenKind::AmpAmp | TokenKind::PipePipe => {
                let left = self.truth(left)?;
                let right = self.maybe_skipped(true, |this| this.truth(right))?;
                let result = self.c.binary(operator, left, right)?;
                Ok(Operand::of_value(self.c.convert(result, CType::BOOL), Type::BOOL))
            }
            _ => {
                let first = self.scalar(left, Some(right.ty))?;
                let second = self.scalar(right, Some(first.ty))?;
                self.arithmetic(operator, first, second)
            }
        }
    }

    /// Builds a built-in operator on two values.
    fn arithmetic(&mut self, operator: Token, left: Operand, right: Operand) -> Result<Operand> {
        let compares = is_comparison(operator.kind);
        let mut operands = [left, right];
        let ty = match (self.as_arithmetic(left.ty), self.as_arithmetic(right.ty)) {
            (Some(own), Some(_)) if matches!(operator.kind, TokenKind::Shl | TokenKind::Shr) => {
                operands[0] = self.convert_scalar(left, Type::number(own.promoted()))?;
                operands[0].ty
            }
            (Some(a), Some(b)) => {
                let common = Type::number(a.common(b));
                operands =
                    [self.convert_scalar(left, common)?, self.convert_scalar(right, common)?];
                common
            }
            _ if compares && left.ty.is_enum() && left.ty == right.ty => left.ty,
            _ if compares && let Some(common) = self.common_pointer(left, right) => {
                operands =
                    [self.convert_scalar(left, common)?, self.convert_scalar(right, common)?];
                common
            }
            (a, b) => {
                match (operator.kind, self.types.pointee(left.ty), self.types.pointee(right.ty)) {
                    (TokenKind::Plus | TokenKind::Minus, Some(pointee), None) if b.is_some() => {
                        self.stepped(pointee, left)?
                    }
                    (TokenKind::Plus, None, Some(pointee)) if a.is_some() => {
                        self.stepped(pointee, right)?
                    }
                    (TokenKind::Minus, Some(a), Some(b)) if a.kind == b.kind => {
                        self.stepped(a, left).map(|_| Type::LONG)?
                    }
                    _ => return self.fail_operands(operator, left, right),
                }
            }
        };
        let ty = if compares { Type::BOOL } else { ty };
        let result = self.c.binary(operator, operands[0].expr, operands[1].expr)?;
        let c_type = self.c_type(ty);
        Ok(Operand::of_value(self.c.convert(result, c_type), ty))
    }

    /// Checks that a pointer can be moved, and returns its type.
    fn stepped(&mut self, pointee: Type, pointer: Operand) -> Result<Type> {
        // As in GCC, a pointer to `void` moves by bytes.
        if !pointee.is_void() {
            self.size_of(pointee, self.span(pointer))?;
        }
        Ok(pointer.ty.unqualified())
    }

    #[cold]
    fn fail_operands<T>(&mut self, operator: Token, left: Operand, right: Operand) -> Result<T> {
        let [left, right] = [left, right].map(|operand| self.type_name(operand.ty));
        self.fail_at(operator, &format!("{{}} cannot take `{left}` and `{right}`"))
    }

    /// Returns the type that two pointers, or a pointer and a null, both convert to.
    pub(super) fn common_pointer(&mut self, left: Operand, right: Operand) -> Option<Type> {
        match (self.types.pointee(left.ty), self.types.pointee(right.ty)) {
            (Some(a), Some(b)) => {
                let [a, b] = [a.qualified_like(b), b.qualified_like(a)];
                let pointee = match self.pointer_conversion(a, b) {
                    Some(_) => b,
                    None => self.pointer_conversion(b, a).map(|_| a)?,
                };
                Some(self.types.pointer_to(pointee))
            }
            _ if self.is_null(right)
                && (left.ty.is_pointer() || left.ty.kind == TypeKind::Null) =>
            {
                Some(left.ty)
            }
            _ if self.is_null(left)
                && (right.ty.is_pointer() || right.ty.kind == TypeKind::Null) =>
            {
                Some(right.ty)
            }
            _ => None,
        }
    }

    /// Returns the lvalue of a scalar that is to be changed.
    pub(super) fn writable(&mut self, target: Operand) -> Result<ExprId> {
        let span = self.span(target);
        if target.category != Category::Lvalue {
            return self.fail(span, "this is not an lvalue, so it cannot be assigned to");
        }
        if target.ty.is_array() {
            return self.fail(span, "an array cannot be assigned to; assign its elements");
        }
        if target.ty.is_const || !target.ty.is_scalar() {
            return self.fail_with_type(span, "this is read-only: its type is {}", target.ty);
        }
        let lvalue = self.place(target)?;
        self.check_not_constant_memory(lvalue)?;
        self.mark_written(lvalue);
        Ok(lvalue)
    }

    pub(super) fn assign(
        &mut self,
        target: Operand,
        value: Operand,
        span: SourceSpan,
    ) -> Result<Operand> {
        if target.ty.class().is_some() {
            if target.category == Category::Lvalue {
                self.check_not_constant_memory(target.expr)?;
            }
            return self.call_member_operator(self.special.assign, &[target, value], span);
        }
        if let Some(bit_field) = self.as_bit_field(target) {
            return self.assign_bit_field(bit_field, false, |_, _| Ok(value));
        }
        let lvalue = self.writable(target)?;
        let value = self.convert(value, target.ty, Style::Copy)?.expr;
        let assignment =
            self.c.add_expr(ExprKind::Assign { lvalue, value }, self.c.ty(lvalue), span);
        Ok(Operand::new(assignment, target.ty, Category::Lvalue))
    }

    fn compound_assign(
        &mut self,
        target: Operand,
        operator: Token,
        operand: Operand,
        gives_previous: bool,
    ) -> Result<Operand> {
        if let Some(bit_field) = self.as_bit_field(target) {
            return self.assign_bit_field(bit_field, gives_previous, |this, current| {
                this.binary(operator, current, operand)
            });
        }
        let operand = self.scalar(operand, Some(target.ty))?;
        let is_step = matches!(operator.kind, TokenKind::Plus | TokenKind::Minus);
        match (self.types.pointee(target.ty), self.as_arithmetic(operand.ty)) {
            (Some(pointee), Some(_)) if is_step => _ = self.stepped(pointee, target)?,
            (None, Some(_)) if target.ty.arithmetic().is_some() => {}
            _ => return self.fail_operands(operator, target, operand),
        }
        let lvalue = self.writable(target)?;
        let promoted = self.as_arithmetic(operand.ty).map_or(operand.ty, Type::number);
        let operand = self.convert_scalar(operand, promoted)?;
        let update = self.c.compound_assign(lvalue, operator, operand.expr, gives_previous)?;
        Ok(match gives_previous {
            true => Operand::of_value(update, target.ty.unqualified()),
            false => Operand::new(update, target.ty, Category::Lvalue),
        })
    }

    /// Builds `++` or `--`.
    pub(super) fn increment(
        &mut self,
        target: Operand,
        operator: Token,
        is_postfix: bool,
    ) -> Result<Operand> {
        let [zero, one] = [0, 1].map(|bits| self.constant(bits, Type::INT, operator.span()));
        if let Some(result) =
            self.overloaded(operator, &[target, zero][..1 + usize::from(is_postfix)])?
        {
            return Ok(result);
        }
        let kind =
            if operator.kind == TokenKind::PlusPlus { TokenKind::Plus } else { TokenKind::Minus };
        self.compound_assign(target, Token { kind, ..operator }, one, is_postfix)
    }

    /// Builds a prefix operator other than `++` and `--`.
    pub(super) fn prefix(&mut self, operator: Token, operand: Operand) -> Result<Operand> {
        let span = operator.span();
        if let Some(result) = self.overloaded(operator, &[operand])? {
            return Ok(result);
        }
        match operator.kind {
            TokenKind::Star => self.pointee(operand, span),
            TokenKind::Amp if matches!(operand.ty.kind, TypeKind::Overloads(_)) => Ok(operand),
            TokenKind::Amp if operand.category != Category::Lvalue => {
                self.fail(span, "this value has no address; store it in a variable first")
            }
            TokenKind::Amp => {
                Ok(Operand::of_value(self.address(operand)?, self.types.pointer_to(operand.ty)))
            }
            TokenKind::Bang => {
                let truth = self.truth(operand)?;
                let negated = self.c.prefix(operator, truth)?;
                Ok(Operand::of_value(self.c.convert(negated, CType::BOOL), Type::BOOL))
            }
            _ => {
                let value = self.scalar(operand, None)?;
                match self.as_arithmetic(value.ty) {
                    Some(own) => {
                        let value = self.convert_scalar(value, Type::number(own.promoted()))?;
                        Ok(Operand::of_value(self.c.prefix(operator, value.expr)?, value.ty))
                    }
                    None if operator.kind == TokenKind::Plus && value.ty.is_pointer() => Ok(value),
                    None => self.fail_at(
                        operator,
                        &format!("{{}} cannot take `{}`", self.type_name(value.ty)),
                    ),
                }
            }
        }
    }
}
