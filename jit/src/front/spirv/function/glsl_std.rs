//! The instruction set `GLSL.std.450`. Most of it is OpenCL C's built-in functions by other names,
//! whose bounds are tighter than Vulkan's.

use ::spirv::{Decoration, GlslStd450Op as Extended};

use super::FunctionTranslator;
use super::library::Signedness::{self, Signed, Unsigned};
use super::library::{LibraryArgument, c_scalar};
use super::values::SpirvValue;
use crate::builtins::BuiltinType;
use crate::front::spirv::binary::Instruction;
use crate::front::spirv::{Result, fail, require};
use crate::ir::{self, Binary, Compare, Conversion, Space, Type, Unary, Value, Values};

/// Returns the function of OpenCL C that does the same as an instruction.
fn library_function(op: Extended) -> Option<(String, Signedness)> {
    use Extended::*;
    let (name, sign) = match op {
        Round | Trunc | Floor | Ceil | Radians | Degrees | Sin | Cos | Tan | Asin | Acos | Atan
        | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Atan2 | Pow | Exp | Log | Exp2 | Log2
        | Sqrt | FAbs | Step | SmoothStep | Ldexp | Length | Distance | Cross | Normalize => {
            return Some((format!("{op:?}").to_lowercase(), Signed));
        }
        RoundEven => ("rint", Signed),
        SAbs => ("abs", Signed),
        FSign => ("sign", Signed),
        InverseSqrt => ("rsqrt", Signed),
        FMin | NMin | SMin => ("min", Signed),
        FMax | NMax | SMax => ("max", Signed),
        FClamp | NClamp | SClamp => ("clamp", Signed),
        UMin => ("min", Unsigned),
        UMax => ("max", Unsigned),
        UClamp => ("clamp", Unsigned),
        _ => return None,
    };
    Some((name.into(), sign))
}

/// The format of each part of a packed word: its type, and whether it stands for -1 to 1 or for 0
/// to 1.
#[derive(Clone, Copy)]
struct NormalisedPart(Type, Signedness);

impl NormalisedPart {
    fn greatest(self) -> f64 {
        (self.0.mask() >> u32::from(self.1 == Signed)) as f64
    }
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn glsl_std(&mut self, inst: Instruction<'a>) -> Result<()> {
        use Extended::*;
        let op = inst.enumerant(1, Extended::from_u32)?;
        let inst = inst.skip(2);
        match op {
            _ if let Some((name, sign)) = library_function(op) => {
                self.define_by_call(inst, &name, sign)
            }
            Fma => {
                let is_precise = self.shared.index.has(inst.id, Decoration::NoContraction);
                self.define_by_call(inst, if is_precise { "fma" } else { "mad" }, Signed)
            }
            Fract => self.lanewise(inst, |this, [x]| {
                let whole = this.builder.unary(Unary::Floor, x);
                Ok(this.builder.binary(Binary::FSub, x, whole))
            }),
            SSign => self.lanewise(inst, |this, [x]| {
                let builder = &mut this.builder;
                let ty = builder.ty(x);
                let negative = builder.binary_imm(Binary::SShr, x, (ty.bits() - 1).into());
                let is_nonzero = builder.compare_imm(Compare::Ne, x, 0);
                let nonzero = builder.convert(Conversion::ZeroExtend, is_nonzero, ty);
                Ok(builder.binary(Binary::Or, negative, nonzero))
            }),
            // Unlike OpenCL C's `mix`, this gives `y` exactly at 1.
            FMix => self.lanewise(inst, |this, [x, y, weight]| {
                let one = this.float_like(x, 1.0)?;
                let rest = this.builder.binary(Binary::FSub, one, weight);
                Ok(this.dot(&[x, y], &[rest, weight], true))
            }),
            FindILsb | FindUMsb | FindSMsb => {
                self.lanewise(inst, |this, [x]| Ok(this.find_bit(op, x)))
            }
            Modf | ModfStruct => self.two_results(inst, "modf", None, op == ModfStruct),
            Frexp | FrexpStruct => {
                self.two_results(inst, "frexp", Some(Type::I32), op == FrexpStruct)
            }
            Determinant => self.determinant(inst),
            MatrixInverse => self.inverse(inst),
            FaceForward => self.face_forward(inst),
            Reflect | Refract => self.reflect_or_refract(inst, op == Refract),
            PackSnorm4x8 => self.pack(inst, NormalisedPart(Type::I8, Signed)),
            PackUnorm4x8 => self.pack(inst, NormalisedPart(Type::I8, Unsigned)),
            PackSnorm2x16 => self.pack(inst, NormalisedPart(Type::I16, Signed)),
            PackUnorm2x16 => self.pack(inst, NormalisedPart(Type::I16, Unsigned)),
            UnpackSnorm4x8 => self.unpack(inst, NormalisedPart(Type::I8, Signed)),
            UnpackUnorm4x8 => self.unpack(inst, NormalisedPart(Type::I8, Unsigned)),
            UnpackSnorm2x16 => self.unpack(inst, NormalisedPart(Type::I16, Signed)),
            UnpackUnorm2x16 => self.unpack(inst, NormalisedPart(Type::I16, Unsigned)),
            PackHalf2x16 => self.define_packed(inst, |this, x| {
                Ok(this.builder.convert(Conversion::FloatResize, x, Type::F16))
            }),
            UnpackHalf2x16 => self.define_unpacked(inst, Type::F16, |this, half| {
                this.builder.convert(Conversion::FloatResize, half, Type::F32)
            }),
            PackDouble2x32 => self.define_packed(inst, |_, word| Ok(word)),
            UnpackDouble2x32 => self.define_unpacked(inst, Type::I32, |_, word| word),
            _ => fail(format!("`{op:?}` is not supported")),
        }
    }

