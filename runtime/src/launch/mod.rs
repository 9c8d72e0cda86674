//! Turns a kernel, a range and arguments into a command for the scheduler.
//!
//! # The way of a launch
//!
//! A launch starts with a kernel whose general code is compiled (`Device::load_kernel`, in
//! `kernel.rs`). `Queue::launch` (`queue.rs`) erases the types of its arguments. `Queue::enqueue`
//! gets them, and the kernel, from its block (`block/mod.rs`). Both then call [`start`], which
//! takes four steps:
//!
//! 1. **Check** (`plan.rs`). The arguments must match the parameters (`argument.rs`), and the range
//!    gets a group size (`groups.rs`) and is split into dispatches (`split.rs`). If
//!    `PETRARY_RECORD` is set, `record.rs` then adds the launch to the recording.
//! 2. **Choose the code** (`code.rs`). This decides which buffers share a binding (`bindings.rs`),
//!    picks a variant for a large launch (`variant.rs`) and on `cpu` its form (`forms.rs`), and loads the driver's kernel for each
//!    dispatch (`program/loaded.rs`). Shared virtual memory may need code of its own (`svm.rs`).
//!    No later step compiles or loads anything.
//! 3. **Bind** (`bind.rs`). This finds the memory behind each argument, and encodes the dispatches
//!    (`encoder.rs`).
//! 4. **Schedule** (`scheduler/mod.rs`). The command gets its dependencies from its buffers
//!    (`scheduler/order.rs`), and waits for them as a task (`scheduler/task.rs`). It then joins a
//!    stream (`scheduler/engine.rs`), and `scheduler/streams.rs` calls the driver's `submit`.
//!
//! Everything else uses the same steps. A sequence checks and chooses once for each step, binds at
//! its first replay, and from then on only schedules. Child kernels take all four in each round
//! (`children.rs`, `merge.rs`). A warm-up stops after the second (`warm.rs`).
//!
//! A launch whose code is loaded takes a few microseconds, and must not allocate.

mod argument;
mod bind;
mod bindings;
mod children;
mod code;
mod encoder;
mod forms;
mod groups;
mod images;
mod merge;
mod plan;
pub(crate) mod record;
mod shadow;
mod split;
mod svm;
mod variant;
pub(crate) mod warm;

use std::sync::Arc;

pub use argument::{Argument, ErasedArgument, Local, Named, Untyped};
pub(crate) use argument::{
    ArgumentKind, ArgumentList, holds_elements, in_order, index_of, shared_memory,
};
use bind::BoundLaunch;
pub(crate) use code::{LaunchCode, LaunchUse};
pub(crate) use encoder::{DispatchEncoder, LaunchMemories};
pub(crate) use groups::{GroupChooser, with_declared_group};
pub(crate) use images::ImageDescription;
pub(crate) use plan::LaunchPlan;

use crate::error::Result;
use crate::program::{LoadedKernel, Loader};
use crate::range::Range;
use crate::scheduler::{CommandNode, CommandOrdering, Engine, RawBuffer, Scheduler};

/// The device and the queue settings that a launch runs with.
#[derive(Clone, Copy)]
pub(crate) struct LaunchContext<'a> {
    pub loader: &'a Arc<Loader>,
    pub ordering: &'a CommandOrdering,
    /// The size of the launch's queue of children.
    pub child_bytes: u64,
    /// The shared virtual memory that the kernel may reach, besides that of its arguments.
    pub indirect: &'a [RawBuffer],
}

impl<'a> LaunchContext<'a> {
    pub fn engine(self) -> &'a Arc<Engine> {
        &self.loader.engine
    }
}

/// A launch as the program asked for it.
#[derive(Clone, Copy)]
pub(crate) struct LaunchRequest<'a> {
    /// The kernel's general code.
    pub kernel: &'a Arc<LoadedKernel>,
    pub range: Range,
    pub arguments: &'a [ErasedArgument<'a>],
}

/// Starts a launch, and returns its command.
///
/// # Safety
/// The kernel, the scheduler and the context are of one device, and the kernel does what
/// `Queue::launch` demands.
pub(crate) unsafe fn start(
    scheduler: &Scheduler,
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
) -> Result<Arc<CommandNode>> {
    if request.arguments.iter().any(ErasedArgument::is_foreign) {
        // SAFETY: the caller upholds the same contract.
        return unsafe { start_with_imports(scheduler, context, request) };
    }

    // 1. Check.
    let mut plan = LaunchPlan::check(context.engine(), request)?;
    record::launch(context, request, &plan)?;
    // 2. Choose the code.
    let code = LaunchCode::choose(context, request, &mut plan, LaunchUse::Once)?;
    // 3. Bind.
    let BoundLaunch { accesses, work, label } = bind::bind(context, request, &plan, code)?;
    // 4. Schedule.
    // SAFETY: the sizes were checked, the accesses hold all the memory, and the caller guarantees
    // that the kernel stays within it.
    unsafe { scheduler.start(context.ordering, accesses, work, label) }
}

/// Imports the arguments that are another library's memory, and starts the launch in order with
/// that library's stream.
///
/// # Safety
/// As for [`start`].
#[cold]
unsafe fn start_with_imports(
    scheduler: &Scheduler,
    context: LaunchContext<'_>,
    request: LaunchRequest<'_>,
) -> Result<Arc<CommandNode>> {
    let engine = context.engine();
    let imported = request.arguments.iter().map(|argument| argument.imported(engine));
    let arguments = &imported.collect::<Result<Vec<_>>>()?;
    let peer = context.ordering.peer.or(engine.info.capabilities.default_peer_stream);
    let ordering = &CommandOrdering { peer, ..context.ordering.clone() };
    let context = LaunchContext { ordering, ..context };
    // SAFETY: the caller upholds the same contract.
    unsafe { start(scheduler, context, LaunchRequest { arguments, ..request }) }
}
