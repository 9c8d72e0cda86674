//! Built-in variables, such as `GlobalInvocationId`. A function that uses one gets a slot with its
//! value.

use ::spirv::{BuiltIn, Decoration, Op};

use super::FunctionTranslator;
use super::values::SpirvValue;
use crate::front::spirv::binary::{Flavour, Id, Instruction};
use crate::front::spirv::{Result, fail};
use crate::ir::Values;

/// The function of OpenCL C that gives a variable's value.
enum BuiltInQuery {
    ForEachDimension(&'static str),
    Whole(&'static str),
}

fn query(variable: BuiltIn, flavour: Flavour) -> Option<BuiltInQuery> {
    use BuiltInQuery::*;
    Some(match variable {
        BuiltIn::GlobalInvocationId => ForEachDimension("get_global_id"),
        BuiltIn::LocalInvocationId => ForEachDimension("get_local_id"),
        BuiltIn::WorkgroupId => ForEachDimension("get_group_id"),
        BuiltIn::GlobalSize => ForEachDimension("get_global_size"),
        BuiltIn::WorkgroupSize => ForEachDimension("get_local_size"),
        BuiltIn::EnqueuedWorkgroupSize => ForEachDimension("get_enqueued_local_size"),
        BuiltIn::NumWorkgroups => ForEachDimension("get_num_groups"),
        BuiltIn::GlobalOffset => ForEachDimension("get_global_offset"),
        BuiltIn::WorkDim => Whole("get_work_dim"),
        BuiltIn::LocalInvocationIndex => Whole("get_local_linear_id"),
        BuiltIn::GlobalLinearId => Whole("get_global_linear_id"),
        // Only in OpenCL does a partial sub-group have a smaller size.
        BuiltIn::SubgroupSize if flavour == Flavour::Kernel => Whole("get_sub_group_size"),
        BuiltIn::SubgroupSize | BuiltIn::SubgroupMaxSize => Whole("get_max_sub_group_size"),
        BuiltIn::NumSubgroups => Whole("get_num_sub_groups"),
        BuiltIn::NumEnqueuedSubgroups => Whole("get_enqueued_num_sub_groups"),
        BuiltIn::SubgroupId => Whole("get_sub_group_id"),
        BuiltIn::SubgroupLocalInvocationId => Whole("get_sub_group_local_id"),
        BuiltIn::SubgroupEqMask => Whole("get_sub_group_eq_mask"),
        BuiltIn::SubgroupGeMask => Whole("get_sub_group_ge_mask"),
        BuiltIn::SubgroupGtMask => Whole("get_sub_group_gt_mask"),
        BuiltIn::SubgroupLeMask => Whole("get_sub_group_le_mask"),
        BuiltIn::SubgroupLtMask => Whole("get_sub_group_lt_mask"),
        _ => return None,
    })
}

impl<'a> FunctionTranslator<'_, 'a> {
    /// Returns the variable that an id stands for and its kind, if it is a built-in one.
    fn built_in(&self, id: Id) -> Option<(Instruction<'a>, BuiltIn)> {
        let index = self.shared.index;
        let kind = BuiltIn::from_u32(index.literal((id, None), Decoration::BuiltIn)?)?;
        let variable = index.definition(id).ok()?;
        (variable.op == Op::Variable).then_some((variable, kind))
    }

    /// Defines the built-in variables that any operand may name. Those that are not used after
    /// all are dead code.
    pub(super) fn define_built_ins(&mut self, instructions: &[Instruction<'a>]) -> Result<()> {
        let index = self.shared.index;
        for id in instructions.iter().flat_map(|inst| inst.ids_from(0)) {
            if let Some((variable, kind)) = self.built_in(id)
                && let Some(query) = query(kind, index.flavour)
                && !self.locals.contains_key(&id)
            {
                self.define_built_in(variable, query)
                    .map_err(|error| index.locate(variable, error))?;
            }
        }
        Ok(())
    }

    fn define_built_in(&mut self, variable: Instruction<'a>, query: BuiltInQuery) -> Result<()> {
        let ty = self.shared.pointee(&*self.shared.ty(variable.ty)?)?;
        ty.scalar()?;
        let mut values = Values::new();
        match query {
            BuiltInQuery::Whole(name) => values = self.call_library(name, &[])?,
            BuiltInQuery::ForEachDimension(name) => {
                for dimension in 0..3 {
                    let dimension = self.int_argument(dimension);
                    values.extend(self.call_library(name, &[dimension])?);
                }
            }
        }
        let value = SpirvValue::new(&ty, self.converted(values, &ty));
        let slot = self.allocate(&ty, ty.align);
        self.store(&slot, &value)?;
        self.define_input(variable, slot)
    }

    /// Refuses the id of a built-in variable that has not been defined.
    pub(super) fn check_built_in(&self, id: Id) -> Result<()> {
        match self.built_in(id) {
            Some((_, kind)) => {
                fail(format!("the built-in variable `{kind:?}` is not supported here"))
            }
            None => Ok(()),
        }
    }
}
