//! Places the operands of one instruction.

use regalloc2::{Operand, OperandConstraint, OperandKind, OperandPos, VReg};

use super::lifetimes::Lifetimes;
use super::registers::{Register, RegisterSet, allocatable, each, numbered, only};
use super::{Allocator, Location, Move};
use crate::back::cpu::x86::code::{Action, X86Inst};

/// The most partners that are followed in search of a register to prefer.
const MAX_PARTNERS: usize = 8;

impl Allocator<'_> {
    pub(super) fn instruction(&mut self, inst: &X86Inst) {
        if let Action::Call(_) = inst.action {
            for register in each(self.registers.occupied) {
                self.evict(register);
            }
        }
        let first = self.operands.len();
        self.operands.resize(first + inst.operands.len(), Location::Register(0));
        let fixed = self.place_fixed(&inst.operands, first);
        let read = self.place_inputs(&inst.operands, first, fixed);
        self.place_results(&inst.operands, first, fixed, read);
    }

    /// Empties the registers that the instruction names itself, fills those that it reads, and
    /// returns them all.
    fn place_fixed(&mut self, operands: &[Operand], first: usize) -> RegisterSet {
        let register_of = |operand: &Operand| match operand.constraint() {
            OperandConstraint::FixedReg(register) => Some(numbered(register)),
            _ => None,
        };
        let fixed = operands.iter().filter_map(register_of).fold(0, |set, it| set | only(it));
        if fixed == 0 {
            return 0;
        }
        let before = self.registers.clone();
        for register in each(fixed & before.occupied) {
            let value = before.value(register);
            let mut reads = operands.iter().filter(|operand| operand.vreg() == value);
            if self.ends_here(value) && reads.all(|read| register_of(read) == Some(register)) {
                continue;
            }
            match self.free_register(value, fixed) {
                Some(other) => {
                    self.push_move(Location::Register(register), Location::Register(other));
                    self.registers.clear(register);
                    self.assign(other, value, before.is_saved(register));
                }
                None => self.evict(register),
            }
        }
        for (index, operand) in operands.iter().enumerate() {
            let Some(register) = register_of(operand) else { continue };
            self.operands[first + index] = Location::Register(register);
            if operand.kind() == OperandKind::Use && !before.holds(register, operand.vreg()) {
                self.push_move(self.locate(operand.vreg()), Location::Register(register));
            }
        }
        fixed
    }

    /// Brings the other inputs into registers, and returns those.
    fn place_inputs(&mut self, operands: &[Operand], first: usize, fixed: u64) -> RegisterSet {
        let inputs = operands.iter().enumerate().filter(|(_, it)| it.kind() == OperandKind::Use);
        let present = inputs.clone().filter_map(|(_, operand)| self.register_of(operand.vreg()));
        let mut read = present.fold(0, |set, register| set | only(register));
        for (index, operand) in inputs.clone() {
            if operand.constraint() == OperandConstraint::Reg {
                let value = operand.vreg();
                let register = self.register_of(value).unwrap_or_else(|| {
                    let register = self.make_room(value, fixed | read);
                    self.load(register, value);
                    register
                });
                read |= only(register);
                self.operands[first + index] = Location::Register(register);
            }
        }
        for (index, operand) in inputs {
            if operand.constraint() == OperandConstraint::Any {
                let value = operand.vreg();
                if self.register_of(value).is_none()
                    && let Some(register) = self.register_to_spare(value, fixed)
                {
                    self.load(register, value);
                    read |= only(register);
                }
                self.operands[first + index] = self.locate(value);
            }
        }
        read
    }

    /// Returns a register for a value that the instruction could read from the stack, if the value
    /// is soon needed again and registers are not scarce.
    fn register_to_spare(&self, value: VReg, fixed: RegisterSet) -> Option<Register> {
        let free = allocatable(self.code.level, value.class()) & !self.registers.occupied;
        if free.count_ones() < 3 || self.ends_here(value) {
            return None;
        }
        let distance = self.lifetimes.distance(self.code, value, self.position + 1);
        if Lifetimes::is_near(distance) { self.free_register(value, fixed) } else { None }
    }

    fn place_results(&mut self, operands: &[Operand], first: usize, fixed: u64, read: u64) {
        let results = operands.iter().enumerate().filter(|(_, it)| it.kind() == OperandKind::Def);
        let mut taken = fixed;
        // These results are written while the instruction still needs its inputs.
        for (index, result) in results.clone() {
            let register = match (result.constraint(), result.pos()) {
                (OperandConstraint::Reuse(input), _) => {
                    let value = operands[input].vreg();
                    let register = self.overwritable(value, result.vreg(), taken | read);
                    self.operands[first + input] = Location::Register(register);
                    register
                }
                (OperandConstraint::Reg, OperandPos::Early) => {
                    self.make_room(result.vreg(), taken | read)
                }
                _ => continue,
            };
            self.define(register, result.vreg());
            self.operands[first + index] = Location::Register(register);
            taken |= only(register);
        }
        for operand in operands.iter().filter(|operand| operand.kind() == OperandKind::Use) {
            self.release_if_over(operand.vreg());
        }
        for (index, result) in results.clone() {
            let register = match (result.constraint(), result.pos()) {
                (OperandConstraint::FixedReg(register), _) => numbered(register),
                (OperandConstraint::Reg, OperandPos::Late) => self.make_room(result.vreg(), taken),
                _ => continue,
            };
            self.define(register, result.vreg());
            self.operands[first + index] = Location::Register(register);
            taken |= only(register);
        }
        for (_, result) in results {
            self.release_if_over(result.vreg());
        }
    }

    /// Returns a register with the input that the instruction may overwrite with its result.
    fn overwritable(&mut self, input: VReg, result: VReg, taken: RegisterSet) -> Register {
        let own = self.register_of(input).expect("the input has been placed");
        if self.ends_here(input) {
            return own;
        }
        let register = self.make_room(result, taken & !only(own));
        if register != own {
            self.push_move(Location::Register(own), Location::Register(register));
        }
        register
    }

    fn ends_here(&self, value: VReg) -> bool {
        self.lifetimes.end(value) <= self.position
    }

    fn release_if_over(&mut self, value: VReg) {
        if self.ends_here(value)
            && let Some(register) = self.register_of(value)
        {
            self.registers.clear(register);
        }
    }

    fn register_of(&self, value: VReg) -> Option<Register> {
        self.homes[value.vreg()].filter(|&register| self.registers.holds(register, value))
    }

    fn locate(&self, value: VReg) -> Location {
        self.register_of(value).map_or(Location::Slot(value), Location::Register)
    }

    /// Returns a free register for the value. It prefers the one that the value had before, or else
    /// the one that a jump will want it in.
    pub(super) fn free_register(&self, value: VReg, taken: RegisterSet) -> Option<Register> {
        let free = allocatable(self.code.level, value.class()) & !self.registers.occupied & !taken;
        let partner = |value: &VReg| self.lifetimes.partners[value.vreg()];
        let mut partners = std::iter::successors(Some(value), partner).take(MAX_PARTNERS);
        let preferred = partners.find_map(|value| self.homes[value.vreg()]);
        if let Some(register) = preferred.filter(|&register| free & only(register) != 0) {
            return Some(register);
        }
        // The registers that the loop's next iteration expects something in are taken last.
        let header = self.lifetimes.loop_around(self.block).and_then(|found| {
            self.headers[self.lifetimes.block_at[found.start] as usize].as_deref()
        });
        let expected = header.map_or(0, |header| header.occupied);
        each(free & !expected).next().or(each(free).next())
    }

    /// Returns a register for the value that is not `taken`, and empties it if need be.
    fn make_room(&mut self, value: VReg, taken: RegisterSet) -> Register {
        self.free_register(value, taken).unwrap_or_else(|| {
            let candidates = each(allocatable(self.code.level, value.class()) & !taken);
            let victim = candidates.max_by_key(|&register| {
                let held = self.registers.value(register);
                let distance = self.lifetimes.distance(self.code, held, self.position + 1);
                // A value that needs no store is a little cheaper to give up.
                distance + if self.registers.is_saved(register) { distance / 2 } else { 0 }
            });
            let victim =
                victim.expect("an instruction has fewer operands than there are registers");
            self.evict(victim);
            victim
        })
    }

    fn evict(&mut self, register: Register) {
        if !self.registers.is_saved(register) {
            self.save(self.position, register, self.registers.value(register));
        }
        self.registers.clear(register);
    }

    pub(super) fn save(&mut self, position: usize, register: Register, value: VReg) {
        let from = Location::Register(register);
        self.moves.push(Move { position, from, to: Location::Slot(value), is_save: true });
    }

    fn load(&mut self, register: Register, value: VReg) {
        self.push_move(Location::Slot(value), Location::Register(register));
        self.assign(register, value, true);
    }

    pub(super) fn define(&mut self, register: Register, value: VReg) {
        self.births[value.vreg()] = Some(register);
        self.assign(register, value, false);
    }

    pub(super) fn assign(&mut self, register: Register, value: VReg, is_saved: bool) {
        self.registers.put(register, value, is_saved);
        self.homes[value.vreg()] = Some(register);
    }

    fn push_move(&mut self, from: Location, to: Location) {
        self.moves.push(Move { position: self.position, from, to, is_save: false });
    }
}
