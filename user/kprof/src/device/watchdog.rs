// SPDX-License-Identifier: MIT OR Apache-2.0
//! Pauses the NMI watchdog for a `direct` run, and turns it back on afterwards.
//!
//! A marker file records the pause, so that it outlives a killed tool but not a reboot. Whoever
//! pauses or restores holds a lock on it, so that nobody restores between a pause and its start.

use super::error::Error;
use super::handle::Device;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

const SYSCTL: &str = "/proc/sys/kernel/nmi_watchdog";
const MARKER: &str = "/run/kprof-watchdog-paused";

pub fn is_on() -> bool {
    fs::read_to_string(SYSCTL).is_ok_and(|value| value.trim() == "1")
}

/// Whether kprof has turned the watchdog off, and has yet to turn it back on.
pub fn is_paused() -> bool {
    fs::exists(MARKER).unwrap_or(false)
}

/// Turns the watchdog off. [`restore`] waits until the result is dropped.
pub(crate) fn pause() -> Result<File, Error> {
    let paused = lock_marker(true).and_then(|marker| fs::write(SYSCTL, "0").map(|()| marker));
    paused.map_err(|error| Error::Failed("pause the NMI watchdog", error))
}

/// Turns the watchdog back on if kprof paused it and no longer holds the counters. If it tried, it
/// gives a note of how that went.
#[must_use]
pub fn restore() -> Option<String> {
    let _marker = lock_marker(false).ok()?;
    match Device::open().and_then(|device| device.status()) {
        Ok(status) if !status.holds_counters() => {}
        Err(Error::NotLoaded(_)) => {}
        _ => return None,
    }
    Some(
        match fs::write(SYSCTL, "1").and_then(|()| fs::remove_file(MARKER)) {
            Ok(()) => "turned the NMI watchdog back on".into(),
            Err(error) => format!(
                "cannot turn the NMI watchdog back on ({error}); run `sysctl kernel.nmi_watchdog=1`"
            ),
        },
    )
}

fn lock_marker(create: bool) -> io::Result<File> {
    loop {
        let marker = File::options()
            .write(true)
            .create(create)
            .mode(0o600)
            .open(MARKER)?;
        rustix::fs::flock(&marker, rustix::fs::FlockOperation::LockExclusive)?;
        // The lock's last holder may have removed the file.
        if marker.metadata()?.nlink() > 0 {
            return Ok(marker);
        }
    }
}
