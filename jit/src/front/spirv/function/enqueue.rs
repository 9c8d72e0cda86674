//! Device-side enqueue. A child takes the scalars of the record that its function is passed.

use ::spirv::Op;

use super::FunctionTranslator;
use super::library::Signedness::Signed;
use crate::front::enqueue::{
    CapturedScalar, ChildKernel, EnqueueEvents, MAX_CAPTURED_BYTES, count_sub_groups, group_items,
    write_enqueue,
};
use crate::front::spirv::binary::{Id, Instruction};
use crate::front::spirv::types::{SharedType, SpirvType, SpirvTypeKind};
use crate::front::spirv::{ModuleTranslator, Result, fail, require};
use crate::front::stack::with_stack;
use crate::ir::enqueue::operand::{DIMENSIONS, EVENT, GROUP, OFFSET, SIZE};
use crate::ir::{self, AccessFlags, Compare, Conversion, Space, SubGroupOp, Type, Value, Values};

/// The operands of an `enqueue` that describe its range.
type RangeOperands = [Value; EVENT];

/// The start of clang's record for a block: its size, its alignment, and a pointer to its function,
/// which is null in SPIR-V.
const BLOCK_HEADER: [Type; 3] = [Type::I32, Type::I32, Type::GENERIC];

impl ModuleTranslator<'_> {
    /// Appends the scalars of a value of type `ty` at `start` to `found`.
    fn collect_scalars(
        &mut self,
        ty: &SpirvType,
        start: u64,
        found: &mut Vec<CapturedScalar>,
    ) -> Result<()> {
        self.spend(1)?;
        found.extend(ty.lanes.iter().map(|&(offset, lane)| CapturedScalar {
            name: format!("byte {}", start + offset),
            offset: start + offset,
            ty: self.stored_type(lane),
        }));
        if ty.is_aggregate() {
            for index in 0..ty.member_count() {
                let member = ty.member(index)?;
                with_stack(|| self.collect_scalars(&member.ty, start + member.offset, found))?;
            }
        }
        Ok(())
    }
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_enqueue(&mut self, inst: Instruction<'a>) -> Result<bool> {
        let name = match inst.op {
            Op::GetDefaultQueue => "get_default_queue",
            Op::CreateUserEvent => "create_user_event",
            Op::IsValidEvent => "is_valid_event",
            Op::RetainEvent => "retain_event",
            Op::ReleaseEvent => "release_event",
            Op::SetUserEventStatus => "set_user_event_status",
            Op::CaptureEventProfilingInfo => "capture_event_profiling_info",
            _ => return self.try_child_operation(inst),
        };
        self.define_by_call(inst, name, Signed)?;
        Ok(true)
    }

    fn try_child_operation(&mut self, inst: Instruction<'a>) -> Result<bool> {
        let result = match inst.op {
            Op::BuildNDRange => self.build_range(inst)?,
            Op::EnqueueKernel => self.enqueue_kernel(inst)?,
            Op::EnqueueMarker => {
                let events = self.events(inst, 1)?;
                let child = self.child_kernel(None, &[])?;
                let range = [self.builder.int(Type::I64, 0); EVENT];
                let is_debug = self.options().debug;
                write_enqueue(&mut self.builder, child, &range, events, &[], is_debug)
            }
            Op::GetKernelWorkGroupSize => group_items(&mut self.builder),
            Op::GetKernelPreferredWorkGroupSizeMultiple | Op::GetKernelNDrangeMaxSubGroupSize => {
                self.builder.sub_group_query(SubGroupOp::DefaultSize)
            }
            Op::GetKernelNDrangeSubGroupCount => {
                let range = self.range(inst, 0)?;
                count_sub_groups(&mut self.builder, &range)
            }
            _ => return Ok(false),
        };
        self.define_one(inst, result)?;
        Ok(true)
    }

    /// Returns a new slot with a range. Only this file reads it, so it holds [`RangeOperands`].
    fn build_range(&mut self, inst: Instruction<'a>) -> Result<Value> {
        let ty = self.shared.ty(inst.ty)?;
        require!(holds_range(&ty), "its result must be OpenCL's `ndrange_t`");
        let sizes = self.range_part(inst, 0)?;
        let group = self.range_part(inst, 1)?;
        let offsets = self.range_part(inst, 2)?;
        let dimensions = sizes.len();
        require!(group.len() == dimensions && offsets.len() == dimensions, "its operands differ");
        let slot = self.allocate(&ty, 8).pointer;
        let builder = &mut self.builder;
        let has_group = builder.compare_imm(Compare::Ne, group[0], 0);
        let mut range = [builder.int(Type::I64, 0); EVENT];
        range[DIMENSIONS] = builder.int(Type::I64, dimensions as i64);
        range[SIZE..][..3].fill(builder.int(Type::I64, 1));
        range[GROUP..][..3].fill(builder.convert(Conversion::ZeroExtend, has_group, Type::I64));
        for (first, values) in [(SIZE, sizes), (GROUP, group), (OFFSET, offsets)] {
            range[first..][..dimensions].copy_from_slice(&values);
        }
        // The number of dimensions is a 32-bit member, and a copy need not keep its padding.
        range[DIMENSIONS] = builder.resize(range[DIMENSIONS], Type::I32, false);
        for (index, value) in (0..).zip(range) {
            let pointer = builder.offset_imm(slot, 8 * index);
            builder.store(pointer, value);
        }
        Ok(slot)
    }

    /// Returns an operand of `OpBuildNDRange`, which is a number or an array of them.
    fn range_part(&mut self, inst: Instruction<'a>, index: usize) -> Result<Values> {
        let operand = self.operand(inst, index)?;
        let mut values = operand.values.clone();
        if operand.ty.is_aggregate() {
            require!(operand.ty.member_count() <= 3, "a range has at most 3 dimensions");
            values.clear();
            for index in 0..operand.ty.member_count() {
                let member = self.member(&operand.memory(), index)?;
                values.extend(self.load(&member, &member.ty)?);
            }
        }
        let are_sizes = values.iter().all(|&value| self.builder.ty(value) == Type::I64);
        require!(are_sizes && (1..=3).contains(&values.len()), "its operands are not sizes");
        Ok(values)
    }

    /// Reads a range. Compilers pass it by value or by pointer.
    fn range(&mut self, inst: Instruction<'a>, index: usize) -> Result<RangeOperands> {
        let operand = self.operand(inst, index)?;
        let place =
            if operand.ty.is_aggregate() { operand.memory() } else { self.pointee(inst, index)? };
        require!(holds_range(&place.ty), "its range must be OpenCL's `ndrange_t`");
        let builder = &mut self.builder;
        Ok(std::array::from_fn(|index| {
            let pointer = builder.offset_imm(place.pointer, 8 * index as i64);
            let value =
                builder.load(pointer, if index == DIMENSIONS { Type::I32 } else { Type::I64 });
            builder.resize(value, Type::I64, false)
        }))
    }

    /// Reads the queue, and the operands about events that start at `first`.
    fn events(&mut self, inst: Instruction<'a>, first: usize) -> Result<EnqueueEvents> {
        Ok(EnqueueEvents {
            queue: self.scalar(inst, 0)?,
            wait_count: self.integer(inst, first, Type::I32)?,
            wait_list: self.scalar(inst, first + 1)?,
            returned: self.scalar(inst, first + 2)?,
        })
    }

    fn enqueue_kernel(&mut self, inst: Instruction<'a>) -> Result<Value> {
        let range = self.range(inst, 2)?;
        let events = self.events(inst, 3)?;
        let variable = self.origin(inst.id_at(7)?)?;
        if variable.op != Op::Variable {
            return fail("the record that the child takes must be a variable, or a cast of one");
        }
        let ty = self.shared.pointee(&*self.shared.ty(variable.ty)?)?;
        let size = ty.size;
        require!(
            size <= MAX_CAPTURED_BYTES,
            "the enqueued block captures {size} bytes, and the limit is {MAX_CAPTURED_BYTES}"
        );
        let mut scalars = Vec::new();
        self.shared.collect_scalars(&ty, 0, &mut scalars)?;
        if scalars.iter().take(3).map(|scalar| scalar.ty).eq(BLOCK_HEADER) {
            scalars.drain(..3);
        }
        let mut args = Values::new();
        if !scalars.is_empty() {
            let record = self.value(variable.id)?.values[0];
            let align = self.shared.alignment(variable.id, &ty);
            args.extend(scalars.iter().map(|scalar| scalar.load(&mut self.builder, record, align)));
        }
        for index in 10..inst.words.len() {
            args.push(self.local_size(inst, index)?);
        }
        let child = self.child_kernel(Some((inst.id_at(6)?, &ty)), &scalars)?;
        let is_debug = self.options().debug;
        Ok(write_enqueue(&mut self.builder, child, &range, events, &args, is_debug))
    }

    /// Returns a size of local memory. Khronos's translator passes a pointer to it.
    fn local_size(&mut self, inst: Instruction<'a>, index: usize) -> Result<Value> {
        let mut size = self.scalar(inst, index)?;
        if self.builder.ty(size).is_ptr() {
            let place = self.pointee(inst, index)?;
            let load = ir::Op::Load(AccessFlags::aligned(place.align));
            size = self.builder.value(load, &[size], place.ty.scalar()?);
        }
        Ok(self.builder.resize(size, Type::I64, false))
    }

    /// Returns the index of the child for a function and the type of its record, and writes the
    /// child on first use. A marker is a child with no function.
    fn child_kernel(
        &mut self,
        block: Option<(Id, &SharedType)>,
        scalars: &[CapturedScalar],
    ) -> Result<u32> {
        let key = block.map(|(function, ty)| (function, ty.id));
        if let Some(&known) = self.shared.children.get(&key) {
            return Ok(known);
        }
        let mut child = ChildKernel::new(self.builder.pos);
        if let Some((function, ty)) = block {
            let params =
                self.shared.index.parameters(self.shared.index.resolve_import(function)?)?;
            let Some((first, locals)) = params.split_first() else {
                return fail("the child's function must take a pointer to its record");
            };
            // A packed record has no alignment of its own, and no member needs more than this.
            let record = child.add_record(ty.size.max(1), ty.align.max(128), scalars);
            let taken = self.result_scalar(*first)?;
            require!(
                taken == Type::GENERIC || taken == Type::Ptr(Space::Private),
                "the child must take a generic pointer"
            );
            let mut args = vec![child.builder.convert(Conversion::Space, record, taken)];
            args.extend(locals.iter().map(|local| child.add_local(local.id.to_string())));
            self.shared.spend(args.len() as u64)?;
            child.builder.call(self.shared.function(function)?, &args, &[]);
        }
        let non_uniform_groups = !self.options().uniform_groups;
        let number = child.finish(&mut self.shared.module, non_uniform_groups);
        self.shared.children.insert(key, number);
        Ok(number)
    }
}

fn holds_range(ty: &SpirvType) -> bool {
    matches!(ty.kind, SpirvTypeKind::Struct(_)) && ty.size >= 8 * EVENT as u64 && ty.align >= 8
}
