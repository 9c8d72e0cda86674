//! A standard trait's method must not run in place of an inherent method that lacks `#[device]`. A
//! lint finds these cases, so this file has no type errors.

use petrary::{Data, block, device};

#[device] #[derive(Clone, PartialEq, Eq, PartialOrd, Ord)] struct Steps<T>(T);
#[device] impl<T: Data + Copy> Iterator for Steps<T> {
    type Item = T;
    fn next(&mut self) -> Option<T> { Some(self.0) }
}
impl Steps<u32> {
    fn count(self) -> usize { 1 }
    fn sum<S: From<u32>>(self) -> S { self.0.into() }
    fn nth(&mut self, _: usize) -> Option<u32> { None }
    fn clone(&self) -> Self { Self(0) }
    fn partial_cmp(&self, _: &Self) -> Option<std::cmp::Ordering> { None }
}
#[device] impl Steps<u32> { fn last(self) -> Option<u32> { None } }

#[device] fn a(s: Steps<u32>) -> usize { s.count() } //~ unused import
#[device] fn b(s: Steps<u32>) -> u32 { s.sum() } //~ unused import
#[device] fn c(s: &mut Steps<u32>) -> Option<u32> { s.nth(1) } //~ unused import
#[device] fn d(s: &Steps<u32>) -> Steps<u32> { s.clone() } //~ unused import
#[device] fn e(s: Steps<u32>) -> bool { s.0 == s.clone().0 } //~ unused import
#[device] fn f(s: &Steps<u32>) -> bool { s.partial_cmp(s).is_some() } //~ unused import
fn g() { _ = block!(|i| _ = Steps(1u32).count()); } //~ unused import

#[device] fn not_hidden(s: Steps<u8>, t: Steps<u32>, mut u: Steps<u32>) -> usize {
    _ = t.last();
    s.clone().count() + u.by_ref().take(2).count()
}
#[device] fn generic(items: impl Iterator<Item = u32>) -> usize { items.count() }
