//! The methods of `glam`'s vectors.

use glam::{
    DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A, Vec4,
};
use petrary_macros::built_in;

use super::Component;
use super::glam_types::Vector;
use crate::calls::DeviceFunction;
use crate::methods::function;

pub mod tables {
    pub use super::{
        all_vectors::*, doubles::*, in_space::*, in_the_plane::*, signed_vectors::*, singles::*,
    };
    pub use super::{
        double_2::*, double_3::*, double_4::*, signed_2::*, signed_3::*, signed_4::*, single_2::*,
        single_3::*, single_3a::*, single_4::*, unsigned_2::*, unsigned_3::*, unsigned_4::*,
    };
}

/// Returns the function whose result has the IR values of all its arguments, in order.
pub(super) fn joined<Params: Default, R>() -> DeviceFunction<Params, R> {
    DeviceFunction::new(&[], |_, arguments| arguments.0.flat_map(|part| part.values).collect())
}

#[built_in(glam::vec2)]
pub fn vec2(_: f32, _: f32) -> Vec2 {
    function!(joined())
}

#[built_in(glam::vec3)]
pub fn vec3(_: f32, _: f32, _: f32) -> Vec3 {
    function!(joined())
}

#[built_in(glam::vec4)]
pub fn vec4(_: f32, _: f32, _: f32, _: f32) -> Vec4 {
    function!(joined())
}

#[built_in]
fn parts<E: Component, const N: usize, V: Vector<E, N>>(_: V) -> [E; N] {
    function!(joined())
}

#[built_in]
fn whole<E: Component, const N: usize, V: Vector<E, N>>(_: [E; N]) -> V {
    function!(joined())
}

#[built_in]
fn pairwise<E: Component, const N: usize, V: Vector<E, N>, F: Fn(E, E) -> E>(
    a: V,
    b: V,
    f: F,
) -> V {
    let [a, b] = [parts(a), parts(b)];
    whole(std::array::from_fn(|k| f(a[k], b[k])))
}

/// Combines the components from the first to the last, without a loop.
#[built_in]
fn reduced<E: Component, const N: usize, V: Vector<E, N>, F: Fn(E, E) -> E>(v: V, f: F) -> E {
    let parts = parts(v);
    let mut total = parts[0];
    let _: [(); N] = std::array::from_fn(|k| {
        if k > 0 {
            total = f(total, parts[k]);
        }
    });
    total
}

#[built_in]
fn dot<E: Component, const N: usize, V: Vector<E, N>>(a: V, b: V) -> E {
    reduced(pairwise(a, b, |a, b| a * b), |a, b| a + b)
}

#[built_in]
fn scaled<E: Component, const N: usize, V: Vector<E, N>>(v: V, factor: E) -> V {
    whole(parts(v).map(|part| part * factor))
}

#[built_in]
fn minus<E: Component, const N: usize, V: Vector<E, N>>(a: V, b: V) -> V {
    pairwise(a, b, |a, b| a - b)
}

// If one is NaN, both give the second, as `glam` does.
#[built_in]
fn lesser<E: Component>(a: E, b: E) -> E {
    if a < b { a } else { b }
}

#[built_in]
fn greater<E: Component>(a: E, b: E) -> E {
    if a > b { a } else { b }
}

#[built_in(all_vectors)]
impl<E: Component, const N: usize, V: Vector<E, N>> V {
    fn splat(value: E) -> V {
        whole([value; N])
    }

    fn from_array(array: [E; N]) -> V {
        whole(array)
    }

    fn from_slice(slice: &[E]) -> V {
        whole(std::array::from_fn(|k| slice[k]))
    }

    fn to_array(&self) -> [E; N] {
        parts(*self)
    }

    fn write_to_slice(self, slice: &mut [E]) {
        slice[..N].copy_from_slice(&parts(self))
    }

    fn dot(self, other: V) -> E {
        dot(self, other)
    }

    fn length_squared(self) -> E {
        dot(self, self)
    }

    fn distance_squared(self, other: V) -> E {
        let difference = minus(self, other);
        dot(difference, difference)
    }

    fn min(self, other: V) -> V {
        pairwise(self, other, |a, b| lesser(a, b))
    }

    fn max(self, other: V) -> V {
        pairwise(self, other, |a, b| greater(a, b))
    }

