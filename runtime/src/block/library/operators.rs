//! The bound that lets a block in a generic host function add values of the user's types.

use std::ops::Add;

use petrary_rust_front::Data;
use petrary_rust_front::expansion::{Operator, op};

/// A type that device code can add: a number, or one whose `impl Add` has
/// [`#[device]`](crate::device). A [`Block`](crate::Block) in a generic function needs this bound
/// to use `+` on more than [`Scalar`](crate::Scalar)s.
pub trait Addable: Data + Add<Output = Self> + Operator<op::Add, Self> {}

impl<T: Data + Add<Output = T> + Operator<op::Add, T>> Addable for T {}
