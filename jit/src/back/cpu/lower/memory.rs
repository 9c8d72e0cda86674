//! Lowers loads and stores.
//!
//! The private memory of a lane group is interleaved by words of four bytes, so that one pointer
//! serves all lanes, and an access through a uniform one is a row of adjacent words.

use petrary_target::cpu::{MAX_BUFFER_BYTES, PAGE_BYTES};

use super::{LaneLowering, ShapedValue};
use crate::back::cpu::image::MARGIN;
use crate::back::cpu::lane::{
    Indexing, LaneAddresses, LaneOp, LaneReg, LaneType, MAX_SPACING, VectorAccess,
};
use crate::back::cpu::shapes::LaneShape;
use crate::ir::{self, Binary, Compare, Space, Type, Unary, Value};

/// Whether a distance fits the offset of an access, even when it is taken once for each lane.
fn is_small(bytes: i64) -> bool {
    bytes.unsigned_abs() < 1 << 24
}

/// The address of each lane: `base + scale * index`, as in [`LaneAddresses`].
#[derive(Clone, Copy)]
pub(super) struct PointerLanes {
    pub base: LaneReg,
    pub index: LaneReg,
    pub indexing: Indexing,
    /// Whether the memory is a worker's scratch memory. That has margins, and no other thread sees
    /// it, so inactive lanes may store back what they have loaded.
    pub is_scratch: bool,
}

