//! Lowerings: IR-to-IR passes that remove what back ends do not take. `compile.rs` says when each
//! runs, and [`crate::back`] lists what they leave.

pub(crate) mod arguments;
mod copies;
pub(crate) mod device_enqueue;
mod generic;
pub(crate) mod inputs;
pub(crate) mod launch;
pub(crate) mod legalize;
pub(crate) mod limits;
pub(crate) mod predicate;
mod private_atomics;
mod records;
pub(crate) mod sub_groups;
pub(crate) mod svm;
mod unaligned;
pub(crate) mod uses;
pub(crate) mod workarounds;

use crate::ir::Module;
use crate::observe::{function_pass, module_pass};
use crate::passes::debug_verify;

/// Leaves only aligned loads, stores and atomics, each in one address space. Unlike the later
/// lowerings, its result can still be interpreted.
pub fn memory(module: &mut Module) {
    function_pass("copies", module, copies::run);
    function_pass("unaligned", module, unaligned::run);
    module_pass("generic", module, generic::run);
    function_pass("private_atomics", module, private_atomics::run);
    debug_verify(module, "lowering memory");
}
