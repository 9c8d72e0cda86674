//! Builds arrays, tuples, structs and the variants of enums.

use petrary_jit::ir::{Op, Value, Values};

use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::enums::VariantShape;
use crate::types::layout::{LayoutOf, TypeLayout};
use crate::values::handles::ValueHandle;
use crate::values::place::RawPlace;
use crate::values::raw::{IntoValues, zeros};
use crate::values::typed::{TypeToken, TypedValue};

impl<T> TypedValue<T> {
    /// Returns the value as a part for [`TypeToken::record`].
    pub fn part(self, name: &str) -> (&str, ValueHandle) {
        (name, self.handle)
    }
}

impl<T: DeviceType> TypeToken<T> {
    /// Builds a struct, tuple or range from these fields, or an enum's variant of this name.
    /// Missing fields come from the part named `..`.
    pub fn record(
        self,
        name: &str,
        parts: &[(&str, ValueHandle)],
        cx: &StagingContext,
    ) -> TypedValue<T> {
        TypedValue::of(record(cx, T::device_layout, name, parts))
    }
}

fn record(
    cx: &StagingContext,
    layout: LayoutOf,
    name: &str,
    parts: &[(&str, ValueHandle)],
) -> ValueHandle {
    let layout = layout();
    if layout.variants().is_empty() {
        return ValueHandle::new(in_field_order(&layout, parts));
    }
    let names = Vec::from_iter(parts.iter().map(|part| part.0));
    let shape = VariantShape::Fields { names: &names, is_complete: true };
    let index = layout.find_variant(cx, name, shape);
    let fields = in_field_order(&layout.variant_layout(index), parts);
    ValueHandle::new(variant(cx, &layout, index, &fields))
}

fn in_field_order(layout: &TypeLayout, parts: &[(&str, ValueHandle)]) -> Values {
    let find = |name: &str| parts.iter().find(|part| part.0 == name).map(|part| part.1.values());
    let mut values = Values::new();
    for field in layout.fields() {
        match find(field.name) {
            Some(part) => values.extend(part),
            None => {
                let base = find("..").expect("rustc saw every field");
                let own = &base[values.len()..][..field.layout.leaves().len()];
                values.extend_from_slice(own);
            }
        }
    }
    values
}

/// Builds an enum's variant, given the values of its fields in order.
pub(crate) fn variant(
    cx: &StagingContext,
    layout: &TypeLayout,
    index: usize,
    fields: &[Value],
) -> Values {
    let mut values = layout.discriminant(cx, index).into_values();
    for other in 0..layout.variants().len() {
        if other == index {
            values.extend_from_slice(fields);
        } else {
            values.extend(zeros(cx, &layout.variant_layout(other)));
        }
    }
    values
}

pub fn element_of<T, const N: usize>(_: TypeToken<[T; N]>) -> TypeToken<T> {
    TypeToken::default()
}

/// Emits `[a, b, c]`.
#[inline(never)]
pub fn array<T: DeviceType, const N: usize>(
    _: TypeToken<[T; N]>,
    elements: [TypedValue<T>; N],
    cx: &StagingContext,
) -> TypedValue<[T; N]> {
    let handles = elements.map(|element| element.handle);
    TypedValue::of(array_of(cx, <[T; N]>::device_layout, &handles))
}

fn array_of(cx: &StagingContext, layout: LayoutOf, elements: &[ValueHandle]) -> ValueHandle {
    let layout = layout();
    if !layout.is_large_array() {
        return ValueHandle::new(elements.iter().flat_map(|element| element.values()).collect());
    }
    let slot = cx.temporary_slot(layout.size, layout.align);
    let array = RawPlace::in_memory(layout, slot);
    for (index, element) in (0..).zip(elements) {
        array.element_unchecked(cx, cx.usize(index)).store(cx, &element.values());
    }
    ValueHandle::new(slot.into_values())
}

/// Emits `[value; N]`.
pub fn repeat<T: DeviceType, const N: usize>(
    _: TypeToken<[T; N]>,
    value: TypedValue<T>,
    cx: &StagingContext,
) -> TypedValue<[T; N]> {
    TypedValue::of(repeat_value(cx, <[T; N]>::device_layout, N as u64, value.handle))
}

fn repeat_value(
    cx: &StagingContext,
    layout: LayoutOf,
    len: u64,
    value: ValueHandle,
) -> ValueHandle {
    let layout = layout();
    let values = value.values();
    if layout.is_large_array() && values.iter().all(|&value| cx.as_constant(value) == Some(0)) {
        let slot = cx.temporary_slot(layout.size, layout.align);
        cx.ir().effect(Op::Zero { size: layout.size, align: layout.align }, &[slot]);
        return ValueHandle::new(slot.into_values());
    }
    ValueHandle::new(array_from_fn(cx, layout, len, &|_| values.clone()))
}

/// Builds an array whose elements `element` emits from their indices. A small array stays in IR
/// values, so its loop is unrolled here.
pub(crate) fn array_from_fn(
    cx: &StagingContext,
    layout: TypeLayout,
    len: u64,
    element: &dyn Fn(Value) -> Values,
) -> Values {
    if !layout.is_large_array() {
        return (0..len).flat_map(|index| element(cx.usize(index))).collect();
    }
    let slot = cx.temporary_slot(layout.size, layout.align);
    let array = RawPlace::in_memory(layout, slot);
    cx.loop_depth.update(|loops| loops + 1);
    cx.count_to(cx.usize(len), |index| {
        let values = element(index);
        array.element_unchecked(cx, index).store(cx, &values);
    });
    cx.loop_depth.update(|loops| loops - 1);
    slot.into_values()
}
