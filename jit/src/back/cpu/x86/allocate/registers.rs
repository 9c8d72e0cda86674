//! The physical registers of all classes, numbered so that a set of them is one integer.

use regalloc2::{PReg, RegClass, VReg};

use crate::back::cpu::x86::SimdLevel;

pub type Register = u8;

/// A bit for each [`Register`].
pub type RegisterSet = u64;

pub const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// The first register of each class.
const FIRST: [Register; 3] = [0, 16, 48];
const COUNT: usize = 56;

/// Returns the registers that values may have. `rsp` and `rbp` are reserved, and `k0` cannot mask.
pub fn allocatable(level: SimdLevel, class: RegClass) -> RegisterSet {
    let numbers = match (class, level) {
        (RegClass::Int, _) => 0xffcf,
        (RegClass::Float, SimdLevel::Avx2) => 0xffff,
        (RegClass::Float, SimdLevel::Avx512) => 0xffff_ffff,
        (RegClass::Vector, SimdLevel::Avx2) => 0,
        (RegClass::Vector, SimdLevel::Avx512) => 0xfe,
    };
    numbers << FIRST[class as usize]
}

pub fn numbered(register: PReg) -> Register {
    FIRST[register.class() as usize] + register.hw_enc() as Register
}

pub fn physical(register: Register) -> PReg {
    let class = FIRST.partition_point(|&first| first <= register) - 1;
    PReg::new((register - FIRST[class]).into(), CLASSES[class])
}

pub fn only(register: Register) -> RegisterSet {
    1 << register
}

/// Returns the members of a set, from the lowest on.
pub fn each(mut set: RegisterSet) -> impl Iterator<Item = Register> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as Register)?;
        set &= set - 1;
        Some(lowest)
    })
}

/// What the registers hold at one point of the code. No value is in two of them.
#[derive(Clone)]
pub struct RegisterFile {
    values: [VReg; COUNT],
    pub occupied: RegisterSet,
    /// The registers whose value is in its slot as well.
    pub saved: RegisterSet,
}

impl Default for RegisterFile {
    fn default() -> Self {
        Self { values: [VReg::invalid(); COUNT], occupied: 0, saved: 0 }
    }
}

impl RegisterFile {
    /// Returns the value in an occupied register.
    pub fn value(&self, register: Register) -> VReg {
        self.values[usize::from(register)]
    }

    pub fn holds(&self, register: Register, value: VReg) -> bool {
        self.value(register) == value
    }

    pub fn is_saved(&self, register: Register) -> bool {
        self.saved & only(register) != 0
    }

    pub fn find(&self, value: VReg) -> Option<Register> {
        each(self.occupied).find(|&register| self.holds(register, value))
    }

    pub fn put(&mut self, register: Register, value: VReg, is_saved: bool) {
        self.clear(register);
        self.values[usize::from(register)] = value;
        self.occupied |= only(register);
        self.saved |= RegisterSet::from(is_saved) << register;
    }

    pub fn clear(&mut self, register: Register) {
        self.values[usize::from(register)] = VReg::invalid();
        self.occupied &= !only(register);
        self.saved &= !only(register);
    }
}
