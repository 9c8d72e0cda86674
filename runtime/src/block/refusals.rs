//! What must not compile. This does, and each of the others is a small change to it:
//!
//! ```
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| { let s; if i > 0 { s = &x } else { return } y[i] = s[0] + n });
//! }
//! ```
//!
//! A variable without a value on some way:
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| { let s; if i > 0 { s = &x } y[i] = s[0] });
//! }
//! ```
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| { let v; for k in 0..n { v = k } y[i] = v });
//! }
//! ```
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| { let v; loop { if i > 0 { break } v = n; break } y[i] = v });
//! }
//! ```
//!
//! Writing to a captured number, or through a shared borrow:
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| n += 1);
//! }
//! ```
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| x[i] = n);
//! }
//! ```
//!
//! What has no such type on the host:
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| y[n] = 1);
//! }
//! ```
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| y[i] = n.abs());
//! }
//! ```
//!
//! ```compile_fail
//! fn f(x: &petrary::Buffer<u32>, y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| if n as bool { y[i] = 1 });
//! }
//! ```
//!
//! The host's memory:
//!
//! ```compile_fail
//! fn f(x: &[u32], y: &mut petrary::Buffer<u32>, mut n: u32) {
//!     _ = petrary::block!(|i| y[i] = x[i]);
//! }
//! ```
