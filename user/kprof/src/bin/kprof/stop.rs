// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof stop`

use anyhow::Result;
use kprof::console::say;
use kprof::device::Device;
use kprof::report;

pub fn run() -> Result<()> {
    let device = Device::open()?;
    if !stop(&device)? {
        say("no run is going");
    } else if let Some(run) = device.status()?.run {
        say(report::summary(&run));
        report::warnings(&run).into_iter().for_each(say);
    }
    Ok(())
}

/// Stops the run, and tells whether one was going.
pub fn stop(device: &Device) -> Result<bool> {
    let going = device.status()?.run.filter(|run| run.running);
    if let Some(run) = &going {
        device.stop(run.id)?;
    }
    Ok(going.is_some())
}
