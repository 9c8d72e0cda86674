//! The variants that one kernel has loaded for its large launches.

use std::collections::VecDeque;
use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_jit::variant::{ImageFact, LaunchIntegers, Premises, Prover, Variant};

use super::loaded::LoadedKernel;
use super::loader::Loader;
use crate::cache_store::RecordedProofs;
use crate::error::{Error, Result};

/// The most variants of one kernel in one form, for the same formats of its images. Launches of
/// further kinds run the general code.
const MAX_VARIANTS: usize = 4;
/// The most variants of one kernel in all.
const MAX_LOADED: usize = 128;
/// Under `PETRARY_CACHE=required`, the cache is asked for no more variants after this many misses.
const MAX_MISSING: usize = 32;
/// The most launches whose proofs a kernel keeps. Proving a long kernel takes milliseconds, and a
/// program often repeats a few launches in turn, as the passes of a sort do.
const MAX_RECENT: usize = 32;

#[derive(Default)]
pub struct Variants(Mutex<VariantsState>);

#[derive(Default)]
struct VariantsState {
    /// The loaded variants. No two differ only in their proofs, so a changed value never compiles.
    loaded: Vec<(Variant, Arc<LoadedKernel>)>,
    /// The variants that are not cached, and that may not be compiled.
    missing: Vec<Variant>,
    recent: Option<RecentProofs>,
    /// The general code for launches with shared virtual memory, which has variants of its own.
    for_svm: Option<Arc<LoadedKernel>>,
    /// The code that knows only the formats of images, or `None` where that was not cached.
    for_formats: Vec<(Variant, Option<Arc<LoadedKernel>>)>,
}

/// A prover, with its results for the last launches, the newest first.
struct RecentProofs {
    prover: Prover,
    results: VecDeque<(Premises, Vec<u8>)>,
}

impl RecentProofs {
    /// Returns the prover, and the checks that cannot fail in a launch.
    fn of(&mut self, launch: &impl LaunchIntegers) -> (&Prover, &[u8]) {
        let premises = self.prover.premises(launch);
        let known = self.results.iter().position(|(other, _)| *other == premises);
        let index = known.unwrap_or_else(|| {
            let proofs = self.prover.proofs(&premises);
            self.results.truncate(MAX_RECENT - 1);
            self.results.push_front((premises, proofs));
            0
        });
        (&self.prover, &self.results[index].1)
    }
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
        let VariantsState { loaded, missing, recent, .. } = &mut *self.variants.0.lock();
        let kind = Variant { uses_svm: self.uses_svm(), ..kind };
        let proofs = self.prove(recent, launch)?.map_or(&[][..], |(_, proofs)| proofs);
        if let Some((variant, kernel)) =
            loaded.iter().find(|(variant, _)| variant.is_of_kind(&kind))
        {
            return Ok(variant.follows_from(proofs).then(|| kernel.clone()));
        }
        let is_missing =
            missing.iter().any(|variant| variant.is_of_kind(&kind) && variant.proofs == proofs);
        let is_alike = |other: &Variant| other.form == kind.form && other.images == kind.images;
        let alike = loaded.iter().filter(|(variant, _)| is_alike(variant)).count();
        let is_full =
            alike == MAX_VARIANTS || loaded.len() == MAX_LOADED || missing.len() == MAX_MISSING;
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

    /// Returns the code that serves every launch with these formats and samplers, or `None` if the
    /// general code is to run.
    pub fn for_formats(
        &self,
        loader: &Loader,
        images: Vec<ImageFact>,
    ) -> Result<Option<Arc<Self>>> {
        let variant = Variant { images, ..Variant::general(self.uses_svm()) };
        let for_formats = &mut self.variants.0.lock().for_formats;
        if let Some((_, kernel)) = for_formats.iter().find(|(known, _)| *known == variant) {
            return Ok(kernel.clone());
        }
        if for_formats.len() == MAX_LOADED {
            return Ok(None);
        }
        let kernel = match self.load_variant(loader, &variant) {
            Err(Error::NotCached { .. }) => None,
            loaded => Some(loaded?),
        };
        for_formats.push((variant, kernel.clone()));
        Ok(kernel)
    }

    /// Returns whether launches with shared virtual memory need other code than this general one:
    /// to give pointers the host's values, or to check accesses against whole allocations.
    pub fn needs_code_for_svm(&self) -> bool {
        self.instance.unit.needs_code_for_svm(self.layout())
    }

    /// Returns the general code for launches with shared virtual memory.
    pub fn for_svm(&self, loader: &Loader) -> Result<Arc<Self>> {
        let for_svm = &mut self.variants.0.lock().for_svm;
        if let Some(kernel) = for_svm {
            return Ok(kernel.clone());
        }
        Ok(for_svm.insert(self.load_variant(loader, &Variant::general(true))?).clone())
    }

    /// Returns whether this is code for launches with shared virtual memory.
    pub fn uses_svm(&self) -> bool {
        self.code.variant.uses_svm
    }

    /// Returns whether this code is specialised for some large launches. The general code for shared
    /// virtual memory is not.
    pub fn is_variant(&self) -> bool {
        self.code.variant != Variant::general(self.uses_svm())
    }

    /// Returns whether the kernel is a Rust block.
    pub fn is_block(&self) -> bool {
        self.instance.unit.is_block()
    }

    fn load_variant(&self, loader: &Loader, variant: &Variant) -> Result<Arc<Self>> {
        let code = self.instance.unit.variant(self.index, variant)?;
        Self::new(loader, &self.instance, self.index, code)
    }

    /// Returns a launch's proofs for the recording, or `None` if the kernel has no checks.
    pub fn proofs_to_record(&self, launch: &impl LaunchIntegers) -> Result<Option<RecordedProofs>> {
        let mut state = self.variants.0.lock();
        let found = self.prove(&mut state.recent, launch)?;
        Ok(found.map(|(prover, proofs)| RecordedProofs::new(prover, proofs)))
    }

    /// Finds the checks that cannot fail in a launch. Returns `None` if the kernel has no checks.
    fn prove<'a>(
        &self,
        recent: &'a mut Option<RecentProofs>,
        launch: &impl LaunchIntegers,
    ) -> Result<Option<(&'a Prover, &'a [u8])>> {
        if !self.layout().can_fault() || self.uses_svm() {
            return Ok(None);
        }
        let recent = match recent {
            Some(recent) => recent,
            None => {
                let prover = self.instance.unit.prover(self.index)?;
                recent.insert(RecentProofs { prover, results: VecDeque::new() })
            }
        };
        Ok(Some(recent.of(launch)))
    }
}
