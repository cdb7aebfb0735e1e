//! Which launches of a program are timed, and when it has run long enough.

use std::num::NonZeroU64;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::device::{Sample, Sampled};
use crate::module::spellings;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sampling {
    /// The kernels to time, by names in which `*` and `?` are wild. An empty list means all.
    pub kernels: Vec<String>,
    /// The launches of those kernels to time, counted from 0.
    pub launches: Span,
    /// Ends the run after this many timed warp instructions.
    pub max_instructions: Option<NonZeroU64>,
    /// Takes no shortcut for large fills or for launches that repeat.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub time_all: bool,
    /// If there are any, only the first launch of each kernel with these mangled names is timed, and then the run ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_launches: Vec<String>,
    /// Times a sample of the launches to time, large enough for this bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<Bound>,
    /// The sample that another run chose, by process and number.
    #[serde(skip)]
    pub given: Option<Vec<Sampled>>,
}

/// An estimate's relative error at 95% confidence, in percent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Bound(f64);

impl Default for Bound {
    fn default() -> Self {
        Self(3.0)
    }
}

impl TryFrom<f64> for Bound {
    type Error = &'static str;

    fn try_from(percent: f64) -> Result<Self, Self::Error> {
        (0.1..=50.0)
            .contains(&percent)
            .then_some(Self(percent))
            .ok_or("expected a percentage from 0.1 to 50, such as 3")
    }
}

impl FromStr for Bound {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_end_matches(['%', ' ']).trim().parse().unwrap_or(f64::NAN).try_into()
    }
}

/// `FROM..TO`, of which either end may be left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Range<u64>);

impl Sampling {
    pub(super) fn sample_of(&self, process: usize) -> Option<Sample> {
        let own = |given: &Vec<Sampled>| given.iter().filter(|launch| launch.process == process).cloned().collect();
        self.sample.map(|Bound(percent)| Sample { bound: percent / 100.0, given: self.given.as_ref().map(own) })
    }

    /// Whether a kernel is among those to time, by its mangled name.
    pub(super) fn names(&self, kernel: &str) -> bool {
        if self.kernels.is_empty() {
            return true;
        }
        let names = spellings(kernel);
        let mut patterns = self.kernels.iter().filter_map(|wanted| glob::Pattern::new(&wanted.replace(' ', "")).ok());
        patterns.any(|pattern| names.iter().any(|name| pattern.matches(name)))
    }
}

impl Default for Span {
    fn default() -> Self {
        Self(0..u64::MAX)
    }
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let end = |word: &str, default| if word.trim().is_empty() { Some(default) } else { word.trim().parse().ok() };
        let range = text.split_once("..").and_then(|(from, to)| Some(end(from, 0)?..end(to, u64::MAX)?));
        range.filter(|range| !range.is_empty()).map(Self).ok_or("expected a rising range, such as 5000..6000")
    }
}

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        format!("{:?}", span.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_are_named_as_in_the_source() {
        let names = |wanted: &str| {
            Sampling { kernels: vec![wanted.into()], ..Sampling::default() }.names("_ZN3lab6reduceILi256EEEvPf")
        };
        assert!(["reduce", "lab::reduce", "lab::reduce<256>", "red*", "_ZN3lab*"].into_iter().all(names));
        assert!(!["red", "lab::reduce<512>", "scan*"].into_iter().any(names));
    }
}
