//! Texture and surface objects, and their arrays.

use std::collections::HashMap;

use super::copies::{TO_DEVICE, TO_HOST, check_direction, rows};
use super::{Call, Calls};
use crate::cuda::error::{Error, Outcome, require};
use crate::cuda::protocol::Words;
use crate::device::{Device, Region};
use crate::memory::texture::{
    AddressMode, BadTexture, Channel, Filter, Image, Layout, MAX_LAYERED, MAX_VOLUME, Sampler, Texture,
};

pub const CALLS: Calls = &[
    ("cudaCreateChannelDesc", |call, [out, x, y, z, w, kind, ..]| {
        call.host.put(out, [x, y, z, w, kind].map(|word| word as u32))?;
        call.returns(out)
    }),
    ("cudaMallocArray", |call, [out, format, width, height, flags, ..]| {
        call.allocate_array(out, format, [width, height, 0], flags as u32)
    }),
    ("cudaMalloc3DArray", |call, [out, format, flags, _, _, _, width, height, depth, ..]| {
        call.allocate_array(out, format, [width, height, depth], flags as u32)
    }),
    ("cudaFreeArray", |call, _| {
        call.wait_for_all(|call, [array, ..]| match call.process.textures.arrays.remove(&array) {
            Some(_) => Ok(call.process.device.free(array)?),
            None => require(array == 0, Error::InvalidResourceHandle),
        })
    }),
    ("cudaGetChannelDesc", |call, [out, array, ..]| call.host.put(out, call.array(array)?.format)),
    ("cudaArrayGetInfo", |call, [format, extent, flags, array, ..]| {
        let array = call.array(array)?;
        call.host.offer(format, array.format)?;
        call.host.offer(extent, array.extent)?;
        call.host.offer(flags, array.flags)
    }),
    ("cudaMemcpy2DToArray", |call, words| call.copy_to_array(words, None)),
    ("cudaMemcpy2DToArrayAsync", |call, words| call.copy_to_array(words, Some(words[8]))),
    ("cudaMemcpy2DFromArray", |call, words| call.copy_from_array(words, None)),
    ("cudaMemcpy2DFromArrayAsync", |call, words| call.copy_from_array(words, Some(words[8]))),
    ("cudaMemcpy2DArrayToArray", |call, [to, to_x, to_y, from, x, y, width, height, kind, ..]| {
        let to = call.place_in_array(to, [to_x, to_y], [width, height])?;
        call.copy(to, call.place_in_array(from, [x, y], [width, height])?, [width, height, 1], kind, None)
    }),
    ("cudaMemcpyToArray", |call, [array, x, y, from, bytes, kind, ..]| {
        call.copy_run([array, x, y, from, bytes, kind], TO_DEVICE, None)
    }),
    ("cudaMemcpyToArrayAsync", |call, [array, x, y, from, bytes, kind, stream, ..]| {
        call.copy_run([array, x, y, from, bytes, kind], TO_DEVICE, Some(stream))
    }),
    ("cudaMemcpyFromArray", |call, [to, array, x, y, bytes, kind, ..]| {
        call.copy_run([array, x, y, to, bytes, kind], TO_HOST, None)
    }),
    ("cudaMemcpyFromArrayAsync", |call, [to, array, x, y, bytes, kind, stream, ..]| {
        call.copy_run([array, x, y, to, bytes, kind], TO_HOST, Some(stream))
    }),
    ("cudaCreateTextureObject", |call, [out, resource, sampling, view, ..]| {
        if view != 0 {
            return Err(call.unsupported("cudaCreateTextureObject with a resource view"));
        }
        let (resource, sampling) = (call.host.get(resource)?, call.host.get(sampling)?);
        let texture = Texture { image: call.image(resource)?, sampler: call.sampler(sampling)? };
        let handle = call.process.device.create_texture(texture)?;
        call.process.textures.objects.insert(handle, (resource, sampling));
        call.host.put(out, handle)
    }),
    ("cudaCreateSurfaceObject", |call, [out, resource, ..]| {
        let resource: Resource = call.host.get(resource)?;
        require(resource[0] == 0, Error::InvalidChannelDescriptor)?;
        let texture = Texture { image: call.image(resource)?, sampler: Sampler::default() };
        let handle = call.process.device.create_texture(texture)?;
        call.process.textures.objects.insert(handle, (resource, Sampling::default()));
        call.host.put(out, handle)
    }),
    // The device keeps the object, since launches that are queued may yet read it.
    ("cudaDestroyTextureObject cudaDestroySurfaceObject", |call, [handle, ..]| {
        require(call.process.textures.objects.remove(&handle).is_some() || handle == 0, Error::InvalidValue)
    }),
    ("cudaGetTextureObjectResourceDesc cudaGetSurfaceObjectResourceDesc", |call, [out, handle, ..]| {
        call.host.put(out, call.object(handle)?.0)
    }),
    ("cudaGetTextureObjectTextureDesc", |call, [out, handle, ..]| call.host.put(out, call.object(handle)?.1)),
];

