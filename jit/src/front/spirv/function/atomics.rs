//! Atomic operations, fences and barriers.

use ::spirv::{MemorySemantics, Op, Scope};

use super::FunctionTranslator;
use super::library::LibraryArgument;
use crate::front::spirv::binary::{Flavour, Instruction};
use crate::front::spirv::{Result, fail, require};
use crate::ir::{
    self, AtomicOp, Binary, Compare, Fence, MemoryOrder, MemoryScope, Space, Type, Value, Values,
};

/// OpenCL C's `memory_scope_device` and `memory_scope_sub_group`.
const DEVICE_SCOPE: u64 = 2;
const SUB_GROUP_SCOPE: u64 = 4;

fn atomic_operation(op: Op) -> Option<AtomicOp> {
    Some(match op {
        Op::AtomicLoad => AtomicOp::Load,
        Op::AtomicStore | Op::AtomicFlagClear => AtomicOp::Store,
        Op::AtomicExchange | Op::AtomicFlagTestAndSet => AtomicOp::Exchange,
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => AtomicOp::CompareExchange,
        Op::AtomicIAdd | Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => {
            AtomicOp::Add
        }
        Op::AtomicSMin => AtomicOp::SMin,
        Op::AtomicUMin => AtomicOp::UMin,
        Op::AtomicSMax => AtomicOp::SMax,
        Op::AtomicUMax => AtomicOp::UMax,
        Op::AtomicAnd => AtomicOp::And,
        Op::AtomicOr => AtomicOp::Or,
        Op::AtomicXor => AtomicOp::Xor,
        Op::AtomicFAddEXT => AtomicOp::FAdd,
        Op::AtomicFMinEXT => AtomicOp::FMin,
        Op::AtomicFMaxEXT => AtomicOp::FMax,
        _ => return None,
    })
}

fn memory_order(semantics: MemorySemantics) -> MemoryOrder {
    let both = MemorySemantics::ACQUIRE | MemorySemantics::RELEASE;
    let has = |flags| semantics.contains(flags);
    if has(MemorySemantics::SEQUENTIALLY_CONSISTENT) {
        MemoryOrder::Sequential
    } else if has(MemorySemantics::ACQUIRE_RELEASE) || has(both) {
        MemoryOrder::AcquireRelease
    } else if has(MemorySemantics::ACQUIRE) {
        MemoryOrder::Acquire
    } else if has(MemorySemantics::RELEASE) {
        MemoryOrder::Release
    } else {
        MemoryOrder::Relaxed
    }
}

