//! Selects instructions for loads and stores of scalars and rows, and writes the loop for work that
//! goes lane by lane.

use regalloc2::{Operand, RegClass};
use smallvec::smallvec;

use super::code::{AddressBase, FlagCondition, Prefix, X86Address, X86Operand};
use super::form::{InstructionForm, form};
use super::function::{X86Emitter, X86Parts, is_double, is_long, lane_bytes};
use super::gather::{scaling, small_scale};
use crate::back::cpu::lane::{LaneAddresses, LaneInst, LaneOp, LaneReg, LaneType, VectorAccess};
use crate::ir::{Binary, Type, Unary};

/// Does one lane's work, from its number and its operands, and returns any result.
pub type LaneWork<'f, 'a> =
    &'f dyn Fn(&mut X86Emitter<'a>, X86Operand, &[X86Operand]) -> Option<X86Operand>;

/// Makes one lane's access, from its address and its operands, and returns any result.
pub type LaneAccess<'f, 'a> =
    &'f dyn Fn(&mut X86Emitter<'a>, X86Address, &[X86Operand]) -> Option<X86Operand>;

/// The number of wide values that [`X86Emitter::each_lane`] may hold on the stack: a result, an
/// index and two operands.
pub const BUFFERS: usize = 4;

/// Returns the instruction that loads one vector of a row whose values lie side by side.
fn row_load(ty: Type) -> &'static InstructionForm {
    match ty.bytes() {
        1 => form!(VEX_Vpmovzxbd_ymm_xmmm64),
        2 => form!(VEX_Vpmovzxwd_ymm_xmmm128),
        _ => form!(VEX_Vmovups_ymm_ymmm256),
    }
}

/// Returns the AVX-512 instruction that stores one vector of such a row. It can be masked.
fn row_store(ty: Type) -> &'static InstructionForm {
    match ty.bytes() {
        1 => form!(EVEX_Vpmovdb_xmmm128_k1z_zmm),
        2 => form!(EVEX_Vpmovdw_ymmm256_k1z_zmm),
        _ => form!(is_long(ty) => EVEX_Vmovupd_zmmm512_k1z_zmm, EVEX_Vmovups_zmmm512_k1z_zmm),
    }
}

impl<'a> X86Emitter<'a> {
    /// Selects the instructions for an access to memory, and returns its result.
    pub fn access(&mut self, inst: &LaneInst) -> X86Parts {
        let function = self.function;
        let result = || function.kind(inst.result());
        match inst.op {
            LaneOp::Load { address, offset } => {
                let address = self.indexed_address(address, offset);
                return self.load(address, result());
            }
            LaneOp::Store { address, offset, value }
                if let Some(amount) = self.amount_added_at(address, offset, value) =>
            {
                let address = X86Operand::At(self.indexed_address(address, offset));
                let long = is_long(function.kind(value).ty);
                let form = form!(long => Add_rm64_imm32, Add_rm32_imm32);
                self.out.effect(form, &[address, X86Operand::Int(amount.into())]);
            }
            LaneOp::Store { address, offset, value } => {
                let address = self.indexed_address(address, offset);
                let parts = self.parts(value);
                self.store(address, function.kind(value), &parts);
            }
            LaneOp::LoadRow { address, offset, stride } => {
                let first = self.row_address(address, offset, stride, result().ty);
                return self.load_row(first, stride, result().ty);
            }
            LaneOp::StoreRow { address, offset, value } => {
                let first = self.indexed_address(address, offset);
                self.store_row(first, function.kind(value).ty.bytes() as i32, value);
            }
            LaneOp::Gather { access } => {
                let ty = result().ty;
                let regular = |this: &mut Self, first| this.load_row(first, access.stride, ty);
                return self.branch_on_regular(access, Some(result()), regular, |this| {
                    if this.can_mask(access, ty) {
                        this.load_masked(access, ty)
                    } else {
                        this.gather(access, ty)
                    }
                });
            }
            LaneOp::Scatter { access, value } => {
                let regular = |this: &mut Self, first| {
                    this.store_row(first, access.stride, value);
                    X86Parts::new()
                };
                self.branch_on_regular(access, None, regular, |this| {
                    if this.can_mask(access, function.kind(value).ty) {
                        this.store_masked(access, value);
                    } else {
                        this.scatter(access, value);
                    }
                    X86Parts::new()
                });
            }
            LaneOp::Atomic { op, lanes, ref operands, is_shared } => {
                return self.atomic(op, lanes, operands, is_shared, inst.results.first().copied());
            }
            LaneOp::Prefetch { address, offset } => {
                let address = self.indexed_address(address, offset);
                self.out.effect(form!(Prefetcht0_m8), &[X86Operand::At(address)]);
            }
            LaneOp::Fence => self.out.effect(form!(Mfence), &[]),
            ref op => unreachable!("{op:?} is no access"),
        }
        X86Parts::new()
    }

