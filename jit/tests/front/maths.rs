//! Maths results that are exact. The runtime's suite holds the functions to their bounds.

use crate::support::*;

#[test]
fn powers_that_can_be_exact_are() {
    let powers = (2..40u64).flat_map(|base| (0..50).map(move |exponent| (base, exponent)));
    let exact: Vec<_> = powers
        .filter_map(|(base, exponent)| Some((base, exponent, base.checked_pow(exponent)?)))
        .collect();
    for (ty, limit) in [("float", 1 << 24), ("double", 1 << 53)] {
        let fitting = || exact.iter().filter(|power| power.2 <= limit);
        let inputs: Vec<_> =
            fitting().map(|&(base, exponent, _)| [base, exponent.into(), 0]).collect();
        let results =
            Formula::new("ulong", "ulong", &format!("r = pow(({ty})a, ({ty})b)")).apply(&inputs);
        assert_eq!(results, fitting().map(|power| power.2).collect::<Vec<_>>());
    }
}
