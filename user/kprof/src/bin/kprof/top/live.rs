// SPDX-License-Identifier: MIT OR Apache-2.0
//! Follows a run by subtracting snapshots, which leaves its counts alone.

use anyhow::Result;
use kprof::capture::{Capture, ImageId};
use kprof::device::{Device, Lifetime, Settings, watchdog};
use kprof::symbols::{self, KALLSYMS, KernelSymbols};
use kprof::user::Watcher;
use kprof::{load, progress};
use std::path::Path;

pub struct Live {
    device: Device,
    /// The run that ends with `device`.
    own_run: Option<u64>,
    event_label: Option<String>,
    mappings: Option<Watcher>,
    symbols: Result<KernelSymbols, symbols::Error>,
    /// The running kernel's, to check a map against.
    kallsyms: Option<KernelSymbols>,
    /// Snapshots as they came: where counting began, and the last one.
    baseline: Capture,
    latest: Capture,
}

impl Live {
    /// Watches the run that is going, unless there is none or `wants_own_run`.
    pub fn open(args: &super::Args, mut settings: Settings, wants_own_run: bool) -> Result<Self> {
        let device = Device::open_or_load()?;
        // Before counting begins, to keep this work out of the profile.
        let options = load::Options {
            map: args.input.map.clone(),
            ..load::Options::default()
        };
        let read = || load::running_symbols(&options);
        let symbols = match progress::during("reading the kernel's symbols", read) {
            Err(error) if options.map.is_some() => return Err(error.into()),
            symbols => symbols,
        };
        let kallsyms =
            (options.map.as_ref()).and_then(|_| KernelSymbols::read(Path::new(KALLSYMS)).ok());

        let is_going = device.status()?.run.is_some_and(|run| run.running);
        let mut mappings = None;
        let (own_run, baseline) = if is_going && !wants_own_run {
            (None, load::snapshot(&device)?)
        } else {
            let lifetime = Lifetime {
                until_close: true,
                replace: args.settings.replace,
                ..Lifetime::default()
            };
            crate::functions::say_uncountable(&settings);
            mappings = Watcher::for_run(&mut settings).unwrap_or_else(|error| {
                kprof::console::say(error);
                None
            });
            let run = watchdog::start(&device, &settings, lifetime)?;
            (Some(run), Capture::default())
        };
        Ok(Self {
            device,
            own_run,
            event_label: settings.events.into_iter().find_map(|event| event.label),
            mappings,
            symbols,
            kallsyms,
            latest: baseline.clone(),
            baseline,
        })
    }

    pub fn title(&self) -> &'static str {
        match &self.latest.run {
            Some(run) if !run.running => "the run has stopped",
            Some(run) if Some(run.id) == self.own_run => "live",
            _ => "live, watching a run",
        }
    }

    /// What has happened since the baseline, or since the last update.
    pub fn update(&mut self, since_last: bool) -> Result<Capture> {
        let mut capture = load::snapshot(&self.device)?;
        let last = std::mem::replace(&mut self.latest, capture.clone());
        capture.subtract(if since_last { &last } else { &self.baseline });
        if let Some(run) = capture
            .run
            .as_mut()
            .filter(|run| Some(run.id) == self.own_run)
        {
            if let Some(event) = run.settings.events.first_mut() {
                event.label.clone_from(&self.event_label);
            }
            if let Some(mappings) = &mut self.mappings {
                mappings.name(&mut capture);
            }
        }
        if let Err(error) = self.name_kernel(&mut capture) {
            let kernel = capture.image_mut(ImageId::VMLINUX);
            kernel.symbols.clear();
            kernel.symbol_error = Some(error);
        }
        Ok(capture)
    }

    /// Makes this moment the baseline.
    pub fn reset(&mut self) -> Result<Capture> {
        self.baseline = load::snapshot(&self.device)?;
        self.update(false)
    }

    fn name_kernel(&self, capture: &mut Capture) -> Result<(), String> {
        let symbols = self.symbols.as_ref().map_err(ToString::to_string)?;
        let named = symbols.name(capture).and_then(|()| match &self.kallsyms {
            Some(running) => {
                symbols.check_against_running(capture.image(ImageId::VMLINUX), running)
            }
            None => Ok(()),
        });
        named.map_err(|error| error.to_string())
    }
}
