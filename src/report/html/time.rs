//! A launch over time: what warps did, IPC, and blocks on SMs.

use serde_json::{Value, json};

use crate::counters::Stall;
use crate::device::LaunchReport;
use crate::model::Model;
use crate::report::chart::{Axis, Chart, Series};
use crate::report::metrics::ratio;

/// The width of the drawing of blocks, in its own units.
const WIDTH: f64 = 1280.0;
/// A stall reason with this share of the warp cycles is drawn under its own name.
const NAMED: f64 = 0.02;
/// A card with more SMs shows evenly spaced ones.
const SMS_SHOWN: usize = 160;

/// Null if the launch has no timeline.
pub fn figures(launch: &LaunchReport, model: &Model) -> Value {
    let timeline = &launch.recorded.timeline;
    let spans = || timeline.blocks.values().flatten();
    let Some(start) = spans().map(|span| span.start).min() else { return Value::Null };
    let last_bin = timeline.bins().last().map_or(start, |(cycles, _)| cycles.end);
    let end = spans().map(|span| span.end.unwrap_or(last_bin)).max().unwrap_or(start).max(start + 1);

    let bins = timeline.bins().map(|(cycles, stalls)| (cycles.start.max(start)..cycles.end.min(end), stalls));
    let bins: Vec<_> = bins.filter(|(cycles, _)| !cycles.is_empty()).collect();
    let xs: Vec<f64> = bins.iter().map(|(cycles, _)| (cycles.start + cycles.end) as f64 / 2.0 - start as f64).collect();
    let per_sm = |stall: Stall| {
        let sms = f64::from(model.sm.count);
        bins.iter().map(move |(cycles, stalls)| stalls[stall] as f64 / (cycles.end - cycles.start) as f64 / sms)
    };
    // Each reason keeps its place in the list, and so its colour, from page to page.
    let (mut stalls, mut others) = (Vec::new(), vec![0.0; bins.len()]);
    for (stall, &cycles) in &launch.counters.stalls {
        let is_named = stall == Stall::Selected || ratio(cycles, launch.counters.warp_cycles) >= NAMED;
        stalls.push(Series::new(stall.to_string(), per_sm(stall).filter(|_| is_named)));
        others.iter_mut().zip(per_sm(stall)).filter(|_| !is_named).for_each(|(sum, warps)| *sum += warps);
    }
    stalls.push(Series::new("others", others));
    let chart = |title, up| Chart::new(title, Axis::linear("Cycles since the first block started"), Axis::linear(up));

    // One path for all blocks keeps the page small. Each SM is as many units high as it has slots.
    let slots = spans().map(|span| span.slot + 1).max().unwrap_or(1);
    let sms: Vec<_> = timeline.blocks.iter().step_by(timeline.blocks.len().div_ceil(SMS_SHOWN)).collect();
    let x = |cycle: u64| (cycle - start) as f64 / (end - start) as f64 * WIDTH;
    let mut paths = [String::new(), String::new()];
    for (row, (_, spans)) in (0..).zip(&sms) {
        let mut turns = vec![0; slots as usize];
        for span in *spans {
            let turn = &mut turns[span.slot as usize];
            paths[*turn % 2] +=
                &format!("M{:.0} {}.5H{:.0}", x(span.start), row * slots + span.slot, x(span.end.unwrap_or(end)));
            *turn += 1;
        }
    }
    json!({
        "stalls": chart("What the warps do", "Warps per SM").stacked_areas(&xs, &stalls),
        "ipc": chart("Instructions per cycle", "IPC per SM").lines(&[Series::new("", xs.iter().copied().zip(per_sm(Stall::Selected)))]),
        "blocks": {
            "paths": paths,
            "width": WIDTH,
            "height": sms.len() as u32 * slots,
            "sms": [sms[0].0, sms[sms.len() - 1].0],
            "cycles": end - start,
        },
    })
}
