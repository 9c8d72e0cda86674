//! The order that the barriers of sub-groups give.
//!
//! In a kernel that has them, the low bits of an epoch count those since the group's last barrier.
//! Work-items that meet all take the highest count among them, plus one, so an access that a chain
//! of barriers puts before another has the lower count. Each work-item also knows the range of its
//! *peers*, which are those that such a chain has led from.

use super::{ContextWord, store_word, word};
use crate::ir::{Binary, Builder, Compare, Module, Op, SubGroupOp, Type, Value};

/// The mask of an epoch's count. The count stops there, and then orders all accesses of peers.
pub const COUNT: u64 = 63;

/// Returns the width of the module's first barrier of a sub-group, if it has any.
pub fn barrier_width(module: &Module) -> Option<u8> {
    let mut found = None;
    for function in &module.functions {
        function.body.walk(&mut |inst| {
            if let Op::SubGroup { op: SubGroupOp::Barrier { .. }, width } = inst.op {
                found.get_or_insert(width);
            }
        });
    }
    found
}

/// Advances the counts for the spaces that a barrier orders, and widens the range of peers.
pub fn pass_barrier(b: &mut Builder, context: Value, width: u8, global: bool) {
    let reduce = |b: &mut Builder, combine, value| {
        let value = b.resize(value, Type::I32, false);
        let op = Op::SubGroup { op: SubGroupOp::Reduce(combine), width };
        let result = b.value(op, &[value], Type::I32);
        b.resize(result, Type::I64, false)
    };
    for (end, combine) in
        [(ContextWord::FirstPeer, Binary::UMin), (ContextWord::LastPeer, Binary::UMax)]
    {
        let own = word(b, context, end);
        let shared = reduce(b, combine, own);
        store_word(b, context, end, shared);
    }
    let global_epoch = global.then_some(ContextWord::GlobalEpoch);
    for space in global_epoch.into_iter().chain([ContextWord::LocalEpoch]) {
        let epoch = word(b, context, space);
        let count = b.binary_imm(Binary::And, epoch, COUNT);
        let highest = reduce(b, Binary::UMax, count);
        let next = b.binary_imm(Binary::Add, highest, 1);
        let next = b.binary_imm(Binary::UMin, next, COUNT);
        let of_group = b.binary_imm(Binary::And, epoch, !COUNT);
        let epoch = b.binary(Binary::Or, of_group, next);
        store_word(b, context, space, epoch);
    }
}

/// What a work-item knows from the barriers of its sub-group.
#[derive(Clone, Copy)]
pub struct Peers {
    /// The indices in the group of the first and the last peer.
    range: [Value; 2],
    count: Value,
    /// The size of a sub-group.
    width: u8,
}

impl Peers {
    pub fn load(b: &mut Builder, context: Value, epoch: Value, width: u8) -> Self {
        let range =
            [ContextWord::FirstPeer, ContextWord::LastPeer].map(|end| word(b, context, end));
        Self { range, count: b.binary_imm(Binary::And, epoch, COUNT), width }
    }

    /// Returns whether two indices in the group lie in different sub-groups.
    pub fn are_apart(self, b: &mut Builder, [one, other]: [Value; 2]) -> Value {
        let differences = b.binary(Binary::Xor, one, other);
        let in_sub_group = b.binary_imm(Binary::UDiv, differences, self.width.into());
        b.compare_imm(Compare::Ne, in_sub_group, 0)
    }

    /// Returns whether a barrier of the sub-group has followed an access, given the index of its
    /// work-item in the group, and its epoch.
    pub fn follow(self, b: &mut Builder, in_group: Value, epoch: Value) -> Value {
        let [first, last] = self.range;
        let is_from_first = b.compare(Compare::ULe, first, in_group);
        let is_up_to_last = b.compare(Compare::ULe, in_group, last);
        let is_peer = b.binary(Binary::And, is_from_first, is_up_to_last);
        let count = b.binary_imm(Binary::And, epoch, COUNT);
        let count = b.binary_imm(Binary::UMin, count, COUNT - 1);
        let is_earlier = b.compare(Compare::ULt, count, self.count);
        b.binary(Binary::And, is_peer, is_earlier)
    }
}
