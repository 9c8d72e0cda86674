//! Finds the global ids and sizes that CUDA C spells out, as in
//! `blockIdx.x * blockDim.x + threadIdx.x`. A kernel that asks for nothing else of its groups can
//! then run in any groups, and later passes know how its ids count.
//!
//! The rules hold only for kernels that are [launched as in CUDA](crate::ir::Signature::is_cuda).

use smallvec::{SmallVec, smallvec};

use crate::analysis::definitions::Definitions;
use crate::ir::{Binary, Builder, Conversion, Function, Inst, Op, RangeQuery, Type, Value};

/// The most operands of one sum or product that are searched.
const MAX_OPERANDS: usize = 8;

type Operands = SmallVec<[Value; MAX_OPERANDS]>;

/// Returns whether it changed anything. The function must have been simplified.
pub fn run(function: &mut Function) -> bool {
    let counts_groups =
        |inst: &Inst| matches!(inst.op, Op::Range(RangeQuery::GroupId | RangeQuery::GroupCount, _));
    if !function.body.any(&mut |inst| counts_groups(inst)) {
        return false;
    }
    let mut finder = IdFinder {
        definitions: Definitions::of(function),
        is_rewritten: vec![false; function.value_count()],
    };
    Builder::rewrite(function, &mut |b, inst| {
        finder.rewrite(b, inst);
        None
    });
    finder.is_rewritten.contains(&true)
}

struct IdFinder {
    definitions: Definitions,
    /// By value, whether its instruction has changed since `definitions` was made.
    is_rewritten: Vec<bool>,
}

impl IdFinder {
    /// Changes a sum or a product in place, if two of its operands make a global id or size.
    fn rewrite(&mut self, b: &mut Builder, inst: &mut Inst) -> Option<()> {
        let Op::Binary { op: op @ (Binary::Add | Binary::Mul), .. } = inst.op else { return None };
        let ty = b.ty(inst.result());
        if !matches!(ty, Type::I32 | Type::I64) {
            return None;
        }
        let mut operands = self.operands(op, &inst.args);
        let query = if op == Binary::Add {
            let starts = |value, d| self.is_group_start(&b.function, value, d);
            let is_local =
                |value, d| self.query(&b.function, value) == Some((RangeQuery::LocalId, d));
            Op::Range(RangeQuery::GlobalId, take_pair(&mut operands, starts, is_local)?)
        } else {
            let counts =
                |value, d| self.query(&b.function, value) == Some((RangeQuery::GroupCount, d));
            let is_size = |value, d| self.is_group_size(&b.function, value, d);
            Op::Range(RangeQuery::GlobalSize, take_pair(&mut operands, counts, is_size)?)
        };
        let wide = b.value(query, &[], Type::I64);
        let found = b.resize(wide, ty, false);
        let neutral = b.constant(ty, u64::from(op == Binary::Mul));
        let rest = operands.into_iter().fold(neutral, |rest, operand| b.binary(op, operand, rest));
        inst.op = Op::binary(op);
        inst.args = smallvec![found, rest];
        self.is_rewritten[inst.result().index()] = true;
        Some(())
    }

    /// Returns the operands of a sum or a product, and of those within it.
    fn operands(&self, op: Binary, args: &[Value]) -> Operands {
        let mut operands = Operands::from_slice(args);
        let mut index = 0;
        while index < operands.len() && operands.len() < MAX_OPERANDS {
            let value = operands[index];
            match self.definitions.binary(value, op) {
                Some([left, right]) if !self.is_rewritten[value.index()] => {
                    operands[index] = left;
                    operands.push(right);
                }
                _ => index += 1,
            }
        }
        operands
    }

    /// Returns the query that a value holds, in 32 bits or in 64. Callers ask only for those whose
    /// results fit 31 bits.
    fn query(&self, function: &Function, mut value: Value) -> Option<(RangeQuery, u8)> {
        loop {
            let definition = self.definitions.get(value)?;
            value = definition.args[0];
            match definition.op {
                Op::Range(query, dimension) => return Some((query, dimension)),
                Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend)
                    if function.ty(value) == Type::I32 => {}
                Op::Convert(Conversion::Truncate) if function.ty(value) == Type::I64 => {}
                _ => return None,
            }
        }
    }

    fn is_group_size(&self, function: &Function, value: Value, dimension: u8) -> bool {
        let sizes = [RangeQuery::LocalSize, RangeQuery::EnqueuedLocalSize];
        let query = self.query(function, value);
        sizes.into_iter().any(|size| query == Some((size, dimension)))
    }

    /// Returns whether a value is the group's id times its size.
    fn is_group_start(&self, function: &Function, value: Value, dimension: u8) -> bool {
        let Some([a, b]) = self.definitions.binary(value, Binary::Mul) else { return false };
        [(a, b), (b, a)].into_iter().any(|(id, size)| {
            self.query(function, id) == Some((RangeQuery::GroupId, dimension))
                && self.is_group_size(function, size, dimension)
        })
    }
}

/// Removes two operands that pass the two tests in the same dimension, and returns that dimension.
fn take_pair(
    operands: &mut Operands,
    is_first: impl Fn(Value, u8) -> bool,
    is_second: impl Fn(Value, u8) -> bool,
) -> Option<u8> {
    (0..3).find(|&dimension| {
        let first = operands.iter().position(|&value| is_first(value, dimension));
        let second = operands.iter().position(|&value| is_second(value, dimension));
        let Some((first, second)) = first.zip(second) else { return false };
        operands.remove(first.max(second));
        operands.remove(first.min(second));
        true
    })
}
