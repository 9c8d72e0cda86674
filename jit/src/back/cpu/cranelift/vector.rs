//! Translates arithmetic on wide values. An operation with no vector instruction is done lane by
//! lane.

use cranelift_codegen::ir::{InstBuilder, Value, types};
use smallvec::{SmallVec, smallvec};

use super::function::{ClifEmitter, ClifParts, lanes_per_vector, scalar_type, vector_type};
use crate::back::cpu::lane::{LaneReg, LaneType, is_shift};
use crate::ir::{Binary, Compare, Conversion, FloatFormat, Op, Type, Unary};

impl ClifEmitter<'_> {
    pub fn wide_arithmetic(&mut self, op: &Op, args: &[LaneReg], ty: Type) -> ClifParts {
        let function = self.function;
        let from = function.kind(args[0]).ty;
        let operands: SmallVec<[ClifParts; 3]> = args.iter().map(|&arg| self.parts(arg)).collect();
        let in_vectors = match (op, &operands[..]) {
            (&Op::Unary(op), [a]) if op.is_float() || op == Unary::Not => {
                Some(self.map(a, |this, a| {
                    let result = this.unary(op, a);
                    this.trim(result, ty)
                }))
            }
            (&Op::Binary { op, .. }, [a, count]) if is_shift(op) => {
                if function.kind(args[1]).wide {
                    None
                } else {
                    Some(self.shift(op, a, count[0], ty))
                }
            }
            (&Op::Binary { op, .. }, [a, b]) => self.wide_binary(op, args, a, b, ty),
            (&Op::Compare(op), [a, b]) => Some(self.wide_compare(op, a, b, from)),
            (&Op::Convert(conversion), [a]) => self.wide_convert(conversion, a, from, ty),
            (Op::Select, [condition, a, b]) => {
                let masks =
                    if ty.bytes() == 8 { self.doubled(condition) } else { condition.clone() };
                Some((0..a.len()).map(|part| self.blend(masks[part], a[part], b[part])).collect())
            }
            (_, [a, b, c]) => Some(
                (0..a.len()).map(|part| self.multiply_add(op, a[part], b[part], c[part])).collect(),
            ),
            _ => None,
        };
        in_vectors.unwrap_or_else(|| {
            self.assemble(ty, |this, lane| {
                let values: ClifParts =
                    operands.iter().map(|parts| this.lane(parts, from, lane)).collect();
                this.scalar_arithmetic(op, args, &values, ty)
            })
        })
    }

    fn map(&mut self, a: &[Value], each: impl Fn(&mut Self, Value) -> Value) -> ClifParts {
        a.iter().map(|&a| each(self, a)).collect()
    }

    fn zip(
        &mut self,
        a: &[Value],
        b: &[Value],
        each: impl Fn(&mut Self, Value, Value) -> Value,
    ) -> ClifParts {
        a.iter().zip(b).map(|(&a, &b)| each(self, a, b)).collect()
    }

    /// Extracts one lane of a value that is not a bool.
    pub fn lane(&mut self, parts: &[Value], ty: Type, lane: usize) -> Value {
        let each = lanes_per_vector(ty);
        let held = self.ins().extractlane(parts[lane / each], (lane % each) as u8);
        self.resize(held, scalar_type(ty), false)
    }

    /// Builds a wide value that is not a bool from a scalar for each lane.
    pub fn assemble(
        &mut self,
        ty: Type,
        mut lane: impl FnMut(&mut Self, usize) -> Value,
    ) -> ClifParts {
        let vector = vector_type(ty);
        let each = lanes_per_vector(ty);
        let mut parts = ClifParts::new();
        for index in 0..self.machine.lanes {
            let value = lane(self, index);
            let value = self.resize(value, vector.lane_type(), false);
            if index % each == 0 {
                parts.push(self.ins().scalar_to_vector(vector, value));
            } else {
                let part = &mut parts[index / each];
                *part = self.ins().insertlane(*part, value, (index % each) as u8);
            }
        }
        parts
    }

    pub fn splat(&mut self, value: Value, ty: Type) -> ClifParts {
        let mut held = self.resize(value, vector_type(ty).lane_type(), false);
        if ty == Type::Bool {
            held = self.ins().ineg(held);
        }
        let count = self.machine.part_types(LaneType::wide(ty)).len();
        smallvec![self.ins().splat(vector_type(ty), held); count]
    }

    /// Returns a scalar with a bit for each lane of a wide bool.
    pub fn pack_mask(&mut self, condition: LaneReg) -> Value {
        let parts = self.parts(condition);
        let (lower, upper) = parts.split_at(parts.len().min(4));
        let bits = self.pack_16_lanes(lower);
        if upper.is_empty() {
            return bits;
        }
        let upper_bits = self.pack_16_lanes(upper);
        let upper_bits = self.binary_imm(Binary::Shl, upper_bits, 16);
        self.ins().bor(bits, upper_bits)
    }

    /// As [`Self::pack_mask`], for up to four parts.
    fn pack_16_lanes(&mut self, parts: &[Value]) -> Value {
        if let &[only] = parts {
            return self.ins().vhigh_bits(types::I32, only);
        }
        let halves: ClifParts =
            parts.chunks(2).map(|pair| self.ins().snarrow(pair[0], pair[1])).collect();
        let upper = halves.get(1).copied().unwrap_or_else(|| self.int(types::I16X8, 0));
        let bytes = self.ins().snarrow(halves[0], upper);
        self.ins().vhigh_bits(types::I32, bytes)
    }

    /// Returns a wide bool from a scalar with a bit for each lane.
    pub fn spread_mask(&mut self, mask: LaneReg) -> ClifParts {
        let mask = self.one(mask);
        let everywhere = self.ins().splat(types::I32X4, mask);
        let count = self.machine.lanes / 4;
        let part = |part: usize| {
            let own = self.vector_of(types::I32X4, |lane| 1 << (4 * part + lane));
            let set = self.ins().band(everywhere, own);
            self.compare(Compare::Eq, set, own)
        };
        (0..count).map(part).collect()
    }

    fn blend(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        let [mask, a, b] = [mask, a, b].map(|value| self.cast(value, types::I32X4));
        let blended = if self.machine.has_blend {
            self.ins().blendv(mask, a, b)
        } else {
            self.ins().bitselect(mask, a, b)
        };
        self.cast(blended, ty)
    }

    /// Picks four of the eight words of two vectors.
    fn words(&mut self, a: Value, b: Value, picks: [u8; 4]) -> Value {
        let bytes: [u8; 16] = std::array::from_fn(|byte| 4 * picks[byte / 4] + byte as u8 % 4);
        let picks = self.out.func.dfg.immediates.push(bytes[..].into());
        let [a, b] = [a, b].map(|value| self.cast(value, types::I8X16));
        let picked = self.ins().shuffle(a, b, picks);
        self.cast(picked, types::I32X4)
    }

    /// Returns one vector with the four words of `parts` that `sources` names.
    pub fn permute(&mut self, parts: &[Value], sources: &[usize]) -> Value {
        let mut result = parts[sources[0] / 4];
        for (index, &part) in parts.iter().enumerate() {
            if sources.iter().any(|source| source / 4 == index) {
                let picks = std::array::from_fn(|word| match sources[word] {
                    source if source / 4 == index => 4 + source as u8 % 4,
                    _ => word as u8,
                });
                result = self.words(result, part, picks);
            }
        }
        self.cast(result, self.type_of(parts[0]))
    }

    /// Returns the even lanes of two vectors, or the odd ones.
    pub fn unzip(&mut self, pair: &[Value], ty: Type, odd: bool) -> Value {
        let (evens, step) = if ty.bytes() == 8 { ([0, 1, 4, 5], 2) } else { ([0, 2, 4, 6], 1) };
        let picked = self.words(pair[0], pair[1], evens.map(|word| word + step * u8::from(odd)));
        self.cast(picked, vector_type(ty))
    }

    /// Interleaves the lanes of two vectors.
    pub fn interleave(&mut self, a: Value, b: Value, ty: Type) -> [Value; 2] {
        let firsts = if ty.bytes() == 8 { [0, 1, 4, 5] } else { [0, 4, 1, 5] };
        [0, 2].map(|start| {
            let picked = self.words(a, b, firsts.map(|word| start + word));
            self.cast(picked, vector_type(ty))
        })
    }

    /// Widens masks of 32 bits a lane to masks of 64.
    fn doubled(&mut self, masks: &[Value]) -> ClifParts {
        masks
            .iter()
            .flat_map(|&mask| {
                [[0, 0, 1, 1], [2, 2, 3, 3]].map(|picks| self.words(mask, mask, picks))
            })
            .collect()
    }

    /// Returns the low words of 64-bit lanes.
    fn halved(&mut self, parts: &[Value]) -> ClifParts {
        parts.chunks(2).map(|pair| self.words(pair[0], pair[1], [0, 2, 4, 6])).collect()
    }

    fn widen(&mut self, a: Value, signed: bool) -> [Value; 2] {
        if signed {
            [self.ins().swiden_low(a), self.ins().swiden_high(a)]
        } else {
            [self.ins().uwiden_low(a), self.ins().uwiden_high(a)]
        }
    }

    /// Clears the bits above a narrow integer.
    fn trim(&mut self, a: Value, ty: Type) -> Value {
        if let Type::I8 | Type::I16 = ty {
            self.binary_imm(Binary::And, a, ty.mask() as i64)
        } else {
            a
        }
    }

    /// Extends a narrow integer to 32 bits.
    fn extend(&mut self, a: Value, ty: Type, signed: bool) -> Value {
        if !signed || !matches!(ty, Type::I8 | Type::I16) {
            return a;
        }
        let at_top = self.binary_imm(Binary::Shl, a, (32 - ty.bits()).into());
        self.binary_imm(Binary::SShr, at_top, (32 - ty.bits()).into())
    }

    fn shift(&mut self, op: Binary, a: &[Value], mut count: Value, ty: Type) -> ClifParts {
        if ty.bytes() < 4 {
            count = self.binary_imm(Binary::And, count, (ty.bits() - 1).into());
        }
        self.map(a, |this, a| {
            let a = this.extend(a, ty, op == Binary::SShr);
            let shifted = this.binary(op, a, count);
            this.trim(shifted, ty)
        })
    }

    /// Returns `None` if the operation must be done lane by lane.
    fn wide_binary(
        &mut self,
        op: Binary,
        args: &[LaneReg],
        a: &[Value],
        b: &[Value],
        ty: Type,
    ) -> Option<ClifParts> {
        use Binary::*;
        if ty == Type::I64 && matches!(op, UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem) {
            return None;
        }
        Some(self.zip(a, b, |this, a, b| {
            let signed = matches!(op, SMulHigh | SDiv | SRem | SMin | SMax);
            let [a, b] = [a, b].map(|value| this.extend(value, ty, signed));
            let result = match op {
                And | Or | Xor => return this.binary(op, a, b),
                FMin | FMax => this.float_min_max(op, args, a, b),
                UMulHigh | SMulHigh => this.multiply_high(a, b, ty, signed),
                UDiv | SDiv => this.quotient(a, b, signed),
                URem | SRem => {
                    let quotient = this.quotient(a, b, signed);
                    let multiple = this.ins().imul(quotient, b);
                    this.ins().isub(a, multiple)
                }
                _ => this.binary(op, a, b),
            };
            this.trim(result, ty)
        }))
    }

    fn multiply_high(&mut self, a: Value, b: Value, ty: Type, signed: bool) -> Value {
        if ty.bytes() < 4 {
            let product = self.ins().imul(a, b);
            return self.binary_imm(Binary::UShr, product, ty.bits().into());
        }
        let a = self.widen(a, signed);
        let b = self.widen(b, signed);
        let [low, high] = [0, 1].map(|half| self.ins().imul(a[half], b[half]));
        self.words(low, high, [1, 3, 5, 7])
    }

    /// Divides 32-bit integers as f64. Their quotient is never so near an integer that it would
    /// round to that.
    fn quotient(&mut self, a: Value, b: Value, signed: bool) -> Value {
        let dividend = self.words_to_doubles(a, signed);
        let divisor = self.words_to_doubles(b, signed);
        let exact = [0, 1].map(|half| self.ins().fdiv(dividend[half], divisor[half]));
        let quotient = self.doubles_to_words(&exact, signed);
        if !signed {
            return quotient;
        }
        // The lowest value divided by -1 has saturated, and must wrap.
        let minus_one = self.int(types::I32X4, -1);
        let negates = self.compare(Compare::Eq, b, minus_one);
        let negated = self.ins().ineg(a);
        self.blend(negates, negated, quotient)
    }

    fn words_to_doubles(&mut self, a: Value, signed: bool) -> [Value; 2] {
        [a, self.words(a, a, [2, 3, 2, 3])].map(|half| {
            if signed {
                let long = self.ins().swiden_low(half);
                self.ins().fcvt_from_sint(types::F64X2, long)
            } else {
                let long = self.ins().uwiden_low(half);
                self.ins().fcvt_from_uint(types::F64X2, long)
            }
        })
    }

    /// Converts two vectors of f64 to one of 32-bit integers. On x86, Cranelift recognises this
    /// conversion only in this spelling.
    fn doubles_to_words(&mut self, pair: &[Value], signed: bool) -> Value {
        let [low, high] = [pair[0], pair[1]].map(|half| {
            let long = self.saturate(half, types::I64X2, Type::I64, signed);
            let zero = self.int(types::I64X2, 0);
            if signed { self.ins().snarrow(long, zero) } else { self.ins().uunarrow(long, zero) }
        });
        self.words(low, high, [0, 1, 4, 5])
    }

    fn wide_compare(&mut self, op: Compare, a: &[Value], b: &[Value], ty: Type) -> ClifParts {
        let masks = self.zip(a, b, |this, a, b| {
            let [a, b] = [a, b]
                .map(|value| this.extend(value, ty, matches!(op, Compare::SLt | Compare::SLe)));
            this.compare(op, a, b)
        });
        if ty.bytes() == 8 { self.halved(&masks) } else { masks }
    }

    /// Returns `None` if the conversion must be done lane by lane.
    fn wide_convert(
        &mut self,
        conversion: Conversion,
        a: &[Value],
        from: Type,
        to: Type,
    ) -> Option<ClifParts> {
        use Conversion::*;
        let signed = matches!(conversion, SignExtend | SignedToFloat | FloatToSigned);
        let a = self.map(a, |this, a| match from {
            Type::Bool => this.binary_imm(Binary::UShr, a, 31),
            _ => this.extend(a, from, signed),
        });
        let parts = match conversion {
            Bits => self.map(&a, |this, a| this.cast(a, vector_type(to))),
            SignedToFloat | UnsignedToFloat if from == Type::I64 => return None,
            SignedToFloat | UnsignedToFloat => match to.expect_float() {
                FloatFormat::F32 if from == Type::I32 && !signed => {
                    self.map(&a, |this, a| this.ins().fcvt_from_uint(types::F32X4, a))
                }
                FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
                FloatFormat::F32 => {
                    self.map(&a, |this, a| this.ins().fcvt_from_sint(types::F32X4, a))
                }
                FloatFormat::F64 => {
                    a.iter().flat_map(|&a| self.words_to_doubles(a, signed)).collect()
                }
            },
            FloatToSigned | FloatToUnsigned if to == Type::I64 => return None,
            FloatToSigned | FloatToUnsigned => match from.expect_float() {
                FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
                FloatFormat::F32 => {
                    self.map(&a, |this, a| this.saturate(a, types::I32X4, to, signed))
                }
                FloatFormat::F64 if to == Type::I32 => {
                    a.chunks(2).map(|pair| self.doubles_to_words(pair, signed)).collect()
                }
                FloatFormat::F64 => return None,
            },
            FloatResize => match to.expect_float() {
                FloatFormat::F16 | FloatFormat::BF16 => crate::back::narrow_floats_are_widened(),
                FloatFormat::F32 => a.chunks(2).map(|pair| self.demote(pair)).collect(),
                FloatFormat::F64 => a.iter().flat_map(|&a| self.promote(a)).collect(),
            },
            _ if from == Type::I64 => self.halved(&a),
            _ if to == Type::I64 => a.iter().flat_map(|&a| self.widen(a, signed)).collect(),
            _ => a,
        };
        Some(self.map(&parts, |this, part| this.trim(part, to)))
    }

    fn promote(&mut self, a: Value) -> [Value; 2] {
        let upper = self.words(a, a, [2, 3, 2, 3]);
        [a, self.cast(upper, types::F32X4)].map(|half| self.ins().fvpromote_low(half))
    }

    fn demote(&mut self, pair: &[Value]) -> Value {
        let [low, high] = [pair[0], pair[1]].map(|half| self.ins().fvdemote(half));
        let joined = self.words(low, high, [0, 1, 4, 5]);
        self.cast(joined, types::F32X4)
    }
}
