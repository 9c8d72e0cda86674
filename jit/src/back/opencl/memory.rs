//! Writes objects, arguments, loads, stores, atomics and fences.

use petrary_target::layout::BINDING_SHIFT;

use super::function::{OpenClWriter, native_type, qualifier, signed_type};
use super::prelude::orders_device;
use crate::ir::{
    AtomicOp, Fence, Inst, MemoryOrder, Op, Space, Type, Value, arithmetic_ops, control_flow_ops,
    lowered_ops,
};

const ALL_MEMORY: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

fn flags(fence: Fence) -> &'static str {
    match (fence.local, fence.global) {
        (true, true) => ALL_MEMORY,
        (true, false) => "CLK_LOCAL_MEM_FENCE",
        (false, true) => "CLK_GLOBAL_MEM_FENCE",
        (false, false) => "0",
    }
}

impl OpenClWriter<'_> {
    pub fn memory(&mut self, inst: &Inst) {
        let expression = match inst.op {
            Op::Slot { .. } => format!("s{}", inst.result().0),
            Op::Address(id) if self.module[id].size.is_none() => "(local uchar *)dynamic".into(),
            Op::Address(id) => format!("l{}", id.0),
            Op::Binding(number) if self.needs.pointer_integers => {
                format!("_point(b{number}, {:#x}UL)", (u64::from(number) + 1) << BINDING_SHIFT)
            }
            Op::Binding(number) => format!("b{number}"),
            Op::Argument(offset) => {
                let ty = self.ty(inst.result());
                let to = native_type(ty);
                let int = native_type(ty.as_int());
                format!("as_{to}(({int})(arguments.words[{}] >> {}))", offset / 8, offset % 8 * 8)
            }
            Op::Load(access) => self.object(inst.args[0], self.ty(inst.result()), access.volatile),
            Op::Store(access) => {
                let object = self.object(inst.args[0], self.ty(inst.args[1]), access.volatile);
                return emit!(self, "{object} = {};", self.name(inst.args[1]));
            }
            Op::Atomic { op, order, .. } => return self.atomic(op, order, inst),
            Op::Fence(fence) => return self.fence(flags(fence), inst),
            Op::Barrier(fence) => return emit!(self, "barrier({});", flags(fence)),
            arithmetic_ops!()
            | control_flow_ops!()
            | lowered_ops!()
            | Op::Offset
            | Op::Hardware(..)
            | Op::Warp { .. }
            | Op::Call(_) => {
                unreachable!("`{}` is written elsewhere, or has been lowered", inst.op.name())
            }
        };
        self.define(inst.result(), format_args!("{expression}"));
    }

    /// Writes adjacent loads or stores, lowest first, as one vector access. The driver's compiler
    /// could not merge them, since it is not told their alignment.
    pub fn vector(&mut self, members: &[&Inst]) {
        let (base, offset) = self.definitions.base_and_offset(self.function, members[0].args[0]);
        let element = native_type(self.function.accessed_type(members[0]).as_int());
        let count = members.len();
        let object = format!(
            "*({} _{element}{count} *)({} + {offset})",
            qualifier(self.space(base)),
            self.cast(base, format_args!("uchar"))
        );
        let parts = members.iter().enumerate().map(|(lane, inst)| {
            let ty = native_type(self.function.accessed_type(inst));
            match inst.results.first() {
                Some(&result) => format!("{} = as_{ty}(all.s{lane});", self.name(result)),
                None => format!("as_{element}(({ty}){})", self.name(inst.args[1])),
            }
        });
        let parts: Vec<_> = parts.collect();
        if members[0].results.is_empty() {
            emit!(self, "{object} = ({element}{count})({});", parts.join(", "));
        } else {
            emit!(self, "{{ {element}{count} all = {object}; {} }}", parts.join(" "));
        }
    }

    fn space(&self, pointer: Value) -> Space {
        self.ty(pointer).space().expect("an access has a pointer")
    }

    /// Writes a fence. Drivers differ in which of the three functions reach beyond the group.
    fn fence(&mut self, flags: &str, inst: &Inst) {
        emit!(self, "mem_fence({flags});");
        if orders_device(&inst.op) {
            emit!(self, "write_mem_fence({flags}); read_mem_fence({flags});");
        }
    }

    /// Returns the pointer, cast to point to the type `target`.
    pub fn cast(&self, pointer: Value, target: std::fmt::Arguments<'_>) -> String {
        let ty = self.ty(pointer);
        let space = qualifier(self.space(pointer));
        format!(
            "({space} {target} *){}{}",
            self.name(pointer),
            if self.carries_bits(ty) { ".at" } else { "" }
        )
    }

    fn object(&self, pointer: Value, ty: Type, volatile: bool) -> String {
        let is_shared = self.needs.orders_device && self.ty(pointer) == Type::Ptr(Space::Global);
        let volatile = if volatile || is_shared { "volatile " } else { "" };
        format!("*{}", self.cast(pointer, format_args!("{volatile}_{}", native_type(ty))))
    }

    /// Writes an atomic. OpenCL 1.2's atomics are relaxed, have the device's scope, and all both
    /// read and write.
    fn atomic(&mut self, op: AtomicOp, order: MemoryOrder, inst: &Inst) {
        let name = match op {
            AtomicOp::Load | AtomicOp::Add => "add",
            AtomicOp::Store | AtomicOp::Exchange => "xchg",
            AtomicOp::CompareExchange => "cmpxchg",
            AtomicOp::And => "and",
            AtomicOp::Or => "or",
            AtomicOp::Xor => "xor",
            AtomicOp::UMin | AtomicOp::SMin => "min",
            AtomicOp::UMax | AtomicOp::SMax => "max",
            AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax => {
                unreachable!("`{op}` has been expanded")
            }
        };
        let ty = self.ty(inst.results.first().copied().unwrap_or_else(|| inst.args[1]));
        let prefix = if ty == Type::I64 { "atom" } else { "atomic" };
        let ty = if matches!(op, AtomicOp::SMin | AtomicOp::SMax) {
            signed_type(ty)
        } else {
            native_type(ty)
        };
        let operands: String = match op {
            AtomicOp::Load => format!(", ({ty})0"),
            _ => inst.args[1..].iter().map(|&arg| format!(", ({ty}){}", self.name(arg))).collect(),
        };
        let call = format!(
            "{prefix}_{name}({}{operands})",
            self.cast(inst.args[0], format_args!("volatile {ty}"))
        );
        if !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Acquire) {
            self.fence(ALL_MEMORY, inst);
        }
        match inst.results.first() {
            Some(&result) => self.define(result, format_args!("{call}")),
            None => emit!(self, "{call};"),
        }
        if !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Release) {
            self.fence(ALL_MEMORY, inst);
        }
    }
}
