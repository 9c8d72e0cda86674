//! A trait's device method must not run in place of an inherent method that lacks `#[device]`. A
//! lint finds these cases, so this file has no type errors.

use device_library::{function_calling_scaled, scaled_in_a_block};
use petrary::{Data, Plain, block, device};

#[device] trait Shape: Sized {
    fn by_value(self) {}
    fn by_reference(&self) {}
    fn by_mutable(&mut self) {}
    fn scaled<T>(&self, _: T) {}
    fn new() {}
    fn next_up(self) -> f32 { 0.0 }
}
#[device] impl<T: Data> Shape for T {}

#[derive(Clone, Copy, Plain)] #[repr(C)] struct Square<T>(T);
impl Square<f32> {
    fn by_value(self) {}
    fn by_reference(&self) {}
    fn by_mutable(&mut self) {}
    fn scaled<T>(&self, _: T) {}
    fn new() {}
}

#[device] fn a(s: Square<f32>) { s.by_value() } //~ lint expectation is unfulfilled
#[device] fn b(s: Square<f32>) { s.by_reference() } //~ lint expectation is unfulfilled
#[device] fn c(s: &mut Square<f32>) { s.by_mutable() } //~ lint expectation is unfulfilled
#[device] fn d(s: Square<f32>) {
    Square::<f32>::by_reference(&s) //~ lint expectation is unfulfilled
}
#[device] fn e() { Square::<f32>::new() } //~ lint expectation is unfulfilled
#[device] fn f(x: f32) -> f32 { x.next_up() } //~ lint expectation is unfulfilled
#[device] fn g(x: f32) -> f32 { f32::next_up(x) } //~ lint expectation is unfulfilled
fn h(s: Square<f32>) { _ = block!(|i| s.by_reference()); } //~ lint expectation is unfulfilled
fn i(s: Square<f32>) { _ = scaled_in_a_block!(s); } //~ lint expectation is unfulfilled
function_calling_scaled!(j, Square<f32>); //~ lint expectation is unfulfilled
#[device] fn new() { Square::<f32>::new() } //~ lint expectation is unfulfilled
#[device] struct Outer;
#[device] impl Outer { fn new() { Square::<f32>::new() } } //~ lint expectation is unfulfilled

#[device] fn not_hidden(s: Square<u8>, t: Square<f32>) {
    s.by_reference();
    Shape::by_value(t);
    <Square<f32> as Shape>::new()
}
fn not_hidden_in_a_macro(s: Square<u8>) { _ = scaled_in_a_block!(s); }
