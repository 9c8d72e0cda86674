//! Captured values and buffers: the kernel parameters that they become, and their arguments.

use std::any::{TypeId, type_name};

use petrary_jit::ir::{Binary, Compare, Element, KernelParamKind, Number, Op, Space, Type};

use crate::calls::blocks::{self, CapturedBlock};
use crate::context::StagingContext;
use crate::kernel::BlockCode;
use crate::types::layout::{LayoutKind, LayoutOf, TypeLayout};
use crate::types::{Data, DeviceType};
use crate::values::place::RawPlace;
use crate::values::raw::RawValue;
use crate::values::typed::{TypedPlace, TypedValue, never};

/// How one capture of a block reaches its kernel.
#[derive(Clone, Copy)]
pub enum CaptureParam {
    /// A buffer or an image. The function declares it under a name, as [`declare_buffer`] does.
    Buffer(fn(&StagingContext, &str) -> RawPlace),
    /// A list of buffers, whose length is compiled in. The block sees it as `list`, a slice of
    /// references. If `is_chosen` is set, the host has picked one buffer for each index in the
    /// code.
    Buffers { declare: fn(&StagingContext, &str) -> RawPlace, list: LayoutOf, is_chosen: bool },
    /// A parameter that is passed by value.
    Value { layout: LayoutOf, type_name: fn() -> &'static str },
    /// A value that is compiled into the kernel, and needs no parameter.
    Constant { layout: LayoutOf, scalar_count: usize },
    /// A function, which needs no parameter.
    Function,
    /// Another block, whose type has this signature. Its own captures follow it in the list.
    Block { signature: fn() -> TypeId, code: BlockCode },
}

/// The captures of a kernel that are not yet declared.
pub(crate) struct PendingCaptures<'a> {
    pub params: &'a [CaptureParam],
    /// The scalars of the captures that are compiled in, in order.
    pub constants: &'a [u64],
}

impl PendingCaptures<'_> {
    /// Declares the next captures, one for each name, and returns their places. `prefix` comes
    /// before the name of each parameter.
    pub fn declare(&mut self, cx: &StagingContext, prefix: &str, names: &[&str]) -> Vec<RawPlace> {
        names.iter().map(|name| self.declare_next(cx, &format!("{prefix}{name}"))).collect()
    }

    fn declare_next(&mut self, cx: &StagingContext, name: &str) -> RawPlace {
        match *self.params.split_off_first().expect("each name was captured") {
            CaptureParam::Buffer(declare) => declare(cx, name),
            CaptureParam::Buffers { declare, list, is_chosen } => {
                let count = *self.constants.split_off_first().expect("the list has its length");
                let buffers = (0..count).map(|index| declare(cx, &format!("{name}[{index}]")));
                buffer_list(cx, list(), buffers.collect(), is_chosen)
            }
            CaptureParam::Value { layout, type_name } => {
                declare_value(cx, name, type_name(), layout())
            }
            CaptureParam::Constant { layout, scalar_count } => {
                let scalars = self.constants.split_off(..scalar_count);
                RawPlace::constant(cx, layout(), scalars.expect("each constant has its scalars"))
            }
            CaptureParam::Function => RawPlace::constant(cx, <()>::device_layout(), &[]),
            CaptureParam::Block { signature, code } => {
                let block = CapturedBlock {
                    signature: (code.signature)(),
                    captures: self.declare(cx, &format!("{name}."), code.info.captures),
                    body: code.body,
                    is_running: false,
                };
                blocks::declare(cx, signature(), block)
            }
        }
    }
}

/// Returns the place of a list of buffers. Those that the host chose are the fields of a record,
/// which only an index expression takes apart.
fn buffer_list(
    cx: &StagingContext,
    list: TypeLayout,
    buffers: Vec<RawPlace>,
    is_chosen: bool,
) -> RawPlace {
    let reference = list.element().expect("a list is a slice").clone();
    let count = buffers.len() as u64;
    let references = buffers.into_iter().map(|buffer| buffer.borrow(cx, false));
    if is_chosen {
        let layout =
            TypeLayout::record_of(list.id, &mut (0..count).map(|_| ("", reference.clone())));
        return RawPlace::temporary(
            cx,
            RawValue { layout, values: references.flatten().collect() },
        );
    }
    let slot = cx.temporary_slot(count * reference.size, reference.align);
    let place = RawPlace::from_slice(list, slot, cx.usize(count));
    for (index, values) in (0..).zip(references) {
        place.element_unchecked(cx, cx.usize(index)).store(cx, &values);
    }
    place
}

