//! Emits the code that appends children's records, and notes about events, to the queue.

use petrary_target::device_enqueue::{
    ChildRecordField, MAX_NOTES, MAX_WAITS, NOTE_BYTES, NOTES_START, PROFILE, QueueHeader,
    RECORDS_START, TIMES_BYTES, TIMES_START, UNIT,
};

use super::late_loads::RepeatableLoads;
use super::{CaptureLocation, ChildRecord, held_type};
use crate::ir::enqueue::{operand, status};
use crate::ir::{
    AtomicOp, Binary, Builder, Compare, Label, Op, QueueRequest, Space, Type, Value, Values,
};

fn memory(builder: &mut Builder) -> Value {
    builder.value(Op::Queue(QueueRequest::Memory), &[], Type::Ptr(Space::Global))
}

fn header(builder: &mut Builder, word: QueueHeader) -> Value {
    let memory = memory(builder);
    builder.offset_imm(memory, 4 * word as i64)
}

/// Adds to a counter in the queue's header, and returns its previous value.
fn count(builder: &mut Builder, word: QueueHeader, amount: Value) -> Value {
    let counter = header(builder, word);
    builder.relaxed_atomic(AtomicOp::Add, &[counter, amount])
}

/// Returns the address of element `index` in an array at `start` whose elements have `size` bytes.
pub fn element(builder: &mut Builder, start: Value, index: Value, size: u32) -> Value {
    let index = builder.resize(index, Type::I64, false);
    let bytes = builder.binary_imm(Binary::Mul, index, size.into());
    builder.offset(start, bytes)
}

fn store_at(builder: &mut Builder, start: Value, offset: u32, value: Value) {
    let place = builder.offset_imm(start, offset.into());
    builder.store(place, value);
}

fn fail_if(builder: &mut Builder, condition: Value, exit: Label, status: i64) {
    let status = builder.int(Type::I32, status);
    builder.begin_if(condition);
    builder.break_to(exit, &[status]);
    builder.end(&[]);
}

/// Emits an `enqueue`: validates its operands, claims a record and fills it. Returns the status.
pub fn child(
    builder: &mut Builder,
    child: u32,
    child_record: &ChildRecord,
    args: &[Value],
    loads: Option<&RepeatableLoads>,
) -> Values {
    let exit = builder.begin_block();
    let record = &child_record.record;
    let is_local = |held: &(&Value, &CaptureLocation)| matches!(held.1, CaptureLocation::LocalSize);
    let local_sizes: Values = args[operand::ARGUMENTS..]
        .iter()
        .zip(&child_record.params)
        .filter(is_local)
        .map(|(&size, _)| size)
        .collect();
    validate(builder, exit, child_record, args, &local_sizes);
    let waits = args[operand::WAIT_COUNT];
    let units = builder.binary_imm(Binary::Add, waits, record.units.into());
    let start = claim(builder, exit, units);

    let head = builder.binary_imm(Binary::Shl, waits, 16);
    let head = builder.binary_imm(Binary::Or, head, child.into());
    builder.store(start, head);
    let scope = builder.value(Op::Queue(QueueRequest::Scope), &[], Type::I64);
    let slots =
        [record.dimensions].into_iter().chain(record.offset).chain(record.size).chain(record.group);
    let numbers =
        slots.chain([record.event]).zip(args.iter().copied()).chain([(record.scope, scope)]);
    for (slot, value) in numbers.chain(record.local_bytes.iter().copied().zip(local_sizes)) {
        if let ChildRecordField::Stored(unit) = slot {
            store_at(builder, start, unit * UNIT, value);
        }
    }
    for (&capture, held) in args[operand::ARGUMENTS..].iter().zip(&child_record.params) {
        if let CaptureLocation::At(offset) = *held {
            let capture = loads.map_or(capture, |loads| loads.repeat(builder, capture));
            let ty = builder.ty(capture);
            let bits = if ty == held_type(ty) {
                capture
            } else {
                builder.reinterpret(capture, ty.as_int())
            };
            let capture = builder.resize(bits, held_type(ty), false);
            store_at(builder, start, offset, capture);
        }
    }
    if builder.function.as_constant(waits) != Some(0) {
        let list = builder.offset_imm(start, (record.units * UNIT).into());
        each_awaited(builder, args, |builder, index, event| {
            let place = element(builder, list, index, UNIT);
            builder.store(place, event);
        });
    }
    let success = builder.int(Type::I32, status::SUCCESS);
    builder.end(&[success])
}

/// Emits a loop that visits the index and the event of each entry in the wait list.
fn each_awaited(
    builder: &mut Builder,
    args: &[Value],
    mut visit: impl FnMut(&mut Builder, Value, Value),
) {
    let zero = builder.int(Type::I32, 0);
    let (label, index) = builder.begin_loop(&[zero]);
    let is_past = builder.compare(Compare::ULe, args[operand::WAIT_COUNT], index[0]);
    builder.begin_if(is_past);
    builder.break_to(label, &[]);
    builder.end(&[]);
    let place = element(builder, args[operand::WAIT_LIST], index[0], UNIT);
    let event = builder.load(place, Type::I64);
    visit(builder, index[0], event);
    let next = builder.binary_imm(Binary::Add, index[0], 1);
    builder.end_loop(&[next]);
}

