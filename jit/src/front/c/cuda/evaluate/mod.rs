//! Runs the typed tree at compile time, for C++'s constant expressions.
//!
//! The evaluator follows `lower`: numbers and pointers are lanes, and aggregates stay in memory. A
//! pointer is an object and an offset, so every access is checked.

mod arithmetic;
mod expression;
mod lvalue;
mod memory;
mod outer;
mod statement;

use smallvec::SmallVec;

use self::memory::{Memory, ObjectId};
use crate::front::c::ast::{ExprId, FunctionId, StaticData, TypedAst, VariableId};
use crate::front::c::source::SourceSpan;
use crate::front::stack::with_stack;
use crate::front::structurize::LabelId;
use crate::ir::Space;

/// The most expressions and statements under way at once, in all calls. It bounds the stack.
const MAX_NESTING: u32 = 1 << 15;

/// The program that is being parsed, whose functions get their bodies on demand.
pub trait PartialProgram {
    fn tree(&self) -> &TypedAst;

    /// Parses the function's body if need be. Returns whether it may run at compile time.
    fn define(&mut self, function: FunctionId) -> bool;
}

/// Why something has no value at compile time.
pub struct NotConstant {
    pub span: SourceSpan,
    /// A clause such as "it divides by zero".
    pub reason: String,
}

/// Evaluates an rvalue that is a scalar number. Each step is taken from `steps`.
pub fn number(
    program: &mut dyn PartialProgram,
    expr: ExprId,
    steps: &mut u64,
) -> Result<u128, NotConstant> {
    let span = program.tree()[expr].span;
    let mut evaluator = Evaluator::new(program, steps, span);
    let bits = evaluator.values(expr).and_then(|lanes| arithmetic::wide_number(&lanes));
    bits.map_err(|interrupt| evaluator.explain(interrupt))
}

/// Returns the bytes of a variable with static storage. They start as zeros, then get the
/// variable's `initializer` if it has one, and then the effects of `construct`.
pub fn object(
    program: &mut dyn PartialProgram,
    variable: VariableId,
    construct: Option<ExprId>,
    steps: &mut u64,
) -> Result<StaticData, NotConstant> {
    let span = program.tree()[variable].span;
    let mut evaluator = Evaluator::new(program, steps, span);
    let data = evaluator.static_object(variable, construct);
    data.map_err(|interrupt| evaluator.explain(interrupt))
}

/// One lane of a value: a number, or an address as a byte offset in `object`.
#[derive(Clone, Copy, Default)]
struct Lane {
    bits: u64,
    object: Option<ObjectId>,
}

type Lanes = SmallVec<[Lane; 2]>;

impl Lane {
    fn from_bits(bits: u64) -> Self {
        Self { bits, object: None }
    }

    fn start_of(object: ObjectId) -> Self {
        Self { bits: 0, object: Some(object) }
    }

    fn offset(self, bytes: u64) -> Self {
        Self { bits: self.bits.wrapping_add(bytes), ..self }
    }

    fn number(self) -> Outcome<u64> {
        match self.object {
            None => Ok(self.bits),
            Some(ObjectId::UnknownTarget(_)) => refuse(outer::READS_RUN_TIME_VALUE),
            Some(_) => refuse("it takes an address for a number"),
        }
    }
}

/// Why an expression or statement did not run to its end.
enum Interrupt {
    Jump(LabelId),
    Return,
    /// A reason for [`NotConstant`], whose place is [`Evaluator::span`].
    NotConstant(&'static str),
}

type Outcome<T> = Result<T, Interrupt>;

fn refuse<T>(reason: &'static str) -> Outcome<T> {
    Err(Interrupt::NotConstant(reason))
}

/// The state of one call, or of an expression that is evaluated outside any call.
#[derive(Default)]
struct Frame {
    /// A number that no other frame has, so that a dangling pointer never finds a new object.
    serial: u64,
    function: Option<FunctionId>,
    /// The objects that end with the frame.
    objects: Vec<ObjectId>,
    /// The memory in which the function returns an aggregate.
    result_address: Option<Lane>,
    result: Lanes,
    /// The old value of the lvalue of the innermost compound assignment.
    previous: Lanes,
}

struct Evaluator<'a> {
    program: &'a mut dyn PartialProgram,
    memory: Memory<'a>,
    frame: Frame,
    frame_count: u64,
    call_depth: u32,
    nesting: u32,
    /// The place of the innermost expression or statement under way. A failure leaves it as it is.
    span: SourceSpan,
}

impl<'a> Evaluator<'a> {
    fn new(program: &'a mut dyn PartialProgram, steps: &'a mut u64, span: SourceSpan) -> Self {
        Self {
            program,
            memory: Memory::new(steps),
            frame: Frame::default(),
            frame_count: 1,
            call_depth: 0,
            nesting: 0,
            span,
        }
    }

    fn tree(&self) -> &TypedAst {
        self.program.tree()
    }

    fn explain(&self, interrupt: Interrupt) -> NotConstant {
        let reason = match interrupt {
            Interrupt::NotConstant(reason) => reason,
            Interrupt::Jump(_) | Interrupt::Return => "it jumps out of the expression",
        };
        NotConstant { span: self.span, reason: reason.into() }
    }

    /// Runs one node of the tree, which is at `span`.
    fn step<T>(
        &mut self,
        span: SourceSpan,
        run: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let outer_span = std::mem::replace(&mut self.span, span);
        self.memory.take_steps(1)?;
        if self.nesting == MAX_NESTING {
            return refuse("its calls and expressions nest too deeply");
        }
        self.nesting += 1;
        let outcome = with_stack(|| run(self));
        self.nesting -= 1;
        if !matches!(outcome, Err(Interrupt::NotConstant(_))) {
            self.span = outer_span;
        }
        outcome
    }

    fn new_frame(&mut self, function: Option<FunctionId>) -> Frame {
        self.frame_count += 1;
        Frame { serial: self.frame_count, function, ..Frame::default() }
    }

    fn static_object(&mut self, id: VariableId, construct: Option<ExprId>) -> Outcome<StaticData> {
        let object = ObjectId::Outer(id);
        self.memory.create(object, self.size_of(self.tree()[id].ty.ty));
        self.initialise(id, Lane::start_of(object))?;
        if let Some(construct) = construct {
            self.discard(construct)?;
        }
        let contents = self.memory.remove(object).expect("it was created above");
        let mut data = StaticData { bytes: contents.bytes, ..StaticData::default() };
        for (offset, target) in contents.pointers {
            data.bases.insert(offset, self.static_target(target)?);
        }
        Ok(data)
    }

    /// Returns the variable that a pointer in a static variable's initial contents points into.
    fn static_target(&self, target: ObjectId) -> Outcome<VariableId> {
        match target {
            ObjectId::Outer(id) => match self.tree()[id].ty.space {
                Some(Space::Global | Space::Constant) => Ok(id),
                Some(Space::Local) => refuse("it points to a `__shared__` variable"),
                _ => refuse("it points to a local variable"),
            },
            ObjectId::UnknownTarget(_) => refuse(outer::READS_RUN_TIME_VALUE),
            ObjectId::Local { .. } | ObjectId::Value { .. } => {
                refuse("it points to a local variable or a temporary")
            }
        }
    }
}
