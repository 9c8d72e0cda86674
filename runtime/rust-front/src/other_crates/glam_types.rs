//! The layouts of `glam`'s types, and their operators that work on each component.

use glam::{
    DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, Mat2, Mat3, Mat4, Quat,
    UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4,
};
use petrary_jit::ir::Values;

use super::{Component, componentwise, operator, record_type};
use crate::context::StagingContext;
use crate::types::DeviceType;
use crate::types::layout::TypeLayout;
use crate::values::operators::op;
use crate::values::place::RawPlace;
use crate::values::projection::DeviceIndex;
use crate::values::raw::RawValue;

/// A vector of `N` components of the type `E`. Its IR values are those of an `[E; N]`.
pub trait Vector<E: Component, const N: usize>: DeviceType + Copy {}

/// Emits a conversion between two types that have the same IR values.
fn unchanged(cx: &StagingContext, source: RawPlace, _: RawValue) -> Values {
    source.load(cx).values
}

macro_rules! conversions {
    ($($a:ty, $b:ty;)*) => {$(
        operator!(@one [] $a, From, $b = unchanged);
        operator!(@one [] $b, From, $a = unchanged);
    )*};
}

macro_rules! operators_by_component {
    ($ty:ty, $number:ty: $($name:ident / $assign:ident),*) => {$(
        operator!([] $ty, $name / $assign, $number = componentwise::<op::$name>);
        operator!([] $number, $name, $ty = componentwise::<op::$name>);
    )*};
    ($ty:ty: $($name:ident / $assign:ident),*) => {$(
        operator!([] $ty, $name / $assign, $ty = componentwise::<op::$name>);
    )*};
}

/// Expands to the type, whatever the field is.
macro_rules! type_of_field {
    ($field:ident $ty:ty) => {
        $ty
    };
}

macro_rules! vectors {
    ($($ty:ident: [$number:ty; $len:literal] { $($field:ident),* })*) => {$(
        record_type!([] $ty { $($field),* }: $number, $ty::new);
        operators_by_component!($ty: Mul / MulAssign, Div / DivAssign, Rem / RemAssign);
        operators_by_component!(
            $ty, $number: Add / AddAssign, Sub / SubAssign, Mul / MulAssign, Div / DivAssign,
            Rem / RemAssign
        );
        conversions!($ty, [$number; $len]; $ty, ($(type_of_field!($field $number),)*););

        impl Vector<$number, $len> for $ty {}

        impl DeviceIndex<usize> for $ty {
            fn emit(cx: &StagingContext, base: RawPlace, index: RawValue, _: TypeLayout)
            -> RawPlace {
                let array = base.with_layout(<[$number; $len]>::device_layout());
                array.element(cx, index.scalar(), true)
            }
        }
    )*};
}
vectors! {
    Vec2: [f32; 2] { x, y }
    Vec3: [f32; 3] { x, y, z }
    Vec3A: [f32; 3] { x, y, z }
    Vec4: [f32; 4] { x, y, z, w }
    DVec2: [f64; 2] { x, y }
    DVec3: [f64; 3] { x, y, z }
    DVec4: [f64; 4] { x, y, z, w }
    IVec2: [i32; 2] { x, y }
    IVec3: [i32; 3] { x, y, z }
    IVec4: [i32; 4] { x, y, z, w }
    UVec2: [u32; 2] { x, y }
    UVec3: [u32; 3] { x, y, z }
    UVec4: [u32; 4] { x, y, z, w }
}
conversions!(Vec3, Vec3A;);

/// Quaternions and matrices, whose products are not by component.
macro_rules! scalable {
    ($($ty:ident { $($field:ident),* }: $part:ty, $number:ty, $new:ident;)*) => {$(
        record_type!([] $ty { $($field),* }: $part, $ty::$new);
        operators_by_component!($ty, $number: Mul / MulAssign);
        operator!([] $ty, Div / DivAssign, $number = componentwise::<op::Div>);
    )*};
}
scalable! {
    Quat { x, y, z, w }: f32, f32, from_xyzw;
    DQuat { x, y, z, w }: f64, f64, from_xyzw;
    Mat2 { x_axis, y_axis }: Vec2, f32, from_cols;
    Mat3 { x_axis, y_axis, z_axis }: Vec3, f32, from_cols;
    Mat4 { x_axis, y_axis, z_axis, w_axis }: Vec4, f32, from_cols;
    DMat2 { x_axis, y_axis }: DVec2, f64, from_cols;
    DMat3 { x_axis, y_axis, z_axis }: DVec3, f64, from_cols;
    DMat4 { x_axis, y_axis, z_axis, w_axis }: DVec4, f64, from_cols;
}
