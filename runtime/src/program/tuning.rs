//! What a kernel's launches on `cpu` have shown: whether its small ones take long, and which form is
//! the fastest for each class of launches. The cache remembers the winners.

use std::sync::Arc;

use petrary_drivers::Stopwatch;
use petrary_drivers::sync::Mutex;
use petrary_target::forms::CpuForm;
use serde::Serialize;

use super::contest::{Contest, is_worth_compiling};
use super::loaded::LoadedKernel;
use crate::cache_store::{EntryId, EntryKind, KernelCache};
use crate::error::Result;

/// The most forms that are timed against each other.
pub const MAX_CANDIDATES: usize = 3;
/// The most classes of one kernel that have a contest. Others take their favourite.
const MAX_CONTESTS: usize = 32;

/// Launches that are expected to have the same fastest form.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct LaunchClass {
    /// The forms that may be fastest, the favourite first.
    pub candidates: [Option<CpuForm>; MAX_CANDIDATES],
    /// The group size, if the kernel can observe it.
    pub group: Option<[u32; 3]>,
    /// The order of magnitude of the number of work-items.
    pub magnitude: u32,
    pub is_apart: bool,
}

impl LaunchClass {
    pub fn forms(&self) -> impl Iterator<Item = CpuForm> {
        self.candidates.into_iter().flatten()
    }

    pub fn favourite(&self) -> CpuForm {
        self.form(0)
    }

    fn form(&self, index: usize) -> CpuForm {
        self.candidates[index].expect("a contest chooses among the candidates")
    }
}

#[derive(Default)]
pub struct Tuning {
    /// Times the launches that look small, and have loops of unknown length.
    small_launches: Arc<Stopwatch>,
    contests: Mutex<Vec<(LaunchClass, Contest)>>,
}

impl LoadedKernel {
    pub fn stopwatch_for_small_launches(&self) -> Arc<Stopwatch> {
        self.tuning.small_launches.clone()
    }

    /// Returns whether the launches that look small have turned out to take long.
    pub fn has_long_small_launches(&self) -> bool {
        is_worth_compiling(&self.tuning.small_launches)
    }

    /// Returns the form for the next launch of a class, and a stopwatch if that is to be timed.
    pub fn next_form(
        &self,
        class: &LaunchClass,
        items: u64,
    ) -> Result<(CpuForm, Option<Arc<Stopwatch>>)> {
        let cache = KernelCache::get()?;
        let next = self.with_contest(class, |contest| {
            let was_over = contest.is_over();
            let (candidate, stopwatch) = contest.next(items);
            if contest.is_over() && !was_over {
                cache.insert(self.winner_id(class), class.form(contest.best()));
            }
            (class.form(candidate), stopwatch)
        })?;
        Ok(next.unwrap_or((class.favourite(), None)))
    }

    /// Returns the best form so far.
    pub fn best_form(&self, class: &LaunchClass) -> Result<CpuForm> {
        Ok(class.form(self.with_contest(class, |contest| contest.best())?.unwrap_or(0)))
    }

    /// Returns the form that has won a class's contest, if there has been one.
    pub fn winning_form(&self, class: &LaunchClass) -> Result<Option<CpuForm>> {
        let winner = |contest: &mut Contest| contest.is_over().then(|| class.form(contest.best()));
        Ok(self.with_contest(class, winner)?.flatten())
    }

    /// Stores a winner from a recording, so that no contest is held.
    pub fn remember_winner(&self, class: &LaunchClass, winner: CpuForm) -> Result<()> {
        KernelCache::get()?.insert(self.winner_id(class), winner);
        Ok(())
    }

    fn winner_id(&self, class: &LaunchClass) -> EntryId {
        let parts = ("fastest form", self.outline().fingerprint, self.index, self.target(), class);
        EntryId::new(EntryKind::Outline, &parts)
    }

    /// Calls `work` with the contest of a class. Returns `None` if the class has none.
    fn with_contest<T>(
        &self,
        class: &LaunchClass,
        work: impl FnOnce(&mut Contest) -> T,
    ) -> Result<Option<T>> {
        let candidates = class.forms().count();
        if candidates == 1 {
            return Ok(None);
        }
        let mut contests = self.tuning.contests.lock();
        let index = contests.iter().position(|(other, _)| other == class).unwrap_or(contests.len());
        if index == MAX_CONTESTS {
            return Ok(None);
        } else if index == contests.len() {
            let stored =
                KernelCache::get()?.find(self.winner_id(class), |form: &Arc<CpuForm>| Ok(**form));
            let winner = stored.ok().and_then(|(form, _)| class.forms().position(|it| it == form));
            contests
                .push((*class, winner.map_or_else(|| Contest::new(candidates), Contest::won_by)));
        }
        Ok(Some(work(&mut contests[index].1)))
    }
}