impl<'a> FunctionTranslator<'_, 'a> {
    pub(super) fn try_atomic(&mut self, inst: Instruction<'a>) -> Result<bool> {
        match inst.op {
            op if let Some(op) = atomic_operation(op) => self.atomic(inst, op)?,
            Op::ControlBarrier => self.barrier(inst)?,
            Op::MemoryBarrier => {
                let fence = self.fence(inst);
                if fence.order != MemoryOrder::Relaxed && (fence.local || fence.global) {
                    self.builder.effect(ir::Op::Fence(fence), &[]);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Decodes memory semantics. An operand that is not constant gets the strongest.
    fn semantics(&self, inst: Instruction<'a>, index: usize) -> MemorySemantics {
        let bits = self.known_operand(inst, index).map_or(u32::MAX, |bits| bits as u32);
        MemorySemantics::from_bits_truncate(bits)
    }

    pub(super) fn scope(&self, inst: Instruction<'a>, index: usize) -> Option<Scope> {
        Scope::from_u32(self.known_operand(inst, index)? as u32)
    }

    /// Decodes a scope and the memory semantics after it.
    fn fence(&self, inst: Instruction<'a>) -> Fence {
        let semantics = self.semantics(inst, 1);
        let global = semantics.intersects(
            MemorySemantics::CROSS_WORKGROUP_MEMORY
                | MemorySemantics::UNIFORM_MEMORY
                | MemorySemantics::IMAGE_MEMORY,
        );
        let is_narrow = matches!(
            self.scope(inst, 0),
            Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation)
        );
        Fence {
            order: memory_order(semantics),
            scope: if global && !is_narrow { MemoryScope::Device } else { MemoryScope::Group },
            local: semantics.contains(MemorySemantics::WORKGROUP_MEMORY),
            global,
        }
    }

    fn barrier(&mut self, inst: Instruction<'a>) -> Result<()> {
        let mut fence = Fence { order: MemoryOrder::AcquireRelease, ..self.fence(inst.skip(1)) };
        // Shaders put a fence before a barrier, which on some devices only a barrier can replace.
        if self.shared.index.flavour == Flavour::Shader {
            fence = Fence { local: true, global: true, ..fence };
        }
        match self.scope(inst, 0) {
            Some(Scope::Workgroup) => self.builder.effect(ir::Op::Barrier(fence), &[]),
            Some(Scope::Subgroup) => {
                let flags = u64::from(fence.local) | u64::from(fence.global) << 1;
                let is_wide = fence.scope == MemoryScope::Device;
                let scope = if is_wide { DEVICE_SCOPE } else { SUB_GROUP_SCOPE };
                let args: [LibraryArgument; 2] = [flags, scope].map(|it| self.int_argument(it));
                self.call_library("sub_group_barrier", &args)?;
            }
            _ => return fail("a barrier must be for the work-group or the sub-group"),
        }
        Ok(())
    }

    fn atomic(&mut self, inst: Instruction<'a>, op: AtomicOp) -> Result<()> {
        let place = self.pointee(inst, 0)?;
        let ty = place.ty.scalar()?;
        require!(place.ty.lanes.len() == 1 && ty != Type::Bool, "its pointer must be to a number");
        // The operations that only move a value take its bits.
        let held = if op.binary().is_some() { ty } else { ty.as_int() };
        let mut args = Values::from_slice(&[place.pointer]);
        for operand in self.atomic_operands(inst, ty)? {
            require!(self.builder.ty(operand) == ty, "the memory holds another type");
            args.push(self.builder.reinterpret(operand, held));
        }
        let space = self.builder.ty(place.pointer).space();
        let before = if space == Some(Space::Private) {
            self.plain_update(op, &args, held)
        } else {
            // Khronos's translator gives OpenCL C 1.2's atomics the scope of a group, although
            // they are atomic for the device. So the operand is ignored.
            let scope =
                if space == Some(Space::Local) { MemoryScope::Group } else { MemoryScope::Device };
            let mut semantics = self.semantics(inst, 2);
            if op == AtomicOp::CompareExchange {
                semantics |= self.semantics(inst, 3);
            }
            let atomic = ir::Op::Atomic { op, order: memory_order(semantics), scope };
            if op == AtomicOp::Store {
                self.builder.effect(atomic, &args);
                return Ok(());
            }
            self.builder.value(atomic, &args, held)
        };
        let before = self.builder.reinterpret(before, ty);
        self.define_converted(inst, Values::from_slice(&[before]))
    }

    /// Returns the operands that the IR's atomic takes after its pointer.
    fn atomic_operands(&mut self, inst: Instruction<'a>, ty: Type) -> Result<Vec<Value>> {
        Ok(match inst.op {
            Op::AtomicLoad => Vec::new(),
            Op::AtomicFlagClear => vec![self.builder.int(ty, 0)],
            Op::AtomicIIncrement | Op::AtomicFlagTestAndSet => vec![self.builder.int(ty, 1)],
            Op::AtomicIDecrement => vec![self.builder.int(ty, -1)],
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                vec![self.scalar(inst, 5)?, self.scalar(inst, 4)?]
            }
            Op::AtomicISub => {
                let zero = self.builder.int(ty, 0);
                let operand = self.scalar(inst, 3)?;
                vec![self.builder.binary(Binary::Sub, zero, operand)]
            }
            _ => vec![self.scalar(inst, 3)?],
        })
    }

    /// Applies an atomic operation to memory that no other work-item sees, and returns the value
    /// before.
    fn plain_update(&mut self, op: AtomicOp, args: &[Value], ty: Type) -> Value {
        let builder = &mut self.builder;
        let before = builder.load(args[0], ty);
        let after = match (op.binary(), &args[1..]) {
            (Some(op), &[operand]) => builder.binary(op, before, operand),
            (_, &[expected, new]) => {
                let is_expected = builder.compare(Compare::Eq, before, expected);
                builder.select(is_expected, new, before)
            }
            (_, &[new]) => new,
            _ => before,
        };
        builder.store(args[0], after);
        before
    }
}
