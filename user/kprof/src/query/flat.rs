// SPDX-License-Identifier: MIT OR Apache-2.0
//! Adds up samples and calls by any keys.

use super::error::{Error, Missing};
use super::event_columns;
use super::events::{self, Events, Tally};
use super::frame::Frame;
use super::grid::{Cell, Column, Grid};
use super::key::{Key, Labeller, Labels};
use super::layout::{self, Entry, Layout};
use super::measure::Measure;
use super::profile::{Function, FunctionId, Profile, UNKNOWN};
use super::question::{Query, Sort};
use super::selection::{Part, Selection};
use crate::model::{Dimension, ImageId, Location, Metric, Values};
use crate::symbols::debug::SourceFrame;
use crate::util::percent;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(super) fn list<'p>(selection: &Selection<'p>, query: &Query) -> Result<Grid<'p>, Error> {
    let (profile, keys) = (selection.profile, keys(query));
    let can_answer = |part: &Part| {
        let require =
            |key: &Key| key.require(profile.capture, part.table, &format!("--by {}", key.name()));
        keys.iter().try_for_each(require)
    };
    can_answer(selection.first())?;
    let samples = selection.measuring(Measure::Samples);
    if query.details && samples.is_none() {
        return Err(Missing::samples("-d").into());
    }
    let calls = selection
        .measuring(Measure::Calls)
        .filter(|part| can_answer(part).is_ok());
    let is_of_code = keys.contains(&Key::Image);
    let has_stacks = samples.is_some_and(|part| part.table.has(Dimension::Stack));
    let has_totals = has_stacks && is_of_code && !query.without_totals;

    let offered = [
        (Sort::Samples, samples.is_some()),
        (Sort::Total, has_totals),
        (Sort::Calls, calls.is_some()),
    ];
    let sorts = Vec::from_iter(offered.iter().filter(|(_, is)| *is).map(|&(sort, _)| sort));
    let sort = match query.sort {
        None => sorts.first().copied().unwrap_or(Sort::Samples),
        Some(sort) if sorts.contains(&sort) => sort,
        Some(sort) => return Err(missing_column(selection, sort).into()),
    };

    let mut sums = Sums::new(selection, &keys);
    for part in samples.into_iter().chain(calls) {
        sums.add_own(part, query.details);
    }
    if let Some(part) = samples.filter(|_| has_totals) {
        sums.add_totals(part);
    }
    let events = Events::of(profile.capture).filter(|_| samples.is_some());
    if events.is_some() {
        sums.add_events();
    }
    let whole_of = |sort| match sort {
        Sort::Calls => profile.capture.sum(Metric::Calls),
        _ => profile.capture.samples(),
    };
    let whole = whole_of(sort);
    let share = move |entry: &Entry| percent(count(entry, sort), whole);
    let is_large = |count| percent(count, whole) >= query.threshold;
    let lines = sums.into_lines(sort, is_large, query.limit());

    let mut layout = Layout::new(profile);
    add_counts(&mut layout, &sorts, whole_of);
    if let Some(events) = events {
        event_columns::add(&mut layout, events);
    }
    keys.iter().for_each(|&key| add_key(&mut layout, key));
    layout.fit(lines.iter().map(entry));
    let shown: u64 = lines.iter().map(|(_, sum)| sum.own[Metric::Samples]).sum();
    Ok(Grid {
        details_of: query.details.then(|| profile.capture.samples()),
        hidden: Some(profile.capture.samples() - shown),
        sorts,
        uses_stacks: has_totals,
        ..layout.finish(lines.into_iter().map(|line| entry(&line)), share)
    })
}

/// The columns of names. A symbol comes with its image, a line or an address with its symbol.
fn keys(query: &Query) -> Vec<Key> {
    let mut keys = Vec::new();
    let symbol = (query.by.is_empty() || query.details).then_some(Key::Symbol);
    for key in query.by.iter().copied().chain(symbol) {
        let implied: &[Key] = match key {
            Key::Line if !query.by.contains(&Key::Symbol) => &[Key::Image, Key::Symbol],
            Key::Symbol => &[Key::Image],
            _ => &[],
        };
        let implied = implied.iter().filter(|key| !query.by.contains(key));
        for &key in implied.chain([&key]) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
    }
    keys
}

