//! Translates accesses to memory. 128-bit vectors have no masked loads or stores, so an access that
//! is not a whole row goes lane by lane.

use cranelift_codegen::ir::{
    AtomicRmwOp, BlockArg, InstBuilder, MemFlagsData, StackSlotData, StackSlotKind, Value, types,
};
use smallvec::smallvec;

use super::function::{ClifEmitter, ClifParts, lanes_per_vector, scalar_type, vector_type};
use crate::back::cpu::lane::{
    Indexing, LaneAddresses, LaneInst, LaneOp, LaneReg, LaneType, VectorAccess,
};
use crate::ir::{AtomicOp, Binary, Compare, Type};

const FLAGS: MemFlagsData = MemFlagsData::new();

/// Makes one lane's access from its address and operands, and returns any result.
type ClifLaneAccess<'f, 'a> = &'f dyn Fn(&mut ClifEmitter<'a>, Value, &[Value]) -> Option<Value>;

impl<'a> ClifEmitter<'a> {
    /// Translates an instruction that accesses memory, and returns its result.
    pub fn access(&mut self, inst: &LaneInst) -> ClifParts {
        let function = self.function;
        let result = || function.kind(inst.result());
        match inst.op {
            LaneOp::Load { address, offset } => {
                let address = self.one(address);
                return self.load_image(address, offset, result());
            }
            LaneOp::Store { address, offset, value } => {
                let address = self.one(address);
                let parts = self.parts(value);
                self.store_image(address, offset, &parts);
            }
            LaneOp::LoadRow { address, offset, stride } => {
                let first = self.one(address);
                return self.load_row(first, offset, stride, result().ty);
            }
            LaneOp::StoreRow { address, offset, value } => {
                let first = self.one(address);
                self.store_row(first, offset, value);
            }
            LaneOp::Gather { access } => return self.gather(access, result().ty),
            LaneOp::Scatter { access, value } => self.scatter(access, value),
            LaneOp::Atomic { op, lanes, ref operands, is_shared } => {
                let result = inst.results.first().map(|&reg| function.kind(reg));
                return self.atomics(op, lanes, operands, is_shared, result);
            }
            LaneOp::Prefetch { .. } => {}
            LaneOp::Fence => {
                self.ins().fence();
            }
            ref op => unreachable!("{op:?} is no access"),
        }
        ClifParts::new()
    }

    /// Makes the atomic access of each active lane.
    fn atomics(
        &mut self,
        op: AtomicOp,
        lanes: LaneAddresses,
        operands: &[LaneReg],
        is_shared: bool,
        result: Option<LaneType>,
    ) -> ClifParts {
        let has_one_address = lanes.indexing.step == 0 && !self.function.kind(lanes.index).wide;
        if op == AtomicOp::Add && is_shared && has_one_address && self.machine.lanes > 1 {
            return self.add_for_all_lanes(
                lanes,
                operands,
                result.expect("an addition has a result"),
            );
        }
        let ty = result.unwrap_or_else(|| self.function.kind(operands[0])).ty;
        let update = if is_shared { Self::atomic } else { Self::unshared_atomic };
        self.each_active_lane(lanes, operands, result, &|this, address, operands| {
            update(this, op, address, operands, ty)
        })
    }

