//! Decodes the fault record and the `printf` output of a kernel.

use std::sync::Arc;
use std::time::Duration;

use petrary_jit::checks::{CheckReport, CheckTable};
use petrary_jit::data::ProgramData;
use petrary_jit::ir::FaultKind;
use petrary_target::fault;

use super::outline::Outline;
use crate::error::Error;
use crate::scheduler::KernelDecoder;

/// The tables that give meaning to the numbers that one kernel reports.
pub struct ProgramDecoder {
    pub outline: Arc<Outline>,
    /// The program's data as it lies in memory, if that differs from the outline's.
    pub moved_data: Option<Arc<ProgramData>>,
    pub kernel: usize,
    pub check_table: Option<Box<CheckTable>>,
}

impl KernelDecoder for ProgramDecoder {
    fn time_limit(&self) -> Option<Duration> {
        let milliseconds = self.check_table.as_ref()?.checks.time_limit_ms?;
        Some(Duration::from_millis(milliseconds.into()))
    }

    fn format_output(&self, words: &[u64], data_address: u64) -> Vec<u8> {
        petrary_jit::print::decode(
            words,
            self.moved_data.as_deref().unwrap_or(&self.outline.data),
            data_address,
            crate::formatters::format,
        )
    }

    fn decode_fault(&self, record: &[u8; fault::RECORD_BYTES]) -> Option<Error> {
        let words: [u64; fault::RECORD_BYTES / 8] =
            std::array::from_fn(|word| u64::from_le_bytes(record.as_chunks().0[word]));
        let site = (words[0] as u32).checked_sub(1)?;
        let kind = FaultKind::ALL.get((words[0] >> 32) as usize);
        let Outline { sites, files, signatures, .. } = &*self.outline;
        let (message, location) = match (kind, &self.check_table) {
            (Some(&kind @ (FaultKind::Check | FaultKind::Race)), Some(check_table))
                if let Some(CheckReport { message, pos }) =
                    check_table.report(&signatures[self.kernel].name, files, kind, &words[1..]) =>
            {
                (message, files.get(pos.file as usize).map(|file| (file, pos.line, pos.column)))
            }
            _ => {
                let location = sites.iter().find(|known| known.0 == site).map(|known| &known.1);
                (
                    describe_block_fault(kind, words[1], words[2]),
                    location.map(|at| (&at.file, at.line, at.column)),
                )
            }
        };
        let (file, line, column) =
            location.map_or(("<unknown>", 0, 0), |(file, line, column)| (file, line, column));
        Some(Error::Fault { message, file: file.into(), line, column })
    }
}

/// Returns the message for a fault in a block, given the two values in its record.
fn describe_block_fault(kind: Option<&FaultKind>, first: u64, second: u64) -> String {
    match kind {
        Some(FaultKind::IndexOutOfRange) => {
            format!("index out of range: the length is {second} and the index is {first}")
        }
        Some(FaultKind::DivisionByZero) => "division by zero".into(),
        Some(FaultKind::DivisionOverflow) => {
            "division with overflow: the minimum value divided by -1".into()
        }
        Some(FaultKind::ZeroStep) => "`step_by`, `chunks` or `windows` with a size of zero".into(),
        Some(FaultKind::RangeTooLong) => {
            format!("a range ends at {first}, and the length is {second}")
        }
        Some(FaultKind::RangeReversed) => {
            format!("a range starts at {first}, and ends at {second}")
        }
        Some(FaultKind::LengthsDiffer) => {
            format!("a slice of length {second} is copied to one of length {first}")
        }
        Some(FaultKind::OutOfDomain) => {
            "integer logarithm or square root of an invalid argument".into()
        }
        Some(FaultKind::NoValue) => "`unwrap` of `None`".into(),
        Some(FaultKind::Panic) => "device code panicked, or an assertion failed".into(),
        Some(FaultKind::Assertion) => "an assertion failed".into(),
        Some(FaultKind::Trap) => "the kernel called `__trap`".into(),
        Some(FaultKind::CrossedBounds) => {
            "`clamp` with a minimum above its maximum, or with NaN for either".into()
        }
        Some(FaultKind::NotEnqueued)
            if first as i64 == petrary_jit::ir::enqueue::status::QUEUE_FULL =>
        {
            "the queue of children is full; `Queue::with_room_for_children` sets its size".into()
        }
        Some(FaultKind::NotEnqueued) => {
            "the child's groups are invalid for its range or the device".into()
        }
        Some(FaultKind::PacketSize) => {
            format!(
                "the kernel uses packets of {first} bytes, and its pipe has packets of {second}"
            )
        }
        Some(FaultKind::OutsideImage | FaultKind::ImageFormat)
        | Some(FaultKind::Check | FaultKind::Race)
        | None => "the kernel overwrote its fault record".into(),
    }
}
