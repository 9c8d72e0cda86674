//! Raw values: a value of any type, as a layout and a list of IR values.

use petrary_jit::ir::{Binary, Conversion, Op, Type, Value, Values};

use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::{LayoutLeaf, TypeLayout};
use crate::values::operand::Operand;
use crate::values::place::RawPlace;

/// A value whose Rust type has been replaced by its layout.
#[derive(Clone)]
pub struct RawValue {
    pub(crate) layout: TypeLayout,
    /// One IR value for each leaf of the layout.
    pub(crate) values: Values,
}

impl RawValue {
    /// Returns the one IR value of a number of up to 64 bits.
    pub(crate) fn scalar(self) -> Value {
        self.operand().single()
    }

    pub(crate) fn usize(value: Value) -> Self {
        Self { layout: usize::device_layout(), values: value.into_values() }
    }

    pub(crate) fn unit() -> Self {
        Self { layout: TypeLayout::record::<()>([]), values: Values::new() }
    }

    /// Returns the place that a reference points to.
    pub(crate) fn referent(self, cx: &StagingContext) -> RawPlace {
        RawPlace::temporary(cx, self).dereference(cx).expect("it is a reference").0
    }

    /// Returns a number of any width.
    pub(crate) fn operand(self) -> Operand {
        Operand::from_values(&self.values)
    }
}

/// Returns a value of all zeros, which is the result of an operation that faults. Any reference in
/// it is invalid.
pub fn zeros(cx: &StagingContext, layout: &TypeLayout) -> Values {
    let zero = |(_, leaf): (_, LayoutLeaf)| match leaf {
        LayoutLeaf::LargeArray { size, align } => {
            let slot = cx.temporary_slot(size, align);
            cx.ir().effect(Op::Zero { size, align }, &[slot]);
            slot
        }
        _ => cx.ir().constant(leaf.ty(), 0),
    };
    layout.leaves().into_iter().map(zero).collect()
}

/// Converts pointers to the generic space, so that values have the same types on all paths into a
/// control-flow merge.
pub fn to_merge_types(cx: &StagingContext, layout: &TypeLayout, values: &[Value]) -> Values {
    let widen = |((_, leaf), &value): ((_, LayoutLeaf), _)| {
        cx.ir().convert(Conversion::Space, value, leaf.ty())
    };
    layout.leaves().into_iter().zip(values).map(widen).collect()
}

/// Selects between two values leaf by leaf. Pointers to different spaces become generic.
pub fn select(
    cx: &StagingContext,
    condition: Value,
    if_true: &[Value],
    if_false: &[Value],
) -> Values {
    let mut ir = cx.ir();
    let choose = |(&a, &b): (&Value, &Value)| {
        let ty = if ir.ty(a) == ir.ty(b) { ir.ty(a) } else { Type::GENERIC };
        let [a, b] = [a, b].map(|value| ir.convert(Conversion::Space, value, ty));
        ir.select(condition, a, b)
    };
    if_true.iter().zip(if_false).map(choose).collect()
}

/// Builds an `Option` of a value that contains no large array.
pub fn optional(cx: &StagingContext, is_some: Value, value: &[Value]) -> Values {
    let mut ir = cx.ir();
    let or_zero = |&value: &Value| match ir.ty(value) {
        Type::Ptr(_) => value,
        ty => {
            let zero = ir.constant(ty, 0);
            ir.select(is_some, value, zero)
        }
    };
    std::iter::once(is_some).chain(value.iter().map(or_zero)).collect()
}

/// Emits the conjunction of the conditions, which is true if there are none.
pub fn all(cx: &StagingContext, conditions: impl IntoIterator<Item = Value>) -> Value {
    conditions
        .into_iter()
        .reduce(|a, b| cx.ir().binary(Binary::And, a, b))
        .unwrap_or_else(|| cx.ir().bool(true))
}

/// A result that a row in a table of methods may have.
pub trait IntoValues {
    fn into_values(self) -> Values;
}

impl IntoValues for Values {
    fn into_values(self) -> Values {
        self
    }
}

impl IntoValues for Value {
    fn into_values(self) -> Values {
        Values::from_slice(&[self])
    }
}

impl IntoValues for () {
    fn into_values(self) -> Values {
        Values::new()
    }
}

impl<A: IntoValues, B: IntoValues> IntoValues for (A, B) {
    fn into_values(self) -> Values {
        [self.0.into_values(), self.1.into_values()].into_values()
    }
}

impl<T: IntoValues, const N: usize> IntoValues for [T; N] {
    fn into_values(self) -> Values {
        self.into_iter().flat_map(T::into_values).collect()
    }
}
