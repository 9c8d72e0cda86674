//! Converts a launch's proofs to and from the form that recordings hold.

use petrary_jit::variant::Prover;

use crate::cache_store::{Key, RecordedProofs};

impl RecordedProofs {
    pub fn new(prover: &Prover, proofs: &[u8]) -> Self {
        let of_interest = proofs.iter().zip(prover.wanted()).filter(|&(_, &wanted)| wanted != 0);
        Self {
            of: hash(prover),
            facts: of_interest.map(|(&facts, _)| char::from(b'0' + facts)).collect(),
        }
    }

    /// Returns the proofs, or `None` if they are about other code than the prover's.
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
