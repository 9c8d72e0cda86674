//! The variants that one kernel has for its large launches.

use std::sync::Arc;

use petrary_drivers::sync::Mutex;
use petrary_jit::layout::Memory;
use petrary_jit::variant::{Launch, Premises, Prover, Variant};

use super::Built;
use crate::cache::Cache;
use crate::error::Result;
use crate::scheduler::Engine;

/// Launches of yet other kinds run the general code.
const MOST_VARIANTS: usize = 4;
/// A program that starts from the disk cache compiles nothing, until one variant has been missed this often.
const PATIENCE: u32 = 64;

#[derive(Default)]
pub struct Variants(Mutex<State>);

#[derive(Default)]
struct State {
    /// No two differ in their proofs alone, so that a changed value never compiles.
    known: Vec<Known>,
    prover: Option<Prover>,
    /// The last launch's, with what follows from them.
    premises: Option<(Premises, Vec<u8>)>,
}

struct Known {
    variant: Variant,
    built: Option<Arc<Built>>,
    misses: u32,
}

impl Built {
    /// Code for a launch of this kind, which has no proofs yet. `None` if the general code is to run.
    pub fn variant(&self, engine: &Engine, kind: Variant, launch: &impl Launch) -> Result<Option<Arc<Self>>> {
        let State { known, prover, premises } = &mut *self.variants.0.lock();
        if self.layout().uses.iter().any(|&(memory, _)| memory == Memory::Faults) {
            let prover = match prover {
                Some(prover) => prover,
                None => prover.insert(self.instance.unit.prover(self.index)?),
            };
            let now = prover.premises(launch);
            if premises.as_ref().is_none_or(|(last, _)| *last != now) {
                let proofs = prover.proofs(&now);
                *premises = Some((now, proofs));
            }
        }
        let proofs = premises.as_ref().map_or(&[][..], |(_, proofs)| proofs);
        let known = match known.iter().position(|known| known.variant.is_of_kind(&kind)) {
            Some(index) => &mut known[index],
            None if known.len() == MOST_VARIANTS
                || kind == Variant::default() && proofs.iter().all(|&facts| facts == 0) =>
            {
                return Ok(None);
            }
            None => {
                known.push_mut(Known { variant: Variant { proofs: proofs.into(), ..kind }, built: None, misses: 0 })
            }
        };
        if !known.variant.follows_from(proofs) {
            return Ok(None);
        }
        if known.built.is_none() {
            let may_compile = (self.code.is_fresh || known.misses == PATIENCE) && !Cache::get()?.is_required();
            if (may_compile || known.misses == 0)
                && let Some(code) = self.instance.unit.variant(self.index, &known.variant, may_compile)?
            {
                known.built = Some(Self::of_code(engine, &self.instance, self.index, code)?);
            }
            known.misses = known.misses.saturating_add(1);
        }
        Ok(known.built.clone())
    }
}
