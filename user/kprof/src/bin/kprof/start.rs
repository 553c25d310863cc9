// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof start`

use anyhow::Result;
use kprof::console::say;
use kprof::device::{Device, Lifetime, Settings, watchdog};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: crate::settings::Args,
}

pub fn run(args: Args) -> Result<()> {
    let settings = args.settings.settings()?;
    let lifetime = Lifetime {
        replace: args.settings.replace,
        ..Lifetime::default()
    };
    start(&Device::open_or_load()?, &settings, lifetime)
}

/// Starts a run, and says what the module made of the settings.
pub fn start(device: &Device, settings: &Settings, lifetime: Lifetime) -> Result<()> {
    crate::functions::say_uncountable(settings);
    watchdog::start(device, settings, lifetime)?;
    if let Some(run) = device.status()?.run {
        let Settings { mode, source, .. } = run.settings;
        match run.event() {
            Some(event) => say(format_args!(
                "sampling {}, period {}, source {}",
                event.name(),
                event.period,
                source.name()
            )),
            None => say(format_args!("started, in {} mode", mode.name())),
        }
        if !run.note.is_empty() {
            say(run.note);
        }
    }
    Ok(())
}
