//! Works around a bug of PoCL in *columns*: work-groups of several work-items whose local size
//! is 1 in the first dimension. There it runs the first work-item twice on the way to a conditional
//! barrier.
//!
//! A column is therefore launched with its first dimension exchanged for a longer one, and runs a
//! second build of the kernel that exchanges them back. Other groups never need that build.

use std::sync::Arc;

use super::OpenClContext;
use super::kernel::{self, OpenClKernel};
use crate::sync::Mutex;
use crate::{KernelCode, Result};

/// The builds of one kernel for columns.
pub struct ColumnKernels {
    source: String,
    entry: String,
    /// The builds that exchange the first dimension for the second, and for the third.
    builds: Mutex<[Option<Arc<OpenClKernel>>; 2]>,
}

impl ColumnKernels {
    /// Returns `None` if the bug cannot affect this code.
    pub fn new(shared: &OpenClContext, code: &KernelCode<'_>) -> Option<Self> {
        if !shared.is_pocl {
            return None;
        }
        let source = str::from_utf8(code.bytes).ok()?;
        source.contains("barrier(").then(|| Self {
            source: source.to_owned(),
            entry: code.entry.to_owned(),
            builds: Mutex::new([None, None]),
        })
    }

    /// Returns the kernel for groups whose first dimension has been exchanged for `dimension`.
    pub fn get(&self, shared: &Arc<OpenClContext>, dimension: usize) -> Result<Arc<OpenClKernel>> {
        let mut builds = self.builds.lock();
        let build = &mut builds[dimension - 1];
        if let Some(kernel) = build {
            return Ok(kernel.clone());
        }
        let source = format!(
            "#define _any_group_size\n\
             #define _exchanged(d) ((d) == 0 ? {dimension} : (d) == {dimension} ? 0 : (d))\n\
             #define get_local_id(d) get_local_id(_exchanged(d))\n\
             #define get_local_size(d) get_local_size(_exchanged(d))\n\
             {}",
            self.source
        );
        let mut program = kernel::create_program(shared, &source)?;
        let kernel = kernel::build(shared, &mut program, shared.build_options, &self.entry)?;
        Ok(build.insert(Arc::new(kernel)).clone())
    }
}

/// Returns the first dimension with several work-items, if the group is a column.
pub fn long_dimension(group_size: [usize; 3]) -> Option<usize> {
    group_size.iter().position(|&size| size > 1).filter(|&dimension| dimension > 0)
}
