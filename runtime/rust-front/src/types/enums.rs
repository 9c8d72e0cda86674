//! The layouts of enums, and the standard library's enums.
//!
//! An enum without fields is its discriminant. Any other is a record of the discriminant and one
//! record for each variant, so that its fields stay in IR values. The variants lie side by side,
//! and all but the value's own are zeros, in which references are invalid. Only in a `Plain` enum
//! do they overlap, as on the host.

use std::any::TypeId;
use std::cmp::Ordering;
use std::num::FpCategory;

use petrary_jit::ir::{Compare, Number, Type, Value};

use super::layout::{FieldLayout, LayoutKind, LayoutOf, TypeLayout};
use super::{Data, DeviceType, ScalarBits};
use crate::calls::constructor::is_constructor;
use crate::context::StagingContext;
use crate::values::place::RawPlace;

#[derive(Clone, Copy, PartialEq)]
pub struct Variant {
    pub name: &'static str,
    pub discriminant: i128,
}

/// A field of a variant: its name, its layout, and its alignment on the host.
pub type VariantField = (&'static str, LayoutOf, usize);

/// What a pattern or an expression shows of a variant's fields.
#[derive(Clone, Copy)]
pub(crate) enum VariantShape<'a> {
    Fields { names: &'a [&'a str], is_complete: bool },
    Tuple { count: usize, is_complete: bool },
}

impl VariantShape<'_> {
    fn fits(self, fields: &[FieldLayout]) -> bool {
        let (has_all, count, is_complete) = match self {
            Self::Fields { names, is_complete } => {
                let has = |name: &&str| fields.iter().any(|field| field.name == *name);
                (names.iter().all(has), names.len(), is_complete)
            }
            Self::Tuple { count, is_complete } => {
                let is_tuple = fields.first().is_none_or(|first| first.name == "0");
                (is_tuple && count <= fields.len(), count, is_complete)
            }
        };
        has_all && (!is_complete || count == fields.len())
    }
}

/// The name of the field that holds an enum's discriminant. No field of a struct can have it.
const DISCRIMINANT: &str = "the discriminant";

impl TypeLayout {
    /// Returns the number type that holds all the discriminants of an enum. The macros call this in
    /// a constant, so a panic is a compile error.
    pub const fn discriminant_type(mut variants: &[Variant]) -> Number {
        let mut least = 0;
        let mut greatest = 0;
        while let [Variant { discriminant, .. }, rest @ ..] = variants {
            least = if *discriminant < least { *discriminant } else { least };
            greatest = if *discriminant > greatest { *discriminant } else { greatest };
            variants = rest;
        }
        if least >= i32::MIN as i128 && greatest <= i32::MAX as i128 {
            Number::I32
        } else if least >= i64::MIN as i128 && greatest <= i64::MAX as i128 {
            Number::I64
        } else if least >= 0 && greatest <= u64::MAX as i128 {
            Number::U64
        } else {
            panic!("on a device, the discriminants of an enum have at most 64 bits")
        }
    }

    /// Returns the layout of an enum whose discriminants have the type `number`. `fields` has the
    /// fields of each variant, or is empty if no variant can have any.
    pub fn enumeration<T>(
        number: Number,
        variants: &'static [Variant],
        fields: &[&[VariantField]],
    ) -> Self {
        const { assert!(!std::mem::needs_drop::<T>(), "a device cannot run this type's `Drop`") };
        let discriminant = Self::number::<()>(number.ty(), number);
        Self::side_by_side(typeid::of::<T>(), discriminant, variants, fields)
    }

    fn side_by_side(
        id: TypeId,
        number: Self,
        variants: &'static [Variant],
        fields: &[&[VariantField]],
    ) -> Self {
        let discriminant = Self { has_host_layout: false, own_variants: variants, ..number };
        if fields.is_empty() {
            return Self { id, ..discriminant };
        }
        let records = variants.iter().zip(fields).map(|(variant, fields)| {
            let parts = fields.iter().map(|&(name, layout, _)| (name, layout()));
            (variant.name, Self::record::<()>(parts))
        });
        Self::record_of(id, &mut [(DISCRIMINANT, discriminant)].into_iter().chain(records))
    }

    /// Like [`TypeLayout::enumeration`], for a `Plain` enum with `#[repr(Repr)]`. Rust lays out
    /// each of its variants as a C struct that starts with the discriminant.
    pub fn plain_enumeration<T, Repr: DeviceType>(
        variants: &'static [Variant],
        fields: &[&[VariantField]],
    ) -> Self {
        let size = size_of::<T>() as u64;
        Self::overlapping(typeid::of::<T>(), size, Repr::device_layout(), variants, fields)
    }

