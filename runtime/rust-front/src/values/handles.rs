//! Handles to values and places, which are all that a builder holds.
//!
//! A builder is compiled in the user's crate, and runs once. With plain numbers for its variables
//! it has nothing to move or drop, and no code for unwinding, so rustc and LLVM have little to do.

use std::cell::RefCell;

use petrary_jit::ir::Values;

use crate::types::layout::LayoutOf;
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, RawValue};

thread_local! {
    static VALUES: RefCell<Vec<Values>> = const { RefCell::new(Vec::new()) };
    static PLACES: RefCell<Vec<RawPlace>> = const { RefCell::new(Vec::new()) };
}

/// Frees all that this thread's handles stand for, at the end of a lowering.
pub(crate) fn forget_handles() {
    VALUES.take();
    PLACES.take();
}

#[derive(Clone, Copy)]
pub struct ValueHandle(u32);

impl ValueHandle {
    pub(crate) fn new(values: Values) -> Self {
        VALUES.with_borrow_mut(|all| {
            all.push(values);
            Self(all.len() as u32 - 1)
        })
    }

    pub(crate) fn values(self) -> Values {
        VALUES.with_borrow(|all| all[self.0 as usize].clone())
    }

    /// Returns the handle that was made `count` handles later.
    pub(crate) fn later(self, count: usize) -> Self {
        Self(self.0 + count as u32)
    }
}

impl IntoValues for ValueHandle {
    fn into_values(self) -> Values {
        self.values()
    }
}

/// A value with its type's layout in place of the type.
#[derive(Clone, Copy)]
pub struct ErasedValue {
    pub(crate) handle: ValueHandle,
    pub(crate) layout: LayoutOf,
}

impl ErasedValue {
    pub(crate) fn raw(self) -> RawValue {
        RawValue { layout: (self.layout)(), values: self.handle.values() }
    }
}

#[derive(Clone, Copy)]
pub struct PlaceHandle(u32);

impl PlaceHandle {
    pub(crate) fn new(place: RawPlace) -> Self {
        PLACES.with_borrow_mut(|all| {
            all.push(place);
            Self(all.len() as u32 - 1)
        })
    }

    pub(crate) fn raw(self) -> RawPlace {
        PLACES.with_borrow(|all| all[self.0 as usize].clone())
    }
}
