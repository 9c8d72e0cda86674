//! Emits the code by which a group of a merged dispatch finds its child's record, and its own id
//! within that child's range.

use petrary_target::device_enqueue::{ChildRecordField, GROUP_BITS, RecordLayout, UNIT};

use super::append::element;
use crate::ir::{Binary, Builder, HardwareQuery, Op, Type, Value};

pub struct ChildRanges<'a> {
    pub record_layout: &'a RecordLayout,
    /// The pointer to the running child's record.
    pub record: Value,
    /// The group's three ids, as i32s that count from the dispatch's first group.
    pub groups: [Value; 3],
}

impl<'a> ChildRanges<'a> {
    /// Looks the group up in the dispatch's table. The bits of the hardware's first group id that
    /// are set in `mask` select the entry, and the other bits count on from it. One large child
    /// therefore needs only one entry.
    pub fn new(
        builder: &mut Builder,
        record_layout: &'a RecordLayout,
        queue: Value,
        table: Value,
        mask: Value,
    ) -> Self {
        let mut ids = [0, 1, 2]
            .map(|d| builder.value(Op::Hardware(HardwareQuery::GroupId, d), &[], Type::I32));
        let mask = builder.resize(mask, Type::I32, false);
        let index = builder.binary(Binary::And, ids[0], mask);
        ids[0] = builder.binary(Binary::Xor, ids[0], index);
        let table = builder.offset(queue, table);
        let entry = element(builder, table, index, UNIT);
        let [unit, packed] = [0, 4].map(|offset| {
            let word = builder.offset_imm(entry, offset);
            builder.load(word, Type::I32)
        });
        let groups = [0, 1, 2].map(|d| {
            let shifted =
                builder.binary_imm(Binary::UShr, packed, d as u64 * u64::from(GROUP_BITS));
            let first = builder.binary_imm(Binary::And, shifted, (1 << GROUP_BITS) - 1);
            builder.binary(Binary::Add, first, ids[d])
        });
        Self { record_layout, record: element(builder, queue, unit, UNIT), groups }
    }

    pub fn read(&self, builder: &mut Builder, slot: ChildRecordField) -> Value {
        match slot {
            ChildRecordField::Known(number) => builder.constant(Type::I64, number),
            ChildRecordField::Stored(unit) => {
                let place = builder.offset_imm(self.record, (unit * UNIT).into());
                builder.load(place, Type::I64)
            }
        }
    }
}
