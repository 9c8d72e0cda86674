//! Errors that the macros report themselves.

use petrary::{Buffer, Plain, block, device, enqueue, group};

fn blocks(y: &mut Buffer<u32>, mut n: u32) {
    _ = block!(y[0] = 1); //~ a block is one closure
    _ = block!(async |i| y[i] = 1); //~ cannot be `async`
    _ = block!(|i| n += 1); //~ each work-item has its own copy
    _ = block!(|i| _ = "text"); //~ device code has no strings
    _ = block!(|i| _ = format!("{i}")); //~ device code has no strings
    _ = block!(|i| if let 'a' = y[i] {}); //~ device code has no strings
    _ = block!(|i| _ = vec![i]); //~ a device has no heap
    _ = block!(|i| _ = Box::new(i)); //~ a device has no heap
    _ = block!(|i| eprintln!("{i}")); //~ no files or streams
    _ = block!(|i| _ = std::io::stdin()); //~ no files or streams
    _ = block!(|i| _ = &raw const n); //~ without raw pointers
    _ = block!(|i| _ = &n as *const u32); //~ without raw pointers
    _ = block!(|i| unsafe { y[i] = 1 }); //~ safe code
    _ = block!(|i| _ = async { i }); //~ cannot run this kind of expression
    _ = block!(|i| _ = line!()); //~ cannot use this macro
    _ = block!(|i| println!(concat!("a"))); //~ is a string literal
    _ = block!(|i| assert_eq!(i)); //~ lacks an operand
    _ = block!(|i| { #[cfg(any())] let a = 1; }); //~ `cfg` cannot be used inside device code
    _ = block!(|i| { fn inner() {} }); //~ only `const` items
    _ = block!(|i| if let some!() = i {}); //~ cannot match this kind of pattern
    _ = block!(|i| match (i, i) { (a, 0) | (_, a) if a > 1 => {} _ => {} }); //~ an arm of its own
    _ = block!(|i| enqueue(1, block!(|j| y[j] = 1))); //~ `enqueue` takes a closure
    _ = block!(|i| enqueue([1, 1], |a, b| y[a] = 1)); //~ takes one index
    _ = block!(|i| {
        let mut sum = 0;
        enqueue(1, |j| sum += j) //~ each work-item has its own copy
    });
    _ = block!(|i| {
        let own = [1, 2];
        let all = &own;
        enqueue(2, |j| y[j] = all[j]) //~ gone when the child runs
    });
    _ = block!(|i| {
        let tile = group::shared::<[u32; 2]>();
        enqueue(2, |j| y[j] = tile[j]) //~ gone when the child runs
    });
    _ = block!(|i| _ = async || i); //~ cannot be `async`
    _ = block!(|i| loop { _ = || break }); //~ no such loop
    _ = block!(|i| break); //~ no such loop
}

#[device] unsafe fn a() {} //~ cannot be `async` or `unsafe`
#[device] fn b(_: &dyn Send) {} //~ a device has no `dyn`
#[device] fn c() -> impl Copy {} //~ cannot return `impl Trait`
#[device] fn d(_: *const u8) {} //~ without raw pointers
#[device] fn e(_: fn()) {} //~ cannot hold a value of this type
#[device] fn again(n: u32) { again(n) } //~ a device has no recursion
#[device] const F: u8 = 1; //~ goes on a function, a trait
#[derive(Clone, Copy, Plain)] #[repr(C, u8)] enum G { A(u8) } //~ as its only `repr`
#[device] enum H {} //~ needs a variant
#[derive(Clone, Copy, Plain)] struct I(u8); //~ needs `#[repr(C)]`
#[derive(Clone, Copy, Plain)] enum J { A } //~ a `Plain` enum needs an integer
#[device] impl PartialEq for I {
    fn eq(&self, _: &I) -> bool { true }
    fn ne(&self, _: &I) -> bool { true } //~ only the method that the trait requires
}
#[device] impl Iterator for I {
    type Item = u8;
    fn next(&mut self) -> Option<u8> { None }
    fn count(self) -> usize { 1 } //~ only the method that the trait requires
}
macro_rules! overriding { () => { fn provided() {} } }
#[device] trait Provided { fn provided() {} }
#[device] impl Provided for u8 { overriding!(); } //~ cannot see what this macro writes
