//! The allocation of shared memory. The runtime declares `group::shared` itself, since that
//! function's bounds name `Plain`.

use petrary_jit::ir::{Binary, Space, Values};

use super::group::linear_id_and_size;
use crate::calls::CallArguments;
use crate::context::StagingContext;
use crate::types::layout::TypeLayout;
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, zeros};

/// Emits `group::shared_slice`, whose argument is the length.
pub fn allocate_shared_slice(
    cx: &StagingContext,
    element: TypeLayout,
    mut arguments: CallArguments,
) -> Values {
    let len = cx.as_constant(arguments.next_raw().scalar()).filter(|&len| len <= u32::MAX.into());
    if len.is_none() {
        cx.report_error(
            "the length of `group::shared_slice` must be a literal, a `const` or a `Constant`, \
             and below 2^32",
        );
    }
    let len = len.unwrap_or(1);
    let start = allocate_shared(cx, &TypeLayout::array::<()>(element, len))[0];
    [start, cx.usize(len)].into_values()
}

/// Emits `group::shared`: allocates local memory, has the group zero it, and returns a reference.
pub fn allocate_shared(cx: &StagingContext, layout: &TypeLayout) -> Values {
    if cx.loop_depth.get() > 0 {
        cx.report_error(
            "`group::shared` cannot stand within a loop, where each round would get the same \
             memory; call it before",
        );
    }
    let start = cx.add_variable("shared", Space::Local, layout.size, layout.align, Vec::new());
    if cx.may_repeat() {
        // Other work-items may still be using the memory from the previous call.
        cx.barrier();
    }
    // Store the innermost element type, so that targets with typed pointers can declare the memory
    // as an array of that type.
    let mut unit = layout;
    while let Some(element) = unit.element() {
        unit = element;
    }
    let (linear_id, count) = linear_id_and_size(cx);
    let unit_count = cx.usize(layout.size / unit.size.max(1));
    let whole = RawPlace::from_slice(TypeLayout::slice::<()>(unit.clone()), start, unit_count);
    // All work-items run the same iterations, so that the loop unrolls once the group's size is
    // known.
    cx.counted_loop(cx.usize(0), unit_count, count, |first| {
        let index = cx.ir().binary(Binary::Add, first, linear_id);
        cx.if_then(cx.less(index, unit_count), || {
            whole.element_unchecked(cx, index).store(cx, &zeros(cx, unit))
        });
    });
    cx.barrier();
    [start, cx.ir().bool(true)].into_values()
}
