//! What all actors read, and none changes, during a window.

use std::sync::Mutex;

use crate::banks::Banks;
use crate::memory::texture::Texture;
use crate::memory::{AddressMap, DeviceMemory, RecentLines};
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
    pub recent: RecentLines,
    /// By handle, less one.
    pub textures: Vec<Texture>,
    /// By launch slot.
    pub grids: Vec<Grid>,
    /// The cycle in which the units were new.
    pub epoch: u64,
    /// The exceptions, which are put in order after the window: calls of the driver, and what kernels print, with its cycle and SM.
    pub driver: DriverCalls,
    pub printed: Mutex<Vec<(u64, usize, Vec<u8>)>>,
}

impl Frozen {
    pub fn new(chosen: &Chosen) -> Self {
        let (model, address_map) = (&chosen.model, AddressMap::new(chosen));
        Self {
            model: model.clone(),
            shared_banks: Banks::new(&model.shared),
            l1_banks: Banks::new(&Shared::of_l1()),
            recent: RecentLines::new(model, address_map.partitions),
            address_map,
            memory: DeviceMemory::new(u64::from(model.dram.megabytes) << 20),
            textures: Vec::new(),
            grids: Vec::new(),
            driver: DriverCalls::default(),
            printed: Mutex::default(),
            epoch: 0,
        }
    }

    /// Drops what kernels have printed or asked of the driver, and says whether there was any.
    pub fn forget_calls(&mut self) -> bool {
        let has_printed = self.printed.get_mut().is_ok_and(|printed| printed.drain(..).count() > 0);
        self.driver.forget() || has_printed
    }
}
