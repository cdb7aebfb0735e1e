//! How much launches differ that were expected to be alike.

/// A bound at 95% confidence is this many standard deviations.
pub const DEVIATIONS: f64 = 1.96;

/// From the differences between one timed launch and the next, so that a slow drift does not count as noise.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    squares: f64,
    count: f64,
}

impl Spread {
    /// Takes a launch's cycles over those that the one before it foretold.
    pub fn add(&mut self, ratio: f64) {
        (self.squares, self.count) = (self.squares + ratio.ln().powi(2) / 2.0, self.count + 1.0);
    }

    /// The relative variance of one launch. What was assumed beforehand counts as one difference.
    pub fn variance(&self, assumed: f64) -> f64 {
        (assumed + self.squares) / (1.0 + self.count)
    }
}
