//! The rules for asynchronous copies, whose wavefronts depend on where the lanes read as well as on where they write.

use super::passes::Touch;
use super::rule::groups;
use super::{Banks, Cost, Kind, WarpAccess};
use crate::isa::{LaneMask, Lanes, WARP_SIZE, has_lane, lanes_of, lanes_where};
use crate::model::MAX_BANKS;

/// Of a line of the L1, and of a row of shared memory as a fill sees it.
const LINE_BYTES: u32 = 128;
const SECTORS: u32 = 4;
/// A copy that bypasses the L1 moves half a sector for each lane.
const HALVES: u32 = 2 * SECTORS;

/// Where the lanes of a copy read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sources {
    /// The others write zeros.
    reading: LaneMask,
    /// Each lane's, were the lines consecutive. Only the last eight bits matter to either rule.
    elements: [u8; WARP_SIZE],
}

impl Sources {
    pub fn of(bytes: u32, addresses: &Lanes, reading: LaneMask) -> Self {
        let (mut sources, mut lines, mut count) = (Self { reading, ..Self::default() }, [0; WARP_SIZE], 0);
        for lane in lanes_of(reading) {
            let (line, offset) = (addresses.0[lane] / LINE_BYTES, addresses.0[lane] % LINE_BYTES);
            lines[count] = line;
            let number = lines.iter().position(|&other| other == line).unwrap_or(count);
            count += usize::from(number == count);
            sources.elements[lane] = ((number as u32 * LINE_BYTES + offset) >> bytes.trailing_zeros()) as u8;
        }
        sources
    }
}

/// The wavefront that serves each lane, and what they add up to.
#[derive(Default)]
pub(super) struct Schedule {
    passes: [u16; WARP_SIZE],
    pub cost: Cost,
}

impl Schedule {
    pub fn of(banks: &Banks, access: &WarpAccess) -> Self {
        let mut schedule = Self::default();
        let filled = if access.kind == Kind::BypassingCopy { access.sources.reading } else { 0 };
        schedule.pass_through_l1(banks, access, access.enabled & !filled);
        schedule.fill(banks, access, filled);
        schedule.cost.cycles = schedule.cost.cycles.max(1) * banks.shared.wavefront_cycles;
        schedule
    }

    pub fn touches(&self, banks: &Banks, access: &WarpAccess) -> Vec<Touch> {
        let of_lane = |lane: usize| {
            let words = banks.geometry.words(access.addresses[lane], access.bytes);
            words.map(move |(bank, row)| Touch { lane: lane as u8, bank, row, pass: self.passes[lane].into() })
        };
        lanes_of(access.enabled).flat_map(of_lane).collect()
    }

    /// A lane goes once the earlier lanes of its group have left both the L1's banks that it reads and those that it writes.
    fn pass_through_l1(&mut self, banks: &Banks, access: &WarpAccess, enabled: LaneMask) {
        let (shared, elements) = (&banks.shared, LINE_BYTES / access.bytes);
        let lanes = (shared.group_bytes / access.bytes).clamp(1, shared.group_lanes) as usize;
        for (_, group) in groups(lanes, enabled) {
            // The first wavefront with room: for each element of a line, and for each bank, with the ports used in it.
            let (mut read_from, mut written_from, mut last) = ([0u16; WARP_SIZE], [(0u16, 0u8); MAX_BANKS as usize], 0);
            for lane in lanes_of(group) {
                let words =
                    || banks.geometry.words(access.addresses[lane], access.bytes).map(|(bank, _)| bank as usize);
                let element = (u32::from(access.sources.elements[lane]) % elements) as usize;
                let read = has_lane(access.sources.reading, lane).then_some(&mut read_from[element]);
                let mut pass =
                    words().map(|bank| written_from[bank].0).fold(read.as_deref().map_or(0, |&from| from), u16::max);
                for bank in words() {
                    let (from, ports) = written_from[bank];
                    // Where a row is narrower than the access, a lane's own words wait for each other.
                    pass = if shared.conflict_free { 0 } else { pass.max(from) };
                    self.cost.conflicted_banks |= u128::from(from > 0 && pass > 0) << bank;
                    let ports = if from == pass { ports + 1 } else { 1 };
                    written_from[bank] = if u32::from(ports) < shared.ports { (pass, ports) } else { (pass + 1, 0) };
                }
                if let Some(read) = read {
                    *read = pass + 1;
                }
                last = last.max(pass);
                self.passes[lane] = self.cost.wavefronts as u16 + pass;
            }
            self.cost.wavefronts += u32::from(last) + 1;
            self.cost.conflicts += u32::from(last);
        }
        self.cost.cycles = self.cost.wavefronts;
    }

