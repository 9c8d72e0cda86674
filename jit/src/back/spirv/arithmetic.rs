//! Writes the instructions that only compute.

use spirv::{Capability, Decoration, GlslStd450Op as Glsl, Op as S, PackedVectorFormat};

use super::assembler::{GLSL, Section, SpirVId, held_type};
use super::function::{SpirVIds, SpirVWriter};
use crate::ir::{Binary, Compare, Conversion, Inst, Op, Quick, Type, Unary};

impl SpirVWriter<'_> {
    /// Writes an arithmetic instruction. Returns `None` for any other, and for those that
    /// legalisation removes.
    pub fn arithmetic(&mut self, inst: &Inst) -> Option<SpirVId> {
        let from = self.function.ty(*inst.args.first()?);
        let ty = self.function.ty(inst.result());
        let args = self.all(&inst.args);
        if let Some(id) = self.nvidia_workaround(inst, &args) {
            return Some(id);
        }
        Some(match inst.op {
            Op::Unary(op) => self.unary(op, ty, args[0]),
            Op::Binary { op, .. } => self.binary(op, ty, &args)?,
            Op::Compare(op) => self.op(comparison(op, from), ty, &args),
            Op::Convert(conversion) => self.convert(conversion, from, ty, args[0])?,
            Op::Fma if ty.expect_float().spirv_features(self.shared.target).khr_fma => {
                self.out.require(Capability::FMAKHR);
                let id = self.op(S::FmaKHR, ty, &args);
                self.no_contraction(id)
            }
            // Without the decoration, a driver may split the operation and reorder its parts, which
            // spoils range reductions.
            Op::Fma | Op::MulAdd => {
                let id = self.extended(Glsl::Fma, ty, &args);
                self.no_contraction(id)
            }
            Op::Quick(op) => self.quick(op, &args)?,
            Op::Select => self.op(S::Select, ty, &args),
            Op::Offset => {
                let bytes = self.resize(args[1], Type::I64, ty);
                self.op(S::IAdd, ty, &[args[0], bytes])
            }
            _ => return None,
        })
    }

    pub fn extended(&mut self, op: Glsl, ty: Type, args: &[SpirVId]) -> SpirVId {
        let operands: SpirVIds = [GLSL, op as u32].iter().chain(args).copied().collect();
        self.op(S::ExtInst, ty, &operands)
    }

    /// Forbids the driver to contract or reorder the instruction with this result.
    fn no_contraction(&mut self, id: SpirVId) -> SpirVId {
        self.out.decorate(id, Decoration::NoContraction, &[]);
        id
    }

    /// Writes a conversion that rounds. Without the decoration, Mesa drops it together with the
    /// inverse conversion.
    pub fn rounding(&mut self, op: S, to: Type, a: SpirVId) -> SpirVId {
        let id = self.op(op, to, &[a]);
        self.no_contraction(id)
    }

    /// Clears the bits above a narrow integer.
    pub fn wrapped(&mut self, id: SpirVId, ty: Type) -> SpirVId {
        if matches!(ty, Type::I8 | Type::I16) {
            self.op_imm(S::BitwiseAnd, ty, id, ty.mask())
        } else {
            id
        }
    }

    /// Converts between the SPIR-V types that hold two integers or pointers.
    pub fn resize(&mut self, id: SpirVId, from: Type, to: Type) -> SpirVId {
        if held_type(from) == held_type(to) { id } else { self.op(S::UConvert, to, &[id]) }
    }

    pub fn reinterpret(&mut self, id: SpirVId, from: Type, to: Type) -> SpirVId {
        if held_type(from) == held_type(to) { id } else { self.op(S::Bitcast, to, &[id]) }
    }

    fn unary(&mut self, op: Unary, ty: Type, a: SpirVId) -> SpirVId {
        match op {
            Unary::Not if ty == Type::Bool => self.op(S::LogicalNot, ty, &[a]),
            Unary::Not => self.op_imm(S::BitwiseXor, ty, a, ty.mask()),
            // Both searches give -1 for zero.
            Unary::LeadingZeros => {
                let operands = [self.out.word(31), self.extended(Glsl::FindUMsb, ty, &[a])];
                self.op(S::ISub, ty, &operands)
            }
            Unary::TrailingZeros => {
                let operands = [self.out.word(32), self.extended(Glsl::FindILsb, ty, &[a])];
                self.extended(Glsl::UMin, ty, &operands)
            }
            Unary::CountOnes => self.op(S::BitCount, ty, &[a]),
            Unary::ReverseBits => self.op(S::BitReverse, ty, &[a]),
            Unary::FNeg => {
                let id = self.op(S::FNegate, ty, &[a]);
                self.no_contraction(id)
            }
            Unary::FAbs => self.extended(Glsl::FAbs, ty, &[a]),
            Unary::Sqrt => self.extended(Glsl::Sqrt, ty, &[a]),
            Unary::Floor => self.extended(Glsl::Floor, ty, &[a]),
            Unary::Ceil => self.extended(Glsl::Ceil, ty, &[a]),
            Unary::RoundToZero => self.extended(Glsl::Trunc, ty, &[a]),
            Unary::RoundToEven => self.extended(Glsl::RoundEven, ty, &[a]),
        }
    }

    fn quick(&mut self, op: Quick, args: &[SpirVId]) -> Option<SpirVId> {
        let function = match op {
            Quick::Divide => return self.binary(Binary::FDiv, Type::F32, args),
            Quick::Sqrt => Glsl::Sqrt,
            Quick::InverseSqrt | Quick::FullInverseSqrt => Glsl::InverseSqrt,
            Quick::Exp2 => Glsl::Exp2,
            Quick::Log2 => Glsl::Log2,
            Quick::Sin => Glsl::Sin,
            Quick::Cos => Glsl::Cos,
        };
        Some(self.extended(function, Type::F32, args))
    }

    fn binary(&mut self, op: Binary, ty: Type, args: &[SpirVId]) -> Option<SpirVId> {
        use Binary::*;
        let extreme = |writer: &mut Self, op| Some(writer.extended(op, ty, args));
        let instruction = match (op, ty == Type::Bool) {
            (Add, _) => S::IAdd,
            (Sub, _) => S::ISub,
            (Mul, _) => S::IMul,
            (UDiv, _) => S::UDiv,
            (SDiv, _) => S::SDiv,
            (URem, _) => S::UMod,
            (And, true) => S::LogicalAnd,
            (Or, true) => S::LogicalOr,
            (Xor, true) => S::LogicalNotEqual,
            (And, _) => S::BitwiseAnd,
            (Or, _) => S::BitwiseOr,
            (Xor, _) => S::BitwiseXor,
            (Shl, _) => S::ShiftLeftLogical,
            (UShr, _) => S::ShiftRightLogical,
            (SShr, _) => S::ShiftRightArithmetic,
            (FAdd, _) => S::FAdd,
            (FSub, _) => S::FSub,
            (FMul, _) => S::FMul,
            (FDiv, _) => S::FDiv,
            (UDot, _) => return Some(self.dot_product(S::UDot, args[0], args[1])),
            (SDot, _) => return Some(self.dot_product(S::SDot, args[0], args[1])),
            (USDot, _) => return Some(self.dot_product(S::SUDot, args[1], args[0])),
            (UMin, _) => return extreme(self, Glsl::UMin),
            (UMax, _) => return extreme(self, Glsl::UMax),
            (SMin, _) => return extreme(self, Glsl::SMin),
            (SMax, _) => return extreme(self, Glsl::SMax),
            (FMin, _) => return extreme(self, Glsl::NMin),
            (FMax, _) => return extreme(self, Glsl::NMax),
            (UMulHigh | SMulHigh | SRem, _) => return None,
        };
        let id = self.op(instruction, ty, args);
        Some(match op {
            Add | Sub | Mul => self.wrapped(id, ty),
            _ if op.is_float() => self.no_contraction(id),
            _ => id,
        })
    }

    fn dot_product(&mut self, op: S, a: SpirVId, b: SpirVId) -> SpirVId {
        self.out.require(Capability::DotProduct);
        self.out.require(Capability::DotProductInput4x8BitPacked);
        self.op(op, Type::I32, &[a, b, PackedVectorFormat::PackedVectorFormat4x8Bit as u32])
    }

    /// Reinterprets an i16 as an f16, or the reverse. The word that holds the i16 is taken for two
    /// f16s, which needs no 16-bit integers.
    fn reinterpret_half(&mut self, a: SpirVId, to: Type) -> SpirVId {
        let half = self.out.scalar(Type::F16);
        let pair = self.out.declare_type(S::TypeVector, &[half, 2]);
        if to == Type::F16 {
            let both = self.out.define(Section::Body, S::Bitcast, pair, &[a]);
            return self.op(S::CompositeExtract, to, &[both, 0]);
        }
        let zero = self.out.constant(Type::F16, 0);
        let both = self.out.define(Section::Body, S::CompositeConstruct, pair, &[a, zero]);
        self.op(S::Bitcast, to, &[both])
    }

    pub fn convert(
        &mut self,
        conversion: Conversion,
        from: Type,
        to: Type,
        a: SpirVId,
    ) -> Option<SpirVId> {
        use Conversion::*;
        Some(match conversion {
            ZeroExtend if from == Type::Bool => {
                let operands = [a, self.out.constant(to, 1), self.out.constant(to, 0)];
                self.op(S::Select, to, &operands)
            }
            ZeroExtend | PtrToInt | IntToPtr => self.resize(a, from, to),
            Truncate => {
                let low = self.resize(a, from, to);
                self.wrapped(low, to)
            }
            SignExtend => {
                let field = [a, self.out.word(0), self.out.word(from.bits())];
                let word = if from == Type::I32 {
                    a
                } else {
                    self.op(S::BitFieldSExtract, Type::I32, &field)
                };
                if to == Type::I64 {
                    self.op(S::SConvert, to, &[word])
                } else {
                    self.wrapped(word, to)
                }
            }
            FloatToSigned => self.rounding(S::ConvertFToS, to, a),
            FloatToUnsigned => self.rounding(S::ConvertFToU, to, a),
            SignedToFloat => self.rounding(S::ConvertSToF, to, a),
            UnsignedToFloat => self.rounding(S::ConvertUToF, to, a),
            FloatResize => self.rounding(S::FConvert, to, a),
            Bits if from.bits() == 16 => self.reinterpret_half(a, to),
            Bits => self.op(S::Bitcast, to, &[a]),
            Space | FromHalf | ToHalf => return None,
        })
    }
}

fn comparison(op: Compare, ty: Type) -> S {
    match op {
        Compare::Eq if ty == Type::Bool => S::LogicalEqual,
        Compare::Ne if ty == Type::Bool => S::LogicalNotEqual,
        Compare::Eq => S::IEqual,
        Compare::Ne => S::INotEqual,
        Compare::ULt => S::ULessThan,
        Compare::ULe => S::ULessThanEqual,
        Compare::SLt => S::SLessThan,
        Compare::SLe => S::SLessThanEqual,
        Compare::FEq => S::FOrdEqual,
        Compare::FNe => S::FUnordNotEqual,
        Compare::FLt => S::FOrdLessThan,
        Compare::FLe => S::FOrdLessThanEqual,
    }
}
