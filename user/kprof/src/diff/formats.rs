// SPDX-License-Identifier: MIT OR Apache-2.0
//! Writes a diff as a table, as JSON or as CSV.

use super::{Basis, Change, Diff, FALSE_ALARM};
use crate::report::{Facts, csv_text, write_json};
use crate::text::printable;
use serde::Serialize;
use std::io::{self, Write};

const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const DIM: &str = "\x1b[2m";

#[derive(Serialize)]
struct Document<'a> {
    compare: Basis,
    false_alarm_percent: f64,
    compared: usize,
    warnings: &'a [String],
    before: Facts<'a>,
    after: Facts<'a>,
    total: Record,
    rows: Vec<Record>,
}

/// A percentage without a bound is null.
#[derive(Serialize)]
struct Record {
    image: String,
    symbol: String,
    significant: bool,
    before: f64,
    after: f64,
    difference: f64,
    change_percent: Option<f64>,
    low_percent: Option<f64>,
    high_percent: Option<f64>,
    before_interrupts: u64,
    after_interrupts: u64,
}

impl Change {
    fn limit_percents(&self) -> [f64; 2] {
        [self.limits.0, self.limits.1].map(|ratio| 100.0 * (ratio - 1.0))
    }

    fn record(&self) -> Record {
        let round = |number: f64| (number * 100.0).round() / 100.0;
        let bounded = |percent: f64| percent.is_finite().then(|| round(percent));
        let [low_percent, high_percent] = self.limit_percents().map(bounded);
        Record {
            image: self.name.0.clone(),
            symbol: self.name.1.clone(),
            significant: self.is_significant(),
            before: round(self.sides[0].amount),
            after: round(self.sides[1].amount),
            difference: round(self.difference()),
            change_percent: bounded(self.percent()),
            low_percent,
            high_percent,
            before_interrupts: self.sides[0].interrupts,
            after_interrupts: self.sides[1].interrupts,
        }
    }

    /// The change as a percentage, or `new` or `gone`.
    pub fn verdict(&self) -> String {
        match self.sides.map(|side| side.amount) {
            [0.0, _] => "new".into(),
            [_, 0.0] => "gone".into(),
            _ => signed(self.percent()),
        }
    }

    fn cells(&self) -> [String; 7] {
        let interval = match self.limit_percents() {
            [low, high] if high < 1e5 => format!("{} to {}", signed(low), signed(high)),
            [low, _] => format!("{} or more", signed(low)),
        };
        [
            format!("{:.0}", self.sides[0].amount),
            format!("{:.0}", self.sides[1].amount),
            format!("{:+.0}", self.difference().round() + 0.0),
            self.verdict(),
            interval,
            printable(&self.name.0).into(),
            printable(&self.name.1).into(),
        ]
    }
}

fn signed(percent: f64) -> String {
    let decimals = usize::from(percent.abs() < 99.95);
    format!("{percent:+.decimals$}%")
}

impl Diff<'_> {
    /// Lists the significant changes, the total, and the largest `noise_lines` of the rest.
    pub fn write_table(
        &self,
        out: &mut impl Write,
        noise_lines: usize,
        colour: bool,
    ) -> io::Result<()> {
        let real = self.changes.partition_point(Change::is_significant);
        let (real, noise) = self.changes.split_at(real);
        let (noise, left_out) = noise.split_at(noise_lines.min(noise.len()));
        let headings = [
            "before",
            "after",
            "delta",
            "change",
            "99% interval",
            "image",
            "symbol",
        ]
        .map(String::from);
        let mut widths = headings.clone().map(|heading| heading.len());
        for change in real.iter().chain(noise).chain([&self.total]) {
            for (width, cell) in widths.iter_mut().zip(change.cells()) {
                *width = cell.chars().count().clamp(*width, 48);
            }
        }
        let line = |[numbers @ .., image, symbol]: [String; 7]| {
            let numbers = numbers.iter().zip(widths);
            let numbers: String = numbers.map(|(n, width)| format!("{n:>width$}  ")).collect();
            format!("{numbers}{image:0$}  {symbol}\n", widths[5])
        };
        let painted = |change: &Change| {
            let paint = match change.is_significant() {
                _ if !colour => return line(change.cells()),
                true if change.difference() > 0.0 => RED,
                true => GREEN,
                false => DIM,
            };
            format!("{paint}{}\x1b[m\n", line(change.cells()).trim_end())
        };
        let (real_total, noisy_total) = match self.total.is_significant() {
            true => (Some(&self.total), None),
            false => (None, Some(&self.total)),
        };
        let mut text = line(headings.clone());
        text.extend(real.iter().chain(real_total).map(painted));
        if real.is_empty() && real_total.is_none() {
            text += "no change beyond sampling noise\n";
        }
        if !noise.is_empty() || noisy_total.is_some() {
            text += "\nwithin sampling noise:\n";
            text.extend(noise.iter().chain(noisy_total).map(painted));
        }
        if !left_out.is_empty() {
            text += &format!("and {} more; --all lists them\n", left_out.len());
        }
        out.write_all(text.as_bytes())
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let document = Document {
            compare: self.basis,
            false_alarm_percent: 100.0 * FALSE_ALARM,
            compared: self.compared,
            warnings: &self.warnings,
            before: Facts::of_capture(self.profiles[0].capture),
            after: Facts::of_capture(self.profiles[1].capture),
            total: self.total.record(),
            rows: self.changes.iter().map(Change::record).collect(),
        };
        write_json(out, &document)
    }

    pub fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        // Through memory, because the crate's errors would hide a closed pipe.
        let mut csv = csv::Writer::from_writer(Vec::new());
        for change in &self.changes {
            csv.serialize(Record {
                image: csv_text(&change.name.0).into(),
                symbol: csv_text(&change.name.1).into(),
                ..change.record()
            })?;
        }
        csv.flush()?;
        out.write_all(csv.get_ref())
    }
}
