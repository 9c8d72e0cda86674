//! Loads and stores.
//!
//! The private memory of a lane group is interleaved by words of four bytes, so that one pointer
//! serves all lanes, and an access through a uniform one is a row of adjacent words.

use petrary_target::cpu::{MAX_BUFFER_BYTES, PAGE_BYTES};

use super::{Form, Lowering};
use crate::back::cpu::image::MARGIN;
use crate::back::cpu::lane::{Addresses, Kind, MOST_SPACING, Op, Reg};
use crate::back::cpu::shapes::Shape;
use crate::ir::{self, Binary, Compare, Space, Type, Unary, Value};

/// Whether a distance fits the offset of an access, also when it is taken once for each lane.
fn is_small(bytes: i64) -> bool {
    bytes.unsigned_abs() < 1 << 24
}

/// The address of each lane, as [`Addresses`] describes it.
#[derive(Clone, Copy)]
pub(super) struct Located {
    pub base: Reg,
    pub index: Reg,
    pub addresses: Addresses,
    /// Whether it is a worker's scratch memory. That has margins, and no other thread sees it, so
    /// that dead lanes may store what they have loaded.
    pub is_own: bool,
}

impl Lowering<'_> {
    pub(super) fn space(&self, pointer: Value) -> Space {
        self.function.ty(pointer).space().expect("verified to be a pointer")
    }

    fn is_interleaved(&self, pointer: Value) -> bool {
        self.space(pointer) == Space::Private && self.plan.lanes > 1
    }

    pub(super) fn load(&mut self, pointer: Value, result: Value) -> Reg {
        let in_memory = self.function.ty(result);
        let in_memory = if in_memory.is_ptr() { Type::I64 } else { in_memory };
        let loaded = if self.is_interleaved(pointer) {
            let bits = self.load_private(pointer, in_memory.as_int());
            self.out.bitcast(bits, in_memory)
        } else if self.shapes.of(pointer) == Shape::Uniform {
            let address = self.locate(pointer).base;
            let (base, offset) = self.displaced(address);
            self.out.value(Op::Load(offset), &[base], Kind::scalar(in_memory))
        } else {
            let located = self.locate(pointer);
            self.prefetch(located);
            self.gather(located, in_memory)
        };
        self.out.resize(loaded, self.ty(result), false)
    }

    pub(super) fn store(&mut self, pointer: Value, value: Value) {
        let mut stored = self.whole(value);
        if self.function.ty(value).is_ptr() {
            stored = self.out.resize(stored, Type::I64, false);
        }
        if self.is_interleaved(pointer) {
            let bits = self.out.bitcast(stored, self.out.kind(stored).ty.as_int());
            return self.store_private(pointer, bits);
        }
        let located = self.locate(pointer);
        if self.shapes.of(pointer) == Shape::Uniform && !self.out.kind(stored).wide {
            let (base, offset) = self.displaced(located.base);
            self.out.effect(Op::Store(offset), &[base, stored]);
        } else {
            self.prefetch(located);
            self.scatter(located, stored);
        }
    }

    pub(super) fn locate(&mut self, pointer: Value) -> Located {
        let form = self.form(pointer);
        match (self.space(pointer), form.shape) {
            (Space::Local, _) => self.in_scratch(self.live.local, form),
            (Space::Private, _) => self.in_scratch(self.live.frame, form),
            (_, Shape::Uniform) => self.row(form.reg, 0),
            (_, Shape::Strided(stride)) => self.row(form.reg, stride),
            (_, Shape::Indexed { index, signed, scale }) => {
                let (index, step) = match self.form(index) {
                    Form { shape: Shape::Strided(step), reg } => (reg, step),
                    other => (self.expand(other), 0),
                };
                Located {
                    base: form.reg,
                    index,
                    addresses: Addresses { scale, step, signed },
                    is_own: false,
                }
            }
            (_, Shape::Varying) => {
                let addresses = Addresses { scale: 1, step: 0, signed: false };
                Located {
                    base: self.out.int(Type::I64, 0),
                    index: form.reg,
                    addresses,
                    is_own: false,
                }
            }
        }
    }

    fn row(&mut self, first: Reg, stride: i64) -> Located {
        let addresses = Addresses { scale: stride, step: 1, signed: false };
        Located { base: first, index: self.out.int(Type::I64, 0), addresses, is_own: false }
    }

    fn in_scratch(&mut self, base: Reg, offset: Form) -> Located {
        let stride = match offset.shape {
            Shape::Uniform => 0,
            // Were it larger, the offset of a dead lane 0 could wrap.
            Shape::Strided(stride) if is_small(stride) => stride,
            _ => {
                let addresses = Addresses { scale: 1, step: 0, signed: true };
                return Located { base, index: self.expand(offset), addresses, is_own: true };
            }
        };
        // Scratch memory is small, so that taking a small term from a valid offset does not make it
        // wrap.
        let (rest, term) = Some(self.out.split(offset.reg))
            .filter(|&(_, term)| is_small(term))
            .unwrap_or((offset.reg, 0));
        let first = self.scaled_sum(base, rest, true, 1);
        let first = self.out.binary_imm(Binary::Add, first, term);
        Located { is_own: true, ..self.row(first, stride) }
    }

    /// An address as a register and an offset.
    pub(super) fn displaced(&self, address: Reg) -> (Reg, i32) {
        let (base, term) = self.out.split(address);
        if is_small(term) { (base, term as i32) } else { (address, 0) }
    }

    /// The address of lane 0 and the stride, if the live lanes are certain to lie evenly apart.
    pub(super) fn certain_row(&mut self, located: Located) -> Option<(Reg, i32)> {
        let Located { base, index, addresses: Addresses { scale, step, signed }, .. } = located;
        let ty = self.out.kind(index).ty;
        let stride = step.checked_mul(scale).filter(|&stride| stride != 0 && is_small(stride))?;
        if ty == Type::I64 {
            return Some((self.scaled_sum(base, index, signed, scale), stride as i32));
        }
        // The index may wrap between a dead lane and a live one, but two live ones would be too far
        // apart.
        let wrapped_steps =
            ty.mask().saturating_sub(step.unsigned_abs() * u64::from(self.plan.lanes));
        (scale.unsigned_abs() * wrapped_steps > MAX_BUFFER_BYTES).then(|| {
            let lane = self.out.arithmetic(
                ir::Op::Unary(Unary::TrailingZeros),
                &[self.live.mask],
                Type::I32,
            );
            let before = self.scaled_sum(base, lane, false, -stride);
            let live_index = self.scaled_sum(index, lane, false, step);
            (self.scaled_sum(before, live_index, signed, scale), stride as i32)
        })
    }

    /// Whether a row is no longer than a margin.
    pub(super) fn is_short(&self, stride: i64) -> bool {
        stride.unsigned_abs() * u64::from(self.plan.lanes) <= MARGIN
    }

    /// The stride of a gather or scatter, and the operands that they share.
    fn access(&mut self, located: Located, bytes: u32, is_load: bool) -> (i32, [Reg; 5]) {
        let Located { base, index, addresses: Addresses { scale, step, signed }, is_own } = located;
        let mask = self.live.mask;
        let all = self.out.int(Type::I32, self.all_lanes());
        let kind = self.out.kind(index);
        // An index that was clamped or taken modulo something mostly still counts up.
        let may_count_up =
            kind == Kind::wide(Type::I32) && scale > 0 && i64::from(bytes) % scale == 0;
        let step = if may_count_up { i64::from(bytes) / scale } else { step };
        let row = self.certain_row(located);
        let stride = step
            .checked_mul(scale)
            .filter(|&stride| stride != 0 && (step > 0 || row.is_some()) && is_small(stride));
        let Some(stride) = stride else {
            return (0, [mask, base, index, self.out.int(Type::Bool, 0), base]);
        };
        let is_dense = (1..=i64::from(MOST_SPACING * bytes)).contains(&stride);
        if row.is_some() && self.plan.has_masks && (bytes >= 4 || is_dense) {
            return (stride as i32, self.irregular(located).1);
        }
        let takes_dead_lanes = is_load && self.is_short(stride);
        let mut first = index;
        let mut in_line = mask;
        if kind.wide {
            first = self.out.pure(Op::First, &[index], Kind::scalar(kind.ty));
            let expected = self.out.ramp(first, step);
            let as_expected = self.out.compare(Compare::Eq, index, expected);
            let as_expected = self.out.bits_of(as_expected);
            in_line = self.out.binary(Binary::And, mask, as_expected);
        }
        let needed = if takes_dead_lanes { mask } else { all };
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
        if takes_dead_lanes && !is_own {
            regular = self.if_mapped(regular, first, stride, bytes);
        }
        (stride as i32, [mask, base, index, regular, first])
    }

    /// The condition, if all of a short row can be read: either each lane is live, or they all lie
    /// in one page.
    pub(super) fn if_mapped(&mut self, condition: Reg, first: Reg, stride: i64, bytes: u32) -> Reg {
        if self.are_all_live() {
            return condition;
        }
        let to_last = stride * i64::from(self.plan.lanes - 1);
        let lowest = self.out.binary_imm(Binary::Add, first, to_last.min(0));
        let in_page = self.out.binary_imm(Binary::And, lowest, PAGE_BYTES as i64 - 1);
        let [anywhere, early, nowhere] =
            [PAGE_BYTES as i64, PAGE_BYTES as i64 + 1 - to_last.abs() - i64::from(bytes), 0]
                .map(|limit| self.out.int(Type::I64, limit));
        let is_whole = self.is_whole();
        let limit = self.out.select(is_whole, anywhere, early);
        let limit = self.out.select(condition, limit, nowhere);
        self.out.compare(Compare::ULt, in_page, limit)
    }

    pub(super) fn gather(&mut self, located: Located, ty: Type) -> Reg {
        let row = self.certain_row(located);
        if let Some((first, stride)) = row
            && (self.are_all_live() || located.is_own && self.is_short(stride.into()))
        {
            let (base, offset) = self.displaced(first);
            return self.out.value(Op::LoadRow { offset, stride }, &[base], Kind::wide(ty));
        }
        let (stride, args) = self.access(located, ty.bytes(), true);
        self.out.value(
            Op::Gather { addresses: located.addresses, stride, is_row: row.is_some() },
            &args,
            Kind::wide(ty),
        )
    }

    pub(super) fn scatter(&mut self, located: Located, value: Reg) {
        let ty = self.out.kind(value).ty;
        let value = self.out.splat(value);
        let row = self.certain_row(located);
        if let Some((first, stride)) = row
            && stride == ty.bytes() as i32
            && (located.is_own || self.are_all_live())
        {
            let before = self.gather(located, ty);
            let (base, offset) = self.displaced(first);
            let after = self.for_live_lanes(value, before);
            return self.out.effect(Op::StoreRow(offset), &[base, after]);
        }
        let (stride, [mask, base, index, regular, first]) = self.access(located, ty.bytes(), false);
        let op = Op::Scatter { addresses: located.addresses, stride, is_row: row.is_some() };
        self.out.effect(op, &[mask, base, index, regular, first, value]);
    }

    /// The operands of a gather or scatter of a certain row, for when it is known not to be
    /// regular.
    pub(super) fn irregular(&mut self, located: Located) -> (Addresses, [Reg; 5]) {
        let (first, _) = self.certain_row(located).expect("it is a row");
        (
            located.addresses,
            [self.live.mask, located.base, located.index, self.out.int(Type::Bool, 0), first],
        )
    }

    /// The word that holds the byte at a private pointer, or the one after it.
    fn private_word(&mut self, pointer: Value, bytes: u32, word: i64) -> Located {
        let mut offset = self.whole(pointer);
        if bytes < 4 {
            offset = self.out.binary_imm(Binary::And, offset, -4);
        }
        let offset = self.out.binary_imm(Binary::Add, offset, 4 * word);
        let row = self.out.binary_imm(Binary::Mul, offset, self.plan.lanes.into());
        let form = if self.out.kind(row).wide {
            Form { shape: Shape::Varying, reg: self.out.ramp(row, 4) }
        } else {
            Form { shape: Shape::Strided(4), reg: row }
        };
        self.in_scratch(self.live.frame, form)
    }

    /// Where the byte at a private pointer lies within its word, in bits.
    fn private_shift(&mut self, pointer: Value) -> Reg {
        let offset = self.whole(pointer);
        let byte = self.out.binary_imm(Binary::And, offset, 3);
        self.out.binary_imm(Binary::Shl, byte, 3)
    }

    fn load_private(&mut self, pointer: Value, ty: Type) -> Reg {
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

    fn store_private(&mut self, pointer: Value, value: Reg) {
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
