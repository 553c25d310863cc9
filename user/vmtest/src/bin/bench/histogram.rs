// SPDX-License-Identifier: MIT OR Apache-2.0
//! kprof-read beside readprofile, on a saved histogram of the stock kernel.

use vmtest::Vm;

use crate::native::{Folder, METHOD};
use crate::table::{Target, row};

const SCRIPT: &str = r#"
insmod kprof.ko; kpwork-ext4 0
kprof start --source direct --period 10007
kpwork-syscalls 10000; kpwork-tcp 4000; kpwork-ext4 1000
kprof stop; cp /dev/kprof /tmp/profile; cp /tmp/profile System.map /share
"#;

pub fn run() {
    let folder = Folder::new("histogram");
    (Vm::new().icount().share(&folder.0).timeout(1800)).run(SCRIPT);
    // The lines that readprofile can read: code, with names that fit its buffer.
    folder.run("grep -E '^.{16} [TtWw] .{1,100}$' System.map >map");
    let [table, alike, readprofile] = folder.race(
        9,
        [
            ("kprof-read -m map -p profile", 10),
            ("kprof-read -m map -p profile --format readprofile", 10),
            ("readprofile -m map -p profile", 10),
        ],
    );
    let [own, theirs] = ["1.out", "2.out"].map(|output| {
        let text = folder.text(output);
        let total = text
            .lines()
            .last()
            .and_then(|line| line.split_once(" total"));
        let total = total.expect("the last line is the total").0.trim();
        total.parse::<f64>().expect("a count")
    });
    vmtest::assert_near("the total", own, theirs, theirs * 0.01);

    println!(
        "A histogram of {:.1} MiB with {own} samples, and a map of {} symbols, {METHOD}.",
        folder.kib("profile") / 1024.0,
        folder.text("map").lines().count()
    );
    for (what, usage) in [("kprof-read", table), ("in readprofile's layout", alike)] {
        let peer = ("readprofile", readprofile.ms);
        row(what, "ms", usage.ms, peer, Target::Faster(3.0));
    }
}
