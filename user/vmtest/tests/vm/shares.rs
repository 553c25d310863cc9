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
    // A stretched sample weighs several periods, and is still one observation.
    let observations = profile.number("interrupts") * in_job / profile.number("taken");
    assert!(observations >= 400.0, "{what}: {observations} interrupts");
    for (function, time) in &truth {
        let (share, truth) = (samples(function) / in_job, time / whole);
        let error = (truth * (1.0 - truth) / observations).sqrt();
        println!("{what}: {function} has {share:.4}, and truly {truth:.4} ± {error:.4}");
        assert_near(&format!("{what}: {function}"), share, truth, 4.0 * error);
    }
}
