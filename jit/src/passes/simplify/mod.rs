//! Constant folding and value numbering in one walk, which also simplifies constructs.

mod control;
mod fold;
mod loop_exits;
mod memory;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{
    Conversion, Effect, Function, Inst, Op, Pos, Region, Type, Value, ValueMap, Variable,
};
use control::ConstructExits;
pub(super) use fold::compare_offsets;
use loop_exits::Branch;
use memory::KnownMemory;

/// How many rules may trigger one another, so that a long chain of instructions causes no deep
/// recursion.
const MAX_FOLD_DEPTH: u32 = 8;

pub fn run(function: &mut Function, variables: &[Variable]) {
    run_keeping_exits_if(false, function, variables);
}

/// As [`run`]. If `keeps_exits` is set, a branch that leaves a loop is not simplified by its
/// condition.
pub fn run_keeping_exits_if(keeps_exits: bool, function: &mut Function, variables: &[Variable]) {
    let mut body = std::mem::take(&mut function.body);
    let mut simplifier = Simplifier {
        facts: vec![SimplifiedValue::default(); function.value_count()],
        exits: ConstructExits::of(&body, function.label_count()),
        kept_exits: if keeps_exits { loop_exits::branches(&body) } else { FxHashSet::default() },
        is_in_kept_block: false,
        function,
        variables,
        map: ValueMap::default(),
        numbers: FxHashMap::default(),
        memory: KnownMemory::default(),
        is_open: Vec::new(),
        scope: 0,
        out: Vec::new(),
        pos: Pos::default(),
        clock: 0,
        fold_depth: 0,
    };
    simplifier.region(&mut body, None);
    function.body = body;
}

/// A pure instruction, as the key for value numbering. Unused operands are [`ABSENT`].
#[derive(Clone, PartialEq, Eq, Hash)]
struct Expression {
    op: Op,
    args: [Value; 3],
    ty: Type,
}

const ABSENT: Value = Value(u32::MAX);

/// The number of a region, in the order in which regions open.
type ScopeId = usize;

#[derive(Clone, Default)]
struct SimplifiedValue {
    expression: Option<Expression>,
    /// The clock's time at the value's definition, or zero for constants and the function's
    /// parameters.
    defined_at: u32,
    /// The value that a bool is known to have while that scope is open.
    truth: Option<(ScopeId, bool)>,
}

struct Simplifier<'a> {
    function: &'a mut Function,
    variables: &'a [Variable],
    map: ValueMap,
    facts: Vec<SimplifiedValue>,
    /// The value of each expression, and the scope in which it is available.
    numbers: FxHashMap<Expression, (ScopeId, Value)>,
    memory: KnownMemory,
    exits: Vec<ConstructExits>,
    /// The branches that may later be taken whatever their condition is.
    kept_exits: FxHashSet<Branch>,
    /// Whether the current region is a block with such an exit, which may then follow an `if` in
    /// it.
    is_in_kept_block: bool,
    /// By scope, whether the region encloses the current instruction.
    is_open: Vec<bool>,
    scope: ScopeId,
    /// The instructions of the current region so far.
    out: Vec<Inst>,
    pos: Pos,
    /// Counts definitions, to tell which of two values is older.
    clock: u32,
    fold_depth: u32,
}

