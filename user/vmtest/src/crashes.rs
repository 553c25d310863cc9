// SPDX-License-Identifier: MIT OR Apache-2.0
//! Booting again after a crash in which kprof had no part.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::Output;

/// How `scripts/vm` names such crashes. On a busy host the first ends a few wake-ups in a hundred,
/// and the second a rare boot.
const VERDICTS: [&str; 2] = [
    "the guest failed: the emulator crashed while waking",
    "the guest failed: Linux crashed before any module of ours was loaded",
];

/// All the scenarios together seldom meet one, so a second points at the guest.
const ALLOWED: u32 = 1;

/// Those of every guest that this process has booted.
pub static CRASHES: Crashes = Crashes::new();

/// Counts the crashes in which kprof had no part.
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
            if !VERDICTS.iter().any(|text| output.stderr.contains(text)) {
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
