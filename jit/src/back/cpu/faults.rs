//! Recognises the code that reports a fault, which hardly ever runs.

use petrary_target::layout::{FieldSource, Layout, MemoryRole};

use crate::analysis::definitions::Definitions;
use crate::ir::{AtomicOp, Function, Inst, Op, Region, Value};

/// The offset of the fault record's address in a kernel's argument block, if it has one.
#[derive(Clone, Copy, Default)]
pub struct FaultRecord(Option<u32>);

impl FaultRecord {
    pub fn of(layout: &Layout) -> Self {
        let source = FieldSource::Address(MemoryRole::Faults);
        Self(layout.fields.iter().find(|field| field.source == source).map(|field| field.offset))
    }

    /// Returns whether a region of the kernel's own function is one that runs when a check fails.
    pub fn is_written_by(
        self,
        function: &Function,
        definitions: &Definitions,
        region: &Region,
    ) -> bool {
        let Some(offset) = self.0 else { return false };
        let is_record = |&pointer: &Value| {
            let (base, _) = definitions.base_and_offset(function, pointer);
            definitions.get(base).is_some_and(|definition| definition.op == Op::Argument(offset))
        };
        let is_report = |inst: &Inst| match inst.op {
            Op::Atomic { op, .. } => op != AtomicOp::Load && is_record(&inst.args[0]),
            _ => false,
        };
        region.insts.iter().any(is_report)
    }
}
