// SPDX-License-Identifier: MIT OR Apache-2.0
//! Booting again after the emulator has crashed.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Output;

/// On a busy host the emulator crashes at a few wake-ups in a hundred, also without kprof. All the
/// scenarios together wake a guest only a few times, so a second crash points at the guest.
const ALLOWED: u32 = 1;

/// Those of every guest that this process has booted.
pub static CRASHES: Crashes = Crashes::new();

/// Counts the emulator's crashes while it wakes a suspended guest.
#[derive(Default)]
pub struct Crashes(AtomicU32);

impl Crashes {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn count(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Boots again after each crash that is allowed. Any other is the result, and so a failure.
    pub fn retry(&self, mut boot: impl FnMut() -> Output) -> Output {
        loop {
            let mut output = boot();
            if !output.stderr.contains("the emulator crashed while waking") {
                return output;
            }
            let count = self.0.fetch_add(1, Relaxed) + 1;
            if count > ALLOWED {
                output.stderr += &format!("that is crash {count}, and {ALLOWED} is allowed\n");
                return output;
            }
        }
    }
}
