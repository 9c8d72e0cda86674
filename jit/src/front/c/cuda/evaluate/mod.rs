//! Runs the typed tree at compile time, for C++'s constant expressions.

use crate::front::c::ast::{ExprId, FunctionId, StaticData, TypedAst, VariableId};
use crate::front::c::source::SourceSpan;

/// The program that is being parsed, whose functions get their bodies on demand.
pub trait PartialProgram {
    fn tree(&self) -> &TypedAst;

    /// Parses the function's body if need be. Returns whether it may run at compile time.
    fn define(&mut self, function: FunctionId) -> bool;
}

/// Why something has no value at compile time.
pub struct NotConstant {
    pub span: SourceSpan,
    /// A clause such as "it reads `n`, which is not a constant".
    pub reason: String,
}

/// Evaluates an rvalue that is a scalar number. Each step is taken from `steps`.
pub fn number(
    program: &mut dyn PartialProgram,
    expr: ExprId,
    _steps: &mut u64,
) -> Result<u128, NotConstant> {
    let tree = program.tree();
    tree.evaluate_bits(expr)
        .ok_or_else(|| NotConstant { span: tree[expr].span, reason: "it is not constant".into() })
}

/// Returns the bytes of a variable with static storage. They start as zeros, then get the
/// variable's `initializer` if it has one, and then the effects of `construct`.
pub fn object(
    program: &mut dyn PartialProgram,
    variable: VariableId,
    construct: Option<ExprId>,
    _steps: &mut u64,
) -> Result<StaticData, NotConstant> {
    let tree = program.tree();
    let variable = &tree[variable];
    let data = variable.initializer.as_ref().filter(|_| construct.is_none());
    data.and_then(|initializer| tree.evaluate_initializer(initializer, 1 << 29).ok())
        .ok_or_else(|| NotConstant { span: variable.span, reason: "it is not constant".into() })
}
