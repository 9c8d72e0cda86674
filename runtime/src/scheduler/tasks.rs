//! A FIFO of tasks. Every command passes through several of these, so each thread reuses their
//! memory.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::task::CommandTask;

type TaskDeque = VecDeque<Box<CommandTask>>;

const MAX_SPARE_DEQUES: usize = 4;

thread_local! {
    /// Empty deques that still have their capacity.
    static SPARE_DEQUES: RefCell<Vec<TaskDeque>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub(super) struct TaskList(TaskDeque);

impl TaskList {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push_back(&mut self, task: Box<CommandTask>) {
        if self.0.capacity() == 0 {
            let spare = SPARE_DEQUES.try_with(|scratch| scratch.borrow_mut().pop());
            self.0 = spare.ok().flatten().unwrap_or_default();
        }
        self.0.push_back(task);
    }

    pub fn pop_front(&mut self) -> Option<Box<CommandTask>> {
        self.0.pop_front()
    }

    /// Moves all tasks of `other` to the end of this list.
    pub fn append(&mut self, other: &mut Self) {
        for task in other.0.drain(..) {
            self.push_back(task);
        }
    }

    /// Sorts the tasks into the order in which they joined their streams.
    pub fn sort(&mut self) {
        self.0.make_contiguous().sort_unstable_by_key(|task| task.order);
    }
}

impl Drop for TaskList {
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            self.0.clear();
            // This fails only on a thread that is ending, which needs no spares.
            _ = SPARE_DEQUES.try_with(|scratch| {
                let mut scratch = scratch.borrow_mut();
                if scratch.len() < MAX_SPARE_DEQUES {
                    scratch.push(std::mem::take(&mut self.0));
                }
            });
        }
    }
}
