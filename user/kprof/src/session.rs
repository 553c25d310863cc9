// SPDX-License-Identifier: MIT OR Apache-2.0
//! The one way to start, read and stop a run.

use crate::device::{Device, Error, Lifetime, host, watchdog};
use crate::model::{Capture, ImageId, Run, Settings, Source};
use crate::symbols::{self, user::Watcher};
use std::fs::File;

/// A run, through the open device.
///
/// If starting it paused the NMI watchdog, call [`watchdog::restore`] once the run has ended.
pub struct Session {
    device: Device,
    id: u64,
    /// The names of its events in a vendor's table, which the module does not keep.
    labels: Vec<Option<String>>,
    mappings: Option<Watcher>,
    /// A background run's lock on a paused watchdog, since whoever restores that cannot see it.
    _pause: Option<File>,
    /// What the user should be told of the start.
    pub notes: Vec<String>,
}

impl Session {
    /// Starts a run. If `direct` was asked for by name and the NMI watchdog is in its way, that is
    /// paused.
    pub fn start(device: Device, settings: &Settings, lifetime: Lifetime) -> Result<Self, Error> {
        let (mut settings, mut notes) = (settings.clone(), Vec::new());
        // Only a process that stays can follow what programs map.
        let watcher = lifetime
            .until_close
            .then(|| Watcher::for_run(&mut settings));
        let mappings = watcher.unwrap_or(Ok(None)).unwrap_or_else(|error| {
            notes.push(error.to_string());
            None
        });
        let may_pause = settings.source == Source::Direct && !lifetime.keeps_watchdog;
        let (id, pause) = match device.start(&settings, lifetime) {
            Err(Error::CountersHeld(_)) if may_pause && watchdog::is_on() => {
                let pause = watchdog::pause()?;
                let id = device.start(&settings, lifetime)?;
                notes.push(
                    "paused the NMI watchdog to free the counters, until this run ends".into(),
                );
                (id, lifetime.background.then_some(pause))
            }
            started => (started?, None),
        };
        Ok(Self {
            device,
            id,
            labels: settings
                .events
                .into_iter()
                .map(|event| event.label)
                .collect(),
            mappings,
            _pause: pause,
            notes,
        })
    }

    /// The run that the device has, whether it is going or not.
    pub fn attach(device: Device) -> Result<Self, Error> {
        Ok(Self {
            id: device.status()?.run.ok_or(Error::Idle)?.id,
            device,
            labels: Vec::new(),
            mappings: None,
            _pause: None,
            notes: Vec::new(),
        })
    }

    /// Whether `run` is this one, and not one that has taken its place.
    pub fn owns(&self, run: &Run) -> bool {
        run.id == self.id
    }

    /// The facts of the device's run as it stands.
    pub fn run(&self) -> Result<Run, Error> {
        let mut run = self.device.status()?.run.ok_or(Error::Idle)?;
        self.label(&mut run);
        Ok(run)
    }

    /// Its counts stay.
    pub fn stop(&self) -> Result<(), Error> {
        self.device.stop(self.id)
    }

    pub fn reset(&self) -> Result<(), Error> {
        self.device.reset(self.id)
    }

    /// The counts of the device's run, with its modules named. [`Session::name_user_mode`] and
    /// `load::name_running` name the rest.
    pub fn counts(&self) -> Result<Capture, Error> {
        self.counts_then(|_| Ok(()))
    }

    /// The same, with `action` done the moment that the counts have been taken.
    pub fn counts_then(
        &self,
        action: impl FnOnce(&Self) -> Result<(), Error>,
    ) -> Result<Capture, Error> {
        let snapshot = self.device.snapshot()?;
        action(self)?;
        let mut capture = Capture::from_snapshot(&snapshot)?;
        symbols::name_modules(&mut capture, &snapshot)?;
        capture.run.iter_mut().for_each(|run| self.label(run));
        capture.machine.module_version = self.device.info().module_version.clone();
        capture.machine.tsc_khz = self.device.info().tsc_khz;
        describe_running(&mut capture);
        Ok(capture)
    }

    /// Moves user-mode samples into their programs and libraries, if this run follows those.
    pub fn name_user_mode(&mut self, capture: &mut Capture) {
        let is_own = capture.run.as_ref().is_some_and(|run| self.owns(run));
        if let Some(mappings) = self.mappings.as_mut().filter(|_| is_own) {
            mappings.name(capture);
        }
    }

    /// Stops the run, and gives its counts.
    pub fn finish(&self) -> Result<Capture, Error> {
        self.stop()?;
        let capture = self.counts()?;
        if !capture.run.as_ref().is_some_and(|run| self.owns(run)) {
            return Err(Error::Replaced);
        }
        Ok(capture)
    }

    fn label(&self, run: &mut Run) {
        if self.owns(run) {
            for (event, label) in run.settings.events.iter_mut().zip(&self.labels) {
                event.label.clone_from(label);
            }
        }
    }
}

/// Notes that a capture is of this machine's running kernel.
pub(crate) fn describe_running(capture: &mut Capture) {
    capture.machine.hostname = host::hostname();
    capture.machine.kernel_release = host::kernel_release();
    capture.image_mut(ImageId::VMLINUX).build_id = symbols::running_build_id();
}
