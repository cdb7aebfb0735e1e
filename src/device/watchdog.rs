//! Tells a device that works from one whose kernels seem to wait for the host.

/// For how long no block may end. Either takes the simulator seconds.
const PATIENCE_WINDOWS: u64 = 1 << 17;
const PATIENCE_INSTRUCTIONS: u64 = 50_000_000;

/// What has been simulated since a block last ended or the host last gave work.
#[derive(Default)]
pub struct Watchdog {
    /// A turn of a functional launch that has long been polling counts as one.
    pub windows: u64,
    pub instructions: u64,
    /// When it was last seen whether the warps only wait, and if so a hash of their registers.
    pub last_check: Option<(u64, Option<u64>)>,
}

impl Watchdog {
    pub fn is_stuck(&self) -> bool {
        self.windows > PATIENCE_WINDOWS || self.instructions > PATIENCE_INSTRUCTIONS
    }
}
