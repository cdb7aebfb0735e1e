//! What all actors read, and none changes, during a window.

use std::sync::Mutex;

use crate::banks::Banks;
use crate::memory::texture::Texture;
use crate::memory::{AddressMap, DeviceMemory};
use crate::model::{Model, Shared};
use crate::policy::Chosen;
use crate::sm::driver_calls::DriverCalls;
use crate::sm::grid::Grid;

pub struct Frozen {
    pub model: Model,
    pub shared_banks: Banks,
    pub l1_banks: Banks,
    pub address_map: AddressMap,
    pub memory: DeviceMemory,
    /// By handle, less one.
    pub textures: Vec<Texture>,
    /// By launch slot.
    pub grids: Vec<Grid>,
    /// The exceptions, which are put in order after the window: calls of the driver, and what kernels print, with its cycle and SM.
    pub driver: DriverCalls,
    pub printed: Mutex<Vec<(u64, usize, Vec<u8>)>>,
}

impl Frozen {
    pub fn new(chosen: &Chosen) -> Self {
        let model = &chosen.model;
        Self {
            model: model.clone(),
            shared_banks: Banks::new(&model.shared),
            l1_banks: Banks::new(&Shared::of_l1()),
            address_map: AddressMap::new(chosen),
            memory: DeviceMemory::new(u64::from(model.dram.megabytes) << 20),
            textures: Vec::new(),
            grids: Vec::new(),
            driver: DriverCalls::default(),
            printed: Mutex::default(),
        }
    }
}