    /// Returns the index of the bit that `op` looks for, or -1.
    fn find_bit(&mut self, op: Extended, mut x: Value) -> Value {
        let builder = &mut self.builder;
        let highest = u64::from(builder.ty(x).bits() - 1);
        match op {
            Extended::FindILsb => {
                let below = builder.binary_imm(Binary::Sub, x, 1);
                let not_below = builder.unary(Unary::Not, below);
                x = builder.binary(Binary::And, x, not_below);
            }
            Extended::FindSMsb => {
                let sign = builder.binary_imm(Binary::SShr, x, highest);
                x = builder.binary(Binary::Xor, x, sign);
            }
            _ => {}
        }
        let zeros = builder.unary(Unary::LeadingZeros, x);
        let highest = builder.constant(builder.ty(x), highest);
        builder.binary(Binary::Sub, highest, zeros)
    }

    /// Calls a function that stores a second result, whose type is `second` or else the operand's.
    /// The instruction gives both in a struct, or else stores the second too.
    fn two_results(
        &mut self,
        inst: Instruction<'a>,
        name: &str,
        second: Option<Type>,
        gives_struct: bool,
    ) -> Result<()> {
        let pairs = self.map_lanes(inst, |this, [x]| {
            let ty = second.unwrap_or(this.builder.ty(x));
            let slot = this.builder.slot(8, 8);
            let to = Some((c_scalar(ty, Signed)?, 1));
            let pointer = LibraryArgument {
                values: Values::from_slice(&[slot]),
                ty: BuiltinType::Pointer { space: Space::Private, to, is_const: false },
            };
            let args = [this.numbers(&[x], Signed)?, pointer];
            Ok([this.call_library(name, &args)?[0], this.builder.load(slot, ty)])
        })?;
        if gives_struct {
            return self.define_pair(inst, &pairs);
        }
        let [first, second] = [0, 1].map(|index| pairs.iter().map(|pair| pair[index]).collect());
        let place = self.pointee(inst, 1)?;
        place.ty.scalar()?;
        self.store(&place, &SpirvValue::new(&place.ty, second))?;
        self.define(inst, first)
    }

    /// Returns two operands that are vectors of one length, and their dot product.
    fn with_dot(&mut self, inst: Instruction<'a>) -> Result<(Values, Values, Value)> {
        let a = self.lanes(inst, 0)?;
        let b = self.lanes(inst, 1)?;
        require!(a.len() == b.len(), "its operands differ in their number of components");
        let dot = self.dot(&a, &b, true);
        Ok((a, b, dot))
    }

