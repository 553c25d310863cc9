// SPDX-License-Identifier: MIT OR Apache-2.0
//! Adds up samples by image, symbol, CPU, process or context.

use crate::capture::{Context, ImageId, Location, Mode, Row};
use crate::debug::SourceFrame;
use crate::profile::{Function, FunctionId, Profile};
use crate::text;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a histogram has no CPUs, processes or contexts; use a capture from `kprof save`")]
    Histogram,
    #[error("calls are counted by function alone; add up by image or symbol, or use --arcs")]
    Calls,
    #[error("calls are counted by function, not by line; add up by symbol, or use --arcs")]
    CallLines,
    #[error("this capture has no such column to sort by; record with {0}")]
    Sort(&'static str),
}

/// What the lines of a report can differ by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Key {
    Image,
    Symbol,
    Cpu,
    Process,
    Context,
    Line,
}

/// The column that orders a report, and that its threshold is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sort {
    /// The samples in a function itself
    #[value(alias = "self")]
    Samples,
    /// Those, and the samples in all that it calls
    Total,
    /// The calls to it
    Calls,
}

/// Which lines a report has.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Empty for image and symbol.
    pub by: Vec<Key>,
    /// List each line's addresses.
    pub details: bool,
    /// Patterns of the images to keep; empty for all.
    pub images: Vec<String>,
    /// Patterns of the symbols to keep; empty for all.
    pub symbols: Vec<String>,
    /// The least share of all samples that a line must have, in percent.
    pub threshold: f64,
    /// `None` for the first column.
    pub sort: Option<Sort>,
}

impl Options {
    /// The report's columns. A symbol comes with its image, a line or an address with its symbol.
    fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        let symbol = (self.by.is_empty() || self.details).then_some(&Key::Symbol);
        let needs_symbol = |key: &Key| *key == Key::Line && !self.by.contains(&Key::Symbol);
        let by = (self.by.iter()).flat_map(|key| {
            needs_symbol(key)
                .then_some(&Key::Symbol)
                .into_iter()
                .chain([key])
        });
        for &key in by.chain(symbol) {
            if key == Key::Symbol && !self.by.contains(&Key::Image) && !keys.contains(&Key::Image) {
                keys.push(Key::Image);
            }
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        keys
    }

    /// Whether the image and symbol filters let a function through.
    pub fn keeps(&self, profile: &Profile, function: &Function) -> bool {
        // Modules answer to dashes and underscores alike, and to their files' names.
        let plain = |name: &str| {
            let suffixes = [".ko", ".ko.xz", ".ko.zst", ".ko.gz"];
            let stem = suffixes.iter().find_map(|suffix| name.strip_suffix(suffix));
            stem.unwrap_or(name).replace('-', "_")
        };
        let image = &profile.capture.image(function.image).name;
        let image_fits = |pattern: &String| {
            [image, profile.image_label(function.image)]
                .iter()
                .any(|name| text::matches(&plain(pattern), &plain(name)))
        };
        let name = function.name.as_str();
        let without_offset = name.rsplit_once("@0x").map_or(name, |(name, _)| name);
        let mangled = function.symbol().map_or(name, |symbol| &symbol.name);
        let symbol_fits = |pattern: &String| {
            ([name, without_offset, mangled].iter()).any(|name| text::matches(pattern, name))
        };
        (self.images.is_empty() || self.images.iter().any(image_fits))
            && (self.symbols.is_empty() || self.symbols.iter().any(symbol_fits))
    }
}

/// The values of a line's keys. Those that the report is not by are `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group {
    pub image: Option<ImageId>,
    pub function: Option<FunctionId>,
    pub cpu: Option<u16>,
    pub task: Option<u32>,
    pub context: Option<Context>,
    /// The first location of the source line; also `None` where there is no line.
    pub line: Option<Location>,
}

/// One line of a report.
#[derive(Clone, Debug)]
pub struct Line {
    pub group: Group,
    pub samples: u64,
    pub interrupts: u64,
    /// The samples whose stack holds the line's code, however often.
    pub total: u64,
    pub calls: u64,
    /// Samples at each place, if details were asked for.
    pub addresses: BTreeMap<Location, u64>,
}

impl Line {
    fn new(group: Group) -> Self {
        Self {
            group,
            samples: 0,
            interrupts: 0,
            total: 0,
            calls: 0,
            addresses: BTreeMap::new(),
        }
    }

    pub fn count(&self, column: Sort) -> u64 {
        match column {
            Sort::Samples => self.samples,
            Sort::Total => self.total,
            Sort::Calls => self.calls,
        }
    }
}

/// A table of samples, by falling count.
pub struct Report<'p> {
    pub profile: &'p Profile<'p>,
    pub keys: Vec<Key>,
    /// The counts that the capture has, each with what its percentages are shares of.
    pub counts: Vec<(Sort, u64)>,
    pub details: bool,
    pub lines: Vec<Line>,
    /// All of the capture's samples, which percentages are shares of.
    pub total: u64,
}

