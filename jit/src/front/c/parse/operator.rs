//! Type-checks operators and builds their expressions. Operations on constant scalars are folded at
//! once.

use smallvec::SmallVec;

use super::CParser;
use super::int128::word_type;
use crate::builtins::CScalar;
use crate::front::c::ast::{ExprId, ExprKind, Operation};
use crate::front::c::context::Result;
use crate::front::c::source::SourceSpan;
use crate::front::c::token::{Token, TokenKind};
use crate::front::c::types::CType;
use crate::front::c::warning::Warning;
use crate::front::c::{constant, int128};
use crate::ir::{Binary, Compare, Unary};

/// The greatest cost of an operand that is evaluated speculatively, to avoid a branch.
const CHEAP: u8 = 8;

pub fn wrapping(op: Binary) -> Operation {
    Operation::Binary { op, no_wrap: false }
}

/// Returns the signed comparison that a token stands for, and whether it swaps the operands.
pub(super) fn comparison(kind: TokenKind) -> Option<(Compare, bool)> {
    Some(match kind {
        TokenKind::EqEq => (Compare::Eq, false),
        TokenKind::BangEq => (Compare::Ne, false),
        TokenKind::Less | TokenKind::Greater => (Compare::SLt, kind == TokenKind::Greater),
        TokenKind::LessEq | TokenKind::GreaterEq => (Compare::SLe, kind == TokenKind::GreaterEq),
        _ => return None,
    })
}

/// Returns the type that chooses the signed, unsigned or floating-point form of an operation on
/// values of `ty`, if they are numbers.
fn element_of(ty: CType) -> Option<CScalar> {
    match ty {
        CType::Int128 { is_signed } => Some(word_type(is_signed)),
        _ => ty.numbers().map(|(element, _)| element),
    }
}

