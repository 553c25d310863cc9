// SPDX-License-Identifier: MIT OR Apache-2.0
//! Runs shell scripts in the guest through `scripts/vm`, for tests and benchmarks.
//!
//! Everything here panics on failure, as assertions do.
#![forbid(unsafe_code)]

mod crashes;
mod output;
mod report;
mod rival;
mod vm;

use std::sync::RwLock;

pub use crashes::{CRASHES, Crashes};
pub use libtest_mimic::Trial;
pub use output::Output;
pub use report::{Report, holds, is_sleep};
pub use vm::{Vm, checkout};

/// The CPU models that have a sound PMU.
pub const PMU_MODELS: [&str; 7] = [
    "intel",
    "intel-legacy",
    "intel-v1",
    "intel-v6",
    "amd",
    "amd-core",
    "amd-legacy",
];

/// Whether `KPROF_KERNEL` has picked the kernel of this name for the guests.
pub fn on_kernel(name: &str) -> bool {
    std::env::var("KPROF_KERNEL").is_ok_and(|kernel| kernel == name)
}

/// Whether the guests run the soak kernel, which Clang has built and whose checkers make the
/// kernel's own work many times dearer.
pub fn on_soak_kernel() -> bool {
    on_kernel("soak")
}

/// Whether the guests run Linux 6, which lacks some of what a scenario may need to set its scene.
pub fn on_linux_6() -> bool {
    std::env::var("KPROF_KERNEL").is_ok_and(|series| series.starts_with("6."))
}

/// How many times dearer than on a stock kernel the kernel's own work may be.
pub fn kernel_slowdown() -> f64 {
    if on_soak_kernel() { 15.0 } else { 1.0 }
}

/// Scenarios share the host, but for those that need it to themselves.
static HOST: RwLock<()> = RwLock::new(());

/// A test that passes unless `body` panics.
pub fn scenario(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        let _shared = HOST.read();
        body();
        Ok(())
    })
}

/// A scenario that is too long for CI, which lists it as ignored. `make soak` runs it.
pub fn long_scenario(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Trial {
    scenario(name, body).with_ignored_flag(true)
}

/// A long scenario beside which no other runs.
pub fn lone_scenario(name: &str, body: fn()) -> Trial {
    let alone = move || {
        let _whole = HOST.write();
        body();
        Ok(())
    };
    Trial::test(name, alone).with_ignored_flag(true)
}

/// A scenario for each of [`PMU_MODELS`]. CI runs one model of each vendor, and the rest are long.
pub fn on_each_model(name: &str, body: fn(&str)) -> Vec<Trial> {
    let on = |model: &'static str| {
        scenario(format!("{name}::{model}"), move || body(model))
            .with_ignored_flag(model.contains('-'))
    };
    PMU_MODELS.map(on).into()
}

/// Asserts that `actual` is at most `tolerance` away from `expected`.
#[track_caller]
pub fn assert_near(what: &str, actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{what} is {actual}, not within {tolerance} of {expected}"
    );
}

/// Like [`assert_near`], for a figure to which the kernel's own work adds.
#[track_caller]
pub fn assert_near_with_overhead(what: &str, actual: f64, expected: f64, tolerance: f64) {
    let range = expected - tolerance..=expected + tolerance * kernel_slowdown();
    assert!(
        range.contains(&actual),
        "{what} is {actual}, not in {range:?}"
    );
}
