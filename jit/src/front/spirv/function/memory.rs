//! Variables, pointers, loads, stores and copies.

use std::rc::Rc;

use ::spirv::{MemoryAccess, Op, StorageClass};
use smallvec::smallvec;

use super::FunctionTranslator;
use super::library::Signedness::Unsigned;
use super::values::SpirvValue;
use crate::analysis::slots::align_at;
use crate::front::object_align;
use crate::front::spirv::binary::{Flavour, Id, Instruction};
use crate::front::spirv::types::{SharedType, SpirvTypeKind};
use crate::front::spirv::{Result, fail, require};
use crate::front::stack::with_stack;
use crate::ir::{self, AccessFlags, Binary, Compare, Conversion, Space, Type, Value, Values};

/// The most casts that are followed to find a pointer's variable.
const MAX_CASTS: usize = 32;

/// A value in memory.
#[derive(Clone)]
pub struct MemoryPlace {
    pub pointer: Value,
    /// The value's type, with the layout that it has here.
    pub ty: SharedType,
    pub align: u32,
    pub is_volatile: bool,
}

impl MemoryPlace {
    pub fn new(pointer: Value, ty: &SharedType) -> Self {
        Self { pointer, ty: ty.clone(), align: ty.align, is_volatile: false }
    }

    fn access_at(&self, offset: u64) -> AccessFlags {
        let align = align_at(self.align, offset);
        AccessFlags { volatile: self.is_volatile, ..AccessFlags::aligned(align) }
    }
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_memory(&mut self, inst: Instruction<'a>) -> Result<bool> {
        match inst.op {
            Op::Variable => {
                let is_own = inst.word(0)? == StorageClass::Function as u32;
                require!(is_own, "a function's variable must be in `Function`");
                let place = self.allocate_variable(inst)?;
                self.define_pointer(inst, place)?;
            }
            Op::Load => {
                let mut place = self.pointee(inst, 0)?;
                self.apply_operands(&mut place, inst.words_from(1))?;
                if self.pointer_bits.contains_key(&inst.id) {
                    let load = ir::Op::Load(place.access_at(0));
                    let bits = self.builder.value(load, &[place.pointer], Type::I64);
                    self.define_from_bits(inst, bits)?;
                } else {
                    let values = self.load(&place, &self.shared.ty(inst.ty)?)?;
                    self.define(inst, values)?;
                }
            }
            Op::Store => {
                let mut place = self.pointee(inst, 0)?;
                self.apply_operands(&mut place, inst.words_from(2))?;
                if let Some(bits) = self.kept_bits(inst.id_at(1)?) {
                    self.builder.effect(ir::Op::Store(place.access_at(0)), &[place.pointer, bits]);
                } else {
                    self.store_id(&place, inst.id_at(1)?)?;
                }
            }
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(inst)?,
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(inst, false)?,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.access_chain(inst, true)?,
            Op::ArrayLength => self.array_length(inst)?,
            Op::PtrDiff => self.pointer_difference(inst)?,
            Op::SizeOf => {
                let size = self.pointee(inst, 0)?.ty.size;
                let size = self.builder.constant(self.result_scalar(inst)?, size);
                self.define_one(inst, size)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Applies the memory operands at the start of `words`, and returns the words after them.
    fn apply_operands<'w>(&self, place: &mut MemoryPlace, words: &'w [u32]) -> Result<&'w [u32]> {
        let Some((&mask, rest)) = words.split_first() else { return Ok(words) };
        let mask = MemoryAccess::from_bits_truncate(mask);
        let visible = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
        place.is_volatile |= mask.intersects(MemoryAccess::VOLATILE | visible);
        if mask.contains(MemoryAccess::ALIGNED) {
            let align = rest.first().copied().unwrap_or(0);
            require!(align.is_power_of_two(), "the alignment is not a power of two");
            // A shader cannot know the alignment of the memory that Petrary lays out for it.
            let is_known = self.shared.index.flavour == Flavour::Kernel
                || self.builder.ty(place.pointer) == Type::Ptr(Space::Global);
            place.align = if is_known { align } else { align.min(place.align) };
        }
        let flags = MemoryAccess::VOLATILE | MemoryAccess::NONTEMPORAL;
        let with_operand = mask - flags - MemoryAccess::NON_PRIVATE_POINTER;
        Ok(rest.get(with_operand.bits().count_ones() as usize..).unwrap_or_default())
    }

    /// Adds a slot to the function, with at least this alignment.
    pub(super) fn allocate(&mut self, ty: &SharedType, align: u32) -> MemoryPlace {
        let size = ty.size.max(1);
        let align = object_align(Space::Private, size, align.max(ty.align));
        MemoryPlace::new(self.builder.slot_in(self.root, size, align), ty)
    }

    /// Adds the slot for an `OpVariable`, and stores any initial value.
    pub fn allocate_variable(&mut self, inst: Instruction<'a>) -> Result<MemoryPlace> {
        let ty = self.shared.pointee(&*self.shared.ty(inst.ty)?)?;
        let place = self.allocate(&ty, self.shared.alignment(inst.id, &ty));
        if let Some(name) = self.shared.index.name(inst.id).filter(|_| ty.is_aggregate()) {
            self.shared.module.slot_names.push((self.builder.pos, name));
        }
        if let Ok(initial) = inst.id_at(1) {
            self.store_id(&place, initial)?;
        }
        Ok(place)
    }

    /// Returns a new slot that holds zeros.
    pub(super) fn zeroed(&mut self, ty: &SharedType) -> Value {
        let slot = self.allocate(ty, ty.align);
        self.zero(&slot);
        slot.pointer
    }

    fn zero(&mut self, place: &MemoryPlace) {
        if place.ty.size > 0 {
            let zero = ir::Op::Zero { size: place.ty.size, align: place.align };
            self.builder.effect(zero, &[place.pointer]);
        }
    }

    /// Returns what a pointer operand points to.
    pub(super) fn pointee(&mut self, inst: Instruction<'a>, index: usize) -> Result<MemoryPlace> {
        let SpirvValue { ty, values, target } = self.operand(inst, index)?;
        let declared = self.shared.pointee(&ty)?;
        let pointer = values[0];
        Ok(MemoryPlace { pointer, ..target.unwrap_or(MemoryPlace::new(pointer, &declared)) })
    }

    /// Returns the value of type `ty` that lies `offset` bytes into a place.
    pub fn part(&mut self, whole: &MemoryPlace, ty: &SharedType, offset: u64) -> MemoryPlace {
        MemoryPlace {
            pointer: self.builder.offset_imm(whole.pointer, offset as i64),
            ty: ty.clone(),
            align: align_at(whole.align, offset),
            is_volatile: whole.is_volatile,
        }
    }

    pub(super) fn member(&mut self, whole: &MemoryPlace, index: u64) -> Result<MemoryPlace> {
        let member = whole.ty.member(index)?;
        let mut place = self.part(whole, &member.ty, member.offset);
        place.is_volatile |= member.is_volatile;
        Ok(place)
    }

    /// Returns the value of type `ty` that lies `index` times `stride` bytes into a place.
    fn element(
        &mut self,
        whole: &MemoryPlace,
        ty: &SharedType,
        stride: u64,
        index: Value,
    ) -> MemoryPlace {
        if let Some(bits) = self.builder.function.as_constant(index) {
            let index = self.builder.ty(index).signed(bits);
            return self.part(whole, ty, stride.wrapping_mul(index as u64));
        }
        let index = self.builder.resize(index, Type::I64, true);
        let factor = self.builder.constant(Type::I64, stride);
        let product = ir::Op::Binary { op: Binary::Mul, no_wrap: true };
        let bytes = self.builder.value(product, &[index, factor], Type::I64);
        let pointer = self.builder.offset(whole.pointer, bytes);
        MemoryPlace { pointer, ty: ty.clone(), align: align_at(whole.align, stride), ..*whole }
    }

    /// Returns a member of a struct, whose index must be constant, or an element of a sequence.
    fn index_into(&mut self, whole: &MemoryPlace, index: Value) -> Result<MemoryPlace> {
        match (&whole.ty.kind, self.builder.function.as_constant(index)) {
            (SpirvTypeKind::Sequence { element, stride, .. }, _) => {
                Ok(self.element(whole, element, *stride, index))
            }
            (_, Some(number)) => self.member(whole, number),
            (_, None) => fail("the index of a struct's member must be a constant"),
        }
    }

    /// Loads a value as the type `ty`. An aggregate is copied to a new slot.
    pub fn load(&mut self, place: &MemoryPlace, ty: &SharedType) -> Result<Values> {
        if ty.is_aggregate() {
            return Ok(smallvec![self.copy_to_slot(place, ty)?.pointer]);
        }
        require!(place.ty.matches(ty), "the memory holds another type than {}", ty.id);
        self.shared.spend(ty.lanes.len() as u64)?;
        let load = |&(offset, lane): &(u64, Type)| {
            let builder = &mut self.builder;
            let pointer = builder.offset_imm(place.pointer, offset as i64);
            let load = ir::Op::Load(place.access_at(offset));
            let stored = builder.value(load, &[pointer], self.shared.stored_type(lane));
            if lane == Type::Bool { builder.compare_imm(Compare::Ne, stored, 0) } else { stored }
        };
        Ok(place.ty.lanes.iter().map(load).collect())
    }

    pub(super) fn store(&mut self, place: &MemoryPlace, value: &SpirvValue) -> Result<()> {
        if value.ty.is_aggregate() {
            return self.copy(place, &value.memory());
        }
        let types = value.values.iter().map(|&lane| self.builder.ty(lane));
        let fits = !place.ty.is_aggregate() && types.eq(place.ty.lane_types());
        require!(fits, "the memory holds another type than {}", value.ty.id);
        self.shared.spend(value.values.len() as u64)?;
        for (&(offset, lane), &value) in place.ty.lanes.iter().zip(&value.values) {
            let builder = &mut self.builder;
            let stored =
                builder.convert(Conversion::ZeroExtend, value, self.shared.stored_type(lane));
            let pointer = builder.offset_imm(place.pointer, offset as i64);
            builder.effect(ir::Op::Store(place.access_at(offset)), &[pointer, stored]);
        }
        Ok(())
    }

    pub(super) fn store_id(&mut self, place: &MemoryPlace, id: Id) -> Result<()> {
        if place.ty.is_aggregate() && self.is_zero_constant(id) {
            self.zero(place);
            return Ok(());
        }
        let value = self.value(id)?;
        self.store(place, &value)
    }

    pub fn copy_to_slot(&mut self, from: &MemoryPlace, ty: &SharedType) -> Result<MemoryPlace> {
        let slot = self.allocate(ty, ty.align);
        self.copy(&slot, from)?;
        Ok(slot)
    }

    /// Copies a value. The two types have the same members, but may differ in their layouts.
    pub(super) fn copy(&mut self, to: &MemoryPlace, from: &MemoryPlace) -> Result<()> {
        self.shared.spend(1)?;
        if !to.ty.is_aggregate() {
            let value = SpirvValue::new(&to.ty, self.load(from, &to.ty)?);
            return self.store(to, &value);
        }
        if Rc::ptr_eq(&to.ty, &from.ty) && !to.is_volatile && !from.is_volatile {
            self.copy_bytes(to, from, to.ty.size);
            return Ok(());
        }
        let count = to.ty.member_count();
        require!(from.ty.is_aggregate() && from.ty.member_count() == count, "the types differ");
        if let SpirvTypeKind::Struct(_) = to.ty.kind {
            return (0..count).try_for_each(|index| {
                let index = self.builder.constant(Type::I64, index);
                self.copy_member(to, from, index)
            });
        }
        let zero = self.builder.constant(Type::I64, 0);
        let (label, params) = self.builder.begin_loop(&[zero]);
        let is_done = self.builder.compare_imm(Compare::Eq, params[0], count);
        self.builder.begin_if(is_done);
        self.builder.break_to(label, &[]);
        self.builder.end(&[]);
        let copied = self.copy_member(to, from, params[0]);
        let next = self.builder.binary_imm(Binary::Add, params[0], 1);
        self.builder.end_loop(&[next]);
        copied
    }

    fn copy_member(&mut self, to: &MemoryPlace, from: &MemoryPlace, index: Value) -> Result<()> {
        let to = self.index_into(to, index)?;
        let from = self.index_into(from, index)?;
        with_stack(|| self.copy(&to, &from))
    }

    fn copy_bytes(&mut self, to: &MemoryPlace, from: &MemoryPlace, size: u64) {
        if size > 0 {
            let align = align_at(to.align.min(from.align), size);
            self.builder.effect(ir::Op::Copy { size, align }, &[to.pointer, from.pointer]);
        }
    }

    fn copy_memory(&mut self, inst: Instruction<'a>) -> Result<()> {
        let is_sized = inst.op == Op::CopyMemorySized;
        let mut to = self.pointee(inst, 0)?;
        let mut from = self.pointee(inst, 1)?;
        let operands = inst.words_from(2 + usize::from(is_sized));
        // One set of memory operands serves both pointers.
        let second = self.apply_operands(&mut to, operands)?;
        self.apply_operands(&mut from, if second.is_empty() { operands } else { second })?;
        if !is_sized {
            return self.copy(&to, &from);
        }
        if let Some(size) = self.known_operand(inst, 2) {
            require!(size <= u32::MAX.into(), "the size is too large");
            self.copy_bytes(&to, &from, size);
            return Ok(());
        }
        let args = self.arguments(inst, 0..3, Unsigned)?;
        self.call_library("clang.memcpy", &args).map(drop)
    }

    /// Translates an access chain. `has_element` says that its first index steps over whole values.
    fn access_chain(&mut self, inst: Instruction<'a>, has_element: bool) -> Result<()> {
        let mut place = self.pointee(inst, 0)?;
        for operand in 1..inst.words.len() {
            let index = self.scalar(inst, operand)?;
            require!(self.builder.ty(index).is_int(), "an index is not an integer");
            place = if has_element && operand == 1 {
                let stride = self.pointer_stride(inst)?;
                self.element(&place, &place.ty, stride, index)
            } else {
                let index = self.wrapped_index(&place, index);
                self.index_into(&place, index)?
            };
        }
        let declared = self.shared.pointee(&*self.shared.ty(inst.ty)?)?;
        // Some compilers let a chain also cast its pointer.
        if !place.ty.matches(&declared) {
            place.ty = declared;
        }
        self.define_pointer(inst, place)
    }

    /// Drops the bits of an array's index that a 32-bit offset would lose, in a module of clspv.
    /// That compiler leaves such bits set, and Vulkan's drivers happen to ignore them.
    fn wrapped_index(&mut self, array: &MemoryPlace, index: Value) -> Value {
        let is_narrow = self.builder.ty(index) == Type::I32;
        match array.ty.kind {
            SpirvTypeKind::Sequence { stride: stride @ 2.., .. }
                if is_narrow && self.shared.index.is_from_clspv =>
            {
                let mask = Type::I32.mask() >> stride.trailing_zeros();
                match self.builder.function.as_constant(index) {
                    Some(bits) => self.builder.constant(Type::I32, bits & mask),
                    None => self.builder.binary_imm(Binary::And, index, mask),
                }
            }
            _ => index,
        }
    }

    /// Returns the distance between the values that the first operand may point to.
    fn pointer_stride(&mut self, inst: Instruction<'a>) -> Result<u64> {
        let ty = self.shared.ty(self.shared.index.definition(inst.id_at(0)?)?.ty)?;
        let pointee = self.shared.pointee(&ty)?;
        Ok(match ty.kind {
            SpirvTypeKind::Pointer { stride: Some(stride), .. } => stride,
            _ => pointee.size.next_multiple_of(pointee.align.into()),
        })
    }

    fn pointer_difference(&mut self, inst: Instruction<'a>) -> Result<()> {
        let stride = self.pointer_stride(inst)?;
        let ty = self.result_scalar(inst)?;
        self.lanewise(inst, |this, pointers: [Value; 2]| {
            let builder = &mut this.builder;
            let [a, b] = pointers.map(|it| builder.convert(Conversion::PtrToInt, it, Type::I64));
            let bytes = builder.binary(Binary::Sub, a, b);
            let count = builder.binary_imm(Binary::SDiv, bytes, stride.max(1));
            Ok(builder.resize(count, ty, true))
        })
    }

    fn array_length(&mut self, inst: Instruction<'a>) -> Result<()> {
        let buffer = self.origin(inst.id_at(0)?)?.id;
        let Some(&size) = self.buffer_sizes.get(&buffer) else {
            return fail("its operand is not the variable of a buffer");
        };
        let array = self.pointee(inst, 0)?.ty.member(inst.word(1)?.into())?;
        let SpirvTypeKind::Sequence { stride: stride @ 1.., .. } = array.ty.kind else {
            return fail("the member is not an array");
        };
        let size = self.builder.binary_imm(Binary::UMax, size, array.offset);
        let bytes = self.builder.binary_imm(Binary::Sub, size, array.offset);
        let count = self.builder.binary_imm(Binary::UDiv, bytes, stride);
        let count = self.builder.resize(count, self.result_scalar(inst)?, false);
        self.define_one(inst, count)
    }

    /// Follows a pointer back through casts and chains of zeros, and returns what defines it.
    pub(super) fn origin(&self, id: Id) -> Result<Instruction<'a>> {
        let mut inst = self.shared.index.definition(id)?;
        for _ in 0..MAX_CASTS {
            let keeps_address = match inst.op {
                Op::Bitcast | Op::CopyObject | Op::PtrCastToGeneric => true,
                Op::AccessChain
                | Op::InBoundsAccessChain
                | Op::PtrAccessChain
                | Op::InBoundsPtrAccessChain => {
                    let mut indices = inst.ids_from(1);
                    inst.words.len() <= MAX_CASTS
                        && indices.all(|index| self.shared.known_integer(index) == Some(0))
                }
                _ => false,
            };
            if !keeps_address {
                break;
            }
            inst = self.shared.index.definition(inst.id_at(0)?)?;
        }
        Ok(inst)
    }
}