    pub fn address(&mut self, base: LaneReg, offset: i32) -> X86Address {
        let base = self.one(base);
        X86Address::of(AddressBase::Reg(self.out.in_register(base)), offset)
    }

    /// Returns the address of a row. One with gaps may be gathered, which takes the index.
    fn row_address(&mut self, base: LaneReg, offset: i32, stride: i32, ty: Type) -> X86Address {
        if stride == ty.bytes() as i32 {
            self.indexed_address(base, offset)
        } else {
            self.address(base, offset)
        }
    }

    pub fn load(&mut self, address: X86Address, kind: LaneType) -> X86Parts {
        if kind.wide {
            let form = form!(self.is_in_mask_registers(kind.ty) =>
                VEX_Kmovw_kr_km16, VEX_Vmovups_ymm_ymmm256);
            let places = self.part_places(address, lane_bytes(kind.ty) as i32, kind.ty);
            return places.into_iter().map(|place| self.out.op(form, &[place])).collect();
        }
        smallvec![self.load_scalar(address, kind.ty)]
    }

    pub fn load_scalar(&mut self, address: X86Address, ty: Type) -> X86Operand {
        if ty.is_float() {
            self.broadcast(X86Operand::At(address), ty)
        } else {
            self.load_integer(X86Operand::At(address), ty)
        }
    }

    pub fn store(&mut self, address: X86Address, kind: LaneType, parts: &[X86Operand]) {
        let form = match kind.ty.bytes() {
            _ if kind.wide => {
                form!(self.is_in_mask_registers(kind.ty) =>
                    VEX_Kmovw_m16_kr, VEX_Vmovups_ymmm256_ymm)
            }
            _ if kind.ty.is_float() => {
                form!(is_double(kind.ty) => VEX_Vmovsd_m64_xmm, VEX_Vmovss_m32_xmm)
            }
            1 => form!(Mov_rm8_r8),
            2 => form!(Mov_rm16_r16),
            _ => form!(is_long(kind.ty) => Mov_rm64_r64, Mov_rm32_r32),
        };
        for (index, &part) in (0..).zip(parts) {
            self.out.effect(
                form,
                &[X86Operand::At(address.plus(index * self.out.vector_bytes())), part],
            );
        }
    }

    /// Returns the address at which each part of a row starts.
    fn part_places(&self, first: X86Address, stride: i32, ty: Type) -> X86Parts {
        (0..self.lanes as i32)
            .step_by(self.lanes_per_vector(ty))
            .map(|lane| X86Operand::At(first.plus(lane * stride)))
            .collect()
    }

    /// Returns whether a row of this type is only half a vector.
    fn fills_half(&self, ty: Type) -> bool {
        self.lanes < self.lanes_per_vector(ty)
    }

    fn load_row(&mut self, first: X86Address, stride: i32, ty: Type) -> X86Parts {
        if self.fills_half(ty) {
            return smallvec![
                self.out.op(form!(VEX_Vmovups_xmm_xmmm128), &[X86Operand::At(first)])
            ];
        }
        if stride == ty.bytes() as i32 {
            return self
                .part_places(first, stride, ty)
                .into_iter()
                .map(|at| self.out.op(row_load(ty), &[at]))
                .collect();
        }
        if let Some(row) = self.spaced(first, stride, ty) {
            return self.load_spaced(row, X86Operand::Int(-1));
        }
        if self.can_scatter(ty) {
            let places = self.evenly(first, stride);
            return self.gather_vectors(X86Operand::Int(-1), places, ty);
        }
        if self.is_avx512() {
            let buffer = self.buffer(0);
            for lane in 0..self.lanes as i32 {
                let value = self.load_scalar(first.plus(lane * stride), ty);
                self.store(buffer.plus(4 * lane), LaneType::scalar(Type::I32), &[value]);
            }
            return self.load(buffer, LaneType::wide(ty));
        }
        self.load_each_lane(ty, &|_, lane| first.plus(lane as i32 * stride))
    }

