//! Loads and stores. AVX2 has a masked gather and no scatter, so stores that are no row go lane by lane.

use regalloc2::{Operand, RegClass};
use smallvec::smallvec;

use super::allocate::YMM15;
use super::code::{Address, Base, Condition, Prefix, VECTOR_BYTES, Value};
use super::form::{Form, form};
use super::function::{Emitter, Parts, is_long, lane_bytes};
use crate::back::cpu::lane::{Addresses, Inst, Kind, Op, Reg};
use crate::ir::{Binary, Type, Unary};

/// Does one lane's work, from its number and its operands, and returns any result.
pub type LaneWork<'f, 'a> = &'f dyn Fn(&mut Emitter<'a>, Value, &[Value]) -> Option<Value>;

/// Makes one lane's access, from its address and its operands, and returns any result.
pub type LaneAccess<'f, 'a> = &'f dyn Fn(&mut Emitter<'a>, Address, &[Value]) -> Option<Value>;

/// The wide values that [`Emitter::each_lane`] may hold in the room: a result, an index and two operands.
pub const BUFFERS: usize = 4;

/// The scale, if an address can hold it.
fn small_scale(addresses: Addresses) -> Option<u8> {
    matches!(addresses.scale, 1 | 2 | 4 | 8).then_some(addresses.scale as u8)
}

impl<'a> Emitter<'a> {
    pub fn access(&mut self, inst: &Inst) -> Parts {
        let (function, args) = (self.function, &inst.args[..]);
        let result = inst.results.first().map(|&reg| function.kind(reg));
        match (&inst.op, result) {
            (&Op::Load(offset), Some(kind)) => {
                let address = self.address(args[0], offset);
                return self.load(address, kind);
            }
            (&Op::Store(offset), _) => {
                let (address, parts) = (self.address(args[0], offset), self.parts(args[1]));
                self.store(address, function.kind(args[1]), &parts);
            }
            (&Op::LoadRow { offset, stride }, Some(kind)) => {
                let first = self.address(args[0], offset);
                return self.load_row(first, stride, kind.ty);
            }
            (&Op::StoreRow(offset), _) => {
                let first = self.address(args[0], offset);
                self.store_row(first, function.kind(args[1]).ty.bytes() as i32, args[1]);
            }
            (&Op::Gather { addresses, stride, is_row }, Some(Kind { ty, .. })) => {
                let regular = |this: &mut Self, first| this.load_row(first, stride, ty);
                let can_mask = is_row && stride >= 4 && stride == ty.bytes() as i32;
                return self.either(args, result, regular, |this| {
                    if can_mask { this.load_masked(args, ty) } else { this.gather(args, addresses, ty) }
                });
            }
            (&Op::Scatter { addresses, stride, is_row }, _) => {
                let regular = |this: &mut Self, first| {
                    this.store_row(first, stride, args[5]);
                    Parts::new()
                };
                let can_mask = is_row && stride >= 4 && stride == function.kind(args[5]).ty.bytes() as i32;
                self.either(args, None, regular, |this| {
                    if can_mask { this.store_masked(args) } else { this.scatter(args, addresses) }
                });
            }
            (&Op::Atomic { op, addresses, shared }, _) => return self.atomic(op, args, addresses, shared, result),
            (Op::Fence, _) => self.out.effect(form!(Mfence), &[]),
            (op, _) => unreachable!("{op:?} is no access"),
        }
        Parts::new()
    }

    fn address(&mut self, base: Reg, offset: i32) -> Address {
        let base = self.one(base);
        Address::of(Base::Reg(self.out.in_register(base)), offset)
    }

    pub fn load(&mut self, address: Address, kind: Kind) -> Parts {
        if kind.wide {
            let part = |part| Value::At(address.plus(part as i32 * VECTOR_BYTES));
            return (0..self.part_count(kind))
                .map(|at| self.out.op(form!(VEX_Vmovups_ymm_ymmm256), &[part(at)]))
                .collect();
        }
        smallvec![self.load_scalar(address, kind.ty)]
    }

    pub fn load_scalar(&mut self, address: Address, ty: Type) -> Value {
        if ty.is_float() { self.broadcast(Value::At(address), ty) } else { self.load_integer(Value::At(address), ty) }
    }

