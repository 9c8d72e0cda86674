//! Ends callbacks and the work that is in flight when the program exits. The runtime then waits for
//! its own threads.

use crate::{callbacks, device, event};

fn drain() {
    callbacks::stop();
    event::cancel_user_events();
    for opened in device::opened() {
        // The threads of `cpu` use nothing that is taken apart, and can simply stop.
        if opened.queue.device().id() != "cpu" {
            _ = opened.queue.finish();
        }
    }
}

/// For each thread that starts work or sets a callback.
pub fn prepare() {
    petrary::exit::set_first_step(drain);
    petrary::exit::prepare();
}
