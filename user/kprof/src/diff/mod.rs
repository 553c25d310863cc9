// SPDX-License-Identifier: MIT OR Apache-2.0
//! Compares two profiles function by function, and tells changes from sampling noise.

mod formats;
mod interval;

use crate::capture::{Capture, Event};
use crate::profile::{FunctionId, Origin, Profile, WrongMode};
use crate::report::Options;
use interval::Tally;
use std::collections::BTreeMap;

/// The chance that two runs of the same work show any significant change at all.
const FALSE_ALARM: f64 = 0.01;
const SIDES: [&str; 2] = ["before", "after"];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the {0} profile: {1}")]
    WrongMode(&'static str, WrongMode),
    #[error("the {0} profile has no samples; record for longer, or while the system is busy")]
    Empty(&'static str),
    #[error("the {0} profile does not tell its period or duration; use --compare share")]
    Untimed(&'static str),
    #[error("the filters match no samples in either profile; the diff without them has the names")]
    NoMatch,
}

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// All of a function's events: for runs that did the same work
    Total,
    /// Its events a second: for a steady load, recorded for different times
    Rate,
    /// Its share of the profile
    Share,
}

/// An image and a symbol, as they are matched between builds.
pub type Name = (String, String);

/// One function on both sides. Amounts are in samples of the earlier profile.
#[derive(Clone, Debug)]
pub struct Change {
    pub name: Name,
    sides: [Tally; 2],
    /// Of after / before.
    limits: (f64, f64),
}

impl Change {
    fn difference(&self) -> f64 {
        self.sides[1].amount - self.sides[0].amount
    }

    /// Infinite for a function that is new.
    pub fn percent(&self) -> f64 {
        100.0 * self.difference() / self.sides[0].amount
    }

    pub fn is_significant(&self) -> bool {
        self.limits.0 > 1.0 || self.limits.1 < 1.0
    }
}

pub struct Diff<'p> {
    pub profiles: [&'p Profile<'p>; 2],
    /// What a sample of each side counts for.
    pub scales: [f64; 2],
    basis: Basis,
    /// The significant ones first, and then by the size of the difference.
    pub changes: Vec<Change>,
    /// All functions that pass the image and symbol filters.
    total: Change,
    compared: usize,
    pub warnings: Vec<String>,
}

impl<'p> Diff<'p> {
    /// Without a `basis`, compares totals where they have the same unit, or rates if one is a
    /// sum of runs, and else shares.
    pub fn new(
        profiles: [&'p Profile<'p>; 2],
        basis: Option<Basis>,
        options: &Options,
    ) -> Result<Self, Error> {
        let captures = profiles.map(|profile| profile.capture);
        let is_sum = (captures.iter().flat_map(|c| &c.run)).any(|run| run.merged.is_some());
        let basis = basis.unwrap_or(match captures.map(event) {
            [Some(before), Some(after)] if is_same_event(before, after) => match is_sum {
                true => Basis::Rate,
                false => Basis::Total,
            },
            _ => Basis::Share,
        });
        let before = sample_worth(captures[0], SIDES[0], basis)?;
        let scales = [1.0, sample_worth(captures[1], SIDES[1], basis)? / before];

        let mut tallies = BTreeMap::<Name, [Tally; 2]>::new();
        let (mut kept, mut all) = ([Tally::default(); 2], [Tally::default(); 2]);
        for (side, profile) in profiles.into_iter().enumerate() {
            let mut rows: Vec<_> = (profile.capture.rows.iter())
                .filter(|row| row.weight > 0)
                .map(|row| (profile.leaf(row), row))
                .collect();
            rows.sort_unstable_by_key(|&(leaf, _)| leaf);
            for rows in rows.chunk_by(|a, b| a.0 == b.0) {
                let mut sums = vec![&mut all[side]];
                if options.keeps(profile, profile.function(rows[0].0)) {
                    let own = tallies.entry(lasting_name(profile, rows[0].0)).or_default();
                    sums.extend([&mut own[side], &mut kept[side]]);
                }
                for (_, row) in rows {
                    let interrupts = match profile.capture.run {
                        Some(_) => row.interrupts,
                        None => row.weight,
                    };
                    for sum in &mut sums {
                        sum.add(row.weight as f64 * scales[side], interrupts);
                    }
                }
            }
        }
        let compared = tallies.len();
        if compared == 0 {
            return Err(Error::NoMatch);
        }

        // The functions and their total share the chance equally.
        let deviations = interval::deviations(FALSE_ALARM / (compared + 1) as f64);
        let grains = all.map(|side| side.grain().unwrap_or(1.0));
        let change = |(name, sides)| Change {
            name,
            sides,
            limits: interval::ratio_limits(sides, grains, deviations),
        };
        let is_large = |(_, sides): &(Name, [Tally; 2])| {
            (0..2).any(|side| 100.0 * sides[side].amount / all[side].amount >= options.threshold)
        };
        let mut changes: Vec<_> = tallies.into_iter().filter(is_large).map(change).collect();
        changes.sort_by(|a, b| {
            (b.is_significant().cmp(&a.is_significant()))
                .then(b.difference().abs().total_cmp(&a.difference().abs()))
        });
        Ok(Self {
            profiles,
            scales,
            basis,
            changes,
            total: change(((String::new(), "[total]".into()), kept)),
            compared,
            warnings: warnings(captures, basis),
        })
    }

