//! Writes loads, stores, atomics and barriers.

use smallvec::smallvec;
use spirv::{Capability, MemoryAccess, MemorySemantics as Semantics, Op as S, Scope, StorageClass};

use super::assembler::{Assembler, Section, SpirVId};
use super::function::{SpirVIds, SpirVWriter};
use crate::back::arrays::TypedArray;
use crate::diagnostic::Diagnostic;
use crate::ir::{AccessFlags, AtomicOp, Fence, Inst, MemoryOrder, MemoryScope, Op, Space, Type};

/// The specialisation constant that holds the bytes of dynamic local memory.
const DYNAMIC_BYTES: u32 = 3;

fn class(array: &TypedArray) -> StorageClass {
    match (array.space, array.owner()) {
        (Space::Local, _) => StorageClass::Workgroup,
        (_, Some(_)) => StorageClass::Function,
        _ => StorageClass::Private,
    }
}

pub fn declare_array(out: &mut Assembler, array: &TypedArray) -> SpirVId {
    let element_bytes = array.element().bytes();
    let mut length = out.word(array.bytes.div_ceil(element_bytes.into()).max(1) as u32);
    if array.is_dynamic {
        let word = out.scalar(Type::I32);
        let dynamic = out.specialisable(DYNAMIC_BYTES, 4);
        let fixed = out.word(array.bytes as u32 + element_bytes - 1);
        let divisor = out.word(element_bytes);
        let bytes = out.define(
            Section::Declarations,
            S::SpecConstantOp,
            word,
            &[S::IAdd as u32, fixed, dynamic],
        );
        length = out.define(
            Section::Declarations,
            S::SpecConstantOp,
            word,
            &[S::UDiv as u32, bytes, divisor],
        );
    }
    let element = out.scalar(array.element());
    let ty = out.declare_type(S::TypeArray, &[element, length]);
    out.variable(
        if array.owner().is_some() { Section::Functions } else { Section::Declarations },
        class(array),
        ty,
    )
}

/// The location that an access goes to.
#[derive(Clone, Copy)]
struct SpirVLocation {
    space: Space,
    /// The address, or the offset within the array.
    bytes: SpirVId,
    /// The array's variable and class.
    array: Option<(SpirVId, StorageClass)>,
    /// The type that one load or store moves there. Narrower values are parts of a unit, and wider
    /// ones take two.
    unit: Type,
    /// Whether other work-items may be storing to other parts of the same unit.
    is_contended: bool,
    access: AccessFlags,
}

