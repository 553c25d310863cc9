// SPDX-License-Identifier: MIT OR Apache-2.0
//! Writes the rows of the stack, call and sleep reports, one at a time, in each format.

use super::flat::percent;
use super::{Facts, Format, csv_text, write_json};
use crate::capture::Mode;
use crate::profile::{Cost, Frame, Measure, Profile};
use crate::text::printable;
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, Write};

pub(super) enum Value<'p> {
    Null,
    Count(u64),
    Nanoseconds(u64),
    Percent(f64),
    Text(Cow<'p, str>),
    /// Text that a table indents by this many levels.
    Nested(usize, &'p str),
    /// Innermost first. A table has a line for each frame, below the row.
    Stack(&'p Profile<'p>, Vec<Frame>),
}

/// A value, its key in JSON and CSV, and its heading and width in a table if it is shown there.
pub(super) struct Cell<'p> {
    key: &'static str,
    column: Option<(&'static str, usize)>,
    value: Value<'p>,
}

#[derive(Default)]
pub(super) struct Row<'p>(Vec<Cell<'p>>);

impl<'p> Row<'p> {
    pub fn shown(
        mut self,
        key: &'static str,
        heading: &'static str,
        width: usize,
        value: Value<'p>,
    ) -> Self {
        let column = Some((heading, width.max(heading.len())));
        self.0.push(Cell { key, column, value });
        self
    }

    pub fn data(mut self, key: &'static str, value: Value<'p>) -> Self {
        self.0.push(Cell {
            key,
            column: None,
            value,
        });
        self
    }
}

/// Makes the cells that the reports share, wide enough for anything in one profile.
#[derive(Clone, Copy)]
pub(super) struct Columns<'p> {
    pub profile: &'p Profile<'p>,
    pub measure: Measure,
    /// What percentages are shares of.
    pub whole: Cost,
    image_width: usize,
}

impl<'p> Columns<'p> {
    pub fn new(profile: &'p Profile<'p>, measure: Measure) -> Self {
        let capture = profile.capture;
        let mut whole = Cost::default();
        capture
            .sleeps
            .iter()
            .for_each(|sleep| whole += sleep.into());
        whole.count = match capture.mode() {
            Mode::Sched => whole.count,
            mode if mode.counts_calls() => capture.arcs.iter().map(|arc| arc.calls).sum(),
            _ => capture.samples(),
        };
        let widths = (profile.functions().iter()).map(|f| profile.image_label(f.image).len());
        let image_width = widths.max().unwrap_or(0).min(48);
        Self {
            profile,
            measure,
            whole,
            image_width,
        }
    }

    pub fn percent(&self, cost: Cost) -> f64 {
        percent(self.measure.of(cost), self.measure.of(self.whole))
    }

    pub fn count(
        &self,
        row: Row<'p>,
        key: &'static str,
        heading: &'static str,
        count: Option<u64>,
    ) -> Row<'p> {
        let width = self.whole.count.to_string().len().max(7);
        row.shown(key, heading, width, count.map_or(Value::Null, Value::Count))
    }

    /// Starts a row with a cost, in the mode's own terms.
    pub fn cost(&self, cost: Cost) -> Row<'p> {
        let count = |key| self.count(Row::default(), key, key, Some(cost.count));
        let width = milliseconds(Measure::OffCpu.of(self.whole)).len();
        let (row, key) = match self.profile.capture.mode() {
            Mode::Sched => {
                let row = count("count")
                    .shown(
                        "asleep_ns",
                        "asleep ms",
                        width,
                        Value::Nanoseconds(cost.asleep_ns),
                    )
                    .shown(
                        "waiting_ns",
                        "waiting ms",
                        width,
                        Value::Nanoseconds(cost.waiting_ns),
                    );
                (row, "percent")
            }
            mode if mode.counts_calls() => (count("calls"), "calls_percent"),
            _ => (count("total"), "total_percent"),
        };
        row.shown(key, "%", 7, Value::Percent(self.percent(cost)))
    }

    pub fn image(&self, row: Row<'p>, key: &'static str, frame: Frame) -> Row<'p> {
        let label = self.profile.image_label(self.profile.frame_image(frame));
        row.shown(key, "image", self.image_width, Value::Text(label.into()))
    }

    /// Ends a row with a frame's image and symbol.
    pub fn frame(&self, row: Row<'p>, frame: Frame, depth: usize) -> Row<'p> {
        let name = Value::Nested(depth, self.profile.frame_name(frame));
        self.image(row, "image", frame)
            .shown("symbol", "symbol", 0, name)
    }
}

