//! A launch, as the SMs see it.

use std::sync::Arc;

use crate::banks::Trial;
use crate::isa::{Constants, Feature, INSTRUCTION_BYTES, Kernel, Lanes, WARP_SIZE};
use crate::memory::{LINE_BYTES, Line};
use crate::model::Model;
use crate::sm::decoded::Decoded;
use crate::sm::front::scoreboard::Hazards;

/// The sizes of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// In blocks.
    pub cluster: [u32; 3],
    /// What each block is given, the reserve included.
    pub shared_bytes: u32,
    pub carve_out_bytes: u32,
}

impl Shape {
    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&size| u64::from(size)).product()
    }

    pub fn cluster_blocks(&self) -> u32 {
        self.cluster.iter().product()
    }

    /// The x, y and z of the block that has a rank in the `cluster`th cluster.
    pub fn block_index(&self, cluster: u64, rank: u32) -> [u32; 3] {
        let clusters = [0, 1, 2].map(|axis| self.grid[axis] / self.cluster[axis]);
        let (outer, inner) = (coordinates(cluster, clusters), coordinates(rank.into(), self.cluster));
        [0, 1, 2].map(|axis| outer[axis] * self.cluster[axis] + inner[axis])
    }

    /// The inverse of [`coordinates`].
    pub fn linear_index(&self, index: [u32; 3]) -> u64 {
        index.into_iter().zip(self.grid).rev().fold(0, |linear, (at, size)| linear * u64::from(size) + u64::from(at))
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn warps(&self) -> u32 {
        self.threads().div_ceil(WARP_SIZE as u32)
    }
}

/// The x, y and z of the `index`th thread or block.
#[inline]
pub fn coordinates(index: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let row = index / u64::from(width);
    [(index % u64::from(width)) as u32, (row % u64::from(height)) as u32, (row / u64::from(height)) as u32]
}

#[derive(Clone)]
pub struct Grid {
    /// Counts the device's launches.
    pub number: usize,
    /// What the driver knows it by.
    pub id: u64,
    pub kernel: Arc<Kernel>,
    pub shape: Shape,
    pub constants: Constants,
    /// Where its code and each of its constant banks start in the caches' address space.
    pub code_line: Line,
    pub bank_lines: Vec<Line>,
    pub trial: Option<Arc<Trial>>,
    /// Whether its blocks can meet at a barrier, or reach each other.
    pub has_clusters: bool,
    /// Whether a register may be written after its instruction has issued, as by a global atomic.
    pub(super) has_late_results: bool,
    pub(super) stack_bytes: u32,
    pub(super) decoded: Arc<[Decoded]>,
    /// Of a warp's hardware scoreboard, if there is one.
    pub(super) scoreboard_entries: usize,
    /// By warp of a block and axis: the threads' coordinates.
    pub(super) thread_indices: Vec<[Lanes; 3]>,
}

impl Grid {
    pub fn new(model: &Model, number: usize, kernel: Arc<Kernel>, shape: Shape, constants: Constants) -> Self {
        let indices = |warp: u32, axis: usize| {
            Lanes(std::array::from_fn(|lane| {
                coordinates(u64::from(warp) * WARP_SIZE as u64 + lane as u64, shape.block)[axis]
            }))
        };
        Self {
            number,
            id: 0,
            shape,
            code_line: 0,
            bank_lines: Vec::new(),
            trial: None,
            has_clusters: shape.cluster_blocks() > 1 || kernel.needs(Feature::Clusters),
            stack_bytes: (kernel.stack_bytes + model.sm.stack_bytes).next_multiple_of(16),
            has_late_results: true,
            decoded: Arc::default(),
            scoreboard_entries: 0,
            thread_indices: (0..shape.warps()).map(|warp| [0, 1, 2].map(|axis| indices(warp, axis))).collect(),
            constants,
            kernel,
        }
    }

    /// Adds what only timing needs.
    pub fn timed(self, model: &Model) -> Self {
        let (kernel, scoreboard) = (&self.kernel, model.sm.scoreboard || self.kernel.target.is_none());
        let scoreboard_entries = if scoreboard { Hazards::scoreboard_entries(kernel) } else { 0 };
        let decoded = Decoded::all(model, kernel, &self.constants, scoreboard).into();
        Self {
            decoded,
            scoreboard_entries,
            has_late_results: self.has_clusters || kernel.needs(Feature::Atomics),
            ..self
        }
    }

    /// Those of its code and its constants.
    pub(super) fn read_only_lines(&self) -> impl Iterator<Item = Line> {
        let banks = self.bank_lines.iter().copied().zip(self.constants.banks.iter().map(Vec::len));
        let code = (self.code_line, self.kernel.code.len() * INSTRUCTION_BYTES as usize);
        banks.chain([code]).flat_map(|(first, bytes)| first..first + (bytes as u32).div_ceil(LINE_BYTES))
    }
}
