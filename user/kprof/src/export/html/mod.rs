// SPDX-License-Identifier: MIT OR Apache-2.0
//! One page that works offline. It carries the call tree as JSON, and its script draws the views.

use super::{Error, describe, one_line};
use crate::capture::{Context, ImageId, Mode};
use crate::profile::{Frame, Measure, Profile, has_stacks};
use crate::report::{capture_warnings, summary};
use crate::text::printable;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::Write;

/// What `page.js` reads. Long tables are columns, which parse quickly.
#[derive(Default, Serialize)]
struct Data {
    title: String,
    facts: Vec<(&'static str, String)>,
    warnings: Vec<String>,
    /// Of the weights; none if the mode only counts calls.
    unit: Option<&'static str>,
    stacks: bool,
    images: Vec<String>,
    /// A name and an index into the images, for each frame.
    frames: Vec<(String, u32)>,
    /// The call tree, each node before those below it.
    node_frames: Vec<u32>,
    node_depths: Vec<usize>,
    sample_nodes: Vec<usize>,
    sample_weights: Vec<u64>,
    facets: Vec<Facet>,
    /// Caller, callee and calls, if the mode counts them. `call-count` has no callers.
    calls: Option<Vec<(Option<usize>, usize, u64)>>,
}

/// A way to break the samples down.
#[derive(Serialize)]
struct Facet {
    name: &'static str,
    labels: Vec<String>,
    /// An index into the labels, for each sample.
    values: Vec<usize>,
}

/// A stack and a leaf, and the CPU, context and task of the samples there.
type Place = ((u32, Frame), (u16, Context, u32));

pub fn write(profile: &Profile, measure: Measure, mut out: impl Write) -> Result<(), Error> {
    let data = serde_json::to_string(&data(profile, measure)).map_err(std::io::Error::from)?;
    write!(
        out,
        include_str!("page.html"),
        style = include_str!("page.css"),
        // Nothing else can end a script element.
        data = data.replace('<', "\\u003c"),
        script = include_str!("page.js"),
    )?;
    Ok(())
}

fn data(profile: &Profile, measure: Measure) -> Data {
    let capture = profile.capture;
    let mode = capture.mode();
    let mut data = Data {
        title: match capture.machine.hostname.as_str() {
            "" => "Kernel profile".into(),
            host => format!("Kernel profile of {}", printable(host)),
        },
        facts: facts(profile),
        warnings: (capture_warnings(capture).iter().map(|w| one_line(w))).collect(),
        unit: match (mode, measure) {
            (Mode::Sched, Measure::Count) => Some("switches"),
            (Mode::Sched, Measure::Asleep) => Some("ms asleep"),
            (Mode::Sched, Measure::Waiting) => Some("ms waiting"),
            (Mode::Sched, Measure::OffCpu) => Some("ms off the CPU"),
            _ => mode.takes_samples().then_some("samples"),
        },
        stacks: has_stacks(mode),
        images: (0..capture.images.len() as u32)
            .map(|id| one_line(profile.image_label(ImageId(id))))
            .collect(),
        frames: (profile.frames())
            .map(|f| (one_line(profile.frame_name(f)), profile.frame_image(f).0))
            .collect(),
        calls: mode.counts_calls().then(|| {
            let edges = profile.call_edges().into_iter();
            let caller = |frame: Frame| (mode != Mode::CallCount).then_some(frame.index());
            (edges.map(|(edge, calls)| (caller(edge.caller), edge.callee.index(), calls))).collect()
        }),
        ..Data::default()
    };

    let tasks = profile.distinct_tasks();
    let rows = capture.rows.iter().map(|row| {
        let facets = (row.cpu, row.context, tasks[row.task as usize]);
        (((row.stack, profile.leaf(row).into()), facets), row.weight)
    });
    let sleeps = capture.sleeps.iter().map(|sleep| {
        let chain = (sleep.stack, profile.function_at(sleep.location).into());
        let facets = (0, Context::TASK, tasks[sleep.task as usize]);
        ((chain, facets), measure.of(sleep.into()))
    });
    let mut weights = BTreeMap::<Place, u64>::new();
    for (place, weight) in rows.chain(sleeps).filter(|&(_, weight)| weight > 0) {
        *weights.entry(place).or_default() += weight;
    }
    let nodes = add_tree(&mut data, profile, weights.keys().map(|place| place.0));
    data.sample_nodes = weights.keys().map(|place| nodes[&place.0]).collect();
    data.sample_weights = weights.values().copied().collect();

    let places = || weights.keys().map(|place| place.1);
    let leaves = weights.keys().map(|place| profile.frame_image(place.0.1));
    if mode.takes_samples() {
        (data.facets).push(facet("Image", leaves, |id| profile.image_label(id).into()));
    }
    if capture.run.is_some() && mode.takes_samples() {
        data.facets.extend([
            facet("CPU", places().map(|p| p.0), |cpu| format!("CPU {cpu}")),
            facet("Context", places().map(|p| p.1), |c| c.name().into()),
        ]);
    }
    if capture.run.is_some() && data.unit.is_some() {
        let processes = places().map(|p| p.2);
        (data.facets).push(facet("Process", processes, |task| profile.task_label(task)));
    }
    data
}

/// Adds the tree of these stacks and leaves, with siblings in the order of their names, and gives
/// the node at which each ends.
fn add_tree(
    data: &mut Data,
    profile: &Profile,
    leaves: impl Iterator<Item = (u32, Frame)>,
) -> FxHashMap<(u32, Frame), usize> {
    let mut by_name: Vec<_> = profile.frames().collect();
    by_name.sort_by_key(|&frame| profile.frame_name(frame));
    let mut ranks = vec![0; by_name.len()];
    for (rank, frame) in (0u32..).zip(&by_name) {
        ranks[frame.index()] = rank;
    }
    let mut leaves: Vec<_> = leaves.collect();
    leaves.dedup();
    let chain = |(stack, leaf): (u32, Frame)| {
        let callers = profile.callers(stack).rev().map(Frame::from);
        let frames = profile
            .mark(leaf, stack)
            .into_iter()
            .chain(callers)
            .chain([leaf]);
        (
            Vec::from_iter(frames.map(|f| ranks[f.index()])),
            (stack, leaf),
        )
    };
    let mut chains: Vec<_> = leaves.into_iter().map(chain).collect();
    chains.sort_unstable();

    let mut nodes = FxHashMap::default();
    let mut previous: &[u32] = &[];
    for (chain, leaf) in &chains {
        let shared = chain
            .iter()
            .zip(previous)
            .take_while(|(a, b)| a == b)
            .count();
        for (depth, &rank) in chain.iter().enumerate().skip(shared) {
            data.node_frames.push(by_name[rank as usize].index() as u32);
            data.node_depths.push(depth);
        }
        nodes.insert(*leaf, data.node_frames.len() - 1);
        previous = chain;
    }
    nodes
}

fn facet<K: Copy + Ord>(
    name: &'static str,
    keys: impl Iterator<Item = K>,
    label: impl Fn(K) -> String,
) -> Facet {
    let keys: Vec<_> = keys.collect();
    let mut distinct = keys.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let index = |key: &K| distinct.partition_point(|other| other < key);
    Facet {
        name,
        labels: distinct.iter().map(|&key| one_line(&label(key))).collect(),
        values: keys.iter().map(index).collect(),
    }
}

fn facts(profile: &Profile) -> Vec<(&'static str, String)> {
    let capture = profile.capture;
    let mut facts = Vec::new();
    match &capture.run {
        Some(run) => {
            let books = run.books;
            let books = format!(
                "{} taken = {} recorded + {} filtered + {} lost",
                books.taken, books.recorded, books.filtered, books.lost
            );
            let mode = run.settings.mode;
            facts.push(("Run", format!("{} mode, {}", mode.name(), summary(run))));
            facts.extend((mode.takes_samples() || mode == Mode::Sched).then_some(("Books", books)));
            facts.push(("Source", run.note.clone()));
            // The script makes a date of it.
            let started = run.started_ns / 1_000_000;
            facts.extend((started > 0).then(|| ("Started", started.to_string())));
        }
        None => facts.push(("Run", describe(profile))),
    }
    facts.push(("Kernel", capture.machine.kernel_release.clone()));
    let build_id = &capture.image(ImageId::VMLINUX).build_id;
    facts.extend(build_id.clone().map(|id| ("Build ID", id)));
    facts.retain(|(_, text)| !text.is_empty());
    facts
        .iter()
        .map(|(name, text)| (*name, one_line(text)))
        .collect()
}