fn missing_column(selection: &Selection, sort: Sort) -> Missing {
    let capture = selection.profile.capture;
    let (what, needs, fix) = match sort {
        Sort::Samples => return Missing::samples("--sort samples"),
        Sort::Total if selection.with_stacks("").is_err() => (
            "--sort total",
            "stacks",
            "record with --mode backtrace (-g)",
        ),
        Sort::Total => (
            "--sort total",
            "a column of totals",
            "add image or symbol to --by",
        ),
        Sort::Calls if capture.table(Metric::Calls).is_none() => (
            "--sort calls",
            "counted calls",
            "record with --mode annotated",
        ),
        Sort::Calls => (
            "--sort calls",
            "calls by those keys",
            "add up and filter by image or symbol alone",
        ),
    };
    Missing::new(what, needs, fix)
}

fn count(entry: &Entry, sort: Sort) -> u64 {
    match sort {
        Sort::Samples => entry.own(Metric::Samples),
        Sort::Total => entry.total[Metric::Samples],
        Sort::Calls => entry.own(Metric::Calls),
    }
}

/// The values of a line's keys. Those that the list is not by are the same in all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Group {
    image: Option<ImageId>,
    function: Option<FunctionId>,
    labels: Labels,
    /// The source line, if there is one.
    line: Option<SourcePlace>,
}

/// A location, and which of its inlined frames has the line.
type SourcePlace = (Location, u16);

#[derive(Default)]
struct Sum {
    own: Values,
    events: Option<Box<Tally>>,
    total: Total,
    addresses: BTreeMap<Location, u64>,
}

/// Samples, with each row counted once however often its stack holds the code.
#[derive(Clone, Copy, Default)]
struct Total {
    samples: u64,
    last_row: Option<u32>,
}

impl Total {
    #[inline]
    fn add(&mut self, index: u32, samples: u64) {
        if self.last_row.replace(index) != Some(index) {
            self.samples += samples;
        }
    }
}

struct Sums<'s, 'p> {
    selection: &'s Selection<'p>,
    labeller: Labeller,
    by_image: bool,
    by_symbol: bool,
    lines: Option<SourceLines>,
    /// Into `sums`.
    indexes: FxHashMap<Group, u32>,
    sums: Vec<(Group, Sum)>,
}

impl<'s, 'p> Sums<'s, 'p> {
    fn new(selection: &'s Selection<'p>, keys: &[Key]) -> Self {
        Self {
            selection,
            labeller: selection.labeller(keys),
            by_image: keys.contains(&Key::Image),
            by_symbol: keys.contains(&Key::Symbol),
            lines: keys
                .contains(&Key::Line)
                .then(|| SourceLines::new(selection.profile)),
            indexes: FxHashMap::default(),
            sums: Vec::new(),
        }
    }

    fn sum(&mut self, labels: Labels, function: FunctionId, line: Option<SourcePlace>) -> &mut Sum {
        let index = self.index(labels, function, line);
        &mut self.sums[index].1
    }

    fn index(&mut self, labels: Labels, function: FunctionId, line: Option<SourcePlace>) -> usize {
        let group = Group {
            image: self
                .by_image
                .then(|| self.selection.profile.function(function).image),
            function: self.by_symbol.then_some(function),
            labels,
            line,
        };
        let index = *self.indexes.entry(group).or_insert_with(|| {
            self.sums.push((group, Sum::default()));
            self.sums.len() as u32 - 1
        });
        index as usize
    }

    fn line(&self, at: Location, is_call: bool) -> Option<SourcePlace> {
        Some(self.lines.as_ref()?.0.get(&at)?[usize::from(is_call)])
    }

    fn add_own(&mut self, part: &Part, details: bool) {
        let (selection, count) = (self.selection, part.table.count());
        // A file's rows are in the order of their locations, so most fall in the same line as the last.
        let mut last = None;
        let metrics = Vec::from_iter(part.table.metrics());
        for at in part.indexes().map(|index| index as usize) {
            let (row, counted) = (part.table.keys_at(at), part.table.value_at(at, count));
            let function = selection.profile.leaf(&row);
            if counted == 0 || !selection.is_chosen(function.into()) {
                continue;
            }
            let place = (
                self.labeller.of(&row),
                function,
                self.line(row.location, false),
            );
            let index = match last {
                Some((known, index)) if known == place => index,
                _ => self.index(place.0, place.1, place.2),
            };
            last = Some((place, index));
            let sum = &mut self.sums[index].1;
            for &metric in &metrics {
                sum.own.add(metric, part.table.value_at(at, metric));
            }
            if details && count == Metric::Samples && row.location != Location::user(0) {
                *sum.addresses.entry(row.location).or_default() += counted;
            }
        }
    }