    /// The functions, and the total, that grew significantly and by more than `percent`.
    pub fn rises_above(&self, percent: f64) -> impl Iterator<Item = &Change> {
        (self.changes.iter().chain([&self.total]))
            .filter(move |change| change.is_significant() && change.percent() > percent)
    }

    /// One line: what was compared, and the result.
    pub fn summary(&self) -> String {
        let event = event(self.profiles[0].capture).map_or("samples".into(), Event::name);
        let what = match self.basis {
            Basis::Total => format!("total {event}"),
            Basis::Rate => format!("{event} a second"),
            Basis::Share => "shares".into(),
        };
        let real = self.changes.iter().filter(|c| c.is_significant()).count();
        format!(
            "{real} of {} symbols changed beyond sampling noise, comparing {what}",
            self.compared
        )
    }
}

fn event(capture: &Capture) -> Option<&Event> {
    capture.run.as_ref()?.settings.events.first()
}

fn is_same_event(a: &Event, b: &Event) -> bool {
    let unlabelled = |event: &Event| Event {
        label: None,
        ..event.clone()
    };
    unlabelled(a).name() == unlabelled(b).name()
}

/// What one of a capture's samples adds to the quantity that `basis` compares.
fn sample_worth(capture: &Capture, side: &'static str, basis: Basis) -> Result<f64, Error> {
    let mode = capture.mode();
    if !mode.takes_samples() {
        let wrong = WrongMode {
            what: "diff",
            needs: "samples",
            mode,
            fix: "--mode pc, backtrace (-g) or annotated",
        };
        return Err(Error::WrongMode(side, wrong));
    }
    if capture.samples() == 0 {
        return Err(Error::Empty(side));
    }
    let period = event(capture).map_or(0, |event| event.period) as f64;
    let worth = match basis {
        Basis::Total => period,
        Basis::Rate => period / capture.run.as_ref().map_or(0, |run| run.duration_ns) as f64,
        Basis::Share => 1.0 / capture.samples() as f64,
    };
    (worth.is_normal().then_some(worth)).ok_or(Error::Untimed(side))
}

/// A function's name without what a rebuild or a reboot changes, process ids included.
pub fn lasting_name(profile: &Profile, id: FunctionId) -> Name {
    let function = profile.function(id);
    let image = profile.capture.image(function.image);
    let name = match function.origin {
        Origin::Process(task) => profile.capture.tasks[task as usize].name.clone(),
        Origin::Unknown(_) => function.name.clone(),
        Origin::Symbol(symbol) => symbol.lasting_name(image.kind),
    };
    (image.name.clone(), name)
}

/// Every way in which the two runs were not measured alike, or not measured whole.
fn warnings(captures: [&Capture; 2], basis: Basis) -> Vec<String> {
    let mut warnings = Vec::new();
    let [before, after] = captures.map(event);
    if let Some((before, after)) = before.zip(after).filter(|(a, b)| !is_same_event(a, b)) {
        warnings.push(format!(
            "the profiles are of different events, {} and {}, so a change in {} need not be a \
             change in the code",
            before.name(),
            after.name(),
            if basis == Basis::Share {
                "share"
            } else {
                "count"
            }
        ));
    }
    if let [Some(before), Some(after)] = captures.map(|capture| capture.run.as_ref()) {
        let (a, b) = (&before.settings, &after.settings);
        let costs = [before, after].map(|run| run.cost_percent().unwrap_or(0.0));
        let differences = [
            (a.source != b.source, "source"),
            (a.user != b.user, "--user"),
            (a.cpus != b.cpus, "-C"),
            (a.pid.is_some() != b.pid.is_some(), "process filter"),
            ((costs[0] - costs[1]).abs() > 2.0, "cost of profiling"),
        ];
        for (_, what) in differences.iter().filter(|(differs, _)| *differs) {
            warnings.push(format!(
                "the runs differ in their {what}, which can look like a change; record both alike"
            ));
        }
    }
    for (side, capture) in SIDES.iter().zip(captures) {
        let own = crate::report::capture_warnings(capture);
        warnings.extend(own.iter().map(|warning| format!("{side}: {warning}")));
    }
    warnings
}
