// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof reset`

use anyhow::Result;
use kprof::device::Device;

pub fn run() -> Result<()> {
    reset(&Device::open()?)
}

/// Clears the counts, if there are any.
pub fn reset(device: &Device) -> Result<()> {
    if let Some(run) = device.status()?.run {
        device.reset(run.id)?;
    }
    Ok(())
}
