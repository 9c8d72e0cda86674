//! Device-side enqueue. A closure becomes a child kernel, whose parameters are the numbers and
//! pointers that it captured.

use std::marker::PhantomData;

use petrary_jit::ir::enqueue::{operand, status};
use petrary_jit::ir::{
    Compare, Element, FaultKind, KernelParamKind, Number, Op, RangeQuery, Space, Type, Value,
    Values,
};

use crate::calls::{DeviceFunction, params};
use crate::context::StagingContext;
use crate::methods::function;
use crate::types::layout::{LayoutKind, LayoutLeaf, TypeLayout};
use crate::types::{DeviceType, Index, ScalarBits};
use crate::values::handles::PlaceHandle;
use crate::values::place::RawPlace;
use crate::values::raw::all;
use crate::values::typed::{PlaceList, TypeToken, TypedValue, closure_from_type};

// The reference for users is on the re-export, `petrary::enqueue`.
pub fn enqueue<I: Index>(range: I, mut child: impl FnMut(I)) {
    let mut sizes = ScalarBits::new();
    range.device_write(&mut sizes);
    sizes.resize(3, 1);
    for z in 0..sizes[2] {
        for y in 0..sizes[1] {
            for x in 0..sizes[0] {
                let mut index = [x, y, z].into_iter();
                child(I::device_read(&mut || index.next().unwrap_or(0)));
            }
        }
    }
}

