//! Stack growth for recursion whose depth the input decides.

/// Runs one step of a recursion, on a new stack segment if little of the current one is left.
#[inline]
pub fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, step)
}
