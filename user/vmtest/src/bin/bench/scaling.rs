// SPDX-License-Identifier: MIT OR Apache-2.0
//! How a report's time and memory grow with the number of distinct stacks.

use std::process::Command;

use vmtest::checkout;

use crate::native::{Folder, METHOD};
use crate::table::{Target, row};

pub fn run() {
    let folder = Folder::new("scaling");
    for count in ["50000", "500000"] {
        let status = Command::new(env!("CARGO"))
            .args(["run", "--quiet", "--locked", "--release", "-p", "kprof"])
            .args(["--example", "many_stacks", "--", count])
            .arg(folder.0.join(count))
            .current_dir(checkout().join("user"))
            .status();
        assert!(status.is_ok_and(|status| status.success()), "many_stacks");
    }
    println!("Reports on 500,000 generated stacks, {METHOD}.");
    for report in ["report", "report --tree"] {
        let [few, many] = [50_000, 500_000].map(|count| format!("kprof {report} {count}"));
        let [few, many] = folder.race(5, [(&few, 5), (&many, 1)]);
        for (unit, own, theirs) in [
            ("ms", many.ms, few.ms),
            ("MiB", many.peak_mib, few.peak_mib),
        ] {
            let peer = ("50,000 stacks", theirs);
            row(report, unit, own, peer, Target::AtMost(12.0));
        }
    }
}
