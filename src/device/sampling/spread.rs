//! How much launches differ that were expected to be alike.

/// A bound at 95% confidence is this many standard deviations.
pub const DEVIATIONS: f64 = 1.96;

/// From the differences between one timed launch and the next, so that a slow drift does not count as noise.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    squares: f64,
    weights: f64,
    squared_weights: f64,
}

impl Spread {
    /// Takes a launch's cycles over those that an earlier one foretold. Neighbours agree too easily, so the more launches lie
    /// `between` the two, the more it counts.
    pub fn add(&mut self, ratio: f64, between: f64) {
        let weight = (1.0 + between).sqrt();
        self.squares += weight * ratio.ln().powi(2) / 2.0;
        (self.weights, self.squared_weights) = (self.weights + weight, self.squared_weights + weight * weight);
    }

    /// The relative variance of one launch. What was assumed beforehand counts as one difference.
    pub fn variance(&self, assumed: f64) -> f64 {
        (assumed + self.squares * self.weights / self.squared_weights.max(1.0)) / self.freedom()
    }

    /// By how much a variance from so few differences is to be raised: nearly the square of Student's t over the normal quantile.
    pub fn doubt(&self) -> f64 {
        1.0 + 2.5 / self.freedom()
    }

    fn freedom(&self) -> f64 {
        1.0 + self.weights.powi(2) / self.squared_weights.max(1.0)
    }
}
