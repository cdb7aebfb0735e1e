//! A program that loses a launch looks fast. So only runs that lost the same launches are compared.

use super::{Failure, Row, Run, Sweep};
use crate::cuda::RefusedLaunch;

fn refusals(run: &Run) -> &[RefusedLaunch] {
    run.as_ref().ok().and_then(|report| report.program.as_ref()).map_or(&[], |program| &program.refused_launches)
}

/// A launch that `run` lost more often than `other`.
fn lost_only_by<'a>(run: &'a Run, other: &Run) -> Option<&'a RefusedLaunch> {
    let is_shared =
        |own: &RefusedLaunch| refusals(other).iter().any(|its| its.is_same_launch(own) && its.count >= own.count);
    refusals(run).iter().find(|own| !is_shared(own))
}

impl Sweep {
    /// Fails each point that lost a launch which its baseline did not.
    pub fn fail_refused_launches(&mut self) {
        for Row { runs, seeds, .. } in &mut self.rows {
            let reason =
                |(run, baseline): (&Run, usize)| lost_only_by(run, &runs[baseline]).map(|lost| lost.reason.clone());
            let baselines =
                (0..runs.len()).map(|run| self.configurations[run / *seeds].baseline * *seeds + run % *seeds);
            let reasons: Vec<_> = runs.iter().zip(baselines).map(reason).collect();
            for (run, reason) in runs.iter_mut().zip(reasons).filter_map(|(run, reason)| Some((run, reason?))) {
                *run = Err(Failure::Refused(format!("a launch was refused: {reason}")));
            }
        }
    }

    /// Whether a point and its baseline both passed and did the same work.
    pub(super) fn is_comparable(&self, row: &Row, column: usize) -> bool {
        let baseline = self.configurations[column].baseline;
        row.passed(column).is_some()
            && row.passed(baseline).is_some()
            && lost_only_by(row.run(baseline), row.run(column)).is_none()
    }

    /// A warning for each point that ran a launch which its baseline lost.
    pub fn incomparable(&self) -> impl Iterator<Item = String> {
        self.runs().filter(|(_, _, run)| run.is_ok()).filter_map(|(row, column, run)| {
            let lost = lost_only_by(row.run(self.configurations[column].baseline), run)?;
            Some(format!(
                "{} has no speed-up: its baseline lost a launch of `{}`",
                self.point_name(row, column),
                crate::module::short_name(&lost.kernel)
            ))
        })
    }
}
