// SPDX-License-Identifier: MIT OR Apache-2.0
//! The real tools read the exports and print kprof's own totals.

use crate::{Folder, assert_lines, captures};
use kprof::model::{Capture, Mode};

/// Exports a capture to the file `out`, and runs a shell command among the peers.
fn read_with(capture: &Capture, format: &str, command: &str) -> String {
    let folder = Folder::with(capture);
    folder.kprof(&format!("export --format {format} -o out"));
    let peers = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/peers");
    folder.output(peers, &["--", "sh", "-ec", command])
}

#[test]
fn gprof_sees_modules_and_loses_no_count() {
    let gprof = |capture| read_with(&capture, "gmon", "gprof -b -S out.syms /bin/true out");
    assert_lines(
        &gprof(captures::calls(Mode::Annotated)),
        &[
            "Each sample counts as 1 samples.",
            "100.00 6000000000.00 6000000000.00 5000000007 * lookup",
            "0.00 6000070000.00 70000.00 40 * lock",
            "0.00 6000070005.00 5.00 idle",
            "* 30/40 lookup [?]",
            "* 10/40 write [?]",
        ],
    );
    assert_lines(
        &gprof(captures::calls(Mode::CallCount)),
        &["0.00 0.00 0.00 40 * lock"],
    );
    assert_lines(
        &gprof(captures::stacks()),
        &["85.10 85100.00 85100.00 * lock", "* 73000/85100 lookup [?]"],
    );
    assert_lines(
        &gprof(captures::hostile()),
        &["12.50 8.00 1.00 *", "12.50 * a;b_12"],
    );
    let flat = read_with(
        &captures::flat(),
        "gmon",
        "gprof -bp -S out.syms /bin/true out",
    );
    assert_lines(
        &flat,
        &["57.14 4.00 4.00 read_[ext4]", "42.86 7.00 3.00 read"],
    );
}

#[test]
fn pprof_agrees_on_self_and_total() {
    let pprof = |capture, views: &str| {
        let command =
            format!("for view in {views}; do go tool pprof -nodefraction=0 $view out; done");
        read_with(&capture, "pprof", &command)
    };
    assert_lines(
        &pprof(captures::stacks(), "-top -tags '-top -sample_index=cycles'"),
        &[
            "Showing nodes accounting for 100000, 100% of 100000 total",
            "85100 85.10% * 85100 85.10% lock",
            "5900 5.90% * 17900 17.90% walk",
            "0 0% * 73000 73.00% lookup",
            "0 0% * 2000 2.00% [broken stack]",
            "1000* 1.00%): 1",
            "100000* (*100%): cat",
            "* of 10000000000 total",
        ],
    );
    assert_lines(
        &pprof(captures::sleeps(), "-top '-top -sample_index=switches'"),
        &["0 0% * 41ms 82.00% nap", "0 0% * 20 83.33% copy"],
    );
    assert_lines(
        &pprof(
            captures::calls(Mode::Annotated),
            "-top '-top -sample_index=calls'",
        ),
        &["6000000000 * lookup", "5000000007 * lookup", "40 * lock"],
    );
    assert_lines(
        &pprof(captures::flat(), "-top"),
        &["4 57.14% * read [ext4]", "3 42.86% * read"],
    );
    assert_lines(
        &pprof(captures::hostile(), "-top"),
        &["1 12.50% * </script>&\"", "* of 8 total"],
    );
}

#[test]
fn callgrind_annotate_agrees_on_self_and_total() {
    let annotate = |capture, flags: &str| {
        let command = format!("callgrind_annotate --threshold=100 --show-percs=no {flags} out");
        read_with(&capture, "callgrind", &command)
    };
    assert_lines(
        &annotate(captures::stacks(), ""),
        &[
            "100,000 PROGRAM TOTALS",
            "85,100 [vmlinux]:lock *",
            "5,900 [vmlinux]:walk *",
        ],
    );
    assert_lines(
        &annotate(captures::stacks(), "--inclusive=yes"),
        &[
            "17,900 [vmlinux]:walk *",
            "73,000 [ext4]:lookup [ext4]",
            "97,000 [vmlinux]:entry *",
        ],
    );
    assert_lines(
        &annotate(captures::calls(Mode::Annotated), "--tree=caller"),
        &[
            "6,000,070,005 5,000,000,047 PROGRAM TOTALS",
            "* < [vmlinux]:write (10x) *",
        ],
    );
    assert_lines(
        &annotate(captures::sleeps(), "--inclusive=yes"),
        &["4 40,000,000 1,000,000 [m]:nap [m]"],
    );
    assert_lines(
        &annotate(captures::hostile(), ""),
        &[
            "8 PROGRAM TOTALS",
            "1 [vmlinux]:x\\x0afn=y\\x1b *",
            "1 [vmlinux]:(1) z*",
        ],
    );
}

/// Prints each frame of a flame graph as Chromium has it: its title, a bar, and its colour.
const FRAMES: &str = r#"mv out out.svg
    chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
        --user-data-dir=profile --dump-dom "file://$PWD/out.svg" 2>/dev/null >dom
    grep -c parsererror dom || true
    perl -ne 'print "$1 | $2\n" while /<title>([^<]*)<\/title><rect[^>]* fill="rgb\(([\d,]*)/g' dom"#;

#[test]
fn chromium_shows_the_flame_graph_coloured_by_image() {
    let frames = read_with(&captures::stacks(), "flamegraph", FRAMES);
    assert_lines(&frames, &["0", "all (100,000 samples, 100%) | *"]);
    let is_warm = |title: &str| {
        let colour = frames
            .lines()
            .find_map(|line| line.strip_prefix(title))
            .expect(title);
        let parts: Vec<u8> = colour
            .split(',')
            .map(|part| part.parse().unwrap())
            .collect();
        parts[0] > parts[2]
    };
    assert!(is_warm("entry (97,000 samples, 97.00%) | "));
    assert!(is_warm("lock (71,000 samples, 71.00%) | "));
    assert!(!is_warm("lookup [ext4] (71,000 samples, 71.00%) | "));

    let frames = read_with(&captures::hostile(), "flamegraph", FRAMES);
    assert_lines(
        &frames,
        &[
            "0",
            "all (8 samples, 100%) | *",
            "&lt;/script&gt;&amp;\" (1 samples, *",
        ],
    );
}

#[test]
fn pprof_focuses_on_a_cpu_or_a_process_by_its_number() {
    for (tag, kept) in [("cpu=0", 99_000), ("cpu=1", 1_000), ("pid=42", 100_000)] {
        let command = format!("go tool pprof -top -nodefraction=0 -tagfocus={tag} out");
        let shown = format!("Showing nodes accounting for {kept}, * of 100000 total");
        assert_lines(
            &read_with(&captures::stacks(), "pprof", &command),
            &[&shown],
        );
    }
}
