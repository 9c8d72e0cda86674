//! Expressions with their C++ types, and the ways to read them, to find them and to store them.

use super::CudaParser;
use super::entity::Variable;
use super::layout::Field;
use super::types::{Arithmetic, Length, Type, TypeId, TypeKind};
use crate::front::c::ast::{Expr, ExprId, ExprKind, Initializer, VariableDecl, VariableId};
use crate::front::c::context::Result;
use crate::front::c::parse::alignment_of;
use crate::front::c::source::SourceSpan;
use crate::front::c::symbol::SymbolId;
use crate::front::c::types::{CType, QualifiedType};
use crate::front::stack::with_stack;
use crate::ir::Space;

#[derive(Clone, Copy)]
pub struct Operand {
    pub expr: ExprId,
    /// The type, which is never a reference.
    pub ty: Type,
    pub category: Category,
    /// For the name of a variable or a member, the type that it was declared with.
    pub declared_type: Option<TypeId>,
    /// Whether this names a variable of the current function, which `return` may move from.
    pub is_local_variable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Category {
    /// An object. An assignment or a `?:` is built as a value, until [`CudaParser::place`] is asked.
    Lvalue,
    /// An object that may be moved from.
    Xvalue,
    Value,
    /// A value that constructors make in its final place. The expression has no result, and
    /// initialises the object that this variable points to.
    Construction(VariableId),
}

impl Operand {
    pub fn new(expr: ExprId, ty: Type, category: Category) -> Self {
        Self { expr, ty, category, declared_type: None, is_local_variable: false }
    }

    pub fn of_value(expr: ExprId, ty: Type) -> Self {
        Self::new(expr, ty, Category::Value)
    }

    pub fn is_object(self) -> bool {
        matches!(self.category, Category::Lvalue | Category::Xvalue)
    }
}

impl CudaParser<'_> {
    pub(super) fn span(&self, operand: Operand) -> SourceSpan {
        self.c.span(operand.expr)
    }

    pub(super) fn constant(&mut self, bits: u128, ty: Type, span: SourceSpan) -> Operand {
        let c_type = self.c_type(ty);
        Operand::of_value(self.c.wide_constant(bits, c_type, span), ty.unqualified())
    }

    /// Returns an expression of type `void` that does nothing.
    pub(super) fn nothing(&mut self, span: SourceSpan) -> Operand {
        let zero = self.c.constant(0, CType::INT, span);
        Operand::of_value(self.c.convert(zero, CType::Void), Type::VOID)
    }

    /// Returns an expression that is never evaluated, like a call whose result has this type.
    pub(super) fn unknown_value(&mut self, ty: Type, span: SourceSpan) -> Operand {
        if ty.is_void() {
            return self.nothing(span);
        }
        let variable = self.new_local(SymbolId::NONE, span, ty, true);
        let object = self.variable_operand(variable, span);
        match ty.kind {
            TypeKind::Reference(_) => Operand::new(object.expr, object.ty, Category::Lvalue),
            TypeKind::RvalueReference(_) => Operand::new(object.expr, object.ty, Category::Xvalue),
            _ => Operand::of_value(self.read_bytes(object.expr), ty),
        }
    }

    /// Returns an expression that evaluates `steps` in order, and then is `last`.
    pub(super) fn after_steps(&mut self, steps: &[ExprId], last: ExprId) -> ExprId {
        let Expr { ty, span, .. } = self.c.program[last];
        steps
            .iter()
            .rfold(last, |rest, &step| self.c.add_expr(ExprKind::Comma([step, rest]), ty, span))
    }

    /// Returns an expression of type `void` that evaluates `steps` in order.
    pub(super) fn sequence(&mut self, steps: &[ExprId], span: SourceSpan) -> ExprId {
        let nothing = self.nothing(span).expr;
        self.after_steps(steps, nothing)
    }

    /// Adds a private variable to the tree. If `is_indirect`, it holds the address of a `ty`.
    pub(super) fn new_local(
        &mut self,
        name: SymbolId,
        span: SourceSpan,
        ty: Type,
        is_indirect: bool,
    ) -> Variable {
        let mut c_type = self.c_object_type(ty, Space::Private);
        if is_indirect {
            c_type = QualifiedType::from(self.c_pointer_to(self.types.referred(ty)))
                .in_space(Space::Private);
        }
        // Constant evaluation reads the initializer of a variable that is `const` in the tree.
        c_type.is_const = is_indirect || ty.is_const && ty.is_scalar();
        Variable { id: self.c.new_variable(name, span, c_type), ty, is_indirect }
    }

