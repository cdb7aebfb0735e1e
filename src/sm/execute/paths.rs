//! Per-thread program counters: the paths of a diverged warp, of which one runs at a time.

use smallvec::SmallVec;

use crate::isa::{LaneMask, Pc};

/// What every instruction needs comes first.
#[derive(Default)]
#[repr(C)]
pub struct Paths {
    /// Where the running path is, and its lanes.
    pub pc: Pc,
    pub active: LaneMask,
    /// The lanes that have not exited.
    pub live: LaneMask,
    /// The barrier that was last restored from a register, until it is used.
    pub restored: Option<u16>,
    /// The members of each convergence barrier.
    pub members: Vec<LaneMask>,
    parked: Vec<Path>,
}

#[derive(Clone, Copy)]
struct Path {
    pc: Pc,
    lanes: LaneMask,
    awaits: Awaits,
}

/// What a parked path waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaits {
    Turn,
    /// A turn after all others, and no convergence barrier waits for it meanwhile.
    TurnAfterYield,
    Members(u16),
    /// These lanes, to gather too. With `together`, at the same instruction.
    Lanes {
        mask: LaneMask,
        together: bool,
    },
    /// The rest of the warp, to reach a block barrier.
    Barrier,
}

/// What a warp does after its running path has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Runs,
    /// All live lanes have reached a block barrier, and will run on after it.
    AtBarrier,
    Finished,
    /// Some lanes wait for others that wait at a block barrier.
    Deadlocked,
    /// Lanes that are to exchange values have gathered at different instructions.
    GatheredApart(LaneMask),
}

impl Paths {
    pub fn start(&mut self, lanes: LaneMask, convergence_barriers: u32) {
        (self.pc, self.active, self.live) = (0, lanes, lanes);
        self.members.clear();
        self.members.resize(convergence_barriers as usize, 0);
        self.parked.clear();
        self.restored = None;
    }

    /// Splits `lanes` off the running path.
    pub fn park(&mut self, lanes: LaneMask, pc: Pc, awaits: Awaits) {
        if lanes != 0 {
            self.parked.push(Path { pc, lanes, awaits });
            self.active &= !lanes;
        }
    }

    pub fn is_converged(&self) -> bool {
        self.parked.is_empty()
    }

    /// Lets go the paths whose wait is over and, unless one is running, picks one.
    pub fn switch(&mut self) -> Next {
        let mut index = 0;
        while let Some(&Path { awaits, lanes, .. }) = self.parked.get(index) {
            index += 1;
            let (needed, waiting) = match awaits {
                Awaits::Members(barrier) => {
                    // Lanes that are no members wait in a caller, which has saved the barrier.
                    let members = self.members[usize::from(barrier)];
                    let yielded = self.lanes(|other| other == Awaits::TurnAfterYield);
                    (members & !yielded | lanes, members & self.lanes(|other| other == awaits))
                }
                Awaits::Lanes { mask, .. } => {
                    (mask, (mask | lanes) & self.lanes(|other| matches!(other, Awaits::Lanes { .. })))
                }
                _ => continue,
            };
            if needed & self.live & !waiting == 0 {
                if self.release(waiting, awaits) > 1 && matches!(awaits, Awaits::Lanes { together: true, .. }) {
                    return Next::GatheredApart(waiting);
                }
                index = 0;
            }
        }
        if self.active != 0 || self.pick() {
            return Next::Runs;
        }
        // Reconverging is only ever a hope: give it up if the missing members wait for these lanes.
        if let Some(&Path { awaits, .. }) = self.parked.iter().rfind(|path| matches!(path.awaits, Awaits::Members(_))) {
            self.release(self.lanes(|other| other == awaits), awaits);
            return self.switch();
        }
        if self.live == 0 {
            return Next::Finished;
        }
        if self.lanes(|awaits| awaits == Awaits::Barrier) != self.live {
            return Next::Deadlocked;
        }
        self.release(self.live, Awaits::Barrier);
        self.pick();
        Next::AtBarrier
    }

