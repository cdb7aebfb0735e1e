//! The summary's lines on a program, on copies and on what ran side by side.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use indicatif::{HumanBytes, HumanCount};

use super::Report;
use super::style::{BOLD, RED, counted, row};
use crate::cuda::ProgramReport;
use crate::device::{LaunchReport, Route, Shortcut};

impl Report {
    pub(super) fn write_whole_run(&self, out: &mut impl Write) -> fmt::Result {
        if self.program.is_some() || self.has_streams() {
            writeln!(out, "\n{BOLD}Whole run{BOLD:#}")?;
        }
        if let Some(program) = &self.program {
            self.write_program(out, program)?;
        }
        self.write_transfers(out)?;
        self.overlap().into_iter().try_for_each(|overlap| row(out, "Overlap", overlap))
    }

    fn write_program(&self, out: &mut impl Write, program: &ProgramReport) -> fmt::Result {
        let (cycles, calls) = (program.cycles, counted(program.calls, "call"));
        row(out, "Program", format_args!("exit status {} after {calls} of the runtime", program.exit_status))?;
        let about = if self.estimate.is_some() { "about " } else { "" };
        row(
            out,
            "Cycles",
            format_args!(
                "{about}{} ({}), with none for the host's own work",
                HumanCount(cycles),
                self.model.time(cycles)
            ),
        )?;
        let (timed, functional) = (HumanCount(self.launches.len() as u64), HumanCount(program.functional_launches));
        let refused = match program.refused_launches.iter().map(|refused| refused.count).sum() {
            0 => String::new(),
            count => format!(", {RED}{} refused{RED:#}", HumanCount(count)),
        };
        row(out, "Launches", format_args!("{timed} timed, {functional} functional{refused}"))?;
        let shortcuts = [
            (Shortcut::Repeat, "have the timing of an earlier, equal one"),
            (Shortcut::Fill, "only fill memory, and are timed by formula"),
        ];
        for (shortcut, meaning) in shortcuts {
            if let count @ 1.. = self.launches.iter().filter(|launch| launch.shortcut == Some(shortcut)).count() {
                row(out, "", format_args!("{} of the timed {meaning}", HumanCount(count as u64)))?;
            }
        }
        let count = |is_so: fn(&&LaunchReport) -> bool| self.launches.iter().filter(is_so).count() as u64;
        if let count @ 1.. = count(|launch| launch.is_estimated()) {
            row(out, "", format_args!("{} of the timed are estimated from some of their waves", HumanCount(count)))?;
        }
        if let count @ 1.. = count(|launch| launch.captured.is_some()) {
            row(out, "Captured", counted(count, "scenario"))?;
        }
        if program.calls == 0 {
            row(out, "", "nothing called the runtime: was the program built with `nvcc -cudart shared`?")?;
        }
        for message in &program.unsupported {
            row(out, "Failed", format_args!("{RED}{}{RED:#}", message.lines().next().unwrap_or_default()))?;
        }
        Ok(())
    }

    fn write_transfers(&self, out: &mut impl Write) -> fmt::Result {
        let mut routes = BTreeMap::<Route, [u64; 3]>::new();
        for copy in &self.copies {
            let [count, bytes, cycles] = routes.entry(copy.route).or_default();
            (*count, *bytes, *cycles) = (*count + 1, *bytes + copy.bytes, *cycles + copy.cycles);
        }
        for (index, (route, [count, bytes, cycles])) in routes.into_iter().enumerate() {
            let (label, count, bytes) =
                (if index == 0 { "Transfers" } else { "" }, HumanCount(count), HumanBytes(bytes));
            row(out, label, format_args!("{count} × {route}: {bytes} in {}", self.model.time(cycles)))?;
        }
        Ok(())
    }
}
