//! Writes loads, stores, atomics and fences.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use super::function::PtxWriter;
use super::registers::{PtxRegister, VectorOperand};
use crate::ir::{
    AtomicOp, Fence, FloatFormat, Inst, MemoryOrder, MemoryScope, Op, Space, Value, arithmetic_ops,
    control_flow_ops, lowered_ops,
};

/// The first architecture whose accesses state their order and scope. Earlier ones have only
/// `membar` and `volatile`.
const SM_WITH_ORDERS: u32 = 70;

struct PtxAddress {
    base: PtxRegister,
    offset: i32,
}

impl fmt::Display for PtxAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            0 => write!(f, "[{}]", self.base),
            offset => write!(f, "[{}+{offset}]", self.base),
        }
    }
}

fn state_space(space: Space) -> &'static str {
    match space {
        Space::Private => "local",
        Space::Local => "shared",
        Space::Global | Space::Constant => "global",
        Space::Generic => unreachable!("generic pointers have been lowered"),
    }
}

fn scope_name(scope: MemoryScope) -> &'static str {
    if scope == MemoryScope::Group { "cta" } else { "gpu" }
}

impl PtxWriter<'_> {
    pub fn memory(&mut self, inst: &Inst) {
        match inst.op {
            Op::Slot { size, align } => {
                let to = self.register(inst.result());
                let number = inst.result().0;
                _ = writeln!(
                    self.declarations,
                    "\t.local .align {align} .b8 $slot{number}[{}];",
                    size.max(1)
                );
                emit!(self, "mov.u32 {to}, $slot{number}");
            }
            Op::Address(variable) => {
                let to = self.register(inst.result());
                emit!(self, "mov.u32 {to}, {}", self.shared.address(variable));
            }
            Op::Argument(offset) => {
                let to = self.register(inst.result());
                emit!(self, "ld.param.{} {to}, [$arguments+{offset}]", to.class.type_name());
            }
            Op::Load(_) | Op::Store(_) => self.access(&[inst]),
            Op::Atomic { op, order, scope } => self.atomic(op, order, scope, inst),
            Op::Fence(Fence { order, scope, local, global }) => {
                if local || global {
                    self.fence(order, if global { scope } else { MemoryScope::Group });
                }
            }
            Op::Barrier(Fence { order, scope, global, .. }) => {
                // The barrier itself orders all memory within the group.
                let beyond_group = if global && scope == MemoryScope::Device {
                    order
                } else {
                    MemoryOrder::Relaxed
                };
                self.fence(beyond_group, scope);
                emit!(self, "bar.sync 0");
                self.fence(beyond_group, scope);
            }
            arithmetic_ops!()
            | control_flow_ops!()
            | lowered_ops!()
            | Op::Offset
            | Op::Hardware(..)
            | Op::Warp { .. }
            | Op::Binding(_)
            | Op::Call(_) => {
                unreachable!("`{}` is written elsewhere, or has been lowered", inst.op.name())
            }
        }
    }

    pub fn space(&self, pointer: Value) -> Space {
        self.ty(pointer).space().expect("an access has a pointer")
    }

    fn address(&mut self, pointer: Value) -> PtxAddress {
        let (base, offset) = self.definitions.base_and_offset(self.function, pointer);
        PtxAddress { base: self.register(base), offset }
    }

    /// Writes one load or store, or adjacent ones, lowest first, as a vector access.
    pub fn access(&mut self, members: &[&Inst]) {
        let moved = |inst: &Inst| inst.results.first().copied().unwrap_or_else(|| inst.args[1]);
        let first = members[0];
        let (Op::Load(access) | Op::Store(access)) = first.op else {
            unreachable!("only accesses make vectors")
        };
        let space = self.space(first.args[0]);
        let address = self.address(first.args[0]);
        let registers: SmallVec<[_; 4]> =
            members.iter().map(|inst| self.register(moved(inst))).collect();
        let (before, after) = match space {
            Space::Local | Space::Global | Space::Constant if access.volatile => (".volatile", ""),
            Space::Constant => ("", ".nc"),
            Space::Global if access.unchanging => ("", ".nc"),
            _ => ("", ""),
        };
        let space = state_space(space);
        let is_load = matches!(first.op, Op::Load(_));
        let write = |this: &mut Self, registers: &[PtxRegister], bits: u32| {
            let elements = VectorOperand(registers);
            let vector = ["", ".v2", ".v4"][registers.len() / 2];
            if is_load {
                emit!(this, "ld{before}.{space}{after}{vector}.b{bits} {elements}, {address}");
            } else {
                emit!(this, "st{before}.{space}{vector}.b{bits} {address}, {elements}");
            }
        };
        if registers.len() == 8 {
            return self.in_pairs(&registers, is_load, |this, words| write(this, words, 32));
        }
        write(self, &registers, self.ty(moved(first)).bits());
    }

    fn fence(&mut self, order: MemoryOrder, scope: MemoryScope) {
        match order {
            MemoryOrder::Relaxed => {}
            _ if self.sm < SM_WITH_ORDERS => {
                emit!(self, "membar.{}", if scope == MemoryScope::Group { "cta" } else { "gl" });
            }
            MemoryOrder::Sequential => emit!(self, "fence.sc.{}", scope_name(scope)),
            _ => emit!(self, "fence.acq_rel.{}", scope_name(scope)),
        }
    }

    fn atomic(&mut self, op: AtomicOp, order: MemoryOrder, scope: MemoryScope, inst: &Inst) {
        let acquires =
            op != AtomicOp::Store && !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Release);
        let releases =
            op != AtomicOp::Load && !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Acquire);
        let has_orders = self.sm >= SM_WITH_ORDERS;
        let space = self.space(inst.args[0]);
        // Local memory is invisible beyond the group.
        let scope = if space == Space::Local { MemoryScope::Group } else { scope };
        let ordering = if has_orders {
            let name = match (acquires, releases) {
                (false, false) => "relaxed",
                (false, true) => "release",
                (true, false) => "acquire",
                (true, true) => "acq_rel",
            };
            format!(".{name}.{}", scope_name(scope))
        } else {
            if matches!(op, AtomicOp::Load | AtomicOp::Store) { ".volatile" } else { "" }.to_owned()
        };
        if order == MemoryOrder::Sequential || (releases && !has_orders) {
            self.fence(order, scope);
        }
        self.atomic_access(op, &format!("{ordering}.{}", state_space(space)), inst);
        if acquires && !has_orders {
            self.fence(order, scope);
        }
    }

    fn atomic_access(&mut self, op: AtomicOp, modifiers: &str, inst: &Inst) {
        let address = self.address(inst.args[0]);
        let values = inst.results.iter().chain(&inst.args[1..]);
        let registers: SmallVec<[_; 3]> = values.map(|&value| self.register(value)).collect();
        let first = registers[0];
        let bits = registers[0].class.bits();
        let name = match op {
            AtomicOp::Load => return emit!(self, "ld{modifiers}.b{bits} {first}, {address}"),
            AtomicOp::Store => return emit!(self, "st{modifiers}.b{bits} {address}, {first}"),
            AtomicOp::CompareExchange => {
                let expected = registers[1];
                let new = registers[2];
                return emit!(
                    self,
                    "atom{modifiers}.cas.b{bits} {first}, {address}, {expected}, {new}"
                );
            }
            AtomicOp::Exchange => "exch.b",
            AtomicOp::Add => "add.u",
            AtomicOp::And => "and.b",
            AtomicOp::Or => "or.b",
            AtomicOp::Xor => "xor.b",
            AtomicOp::UMin => "min.u",
            AtomicOp::UMax => "max.u",
            AtomicOp::SMin => "min.s",
            AtomicOp::SMax => "max.s",
            AtomicOp::FAdd => match self.ty(inst.result()).expect_float() {
                FloatFormat::F16 => "add.noftz.f",
                FloatFormat::BF16 => "add.noftz.bf",
                FloatFormat::F32 | FloatFormat::F64 => "add.f",
            },
            AtomicOp::FMin | AtomicOp::FMax => unreachable!("`{op}` has been expanded"),
        };
        emit!(self, "atom{modifiers}.{name}{bits} {first}, {address}, {}", registers[1]);
    }
}
