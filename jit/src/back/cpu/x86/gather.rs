//! Selects instructions for gathers and scatters. The processor's own take lanes of 32 and 64 bits.
//! Bytes are gathered as words. Only AVX-512 scatters; the rest goes lane by lane.

use regalloc2::{Operand, RegClass};

use super::allocate::{K7, YMM15};
use super::code::{AddressBase, Prefix, X86Address, X86Operand};
use super::form::{InstructionForm, form};
use super::function::{X86Emitter, X86Parts, is_long};
use super::spaced::SpacedRow;
use crate::back::cpu::lane::{
    Indexing, LaneAddresses, LaneConstant, LaneReg, LaneType, VectorAccess,
};
use crate::ir::{Binary, Type};

/// Indexing as the gather instructions take them: a base, plus each lane's signed index times a
/// scale.
pub struct VectorAddresses {
    base: X86Address,
    indices: X86Parts,
    are_long: bool,
    scale: u8,
}

/// Returns the scale, if a memory operand can hold it.
pub fn small_scale(indexing: Indexing) -> Option<u8> {
    matches!(indexing.scale, 1 | 2 | 4 | 8).then_some(indexing.scale as u8)
}

/// Returns the cheapest operation that multiplies by the scale, and its operand.
pub fn scaling(scale: i64) -> (Binary, i64) {
    if scale.count_ones() == 1 {
        (Binary::Shl, scale.trailing_zeros().into())
    } else {
        (Binary::Mul, scale)
    }
}