/// Adds a buffer parameter, and returns its place as a slice of `T`. `number` is the one number
/// type that `T` consists of, if that is known.
pub fn declare_buffer<T: Data>(
    cx: &StagingContext,
    name: &str,
    number: Option<Number>,
) -> RawPlace {
    let layout = T::device_layout();
    if !layout.has_host_layout {
        cx.report_error(format!(
            "a device cannot lay out `{}` as the host does, so no buffer can hold it",
            type_name::<T>()
        ));
    }
    let element = number.map_or(opaque(&layout), |number| Element::Numbers(number, 1));
    let (index, start) = cx.add_param(
        name,
        format!("Buffer<{}>", type_name::<T>()),
        KernelParamKind::Buffer(Space::Global, element),
    );
    let mut ir = cx.ir();
    let bytes = ir.value(Op::BufferSize(index), &[], Type::I64);
    RawPlace::from_slice(
        <[T]>::device_layout(),
        start,
        ir.binary_imm(Binary::UDiv, bytes, layout.size.max(1)),
    )
}

fn opaque(layout: &TypeLayout) -> Element {
    Element::Opaque { size: layout.size, align: layout.align }
}

/// Adds a by-value parameter, and returns its read-only place. A zero-sized type gets no parameter.
pub(crate) fn declare_value(
    cx: &StagingContext,
    name: &str,
    type_name: &str,
    layout: TypeLayout,
) -> RawPlace {
    let place = match layout.kind {
        LayoutKind::Number(ty, number) => {
            let (_, value) = cx.add_param(
                name,
                type_name.into(),
                KernelParamKind::Value(Element::Numbers(number, 1)),
            );
            let value =
                if ty == Type::Bool { cx.ir().compare_imm(Compare::Ne, value, 0) } else { value };
            RawPlace::from_scalars(cx, layout, &[value])
        }
        _ if layout.size == 0 => RawPlace::constant(cx, layout, &[]),
        _ => {
            let (_, bytes) =
                cx.add_param(name, type_name.into(), KernelParamKind::Value(opaque(&layout)));
            let place = RawPlace::in_memory(layout, bytes);
            if place.layout.contains_array() && !cx.copies_captures.get() {
                place
            } else {
                RawPlace::temporary(cx, place.load(cx))
            }
        }
    };
    place.read_only()
}

/// The argument that a launch passes for a [`CaptureParam::Value`].
pub enum ValueArgument {
    /// A scalar, in the low bits.
    Scalar(Number, u64),
    /// An aggregate, in the device's layout.
    Bytes(Vec<u8>),
}

impl ValueArgument {
    /// Encodes a value from the bits of its scalars. A zero-sized type has no argument.
    #[inline]
    pub fn encode(layout: &TypeLayout, scalars: &[u64]) -> Option<Self> {
        match layout.kind {
            LayoutKind::Number(_, number) => Some(Self::Scalar(number, scalars[0])),
            _ if layout.size == 0 => None,
            _ => Some(Self::Bytes(layout.bytes(scalars))),
        }
    }
}

/// Gives the value of a captured name in an expression: a copy of data, or a slice of a buffer.
pub trait CapturedValue {
    type Value<'a>
    where
        Self: 'a;

    fn value<'a>(place: TypedPlace<Self>, cx: &StagingContext) -> TypedValue<Self::Value<'a>>;
}

impl<T: Data> CapturedValue for T {
    type Value<'a> = T;

    fn value<'a>(place: TypedPlace<T>, cx: &StagingContext) -> TypedValue<Self::Value<'a>> {
        place.get(cx)
    }
}

impl<T: DeviceType + 'static> CapturedValue for [T] {
    type Value<'a> = &'a [T];

    fn value<'a>(place: TypedPlace<Self>, cx: &StagingContext) -> TypedValue<Self::Value<'a>> {
        place.borrow(cx)
    }
}

/// Stands for [`CapturedValue::value`] in the host's copy of a block.
pub fn captured_value<T: CapturedValue + ?Sized>(_: &T) -> T::Value<'_> {
    never()
}
