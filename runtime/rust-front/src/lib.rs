//! Petrary's front end for Rust kernels: a block's captures and builder go in, and IR comes out.
//! This crate is internal: use it through the `petrary` crate. It knows no device, buffer, queue,
//! cache or launch.
//!
//! # From a block to IR
//!
//! The front end has no parser and no type checker, since rustc is both. It works by staging: the
//! macros turn the user's code into a *builder*, which is Rust code that emits IR when it runs.
//! Take `block!(|i| y[i] = a * x[i])`.
//!
//! 1. **Expansion** (`petrary-macros`). The free names `a`, `x` and `y` become the captures, and
//!    each expression becomes a call into [`expansion`]. Simplified, the builder is:
//!
//!    ```text
//!    |cx, (a, (x, (y, ()))), arguments| {
//!        let i = arguments.take(ty).bind(cx);
//!        let element = x.index(ty, i.get(cx), cx).get(cx);
//!        let product = operate(op::Mul, ty, a.get(cx), element, cx);
//!        y.index(ty, i.get(cx), cx).set(product, cx);
//!    }
//!    ```
//!
//! 2. **Type checking** (rustc). A value of type `T` is a [`TypedValue<T>`], and a place is a
//!    [`TypedPlace<T>`]. Beside each call stands the user's own operator in dead code, from which
//!    rustc infers each `ty` as it would on the host.
//! 3. **Parameters** (`captures`). At the block's first launch on a device, the runtime calls
//!    [`lower_block`]. The value `a` and the buffers `x` and `y` become the kernel's parameters,
//!    and `i` is the global id.
//! 4. **Emission** (`values`). The builder runs. Each call swaps its Rust type for a
//!    [`TypeLayout`], and appends instructions to the [`StagingContext`]: `x[i]` is a place with a
//!    pending bounds check, `get` emits that check and a load, `operate` emits a multiplication,
//!    and `set` emits a check and a store.
//! 5. **Validation** (`uniformity`). A barrier in divergent control flow is an error. The runtime
//!    then gives the module to `petrary-jit` to optimise and compile.
//!
//! | Module | Job |
//! |---|---|
//! | `kernel` | The entry points, for blocks and for `kernel!` |
//! | `captures` | Captured values as kernel parameters and arguments |
//! | `context` | The module under construction, and calls of `#[device]` functions |
//! | `types` | The types that device code can hold, and their layouts |
//! | `values` | Values, places, operators, casts and the standard library's traits |
//! | `control` | Branches, loops, patterns and `?` |
//! | `iterators` | `for` loops, and `next` |
//! | `calls` | Callees: functions, methods, constructors, closures and captured blocks |
//! | `methods` | The standard library's methods and functions |
//! | `other_crates` | The types of `glam` and `num-complex` |
//! | `library` | Petrary's own device functions: atomics, groups, images, enqueue and printing |
//!
//! # Adding a method
//!
//! Add one row to a table in `methods/`. The row has the standard library's signature, with the
//! receiver as the first parameter, and an expression that emits the IR:
//!
//! ```text
//! fn sqrt(x: T) -> T = cx.ir().unary(Unary::Sqrt, x);
//! ```
//!
//! Or write it as device code, in a `#[built_in]` impl there:
//!
//! ```text
//! fn and_then<U, F: FnOnce(T) -> Option<U>>(self, next: F) -> Option<U> {
//!     next(self?)
//! }
//! ```
//!
//! If the method changes a slice and its name does not end in `_mut`, also list it in the macros'
//! `MUTATING_METHODS`. Then test it in `runtime/tests/suite/`: `blocks.rs` has the methods of
//! floats, and `rust/` the others. `docs/rust-kernels.md` lists the methods of all but numbers.

// Built-in methods are device code, whose expansions name `petrary::__expansion`.
extern crate self as petrary;

