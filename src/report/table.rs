//! A table that the terminal and a page both show.

use std::fmt;

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

use super::style::BOLD;

#[derive(Serialize)]
pub struct Table {
    pub(super) headings: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
    /// How many columns hold names; the rest hold figures.
    pub(super) names: usize,
}

impl Table {
    /// A name in the first column, and figures in the others.
    pub fn new(headings: impl IntoIterator<Item: Into<String>>, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self { headings: headings.into_iter().map(Into::into).collect(), rows: rows.into_iter().collect(), names: 1 }
    }
}

/// Ends with an empty line. A table without rows is left out.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).add_row(&self.headings).add_rows(&self.rows);
        table.column_iter_mut().skip(self.names).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        match table.trim_fmt().split_once('\n') {
            Some((headings, rows)) => writeln!(out, "{BOLD}{headings}{BOLD:#}\n{rows}\n"),
            None => Ok(()),
        }
    }
}