    fn add_events(&mut self) {
        let selection = self.selection;
        for row in events::rows(selection).filter(|row| row.values[Metric::Interrupts] > 0) {
            let function = selection.profile.leaf(&row);
            if selection.is_chosen(function.into()) {
                let sum = self.sum(
                    self.labeller.of(&row),
                    function,
                    self.line(row.location, false),
                );
                sum.events.get_or_insert_default().add(&row);
            }
        }
    }

    fn add_totals(&mut self, part: &Part) {
        let (selection, profile) = (self.selection, self.selection.profile);
        if !self.by_symbol || !self.labeller.is_empty() || self.lines.is_some() {
            let rows = (0..).zip(part.rows());
            for (index, row) in rows.filter(|(_, row)| row.values[Metric::Samples] > 0) {
                let labels = self.labeller.of(&row);
                for (depth, (function, at)) in profile.functions_of(&row).enumerate() {
                    if selection.is_chosen(function.into()) {
                        self.sum(labels, function, self.line(at, depth > 0))
                            .total
                            .add(index, row.values[Metric::Samples]);
                    }
                }
            }
            return;
        }
        // Where a line is a function, a frame needs no search for its line.
        let mut totals = vec![Total::default(); profile.functions().len()];
        // In a file, rows that differ only in their task, CPU, context or slice are neighbours.
        let mut add = |index, (leaf, stack), samples| {
            for FunctionId(function) in std::iter::once(leaf).chain(profile.callers(stack)) {
                totals[function as usize].add(index, samples);
            }
        };
        let mut run = None;
        for index in part.indexes() {
            let row = part.table.keys_at(index as usize);
            let place = (profile.leaf(&row), row.stack);
            let samples = part.table.value_at(index as usize, Metric::Samples);
            match &mut run {
                Some((_, known, sum)) if *known == place => *sum += samples,
                _ => {
                    if let Some((index, place, sum)) = run.replace((index, place, samples)) {
                        add(index, place, sum);
                    }
                }
            }
        }
        if let Some((index, place, sum)) = run {
            add(index, place, sum);
        }
        for (function, total) in (0..).map(FunctionId).zip(totals) {
            if total.samples > 0 && selection.is_chosen(function.into()) {
                self.sum(Labels::default(), function, None).total = total;
            }
        }
    }

    /// The first `limit` of those that are large in the column `sort`, largest first.
    fn into_lines(
        self,
        sort: Sort,
        is_large: impl Fn(u64) -> bool,
        limit: usize,
    ) -> Vec<(Group, Sum)> {
        let first = |sum: &Sum| match sort {
            Sort::Samples => sum.own[Metric::Samples],
            Sort::Total => sum.total.samples,
            Sort::Calls => sum.own[Metric::Calls],
        };
        let mut sums = self.sums;
        sums.retain(|(_, sum)| is_large(first(sum)));
        sums.sort_unstable_by_key(|(group, sum)| {
            (
                Reverse((first(sum), sum.total.samples, sum.own[Metric::Calls])),
                *group,
            )
        });
        sums.truncate(limit);
        sums
    }
}

fn entry((group, sum): &(Group, Sum)) -> Entry {
    Entry {
        labels: group.labels,
        image: group.image,
        frame: group.function.map(Frame::from),
        own: Some(sum.own),
        events: sum.events.as_deref().copied().unwrap_or_default(),
        total: [(Metric::Samples, sum.total.samples)].into(),
        line: group.line,
        addresses: sum.addresses.clone(),
        ..Entry::default()
    }
}

/// For each location that has a source line, the first place that has the same: as a sample's, and
/// as a call's. A callee's time stands on the calling function's own line, and not in a header
/// whose wrapper made the call.
struct SourceLines(FxHashMap<Location, [SourcePlace; 2]>);

