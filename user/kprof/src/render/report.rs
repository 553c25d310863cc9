// SPDX-License-Identifier: MIT OR Apache-2.0
//! The list of formats that a grid can be written in.

use super::facts::Facts;
use super::json::{Rows, write_json};
use super::{csv, table};
use crate::query::{Grid, Selection};
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    facts: Facts<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden: Option<u64>,
    rows: Rows<'a>,
}

/// Writes the answer to a query of `selection`.
pub fn write_report<'p>(
    out: &mut impl Write,
    selection: &Selection<'p>,
    grid: Grid<'p>,
    format: Format,
) -> io::Result<()> {
    match format {
        Format::Table => table::write(out, grid),
        Format::Csv => csv::write(out, grid),
        Format::Json => {
            let document = Document {
                facts: Facts::of_selection(selection),
                hidden: grid.hidden,
                rows: Rows::new(grid),
            };
            write_json(out, &document)
        }
    }
}