    /// Where each parked path of `lanes` is.
    pub fn among(&self, lanes: LaneMask) -> impl Iterator<Item = (Pc, LaneMask)> {
        self.parked.iter().filter(move |path| path.lanes & lanes != 0).map(|path| (path.pc, path.lanes))
    }

    fn lanes(&self, test: impl Fn(Awaits) -> bool) -> LaneMask {
        self.parked.iter().filter(|path| test(path.awaits)).fold(0, |lanes, path| lanes | path.lanes)
    }

    /// Makes the paths of `lanes` runnable, merging those at one instruction, and counts the results.
    fn release(&mut self, lanes: LaneMask, awaited: Awaits) -> usize {
        if let Awaits::Members(barrier) = awaited {
            self.members[usize::from(barrier)] &= !lanes;
        }
        let mut merged = SmallVec::<[Path; 2]>::new();
        for path in self.parked.extract_if(.., |path| path.lanes & lanes != 0) {
            match merged.iter_mut().find(|other| other.pc == path.pc) {
                Some(other) => other.lanes |= path.lanes,
                None => merged.push(Path { awaits: Awaits::Turn, ..path }),
            }
        }
        self.parked.extend_from_slice(&merged);
        merged.len()
    }

    /// Runs the path that was parked last or, failing that, the one that yielded first.
    fn pick(&mut self) -> bool {
        let turn = self.parked.iter().rposition(|path| path.awaits == Awaits::Turn);
        let index = turn.or_else(|| self.parked.iter().position(|path| path.awaits == Awaits::TurnAfterYield));
        let Some(path) = index.map(|index| self.parked.remove(index)) else { return false };
        (self.pc, self.active) = (path.pc, path.lanes);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lane 0 runs at instruction 1 and lane 1 is parked at 5; both belong to barrier 0.
    fn diverged() -> Paths {
        let mut paths = Paths::default();
        paths.start(0b11, 1);
        (paths.members[0], paths.pc) = (0b11, 1);
        paths.park(0b10, 5, Awaits::Turn);
        paths
    }

    fn stop(paths: &mut Paths, pc: Pc, awaits: Awaits) -> (Next, Pc, LaneMask) {
        paths.park(paths.active, pc, awaits);
        (paths.switch(), paths.pc, paths.active)
    }

    #[test]
    fn paths_merge_at_their_convergence_barrier() {
        let mut paths = diverged();
        assert_eq!(stop(&mut paths, 9, Awaits::Members(0)), (Next::Runs, 5, 0b10));
        assert_eq!(stop(&mut paths, 9, Awaits::Members(0)), (Next::Runs, 9, 0b11));
    }

    #[test]
    fn lanes_that_wait_in_a_caller_stay_out_of_a_callees_use_of_the_barrier() {
        let mut paths = diverged();
        stop(&mut paths, 9, Awaits::Members(0));
        paths.members[0] = 0b10;
        assert_eq!(stop(&mut paths, 9, Awaits::Members(0)), (Next::Runs, 9, 0b10));
        paths.members[0] = 0b11;
        assert_eq!(stop(&mut paths, 9, Awaits::Members(0)), (Next::Runs, 9, 0b11));
    }

    #[test]
    fn a_convergence_barrier_does_not_wait_for_lanes_that_yielded() {
        let mut paths = diverged();
        stop(&mut paths, 9, Awaits::Members(0));
        assert_eq!(stop(&mut paths, 6, Awaits::TurnAfterYield), (Next::Runs, 9, 0b01));
    }

    #[test]
    fn lanes_that_wait_for_lanes_at_a_block_barrier_are_deadlocked() {
        let mut paths = diverged();
        stop(&mut paths, 2, Awaits::Barrier);
        assert_eq!(stop(&mut paths, 6, Awaits::Lanes { mask: 0b11, together: false }).0, Next::Deadlocked);
    }
}
