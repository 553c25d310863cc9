// SPDX-License-Identifier: MIT OR Apache-2.0
//! The arguments of every command that starts a run.

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use kprof::device::{Event, Mode, Settings, Source};
use kprof::event;
use std::path::PathBuf;

#[derive(clap::Args)]
#[group(id = "settings")]
pub struct Args {
    /// What to sample: a name from `kprof events`, rNNNN or cpu/event=N,umask=N/ [default: cycles]
    #[arg(short, long)]
    event: Option<String>,
    /// A folder of the CPU vendor's JSON event tables
    #[arg(long, value_name = "DIR", env = "KPROF_EVENTS_DIR")]
    events_dir: Option<PathBuf>,
    /// Events a sample
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    period: Option<u64>,
    /// Samples a second on a busy CPU, for cycles [default: 1000]
    #[arg(short = 'F', long, value_name = "HZ", conflicts_with = "period")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    frequency: Option<u32>,
    /// Keep a stack with each sample: --mode backtrace
    #[arg(short = 'g', conflicts_with = "mode")]
    backtrace: bool,
    /// What to collect [default: pc]
    #[arg(long, value_parser = mode_parser())]
    mode: Option<Mode>,
    /// The functions whose calls to count: globs, and mod:NAME for a module [default: all]
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    functions: Vec<String>,
    /// The CPUs to profile, such as 0-3,8 [default: all]
    #[arg(short = 'C', long, value_parser = cpus)]
    cpus: Option<Cpus>,
    /// Keep only this process, with all its threads
    #[arg(short, long, value_parser = pid_parser())]
    pub pid: Option<u32>,
    /// Sample user mode too
    #[arg(long)]
    user: bool,
    /// What makes the samples; `direct` pauses the NMI watchdog if it must
    #[arg(long, default_value = "auto", value_parser = source_parser())]
    source: Source,
    /// The most of a CPU that sampling may take before its period stretches [default: 25]
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u32).range(1..))]
    budget: Option<u32>,
    /// Kernel memory for each CPU
    #[arg(long, value_name = "KIB", value_parser = value_parser!(u32).range(1..))]
    table_kib: Option<u32>,
    /// Kernel memory for the totals [default: 65536]
    #[arg(long, value_name = "KIB", value_parser = value_parser!(u32).range(1..))]
    totals_kib: Option<u32>,
    /// Walk each stack with the kernel's unwinder too, and count the differences
    #[arg(long, hide_short_help = true)]
    check_unwind: bool,
    /// Discard a run that is already going
    #[arg(long)]
    pub replace: bool,
}

fn mode_parser() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(Mode::ALL.iter().map(|mode| mode.name()))
        .map(|name| Mode::from_name(&name).unwrap_or_default())
}

pub fn source_parser() -> impl TypedValueParser<Value = Source> {
    let sources = Source::ALL.iter().filter(|&&source| source != Source::None);
    PossibleValuesParser::new(sources.map(|source| source.name()))
        .map(|name| Source::from_name(&name).unwrap_or_default())
}

pub fn pid_parser() -> impl TypedValueParser<Value = u32> {
    value_parser!(u32).range(1..=i64::from(i32::MAX))
}

/// CPU ids; none stands for all.
#[derive(Clone, Default)]
pub struct Cpus(pub Vec<u32>);

pub fn cpus(list: &str) -> Result<Cpus, String> {
    kprof::cpus::parse(list).map(Cpus)
}

impl Args {
    pub fn settings(&self) -> Result<Settings> {
        let mode = match self.mode {
            Some(mode) => mode,
            None if self.backtrace => Mode::Backtrace,
            None => Mode::Pc,
        };
        if !self.functions.is_empty() && !mode.counts_calls() {
            crate::usage_error("--functions needs --mode call-count, call-graph or annotated");
        }
        let shapes_samples = self.event.is_some()
            || self.period.is_some()
            || self.frequency.is_some()
            || self.user
            || self.source != Source::Auto;
        if shapes_samples && !mode.takes_samples() {
            crate::usage_error(&format!(
                "--mode {} takes no samples; leave out -e, --period, -F, --user and --source",
                mode.name()
            ));
        }
        let mut event = match &self.event {
            Some(spelling) => event::parse(spelling, self.events_dir.as_deref())?,
            None => Event::default(),
        };
        if self.period.is_some() || self.frequency.is_some() {
            event.period = self.period.unwrap_or(0);
            event.rate_hz = self.frequency.unwrap_or(0);
        }
        Ok(Settings {
            source: self.source,
            mode,
            events: vec![event],
            cpus: self.cpus.clone().unwrap_or_default().0,
            pid: self.pid,
            user: self.user,
            functions: self.functions.join(","),
            budget_percent: self.budget.unwrap_or(0),
            table_kib: self.table_kib.unwrap_or(0),
            totals_kib: self.totals_kib.unwrap_or(0),
            check_unwind: self.check_unwind,
            ..Settings::default()
        })
    }
}
