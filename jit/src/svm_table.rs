//! Writes the code that reads a launch's [table](petrary_target::svm) of shared virtual memory.

use petrary_target::svm::{ROW_BYTES, ROW_COUNT, ROWS_START, param_entries};

use crate::ir::{Binary, Builder, CheckMemory, Compare, Op, Space, Type, Value};

/// The allocation that an address may lie in. All three values are i64s.
pub struct SvmRow {
    /// The address's distance from the allocation's start. It lies within if this is below `size`.
    pub offset: Value,
    pub size: Value,
    pub shift: Value,
}

fn table(b: &mut Builder) -> Value {
    b.value(Op::Record(CheckMemory::SvmTable), &[], Type::Ptr(Space::Constant))
}

fn entry(b: &mut Builder, start: Value, offset: u64) -> Value {
    let place = b.offset_imm(start, offset as i64);
    b.load(place, Type::I64)
}

/// Emits the distance of a parameter's argument from the start of its allocation.
pub fn param_offset(b: &mut Builder, param: u32) -> Value {
    let table = table(b);
    entry(b, table, param_entries(param))
}

/// Emits the shift of a parameter's allocation.
pub fn param_shift(b: &mut Builder, param: u32) -> Value {
    let table = table(b);
    entry(b, table, param_entries(param) + 8)
}

/// Emits a binary search for the last allocation that starts at or below an address. If there is
/// none, it gives the first.
pub fn search(b: &mut Builder, address: Value) -> SvmRow {
    let table = table(b);
    let first = entry(b, table, ROWS_START);
    let count = entry(b, table, ROW_COUNT);
    let (label, state) = b.begin_loop(&[first, count]);
    let [low, count] = [state[0], state[1]];
    let is_found = b.compare_imm(Compare::ULe, count, 1);
    b.begin_if(is_found);
    b.break_to(label, &[low]);
    b.end(&[]);
    let half = b.binary_imm(Binary::UShr, count, 1);
    let step = b.binary_imm(Binary::Mul, half, ROW_BYTES);
    let middle = b.binary(Binary::Add, low, step);
    let row = b.offset(table, middle);
    let start = entry(b, row, 0);
    let is_at_or_after = b.compare(Compare::ULe, start, address);
    let low = b.select(is_at_or_after, middle, low);
    let rest = b.binary(Binary::Sub, count, half);
    let found = b.end_loop(&[low, rest])[0];

    let row = b.offset(table, found);
    let [start, size, shift] = [0, 8, 16].map(|offset| entry(b, row, offset));
    SvmRow { offset: b.binary(Binary::Sub, address, start), size, shift }
}
