//! The hardware description and its validation.

mod asynchronous;
mod core;
mod hardware;
mod link;
mod load;
mod memory;
mod noise;
mod range;
mod scheduler;
mod setting;
mod shared;
mod texture;
mod validation;

pub use self::core::*;
pub use asynchronous::*;
pub use hardware::*;
pub use link::*;
pub use load::{BUILT_IN, DEFAULT_MODEL, Layers, find};
pub use memory::*;
pub use noise::Noise;
pub use scheduler::*;
pub use setting::{Setting, leaves};
pub use shared::*;
pub use texture::TextureUnit;
pub use validation::Invalid;
