//! Emulates fences, ordered atomics and the barrier of a sub-group, which WGSL lacks.
//!
//! In a kernel that has them, all shared memory is accessed atomically, which bypasses private
//! caches, and each store is an exchange. So every access gives a result once it has taken effect.
//! A fence computes a zero from all results so far, in a way that the driver cannot see through,
//! and later accesses add that zero to their addresses. They therefore cannot start before the
//! earlier ones have completed.

use crate::ir::{MemoryOrder, MemoryScope, Module, Op, Space, SubGroupOp, Type};

pub const DECLARATIONS: &str = "var<private> results: u32;\nvar<private> delay: u32;\n";
pub const FENCE: &str = "delay = results & arguments[0].z;";
/// A fence that waits for the results of all lanes.
pub const SUB_GROUP_BARRIER: &str = "delay = subgroupOr(results) & arguments[0].z;";

/// The address spaces whose accesses are kept in order.
#[derive(Clone, Copy, Default)]
pub struct OrderedSpaces {
    pub global: bool,
    pub local: bool,
}

impl OrderedSpaces {
    pub fn of(module: &Module) -> Self {
        let mut ordered = Self::default();
        let mut signals_locally = false;
        for function in &module.functions {
            function.body.walk(&mut |inst| {
                let signals = match inst.op {
                    Op::Fence(fence) => {
                        ordered.global |= fence.global;
                        ordered.local |= fence.local;
                        false
                    }
                    Op::Barrier(fence) => {
                        ordered.global |= fence.global && fence.scope == MemoryScope::Device;
                        false
                    }
                    Op::Warp { op: SubGroupOp::Barrier { global }, .. } => {
                        ordered = Self { global: ordered.global || global, local: true };
                        signals_locally = true;
                        false
                    }
                    Op::Atomic { order, .. } => {
                        if order != MemoryOrder::Relaxed {
                            ordered = Self { global: true, local: true };
                        }
                        true
                    }
                    Op::Load(access) | Op::Store(access) => access.volatile,
                    _ => false,
                };
                signals_locally |= signals && function.ty(inst.args[0]) == Type::Ptr(Space::Local);
            });
        }
        // Without atomic or volatile local accesses, only barriers can signal that local memory is
        // ready.
        Self { local: ordered.local && signals_locally, ..ordered }
    }

    pub fn any(self) -> bool {
        self.global || self.local
    }
}