fn milliseconds(nanoseconds: u64) -> String {
    format!("{:.3}", nanoseconds as f64 / 1e6)
}

/// Writes `rows`. All have the cells of `model`, which gives the headings.
pub(super) fn write<'p>(
    out: &mut impl Write,
    format: Format,
    profile: &Profile,
    model: Row<'p>,
    rows: impl Iterator<Item = Row<'p>>,
) -> io::Result<()> {
    match format {
        Format::Table => {
            write_line(out, &model, true)?;
            rows.into_iter()
                .try_for_each(|row| write_line(out, &row, false))
        }
        Format::Json => {
            let facts = Facts::of_capture(profile.capture);
            write_json(
                out,
                &Document {
                    facts,
                    rows: Stream(RefCell::new(rows)),
                },
            )
        }
        Format::Csv => {
            let mut csv = csv::Writer::from_writer(out);
            let records = rows.map(|row| row.0.iter().map(|c| c.value.field()).collect());
            let headings: Vec<String> = model.0.iter().map(|cell| cell.key.into()).collect();
            for record in std::iter::once(headings).chain(records) {
                csv.write_record(record)
                    .map_err(|error| match error.into_kind() {
                        csv::ErrorKind::Io(error) => error,
                        other => io::Error::other(format!("{other:?}")),
                    })?;
            }
            csv.flush()
        }
    }
}

fn write_line(out: &mut impl Write, row: &Row, as_headings: bool) -> io::Result<()> {
    let mut line = String::new();
    let mut below = None;
    for cell in &row.0 {
        if let Value::Stack(profile, frames) = &cell.value {
            below = Some((profile, frames));
        }
        let Some((heading, width)) = cell.column else {
            continue;
        };
        let text = if as_headings {
            heading.into()
        } else {
            cell.value.shown()
        };
        line += &match cell.value {
            Value::Text(_) | Value::Nested(..) => format!("{text:width$}  "),
            _ => format!("{text:>width$}  "),
        };
    }
    writeln!(out, "{}", line.trim_end())?;
    if let Some((profile, frames)) = below {
        for &frame in frames {
            out.write_all(b"            ")?;
            out.write_all(printable(&profile.frame_label(frame)).as_bytes())?;
            out.write_all(b"\n")?;
        }
    }
    Ok(())
}

impl Value<'_> {
    /// As a table has it.
    fn shown(&self) -> String {
        match self {
            Self::Null | Self::Stack(..) => String::new(),
            Self::Count(count) => count.to_string(),
            Self::Nanoseconds(time) => milliseconds(*time),
            Self::Percent(share) => format!("{share:.2}%"),
            Self::Text(text) => printable(text).into(),
            Self::Nested(depth, text) => "  ".repeat(*depth) + &printable(text),
        }
    }

    /// As CSV has it.
    fn field(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::Count(number) | Self::Nanoseconds(number) => number.to_string(),
            Self::Percent(share) => format!("{share:.2}"),
            Self::Text(text) => csv_text(text).into(),
            Self::Nested(_, text) => csv_text(text).into(),
            Self::Stack(profile, frames) => {
                let labels: Vec<_> = frames
                    .iter()
                    .map(|&frame| profile.frame_label(frame))
                    .collect();
                csv_text(&labels.join(" < ")).into()
            }
        }
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Count(number) | Self::Nanoseconds(number) => serializer.serialize_u64(*number),
            Self::Percent(share) => serializer.serialize_f64(super::formats::rounded(*share)),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Nested(_, text) => serializer.serialize_str(text),
            Self::Stack(profile, frames) => {
                serializer.collect_seq(frames.iter().map(|&frame| profile.frame_label(frame)))
            }
        }
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.0.len()))?;
        for cell in &self.0 {
            map.serialize_entry(cell.key, &cell.value)?;
        }
        map.end()
    }
}

#[derive(serde::Serialize)]
struct Document<'a, Rows> {
    #[serde(flatten)]
    facts: Facts<'a>,
    rows: Rows,
}

/// An iterator that is used up by being serialised.
struct Stream<I>(RefCell<I>);

impl<I: Iterator<Item: Serialize>> Serialize for Stream<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&mut *self.0.borrow_mut())
    }
}