impl Simplifier<'_> {
    /// Simplifies a region. `given` is a bool with the value that it has within the region.
    fn region(&mut self, region: &mut Region, given: Option<(Value, bool)>) {
        let outer_insts = std::mem::replace(&mut self.out, Vec::with_capacity(region.insts.len()));
        let outer_scope = std::mem::replace(&mut self.scope, self.is_open.len());
        self.is_open.push(true);
        if let Some((value, truth)) = given {
            self.learn(value, truth);
        }
        for mut inst in std::mem::take(&mut region.insts) {
            self.pos = inst.pos;
            for arg in &mut inst.args {
                *arg = self.resolve(*arg);
            }
            if inst.regions.is_empty() {
                self.operation(inst);
            } else {
                self.construct(inst);
            }
            if self.out.last().is_some_and(|last| last.op.effect() == Effect::Terminator) {
                break;
            }
        }
        self.is_open[self.scope] = false;
        self.scope = outer_scope;
        region.insts = std::mem::replace(&mut self.out, outer_insts);
    }

    /// Simplifies an instruction that is not a construct.
    #[inline(never)]
    fn operation(&mut self, mut inst: Inst) {
        match inst.op {
            _ if inst.op.effect() == Effect::Pure => {
                let result = inst.result();
                let value =
                    self.number(inst.op, &inst.args, self.function.ty(result), Some(result));
                return self.map.insert(result, value);
            }
            Op::Load(_) if let Some(value) = self.constant_load(&inst) => {
                return self.map.insert(inst.result(), value);
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic { .. } | Op::Zero { .. } => {
                inst.args[0] = self.specific(inst.args[0])
            }
            Op::Copy { .. } => {
                for arg in &mut inst.args {
                    *arg = self.specific(*arg);
                }
            }
            Op::Break(label) => self.exits[label.index()].note_break(&inst.args),
            _ => {}
        }
        if let Some(value) = self.note_memory(&inst) {
            return self.map.insert(inst.result(), value);
        }
        self.define(&inst.results);
        self.out.push(inst);
    }

    /// Returns the operand of a cast to generic, or else the pointer itself.
    fn specific(&self, pointer: Value) -> Value {
        if self.function.ty(pointer) != Type::GENERIC {
            return pointer;
        }
        self.converted(pointer, Conversion::Space).unwrap_or(pointer)
    }

    /// Returns the replacement of a value, which is a constant for a bool that is known here.
    fn resolve(&mut self, value: Value) -> Value {
        let value = self.map.get(value);
        match self.facts.get(value.index()).and_then(|facts| facts.truth) {
            Some((scope, truth)) if self.is_open[scope] => {
                self.function.constant(Type::Bool, u64::from(truth))
            }
            _ => value,
        }
    }

    fn facts_mut(&mut self, value: Value) -> &mut SimplifiedValue {
        if value.index() >= self.facts.len() {
            self.facts.resize(value.index() + 1, SimplifiedValue::default());
        }
        &mut self.facts[value.index()]
    }

    fn learn(&mut self, value: Value, truth: bool) {
        self.facts_mut(value).truth = Some((self.scope, truth));
    }

    fn define(&mut self, values: &[Value]) {
        self.clock += 1;
        for &value in values.iter() {
            self.facts_mut(value).defined_at = self.clock;
        }
    }

    /// Returns the operation and the operands that define a value, if it is pure.
    fn expression(&self, value: Value) -> Option<(&Op, [Value; 3])> {
        self.facts
            .get(value.index())?
            .expression
            .as_ref()
            .map(|expression| (&expression.op, expression.args))
    }

    fn converted(&self, value: Value, conversion: Conversion) -> Option<Value> {
        self.expression(value)
            .filter(|(op, _)| **op == Op::Convert(conversion))
            .map(|(_, args)| args[0])
    }

    /// Returns the value of a pure instruction. The instruction is emitted only if no simpler or
    /// earlier value serves.
    fn emit(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.number(op, args, ty, None)
    }

    fn number(&mut self, op: Op, args: &[Value], ty: Type, result: Option<Value>) -> Value {
        let mut expression = Expression { op, args: [ABSENT; 3], ty };
        expression.args[..args.len()].copy_from_slice(args);
        self.order_operands(&mut expression);
        let args = expression.args;
        let args = &args[..args.iter().take_while(|&&arg| arg != ABSENT).count()];
        if self.fold_depth < MAX_FOLD_DEPTH {
            self.fold_depth += 1;
            let folded = self.fold(&expression.op, args, ty);
            self.fold_depth -= 1;
            if let Some(value) = folded {
                return value;
            }
        }
        if let Some(&(_, value)) =
            self.numbers.get(&expression).filter(|(scope, _)| self.is_open[*scope])
        {
            return value;
        }
        let result = result.unwrap_or_else(|| self.function.new_value(ty));
        self.out.push(Inst::new(expression.op.clone(), args, &[result], self.pos));
        self.define(&[result]);
        self.facts_mut(result).expression = Some(expression.clone());
        self.numbers.insert(expression, (self.scope, result));
        result
    }

    /// Orders the operands of a commutative operation: a constant on the right, or else the older
    /// value on the left.
    fn order_operands(&self, expression: &mut Expression) {
        let commutes = expression.op.properties().is_commutative;
        let rank = |value: Value| {
            (self.function.as_constant(value).is_some(), self.defined_at(value), value)
        };
        if commutes && rank(expression.args[0]) > rank(expression.args[1]) {
            expression.args.swap(0, 1);
        }
    }

    fn defined_at(&self, value: Value) -> u32 {
        self.facts.get(value.index()).map_or(0, |facts| facts.defined_at)
    }
}