    /// Loads the value of every lane from its own address, with AVX2.
    pub fn load_each_lane(
        &mut self,
        ty: Type,
        address: &dyn Fn(&mut Self, usize) -> X86Address,
    ) -> X86Parts {
        if ty.bytes() < 4 {
            return self.insert_each_lane(ty, address);
        }
        let everywhere =
            form!(is_long(ty) => VEX_Vpbroadcastq_ymm_xmmm64, VEX_Vpbroadcastd_ymm_xmmm32);
        let each = self.lanes_per_vector(ty);
        let lanes = self.lanes;
        let part = |start: usize| {
            let load = |this: &mut Self, lane: usize| {
                let place = X86Operand::At(address(this, start + lane));
                this.out.op(everywhere, &[place])
            };
            let mut vector = load(self, 0);
            for lane in 1..each {
                let words =
                    X86Operand::Int(if is_long(ty) { 0b11 << (2 * lane) } else { 1 << lane });
                let loaded = load(self, lane);
                vector =
                    self.out.op(form!(VEX_Vpblendd_ymm_ymm_ymmm256_imm8), &[vector, loaded, words]);
            }
            vector
        };
        (0..lanes).step_by(each).map(part).collect()
    }

    /// The same for values of one or two bytes. Half a vector of them is put together, and widened.
    fn insert_each_lane(
        &mut self,
        ty: Type,
        address: &dyn Fn(&mut Self, usize) -> X86Address,
    ) -> X86Parts {
        let is_byte = ty.bytes() == 1;
        let first = form!(is_byte => VEX_Vpbroadcastb_xmm_xmmm8, VEX_Vpbroadcastw_xmm_xmmm16);
        let insert =
            form!(is_byte => VEX_Vpinsrb_xmm_xmm_r32m8_imm8, VEX_Vpinsrw_xmm_xmm_r32m16_imm8);
        let each = self.lanes_per_vector(ty);
        let lanes = self.lanes;
        let part = |start: usize| {
            let place = X86Operand::At(address(self, start));
            let mut packed = self.out.op(first, &[place]);
            for lane in 1..each {
                let place = X86Operand::At(address(self, start + lane));
                packed = self.out.op(insert, &[packed, place, X86Operand::Int(lane as i64)]);
            }
            self.out.op(row_load(ty), &[packed])
        };
        (0..lanes).step_by(each).map(part).collect()
    }

    fn store_row(&mut self, first: X86Address, stride: i32, value: LaneReg) {
        let kind = self.function.kind(value);
        let parts = self.parts(value);
        let is_dense = stride == kind.ty.bytes() as i32;
        if is_dense && stride < 4 && !self.is_avx512() && self.lanes as i32 * stride >= 32 {
            self.store_packed(first, &parts, kind.ty);
        } else if is_dense {
            for (place, part) in self.part_places(first, stride, kind.ty).into_iter().zip(parts) {
                self.store_part(place, part, kind.ty);
            }
        } else if let Some(row) = self.spaced(first, stride, kind.ty) {
            self.store_spaced(row, X86Operand::Int(-1), &parts);
        } else if self.can_scatter(kind.ty) {
            let places = self.evenly(first, stride);
            self.scatter_vectors(X86Operand::Int(-1), places, value);
        } else {
            let buffer = self.buffer(0);
            let bits = kind.ty.as_int();
            self.store(buffer, kind, &parts);
            for lane in 0..self.lanes as i32 {
                let value = self.load_scalar(buffer.plus(lane * lane_bytes(bits) as i32), bits);
                self.store(first.plus(lane * stride), LaneType::scalar(bits), &[value]);
            }
        }
    }

    /// Packs two vectors of two-byte values, or four of bytes, into one, with AVX2. Each half of the
    /// result holds the lanes of that half of all the sources.
    pub fn pack_narrow(&mut self, sources: &[X86Operand]) -> X86Operand {
        let to_shorts = |pair| self.out.op(form!(VEX_Vpackusdw_ymm_ymm_ymmm256), pair);
        let shorts = X86Parts::from_iter(sources.chunks(2).map(to_shorts));
        match shorts[..] {
            [only] => only,
            _ => self.out.op(form!(VEX_Vpackuswb_ymm_ymm_ymmm256), &shorts),
        }
    }

