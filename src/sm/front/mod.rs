//! The front end: what takes a warp from one instruction to the next.
//!
//! `readiness` has `fetch` bring the instruction and `scoreboard` check its operands, `scheduler` holds the warps that are
//! ready, `issue` picks one, `dispatch` sends its instruction to a unit, and
//! `writeback` hears when that is done.

pub mod asynchronous;
pub mod dispatch;
pub mod fetch;
pub mod issue;
pub mod readiness;
pub mod scheduler;
pub mod scoreboard;
pub mod writeback;