/// Emits the tests that break to `exit` with an error status if an operand is invalid.
fn validate(
    builder: &mut Builder,
    exit: Label,
    child_record: &ChildRecord,
    args: &[Value],
    local_sizes: &[Value],
) {
    let sizes = &args[operand::SIZE..][..3];
    let group = &args[operand::GROUP..][..3];
    if builder.function.as_constant(group[0]) != Some(0) {
        let is_given = builder.compare_imm(Compare::Ne, group[0], 0);
        builder.begin_if(is_given);
        let mut items = builder.int(Type::I64, 1);
        for (&size, &extent) in sizes.iter().zip(group) {
            // With each extent bounded like this, the product of three cannot wrap.
            let bounded = builder.binary_imm(Binary::UMin, extent, 1 << 20);
            items = builder.binary(Binary::Mul, items, bounded);
            if !child_record.record.non_uniform_groups {
                let rest = builder.binary(Binary::URem, size, extent);
                let is_uneven = builder.compare_imm(Compare::Ne, rest, 0);
                fail_if(builder, is_uneven, exit, status::INVALID_RANGE);
            }
        }
        let last = builder.binary_imm(Binary::Sub, items, 1);
        let limit = group_items(builder);
        let is_unfit = builder.compare(Compare::ULe, limit, last);
        fail_if(builder, is_unfit, exit, status::INVALID_RANGE);
        builder.end(&[]);
    }
    for &size in local_sizes {
        let is_empty = builder.compare_imm(Compare::Eq, size, 0);
        fail_if(builder, is_empty, exit, status::INVALID_LOCAL_SIZE);
    }
    let waits = args[operand::WAIT_COUNT];
    let has_list = builder.compare_imm(Compare::Ne, args[operand::WAIT_LIST], 0);
    let has_count = builder.compare_imm(Compare::Ne, waits, 0);
    let disagree = builder.binary(Binary::Xor, has_list, has_count);
    let most = builder.constant(Type::I32, MAX_WAITS);
    let are_too_many = builder.compare(Compare::ULt, most, waits);
    let is_invalid = builder.binary(Binary::Or, disagree, are_too_many);
    fail_if(builder, is_invalid, exit, status::INVALID_WAIT_LIST);
    if builder.function.as_constant(waits) != Some(0) {
        each_awaited(builder, args, |builder, _, event| {
            let is_null = builder.compare_imm(Compare::Eq, event, 0);
            fail_if(builder, is_null, exit, status::INVALID_WAIT_LIST);
        });
    }
}

/// Claims room for this many units, and returns its address. Breaks to `exit` if the queue is full.
fn claim(builder: &mut Builder, exit: Label, units: Value) -> Value {
    let limit = header(builder, QueueHeader::Limit);
    let limit = builder.load(limit, Type::I32);
    let start = count(builder, QueueHeader::Claimed, units);
    let end = builder.binary(Binary::Add, start, units);
    let is_full = builder.compare(Compare::ULt, limit, end);
    builder.begin_if(is_full);
    // The count is pulled back to just beyond the limit, which keeps it from wrapping.
    let beyond = builder.binary_imm(Binary::Add, limit, 1);
    for (word, most) in [(QueueHeader::End, start), (QueueHeader::Claimed, beyond)] {
        let word = header(builder, word);
        builder.relaxed_atomic(AtomicOp::UMin, &[word, most]);
    }
    let full = builder.int(Type::I32, status::QUEUE_FULL);
    builder.break_to(exit, &[full]);
    builder.end(&[]);
    let memory = memory(builder);
    let records = builder.offset_imm(memory, RECORDS_START.into());
    element(builder, records, start, UNIT)
}

fn group_items(builder: &mut Builder) -> Value {
    let word = header(builder, QueueHeader::GroupItems);
    let items = builder.load(word, Type::I32);
    builder.resize(items, Type::I64, false)
}

/// Copies an event's profiling times at once, for the case that it has already completed.
fn copy_times(builder: &mut Builder, event: Value, to: Value) {
    let length = header(builder, QueueHeader::Times);
    let event = builder.resize(event, Type::I32, false);
    let length = builder.load(length, Type::I32);
    let is_listed = builder.compare(Compare::ULt, event, length);
    builder.begin_if(is_listed);
    let memory = memory(builder);
    let table = builder.offset_imm(memory, TIMES_START.into());
    let entry = element(builder, table, event, TIMES_BYTES);
    for offset in [0, 8] {
        let from = builder.offset_imm(entry, offset.into());
        let time = builder.load(from, Type::I64);
        store_at(builder, to, offset, time);
    }
    builder.end(&[]);
}

/// Emits a queue operation. Returns `None` for those that the kernel's prologue provides.
pub fn request(builder: &mut Builder, request: QueueRequest, args: &[Value]) -> Option<Values> {
    let one = builder.int(Type::I32, 1);
    let (status, pointer) = match request {
        QueueRequest::GroupItems => return Some(Values::from_slice(&[group_items(builder)])),
        QueueRequest::NewEvent => {
            let previous = count(builder, QueueHeader::Events, one);
            let previous = builder.resize(previous, Type::I64, false);
            return Some(Values::from_slice(&[builder.binary_imm(Binary::Add, previous, 1)]));
        }
        QueueRequest::SetStatus => (builder.binary_imm(Binary::SMin, args[1], 0), None),
        QueueRequest::Profile => {
            copy_times(builder, args[0], args[1]);
            (builder.int(Type::I32, PROFILE.into()), Some(args[1]))
        }
        QueueRequest::Memory | QueueRequest::Record | QueueRequest::Scope => return None,
    };
    let index = count(builder, QueueHeader::Notes, one);
    let most = builder.constant(Type::I32, MAX_NOTES.into());
    let has_room = builder.compare(Compare::ULt, index, most);
    builder.begin_if(has_room);
    let memory = memory(builder);
    let notes = builder.offset_imm(memory, NOTES_START.into());
    let note = element(builder, notes, index, NOTE_BYTES);
    let event = builder.resize(args[0], Type::I32, false);
    builder.store(note, event);
    store_at(builder, note, 4, status);
    if let Some(pointer) = pointer {
        store_at(builder, note, 8, pointer);
    }
    Some(builder.end(&[]))
}
