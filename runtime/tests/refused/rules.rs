//! Rust's own rules hold within a block.

use petrary::{Buffer, block};

fn a(x: &Buffer<u32>) { _ = block!(|i| x[i] = 1); } //~ cannot borrow `*x` as mutable
#[derive(Clone, Copy, petrary::Plain)] #[repr(C)] struct Count(u32);
#[petrary::device] impl Count { fn bump(&mut self) { self.0 += 1 } }
fn h(x: &Buffer<Count>) { _ = block!(|i| x[i].bump()); } //~ cannot borrow `*x` as mutable
fn i(x: &Buffer<u32>) { _ = x[0]; } //~ the host cannot index this
fn b(x: &Buffer<u32>) { _ = block!(|i| { let s = &x; s[i] = 1 }); } //~ behind a `&` reference
fn c(y: &mut Buffer<u32>) {
    _ = block!(|i| { let v; if i > 0 { v = 1 } y[i] = v }); //~ possibly-uninitialized
}
fn d() { _ = block!(|i| { let v = 1; v = 2 }); } //~ cannot assign twice
fn e() { _ = block!(|i| match i { 0 => {} }); } //~ non-exhaustive patterns
fn f(y: &mut Buffer<u32>) {
    _ = block!(|i| { let r; { let v = 1; r = &v; } y[i] = *r }); //~ does not live long enough
}
fn g(y: &mut Buffer<u32>) {
    _ = block!(|i| { let (p, q) = (&mut y[0], &mut y[i]); *p = *q }); //~ more than once
}
