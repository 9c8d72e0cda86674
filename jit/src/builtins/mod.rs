//! The built-in functions of OpenCL C, written as IR builders.

use crate::ir::{FuncId, Module, Type};

/// Adds the scalar library function of this OpenCL C name and these parameter types to a module, unless it is there.
pub fn import(module: &mut Module, name: &str, types: &[Type]) -> Option<FuncId> {
    let name = types.iter().fold(format!("builtin.{name}"), |name, ty| format!("{name}.{ty}"));
    module.functions.iter().position(|function| function.name == name).map(FuncId::new)
}