    /// Loads a value whose parts lie side by side, as [`Self::store_image`] wrote them.
    fn load_image(&mut self, address: Value, offset: i32, kind: LaneType) -> ClifParts {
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

    fn load_row(&mut self, first: Value, offset: i32, stride: i32, ty: Type) -> ClifParts {
        if stride != ty.bytes() as i32 {
            let at = |lane: usize| offset + lane as i32 * stride;
            return self.assemble(ty, |this, lane| {
                this.ins().load(scalar_type(ty), FLAGS, first, at(lane))
            });
        }
        if ty.bytes() >= 4 {
            return self.load_image(first, offset, LaneType::wide(ty));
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

    fn store_row(&mut self, first: Value, offset: i32, value: LaneReg) {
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

    fn gather(&mut self, access: VectorAccess, ty: Type) -> ClifParts {
        let VectorAccess { lanes, stride, .. } = access;
        let load = |this: &mut Self, address| this.ins().load(scalar_type(ty), FLAGS, address, 0);
        let regular = |this: &mut Self, first| this.load_row(first, 0, stride, ty);
        self.branch_on_regular(access, regular, |this| {
            if !this.function.kind(lanes.index).wide {
                let each = |this: &mut Self, address, _: &[Value]| Some(load(this, address));
                return this.each_active_lane(lanes, &[], Some(LaneType::wide(ty)), &each);
            }
            let mut address_of = this.harmless_addresses(lanes);
            this.assemble(ty, |this, lane| {
                let address = address_of(this, lane);
                load(this, address)
            })
        })
    }

    fn scatter(&mut self, access: VectorAccess, stored: LaneReg) {
        let VectorAccess { lanes, stride, .. } = access;
        let ty = self.function.kind(stored).ty;
        let store_lanes =
            |this: &mut Self, place: &mut dyn FnMut(&mut Self, usize) -> (Value, i32)| {
                let parts = this.parts(stored);
                for lane in 0..this.machine.lanes {
                    let (address, offset) = place(this, lane);
                    let value = this.lane(&parts, ty, lane);
                    this.ins().store(FLAGS, value, address, offset);
                }
            };
        let regular = |this: &mut Self, first| {
            if stride == ty.bytes() as i32 {
                this.store_row(first, 0, stored);
            } else {
                store_lanes(this, &mut |_, lane| (first, lane as i32 * stride));
            }
            ClifParts::new()
        };
        self.branch_on_regular(access, regular, |this| {
            if this.function.kind(lanes.index).wide {
                let mut address_of = this.harmless_addresses(lanes);
                store_lanes(this, &mut |this, lane| (address_of(this, lane), 0));
                return ClifParts::new();
            }
            this.each_active_lane(lanes, &[stored], None, &|this, address, operands| {
                this.ins().store(FLAGS, operands[0], address, 0);
                None
            })
        });
    }

    /// Branches on whether a gather or scatter is regular. `regular` gets the address of lane 0.
    fn branch_on_regular(
        &mut self,
        access: VectorAccess,
        regular: impl FnOnce(&mut Self, Value) -> ClifParts,
        otherwise: impl FnOnce(&mut Self) -> ClifParts,
    ) -> ClifParts {
        if let Some(is_regular) = self.function.as_constant(access.is_regular) {
            let first = self.one(access.first);
            return if is_regular != 0 { regular(self, first) } else { otherwise(self) };
        }
        let [quick, slow, after] = [(); 3].map(|()| self.out.create_block());
        let leave = |this: &mut Self, parts: &[Value]| {
            this.ins()
                .jump(after, &parts.iter().map(|&part| BlockArg::Value(part)).collect::<Vec<_>>());
        };
        let is_regular = self.one(access.is_regular);
        self.ins().brif(is_regular, quick, &[], slow, &[]);
        self.out.switch_to_block(quick);
        let first = self.one(access.first);
        let parts = regular(self, first);
        leave(self, &parts);
        self.out.switch_to_block(slow);
        self.out.set_cold_block(slow);
        let parts = otherwise(self);
        leave(self, &parts);
        self.out.switch_to_block(after);
        parts.iter().map(|&part| self.out.append_block_param(after, self.type_of(part))).collect()
    }

    fn lane_address(&mut self, base: Value, index: Value, indexing: Indexing) -> Value {
        let index = self.resize(index, types::I64, indexing.signed);
        let scaled = match indexing.scale {
            1 => index,
            scale if scale.count_ones() == 1 => {
                self.binary_imm(Binary::Shl, index, scale.trailing_zeros().into())
            }
            scale => self.binary_imm(Binary::Mul, index, scale),
        };
        self.ins().iadd(base, scaled)
    }

    /// Returns a function that gives the address of each lane of a wide index. Inactive lanes get
    /// an address on the stack, which saves branches.
    fn harmless_addresses(
        &mut self,
        lanes: LaneAddresses,
    ) -> impl FnMut(&mut Self, usize) -> Value + use<'a> {
        let mask = self.one(lanes.mask);
        let base = self.one(lanes.base);
        let indices = self.parts(lanes.index);
        let ty = self.function.kind(lanes.index).ty;
        let nowhere = self.buffer(0);
        move |this, lane| {
            let index = this.lane(&indices, ty, lane);
            let address = this.lane_address(base, index, lanes.indexing);
            let is_live = this.binary_imm(Binary::And, mask, 1 << lane);
            this.ins().select(is_live, address, nowhere)
        }
    }

    /// Returns the address of a stack slot for one wide value.
    fn buffer(&mut self, number: usize) -> Value {
        while self.buffers.len() <= number {
            let slot =
                StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * self.machine.lanes as u32, 4);
            self.buffers.push(self.out.create_sized_stack_slot(slot));
        }
        let slot = self.buffers[number];
        self.ins().stack_addr(types::I64, slot, 0)
    }

    /// Returns the address of one lane in such a slot.
    fn in_buffer(&mut self, number: usize, ty: Type, lane: Value) -> Value {
        let indexing = Indexing { scale: 16 / lanes_per_vector(ty) as i64, step: 0, signed: false };
        let buffer = self.buffer(number);
        self.lane_address(buffer, lane, indexing)
    }

    /// Translates a [`LaneOp::Shuffle`], which goes through the stack.
    pub fn shuffle(&mut self, vector: LaneReg, sources: LaneReg) -> ClifParts {
        let parts = self.parts(vector);
        let buffer = self.buffer(0);
        self.store_image(buffer, 0, &parts);
        let word_at = |this: &mut Self, lane| {
            let lane = this.binary_imm(Binary::And, lane, this.machine.lanes as i64 - 1);
            let address = this.in_buffer(0, Type::I32, lane);
            this.ins().load(types::I32, FLAGS, address, 0)
        };
        let from = self.parts(sources);
        if !self.function.kind(sources).wide {
            return smallvec![word_at(self, from[0])];
        }
        self.assemble(Type::I32, |this, lane| {
            let source = this.lane(&from, Type::I32, lane);
            word_at(this, source)
        })
    }

    /// Writes a loop that makes the access of each active lane, from the lowest on.
    fn each_active_lane(
        &mut self,
        lanes: LaneAddresses,
        operands: &[LaneReg],
        result: Option<LaneType>,
        access: ClifLaneAccess<'_, 'a>,
    ) -> ClifParts {
        let function = self.function;
        let indexing = lanes.indexing;
        let inputs = || (1..).zip([lanes.index].into_iter().chain(operands.iter().copied()));
        if self.machine.lanes == 1 {
            let address = self.one(lanes.base);
            let operands: ClifParts = operands.iter().map(|&reg| self.one(reg)).collect();
            return access(self, address, &operands).into_iter().collect();
        }
        for (number, reg) in inputs().filter(|&(_, reg)| function.kind(reg).wide) {
            let buffer = self.buffer(number);
            let parts = self.parts(reg);
            self.store_image(buffer, 0, &parts);
        }
        let round = self.out.create_block();
        let after = self.out.create_block();
        let mask = self.one(lanes.mask);
        if self.out.current_block().is_some_and(|block| self.out.func.layout.is_cold(block)) {
            self.out.set_cold_block(round);
            self.out.set_cold_block(after);
        }
        let remaining = self.out.append_block_param(round, types::I32);
        self.ins().jump(round, &[mask.into()]);
        self.out.switch_to_block(round);

        let lane = self.ins().ctz(remaining);
        let mut values: ClifParts = smallvec![];
        for (number, reg) in inputs() {
            let LaneType { ty, wide } = function.kind(reg);
            values.push(if wide {
                let address = self.in_buffer(number, ty, lane);
                self.ins().load(scalar_type(ty), FLAGS, address, 0)
            } else {
                self.one(reg)
            });
        }
        if !function.kind(lanes.index).wide {
            let mut steps = self.resize(lane, self.type_of(values[0]), false);
            if indexing.step != 1 {
                steps = self.binary_imm(Binary::Mul, steps, indexing.step);
            }
            values[0] = self.ins().iadd(values[0], steps);
        }
        let base = self.one(lanes.base);
        let address = self.lane_address(base, values[0], indexing);
        let found = access(self, address, &values[1..]);
        if let Some((value, LaneType { ty, .. })) = found.zip(result) {
            let held = self.resize(value, vector_type(ty).lane_type(), false);
            let place = self.in_buffer(0, ty, lane);
            self.ins().store(FLAGS, held, place, 0);
        }
        let below = self.binary_imm(Binary::Add, remaining, -1);
        let rest = self.ins().band(remaining, below);
        self.ins().brif(rest, round, &[rest.into()], after, &[]);
        self.out.switch_to_block(after);
        result.map_or_else(ClifParts::new, |kind| {
            let buffer = self.buffer(0);
            self.load_image(buffer, 0, kind)
        })
    }

    /// Adds the amounts of all active lanes to one counter in a single atomic, and gives each lane
    /// the value that it would have found.
    fn add_for_all_lanes(
        &mut self,
        lanes: LaneAddresses,
        amount: &[LaneReg],
        kind: LaneType,
    ) -> ClifParts {
        let ty = scalar_type(kind.ty);
        let slot = self.out.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            16,
            3,
        ));
        let sum = self.ins().stack_addr(types::I64, slot, 0);
        let zero = self.ins().iconst(ty, 0);
        self.ins().store(FLAGS, zero, sum, 0);
        self.each_active_lane(lanes, amount, None, &|this, address, operands| {
            this.ins().store(FLAGS, address, sum, 8);
            this.unshared_atomic(AtomicOp::Add, sum, operands, kind.ty);
            None
        });
        let total = self.ins().load(ty, FLAGS, sum, 0);
        let counter = self.ins().load(types::I64, FLAGS, sum, 8);
        let before = self.ins().atomic_rmw(ty, FLAGS, AtomicRmwOp::Add, counter, total);
        self.ins().store(FLAGS, before, sum, 0);
        self.each_active_lane(lanes, amount, Some(kind), &|this, _, operands| {
            this.unshared_atomic(AtomicOp::Add, sum, operands, kind.ty)
        })
    }

    /// Makes one lane's atomic access to memory that other threads see.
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
            AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax => {
                return Some(self.float_atomic(op.binary()?, address, operands[0], ty));
            }
        };
        Some(self.ins().atomic_rmw(scalar_type(ty), FLAGS, update, address, operands[0]))
    }

    /// Updates a float by compare-and-swap, until no other thread has come between.
    fn float_atomic(&mut self, op: Binary, address: Value, operand: Value, ty: Type) -> Value {
        let word = scalar_type(ty.as_int());
        let again = self.out.create_block();
        let done = self.out.create_block();
        let expected = self.out.append_block_param(again, word);
        let first = self.ins().atomic_load(word, FLAGS, address);
        self.ins().jump(again, &[first.into()]);
        self.out.switch_to_block(again);
        let before = self.cast(expected, scalar_type(ty));
        let after = self.binary(op, before, operand);
        let new = self.cast(after, word);
        let found = self.ins().atomic_cas(FLAGS, address, expected, new);
        let has_swapped = self.compare(Compare::Eq, found, expected);
        self.ins().brif(has_swapped, done, &[], again, &[found.into()]);
        self.out.switch_to_block(done);
        before
    }

    /// Makes one lane's atomic access to memory of this thread alone, with plain instructions.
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
