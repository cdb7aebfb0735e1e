//! One access's cost, and a picture of its lanes on the banks.

use std::fmt;

use serde::Serialize;

use crate::banks::{Banks, Touch, WarpAccess};
use crate::files::Format;
use crate::isa::{WARP_SIZE, has_lane};
use crate::report::style::{BOLD, DIM, GREEN, RED, YELLOW, counted};

#[derive(Serialize)]
pub struct AccessReport {
    format: Format,
    model: String,
    banks: u32,
    wavefronts: u32,
    conflicts: u32,
    cycles: u32,
    /// Each lane's byte offset, or null if it is idle.
    offsets: [Option<u32>; WARP_SIZE],
    touches: Vec<Touch>,
    #[serde(skip)]
    conflicted_banks: u128,
}

impl AccessReport {
    pub fn new(model: &str, banks: &Banks, access: &WarpAccess) -> Self {
        let cost = access.cost(banks);
        Self {
            format: Format,
            model: model.to_owned(),
            banks: banks.count(),
            wavefronts: cost.wavefronts,
            conflicts: cost.conflicts,
            cycles: cost.cycles,
            offsets: std::array::from_fn(|lane| has_lane(access.enabled, lane).then_some(access.addresses[lane])),
            touches: access.touches(banks),
            conflicted_banks: cost.conflicted_banks,
        }
    }
}

impl fmt::Display for AccessReport {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let style = if self.conflicts > 0 { YELLOW } else { GREEN };
        let [wavefronts, conflicts, cycles, banks] = [
            (self.wavefronts, "wavefront"),
            (self.conflicts, "conflict"),
            (self.cycles, "cycle"),
            (self.banks, "bank"),
        ]
        .map(|(count, noun)| counted(count.into(), noun));
        writeln!(out, "{BOLD}{wavefronts}{BOLD:#}, {style}{conflicts}{style:#}, {cycles} on {} ({banks})", self.model)?;

        write!(out, "\n{DIM}lane    byte bank")?;
        (0..self.banks).step_by(4).try_for_each(|bank| write!(out, " {bank:<7}"))?;
        let width = self.banks as usize * 2;
        writeln!(out, "  wavefront{DIM:#}")?;
        for (lane, offset) in self.offsets.iter().enumerate() {
            let Some(offset) = offset else { continue };
            let touches: Vec<&Touch> = self.touches.iter().filter(|touch| usize::from(touch.lane) == lane).collect();
            write!(out, "{lane:>4} {offset:>7}     ")?;
            for bank in 0..self.banks as u8 {
                let (style, mark) = match touches.iter().any(|touch| touch.bank == bank) {
                    true if self.conflicted_banks >> bank & 1 == 1 => (RED, 'X'),
                    true => (GREEN, 'o'),
                    false => (DIM, '·'),
                };
                write!(out, " {style}{mark}{style:#}")?;
            }
            let mut passes: Vec<String> = touches.iter().map(|touch| (touch.pass + 1).to_string()).collect();
            passes.dedup();
            writeln!(out, "{:1$} {2}", "", width.next_multiple_of(8) - width + 1, passes.join(", "))?;
        }
        writeln!(out, "\n{DIM}o: the lane uses this bank. X: the bank serves the lane's group more than once.{DIM:#}")
    }
}
