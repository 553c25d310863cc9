// SPDX-License-Identifier: MIT OR Apache-2.0
//! A grid as a table for the eye.

use crate::query::{Align, Cell, Column, Grid, Line, Output};
use crate::util::percent;
use crate::util::text::printable;
use std::io::{self, Write};

const STACK_INDENT: usize = 12;

pub(super) fn write(out: &mut impl Write, grid: Grid) -> io::Result<()> {
    writeln!(out, "{}", headings(&grid.columns))?;
    for line in grid.lines {
        writeln!(out, "{}", cells(&grid.columns, &line))?;
        write_addresses(out, &grid.columns, &line)?;
        for cell in &line.cells {
            let Cell::Stack(frames) = cell else { continue };
            for frame in frames {
                writeln!(out, "{:STACK_INDENT$}{}", "", printable(frame))?;
            }
        }
    }
    Ok(())
}

pub(super) fn headings(columns: &[Column]) -> String {
    join(columns, |index| columns[index].heading.into())
}

pub(super) fn cells(columns: &[Column], line: &Line) -> String {
    join(columns, |index| line.cells[index].shown())
}

fn join(columns: &[Column], text: impl Fn(usize) -> String) -> String {
    let mut line = String::new();
    for (index, column) in columns
        .iter()
        .enumerate()
        .filter(|(_, c)| c.is_in(Output::Table))
    {
        let (text, width) = (text(index), column.width);
        line += &match column.align {
            Align::Left => format!("{text:width$}  "),
            Align::Right => format!("{text:>width$}  "),
        };
    }
    line.truncate(line.trim_end().len());
    line
}

fn write_addresses(out: &mut impl Write, columns: &[Column], line: &Line) -> io::Result<()> {
    let (Some(&Cell::Count(whole)), Some(column)) = (line.cells.first(), columns.first()) else {
        return Ok(());
    };
    for place in &line.addresses {
        let (samples, share, width) = (place.samples, percent(place.samples, whole), column.width);
        write!(out, "    {samples:width$} {share:7.2}%  {}", place.address)?;
        match place.offset {
            Some(offset @ 0..) => writeln!(out, "  +{offset:#x}"),
            Some(offset) => writeln!(out, "  -{:#x}", -offset),
            None => writeln!(out),
        }?;
    }
    Ok(())
}
