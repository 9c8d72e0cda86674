//! The methods and products of `glam`'s square matrices, which are lists of columns.

use glam::{
    DMat2, DMat3, DMat4, DQuat, DVec2, DVec3, DVec4, Mat2, Mat3, Mat4, Quat, Vec2, Vec3, Vec4,
};
use petrary_macros::built_in;

use super::vectors::joined;
use super::{by_function, operator};
use crate::methods::function;
use crate::values::operators::op;

pub mod tables {
    pub use super::{double_2::*, double_3::*, double_4::*, single_2::*, single_3::*, single_4::*};
}

/// Defines what matrices of all sizes have, followed by the methods in braces. `$first` and
/// `$column` are the columns, each with the component of a vector that it is multiplied by.
macro_rules! matrix {
    (
        $module:ident = $mat:ident, $vec:ident, [$float:ident; $len:literal], $mul_vec:ident,
        $mul_mat:ident, $first:ident $x:ident $(, $column:ident $component:ident)*;
        { $($methods:tt)* }
    ) => { pastey::paste! {
        #[built_in]
        fn [<$module _times_vector>](m: $mat, v: $vec) -> $vec {
            m.$first * v.$x $(+ m.$column * v.$component)*
        }

        #[built_in]
        fn [<$module _times_matrix>](a: $mat, b: $mat) -> $mat {
            $mat::from_cols(a * b.$first $(, a * b.$column)*)
        }

        operator!([] $mat, Mul, $vec = by_function!([<$module _times_vector>]));
        operator!([] $mat, Mul / MulAssign, $mat = by_function!([<$module _times_matrix>]));

        #[built_in($module)]
        impl $mat {
            fn from_cols($first: $vec $(, $column: $vec)*) -> Self {
                function!(joined())
            }

            fn from_cols_array(array: &[$float; $len * $len]) -> Self {
                function!(cx, [array] array.referent(cx).load(cx).values)
            }

            fn from_cols_array_2d(array: &[[$float; $len]; $len]) -> Self {
                function!(cx, [array] array.referent(cx).load(cx).values)
            }

            fn to_cols_array(&self) -> [$float; $len * $len] {
                function!(cx, [this] this.referent(cx).load(cx).values)
            }

            fn to_cols_array_2d(&self) -> [[$float; $len]; $len] {
                function!(cx, [this] this.referent(cx).load(cx).values)
            }

            fn from_diagonal(diagonal: $vec) -> Self {
                let column = |k: usize| {
                    std::array::from_fn(|row| if row == k { diagonal[k] } else { 0.0 })
                };
                $mat::from_cols_array_2d(&std::array::from_fn(column))
            }

            fn col(&self, index: usize) -> $vec {
                $vec::from_array(self.to_cols_array_2d()[index])
            }

            fn row(&self, index: usize) -> $vec {
                $vec::from_array(self.to_cols_array_2d().map(|column| column[index]))
            }

            fn transpose(&self) -> Self {
                $mat::from_cols_array_2d(&std::array::from_fn(|k| self.row(k).to_array()))
            }

            fn $mul_vec(&self, v: $vec) -> $vec {
                *self * v
            }

            fn $mul_mat(&self, other: &Self) -> Self {
                *self * *other
            }

            $($methods)*
        }
    }};
}

