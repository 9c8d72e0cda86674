//! Variables in global, constant and local memory, and their initial values.

use ::spirv::{Decoration, Op, StorageClass};

use super::binary::{Id, Instruction};
use super::constants::ConstantValue;
use super::types::{SpirvType, SpirvTypeKind, space_of};
use super::{ModuleTranslator, Result, fail, require};
use crate::front::object_align;
use crate::ir::{Space, StoredPointer, Type, VarId, Variable};

/// The bytes of initial data that count as one unit of work.
const BYTES_PER_WORK: u64 = 64;

impl<'a> ModuleTranslator<'a> {
    /// Returns the IR variable for an `OpVariable`. Its type and its data are read at the end,
    /// since a later module may define it.
    pub(super) fn variable(&mut self, inst: Instruction<'a>) -> Result<VarId> {
        let class = inst.enumerant(0, StorageClass::from_u32)?;
        let definition = self.index.definition(self.index.resolve_import(inst.id)?)?;
        let is_alike = definition.op == Op::Variable && definition.word(0)? == class as u32;
        require!(is_alike, "it is linked to a definition of another kind");
        let is_static = matches!(
            class,
            StorageClass::CrossWorkgroup | StorageClass::UniformConstant | StorageClass::Workgroup
        );
        require!(is_static, "a variable in `{class:?}` cannot be used here");
        Ok(self.add_variable(definition, space_of(class)?))
    }

    /// Returns the IR variable for an `OpVariable`, or for the bytes of a constant aggregate.
    pub(super) fn add_variable(&mut self, inst: Instruction<'a>, space: Space) -> VarId {
        *self.variables.entry(inst.id).or_insert_with(|| {
            self.unwritten_variables.push(inst.id);
            self.module.add_variable(Variable {
                name: self.index.name(inst.id).unwrap_or_else(|| inst.id.to_string()),
                space,
                size: None,
                align: 1,
                bytes: Vec::new(),
                pointers: Vec::new(),
                pos: inst.pos,
            })
        })
    }

    /// Returns the alignment that an object or a pointer is decorated with, or else that of `ty`.
    pub(super) fn alignment(&self, id: Id, ty: &SpirvType) -> u32 {
        let by_id = self.index.decoration(id, Decoration::AlignmentId);
        let by_id = by_id.and_then(|it| self.known_integer(it.id_at(0).ok()?)?.try_into().ok());
        let given = self.index.literal((id, None), Decoration::Alignment).or(by_id);
        given.filter(|align| align.is_power_of_two()).unwrap_or(ty.align)
    }

    pub(super) fn write_variable(&mut self, inst: Instruction<'a>) -> Result<()> {
        let id = self.variables[&inst.id];
        let mut variable = self.module[id].clone();
        let mut ty = self.ty(inst.ty)?;
        let mut initial = Some(inst.id);
        if inst.op == Op::Variable {
            ty = self.pointee(&ty)?;
            initial = inst.id_at(1).ok();
        }
        require!(!matches!(ty.kind, SpirvTypeKind::NoValue), "the variable has no size");
        let size = ty.size.max(1);
        variable.size = Some(size);
        variable.align =
            object_align(variable.space, size, self.alignment(inst.id, &ty).max(ty.align));
        if let Some(initial) = initial {
            let constant = self.constant(initial)?;
            require!(constant.ty.matches(&ty), "the initial value has another type");
            self.write_data(&mut variable, 0, &ty, &constant.value)?;
        }
        if variable.space == Space::Local {
            // Compilers give local memory an undefined value, which has left no data.
            let is_null = |id| self.index.definition(id).is_ok_and(|it| it.op == Op::ConstantNull);
            let has_data = !variable.bytes.is_empty() || !variable.pointers.is_empty();
            let has_value = has_data || initial.is_some_and(is_null);
            require!(!has_value, "local memory cannot have an initial value");
            let is_aliased = self.index.has(ty.id, Decoration::Block)
                && self.index.has(inst.id, Decoration::Aliased);
            require!(!is_aliased, "blocks that share local memory are not supported");
        }
        self.module.variables[id.index()] = variable;
        Ok(())
    }

    fn write_data(
        &mut self,
        variable: &mut Variable,
        start: u64,
        ty: &SpirvType,
        value: &ConstantValue,
    ) -> Result<()> {
        self.spend(1)?;
        match value {
            ConstantValue::Zero => return Ok(()),
            ConstantValue::Members(members) => {
                return (0..).zip(members.iter()).try_for_each(|(index, value)| {
                    let member = ty.member(index)?;
                    self.write_data(variable, start + member.offset, &member.ty, value)
                });
            }
            ConstantValue::Lanes(_) | ConstantValue::Deferred => {}
        }
        for (lane, &(offset, lane_type)) in value.lanes(ty)?.into_iter().zip(&ty.lanes) {
            let offset = start + offset;
            let size = self.stored_type(lane_type).bytes() as usize;
            if let Some(target) = lane.base {
                if lane_type.as_int() != Type::I64 {
                    return fail("an address does not fit its place in the initial value");
                }
                variable.pointers.push(StoredPointer { offset, target, addend: lane.bits as i64 });
            } else if lane.bits != 0 {
                let end = (offset as usize + size).max(variable.bytes.len());
                self.spend((end - variable.bytes.len()) as u64 / BYTES_PER_WORK)?;
                variable.bytes.resize(end, 0);
                variable.bytes[offset as usize..][..size]
                    .copy_from_slice(&lane.bits.to_le_bytes()[..size]);
            }
        }
        Ok(())
    }
}