    fn overlapping(
        id: TypeId,
        size: u64,
        number: Self,
        variants: &'static [Variant],
        fields: &[&[VariantField]],
    ) -> Self {
        let discriminant = Self { own_variants: variants, ..number };
        if fields.is_empty() {
            return Self { id, size, ..discriminant };
        }
        let record = |fields: Vec<FieldLayout>| Self {
            id,
            size,
            align: fields.iter().map(|field| field.layout.align).max().unwrap_or(1),
            has_host_layout: fields.iter().all(|field| field.layout.has_host_layout),
            kind: LayoutKind::Record(fields.into()),
            ..Self::record::<()>([])
        };
        let start = discriminant.size;
        let mut parts = vec![FieldLayout { name: DISCRIMINANT, offset: 0, layout: discriminant }];
        for (variant, fields) in variants.iter().zip(fields) {
            let mut end = start;
            let mut own = Vec::new();
            for &(name, layout, align) in *fields {
                let layout = layout();
                let offset = end.next_multiple_of(align as u64);
                end = offset + layout.size;
                own.push(FieldLayout { name, offset, layout });
            }
            let layout = Self { id: typeid::of::<()>(), ..record(own) };
            parts.push(FieldLayout { name: variant.name, offset: 0, layout });
        }
        record(parts)
    }

    /// Returns the layout of an enum's discriminant, or the layout itself for any other type.
    fn discriminant_layout(&self) -> &Self {
        match self.fields().first() {
            Some(first) if first.name == DISCRIMINANT => &first.layout,
            _ => self,
        }
    }

    /// Returns the variants of an enum, and none for any other type.
    pub(crate) fn variants(&self) -> &'static [Variant] {
        self.discriminant_layout().own_variants
    }

    pub(crate) fn is_option(&self) -> bool {
        std::ptr::eq(self.variants(), &OPTION)
    }

    pub(crate) fn has_overlapping_variants(&self) -> bool {
        self.has_host_layout
            && self.fields().first().is_some_and(|first| first.name == DISCRIMINANT)
    }

    /// Returns the record of a variant's fields.
    pub(crate) fn variant_layout(&self, index: usize) -> Self {
        let field = self.fields().get(1 + index);
        field.map_or_else(|| Self::record::<()>([]), |field| field.layout.clone())
    }

    fn discriminant_bits(&self, index: usize) -> (Type, u64) {
        let ty = self.discriminant_layout().leaves()[0].1.ty();
        (ty, self.variants()[index].discriminant as u64 & ty.mask())
    }

    /// Emits a variant's discriminant.
    pub(crate) fn discriminant(&self, cx: &StagingContext, index: usize) -> Value {
        let (ty, bits) = self.discriminant_bits(index);
        cx.ir().constant(ty, bits)
    }

    /// Returns the index of the variant that a pattern or an expression names.
    ///
    /// rustc has checked the fields, so they settle it if only one variant has them. Otherwise the
    /// name does, unless an import has changed it.
    pub(crate) fn find_variant(
        &self,
        cx: &StagingContext,
        name: &str,
        shape: VariantShape<'_>,
    ) -> usize {
        let variants = self.variants();
        let fitting = Vec::from_iter(
            (0..variants.len()).filter(|&index| shape.fits(self.variant_layout(index).fields())),
        );
        let found = match fitting[..] {
            [only] => Some(only),
            _ => fitting.into_iter().find(|&index| variants[index].name == name),
        };
        found.unwrap_or_else(|| {
            cx.abort(format!(
                "a device cannot tell which variant the import `{name}` stands for; use the \
                 variant's own name"
            ))
        })
    }

    /// Appends the scalars of an enum's value, given its variant and the values of its fields.
    pub fn write_variant(&self, index: usize, fields: &[&dyn WriteScalars], to: &mut ScalarBits) {
        to.push(self.discriminant_bits(index).1);
        for other in 0..self.variants().len() {
            if other == index {
                fields.iter().for_each(|field| field.write_scalars(to));
            } else {
                to.extend((0..self.variant_layout(other).scalar_count()).map(|_| 0));
            }
        }
    }

    /// Returns the index of the variant with this discriminant, or else of the first.
    pub fn variant_with(&self, bits: u64) -> usize {
        let is_this = |&index: &usize| {
            let (ty, own) = self.discriminant_bits(index);
            own == bits & ty.mask()
        };
        (0..self.variants().len()).find(is_this).unwrap_or(0)
    }
}

/// [`DeviceType::device_write`], for values of different types in one list.
pub trait WriteScalars {
    fn write_scalars(&self, to: &mut ScalarBits);
}

