//! Lowers expressions to IR values.

use smallvec::{SmallVec, smallvec};

use super::CFunctionLowering;
use super::lvalue::{LvalueAddress, swizzle};
use crate::builtins::{self, BuiltinDestination};
use crate::front::c::ast::{ExprId, ExprKind, FunctionId, Operation};
use crate::front::c::int128;
use crate::front::c::source::SourceSpan;
use crate::front::c::types::CType;
use crate::front::stack::with_stack;
use crate::ir::{Binary, Conversion, Op, Quick, Type, Value, Values};

impl CFunctionLowering<'_, '_> {
    /// Sets the source position of the instructions that follow.
    pub(super) fn set_position(&mut self, span: SourceSpan) {
        self.builder.pos = self.shared.pos(span);
    }

    fn destination(&mut self) -> BuiltinDestination<'_> {
        BuiltinDestination {
            module: &mut self.shared.module,
            library: &mut self.shared.library,
            builder: &mut self.builder,
        }
    }

    /// Lowers a scalar or pointer expression.
    pub(super) fn value(&mut self, id: ExprId) -> Value {
        self.values(id)[0]
    }

    /// Lowers an expression of any type for its side effects.
    pub(super) fn discard(&mut self, id: ExprId) {
        if self.program.ty(id).is_aggregate() {
            self.address(id);
        } else {
            self.values(id);
        }
    }

    /// Lowers an expression that is not an aggregate, and returns its lanes. `void` has none.
    pub(super) fn values(&mut self, id: ExprId) -> Values {
        let Some(bits) = self.program.as_constant(id) else {
            return with_stack(|| self.lower_operation(id));
        };
        smallvec![match self.program.types.lane_type(self.program.ty(id)) {
            pointer @ Type::Ptr(_) if bits != 0 => {
                let address = self.builder.constant(Type::I64, bits);
                self.builder.convert(Conversion::IntToPtr, address, pointer)
            }
            ty => self.builder.constant(ty, bits),
        }]
    }

    fn lower_operation(&mut self, id: ExprId) -> Values {
        let expr = &self.program[id];
        let ty = expr.ty.ty;
        match expr.kind {
            ExprKind::WideConstant(words) => {
                words.iter().map(|&word| self.builder.constant(Type::I64, word)).collect()
            }
            ExprKind::Read(lvalue) => self.read(lvalue),
            ExprKind::Address(lvalue) => smallvec![self.address(lvalue).pointer],
            ExprKind::Swizzle(vector, picks) => swizzle(&self.values(vector), &picks[..ty.lanes()]),
            ExprKind::Splat(lane) => smallvec![self.value(lane); ty.lanes()],
            ExprKind::Vector(ref parts) => {
                parts.iter().flat_map(|&part| self.values(part)).collect()
            }
            ExprKind::Convert(operand) => self.convert(operand, ty),
            ExprKind::Apply(operation, ref operands) => {
                self.apply(operation, &operands[..operation.arity()], ty, expr.span)
            }
            ExprKind::Conditional(_) => self.conditional_chain(id, None),
            ExprKind::Assign { lvalue, value } => {
                let values = self.values(value);
                let lanes = self.select_lanes(lvalue);
                self.set_position(self.program[lvalue].span);
                self.store(&lanes, &values);
                values
            }
            ExprKind::Update { lvalue, value, gives_previous } => {
                let lanes = self.select_lanes(lvalue);
                self.set_position(self.program[lvalue].span);
                // `value` has no side effects, so no other update overwrites `previous`.
                self.previous = self.load(&lanes);
                let values = self.values(value);
                self.store(&lanes, &values);
                if gives_previous { self.previous.clone() } else { values }
            }
            ExprKind::Previous => self.previous.clone(),
            ExprKind::Comma([first, second]) => {
                self.discard(first);
                self.values(second)
            }
            ExprKind::Call(callee, ref args) => self.call(callee, None, args, expr.span),
            ExprKind::Builtin(ref overload, ref args) => {
                let args: SmallVec<[Values; 4]> =
                    args.iter().map(|&arg| self.values(arg)).collect();
                self.set_position(expr.span);
                overload.write(self.destination(), &args)
            }
            ExprKind::Statements { body, result } => {
                self.statement_expression(body, result, Self::values).unwrap_or_default()
            }
            ExprKind::Print(ref args) => {
                let args: Values = args.iter().flat_map(|&arg| self.values(arg)).collect();
                self.set_position(expr.span);
                smallvec![self.builder.value(Op::Print, &args, Type::I32)]
            }
            ExprKind::Launch(kernel, ref operands) => {
                self.launch(kernel, operands, expr.span);
                Values::new()
            }
            ExprKind::Enqueue(ref args) => smallvec![self.enqueue(args, expr.span)],
            ExprKind::ChildGroupItems => smallvec![self.child_group_items()],
            ExprKind::ChildSubGroupSize => smallvec![self.child_sub_group_size()],
            ExprKind::ChildSubGroups(range) => smallvec![self.child_sub_groups(range)],
            _ => unreachable!("the parser reads every lvalue whose value it needs"),
        }
    }

    fn convert(&mut self, operand: ExprId, to: CType) -> Values {
        if to == CType::Void {
            self.discard(operand);
            return Values::new();
        }
        let from = self.program.ty(operand);
        let mut values = self.values(operand);
        if from.is_int128() || to.is_int128() {
            return int128::convert(&mut self.builder, &values, from, to);
        }
        for value in &mut values {
            let conversion = match (from, to) {
                (CType::Numbers(from, _), CType::Numbers(to, _)) => {
                    *value = builtins::cast(self.destination(), *value, from, to);
                    continue;
                }
                (CType::Numbers(..), _) => Conversion::IntToPtr,
                (_, CType::Numbers(..)) => Conversion::PtrToInt,
                _ => Conversion::Space,
            };
            *value = self.builder.convert(conversion, *value, self.program.types.lane_type(to));
        }
        values
    }

    fn apply(
        &mut self,
        operation: Operation,
        operands: &[ExprId],
        ty: CType,
        span: SourceSpan,
    ) -> Values {
        let first_type = self.program.ty(operands[0]);
        let mut operands: SmallVec<[Values; 3]> =
            operands.iter().map(|&operand| self.values(operand)).collect();
        self.set_position(span);
        if let CType::Int128 { is_signed } = first_type {
            return int128::apply(&mut self.builder, operation, is_signed, &operands);
        }
        if let Operation::CompareSwapped(_) | Operation::AddMul = operation {
            operands.rotate_left(1);
        }
        let op = operation.op();
        let lane_type = self.program.types.lane_type(ty);
        let has_quick_form =
            ty.numbers().is_some_and(|(element, _)| element.has_quick_operations());
        let is_quick =
            self.options().unsafe_math && has_quick_form && op == Op::binary(Binary::FDiv);
        let op = if is_quick { Op::Quick(Quick::Divide) } else { op };
        let lane = |lane: usize| {
            let args: Values = operands.iter().map(|operand| operand[lane]).collect();
            self.builder.value(op.clone(), &args, lane_type)
        };
        (0..ty.lanes()).map(lane).collect()
    }

    /// Lowers a chain of conditionals as one flat block. An aggregate result is written to `into`.
    pub(super) fn conditional_chain(
        &mut self,
        mut id: ExprId,
        into: Option<LvalueAddress>,
    ) -> Values {
        let arm = |this: &mut Self, value: ExprId| match into {
            Some(lvalue) => {
                this.evaluate_into(lvalue, value);
                Values::new()
            }
            None => this.values(value),
        };
        let program = self.program;
        let operands = |id: ExprId| {
            if let ExprKind::Conditional(operands) = program[id].kind {
                Some(operands)
            } else {
                None
            }
        };
        if let Some([test, then, otherwise]) =
            operands(id).filter(|&[.., otherwise]| operands(otherwise).is_none())
        {
            let test = self.value(test);
            self.builder.begin_if(test);
            let values = arm(self, then);
            self.builder.begin_else(&values);
            let values = arm(self, otherwise);
            return self.builder.end(&values);
        }
        let chain = self.builder.begin_block();
        while let Some([test, then, otherwise]) = operands(id) {
            let test = self.value(test);
            self.builder.begin_if(test);
            let values = arm(self, then);
            self.builder.break_to(chain, &values);
            self.builder.end(&[]);
            id = otherwise;
        }
        let values = arm(self, id);
        self.builder.end(&values)
    }

    /// Lowers a call. An aggregate result is written to `result`.
    pub(super) fn call(
        &mut self,
        callee: FunctionId,
        result: Option<LvalueAddress>,
        args: &[ExprId],
        span: SourceSpan,
    ) -> Values {
        let mut values: Values = result.iter().map(|lvalue| lvalue.pointer).collect();
        for &arg in args {
            if self.program.ty(arg).is_aggregate() {
                let copy = self.slot(self.program.ty(arg));
                self.evaluate_into(copy, arg);
                values.push(copy.pointer);
            } else {
                values.extend(self.values(arg));
            }
        }
        self.set_position(span);
        let id = self.shared.callee(self.function, callee, span);
        self.builder.call(id, &values, &self.shared.result_types(callee))
    }
}
