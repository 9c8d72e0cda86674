//! Leaves an access's mark in a cell, and compares it with the marks that are there.

use super::sub_groups::{COUNT, Peers};
use super::{ATOMIC, HASH, STAMP};
use crate::checks::{emit_if, ranges};
use crate::ir::{
    AtomicOp, Binary, Builder, Compare, MemoryOrder, MemoryScope, Op, RangeQuery, Type, Unary,
    Value,
};

/// The work-item that makes an access, and the access's mark.
pub struct Accessor {
    pub mark: Value,
    pub item: Value,
    pub item_bits: Value,
    pub first_of_group: Value,
    pub group_items: Value,
    /// Present if the kernel has barriers of sub-groups.
    pub peers: Option<Peers>,
}

impl Accessor {
    /// Puts the mark in the cell. Returns an earlier mark that it races with, or zero.
    pub fn update(&self, b: &mut Builder, cell: Value, writes: Value) -> Value {
        // If two threads each leave a mark and then read the other's, one of them must see it.
        let atomic =
            |op| Op::Atomic { op, order: MemoryOrder::Sequential, scope: MemoryScope::Device };
        let [written, read, read_within, read_beyond] =
            [0, 8, 16, 24].map(|offset| b.offset_imm(cell, offset));
        let none = b.constant(Type::I64, 0);
        b.begin_if(writes);
        let before = b.value(atomic(AtomicOp::Exchange), &[written, self.mark], Type::I64);
        // A non-atomic store must stay on record after the same work-item's atomic, since other
        // work-items' atomics race only with the store.
        let plain = b.unary(Unary::Not, before);
        let covers = b.binary(Binary::And, plain, self.mark);
        let covers = b.binary_imm(Binary::And, covers, ATOMIC);
        let [covers, is_there] = [covers, before].map(|bits| b.compare_imm(Compare::Ne, bits, 0));
        let is_kept = b.binary(Binary::And, covers, is_there);
        emit_if(b, is_kept, |b| b.store(read_within, before));
        let [last, within, beyond] =
            [read, read_within, read_beyond].map(|place| b.load(place, Type::I64));
        let mut found = none;
        for other in [before, last, within, beyond] {
            // Several work-items may store the same value without harm.
            let is_same = self.stores_the_same(b, other);
            let other = b.select(is_same, none, other);
            found = self.racing(b, other, found);
        }
        // Such a store is kept, since it races with a later, different value from this work-item.
        let is_same = self.stores_the_same(b, before);
        let (is_unordered, is_beyond) = self.relation(b, before);
        let is_kept = b.binary(Binary::And, is_same, is_unordered);
        let place = b.select(is_beyond, read_beyond, read_within);
        emit_if(b, is_kept, |b| b.store(place, before));
        b.begin_else(&[found]);
        let before = b.value(atomic(AtomicOp::Exchange), &[read, self.mark], Type::I64);
        let (is_unordered, is_beyond) = self.relation(b, before);
        let place = b.select(is_beyond, read_beyond, read_within);
        emit_if(b, is_unordered, |b| self.keep_read(b, before, place));
        let writer = b.load(written, Type::I64);
        let found = self.racing(b, writer, none);
        b.end(&[found])[0]
    }

    /// Keeps an earlier read that is unordered with this one. Another sub-group's is preferred,
    /// since a barrier of this sub-group will not order it.
    fn keep_read(&self, b: &mut Builder, mark: Value, place: Value) {
        let Some(peers) = self.peers else { return b.store(place, mark) };
        let older = b.load(place, Type::I64);
        let [is_foreign, is_older_foreign] = [mark, older].map(|mark| {
            let items = [self.item_of(b, mark), self.item];
            let in_group = items.map(|item| b.binary(Binary::Sub, item, self.first_of_group));
            peers.are_apart(b, in_group)
        });
        let (is_older_unordered, _) = self.relation(b, older);
        let stays = b.binary(Binary::And, is_older_foreign, is_older_unordered);
        let kept = b.select(stays, older, mark);
        b.store(place, kept);
        // Lanes store side by side, so only a later store is sure to win over the others'.
        emit_if(b, is_foreign, |b| b.store(place, mark));
    }

