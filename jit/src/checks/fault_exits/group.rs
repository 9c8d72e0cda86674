//! Makes a whole group leave a loop together.
//!
//! The fault record may change at any time, so one work-item copies it to local memory, and all
//! read that copy in the next iteration.
//!
//! PoCL's compile time multiplies with each barrier in a branch, and with each extra exit from a
//! loop that holds a barrier. So the loop's existing barriers and exit are used where possible.

use petrary_target::target::TargetSpec;

use super::count::{has_one_continue, is_group_size};
use super::exits::{ExistingExit, jumps_out};
use super::{fault_site, if_faults_remain, is_power_of_two};
use crate::analysis::definitions::{Definition, Definitions};
use crate::analysis::loops::exit_test;
use crate::checks::barriers::{GROUP_BARRIER, is_first_of_group};
use crate::checks::{emit_if, return_zeros};
use crate::ir::{
    Binary, Builder, Compare, Fence, Function, Inst, Label, Op, Region, Space, Type, Value, VarId,
    eval,
};

/// A group first polls in this iteration, and then whenever the count has doubled.
pub const FIRST_POLL: u64 = 1 << 10;

/// The local memory through which a group learns of a fault.
#[derive(Clone, Copy)]
pub enum Mailbox {
    /// A word that serves one loop alone.
    Own(VarId),
    /// One of the kernel's variables, for when there is no room for a word. Its first byte is saved
    /// and restored.
    Borrowed(VarId),
}

impl Mailbox {
    pub fn variable(self) -> VarId {
        let (Self::Own(variable) | Self::Borrowed(variable)) = self;
        variable
    }
}

#[derive(Clone, Copy)]
pub struct GroupPoll {
    /// The exit to use. Without one, the group polls at the start of the iteration, and returns.
    pub exit: Option<ExistingExit>,
    /// Whether every iteration passes a barrier that orders local memory.
    has_own_barrier: bool,
}

impl GroupPoll {
    pub fn of(
        function: &Function,
        definitions: &Definitions,
        label: Label,
        loop_inst: &Inst,
    ) -> Self {
        let body = &loop_inst.regions[0];
        let passes_barrier =
            body.insts.iter().any(|inst| always_passes_barrier(function, definitions, inst));
        Self {
            exit: ExistingExit::of(label, body),
            has_own_barrier: passes_barrier && has_one_continue(label, body),
        }
    }

    /// Emits the poll before `inst`, which is the loop's exit or else its first instruction.
    pub fn write(
        self,
        b: &mut Builder,
        inst: &mut Inst,
        iteration: Value,
        mailbox: Mailbox,
        target: &TargetSpec,
    ) {
        let has_faulted = match mailbox {
            Mailbox::Own(copy) => self.poll(b, iteration, copy, target),
            Mailbox::Borrowed(variable) => {
                let is_due = is_time_to_poll(b, iteration);
                poll_through(b, is_due, variable, target)
            }
        };
        match self.exit {
            Some(exit) => exit.take_if(b, inst, has_faulted),
            None => emit_if(b, has_faulted, return_zeros),
        }
    }

    /// Emits a poll, and returns whether the group has learnt of a fault in this iteration.
    fn poll(self, b: &mut Builder, iteration: Value, copy: VarId, target: &TargetSpec) -> Value {
        let phase = b.binary_imm(Binary::And, iteration, FIRST_POLL - 2);
        let is_near = b.compare_imm(Compare::Eq, phase, 0);
        let is_near = if_faults_remain(b, is_near);
        let no = b.bool(false);
        let end = b.begin_if(is_near);
        let even_iteration = b.binary_imm(Binary::And, iteration, !1);
        let is_due = is_power_of_two(b, even_iteration);
        emit_if(b, is_due, |b| {
            let copy = b.value(Op::Address(copy), &[], Type::Ptr(Space::Local));
            let is_odd = b.compare(Compare::Ne, iteration, even_iteration);
            emit_if(b, is_odd, |b| {
                let site = b.load(copy, Type::I32);
                let has_faulted = b.compare_imm(Compare::Ne, site, 0);
                b.break_to(end, &[has_faulted]);
            });
            self.copy_record(b, copy, target);
        });
        b.begin_else(&[no]);
        b.end(&[no])[0]
    }

