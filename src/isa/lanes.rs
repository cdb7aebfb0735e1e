//! Values across a warp's 32 lanes, in shapes that the compiler turns into vector code.

use wide::i8x16;

pub const WARP_SIZE: usize = 32;

/// One bit per lane.
pub type LaneMask = u32;

/// One word in every lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Zeroable)]
#[repr(align(64))]
pub struct Lanes(pub [u32; WARP_SIZE]);

impl Lanes {
    #[inline(always)]
    pub fn from_fn(word: impl Fn(usize) -> u32) -> Self {
        Self(each_lane(word))
    }

    /// As [`Self::blend`], and quicker where all lanes are enabled.
    #[inline(always)]
    pub fn set(&mut self, value: &Self, enabled: LaneMask) {
        if enabled == LaneMask::MAX { *self = *value } else { self.blend(value, enabled) }
    }

    /// Takes the `enabled` lanes of `value`.
    #[inline(always)]
    pub fn blend(&mut self, value: &Self, enabled: LaneMask) {
        for lane in 0..WARP_SIZE {
            self.0[lane] ^= (self.0[lane] ^ value.0[lane]) & ones_if(has_lane(enabled, lane));
        }
    }
}

/// Compiles a function once for each vector instruction set and picks one at run time. What it
/// calls gains from this only if it is inlined.
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512cd+avx512dq+avx512vl+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
            "x86_64+avx2+fma+bmi1+bmi2+lzcnt+popcnt",
        ))]
        $function
    };
}
pub(crate) use vectorised;

/// A value for every lane. Unlike `array::from_fn`, this is always inlined.
#[inline(always)]
pub fn each_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; WARP_SIZE] {
    let mut values = [T::default(); WARP_SIZE];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// The lanes that pass a test.
#[inline(always)]
pub fn lanes_where(test: impl Fn(usize) -> bool) -> LaneMask {
    let [low, high] = bytemuck::cast::<_, [i8x16; 2]>(each_lane(
        #[inline(always)]
        |lane| -i8::from(test(lane)),
    ));
    low.to_bitmask() | high.to_bitmask() << 16
}

#[inline(always)]
pub fn has_lane(mask: LaneMask, lane: usize) -> bool {
    // A test of the top bit would become a comparison, and keep the last lanes from being vectorised.
    mask.rotate_right(lane as u32 / 8 * 8) & (1 << (lane % 8)) != 0
}

/// All ones if `condition` holds, otherwise 0.
#[inline(always)]
pub fn ones_if(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

/// The lanes of a mask, lowest first.
#[inline]
pub fn lanes_of(mut mask: LaneMask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP_SIZE);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