    /// Stores a row of one-byte or two-byte values that fills whole vectors, with AVX2.
    fn store_packed(&mut self, first: X86Address, parts: &[X86Operand], ty: Type) {
        let parts_per_vector = 4 / ty.bytes() as usize;
        for (index, sources) in (0..).zip(parts.chunks(parts_per_vector)) {
            let packed = self.pack_narrow(sources);
            // Packing keeps to the halves of a vector, so the words must then be put in order.
            let order = match ty.bytes() {
                1 => [0, 4, 1, 5, 2, 6, 3, 7],
                _ => [0, 1, 4, 5, 2, 3, 6, 7],
            };
            let row = self.permute_within(packed, |word| order[word]);
            let place = X86Operand::At(first.plus(32 * index));
            self.out.effect(form!(VEX_Vmovups_ymmm256_ymm), &[place, row]);
        }
    }

    fn store_part(&mut self, place: X86Operand, mut part: X86Operand, ty: Type) {
        let form = match ty.bytes() {
            _ if self.is_avx512() => row_store(ty),
            bytes @ (1 | 2) => {
                part = self.words_to_shorts(part);
                if bytes == 1 {
                    part = self.out.op(form!(VEX_Vpackuswb_xmm_xmm_xmmm128), &[part, part]);
                }
                form!(bytes == 1 => VEX_Vmovsd_m64_xmm, VEX_Vmovups_xmmm128_xmm)
            }
            _ => form!(self.fills_half(ty) => VEX_Vmovups_xmmm128_xmm, VEX_Vmovups_ymmm256_ymm),
        };
        self.out.effect(form, &[place, part]);
    }

    /// Whether the values lie side by side, and a masked load or store can access them.
    fn can_mask(&self, access: VectorAccess, ty: Type) -> bool {
        let is_dense = access.is_row && access.stride == ty.bytes() as i32;
        is_dense && (self.is_avx512() || ty.bytes() >= 4)
    }

    /// Returns the address and the mask of each part of such an access.
    fn masked_row(&mut self, access: VectorAccess, ty: Type) -> Vec<(X86Operand, X86Operand)> {
        let first = self.address(access.first, 0);
        let bits = self.one(access.lanes.mask);
        let masks = self.spread_mask(bits);
        self.part_places(first, ty.bytes() as i32, ty)
            .into_iter()
            .zip(self.masks_for(ty, &masks))
            .collect()
    }

    fn load_masked(&mut self, access: VectorAccess, ty: Type) -> X86Parts {
        self.masked_row(access, ty)
            .into_iter()
            .map(|(place, mask)| self.load_part_masked(place, mask, ty))
            .collect()
    }

    pub fn load_part_masked(
        &mut self,
        place: X86Operand,
        mask: X86Operand,
        ty: Type,
    ) -> X86Operand {
        if self.is_avx512() {
            let form = if is_long(ty) { form!(EVEX_Vmovupd_zmm_k1z_zmmm512) } else { row_load(ty) };
            self.out.masked_op(form, Prefix::Zeroing, mask, &[place])
        } else {
            self.out.op(form!(VEX_Vpmaskmovd_ymm_ymm_m256), &[mask, place])
        }
    }

    fn store_masked(&mut self, access: VectorAccess, value: LaneReg) {
        let ty = self.function.kind(value).ty;
        for ((place, mask), part) in self.masked_row(access, ty).into_iter().zip(self.parts(value))
        {
            self.store_part_masked(place, mask, part, ty);
        }
    }

    pub fn store_part_masked(
        &mut self,
        place: X86Operand,
        mask: X86Operand,
        part: X86Operand,
        ty: Type,
    ) {
        if self.is_avx512() {
            let mask = Operand::reg_use(self.out.in_register(mask));
            self.out.push(row_store(ty), None, &[place, part], &[mask], Prefix::Masked);
        } else {
            self.out.effect(form!(VEX_Vpmaskmovd_m256_ymm_ymm), &[place, mask, part]);
        }
    }

    /// Branches on whether a gather or scatter is regular. `regular` gets the address of lane 0.
    fn branch_on_regular(
        &mut self,
        access: VectorAccess,
        result: Option<LaneType>,
        regular: impl FnOnce(&mut Self, X86Address) -> X86Parts,
        otherwise: impl FnOnce(&mut Self) -> X86Parts,
    ) -> X86Parts {
        let regular = |this: &mut Self| {
            let first = this.address(access.first, 0);
            regular(this, first)
        };
        if let Some(is_regular) = self.function.as_constant(access.is_regular) {
            return if is_regular != 0 { regular(self) } else { otherwise(self) };
        }
        let is_regular = self.test(access.is_regular);
        self.branch_likely(is_regular, result, regular, otherwise)
    }

