//! Loads and stores of surfaces. They find their texels in an array, and are then accesses of global memory.

use super::access::perform;
use super::spaces::{Job, Work};
use super::{Context, FaultKind, Outcome, Threads, problem};
use crate::isa::{ADDRESS_SOURCES, Access, AccessKind, Boundary, Instruction, LaneMask, Space, lanes_of};
use crate::memory::texture::Layout;
use crate::memory::{Addresses, Words};

impl Threads {
    /// Returns false if it must be replayed.
    #[inline(never)]
    pub(super) fn access_surface(
        &mut self,
        instruction: &Instruction,
        (Access { kind, bytes, .. }, boundary): (Access, Boundary),
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome<bool> {
        let [x, y, z, handles] = [0, 1, 2, 3].map(|index| self.source(instruction, index, context));
        let (mut addresses, mut inside) = (Addresses::default(), enabled);
        for lane in lanes_of(enabled) {
            let (handle, place) = (handles.0[lane], [x, y, z].map(|axis| axis.0[lane].cast_signed()));
            let image = context.frozen.textures.get((handle as usize).wrapping_sub(1)).map(|texture| texture.image);
            let Some(image) = image.filter(|image| image.layout == Layout::Array) else {
                return problem(
                    FaultKind::IllegalAddress,
                    1 << lane,
                    format!("uses {handle:#x}, which is no surface object"),
                );
            };
            let (address, is_inside) = image.nearest_bytes(place, bytes.into());
            (addresses.low.0[lane], addresses.high.0[lane]) = (address as u32, (address >> 32) as u32);
            match boundary {
                Boundary::Zero if !is_inside => inside &= !(1 << lane),
                Boundary::Trap if !is_inside => {
                    let [x, y, z] = place;
                    let what = format!("uses a surface out of bounds, at byte {x} of row {y} of slice {z}");
                    return problem(FaultKind::IllegalAddress, 1 << lane, what);
                }
                _ => {}
            }
        }
        let (mut values, data) = (Words::default(), ADDRESS_SOURCES..instruction.sources.len());
        let operands = Vec::from_iter(data.map(|index| self.source(instruction, index, context)));
        let work = if matches!(kind, AccessKind::Store) { Work::Store } else { Work::Load };
        let job = Job { work, bytes, addresses: &addresses, operands: &operands };
        let is_done = perform(self, Space::Global, &job, inside, &mut values, context)?;
        if is_done {
            self.write(instruction, &values, enabled);
        }
        Ok(is_done)
    }
}