    fn face_forward(&mut self, inst: Instruction<'a>) -> Result<()> {
        let (_, _, dot) = self.with_dot(inst.skip(1))?;
        let zero = self.float_like(dot, 0.0)?;
        let faces_away = self.builder.compare(Compare::FLt, dot, zero);
        self.lanewise(inst, |this, [normal]| {
            let negated = this.builder.unary(Unary::FNeg, normal);
            Ok(this.builder.select(faces_away, normal, negated))
        })
    }

    fn reflect_or_refract(&mut self, inst: Instruction<'a>, refracts: bool) -> Result<()> {
        let (incident, normal, cosine) = self.with_dot(inst)?;
        let zero = self.float_like(cosine, 0.0)?;
        let one = self.float_like(cosine, 1.0)?;
        let ratio = if refracts { self.scalar(inst, 2)? } else { one };
        let b = &mut self.builder;
        let ty = b.ty(cosine);
        let ratio = b.convert(Conversion::FloatResize, ratio, ty);
        // The cosine of the ray that leaves, and whether there is none.
        let mut leaving = cosine;
        let mut is_lost = b.bool(false);
        if refracts {
            // Each step turns `x` into `1 - factor * factor * x`.
            let square = [cosine, ratio].into_iter().fold(one, |x, factor| {
                let square = b.binary(Binary::FMul, factor, factor);
                let product = b.binary(Binary::FMul, square, x);
                b.binary(Binary::FSub, one, product)
            });
            is_lost = b.compare(Compare::FLt, square, zero);
            leaving = b.unary(Unary::Sqrt, square);
        }
        let along_normal = b.value(ir::Op::MulAdd, &[ratio, cosine, leaving], ty);
        let lane = |(incident, normal)| {
            let scaled = b.binary(Binary::FMul, ratio, incident);
            let moved = b.binary(Binary::FMul, along_normal, normal);
            let result = b.binary(Binary::FSub, scaled, moved);
            b.select(is_lost, zero, result)
        };
        let results = incident.into_iter().zip(normal).map(lane).collect();
        self.define(inst, results)
    }

    fn pack(&mut self, inst: Instruction<'a>, part: NormalisedPart) -> Result<()> {
        let least = if part.1 == Signed { -1.0 } else { 0.0 };
        self.define_packed(inst, |this, x| {
            let [least, one, scale] =
                [least, 1.0, part.greatest()].map(|it| this.builder.float(Type::F32, it));
            let clamped = this.call_scalar("clamp", Signed, &[x, least, one])?;
            let scaled = this.builder.binary(Binary::FMul, clamped, scale);
            let rounded = this.builder.unary(Unary::RoundToEven, scaled);
            let whole = this.builder.convert(Conversion::FloatToSigned, rounded, Type::I32);
            Ok(this.builder.resize(whole, part.0, true))
        })
    }

    fn unpack(&mut self, inst: Instruction<'a>, part: NormalisedPart) -> Result<()> {
        self.define_unpacked(inst, part.0, |this, bits| {
            let builder = &mut this.builder;
            let [least, scale] = [-1.0, part.greatest()].map(|it| builder.float(Type::F32, it));
            let whole = builder.resize(bits, Type::I32, part.1 == Signed);
            let whole = builder.convert(Conversion::SignedToFloat, whole, Type::F32);
            let scaled = builder.binary(Binary::FDiv, whole, scale);
            builder.binary(Binary::FMax, scaled, least)
        })
    }

    /// Converts each lane of the operand, and joins their bits.
    fn define_packed(
        &mut self,
        inst: Instruction<'a>,
        convert: impl Fn(&mut Self, Value) -> Result<Value>,
    ) -> Result<()> {
        let parts = self.map_lanes(inst, |this, [lane]| convert(this, lane))?;
        let packed = self.regroup_bits(&parts, self.result_scalar(inst)?, 1)?;
        self.define(inst, packed)
    }

    /// Splits the operand into parts of the type `part`, and converts each.
    fn define_unpacked(
        &mut self,
        inst: Instruction<'a>,
        part: Type,
        convert: impl Fn(&mut Self, Value) -> Value,
    ) -> Result<()> {
        let packed = self.lanes(inst, 0)?;
        let parts = self.regroup_bits(&packed, part, self.shared.ty(inst.ty)?.lanes.len())?;
        let results = parts.into_iter().map(|part| convert(self, part)).collect();
        self.define(inst, results)
    }
}
