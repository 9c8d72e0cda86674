//! Looks bytes up in a table of 256 by shuffling, which with AVX2 is twice as fast as a load for
//! each lane.

use petrary_target::cpu::PAGE_BYTES;

use super::code::{X86Address, X86Operand};
use super::form::form;
use super::function::{X86Emitter, X86Parts};
use crate::back::cpu::lane::{LaneAddresses, LaneType};
use crate::ir::{Binary, Compare, Type};

const TABLE_BYTES: i64 = 256;
/// The lanes whose bytes fill one vector.
const LANES: usize = 32;

impl X86Emitter<'_> {
    /// Returns whether a gather reads bytes of which each lane's is one of the first 256.
    pub fn is_byte_table(&self, lanes: LaneAddresses, ty: Type) -> bool {
        let is_small = match self.function.kind(lanes.index) {
            LaneType { wide: false, .. } => false,
            LaneType { ty: Type::I8, .. } => !lanes.indexing.signed,
            LaneType { ty: Type::I32, .. } => self.is_below_256(lanes.index),
            _ => false,
        };
        is_small
            && ty == Type::I8
            && lanes.indexing.scale == 1
            && self.lanes == LANES
            && !self.is_avx512()
    }

    /// Looks up every lane's byte, or runs `otherwise` if the table might not be readable as a whole.
    pub fn look_up_bytes(
        &mut self,
        lanes: LaneAddresses,
        otherwise: impl FnOnce(&mut Self) -> X86Parts,
    ) -> X86Parts {
        // The table may be shorter than 256 bytes, but a page that an active lane reads is there.
        let base = self.one(lanes.base);
        let mask = self.one(lanes.mask);
        let page_bytes = PAGE_BYTES as i64;
        let mut in_page = self.binary_imm(Binary::And, Type::I32, base, page_bytes - 1);
        if !matches!(mask, X86Operand::Int(bits) if bits != 0) {
            let is_empty = self.compare(Compare::Eq, Type::I32, mask, X86Operand::Int(0));
            let is_empty = self.flag(is_empty);
            let beyond = self.binary_imm(Binary::Mul, Type::I32, is_empty, page_bytes);
            in_page = self.binary(Binary::Or, Type::I32, in_page, beyond);
        }
        let table = self.address(lanes.base, 0);
        let indices = self.parts(lanes.index);
        let last_start = X86Operand::Int(page_bytes - TABLE_BYTES);
        let is_readable = self.compare(Compare::ULe, Type::I32, in_page, last_start);
        let shuffle = |this: &mut Self| this.shuffle_table(table, &indices);
        self.branch_likely(is_readable, Some(LaneType::wide(Type::I8)), shuffle, otherwise)
    }

    fn shuffle_table(&mut self, table: X86Address, indices: &[X86Operand]) -> X86Parts {
        let bytes = self.pack_narrow(indices);

        // A shuffle chooses among 16 bytes by bits 0 to 3, and gives zero if bit 7 is set.
        let flipped = self.lanewise_imm(Binary::Xor, Type::I32, bytes, 0x8080_8080);
        let in_both_halves = |row: i32| {
            let [low, high] = [(row, bytes), (row + 8, flipped)].map(|(row, chosen)| {
                let place = X86Operand::At(table.plus(16 * row));
                let entries = self.out.op(form!(VEX_Vbroadcasti128_ymm_m128), &[place]);
                self.out.op(form!(VEX_Vpshufb_ymm_ymm_ymmm256), &[entries, chosen])
            });
            self.lanewise(Binary::Or, Type::I32, low, high)
        };
        let mut candidates = Vec::from_iter((0..8).map(in_both_halves));
        // Bits 6, 5 and 4 each halve the candidates. A blend looks at bit 7.
        for shift in 1..=3 {
            let chooser = self.lanewise_imm(Binary::Shl, Type::I32, bytes, shift);
            let upper = candidates.split_off(candidates.len() / 2);
            for (lower, upper) in candidates.iter_mut().zip(upper) {
                *lower = self
                    .out
                    .op(form!(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm), &[*lower, upper, chooser]);
            }
        }

        // Packing put each part's lanes into one word of each half.
        let spread = |part: usize| {
            let source =
                |byte: usize| if byte.is_multiple_of(4) { 4 * part + byte % 16 / 4 } else { 0x80 };
            let sources = self.out.constant(1, |byte| source(byte) as u64);
            self.out.op(form!(VEX_Vpshufb_ymm_ymm_ymmm256), &[candidates[0], sources])
        };
        (0..indices.len()).map(spread).collect()
    }
}