/// A `cudaChannelFormatDesc`: the bits of four channels, and their kind.
type Format = [u32; 5];
/// A `cudaResourceDesc` and a `cudaTextureDesc`, as far as CUDA 12 and 13 agree.
type Resource = [u32; 16];
type Sampling = [u32; 18];

/// Flags of an array.
const LAYERED: u32 = 0x1;
const CUBEMAP: u32 = 0x4;

#[derive(Default)]
pub struct Textures {
    /// An array's handle is its address.
    arrays: HashMap<u64, Array>,
    objects: HashMap<u64, (Resource, Sampling)>,
}

#[derive(Clone, Copy)]
struct Array {
    image: Image,
    format: Format,
    extent: [u64; 3],
    flags: u32,
}

impl Textures {
    pub fn release(self, device: &mut Device) {
        self.arrays.into_keys().for_each(|address| _ = device.free(address));
    }
}

impl From<BadTexture> for Error {
    fn from(bad: BadTexture) -> Self {
        match bad {
            BadTexture::Format => Self::InvalidChannelDescriptor,
            BadTexture::Filter => Self::InvalidFilterSetting,
            BadTexture::NormalisedReads => Self::InvalidNormSetting,
            BadTexture::Size(_) | BadTexture::Pitch | BadTexture::Alignment => Self::InvalidValue,
        }
    }
}

