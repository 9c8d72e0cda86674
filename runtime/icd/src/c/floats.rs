//! A C program may flush denormals, round otherwise or trap, as with `-ffast-math` or
//! `feenableexcept`. None of that may reach the compiler, whose results are cached, nor kernels,
//! nor the threads that a call starts.

/// The thread has the usual floating-point mode while this lives.
pub struct UsualMode(Option<register::Bits>);

impl UsualMode {
    pub fn enter() -> Self {
        Self(Some(register::get()).filter(|&own| own & register::MODE != register::USUAL).inspect(
            |_| {
                register::set(register::USUAL);
            },
        ))
    }
}

impl Drop for UsualMode {
    fn drop(&mut self) {
        self.0.into_iter().for_each(register::set);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Bits = u32;
    /// The rest are flags of what has happened.
    pub const MODE: Bits = 0xffc0;
    pub const USUAL: Bits = 0x1f80;

    pub fn get() -> Bits {
        let mut bits = 0;
        // SAFETY: it writes these four bytes.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits
    }

    pub fn set(bits: Bits) {
        // SAFETY: it is the mode that Rust expects, or the caller's own on the way back to it.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Bits = u64;
    pub const MODE: Bits = Bits::MAX;
    pub const USUAL: Bits = 0;

    pub fn get() -> Bits {
        let bits;
        // SAFETY: it only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        bits
    }

    pub fn set(bits: Bits) {
        // SAFETY: it is the mode that Rust expects, or the caller's own on the way back to it.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type Bits = u32;
    pub const MODE: Bits = Bits::MAX;
    pub const USUAL: Bits = 0;

    pub fn get() -> Bits {
        USUAL
    }

    pub fn set(_: Bits) {}
}
