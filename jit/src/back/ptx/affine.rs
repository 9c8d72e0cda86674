//! Addresses as sums of multiples of values.

use smallvec::SmallVec;

use crate::ir::{Binary, Conversion, Effect, Function, Inst, Op, Type, Value};

/// How far an index is taken apart.
const MOST_LEVELS: u32 = 6;

/// An i64, or an i32 that stands for its sign extension, and its factor.
pub type Term = (Value, i64);

/// `base`, moved by the terms and the constant.
pub struct Affine {
    pub base: Value,
    /// Sorted by value.
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i64,
}

/// The pure instruction behind each value.
pub struct Definitions(Vec<Option<Inst>>);

impl Definitions {
    pub fn of(function: &Function) -> Self {
        let mut definitions = vec![None; function.value_count()];
        function.body.walk(&mut |inst| {
            if inst.op.effect() == Effect::Pure {
                definitions[inst.result().index()] = Some(inst.clone());
            }
        });
        Self(definitions)
    }

    pub fn get(&self, value: Value) -> Option<&Inst> {
        self.0.get(value.index())?.as_ref()
    }

    /// The operation behind a value, if it means the same in 64 bits.
    pub fn exact(&self, function: &Function, value: Value) -> Option<(Binary, Value, Value)> {
        let inst = self.get(value)?;
        let Op::Binary { op, no_wrap } = inst.op else { return None };
        (no_wrap || function.ty(value) == Type::I64).then(|| (op, inst.args[0], inst.args[1]))
    }

    /// Takes an index apart only as far as that sets a constant or a `wanted` value free.
    pub fn affine(&self, function: &Function, pointer: Value, wanted: &impl Fn(Value) -> bool) -> Affine {
        let mut sum = Affine { base: pointer, terms: SmallVec::new(), constant: 0 };
        for _ in 0..MOST_LEVELS {
            let Some(offset) = self.get(sum.base).filter(|inst| inst.op == Op::Offset) else { break };
            sum.base = offset.args[0];
            self.add(function, &mut sum, (offset.args[1], 1), MOST_LEVELS, wanted);
        }
        sum.terms.sort_unstable();
        sum
    }

    /// Returns whether that set anything free.
    fn add(
        &self,
        function: &Function,
        sum: &mut Affine,
        term: Term,
        levels: u32,
        wanted: &impl Fn(Value) -> bool,
    ) -> bool {
        let (value, factor) = term;
        let signed = |value| function.as_constant(value).map(|bits| function.ty(value).signed(bits));
        if let Some(number) = signed(value) {
            sum.constant = sum.constant.wrapping_add(number.wrapping_mul(factor));
            return true;
        }
        let widened = self.get(value).filter(|inst| inst.op == Op::Convert(Conversion::SignExtend));
        let widened = widened.map(|inst| inst.args[0]).filter(|&word| function.ty(word) == Type::I32);
        let before = sum.terms.len();
        let mut add = |part, by: i64| self.add(function, sum, (part, factor.wrapping_mul(by)), levels - 1, wanted);
        match (widened, self.exact(function, value)) {
            _ if levels == 0 => {}
            (Some(word), _) => return add(word, 1),
            (_, Some((Binary::Mul, a, b))) if let Some(by) = signed(b) => return add(a, by),
            (_, Some((Binary::Shl, a, b))) if let Some(count @ 0..31) = signed(b) => return add(a, 1 << count),
            (_, Some((op @ (Binary::Add | Binary::Sub), a, b))) => {
                if add(a, 1) | add(b, if op == Binary::Add { 1 } else { -1 }) {
                    return true;
                }
                sum.terms.truncate(before);
            }
            _ => {}
        }
        sum.terms.push(term);
        wanted(value)
    }
}
