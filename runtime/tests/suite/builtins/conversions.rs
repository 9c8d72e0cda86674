//! `convert_*`, in every mode and between all types, and `as_*`.

use std::cmp::Ordering;

use test_support::{Executor, device_test};

use super::numbers::{Number, Ty};
use super::{Check, Expected, check_all};

pub const MODES: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];

fn converted(x: Number, to: Ty, saturates: bool, mode: &str) -> Expected {
    match (x.ty.is_float(), to.is_float()) {
        (true, true) => Expected::Float(to.round(mode, x.float())),
        (false, true) => {
            let compare = |low: f64, high: f64| {
                let has_fraction = if low.fract() + high.fract() > 0.0 {
                    Ordering::Greater
                } else {
                    Ordering::Equal
                };
                (low as i128)
                    .saturating_add(high as i128)
                    .cmp(&(2 * x.int().abs()))
                    .then(has_fraction)
            };
            Expected::Float(to.round_size(mode, x.int() < 0, compare))
        }
        (true, false) => {
            let whole = match mode {
                "_rte" => x.float().round_ties_even(),
                "_rtp" => x.float().ceil(),
                "_rtn" => x.float().floor(),
                _ => x.float(),
            };
            Expected::Int(to.saturate(whole as i128))
        }
        (false, false) => Expected::Int(if saturates { to.saturate(x.int()) } else { x.int() }),
    }
}

fn checks(from: Ty, lanes: usize) -> impl Iterator<Item = Check> {
    Ty::ALL.into_iter().flat_map(move |to| {
        let forms = match (from.is_float(), to.is_float()) {
            (false, false) => vec![(false, ""), (true, "")],
            (true, false) => {
                MODES.into_iter().map(|mode| (true, mode)).chain([(false, "")]).collect()
            }
            _ => MODES[1..].iter().map(|&mode| (false, mode)).collect(),
        };
        forms.into_iter().map(move |(saturates, mode)| {
            let call = format!(
                "convert_{}{}{mode}(a)",
                to.vector(lanes),
                if saturates { "_sat" } else { "" }
            );
            Check::by_lane(call, [from, to], lanes, move |[a, ..]| {
                converted(a, to, saturates, mode)
            })
        })
    })
}

#[device_test]
fn integers_wrap_saturate_and_round(executor: Executor) {
    check_all(executor, Ty::INTEGERS.into_iter().flat_map(|from| checks(from, 1)));
}

#[device_test]
fn floats_round_and_saturate(executor: Executor) {
    check_all(executor, Ty::FLOATS.into_iter().flat_map(|from| checks(from, 1)));
}

#[device_test]
fn vectors_convert_and_reinterpret(executor: Executor) {
    let widths = Ty::ALL.into_iter().zip([16, 3, 2, 8, 4, 3, 2, 4, 3, 8, 2]);
    check_all(
        executor,
        widths.flat_map(|(from, lanes)| {
            let bits = from.bits() as usize * lanes;
            let others =
                Ty::INTEGERS.into_iter().step_by(3).map(move |to| (to, bits / to.bits() as usize));
            let fitting =
                others.filter(move |&(_, count)| lanes != 3 && [1, 2, 4, 8].contains(&count));
            let reinterpreted = fitting.map(move |(to, count)| Check {
                expression: format!("as_{}(a)", to.vector(count)),
                from: (from, lanes),
                to: (to, count),
                reference: Box::new(move |[a, ..]| {
                    let bytes = a.iter().flat_map(|x| {
                        x.bits.to_le_bytes().into_iter().take(from.bits() as usize / 8)
                    });
                    let join = |bytes: &[u8]| {
                        Expected::Int(
                            bytes.iter().rfold(0, |sum, &byte| sum << 8 | i128::from(byte)),
                        )
                    };
                    bytes.collect::<Vec<_>>().chunks(to.bits() as usize / 8).map(join).collect()
                }),
            });
            checks(from, lanes).skip(from.index()).step_by(17).chain(reinterpreted)
        }),
    );
}