    fn copy_record(self, b: &mut Builder, copy: Value, target: &TargetSpec) {
        let is_first = is_first_of_group(b);
        emit_if(b, is_first, |b| {
            let site = fault_site(b, target);
            b.store(copy, site);
        });
        if !self.has_own_barrier {
            b.effect(Op::Barrier(GROUP_BARRIER), &[]);
        }
    }
}

pub fn is_time_to_poll(b: &mut Builder, iteration: Value) -> Value {
    let phase = b.binary_imm(Binary::And, iteration, FIRST_POLL - 1);
    let is_near = b.compare_imm(Compare::Eq, phase, 0);
    let is_sparse = is_power_of_two(b, iteration);
    let is_due = b.binary(Binary::And, is_near, is_sparse);
    if_faults_remain(b, is_due)
}

/// As [`GroupPoll::poll`], but within one iteration, and with barriers around every use of the
/// variable.
pub fn poll_through(b: &mut Builder, is_due: Value, variable: VarId, target: &TargetSpec) -> Value {
    let no = b.bool(false);
    let [zero, one] = [0, 1].map(|bit| b.int(Type::I8, bit));
    b.begin_if(is_due);
    let byte = b.value(Op::Address(variable), &[], Type::Ptr(Space::Local));
    let is_first = is_first_of_group(b);
    b.effect(Op::Barrier(GROUP_BARRIER), &[]);

    b.begin_if(is_first);
    let saved = b.load(byte, Type::I8);
    let site = fault_site(b, target);
    let has_faulted = b.compare_imm(Compare::Ne, site, 0);
    let known_fault = b.select(has_faulted, one, zero);
    b.store(byte, known_fault);
    b.begin_else(&[saved]);
    let saved = b.end(&[zero])[0];
    b.effect(Op::Barrier(GROUP_BARRIER), &[]);

    let known_fault = b.load(byte, Type::I8);
    let has_faulted = b.compare_imm(Compare::Ne, known_fault, 0);
    b.effect(Op::Barrier(GROUP_BARRIER), &[]);

    emit_if(b, is_first, |b| b.store(byte, saved));
    b.effect(Op::Barrier(GROUP_BARRIER), &[]);
    b.begin_else(&[has_faulted]);
    b.end(&[no])[0]
}

/// Returns whether every run of the instruction passes a barrier that orders local memory.
fn always_passes_barrier(function: &Function, definitions: &Definitions, inst: &Inst) -> bool {
    let passes_barrier_before_any_jump = |region: &Region, is_passed: &dyn Fn(&Inst) -> bool| {
        let mut certain =
            region.insts.iter().take_while(|inner| jumps_out(inner).is_empty() || is_passed(inner));
        certain.any(|inner| always_passes_barrier(function, definitions, inner))
    };
    match inst.op {
        Op::Barrier(Fence { local, .. }) => local,
        Op::Block(_) => passes_barrier_before_any_jump(&inst.regions[0], &|_| false),
        Op::Loop(label) => passes_barrier_before_any_jump(&inst.regions[0], &|test| {
            exit_test(test, label).is_some_and(|goes_on| {
                first_outcome(function, definitions, inst, test) == Some(goes_on)
            })
        }),
        _ => false,
    }
}

/// Returns the condition of an `if` in the first iteration of its loop, if it is known.
fn first_outcome(
    function: &Function,
    definitions: &Definitions,
    loop_inst: &Inst,
    test: &Inst,
) -> Option<bool> {
    let &Definition { op: ref op @ Op::Compare(compare), args: [a, b, _] } =
        definitions.get(test.args[0])?
    else {
        return None;
    };
    let at_first = |value| {
        let param = loop_inst.regions[0].params.iter().position(|&param| param == value);
        function.as_constant(param.map_or(value, |index| loop_inst.args[index]))
    };
    match compare {
        Compare::ULt if at_first(a) == Some(0) && is_group_size(definitions, b) => {
            return Some(true);
        }
        Compare::ULe if at_first(b) == Some(0) && is_group_size(definitions, a) => {
            return Some(false);
        }
        _ => {}
    }
    let ty = function.ty(a);
    if !ty.is_int() {
        return None;
    }
    eval::evaluate(op, ty, Type::Bool, &[at_first(a)?, at_first(b)?]).map(|bit| bit == 1)
}
