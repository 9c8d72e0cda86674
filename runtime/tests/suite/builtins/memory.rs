//! The functions that move lanes: loads, stores, shuffles and selections.

use test_support::{Executor, device_test};

use super::conversions::MODES;
use super::numbers::{Number, Ty, suffix};
use super::{Check, Expected, WIDTHS, check_all};

/// Pairs each type with one vector width, so that every width occurs.
fn shapes() -> impl Iterator<Item = (Ty, usize)> {
    Ty::ALL.into_iter().zip([3, 16, 8, 3, 2, 4, 3, 2, 4, 8, 2])
}

#[device_test(also(vulkan_words))]
fn vectors_are_stored_between_their_neighbours(executor: Executor) {
    check_all(
        executor,
        shapes().map(|(ty, lanes)| Check {
            expression: format!(
                "({{ global {ty} *p = (global {ty} *)own + 1; vstore{lanes}(b, 1, p); \
             vstore{lanes}(a, 0, p); vload{lanes}(0, p + 1); }})"
            ),
            from: (ty, lanes),
            to: (ty, lanes),
            reference: Box::new(|[a, b, _]| {
                a[1..].iter().chain(&b[..1]).map(|x| x.as_expected()).collect()
            }),
        }),
    );
}

#[device_test]
fn halves_are_rounded_when_stored(executor: Executor) {
    let forms = [Ty::FLOAT, Ty::DOUBLE].into_iter().flat_map(|ty| MODES.map(|mode| (ty, mode)));
    let mut checks = Vec::new();
    for (turn, (ty, mode)) in forms.enumerate() {
        let lanes = WIDTHS[turn % 6];
        let count = suffix(lanes);
        let aligned = if turn > 5 { "a" } else { "" };
        let start = if aligned.is_empty() { lanes } else { lanes.next_power_of_two() };
        let call = format!(
            "({{ global half *p = own; vstore{aligned}_half{count}{mode}(a, 1, p); \
             vload_half{count}(0, p + {start}); }})"
        );
        checks.push(Check::by_lane(call, [ty, Ty::FLOAT], lanes, move |[a, ..]| {
            Expected::Float(Ty::HALF.round(mode, a.float()))
        }));
    }
    let call = "({ global half *p = own; vstore3(a, 0, p + 4); vloada_half3(1, p); })";
    checks.push(Check::by_lane(call, [Ty::HALF, Ty::FLOAT], 3, |[a, ..]| a.as_expected()));
    check_all(executor, checks);
}

fn selections(ty: Ty, lanes: usize) -> Vec<Check> {
    let mask = format!("as_{}(c)", ty.unsigned().vector(lanes));
    let picks_b = move |c: Number| if lanes == 1 { c.bits != 0 } else { c.has_sign() };
    let mixed = move |[a, b, c]: [Number; 3]| {
        Number { ty, bits: a.bits & !c.bits | b.bits & c.bits }.as_expected()
    };
    let mut checks = vec![
        Check::by_lane(format!("select(a, b, {mask})"), [ty; 2], lanes, move |[a, b, c]| {
            if picks_b(c) { b } else { a }.as_expected()
        }),
        Check::by_lane("bitselect(a, b, c)", [ty; 2], lanes, mixed),
    ];
    let mut whole = |expression, to, reference| {
        checks.push(Check { expression, from: (ty, lanes), to, reference })
    };
    let signs = |[a, ..]: [&[Number]; 3]| {
        vec![Expected::Int(
            i128::from(a.iter().any(|x| x.has_sign()))
                + 2 * i128::from(a.iter().all(|x| x.has_sign())),
        )]
    };
    if ty == ty.signed() {
        whole("any(a) + 2 * all(a)".into(), (Ty::INT, 1), Box::new(signs));
    }
    for (call, sources) in
        [("shuffle(a", 1), ("shuffle2(a, b", 2)].into_iter().filter(|_| lanes.is_multiple_of(2))
    {
        let pick = move |[a, b, c]: [&[Number]; 3]| {
            c[..2]
                .iter()
                .map(|index| [a, b].concat()[index.bits as usize % (sources * lanes)].as_expected())
                .collect()
        };
        whole(format!("{call}, {mask}.s01)"), (ty, 2), Box::new(pick));
    }
    checks
}

#[device_test]
fn lanes_are_selected_and_shuffled(executor: Executor) {
    check_all(
        executor,
        shapes().flat_map(|(ty, lanes)| {
            [1, lanes].into_iter().flat_map(move |lanes| selections(ty, lanes))
        }),
    );
}
