//! Type errors that rustc reports, mostly with Petrary's messages.

use petrary::{Buffer, Plain, atomic, block, device, kernel};

fn on_host(x: u32) -> u32 { x }

#[derive(Clone, Copy, Plain)] #[repr(C)] struct Metres(f32);
impl std::ops::Add for Metres { type Output = Self; fn add(self, _: Self) -> Self { self } }
impl Metres { fn host_only(self) {} }

struct Settings;

fn a(y: &mut Buffer<u32>, v: Vec<u32>) {
    _ = block!(|i| y[i] = v[i]); //~ cannot reach the host's memory
}
fn b(mut v: Vec<u32>) { _ = block!(|i| v[i] = 1); } //~ cannot reach the host's memory
fn c(text: String) { _ = block!(|i| _ = text.len()); } //~ device code has no strings
fn d(settings: Settings) {
    _ = block!(|i| _ = settings); //~ a device cannot take a `Settings` from the host
}
fn e(any: &dyn Send) { _ = block!(|i| _ = any); } //~ blocks_capture_only_data_and_buffers
fn f(mut table: [u8; 4]) { _ = block!(|i| table[i] = 1); } //~ each work-item has its own copy
fn g(mut n: u32) { _ = block!(|i| *&mut n = 1); } //~ each work-item has its own copy
fn h(y: &mut Buffer<u32>) {
    _ = block!(|i| y[i] = on_host(1)); //~ this function lacks `#[device]`
}
#[device] fn apply(f: impl Fn(u32) -> u32) -> u32 { f(1) }
#[device] fn passes() -> u32 { apply(on_host) } //~ this function lacks `#[device]`
fn closures(queue: &petrary::Queue, y: &mut Buffer<u32>) {
    let closure = |x: u32| x;
    _ = block!(|i| y[i] = closure(1)); //~ this function lacks `#[device]`
    _ = block!(|i| y[i] = apply(closure)); //~ this function lacks `#[device]`
    _ = block!(|i| i(1)); //~ expected function
    _ = queue.enqueue(1, block!(|i| y[i])); //~ mismatched types
    _ = queue.enqueue(1, block!(|a, b, c, d| y[0] = 1)); //~ mismatched types
}
fn i(m: Metres) { _ = block!(|i| m.host_only()); } //~ no method named `host_only_on_device`
fn j(m: Metres) { _ = block!(|i| _ = m + m); } //~ a device cannot apply this operator or trait to `Metres`
fn k() { _ = block!(|i| _ = i as u8 as char); } //~ a device cannot cast to `char`
fn l() { _ = block!(|i| _ = 'a'); } //~ a device cannot compute with `char`
#[device] struct Endless;
impl Iterator for Endless { type Item = u8; fn next(&mut self) -> Option<u8> { Some(1) } }
impl std::ops::Index<u8> for Endless { type Output = u8; fn index(&self, _: u8) -> &u8 { &1 } }
impl Default for Endless { fn default() -> Self { Self } }
impl From<u8> for Endless { fn from(_: u8) -> Self { Self } }
#[device] fn indexes(all: Endless) -> u8 { all[0u8] } //~ a device cannot index `Endless`
#[device] fn makes() -> Endless { Default::default() } //~ operator or trait to `Endless`
#[device] fn converts() -> Endless { 1u8.into() } //~ operator or trait to `u8`
#[device] fn tries(x: Result<u8, u8>) -> Result<u8, Endless> { Ok(x?) } //~ convert the error `u8`
#[device] fn collects() -> u8 { (0..1).collect::<Option<u8>>(); 0 } //~ it cannot `collect`
fn m() { _ = block!(|i| for _ in Endless {}); } //~ a device cannot step through
fn n(y: &mut Buffer<u8>) { _ = block!(|i| _ = atomic::load(&y[i])); } //~ integer of 32 or 64 bits
fn o(y: &mut Buffer<u8>) { _ = block!(|i| println!("{:?}", &y[..])); } //~ devices_print_only_data
fn p(y: &mut Buffer<u32>, n: u32) { _ = block!(|i| y[n] = 1); } //~ cannot be indexed by `u32`
fn q(y: &mut Buffer<u32>, n: u32) { _ = block!(|i| y[i] = n.abs()); } //~ no method named `abs`
fn r<T: Copy>(x: T) { _ = block!(|i| _ = x); } //~ blocks_capture_only_data_and_buffers
#[device] fn s(_: String) {} //~ a device cannot hold a `String`
#[device] struct T(Vec<u8>); //~ a device cannot hold a `Vec<u8>`
const NAME: &str = "";
#[device] fn u() { _ = NAME; } //~ cannot take a constant of type `&str`
#[derive(Clone, Copy, Plain)] #[repr(C)] struct V(Option<u8>); //~ cannot hold `Option<u8>`
#[derive(Clone, Copy, Plain)] #[repr(C)] struct W(u8, u32); //~ `W` has padding
#[device] fn by_float(_: f32) {}
#[device] fn by_reference(_: usize, _: &u8) {}
fn x() { _ = kernel!(by_float); } //~ `f32` is no index
fn y() { _ = kernel!(by_reference); } //~ a kernel cannot take a `&u8`
#[device] trait Z {}
impl Z for u8 {} //~ this_impl_needs_the_device_attribute
#[device] fn of_pairs(_: usize, _: &[(u8, u8)]) {}
fn z() { _ = kernel!(of_pairs); } //~ a kernel cannot take a `&[(u8, u8)]`
