//! Reads the record in which a kernel reports a fault.

use petrary_jit::ir::FaultKind;
use petrary_jit::layout::FAULT_RECORD_BYTES;

use crate::error::Error;
use crate::program::Outline;

pub fn decode(record: &[u8; FAULT_RECORD_BYTES], outline: &Outline) -> Option<Error> {
    let [head, first, second] = [0, 1, 2].map(|word| u64::from_le_bytes(record.as_chunks().0[word]));
    let site = (head as u32).checked_sub(1)?;
    let message = match FaultKind::ALL.get((head >> 32) as usize) {
        Some(FaultKind::IndexOutOfRange) => {
            format!("index out of range: the length is {second} and the index is {first}")
        }
        Some(FaultKind::DivisionByZero) => "division by zero".into(),
        Some(FaultKind::DivisionOverflow) => "division of the lowest value by -1".into(),
        Some(FaultKind::ZeroStep) => "`step_by`, `chunks` or `windows` with a size of zero".into(),
        Some(FaultKind::RangeTooLong) => format!("a range ends at {first}, and the length is {second}"),
        Some(FaultKind::RangeReversed) => format!("a range starts at {first}, and ends at {second}"),
        Some(FaultKind::LengthsDiffer) => format!("a slice of length {second} is copied to one of length {first}"),
        Some(FaultKind::OutOfDomain) => "an integer's logarithm or root of a number that has none".into(),
        Some(FaultKind::NoValue) => "`unwrap` of `None`".into(),
        Some(FaultKind::Panic) => "device code panicked, or an assertion failed".into(),
        Some(FaultKind::CrossedBounds) => "`clamp` with a minimum above its maximum, or with NaN for either".into(),
        Some(FaultKind::NotEnqueued) if first as i64 == petrary_jit::family::status::QUEUE_FULL => {
            "the queue of children is full; `Queue::with_room_for_children` sets its size".into()
        }
        Some(FaultKind::NotEnqueued) => "the child's groups do not suit its range or the device".into(),
        None => "the kernel overwrote its fault record".into(),
    };
    let location = outline.sites.iter().find(|known| known.0 == site).map(|known| &known.1);
    let (file, line, column) = location.map_or(("<unknown>", 0, 0), |at| (at.file.as_str(), at.line, at.column));
    Some(Error::Fault { message, file: file.into(), line, column })
}
