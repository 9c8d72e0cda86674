//! Accesses rows whose values lie a few elements apart, such as one channel of some pixels. With
//! AVX-512, a masked access and a shuffle for each vector that the row spans are quicker than a
//! gather or scatter, and serve narrow types too.

use super::code::{Address, Value};
use super::form::form;
use super::function::{Emitter, Parts};
use crate::back::cpu::lane::MOST_SPACING;
use crate::ir::{Binary, Type};

#[derive(Clone, Copy)]
pub struct Spaced {
    first: Address,
    /// The distance from one lane's value to the next, in elements.
    spacing: usize,
    ty: Type,
}

impl Emitter<'_> {
    /// Describes a row for these accesses, or returns `None` if another way is better. In code that
    /// seldom runs, the shortest way is the best.
    pub fn spaced(&self, first: Address, stride: i32, ty: Type) -> Option<Spaced> {
        let spacing =
            (2..=MOST_SPACING).find(|spacing| (spacing * ty.bytes()) as i32 == stride)? as usize;
        (self.is_avx512() && !self.out.is_cold).then_some(Spaced { first, spacing, ty })
    }

    /// Returns the address of one of the vectors that a part spans, and the mask of the active
    /// lanes' values within it.
    fn piece(
        &mut self,
        Spaced { first, spacing, ty }: Spaced,
        live: Value,
        part: usize,
        piece: usize,
    ) -> [Value; 2] {
        let each = self.each(ty);
        let start = (part * spacing + piece) * each;
        let lanes = start.div_ceil(spacing)..(start + each).div_ceil(spacing);
        let places_of = |bits: i64| -> i64 {
            lanes.clone().map(|lane| (bits >> lane & 1) << (lane * spacing - start)).sum()
        };
        let mask = if let Value::Int(bits) = live {
            Value::Mask(places_of(bits) as u16)
        } else {
            let own = self.binary_imm(Binary::UShr, Type::I32, live, lanes.start as i64);
            let spread =
                self.out.op(form!(VEX_Pdep_r32_r32_rm32), &[own, Value::Int(places_of(-1))]);
            self.out.op(form!(VEX_Kmovw_kr_r32), &[spread])
        };
        [Value::At(first.plus(start as i32 * ty.bytes() as i32)), mask]
    }

    /// Loads the row. `live` has a bit for each active lane.
    pub fn load_spaced(&mut self, row: Spaced, live: Value) -> Parts {
        let Spaced { spacing, ty, .. } = row;
        let each = self.each(row.ty);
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

    pub fn store_spaced(&mut self, row: Spaced, live: Value, parts: &[Value]) {
        let Spaced { spacing, ty, .. } = row;
        let each = self.each(row.ty);
        for (part, &values) in parts.iter().enumerate() {
            for piece in 0..spacing {
                let spread = self.pick(ty, values, values, |at| (piece * each + at) / spacing);
                let [place, mask] = self.piece(row, live, part, piece);
                self.store_part_masked(place, mask, spread, ty);
            }
        }
    }
}