impl X86Emitter<'_> {
    pub fn can_scatter(&self, ty: Type) -> bool {
        self.is_avx512() && ty.bytes() >= 4
    }

    /// Loads the values of the active lanes.
    pub fn gather(&mut self, access: VectorAccess, ty: Type) -> X86Parts {
        let mask = self.one(access.lanes.mask);
        if let Some(row) = self.as_spaced(access, ty) {
            return self.load_spaced(row, mask);
        }
        if !access.is_row && self.is_byte_table(access.lanes, ty) {
            return self.look_up_bytes(access.lanes, |this| this.gather_anywhere(access, ty));
        }
        self.gather_anywhere(access, ty)
    }

    fn gather_anywhere(&mut self, access: VectorAccess, ty: Type) -> X86Parts {
        let mask = self.one(access.lanes.mask);
        let are_all_active =
            matches!(mask, X86Operand::Int(bits) if bits.count_ones() as usize == self.lanes);
        if are_all_active
            && !self.is_avx512()
            && self.function.kind(access.lanes.index).wide
            && ty.bytes() < 4
        {
            let base = self.indexed_base(access.lanes);
            return self
                .load_each_lane(ty, &|this, lane| this.lane_address(base, access.lanes, lane));
        }
        let has_instruction = ty.bytes() >= 4 || ty == Type::I8;
        let places = if has_instruction { self.places(access) } else { None };
        match places {
            Some(places) if ty.bytes() >= 4 => self.gather_vectors(mask, places, ty),
            Some(places) if !places.are_long => self.gather_bytes(mask, places),
            _ => self.each_active_lane(access.lanes, &[], Some(ty), &|this, address, _| {
                Some(this.load_scalar(address, ty))
            }),
        }
    }

    /// Stores the values of the active lanes.
    pub fn scatter(&mut self, access: VectorAccess, value: LaneReg) {
        let kind = LaneType::scalar(self.function.kind(value).ty);
        let mask = self.one(access.lanes.mask);
        if let Some(row) = self.as_spaced(access, kind.ty) {
            let parts = self.parts(value);
            return self.store_spaced(row, mask, &parts);
        }
        let places = if self.can_scatter(kind.ty) { self.places(access) } else { None };
        if let Some(places) = places {
            return self.scatter_vectors(mask, places, value);
        }
        self.each_active_lane(access.lanes, &[value], None, &|this, address, operands| {
            this.store(address, kind, operands);
            None
        });
    }

    /// Returns the access as a row whose values lie a few elements apart, if that is the best way.
    fn as_spaced(&mut self, access: VectorAccess, ty: Type) -> Option<SpacedRow> {
        if !access.is_row {
            return None;
        }
        let first = self.address(access.first, 0);
        self.spaced(first, access.stride, ty)
    }

    /// Returns addresses that lie `stride` bytes apart from `first` on.
    pub fn evenly(&mut self, first: X86Address, stride: i32) -> VectorAddresses {
        let indices = self
            .constant(LaneType::wide(Type::I32), LaneConstant { first: 0, step: stride.into() });
        VectorAddresses { base: first, indices, are_long: false, scale: 1 }
    }

    /// Returns the addresses for a gather or scatter instruction, or `None` if the lanes form no
    /// row and their index is not a vector.
    fn places(&mut self, access: VectorAccess) -> Option<VectorAddresses> {
        if access.is_row {
            let first = self.address(access.first, 0);
            return Some(self.evenly(first, access.stride));
        }
        let LaneAddresses { base, index: index_reg, indexing, .. } = access.lanes;
        let LaneType { ty: index, wide: true } = self.function.kind(index_reg) else { return None };
        let mut base = self.one(base);
        let mut indices: X86Parts = self
            .parts(index_reg)
            .iter()
            .map(|&part| self.extend(part, index, indexing.signed))
            .collect();
        let are_long = is_long(index) || small_scale(indexing).is_none();
        if are_long && !is_long(index) {
            indices = self.words_to_longs(&indices, indexing.signed);
        } else if index == Type::I32 && !indexing.signed {
            indices = indices
                .iter()
                .map(|&part| self.lanewise_imm(Binary::Xor, index, part, i32::MIN.into()))
                .collect();
            base = self.binary_imm(Binary::Add, Type::I64, base, indexing.scale << 31);
        }
        if small_scale(indexing).is_none() {
            let (op, by) = scaling(indexing.scale);
            indices =
                indices.iter().map(|&part| self.lanewise_imm(op, Type::I64, part, by)).collect();
        }
        let scale = small_scale(indexing).unwrap_or(1);
        Some(VectorAddresses {
            base: X86Address::of(AddressBase::Reg(self.out.in_register(base)), 0),
            indices,
            are_long,
            scale,
        })
    }

    /// Returns the address and the mask of each instruction. One instruction takes as many lanes as
    /// the larger of index and value allows.
    fn shares(
        &mut self,
        bits: X86Operand,
        places: VectorAddresses,
        ty: Type,
    ) -> Vec<(X86Operand, X86Operand)> {
        let VectorAddresses { base, mut indices, are_long, scale } = places;
        let masks = self.spread_mask(bits);
        let masks = if are_long && !is_long(ty) {
            self.half_masks(&masks)
        } else {
            self.masks_for(ty, &masks)
        };
        if is_long(ty) && !are_long {
            indices = indices.iter().flat_map(|&part| self.halves(part)).collect();
        }
        let address = |&index: &X86Operand| {
            X86Operand::At(X86Address { index: Some((self.out.in_register(index), scale)), ..base })
        };
        indices.iter().map(address).zip(masks).collect()
    }

    pub fn gather_vectors(
        &mut self,
        bits: X86Operand,
        places: VectorAddresses,
        ty: Type,
    ) -> X86Parts {
        let form = match places.are_long {
            false => {
                form!(is_long(ty) => VEX_Vpgatherdq_ymm_vm32x_ymm, VEX_Vpgatherdd_ymm_vm32y_ymm)
            }
            true => {
                form!(is_long(ty) => VEX_Vpgatherqq_ymm_vm64y_ymm, VEX_Vpgatherqd_xmm_vm64y_xmm)
            }
        };
        let in_halves = places.are_long && !is_long(ty);
        let shares = self.shares(bits, places, ty);
        let parts: X86Parts = shares
            .into_iter()
            .map(|(address, mask)| self.gather_vector(form, address, mask))
            .collect();
        if in_halves { parts.chunks(2).map(|pair| self.join(pair)).collect() } else { parts }
    }

    /// Gathers bytes by loading the aligned words that hold them, which never reach into another
    /// page. That would not work for 16-bit values, which may lie in two words.
    fn gather_bytes(&mut self, bits: X86Operand, places: VectorAddresses) -> X86Parts {
        use Binary::{Add, And, SShr, Shl, UShr};
        let word = Type::I32;
        let power = i64::from(places.scale.ilog2());
        let start = self.out.op(form!(Lea_r64_m), &[X86Operand::At(places.base)]);
        let aligned = self.binary_imm(And, Type::I64, start, -4);
        let excess = self.binary_imm(And, word, start, 3);
        let excess = self.splat(excess, word);
        let split = |&index: &X86Operand| {
            if power >= 2 {
                return (index, excess);
            }
            let bytes = self.lanewise_imm(Shl, word, index, power);
            let within = self.lanewise_imm(And, word, bytes, 3);
            let byte = self.lanewise(Add, word, within, excess);
            let words = self.lanewise_imm(SShr, word, index, 2 - power);
            let carry = self.lanewise_imm(UShr, word, byte, 2);
            (self.lanewise(Add, word, words, carry), self.lanewise_imm(And, word, byte, 3))
        };
        let (indices, bytes): (X86Parts, X86Parts) = places.indices.iter().map(split).unzip();
        let base = X86Address::of(AddressBase::Reg(self.out.in_register(aligned)), 0);
        let words = self.gather_vectors(
            bits,
            VectorAddresses { base, indices, are_long: false, scale: places.scale.max(4) },
            word,
        );
        let field = |(words, byte)| {
            let count = self.lanewise_imm(Shl, word, byte, 3);
            let lowered = self.lanewise(UShr, word, words, count);
            self.trim(lowered, Type::I8)
        };
        words.into_iter().zip(bytes).map(field).collect()
    }

    /// Writes one gather instruction, which needs a register of its own for each of its vectors.
    fn gather_vector(
        &mut self,
        form: &'static InstructionForm,
        address: X86Operand,
        mask: X86Operand,
    ) -> X86Operand {
        let result = self.out.fresh(RegClass::Float);
        let written = Some(Operand::reg_def_at_start(result));
        if self.is_avx512() {
            let mask = self.wiped(mask);
            self.out.push(form, written, &[address], &mask, Prefix::Gather);
        } else {
            // The mask is copied, so that it cannot share a register with the index.
            let mask = self.out.op(form!(VEX_Vmovups_ymm_ymmm256), &[mask]);
            let wiped = Operand::reg_fixed_def(self.out.fresh(RegClass::Float), YMM15);
            self.out.push(form, written, &[address, mask], &[wiped], Prefix::Gather);
            self.out.fix_last_arg(YMM15);
        }
        X86Operand::Reg(result)
    }

    pub fn scatter_vectors(&mut self, bits: X86Operand, places: VectorAddresses, value: LaneReg) {
        let ty = self.function.kind(value).ty;
        let mut parts = self.parts(value);
        let form = match places.are_long {
            false => {
                form!(is_long(ty) => EVEX_Vpscatterdq_vm32y_k1_zmm, EVEX_Vpscatterdd_vm32z_k1_zmm)
            }
            true => {
                form!(is_long(ty) => EVEX_Vpscatterqq_vm64z_k1_zmm, EVEX_Vpscatterqd_vm64z_k1_ymm)
            }
        };
        if places.are_long && !is_long(ty) {
            parts = parts.iter().flat_map(|&part| self.halves(part)).collect();
        }
        for ((address, mask), part) in self.shares(bits, places, ty).into_iter().zip(parts) {
            let mask = self.wiped(mask);
            self.out.push(form, None, &[address, part], &mask, Prefix::Masked);
        }
    }

    /// Returns the implicit operands for a mask register that the instruction clears.
    fn wiped(&mut self, mask: X86Operand) -> [Operand; 2] {
        let before = self.out.in_register(mask);
        let after = self.out.fresh(RegClass::Vector);
        [Operand::reg_fixed_use(before, K7), Operand::reg_fixed_def(after, K7)]
    }
}
