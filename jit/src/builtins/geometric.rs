//! The geometric functions: `dot`, `cross`, `length` and their kin.

use smallvec::smallvec;

use super::Implementation::Whole;
use super::TypePattern::{Element, T};
use super::math::exact::{length, scale_for_squaring};
use super::{Builtin, BuiltinCall, Num, Nums, TypeSet, row};
use crate::ir::Quick;

const POINTS: TypeSet = TypeSet::FLOATS.up_to_lanes(4);

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row("dot", POINTS, &[T, T], Element, Whole(|c| smallvec![dot(&c.args[0], &c.args[1])])),
    row("cross", POINTS.at_least_lanes(3), &[T, T], T, Whole(|c| cross(&c.args[0], &c.args[1]))),
    row("length", POINTS, &[T], Element, Whole(|c| shared_length(&c.args[0]))),
    row("distance", POINTS, &[T, T], Element, Whole(|c| shared_length(&difference(c)))),
    row("normalize", POINTS, &[T], T, Whole(|c| normalize(&c.args[0]))),
    row("fast_length", POINTS, &[T], Element, Whole(|c| smallvec![fast_length(&c.args[0])])),
    row("fast_distance", POINTS, &[T, T], Element,
        Whole(|c| smallvec![fast_length(&difference(c))])),
    row("fast_normalize", POINTS, &[T], T, Whole(|c| fast_normalize(&c.args[0]))),
];

pub fn dot<'a>(a: &[Num<'a>], b: &[Num<'a>]) -> Num<'a> {
    a.iter().zip(b).skip(1).fold(a[0] * b[0], |sum, (&a, &b)| a.mad(b, sum))
}

fn cross<'a>(a: &[Num<'a>], b: &[Num<'a>]) -> Nums<'a> {
    let lane = |i: usize, j: usize| a[i] * b[j] - a[j] * b[i];
    [lane(1, 2), lane(2, 0), lane(0, 1), a[0].like(0.0)].into_iter().take(a.len()).collect()
}

fn difference<'a>(call: &BuiltinCall<'a>) -> Nums<'a> {
    call.args[0].iter().zip(&call.args[1]).map(|(&a, &b)| a - b).collect()
}

/// Computes the length in a function that all calls share.
fn shared_length<'a>(point: &[Num<'a>]) -> Nums<'a> {
    Nums::from_slice(&point[0].writer.call("length", point, |point| [length(point)]))
}

fn fast_length<'a>(point: &[Num<'a>]) -> Num<'a> {
    let square = dot(point, point);
    if square.ty.has_quick_operations() { square.quick(Quick::Sqrt) } else { square.sqrt() }
}

fn normalize<'a>(point: &[Num<'a>]) -> Nums<'a> {
    let (largest, unit, _) = scale_for_squaring(point);
    let is_infinite = largest.is_infinite();
    // If any lane is infinite, the finite lanes count as zero.
    let scaled = |&x: &Num<'a>| {
        (x * unit.replace_if(is_infinite, 0.0))
            .replace_if(x.is_infinite(), x.like(1.0).with_sign_of(x))
    };
    divide_by_length(&point.iter().map(scaled).collect::<Nums<'a>>(), |square| 1.0 / square.sqrt())
}

fn fast_normalize<'a>(point: &[Num<'a>]) -> Nums<'a> {
    if point[0].ty.has_quick_operations() {
        divide_by_length(point, |square| square.quick(Quick::InverseSqrt))
    } else {
        normalize(point)
    }
}

/// Divides a vector by its length, unless the length is zero.
fn divide_by_length<'a>(
    point: &[Num<'a>],
    inverse_root: impl FnOnce(Num<'a>) -> Num<'a>,
) -> Nums<'a> {
    let square = dot(point, point);
    let factor = inverse_root(square).replace_if(square.eq(0.0), 1.0);
    point.iter().map(|&x| x * factor).collect()
}
