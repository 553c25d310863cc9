// SPDX-License-Identifier: MIT OR Apache-2.0
//! The flags of SGI's kernprof, which `kprof` takes in place of a subcommand.

use crate::settings::{Cpus, cpus, pid_parser};
use anyhow::{Context, Result, bail};
use clap::value_parser;
use kprof::device::{self, Device, Event, Lifetime, Mode, Settings, Source};
use kprof::profile::Profile;
use kprof::report::{self, kernprof};
use kprof::{console, event, load};
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Domain {
    Time,
    Pmc,
}

#[derive(clap::Args)]
#[command(next_help_heading = "kernprof's flags")]
pub struct Args {
    /// Begin profiling, and add to the counts of a like run
    #[arg(short)]
    begin: bool,
    /// End profiling
    #[arg(short)]
    end: bool,
    /// End profiling and clear the counts
    #[arg(short)]
    reset: bool,
    /// Print `name [address]: count` for each function with hits
    #[arg(short)]
    info: bool,
    /// Write gmon.out, and its symbol table for gprof
    #[arg(short)]
    gmon: bool,
    /// The kernel's symbols [default: the running kernel's]
    #[arg(short)]
    map: Option<PathBuf>,
    /// Write to this file instead
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Sample by timer or by counter
    #[arg(short, requires = "begin")]
    domain: Option<Domain>,
    /// Samples a second under `time`; events a sample under `pmc`
    #[arg(short, value_name = "N", requires = "begin")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    frequency: Option<u32>,
    /// The event-select value
    #[arg(short = 'a', value_name = "VALUE", requires = "begin", value_parser = select)]
    select: Option<u64>,
    /// `all`, or a list such as 0-3,8
    #[arg(short, value_parser = cpus)]
    cpus: Option<Cpus>,
    /// Keep only this process
    #[arg(short, requires = "begin", value_parser = pid_parser())]
    pid: Option<u32>,
    /// What to collect: a name that --mode takes, `gprof` or `prof`
    #[arg(short = 't', requires = "begin", value_parser = mode)]
    mode: Option<Mode>,
}

fn select(text: &str) -> Result<u64, &'static str> {
    event::number(text).ok_or("give a number, such as 0x0020079")
}

fn mode(name: &str) -> Result<Mode, String> {
    match name {
        "gprof" | "acg" => Ok(Mode::Annotated),
        "prof" | "cc" => Ok(Mode::CallCount),
        "cg" => Ok(Mode::CallGraph),
        "scg" => Ok(Mode::Sched),
        _ => Mode::from_name(name).ok_or_else(|| {
            let names: Vec<_> = Mode::ALL.iter().map(|mode| mode.name()).collect();
            format!("give one of {}, gprof and prof", names.join(", "))
        }),
    }
}

/// Acts in the order that loses nothing: end, print, clear, begin.
pub fn run(args: Args) -> Result<()> {
    if !(args.begin || args.end || args.reset || args.info || args.gmon) {
        crate::usage_error("give a subcommand, or one of -b, -e, -r, -i and -g");
    }
    if args.domain == Some(Domain::Time) && args.select.is_some() {
        crate::usage_error("-a picks a counter's event, so it needs -d pmc");
    }
    let device = if args.begin {
        Device::open_or_load()?
    } else {
        Device::open()?
    };
    if args.end || args.reset {
        crate::stop::stop(&device)?;
    }
    if args.info || args.gmon {
        print(&args, &device)?;
    }
    if args.reset {
        crate::reset::reset(&device)?;
    }
    if args.begin {
        if device.status()?.run.is_some_and(|run| run.running) {
            bail!("a run is already going; add -e to end it first, or -r to clear it too");
        }
        let lifetime = Lifetime {
            resume: true,
            ..Lifetime::default()
        };
        crate::start::start(&device, &settings(args, &device)?, lifetime)?;
    }
    Ok(())
}

fn settings(args: Args, device: &Device) -> Result<Settings, device::Error> {
    let is_bare = args.domain.is_none()
        && args.frequency.is_none()
        && args.select.is_none()
        && args.pid.is_none()
        && args.mode.is_none();
    let last = if is_bare { device.status()?.run } else { None };
    if let Some(last) = last.filter(|run| !run.settings.descendants) {
        let Settings { source, cpus, .. } = last.settings.clone();
        return Ok(Settings {
            // Whether the counters are free may have changed since.
            source: if source == Source::Timer {
                source
            } else {
                Source::Auto
            },
            cpus: args.cpus.map_or(cpus, |cpus| cpus.0),
            ..last.settings
        });
    }
    let by_counter = args.domain == Some(Domain::Pmc) || args.select.is_some();
    if by_counter && device.info().pmu.is_none() {
        let why = "this machine has no performance counters; use -d time";
        return Err(device::Error::Refused(why.into()));
    }
    let mode = args.mode.unwrap_or_default();
    let mut settings = Settings {
        mode,
        cpus: args.cpus.unwrap_or_default().0,
        pid: args.pid,
        ..Settings::default()
    };
    if mode.takes_samples() {
        let mut event = args.select.map_or_else(Event::default, event::raw);
        match args.frequency.unwrap_or(0) {
            period if by_counter => event.period = period.into(),
            rate => event.rate_hz = rate,
        }
        settings.events.push(event);
        if args.domain == Some(Domain::Time) {
            settings.source = Source::Timer;
        }
    }
    Ok(settings)
}

fn print(args: &Args, device: &Device) -> Result<()> {
    let mut capture = load::snapshot(device)?;
    let options = load::Options {
        map: args.map.clone(),
        ..load::Options::default()
    };
    load::name_running(&mut capture, &options)?;
    report::say_notes(&capture);
    let profile = Profile::new(&capture);
    if args.gmon {
        let default = crate::export::GMON_FILE.as_ref();
        crate::export::write_gmon(&profile, args.output.as_deref().unwrap_or(default))?;
        if !args.info {
            return Ok(());
        }
    }
    let Some(path) = args.output.as_ref().filter(|_| !args.gmon) else {
        return Ok(console::print(|out| kernprof::write(out, &profile))?);
    };
    let mut text = Vec::new();
    kernprof::write(&mut text, &profile)?;
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}
