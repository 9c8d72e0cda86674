//! Step 1 of a launch: checks it, and plans its dispatches.

use petrary_target::layout::{DYNAMIC_LOCAL_ALIGN, Layout};
use smallvec::SmallVec;

use super::LaunchRequest;
use super::argument::{self, ErasedArgument};
use super::groups::{self, Grid, GroupChooser};
use super::split::{self, Dispatches};
use crate::error::{Error, Result};
use crate::program::LoadedKernel;
use crate::scheduler::Engine;

/// A launch that has been checked, and split into dispatches.
pub(crate) struct LaunchPlan {
    pub(super) grid: Grid,
    pub(super) local: LocalMemory,
    pub(super) dispatches: Dispatches,
}

/// The layout of the local memory that a launch's arguments ask for.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct LocalMemory {
    /// The range of each parameter, which is empty unless it is a `local` pointer.
    pub parts: SmallVec<[std::ops::Range<u64>; 4]>,
    /// The total size.
    pub bytes: u32,
}

impl LaunchPlan {
    /// Checks a launch's arguments and range against its kernel and the device.
    pub fn check(engine: &Engine, request: LaunchRequest<'_>) -> Result<Self> {
        let LaunchRequest { kernel, range, arguments } = request;
        argument::check(kernel, arguments)?;
        check_variables_as_arguments(engine, kernel, arguments)?;
        let grid =
            GroupChooser::of(engine, kernel).grid(groups::with_declared_group(kernel, range)?)?;
        let local_bytes = arguments.iter().map(ErasedArgument::local_bytes);
        let Some(plan) = Self::for_grid(engine, kernel, None, grid, local_bytes)? else {
            return Err(Error::invalid(format!(
                "the range {} is more than {} could ever get through",
                range.size, engine.id
            )));
        };
        if kernel.foreign().is_some() && (plan.dispatches.len() > 1 || plan.grid.offset != [0; 3]) {
            let name = &kernel.signature().name;
            let limits = engine.info.limits.groups;
            return Err(Error::invalid(format!(
                "kernel `{name}` is another compiler's, so its range must start at zero, and have \
                 at most {limits:?} groups"
            )));
        }
        Ok(plan)
    }

    /// Plans a grid of the kernel, or of one of its children. `local_bytes` gives the local memory
    /// for each parameter. Returns `None` if the grid needs too many dispatches.
    pub(super) fn for_grid(
        engine: &Engine,
        kernel: &LoadedKernel,
        child: Option<usize>,
        grid: Grid,
        local_bytes: impl Iterator<Item = u64>,
    ) -> Result<Option<Self>> {
        let layout = kernel.layout_of(child);
        let local = LocalMemory::lay_out(engine, &kernel.signature().name, layout, local_bytes)?;
        let dispatches = split::dispatches(&grid, engine.info.limits.groups, layout.guarded);
        Ok(dispatches.map(|dispatches| Self { grid, local, dispatches }))
    }
}

/// Refuses one of the program's variables as an argument, where the device would have to bind the
/// program's data twice.
fn check_variables_as_arguments(
    engine: &Engine,
    kernel: &LoadedKernel,
    arguments: &[ErasedArgument<'_>],
) -> Result<()> {
    if engine.info.target.has_svm() || !argument::aliases_variables(kernel, arguments) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "kernel `{}` gets one of its program's variables as an argument, and also uses the \
         program's variables or constants itself, which {} cannot do; copy the variable to a buffer",
        kernel.signature().name,
        engine.id
    )))
}

impl LocalMemory {
    /// Lays out the bytes that each parameter asks for, and checks the total against the limit.
    fn lay_out(
        engine: &Engine,
        name: &str,
        layout: &Layout,
        sizes: impl Iterator<Item = u64>,
    ) -> Result<Self> {
        if !layout.dynamic_local {
            let mut local = Self::default();
            if layout.checks.are_on() {
                // A bounds check needs the sizes, even if its access has been optimised away.
                local.parts.extend(sizes.map(|bytes| 0..bytes));
            }
            return Ok(local);
        }
        let mut parts = SmallVec::new();
        let align = u128::from(DYNAMIC_LOCAL_ALIGN);
        let mut end = 0u128;
        for bytes in sizes {
            let start = end.next_multiple_of(align) as u64;
            parts.push(start..start.saturating_add(bytes));
            if bytes > 0 {
                end = end.next_multiple_of(align) + u128::from(bytes).next_multiple_of(4);
            }
        }
        let need = u128::from(layout.local_bytes).next_multiple_of(align) + end;
        let limit = engine.info.target.local_bytes;
        if need > limit.into() {
            let id = &engine.id;
            return Err(Error::invalid(format!(
                "kernel `{name}` needs {need} bytes of local memory, and {id} has {limit}"
            )));
        }
        // CUDA's dynamic shared memory may be empty, and drivers take no empty array.
        Ok(Self { parts, bytes: end.max(4) as u32 })
    }
}
