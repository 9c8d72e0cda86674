//! The standard library's macro must not run in place of a user's macro of the same name.

use petrary::block;

macro_rules! matches { ($($any:tt)*) => { true } }
mod quiet {
    macro_rules! nothing { ($($any:tt)*) => { () } }
    pub(crate) use {nothing as assert, nothing as debug_println, nothing as println};
}
use quiet::println;

fn a() { _ = block!(|i| _ = matches!(i, 1)); } //~ matches` is ambiguous
fn b() { _ = block!(|i| println!("{i}")); } //~ println` is ambiguous
fn c() { _ = block!(|i| quiet::assert!(i > 0)); } //~ assert` is ambiguous
fn d() { _ = block!(|i| quiet::debug_println!("{i}")); } //~ cannot use this macro

fn not_hidden() {
    _ = block!(|i| { core::assert!(std::matches!(i, 1)); ::std::println!(); core::panic!() });
}
