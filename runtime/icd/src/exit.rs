//! Ends callbacks and the work that is in flight when the program exits. The runtime then waits for
//! its own threads.

use crate::memory::in_place;
use crate::{callbacks, device, event};

fn drain() {
    callbacks::stop();
    event::cancel_user_events();
    for opened in device::opened() {
        // The threads of `cpu` can simply be stopped, unless they use the program's memory, which
        // exit handlers may free.
        if opened.queue.device().id() != "cpu" || in_place::is_in_use() {
            _ = opened.queue.finish();
        }
    }
}

/// Arranges for the exit to end our work. Each thread that starts work or sets a callback calls
/// this.
pub fn prepare() {
    petrary::exit::set_first_step(drain);
    petrary::exit::prepare();
}
