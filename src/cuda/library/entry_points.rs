//! The driver's functions, and the symbol that stands for each in a version of CUDA.
//!
//! `driver.txt` has a word for each: its name, the versions that gave it a new symbol, and the suffix of those symbols that
//! have a default stream for each thread.

pub struct EntryPoint {
    pub name: &'static str,
    versions: &'static str,
    suffix: Option<&'static str>,
}

pub fn all() -> impl Iterator<Item = EntryPoint> {
    include_str!("driver.txt").split_whitespace().filter_map(|word| {
        let mut parts = word.split(':');
        Some(EntryPoint { name: parts.next()?, versions: parts.next()?, suffix: parts.next() })
    })
}

impl EntryPoint {
    /// Oldest first, each with the version that brought it.
    pub fn symbols(&self, per_thread: bool) -> impl Iterator<Item = (u32, String)> {
        let suffix = self.suffix.filter(|_| per_thread).map(|suffix| format!("_{suffix}")).unwrap_or_default();
        self.versions.split(',').flat_map(str::parse).zip(1..).map(move |(version, number)| match number {
            1 => (version, format!("{}{suffix}", self.name)),
            _ => (version, format!("{}_v{number}{suffix}", self.name)),
        })
    }
}
