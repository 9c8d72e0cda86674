//! Selects instructions that load 16 bytes for each lane, and transpose them into one vector for
//! each element.

use super::code::{X86Address, X86Operand};
use super::form::form;
use super::function::{X86Emitter, X86Parts, is_long, lane_bytes};
use super::gather::{scaling, small_scale};
use crate::back::cpu::lane::{CHUNK_BYTES, LaneAddresses};
use crate::ir::Type;

impl X86Emitter<'_> {
    /// Returns the parts of each element of the lanes' chunks. All lanes must be active.
    pub fn load_chunks(&mut self, lanes: LaneAddresses, ty: Type) -> Vec<X86Parts> {
        let count = (CHUNK_BYTES / ty.bytes()) as usize;
        let each = self.lanes_per_vector(ty);
        let base = self.indexed_base(lanes);
        let mut elements = vec![X86Parts::new(); count];
        for first in (0..self.lanes).step_by(each) {
            // Shuffles stay within 16 bytes, so a vector takes the chunks of lanes that far apart.
            let rows: X86Parts = (first..first + count)
                .map(|lane| {
                    let mut row = None;
                    for (slot, lane) in (lane..first + each).step_by(count).enumerate() {
                        let address = self.lane_address(base, lanes, lane);
                        row = Some(self.insert_chunk(row, X86Operand::At(address), slot));
                    }
                    row.expect("a vector holds several chunks")
                })
                .collect();
            for (parts, vector) in elements.iter_mut().zip(self.transpose(&rows, ty)) {
                parts.push(vector);
            }
        }
        elements
    }

    /// Returns the address that the indices count from, and puts them where
    /// [`Self::lane_address`] finds them.
    pub fn indexed_base(&mut self, lanes: LaneAddresses) -> X86Address {
        let kind = self.function.kind(lanes.index);
        if kind.wide {
            let buffer = self.buffer(0);
            let parts = self.parts(lanes.index);
            self.store(buffer, kind, &parts);
        }
        self.address(lanes.base, 0)
    }

    /// Returns one lane's address. With a scalar index, the lanes form a row that starts at `base`.
    pub fn lane_address(
        &mut self,
        base: X86Address,
        lanes: LaneAddresses,
        lane: usize,
    ) -> X86Address {
        let kind = self.function.kind(lanes.index);
        let indexing = lanes.indexing;
        if !kind.wide {
            return base.plus((lane as i64 * indexing.scale) as i32);
        }
        let cell = self.buffer(0).plus((lane * lane_bytes(kind.ty)) as i32);
        let mut index = if kind.ty == Type::I32 && indexing.signed {
            self.out.op(form!(Movsxd_r64_rm32), &[X86Operand::At(cell)])
        } else {
            let index = self.load_scalar(cell, kind.ty);
            self.resize(index, kind.ty, Type::I64, indexing.signed)
        };
        if small_scale(indexing).is_none() {
            let (op, by) = scaling(indexing.scale);
            index = self.binary_imm(op, Type::I64, index, by);
        }
        let scale = small_scale(indexing).unwrap_or(1);
        X86Address { index: Some((self.out.in_register(index), scale)), ..base }
    }

    fn insert_chunk(
        &mut self,
        row: Option<X86Operand>,
        chunk: X86Operand,
        slot: usize,
    ) -> X86Operand {
        let Some(row) = row else {
            let form =
                form!(self.is_avx512() => EVEX_Vmovups_xmm_k1z_xmmm128, VEX_Vmovups_xmm_xmmm128);
            return self.out.op(form, &[chunk]);
        };
        let form = form!(self.is_avx512() =>
            EVEX_Vinserti32x4_zmm_k1z_zmm_xmmm128_imm8, VEX_Vinserti128_ymm_ymm_xmmm128_imm8);
        self.out.op(form, &[row, chunk, X86Operand::Int(slot as i64)])
    }

    /// Transposes the square that each 16 bytes of the vectors form.
    fn transpose(&mut self, rows: &[X86Operand], ty: Type) -> X86Parts {
        let longs =
            [form!(VEX_Vpunpcklqdq_ymm_ymm_ymmm256), form!(VEX_Vpunpckhqdq_ymm_ymm_ymmm256)];
        if is_long(ty) {
            return longs.into_iter().map(|form| self.out.op(form, rows)).collect();
        }
        let mut columns = X86Parts::new();
        for words in [form!(VEX_Vpunpckldq_ymm_ymm_ymmm256), form!(VEX_Vpunpckhdq_ymm_ymm_ymmm256)]
        {
            let pairs = [&rows[..2], &rows[2..]].map(|pair| self.out.op(words, pair));
            columns.extend(longs.map(|form| self.out.op(form, &pairs)));
        }
        columns
    }
}
