//! The methods and products of `glam`'s quaternions.

use glam::{DQuat, DVec3, DVec4, Quat, Vec3, Vec4};
use petrary_macros::built_in;

use super::vectors::joined;
use super::{by_function, operator};
use crate::methods::function;
use crate::values::operators::op;

pub mod tables {
    pub use super::{doubles::*, singles::*};
}

macro_rules! quaternions {
    (
        $module:ident, $quat:ident, $float:ident, $vec3:ident, $vec4:ident, $product:ident,
        $rotated:ident
    ) => {
        #[built_in]
        fn $product(a: $quat, b: $quat) -> $quat {
            let axis = b.xyz() * a.w + a.xyz() * b.w + a.xyz().cross(b.xyz());
            $quat::from_vec4(axis.extend(a.w * b.w - a.xyz().dot(b.xyz())))
        }

        #[built_in]
        fn $rotated(rotation: $quat, v: $vec3) -> $vec3 {
            let axis = rotation.xyz();
            let w = rotation.w;
            v * (w * w - axis.dot(axis)) + axis * (2.0 * axis.dot(v)) + axis.cross(v) * (2.0 * w)
        }

        operator!([] $quat, Mul / MulAssign, $quat = by_function!($product));
        operator!([] $quat, Mul, $vec3 = by_function!($rotated));

        #[built_in($module)]
        impl $quat {
            fn from_xyzw(_: $float, _: $float, _: $float, _: $float) -> Self {
                function!(joined())
            }

            fn from_array(_: [$float; 4]) -> Self {
                function!(joined())
            }

            fn from_vec4(_: $vec4) -> Self {
                function!(joined())
            }

            fn from_axis_angle(axis: $vec3, angle: $float) -> Self {
                let half = angle * 0.5;
                $quat::from_vec4((axis * half.sin()).extend(half.cos()))
            }

            fn from_scaled_axis(v: $vec3) -> Self {
                let angle = v.length();
                if angle == 0.0 {
                    return $quat::IDENTITY;
                }
                $quat::from_axis_angle(v / angle, angle)
            }

            fn from_rotation_x(angle: $float) -> Self {
                $quat::from_axis_angle($vec3::X, angle)
            }

            fn from_rotation_y(angle: $float) -> Self {
                $quat::from_axis_angle($vec3::Y, angle)
            }

            fn from_rotation_z(angle: $float) -> Self {
                $quat::from_axis_angle($vec3::Z, angle)
            }

            fn to_array(&self) -> [$float; 4] {
                [self.x, self.y, self.z, self.w]
            }

            fn xyz(self) -> $vec3 {
                $vec3::new(self.x, self.y, self.z)
            }

            fn conjugate(self) -> Self {
                $quat::from_vec4((-self.xyz()).extend(self.w))
            }

            // As in `glam`, the quaternion is taken to have the length one.
            fn inverse(self) -> Self {
                self.conjugate()
            }

            fn dot(self, other: Self) -> $float {
                self.xyz().dot(other.xyz()) + self.w * other.w
            }

            fn length_squared(self) -> $float {
                self.dot(self)
            }

            fn length(self) -> $float {
                self.dot(self).sqrt()
            }

            fn normalize(self) -> Self {
                self / self.length()
            }

            fn mul_vec3(self, v: $vec3) -> $vec3 {
                self * v
            }

            fn mul_quat(self, other: Self) -> Self {
                self * other
            }

            // A rotation has two quaternions, and both interpolations head for the nearer.
            fn lerp(self, end: Self, amount: $float) -> Self {
                let end = if self.dot(end) < 0.0 { -end } else { end };
                (self * (1.0 - amount) + end * amount).normalize()
            }

            fn slerp(self, end: Self, amount: $float) -> Self {
                let cosine = self.dot(end);
                if cosine.abs() > 1.0 - $float::EPSILON {
                    return self.lerp(end, amount);
                }
                let end = if cosine < 0.0 { -end } else { end };
                let angle = cosine.abs().acos();
                (self * (angle * (1.0 - amount)).sin() + end * (angle * amount).sin()) / angle.sin()
            }
        }
    };
}
quaternions!(singles, Quat, f32, Vec3, Vec4, single_product, single_rotated);
quaternions!(doubles, DQuat, f64, DVec3, DVec4, double_product, double_rotated);
