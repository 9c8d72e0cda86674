//! Finds the fastest of some candidates by timing them on successive launches.
//!
//! Those launches may differ in their work. So a *round* runs the challenger between two launches
//! of the best candidate so far, and the challenger must beat both: by far, or in two rounds.

use std::sync::Arc;
use std::time::Duration;

use petrary_drivers::Stopwatch;

/// The time that launches must have taken before another compilation is spent on them.
const WORTH_COMPILING: Duration = Duration::from_millis(2);

/// A challenger wins a round if it takes less than this part of the time.
const WINNING_SHARE: f64 = 0.92;
/// A round decides the matter if either candidate takes this many times as long as the other.
const CLEAR_FACTOR: f64 = 1.5;
const WINS_NEEDED: u32 = 2;
/// The most rounds for one challenger.
const MAX_ROUNDS: u32 = 4;

/// Returns whether the timed launches have been long enough to repay a compilation.
pub fn is_worth_compiling(stopwatch: &Stopwatch) -> bool {
    let reading = stopwatch.read();
    reading.are_long && reading.total >= WORTH_COMPILING
}

/// Timed launches of one candidate.
struct Trial {
    stopwatch: Arc<Stopwatch>,
    items: u64,
}

pub struct Contest {
    candidates: usize,
    best: usize,
    /// The candidate that is being tried. The contest is over when it is past the last.
    challenger: usize,
    wins: u32,
    rounds: u32,
    /// Whether the favourite has run for long enough.
    has_begun: bool,
    /// The launches of the current round so far. Until the contest begins, all count as the first.
    trials: Vec<Trial>,
}

impl Contest {
    /// Starts a contest in which candidate 0 is the favourite.
    pub fn new(candidates: usize) -> Self {
        Self {
            candidates,
            best: 0,
            challenger: 1,
            wins: 0,
            rounds: 0,
            has_begun: false,
            trials: vec![Trial { stopwatch: Arc::default(), items: 0 }],
        }
    }

    /// Returns a contest that this candidate has won already.
    pub fn won_by(best: usize) -> Self {
        Self { best, ..Self::new(1) }
    }

    pub fn best(&self) -> usize {
        self.best
    }

    pub fn is_over(&self) -> bool {
        self.challenger >= self.candidates
    }

    /// Returns the candidate for a launch of this many work-items, and the stopwatch for it, if it
    /// is to be timed.
    pub fn next(&mut self, items: u64) -> (usize, Option<Arc<Stopwatch>>) {
        if let [_, _, _] = self.trials[..] {
            self.judge();
        }
        if self.is_over() || self.trials.len() == 3 {
            return (self.best, None);
        }
        if !self.has_begun {
            let first = &mut self.trials[0];
            self.has_begun = is_worth_compiling(&first.stopwatch);
            if !self.has_begun {
                first.items = first.items.saturating_add(items);
                return (self.best, Some(first.stopwatch.clone()));
            }
        }
        let candidate = if self.trials.len() == 1 { self.challenger } else { self.best };
        let stopwatch = Arc::<Stopwatch>::default();
        self.trials.push(Trial { stopwatch: stopwatch.clone(), items });
        (candidate, Some(stopwatch))
    }

    /// Ends the round, if its launches have.
    fn judge(&mut self) {
        let time_for_an_item = |index: usize| {
            let reading = self.trials[index].stopwatch.read();
            reading
                .is_complete
                .then(|| reading.total.as_secs_f64() / self.trials[index].items as f64)
        };
        let [Some(before), Some(challenger), Some(after)] = [0, 1, 2].map(time_for_an_item) else {
            return;
        };
        // The last launch of this round is the first of the next.
        self.trials.drain(..2);
        self.rounds += 1;
        self.wins += u32::from(challenger < WINNING_SHARE * before.min(after));
        let has_won = self.wins == WINS_NEEDED || CLEAR_FACTOR * challenger < before.min(after);
        if has_won {
            self.best = self.challenger;
            self.trials.clear();
        }
        let cannot_win = self.wins + MAX_ROUNDS - self.rounds < WINS_NEEDED;
        if has_won || cannot_win || challenger > CLEAR_FACTOR * before.max(after) {
            self.challenger += 1;
            self.wins = 0;
            self.rounds = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a contest in which each launch ends at once, and returns the candidate of each.
    fn launches(candidates: usize, milliseconds: impl Fn(usize, usize) -> f64) -> Vec<usize> {
        let mut contest = Contest::new(candidates);
        let launch = |number| {
            let (candidate, stopwatch) = contest.next(100);
            if let Some(stopwatch) = stopwatch {
                stopwatch.note_submitted();
                stopwatch
                    .note_ended(Duration::from_secs_f64(milliseconds(number, candidate) / 1e3));
            }
            candidate
        };
        (0..20).map(launch).collect()
    }

    #[test]
    fn the_fastest_candidate_wins_and_a_hopeless_one_runs_once() {
        let chosen = launches(3, |_, candidate| [4.0, 9.0, 2.0][candidate]);
        assert_eq!(chosen[..10], [0, 0, 1, 0, 2, 0, 2, 2, 2, 2]);
        assert_eq!(chosen[10..], [2; 10]);
    }

    #[test]
    fn launches_that_grow_shorter_do_not_favour_the_challenger() {
        let chosen = launches(2, |number, _| 1e3 * 0.7f64.powi(number as i32));
        assert!(chosen.contains(&1));
        assert_eq!(chosen[12..], [0; 8]);
    }

    #[test]
    fn one_lucky_launch_does_not_win() {
        let chosen = launches(2, |number, _| if number == 2 { 3.0 } else { 4.0 });
        assert_eq!(chosen[2], 1);
        assert_eq!(chosen[12..], [0; 8]);
    }

    #[test]
    fn short_launches_start_no_contest_even_if_one_is_interrupted() {
        assert_eq!(launches(2, |number, _| if number == 1 { 50.0 } else { 0.01 }), [0; 20]);
    }

    #[test]
    fn a_round_waits_for_its_launches() {
        let mut contest = Contest::new(2);
        for _ in 0..2 {
            contest.trials[0].stopwatch.note_ended(WORTH_COMPILING);
        }
        let chosen = [(); 6].map(|()| contest.next(1));
        let timed = chosen.map(|(candidate, stopwatch)| stopwatch.map(|_| candidate));
        assert_eq!(timed, [Some(1), Some(0), None, None, None, None]);
    }
}
