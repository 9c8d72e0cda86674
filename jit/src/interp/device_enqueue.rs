//! Device-side enqueue in the interpreter. Children run one after another, once the root has ended.

use super::{InterpretedLaunch, Machine};
use crate::device_enqueue::ChildScheduler;
use crate::diagnostic::Diagnostic;
use crate::ir::enqueue::{operand, status};
use crate::ir::{KernelParamKind, QueueRequest, Space};

/// The most work-items in a group of a child.
const GROUP_ITEMS: u64 = 1024;

#[derive(Default)]
pub struct ChildQueue {
    order: ChildScheduler<PendingChild>,
    /// The number of events created so far.
    events: u64,
    /// The scope of the running child.
    scope: u64,
}

struct PendingChild {
    index: usize,
    operands: Vec<u64>,
    scope: u64,
}

impl Machine<'_> {
    pub(super) fn enqueue(
        &mut self,
        child: u32,
        operands: &[u64],
        list_space: Space,
    ) -> Result<u64, String> {
        let count = operands[operand::WAIT_COUNT];
        let list = operands[operand::WAIT_LIST];
        let items = operands[operand::GROUP..][..3]
            .iter()
            .fold(1, |items, &size| size.saturating_mul(items));
        if operands[operand::GROUP] != 0 && !(1..=GROUP_ITEMS).contains(&items) {
            return Ok(u64::from(status::INVALID_RANGE as u32));
        }
        let bytes = if count == 0 || list == 0 {
            &[][..]
        } else {
            self.memory.access(list, list_space, 8 * count, 8)?
        };
        let waits: Vec<_> = bytes.chunks(8).map(super::memory::from_bytes).collect();
        if (count == 0) != (list == 0) || waits.contains(&0) {
            return Ok(u64::from(status::INVALID_WAIT_LIST as u32));
        }
        let make = |scope| PendingChild { index: child as usize, operands: operands.into(), scope };
        self.queue.order.add(operands[operand::EVENT], self.queue.scope, &waits, make);
        Ok(0)
    }

    pub(super) fn request(
        &mut self,
        request: QueueRequest,
        operands: &[u64],
    ) -> Result<u64, String> {
        match request {
            QueueRequest::GroupItems => return Ok(GROUP_ITEMS),
            QueueRequest::NewEvent => self.queue.events += 1,
            QueueRequest::SetStatus => {
                self.queue.order.set_status(operands[0], (operands[1] as i32).min(0))
            }
            // The interpreter measures no time.
            QueueRequest::Profile => self.memory.access(operands[1], Space::Global, 16, 8)?.fill(0),
            QueueRequest::Memory | QueueRequest::Record | QueueRequest::Scope => {
                return Err("lowered code cannot be interpreted".into());
            }
        }
        Ok(self.queue.events)
    }

    pub(super) fn run_children(&mut self) -> Result<(), Diagnostic> {
        loop {
            let ready = std::mem::take(self.queue.order.ready());
            if ready.is_empty() {
                break;
            }
            for child in &ready {
                self.run_child(child)?;
            }
        }
        self.queue.order.outcome().map_err(|stuck| Diagnostic::error(stuck.to_string()))
    }

    fn run_child(
        &mut self,
        PendingChild { index, operands, scope }: &PendingChild,
    ) -> Result<(), Diagnostic> {
        let kernel = &self.module.children[*index];
        let three = |first: usize| [0, 1, 2].map(|d| operands[first + d]);
        let offset = three(operand::OFFSET);
        let global = three(operand::SIZE);
        let local = three(operand::GROUP).map(|size| size.max(1));
        self.launch = InterpretedLaunch {
            dimensions: operands[operand::DIMENSIONS] as u8,
            offset,
            global,
            local,
            ..self.launch
        };
        let pass = |(param, &operand): (&crate::ir::KernelParam, &u64)| match param.kind {
            KernelParamKind::Local(_) => {
                self.memory.allocate(Space::Local, operand).map_err(Diagnostic::error)
            }
            _ => Ok(operand),
        };
        let params = kernel.signature.params.iter().zip(&operands[operand::ARGUMENTS..]).map(pass);
        let params = params.collect::<Result<Vec<_>, _>>()?;
        self.queue.scope = *scope;
        self.run_groups(kernel, &params)?;
        self.queue.order.end(*scope);
        Ok(())
    }
}
