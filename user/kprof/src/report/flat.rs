// SPDX-License-Identifier: MIT OR Apache-2.0
//! Adds up samples by image, symbol, CPU, process or context.

use crate::capture::{Context, ImageId, Location, Row};
use crate::profile::{Function, FunctionId, Profile};
use crate::text;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a histogram has no CPUs, processes or contexts; use a capture from `kprof save`")]
    Histogram,
}

/// What the lines of a report can differ by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Key {
    Image,
    Symbol,
    Cpu,
    Process,
    Context,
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
}

impl Options {
    /// The report's columns. A symbol comes with its image, and an address with its symbol.
    fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::new();
        let symbol = (self.by.is_empty() || self.details).then_some(&Key::Symbol);
        for &key in self.by.iter().chain(symbol) {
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
}

/// One line of a report.
#[derive(Clone, Debug)]
pub struct Line {
    pub group: Group,
    pub samples: u64,
    pub interrupts: u64,
    /// Samples at each place, if details were asked for.
    pub addresses: BTreeMap<Location, u64>,
}

/// A table of samples, by falling count.
pub struct Report<'p> {
    pub profile: &'p Profile<'p>,
    pub keys: Vec<Key>,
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
        // Tasks that would print alike are one process.
        let mut first_tasks = FxHashMap::default();
        let tasks: Vec<_> = (0..capture.tasks.len() as u32)
            .map(|task| *first_tasks.entry(profile.task_label(task)).or_insert(task))
            .collect();
        let group = |row: &Row, function| Group {
            image: image.then_some(row.location.image()),
            function: symbol.then_some(function),
            cpu: cpu.then_some(row.cpu),
            task: process.then_some(tasks[row.task as usize]),
            context: context.then_some(row.context),
        };

        let mut lines = FxHashMap::default();
        for row in &capture.rows {
            let function = profile.leaf(row);
            if !kept[function.0 as usize] || row.weight == 0 {
                continue;
            }
            let line = lines
                .entry(group(row, function))
                .or_insert_with_key(|&group| Line {
                    group,
                    samples: 0,
                    interrupts: 0,
                    addresses: BTreeMap::new(),
                });
            line.samples += row.weight;
            line.interrupts += row.interrupts;
            if options.details && row.location != Location::user(0) {
                *line.addresses.entry(row.location).or_default() += row.weight;
            }
        }
        let total = capture.samples();
        let mut lines: Vec<_> = (lines.into_values())
            .filter(|line| percent(line.samples, total) >= options.threshold)
            .collect();
        lines.sort_unstable_by_key(|line| (Reverse(line.samples), line.group));
        Ok(Self {
            profile,
            keys,
            details: options.details,
            lines,
            total,
        })
    }

    /// The samples that the filters and the threshold left out.
    pub fn hidden(&self) -> u64 {
        self.total - self.lines.iter().map(|line| line.samples).sum::<u64>()
    }
}

pub(super) fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