impl CParser<'_> {
    /// Builds an operation on each lane, or folds it if all operands are constants.
    pub fn apply(
        &mut self,
        operation: Operation,
        operands: &[ExprId],
        ty: CType,
        span: SourceSpan,
    ) -> ExprId {
        match self.fold(operation, operands, ty) {
            Some(bits) => self.wide_constant(bits, ty, span),
            None => self.add_expr(
                ExprKind::Apply(
                    operation,
                    [0, 1, 2].map(|index| operands[index.min(operands.len() - 1)]),
                ),
                ty,
                span,
            ),
        }
    }

    /// Returns the result of an operation on constant scalars.
    fn fold(&self, operation: Operation, operands: &[ExprId], ty: CType) -> Option<u128> {
        let first_type = self.ty(operands[0]);
        if let CType::Int128 { is_signed } = first_type {
            let known: Option<SmallVec<[u128; 2]>> =
                operands.iter().map(|&operand| self.program.constant_bits(operand)).collect();
            return Some(int128::evaluate(operation, is_signed, &known?));
        }
        let known: Option<SmallVec<[u64; 3]>> =
            operands.iter().map(|&operand| self.program.as_constant(operand)).collect();
        let [from, to] = [first_type, ty].map(|ty| self.program.types.lane_type(ty));
        constant::apply(operation, from, to, &known?).map(u128::from)
    }

    fn zero(&mut self, ty: CType, span: SourceSpan) -> ExprId {
        let zero = self.constant(0, CType::INT, span);
        self.convert(zero, ty)
    }

    /// Converts `bool`s to integers that have all bits set for true.
    pub(super) fn mask(&mut self, truths: ExprId, ty: CType) -> ExprId {
        let span = self.span(truths);
        let operands = [self.zero(ty, span), self.convert(truths, ty)];
        self.apply(wrapping(Binary::Sub), &operands, ty, span)
    }

    /// Converts `bool`s to the result type of a comparison between values of type `compared`.
    fn comparison_result(&mut self, truths: ExprId, compared: CType) -> ExprId {
        match compared {
            CType::Numbers(element, lanes @ 2..) => {
                self.mask(truths, CType::Numbers(element.signed(), lanes))
            }
            _ => self.convert(truths, CType::INT),
        }
    }

    /// Converts each lane to a `bool` that says whether it is not zero.
    fn lane_conditions(&mut self, value: ExprId) -> Result<ExprId> {
        match self.ty(value) {
            CType::Numbers(_, lanes @ 2..) => {
                Ok(self.convert(value, CType::Numbers(CScalar::Bool, lanes)))
            }
            _ => self.condition_value(value),
        }
    }

    pub fn prefix(&mut self, operator: Token, operand: ExprId) -> Result<ExprId> {
        let span = operator.span();
        if operator.kind == TokenKind::Bang {
            let truths = self.lane_conditions(operand)?;
            let negated =
                self.apply(Operation::Unary(Unary::Not), &[truths], self.ty(truths), span);
            return Ok(self.comparison_result(negated, self.ty(operand)));
        }
        let operand = self.promote(operand);
        let ty = self.ty(operand);
        match (operator.kind, element_of(ty)) {
            (TokenKind::Plus, Some(_)) => Ok(operand),
            (TokenKind::Tilde, Some(element)) if !element.is_float() => {
                Ok(self.apply(Operation::Unary(Unary::Not), &[operand], ty, span))
            }
            (TokenKind::Minus, Some(element)) if element.is_float() => Ok(self.negated(operand)),
            (TokenKind::Minus, Some(_)) => {
                let zero = self.zero(ty, span);
                self.binary(operator, zero, operand)
            }
            _ => self.fail_at(operator, &format!("{{}} cannot take `{}`", self.type_name(ty))),
        }
    }

    fn negated(&mut self, float: ExprId) -> ExprId {
        self.apply(Operation::Unary(Unary::FNeg), &[float], self.ty(float), self.span(float))
    }

    /// Returns the type that the usual arithmetic conversions give. A scalar takes the type of a
    /// vector, though a `long long` must be known to fit 64 bits for that.
    fn common_type(&self, left: ExprId, right: ExprId) -> Option<CType> {
        use CType::{Int128, Numbers};
        let is_narrow = |operand| self.is_known_to_fit_a_word(operand);
        match (self.ty(left), self.ty(right)) {
            (Numbers(a, 1), Numbers(b, 1)) => Some(CType::scalar(a.max(b).promoted())),
            (Numbers(scalar, 1), vector @ Numbers(element, _))
            | (vector @ Numbers(element, _), Numbers(scalar, 1)) => {
                (element.is_float() || !scalar.is_float()).then_some(vector)
            }
            (a @ Numbers(..), b @ Numbers(..)) => (a == b).then_some(a),
            (Int128 { is_signed: a }, Int128 { is_signed: b }) => {
                Some(Int128 { is_signed: a && b })
            }
            (wide @ Int128 { .. }, other @ Numbers(element, lanes))
            | (other @ Numbers(element, lanes), wide @ Int128 { .. }) => match lanes {
                _ if element.is_float() => Some(other),
                1 => Some(wide),
                _ => (is_narrow(left) || is_narrow(right)).then_some(other),
            },
            _ => None,
        }
    }

    pub(super) fn fail_operands(
        &mut self,
        operator: Token,
        left: ExprId,
        right: ExprId,
    ) -> Result<ExprId> {
        let types = [left, right].map(|operand| self.ty(operand));
        let [left, right] = types.map(|ty| self.type_name(ty));
        if types.iter().any(|ty| ty.is_int128()) && types.iter().any(|ty| ty.is_vector()) {
            let message = format!("this cannot take `{left}` and `{right}`");
            return Err(self.error_too_wide(operator.span(), message));
        }
        self.fail_at(operator, &format!("{{}} cannot take `{left}` and `{right}`"))
    }

    pub fn binary(&mut self, operator: Token, left: ExprId, right: ExprId) -> Result<ExprId> {
        let kind = operator.kind;
        let span = operator.span();
        match kind {
            TokenKind::AmpAmp | TokenKind::PipePipe => return self.logical(operator, left, right),
            TokenKind::Shl | TokenKind::Shr => return self.shift(operator, left, right),
            _ if self.ty(left).is_pointer() || self.ty(right).is_pointer() => {
                return self.pointer_operator(operator, left, right);
            }
            _ => {}
        }
        let Some(mut ty) = self.common_type(left, right) else {
            return self.fail_operands(operator, left, right);
        };
        if comparison(kind).is_some() {
            ty = self.narrow_comparison([left, right], ty).unwrap_or(ty);
        }
        let element = element_of(ty).expect("the common type holds numbers");
        let operands = [left, right].map(|operand| self.convert(operand, ty));
        let op = match kind {
            _ if let Some((compare, is_swapped)) = comparison(kind) => {
                let truths = self.compare(element.compare(compare), is_swapped, operands, span);
                return Ok(self.comparison_result(truths, ty));
            }
            TokenKind::Plus => Binary::Add,
            TokenKind::Minus => Binary::Sub,
            TokenKind::Star => Binary::Mul,
            TokenKind::Slash => Binary::SDiv,
            _ if element.is_float() => return self.fail_operands(operator, left, right),
            TokenKind::Percent => Binary::SRem,
            TokenKind::Amp => Binary::And,
            TokenKind::Pipe => Binary::Or,
            _ => Binary::Xor,
        };
        if matches!(op, Binary::SDiv | Binary::SRem)
            && !element.is_float()
            && self.program.constant_bits(operands[1]) == Some(0)
        {
            self.cx.warn(Warning::DivisionByZero, span, "this divides by zero");
        }
        let no_wrap = ty.lanes() == 1
            && element.is_signed()
            && matches!(op, Binary::Add | Binary::Sub | Binary::Mul);
        let op = element.binary(op);
        let result = self.contract(op, operands, span);
        Ok(result
            .unwrap_or_else(|| self.apply(Operation::Binary { op, no_wrap }, &operands, ty, span)))
    }

    pub fn compare(
        &mut self,
        compare: Compare,
        is_swapped: bool,
        [left, right]: [ExprId; 2],
        span: SourceSpan,
    ) -> ExprId {
        let ty = CType::Numbers(CScalar::Bool, self.ty(left).vector_lanes());
        let operation = if is_swapped {
            Operation::CompareSwapped(compare)
        } else {
            Operation::Compare(compare)
        };
        self.apply(operation, &[left, right], ty, span)
    }

    /// Contracts a sum or difference with a product into one multiply-add, if that is allowed.
    fn contract(
        &mut self,
        op: Binary,
        [left, right]: [ExprId; 2],
        span: SourceSpan,
    ) -> Option<ExprId> {
        let factors = |operand: ExprId| match self.program[operand].kind {
            ExprKind::Apply(Operation::Binary { op: Binary::FMul, .. }, [a, b, _])
                if self.contracts =>
            {
                Some((a, b))
            }
            _ => None,
        };
        let (operation, operands) = match (op, factors(left), factors(right)) {
            (Binary::FAdd, Some((a, b)), _) => (Operation::MulAdd, [a, b, right]),
            (Binary::FSub, Some((a, b)), _) => (Operation::MulAdd, [a, b, self.negated(right)]),
            (Binary::FAdd, _, Some((a, b))) => (Operation::AddMul, [left, a, b]),
            (Binary::FSub, _, Some((a, b))) => (Operation::AddMul, [left, self.negated(a), b]),
            _ => return None,
        };
        Some(self.apply(operation, &operands, self.ty(left), span))
    }

    fn shift(&mut self, operator: Token, left: ExprId, count: ExprId) -> Result<ExprId> {
        let value = self.promote(left);
        let ty = self.ty(value);
        let counts = self.ty(count).vector_lanes();
        match (element_of(ty), element_of(self.ty(count))) {
            (Some(a), Some(b))
                if !a.is_float()
                    && !b.is_float()
                    && (counts == 1 || counts == ty.vector_lanes()) =>
            {
                let op = if operator.kind == TokenKind::Shl {
                    Binary::Shl
                } else {
                    a.binary(Binary::SShr)
                };
                let operands = [value, self.convert(count, ty)];
                Ok(self.apply(wrapping(op), &operands, ty, operator.span()))
            }
            _ => self.fail_operands(operator, left, count),
        }
    }

    fn logical(&mut self, operator: Token, left: ExprId, right: ExprId) -> Result<ExprId> {
        let is_and = operator.kind == TokenKind::AmpAmp;
        let span = operator.span();
        let both = wrapping(if is_and { Binary::And } else { Binary::Or });
        if self.ty(left).is_vector() || self.ty(right).is_vector() {
            let Some(CType::Numbers(element, lanes)) = self.common_type(left, right) else {
                return self.fail_operands(operator, left, right);
            };
            let operands = [left, right]
                .map(|operand| self.convert(operand, CType::Numbers(CScalar::Bool, lanes)));
            let truths = self.apply(both, &operands, self.ty(operands[0]), span);
            return Ok(self.comparison_result(truths, CType::Numbers(element, lanes)));
        }
        let left = self.condition_value(left)?;
        let right = self.condition_value(right)?;
        let truth = if self.program[right].cost <= CHEAP && self.program.as_constant(left).is_none()
        {
            self.apply(both, &[left, right], CType::BOOL, span)
        } else {
            let decided = self.constant(u64::from(!is_and), CType::BOOL, span);
            self.branch(if is_and { [left, right, decided] } else { [left, decided, right] }, span)
        };
        Ok(self.convert(truth, CType::INT))
    }

    /// Builds a conditional, or a select if both results are cheap.
    pub fn branch(
        &mut self,
        operands @ [test, then, otherwise]: [ExprId; 3],
        span: SourceSpan,
    ) -> ExprId {
        let ty = self.ty(then);
        match self.program.as_constant(test) {
            Some(0) => otherwise,
            Some(_) => then,
            None if ty.lanes() > 0
                && !matches!(ty, CType::Image(_))
                && self.program[then].cost.max(self.program[otherwise].cost) <= CHEAP =>
            {
                let test = self.convert(test, CType::Numbers(CScalar::Bool, ty.lanes() as u8));
                self.apply(Operation::Select, &[test, then, otherwise], ty, span)
            }
            None => self.add_expr(ExprKind::Conditional(operands), ty, span),
        }
    }

    /// Type-checks and builds `?:`.
    pub(super) fn conditional_operator(
        &mut self,
        test: ExprId,
        then: ExprId,
        otherwise: ExprId,
        span: SourceSpan,
    ) -> Result<ExprId> {
        let [then, otherwise] = [then, otherwise].map(|arm| {
            if self.ty(test).is_vector() { self.narrow_if_known_to_fit(arm) } else { arm }
        });
        let a = self.ty(then);
        let b = self.ty(otherwise);
        if [a, b].iter().any(|&ty| self.program.types.block(ty).is_some()) {
            return self.fail(
                span,
                "which block this is must be known when compiling; call one or the other instead",
            );
        }
        let ty = match self.common_type(then, otherwise) {
            Some(ty) => Some(ty),
            None if a == b => Some(a),
            None if a == CType::Void || b == CType::Void => Some(CType::Void),
            None => {
                self.common_pointer(then, otherwise, Some(Warning::ConditionalTypeMismatch), span)?
            }
        };
        let Some(ty) = ty else {
            return self.fail(
                span,
                format!(
                    "the results of `?:` do not match: `{}` and `{}`",
                    self.type_name(a),
                    self.type_name(b)
                ),
            );
        };
        let CType::Numbers(selector, lanes @ 2..) = self.ty(test) else {
            let operands =
                [self.condition_value(test)?, self.convert(then, ty), self.convert(otherwise, ty)];
            return Ok(self.branch(operands, span));
        };
        let ty = match ty {
            CType::Numbers(element, count)
                if !selector.is_float() && (count == 1 || count == lanes) =>
            {
                CType::Numbers(
                    if a == b && count == 1 {
                        a.numbers().map_or(element, |own| own.0.max(CScalar::Char))
                    } else {
                        element
                    },
                    lanes,
                )
            }
            _ => {
                return self.fail(
                    span,
                    format!(
                        "`{}` cannot choose lanes of `{}`",
                        self.type_name(self.ty(test)),
                        self.type_name(ty)
                    ),
                );
            }
        };
        let signed = CType::Numbers(selector.signed(), lanes);
        let sign = [self.convert(test, signed), self.zero(signed, span)];
        let operands = [
            self.compare(Compare::SLt, false, sign, span),
            self.convert(then, ty),
            self.convert(otherwise, ty),
        ];
        Ok(self.apply(Operation::Select, &operands, ty, span))
    }
}