    pub(super) fn set_initializer(&mut self, id: VariableId, value: ExprId) {
        self.c.program[id].initializer =
            Some(Initializer { parts: vec![(0, value)], ..Initializer::default() });
    }

    /// Returns the step that runs the initializer of a variable without a declaration.
    pub(super) fn initialization_of(&mut self, id: VariableId) -> ExprId {
        let VariableDecl { ty, span, .. } = self.c.program[id];
        let lvalue = self.c.add_expr(ExprKind::Temporary(id), ty, span);
        self.read_bytes(lvalue)
    }

    pub(super) fn read_variable(&mut self, id: VariableId, span: SourceSpan) -> ExprId {
        let lvalue = self.c.add_expr(ExprKind::Variable(id), self.c.program[id].ty, span);
        self.read_bytes(lvalue)
    }

    /// Reads an lvalue of the tree. Unlike in C, an array stays an array.
    pub(super) fn read_bytes(&mut self, lvalue: ExprId) -> ExprId {
        let Expr { ty, span, .. } = self.c.program[lvalue];
        self.c.add_expr(ExprKind::Read(lvalue), ty.ty, span)
    }

    pub(super) fn variable_operand(&mut self, variable: Variable, span: SourceSpan) -> Operand {
        if variable.is_indirect {
            let pointer = self.read_variable(variable.id, span);
            return self.deref(pointer, self.types.referred(variable.ty));
        }
        let ty = self.c.program[variable.id].ty;
        let mut lvalue = self.c.add_expr(ExprKind::Variable(variable.id), ty, span);
        // Dynamic shared memory is an array of unknown length, whatever its declaration says.
        if ty.space == Some(Space::Local) && ty.ty != self.c_type(variable.ty) {
            lvalue = self.part(lvalue, 0, variable.ty);
        }
        Operand::new(lvalue, variable.ty, Category::Lvalue)
    }

    /// Keeps an object's address in a variable, so that it can be used many times. Returns the
    /// step that evaluates it, and the variable.
    pub(super) fn hold(&mut self, object: Operand) -> Result<(ExprId, Variable)> {
        let variable = self.new_local(SymbolId::NONE, self.span(object), object.ty, true);
        let address = self.address(object)?;
        self.set_initializer(variable.id, address);
        Ok((self.initialization_of(variable.id), variable))
    }

    /// Returns the object of type `ty` that a pointer points to.
    pub(super) fn deref(&mut self, pointer: ExprId, ty: Type) -> Operand {
        // A function has no object, so its pointer stands for it.
        if ty.is_function() {
            return Operand::new(pointer, ty, Category::Lvalue);
        }
        let object = self.c_object_type(ty, Space::Generic);
        let lvalue = self.c.add_expr(ExprKind::Deref(pointer), object, self.c.span(pointer));
        Operand::new(lvalue, ty, Category::Lvalue)
    }

    /// Returns the lvalue of type `ty` at `offset` within the lvalue `whole`.
    pub(super) fn part(&mut self, whole: ExprId, offset: u64, ty: Type) -> ExprId {
        let Expr { ty: outer, span, .. } = self.c.program[whole];
        let bytes = self.c.constant(offset, CType::LONG, span);
        let mut ty = self.c_object_type(ty, outer.space.unwrap_or(Space::Private));
        ty.is_volatile |= outer.is_volatile;
        self.c.add_expr(ExprKind::Part { whole, bytes, align: alignment_of(offset) }, ty, span)
    }

    /// Reads a scalar, and turns an array or a function into a pointer. An object of a class stays.
    pub(super) fn value(&mut self, operand: Operand) -> Result<Operand> {
        let span = self.span(operand);
        let ty = self.types.decayed(operand.ty);
        let expr = match operand.ty.kind {
            TypeKind::Overloads(_) => {
                let function = self.only_function(operand)?;
                return self.function_pointer(function, span);
            }
            TypeKind::BracedList(_) => return self.fail(span, "a list in braces is no value here"),
            TypeKind::Class(_) => return Ok(operand),
            TypeKind::Array(..) => {
                let address = self.address(operand)?;
                let pointer = self.c_type(ty);
                self.c.convert(address, pointer)
            }
            _ => self.c.read(operand.expr)?,
        };
        Ok(Operand::of_value(expr, ty))
    }

