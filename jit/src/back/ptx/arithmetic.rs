//! Writes the instructions that neither branch nor access memory.
//!
//! Floating-point instructions name their rounding, which keeps the assembler from contracting
//! them.

use super::function::PtxWriter;
use super::registers::{PtxOperand, PtxRegister, RegisterClass, SHORT_NULL, moved_as};
use crate::analysis::saturation;
use crate::ir::{
    Binary, Compare, Conversion, FloatFormat, HardwareQuery, Inst, Op, Quick, Type, Unary, Value,
};

impl PtxWriter<'_> {
    /// Writes any instruction that is not control flow.
    pub fn write_operation(&mut self, inst: &Inst) {
        self.write_plain_operation(inst);
        if let Some([a, one]) = saturation::needs_nan_test(self.function, &self.definitions, inst) {
            self.replace_if_nan(inst.result(), a, one);
        }
    }

    /// Overwrites a result with `replacement` if the float `a` is NaN.
    fn replace_if_nan(&mut self, result: Value, a: Value, replacement: Value) {
        let bits = match self.ty(a).expect_float() {
            // No instruction saturates these.
            FloatFormat::BF16 => return,
            FloatFormat::F16 | FloatFormat::F32 | FloatFormat::F64 => self.ty(a).bits(),
        };
        let [to, a, replacement] = [result, a, replacement].map(|value| self.register(value));
        let is_nan = self.temporary(RegisterClass::Predicate);
        emit!(self, "setp.nan.f{bits} {is_nan}, {a}, {a}");
        emit!(self, "selp.b{bits} {to}, {replacement}, {to}, {is_nan}");
    }

    fn write_plain_operation(&mut self, inst: &Inst) {
        match inst.op {
            _ if self.is_narrow_float_arithmetic(inst) => self.narrow_float_arithmetic(inst),
            Op::Unary(op) => self.unary(op, inst),
            Op::Binary { op, .. } => self.binary(op, inst),
            Op::Compare(op) => self.compare(op, inst),
            Op::Convert(conversion) => self.convert(conversion, inst.result(), inst.args[0]),
            Op::Fma | Op::MulAdd => self.apply("fma.rn.f", inst),
            Op::Quick(Quick::FullInverseSqrt) => self.apply("rsqrt.approx.f", inst),
            Op::Quick(op) => self.apply(&format!("{}.approx.ftz.f", quick(op)), inst),
            Op::Select => self.select(inst),
            Op::Offset if self.class(inst.result()) == RegisterClass::Bits64 => {
                self.apply("add.s", inst)
            }
            Op::Offset => {
                let to = self.register(inst.result());
                let pointer = self.operand(inst.args[0]);
                let bytes = self.low_word(inst.args[1]);
                emit!(self, "add.s32 {to}, {pointer}, {bytes}");
            }
            Op::Hardware(what, dimension) => {
                let name = match what {
                    HardwareQuery::LocalId => "tid",
                    HardwareQuery::GroupId => "ctaid",
                    HardwareQuery::GroupSize => "ntid",
                };
                let to = self.register(inst.result());
                emit!(self, "mov.u32 {to}, %{name}.{}", ["x", "y", "z"][usize::from(dimension)]);
            }
            Op::Warp { op, width } => self.warp(op, width, inst),
            _ => self.memory(inst),
        }
    }

    fn class(&self, value: Value) -> RegisterClass {
        RegisterClass::of(self.ty(value))
    }

    /// Writes an instruction with the operands of `inst`, and appends their width to its name.
    fn apply(&mut self, name: &str, inst: &Inst) {
        let to = self.register(inst.result());
        let bits = self.operand_bits(inst.args[0]);
        let a = self.operand(inst.args[0]);
        match [1, 2].map(|index| inst.args.get(index).map(|&arg| self.operand(arg))) {
            [Some(b), Some(c)] => emit!(self, "{name}{bits} {to}, {a}, {b}, {c}"),
            [Some(b), None] => emit!(self, "{name}{bits} {to}, {a}, {b}"),
            _ => emit!(self, "{name}{bits} {to}, {a}"),
        }
    }

    /// Returns the width that instructions name for a value, which is its register's.
    fn operand_bits(&self, value: Value) -> u32 {
        self.class(value).bits()
    }

    fn unary(&mut self, op: Unary, inst: &Inst) {
        let to = self.register(inst.result());
        let a = self.register(inst.args[0]);
        let bits = self.operand_bits(inst.args[0]);
        let sign = 1u64 << (bits - 1);
        let shows_bits = self.shows_bits[inst.result().index()];
        match op {
            Unary::Not => emit!(self, "not.{} {to}, {a}", a.class.type_name()),
            Unary::LeadingZeros => self.count("clz", to, a),
            Unary::CountOnes => self.count("popc", to, a),
            Unary::ReverseBits => emit!(self, "brev.b{bits} {to}, {a}"),
            Unary::TrailingZeros => {
                let reversed = self.temporary(a.class);
                emit!(self, "brev.b{bits} {reversed}, {a}");
                self.count("clz", to, reversed);
            }
            // `neg` and `abs` are free on the operands of arithmetic, but may change a NaN's bits.
            Unary::FNeg if shows_bits => emit!(self, "xor.b{bits} {to}, {a}, {sign:#x}"),
            Unary::FAbs if shows_bits => emit!(self, "and.b{bits} {to}, {a}, {:#x}", sign - 1),
            Unary::FNeg => emit!(self, "neg.f{bits} {to}, {a}"),
            Unary::FAbs => emit!(self, "abs.f{bits} {to}, {a}"),
            Unary::Sqrt => emit!(self, "sqrt.rn.f{bits} {to}, {a}"),
            Unary::Floor => emit!(self, "cvt.rmi.f{bits}.f{bits} {to}, {a}"),
            Unary::Ceil => emit!(self, "cvt.rpi.f{bits}.f{bits} {to}, {a}"),
            Unary::RoundToZero => emit!(self, "cvt.rzi.f{bits}.f{bits} {to}, {a}"),
            Unary::RoundToEven => emit!(self, "cvt.rni.f{bits}.f{bits} {to}, {a}"),
        }
    }

    /// Writes a bit count, whose result has 32 bits for any operand.
    fn count(&mut self, name: &str, to: PtxRegister, a: PtxRegister) {
        if a.class == RegisterClass::Bits32 {
            return emit!(self, "{name}.b32 {to}, {a}");
        }
        let count = self.temporary(RegisterClass::Bits32);
        emit!(self, "{name}.b64 {count}, {a}");
        emit!(self, "cvt.u64.u32 {to}, {count}");
    }

    fn binary(&mut self, op: Binary, inst: &Inst) {
        if self.ty(inst.result()) == Type::Bool {
            let [to, a, b] =
                [inst.result(), inst.args[0], inst.args[1]].map(|value| self.register(value));
            return emit!(self, "{op}.pred {to}, {a}, {b}");
        }
        if let Some((kind, a, b)) =
            [true, false].into_iter().find_map(|signed| self.wide_product(op, inst, signed))
        {
            let to = self.register(inst.result());
            return emit!(self, "mul.wide.{kind}32 {to}, {a}, {b}");
        }
        if op == Binary::Add && self.add_dot_product(inst) || self.rotation(op, inst) {
            return;
        }
        if op == Binary::And && self.hides_bit_tests && self.hidden_bit_test(inst) {
            return;
        }
        if op == Binary::FDiv && self.reciprocal(inst) {
            return;
        }
        let name = match op {
            Binary::UDot | Binary::SDot | Binary::USDot => {
                let zero = PtxOperand::Literal(Type::I32, 0);
                return self.dot_product(op, inst.result(), [inst.args[0], inst.args[1]], zero);
            }
            Binary::Shl => return self.shift("shl.b", inst),
            Binary::UShr => return self.shift("shr.u", inst),
            Binary::SShr => return self.shift("shr.s", inst),
            Binary::Add => "add.s",
            Binary::Sub => "sub.s",
            Binary::Mul => "mul.lo.s",
            Binary::UMulHigh => "mul.hi.u",
            Binary::SMulHigh => "mul.hi.s",
            Binary::UDiv => "div.u",
            Binary::SDiv => "div.s",
            Binary::URem => "rem.u",
            Binary::SRem => "rem.s",
            Binary::And => "and.b",
            Binary::Or => "or.b",
            Binary::Xor => "xor.b",
            Binary::UMin => "min.u",
            Binary::UMax => "max.u",
            Binary::SMin => "min.s",
            Binary::SMax => "max.s",
            Binary::FAdd => "add.rn.f",
            Binary::FSub => "sub.rn.f",
            Binary::FMul => "mul.rn.f",
            Binary::FDiv => "div.rn.f",
            Binary::FMin => "min.f",
            Binary::FMax => "max.f",
        };
        self.apply(name, inst);
    }

    fn dot_product(&mut self, op: Binary, result: Value, words: [Value; 2], addend: PtxOperand) {
        let types = match op {
            Binary::UDot => "u32.u32",
            Binary::SDot => "s32.s32",
            _ => "u32.s32",
        };
        let to = self.register(result);
        let [a, b] = words.map(|word| self.operand(word));
        emit!(self, "dp4a.{types} {to}, {a}, {b}, {addend}");
    }

    /// Writes a sum with a dot product as one instruction. Returns whether `inst` is such a sum.
    fn add_dot_product(&mut self, inst: &Inst) -> bool {
        for (product, addend) in [(inst.args[0], inst.args[1]), (inst.args[1], inst.args[0])] {
            for op in [Binary::UDot, Binary::SDot, Binary::USDot] {
                if let Some(words) = self.definitions.binary(product, op) {
                    let addend = self.operand(addend);
                    self.dot_product(op, inst.result(), words, addend);
                    return true;
                }
            }
        }
        false
    }

    /// Writes a division if it is of 1, for which the routine is half as long, and returns whether
    /// it did.
    fn reciprocal(&mut self, inst: &Inst) -> bool {
        let ty = self.ty(inst.result());
        let is_one = self.function.as_constant(inst.args[0]) == Some(ty.expect_float().encode(1.0));
        if is_one {
            let to = self.register(inst.result());
            let divisor = self.operand(inst.args[1]);
            emit!(self, "rcp.rn.f{} {to}, {divisor}", ty.bits());
        }
        is_one
    }

    /// If `inst` is a 64-bit product of two extended words, returns the letter for their signedness
    /// and the two words.
    fn wide_product(
        &mut self,
        op: Binary,
        inst: &Inst,
        signed: bool,
    ) -> Option<(char, PtxOperand, PtxOperand)> {
        let word = |bits: u64| {
            let fits = if signed {
                i32::try_from(bits as i64).is_ok()
            } else {
                u32::try_from(bits).is_ok()
            };
            fits.then_some(PtxOperand::Literal(Type::I32, bits))
        };
        let extension = if signed { Conversion::SignExtend } else { Conversion::ZeroExtend };
        let a = self.extended_word(inst.args[0], extension)?;
        let b = match (op, self.function.as_constant(inst.args[1])) {
            (Binary::Shl, Some(count)) => word(1 << (count % 64))?,
            (Binary::Mul, Some(factor)) => word(factor)?,
            (Binary::Mul, None) => self.operand(self.extended_word(inst.args[1], extension)?),
            _ => return None,
        };
        Some((if signed { 's' } else { 'u' }, self.operand(a), b))
    }

    /// Returns the i32 that a value extends, if it is such an extension.
    fn extended_word(&self, value: Value, extension: Conversion) -> Option<Value> {
        let inst = self.definitions.get(value).filter(|inst| inst.op == Op::Convert(extension))?;
        let word = inst.args[0];
        (self.ty(word) == Type::I32).then_some(word)
    }

    fn low_word(&mut self, value: Value) -> PtxOperand {
        match self.operand(value) {
            PtxOperand::Literal(_, bits) => PtxOperand::Literal(Type::I32, bits),
            PtxOperand::Register(register) if register.class == RegisterClass::Bits64 => {
                let word = self.temporary(RegisterClass::Bits32);
                emit!(self, "cvt.u32.u64 {word}, {register}");
                PtxOperand::Register(word)
            }
            word => word,
        }
    }

    /// Writes a shift. PTX clamps the count, whereas the IR wraps it.
    fn shift(&mut self, name: &str, inst: &Inst) {
        let to = self.register(inst.result());
        let a = self.operand(inst.args[0]);
        let bits = to.class.bits();
        let count = match self.low_word(inst.args[1]) {
            PtxOperand::Literal(ty, count) => PtxOperand::Literal(ty, count % u64::from(bits)),
            count => {
                let wrapped = self.temporary(RegisterClass::Bits32);
                emit!(self, "and.b32 {wrapped}, {count}, {}", bits - 1);
                PtxOperand::Register(wrapped)
            }
        };
        emit!(self, "{name}{bits} {to}, {a}, {count}");
    }

    fn compare(&mut self, op: Compare, inst: &Inst) {
        let ty = self.ty(inst.args[0]);
        if ty == Type::Bool {
            let [to, a, b] =
                [inst.result(), inst.args[0], inst.args[1]].map(|value| self.register(value));
            emit!(self, "xor.pred {to}, {a}, {b}");
            if op == Compare::Eq {
                emit!(self, "not.pred {to}, {to}");
            }
            return;
        }
        // Short addresses compare as signed, which keeps their order even just before an object at
        // address zero.
        let is_short_pointer = ty.is_ptr() && RegisterClass::of(ty) == RegisterClass::Bits32;
        let name = match op {
            Compare::Eq => "setp.eq.s",
            Compare::Ne => "setp.ne.s",
            Compare::ULt if !is_short_pointer => "setp.lt.u",
            Compare::ULe if !is_short_pointer => "setp.le.u",
            Compare::ULt | Compare::SLt => "setp.lt.s",
            Compare::ULe | Compare::SLe => "setp.le.s",
            Compare::FEq => "setp.eq.f",
            Compare::FNe => "setp.neu.f",
            Compare::FLt => "setp.lt.f",
            Compare::FLe => "setp.le.f",
        };
        self.apply(name, inst);
    }

    fn select(&mut self, inst: &Inst) {
        let to = self.register(inst.result());
        let condition = self.register(inst.args[0]);
        let a = self.operand(inst.args[1]);
        let b = self.operand(inst.args[2]);
        if to.class == RegisterClass::Predicate {
            emit!(self, "mov.pred {to}, {b}");
            emit!(self, "@{condition} mov.pred {to}, {a}");
        } else {
            emit!(self, "selp.{} {to}, {a}, {b}, {condition}", moved_as(self.ty(inst.result())));
        }
    }

    fn convert(&mut self, conversion: Conversion, result: Value, value: Value) {
        use Conversion::*;
        // A narrow store of a register that float arithmetic wrote converts the number, and does
        // not take its low bits. A copy is an integer to NVIDIA's compiler.
        let was_float = self.definitions.get(value).is_some_and(|it| it.op == Op::Convert(Bits));
        if conversion == Truncate && was_float && self.ty(value) == Type::I32 {
            let to = self.register(result);
            let from = self.register(value);
            return emit!(self, "mov.b32 {to}, {from}");
        }
        if matches!(conversion, Truncate | Bits | PtrToInt | IntToPtr)
            && self.class(result) == self.class(value)
        {
            return self.alias(result, value);
        }
        let to = self.register(result);
        let a = self.register(value);
        let wide = self.operand_bits(result);
        let from = self.ty(value).bits();
        match conversion {
            Truncate => emit!(self, "cvt.u32.u64 {to}, {a}"),
            ZeroExtend if a.class == RegisterClass::Predicate => {
                emit!(self, "selp.b{wide} {to}, 1, 0, {a}")
            }
            ZeroExtend => emit!(self, "cvt.u{wide}.u{from} {to}, {a}"),
            SignExtend => emit!(self, "cvt.s{wide}.s{from} {to}, {a}"),
            SignedToFloat => emit!(self, "cvt.rn.f{wide}.s{from} {to}, {a}"),
            UnsignedToFloat => emit!(self, "cvt.rn.f{wide}.u{from} {to}, {a}"),
            FloatResize => {
                let is_exact =
                    self.ty(result).expect_float().contains(self.ty(value).expect_float());
                let rounding = if is_exact { "" } else { ".rn" };
                emit!(self, "cvt{rounding}.f{wide}.f{from} {to}, {a}");
            }
            FloatToSigned | FloatToUnsigned => {
                let kind = if conversion == FloatToSigned { 's' } else { 'u' };
                emit!(self, "cvt.rzi.{kind}{wide}.f{from} {to}, {a}");
                let converts_nan_to_zero = match self.ty(value).expect_float() {
                    FloatFormat::F16 | FloatFormat::BF16 => {
                        crate::back::narrow_floats_are_widened()
                    }
                    FloatFormat::F32 => wide == 32,
                    FloatFormat::F64 => false,
                };
                if !converts_nan_to_zero {
                    let is_nan = self.temporary(RegisterClass::Predicate);
                    emit!(self, "setp.nan.f{from} {is_nan}, {a}, {a}");
                    emit!(self, "selp.b{wide} {to}, 0, {to}, {is_nan}");
                }
            }
            PtrToInt => {
                let flipped = self.temporary(RegisterClass::Bits32);
                emit!(self, "xor.b32 {flipped}, {a}, {SHORT_NULL:#x}");
                emit!(self, "cvt.u64.u32 {to}, {flipped}");
            }
            IntToPtr => {
                let word = self.low_word(value);
                emit!(self, "xor.b32 {to}, {word}, {SHORT_NULL:#x}");
            }
            Bits | Space | FromHalf | ToHalf => {
                unreachable!("`{conversion}` needs no instruction, or has been lowered")
            }
        }
    }
}

fn quick(op: Quick) -> &'static str {
    match op {
        Quick::Divide => "div",
        Quick::Sqrt => "sqrt",
        Quick::InverseSqrt | Quick::FullInverseSqrt => "rsqrt",
        Quick::Exp2 => "ex2",
        Quick::Log2 => "lg2",
        Quick::Sin => "sin",
        Quick::Cos => "cos",
    }
}
