//! Counts the bits of each lane.

use super::code::X86Operand;
use super::form::form;
use super::function::{X86Emitter, is_long};
use crate::ir::{Binary, Type, Unary};

impl X86Emitter<'_> {
    /// Counts the set bits, by looking up each half of each byte and adding the counts.
    pub fn count_ones(&mut self, ty: Type, a: X86Operand) -> X86Operand {
        let table = self.out.constant(1, |nibble| (nibble % 16).count_ones().into());
        let table = X86Operand::Reg(self.out.in_register(table));
        let [low, high] = [a, self.lanewise_imm(Binary::UShr, Type::I32, a, 4)].map(|bits| {
            let nibbles = self.lanewise_imm(Binary::And, Type::I32, bits, 0x0f0f_0f0f);
            self.out.op(form!(VEX_Vpshufb_ymm_ymm_ymmm256), &[table, nibbles])
        });
        let in_bytes = self.lanewise(Binary::Add, Type::I32, low, high);
        if is_long(ty) {
            let zero = self.filled(ty, 0);
            return self.out.op(form!(VEX_Vpsadbw_ymm_ymm_ymmm256), &[in_bytes, zero]);
        }
        let at_top = self.lanewise_imm(Binary::Mul, Type::I32, in_bytes, 0x0101_0101);
        self.lanewise_imm(Binary::UShr, Type::I32, at_top, 24)
    }

    pub fn trailing_zeros(&mut self, ty: Type, a: X86Operand) -> X86Operand {
        let less = self.lanewise_imm(Binary::Sub, ty, a, 1);
        let zeros = self.lanewise_unary(Unary::Not, ty, a);
        let below = self.lanewise(Binary::And, ty, less, zeros);
        self.count_ones(ty, below)
    }

    pub fn leading_zeros(&mut self, ty: Type, mut a: X86Operand) -> X86Operand {
        if self.is_avx512() {
            let form = form!(is_long(ty) =>
                EVEX_Vplzcntq_zmm_k1z_zmmm512b64, EVEX_Vplzcntd_zmm_k1z_zmmm512b32);
            let count = self.out.op(form, &[a]);
            return if ty.bits() < 32 {
                self.lanewise_imm(Binary::Sub, Type::I32, count, (32 - ty.bits()).into())
            } else {
                count
            };
        }
        for step in 0..ty.bits().ilog2() {
            let shifted = self.lanewise_imm(Binary::UShr, ty, a, 1 << step);
            a = self.lanewise(Binary::Or, ty, a, shifted);
        }
        let above = self.lanewise_unary(Unary::Not, ty, a);
        self.count_ones(ty, above)
    }
}
