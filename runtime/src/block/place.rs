//! What can be indexed, borrowed and assigned to.

use std::marker::PhantomData;

use petrary_jit::ir::{Binary, Compare, FaultKind, Space, Type, Value, Values};

use super::context::Context;
use super::elements::Elements;
use super::value::{Coerce, Scalar, Staged, Val, for_tuples};

/// A `let mut`. It lives in slots, which the passes turn into values.
pub struct Variable<S> {
    slots: Values,
    staged: PhantomData<S>,
}

/// A `bool` has no form in memory.
fn stored(ty: Type) -> Type {
    if ty == Type::Bool { Type::I32 } else { ty }
}

impl<S: Staged> Variable<S> {
    /// The macro refuses to read it. It holds zeros all the same, so that no mistake there can make up a slice.
    pub fn uninitialised(cx: &Context) -> Self {
        let zeros = S::zeros(&mut cx.ir());
        Self::new(cx, zeros)
    }

    pub fn new(cx: &Context, value: S) -> Self {
        let slot = |ty: Type| cx.ir().slot(stored(ty).bytes().into(), stored(ty).bytes());
        let variable = Self { slots: S::types().into_iter().map(slot).collect(), staged: PhantomData };
        variable.set(cx, value);
        variable
    }

    pub fn get(&self, cx: &Context) -> S {
        let mut ir = cx.ir();
        S::from_values(&mut self.slots.iter().zip(S::types()).map(|(&slot, ty)| {
            let value = ir.load(slot, stored(ty));
            if ty == Type::Bool { ir.compare_imm(Compare::Ne, value, 0) } else { value }
        }))
    }

    pub fn set(&self, cx: &Context, value: S) {
        let mut ir = cx.ir();
        for ((&slot, value), ty) in self.slots.iter().zip(value.values()).zip(S::types()) {
            let value = ir.resize(value, stored(ty), false);
            ir.store(slot, value);
        }
    }

    pub fn update(&self, cx: &Context, change: impl FnOnce(S) -> S) {
        self.set(cx, change(self.get(cx)));
    }
}

/// A buffer, or a `&[T]`.
pub struct Slice<T> {
    start: Value,
    len: Value,
    element: PhantomData<T>,
}

/// A buffer that may be written, or a `&mut [T]`.
pub struct SliceMut<T>(pub(super) Slice<T>);

impl<T> Slice<T> {
    pub(super) fn new(start: Value, len: Value) -> Self {
        Self { start, len, element: PhantomData }
    }
}

macro_rules! slices {
    ($($slice:ident = $wrap:expr;)*) => {$(
        impl<T> Clone for $slice<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $slice<T> {}

        impl<T> Staged for $slice<T> {
            fn types() -> Vec<Type> {
                vec![Type::Ptr(Space::Global), Type::I64]
            }

            fn values(self) -> Values {
                Values::from_slice(&[self.slice().start, self.slice().len])
            }

            fn from_values(values: &mut impl Iterator<Item = Value>) -> Self {
                let mut next = || values.next().expect("there is a value for each type");
                $wrap(Slice::new(next(), next()))
            }
        }

        impl<T> Coerce<Self> for $slice<T> {
            fn coerce(self) -> Self {
                self
            }
        }

        impl<T> $slice<T> {
            pub fn witness(self) -> Self {
                self
            }

            pub fn len_method_on_device(self, _: &Context, this: Self) -> Val<usize> {
                Val::new(this.slice().len)
            }

            pub fn iter_method_on_device(self, _: &Context, this: Self) -> Elements<T> {
                Elements(this.slice())
            }

            pub fn is_empty_method_on_device(self, cx: &Context, this: Self) -> Val<bool> {
                Val::new(cx.ir().compare_imm(Compare::Eq, this.slice().len, 0))
            }
        }
    )*};
}
slices! {
    Slice = std::convert::identity;
    SliceMut = SliceMut;
}

impl<T> Coerce<Slice<T>> for SliceMut<T> {
    fn coerce(self) -> Slice<T> {
        self.0
    }
}

#[diagnostic::on_unimplemented(message = "only buffers and slices can be indexed on a device")]
pub trait Indexed: Copy {
    type Element;

    fn slice(self) -> Slice<Self::Element>;
}

impl<T> Indexed for Slice<T> {
    type Element = T;

    fn slice(self) -> Self {
        self
    }
}

impl<T> Indexed for SliceMut<T> {
    type Element = T;

    fn slice(self) -> Slice<T> {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "a device cannot write through this, or borrow it as mutable",
    note = "only a buffer that a block names itself, or a `&mut [T]`, can be"
)]
pub trait Unique: Indexed {}

impl<T> Unique for SliceMut<T> {}

#[diagnostic::on_unimplemented(message = "a device cannot borrow this")]
pub trait Share {
    type Shared;

    fn share(self) -> Self::Shared;
}

impl<T> Share for Val<T> {
    type Shared = Self;

    fn share(self) -> Self {
        self
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part),*> Share for ($($part,)*) {
            type Shared = Self;

            fn share(self) -> Self {
                self
            }
        }
    )*};
}
for_tuples!(tuples);

impl<S: Indexed> Share for S {
    type Shared = Slice<S::Element>;

    fn share(self) -> Self::Shared {
        self.slice()
    }
}

/// `&value`
pub fn shared<S: Share>(value: S) -> S::Shared {
    value.share()
}

/// `&mut value`
pub fn unique<S: Unique>(value: S) -> S {
    value
}

/// `slice[index]`, as a value. It is zero if the index is out of range.
pub fn element<T: Scalar>(slice: impl Indexed<Element = T>, index: Val<usize>, cx: &Context) -> Val<T> {
    let element = ElementMut { slice: slice.slice(), index };
    element.access(cx, |pointer| Val::new(cx.ir().load(pointer, T::DEVICE_TYPE)))
}

/// `slice[index]`, to assign to.
pub fn element_mut<T: Scalar>(slice: impl Unique<Element = T>, index: Val<usize>) -> ElementMut<T> {
    ElementMut { slice: slice.slice(), index }
}

pub struct ElementMut<T> {
    slice: Slice<T>,
    index: Val<usize>,
}

impl<T: Scalar> ElementMut<T> {
    pub fn set(&self, cx: &Context, value: Val<T>) {
        self.access(cx, |pointer| cx.ir().store(pointer, value.value));
    }

    pub fn update(&self, cx: &Context, change: impl FnOnce(Val<T>) -> Val<T>) {
        self.access(cx, |pointer| {
            let old = Val::new(cx.ir().load(pointer, T::DEVICE_TYPE));
            let new = change(old);
            cx.ir().store(pointer, new.value);
        });
    }

    fn access<R: Staged>(&self, cx: &Context, within_range: impl FnOnce(Value) -> R) -> R {
        let (index, Slice { start, len, .. }) = (self.index.value, self.slice);
        let pointer = {
            let mut ir = cx.ir();
            let is_within = ir.compare(Compare::ULt, index, len);
            ir.begin_if(is_within);
            let bytes = ir.binary_imm(Binary::Mul, index, size_of::<T>() as u64);
            ir.offset(start, bytes)
        };
        let result = within_range(pointer);
        cx.ir().begin_else(&result.values());
        cx.fault(FaultKind::IndexOutOfRange, [index, len]);
        let mut ir = cx.ir();
        let zeros = R::zeros(&mut ir).values();
        R::from_values(&mut ir.end(&zeros).into_iter())
    }
}