    pub fn store(&mut self, address: Address, kind: Kind, parts: &[Value]) {
        let form = match kind.ty.bytes() {
            _ if kind.wide => form!(VEX_Vmovups_ymmm256_ymm),
            _ if kind.ty.is_float() => form!(is_long(kind.ty) => VEX_Vmovsd_m64_xmm, VEX_Vmovss_m32_xmm),
            1 => form!(Mov_rm8_r8),
            2 => form!(Mov_rm16_r16),
            _ => form!(is_long(kind.ty) => Mov_rm64_r64, Mov_rm32_r32),
        };
        for (index, &part) in (0..).zip(parts) {
            self.out.effect(form, &[Value::At(address.plus(index * VECTOR_BYTES)), part]);
        }
    }

    fn load_row(&mut self, first: Address, stride: i32, ty: Type) -> Parts {
        let (each, parts) = (VECTOR_BYTES / lane_bytes(ty) as i32, 0..self.part_count(Kind::wide(ty)) as i32);
        let at = |part: i32, lane: i32| Value::At(first.plus((part * each + lane) * stride));
        let (whole, everywhere): (&Form, &Form) = match ty.bytes() {
            1 => (form!(VEX_Vpmovzxbd_ymm_xmmm64), form!(VEX_Vpbroadcastb_ymm_xmmm8)),
            2 => (form!(VEX_Vpmovzxwd_ymm_xmmm128), form!(VEX_Vpbroadcastw_ymm_xmmm16)),
            _ => (
                form!(VEX_Vmovups_ymm_ymmm256),
                form!(is_long(ty) => VEX_Vpbroadcastq_ymm_xmmm64, VEX_Vpbroadcastd_ymm_xmmm32),
            ),
        };
        if stride == ty.bytes() as i32 {
            return parts.map(|part| self.out.op(whole, &[at(part, 0)])).collect();
        }
        let part = |part| {
            let mut vector = self.out.op(everywhere, &[at(part, 0)]);
            for lane in 1..each {
                let words = Value::Int(if is_long(ty) { 0b11 << (2 * lane) } else { 1 << lane });
                let loaded = self.out.op(everywhere, &[at(part, lane)]);
                vector = self.out.op(form!(VEX_Vpblendd_ymm_ymm_ymmm256_imm8), &[vector, loaded, words]);
            }
            self.trim(vector, ty)
        };
        parts.map(part).collect()
    }

    fn store_row(&mut self, first: Address, stride: i32, value: Reg) {
        let (kind, parts) = (self.function.kind(value), self.parts(value));
        if stride != kind.ty.bytes() as i32 {
            let (buffer, bits) = (self.buffer(0), kind.ty.as_int());
            self.store(buffer, kind, &parts);
            for lane in 0..self.lanes as i32 {
                let value = self.load_scalar(buffer.plus(lane * lane_bytes(bits) as i32), bits);
                self.store(first.plus(lane * stride), Kind::scalar(bits), &[value]);
            }
        } else if stride >= 4 {
            self.store(first, kind, &parts);
        } else {
            for (index, part) in (0..).zip(parts) {
                let halves = self.halves(part);
                let mut packed = self.out.op(form!(VEX_Vpackusdw_xmm_xmm_xmmm128), &halves);
                if stride == 1 {
                    packed = self.out.op(form!(VEX_Vpackuswb_xmm_xmm_xmmm128), &[packed, packed]);
                }
                let form = form!(stride == 1 => VEX_Vmovsd_m64_xmm, VEX_Vmovups_xmmm128_xmm);
                self.out.effect(form, &[Value::At(first.plus(index * 8 * stride)), packed]);
            }
        }
    }