impl SourceLines {
    fn new(profile: &Profile) -> Self {
        let mut firsts = FxHashMap::default();
        let places = |location| {
            let frames = profile.lines.at(location);
            let [sampled, call] =
                [SourceFrame::innermost(frames)?, SourceFrame::own(frames)?].map(|frame| {
                    let depth = frames.iter().take_while(|other| *other != frame).count();
                    *firsts
                        .entry((&frame.file, frame.line))
                        .or_insert((location, depth as u16))
                });
            Some((location, [sampled, call]))
        };
        Self(
            profile
                .capture
                .distinct_locations()
                .into_iter()
                .filter_map(places)
                .collect(),
        )
    }
}

fn add_counts(layout: &mut Layout, sorts: &[Sort], whole_of: impl Fn(Sort) -> u64) {
    for sort in [Sort::Samples, Sort::Total, Sort::Calls] {
        let [key, share_key] = match sort {
            Sort::Samples => ["samples", "percent"],
            Sort::Total => ["total", "total_percent"],
            Sort::Calls => ["calls", "calls_percent"],
        };
        let columns = match sort {
            _ if sorts.contains(&sort) => [layout::counts(key, 0), Column::percents(share_key)],
            // Every row of JSON has these keys.
            Sort::Samples => [key, share_key].map(Column::json),
            _ => continue,
        };
        // A function that was sampled has run. If it has no calls, they were not counted.
        let measured =
            move |e: &Entry| Some(count(e, sort)).filter(|&n| n > 0 || sort != Sort::Calls);
        let ([counts, shares], whole) = (columns, whole_of(sort));
        layout.add(counts, move |e| {
            measured(e).map_or(Cell::NotMeasured, Cell::Count)
        });
        layout.add(shares, move |e| {
            measured(e).map_or(Cell::NotMeasured, |count| {
                Cell::Percent(percent(count, whole))
            })
        });
    }
    let is_histogram = layout.profile.capture.run.is_none();
    layout.add(Column::json("interrupts"), move |e| {
        if is_histogram {
            Cell::NotMeasured
        } else {
            Cell::Count(e.own(Metric::Interrupts))
        }
    });
}

fn add_key<'p>(layout: &mut Layout<'p>, key: Key) {
    let profile = layout.profile;
    let shown = Column::names(key.name()).only(Column::AS_TEXT);
    let or_absent = |text: Option<&'p str>| text.map_or(Cell::Absent, Cell::text);
    match key {
        Key::Image => {
            let id = |e: &Entry| e.image.unwrap_or(ImageId::UNKNOWN);
            let image = move |e: &Entry| profile.capture.image(id(e));
            layout.add(shown.at_least(UNKNOWN.len()), move |e| {
                Cell::text(profile.image_label(id(e)))
            });
            layout.add(Column::json("image"), move |e| Cell::text(&image(e).name));
            layout.add(Column::json("build_id"), move |e| {
                or_absent(
                    image(e)
                        .build_id
                        .as_deref()
                        .filter(|_| profile.capture.run.is_some()),
                )
            });
        }
        Key::Symbol => {
            let function = move |e: &Entry| Some(profile.function(e.frame?.function()?));
            let name = move |e: &Entry| function(e).map_or(UNKNOWN, |f| &f.name);
            let reason = move |e: &Entry| Some(function(e).and_then(Function::unknown)?.reason());
            layout.add(shown, move |e| match reason(e) {
                Some(reason) => Cell::text(format!("{} ({reason})", name(e))),
                None => Cell::text(name(e)),
            });
            layout.add(Column::json("symbol"), move |e| Cell::text(name(e)));
            layout.add(Column::json("reason"), move |e| or_absent(reason(e)));
        }
        Key::Line => {
            let source = move |e: &Entry| {
                let (location, depth) = e.line?;
                profile.lines.at(location).get(usize::from(depth))
            };
            layout.add(shown, move |e| {
                Cell::text(source(e).map_or(UNKNOWN.into(), |at| at.place(3)))
            });
            layout.add(Column::json("file"), move |e| {
                source(e).map_or(Cell::Blank, |at| Cell::text(&at.file))
            });
            layout.add(Column::json("line"), move |e| {
                source(e).map_or(Cell::Blank, |at| Cell::Count(at.line.into()))
            });
        }
        label => layout.add_label(label),
    }
}
