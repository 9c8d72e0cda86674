//! The common, relational and geometric functions, the exact maths functions, and maths on vectors.

use test_support::{Executor, device_test};

use super::Expected::{Any, Float, Int, Near};
use super::numbers::{Number, Ty, suffix};
use super::{Check, Expected, check_all};

type Reference = fn([f64; 3], Ty) -> Expected;
/// Computes one lane of the expected result from two points.
type Geometric = Box<dyn Fn(&[f64], &[f64], usize) -> Expected>;
type Relation = fn(f64, f64, Ty) -> bool;

fn near(value: f64, ulps: f64, ty: Ty) -> Expected {
    Near(value, ty.ulps(ulps, value.clamp(-ty.infinity_stand_in(), ty.infinity_stand_in())))
}

/// Accepts any result unless the operands are of moderate size, where the specification defines it.
fn if_moderate(operands: &[f64], expected: Expected) -> Expected {
    if operands.iter().all(|&x| x == 0.0 || (1e-2..100.0).contains(&x.abs())) {
        expected
    } else {
        Any
    }
}

fn next_after(x: f64, y: f64, ty: Ty) -> Expected {
    match ty {
        _ if x == y || x.is_nan() || y.is_nan() => Float(if x.is_nan() { x } else { y }),
        Ty::DOUBLE => Float(libm::nextafter(x, y)),
        _ => Float(ty.round(if y > x { "_rtp" } else { "_rtn" }, libm::nextafter(x, y))),
    }
}

fn by_size(a: f64, b: f64, larger: bool) -> Expected {
    let tied = if larger { a.max(b) } else { a.min(b) };
    Near(
        a.abs()
            .partial_cmp(&b.abs())
            .filter(|order| order.is_ne())
            .map_or(tied, |order| [b, a][usize::from(order.is_gt() == larger)]),
        0.0,
    )
}

const FUNCTIONS: &[(&str, Reference)] = &[
    ("clamp(a, b, c)", |[a, b, c], _| if b <= c { Near(a.max(b).min(c), 0.0) } else { Any }),
    ("degrees(a)", |[a, ..], ty| near(a.to_degrees(), 2.0, ty)),
    ("radians(a)", |[a, ..], ty| near(a.to_radians(), 2.0, ty)),
    ("fmax(a, b)", |[a, b, _], _| Near(a.max(b), 0.0)),
    ("fmin(a, b)", |[a, b, _], _| Near(a.min(b), 0.0)),
    ("max(a, b)", |[a, b, _], _| if_moderate(&[a, b], Near(a.max(b), 0.0))),
    ("min(a, b)", |[a, b, _], _| if_moderate(&[a, b], Near(a.min(b), 0.0))),
    ("maxmag(a, b)", |[a, b, _], _| by_size(a, b, true)),
    ("minmag(a, b)", |[a, b, _], _| by_size(a, b, false)),
    ("mix(a, b, c)", |[a, b, c], ty| {
        if_moderate(
            &[a, b, c],
            Near(a + (b - a) * c, ty.ulps(2.0, (a.abs() + b.abs()) * (1.0 + c.abs()))),
        )
    }),
    ("step(a, b)", |[a, b, _], _| Float(if b < a { 0.0 } else { 1.0 })),
    ("smoothstep(a, b, c)", |[a, b, c], ty| {
        let t = ((c - a) / (b - a)).clamp(0.0, 1.0);
        if a < b {
            if_moderate(&[a, b, c], Near(t * t * (3.0 - 2.0 * t), ty.ulps(8.0, 1.0)))
        } else {
            Any
        }
    }),
    ("sign(a)", |[a, ..], _| Float(if a.is_nan() { 0.0 } else { f64::from(a != 0.0).copysign(a) })),
    ("fabs(a)", |[a, ..], _| Float(a.abs())),
    ("nextafter(a, b)", |[a, b, _], ty| next_after(a, b, ty)),
    ("a * b", |[a, b, _], ty| Float(ty.round("", a * b))),
    ("a - b", |[a, b, _], ty| Float(ty.round("", a - b))),
];

