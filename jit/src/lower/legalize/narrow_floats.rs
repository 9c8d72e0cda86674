//! Legalises f16 and bf16: computes with them in f32, unless the target has the instruction.
//!
//! If the target cannot even convert such a float, it becomes the i16 with its bits. Otherwise it
//! keeps its type in control flow and in the instructions that the target has, and every other
//! instruction moves its bits.

use petrary_target::target::TargetSpec;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::builtins::narrow;
use crate::ir::{
    Binary, Builder, Conversion, FloatFormat, Function, Inst, Module, Op, Type, Unary, Value,
    Values, arithmetic_ops, control_flow_ops,
};
use crate::passes::clean_up;

/// The types that an instruction had before any 16-bit float became an integer.
#[derive(Clone, Copy)]
struct OriginalTypes {
    /// The type of the last operand. Any other operand that is a number has it too.
    operand: Type,
    result: Type,
}

pub fn widen_narrow_floats(module: &mut Module, target: &TargetSpec) {
    for function in &mut module.functions {
        for ty in &mut function.results {
            *ty = held_type(target, *ty);
        }
        if function.value_types().any(Type::is_narrow_float) {
            widen_function(function, target);
            clean_up(function, &module.variables);
        }
    }
}

/// Returns the type in which the target's code holds a value.
fn held_type(target: &TargetSpec, ty: Type) -> Type {
    match ty {
        Type::F16 if !target.instructions.f16.conversions => Type::I16,
        Type::BF16 if !target.instructions.bf16.conversions => Type::I16,
        _ => ty,
    }
}

fn bits_type(ty: Type) -> Type {
    if ty.is_narrow_float() { Type::I16 } else { ty }
}

fn widen_function(function: &mut Function, target: &TargetSpec) {
    let computations = find_computations(function);
    for value in (0..function.value_count()).map(Value::new) {
        if function.as_constant(value).is_none() {
            function.retype(value, held_type(target, function.ty(value)));
        }
    }
    Builder::rewrite(function, &mut |b, inst| {
        for arg in &mut inst.args {
            if let Some(bits) = b.function.as_constant(*arg) {
                *arg = b.constant(held_type(target, b.ty(*arg)), bits);
            }
        }
        let types = inst.results.first().and_then(|result| computations.get(result));
        let has_floats =
            inst.args.iter().chain(&inst.results).any(|&value| b.ty(value).is_narrow_float());
        if types.is_none() && (!has_floats || moves_narrow_floats(target, &inst.op)) {
            return None;
        }
        for arg in &mut inst.args {
            *arg = b.reinterpret(*arg, bits_type(b.ty(*arg)));
        }
        let bits = match types {
            Some(&types) => smallvec![Widening { b, target }.instruction(inst, types)],
            None => move_bits(b, inst),
        };
        let results = bits.into_iter().zip(&inst.results);
        Some(results.map(|(bits, &result)| b.reinterpret(bits, b.ty(result))).collect())
    });
}

/// Returns whether the target's back end can move a 16-bit float with this operation.
fn moves_narrow_floats(target: &TargetSpec, op: &Op) -> bool {
    match op {
        Op::Select | Op::Call(_) | control_flow_ops!() => true,
        Op::Load(_) | Op::Store(_) => target.accesses_narrow_floats(),
        _ => false,
    }
}

/// Writes a copy of an instruction that gives bits in place of 16-bit floats, and returns its
/// results.
fn move_bits(b: &mut Builder, inst: &Inst) -> Values {
    let new_result = |&result: &Value| b.function.new_value(bits_type(b.function.ty(result)));
    let results: Values = inst.results.iter().map(new_result).collect();
    b.push(Inst::new(inst.op.clone(), &inst.args, &results, inst.pos));
    results
}

/// Finds the instructions that do more with a 16-bit float than move it, by their results.
fn find_computations(function: &Function) -> FxHashMap<Value, OriginalTypes> {
    let mut found = FxHashMap::default();
    function.body.walk(&mut |inst| {
        let computes =
            inst.op != Op::Select && matches!(inst.op, arithmetic_ops!() | Op::Atomic { .. });
        if computes && let (Some(&last), &[result]) = (inst.args.last(), &inst.results[..]) {
            let types = OriginalTypes { operand: function.ty(last), result: function.ty(result) };
            if types.operand.is_narrow_float() || types.result.is_narrow_float() {
                found.insert(result, types);
            }
        }
    });
    found
}

/// Returns whether the target does this operation on 16-bit floats itself.
fn has_instruction(target: &TargetSpec, op: &Op, types: OriginalTypes) -> bool {
    let is_bf16 = types.operand == Type::BF16 || types.result == Type::BF16;
    let offered = if is_bf16 { target.instructions.bf16 } else { target.instructions.f16 };
    match *op {
        // The atomics that the target lacks have been expanded already.
        Op::Atomic { .. } => true,
        Op::Binary { op: Binary::FAdd | Binary::FSub | Binary::FMul, .. } | Op::Compare(_) => {
            offered.arithmetic
        }
        Op::Binary { op: Binary::FMin | Binary::FMax, .. }
        | Op::Unary(Unary::FNeg | Unary::FAbs) => offered.sign_and_order,
        Op::Fma => offered.fma,
        // Widening a bf16 is only a shift.
        Op::Convert(Conversion::FloatResize) => {
            offered.conversions
                && matches!((types.operand, types.result), (Type::F32, _) | (Type::F16, Type::F32))
        }
        _ => false,
    }
}

