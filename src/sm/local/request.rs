//! A request for shared, local or global memory, as the load/store unit, the L1 and the arbiter know it.

use crate::banks;
use crate::engine::ActiveSet;
use crate::isa::{AccessKind, Atomic, Caching, Instruction, Operation};
use crate::model::Model;
use crate::sm::completion::{Completion, Completions, Requester};

/// The SMs whose load/store units have a request that may be able to go on.
pub type PendingRequests = ActiveSet<Request>;

#[derive(Clone, Copy)]
pub struct Request {
    pub requester: Requester,
    pub transfer: Transfer,
    pub completion: Completion,
    /// From the data array to its result, unless the L1 serves it. Of a fence, the least that it takes.
    pub latency: u32,
    /// Its global and local lines.
    pub lines: u8,
    /// Of a global atomic: the most lanes on one address.
    pub rounds: u8,
    /// For how long it occupies the data array.
    pub array_cycles: u16,
}

impl Request {
    /// None ends before its sources have been reported as read.
    #[inline(always)]
    pub fn complete(&self, model: &Model, now: u64, at: u64, completions: &mut Completions) {
        self.completion.at(now, at.max(now + model.load_store.source_latency), completions);
    }
}

/// What an instruction asks for, wherever its addresses point.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub struct Transfer {
    pub kind: TransferKind,
    pub bytes: u8,
    pub caching: Caching,
    /// How the banks serve its shared lanes, if it has any.
    pub banks: banks::Kind,
    /// The registers that it writes.
    pub results: u8,
    /// Of an atomic: whether it adds floats, whether it takes two passes for a sector, and whether it brings two operands.
    pub is_float: bool,
    pub is_slow: bool,
    pub compares: bool,
    pub is_mbarrier: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TransferKind {
    Load,
    Store,
    Atomic,
    Prefetch,
    /// Follows its stream's earlier requests through the unit, and waits for their writes.
    Fence,
}

impl Transfer {
    /// A pass through the unit that touches no memory.
    pub const EXCHANGE: Self = Self {
        kind: TransferKind::Load,
        bytes: 4,
        caching: Caching::L1,
        banks: banks::Kind::Load,
        results: 1,
        is_float: false,
        is_slow: false,
        is_mbarrier: false,
        compares: false,
    };

    pub const FENCE: Self = Self { kind: TransferKind::Fence, results: 0, ..Self::EXCHANGE };

    pub fn of(instruction: &Instruction) -> Self {
        let Operation::Access(access) = instruction.operation else { return Self::EXCHANGE };
        let (kind, banks) = match access.kind {
            AccessKind::Load { .. } => (TransferKind::Load, banks::Kind::Load),
            AccessKind::Store | AccessKind::Send(_) => (TransferKind::Store, banks::Kind::Store),
            AccessKind::Atomic(_) => (TransferKind::Atomic, banks::Kind::Atomic),
            AccessKind::LoadMatrices { .. } => (TransferKind::Load, banks::Kind::Matrix),
            AccessKind::StoreMatrices { .. } => (TransferKind::Store, banks::Kind::Matrix),
            AccessKind::Copy { .. } if access.caching.skips_l1 && access.bytes == 16 => {
                (TransferKind::Load, banks::Kind::BypassingCopy)
            }
            AccessKind::Copy { .. } => (TransferKind::Load, banks::Kind::Copy),
            AccessKind::Prefetch => (TransferKind::Prefetch, banks::Kind::Load),
        };
        let is_float = matches!(access.kind, AccessKind::Atomic(Atomic::FloatAdd { .. }));
        let compares = matches!(access.kind, AccessKind::Atomic(Atomic::CompareAndSwap));
        Self {
            kind,
            bytes: access.bytes,
            caching: access.caching,
            banks,
            results: instruction.destinations.len() as u8,
            is_float,
            is_slow: compares || is_float && access.bytes == 8,
            compares,
            is_mbarrier: matches!(access.kind, AccessKind::Atomic(Atomic::Mbarrier(_))),
        }
    }

    /// Whether the L2 answers it with data.
    #[inline]
    pub fn is_answered(self) -> bool {
        self.results > 0 || self.kind == TransferKind::Load
    }
}
