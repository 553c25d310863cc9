// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof record`

use crate::workload::{End, Workload};
use anyhow::{Result, bail};
use kprof::console::say;
use kprof::device::{self, Device, Lifetime, watchdog};
use kprof::user::Watcher;
use kprof::{load, progress};
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: crate::settings::Args,
    #[command(flatten)]
    save: crate::save::Args,
    /// Stop after this long, and end the command if it is still running
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    duration: Option<Duration>,
    /// Keep only the command and its children, not the whole machine
    #[arg(long, requires = "command", conflicts_with = "pid")]
    command_only: bool,
    /// The command to run; without one, record until Ctrl-C
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse().ok();
    (seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
        .filter(|duration| !duration.is_zero())
        .ok_or("give a number of seconds above 0")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut settings = args.settings.settings()?;
    let output = args.save.open()?;
    let mut workload = Workload::prepare(&args.command)?;
    if args.save.output == Path::new("-") {
        workload.keep_off_stdout();
    }
    let device = Device::open_or_load()?;
    if args.command_only {
        workload.adopt_orphans()?;
        settings.pid = Some(std::process::id());
        settings.descendants = true;
    }
    let lifetime = Lifetime {
        until_close: true,
        replace: args.settings.replace,
        ..Lifetime::default()
    };
    crate::functions::say_uncountable(&settings);
    let mut watcher = Watcher::for_run(&mut settings).unwrap_or_else(|error| {
        say(error);
        None
    });
    let run_id = watchdog::start(&device, &settings, lifetime)?;
    if args.command.is_empty() && args.duration.is_none() {
        say("recording; press Ctrl-C to stop");
    }
    let end = workload.run(args.duration, args.settings.pid)?;

    let saved = device.stop(run_id).map_err(Into::into).and_then(|()| {
        let mut capture = load::snapshot(&device)?;
        let Some(run) = capture.run.as_mut().filter(|run| run.id == run_id) else {
            bail!(device::Error::Replaced);
        };
        for (used, asked) in run.settings.events.iter_mut().zip(settings.events) {
            used.label = asked.label;
        }
        drop(device);
        watchdog::restore();
        if let Some(watcher) = &mut watcher {
            progress::during("naming user-mode samples", || watcher.name(&mut capture));
        }
        args.save.save(output, capture)
    });
    let status = workload.finish(end);
    saved?;
    Ok(match end {
        End::TimeUp => ExitCode::SUCCESS,
        End::Exited | End::Signalled => status,
    })
}