/// Writes operations on 16-bit floats, which it takes and returns as their bits.
struct Widening<'a> {
    b: &'a mut Builder,
    target: &'a TargetSpec,
}

impl Widening<'_> {
    fn instruction(&mut self, inst: &Inst, types: OriginalTypes) -> Value {
        // Both roundings are allowed. One costs no more than two, and all devices then agree.
        let op = if inst.op == Op::MulAdd { Op::Fma } else { inst.op.clone() };
        if has_instruction(self.target, &op, types) {
            return self.native(op, &inst.args, types);
        }
        let first = inst.args[0];
        let sign = FloatFormat::F16.sign_mask();
        let wide = match op {
            Op::Convert(Conversion::Bits) => return first,
            Op::Unary(Unary::FNeg) => return self.b.binary_imm(Binary::Xor, first, sign),
            Op::Unary(Unary::FAbs) => return self.b.binary_imm(Binary::And, first, !sign),
            Op::Convert(conversion) if !types.operand.is_narrow_float() => {
                self.convert_to_f32(conversion, first, types.result)
            }
            _ => {
                let args: Values = inst
                    .args
                    .iter()
                    .map(|&arg| self.resize(arg, types.operand, Type::F32))
                    .collect();
                self.compute(op, &args, types)
            }
        };
        if types.result.is_narrow_float() {
            self.resize(wide, Type::F32, types.result)
        } else {
            wide
        }
    }

    /// Writes an instruction that the target has.
    fn native(&mut self, op: Op, args: &[Value], types: OriginalTypes) -> Value {
        let typed = |&arg: &Value| {
            if self.b.ty(arg).is_ptr() { arg } else { self.b.reinterpret(arg, types.operand) }
        };
        let args: Values = args.iter().map(typed).collect();
        let result = self.b.value(op, &args, types.result);
        self.b.reinterpret(result, bits_type(types.result))
    }

    /// Writes an operation whose operands have been widened to f32. If its result is a 16-bit
    /// float, returns an f32 that rounds to it.
    fn compute(&mut self, op: Op, args: &[Value], types: OriginalTypes) -> Value {
        let result_type = if types.result.is_narrow_float() { Type::F32 } else { types.result };
        // An error of a few ulps in f32 can change how an f16 rounds, but not how a bf16 does.
        let needs_correction = types.operand == Type::F16 && !self.target.exact_division;
        match op {
            Op::Convert(conversion) => self.b.convert(conversion, args[0], result_type),
            Op::Fma => narrow::write_fma_to_odd(self.b, types.operand.expect_float(), args),
            Op::Binary { op: Binary::FDiv, .. } if needs_correction => {
                let estimate = self.b.value(op, args, Type::F32);
                narrow::write_corrected_quotient(self.b, [estimate, args[0], args[1]])
            }
            Op::Unary(Unary::Sqrt) if needs_correction => {
                let estimate = self.b.value(op, args, Type::F32);
                narrow::write_corrected_root(self.b, [estimate, args[0]])
            }
            // An f32 has more than twice their digits, so rounding twice does no harm.
            _ => self.b.value(op, args, result_type),
        }
    }

    /// Converts an integer or a wider float to an f32 that rounds to the same value of type `to`.
    fn convert_to_f32(&mut self, conversion: Conversion, value: Value, to: Type) -> Value {
        match self.b.ty(value) {
            Type::F64 => narrow::write_double_to_odd(self.b, value),
            // Any integer that f32 rounds is beyond the range of f16.
            Type::I32 | Type::I64 if to == Type::BF16 => {
                narrow::write_integer_to_odd(self.b, value, conversion == Conversion::SignedToFloat)
            }
            _ => self.b.convert(conversion, value, Type::F32),
        }
    }

    /// Converts from a 16-bit float to f32, or back.
    fn resize(&mut self, value: Value, from: Type, to: Type) -> Value {
        let op = Op::Convert(Conversion::FloatResize);
        let types = OriginalTypes { operand: from, result: to };
        match (from, to) {
            _ if has_instruction(self.target, &op, types) => self.native(op, &[value], types),
            (Type::F16, _) => self.b.convert(Conversion::FromHalf, value, Type::F32),
            (_, Type::F16) => self.b.convert(Conversion::ToHalf, value, Type::I16),
            (Type::BF16, _) => narrow::write_from_bfloat(self.b, value),
            _ => narrow::write_to_bfloat(self.b, value),
        }
    }
}