macro_rules! matrices {
    (
        $float:ident, $quat:ident, $normal:ident; $module2:ident = $mat2:ident, $vec2:ident;
        $module3:ident = $mat3:ident, $vec3:ident; $module4:ident = $mat4:ident, $vec4:ident
    ) => {
        matrix!($module2 = $mat2, $vec2, [$float; 2], mul_vec2, mul_mat2, x_axis x, y_axis y; {
            fn from_angle(angle: $float) -> Self {
                let first = $vec2::new(angle.cos(), angle.sin());
                $mat2::from_cols(first, first.perp())
            }

            fn determinant(&self) -> $float {
                self.x_axis.perp_dot(self.y_axis)
            }

            fn inverse(&self) -> Self {
                let rows = $mat2::from_cols(-self.y_axis.perp(), self.x_axis.perp());
                rows.transpose() * self.determinant().recip()
            }
        });

        matrix!(
            $module3 = $mat3, $vec3, [$float; 3], mul_vec3, mul_mat3, x_axis x, y_axis y, z_axis z;
        {
            fn from_quat(rotation: $quat) -> Self {
                $mat3::from_cols(rotation * $vec3::X, rotation * $vec3::Y, rotation * $vec3::Z)
            }

            fn from_mat4(m: $mat4) -> Self {
                $mat3::from_cols(m.x_axis.truncate(), m.y_axis.truncate(), m.z_axis.truncate())
            }

            fn from_axis_angle(axis: $vec3, angle: $float) -> Self {
                $mat3::from_quat($quat::from_axis_angle(axis, angle))
            }

            fn from_rotation_x(angle: $float) -> Self {
                $mat3::from_axis_angle($vec3::X, angle)
            }

            fn from_rotation_y(angle: $float) -> Self {
                $mat3::from_axis_angle($vec3::Y, angle)
            }

            fn from_rotation_z(angle: $float) -> Self {
                $mat3::from_axis_angle($vec3::Z, angle)
            }

            fn determinant(&self) -> $float {
                self.z_axis.dot(self.x_axis.cross(self.y_axis))
            }

            // Each row of the inverse is at right angles to two columns.
            fn inverse(&self) -> Self {
                let [x, y, z] = [self.x_axis, self.y_axis, self.z_axis];
                let rows = $mat3::from_cols(y.cross(z), z.cross(x), x.cross(y));
                rows.transpose() * self.determinant().recip()
            }
        });

        matrix!(
            $module4 = $mat4, $vec4, [$float; 4], mul_vec4, mul_mat4,
            x_axis x, y_axis y, z_axis z, w_axis w;
        {
            fn from_mat3(m: $mat3) -> Self {
                let [x, y, z] = [m.x_axis, m.y_axis, m.z_axis].map(|column| column.extend(0.0));
                $mat4::from_cols(x, y, z, $vec4::W)
            }

            fn from_quat(rotation: $quat) -> Self {
                $mat4::from_mat3($mat3::from_quat(rotation))
            }

            fn from_axis_angle(axis: $vec3, angle: $float) -> Self {
                $mat4::from_mat3($mat3::from_axis_angle(axis, angle))
            }

            fn from_rotation_x(angle: $float) -> Self {
                $mat4::from_axis_angle($vec3::X, angle)
            }

            fn from_rotation_y(angle: $float) -> Self {
                $mat4::from_axis_angle($vec3::Y, angle)
            }

            fn from_rotation_z(angle: $float) -> Self {
                $mat4::from_axis_angle($vec3::Z, angle)
            }

            fn from_scale(scale: $vec3) -> Self {
                $mat4::from_diagonal(scale.extend(1.0))
            }

            fn from_translation(translation: $vec3) -> Self {
                $mat4::from_cols($vec4::X, $vec4::Y, $vec4::Z, translation.extend(1.0))
            }

            fn from_rotation_translation(rotation: $quat, translation: $vec3) -> Self {
                $mat4::from_scale_rotation_translation($vec3::ONE, rotation, translation)
            }

            fn from_scale_rotation_translation(
                scale: $vec3,
                rotation: $quat,
                translation: $vec3,
            ) -> Self {
                let m = $mat4::from_quat(rotation);
                let last = translation.extend(1.0);
                $mat4::from_cols(m.x_axis * scale.x, m.y_axis * scale.y, m.z_axis * scale.z, last)
            }

            fn transform_vector3(&self, v: $vec3) -> $vec3 {
                $mat3::from_mat4(*self) * v
            }

            fn transform_point3(&self, point: $vec3) -> $vec3 {
                self.transform_vector3(point) + self.w_axis.truncate()
            }

            fn project_point3(&self, point: $vec3) -> $vec3 {
                let projected = *self * point.extend(1.0);
                projected.truncate() / projected.w
            }

            fn determinant(&self) -> $float {
                self.x_axis.dot($normal(self.y_axis, self.z_axis, self.w_axis))
            }

            // Each row of the inverse is at right angles to three columns.
            fn inverse(&self) -> Self {
                let [x, y, z, w] = [self.x_axis, self.y_axis, self.z_axis, self.w_axis];
                let first = $normal(y, z, w);
                let rows =
                    $mat4::from_cols(first, $normal(z, x, w), $normal(x, y, w), $normal(y, x, z));
                rows.transpose() * x.dot(first).recip()
            }
        });

        /// Returns the vector whose product with any `v` is the determinant of `v`, `a`, `b` and
        /// `c`.
        #[built_in]
        fn $normal(a: $vec4, b: $vec4, c: $vec4) -> $vec4 {
            let [p, q, r] = [a.truncate(), b.truncate(), c.truncate()];
            (q.cross(r) * a.w + r.cross(p) * b.w + p.cross(q) * c.w).extend(-p.dot(q.cross(r)))
        }
    };
}
matrices! {
    f32, Quat, single_normal;
    single_2 = Mat2, Vec2; single_3 = Mat3, Vec3; single_4 = Mat4, Vec4
}
matrices! {
    f64, DQuat, double_normal;
    double_2 = DMat2, DVec2; double_3 = DMat3, DVec3; double_4 = DMat4, DVec4
}
