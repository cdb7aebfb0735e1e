//! The words that the driver puts before a kernel's parameters in constant bank 0.
//!
//! Offsets are those that ptxas reads for PTX's special registers, and values are those in an H100's bank.

use DriverConstant::*;

use super::Kernel;

/// The constant bank of the driver's words and of a kernel's parameters.
pub const PARAMETER_BANK: u8 = 0;
/// Where the parameters start on sm_90. The first may be aligned beyond it.
pub const PARAMETERS_START: u32 = 0x210;
/// A bank that is the driver's alone.
const DRIVER_BANK: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DriverConstant {
    BlockSize,
    GridSize,
    /// Whether the launch asked for clusters.
    HasClusters,
    ClusterSize,
    /// As floats.
    ClusterSizeReciprocal,
    ClusterBlocks,
    GridSizeInClusters,
    /// The generic addresses at which these spaces start.
    SharedWindow,
    LocalWindow,
    ConstantWindow(u8),
    StackPointer,
    DynamicSharedBytes,
    ReservedSharedBytes,
    /// The reserve, static and dynamic shared memory, not rounded up.
    AllSharedBytes,
    /// The shared addresses of the reserve, and of the end of what the driver uses of it.
    ReserveStart,
    ReserveEnd,
    /// Counts a process's launches from 1.
    GridId,
    IsCooperative,
    /// The address of a cooperative launch's workspace, high word first.
    Workspace,
    SmCount,
    /// The generic address at which the parameters start.
    Parameters,
    /// The graph that the launch belongs to: none.
    Graph,
    Fixed(&'static [u32]),
}

/// The default cache policy, which every global access names.
const DESCRIPTOR: DriverConstant = Fixed(&[0, 0]);

const EVERY_TARGET: &[(u32, DriverConstant)] = &[
    (0x0, BlockSize),
    (0xc, GridSize),
    (0x18, SharedWindow),
    (0x20, LocalWindow),
    (0x28, StackPointer),
    (0x2c, DynamicSharedBytes),
    (0x30, GridId),
    (0x10c, SmCount),
    (0x110, IsCooperative),
    (0x114, ReservedSharedBytes),
];

const SM_80: &[(u32, DriverConstant)] = &[
    (0x40, ConstantWindow(0)),
    (0x50, ConstantWindow(3)),
    (0x8c, Workspace),
    (0x118, DESCRIPTOR),
    (0x120, ReserveEnd),
    (0x124, ReserveStart),
    (0x130, Graph),
];

/// A launch without clusters has clusters of one block.
const SM_90: &[(u32, DriverConstant)] = &[
    (0x44, Workspace),
    (0x68, ReserveEnd),
    (0x6c, ReserveStart),
    (0xc0, ConstantWindow(0)),
    (0xd0, ConstantWindow(3)),
    (0x13c, AllSharedBytes),
    (0x140, HasClusters),
    (0x144, ClusterSize),
    (0x150, ClusterSizeReciprocal),
    (0x15c, GridSizeInClusters),
    // The size and the start of a cluster's shared window.
    (0x16c, Fixed(&[super::abi::WINDOW_BYTES as u32])),
    (0x170, SharedWindow),
    (0x188, ClusterBlocks),
    (0x190, Graph),
    (0x198, Parameters),
    (0x208, DESCRIPTOR),
];

impl DriverConstant {
    /// Each that code for a SASS target may read, with its offset. PTX has those of sm_90.
    pub fn layout(target: Option<u32>) -> impl Iterator<Item = (u32, Self)> {
        EVERY_TARGET.iter().chain(if target.is_some_and(|target| target < 90) { SM_80 } else { SM_90 }).copied()
    }

    pub fn bytes(self) -> u32 {
        match self {
            BlockSize | GridSize | ClusterSize | ClusterSizeReciprocal | GridSizeInClusters => 12,
            SharedWindow | LocalWindow | ConstantWindow(_) | GridId | Workspace | Parameters | Graph => 8,
            StackPointer | DynamicSharedBytes | ReservedSharedBytes | AllSharedBytes | ReserveStart | ReserveEnd
            | IsCooperative | SmCount | HasClusters | ClusterBlocks => 4,
            Fixed(words) => size_of_val(words) as u32,
        }
    }
}

impl Kernel {
    /// Refuses a word that the driver would fill and Warploom does not.
    #[inline]
    pub fn check_constant(&self, bank: u8, offset: u32) -> Result<(), UnmodelledConstant> {
        let is_parameter = || self.parameters.first().is_some_and(|first| offset >= first.offset);
        let holds = |(start, constant): (u32, DriverConstant)| offset.wrapping_sub(start) < constant.bytes();
        match bank {
            PARAMETER_BANK if is_parameter() || DriverConstant::layout(self.target).any(holds) => Ok(()),
            PARAMETER_BANK | DRIVER_BANK => Err(UnmodelledConstant { bank, offset }),
            _ => Ok(()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the driver's constant `c[{bank:#x}][{offset:#x}]` is not modelled")]
pub struct UnmodelledConstant {
    bank: u8,
    offset: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_constants_overlap() {
        for target in [80, 90] {
            let mut layout: Vec<_> = DriverConstant::layout(Some(target)).collect();
            layout.sort_by_key(|&(offset, _)| offset);
            assert!(layout.windows(2).all(|pair| pair[0].0 + pair[0].1.bytes() <= pair[1].0), "sm_{target}");
        }
    }
}