mod calls;
mod captures;
mod context;
mod control;
mod iterators;
mod kernel;
pub mod library;
mod methods;
#[cfg(any(feature = "glam", feature = "num-complex"))]
mod other_crates;
mod types;
mod uniformity;
mod values;

pub use calls::CallArguments;
pub use calls::blocks::{FnWith, Signature};
pub use captures::{CaptureParam, ValueArgument, declare_buffer};
pub use context::{LoweredModule, StagingContext};
use expansion as __expansion;
pub use kernel::{
    BlockCode, BlockInfo, BufferElement, KernelParameterList, lower_block, lower_function,
};
pub use library::print::PrintFormatter;
pub use types::layout::{LayoutOf, TypeLayout};
pub use types::{Data, DeviceType, Index, Scalar, ScalarBits, Word};
pub use values::place::RawPlace;
pub use values::typed::{PlaceList, TypeToken, TypedPlace, TypedValue};

/// The items that the macros' expansions name, through `petrary::__expansion`.
pub mod expansion {
    pub use petrary_jit::ir::{Inlining, Number, Values};

    pub use crate::calls::closure::{ClosureOf, closure};
    pub use crate::calls::constructor::is_constructor;
    pub use crate::calls::names::{
        AnyConstructor, CalledName, Fallback, HostArgument, NoBuilder, PassedCapture, PassedItem,
    };
    pub use crate::calls::standard_methods::{StandardMethod, UserType, standard_traits};
    pub use crate::calls::{DeviceFunction, DeviceMethod, EmitterFactory, method};
    pub use crate::captures::{CapturedValue, captured_value};
    pub use crate::control::TypedConstruct;
    pub use crate::control::pattern::{BindingMode, ComparedTypes, PatternConstant, RustPattern};
    pub use crate::control::question_mark::{FromError, Tried};
    pub use crate::iterators::{DeviceIterator, IteratorModel, begin_for};
    pub use crate::library::enqueue::child;
    pub use crate::library::print::print;
    pub use crate::methods::{Message, std_functions};
    pub use crate::types::enums::Variant;
    pub use crate::values::aggregates::{array, element_of, repeat};
    pub use crate::values::inference::{are_same, both, prefer, type_of};
    pub use crate::values::operators::{
        Operator, OperatorEmitter, StructuralEq, assign, cast, invert, op, operate,
    };
    pub use crate::values::projection::{DeviceIndex, MissingImpl, OptionalImpl, Overload};
    pub use crate::values::raw::RawValue;
    pub use crate::values::std_traits::{CopyingClone, Order, derived_default, derived_order};
    pub use crate::values::typed::{MethodProbe, constant, literal, never, pair, unit};
    pub use crate::{
        BlockInfo, DeviceType, RawPlace, ScalarBits, StagingContext, TypeLayout, TypeToken,
    };

    /// The standard macros that device code supports, each under a name that users do not use.
    pub mod standard_macros {
        pub use std::{
            assert as __petrary_assert, assert_eq as __petrary_assert_eq,
            assert_ne as __petrary_assert_ne, debug_assert as __petrary_debug_assert,
            debug_assert_eq as __petrary_debug_assert_eq,
            debug_assert_ne as __petrary_debug_assert_ne, matches as __petrary_matches,
            print as __petrary_print, println as __petrary_println, todo as __petrary_todo,
            unimplemented as __petrary_unimplemented, unreachable as __petrary_unreachable,
        };
    }

    /// The traits whose methods expanded code calls.
    pub mod prelude {
        pub use crate::calls::closure::ClosureOnce as _;
        pub use crate::calls::names::{
            CalledFunction as _, HostFunctionArgument as _, PassedFunction as _,
        };
        pub use crate::library::print::PrintableData as _;
        pub use crate::methods::tables::*;
        #[cfg(any(feature = "glam", feature = "num-complex"))]
        pub use crate::other_crates::tables::*;
        pub use crate::values::inference::UnmetPreference as _;
        pub use crate::values::projection::FindIndexed as _;
    }
}
