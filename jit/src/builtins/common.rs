//! The "common functions" of OpenCL C: `clamp`, `mix`, `step` and their kin.

use std::f64::consts::PI;

use super::Implementation::Inline;
use super::TypePattern::T;
use super::{Builtin, Num, TypeSet, row};

const FLOATS: TypeSet = TypeSet::FLOATS;

pub const BUILTINS: &[Builtin] = &[
    row("min", TypeSet::BITS, &[T, T], T, Inline(|a| a[0].min(a[1]))),
    row("max", TypeSet::BITS, &[T, T], T, Inline(|a| a[0].max(a[1]))),
    row("clamp", TypeSet::BITS, &[T, T, T], T, Inline(|a| a[0].max(a[1]).min(a[2]))),
    row("degrees", FLOATS, &[T], T, Inline(|a| a[0] * (180.0 / PI))),
    row("radians", FLOATS, &[T], T, Inline(|a| a[0] * (PI / 180.0))),
    row("mix", FLOATS, &[T, T, T], T, Inline(|a| (a[1] - a[0]).mad(a[2], a[0]))),
    row("step", FLOATS, &[T, T], T, Inline(|a| a[0].like(1.0).replace_if(a[1].lt(a[0]), 0.0))),
    row("smoothstep", FLOATS, &[T, T, T], T, Inline(|a| smoothstep(a[0], a[1], a[2]))),
    row("sign", FLOATS, &[T], T, Inline(|a| sign(a[0]))),
];

fn smoothstep<'a>(from: Num<'a>, to: Num<'a>, x: Num<'a>) -> Num<'a> {
    let t = ((x - from) / (to - from)).max(0.0).min(1.0);
    t * t * t.mad(-2.0, 3.0)
}

fn sign(x: Num<'_>) -> Num<'_> {
    x.replace_if(x.gt(0.0), 1.0).replace_if(x.lt(0.0), -1.0).replace_if(x.is_nan(), 0.0)
}
