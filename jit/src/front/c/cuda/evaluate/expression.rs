//! Evaluates rvalues and calls.

use smallvec::{SmallVec, smallvec};

use super::memory::ObjectId;
use super::{Evaluator, Interrupt, Lane, Lanes, Outcome, arithmetic, refuse};
use crate::front::c::ast::{Expr, ExprId, ExprKind, FunctionId, Operation};
use crate::front::c::constant::call_builtin;
use crate::front::c::types::CType;
use crate::ir::Binary;

const MAX_CALL_DEPTH: u32 = 512;
/// The steps of a built-in function, whose IR is written for each call.
const BUILTIN_STEPS: u64 = 64;

const RUN_TIME_FUNCTION: &str = "it calls a function that is not `constexpr`, or not yet defined";

impl Evaluator<'_> {
    /// Evaluates a scalar or pointer expression.
    pub(super) fn value(&mut self, id: ExprId) -> Outcome<Lane> {
        Ok(self.values(id)?[0])
    }

    pub(super) fn is_true(&mut self, test: ExprId) -> Outcome<bool> {
        Ok(self.value(test)?.number()? != 0)
    }

    /// Evaluates an expression of any type for its side effects.
    pub(super) fn discard(&mut self, id: ExprId) -> Outcome<()> {
        let expr = &self.tree()[id];
        if expr.ty.ty.is_aggregate() || expr.is_lvalue() {
            self.address(id).map(drop)
        } else {
            self.values(id).map(drop)
        }
    }

    /// Evaluates an expression that is not an aggregate, and returns its lanes. `void` has none.
    pub(super) fn values(&mut self, id: ExprId) -> Outcome<Lanes> {
        self.step(self.tree()[id].span, |this| this.compute_values(id))
    }

    fn compute_values(&mut self, id: ExprId) -> Outcome<Lanes> {
        let ty = self.tree().ty(id);
        Ok(match self.tree()[id].kind {
            ExprKind::Constant(bits) => smallvec![Lane::from_bits(bits)],
            ExprKind::WideConstant(words) => words.map(Lane::from_bits).into(),
            ExprKind::Read(lvalue) => self.read_lvalue(lvalue)?,
            ExprKind::Address(lvalue) => smallvec![self.address(lvalue)?],
            ExprKind::Swizzle(vector, picks) => {
                let lanes = self.values(vector)?;
                let pick = |&pick: &u8| lanes.get(usize::from(pick)).copied().unwrap_or_default();
                picks[..ty.lanes()].iter().map(pick).collect()
            }
            ExprKind::Splat(lane) => smallvec![self.value(lane)?; ty.lanes()],
            ExprKind::Vector(_) => self.operand_values(id)?.into_iter().flatten().collect(),
            ExprKind::Convert(operand) if ty == CType::Void => {
                self.discard(operand)?;
                Lanes::new()
            }
            ExprKind::Convert(operand) => {
                arithmetic::convert(self.values(operand)?, self.tree().ty(operand), ty)?
            }
            ExprKind::Apply(operation, operands) => self.apply(operation, operands, ty)?,
            ExprKind::Conditional(operands) => {
                let arm = self.chosen_arm(operands)?;
                self.values(arm)?
            }
            ExprKind::Assign { lvalue, value } => {
                let values = self.values(value)?;
                let lanes = self.select_lanes(lvalue)?;
                self.store(&lanes, &values)?;
                values
            }
            ExprKind::Update { lvalue, value, gives_previous } => {
                let lanes = self.select_lanes(lvalue)?;
                let previous = self.load(&lanes)?;
                let outer_previous = std::mem::replace(&mut self.frame.previous, previous);
                let values = self.values(value)?;
                let previous = std::mem::replace(&mut self.frame.previous, outer_previous);
                self.store(&lanes, &values)?;
                if gives_previous { previous } else { values }
            }
            ExprKind::Previous if !self.frame.previous.is_empty() => self.frame.previous.clone(),
            ExprKind::Comma([first, second]) => {
                self.discard(first)?;
                self.values(second)?
            }
            ExprKind::Call(callee, _) => self.call(id, callee, None)?,
            ExprKind::Builtin(..) => self.builtin(id)?,
            ExprKind::Statements { body, result } => {
                self.statements_before_result(body, result.is_some())?;
                match result {
                    Some(result) => self.values(result)?,
                    None => Lanes::new(),
                }
            }
            _ => return refuse("it has an operation that cannot run at compile time"),
        })
    }

    pub(super) fn chosen_arm(&mut self, [test, then, otherwise]: [ExprId; 3]) -> Outcome<ExprId> {
        Ok(if self.is_true(test)? { then } else { otherwise })
    }

    /// Copies an expression's operands out of the tree, which may grow while they are evaluated.
    fn operands(&self, id: ExprId) -> SmallVec<[ExprId; 8]> {
        let mut operands = SmallVec::new();
        self.tree()[id].kind.for_each_operand(|operand| operands.push(operand));
        operands
    }

    fn operand_values(&mut self, id: ExprId) -> Outcome<Vec<Lanes>> {
        self.operands(id).into_iter().map(|operand| self.values(operand)).collect()
    }

    fn apply(&mut self, operation: Operation, operands: [ExprId; 3], ty: CType) -> Outcome<Lanes> {
        let operands = &operands[..operation.arity()];
        let first = self.values(operands[0])?;
        let first_type = self.tree().ty(operands[0]);

        // The parser turns a cheap `?:`, `&&` or `||` into an operation without a branch. What the
        // source does not evaluate may divide by zero or read a run-time variable.
        let is_pure = |&operand: &ExprId| self.tree()[operand].cost != Expr::HAS_EFFECTS;
        if first_type == CType::BOOL && operands[1..].iter().all(is_pure) {
            match (operation, first[0].number()?) {
                (Operation::Select, 0) => return self.values(operands[2]),
                (Operation::Select, _) => return self.values(operands[1]),
                (Operation::Binary { op: Binary::And, .. }, 0)
                | (Operation::Binary { op: Binary::Or, .. }, 1) => return Ok(first),
                _ => {}
            }
        }
        let mut values: SmallVec<[Lanes; 3]> = smallvec![first];
        for &operand in &operands[1..] {
            values.push(self.values(operand)?);
        }
        if first_type.is_int128() {
            self.memory.take_steps(BUILTIN_STEPS)?;
        }
        arithmetic::apply(&self.tree().types, operation, &values, first_type, ty)
    }

    fn builtin(&mut self, id: ExprId) -> Outcome<Lanes> {
        let mut args = Vec::new();
        for arg in self.operands(id) {
            let Some((scalar, _)) = self.tree().ty(arg).numbers() else {
                return refuse(RUN_TIME_FUNCTION);
            };
            let bits = self.values(arg)?.into_iter().map(Lane::number).collect::<Outcome<_>>()?;
            args.push((scalar, bits));
        }
        self.memory.take_steps(BUILTIN_STEPS)?;
        let ExprKind::Builtin(overload, _) = &self.tree()[id].kind else {
            unreachable!("the caller saw a built-in function")
        };
        match call_builtin(overload, &args) {
            Some(bits) => Ok(bits.into_iter().map(Lane::from_bits).collect()),
            None if overload.is_launch_query() => refuse(
                "it depends on the launch, which gives a size only to `extern __shared__` arrays",
            ),
            None => refuse(RUN_TIME_FUNCTION),
        }
    }

    /// Evaluates the call `id`. An aggregate result is written to `result_address`.
    pub(super) fn call(
        &mut self,
        id: ExprId,
        callee: FunctionId,
        result_address: Option<Lane>,
    ) -> Outcome<Lanes> {
        let may_run = self.program.define(callee);
        let (true, Some(body)) = (may_run, self.tree()[callee].body) else {
            return refuse(RUN_TIME_FUNCTION);
        };
        if self.call_depth == MAX_CALL_DEPTH {
            return refuse("its calls nest more than 512 deep");
        }
        let mut frame = self.new_frame(Some(callee));
        frame.result_address = result_address;
        for (index, arg) in self.operands(id).into_iter().enumerate() {
            let Some(&variable) = self.tree()[callee].params.get(index) else {
                self.discard(arg)?;
                continue;
            };
            let object = ObjectId::Local { frame: frame.serial, variable };
            self.memory.create(object, self.size_of(self.tree().ty(arg)));
            frame.objects.push(object);
            self.evaluate_into(Lane::start_of(object), arg)?;
        }

        let caller = std::mem::replace(&mut self.frame, frame);
        self.call_depth += 1;
        let outcome = self.statement(body);
        self.call_depth -= 1;
        let frame = std::mem::replace(&mut self.frame, caller);
        for object in frame.objects {
            self.memory.remove(object);
        }
        let ty = self.tree().ty(id);
        match outcome {
            Err(Interrupt::NotConstant(reason)) => refuse(reason),
            Err(Interrupt::Jump(_)) => refuse("it jumps into a statement"),
            Err(Interrupt::Return) if frame.result.len() == ty.lanes() => Ok(frame.result),
            _ if ty == CType::Void => Ok(Lanes::new()),
            _ => refuse("it calls a function that ends without returning a value"),
        }
    }
}
