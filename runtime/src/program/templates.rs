//! Makes the instances of CUDA C's kernel templates, when a program is asked for one by name.
//!
//! An instance is a compilation unit of its own: the program's source, with an option that names
//! it. So the cache, recordings and bundles need to know nothing of templates.

use std::sync::Arc;

use petrary_jit::front::c::normalise_kernel_name;
use rustc_hash::{FxHashMap, FxHashSet};

use super::data::DeviceData;
use super::loaded::ProgramInstance;
use super::unit::CompilationUnit;
use crate::error::{Error, Result};
use crate::scheduler::Engine;

/// The instances that a program has made so far.
#[derive(Default)]
pub(super) struct TemplateInstances {
    by_name: FxHashMap<String, Arc<ProgramInstance>>,
    /// The program's data, with that of the instances.
    data: Option<DeviceData>,
    /// The instances' [own variables](super::outline::Outline::own_variables).
    own_variables: FxHashSet<(String, u32, u32)>,
}

impl ProgramInstance {
    /// Returns the program or the template's instance that has the kernel with this name, and the
    /// kernel's index there.
    pub fn find_kernel(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        name: &str,
    ) -> Result<(Arc<Self>, usize)> {
        let Some(source) = self.unit.source_of_instance(name) else {
            return Ok((self.clone(), self.unit.kernel_index(name)?));
        };
        let name = normalise_kernel_name(name);
        if let Some(known) = self.templates.lock().by_name.get(&name) {
            return Ok((known.clone(), 0));
        }
        // Other threads may make other instances meanwhile.
        let unit = CompilationUnit::of_source(&source, &self.unit.target)?;
        unit.kernel_index(&name)?;
        let mut templates = self.templates.lock();
        if let Some(known) = templates.by_name.get(&name) {
            return Ok((known.clone(), 0));
        }
        let instance = self.add_instance(engine, &mut templates, &name, unit)?;
        templates.by_name.insert(name, instance.clone());
        Ok((instance, 0))
    }

    fn add_instance(
        &self,
        engine: &Arc<Engine>,
        templates: &mut TemplateInstances,
        name: &str,
        unit: CompilationUnit,
    ) -> Result<Arc<Self>> {
        let program = &*self.unit.outline;
        let outline = unit.outline.clone();
        if (&outline.exported, outline.common_bytes) != (&program.exported, program.common_bytes) {
            return Err(Error::invalid(format!(
                "`{name}` adds `__device__` or `__constant__` variables to the program; instantiate \
                 it explicitly in the source, or with the option `-instantiate=NAME`"
            )));
        }
        let is_taken = |variable: &&(String, u32, u32)| {
            templates.own_variables.contains(*variable) || program.own_variables.contains(variable)
        };
        if let Some((variable, line, _)) = outline.own_variables.iter().find(is_taken) {
            return Err(Error::invalid(format!(
                "`{name}` and another kernel both use the `static` variable `{variable}` of line \
                 {line}, and would each get a copy; make it a `__device__` variable outside any \
                 function, or instantiate the template explicitly in the source"
            )));
        }
        let instance = if program.common_bytes == 0 {
            Self::new(unit)
        } else {
            let in_use = templates.data.clone().map_or_else(|| self.data(engine), Ok)?;
            let (data, moved) = in_use.append(program, &outline)?;
            templates.data = Some(data.clone());
            Self::with_data(unit, Some(data), Some(moved))
        };
        templates.own_variables.extend(outline.own_variables.iter().cloned());
        Ok(instance)
    }
}
