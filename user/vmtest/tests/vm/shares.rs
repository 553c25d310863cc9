// SPDX-License-Identifier: MIT OR Apache-2.0
//! Judging a profile of kpwork's `profile` job by the times that the job itself measured.

use vmtest::{Output, Report, assert_near};

/// The start of a script. It lets the boot settle, and times the job while nothing samples it.
pub const TRUTH: &str = "
insmod kpwork.ko; sleep 5
echo profile 100 >/proc/kpwork
section truth; cat /proc/kpwork
";

/// Asserts that each of the job's functions has its true share, within sampling error.
#[track_caller]
pub fn assert_true_shares(out: &Output, what: &str, profile: &Report) {
    profile.assert_balanced();
    let truth = out.numbers("truth");
    assert_eq!(truth.len(), 3);
    let whole: f64 = truth.values().sum();
    let samples = |function| profile.samples("vmlinux", function);
    let in_job: f64 = truth.keys().copied().map(samples).sum();
    for (function, time) in &truth {
        let (what, share) = (format!("{what}: {function}"), samples(function) / in_job);
        assert_share(profile, &what, share, time / whole, in_job);
    }
}

/// Asserts that a `share` of so many of the profile's `samples` is within sampling error of `truth`.
#[track_caller]
pub fn assert_share(profile: &Report, what: &str, share: f64, truth: f64, samples: f64) {
    // A stretched sample weighs several periods, and is still one observation.
    let observations = profile.number("interrupts") * samples / profile.number("taken");
    assert!(observations >= 400.0, "{what}: {observations} interrupts");
    let error = (truth * (1.0 - truth) / observations).sqrt();
    println!("{what} has {share:.4}, and truly {truth:.4} ± {error:.4}");
    assert_near(what, share, truth, 4.0 * error);
}
