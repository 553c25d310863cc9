// SPDX-License-Identifier: MIT OR Apache-2.0
//! The lines of each page, as text that is safe on a terminal.

use anyhow::{Result, bail};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use kprof::annotate::{Annotation, Tone};
use kprof::capture::Mode;
use kprof::profile::{Cost, Edge, Frame, Measure, Profile, Stacks};
use kprof::report::{Key, Options, Report, Sort};
use kprof::text::printable;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What a table can be by, in the order of the keys 1 to 5.
pub const KEYS: [(Key, &str); 5] = [
    (Key::Symbol, "symbol"),
    (Key::Image, "image"),
    (Key::Cpu, "cpu"),
    (Key::Process, "process"),
    (Key::Context, "context"),
];

pub fn key_parser() -> impl TypedValueParser<Value = Key> {
    PossibleValuesParser::new(KEYS.map(|(_, name)| name))
        .try_map(|name| Key::from_str(&name, false))
}

pub fn key_name(key: Key) -> &'static str {
    KEYS.iter()
        .find(|entry| entry.0 == key)
        .map_or("", |entry| entry.1)
}

#[derive(Default)]
pub struct Sheet {
    /// Those of the numbers, and then those of the names.
    pub headings: Vec<&'static str>,
    /// The column that orders the lines.
    pub sorted_by: Option<usize>,
    pub items: Vec<Item>,
}

pub struct Item {
    pub numbers: Vec<String>,
    /// They tell the line from the others, in this update and the next.
    pub names: Vec<String>,
    /// In percent.
    pub share: f64,
    pub tone: Tone,
    pub frame: Option<Frame>,
}

impl Item {
    fn new(numbers: Vec<String>, share: f64, names: &[&str], frame: Option<Frame>) -> Self {
        Self {
            numbers,
            names: names.iter().map(|name| printable(name).into()).collect(),
            share,
            tone: Tone::Cold,
            frame,
        }
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// A frame's image and symbol.
pub fn frame_names<'p>(profile: &'p Profile, frame: Frame) -> [&'p str; 2] {
    [
        profile.image_label(profile.frame_image(frame)),
        profile.frame_name(frame),
    ]
}

/// The table by `key`, or the symbols of its line `within`. `sort` counts through the columns.
pub fn table(profile: &Profile, key: Key, within: Option<&str>, sort: usize) -> Result<Sheet> {
    if profile.capture.mode() == Mode::Sched {
        return sleeps(profile, key, within);
    }
    let shown = if within.is_some() { Key::Symbol } else { key };
    let options = Options {
        by: vec![key, shown],
        ..Options::default()
    };
    let mut report = Report::new(profile, &options)?;
    let sort = sort % report.counts.len();
    let (column, whole) = report.counts[sort];
    report.lines.sort_by_key(|line| Reverse(line.count(column)));

    let lines = (report.lines.iter())
        .filter(|line| within.is_none_or(|name| printable(&report.cell(line, key)) == name));
    let items = lines.map(|line| {
        let numbers = report.counts.iter().flat_map(|&(column, whole)| {
            let count = line.count(column);
            [count.to_string(), format!("{:.2}%", percent(count, whole))]
        });
        let (numbers, share) = (numbers.collect(), percent(line.count(column), whole));
        match line.group.function.map(Frame::from) {
            Some(frame) => Item::new(numbers, share, &frame_names(profile, frame), Some(frame)),
            None => Item::new(numbers, share, &[&report.cell(line, key)], None),
        }
    });
    let counts = report.counts.iter().flat_map(|(column, _)| match column {
        Sort::Samples => ["samples", "%"],
        Sort::Total => ["total", "%"],
        Sort::Calls => ["calls", "%"],
    });
    let image = (shown == Key::Symbol).then_some("image");
    Ok(Sheet {
        headings: counts.chain(image).chain([key_name(shown)]).collect(),
        sorted_by: Some(2 * sort),
        items: items.collect(),
    })
}

/// Turns costs into lines, in the mode's own terms.
struct Costs {
    mode: Mode,
    whole: Cost,
}

impl Costs {
    fn weigh(&self, cost: Cost) -> u64 {
        match self.mode {
            Mode::Sched => Measure::OffCpu.of(cost),
            _ => cost.count,
        }
    }

    fn item(&self, cost: Cost, names: &[&str], frame: Option<Frame>) -> Item {
        let share = percent(self.weigh(cost), self.weigh(self.whole));
        let mut numbers = vec![cost.count.to_string()];
        if self.mode == Mode::Sched {
            let times = [cost.asleep_ns, cost.waiting_ns];
            numbers.extend(times.map(|time| format!("{:.3}", time as f64 / 1e6)));
        }
        numbers.push(format!("{share:.2}%"));
        Item::new(numbers, share, names, frame)
    }

