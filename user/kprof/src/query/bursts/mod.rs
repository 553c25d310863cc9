// SPDX-License-Identifier: MIT OR Apache-2.0
//! The functions whose samples bunch up in time.

mod series;
mod usual;

use super::error::{Error, Missing};
use super::frame::Frame;
use super::grid::{Cell, Column, Grid};
use super::key::{Key, Labels};
use super::layout::{Entry, Layout, counts};
use super::question::Query;
use super::selection::{Part, Selection};
use crate::model::{Axis, Capture, EventKind, Metric, Row, Table};
use crate::util::percent;
use rustc_hash::FxHashMap;
use series::{Count, Series};
use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

/// About the chance that a steady run shows any.
const FALSE_ALARM: f64 = 0.01;
/// A burst adds at least this much CPU time, or half a slice if that is less. Every command's start
/// and end are smaller ones.
const LEAST_EXCESS_NS: u64 = 5_000_000;
/// A run that was stopped for less than this fraction of its time can be taken to have run throughout.
const STOPPED_DIVISOR: u64 = 20;

#[derive(Clone, Debug)]
pub struct Burst {
    pub frame: Frame,
    pub slices: Range<u64>,
    pub time_ns: Range<u64>,
    pub samples: u64,
    /// What the function has in as much time of the rest of the run.
    pub expected: f64,
}

fn sampled<'s, 'p>(selection: &'s Selection<'p>) -> Result<&'s Part<'p>, Missing> {
    let fix = "record with -T, and in a mode that times with -g too; or see --slowest";
    selection.find(
        |table| table.measures(Metric::Samples),
        Missing::new("--bursts", "samples", fix),
    )
}

/// The bursts of the chosen functions, worst first.
pub fn bursts(selection: &Selection) -> Result<Vec<Burst>, Missing> {
    let profile = selection.profile;
    let times = selection.times().ok_or(Missing::times("--bursts"))?;
    let part = sampled(selection)?;
    let mut open = slices_if_stopped(profile.capture, part.table);
    if let Some(open) = &mut open {
        open.retain(|&slice| times.has(slice));
    }
    let slices = open
        .as_ref()
        .map_or(times.count(), |open| open.len() as u64);
    let rank_of = |slice: u32| match &open {
        Some(open) => open.partition_point(|&s| s < slice) as u32,
        None => times.rank_of(slice.into()) as u32,
    };
    let slice_at = |rank: u64| match &open {
        Some(open) => open[rank as usize].into(),
        None => times.slice_at(rank),
    };
    let seams = Vec::from_iter(times.starts().map(|slice| rank_of(slice as u32)));
    let mut functions = vec![Vec::new(); profile.frames().len()];
    for at in part.indexes().map(|index| index as usize) {
        let (row, samples) = (
            part.table.keys_at(at),
            part.table.value_at(at, Metric::Samples),
        );
        if samples > 0 {
            functions[Frame::from(profile.leaf(&row)).index()].push(Count {
                slice: rank_of(row.slice),
                samples,
                interrupts: part.table.value_at(at, Metric::Interrupts),
            });
        }
    }
    let tried = functions.iter().filter(|f| !f.is_empty()).count() as f64;
    let evidence = (tried * slices as f64 / FALSE_ALARM).ln();
    let least = least_excess(profile.capture, &times.axis);

    let mut all = Vec::new();
    for (frame, mut counts) in profile.frames().zip(functions) {
        let samples = counts.iter().map(|count| count.samples).sum::<u64>();
        if samples as f64 <= least || !selection.is_chosen(frame) {
            continue;
        }
        counts.sort_unstable_by_key(|count| count.slice);
        counts.dedup_by(|next, kept| {
            let is_same = next.slice == kept.slice;
            if is_same {
                kept.samples += next.samples;
                kept.interrupts += next.interrupts;
            }
            is_same
        });
        let series = Series {
            counts: &counts,
            slices,
            seams: &seams,
        };
        let episodes = series.bursts(evidence).into_iter();
        let large = episodes.filter(|episode| episode.samples as f64 - episode.expected >= least);
        all.extend(large.map(|episode| (frame, episode)));
    }
    all.sort_by_key(|(_, episode)| episode.slices.start);
    all.sort_by(|a, b| b.1.evidence.total_cmp(&a.1.evidence));
    let burst = |(frame, episode): (Frame, series::Episode)| {
        let slices = slice_at(episode.slices.start)..slice_at(episode.slices.end - 1) + 1;
        Burst {
            frame,
            time_ns: times.axis.time_of(&slices),
            slices,
            samples: episode.samples,
            expected: episode.expected,
        }
    };
    Ok(all.into_iter().map(burst).collect())
}

