//! Accesses to memory. 128-bit vectors have no masked loads or stores, so what is no whole row goes
//! lane by lane.

use cranelift_codegen::ir::{
    AtomicRmwOp, BlockArg, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value, types,
};
use smallvec::smallvec;

use super::function::{Emitter, Parts, lanes_per_vector, scalar_type, vector_type};
use crate::back::cpu::lane::{Addresses, Inst, Kind, Op, Reg};
use crate::ir::{AtomicOp, Binary, Compare, Type};

const FLAGS: MemFlagsData = MemFlagsData::new();

/// Makes one lane's access from its address and operands, and returns any result.
type LaneAccess<'f, 'a> = &'f dyn Fn(&mut Emitter<'a>, Value, &[Value]) -> Option<Value>;

impl<'a> Emitter<'a> {
    pub fn access(&mut self, inst: &Inst) -> Parts {
        let function = self.function;
        let args = &inst.args[..];
        let result = inst.results.first().map(|&reg| function.kind(reg));
        match (&inst.op, result) {
            (&Op::Load(offset), Some(kind)) => {
                let address = self.one(args[0]);
                return self.load_image(address, offset, kind);
            }
            (&Op::Store(offset), _) => {
                let address = self.one(args[0]);
                let parts = self.parts(args[1]);
                self.store_image(address, offset, &parts);
            }
            (&Op::LoadRow { offset, stride }, Some(kind)) => {
                let first = self.one(args[0]);
                return self.load_row(first, offset, stride, kind.ty);
            }
            (&Op::StoreRow(offset), _) => {
                let first = self.one(args[0]);
                self.store_row(first, offset, args[1]);
            }
            (&Op::Gather { addresses, stride, .. }, Some(kind)) => {
                return self.gather(args, addresses, stride, kind.ty);
            }
            (&Op::Scatter { addresses, stride, .. }, _) => self.scatter(args, addresses, stride),
            (&Op::Atomic { op: AtomicOp::Add, addresses, shared: true }, Some(kind))
                if self.machine.lanes > 1
                    && addresses.step == 0
                    && !function.kind(args[2]).wide =>
            {
                return self.add_for_all_lanes(args, addresses, kind);
            }
            (&Op::Atomic { op, addresses, shared }, _) => {
                let ty = result.unwrap_or_else(|| function.kind(args[3])).ty;
                return self.each_live_lane(
                    args,
                    addresses,
                    &args[3..],
                    result,
                    &|this, address, operands| {
                        let before = if shared { Self::atomic } else { Self::unshared_atomic };
                        before(this, op, address, operands, ty)
                    },
                );
            }
            (Op::Prefetch(_), _) => {}
            _ => {
                self.ins().fence();
            }
        }
        Parts::new()
    }

    fn load_image(&mut self, address: Value, offset: i32, kind: Kind) -> Parts {
        let types = self.machine.part_types(kind);
        types
            .zip((offset..).step_by(16))
            .map(|(ty, offset)| self.ins().load(ty, FLAGS, address, offset))
            .collect()
    }

    fn store_image(&mut self, address: Value, offset: i32, parts: &[Value]) {
        for (&part, offset) in parts.iter().zip((offset..).step_by(16)) {
            self.ins().store(FLAGS, part, address, offset);
        }
    }

    fn load_row(&mut self, first: Value, offset: i32, stride: i32, ty: Type) -> Parts {
        if stride != ty.bytes() as i32 {
            let at = |lane: usize| offset + lane as i32 * stride;
            return self.assemble(ty, |this, lane| {
                this.ins().load(scalar_type(ty), FLAGS, first, at(lane))
            });
        }
        if ty.bytes() >= 4 {
            return self.load_image(first, offset, Kind::wide(ty));
        }
        let offsets = (offset..).step_by(4 * ty.bytes() as usize).take(self.machine.lanes / 4);
        let part = |offset: i32| {
            if ty == Type::I16 {
                return self.ins().uload16x4(FLAGS, first, offset);
            }
            let word = self.ins().load(types::I32, FLAGS, first, offset);
            let vector = self.ins().scalar_to_vector(types::I32X4, word);
            let bytes = self.cast(vector, types::I8X16);
            let halves = self.ins().uwiden_low(bytes);
            self.ins().uwiden_low(halves)
        };
        offsets.map(part).collect()
    }