impl<T: DeviceType> WriteScalars for T {
    fn write_scalars(&self, to: &mut ScalarBits) {
        self.device_write(to);
    }
}

impl RawPlace {
    /// Returns the place of an enum's discriminant.
    pub(crate) fn discriminant(&self, cx: &StagingContext) -> Self {
        self.field(cx, DISCRIMINANT).unwrap_or_else(|| self.clone())
    }

    /// Emits whether an enum has this variant.
    pub(crate) fn is_variant(&self, cx: &StagingContext, index: usize) -> Value {
        let found = self.discriminant(cx).load(cx).scalar();
        let wanted = self.layout.discriminant(cx, index);
        match (cx.as_constant(found), cx.as_constant(wanted)) {
            (Some(found), Some(wanted)) => cx.ir().bool(found == wanted),
            (_, Some(1)) if cx.ir().ty(found) == Type::Bool => found,
            _ => cx.ir().compare(Compare::Eq, found, wanted),
        }
    }

    /// Returns the record of a variant's fields, which is safe to read whatever the variant is.
    pub(crate) fn variant(&self, cx: &StagingContext, index: usize) -> Self {
        if self.layout.fields().is_empty() {
            return Self::constant(cx, self.layout.variant_layout(index), &[]);
        }
        self.field_at(cx, 1 + index)
    }
}

/// Returns the layout of an enum of two variants, whose discriminant is a `bool`.
fn either(id: TypeId, variants: &'static [Variant; 2], fields: [&[VariantField]; 2]) -> TypeLayout {
    TypeLayout::side_by_side(id, bool::device_layout(), variants, &fields)
}

static OPTION: [Variant; 2] =
    [Variant { name: "None", discriminant: 0 }, Variant { name: "Some", discriminant: 1 }];
static RESULT: [Variant; 2] =
    [Variant { name: "Ok", discriminant: 0 }, Variant { name: "Err", discriminant: 1 }];

/// Its IR values are whether it is `Some`, followed by those of the payload.
impl<T: DeviceType> DeviceType for Option<T> {
    fn device_layout() -> TypeLayout {
        either(typeid::of::<Self>(), &OPTION, [&[], &[("0", T::device_layout, 1)]])
    }

    fn device_constructor_index(callee: TypeId) -> Option<usize> {
        is_constructor(callee, Self::Some).then_some(1)
    }

    fn device_write(&self, to: &mut ScalarBits) {
        match self {
            None => Self::device_layout().write_variant(0, &[], to),
            Some(value) => {
                to.push(1);
                value.device_write(to);
            }
        }
    }
}

impl<T: Data> Data for Option<T> {
    fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
        let is_some = from() != 0;
        // The payload is there even for `None`.
        let payload = T::device_read(from);
        is_some.then_some(payload)
    }
}

impl<T: DeviceType, E: DeviceType> DeviceType for Result<T, E> {
    fn device_layout() -> TypeLayout {
        let fields: [&[VariantField]; 2] =
            [&[("0", T::device_layout, 1)], &[("0", E::device_layout, 1)]];
        either(typeid::of::<Self>(), &RESULT, fields)
    }

    fn device_constructor_index(callee: TypeId) -> Option<usize> {
        [is_constructor(callee, Self::Ok), is_constructor(callee, Self::Err)]
            .iter()
            .position(|&it| it)
    }

    fn device_write(&self, to: &mut ScalarBits) {
        match self {
            Ok(value) => Self::device_layout().write_variant(0, &[value], to),
            Err(error) => Self::device_layout().write_variant(1, &[error], to),
        }
    }
}

impl<T: Data, E: Data> Data for Result<T, E> {
    fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
        let is_error = from() != 0;
        let value = T::device_read(from);
        let error = E::device_read(from);
        if is_error { Err(error) } else { Ok(value) }
    }
}

macro_rules! enums_without_fields {
    ($($ty:ident = [$($variant:ident)*];)*) => {$(
        impl DeviceType for $ty {
            fn device_layout() -> TypeLayout {
                const VARIANTS: &[Variant] = &[$(
                    Variant { name: stringify!($variant), discriminant: $ty::$variant as i128 }
                ),*];
                TypeLayout::enumeration::<Self>(Number::I32, VARIANTS, &[])
            }

            fn device_write(&self, to: &mut ScalarBits) {
                to.push(*self as u32 as u64);
            }
        }

        impl Data for $ty {
            fn device_read(from: &mut dyn FnMut() -> u64) -> Self {
                [$(Self::$variant),*][Self::device_layout().variant_with(from())]
            }
        }
    )*};
}
enums_without_fields! {
    FpCategory = [Nan Infinite Zero Subnormal Normal];
    Ordering = [Less Equal Greater];
}
