// SPDX-License-Identifier: MIT OR Apache-2.0
//! Writes a report as a table, as JSON or as CSV.

use super::flat::percent;
use super::{Facts, Key, Line, Report, Sort};
use crate::capture::Location;
use crate::profile::{Function, Unknown};
use crate::text::printable;
use serde::Serialize;
use std::borrow::Cow;
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
}

/// Writes one JSON document and a newline.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// A name as a CSV field that a spreadsheet will not take for a formula.
pub fn csv_text(name: &str) -> Cow<'_, str> {
    match printable(name) {
        name if name.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{name}").into(),
        name => name,
    }
}

#[derive(Serialize)]
struct JsonReport<'a> {
    #[serde(flatten)]
    facts: Facts<'a>,
    hidden: u64,
    rows: Vec<JsonRow<'a>>,
}

/// The outer `Option`s are keys that the report is not by; the inner ones are nulls.
#[derive(Serialize)]
struct JsonRow<'a> {
    samples: u64,
    percent: f64,
    interrupts: Option<u64>,
    #[serde(flatten)]
    more_counts: serde_json::Map<String, serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    build_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbol: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pid: Option<Option<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    process: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Option<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<Option<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    addresses: Option<Vec<Address>>,
}

/// One sampled place of a line.
#[derive(Serialize)]
struct Address {
    /// As in the image's file.
    address: String,
    /// From the function's entry point; negative in its padding.
    offset: Option<i64>,
    samples: u64,
}

fn heading(key: Key) -> &'static str {
    match key {
        Key::Image => "image",
        Key::Symbol => "symbol",
        Key::Cpu => "cpu",
        Key::Process => "process",
        Key::Context => "context",
        Key::Line => "line",
    }
}

/// The keys of a count and of its percentage.
fn count_keys(column: Sort) -> [&'static str; 2] {
    match column {
        Sort::Samples => ["samples", "percent"],
        Sort::Total => ["total", "total_percent"],
        Sort::Calls => ["calls", "calls_percent"],
    }
}

/// A percentage as JSON has it.
pub(super) fn rounded(percent: f64) -> f64 {
    (percent * 1e4).round() / 1e4
}

