//! Accesses rows whose values lie a few elements apart, such as one channel of some pixels. With
//! AVX-512, a masked access and a shuffle for each vector that the row spans are quicker than a
//! gather or scatter, and serve narrow types too.

use super::code::{X86Address, X86Operand};
use super::form::form;
use super::function::{X86Emitter, X86Parts};
use crate::back::cpu::lane::MAX_SPACING;
use crate::ir::{Binary, Type};

#[derive(Clone, Copy)]
pub struct SpacedRow {
    first: X86Address,
    /// The distance from one lane's value to the next, in elements.
    spacing: usize,
    ty: Type,
}

impl X86Emitter<'_> {
    /// Describes a row for these accesses, or returns `None` if another way is better. In code that
    /// seldom runs, the shortest way is the best.
    pub fn spaced(&self, first: X86Address, stride: i32, ty: Type) -> Option<SpacedRow> {
        let spacing =
            (2..=MAX_SPACING).find(|spacing| (spacing * ty.bytes()) as i32 == stride)? as usize;
        (self.is_avx512() && !self.out.is_cold).then_some(SpacedRow { first, spacing, ty })
    }

    /// Returns the address of one of the vectors that a part spans, and the mask of the active
    /// lanes' values within it.
    fn piece(
        &mut self,
        SpacedRow { first, spacing, ty }: SpacedRow,
        live: X86Operand,
        part: usize,
        piece: usize,
    ) -> [X86Operand; 2] {
        let each = self.lanes_per_vector(ty);
        let start = (part * spacing + piece) * each;
        let lanes = start.div_ceil(spacing)..(start + each).div_ceil(spacing);
        let places_of = |bits: i64| -> i64 {
            lanes.clone().map(|lane| (bits >> lane & 1) << (lane * spacing - start)).sum()
        };
        let mask = if let X86Operand::Int(bits) = live {
            X86Operand::Mask(places_of(bits) as u16)
        } else {
            let own = self.binary_imm(Binary::UShr, Type::I32, live, lanes.start as i64);
            let spread =
                self.out.op(form!(VEX_Pdep_r32_r32_rm32), &[own, X86Operand::Int(places_of(-1))]);
            self.out.op(form!(VEX_Kmovw_kr_r32), &[spread])
        };
        [X86Operand::At(first.plus(start as i32 * ty.bytes() as i32)), mask]
    }

    /// Loads the row. `live` has a bit for each active lane.
    pub fn load_spaced(&mut self, row: SpacedRow, live: X86Operand) -> X86Parts {
        let SpacedRow { spacing, ty, .. } = row;
        let each = self.lanes_per_vector(row.ty);
        let parts = 0..self.lanes / each;
        let part = |part| {
            let [place, mask] = self.piece(row, live, part, 0);
            (1..spacing).fold(self.load_part_masked(place, mask, ty), |so_far, piece| {
                let [place, mask] = self.piece(row, live, part, piece);
                let next = self.load_part_masked(place, mask, ty);
                self.pick(ty, so_far, next, |lane| match lane * spacing {
                    at if at >= piece * each => each + at % each,
                    at if piece == 1 => at,
                    _ => lane,
                })
            })
        };
        parts.map(part).collect()
    }

    pub fn store_spaced(&mut self, row: SpacedRow, live: X86Operand, parts: &[X86Operand]) {
        let SpacedRow { spacing, ty, .. } = row;
        let each = self.lanes_per_vector(row.ty);
        for (part, &values) in parts.iter().enumerate() {
            for piece in 0..spacing {
                let spread = self.pick(ty, values, values, |at| (piece * each + at) / spacing);
                let [place, mask] = self.piece(row, live, part, piece);
                self.store_part_masked(place, mask, spread, ty);
            }
        }
    }
}