/// Functions to test on vectors; `maths` holds their scalar forms to their bounds. `N` is a vector
/// of as many `int`s as `T` has lanes.
const MATHS: &[(&str, Reference)] = &[
    ("exp(a)", |[a, ..], ty| near(a.exp(), 3.0, ty)),
    ("({ T x; sincos(a, &x); x; })", |[a, ..], ty| near(a.cos(), 4.0, ty)),
    ("({ T x; modf(a, &x); x; })", |[a, ..], _| Float(a.trunc())),
    ("({ N n; T x = frexp(a, &n); ldexp(x, n); })", |[a, ..], _| Float(a)),
    ("ldexp(a, 2)", |[a, ..], ty| Float(ty.round("", a * 4.0))),
    ("atan2(a, b)", |[a, b, _], ty| near(a.atan2(b), 6.0, ty)),
];

const RELATIONS: &[(&str, Relation)] = &[
    ("isequal(a, b)", |a, b, _| a == b),
    ("isnotequal(a, b)", |a, b, _| a != b),
    ("isgreater(a, b)", |a, b, _| a > b),
    ("isgreaterequal(a, a)", |a, _, _| !a.is_nan()),
    ("isless(a, b)", |a, b, _| a < b),
    ("islessequal(a, b)", |a, b, _| a <= b),
    ("islessgreater(a, b)", |a, b, _| a.partial_cmp(&b).is_some_and(|order| order.is_ne())),
    ("isfinite(a)", |a, _, _| a.is_finite()),
    ("isinf(a)", |a, _, _| a.is_infinite()),
    ("isnan(a)", |a, _, _| a.is_nan()),
    ("isnormal(a)", |a, _, ty| a.is_finite() && a.abs() >= ty.least_normal()),
    ("isordered(a, b)", |a, b, _| a.partial_cmp(&b).is_some()),
    ("isunordered(a, b)", |a, b, _| a.partial_cmp(&b).is_none()),
    ("signbit(a)", |a, _, _| a.is_sign_negative()),
];

fn functions(
    table: &'static [(&str, Reference)],
    ty: Ty,
    lanes: usize,
) -> impl Iterator<Item = Check> {
    table.iter().map(move |&(call, reference)| {
        let call = call.replace("N n", &format!("int{} n", suffix(lanes)));
        Check::by_lane(call, [ty; 2], lanes, move |operands| {
            reference(operands.map(Number::float), ty)
        })
    })
}

fn relations(ty: Ty, lanes: usize) -> impl Iterator<Item = Check> {
    let (to, truth) = if lanes == 1 { (Ty::INT, 1) } else { (ty.signed(), -1) };
    RELATIONS.iter().map(move |&(call, holds)| {
        Check::by_lane(call, [ty, to], lanes, move |[a, b, _]| {
            Int(truth * i128::from(holds(a.float(), b.float(), ty)))
        })
    })
}

#[device_test]
fn common_and_relational_functions(executor: Executor) {
    let shapes = Ty::FLOATS.into_iter().flat_map(|ty| [(ty, 1), (ty, 2)]);
    check_all(
        executor,
        shapes.flat_map(|(ty, lanes)| functions(FUNCTIONS, ty, lanes).chain(relations(ty, lanes))),
    );
}

#[device_test]
fn maths_on_vectors(executor: Executor) {
    let wide = [(Ty::FLOAT, 16), (Ty::HALF, 8), (Ty::DOUBLE, 4)]
        .into_iter()
        .map(|(ty, lanes)| (&MATHS[2..5], ty, lanes));
    let shapes = wide.chain([(MATHS, Ty::FLOAT, 3), (MATHS, Ty::HALF, 2), (MATHS, Ty::DOUBLE, 2)]);
    check_all(executor, shapes.flat_map(|(table, ty, lanes)| functions(table, ty, lanes)));
}