    /// Branches on whether the lanes of a gather or scatter are regular.
    fn either(
        &mut self,
        args: &[Reg],
        result: Option<Kind>,
        regular: impl FnOnce(&mut Self, Address) -> Parts,
        otherwise: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let regular = |this: &mut Self| {
            let first = this.address(args[4], 0);
            regular(this, first)
        };
        if let Some(is_regular) = self.function.as_constant(args[3]) {
            return if is_regular != 0 { regular(self) } else { otherwise(self) };
        }
        let (after, is_regular) = (self.out.label(), self.test(args[3]));
        let irregular = self.out.when(is_regular);
        let parts = regular(self);
        self.out.jump(after, &parts);
        self.out.is_cold = true;
        self.out.start(irregular, []);
        let parts = otherwise(self);
        self.out.jump(after, &parts);
        self.out.is_cold = false;
        let params = result.map(|kind| self.classes(kind));
        self.out.start(after, params.into_iter().flatten()).into()
    }

    fn gather(&mut self, args: &[Reg], addresses: Addresses, ty: Type) -> Parts {
        let index = self.function.kind(args[2]);
        if !index.wide || ty.bytes() < 4 {
            return self.each_live_lane(args, addresses, &[], Some(ty), &|this, address, _| {
                Some(this.load_scalar(address, ty))
            });
        }
        let (mut base, mut masks) = (self.one(args[1]), self.spread_mask(args[0]));
        let mut indices: Parts =
            self.parts(args[2]).iter().map(|&part| self.extend(part, index.ty, addresses.signed)).collect();
        let has_long_indices = is_long(index.ty) || small_scale(addresses).is_none();
        if has_long_indices && !is_long(index.ty) {
            indices = self.words_to_longs(&indices, addresses.signed);
        } else if index.ty == Type::I32 && !addresses.signed {
            // The instruction takes its indices as signed.
            indices =
                indices.iter().map(|&part| self.lanewise_imm(Binary::Xor, Type::I32, part, i32::MIN.into())).collect();
            base = self.binary_imm(Binary::Add, Type::I64, base, addresses.scale << 31);
        }
        let scale = small_scale(addresses).unwrap_or_else(|| {
            let (op, by) = scaling(addresses.scale);
            indices = indices.iter().map(|&part| self.lanewise_imm(op, Type::I64, part, by)).collect();
            1
        });
        let form = match (has_long_indices, is_long(ty)) {
            (false, false) => form!(VEX_Vpgatherdd_ymm_vm32y_ymm),
            (false, true) => {
                indices = indices.iter().flat_map(|&part| self.halves(part)).collect();
                form!(VEX_Vpgatherdq_ymm_vm32x_ymm)
            }
            (true, false) => {
                masks = masks.iter().flat_map(|&part| self.halves(part)).collect();
                form!(VEX_Vpgatherqd_xmm_vm64y_xmm)
            }
            (true, true) => form!(VEX_Vpgatherqq_ymm_vm64y_ymm),
        };
        if is_long(ty) {
            masks = self.words_to_longs(&masks, true);
        }
        let base = Base::Reg(self.out.in_register(base));
        let gather = |(&index, &mask): (&Value, &Value)| {
            let address = Address { base, index: Some((self.out.in_register(index), scale)), offset: 0 };
            self.gather_vector(form, address, mask)
        };
        let parts: Parts = indices.iter().zip(&masks).map(gather).collect();
        if has_long_indices && !is_long(ty) { parts.chunks(2).map(|pair| self.join(pair)).collect() } else { parts }
    }

    /// The instruction wants its three vectors in three registers, and wipes the mask.
    fn gather_vector(&mut self, form: &'static Form, address: Address, mask: Value) -> Value {
        // A copy cannot be the index as well.
        let mask = self.out.op(form!(VEX_Vmovups_ymm_ymmm256), &[mask]);
        let [result, wiped] = [(); 2].map(|()| self.out.fresh(RegClass::Float));
        let (args, unnamed) = ([Value::At(address), mask], [Operand::reg_fixed_def(wiped, YMM15)]);
        self.out.push(form, Some(Operand::reg_def_at_start(result)), &args, &unnamed, Prefix::Clear);
        self.out.fix_last_arg(YMM15);
        Value::Reg(result)
    }

    /// The address and the mask of each part of a row of words or longs.
    fn masked_row(&mut self, args: &[Reg], ty: Type) -> Vec<[Value; 2]> {
        let (first, mut masks) = (self.address(args[4], 0), self.spread_mask(args[0]));
        if is_long(ty) {
            masks = self.words_to_longs(&masks, true);
        }
        (0..).zip(masks).map(|(index, mask)| [Value::At(first.plus(index * VECTOR_BYTES)), mask]).collect()
    }

