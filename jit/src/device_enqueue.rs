//! Schedules the children of device-side enqueue, for the runtime and the interpreter: each is held
//! back until the events that it waits for have completed.

use std::collections::VecDeque;
use std::fmt;

use rustc_hash::FxHashMap;

use crate::ir::enqueue::stream;

/// Orders children by their events. Events are numbers, and 0 means none. A child's *scope* is its
/// own event, or else its parent's scope. That event cannot complete before the child has.
pub struct ChildScheduler<T> {
    events: FxHashMap<u64, EventState>,
    /// The children that wait for events, by ticket.
    waiting: FxHashMap<u64, WaitingChild<T>>,
    /// The event of the last child in each stream, by the parent's scope and the stream.
    streams: FxHashMap<(u64, u64), u64>,
    /// The tickets of the children in each scope's tail stream. One of them counts as open in that
    /// scope only once it is ready.
    tails: FxHashMap<u64, VecDeque<u64>>,
    /// The number of events that are open and belong to no scope.
    open_in_root: u64,
    /// The number of tickets given out so far.
    tickets: u64,
    ready: Vec<T>,
    completed: Vec<u64>,
    /// The error status that first cancelled a child.
    cancelled: Option<i32>,
}

#[derive(Default)]
struct EventState {
    /// Once the event has completed: 0 for success, or a negative error.
    status: Option<i32>,
    /// The number of children and events in this event's scope that have not completed.
    open: u64,
    /// The scope that this event belongs to.
    scope: u64,
    /// The tickets of the children that wait for this event.
    waiters: Vec<u64>,
}

struct WaitingChild<T> {
    child: T,
    scope: u64,
    event: u64,
    events_left: usize,
}

/// Why some children never ran.
#[derive(Debug, PartialEq, Eq)]
pub enum ChildrenNotRun {
    Cancelled(i32),
    Waiting(usize),
}

impl<T> Default for ChildScheduler<T> {
    fn default() -> Self {
        Self {
            events: FxHashMap::default(),
            waiting: FxHashMap::default(),
            streams: FxHashMap::default(),
            tails: FxHashMap::default(),
            open_in_root: 0,
            tickets: 0,
            ready: Vec::new(),
            completed: Vec::new(),
            cancelled: None,
        }
    }
}

impl<T> ChildScheduler<T> {
    /// Adds a child with its own `event`, which starts once all of `waits` have completed. `make`
    /// builds the child from its scope.
    #[inline]
    pub fn add(
        &mut self,
        event: u64,
        parents_scope: u64,
        waits: &[u64],
        make: impl FnOnce(u64) -> T,
    ) {
        if event != 0 {
            let own = self.events.entry(event).or_default();
            own.open = 1;
            own.scope = parents_scope;
        }
        let scope = if event == 0 { parents_scope } else { event };
        if waits == [stream::TAIL] {
            self.tickets += 1;
            let child = WaitingChild { child: make(scope), scope, event, events_left: 0 };
            self.waiting.insert(self.tickets, child);
            self.tails.entry(parents_scope).or_default().push_back(self.tickets);
            return;
        }
        if parents_scope != 0 {
            self.events.entry(parents_scope).or_default().open += 1;
        } else if event != 0 {
            self.open_in_root += 1;
        }
        let previous;
        let waits = match *waits {
            [stream] if stream & stream::MARK != 0 => {
                previous = self.streams.insert((parents_scope, stream), event);
                previous.as_slice()
            }
            _ => waits,
        };
        if waits.is_empty() {
            self.ready.push(make(scope));
        } else {
            self.hold(
                WaitingChild { child: make(scope), scope, event, events_left: waits.len() },
                waits,
            );
        }
    }

    fn hold(&mut self, child: WaitingChild<T>, waits: &[u64]) {
        self.tickets += 1;
        self.waiting.insert(self.tickets, child);
        for &awaited in waits {
            let event = self.events.entry(awaited).or_default();
            event.waiters.push(self.tickets);
            if event.status.is_some() {
                self.notify_waiters(awaited);
            }
        }
    }

