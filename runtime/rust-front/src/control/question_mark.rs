//! The `?` operator, on an `Option` or a `Result`.

use super::{Construct, TypedConstruct};
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::values::aggregates::variant;
use crate::values::handles::{ErasedValue, ValueHandle};
use crate::values::operators::OperatorEmitter;
use crate::values::place::RawPlace;
use crate::values::std_traits::converted;
use crate::values::typed::TypedValue;

/// The operand of `?`, and the construct of the function that it may return from.
pub struct Tried<'a, T, Returned>(pub TypedValue<T>, pub &'a TypedConstruct<Returned>);

impl<T: DeviceType, U> Tried<'_, Option<T>, Option<U>> {
    pub fn device_try(self, cx: &StagingContext) -> TypedValue<T> {
        TypedValue::of(try_option(cx, self.0.handle, self.1.0))
    }
}

impl<T: DeviceType, U, E: DeviceType, F> Tried<'_, Result<T, E>, Result<U, F>> {
    pub fn device_try(self, cx: &StagingContext) -> TypedValue<T>
    where
        F: FromError<E>,
    {
        TypedValue::of(try_result(cx, self.0.erased(), self.1.0, F::CONVERSION))
    }
}

/// The device's `From` for errors. Unlike the operator, it also converts each type to itself.
#[diagnostic::on_unimplemented(
    message = "a device cannot convert the error `{E}` to `{Self}`",
    note = "put `#[device]` on the impl of `From`, or convert it with `map_err`"
)]
pub trait FromError<E> {
    const CONVERSION: Option<OperatorEmitter>;
}

#[diagnostic::do_not_recommend]
impl<E> FromError<E> for E {
    const CONVERSION: Option<OperatorEmitter> = None;
}

fn try_option(cx: &StagingContext, option: ValueHandle, function: Construct) -> ValueHandle {
    let values = option.values();
    // Zeros are `None`.
    function.leave_unless(cx, values[0]);
    ValueHandle::new(values[1..].into())
}

fn try_result(
    cx: &StagingContext,
    result: ErasedValue,
    function: Construct,
    conversion: Option<OperatorEmitter>,
) -> ValueHandle {
    const OK: usize = 0;
    const ERR: usize = 1;
    let result = RawPlace::temporary(cx, result.raw());
    cx.if_then(result.is_variant(cx, ERR), || {
        let error = result.variant(cx, ERR).field_at(cx, 0).load(cx);
        let error = match conversion {
            Some(emit) => converted(cx, emit, error),
            None => error.values,
        };
        function.leave(cx, &variant(cx, &(function.result)(), ERR, &error));
    });
    ValueHandle::new(result.variant(cx, OK).load(cx).values)
}
