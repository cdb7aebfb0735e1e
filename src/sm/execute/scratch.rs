//! What an instruction leaves for the timing model, beyond its [`Effect`](super::Effect).

use bevy_ecs::component::Component;

use super::product::ProductScratch;
use super::{AwaitedPhase, CopyWork, Packet, RemoteAccess, TextureWork};
use crate::isa::{LaneMask, Lanes};
use crate::memory::LineAccess;

/// Where the last memory instruction went.
#[derive(Component, Default)]
pub struct Scratch {
    /// Its global and local lines.
    pub lines: Vec<LineAccess>,
    /// The low words of its global addresses.
    pub global_addresses: Lanes,
    pub global_lanes: LaneMask,
    pub shared_addresses: Lanes,
    pub shared_lanes: LaneMask,
    /// Its distinct constant addresses, counted from the start of bank 0.
    pub constants: Vec<u32>,
    /// Of a global atomic: the most lanes on one address.
    pub rounds: u8,
    pub texture: TextureWork,
    /// Whoever follows the instruction up takes these three.
    pub packets: Vec<Packet>,
    pub sleeps_for: Option<AwaitedPhase>,
    pub copies: Vec<CopyWork>,
    pub product: Option<ProductScratch>,
    /// Those of the whole window.
    pub remote: Vec<RemoteAccess>,
}

impl Scratch {
    /// For one that has faulted, and that nobody follows up.
    pub fn forget_instruction(&mut self) {
        self.packets.clear();
        self.sleeps_for = None;
    }
}