    /// A wavefront takes sectors of one line to one row, whichever lanes asked for them.
    fn fill(&mut self, banks: &Banks, access: &WarpAccess, enabled: LaneMask) {
        let moves: [Move; WARP_SIZE] = std::array::from_fn(|lane| Move {
            from: access.sources.elements[lane].into(),
            to: access.addresses[lane] / (LINE_BYTES / HALVES),
        });
        // Of lanes that write one place, only the last does.
        let is_overwritten =
            |lane: usize| lanes_of(enabled >> lane & !1).any(|on| moves[lane + on].to == moves[lane].to);
        let (mut waiting, mut lines_begun) = (enabled & lanes_where(|lane| !is_overwritten(lane)), 0u32);
        let (mut sectors, mut by_half) = (0, [0; HALVES as usize]);
        while waiting != 0 {
            let first = moves[waiting.trailing_zeros() as usize];
            let of_line = waiting & lanes_where(|lane| moves[lane].line() == first.line());
            let served = if banks.shared.conflict_free { of_line } else { first.companions(&moves, of_line) };
            let is_conflict = lines_begun >> first.line() & 1 == 1;
            sectors += lanes_of(served).fold(0u8, |set, lane| set | 1 << (moves[lane].from / 2 % SECTORS)).count_ones();
            for lane in lanes_of(served) {
                by_half[(moves[lane].to % HALVES) as usize] += u32::from(!banks.shared.conflict_free);
                self.passes[lane] = self.cost.wavefronts as u16;
                let words = banks.geometry.words(access.addresses[lane], access.bytes).filter(|_| is_conflict);
                words.for_each(|(bank, _)| self.cost.conflicted_banks |= 1 << bank);
            }
            (waiting, lines_begun) = (waiting & !served, lines_begun | 1 << first.line());
            self.cost.wavefronts += 1;
            self.cost.conflicts += u32::from(is_conflict);
        }
        // Wavefronts overlap in time, as far as the port's width and the busiest bank allow.
        self.cost.cycles += by_half.into_iter().fold(sectors.div_ceil(banks.shared.fill_sectors), u32::max);
    }
}

/// One lane's part of a fill, in halves of sectors.
#[derive(Clone, Copy)]
struct Move {
    from: u32,
    to: u32,
}

impl Move {
    fn line(self) -> u32 {
        self.from / HALVES
    }

    /// The lanes of its line that can share its wavefront, its own among them.
    fn companions(self, moves: &[Self; WARP_SIZE], of_line: LaneMask) -> LaneMask {
        let row_and_swap = |it: Self| (it.to / HALVES, (it.from ^ it.to) % 2);
        let alike = of_line & lanes_where(|lane| row_and_swap(moves[lane]) == row_and_swap(self));
        // The sectors keep their order around the row, one way round or the other...
        let [rotated, mirrored] = [SECTORS - 1, 1].map(|direction| {
            let turn = |it: Self| (it.to / 2 + direction * (it.from / 2)) % SECTORS;
            let turned = alike & lanes_where(|lane| turn(moves[lane]) == turn(self));
            // ...and the same halves of each are written.
            let written = lanes_of(turned).fold(0, |halves, lane| halves | 1 << (moves[lane].from % HALVES));
            let halves = |it: Self| written >> ((it.from % HALVES) & !1) & 0b11;
            turned & lanes_where(|lane| halves(moves[lane]) == halves(self))
        });
        if mirrored.count_ones() > rotated.count_ones() { mirrored } else { rotated }
    }
}
