//! The variants that one kernel has loaded for its large launches.

use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_jit::variant::{LaunchIntegers, Premises, Prover, Variant};

use super::loaded::LoadedKernel;
use super::loader::Loader;
use crate::cache_store::RecordedProofs;
use crate::error::{Error, Result};

/// The most variants of one kernel in one form. Launches of further kinds run the general code.
const MAX_VARIANTS: usize = 4;
/// Under `PETRARY_CACHE=required`, the cache is asked for no more variants after this many misses.
const MAX_MISSING: usize = 32;

#[derive(Default)]
pub struct Variants(Mutex<VariantsState>);

#[derive(Default)]
struct VariantsState {
    /// The loaded variants. No two differ only in their proofs, so a changed value never compiles.
    loaded: Vec<(Variant, Arc<LoadedKernel>)>,
    /// The variants that are not cached, and that may not be compiled.
    missing: Vec<Variant>,
    last_proofs: Option<LastProofs>,
}

/// A prover, with its result for the last launch.
struct LastProofs {
    prover: Prover,
    premises: Premises,
    proofs: Vec<u8>,
}

impl LoadedKernel {
    /// Returns the variant for a launch, or `None` if the general code is to run. `kind` describes
    /// the variant, except for its proofs.
    pub fn variant(
        &self,
        loader: &Loader,
        kind: Variant,
        launch: &impl LaunchIntegers,
    ) -> Result<Option<Arc<Self>>> {
        let VariantsState { loaded, missing, last_proofs } = &mut *self.variants.0.lock();
        let proofs =
            self.prove(last_proofs, launch)?.map_or(&[][..], |last_proofs| &last_proofs.proofs);
        if let Some((variant, kernel)) =
            loaded.iter().find(|(variant, _)| variant.is_of_kind(&kind))
        {
            return Ok(variant.follows_from(proofs).then(|| kernel.clone()));
        }
        let is_missing =
            missing.iter().any(|variant| variant.is_of_kind(&kind) && variant.proofs == proofs);
        let of_form = loaded.iter().filter(|(variant, _)| variant.form == kind.form).count();
        let is_full = of_form == MAX_VARIANTS || missing.len() == MAX_MISSING;
        if is_missing || is_full || kind.gains_nothing_with(proofs) {
            return Ok(None);
        }
        let variant = Variant { proofs: proofs.into(), ..kind };
        match self.load_variant(loader, &variant) {
            Ok(kernel) => {
                loaded.push((variant, kernel.clone()));
                Ok(Some(kernel))
            }
            Err(Error::NotCached { .. }) => {
                missing.push(variant);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn load_variant(&self, loader: &Loader, variant: &Variant) -> Result<Arc<Self>> {
        let code = self.instance.unit.variant(self.index, variant)?;
        Self::new(loader, &self.instance, self.index, code)
    }

    /// Returns a launch's proofs for the recording, or `None` if the kernel has no checks.
    pub fn proofs_to_record(&self, launch: &impl LaunchIntegers) -> Result<Option<RecordedProofs>> {
        let mut state = self.variants.0.lock();
        let last_proofs = self.prove(&mut state.last_proofs, launch)?;
        Ok(last_proofs
            .map(|last_proofs| RecordedProofs::new(&last_proofs.prover, &last_proofs.proofs)))
    }

    /// Finds the checks that cannot fail in a launch. Returns `None` if the kernel has no checks.
    fn prove<'a>(
        &self,
        last: &'a mut Option<LastProofs>,
        launch: &impl LaunchIntegers,
    ) -> Result<Option<&'a LastProofs>> {
        if !self.layout().can_fault() {
            return Ok(None);
        }
        let Some(last_proofs) = last else {
            let prover = self.instance.unit.prover(self.index)?;
            let premises = prover.premises(launch);
            let proofs = prover.proofs(&premises);
            return Ok(Some(last.insert(LastProofs { prover, premises, proofs })));
        };
        let premises = last_proofs.prover.premises(launch);
        if premises != last_proofs.premises {
            last_proofs.proofs = last_proofs.prover.proofs(&premises);
            last_proofs.premises = premises;
        }
        Ok(Some(last_proofs))
    }
}