    /// Makes the next child of a scope's tail stream ready, and returns whether there was one.
    fn release_tail(&mut self, scope: u64) -> bool {
        let ticket = self.tails.get_mut(&scope).and_then(VecDeque::pop_front);
        let Some(tail) = ticket.and_then(|ticket| self.waiting.remove(&ticket)) else {
            return false;
        };
        match scope {
            0 => self.open_in_root += 1,
            _ => self.events.entry(scope).or_default().open += 1,
        }
        self.ready.push(tail.child);
        true
    }

    /// Returns the children that may start, in the order in which they became ready. The root must
    /// have ended, or have no children yet.
    pub fn ready(&mut self) -> &mut Vec<T> {
        if self.open_in_root == 0 {
            self.release_tail(0);
        }
        &mut self.ready
    }

    /// Returns the events that have completed since the last call.
    pub fn take_completed(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.completed)
    }

    /// Returns the children that still wait for events.
    pub fn waiting(&mut self) -> impl Iterator<Item = &mut T> {
        self.waiting.values_mut().map(|waiting| &mut waiting.child)
    }

    /// Records that a child with this scope has ended. Its own children must have been added.
    #[inline]
    pub fn end(&mut self, scope: u64) {
        if scope != 0 {
            for event in self.close(scope) {
                self.notify_waiters(event);
            }
        }
    }

    /// Completes a user event, if the status is 0 or an error.
    pub fn set_status(&mut self, event: u64, status: i32) {
        if status <= 0 {
            self.complete(event, status);
            self.notify_waiters(event);
        }
    }

    /// Returns whether all children have run. Call it when none is ready or running.
    pub fn outcome(&self) -> Result<(), ChildrenNotRun> {
        match (self.cancelled, self.waiting.len()) {
            (Some(status), _) => Err(ChildrenNotRun::Cancelled(status)),
            (None, 0) => Ok(()),
            (None, count) => Err(ChildrenNotRun::Waiting(count)),
        }
    }

    fn complete(&mut self, event: u64, status: i32) {
        self.events.entry(event).or_default().status.get_or_insert(status);
        self.completed.push(event);
    }

    /// Counts one member of a scope as done, and returns the events that complete as a result.
    fn close(&mut self, mut scope: u64) -> Vec<u64> {
        let mut completed = Vec::new();
        while let Some(event) = self.events.get_mut(&scope).filter(|event| event.open > 0) {
            event.open -= 1;
            let outer = event.scope;
            if event.open > 0 || self.release_tail(scope) {
                break;
            }
            completed.push(scope);
            scope = outer;
            if scope == 0 {
                self.open_in_root = self.open_in_root.saturating_sub(1);
            }
        }
        for &event in completed.iter() {
            self.complete(event, 0);
        }
        completed
    }

    /// Releases or cancels the children that wait for a completed event.
    fn notify_waiters(&mut self, event: u64) {
        let mut work = vec![event];
        while let Some(event) = work.pop().and_then(|event| self.events.get_mut(&event)) {
            let status = event.status.unwrap_or(0);
            for ticket in std::mem::take(&mut event.waiters) {
                let Some(waiting) = self.waiting.get_mut(&ticket) else { continue };
                waiting.events_left -= 1;
                if status == 0 && waiting.events_left > 0 {
                    continue;
                }
                let Some(WaitingChild { child, scope, event, .. }) = self.waiting.remove(&ticket)
                else {
                    continue;
                };
                if status == 0 {
                    self.ready.push(child);
                    continue;
                }
                self.cancelled.get_or_insert(status);
                if event != 0 {
                    self.complete(event, status);
                }
                work.extend(self.close(scope));
            }
        }
    }
}

impl fmt::Display for ChildrenNotRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled(status) => {
                write!(f, "a child was cancelled: it waited for an event that was set to {status}")
            }
            Self::Waiting(1) => f.write_str("a child waits for an event that nothing completes"),
            Self::Waiting(count) => {
                write!(f, "{count} children wait for events that nothing completes")
            }
        }
    }
}
