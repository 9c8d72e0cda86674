//! Device-side enqueue. A closure becomes a child kernel, whose parameters are the numbers and
//! pointers that it captured.

use std::marker::PhantomData;

use petrary_jit::family::{operand, status};
use petrary_jit::ir::{
    Compare, Element, FaultKind, Number, Op, ParamKind, Range, Space, Type, Value, Values,
};

use crate::block::context::Context;
use crate::block::function::{Function, params};
use crate::block::item::all;
use crate::block::methods::function;
use crate::block::shape::{Kind, Leaf, Shape};
use crate::block::spot::Spot;
use crate::block::types::{Atoms, Index, Staged};
use crate::block::value::{Place, Ty, Val, conjure};

/// Launches a child kernel from device code, which runs a closure for each work-item of a range.
/// This is CUDA's dynamic parallelism, or OpenCL's device-side enqueue.
///
/// Call it within a block or a [`#[device]`](crate::device) function. The child starts some time
/// after the work-item that enqueued it has ended, and sees that work-item's writes. A child may
/// enqueue children too, to any depth, and a launch is done when all its descendants are. The
/// closure's parameter has the range's type. The closure captures values by copy, and may capture
/// references that point into buffers.
///
/// ```
/// use petrary::{block, device, enqueue};
///
/// #[device]
/// fn count_down(n: u32, out: &mut [u32]) {
///     out[n as usize] = n;
///     if n > 0 {
///         enqueue(1, |_| count_down(n - 1, out));
///     }
/// }
///
/// # let device = petrary::Device::open("cpu")?;
/// # let queue = device.queue()?;
/// let mut out = device.zeros::<u32>(4)?;
/// queue.enqueue(1, block!(|| count_down(3, &mut out)))?;
/// assert_eq!(queue.read(&out)?, [0, 1, 2, 3]);
/// # Ok::<(), petrary::Error>(())
/// ```
///
/// If the [queue of children](crate::Queue::with_room_for_children) is full, the child is skipped,
/// and the launch ends in an [`Error::Fault`](crate::Error::Fault). On the host, this function runs
/// the closure at once, in a loop.
pub fn enqueue<I: Index>(range: I, mut child: impl FnMut(I)) {
    let mut sizes = Atoms::new();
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

/// Like [`enqueue`], with [groups](crate::group) of the given size.
pub fn enqueue_in_groups<I: Index>(range: I, _group: I, child: impl FnMut(I)) {
    enqueue(range, child);
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum enqueue {}

impl enqueue {
    #[doc(hidden)]
    #[expect(clippy::type_complexity, reason = "the macro writes the list")]
    pub fn on_device<I: Index>(_: &()) -> Function<params!(I, Child<I>), ()> {
        function!(cx, [range child] append(cx, &range.values, None, &child.values))
            .of_host(&taking_pointer::<I, _>(enqueue))
    }
}

#[doc(hidden)]
#[allow(non_camel_case_types)]
pub enum enqueue_in_groups {}

impl enqueue_in_groups {
    #[doc(hidden)]
    #[allow(clippy::type_complexity, reason = "it mirrors the function")]
    pub fn on_device<I: Index>(_: &()) -> Function<params!(I, I, Child<I>), ()> {
        function!(cx, [range group child] append(cx, &range.values, Some(&group.values), &child.values))
            .of_host(&taking_group_and_pointer::<I, _>(enqueue_in_groups))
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
fn append(cx: &Context, sizes: &[Value], group: Option<&[Value]>, child: &[Value]) {
    let mut args = vec![cx.size(0); operand::ARGUMENTS];
    args[operand::DIMENSIONS] = cx.size(sizes.len() as u64);
    for (first, given) in [(operand::SIZE, Some(sizes)), (operand::GROUP, group)] {
        let Some(given) = given else { continue };
        args[first..][..3].fill(cx.size(1));
        args[first..][..given.len()].copy_from_slice(given);
    }
    args[operand::WAIT_COUNT] = cx.ir().int(Type::I32, 0);
    args[operand::WAIT_LIST] = cx.ir().constant(Type::Ptr(Space::Global), 0);
    args.extend(&child[1..]);
    let is_not_zero = |&size: &Value| cx.ir().compare_imm(Compare::Ne, size, 0);
    let number = cx.known(child[0]).expect("a child starts with its number") as u32;
    cx.when(all(cx, sizes.iter().map(is_not_zero)), || {
        // A group size of zero is invalid, but the IR would take it as "any size".
        let has_items = all(cx, group.iter().map(|group| is_not_zero(&group[0])));
        cx.ir().begin_if(has_items);
        let outcome = cx.ir().value(Op::Enqueue(number), &args, Type::I32);
        cx.ir().begin_else(&[outcome]);
        let invalid = cx.ir().int(Type::I32, status::INVALID_RANGE);
        let outcome = cx.ir().end(&[invalid])[0];
        let outcome = cx.ir().resize(outcome, Type::I64, true);
        cx.when(is_not_zero(&outcome), || cx.fault(FaultKind::NotEnqueued, [outcome, cx.size(0)]));
    });
}

/// A closure to enqueue. Its IR values are the child's index, followed by its arguments.
pub struct Child<I>(PhantomData<I>);

impl<I> Ty<Child<I>> {
    /// Stands for the closure in the host's call, which never runs.
    pub fn closure(self) -> fn(I) {
        |_| {}
    }
}

impl<I> Staged for Child<I> {
    fn device_shape() -> Shape {
        Shape::record::<Self>([])
    }
}

/// The places that a child captures: `()`, or a pair of a place and the rest.
pub trait Places {
    fn into_spots(self, to: &mut Vec<Spot>);
    fn from_spots(spots: &mut dyn Iterator<Item = Spot>) -> Self;
}

impl Places for () {
    fn into_spots(self, _: &mut Vec<Spot>) {}

    fn from_spots(_: &mut dyn Iterator<Item = Spot>) {}
}

impl<T: ?Sized, Rest: Places> Places for (Place<T>, Rest) {
    fn into_spots(self, to: &mut Vec<Spot>) {
        to.push(self.0.spot);
        self.1.into_spots(to);
    }

    fn from_spots(spots: &mut dyn Iterator<Item = Spot>) -> Self {
        (Place::new(spots.next().expect("each capture was received")), Rest::from_spots(spots))
    }
}

/// Turns a closure into a child kernel. `F` emits the closure's body, given the places that it
/// captured.
pub fn child<I: Index, P: Places, F: Copy + Fn(&Context, P, Val<I>) -> Val<()>>(
    ty: Ty<Child<I>>,
    names: &'static [&'static str],
    places: P,
    cx: &Context,
    _: F,
) -> Val<Child<I>> {
    let mut spots = Vec::new();
    places.into_spots(&mut spots);
    ty.of(capture(cx, typeid::of::<F>(), names, &spots, |cx, spots| {
        let index = Values::from(&cx.range(Range::GlobalId)[..I::DIMENSIONS]);
        conjure::<F>()(cx, P::from_spots(&mut spots.into_iter()), Val::new(index));
    }))
}

/// Registers the child, and returns its index followed by its arguments.
fn capture(
    cx: &Context,
    id: std::any::TypeId,
    names: &'static [&str],
    spots: &[Spot],
    body: fn(&Context, Vec<Spot>),
) -> Values {
    let shapes = Vec::from_iter(spots.iter().map(|spot| spot.shape.clone()));
    let write = move |cx: &Context| {
        body(cx, names.iter().zip(shapes).map(|(name, shape)| receive(cx, name, shape)).collect())
    };
    let mut values = Values::from_slice(&[cx.size(cx.child(id, Box::new(write)) as u64)]);
    for spot in spots {
        let atoms =
            if is_slice(&spot.shape) { spot.clone().borrow(cx, false) } else { spot.atoms(cx) };
        let mut ir = cx.ir();
        values.extend(atoms.into_iter().map(|atom| {
            if ir.ty(atom) == Type::Bool { ir.resize(atom, Type::I32, false) } else { atom }
        }));
    }
    values
}

/// Returns whether a captured place is a buffer, which is passed by reference.
fn is_slice(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Slice(_))
}

/// Declares the child's parameters for one capture, and returns the capture's place.
fn receive(cx: &Context, name: &str, shape: Shape) -> Spot {
    let param = |leaf: Leaf| {
        let number = Number::ALL
            .iter()
            .find(|number| number.ty() == leaf.ty())
            .copied()
            .unwrap_or(Number::I32);
        let kind = match leaf {
            Leaf::Number(_) => ParamKind::Value(Element::Numbers(number, 1)),
            _ => ParamKind::Buffer(Space::Global, Element::Opaque { size: 0, align: 1 }),
        };
        let (_, value) = cx.add_param(name, String::new(), kind);
        if leaf == Leaf::Number(Type::Bool) {
            cx.ir().compare_imm(Compare::Ne, value, 0)
        } else {
            value
        }
    };
    if is_slice(&shape) {
        return Spot::of_slice(shape, param(Leaf::Pointer), param(Leaf::Number(Type::I64)));
    }
    let atoms = Vec::from_iter(shape.atoms().into_iter().map(|(_, leaf)| param(leaf)));
    Spot::of_atoms(cx, shape, &atoms).fixed()
}
