//! Whether threads pay. Where other processes keep the cores busy, a window waits for the one thread that the host has put aside.

use std::ops::Range;
use std::time::{Duration, Instant};

/// The most that earlier gains excuse, and what the threads may lose at first.
const MOST_SAVINGS: Duration = Duration::from_millis(20);
const FIRST_SAVINGS: Duration = Duration::from_millis(5);
/// After a loss, one thread runs for so many times as long. That bounds the losses to this part of a run.
const PAUSE_PER_LOSS: u32 = 16;
/// For a process that has been stopped and continued.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Account {
    savings: Duration,
    paused_until: Option<Instant>,
}

impl Default for Account {
    fn default() -> Self {
        Self { savings: FIRST_SAVINGS, paused_until: None }
    }
}

impl Account {
    pub fn allows_threads(&self, now: Instant) -> bool {
        self.paused_until.is_none_or(|until| now >= until)
    }

    /// Hears that the threads have done so much `work` in some time.
    pub fn book(&mut self, work: Duration, time: Range<Instant>) {
        let (has, owes) = (self.savings + work, time.end - time.start);
        self.savings = has.saturating_sub(owes).min(MOST_SAVINGS);
        if owes > has {
            self.paused_until = Some(time.end + ((owes - has) * PAUSE_PER_LOSS).min(LONGEST_PAUSE));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_that_earlier_gains_do_not_cover_pauses_the_threads() {
        let (start, time, mut account) = (Instant::now(), Duration::from_millis, Account::default());
        let at = |milliseconds| start + time(milliseconds);
        account.book(time(100), at(0)..at(10));
        account.book(time(1), at(10)..at(30));
        assert!(account.allows_threads(at(30)));
        account.book(time(1), at(30)..at(35));
        assert!(!account.allows_threads(at(35 + 3 * 16 - 1)) && account.allows_threads(at(35 + 3 * 16)));
    }
}
