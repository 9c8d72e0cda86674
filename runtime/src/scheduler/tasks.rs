//! A queue of tasks, whose memory each thread keeps for its next, since every command passes
//! through several.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::task::Task;

type Room = VecDeque<Box<Task>>;

const MOST_ROOMS: usize = 4;

thread_local! {
    /// All are empty.
    static ROOMS: RefCell<Vec<Room>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub(super) struct Tasks(Room);

impl Tasks {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push_back(&mut self, task: Box<Task>) {
        if self.0.capacity() == 0 {
            self.0 =
                ROOMS.try_with(|rooms| rooms.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        }
        self.0.push_back(task);
    }

    pub fn pop_front(&mut self) -> Option<Box<Task>> {
        self.0.pop_front()
    }

    /// Takes all of another's.
    pub fn append(&mut self, other: &mut Self) {
        other.0.drain(..).for_each(|task| self.push_back(task));
    }

    /// Into the order in which they joined their streams.
    pub fn sort(&mut self) {
        self.0.make_contiguous().sort_unstable_by_key(|task| task.order);
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            self.0.clear();
            // A thread that is ending has no more use for it.
            _ = ROOMS.try_with(|rooms| {
                let mut rooms = rooms.borrow_mut();
                if rooms.len() < MOST_ROOMS {
                    rooms.push(std::mem::take(&mut self.0));
                }
            });
        }
    }
}