    fn clamp(self, low: V, high: V) -> V {
        pairwise(pairwise(self, low, |a, b| greater(a, b)), high, |a, b| lesser(a, b))
    }

    fn min_element(self) -> E {
        reduced(self, |a, b| lesser(a, b))
    }

    fn max_element(self) -> E {
        reduced(self, |a, b| greater(a, b))
    }

    fn element_sum(self) -> E {
        reduced(self, |a, b| a + b)
    }

    fn element_product(self) -> E {
        reduced(self, |a, b| a * b)
    }
}

#[built_in(in_the_plane)]
impl<E: Component + std::ops::Neg<Output = E>, V: Vector<E, 2>> V {
    fn perp(self) -> V {
        let [x, y] = parts(self);
        whole([-y, x])
    }

    fn perp_dot(self, other: V) -> E {
        let [[x, y], [other_x, other_y]] = [parts(self), parts(other)];
        x * other_y - y * other_x
    }
}

#[built_in(in_space)]
impl<E: Component, V: Vector<E, 3>> V {
    fn cross(self, other: V) -> V {
        let [a, b] = [parts(self), parts(other)];
        whole([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
    }
}

#[built_in(signed_vectors)]
impl<const N: usize, V: Vector<i32, N>> V {
    fn abs(self) -> V {
        whole(parts(self).map(i32::abs))
    }

    fn signum(self) -> V {
        whole(parts(self).map(i32::signum))
    }

    fn rem_euclid(self, other: V) -> V {
        pairwise(self, other, i32::rem_euclid)
    }

    fn div_euclid(self, other: V) -> V {
        pairwise(self, other, i32::div_euclid)
    }
}

macro_rules! float_vectors {
    ($module:ident, $float:ident: $($by_component:ident)*) => {
        #[built_in($module)]
        impl<const N: usize, V: Vector<$float, N>> V {
            $(fn $by_component(self) -> V {
                whole(parts(self).map($float::$by_component))
            })*

            fn powf(self, exponent: $float) -> V {
                whole(parts(self).map(|part| part.powf(exponent)))
            }

            fn copysign(self, signs: V) -> V {
                pairwise(self, signs, $float::copysign)
            }

            fn rem_euclid(self, other: V) -> V {
                pairwise(self, other, $float::rem_euclid)
            }

            fn mul_add(self, factor: V, term: V) -> V {
                let [a, b, c] = [parts(self), parts(factor), parts(term)];
                whole(std::array::from_fn(|k| a[k].mul_add(b[k], c[k])))
            }

            fn is_finite(self) -> bool {
                parts(self).into_iter().all($float::is_finite)
            }

            fn is_nan(self) -> bool {
                parts(self).into_iter().any($float::is_nan)
            }

            fn abs_diff_eq(self, other: V, limit: $float) -> bool {
                parts(minus(self, other)).into_iter().all(|part| part.abs() <= limit)
            }

            fn length(self) -> $float {
                dot(self, self).sqrt()
            }

            fn length_recip(self) -> $float {
                dot(self, self).sqrt().recip()
            }

            fn distance(self, other: V) -> $float {
                let difference = minus(self, other);
                dot(difference, difference).sqrt()
            }

            fn normalize(self) -> V {
                scaled(self, dot(self, self).sqrt().recip())
            }

            fn try_normalize(self) -> Option<V> {
                let factor = dot(self, self).sqrt().recip();
                (factor.is_finite() && factor > 0.0).then_some(scaled(self, factor))
            }

            fn normalize_or(self, other: V) -> V {
                let factor = dot(self, self).sqrt().recip();
                if factor.is_finite() && factor > 0.0 { scaled(self, factor) } else { other }
            }

            fn normalize_or_zero(self) -> V {
                let factor = dot(self, self).sqrt().recip();
                let zero = whole([0.0; N]);
                if factor.is_finite() && factor > 0.0 { scaled(self, factor) } else { zero }
            }

            fn clamp_length_max(self, limit: $float) -> V {
                let square = dot(self, self);
                if square > limit * limit { scaled(self, limit / square.sqrt()) } else { self }
            }

            fn lerp(self, end: V, amount: $float) -> V {
                pairwise(self, end, |start, end| start * (1.0 - amount) + end * amount)
            }

            fn midpoint(self, other: V) -> V {
                pairwise(self, other, |a, b| (a + b) * 0.5)
            }

            fn project_onto(self, other: V) -> V {
                scaled(other, dot(self, other) / dot(other, other))
            }

            fn reject_from(self, other: V) -> V {
                minus(self, scaled(other, dot(self, other) / dot(other, other)))
            }

            fn reflect(self, normal: V) -> V {
                minus(self, scaled(normal, 2.0 * dot(self, normal)))
            }

            // By Snell's law. Where all light is reflected, the result is zero.
            fn refract(self, normal: V, ratio: $float) -> V {
                let cosine = dot(normal, self);
                let square = 1.0 - ratio * ratio * (1.0 - cosine * cosine);
                if square >= 0.0 {
                    minus(scaled(self, ratio), scaled(normal, ratio * cosine + square.sqrt()))
                } else {
                    whole([0.0; N])
                }
            }
        }
    };
    ($($module:ident = $float:ident),*) => {$(
        float_vectors!($module, $float:
            abs ceil cos exp floor fract ln recip signum sin sqrt trunc);
    )*};
}
float_vectors!(singles = f32, doubles = f64);

/// Each row has the methods of one vector that name other types: its casts, and the next longer and
/// shorter vector if there are any.
macro_rules! shapes {
    ($(
        $module:ident = $ty:ident[$number:ident: $($field:ident)*],
        [$($cast:ident -> $to:ident: $to_number:ident),*]
        $(, extend -> $longer:ident)? $(; truncate -> $shorter:ident)?
    )*) => {$(
        #[built_in($module)]
        impl $ty {
            fn new($($field: $number),*) -> Self {
                function!(joined())
            }

            $(fn $cast(self) -> $to {
                whole(parts(self).map(|part| part as $to_number))
            })*

            $(fn extend(self, _: $number) -> $longer {
                function!(joined())
            })?

            $(fn truncate(self) -> $shorter {
                let parts = parts(self);
                whole(std::array::from_fn(|k| parts[k]))
            })?
        }
    )*};
}
shapes! {
    single_2 = Vec2[f32: x y],
        [as_dvec2 -> DVec2: f64, as_ivec2 -> IVec2: i32, as_uvec2 -> UVec2: u32],
        extend -> Vec3
    single_3 = Vec3[f32: x y z],
        [as_dvec3 -> DVec3: f64, as_ivec3 -> IVec3: i32, as_uvec3 -> UVec3: u32],
        extend -> Vec4; truncate -> Vec2
    single_3a = Vec3A[f32: x y z], [], extend -> Vec4; truncate -> Vec2
    single_4 = Vec4[f32: x y z w],
        [as_dvec4 -> DVec4: f64, as_ivec4 -> IVec4: i32, as_uvec4 -> UVec4: u32];
        truncate -> Vec3
    double_2 = DVec2[f64: x y], [as_vec2 -> Vec2: f32, as_ivec2 -> IVec2: i32], extend -> DVec3
    double_3 = DVec3[f64: x y z], [as_vec3 -> Vec3: f32, as_ivec3 -> IVec3: i32],
        extend -> DVec4; truncate -> DVec2
    double_4 = DVec4[f64: x y z w], [as_vec4 -> Vec4: f32]; truncate -> DVec3
    signed_2 = IVec2[i32: x y], [as_vec2 -> Vec2: f32, as_uvec2 -> UVec2: u32], extend -> IVec3
    signed_3 = IVec3[i32: x y z], [as_vec3 -> Vec3: f32, as_uvec3 -> UVec3: u32],
        extend -> IVec4; truncate -> IVec2
    signed_4 = IVec4[i32: x y z w],
        [as_vec4 -> Vec4: f32, as_uvec4 -> UVec4: u32]; truncate -> IVec3
    unsigned_2 = UVec2[u32: x y], [as_vec2 -> Vec2: f32, as_ivec2 -> IVec2: i32], extend -> UVec3
    unsigned_3 = UVec3[u32: x y z], [as_vec3 -> Vec3: f32, as_ivec3 -> IVec3: i32],
        extend -> UVec4; truncate -> UVec2
    unsigned_4 = UVec4[u32: x y z w],
        [as_vec4 -> Vec4: f32, as_ivec4 -> IVec4: i32]; truncate -> UVec3
}
