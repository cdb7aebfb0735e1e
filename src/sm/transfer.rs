//! What the load/store unit must do for an instruction, wherever its addresses point.

use crate::banks;
use crate::isa::{AccessKind, Atomic, Caching, Instruction, Operation, Space};

#[derive(Clone, Copy)]
#[repr(align(8))]
pub struct Transfer {
    pub kind: TransferKind,
    pub bytes: u8,
    /// Of those, the bytes in any one line: local memory is interleaved by word.
    pub bytes_per_line: u8,
    pub caching: Caching,
    /// How the banks serve its shared lanes, if it has any.
    pub banks: banks::Kind,
    /// The registers that it writes.
    pub results: u8,
    /// Whether it is an atomic on floats.
    pub is_float: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TransferKind {
    Load,
    Store,
    Atomic,
    Prefetch,
}

impl Transfer {
    /// A pass through the unit that touches no memory.
    pub const EXCHANGE: Self = Self {
        kind: TransferKind::Load,
        bytes: 4,
        bytes_per_line: 4,
        caching: Caching::L1,
        banks: banks::Kind::Load,
        results: 1,
        is_float: false,
    };

    pub fn of(instruction: &Instruction) -> Self {
        let Operation::Access(access) = instruction.operation else { return Self::EXCHANGE };
        let (kind, banks) = match access.kind {
            AccessKind::Load { .. } => (TransferKind::Load, banks::Kind::Load),
            AccessKind::Store => (TransferKind::Store, banks::Kind::Store),
            AccessKind::Atomic(_) => (TransferKind::Atomic, banks::Kind::Atomic),
            AccessKind::LoadMatrices { .. } => (TransferKind::Load, banks::Kind::Matrix),
            AccessKind::StoreMatrices { .. } => (TransferKind::Store, banks::Kind::Matrix),
            AccessKind::Copy { .. } => (TransferKind::Load, banks::Kind::Store),
            AccessKind::Prefetch => (TransferKind::Prefetch, banks::Kind::Load),
        };
        Self {
            kind,
            bytes: access.bytes,
            bytes_per_line: if access.space == Space::Local { access.bytes.min(4) } else { access.bytes },
            caching: access.caching,
            banks,
            results: instruction.destinations.len() as u8,
            is_float: matches!(access.kind, AccessKind::Atomic(Atomic::FloatAdd { .. })),
        }
    }

    /// Whether the L2 answers it with data.
    #[inline]
    pub fn is_answered(self) -> bool {
        self.results > 0 || matches!(self.kind, TransferKind::Load | TransferKind::Prefetch)
    }
}