impl Report<'_> {
    pub fn write(&self, out: &mut impl Write, format: Format) -> io::Result<()> {
        match format {
            Format::Table => self.write_table(out),
            Format::Json => self.write_json(out),
            Format::Csv => self.write_csv(out),
        }
    }

    fn function(&self, line: &Line) -> Option<&Function<'_>> {
        line.group.function.map(|id| self.profile.function(id))
    }

    /// The text of one of a line's columns, not yet escaped.
    pub fn cell(&self, line: &Line, key: Key) -> String {
        let (profile, group) = (self.profile, line.group);
        let cell = match key {
            Key::Image => group.image.map(|image| profile.image_label(image).into()),
            Key::Symbol => self
                .function(line)
                .map(|function| match function.unknown() {
                    Some(why) => format!("{} ({})", function.name, why.reason()),
                    None => function.name.clone(),
                }),
            Key::Cpu => group.cpu.map(|cpu| cpu.to_string()),
            Key::Process => group.task.map(|task| profile.task_label(task)),
            Key::Context => group.context.map(|context| context.name().into()),
            Key::Line => Some((self.source(line)).map_or("[unknown]".into(), |at| at.place(3))),
        };
        cell.unwrap_or_default()
    }

    fn addresses(&self, line: &Line) -> Vec<Address> {
        let symbol = self.function(line).and_then(Function::symbol);
        let address = |(&place, &samples): (&Location, &u64)| {
            let image = self.profile.capture.image(place.image());
            let address = (place.user_address()).unwrap_or(image.link_address(place.offset()));
            Address {
                address: format!("{address:#018x}"),
                offset: symbol.map(|s| i64::from(place.offset()) - i64::from(s.offset)),
                samples,
            }
        };
        line.addresses.iter().map(address).collect()
    }

    fn write_table(&self, out: &mut impl Write) -> io::Result<()> {
        let cells = |line| {
            let cell = |&key| printable(&self.cell(line, key)).into_owned();
            self.keys.iter().map(cell).collect::<Vec<_>>()
        };
        let headings: Vec<String> = self.keys.iter().map(|&key| heading(key).into()).collect();
        let rows: Vec<_> = self.lines.iter().map(cells).collect();
        // One long name must not push every other line's columns off the screen.
        const MAX_WIDTH: usize = 48;
        let widths: Vec<_> = (self.keys.iter().enumerate())
            .map(|(column, &key)| {
                let least = if key == Key::Image {
                    9
                } else {
                    heading(key).len()
                };
                let widths = rows.iter().map(|row| row[column].chars().count());
                widths.max().unwrap_or(0).clamp(least, MAX_WIDTH)
            })
            .collect();
        let digits = |column| {
            let most = self.lines.iter().map(|line| line.count(column)).max();
            most.unwrap_or(0).to_string().len().max("samples".len())
        };
        let counts: Vec<_> = (self.counts.iter())
            .map(|&(column, whole)| (column, whole, digits(column)))
            .collect();
        let digits = counts[0].2;
        let join = |cells: &[String]| {
            let padded = cells.iter().zip(&widths).map(|(c, &w)| format!("  {c:w$}"));
            padded.collect::<String>().trim_end().to_owned()
        };

        let names = (counts.iter())
            .map(|&(column, _, digits)| format!("{:>digits$} {:>8}", count_keys(column)[0], "%"));
        writeln!(
            out,
            "{}{}",
            Vec::from_iter(names).join("  "),
            join(&headings)
        )?;
        for (line, cells) in self.lines.iter().zip(&rows) {
            let numbers = counts.iter().map(|&(column, whole, digits)| {
                let count = line.count(column);
                format!("{count:digits$} {:7.2}%", percent(count, whole))
            });
            writeln!(out, "{}{}", Vec::from_iter(numbers).join("  "), join(cells))?;
            for place in self.addresses(line) {
                let (samples, share) = (place.samples, percent(place.samples, line.samples));
                write!(out, "    {samples:digits$} {share:7.2}%  {}", place.address)?;
                match place.offset {
                    Some(offset @ 0..) => writeln!(out, "  +{offset:#x}"),
                    Some(offset) => writeln!(out, "  -{:#x}", -offset),
                    None => writeln!(out),
                }?;
            }
        }
        Ok(())
    }

    fn json_row(&self, line: &Line) -> JsonRow<'_> {
        let (profile, group) = (self.profile, line.group);
        let image = group.image.map(|id| profile.capture.image(id));
        let function = self.function(line);
        let more_counts = self
            .counts
            .iter()
            .filter(|(column, _)| *column != Sort::Samples);
        let more_counts = more_counts.flat_map(|&(column, whole)| {
            let count = line.count(column);
            let values = [count.into(), rounded(percent(count, whole)).into()];
            count_keys(column).map(String::from).into_iter().zip(values)
        });
        let source = (self.keys.contains(&Key::Line)).then(|| self.source(line));
        JsonRow {
            file: source.map(|at| at.map(|at| at.file.as_str())),
            line: source.map(|at| at.map(|at| at.line)),
            more_counts: more_counts.collect(),
            samples: line.samples,
            percent: rounded(percent(line.samples, self.total)),
            interrupts: profile.capture.run.as_ref().map(|_| line.interrupts),
            image: image.map(|image| image.name.as_str()),
            build_id: (image.filter(|_| profile.capture.run.is_some()))
                .and_then(|image| image.build_id.as_deref()),
            symbol: function.map(|function| function.name.as_str()),
            reason: function.and_then(Function::unknown).map(Unknown::reason),
            cpu: group.cpu,
            pid: group.task.map(|task| profile.pid(task)),
            process: group.task.map(|task| profile.task_name(task)),
            context: group.context.map(|context| context.name()),
            addresses: self.details.then(|| self.addresses(line)),
        }
    }

    fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        let report = JsonReport {
            facts: Facts::of_capture(self.profile.capture),
            hidden: self.hidden(),
            rows: self.lines.iter().map(|line| self.json_row(line)).collect(),
        };
        write_json(out, &report)
    }

    /// With details there is a record for each address instead, so that the column still adds up.
    fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(Vec::new());
        let headings = self.keys.iter().map(|&key| heading(key));
        let details = if self.details {
            &["address", "offset"][..]
        } else {
            &[]
        };
        let headings = (self.counts.iter())
            .flat_map(|&(column, _)| count_keys(column))
            .chain(headings);
        csv.write_record(headings.chain(details.iter().copied()))?;
        for line in &self.lines {
            // Only a line's first record has its total and its calls.
            let mut is_first = true;
            let mut record = |samples: u64, details: &[String]| {
                for &(column, whole) in &self.counts {
                    let count = match column {
                        Sort::Samples => samples,
                        _ if is_first => line.count(column),
                        _ => 0,
                    };
                    csv.write_field(count.to_string())?;
                    csv.write_field(format!("{:.2}", percent(count, whole)))?;
                }
                is_first = false;
                for &key in &self.keys {
                    csv.write_field(&*csv_text(&self.cell(line, key)))?;
                }
                csv.write_record(details)
            };
            if line.addresses.is_empty() {
                record(line.samples, &vec![String::new(); details.len()])?;
            }
            for place in self.addresses(line) {
                let offset = place.offset.map(|offset| offset.to_string());
                record(place.samples, &[place.address, offset.unwrap_or_default()])?;
            }
        }
        // Written from here, because the csv crate hides the kind of an I/O error.
        out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
    }
}
