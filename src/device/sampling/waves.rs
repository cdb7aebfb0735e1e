//! Within a huge launch: when to pass over some waves of blocks, and how long those would have taken.
//!
//! The card stays full throughout. One wave lets it settle, and the next is a *lap*, which gives the cycles per instruction.
//! A skip takes the mean of the laps before and after it, and is the longer the better the last two laps agree.

use std::ops::Range;

use super::spread::DEVIATIONS;
use super::{Sample, Skipped, are_near};
use crate::sm::Executed;

/// A launch with fewer instructions is timed whole.
const LEAST_INSTRUCTIONS: f64 = 1e7;
/// Shorter laps would be mostly noise.
const LEAST_LAP_CYCLES: u64 = 2000;
/// By how much the first lap may differ from the next, while the caches fill.
const FIRST_CHANGE: f64 = 0.25;
/// Of two laps that happen to agree.
const LEAST_DEVIATION: f64 = 0.01;
/// A skip is at most so many times as long as all before it, and one of so many parts of the launch, whose pace may bend.
const GROWTH: u64 = 8;
const PARTS: u64 = 4;

/// How far the timed blocks have come.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub cycle: u64,
    pub finished: u64,
    pub instructions: u64,
}

pub struct Waves {
    blocks: u64,
    bound: f64,
    /// The skips of another run, which this one is to take too. The next is the last.
    given: Option<Vec<[u64; 2]>>,
    since: Option<Mark>,
    is_settling: bool,
    lap: Option<Lap>,
    skip: Option<Skip>,
    /// The instructions of the last skip, until a lap has followed it.
    unpriced: u64,
    skipped: Skipped,
    instructions: u64,
    cycles: f64,
    variance: f64,
}

#[derive(Clone, Copy)]
struct Lap {
    instruction_cycles: f64,
    block_instructions: f64,
    /// From the lap before, relatively.
    change: f64,
}

/// One that is under way.
struct Skip {
    blocks: Range<u64>,
    executed: Executed,
    /// For each block of its first wave.
    lines: Option<f64>,
}

impl Waves {
    /// For the launch with this number, of which `wave` blocks run at once.
    pub fn new(sample: &Sample, number: u64, blocks: u64, wave: u64) -> Self {
        let given = sample.given_for(number).flatten().and_then(|sampled| match &sampled.skipped {
            Some(skipped) => (skipped.wave == wave).then(|| skipped.stretches.iter().rev().copied().collect()),
            None => Some(Vec::new()),
        });
        Self {
            blocks,
            bound: sample.bound,
            given,
            since: None,
            is_settling: true,
            lap: None,
            skip: None,
            unpriced: 0,
            skipped: Skipped { wave, stretches: Vec::new(), bound: 0.0 },
            instructions: 0,
            cycles: 0.0,
            variance: 0.0,
        }
    }

    /// Hears of a window's end, when the blocks before `next` have started. Returns the first wave of a skip, if one is to begin.
    pub fn observe(&mut self, now: Mark, next: u64) -> Option<Range<u64>> {
        let (since, wave) = (*self.since.get_or_insert(now), self.skipped.wave);
        let (finished, cycles) = (now.finished - since.finished, now.cycle - since.cycle);
        // The card is not full once the last block has started.
        if finished < wave || cycles < LEAST_LAP_CYCLES || next == self.blocks || self.skip.is_some() {
            return None;
        }
        self.since = Some(now);
        if std::mem::take(&mut self.is_settling) {
            return None;
        }
        let instructions = (now.instructions - since.instructions).max(1) as f64;
        let instruction_cycles = cycles as f64 / instructions;
        let change = self.lap.map_or(FIRST_CHANGE, |last| (instruction_cycles / last.instruction_cycles).ln().abs());
        self.price(instruction_cycles, change);
        let lap =
            *self.lap.insert(Lap { instruction_cycles, block_instructions: instructions / finished as f64, change });

        let wanted = match &mut self.given {
            Some(given) => {
                given.pop_if(|[first, _]| next + wave > *first).map_or(0, |[first, end]| end.saturating_sub(first))
            }
            None if lap.block_instructions * (self.blocks as f64) < LEAST_INSTRUCTIONS => 0,
            None => ((self.blocks as f64 * self.bound / change) as u64).min(GROWTH * next).min(self.blocks / PARTS),
        };
        // Whole waves keep the last one as full as it is, and enough must be left for one more lap.
        let waves = wanted.min((self.blocks - next).saturating_sub(2 * finished + wave / 4)) / wave;
        (waves > 0).then(|| {
            self.skip = Some(Skip { blocks: next..next + waves * wave, executed: Executed::default(), lines: None });
            next..next + wave
        })
    }

