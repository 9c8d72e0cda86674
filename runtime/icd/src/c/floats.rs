//! Shields the library from the program's floating-point mode. A C program may flush subnormals,
//! change the rounding or enable traps, as with `-ffast-math` or `feenableexcept`. None of that may
//! reach the compiler, whose results are cached, nor kernels, nor the threads that a call starts.

/// Gives the thread the default floating-point mode, and restores the program's when dropped.
pub struct DefaultFloatMode(Option<register::Bits>);

impl DefaultFloatMode {
    pub fn enter() -> Self {
        let own = register::get();
        if own & register::MODE == register::USUAL {
            return Self(None);
        }
        register::set(register::USUAL);
        Self(Some(own))
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if let Some(own) = self.0 {
            register::set(own);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub type Bits = u32;
    /// The control bits. The others are flags of past exceptions.
    pub const MODE: Bits = 0xffc0;
    pub const USUAL: Bits = 0x1f80;

    pub fn get() -> Bits {
        let mut bits = 0;
        // SAFETY: the instruction writes only these four bytes.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack)) };
        bits
    }

    pub fn set(bits: Bits) {
        // SAFETY: the mode is the one that Rust expects, or the caller's own on the way back to it.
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
        // SAFETY: the instruction only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack)) };
        bits
    }

    pub fn set(bits: Bits) {
        // SAFETY: the mode is the one that Rust expects, or the caller's own on the way back to it.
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
