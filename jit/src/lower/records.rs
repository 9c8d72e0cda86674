//! Emits the code by which a kernel reports to the host: its fault record, and its printed values.

use petrary_target::fault;
use petrary_target::target::TargetSpec;

use crate::ir::{
    AtomicOp, Binary, Builder, Compare, FaultKind, MemoryOrder, MemoryScope, Op, PrintKind, Type,
    Value, Values,
};
use crate::print::{CAPACITY, KINDS_PER_WORD};

/// Emits a `fault`. The first work-item to claim the record fills it; see [`fault::RECORD_BYTES`].
pub fn fault(
    builder: &mut Builder,
    mut record: Value,
    kind: FaultKind,
    site: u32,
    operands: &[Value],
    target: &TargetSpec,
) -> Values {
    let free = builder.int(Type::I32, 0);
    let claimed = builder.int(Type::I32, i64::from(site) + 1);
    let before = builder.relaxed_atomic(AtomicOp::CompareExchange, &[record, free, claimed]);
    let is_first = builder.compare(Compare::Eq, before, free);
    builder.begin_if(is_first);
    if target.relays_faults() {
        let relay = builder.offset_imm(record, fault::RELAY_OFFSET as i64);
        let distance = builder.load(relay, Type::I64);
        record = builder.offset(record, distance);
        // The store is atomic because the distance may be zero, and other work-items still compete
        // for that word.
        let store = Op::Atomic {
            op: AtomicOp::Store,
            order: MemoryOrder::Relaxed,
            scope: MemoryScope::Device,
        };
        builder.effect(store, &[record, claimed]);
    }
    let kind = builder.int(Type::I32, kind as i64);
    for (offset, value) in
        [(4, kind)].into_iter().chain((8..).step_by(8).zip(operands.iter().copied()))
    {
        let field = builder.offset_imm(record, offset);
        builder.store(field, value);
    }
    builder.end(&[])
}

/// Emits a `print`, which appends a record as [`crate::print`] describes. Returns `printf`'s
/// result, or the number of a piece.
pub fn print(builder: &mut Builder, output: Value, values: &[Value]) -> Values {
    let mut words = vec![builder.int(Type::I64, values.len() as i64)];
    for values in values.chunks(KINDS_PER_WORD) {
        let kind =
            |&value| PrintKind::of(builder.ty(value)).expect("verified to be printable") as u64;
        let kinds = values.iter().map(kind).rfold(0, |later, kind| later << 2 | kind);
        words.push(builder.constant(Type::I64, kinds));
    }
    for &value in values {
        let bits = builder.reinterpret(value, builder.ty(value).as_int());
        words.push(builder.resize(bits, Type::I64, false));
    }
    let [printed, dropped, count] =
        [0, -1, words.len() as i64].map(|number| builder.int(Type::I32, number));
    let exit = builder.begin_block();
    let drop_if_beyond = |builder: &mut Builder, claimed: Value| {
        let has_room = builder.compare_imm(Compare::ULe, claimed, CAPACITY);
        builder.begin_if(has_room);
        builder.begin_else(&[]);
        builder.break_to(exit, &[dropped]);
        builder.end(&[]);
    };
    // Testing the count before adding to it keeps it from wrapping.
    let claimed = builder.relaxed_atomic(AtomicOp::Load, &[output]);
    drop_if_beyond(builder, claimed);
    let start = builder.relaxed_atomic(AtomicOp::Add, &[output, count]);
    drop_if_beyond(builder, start);
    let index = builder.resize(start, Type::I64, false);
    let bytes = builder.binary_imm(Binary::Mul, index, 8);
    let record = builder.offset(output, bytes);
    let store = |builder: &mut Builder, (index, word): (i64, Value)| {
        let place = builder.offset_imm(record, 8 * index);
        builder.store(place, word);
    };
    let end_of_list = builder.int(Type::I64, 0);
    let end = builder.binary(Binary::Add, start, count);
    store(builder, (1, end_of_list));
    drop_if_beyond(builder, end);
    for word in (1..).zip(words) {
        store(builder, word);
    }
    let is_piece = builder.ty(values[0]) == Type::I64;
    let result = if is_piece { builder.binary_imm(Binary::Add, start, 1) } else { printed };
    builder.end(&[result])
}