    fn sheet(&self, names: &[&'static str], items: Vec<Item>) -> Sheet {
        let numbers: &[_] = match self.mode {
            Mode::Sched => &["count", "asleep ms", "waiting ms", "%"],
            mode if mode.counts_calls() => &["calls", "%"],
            _ => &["total", "%"],
        };
        Sheet {
            headings: [numbers, names].concat(),
            sorted_by: None,
            items,
        }
    }
}

/// A function counts for every sleep whose stack holds it, since all end in the scheduler.
fn sleeps(profile: &Profile, key: Key, within: Option<&str>) -> Result<Sheet> {
    let mode = Mode::Sched;
    let all = profile.capture.sleeps.iter();
    let mut costs = Costs {
        mode,
        whole: Cost::default(),
    };
    all.clone().for_each(|sleep| costs.whole += sleep.into());
    let mut sheet = match (key, within) {
        (Key::Process, None) => {
            let mut sums = BTreeMap::<String, Cost>::new();
            all.for_each(|s| *sums.entry(profile.task_label(s.task)).or_default() += s.into());
            let items = sums
                .iter()
                .map(|(name, &cost)| costs.item(cost, &[name], None));
            costs.sheet(&["process"], items.collect())
        }
        (Key::Process | Key::Symbol, _) => {
            let kept = all.filter(|s| {
                within.is_none_or(|name| printable(&profile.task_label(s.task)) == name)
            });
            let shares = Stacks::select(profile, [], kept).shares();
            let items = (profile.frames().zip(shares))
                .filter(|(_, share)| share.total.count > 0)
                .map(|(f, share)| costs.item(share.total, &frame_names(profile, f), Some(f)));
            costs.sheet(&["image", "symbol"], items.collect())
        }
        _ => bail!("sched mode adds up by symbol and by process only"),
    };
    sheet.items.sort_by(|a, b| b.share.total_cmp(&a.share));
    Ok(sheet)
}

/// A function between its callers and its callees.
pub fn callers(profile: &Profile, centre: Frame) -> Result<Sheet> {
    let mode = profile.capture.mode();
    let touches = |edge: Edge| edge.caller == centre || edge.callee == centre;
    let (mut edges, own, whole): (Vec<_>, _, _) = match mode {
        Mode::Pc | Mode::CallCount => {
            bail!(
                "{} mode keeps no callers; give -g to top or record",
                mode.name()
            )
        }
        Mode::Backtrace | Mode::Sched => {
            let stacks = Stacks::new(profile);
            let own = stacks.shares()[centre.index()].total;
            (stacks.edges(touches), own, stacks.total())
        }
        Mode::CallGraph | Mode::Annotated => {
            let calls = profile.calls();
            let edges = profile.call_edges().into_iter();
            let edges = edges.map(|(edge, calls)| (edge, calls.into())).collect();
            (
                edges,
                calls[centre.index()].into(),
                calls.iter().sum::<u64>().into(),
            )
        }
    };
    let costs = Costs { mode, whole };
    edges.sort_by_key(|&(_, cost)| Reverse(costs.weigh(cost)));
    let item = |relation, frame, cost| {
        let [image, symbol] = frame_names(profile, frame);
        costs.item(cost, &[relation, image, symbol], Some(frame))
    };
    let callers = edges.iter().filter(|(edge, _)| edge.callee == centre);
    let callees = edges.iter().filter(|(edge, _)| edge.caller == centre);
    let items = (callers.map(|&(edge, cost)| item("caller", edge.caller, cost)))
        .chain([Item {
            tone: Tone::Heading,
            ..item("self", centre, own)
        }])
        .chain(callees.map(|&(edge, cost)| item("callee", edge.callee, cost)));
    Ok(costs.sheet(&["relation", "image", "symbol"], items.collect()))
}

pub fn listing(annotation: &Annotation) -> Sheet {
    let notes = annotation.notes.iter();
    let notes = notes.map(|note| Item::new(Vec::new(), 0.0, &[note], None));
    let lines = annotation.listing(false).into_iter().map(|line| Item {
        tone: line.tone,
        ..Item::new(
            Vec::new(),
            percent(line.samples, annotation.samples),
            &[&line.text],
            None,
        )
    });
    Sheet {
        items: notes.chain(lines).collect(),
        ..Sheet::default()
    }
}

pub fn has_callers(profile: &Profile) -> bool {
    !matches!(profile.capture.mode(), Mode::Pc | Mode::CallCount)
}
