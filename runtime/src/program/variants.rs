//! The variants that one kernel has for its large launches.

use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_jit::variant::{Launch, Premises, Prover, Variant};

use super::{Built, RecordedProofs};
use crate::error::{Error, Result};
use crate::scheduler::Engine;

/// Launches of yet other kinds run the general code.
const MOST_VARIANTS: usize = 4;
/// Under `PETRARY_CACHE=required`, the cache is asked for no more variants once it has lacked this
/// many.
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
}

/// A prover, with what it found for the last launch.
struct Proving {
    prover: Prover,
    premises: Premises,
    proofs: Vec<u8>,
}

impl Built {
    /// Code for a launch of this kind, which has no proofs yet. `None` if the general code is to
    /// run.
    pub fn variant(
        &self,
        engine: &Engine,
        kind: Variant,
        launch: &impl Launch,
    ) -> Result<Option<Arc<Self>>> {
        let State { loaded, missing, proving } = &mut *self.variants.0.lock();
        let proofs = self.prove(proving, launch)?.map_or(&[][..], |proving| &proving.proofs);
        if let Some((variant, built)) = loaded.iter().find(|(variant, _)| variant.is_of_kind(&kind))
        {
            return Ok(variant.follows_from(proofs).then(|| built.clone()));
        }
        let is_missing =
            missing.iter().any(|variant| variant.is_of_kind(&kind) && variant.proofs == proofs);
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
        Self::of_code(
            engine,
            &self.instance,
            self.index,
            self.instance.unit.variant(self.index, variant)?,
        )
    }

    /// What a recording holds of this launch's proofs. `None` if the kernel has no checks.
    pub fn proofs_to_record(&self, launch: &impl Launch) -> Result<Option<RecordedProofs>> {
        let mut state = self.variants.0.lock();
        let proving = self.prove(&mut state.proving, launch)?;
        Ok(proving.map(|proving| RecordedProofs::new(&proving.prover, &proving.proofs)))
    }

    /// Finds which checks cannot fail in this launch. `None` if the kernel has no checks.
    fn prove<'a>(
        &self,
        last: &'a mut Option<Proving>,
        launch: &impl Launch,
    ) -> Result<Option<&'a Proving>> {
        if !self.layout().can_fault() {
            return Ok(None);
        }
        let Some(proving) = last else {
            let prover = self.instance.unit.prover(self.index)?;
            let premises = prover.premises(launch);
            let proofs = prover.proofs(&premises);
            return Ok(Some(last.insert(Proving { prover, premises, proofs })));
        };
        let premises = proving.prover.premises(launch);
        if premises != proving.premises {
            proving.proofs = proving.prover.proofs(&premises);
            proving.premises = premises;
        }
        Ok(Some(proving))
    }
}
