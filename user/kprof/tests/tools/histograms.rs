// SPDX-License-Identifier: MIT OR Apache-2.0
//! Saved histograms, and readprofile's flags.

use crate::support::{COUNTS, Folder, MAP, TABLE, histogram};
use serde_json::Value;

const READ: &str = "kprof-read -m map -p profile";

fn swapped(bytes: &[u8]) -> Vec<u8> {
    bytes
        .chunks(4)
        .flat_map(|word| word.iter().rev().copied())
        .collect()
}

#[test]
fn any_step_and_either_byte_order_give_the_true_totals() {
    let folder = Folder::new();
    for step in [1, 2, 4, 16] {
        for bytes in [histogram(step, COUNTS), swapped(&histogram(step, COUNTS))] {
            folder.write("profile", bytes);
            assert_eq!(folder.ok(READ), TABLE, "step {step}");
            assert_eq!(
                folder.ok("kprof-read -ip profile"),
                format!("Sampling_step: {step}\n")
            );
        }
    }
    folder.refuses(&format!("{READ} -n"), &["other byte order"]);
    // 256 is a power of two in both byte orders, and these counts look best swapped.
    folder.write("profile", histogram(256, &[(0, 1 << 24)]));
    assert_eq!(folder.rows(READ), ["alpha=16777216"]);
    folder
        .run(READ)
        .assert_says(&["can span several functions"]);
    folder.write("profile", swapped(&histogram(256, &[(0, 7)])));
    assert_eq!(folder.rows(READ), ["alpha=7"]);
}

#[test]
fn the_devices_last_word_is_unknown_but_the_kernels_last_bin_is_not() {
    let folder = Folder::new();
    let bins = histogram(4, &[(248, u32::MAX), (252, u32::MAX)]);
    folder.write("profile", &bins);
    assert_eq!(folder.rows(READ), ["idle=8589934590"]);
    folder.write("profile", [&bins[..], &5u32.to_ne_bytes()].concat());
    assert_eq!(folder.rows(READ), ["idle=8589934590", "[unknown]=5"]);
    assert!(
        folder
            .ok(READ)
            .ends_with("[unknown]  [unknown] (outside the core kernel's text)\n")
    );
}

#[test]
fn what_a_histogram_cannot_tell_is_null() {
    let folder = Folder::new();
    let report = folder.json("gzip profile; kprof-read -m map -p profile.gz");
    for key in [
        "source",
        "event",
        "period",
        "interrupts",
        "taken",
        "filtered",
        "lost",
    ] {
        assert_eq!(report.get(key), Some(&Value::Null), "{key}");
    }
    assert_eq!(report["recorded"], 1110);
    assert_eq!(report["rows"][0]["image"], "vmlinux");
    folder.refuses(
        "kprof report profile.gz -m map --by cpu",
        &["a histogram's addresses"],
    );
}

#[test]
fn a_bad_histogram_is_refused_with_its_cause() {
    let folder = Folder::new();
    let whole = histogram(4, COUNTS);
    let cases: [(&[u8], &str); 8] = [
        (b"", "is empty"),
        (&whole[..3], "cut short"),
        (&whole[..4], "cut short"),
        (&whole[..101], "cut short"),
        (&whole[..100], "cut short"),
        (&[0; 260], "neither"),
        (MAP.as_bytes(), "neither"),
        (b"PERFILE2h\0\0\0", "perf report"),
    ];
    for (bytes, cause) in cases {
        folder.write("profile", bytes);
        folder.refuses(READ, &[cause]);
    }
    folder.refuses(
        &format!("truncate -s 513M profile; {READ}"),
        &["limit of 512 MiB"],
    );
    folder.refuses("kprof-read -p nowhere", &["nowhere", "No such file"]);
}

#[test]
fn readprofiles_layouts() {
    let folder = Folder::new();
    let plain = "    10 alpha                                      0.6250
   100 beta                                       6.2500
  1000 gamma                                     62.5000
     0 *unknown*
  1110 total                                      4.3359
";
    assert_eq!(folder.ok(&format!("{READ} --format readprofile")), plain);
    let linked =
        "ln -s $(command -v kprof-read) readprofile; ./readprofile --mapfile map --profile profile";
    assert_eq!(folder.ok(linked), plain);
    let line = |flag, n| {
        folder
            .ok(&format!("{READ} {flag}"))
            .lines()
            .nth(n)
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        line("-a", 3),
        "     0 idle                                       0.0000"
    );
    assert_eq!(
        line("-v", 1),
        "ffffffff81000010 beta                                        100   6.2500"
    );
    assert_eq!(
        line("--verbose", 4),
        "0000000000000000 total                                      1110   4.3359"
    );
    assert!(folder.ok(&format!("{READ} -b")).starts_with(
        "alpha:\n\tffffffff81000000\t4\n\tffffffff8100000c\t6\n  total\t\t\t\t10\nbeta:\n"
    ));
    assert_eq!(line("-s", 1), "\t0xffffffff81000000\talpha+0\t4");
    assert_eq!(line("-s", 2), "\t0xffffffff81000004\talpha+0x4\t0");
    assert_eq!(line("--counters", 4), "\t0xffffffff8100000c\talpha+0xc\t6");
    assert_eq!(
        folder.run(&format!("{READ} -v --format json")).status,
        Some(2)
    );
}

#[test]
fn reset_leaves_a_saved_file_alone() {
    let folder = Folder::new();
    folder.refuses("kprof-read -r -p profile", &["saved file"]);
    assert_eq!(folder.ok(READ), TABLE);
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    let folder = Folder::new();
    for format in ["table", "json", "csv", "readprofile"] {
        let closed = "exec 3> >(true); wait $!";
        folder.ok(&format!("{closed}; {READ} --format {format} >&3 2>&3"));
        let ran = folder.run(&format!("{READ} --format {format} >/dev/full"));
        assert_eq!(ran.status, Some(1));
        ran.assert_says(&["No space left"]);
    }
}
