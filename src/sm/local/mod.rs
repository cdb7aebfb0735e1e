//! The memories within an SM, and its way to those beyond.

pub mod arbiter;
pub mod banks;
pub mod bulk_copy;
pub mod cluster_cache;
pub mod constant;
pub mod l1;
pub mod load_store;
pub mod peer_port;
pub mod port;
pub mod read_only;
pub mod request;
pub mod texture;
pub mod write_buffer;
