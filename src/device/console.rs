//! What kernels print, until the host collects it.

use std::collections::VecDeque;

use super::UNPOISONED;
use crate::sm::Frozen;

/// What an H100's driver gives a program that sets no limit.
const DEFAULT_CAPACITY: u64 = 8_650_752;

/// As on a card, the oldest output makes way for the newest.
pub struct Console {
    /// In bytes of text.
    pub capacity: u64,
    /// Whether any kernel has printed, and how many bytes were overwritten.
    pub is_used: bool,
    pub lost: u64,
    /// What each call of `printf` by a warp gave.
    texts: VecDeque<Vec<u8>>,
    bytes: u64,
}

impl Default for Console {
    fn default() -> Self {
        Self { capacity: DEFAULT_CAPACITY, is_used: false, lost: 0, texts: VecDeque::new(), bytes: 0 }
    }
}

impl Console {
    /// Takes a window's output, in order of cycle and SM, and says whether there was any.
    pub(super) fn collect(&mut self, frozen: &mut Frozen) -> bool {
        let printed = frozen.printed.get_mut().expect(UNPOISONED);
        let has_any = !printed.is_empty();
        printed.sort_by_key(|&(cycle, sm, _)| (cycle, sm));
        for (.., text) in printed.drain(..).filter(|(.., text)| !text.is_empty()) {
            (self.is_used, self.bytes) = (true, self.bytes + text.len() as u64);
            self.texts.push_back(text);
            while let Some(oldest) = self.texts.pop_front_if(|_| self.bytes > self.capacity) {
                (self.bytes, self.lost) = (self.bytes - oldest.len() as u64, self.lost + oldest.len() as u64);
            }
        }
        has_any
    }

    pub fn reset(&mut self) {
        *self = Self { lost: self.lost, ..Self::default() };
    }

    /// What kernels have printed since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        self.bytes = 0;
        self.texts.drain(..).flatten().collect()
    }
}
