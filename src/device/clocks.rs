//! The memory system's clock, beside that of the SMs. The device counts in the SMs' cycles, which are longer while they run
//! warpgroup products. The memory system keeps its pace, and counts in cycles of `clock_mhz`.

use crate::engine::Window;

/// Rates are in parts of this.
const WHOLE: u64 = 1 << 10;

/// From the SMs' cycle `sm` on, in which the memory's is `memory`, the latter goes at `rate`.
#[derive(Clone, Copy)]
struct Stretch {
    sm: u64,
    memory: u64,
    rate: u64,
}

pub struct Clocks {
    present: Stretch,
    earlier: Vec<Stretch>,
}

impl Default for Clocks {
    fn default() -> Self {
        Self { present: Stretch { sm: 0, memory: 0, rate: WHOLE }, earlier: Vec::new() }
    }
}

impl Clocks {
    /// Runs the SMs at a share of their clock from cycle `now` on. Returns how many of their cycles fit into `window` of the
    /// memory's.
    pub fn set_share(&mut self, now: u64, share: f64, window: u64) -> u64 {
        let rate = Some((WHOLE as f64 / share).round() as u64).filter(|&rate| window * WHOLE >= rate).unwrap_or(WHOLE);
        if rate != self.present.rate {
            let next = Stretch { sm: now, memory: self.memory_cycle(now), rate };
            self.earlier.push(std::mem::replace(&mut self.present, next));
        }
        window * WHOLE / rate
    }

    /// Whether the two have ever been apart.
    pub fn differ(&self) -> bool {
        !self.earlier.is_empty()
    }

    /// The memory's first cycle within one of the SMs'.
    #[inline]
    pub fn memory_cycle(&self, sm: u64) -> u64 {
        let is_before = |stretch: &Stretch| stretch.sm <= sm;
        let stretch = if is_before(&self.present) {
            self.present
        } else {
            self.earlier[self.earlier.partition_point(is_before) - 1]
        };
        stretch.memory + (sm - stretch.sm) * stretch.rate / WHOLE
    }

    /// The SMs' cycle that holds one of the memory's, which is not before the last change.
    #[inline]
    pub fn sm_cycle(&self, memory: u64) -> u64 {
        let Stretch { sm, memory: first, rate } = self.present;
        sm + ((memory.saturating_sub(first) + 1) * WHOLE - 1) / rate
    }

    pub fn memory_window(&self, window: Window) -> Window {
        Window { from: self.memory_cycle(window.from), until: self.memory_cycle(window.until) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_window_of_the_sms_is_longer_than_the_memorys_and_cycles_convert_both_ways() {
        let (mut clocks, mut now) = (Clocks::default(), 0);
        for share in [1.0, 0.92, 0.92, 0.5, 1.0, 0.77] {
            let until = now + clocks.set_share(now, share, 122);
            let memory = clocks.memory_window(Window { from: now, until });
            assert!((120..=122).contains(&(memory.until - memory.from)), "{share}");
            for cycle in now..until {
                let within = clocks.memory_cycle(cycle)..clocks.memory_cycle(cycle + 1);
                assert!(!within.is_empty() && within.into_iter().all(|memory| clocks.sm_cycle(memory) == cycle));
            }
            now = until;
        }
        assert_eq!(clocks.memory_cycle(100), 100);
    }
}