    fn stores_the_same(&self, b: &mut Builder, mark: Value) -> Value {
        let differences = b.binary(Binary::Xor, mark, self.mark);
        let differences = b.binary_imm(Binary::And, differences, HASH | ATOMIC);
        b.compare_imm(Compare::Eq, differences, 0)
    }

    fn item_of(&self, b: &mut Builder, mark: Value) -> Value {
        let all = b.constant(Type::I64, u64::MAX);
        let above = b.binary(Binary::Shl, all, self.item_bits);
        let below = b.unary(Unary::Not, above);
        b.binary(Binary::And, mark, below)
    }

    /// Returns whether a mark exists and is unordered with this one, and whether it is another
    /// group's.
    fn relation(&self, b: &mut Builder, mark: Value) -> (Value, Value) {
        let item = self.item_of(b, mark);
        let in_group = b.binary(Binary::Sub, item, self.first_of_group);
        let is_beyond = b.compare(Compare::ULe, self.group_items, in_group);
        let differences = b.binary(Binary::Xor, mark, self.mark);
        let differences = b.binary_imm(Binary::And, differences, STAMP);
        let differences = b.binary(Binary::UShr, differences, self.item_bits);
        let has_no_barrier = match self.peers {
            None => b.compare_imm(Compare::Eq, differences, 0),
            Some(peers) => {
                let has_same_epoch = b.compare_imm(Compare::ULe, differences, COUNT);
                let epoch = b.binary(Binary::UShr, mark, self.item_bits);
                let is_followed = peers.follow(b, in_group, epoch);
                let is_open = b.unary(Unary::Not, is_followed);
                b.binary(Binary::And, has_same_epoch, is_open)
            }
        };
        let is_there = b.compare_imm(Compare::Ne, mark, 0);
        let is_other = b.compare(Compare::Ne, item, self.item);
        let is_apart = b.binary(Binary::Or, is_beyond, has_no_barrier);
        (
            [is_there, is_other]
                .into_iter()
                .fold(is_apart, |all, test| b.binary(Binary::And, all, test)),
            is_beyond,
        )
    }

    /// Returns the mark if it races with this one, and `otherwise` if not.
    fn racing(&self, b: &mut Builder, mark: Value, otherwise: Value) -> Value {
        let (is_unordered, _) = self.relation(b, mark);
        let common = b.binary(Binary::And, mark, self.mark);
        let both_atomic = b.binary_imm(Binary::And, common, ATOMIC);
        let is_plain = b.compare_imm(Compare::Eq, both_atomic, 0);
        let races = b.binary(Binary::And, is_unordered, is_plain);
        b.select(races, mark, otherwise)
    }

    pub fn global_id_of(&self, b: &mut Builder, mark: Value) -> [Value; 3] {
        let item = self.item_of(b, mark);
        let [mut group, mut in_group] =
            [Binary::UDiv, Binary::URem].map(|op| b.binary(op, item, self.group_items));
        let [counts, sizes, offsets] =
            [RangeQuery::GroupCount, RangeQuery::EnqueuedLocalSize, RangeQuery::GlobalOffset]
                .map(|it| ranges(b, it));
        [0, 1, 2].map(|d| {
            let group_id = b.binary(Binary::URem, group, counts[d]);
            let local_id = b.binary(Binary::URem, in_group, sizes[d]);
            group = b.binary(Binary::UDiv, group, counts[d]);
            in_group = b.binary(Binary::UDiv, in_group, sizes[d]);
            let before = b.binary(Binary::Mul, group_id, sizes[d]);
            [offsets[d], local_id]
                .into_iter()
                .fold(before, |sum, term| b.binary(Binary::Add, sum, term))
        })
    }
}
