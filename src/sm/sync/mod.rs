//! What a block's warps do together: arrive, meet at barriers, and leave.

pub mod barriers;
pub mod block_slots;
pub mod sleepers;