/// The product is halfway between two `half`s, and the addend that breaks the tie is too small to
/// survive a sum in `float`.
#[device_test]
fn fma_of_half_rounds_once(executor: Executor) {
    let fused = |a: f64, b: f64, c: f64| Float(Ty::HALF.round("", a * b + c));
    let tipped =
        move |[a, b, _]: [Number; 3]| fused(a.float(), 1.5, 2f64.powi(-24).copysign(b.float()));
    check_all(
        executor,
        [
            Check::by_lane("fma(a, b, c)", [Ty::HALF; 2], 2, move |[a, b, c]| {
                fused(a.float(), b.float(), c.float())
            }),
            Check::by_lane("fma(a, 1.5h, copysign(0x1p-24h, b))", [Ty::HALF; 2], 2, tipped),
        ],
    );
}

fn length(point: impl Iterator<Item = f64>) -> f64 {
    point.fold(0.0, f64::hypot)
}

/// Returns the checks of the geometric functions. Their bounds allow for the reference's own error.
fn geometric(ty: Ty, lanes: usize) -> Vec<Check> {
    let count = lanes as f64;
    let check = |call: &str, results, is_moderate: bool, expected: Geometric| Check {
        expression: call.into(),
        from: (ty, lanes),
        to: (ty, results),
        reference: Box::new(move |[a, b, _]| {
            let [a, b] = [a, b].map(|point| point.iter().map(|x| x.float()).collect::<Vec<_>>());
            let both = [&a[..], &b[..]].concat();
            let counts = both.iter().all(|x| {
                x.is_finite() && (!is_moderate || *x == 0.0 || (1e-9..1e9).contains(&x.abs()))
            });
            (0..results).map(|lane| if counts { expected(&a, &b, lane) } else { Any }).collect()
        }),
    };
    let sum_of = move |products: Vec<f64>| {
        Near(products.iter().sum(), ty.ulps(2.0 * count, products.iter().map(|x| x.abs()).sum()))
    };
    let mut checks = vec![check(
        "dot(a, b)",
        1,
        true,
        Box::new(move |a, b, _| sum_of(a.iter().zip(b).map(|(a, b)| a * b).collect())),
    )];
    if lanes >= 3 {
        let lane = move |a: &[f64], b: &[f64], at: usize| {
            let i = (at + 1) % 3;
            let j = (at + 2) % 3;
            if at == 3 { Float(0.0) } else { sum_of(vec![a[i] * b[j], -a[j] * b[i]]) }
        };
        checks.push(check("cross(a, b)", lanes, true, Box::new(lane)));
    }
    for (prefix, ulps) in
        [("", 2.0 + count), ("fast_", 8192.0)].into_iter().take(1 + usize::from(ty == Ty::FLOAT))
    {
        let size = move |a: &[f64], _: &[f64], _| near(length(a.iter().copied()), ulps, ty);
        let distance = move |a: &[f64], b: &[f64], _| {
            near(length(a.iter().zip(b).map(|(a, b)| a - b)), ulps, ty)
        };
        let unit = move |a: &[f64], _: &[f64], at: usize| {
            if a[at] == 0.0 {
                Near(0.0, 0.0)
            } else {
                near(a[at] / length(a.iter().copied()), ulps, ty)
            }
        };
        checks.push(check(&format!("{prefix}length(a)"), 1, !prefix.is_empty(), Box::new(size)));
        checks.push(check(
            &format!("{prefix}distance(a, b)"),
            1,
            !prefix.is_empty(),
            Box::new(distance),
        ));
        checks.push(check(
            &format!("{prefix}normalize(a)"),
            lanes,
            !prefix.is_empty(),
            Box::new(unit),
        ));
    }
    checks
}

#[device_test]
fn geometric_functions(executor: Executor) {
    check_all(
        executor,
        Ty::FLOATS.into_iter().flat_map(|ty| (1..=4).flat_map(move |lanes| geometric(ty, lanes))),
    );
}