    fn load_masked(&mut self, args: &[Reg], ty: Type) -> Parts {
        let row = self.masked_row(args, ty);
        row.into_iter().map(|[at, mask]| self.out.op(form!(VEX_Vpmaskmovd_ymm_ymm_m256), &[mask, at])).collect()
    }

    fn store_masked(&mut self, args: &[Reg]) -> Parts {
        let row = self.masked_row(args, self.function.kind(args[5]).ty);
        for ([at, mask], part) in row.into_iter().zip(self.parts(args[5])) {
            self.out.effect(form!(VEX_Vpmaskmovd_m256_ymm_ymm), &[at, mask, part]);
        }
        Parts::new()
    }

    fn scatter(&mut self, args: &[Reg], addresses: Addresses) -> Parts {
        let kind = Kind::scalar(self.function.kind(args[5]).ty);
        self.each_live_lane(args, addresses, &args[5..], None, &|this, address, operands| {
            this.store(address, kind, operands);
            None
        })
    }

    /// Room for one wide value.
    pub fn buffer(&mut self, number: usize) -> Address {
        let bytes = 8 * self.lanes as i32;
        self.out.room(number as i32 * bytes, bytes)
    }

    /// A loop over the bits of the mask, from the lowest on.
    pub fn each_lane(&mut self, mask: Value, inputs: &[Reg], result: Option<Type>, work: LaneWork<'_, 'a>) -> Parts {
        let function = self.function;
        let mut values = Parts::new();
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
        let cell =
            |this: &mut Self, number, ty| Address { index: Some((index, lane_bytes(ty) as u8)), ..this.buffer(number) };
        for (position, &reg) in inputs.iter().enumerate().filter(|&(_, &reg)| function.kind(reg).wide) {
            let address = cell(self, position + 1, function.kind(reg).ty);
            values[position] = self.load_scalar(address, function.kind(reg).ty);
        }
        if let Some(ty) = result {
            let (value, address) = (work(self, lane, &values).expect("the work has a result"), cell(self, 0, ty));
            self.store(address, Kind::scalar(if ty.bytes() < 4 { Type::I32 } else { ty }), &[value]);
        } else {
            work(self, lane, &values);
        }
        let rest = self.out.op(form!(VEX_Blsr_r32_rm32), &[remaining]);
        self.out.jump_if(Condition::NotEqual, round, &[rest]);
        result.map_or_else(Parts::new, |ty| {
            let buffer = self.buffer(0);
            self.load(buffer, Kind::wide(ty))
        })
    }

    /// `args` starts with the mask, the base and the index.
    pub fn each_live_lane(
        &mut self,
        args: &[Reg],
        addresses: Addresses,
        operands: &[Reg],
        result: Option<Type>,
        access: LaneAccess<'_, 'a>,
    ) -> Parts {
        let (mask, base, Kind { ty, wide }) =
            (self.one(args[0]), self.address(args[1], 0), self.function.kind(args[2]));
        self.each_lane(mask, &[&args[2..3], operands].concat(), result, &|this, lane, values| {
            let mut index = values[0];
            if !wide {
                let steps =
                    if addresses.step == 1 { lane } else { this.binary_imm(Binary::Mul, ty, lane, addresses.step) };
                index = this.binary(Binary::Add, ty, steps, index);
            }
            index = this.resize(index, ty, Type::I64, addresses.signed);
            let scale = small_scale(addresses).unwrap_or_else(|| {
                let (op, by) = scaling(addresses.scale);
                index = this.binary_imm(op, Type::I64, index, by);
                1
            });
            let index = Some((this.out.in_register(index), scale));
            access(this, Address { index, ..base }, &values[1..])
        })
    }
}

/// The cheapest operation that multiplies by the scale, and its operand.
fn scaling(scale: i64) -> (Binary, i64) {
    if scale.count_ones() == 1 { (Binary::Shl, scale.trailing_zeros().into()) } else { (Binary::Mul, scale) }
}