    /// Returns the tree's lvalue for an operand. A value gets a temporary.
    pub(super) fn place(&mut self, operand: Operand) -> Result<ExprId> {
        let expr = operand.expr;
        if !operand.is_object() {
            return Ok(self.materialize(operand)?.expr);
        }
        if self.c.program[expr].is_lvalue() {
            return Ok(expr);
        }
        let Expr { ty, span, .. } = self.c.program[expr];
        let with_expr = |expr| Operand { expr, ..operand };
        match self.c.program[expr].kind {
            ExprKind::Comma([first, second]) => {
                let second = with_stack(|| self.place(with_expr(second)))?;
                Ok(self.after_steps(&[first], second))
            }
            ExprKind::Assign { lvalue, value } | ExprKind::Update { lvalue, value, .. } => {
                // The target is evaluated in its turn, and its address is kept for the result.
                let (first, variable) = self.hold(with_expr(lvalue))?;
                let lvalue = self.deref(first, operand.ty).expr;
                let kind = match self.c.program[expr].kind {
                    ExprKind::Assign { .. } => ExprKind::Assign { lvalue, value },
                    _ => ExprKind::Update { lvalue, value, gives_previous: false },
                };
                let change = self.c.add_expr(kind, ty, span);
                let again = self.variable_operand(variable, span).expr;
                Ok(self.after_steps(&[change], again))
            }
            _ => {
                let Some(&(test, arms)) = self.conditional_lvalues.get(&expr) else {
                    return self.fail(span, "a bit-field has no address");
                };
                Ok(with_stack(|| self.chosen_object(test, arms, operand.ty, span))?.expr)
            }
        }
    }

    /// Returns a generic pointer to an operand.
    pub(super) fn address(&mut self, operand: Operand) -> Result<ExprId> {
        if operand.ty.is_function() {
            return Ok(operand.expr);
        }
        let lvalue = self.place(operand)?;
        let pointer = self.address_of_lvalue(lvalue);
        let generic = self.c_pointer_to(operand.ty);
        Ok(self.c.convert(pointer, generic))
    }

    fn address_of_lvalue(&mut self, lvalue: ExprId) -> ExprId {
        if let ExprKind::Deref(pointer) = self.c.program[lvalue].kind {
            return pointer;
        }
        self.move_to_global_memory(lvalue);
        self.mark_written(lvalue);
        let Expr { ty, span, .. } = self.c.program[lvalue];
        self.c.address(lvalue, ty, span)
    }

    /// Returns an lvalue and those that it is a part of, from the inside out.
    pub(super) fn wholes(&self, lvalue: ExprId) -> impl Iterator<Item = ExprId> {
        std::iter::successors(Some(lvalue), |&lvalue| match self.c.program[lvalue].kind {
            ExprKind::Part { whole, .. } | ExprKind::Comma([_, whole]) => Some(whole),
            _ => None,
        })
    }

    /// Returns the variable that an lvalue is a part of, unless a pointer leads to it.
    pub(super) fn root_variable(&self, lvalue: ExprId) -> Option<VariableId> {
        match self.c.program[self.wholes(lvalue).last()?].kind {
            ExprKind::Variable(id) | ExprKind::Temporary(id) => Some(id),
            _ => None,
        }
    }

    pub(super) fn mark_written(&mut self, lvalue: ExprId) {
        if let Some(id) = self.root_variable(lvalue) {
            self.c.program[id].is_mutable = true;
        }
    }

    /// Returns the unnamed variable whose whole value `expr` is, if it is a fresh one.
    pub(super) fn fresh_temporary(&self, expr: ExprId) -> Option<VariableId> {
        let ExprKind::Read(lvalue) = self.c.program[expr].kind else { return None };
        match self.c.program[lvalue].kind {
            ExprKind::Temporary(id)
                if !self.c.program[id].is_mutable && self.c.ty(expr).is_aggregate() =>
            {
                Some(id)
            }
            _ => None,
        }
    }

    /// Gives a new variable its value. Returns the step that constructs it, unless the variable's
    /// own initializer does all.
    pub(super) fn initialize_variable(
        &mut self,
        variable: Variable,
        value: Operand,
    ) -> Result<Option<ExprId>> {
        if variable.is_indirect {
            let address = self.address(value)?;
            self.set_initializer(variable.id, address);
        } else if let Category::Construction(_) = value.category {
            let object = self.variable_operand(variable, self.span(value));
            return self.store(object.expr, value).map(Some);
        } else if let Some(temporary) = self.fresh_temporary(value.expr) {
            // Overload resolution may try the same value more than once, so it keeps its own.
            self.c.program[variable.id].initializer = self.c.program[temporary].initializer.clone();
        } else {
            self.set_initializer(variable.id, value.expr);
        }
        Ok(None)
    }

