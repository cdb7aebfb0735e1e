//! The front end: what takes a warp from one instruction to the next.
//!
//! `readiness` has `fetch` bring the instruction and `scoreboard` check its operands, `scheduler` holds the warps that are
//! ready, `issue` picks one, `dispatch` takes its instruction into a pipe, `hand_over` gives it to a unit, and `writeback`
//! hears when that is done.

pub mod asynchronous;
pub mod dispatch;
pub mod fetch;
pub mod hand_over;
pub mod issue;
mod plain;
pub mod readiness;
pub mod scheduler;
pub mod scoreboard;
pub mod writeback;