fn texels(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

impl Call<'_, '_> {
    fn array(&self, handle: u64) -> Outcome<Array> {
        self.process.textures.arrays.get(&handle).copied().ok_or(Error::InvalidResourceHandle)
    }

    fn object(&self, handle: u64) -> Outcome<(Resource, Sampling)> {
        self.process.textures.objects.get(&handle).copied().ok_or(Error::InvalidValue)
    }

    /// The type of a texel's channels, and how many it has.
    fn channels(&mut self, [bits @ .., kind]: Format) -> Outcome<(Channel, u32)> {
        let count = bits.iter().take_while(|&&each| each == bits[0]).count();
        require(bits[0] >= 8 && bits[count..].iter().all(|&rest| rest == 0), Error::InvalidChannelDescriptor)?;
        let channel = match kind {
            0 => Channel::Signed,
            1 => Channel::Unsigned,
            2 => Channel::Float,
            _ => return Err(self.unsupported(&format!("cudaChannelFormatKind {kind}"))),
        };
        Ok((channel(bits[0]), count as u32))
    }

    fn allocate_array(&mut self, out: u64, format: u64, extent: [u64; 3], flags: u32) -> Outcome {
        if flags & CUBEMAP != 0 {
            return Err(self.unsupported("a cubemap array"));
        }
        let ([_, height, depth], is_layered) = (extent, flags & LAYERED != 0);
        let fits = |most: [u32; 3]| extent.iter().zip(most).all(|(&size, most)| size <= most.into());
        let is_allowed =
            if is_layered { depth > 0 && fits(MAX_LAYERED) } else { depth == 0 || height > 0 && fits(MAX_VOLUME) };
        require(is_allowed, Error::InvalidValue)?;
        let format = self.host.get(format)?;
        let (channel, channels) = self.channels(format)?;
        let image = Image {
            depth: texels(depth).max(1),
            is_layered,
            ..Image::array(channel, channels, [texels(extent[0]), texels(height).max(1)])
        };
        image.check()?;
        let image =
            self.process.device.allocate_array(&self.request.name, image).map_err(|_| Error::MemoryAllocation)?;
        self.process.textures.arrays.insert(image.address, Array { image, format, extent, flags });
        self.host.put(out, image.address)
    }

    fn image(&mut self, resource: Resource) -> Outcome<Image> {
        let [kind, _, _, _, x, y, z, w, format, ..] = resource;
        let [_, address, _, _, _, width, height, pitch]: [u64; 8] = bytemuck::cast(resource);
        let layout = match kind {
            0 => return Ok(self.array(address)?.image),
            1 => return Err(self.unsupported("a mipmapped array")),
            2 => Layout::Linear,
            3 => Layout::Pitched,
            _ => return Err(Error::InvalidValue),
        };
        let (channel, channels) = self.channels([x, y, z, w, format])?;
        let mut image = Image {
            layout,
            address,
            pitch,
            size: [width, height].map(texels),
            depth: 1,
            is_layered: false,
            channel,
            channels,
        };
        if layout == Layout::Linear {
            // Its width is in bytes, and the rest of the union is not set.
            (image.size, image.pitch) = ([texels(width / u64::from(image.texel_bytes())), 1], 0);
        }
        Ok(image)
    }

    fn sampler(&mut self, sampling: Sampling) -> Outcome<Sampler> {
        let [x, y, z, filter, read, srgb, red, green, blue, alpha, normalised, ..] = sampling;
        if srgb != 0 {
            return Err(self.unsupported("an sRGB texture"));
        }
        let mode = |mode: u32| AddressMode::from_repr(mode as usize).ok_or(Error::InvalidValue);
        Ok(Sampler {
            filter: Filter::from_repr(filter as usize).ok_or(Error::InvalidValue)?,
            address: [mode(x)?, mode(y)?, mode(z)?],
            normalised_coordinates: normalised != 0,
            normalised_reads: read != 0,
            border: [red, green, blue, alpha],
        })
    }

    /// The bytes of a texel, or 1 for the null array: the unit of `cudaMemcpy3D`.
    pub(super) fn element_bytes(&self, array: u64) -> Outcome<u64> {
        if array == 0 { Ok(1) } else { Ok(self.array(array)?.image.texel_bytes().into()) }
    }

    /// A rectangle of bytes by rows, which must lie within the array.
    fn place_in_array(&self, array: u64, [x, y]: [u64; 2], [width, height]: [u64; 2]) -> Outcome<Region> {
        let image = self.array(array)?.image;
        let fits = x.saturating_add(width) <= image.row_bytes() && y.saturating_add(height) <= image.size[1].into();
        require(fits, Error::InvalidValue)?;
        Ok(rows(image.address + y * image.pitch + x, image.pitch))
    }

    pub(super) fn place_in_volume(
        &self,
        array: u64,
        [x, y, z]: [u64; 3],
        [width, height, depth]: [u64; 3],
    ) -> Outcome<Region> {
        let (image, first) = (self.array(array)?.image, self.place_in_array(array, [x, y], [width, height])?);
        require(z.saturating_add(depth) <= image.depth.into(), Error::InvalidValue)?;
        let slice_pitch = image.pitch * u64::from(image.slice_rows());
        Ok(Region { address: first.address + z * slice_pitch, slice_pitch, ..first })
    }

    fn copy_to_array(
        &mut self,
        [array, x, y, from, pitch, width, height, kind, ..]: Words,
        stream: Option<u64>,
    ) -> Outcome {
        check_direction(kind, TO_DEVICE)?;
        self.copy(
            self.place_in_array(array, [x, y], [width, height])?,
            rows(from, pitch),
            [width, height, 1],
            kind,
            stream,
        )
    }

    fn copy_from_array(
        &mut self,
        [to, pitch, array, x, y, width, height, kind, ..]: Words,
        stream: Option<u64>,
    ) -> Outcome {
        check_direction(kind, TO_HOST)?;
        self.copy(
            rows(to, pitch),
            self.place_in_array(array, [x, y], [width, height])?,
            [width, height, 1],
            kind,
            stream,
        )
    }

    /// Bytes that run on from row to row: the end of one row, whole rows, and the start of another.
    fn copy_run(&mut self, [array, x, y, flat, bytes, kind]: [u64; 6], direction: u32, stream: Option<u64>) -> Outcome {
        check_direction(kind, direction)?;
        let row = self.array(array)?.image.row_bytes();
        require(x < row, Error::InvalidValue)?;
        self.place_in_array(array, [0, y], [row, x.saturating_add(bytes).div_ceil(row)])?;
        let mut done = 0;
        while done < bytes {
            let (at, left) = ([(x + done) % row, y + (x + done) / row], bytes - done);
            let [width, height] =
                if at[0] == 0 && left >= row { [row, left / row] } else { [left.min(row - at[0]), 1] };
            let (inside, outside) =
                (self.place_in_array(array, at, [width, height])?, rows(flat.wrapping_add(done), width));
            let (to, from) = if direction == TO_DEVICE { (inside, outside) } else { (outside, inside) };
            self.copy(to, from, [width, height, 1], kind, stream)?;
            done += width * height;
        }
        Ok(())
    }
}
