// SPDX-License-Identifier: MIT OR Apache-2.0
//! The flags of SGI's kernprof, which `kprof` takes in place of a subcommand.

use crate::export::{GMON_FILE, write_gmon};
use crate::settings::{Cpus, cpus};
use crate::{control, notes, output, start, targets, usage};
use anyhow::{Result, bail};
use clap::value_parser;
use kprof::device::{self, Device, Lifetime};
use kprof::model::{Event, Mode, Settings, Source};
use kprof::query::{Profile, Selection};
use kprof::render::{self, Uses, kernprof};
use kprof::session::Session;
use kprof::{event, load};
use std::path::{Path, PathBuf};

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
    #[arg(short, requires = "begin", value_parser = targets::id_parser())]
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
        usage::error("give a subcommand, or one of -b, -e, -r, -i and -g");
    }
    if args.domain == Some(Domain::Time) && args.select.is_some() {
        usage::error("-a picks a counter's event, so it needs -d pmc");
    }
    if let Some(path) = &args.output {
        output::spare_capture(path)?;
    }
    let device = if args.begin {
        control::open_or_load()?
    } else {
        Device::open()?
    };
    if args.end || args.reset {
        control::stop_quietly()?;
    }
    if args.info || args.gmon {
        print(&args)?;
    }
    if args.reset {
        control::reset()?;
    }
    if args.begin {
        if device.status()?.run.is_some_and(|run| run.running) {
            bail!("a run is already going; add -e to end it first, or -r to clear it too");
        }
        let lifetime = Lifetime {
            resume: true,
            ..Lifetime::default()
        };
        let settings = settings(args, &device)?;
        start::start(device, &settings, lifetime)?;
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
        threads: true,
        cpus: args.cpus.unwrap_or_default().0,
        pid: args.pid.map(targets::process_of),
        ..Settings::default()
    };
    if settings.takes_samples() {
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

fn print(args: &Args) -> Result<()> {
    let mut capture = Session::attach(Device::open()?)?.counts()?;
    let options = load::Options {
        map: args.map.clone(),
        ..load::Options::default()
    };
    notes::saying(|notes| load::name_running(&mut capture, &options, notes))?;
    let profile = Profile::new(&capture);
    let selection = Selection::all(&profile);
    let uses = Uses::of_functions(&selection, args.gmon);
    notes::say_facts(
        &render::origin(device::PATH, &capture),
        &selection,
        uses,
        "",
    );
    if args.gmon {
        write_gmon(
            &selection,
            args.output.as_deref().unwrap_or(Path::new(GMON_FILE)),
        )?;
    }
    if args.info {
        let path = args.output.as_deref().filter(|_| !args.gmon);
        let path = path.unwrap_or(Path::new(output::STDOUT));
        output::write(path, |mut out| Ok(kernprof::write(&mut out, &selection)?))?;
    }
    Ok(())
}