    /// Puts a value in a temporary, which lives to the end of the full expression.
    pub(super) fn materialize(&mut self, value: Operand) -> Result<Operand> {
        if value.is_object() {
            return Ok(value);
        }
        let span = self.span(value);
        self.size_of(value.ty, span)?;
        let variable = self.new_local(SymbolId::NONE, span, value.ty.unqualified(), false);
        self.c.program[variable.id].is_mutable = true;
        let mut steps = match self.initialize_variable(variable, value)? {
            Some(construction) => vec![construction],
            None => vec![self.initialization_of(variable.id)],
        };
        steps.extend(self.destroy_at_end_of_expression(variable, span)?);
        let object = self.variable_operand(variable, span).expr;
        Ok(Operand::new(self.after_steps(&steps, object), value.ty, Category::Xvalue))
    }

    /// Returns the step that puts a value, which has been converted to its type, in `lvalue`.
    pub(super) fn store(&mut self, mut lvalue: ExprId, value: Operand) -> Result<ExprId> {
        let span = self.c.span(lvalue);
        if let Category::Construction(pointer) = value.category {
            let address =
                self.address(Operand::new(lvalue, value.ty.unqualified(), Category::Lvalue))?;
            self.set_initializer(pointer, address);
            let first = self.initialization_of(pointer);
            return Ok(self.sequence(&[first, value.expr], span));
        }
        self.mark_written(lvalue);
        let mut source = value.expr;
        if let Some(class) = value.ty.class()
            && let layout = self.layout(class, span)?
            && layout.data_size < layout.size
        {
            // The object may be a base, whose padding holds members of the derived class.
            let bytes = self
                .types
                .array_of(Type::number(Arithmetic::UnsignedChar), Length::Known(layout.data_size));
            let whole = match self.c.program[source].kind {
                ExprKind::Read(whole) => whole,
                _ => self.c.hold_in_temporary(source).1,
            };
            let part = self.part(whole, 0, bytes);
            source = self.read_bytes(part);
            lvalue = self.part(lvalue, 0, bytes);
        }
        Ok(self.c.add_expr(ExprKind::Assign { lvalue, value: source }, self.c.ty(lvalue), span))
    }

    /// Returns the step that initialises a base or a member of `object`.
    pub(super) fn store_member(
        &mut self,
        object: ExprId,
        member: Field,
        value: Operand,
    ) -> Result<ExprId> {
        let lvalue = self.part(object, member.offset, member.ty);
        if let Some(bit_field) = member.bit_field {
            return self.store_bit_field(lvalue, bit_field, value.expr);
        }
        if !member.ty.is_reference() {
            return self.store(lvalue, value);
        }
        let address = self.address(value)?;
        self.store(lvalue, Operand::of_value(address, member.ty))
    }

    /// Returns what the tree passes for an operand that has been converted to the type `ty` of a
    /// parameter or a result.
    pub(super) fn passed_value(&mut self, operand: Operand, ty: Type) -> Result<ExprId> {
        if ty.is_reference() || self.is_passed_by_address(ty, self.span(operand))? {
            return self.address(operand);
        }
        if let Category::Construction(_) = operand.category {
            let object = self.place(operand)?;
            return Ok(self.read_bytes(object));
        }
        Ok(operand.expr)
    }

    /// Returns an expression of type `void` that has only the side effects of an operand.
    pub(super) fn discard(&mut self, operand: Operand) -> Result<ExprId> {
        let span = self.span(operand);
        let expr = match operand.ty.kind {
            TypeKind::Overloads(_) | TypeKind::BracedList(_) => self.value(operand)?.expr,
            TypeKind::Class(_) if !operand.is_object() => self.place(operand)?,
            _ => operand.expr,
        };
        let expr = match self.c.program[expr].kind {
            _ if !self.c.program[expr].is_lvalue() => expr,
            ExprKind::Deref(pointer) => pointer,
            _ if self.c.program[expr].cost != Expr::HAS_EFFECTS => self.nothing(span).expr,
            _ => self.address_of_lvalue(expr),
        };
        Ok(self.c.convert(expr, CType::Void))
    }
}
