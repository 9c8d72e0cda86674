//! Buffers that lie in the program's own memory, under `CL_MEM_USE_HOST_PTR` on `cpu`.
//!
//! The program may free that memory once it has released the buffer, or once the buffer's
//! destructor callback has run. So the buffer lists its commands, and the release or the callback
//! waits for them.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Weak};

use petrary::fork;
use petrary::sync::Mutex;
use petrary::{Buffer, Event};

use super::ClMemory;
use crate::c::{self, ClId, ClObject, HostPointer};
use crate::context::ClContext;
use crate::queue::ClQueue;
use crate::{Result, callbacks, event};

/// The alignment that [`petrary::Device::share_host`] needs.
const IN_PLACE_ALIGN: usize = 8;

/// The memory that buffers use in place: the end of each region, by its start. Forks are blocked
/// while this is locked, so that a child can go on with its parent's list.
static REGIONS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// One buffer's claim to a region of the program's memory.
pub struct InPlaceRegion {
    start: usize,
    /// The commands on the buffer and its sub-buffers that may not be done.
    commands: Mutex<Vec<(Event, Weak<ClQueue>)>>,
}

impl InPlaceRegion {
    /// Returns a buffer that lies in the program's memory, or `None` if it must be a copy.
    ///
    /// # Safety
    /// The pointer leads to `size` bytes, which the program gives up as `CL_MEM_USE_HOST_PTR` says.
    pub unsafe fn share(
        context: &ClContext,
        host: HostPointer,
        size: usize,
    ) -> petrary::Result<Option<(Self, Buffer<u8>)>> {
        let Some(device) = context.lone_cpu() else { return Ok(None) };
        if !host.0.addr().is_multiple_of(IN_PLACE_ALIGN) {
            return Ok(None);
        }
        let Some(region) = Self::claim(host.0.addr(), size) else { return Ok(None) };
        // SAFETY: the caller vouches for the memory, and no other buffer has a claim to it.
        let bytes = unsafe { device.share_host(ptr::slice_from_raw_parts_mut(host.0, size)) }?;
        Ok(Some((region, bytes)))
    }

    /// Claims a region, unless another buffer has any of it. The compiler takes two buffers to be
    /// apart.
    fn claim(start: usize, size: usize) -> Option<Self> {
        let end = start.checked_add(size)?;
        let _no_fork = fork::block_forks();
        let mut regions = REGIONS.lock();
        if regions.range(..end).next_back().is_some_and(|(_, &other_end)| other_end > start) {
            return None;
        }
        regions.insert(start, end);
        Some(Self { start, commands: Mutex::default() })
    }

    /// Lists a command. Those that are done are removed whenever the list would have to grow.
    fn add_command(&self, event: &Event, queue: &Arc<ClQueue>) {
        let mut commands = self.commands.lock();
        if commands.len() == commands.capacity() {
            commands.retain(|(event, _)| !event.is_done());
            let kept = commands.len();
            commands.reserve(kept);
        }
        commands.push((event.clone(), Arc::downgrade(queue)));
    }
}

impl Drop for InPlaceRegion {
    fn drop(&mut self) {
        let _no_fork = fork::block_forks();
        REGIONS.lock().remove(&self.start);
    }
}

impl ClMemory {
    pub fn is_in_place(&self) -> bool {
        self.root().0.in_place.is_some()
    }

    /// Records that a command uses this buffer.
    pub fn add_command(&self, event: &Event, queue: &Arc<ClQueue>) {
        if let Some(region) = &self.root().0.in_place {
            region.add_command(event, queue);
        }
    }
}

/// Whether any buffer lies in the program's memory.
pub fn is_in_use() -> bool {
    let _no_fork = fork::block_forks();
    !REGIONS.lock().is_empty()
}

/// `clReleaseMemObject`
pub fn release(id: ClId<ClMemory>) -> Result {
    let memory = id.get()?;
    c::release(id)?;
    let (root, _) = memory.root();
    let Some(region) = &root.in_place else { return Ok(()) };
    // A program with a destructor callback keeps the memory until that runs.
    let must_wait = root.references() == 0 && root.destructors.is_empty();
    let mut family = std::iter::successors(Some(&memory), |part| part.parent());
    let has_callbacks = family.any(|member| !member.destructors.is_empty());
    if memory.references() > 0 || !(must_wait || has_callbacks) {
        return Ok(());
    }
    let commands = region.commands.lock().clone();
    if must_wait {
        wait_for_commands(&memory.context, &commands);
    }
    for (event, queue) in commands {
        match queue.upgrade() {
            Some(queue) => memory.clone().keep_until(&queue, &event),
            None if event.is_done() => {}
            None => {
                let kept = memory.clone();
                callbacks::call_when_done(&event, || drop(kept));
            }
        }
    }
    Ok(())
}

/// Waits for the commands, except those behind a user event, which this very thread may set later.
fn wait_for_commands(context: &ClContext, commands: &[(Event, Weak<ClQueue>)]) {
    // Without open user events, the only signals are our own, and those are sure to be given.
    let has_user_events = event::has_open_user_events(context);
    for (event, _) in commands {
        if has_user_events {
            event.wait_unless_signalled();
        } else {
            // The program learns of a failure through the command's event or its queue.
            _ = event.wait();
        }
    }
}
