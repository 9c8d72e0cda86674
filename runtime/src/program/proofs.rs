//! A launch's proofs as a recording holds them: which checks could not fail, and not the values
//! that showed it.

use petrary_jit::variant::Prover;
use serde::{Deserialize, Serialize};

use crate::cache::Key;

/// Code that is compiled from wrong proofs does no harm, since a launch only takes the variant of
/// its own proofs.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordedProofs {
    /// A hash of what could be proved. Another device or release may optimise the kernel otherwise.
    of: String,
    /// A digit for each value about which a fact is wanted.
    facts: String,
}

impl RecordedProofs {
    pub fn new(prover: &Prover, proofs: &[u8]) -> Self {
        let of_interest = proofs.iter().zip(prover.wanted()).filter(|&(_, &wanted)| wanted != 0);
        Self {
            of: hash(prover),
            facts: of_interest.map(|(&facts, _)| char::from(b'0' + facts)).collect(),
        }
    }

    /// `None` if the proofs are about other code than the prover's.
    pub fn restore(&self, prover: &Prover) -> Option<Vec<u8>> {
        if self.of != hash(prover) {
            return None;
        }
        let mut digits = self.facts.bytes();
        let facts_for = |&wanted: &u8| {
            if wanted == 0 { Some(0) } else { Some(digits.next()?.checked_sub(b'0')? & wanted) }
        };
        prover.wanted().iter().map(facts_for).collect()
    }
}

fn hash(prover: &Prover) -> String {
    Key::of_bytes(prover.wanted()).hex()[..16].to_owned()
}
