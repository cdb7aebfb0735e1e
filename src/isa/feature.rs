//! Kinds of instruction that not every card has.

use serde::{Deserialize, Serialize};

use super::{
    AccessKind, Barrier, Bulk, BulkRoute, Collective, Compute, Convert, Expanded, Format, Instruction, Kernel, Number,
    Operation, Pack, Transcendental,
};

/// A kind of instruction that a model can say it `lacks`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Feature {
    Atomics,
    F64,
    /// Arithmetic on 16-bit floats; not conversions.
    F16,
    F8,
    Shuffles,
    /// Votes, matches and reductions across a warp.
    Votes,
    BarrierReductions,
    /// Matrix products and loads.
    Matrices,
    MatrixStores,
    AsynchronousCopies,
    Sleep,
    /// `wgmma` and `setmaxnreg`.
    Warpgroups,
    BulkCopies,
    Clusters,
}

impl Kernel {
    pub fn needs(&self, feature: Feature) -> bool {
        self.code.iter().any(|instruction| instruction.needs(feature))
    }
}

impl Instruction {
    /// Whether a card must have `feature` to run it.
    pub fn needs(&self, feature: Feature) -> bool {
        let kind = match self.operation {
            Operation::Compute(compute) => return compute.needs(feature),
            Operation::Access(access) => match access.kind {
                AccessKind::Atomic(_) => Feature::Atomics,
                AccessKind::LoadMatrices { .. } => Feature::Matrices,
                AccessKind::StoreMatrices { .. } => Feature::MatrixStores,
                AccessKind::Copy { .. } => Feature::AsynchronousCopies,
                AccessKind::Send(_) => Feature::Clusters,
                _ => return false,
            },
            Operation::Product(_) | Operation::SetRegisters(_) => Feature::Warpgroups,
            Operation::Bulk(Bulk::Copy(copy)) if copy.route == BulkRoute::Send && feature == Feature::Clusters => {
                feature
            }
            Operation::Bulk(_) => Feature::BulkCopies,
            Operation::ArriveAtCluster | Operation::WaitAtCluster => Feature::Clusters,
            Operation::Barrier(Barrier::Count | Barrier::All | Barrier::Any) => Feature::BarrierReductions,
            Operation::Sleep => Feature::Sleep,
            _ => return false,
        };
        kind == feature
    }
}

impl Compute {
    fn needs(self, feature: Feature) -> bool {
        let is_of = |number: Number| match number {
            Number::Float(Format::F64) => feature == Feature::F64,
            Number::Float(Format::E4M3 | Format::E5M2) => feature == Feature::F8,
            _ => false,
        };
        let kind = match self {
            Self::Convert(Convert { from, to, .. }) | Self::Pack(Pack { from, to, .. }) => {
                return is_of(from) || is_of(to);
            }
            Self::Matrix(matrix) => return feature == Feature::Matrices || is_of(matrix.a),
            Self::Double(..) | Self::Prefer { .. } | Self::Transcendental(Transcendental::DoubleHigh(_)) => {
                Feature::F64
            }
            Self::Expanded(Expanded::Divide { wide: true, .. } | Expanded::Root { wide: true, .. }) => Feature::F64,
            Self::Expanded(Expanded::ReciprocalRoot) => Feature::F64,
            Self::Half(_) | Self::Transcendental(Transcendental::Half { .. }) => Feature::F16,
            Self::Collective(Collective::Shuffle(_)) => Feature::Shuffles,
            Self::Collective(Collective::Transpose) => Feature::Matrices,
            Self::Collective(Collective::First) => return false,
            Self::Collective(_) => Feature::Votes,
            _ => return false,
        };
        kind == feature
    }
}
