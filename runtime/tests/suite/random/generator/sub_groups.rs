//! Operations on sub-groups and on whole groups, wherever control flow has led.

use fastrand::Rng;
use petrary_jit::ir::{
    Binary, Compare, GroupOp, Op, ShuffleMode, Space, SubGroupOp, Type, Unary, Value, VarId,
    WHOLE_SUB_GROUP,
};
use petrary_target::SubGroups;

use super::{Generator, Known, memory};

/// The local array with a word for each work-item.
const LANE_WORDS: VarId = VarId(2);

/// The sub-groups of one kernel.
#[derive(Clone, Copy)]
pub struct SubGroupUse {
    /// The size that the device gives, unless the kernel requires another.
    pub default_size: u32,
    /// The largest size that the device allows in divergent control flow.
    pub largest_native_size: u32,
    pub required_size: Option<u32>,
}

impl SubGroupUse {
    pub fn on_device(default_size: u32, largest_native_size: u32) -> Self {
        Self { default_size, largest_native_size, required_size: None }
    }

    pub fn with_some_size(self, rng: &mut Rng) -> Self {
        Self { required_size: rng.choice(SubGroups::REQUIRED_SIZES).filter(|_| rng.bool()), ..self }
    }

    /// Whether only the whole group may reach an operation.
    pub fn needs_barriers(self) -> bool {
        self.required_size.is_some_and(|size| size > self.largest_native_size)
    }
}

impl Generator<'_> {
    /// Writes a collective operation with some probability. Returns whether it did.
    pub fn maybe_collective(&mut self) -> bool {
        let Some(sub_groups) = self.features.sub_groups else { return false };
        if sub_groups.needs_barriers() && !self.allows_barrier() || !self.one_in(3) {
            return false;
        }
        let width = if self.rng.bool() { WHOLE_SUB_GROUP } else { 1 << self.rng.u32(..6) };
        let value = match self.rng.u32(..12) {
            0 => {
                let query = self.pick(&[SubGroupOp::Size, SubGroupOp::Lane, SubGroupOp::Index]);
                self.in_cluster(query, width, &[], Type::I32)
            }
            1..3 => {
                let vote = self.condition(false).value;
                self.in_cluster(SubGroupOp::Ballot, width, &[vote], Type::I64)
            }
            3..6 => self.shuffle(width),
            6 => self.exchange_through_memory(),
            7 if self.allows_barrier() => self.group_operation(),
            _ => self.reduce_or_scan(width),
        };
        self.keep(Known { value, is_uniform: false });
        true
    }

    fn in_cluster(&mut self, op: SubGroupOp, width: u8, args: &[Value], ty: Type) -> Value {
        self.out.value(Op::SubGroup { op, width }, args, ty)
    }

    /// Returns whether the lane with this index, modulo the cluster's size, takes part.
    fn takes_part(&mut self, lane: Value, width: u8) -> Value {
        let yes = self.out.bool(true);
        let members = self.in_cluster(SubGroupOp::Ballot, width, &[yes], Type::I64);
        let size = self.in_cluster(SubGroupOp::Size, width, &[], Type::I32);
        let lane = self.out.binary(Binary::URem, lane, size);
        let lane = self.out.resize(lane, Type::I64, false);
        let lowered = self.out.binary(Binary::UShr, members, lane);
        let bit = self.out.binary_imm(Binary::And, lowered, 1);
        self.out.compare_imm(Compare::Ne, bit, 0)
    }

    /// Writes a shuffle, and drops its result where that is unspecified.
    fn shuffle(&mut self, width: u8) -> Value {
        let mode = self.pick(ShuffleMode::ALL);
        let ty = self.some_type();
        let value = self.operand(ty, false).value;
        let is_uniform = self.rng.bool();
        let mut operand = self.operand(Type::I32, is_uniform).value;
        if self.one_in(3) {
            operand = self.out.int(Type::I32, self.rng.i64(0..20));
        } else if !self.one_in(4) {
            operand = self.out.binary_imm(Binary::And, operand, 7);
        }
        let lane = self.in_cluster(SubGroupOp::Lane, width, &[], Type::I32);
        let source = match mode {
            ShuffleMode::Index => operand,
            ShuffleMode::Xor => self.out.binary(Binary::Xor, lane, operand),
            ShuffleMode::Up => self.out.binary(Binary::Sub, lane, operand),
            ShuffleMode::Down => self.out.binary(Binary::Add, lane, operand),
        };
        let found = self.out.shuffle(mode, width, value, operand);
        let is_specified = self.takes_part(source, width);
        self.out.select(is_specified, found, value)
    }

    /// Returns an operation that can combine values, and an operand for it.
    fn combination(&mut self) -> (Binary, Value) {
        let wide_float = if self.features.f64 { Type::F64 } else { Type::F32 };
        let ty = self.pick(&[Type::I32, Type::I32, Type::I64, Type::F32, wide_float]);
        let fitting = Vec::from_iter(Binary::ALL.iter().copied().filter(|op| op.combines(ty)));
        let op = self.pick(&fitting);
        let mut value = self.operand(ty, false).value;
        if op == Binary::FMul {
            // No partial product may be subnormal.
            let half = self.out.float(ty, 0.5);
            value = self.out.unary(Unary::FAbs, value);
            value = self.out.binary(Binary::FMax, value, half);
        }
        (op, value)
    }

    fn reduce_or_scan(&mut self, width: u8) -> Value {
        let (combine, value) = self.combination();
        let op = self.pick(&[SubGroupOp::Reduce(combine), SubGroupOp::Scan(combine)]);
        let result = self.in_cluster(op, width, &[value], self.out.ty(value));
        self.tame(result)
    }

    fn group_operation(&mut self) -> Value {
        let (mut combine, value) = self.combination();
        // The order of a group's operation is the device's own.
        if let Binary::FAdd | Binary::FMul = combine {
            combine = Binary::FMax;
        }
        let op = self.pick(GroupOp::ALL);
        self.out.value(Op::Group { op, combine }, &[value], self.out.ty(value))
    }

    /// Passes a word to another lane through local memory, between two barriers of the sub-group.
    fn exchange_through_memory(&mut self) -> Value {
        let [size, lane, index] = [SubGroupOp::Size, SubGroupOp::Lane, SubGroupOp::Index]
            .map(|query| self.out.sub_group_query(query));
        let [word, wanted] = [(); 2].map(|()| self.operand(Type::I32, false).value);
        let wanted = self.out.binary(Binary::URem, wanted, size);
        let is_there = self.takes_part(wanted, WHOLE_SUB_GROUP);
        let source = self.out.select(is_there, wanted, lane);
        let first = self.out.binary(Binary::Mul, index, size);
        let words = self.out.value(Op::Address(LANE_WORDS), &[], Type::Ptr(Space::Local));
        let [own, other] = [lane, source].map(|lane| {
            let linear_id = self.out.binary(Binary::Add, first, lane);
            memory::element(&mut self.out, words, linear_id, 4, false)
        });
        let op = SubGroupOp::Barrier { global: self.one_in(4) };
        let barrier = Op::SubGroup { op, width: WHOLE_SUB_GROUP };
        self.out.store(own, word);
        self.out.effect(barrier.clone(), &[]);
        let found = self.out.load(other, Type::I32);
        self.out.effect(barrier, &[]);
        found
    }
}
