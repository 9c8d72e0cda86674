//! Reads the variables that the evaluation did not declare, where they are constants.

use super::memory::{Access, Contents, ObjectId, checked_range};
use super::{Evaluator, Interrupt, Lane, Outcome, refuse};
use crate::front::c::ast::{VariableDecl, VariableId};
use crate::front::c::symbol::SymbolId;
use crate::front::c::types::CType;
use crate::ir::Space;

pub const READS_RUN_TIME_VALUE: &str = "it reads a variable that is not a constant";

/// Returns whether the variable keeps its first value. A `__constant__` variable need not, since
/// the host can write it.
fn never_changes(variable: &VariableDecl) -> bool {
    let is_literal = variable.name == SymbolId::NONE && variable.ty.is_read_only();
    let is_shared = variable.ty.space == Some(Space::Local);
    (variable.ty.is_const || is_literal) && !variable.ty.is_volatile && !is_shared
}

impl Evaluator<'_> {
    /// Reads from an outer variable that has no object yet.
    pub(super) fn read_outer(
        &mut self,
        id: VariableId,
        offset: u64,
        size: u64,
    ) -> Outcome<Contents> {
        let variable = &self.tree()[id];
        let variable_size = self.size_of(variable.ty.ty);
        if let Some(bits) = variable.constant {
            let range = checked_range(offset, size, variable_size)?;
            return Contents::copy_of(
                &bits.to_le_bytes(),
                &Default::default(),
                range,
                ObjectId::Outer,
            );
        }
        if !never_changes(variable) {
            return refuse(READS_RUN_TIME_VALUE);
        }
        if let Some(data) = &variable.data {
            let range = checked_range(offset, size, variable_size)?;
            return Contents::copy_of(&data.bytes, &data.bases, range, ObjectId::Outer);
        }
        if variable.ty.space != Some(Space::Private) || variable.initializer.is_none() {
            return refuse(READS_RUN_TIME_VALUE);
        }
        self.evaluate_outer(id)?;
        self.read(Lane::start_of(ObjectId::Outer(id)).offset(offset), size)
    }

    /// Makes the object of a function's `const` variable from its initializer.
    fn evaluate_outer(&mut self, id: VariableId) -> Outcome<()> {
        let object = ObjectId::Outer(id);
        let frame = self.new_frame(None);
        let caller = std::mem::replace(&mut self.frame, frame);
        self.memory.create(object, self.size_of(self.tree()[id].ty.ty));
        let outcome = self.initialise(id, Lane::start_of(object));
        let frame = std::mem::replace(&mut self.frame, caller);

        // A reference keeps its temporary alive, and the program may change that unless `const`.
        for temporary in frame.objects {
            match temporary {
                ObjectId::Local { variable, .. } if never_changes(&self.tree()[variable]) => {
                    self.memory.restrict(temporary, Access::ReadOnly);
                }
                _ => self.memory.restrict(temporary, Access::AddressOnly),
            }
        }
        match outcome {
            Ok(()) => self.memory.restrict(object, Access::ReadOnly),
            Err(_) => drop(self.memory.remove(object)),
        }
        outcome.or_else(|interrupt| match interrupt {
            Interrupt::NotConstant(reason) => refuse(reason),
            Interrupt::Jump(_) | Interrupt::Return => refuse(READS_RUN_TIME_VALUE),
        })
    }

    /// Returns whether a type is a class without data, whose every value is the same.
    pub(super) fn is_empty_class(&self, ty: CType) -> bool {
        let CType::Record(id) = ty else { return false };
        let record = &self.tree().types[id];
        record.size.is_some_and(|size| size <= 1)
            && record.fields.iter().all(|field| self.is_empty_class(field.ty.ty))
    }
}