    fn store_row(&mut self, first: Value, offset: i32, value: Reg) {
        let ty = self.function.kind(value).ty;
        let mut parts = self.parts(value);
        for _ in ty.bytes().ilog2()..2 {
            parts = parts
                .chunks(2)
                .map(|pair| self.ins().unarrow(pair[0], pair[pair.len() - 1]))
                .collect();
        }
        let bytes = ty.bytes() as usize * self.machine.lanes;
        if bytes < 16 {
            let vector = self.cast(parts[0], if bytes == 8 { types::I64X2 } else { types::I32X4 });
            parts[0] = self.ins().extractlane(vector, 0);
        }
        self.store_image(first, offset, &parts);
    }

    fn gather(&mut self, args: &[Reg], addresses: Addresses, stride: i32, ty: Type) -> Parts {
        let load = |this: &mut Self, address| this.ins().load(scalar_type(ty), FLAGS, address, 0);
        let regular = |this: &mut Self, first| this.load_row(first, 0, stride, ty);
        self.either(args, regular, |this| {
            if !this.function.kind(args[2]).wide {
                let each = |this: &mut Self, address, _: &[Value]| Some(load(this, address));
                return this.each_live_lane(args, addresses, &[], Some(Kind::wide(ty)), &each);
            }
            let mut address_of = this.harmless_addresses(args, addresses);
            this.assemble(ty, |this, lane| {
                let address = address_of(this, lane);
                load(this, address)
            })
        })
    }

    fn scatter(&mut self, args: &[Reg], addresses: Addresses, stride: i32) {
        let ty = self.function.kind(args[5]).ty;
        let store_lanes =
            |this: &mut Self, place: &mut dyn FnMut(&mut Self, usize) -> (Value, i32)| {
                let parts = this.parts(args[5]);
                for lane in 0..this.machine.lanes {
                    let (address, offset) = place(this, lane);
                    let value = this.lane(&parts, ty, lane);
                    this.ins().store(FLAGS, value, address, offset);
                }
            };
        let regular = |this: &mut Self, first| {
            if stride == ty.bytes() as i32 {
                this.store_row(first, 0, args[5]);
            } else {
                store_lanes(this, &mut |_, lane| (first, lane as i32 * stride));
            }
            Parts::new()
        };
        self.either(args, regular, |this| {
            if this.function.kind(args[2]).wide {
                let mut address_of = this.harmless_addresses(args, addresses);
                store_lanes(this, &mut |this, lane| (address_of(this, lane), 0));
                return Parts::new();
            }
            this.each_live_lane(args, addresses, &args[5..], None, &|this, address, operands| {
                this.ins().store(FLAGS, operands[0], address, 0);
                None
            })
        });
    }

    /// Branches on whether the lanes of a gather or scatter are regular.
    fn either(
        &mut self,
        args: &[Reg],
        regular: impl FnOnce(&mut Self, Value) -> Parts,
        otherwise: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        if let Some(is_regular) = self.function.as_constant(args[3]) {
            let first = self.one(args[4]);
            return if is_regular != 0 { regular(self, first) } else { otherwise(self) };
        }
        let [quick, slow, after] = [(); 3].map(|()| self.out.create_block());
        let leave = |this: &mut Self, parts: &[Value]| {
            this.ins()
                .jump(after, &parts.iter().map(|&part| BlockArg::Value(part)).collect::<Vec<_>>());
        };
        let is_regular = self.one(args[3]);
        self.ins().brif(is_regular, quick, &[], slow, &[]);
        self.out.switch_to_block(quick);
        let first = self.one(args[4]);
        let parts = regular(self, first);
        leave(self, &parts);
        self.out.switch_to_block(slow);
        self.out.set_cold_block(slow);
        let parts = otherwise(self);
        leave(self, &parts);
        self.out.switch_to_block(after);
        parts.iter().map(|&part| self.out.append_block_param(after, self.type_of(part))).collect()
    }