impl<'p> Report<'p> {
    pub fn new(profile: &'p Profile<'p>, options: &Options) -> Result<Self, Error> {
        let capture = profile.capture;
        let keys = options.keys();
        let [image, symbol, cpu, process, context] = [
            Key::Image,
            Key::Symbol,
            Key::Cpu,
            Key::Process,
            Key::Context,
        ]
        .map(|key| keys.contains(&key));
        if capture.run.is_none() && (cpu || process || context) {
            return Err(Error::Histogram);
        }
        let functions = profile.functions().iter();
        let kept: Vec<_> = functions.map(|f| options.keeps(profile, f)).collect();
        let tasks = profile.distinct_tasks();
        let by_line = keys.contains(&Key::Line);
        let first_locations = by_line.then(|| first_locations(profile));
        let group = |row: &Row, function, location| Group {
            line: (first_locations.as_ref()).and_then(|firsts| firsts.get(&location).copied()),
            image: image.then(|| profile.function(function).image),
            function: symbol.then_some(function),
            cpu: cpu.then_some(row.cpu),
            task: process.then_some(tasks[row.task as usize]),
            context: context.then_some(row.context),
        };

        let (mode, total) = (capture.mode(), capture.samples());
        let has_totals = mode == Mode::Backtrace && (image || symbol);
        let has_calls = mode.counts_calls() && !(cpu || process || context || by_line);
        if by_line && mode.counts_calls() && !mode.takes_samples() {
            return Err(Error::CallLines);
        }
        if mode.counts_calls() && !mode.takes_samples() && (!has_calls || options.details) {
            return Err(Error::Calls);
        }
        let mut counts = Vec::new();
        counts.extend((mode.takes_samples() || !has_calls).then_some((Sort::Samples, total)));
        counts.extend(has_totals.then_some((Sort::Total, total)));
        counts.extend(
            has_calls.then(|| (Sort::Calls, capture.arcs.iter().map(|arc| arc.calls).sum())),
        );
        let sorted_by = counts
            .iter()
            .find(|(column, _)| options.sort.is_none_or(|sort| sort == *column));
        let &(sort, whole) = sorted_by.ok_or(Error::Sort(match options.sort {
            Some(Sort::Total) => "--mode backtrace (-g)",
            _ => "--mode annotated",
        }))?;

        // With each line, the last row that added to its total.
        let mut lines = FxHashMap::default();
        let new_line = |&group: &Group| (Line::new(group), usize::MAX);
        let is_kept = |function: &FunctionId| kept[function.0 as usize];
        // Where a line is a function, a frame needs no search for its line.
        let by_function = symbol && !(cpu || process || context || by_line);
        let mut totals = vec![(0, usize::MAX); kept.len()];
        for (index, row) in capture
            .rows
            .iter()
            .enumerate()
            .filter(|(_, row)| row.weight > 0)
        {
            let leaf = profile.leaf(row);
            if is_kept(&leaf) {
                let (line, _) = lines
                    .entry(group(row, leaf, row.location))
                    .or_insert_with_key(new_line);
                line.samples += row.weight;
                line.interrupts += row.interrupts;
                if options.details && row.location != Location::user(0) {
                    *line.addresses.entry(row.location).or_default() += row.weight;
                }
            }
            if !has_totals {
                continue;
            }
            let callers = (profile.callers(row.stack)).zip(capture.callers(row.stack));
            let frames = callers.chain([(leaf, &row.location)]);
            for (function, &location) in frames.filter(|(function, _)| is_kept(function)) {
                let (total, last_row) = if by_function {
                    let (total, last_row) = &mut totals[function.0 as usize];
                    (total, last_row)
                } else {
                    let (line, last_row) = lines
                        .entry(group(row, function, location))
                        .or_insert_with_key(new_line);
                    (&mut line.total, last_row)
                };
                if std::mem::replace(last_row, index) != index {
                    *total += row.weight;
                }
            }
        }
        for (function, (total, _)) in (0..).map(FunctionId).zip(totals) {
            if total > 0 {
                let group = group(&Row::default(), function, Location::NONE);
                lines.entry(group).or_insert_with_key(new_line).0.total = total;
            }
        }
        for arc in capture.arcs.iter().filter(|arc| has_calls && arc.calls > 0) {
            let callee = profile.function_at(arc.callee);
            if is_kept(&callee) {
                let (line, _) = lines
                    .entry(group(&Row::default(), callee, arc.callee))
                    .or_insert_with_key(new_line);
                line.calls += arc.calls;
            }
        }
        let mut lines: Vec<_> = (lines.into_values().map(|(line, _)| line))
            .filter(|line| percent(line.count(sort), whole) >= options.threshold)
            .collect();
        lines.sort_unstable_by_key(|line| {
            (
                Reverse((line.count(sort), line.total, line.calls)),
                line.group,
            )
        });
        Ok(Self {
            profile,
            keys,
            counts,
            details: options.details,
            lines,
            total,
        })
    }

    /// The source line that a line of the report is of.
    pub fn source(&self, line: &Line) -> Option<&SourceFrame> {
        SourceFrame::innermost(self.profile.lines.at(line.group.line?))
    }

    /// The samples that the filters and the threshold left out.
    pub fn hidden(&self) -> u64 {
        self.total - self.lines.iter().map(|line| line.samples).sum::<u64>()
    }
}

/// For each location that has a source line, the first that has the same.
fn first_locations(profile: &Profile) -> FxHashMap<Location, Location> {
    let mut firsts = FxHashMap::default();
    let first = |location| {
        let frame = SourceFrame::innermost(profile.lines.at(location))?;
        let first = firsts.entry((&frame.file, frame.line)).or_insert(location);
        Some((location, *first))
    };
    let locations = profile.capture.distinct_locations();
    locations.into_iter().filter_map(first).collect()
}

pub(crate) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