// The reference for users is on the re-export, `petrary::enqueue_in_groups`.
pub fn enqueue_in_groups<I: Index>(range: I, _group: I, child: impl FnMut(I)) {
    enqueue(range, child);
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum enqueue {}

impl enqueue {
    #[doc(hidden)]
    #[expect(clippy::type_complexity, reason = "the macro writes the list")]
    pub fn on_device<I: Index>(_: &()) -> DeviceFunction<params!(I, ChildClosure<I>), ()> {
        function!(cx, [range child] emit_enqueue(cx, &range.values, None, &child.values))
            .with_host_function(&taking_pointer::<I, _>(enqueue))
    }
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum enqueue_in_groups {}

impl enqueue_in_groups {
    #[doc(hidden)]
    #[allow(clippy::type_complexity, reason = "it mirrors the function")]
    pub fn on_device<I: Index>(_: &()) -> DeviceFunction<params!(I, I, ChildClosure<I>), ()> {
        let function = function!(cx, [range group child] {
            emit_enqueue(cx, &range.values, Some(&group.values), &child.values)
        });
        function.with_host_function(&taking_group_and_pointer::<I, _>(enqueue_in_groups))
    }
}

/// Selects the instance of `enqueue` that expanded code names, which takes a function pointer. A
/// turbofish cannot give the type of an `impl FnMut` parameter.
fn taking_pointer<I, F: Fn(I, fn(I))>(function: F) -> F {
    function
}

/// Like [`taking_pointer`], for `enqueue_in_groups`.
fn taking_group_and_pointer<I, F: Fn(I, I, fn(I))>(function: F) -> F {
    function
}

/// Emits the enqueue of a child, unless its range is empty. A failure is a fault.
fn emit_enqueue(cx: &StagingContext, sizes: &[Value], group: Option<&[Value]>, child: &[Value]) {
    let mut args = vec![cx.usize(0); operand::ARGUMENTS];
    args[operand::DIMENSIONS] = cx.usize(sizes.len() as u64);
    for (first, given) in [(operand::SIZE, Some(sizes)), (operand::GROUP, group)] {
        let Some(given) = given else { continue };
        args[first..][..3].fill(cx.usize(1));
        args[first..][..given.len()].copy_from_slice(given);
    }
    args[operand::WAIT_COUNT] = cx.ir().int(Type::I32, 0);
    args[operand::WAIT_LIST] = cx.ir().constant(Type::Ptr(Space::Global), 0);
    args.extend(&child[1..]);
    let is_not_zero = |&size: &Value| cx.ir().compare_imm(Compare::Ne, size, 0);
    let number = cx.as_constant(child[0]).expect("a child starts with its number") as u32;
    cx.if_then(all(cx, sizes.iter().map(is_not_zero)), || {
        // A group size of zero is invalid, but the IR would take it as "any size".
        let has_items = all(cx, group.iter().map(|group| is_not_zero(&group[0])));
        cx.ir().begin_if(has_items);
        let result = cx.ir().value(Op::Enqueue(number), &args, Type::I32);
        cx.ir().begin_else(&[result]);
        let invalid = cx.ir().int(Type::I32, status::INVALID_RANGE);
        let result = cx.ir().end(&[invalid])[0];
        let result = cx.ir().resize(result, Type::I64, true);
        cx.if_then(is_not_zero(&result), || {
            cx.fault(FaultKind::NotEnqueued, [result, cx.usize(0)])
        });
    });
}

/// A closure to enqueue. Its IR values are the child's index, followed by its arguments.
pub struct ChildClosure<I>(PhantomData<I>);

impl<I> TypeToken<ChildClosure<I>> {
    /// Stands for the closure in the host's call, which never runs.
    pub fn closure(self) -> fn(I) {
        |_| {}
    }
}

impl<I> DeviceType for ChildClosure<I> {
    fn device_layout() -> TypeLayout {
        TypeLayout::record::<Self>([])
    }
}

/// Turns a closure into a child kernel. `F` emits the closure's body, given the places that it
/// captured.
pub fn child<
    I: Index,
    P: PlaceList,
    F: Copy + Fn(&StagingContext, P, TypedValue<I>) -> TypedValue<()>,
>(
    _: TypeToken<ChildClosure<I>>,
    names: &'static [&'static str],
    captures: P,
    cx: &StagingContext,
    _: F,
) -> TypedValue<ChildClosure<I>> {
    let mut places = Vec::new();
    captures.add_handles(&mut places);
    TypedValue::new(pass_captures(cx, typeid::of::<F>(), names, &places, |cx, places| {
        let index = Values::from(&cx.range(RangeQuery::GlobalId)[..I::DIMENSIONS]);
        closure_from_type::<F>()(cx, P::from_handles(places), TypedValue::new(index));
    }))
}

/// Registers the child, and returns its index followed by its arguments.
fn pass_captures(
    cx: &StagingContext,
    id: std::any::TypeId,
    names: &'static [&str],
    places: &[PlaceHandle],
    body: fn(&StagingContext, &[PlaceHandle]),
) -> Values {
    let places = Vec::from_iter(places.iter().map(|place| place.raw()));
    let layouts = Vec::from_iter(places.iter().map(|place| place.layout.clone()));
    let emit = move |cx: &StagingContext| {
        let mut captures = Vec::new();
        for (name, layout) in names.iter().zip(layouts) {
            captures.push(PlaceHandle::new(declare_capture(cx, name, layout)));
        }
        body(cx, &captures);
    };
    let index = cx.register_child(id, Box::new(emit));
    let mut values = Values::from_slice(&[cx.usize(index as u64)]);
    for place in places {
        let scalars = if is_slice(&place.layout) {
            place.clone().borrow(cx, false)
        } else {
            place.scalars(cx)
        };
        let mut ir = cx.ir();
        for scalar in scalars {
            let is_bool = ir.ty(scalar) == Type::Bool;
            values.push(if is_bool { ir.resize(scalar, Type::I32, false) } else { scalar });
        }
    }
    values
}

/// Returns whether a captured place is a buffer, which is passed by reference.
fn is_slice(layout: &TypeLayout) -> bool {
    matches!(layout.kind, LayoutKind::Slice(_))
}

/// Declares the child's parameters for one capture, and returns the capture's place.
fn declare_capture(cx: &StagingContext, name: &str, layout: TypeLayout) -> RawPlace {
    let param = |leaf: LayoutLeaf| {
        let number = Number::ALL
            .iter()
            .find(|number| number.ty() == leaf.ty())
            .copied()
            .unwrap_or(Number::I32);
        let kind = match leaf {
            LayoutLeaf::Number(_) | LayoutLeaf::Discriminant(..) => {
                KernelParamKind::Value(Element::Numbers(number, 1))
            }
            _ => KernelParamKind::Buffer(Space::Global, Element::Opaque { size: 0, align: 1 }),
        };
        let (_, value) = cx.add_param(name, String::new(), kind);
        if leaf == LayoutLeaf::Number(Type::Bool) {
            cx.ir().compare_imm(Compare::Ne, value, 0)
        } else {
            value
        }
    };
    if is_slice(&layout) {
        return RawPlace::from_slice(
            layout,
            param(LayoutLeaf::Pointer),
            param(LayoutLeaf::Number(Type::I64)),
        );
    }
    let scalars = Vec::from_iter(layout.scalars().into_iter().map(|(_, leaf)| param(leaf)));
    RawPlace::from_scalars(cx, layout, &scalars).read_only()
}