    /// Branches on a condition that mostly holds, and returns the result of whichever side ran.
    pub fn branch_likely(
        &mut self,
        condition: FlagCondition,
        result: Option<LaneType>,
        usual: impl FnOnce(&mut Self) -> X86Parts,
        otherwise: impl FnOnce(&mut Self) -> X86Parts,
    ) -> X86Parts {
        let after = self.out.label();
        let unusual = self.out.when(condition);
        let parts = usual(self);
        self.out.jump(after, &parts);
        let was_cold = std::mem::replace(&mut self.out.is_cold, true);
        self.out.start(unusual, []);
        let parts = otherwise(self);
        self.out.jump(after, &parts);
        self.out.is_cold = was_cold;
        let params = result.map(|kind| self.classes(kind));
        self.out.start(after, params.into_iter().flatten()).into()
    }

    /// Returns the address of a temporary on the stack for one wide value.
    pub fn buffer(&mut self, number: usize) -> X86Address {
        let bytes = 8 * self.lanes as i32;
        self.out.temporary(number as i32 * bytes, bytes)
    }

    /// Writes a loop that does `work` for each bit of the mask, from the lowest on.
    pub fn each_lane(
        &mut self,
        mask: X86Operand,
        inputs: &[LaneReg],
        result: Option<Type>,
        work: LaneWork<'_, 'a>,
    ) -> X86Parts {
        let function = self.function;
        let mut values = X86Parts::new();
        for (number, &reg) in (1..).zip(inputs) {
            let parts = self.parts(reg);
            values.push(parts[0]);
            if function.kind(reg).wide {
                let buffer = self.buffer(number);
                self.store(buffer, function.kind(reg), &parts);
            }
        }
        let round = self.out.label();
        self.out.jump(round, &[mask]);
        let remaining = self.out.start(round, [RegClass::Int])[0];
        let lane = self.unary(Unary::TrailingZeros, Type::I32, remaining);
        let index = self.out.in_register(lane);
        let cell = |this: &mut Self, number, ty| X86Address {
            index: Some((index, lane_bytes(ty) as u8)),
            ..this.buffer(number)
        };
        for (position, &reg) in
            inputs.iter().enumerate().filter(|&(_, &reg)| function.kind(reg).wide)
        {
            let address = cell(self, position + 1, function.kind(reg).ty);
            values[position] = self.load_scalar(address, function.kind(reg).ty);
        }
        if let Some(ty) = result {
            let value = work(self, lane, &values).expect("the work has a result");
            let address = cell(self, 0, ty);
            self.store(
                address,
                LaneType::scalar(if ty.bytes() < 4 { Type::I32 } else { ty }),
                &[value],
            );
        } else {
            work(self, lane, &values);
        }
        let rest = self.out.op(form!(VEX_Blsr_r32_rm32), &[remaining]);
        self.out.jump_if(FlagCondition::NotEqual, round, &[rest]);
        result.map_or_else(X86Parts::new, |ty| {
            let buffer = self.buffer(0);
            self.load(buffer, LaneType::wide(ty))
        })
    }

    /// Writes a loop that makes the access of each active lane.
    pub fn each_active_lane(
        &mut self,
        lanes: LaneAddresses,
        operands: &[LaneReg],
        result: Option<Type>,
        access: LaneAccess<'_, 'a>,
    ) -> X86Parts {
        let indexing = lanes.indexing;
        let mask = self.one(lanes.mask);
        let base = self.address(lanes.base, 0);
        let LaneType { ty, wide } = self.function.kind(lanes.index);
        self.each_lane(mask, &[&[lanes.index], operands].concat(), result, &|this, lane, values| {
            let mut index = values[0];
            if !wide {
                let steps = if indexing.step == 1 {
                    lane
                } else {
                    this.binary_imm(Binary::Mul, ty, lane, indexing.step)
                };
                index = this.binary(Binary::Add, ty, steps, index);
            }
            index = this.resize(index, ty, Type::I64, indexing.signed);
            if small_scale(indexing).is_none() {
                let (op, by) = scaling(indexing.scale);
                index = this.binary_imm(op, Type::I64, index, by);
            }
            let scale = small_scale(indexing).unwrap_or(1);
            let index = Some((this.out.in_register(index), scale));
            access(this, X86Address { index, ..base }, &values[1..])
        })
    }
}
