//! One self-contained web page of a run. The files here gather figures; the templates draw them.

mod code;
mod overview;
mod shared_memory;
mod streams;
mod time;

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use super::chart::{FIGURES_SCRIPT, colour};
use super::diagnosis::{self, Diagnosis};
use super::kernels::KernelTotal;
use super::metrics::ratio;
use super::sources::line_of;
use super::style::{duration, percent, place, shape};
use super::{Report, Sources};
use crate::model::Model;
use crate::module::source_name;

/// The longest kernels get a section each.
const KERNELS_SHOWN: usize = 16;

const TEMPLATES: [(&str, &str); 7] = [
    ("kernels.html", include_str!("kernels.html")),
    ("page.js", include_str!("page.js")),
    ("page.html", include_str!("page.html")),
    ("shared_memory.html", include_str!("shared_memory.html")),
    ("streams.html", include_str!("streams.html")),
    ("code.html", include_str!("code.html")),
    ("style.css", include_str!("style.css")),
];

impl Report {
    pub(crate) fn html(&self, model: &Model, sources: &mut Sources) -> Result<String, minijinja::Error> {
        let mut templates = Environment::new();
        TEMPLATES.into_iter().try_for_each(|(name, text)| templates.add_template(name, text))?;
        templates.add_filter("percent", percent);
        templates.add_filter("grouped", |count: u64| indicatif::HumanCount(count).to_string());
        templates.add_filter("bytes", |bytes: u64| indicatif::HumanBytes(bytes).to_string());
        templates.add_filter("fixed", |value: f64, digits: usize| format!("{value:.digits$}"));
        templates.add_filter("short", |value: f64| ((value * 10.0).round() / 10.0).to_string());
        templates.add_filter("place", |file: &str, line: u32| place(file, line));
        let (kernels, all_cycles) = (self.kernels(), self.whole().cycles);
        let entry = |(rank, kernel): (usize, &KernelTotal)| {
            let (counters, launch) = (&kernel.counters, kernel.launches[0]);
            let diagnosis = Diagnosis::of(kernel, &diagnosis::units(kernel, model)[0]);
            json!({
                "name": kernel.name,
                "full_name": source_name(&launch.kernel),
                "colour": colour(rank),
                "launches": kernel.count(),
                "timed": kernel.launches.len(),
                "caveat": kernel.caveat(),
                "bound": kernel.estimate.map(|estimate| estimate.bound),
                "cycles": kernel.whole().cycles,
                "active_cycles": kernel.whole().active_cycles,
                "counters": counters,
                "conflicts": counters.bank_conflicts(),
                "wavefronts": counters.bank_wavefronts(),
                "share": ratio(kernel.whole().cycles, all_cycles),
                "time": duration(kernel.whole().microseconds(model.clock_mhz)),
                "worst": diagnosis.worst.map(|pc| sources.chain(&launch.code, pc)),
                "has_lines": launch.code.origins.iter().any(|origin| origin.source_line.is_some()),
                "section": (rank < KERNELS_SHOWN).then(|| section(kernel, &diagnosis, model, sources)),
                "diagnosis": diagnosis,
            })
        };
        let entries: Vec<Value> = kernels.iter().enumerate().map(entry).collect();
        let page = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "scenario": self.scenario,
            "description": self.description,
            "warnings": self.warnings,
            "model": self.model,
            "card": model.description,
            "hints": self.ignored_hints,
            "checks": self.checks,
            "stopped": self.stopped,
            "hazards": self.hazards,
            "program": self.program,
            "estimate": self.estimate.as_ref().map(|estimate| json!({"cycles": estimate.cycles, "bound": estimate.bound})),
            "timeline": streams::figures(self, &kernels),
            "kernels": entries,
            "figures_script": FIGURES_SCRIPT,
        });
        templates.get_template("page.html")?.render(Serde(page))
    }
}

fn section(kernel: &KernelTotal, diagnosis: &Diagnosis, model: &Model, sources: &mut Sources) -> Value {
    // Not every launch has a timeline.
    let launches = kernel.launches.iter().rev();
    let launch = launches.max_by_key(|launch| (!launch.recorded.timeline.blocks.is_empty(), launch.counters.cycles));
    let launch = launch.unwrap_or(&kernel.launches[0]);
    let worst = diagnosis.worst.map(|pc| line_of(&kernel.launches[0].code, pc));
    json!({
        "grid": shape(launch.grid),
        "block": shape(launch.block),
        "limit": launch.occupancy_limit(model.sm.count),
        "overview": overview::figures(kernel, model),
        "roofline": overview::roofline(kernel, model),
        "shared": shared_memory::figures(kernel, model, sources),
        "code": code::figures(kernel, diagnosis.stall, sources),
        "worst_place": worst.map(|line| place(&line.file, line.number)),
        "time": time::figures(launch, model),
    })
}