/// If the run was stopped for a while and then resumed, the slices that have any sample. The others
/// say nothing of a function's rate.
fn slices_if_stopped(capture: &Capture, table: &Table) -> Option<Vec<u32>> {
    let (run, axis) = (capture.run.as_ref()?, capture.axis()?);
    let stopped_ns = axis.end_ns.saturating_sub(run.duration_ns);
    (stopped_ns > (axis.end_ns - axis.first_ns) / STOPPED_DIVISOR)
        .then(|| Vec::from_iter(BTreeSet::from_iter(table.rows().map(|row| row.slice))))
}

/// [`LEAST_EXCESS_NS`] in samples. Any other event than cycles goes by its mean rate.
fn least_excess(capture: &Capture, axis: &Axis) -> f64 {
    let Some((run, event)) = capture
        .run
        .as_ref()
        .and_then(|run| Some((run, run.event()?)))
    else {
        return 0.0;
    };
    let samples_a_ns = match capture.machine.tsc_khz {
        khz @ 1.. if event.kind == EventKind::Cycles => f64::from(khz) / 1e6 / event.period as f64,
        _ => capture.samples() as f64 / (run.covered_ns() as f64 * f64::from(run.profiled_cpus())),
    };
    let least = samples_a_ns * LEAST_EXCESS_NS.min(axis.slice_ns / 2) as f64;
    if least.is_finite() { least } else { 0.0 }
}

/// For each burst, the value of each of `keys` that has the most of its samples.
fn leading_labels(
    selection: &Selection,
    all: &[Burst],
    keys: &[Key],
) -> Result<Vec<Labels>, Missing> {
    let mut by_start = Vec::from_iter(0..all.len());
    by_start.sort_unstable_by_key(|&at| (all[at].frame, all[at].slices.start));
    let burst_of = |row: &Row| {
        let place = (Frame::from(selection.profile.leaf(row)), row.slice.into());
        let after = by_start.partition_point(|&at| (all[at].frame, all[at].slices.start) <= place);
        let at = by_start[after.checked_sub(1)?];
        (all[at].frame == place.0 && all[at].slices.contains(&place.1)).then_some(at)
    };
    let (labeller, mut sums) = (selection.labeller(keys), FxHashMap::default());
    for row in sampled(selection)?.rows() {
        if let Some(at) = burst_of(&row) {
            *sums.entry((at, labeller.of(&row))).or_insert(0) += row.values[Metric::Samples];
        }
    }
    let mut leaders = vec![(0, Labels::default()); all.len()];
    for ((at, labels), samples) in sums {
        leaders[at] = leaders[at].max((samples, labels));
    }
    Ok(leaders.into_iter().map(|(_, labels)| labels).collect())
}

pub(super) fn list<'p>(selection: &Selection<'p>, query: &Query) -> Result<Grid<'p>, Error> {
    let (profile, whole) = (selection.profile, selection.profile.capture.samples());
    let mut all = bursts(selection)?;
    all.retain(|burst| percent(burst.samples, whole) >= query.threshold);
    all.truncate(query.limit());
    let mut keys = vec![Key::Cpu, Key::Process];
    for &key in query.by.iter().filter(|key| key.is_label()) {
        let what = format!("--by {}", key.name());
        key.require(profile.capture, sampled(selection)?.table, &what)?;
        keys.extend((key != Key::Time && !keys.contains(&key)).then_some(key));
    }
    let labels = leading_labels(selection, &all, &keys)?;
    let entry = |(item, (burst, labels)): (usize, (&Burst, Labels))| {
        let total = [(Metric::Samples, burst.samples)].into();
        Entry {
            item,
            ..Entry::of_frame(profile, labels, burst.frame, total)
        }
    };
    let entries = Vec::from_iter(all.iter().zip(labels).enumerate().map(entry));

    let (all, mut layout) = (Rc::<[_]>::from(all), Layout::new(profile));
    let add = |layout: &mut Layout<'p>, column, cell: fn(&Burst) -> Cell<'p>| {
        let all = all.clone();
        layout.add(column, move |e| cell(&all[e.item]));
    };
    add(&mut layout, counts("samples", 0), |b| {
        Cell::Count(b.samples)
    });
    add(&mut layout, Column::numbers("expected"), |b| {
        Cell::Number((b.expected * 10.0).round() / 10.0)
    });
    add(
        &mut layout,
        Column::durations("duration_ns", "duration"),
        |b| Cell::Duration(b.time_ns.end - b.time_ns.start),
    );
    let starts = all.clone();
    layout.add_time("start_ns", "start", move |e| starts[e.item].time_ns.start);
    keys.iter().for_each(|&key| layout.add_label(key));
    layout.fit(&entries);
    layout.add_frame();
    let share = move |e: &Entry| percent(e.total[Metric::Samples], whole);
    Ok(layout.finish(entries.into_iter(), share))
}
