//! The constructors of tuple structs and tuple variants.
//!
//! A call such as `Some(x)` does not show whether it names a variant, or which. The callee's type
//! does, whatever imports and aliases lead to it.

use std::any::{TypeId, type_name};

use petrary_jit::ir::Values;

use super::{CallArguments, DeviceFunction};
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::TypeLayout;
use crate::values::aggregates::variant;
use crate::values::raw::zeros;
use crate::values::typed::TypeToken;

impl<Params: Default, R: DeviceType> DeviceFunction<Params, R> {
    /// Returns the constructor whose type on the host is `F`.
    pub fn constructor<F>(_: TypeToken<F>) -> Self {
        Self::new(&[], |cx, fields| {
            let index = R::device_constructor_index(typeid::of::<F>());
            construct(cx, type_name::<F>(), index, &R::device_layout(), fields)
        })
    }

    /// Returns the constructor of the variant with this index, or else of the struct.
    pub fn constructor_at<const VARIANT: usize>() -> Self {
        Self::new(&[], |cx, fields| construct_at(cx, &R::device_layout(), VARIANT, fields))
    }
}

fn construct_at(
    cx: &StagingContext,
    layout: &TypeLayout,
    index: usize,
    fields: CallArguments,
) -> Values {
    let values: Values = fields.0.flat_map(|field| field.values).collect();
    if layout.variants().is_empty() { values } else { variant(cx, layout, index, &values) }
}

fn construct(
    cx: &StagingContext,
    callee: &str,
    index: Option<usize>,
    layout: &TypeLayout,
    fields: CallArguments,
) -> Values {
    let Some(index) = index else {
        cx.report_error(format!(
            "Rust calls `{callee}` here, which lacks `#[device]`, or has been imported under \
             another name that starts with a capital"
        ));
        return zeros(cx, layout);
    };
    construct_at(cx, layout, index, fields)
}

/// Returns whether a type is that of this constructor.
pub fn is_constructor<F>(callee: TypeId, _: F) -> bool {
    callee == typeid::of::<F>()
}
