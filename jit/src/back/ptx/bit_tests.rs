//! Works around two bugs in NVIDIA's compiler for sm_90 and later, as of CUDA 13.0.
//!
//! That compiler turns the tests of a byte's bits into one instruction, which fills all seven
//! predicate registers. A warp instruction whose members are not constant needs one more, and the
//! compilation fails with error C7600. Radix sorts and prefix matches have just that shape. The
//! same `and`, written as a `lop3`, is left alone. A plain `and` follows it at no cost, since the
//! compiler crashes if a `lop3` decides whether an atomic addition runs.
//!
//! It also keeps an integer that is only ever 0 or 1 in a predicate register. A ballot on whether
//! that integer equals 1 then gets the opposite vote. A vote that passes through a `lop3` is safe.

use super::function::PtxWriter;
use super::registers::{PtxRegister, RegisterClass};
use crate::ir::{Binary, Compare, Function, Inst, Module, Op, Value};

/// The truth table of `lop3` that gives the `and` of its first two operands.
const AND_TABLE: u8 = 0xc0;

/// Returns whether a module's tests of single bits must be hidden from the compiler.
pub fn must_be_hidden(module: &Module) -> bool {
    module.functions.iter().any(has_variable_members)
}

fn has_variable_members(function: &Function) -> bool {
    function.body.any(&mut |inst| {
        let is_warp = matches!(inst.op, Op::Warp { .. });
        is_warp && inst.args.last().is_some_and(|&members| function.as_constant(members).is_none())
    })
}

impl PtxWriter<'_> {
    /// Returns a predicate with this vote, whose origin the compiler cannot see.
    pub(super) fn hidden_vote(&mut self, vote: Value) -> PtxRegister {
        let plain = self.register(vote);
        if self.is_bit_test(vote) {
            return plain;
        }
        let word = self.temporary(RegisterClass::Bits32);
        let hidden = self.temporary(RegisterClass::Predicate);
        emit!(self, "selp.b32 {word}, 1, 0, {plain}");
        emit!(self, "lop3.b32 {word}, {word}, 1, 0, {AND_TABLE:#x}");
        emit!(self, "setp.ne.s32 {hidden}, {word}, 0");
        hidden
    }

    /// Whether a vote is `a & b != 0`, which is safe as it is. A radix sort has hundreds.
    fn is_bit_test(&self, vote: Value) -> bool {
        self.definitions.get(vote).is_some_and(|test| {
            let [bits, zero, _] = test.args;
            test.op == Op::Compare(Compare::Ne)
                && self.function.as_constant(zero) == Some(0)
                && self.definitions.binary(bits, Binary::And).is_some()
        })
    }

    /// Writes an `and` if it tests a single bit, and returns whether it did.
    pub(super) fn hidden_bit_test(&mut self, inst: &Inst) -> bool {
        let Some(bit) = self.function.as_constant(inst.args[1]) else { return false };
        if !bit.is_power_of_two() {
            return false;
        }
        let from = self.register(inst.args[0]);
        let to = self.register(inst.result());
        if to.class == RegisterClass::Bits32 {
            emit!(self, "lop3.b32 {to}, {from}, {bit}, 0, {AND_TABLE:#x}");
            emit!(self, "and.b32 {to}, {to}, {bit}");
            return true;
        }
        let [low, high] = [(); 2].map(|()| self.temporary(RegisterClass::Bits32));
        emit!(self, "mov.b64 {{{low}, {high}}}, {from}");
        emit!(self, "lop3.b32 {low}, {low}, {}, 0, {AND_TABLE:#x}", bit as u32);
        emit!(self, "lop3.b32 {high}, {high}, {}, 0, {AND_TABLE:#x}", bit >> 32);
        emit!(self, "mov.b64 {to}, {{{low}, {high}}}");
        emit!(self, "and.b64 {to}, {to}, {bit:#x}");
        true
    }
}
