//! A device method must not run in place of a method without `#[device]` that rustc finds earlier.

use petrary::{Plain, Scalar, block, device};

trait OnHost: Sized {
    fn signum(&self) -> f32 { 0.0 }
    fn sqrt(&mut self) -> f32 { 0.0 }
    fn is_some(self) -> bool { false }
    fn len(&self) -> usize { 0 }
    fn reverse(&self) {}
    fn clone(self) -> u8 { 0 }
    fn own(self) {}
    fn floor(self) -> f32 { 0.0 }
}
impl OnHost for f32 {}
impl OnHost for Option<u8> {}
impl OnHost for [u8; 2] {}
impl OnHost for Square {}

#[derive(Clone, Copy, Plain)] #[repr(C)] struct Square(f32);
#[device] impl Square { fn own(&self) {} fn first(self) {} }
#[device] trait OnDevice { fn late(&mut self) {} }
#[device] impl OnDevice for Square {}
impl Square { fn late(self) {} }
trait OnReference: Sized { fn first(self) {} }
impl OnReference for &Square {}

#[device] fn a(x: &f32) -> f32 { x.signum() } //~ multiple `signum` found
#[device] fn b(x: &&f32) -> f32 { x.signum() } //~ multiple `signum` found
#[device] fn c(x: &mut f32) -> f32 { x.sqrt() } //~ multiple `sqrt` found
#[device] fn d(x: Option<u8>) -> bool { x.is_some() } //~ multiple `is_some` found
#[device] fn e(x: [u8; 2]) -> usize { x.len() } //~ multiple `len` found
#[device] fn f(x: &mut [u8; 2]) { x.reverse() } //~ multiple `reverse` found
#[device] fn g(x: f32) { x.clone(); } //~ multiple `clone` found
#[device] fn h(s: Square) { s.own() } //~ multiple `own` found
#[device] fn i(s: &Square) { s.first() } //~ multiple `first` found
#[device] fn j(mut s: Square) { s.late() } //~ TheMethodThatRustCallsHereLacksTheDeviceAttribute
#[device] fn k() -> f32 { let x = 1.5; x.floor() } //~ ambiguous numeric type
fn l(x: &petrary::Buffer<f32>) {
    _ = block!(|i| for v in x { v.signum(); }); //~ multiple `signum` found
}

trait Preset { fn default() -> Self; }
#[device] fn m<T: Scalar + Preset>() -> T { T::default() } //~ default_fn_on_device

#[device] fn not_hidden(x: f32, s: Square, all: &[u8]) -> f32 {
    (&s).own();
    s.first();
    all.len();
    x.signum() + x.sqrt()
}

#[device] trait Tied { fn is_none(&self) {} }
#[device] impl Tied for Option<u16> {}
#[device] fn n(x: Option<u16>) { x.is_none(); } //~ multiple `is_none_on_device` found
