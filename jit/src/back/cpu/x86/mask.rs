//! Selects instructions for wide bools. With AVX2 each bool fills its lane of a vector; with
//! AVX-512 it is a bit of a mask register.
//!
//! One part has as many bools as a vector has 32-bit lanes. Only between two instructions on 64-bit
//! lanes does it have half as many.

use super::code::{Prefix, X86Operand};
use super::form::form;
use super::function::{X86Emitter, X86Parts, is_double, is_long};
use crate::ir::{Binary, Compare, Type};

/// The predicates of `vcmpps`. Those that make sense for integers serve `vpcmpd` too.
pub mod predicate {
    pub const EQUAL: i64 = 0;
    pub const LESS: i64 = 1;
    pub const LESS_OR_EQUAL: i64 = 2;
    pub const UNORDERED: i64 = 3;
    pub const NOT_EQUAL: i64 = 4;
    pub const ORDERED: i64 = 7;
}

impl X86Emitter<'_> {
    pub fn is_in_mask_registers(&self, ty: Type) -> bool {
        ty == Type::Bool && self.is_avx512()
    }

    /// Returns a scalar with a bit for each lane of one part.
    pub fn mask_bits(&mut self, mask: X86Operand) -> X86Operand {
        self.out.op(form!(self.is_avx512() => VEX_Kmovw_r32_kr, VEX_Vmovmskps_r32_ymm), &[mask])
    }

    /// Returns a scalar with a bit for each lane of a wide bool.
    pub fn pack_mask(&mut self, masks: &[X86Operand]) -> X86Operand {
        let bits: X86Parts = masks.iter().map(|&mask| self.mask_bits(mask)).collect();
        bits.into_iter()
            .rev()
            .reduce(|upper, lower| {
                let upper = self.binary_imm(
                    Binary::Shl,
                    Type::I32,
                    upper,
                    self.lanes_per_vector(Type::Bool) as i64,
                );
                self.binary(Binary::Or, Type::I32, upper, lower)
            })
            .expect("a wide value has parts")
    }

    /// Returns a wide bool from a scalar with a bit for each lane.
    pub fn spread_mask(&mut self, bits: X86Operand) -> X86Parts {
        let firsts = (0..self.lanes).step_by(self.lanes_per_vector(Type::Bool));
        match (bits, self.is_avx512()) {
            (X86Operand::Int(bits), true) => {
                firsts.map(|first| X86Operand::Mask((bits >> first) as u16)).collect()
            }
            (X86Operand::Int(bits), false) => firsts
                .map(|first| self.out.constant(4, |lane| -(bits >> (first + lane) & 1) as u64))
                .collect(),
            (_, true) => {
                let part = |first| {
                    let own = if first == 0 {
                        bits
                    } else {
                        self.binary_imm(Binary::UShr, Type::I32, bits, first as i64)
                    };
                    self.out.op(form!(VEX_Kmovw_kr_r32), &[own])
                };
                firsts.map(part).collect()
            }
            (_, false) => {
                let everywhere = self.splat(bits, Type::I32);
                let part = |first: usize| {
                    let own = self.out.constant(4, |lane| 1 << (first + lane));
                    let set = self.lanewise(Binary::And, Type::I32, everywhere, own);
                    self.lanewise_compare(Compare::Eq, Type::I32, set, own)
                };
                firsts.map(part).collect()
            }
        }
    }

    /// Splits each mask in two, for instructions that take half a vector of 32-bit lanes.
    pub fn half_masks(&mut self, masks: &[X86Operand]) -> X86Parts {
        let halves = |&mask: &X86Operand| match mask {
            X86Operand::Mask(bits) => [mask, X86Operand::Mask(bits >> 8)],
            _ if self.is_avx512() => {
                [mask, self.out.op(form!(VEX_Kshiftrw_kr_kr_imm8), &[mask, X86Operand::Int(8)])]
            }
            _ => self.halves(mask),
        };
        masks.iter().flat_map(halves).collect()
    }

    /// Converts a wide bool to the masks that instructions on this type take.
    pub fn masks_for(&mut self, ty: Type, masks: &[X86Operand]) -> X86Parts {
        match (is_long(ty), self.is_avx512()) {
            (false, _) => masks.into(),
            (true, false) => self.words_to_longs(masks, true),
            (true, true) => self.half_masks(masks),
        }
    }

    /// Converts the masks from comparisons of this type to a wide bool.
    pub fn masks_from(&mut self, ty: Type, masks: &[X86Operand]) -> X86Parts {
        match (is_long(ty), self.is_avx512()) {
            (false, _) => masks.into(),
            (true, false) => self.low_words(masks),
            (true, true) => masks
                .chunks(2)
                .map(|pair| {
                    self.out.op(form!(VEX_Kunpckbw_kr_kr_kr), &[pair[pair.len() - 1], pair[0]])
                })
                .collect(),
        }
    }

    /// Converts a mask to a vector whose lanes are all ones or all zeros.
    pub fn mask_as_vector(&mut self, ty: Type, mask: X86Operand) -> X86Operand {
        if self.is_avx512() {
            self.out.op(form!(is_long(ty) => EVEX_Vpmovm2q_zmm_kr, EVEX_Vpmovm2d_zmm_kr), &[mask])
        } else {
            mask
        }
    }

    /// Selects `a` where the mask is set, and `b` elsewhere.
    pub fn blend(
        &mut self,
        ty: Type,
        mask: X86Operand,
        a: X86Operand,
        b: X86Operand,
    ) -> X86Operand {
        if self.is_in_mask_registers(ty) {
            let taken = self.logic(Binary::And, mask, a);
            let kept = self.out.op(form!(VEX_Kandnw_kr_kr_kr), &[mask, b]);
            self.logic(Binary::Or, taken, kept)
        } else if self.is_avx512() {
            let form = form!(is_long(ty) =>
                EVEX_Vpblendmq_zmm_k1z_zmm_zmmm512b64, EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32);
            self.out.masked_op(form, Prefix::Masked, mask, &[b, a])
        } else {
            self.out.op(form!(VEX_Vblendvps_ymm_ymm_ymmm256_ymm), &[b, a, mask])
        }
    }

    /// Applies `and`, `or` or `xor` to two masks.
    pub fn logic(&mut self, op: Binary, a: X86Operand, b: X86Operand) -> X86Operand {
        let form = match op {
            _ if !self.is_avx512() => return self.lanewise(op, Type::I32, a, b),
            Binary::And => form!(VEX_Kandw_kr_kr_kr),
            Binary::Or => form!(VEX_Korw_kr_kr_kr),
            Binary::Xor => form!(VEX_Kxorw_kr_kr_kr),
            _ => unreachable!("{op:?} takes no bools"),
        };
        self.out.op(form, &[a, b])
    }

    pub fn negate(&mut self, mask: X86Operand) -> X86Operand {
        if self.is_avx512() {
            self.out.op(form!(VEX_Knotw_kr_kr), &[mask])
        } else {
            self.lanewise_imm(Binary::Xor, Type::I32, mask, -1)
        }
    }

    pub fn compare_floats(
        &mut self,
        predicate: i64,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
    ) -> X86Operand {
        let form = form!(is_double(ty) =>
            VEX_Vcmppd_ymm_ymm_ymmm256_imm8, VEX_Vcmpps_ymm_ymm_ymmm256_imm8);
        self.out.op(form, &[a, b, X86Operand::Int(predicate)])
    }

    /// Inverts the highest bit of each lane, which turns the unsigned order into the signed one.
    pub fn flip_sign(&mut self, ty: Type, value: X86Operand) -> X86Operand {
        let sign = 1 << (ty.bits() - 1);
        match self.out.constant_lanes(value, ty.bytes() as usize) {
            Some(lanes) => self.out.constant(ty.bytes() as usize, |lane| lanes[lane] ^ sign),
            None => self.lanewise_imm(Binary::Xor, ty, value, sign as i64),
        }
    }

    /// Compares two vectors, and returns a mask for instructions on their type.
    pub fn lanewise_compare(
        &mut self,
        op: Compare,
        ty: Type,
        a: X86Operand,
        b: X86Operand,
    ) -> X86Operand {
        use Compare::*;
        let long = is_long(ty);
        let signed = matches!(op, SLt | SLe);
        let predicate = match op {
            Eq | FEq => predicate::EQUAL,
            Ne | FNe => predicate::NOT_EQUAL,
            ULt | SLt | FLt => predicate::LESS,
            ULe | SLe | FLe => predicate::LESS_OR_EQUAL,
        };
        let opposite = match op {
            _ if op.is_float() => return self.compare_floats(predicate, ty, a, b),
            Ne if ty == Type::Bool => return self.logic(Binary::Xor, a, b),
            Eq if ty == Type::Bool => Ne,
            _ if self.is_avx512() => {
                let form = if signed {
                    form!(long =>
                        EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8,
                        EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8)
                } else {
                    form!(long =>
                        EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8,
                        EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8)
                };
                let [a, b] = [a, b].map(|value| self.extend(value, ty, signed));
                return self.out.op(form, &[a, b, X86Operand::Int(predicate)]);
            }
            Eq => {
                return self.out.op(
                    form!(long => VEX_Vpcmpeqq_ymm_ymm_ymmm256, VEX_Vpcmpeqd_ymm_ymm_ymmm256),
                    &[a, b],
                );
            }
            SLt | ULt => {
                let ordered = [b, a].map(|value| match ty {
                    Type::I32 | Type::I64 if !signed => self.flip_sign(ty, value),
                    _ => self.extend(value, ty, signed),
                });
                return self.out.op(
                    form!(long => VEX_Vpcmpgtq_ymm_ymm_ymmm256, VEX_Vpcmpgtd_ymm_ymm_ymmm256),
                    &ordered,
                );
            }
            ULe | SLe if ty == Type::I32 => {
                let least =
                    self.lanewise(if signed { Binary::SMin } else { Binary::UMin }, ty, a, b);
                return self.lanewise_compare(Eq, ty, least, a);
            }
            Ne => Eq,
            _ if signed => SLt,
            _ => ULt,
        };
        let fails = self.lanewise_compare(opposite, ty, b, a);
        self.negate(fails)
    }
}
