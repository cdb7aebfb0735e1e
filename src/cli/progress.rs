//! The progress bars of a long run and of a sweep.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use crate::cuda::Watch;
use crate::device::{Progress, SoFar};
use crate::module::short_name;
use crate::report::percent;
use crate::report::sweep::{Run, status_of};
use crate::signals::interrupted;

/// A shorter run shows no bar.
const QUIET_TIME: Duration = Duration::from_millis(700);
const REDRAW_TIME: Duration = Duration::from_millis(100);
/// A sampled program gets a line that stays this often, since it may never wait long enough for a bar.
const LINE_TIME: Duration = Duration::from_secs(10);

/// Follows a run: draws a bar if standard error is a terminal, and stops the run on Ctrl-C. Dropping it clears the bar.
pub fn watch() -> Watch {
    watch_program()()
}

/// Makes a [`watch`] for each of a program's waits.
pub fn watch_program() -> impl Fn() -> Watch {
    let next_line = Rc::new(Cell::new(Instant::now() + LINE_TIME));
    move || {
        let (mut shown, mut next_draw, next_line) = (None, Instant::now() + QUIET_TIME, next_line.clone());
        Box::new(move |progress| {
            let now = Instant::now();
            if now >= next_draw {
                next_draw = now + REDRAW_TIME;
                draw(
                    shown.get_or_insert_with(|| {
                        bar("{prefix:.bold} {bar:24.cyan/dim} {pos}/{len} blocks, {wide_msg} {elapsed}")
                    }),
                    progress,
                );
            }
            if let Some(so_far) = progress.sampled.filter(|_| now >= next_line.get()) {
                next_line.set(now + LINE_TIME);
                if shown.as_ref().is_none_or(ProgressBar::is_hidden) {
                    anstream::eprintln!("warploom: {}", describe(so_far));
                }
            }
            if interrupted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }
}

fn draw(bar: &ProgressBar, progress: Progress) {
    let (cycle, instructions) = (HumanCount(progress.cycle), HumanCount(progress.warp_instructions));
    let sampled = progress.sampled.filter(|so_far| so_far.launches > 0);
    let message = sampled.map_or_else(|| format!("cycle {cycle}, {instructions} instructions"), describe);
    // These draw nothing, so no frame is half filled in.
    bar.clone().with_prefix(short_name(progress.kernel)).with_message(message).update(|state| {
        state.set_len(progress.blocks);
        state.set_pos(progress.blocks_finished);
    });
}

fn describe(SoFar { launches, timed, cycles }: SoFar) -> String {
    let (done, share) = (HumanCount(launches), percent(timed as f64 / launches.max(1) as f64));
    format!("{done} launches done, {share} timed, about {} cycles so far", HumanCount(cycles as u64))
}

/// Follows a sweep: draws a bar on a terminal, and otherwise logs a line for each point.
pub fn watch_points(points: &[String]) -> impl FnMut(usize, &Run) {
    let bar = bar("{bar:24.cyan/dim} {pos}/{len} points, {eta} left  {wide_msg:.dim}");
    bar.set_length(points.len() as u64);
    move |index, run| {
        let message = format!("{}: {}", points[index], status_of(run));
        bar.inc(1);
        if bar.is_hidden() {
            anstream::eprintln!("[{}/{}] {message}", bar.position(), points.len());
        }
        bar.set_message(message);
    }
}

fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸─");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}
