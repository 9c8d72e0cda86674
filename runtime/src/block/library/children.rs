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

/// Within a block or a [`#[device]`](crate::device) function, has a closure run for each work-item
/// of a range.
///
/// The child starts some time after the work-item that enqueued it has ended, and sees what that
/// wrote. It may enqueue children too, to any depth, and a launch is done when all its descendants
/// are. The closure's parameter has the range's type. It captures values by copy, and references if
/// they lead into buffers.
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
/// and the launch ends in an [`Error::Fault`](crate::Error::Fault). On the host this is a loop that
/// runs at once.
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

/// As [`enqueue`], in [groups](crate::group) of this size.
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

/// The instance of `enqueue` that expanded code names. No turbofish can give the type of its
/// closure.
fn taking_pointer<I, F: Fn(I, fn(I))>(function: F) -> F {
    function
}

/// The same for `enqueue_in_groups`.
fn taking_group_and_pointer<I, F: Fn(I, I, fn(I))>(function: F) -> F {
    function
}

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
        // The IR would take that as leaving the size open.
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

/// A closure to enqueue. Its values are its number among the children, and then its arguments.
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

/// `()`, or a pair of a place and the rest.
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

/// `F` writes the closure's body, for the places that it captured.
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

/// A buffer that a block captured.
fn is_slice(shape: &Shape) -> bool {
    matches!(shape.kind, Kind::Slice(_))
}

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
