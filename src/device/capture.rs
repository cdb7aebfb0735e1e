//! Hands over all that it takes to run a timed launch again.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::modules::Modules;
use super::streams::Admitted;
use super::{Engine, Launch, LaunchOptions};
use crate::isa::{Access, Constants, Instruction, Operation, Space};
use crate::memory::Excerpt;
use crate::memory::texture::Texture;
use crate::sm::{Frozen, Grid};

/// Takes a launch that has ended, and returns the name that it is kept under.
#[derive(Clone)]
pub struct Capturer(pub Arc<dyn Fn(Captured) -> Option<String> + Send + Sync>);

pub struct Captured {
    pub process: usize,
    /// Counts the device's launches from 0.
    pub number: u64,
    pub launch: Launch,
    pub options: LaunchOptions,
    pub constants: Constants,
    /// Where its module's `__device__` variables are, and the word of a cooperative launch's barrier.
    pub globals: Range<u64>,
    pub workspace: Option<u64>,
    pub memory: Vec<Excerpt>,
    /// With their handles.
    pub textures: Vec<(u64, Texture)>,
    /// Whether it has used the heap or launched kernels, which depends on more than this.
    pub has_called_driver: bool,
}

impl fmt::Debug for Capturer {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Capturer")
    }
}

fn uses_texture(instruction: &Instruction) -> bool {
    matches!(instruction.operation, Operation::Texture(_) | Operation::Access(Access { space: Space::Surface(_), .. }))
}

impl Engine {
    /// The streams see to it that nothing else runs until [`Self::end_capture`].
    pub(super) fn begin_capture(&mut self, admitted: &Admitted, grid: &Grid, frozen: &mut Frozen, modules: &Modules) {
        if self.options.capturer.is_none() {
            return;
        }
        frozen.memory.open_checkpoint(true);
        let Admitted { launch, options, .. } = admitted;
        self.captured = Some(Captured {
            process: self.options.process,
            number: admitted.number(),
            launch: launch.clone(),
            options: *options,
            constants: grid.constants.clone(),
            globals: modules.globals(launch.module),
            workspace: modules.workspace_of(launch.stream).filter(|_| options.cooperative),
            memory: Vec::new(),
            textures: Vec::new(),
            has_called_driver: false,
        });
    }

    /// Hears of the end of a launch, whose report is the last.
    pub(super) fn end_capture(&mut self, frozen: &mut Frozen) {
        let (Some(mut captured), Some(capturer)) = (self.captured.take(), &self.options.capturer) else { return };
        captured.memory = frozen.memory.take_excerpts();
        let is_touched = |(_, Texture { image, .. }): &(u64, Texture)| {
            let end = image.address + image.array_bytes().max(image.row_bytes());
            captured
                .memory
                .iter()
                .any(|excerpt| excerpt.address < end && image.address < excerpt.address + excerpt.before.len() as u64)
        };
        if captured.launch.kernel.code.iter().any(uses_texture) {
            captured.textures = (1..).zip(frozen.textures.iter().copied()).filter(is_touched).collect();
        }
        let name = (capturer.0)(captured);
        self.reports.last_mut().into_iter().for_each(|(_, report)| report.captured.clone_from(&name));
    }
}
