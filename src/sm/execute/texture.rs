//! Texture lookups: their values, and the lines and wavefronts that they need.
//!
//! As on a card, a kernel need not see its own stores through a texture.

use super::{Context, Effect, FaultKind, Outcome, Threads, distinct, problem};
use crate::isa::{Destination, Instruction, LaneMask, Lookup, WARP_SIZE, lanes_of, lanes_where};
use crate::memory::texture::{Filter, Layout, TILE, Texel, Texture};
use crate::memory::{ByteMask, LINE_BYTES, Line, LineAccess, Words};

/// What a wavefront brings from the cache.
const WAVEFRONT_BYTES: u32 = 64;
/// Sampling reads this much of a texel at a time.
const SAMPLED_BYTES: u32 = 8;
const QUAD: u32 = 4;

/// What the texture unit must do for an instruction, whose lines are in the [`Scratch`](super::Scratch).
#[derive(Clone, Copy, Default)]
pub struct TextureWork {
    pub wavefronts: u16,
    pub channels: u8,
    pub filters: bool,
}

impl Threads {
    #[inline(never)]
    pub(super) fn look_up(
        &mut self,
        instruction: &Instruction,
        lookup: Lookup,
        enabled: LaneMask,
        context: &mut Context,
    ) -> Outcome {
        let [handles, x, y, z] = [0, 1, 2, 3].map(|index| self.source(instruction, index, context));
        let wanted = lanes_where(|at| instruction.destinations.get(at).is_some_and(|&to| to != Destination::Discard));
        let (mut values, mut work) = (Words::default(), TextureWork::default());
        context.scratch.lines.clear();
        for (handle, lanes) in distinct(&handles, enabled) {
            let Some(texture) = context.frozen.textures.get((handle as usize).wrapping_sub(1)) else {
                return problem(
                    FaultKind::IllegalAddress,
                    lanes,
                    format!("reads a texture out of bounds: {handle:#x} is no texture object"),
                );
            };
            let (image, mut first_texels) = (&texture.image, [[0; 2]; WARP_SIZE]);
            let texels = context.frozen.memory.bytes_from(image.address).unwrap_or_default();
            let channels = wanted & ((1 << image.channels) - 1);
            for lane in lanes_of(lanes) {
                let Some(footprint) = texture.footprint(lookup, [x.0[lane], y.0[lane], z.0[lane]]) else { continue };
                for channel in lanes_of(channels) {
                    let Some(value) = texture.read(texels, lookup, &footprint, channel) else {
                        let place = format!("its texels at {:#x} are not all in one buffer", image.address);
                        return problem(
                            FaultKind::IllegalAddress,
                            1 << lane,
                            format!("reads a texture out of bounds: {place}"),
                        );
                    };
                    values[channel].0[lane] = value;
                }
                for (index, texel) in footprint.taps().filter_map(|(texel, _)| texel).enumerate() {
                    first_texels[lane] = if index == 0 { texel } else { first_texels[lane] };
                    touch(&mut context.scratch.lines, lane, image.sector(texel));
                }
            }
            work.filters |= lookup.samples() && texture.sampler.filter == Filter::Linear;
            work.wavefronts += wavefronts(texture, lookup, channels, &first_texels, lanes) as u16;
        }
        self.write(instruction, &values, enabled);
        context.scratch.texture = TextureWork { channels: wanted.count_ones() as u8, ..work };
        Ok(Effect::Texture)
    }
}

#[inline]
fn touch(lines: &mut Vec<LineAccess>, lane: usize, (line, sector): (Line, u32)) {
    let access = match lines.iter().rposition(|access| access.line == line) {
        Some(known) => &mut lines[known],
        None => lines.push_mut(LineAccess { line, lanes: 0, bytes: ByteMask::default() }),
    };
    access.lanes |= 1 << lane;
    access.bytes |= ByteMask::of_sector(sector);
}

/// A wavefront serves a quad, or two for a narrow fetch: those of its lanes whose texels are less than a line apart.
fn wavefronts(texture: &Texture, lookup: Lookup, channels: u32, texels: &[Texel; WARP_SIZE], lanes: LaneMask) -> u32 {
    let (image, mut bytes, mut parts) = (&texture.image, texture.image.texel_bytes(), 1);
    let mut taps = 1;
    if lookup.samples() {
        if bytes > SAMPLED_BYTES {
            (bytes, parts) = (SAMPLED_BYTES, 1 + u32::from(channels & 0b0011 != 0 && channels & 0b1100 != 0));
        }
        if texture.sampler.filter == Filter::Linear {
            // Two slices are filtered one after the other.
            (taps, parts) = (4, parts << u32::from(lookup == Lookup::Volume));
        }
    }
    let group = (WAVEFRONT_BYTES / (taps * bytes)).min(if lookup == Lookup::Element { 2 * QUAD } else { QUAD });
    let [width, height] = if image.layout == Layout::Linear { [LINE_BYTES, 1] } else { TILE };
    let (mut left, mut count) = (lanes, 0);
    while let Some(first) = lanes_of(left).next() {
        let ([x, y], start) = (texels[first], first as u32 / group * group);
        let is_near =
            |&lane: &usize| x.abs_diff(texels[lane][0]) < width / bytes && y.abs_diff(texels[lane][1]) < height;
        lanes_of(left & ((1 << group) - 1) << start).filter(is_near).for_each(|lane| left &= !(1 << lane));
        count += parts;
    }
    count
}