impl SpirVWriter<'_> {
    pub fn memory(&mut self, inst: &Inst) -> Result<(), Diagnostic> {
        let access = match inst.op {
            Op::Load(access) | Op::Store(access) => access,
            Op::Barrier(fence) | Op::Fence(fence) => {
                self.fence(fence, matches!(inst.op, Op::Barrier(_)));
                return Ok(());
            }
            _ => AccessFlags::aligned(4),
        };
        let ty = self.function.accessed_type(inst);
        let result = match (self.location(inst, ty, access), &inst.op) {
            // Only a null pointer has no location.
            (None, _) => self.out.constant(ty, 0),
            (Some(location), &Op::Atomic { op, order, scope }) => {
                self.atomic(inst, location, ty, op, order, scope)?
            }
            (Some(location), Op::Load(_)) => self.load(location, ty),
            (Some(location), _) => {
                let value = self.get(inst.args[1]);
                self.store(location, ty, value);
                value
            }
        };
        for &value in &inst.results {
            self.set(value, result);
        }
        Ok(())
    }

    fn location(&mut self, inst: &Inst, ty: Type, access: AccessFlags) -> Option<SpirVLocation> {
        let space = self.function.ty(inst.args[0]).space()?;
        let pointer = self.get(inst.args[0]);
        if matches!(space, Space::Global | Space::Constant) {
            let target = self.shared.target;
            let lacks_type =
                (ty == Type::I8 && !target.storage8) || (ty == Type::I16 && !target.storage16);
            let unit = if lacks_type { Type::I32 } else { ty };
            let is_contended = space == Space::Global;
            return Some(SpirVLocation {
                space,
                bytes: pointer,
                array: None,
                unit,
                is_contended,
                access,
            });
        }
        let number = self.shared.arrays.array_of(self.id, inst.args[0])?;
        let array = self.shared.arrays.get(number);
        let declare = || declare_array(self.out, array);
        let shared = self.shared.array_variables.get(&number).copied();
        let variable =
            shared.unwrap_or_else(|| *self.own_arrays.entry(number).or_insert_with(declare));
        let bytes = if array.base == 0 {
            pointer
        } else {
            self.op_imm(S::ISub, Type::I32, pointer, array.base.into())
        };
        let is_contended = space == Space::Local && array.has_narrow_stores();
        Some(SpirVLocation {
            space,
            bytes,
            array: Some((variable, class(array))),
            unit: array.element(),
            is_contended,
            access,
        })
    }

    /// Returns the pointer to the unit that holds the location's first byte.
    fn unit_pointer(&mut self, location: SpirVLocation, ty: Type) -> SpirVId {
        if let Some((variable, class)) = location.array {
            let index = self.op_imm(
                S::ShiftRightLogical,
                Type::I32,
                location.bytes,
                location.unit.bytes().ilog2().into(),
            );
            return self.access(class, location.unit, variable, index);
        }
        let address = if location.unit == ty {
            location.bytes
        } else {
            self.op_imm(S::BitwiseAnd, Type::I64, location.bytes, !3)
        };
        let unit = self.unit_type(location.unit);
        let pointer = self.out.pointer(StorageClass::PhysicalStorageBuffer, unit);
        self.out.define(Section::Body, S::ConvertUToPtr, pointer, &[address])
    }

    fn unit_type(&mut self, unit: Type) -> SpirVId {
        match unit {
            Type::I8 => self.out.require(Capability::StorageBuffer8BitAccess),
            Type::I16 => self.out.require(Capability::StorageBuffer16BitAccess),
            _ => return self.out.scalar(unit),
        }
        self.out.declare_type(S::TypeInt, &[unit.bits(), 0])
    }

    /// Returns the memory operands of a load or a store.
    fn access_operands(
        &mut self,
        location: SpirVLocation,
        ty: Type,
        publishing: MemoryAccess,
    ) -> SpirVIds {
        let mut operands: SpirVIds = smallvec![0];
        let mut flags = MemoryAccess::empty();
        if location.array.is_none() {
            flags |= MemoryAccess::ALIGNED;
            operands.push(if location.unit == ty { location.access.align.min(16) } else { 4 });
        }
        let is_volatile =
            location.access.volatile && matches!(location.space, Space::Local | Space::Global);
        if is_volatile {
            flags |= MemoryAccess::VOLATILE | publishing;
            operands.push(self.scope(MemoryScope::Device, location.space));
        }
        if is_volatile
            || location.space == Space::Local
            || (location.space == Space::Global && self.shared.orders_global)
        {
            flags |= MemoryAccess::NON_PRIVATE_POINTER;
        }
        operands[0] = flags.bits();
        operands
    }

    /// Returns the same location with an address that seems to vary between work-items. Lavapipe 26
    /// loads from a uniform address even in code that no work-item runs, such as the iteration of a
    /// loop in which a list has ended.
    fn seemingly_varying(&mut self, location: SpirVLocation) -> SpirVLocation {
        let may_run_empty = self.may_have_no_work_items || self.flow.depth > 0;
        if !self.shared.target.lavapipe || location.array.is_some() || !may_run_empty {
            return location;
        }
        let lane = self.lane();
        let lane = self.resize(lane, Type::I32, Type::I64);
        // No address on such a device has its top bit set.
        let top = self.op_imm(S::ShiftRightLogical, Type::I64, location.bytes, 63);
        let zero = self.op(S::BitwiseAnd, Type::I64, &[lane, top]);
        SpirVLocation { bytes: self.op(S::IAdd, Type::I64, &[location.bytes, zero]), ..location }
    }

    fn load_unit(&mut self, location: SpirVLocation, ty: Type) -> SpirVId {
        let location = self.seemingly_varying(location);
        let pointer = self.unit_pointer(location, ty);
        let unit = self.unit_type(location.unit);
        let mut operands = self.access_operands(location, ty, MemoryAccess::MAKE_POINTER_VISIBLE);
        operands.insert(0, pointer);
        let loaded = self.out.define(Section::Body, S::Load, unit, &operands);
        if location.unit.bytes() < 4 { self.op(S::UConvert, Type::I32, &[loaded]) } else { loaded }
    }

    fn store_unit(&mut self, location: SpirVLocation, ty: Type, mut value: SpirVId) {
        let pointer = self.unit_pointer(location, ty);
        let unit = self.unit_type(location.unit);
        if location.unit.bytes() < 4 {
            value = self.out.define(Section::Body, S::UConvert, unit, &[value]);
        }
        let mut operands = self.access_operands(location, ty, MemoryAccess::MAKE_POINTER_AVAILABLE);
        operands.insert_from_slice(0, &[pointer, value]);
        self.emit(S::Store, &operands);
    }

    /// Emits a relaxed atomic on the word that holds the location.
    fn atomic_on_word(
        &mut self,
        op: S,
        location: SpirVLocation,
        ty: Type,
        operand: Option<SpirVId>,
    ) -> SpirVId {
        let mut operands: SpirVIds = smallvec![
            self.unit_pointer(location, ty),
            self.scope(MemoryScope::Device, location.space),
            self.out.word(0)
        ];
        operands.extend(operand);
        self.op(op, location.unit, &operands)
    }

    /// Returns the bit at which a narrow value starts in its word.
    fn shift(&mut self, location: SpirVLocation) -> SpirVId {
        let low = self.resize(location.bytes, Type::Ptr(location.space), Type::I32);
        let byte = self.op_imm(S::BitwiseAnd, Type::I32, low, u64::from(location.unit.bytes() - 1));
        self.op_imm(S::ShiftLeftLogical, Type::I32, byte, 3)
    }

    fn next_word(&mut self, location: SpirVLocation) -> SpirVLocation {
        SpirVLocation { bytes: self.op_imm(S::IAdd, Type::I32, location.bytes, 4), ..location }
    }

    fn load(&mut self, location: SpirVLocation, ty: Type) -> SpirVId {
        if ty.bytes() < location.unit.bytes() {
            let word = if location.is_contended {
                self.atomic_on_word(S::AtomicLoad, location, ty, None)
            } else {
                self.load_unit(location, ty)
            };
            let operands = [word, self.shift(location)];
            let shifted = self.op(S::ShiftRightLogical, location.unit, &operands);
            let low = self.resize(shifted, location.unit, Type::I32);
            let bits = self.wrapped(low, ty);
            return self.reinterpret(bits, Type::I32, ty);
        }
        if ty.bytes() == location.unit.bytes() {
            let unit = self.load_unit(location, ty);
            return self.reinterpret(unit, location.unit, ty);
        }
        let [low, high] = [location, self.next_word(location)].map(|location| {
            let word = self.load_unit(location, ty);
            self.resize(word, Type::I32, Type::I64)
        });
        let high = self.op_imm(S::ShiftLeftLogical, Type::I64, high, 32);
        let bits = self.op(S::BitwiseOr, Type::I64, &[low, high]);
        self.reinterpret(bits, Type::I64, ty)
    }

    fn store(&mut self, location: SpirVLocation, ty: Type, value: SpirVId) {
        if ty.bytes() == location.unit.bytes() {
            let unit = self.reinterpret(value, ty, location.unit);
            self.store_unit(location, ty, unit);
        } else if ty.bytes() > location.unit.bytes() {
            let bits = self.reinterpret(value, ty, Type::I64);
            let high = self.op_imm(S::ShiftRightLogical, Type::I64, bits, 32);
            for (location, half) in [(location, bits), (self.next_word(location), high)] {
                let word = self.resize(half, Type::I64, Type::I32);
                self.store_unit(location, ty, word);
            }
        } else if location.is_contended {
            let shift = self.shift(location);
            let [mask, bits] =
                [self.out.word(ty.mask() as u32), self.reinterpret(value, ty, Type::I32)].map(
                    |bits| {
                        let bits = self.resize(bits, Type::I32, location.unit);
                        self.op(S::ShiftLeftLogical, location.unit, &[bits, shift])
                    },
                );
            // Only the bits that change are cleared, so that setting a flag again never hides it
            // from readers.
            let others = self.op(S::Not, location.unit, &[mask]);
            let kept = self.op(S::BitwiseOr, location.unit, &[others, bits]);
            self.atomic_on_word(S::AtomicAnd, location, ty, Some(kept));
            self.atomic_on_word(S::AtomicOr, location, ty, Some(bits));
        } else {
            let field = [
                self.load_unit(location, ty),
                value,
                self.shift(location),
                self.out.word(ty.bits()),
            ];
            let word = self.op(S::BitFieldInsert, Type::I32, &field);
            self.store_unit(location, ty, word);
        }
    }

    fn atomic(
        &mut self,
        inst: &Inst,
        location: SpirVLocation,
        ty: Type,
        op: AtomicOp,
        order: MemoryOrder,
        scope: MemoryScope,
    ) -> Result<SpirVId, Diagnostic> {
        let unit = location.unit;
        if ty.bytes() != unit.bytes() {
            let message = "Vulkan cannot mix 32-bit and 64-bit atomics in one local object, or \
                           among `local` arguments";
            return Err(self.refuse(inst, message.into()));
        }
        match (unit, op) {
            (Type::I64, _) => self.out.require(Capability::Int64Atomics),
            (Type::F32, AtomicOp::FAdd) => self.out.require(Capability::AtomicFloat32AddEXT),
            (Type::F64, AtomicOp::FAdd) => self.out.require(Capability::AtomicFloat64AddEXT),
            (Type::F32, AtomicOp::FMin | AtomicOp::FMax) => {
                self.out.require(Capability::AtomicFloat32MinMaxEXT)
            }
            (Type::F64, AtomicOp::FMin | AtomicOp::FMax) => {
                self.out.require(Capability::AtomicFloat64MinMaxEXT)
            }
            _ => {}
        }
        let acquires = op != AtomicOp::Store;
        let releases = op != AtomicOp::Load;
        let both = Semantics::UNIFORM_MEMORY | Semantics::WORKGROUP_MEMORY;
        let mut operands: SpirVIds =
            smallvec![self.unit_pointer(location, ty), self.scope(scope, location.space)];
        operands.push(self.out.word(semantics(order, acquires, releases, both).bits()));
        if op == AtomicOp::CompareExchange {
            operands.push(self.out.word(semantics(order, true, false, both).bits()));
        }
        // SPIR-V takes the new value before the expected one.
        for value in self.all(&inst.args[1..]).into_iter().rev() {
            operands.push(self.reinterpret(value, ty, unit));
        }
        let instruction = match op {
            AtomicOp::Store => {
                self.emit(S::AtomicStore, &operands);
                return Ok(operands[0]);
            }
            AtomicOp::Load => S::AtomicLoad,
            AtomicOp::Exchange => S::AtomicExchange,
            AtomicOp::CompareExchange => S::AtomicCompareExchange,
            AtomicOp::Add => S::AtomicIAdd,
            AtomicOp::And => S::AtomicAnd,
            AtomicOp::Or => S::AtomicOr,
            AtomicOp::Xor => S::AtomicXor,
            AtomicOp::UMin => S::AtomicUMin,
            AtomicOp::UMax => S::AtomicUMax,
            AtomicOp::SMin => S::AtomicSMin,
            AtomicOp::SMax => S::AtomicSMax,
            AtomicOp::FAdd => S::AtomicFAddEXT,
            AtomicOp::FMin => S::AtomicFMinEXT,
            AtomicOp::FMax => S::AtomicFMaxEXT,
        };
        let before = self.op(instruction, unit, &operands);
        Ok(self.reinterpret(before, unit, ty))
    }

    fn fence(&mut self, fence: Fence, waits: bool) {
        let mut classes =
            if fence.local { Semantics::WORKGROUP_MEMORY } else { Semantics::empty() };
        // Kernels rely on a barrier to order local memory whatever its flags say, since GPUs allow
        // that.
        if waits {
            classes |= Semantics::WORKGROUP_MEMORY;
        }
        classes.set(Semantics::UNIFORM_MEMORY, fence.global);
        let semantics = semantics(
            if waits { MemoryOrder::AcquireRelease } else { fence.order },
            true,
            true,
            classes,
        );
        let scope =
            self.scope(fence.scope, if fence.global { Space::Global } else { Space::Local });
        let operands =
            [self.out.word(Scope::Workgroup as u32), scope, self.out.word(semantics.bits())];
        if waits {
            self.emit(S::ControlBarrier, &operands);
        } else if !semantics.is_empty() {
            self.emit(S::MemoryBarrier, &operands[1..]);
        }
    }

    /// Returns the SPIR-V scope. All of a device's work goes through one queue, so the queue
    /// family's scope covers the device, and needs no feature.
    fn scope(&mut self, scope: MemoryScope, space: Space) -> SpirVId {
        let is_group = scope == MemoryScope::Group || space == Space::Local;
        self.out.word(if is_group { Scope::Workgroup } else { Scope::QueueFamily } as u32)
    }
}

/// Returns the memory semantics for an order. Vulkan's strongest order is acquire-release.
fn semantics(
    order: MemoryOrder,
    can_acquire: bool,
    can_release: bool,
    classes: Semantics,
) -> Semantics {
    let acquires = can_acquire && !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Release);
    let releases = can_release && !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Acquire);
    match (acquires, releases) {
        _ if classes.is_empty() => Semantics::empty(),
        (true, true) => {
            classes
                | Semantics::ACQUIRE_RELEASE
                | Semantics::MAKE_VISIBLE
                | Semantics::MAKE_AVAILABLE
        }
        (true, false) => classes | Semantics::ACQUIRE | Semantics::MAKE_VISIBLE,
        (false, true) => classes | Semantics::RELEASE | Semantics::MAKE_AVAILABLE,
        (false, false) => Semantics::empty(),
    }
}