    fn lane_address(&mut self, base: Value, index: Value, addresses: Addresses) -> Value {
        let index = self.resize(index, types::I64, addresses.signed);
        let scaled = match addresses.scale {
            1 => index,
            scale if scale.count_ones() == 1 => {
                self.binary_imm(Binary::Shl, index, scale.trailing_zeros().into())
            }
            scale => self.binary_imm(Binary::Mul, index, scale),
        };
        self.ins().iadd(base, scaled)
    }

    /// Gives the address of each lane of a wide index. Those of dead lanes lead to the stack, which
    /// saves branches.
    fn harmless_addresses(
        &mut self,
        args: &[Reg],
        addresses: Addresses,
    ) -> impl FnMut(&mut Self, usize) -> Value + use<'a> {
        let mask = self.one(args[0]);
        let base = self.one(args[1]);
        let indices = self.parts(args[2]);
        let ty = self.function.kind(args[2]).ty;
        let nowhere = self.buffer(0);
        move |this, lane| {
            let index = this.lane(&indices, ty, lane);
            let address = this.lane_address(base, index, addresses);
            let is_live = this.binary_imm(Binary::And, mask, 1 << lane);
            this.ins().select(is_live, address, nowhere)
        }
    }

    /// The address of room for one wide value.
    fn buffer(&mut self, number: usize) -> Value {
        while self.buffers.len() <= number {
            let slot =
                StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * self.machine.lanes as u32, 4);
            self.buffers.push(self.out.create_sized_stack_slot(slot));
        }
        let slot = self.buffers[number];
        self.ins().stack_addr(types::I64, slot, 0)
    }

    fn in_buffer(&mut self, number: usize, ty: Type, lane: Value) -> Value {
        let addresses =
            Addresses { scale: 16 / lanes_per_vector(ty) as i64, step: 0, signed: false };
        let buffer = self.buffer(number);
        self.lane_address(buffer, lane, addresses)
    }

    /// A loop over the bits of the mask. `args` starts with the mask, the base and the index.
    fn each_live_lane(
        &mut self,
        args: &[Reg],
        addresses: Addresses,
        operands: &[Reg],
        result: Option<Kind>,
        access: LaneAccess<'_, 'a>,
    ) -> Parts {
        let function = self.function;
        let inputs = || (1..).zip([args[2]].into_iter().chain(operands.iter().copied()));
        if self.machine.lanes == 1 {
            let address = self.one(args[1]);
            let operands: Parts = operands.iter().map(|&reg| self.one(reg)).collect();
            return access(self, address, &operands).into_iter().collect();
        }
        for (number, reg) in inputs().filter(|&(_, reg)| function.kind(reg).wide) {
            let buffer = self.buffer(number);
            let parts = self.parts(reg);
            self.store_image(buffer, 0, &parts);
        }
        let round = self.out.create_block();
        let after = self.out.create_block();
        let mask = self.one(args[0]);
        if self.out.current_block().is_some_and(|block| self.out.func.layout.is_cold(block)) {
            self.out.set_cold_block(round);
            self.out.set_cold_block(after);
        }
        let remaining = self.out.append_block_param(round, types::I32);
        self.ins().jump(round, &[mask.into()]);
        self.out.switch_to_block(round);

        let lane = self.ins().ctz(remaining);
        let mut values: Parts = smallvec![];
        for (number, reg) in inputs() {
            let Kind { ty, wide } = function.kind(reg);
            values.push(if wide {
                let address = self.in_buffer(number, ty, lane);
                self.ins().load(scalar_type(ty), FLAGS, address, 0)
            } else {
                self.one(reg)
            });
        }
        if !function.kind(args[2]).wide {
            let mut steps = self.resize(lane, self.type_of(values[0]), false);
            if addresses.step != 1 {
                steps = self.binary_imm(Binary::Mul, steps, addresses.step);
            }
            values[0] = self.ins().iadd(values[0], steps);
        }
        let base = self.one(args[1]);
        let address = self.lane_address(base, values[0], addresses);
        if let Some((value, Kind { ty, .. })) = access(self, address, &values[1..]).zip(result) {
            let held = self.resize(value, vector_type(ty).lane_type(), false);
            let place = self.in_buffer(0, ty, lane);
            self.ins().store(FLAGS, held, place, 0);
        }
        let below = self.binary_imm(Binary::Add, remaining, -1);
        let rest = self.ins().band(remaining, below);
        self.ins().brif(rest, round, &[rest.into()], after, &[]);
        self.out.switch_to_block(after);
        result.map_or_else(Parts::new, |kind| {
            let buffer = self.buffer(0);
            self.load_image(buffer, 0, kind)
        })
    }

    /// Lanes that add to one counter take one turn at it, and share out the range among themselves.
    fn add_for_all_lanes(&mut self, args: &[Reg], addresses: Addresses, kind: Kind) -> Parts {
        let ty = scalar_type(kind.ty);
        let slot = self.out.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            16,
            3,
        ));
        let sum = self.ins().stack_addr(types::I64, slot, 0);
        let zero = self.ins().iconst(ty, 0);
        self.ins().store(FLAGS, zero, sum, 0);
        self.each_live_lane(args, addresses, &args[3..], None, &|this, address, operands| {
            this.ins().store(FLAGS, address, sum, 8);
            this.unshared_atomic(AtomicOp::Add, sum, operands, kind.ty);
            None
        });
        let total = self.ins().load(ty, FLAGS, sum, 0);
        let counter = self.ins().load(types::I64, FLAGS, sum, 8);
        let before = self.ins().atomic_rmw(ty, FLAGS, AtomicRmwOp::Add, counter, total);
        self.ins().store(FLAGS, before, sum, 0);
        self.each_live_lane(args, addresses, &args[3..], Some(kind), &|this, _, operands| {
            this.unshared_atomic(AtomicOp::Add, sum, operands, kind.ty)
        })
    }

    fn atomic(
        &mut self,
        op: AtomicOp,
        address: Value,
        operands: &[Value],
        ty: Type,
    ) -> Option<Value> {
        let update = match op {
            AtomicOp::Load => return Some(self.ins().atomic_load(scalar_type(ty), FLAGS, address)),
            AtomicOp::Store => {
                self.ins().atomic_store(FLAGS, operands[0], address);
                return None;
            }
            AtomicOp::CompareExchange => {
                return Some(self.ins().atomic_cas(FLAGS, address, operands[0], operands[1]));
            }
            AtomicOp::Exchange => AtomicRmwOp::Xchg,
            AtomicOp::Add => AtomicRmwOp::Add,
            AtomicOp::And => AtomicRmwOp::And,
            AtomicOp::Or => AtomicRmwOp::Or,
            AtomicOp::Xor => AtomicRmwOp::Xor,
            AtomicOp::UMin => AtomicRmwOp::Umin,
            AtomicOp::UMax => AtomicRmwOp::Umax,
            AtomicOp::SMin => AtomicRmwOp::Smin,
            AtomicOp::SMax => AtomicRmwOp::Smax,
        };
        Some(self.ins().atomic_rmw(scalar_type(ty), FLAGS, update, address, operands[0]))
    }

    fn unshared_atomic(
        &mut self,
        op: AtomicOp,
        address: Value,
        operands: &[Value],
        ty: Type,
    ) -> Option<Value> {
        let before = self.ins().load(scalar_type(ty), FLAGS, address, 0);
        let after = match (op.binary(), operands) {
            (Some(op), _) => self.binary(op, before, operands[0]),
            (None, &[new]) => new,
            (None, &[expected, new]) => {
                let is_expected = self.compare(Compare::Eq, before, expected);
                self.ins().select(is_expected, new, before)
            }
            (None, _) => return Some(before),
        };
        self.ins().store(FLAGS, after, address, 0);
        (op != AtomicOp::Store).then_some(before)
    }
}