impl LaneLowering<'_> {
    pub(super) fn space(&self, pointer: Value) -> Space {
        self.function.ty(pointer).space().expect("verified to be a pointer")
    }

    fn is_interleaved(&self, pointer: Value) -> bool {
        self.space(pointer) == Space::Private && self.plan.items() > 1
    }

    pub(super) fn load(&mut self, pointer: Value, result: Value) -> LaneReg {
        let in_memory = self.function.ty(result);
        let in_memory = if in_memory.is_ptr() { Type::I64 } else { in_memory };
        let loaded = if self.is_interleaved(pointer) {
            let bits = self.load_private(pointer, in_memory.as_int());
            self.out.bitcast(bits, in_memory)
        } else if self.shapes.of(pointer) == LaneShape::Uniform {
            let (base, offset) = self.scalar_address(pointer);
            self.out.value(LaneOp::Load { address: base, offset }, LaneType::scalar(in_memory))
        } else {
            let located = self.locate(pointer);
            self.prefetch(located);
            self.gather(located, in_memory)
        };
        self.out.resize(loaded, self.ty(result), false)
    }

    pub(super) fn store(&mut self, pointer: Value, value: Value) {
        let mut stored = self.materialize(value);
        if self.function.ty(value).is_ptr() {
            stored = self.out.resize(stored, Type::I64, false);
        }
        if self.is_interleaved(pointer) {
            let bits = self.out.bitcast(stored, self.out.kind(stored).ty.as_int());
            return self.store_private(pointer, bits);
        }
        let located = self.locate(pointer);
        if self.shapes.of(pointer) == LaneShape::Uniform && !self.out.kind(stored).wide {
            let (base, offset) = self.split_offset(located.base);
            self.out.effect(LaneOp::Store { address: base, offset, value: stored });
        } else {
            self.prefetch(located);
            self.scatter(located, stored);
        }
    }

    /// Returns the register and the offset of a uniform pointer.
    pub(super) fn scalar_address(&mut self, pointer: Value) -> (LaneReg, i32) {
        let address = self.locate(pointer).base;
        self.split_offset(address)
    }

    /// Returns the address of each lane's pointer.
    pub(super) fn locate(&mut self, pointer: Value) -> PointerLanes {
        let form = self.shaped(pointer);
        match (self.space(pointer), form.shape) {
            (Space::Local, _) => self.in_scratch(self.lane_group.local, form),
            (Space::Private, _) => self.in_scratch(self.lane_group.frame, form),
            (_, LaneShape::Uniform) => self.row(form.reg, 0),
            (_, LaneShape::Strided(stride)) => self.row(form.reg, stride),
            (_, LaneShape::Indexed { index, signed, scale }) => {
                let (index, step) = match self.shaped(index) {
                    ShapedValue { shape: LaneShape::Strided(step), reg } => (reg, step),
                    other => (self.expand(other), 0),
                };
                PointerLanes {
                    base: form.reg,
                    index,
                    indexing: Indexing { scale, step, signed },
                    is_scratch: false,
                }
            }
            (_, LaneShape::Varying) => {
                let indexing = Indexing { scale: 1, step: 0, signed: false };
                PointerLanes {
                    base: self.out.int(Type::I64, 0),
                    index: form.reg,
                    indexing,
                    is_scratch: false,
                }
            }
        }
    }

    /// Returns the addresses of the lanes that are active now.
    pub(super) fn active_addresses(&self, located: PointerLanes) -> LaneAddresses {
        LaneAddresses {
            mask: self.lane_group.mask,
            base: located.base,
            index: located.index,
            indexing: located.indexing,
        }
    }

    /// Returns addresses that lie `stride` bytes apart from `first` on.
    pub(super) fn row(&mut self, first: LaneReg, stride: i64) -> PointerLanes {
        let indexing = Indexing { scale: stride, step: 1, signed: false };
        PointerLanes { base: first, index: self.out.int(Type::I64, 0), indexing, is_scratch: false }
    }

    /// Returns the addresses of a local or private pointer, which is an offset from `base`.
    fn in_scratch(&mut self, base: LaneReg, offset: ShapedValue) -> PointerLanes {
        let stride = match offset.shape {
            LaneShape::Uniform => 0,
            // With a larger stride, the offset of an inactive lane 0 could wrap.
            LaneShape::Strided(stride) if is_small(stride) => stride,
            _ => {
                let indexing = Indexing { scale: 1, step: 0, signed: true };
                return PointerLanes {
                    base,
                    index: self.expand(offset),
                    indexing,
                    is_scratch: true,
                };
            }
        };
        // Scratch memory is small, so taking a small term out of a valid offset does not make that
        // wrap.
        let (rest, term) = match self.out.split_constant(offset.reg) {
            (rest, term) if is_small(term) => (rest, term),
            _ => (offset.reg, 0),
        };
        let first = self.scaled_sum(base, rest, true, 1);
        let first = self.out.binary_imm(Binary::Add, first, term);
        PointerLanes { is_scratch: true, ..self.row(first, stride) }
    }

    /// Splits an address into a register and an offset that an access can hold.
    pub(super) fn split_offset(&self, address: LaneReg) -> (LaneReg, i32) {
        let (base, term) = self.out.split_constant(address);
        if is_small(term) { (base, term as i32) } else { (address, 0) }
    }

    /// Returns the address of lane 0 and the stride, if the active lanes are certain to form a row.
    pub(super) fn certain_row(&mut self, located: PointerLanes) -> Option<(LaneReg, i32)> {
        let PointerLanes { base, index, indexing: Indexing { scale, step, signed }, .. } = located;
        let ty = self.out.kind(index).ty;
        let stride = step.checked_mul(scale).filter(|&stride| stride != 0 && is_small(stride))?;
        if ty == Type::I64 {
            return Some((self.scaled_sum(base, index, signed, scale), stride as i32));
        }
        // The index may wrap between an inactive lane and an active one. It cannot wrap between two
        // active ones if they would then be further apart than any buffer is long.
        let wrapped_steps =
            ty.mask().saturating_sub(step.unsigned_abs() * u64::from(self.plan.lanes));
        if scale.unsigned_abs() * wrapped_steps <= MAX_BUFFER_BYTES {
            return None;
        }
        let trailing_zeros = ir::Op::Unary(Unary::TrailingZeros);
        let first_active = self.out.arithmetic(trailing_zeros, &[self.lane_group.mask], Type::I32);
        let before = self.scaled_sum(base, first_active, false, -stride);
        let active_index = self.scaled_sum(index, first_active, false, step);
        Some((self.scaled_sum(before, active_index, signed, scale), stride as i32))
    }

    /// Whether a row with this stride is no longer than the margin of scratch memory.
    pub(super) fn is_short(&self, stride: i64) -> bool {
        stride.unsigned_abs() * u64::from(self.plan.lanes) <= MARGIN
    }

    /// Describes a gather or scatter of values of this size, with a run-time test of whether the
    /// lanes form a row.
    fn access(
        &mut self,
        located: PointerLanes,
        bytes: u32,
        is_load: bool,
        is_row: bool,
    ) -> VectorAccess {
        let lanes = self.active_addresses(located);
        let PointerLanes {
            base,
            index,
            indexing: Indexing { scale, step, signed },
            is_scratch: is_own,
        } = located;
        let mask = self.lane_group.mask;
        let all = self.out.int(Type::I32, self.all_lanes());
        let kind = self.out.kind(index);
        // An index that was clamped or taken modulo something mostly still counts up.
        let may_count_up =
            kind == LaneType::wide(Type::I32) && scale > 0 && i64::from(bytes) % scale == 0;
        let step = if may_count_up { i64::from(bytes) / scale } else { step };
        let row = self.certain_row(located);
        let stride = step
            .checked_mul(scale)
            .filter(|&stride| stride != 0 && (step > 0 || row.is_some()) && is_small(stride));
        let Some(stride) = stride else {
            let is_regular = self.out.int(Type::Bool, 0);
            return VectorAccess { lanes, is_regular, first: base, stride: 0, is_row };
        };
        let is_dense = (1..=i64::from(MAX_SPACING * bytes)).contains(&stride);
        if row.is_some() && self.plan.has_masks && (bytes >= 4 || is_dense) {
            return self.irregular(located, stride as i32);
        }
        let takes_inactive_lanes = is_load && self.is_short(stride);
        let mut first = index;
        let mut in_line = mask;
        if kind.wide {
            first = self.out.pure(LaneOp::FirstLane { vector: index }, LaneType::scalar(kind.ty));
            let expected = self.out.ramp(first, step);
            let as_expected = self.out.compare(Compare::Eq, index, expected);
            let as_expected = self.out.bits_of(as_expected);
            in_line = self.out.binary(Binary::And, mask, as_expected);
        }
        let needed = if takes_inactive_lanes { mask } else { all };
        let mut regular = if in_line == needed {
            self.out.int(Type::Bool, 1)
        } else {
            self.out.compare(Compare::Eq, in_line, needed)
        };
        if row.is_none() && kind.ty != Type::I64 {
            // One comparison also tells that the index does not wrap between the first lane and the
            // last.
            let lowest = if signed { kind.ty.signed(1 << (kind.ty.bits() - 1)) } else { 0 };
            let limit = lowest + kind.ty.mask() as i64 - step * i64::from(self.plan.lanes - 1);
            let [limit, lowest] =
                [limit.max(lowest), lowest].map(|bound| self.out.int(kind.ty, bound));
            let limit = self.out.select(regular, limit, lowest);
            regular =
                self.out.compare(if signed { Compare::SLt } else { Compare::ULt }, first, limit);
        }
        let first = row.map_or_else(|| self.scaled_sum(base, first, signed, scale), |row| row.0);
        if takes_inactive_lanes && !is_own {
            regular = self.if_mapped(regular, first, stride, bytes);
        }
        VectorAccess { lanes, is_regular: regular, first, stride: stride as i32, is_row }
    }

    /// Returns whether the condition holds and all of a short row can be read. It can if each lane
    /// is active, or if all lie in one page.
    pub(super) fn if_mapped(
        &mut self,
        condition: LaneReg,
        first: LaneReg,
        stride: i64,
        bytes: u32,
    ) -> LaneReg {
        if self.are_all_active() {
            return condition;
        }
        let to_last = stride * i64::from(self.plan.lanes - 1);
        let lowest = self.out.binary_imm(Binary::Add, first, to_last.min(0));
        let in_page = self.out.binary_imm(Binary::And, lowest, PAGE_BYTES as i64 - 1);
        let [anywhere, early, nowhere] =
            [PAGE_BYTES as i64, PAGE_BYTES as i64 + 1 - to_last.abs() - i64::from(bytes), 0]
                .map(|limit| self.out.int(Type::I64, limit));
        let is_whole = self.test_all_active();
        let limit = self.out.select(is_whole, anywhere, early);
        let limit = self.out.select(condition, limit, nowhere);
        self.out.compare(Compare::ULt, in_page, limit)
    }

    pub(super) fn gather(&mut self, located: PointerLanes, ty: Type) -> LaneReg {
        let row = self.certain_row(located);
        if let Some((first, stride)) = row
            && (self.are_all_active() || located.is_scratch && self.is_short(stride.into()))
        {
            let (base, offset) = self.split_offset(first);
            return self
                .out
                .value(LaneOp::LoadRow { address: base, offset, stride }, LaneType::wide(ty));
        }
        let access = self.access(located, ty.bytes(), true, row.is_some());
        self.out.value(LaneOp::Gather { access }, LaneType::wide(ty))
    }

    pub(super) fn scatter(&mut self, located: PointerLanes, value: LaneReg) {
        let ty = self.out.kind(value).ty;
        let value = self.out.splat(value);
        let row = self.certain_row(located);
        if let Some((first, stride)) = row
            && stride == ty.bytes() as i32
            && (located.is_scratch || self.are_all_active())
        {
            let before = self.gather(located, ty);
            let (base, offset) = self.split_offset(first);
            let after = self.select_active_lanes(value, before);
            return self.out.effect(LaneOp::StoreRow { address: base, offset, value: after });
        }
        let access = self.access(located, ty.bytes(), false, row.is_some());
        self.out.effect(LaneOp::Scatter { access, value });
    }

    /// Describes a gather or scatter of a certain row, of which only the active lanes may be
    /// accessed.
    pub(super) fn irregular(&mut self, located: PointerLanes, stride: i32) -> VectorAccess {
        let (first, _) = self.certain_row(located).expect("the addresses form a row");
        let is_regular = self.out.int(Type::Bool, 0);
        VectorAccess {
            lanes: self.active_addresses(located),
            is_regular,
            first,
            stride,
            is_row: true,
        }
    }

    /// Returns the addresses of the word that holds the byte at a private pointer, or with `word`
    /// 1, of the next word.
    fn private_word(&mut self, pointer: Value, bytes: u32, word: i64) -> PointerLanes {
        let mut offset = self.materialize(pointer);
        if bytes < 4 {
            offset = self.out.binary_imm(Binary::And, offset, -4);
        }
        let offset = self.out.binary_imm(Binary::Add, offset, 4 * word);
        let row = self.out.binary_imm(Binary::Mul, offset, self.plan.lanes.into());
        let form = if self.out.kind(row).wide {
            ShapedValue { shape: LaneShape::Varying, reg: self.out.ramp(row, 4) }
        } else {
            ShapedValue { shape: LaneShape::Strided(4), reg: row }
        };
        self.in_scratch(self.lane_group.frame, form)
    }

    /// Returns the position in bits, within its word, of the byte at a private pointer.
    fn private_shift(&mut self, pointer: Value) -> LaneReg {
        let offset = self.materialize(pointer);
        let byte = self.out.binary_imm(Binary::And, offset, 3);
        self.out.binary_imm(Binary::Shl, byte, 3)
    }

    fn load_private(&mut self, pointer: Value, ty: Type) -> LaneReg {
        let located = self.private_word(pointer, ty.bytes(), 0);
        let mut word = self.gather(located, Type::I32);
        if ty.bytes() < 4 {
            let shift = self.private_shift(pointer);
            word = self.out.binary(Binary::UShr, word, shift);
        }
        let low = self.out.resize(word, ty, false);
        if ty != Type::I64 {
            return low;
        }
        let located = self.private_word(pointer, 8, 1);
        let high = self.gather(located, Type::I32);
        self.scaled_sum(low, high, false, 1 << 32)
    }

    fn store_private(&mut self, pointer: Value, value: LaneReg) {
        let ty = self.out.kind(value).ty;
        let located = self.private_word(pointer, ty.bytes(), 0);
        let mut word = self.out.resize(value, Type::I32, false);
        if ty.bytes() < 4 {
            let before = self.gather(located, Type::I32);
            let shift = self.private_shift(pointer);
            let field = self.out.int(Type::I32, ty.mask() as i64);
            let [field, placed] =
                [field, word].map(|bits| self.out.binary(Binary::Shl, bits, shift));
            let replaced = self.out.binary(Binary::And, before, field);
            let cleared = self.out.binary(Binary::Xor, before, replaced);
            word = self.out.binary(Binary::Or, cleared, placed);
        }
        self.scatter(located, word);
        if ty == Type::I64 {
            let high = self.out.binary_imm(Binary::UShr, value, 32);
            let located = self.private_word(pointer, 8, 1);
            let high = self.out.resize(high, Type::I32, false);
            self.scatter(located, high);
        }
    }
}
