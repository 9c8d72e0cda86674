//! The variants that one kernel has for its large launches.

use std::cell::OnceCell;
use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_jit::variant::{Launch, Premises, Prover, Variant};

use super::{Built, RecordedProofs};
use crate::error::{Error, Result};
use crate::scheduler::Engine;

/// Launches of yet other kinds run the general code.
const MOST_VARIANTS: usize = 4;
/// Under `PETRARY_CACHE=required`, the cache is asked for no more variants once it has lacked this many.
const MOST_MISSING: usize = 32;

#[derive(Default)]
pub struct Variants(Mutex<State>);

#[derive(Default)]
struct State {
    /// No two differ in their proofs alone, so that a changed value never compiles.
    loaded: Vec<(Variant, Arc<Built>)>,
    /// The variants that the cache lacks, and that may not be compiled.
    missing: Vec<Variant>,
    proving: Option<Proving>,
    /// For recordings: the same for the devices that optimise the kernel otherwise, if there are any.
    proving_elsewhere: OnceCell<Option<Proving>>,
}

/// A prover, with what it found for the last launch.
struct Proving {
    prover: Prover,
    premises: Premises,
    proofs: Vec<u8>,
}

impl Proving {
    fn new(prover: Prover, launch: &impl Launch) -> Self {
        let premises = prover.premises(launch);
        let proofs = prover.proofs(&premises);
        Self { prover, premises, proofs }
    }

    fn update(&mut self, launch: &impl Launch) {
        let premises = self.prover.premises(launch);
        if premises != self.premises {
            self.proofs = self.prover.proofs(&premises);
            self.premises = premises;
        }
    }

    fn to_recorded(&self) -> RecordedProofs {
        RecordedProofs::new(&self.prover, &self.proofs)
    }
}

impl Built {
    /// Code for a launch of this kind, which has no proofs yet. `None` if the general code is to run.
    pub fn variant(&self, engine: &Engine, kind: Variant, launch: &impl Launch) -> Result<Option<Arc<Self>>> {
        let State { loaded, missing, proving, .. } = &mut *self.variants.0.lock();
        let proofs = self.prove(proving, launch)?.map_or(&[][..], |proving| &proving.proofs);
        if let Some((variant, built)) = loaded.iter().find(|(variant, _)| variant.is_of_kind(&kind)) {
            return Ok(variant.follows_from(proofs).then(|| built.clone()));
        }
        let is_missing = missing.iter().any(|variant| variant.is_of_kind(&kind) && variant.proofs == proofs);
        let is_full = loaded.len() == MOST_VARIANTS || missing.len() == MOST_MISSING;
        if is_missing || is_full || kind.gains_nothing_with(proofs) {
            return Ok(None);
        }
        let variant = Variant { proofs: proofs.into(), ..kind };
        match self.load_variant(engine, &variant) {
            Ok(built) => {
                loaded.push((variant, built.clone()));
                Ok(Some(built))
            }
            Err(Error::NotCached { .. }) => {
                missing.push(variant);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    pub fn load_variant(&self, engine: &Engine, variant: &Variant) -> Result<Arc<Self>> {
        Self::of_code(engine, &self.instance, self.index, self.instance.unit.variant(self.index, variant)?)
    }

    /// What a recording holds of this launch's proofs, for any device. Empty if the kernel has no checks.
    pub fn proofs_to_record(&self, launch: &impl Launch) -> Result<Vec<RecordedProofs>> {
        let State { proving, proving_elsewhere, .. } = &mut *self.variants.0.lock();
        let Some(here) = self.prove(proving, launch)? else { return Ok(Vec::new()) };
        proving_elsewhere.get_or_init(|| {
            // An error means that those devices cannot run the kernel.
            let prover = self.instance.unit.prover_elsewhere(self.index).ok()?;
            (prover.wanted() != here.prover.wanted()).then(|| Proving::new(prover, launch))
        });
        let mut recorded = vec![here.to_recorded()];
        if let Some(Some(elsewhere)) = proving_elsewhere.get_mut() {
            elsewhere.update(launch);
            recorded.push(elsewhere.to_recorded());
        }
        Ok(recorded)
    }

    /// Finds which checks cannot fail in this launch. `None` if the kernel has no checks.
    fn prove<'a>(&self, last: &'a mut Option<Proving>, launch: &impl Launch) -> Result<Option<&'a Proving>> {
        if !self.layout().can_fault() {
            return Ok(None);
        }
        match last {
            Some(proving) => proving.update(launch),
            None => *last = Some(Proving::new(self.instance.unit.prover(self.index)?, launch)),
        }
        Ok(last.as_ref())
    }
}