    /// Hears that a wave of the skip has ended, with all that it has executed. Returns the blocks of the next, unless this one
    /// was not like the others.
    pub fn go_on(&mut self, executed: Executed) -> Option<Range<u64>> {
        let (skip, lap, wave) = (self.skip.as_mut()?, self.lap?, self.skipped.wave);
        let before = std::mem::replace(&mut skip.executed, executed);
        let [instructions, lines] = [executed.instructions - before.instructions, executed.lines - before.lines]
            .map(|count| count as f64 / wave as f64);
        let is_like = are_near(instructions, lap.block_instructions, 0.0)
            && are_near(lines, *skip.lines.get_or_insert(lines), 1.0);
        let next = skip.blocks.start + executed.blocks;
        (is_like && next < skip.blocks.end).then_some(next..next + wave)
    }

    pub fn end_skip(&mut self) {
        let Some(Skip { blocks, executed, .. }) = self.skip.take() else { return };
        self.skipped.stretches.push([blocks.start, blocks.start + executed.blocks]);
        (self.unpriced, self.is_settling, self.since) = (executed.instructions, true, None);
    }

    /// Books the last skip, now that the pace after it is known.
    fn price(&mut self, instruction_cycles: f64, change: f64) {
        let (Some(before), instructions) = (self.lap, std::mem::take(&mut self.unpriced)) else { return };
        let cycles = instructions as f64 * (before.instruction_cycles + instruction_cycles) / 2.0;
        (self.instructions, self.cycles) = (self.instructions + instructions, self.cycles + cycles);
        self.variance += cycles.powi(2) * ((change / 2.0).powi(2) + LEAST_DEVIATION.powi(2));
    }

    /// If any blocks were skipped: which, their cycles and their instructions.
    pub fn finish(mut self, timed_cycles: u64) -> Option<(Skipped, u64, u64)> {
        let lap = self.lap.filter(|_| !self.skipped.stretches.is_empty())?;
        self.price(lap.instruction_cycles, lap.change);
        self.skipped.bound = DEVIATIONS * self.variance.sqrt() / (timed_cycles as f64 + self.cycles);
        Some((self.skipped, self.cycles as u64, self.instructions))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAVE: u64 = 100;
    const WAVE_INSTRUCTIONS: u64 = 1_000_000;

    /// Of 200 waves with these cycles: how many are timed, the relative error and its bound.
    fn sample(cycles_of: fn(u64) -> u64) -> (u64, f64, f64) {
        let (mut waves, mut now) =
            (Waves::new(&Sample { bound: 0.03, given: None }, 0, 200 * WAVE, WAVE), Mark::default());
        let mut next = 0;
        while next < 200 * WAVE {
            let Mark { cycle, finished, instructions } = now;
            now = Mark {
                cycle: cycle + cycles_of(next / WAVE),
                finished: finished + WAVE,
                instructions: instructions + WAVE_INSTRUCTIONS,
            };
            next += WAVE;
            let (mut executed, mut skipped) = (Executed::default(), waves.observe(now, next));
            while let Some(blocks) = skipped {
                executed.add(Executed { blocks: WAVE, instructions: WAVE_INSTRUCTIONS, ..Executed::default() });
                (next, skipped) = (blocks.end, waves.go_on(executed));
            }
            waves.end_skip();
        }
        let (skipped, cycles, instructions) = waves.finish(now.cycle).unwrap();
        assert_eq!(now.instructions + instructions, 200 * WAVE_INSTRUCTIONS);
        let truth: u64 = (0..200).map(cycles_of).sum();
        (now.finished / WAVE, ((now.cycle + cycles) as f64 / truth as f64 - 1.0).abs(), skipped.bound)
    }

    #[test]
    fn a_steady_launch_is_timed_little_and_one_that_slows_down_more() {
        let (steady, slowing) = (sample(|_| 5000), sample(|wave| 5000 + wave * wave / 4));
        assert!(steady.0 < 20 && steady.1 < 1e-3, "{steady:?}");
        assert!(slowing.0 > steady.0 && slowing.1 < slowing.2.min(0.03), "{slowing:?}");
    }
}
