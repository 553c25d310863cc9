// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof diff`

use crate::{Folder, KPROF, assert_lines, captures};
use kprof::model::{Builder, Capture, EventKind, Location, Metric, Mode, Run};
use serde_json::Value;

fn flat(samples: &[(&str, u64)]) -> Capture {
    let mut builder = Builder::new(Mode::Pc);
    for &(place, weight) in samples {
        builder.sample(&[place], weight);
    }
    builder.finish()
}

fn changed(mut capture: Capture, change: impl FnOnce(&mut Run)) -> Capture {
    change(capture.run.as_mut().unwrap());
    capture
}

fn pair(before: &Capture, after: &Capture) -> Folder {
    let folder = Folder::with(after);
    std::fs::write(folder.path("kprof.data.old"), before.to_bytes().unwrap()).unwrap();
    folder
}

fn json(folder: &Folder, options: &str) -> Value {
    serde_json::from_str(&folder.kprof(&format!("diff --format json {options}"))).unwrap()
}

fn significant(folder: &Folder, options: &str) -> Vec<String> {
    let diff = json(folder, options);
    let rows = diff["rows"].as_array().unwrap().iter();
    rows.filter(|row| row["significant"] == true)
        .map(|row| row["symbol"].as_str().unwrap().into())
        .collect()
}

#[test]
fn sets_noise_apart_and_gates() {
    let folder = pair(
        &flat(&[("m:slow", 10_000), ("same", 5_000), ("old", 300)]),
        &flat(&[
            ("same", 5_100),
            ("m:slow", 11_000),
            ("blip", 3),
            ("young", 90),
        ]),
    );
    let table = folder.kprof("diff");
    assert_lines(
        &table,
        &[
            "10000 11000 +1000 +10.0% +5.3% to +14.9% m slow",
            "300 0 -300 gone -100% to -9?.?% vmlinux old",
            "0 90 +90 new +*% or more vmlinux young",
        ],
    );
    let (_, noise) = table.split_once("within sampling noise").unwrap();
    assert_lines(noise, &["5000 5100 +100 +2.0% * same", "0 3 +3 new * blip"]);
    assert!(!table.contains('\x1b'));
    assert_eq!(significant(&folder, ""), ["slow", "old", "young"]);
    assert_lines(
        &folder.kprof("diff --format csv"),
        &[
            "image,symbol,significant,*",
            "m,slow,true,10000.0,11000.0,*",
        ],
    );

    let status = |options: &[&str]| {
        folder
            .run(KPROF, &[&["diff"], options].concat())
            .status
            .code()
    };
    assert_eq!(status(&["--fail-above", "9", "-t", "1"]), Some(1));
    assert_eq!(status(&["--fail-above", "11", "-t", "1"]), Some(0));
    assert_eq!(status(&["--fail-above", "11"]), Some(1));
    assert_eq!(status(&["--fail-above", "0", "--symbol", "same"]), Some(0));
    assert_eq!(status(&["--fail-above", "nan"]), Some(2));
    assert_eq!(status(&["kprof.data"]), Some(2));
}

#[test]
fn judges_by_interrupts_and_over_all_symbols() {
    let [mut before, mut after] = [10_000, 11_000].map(|count| flat(&[("f", count)]));
    assert_eq!(significant(&pair(&before, &after), ""), ["f"]);
    before.tables[0].update(|_, row| row.values[Metric::Interrupts] = 100);
    after.tables[0].update(|_, row| row.values[Metric::Interrupts] = 110);
    assert!(significant(&pair(&before, &after), "").is_empty());

    // 3.4 standard deviations are rare in one symbol, but not among a thousand.
    let names: Vec<_> = (0..1000).map(|n| format!("other_{n}")).collect();
    let with_others = |count| {
        let others = names.iter().map(|name| (name.as_str(), 10));
        flat(&Vec::from_iter(others.chain([("f", count)])))
    };
    let folder = pair(&with_others(10_000), &with_others(10_490));
    assert!(significant(&folder, "").is_empty());
    assert_eq!(significant(&folder, "--symbol f"), ["f"]);
}

#[test]
fn matches_across_builds_periods_and_durations() {
    let build = |places: [&str; 4], pid, weight, period| {
        let mut builder = Builder::new(Mode::Pc);
        builder.task(pid, "cat");
        places
            .iter()
            .for_each(|place| _ = builder.sample(&[place], weight));
        builder.sample(&[], weight).location = Location::user(0);
        changed(builder.finish(), |run| {
            run.settings.events[0].period = period
        })
    };
    let before = build(
        [
            "f.isra.0",
            "m:g.llvm.12",
            "m:_RNvCs1_3foo3bar",
            "[bpf]:bpf_prog_0123456789abcdef_x",
        ],
        7,
        4000,
        1000,
    );
    let after = build(
        [
            "m:_RNvCs2_3foo3bar",
            "[bpf]:bpf_prog_fedcba9876543210_x",
            "m:g.llvm.34",
            "f",
        ],
        8,
        1000,
        4000,
    );
    let table = pair(&before, &after).kprof("diff");
    for name in [
        "vmlinux f",
        "m g",
        "m foo::bar",
        "[bpf] bpf_prog_x",
        "[user] cat",
    ] {
        assert_lines(&table, &[&format!("4000 4000 +0 +0.0% * {name}")]);
    }

    let longer = changed(flat(&[("f", 3000)]), |run| run.duration_ns *= 3);
    let folder = pair(&flat(&[("f", 1000)]), &longer);
    assert_eq!(significant(&folder, ""), ["f"]);
    assert!(significant(&folder, "--compare rate").is_empty());
    assert!(significant(&folder, "--compare share").is_empty());
}

#[test]
fn warns_of_other_events_and_refuses_what_has_no_samples() {
    let misses = changed(captures::flat(), |run| {
        run.settings.events[0].kind = EventKind::CacheMisses;
    });
    let folder = pair(&captures::flat(), &misses);
    let stderr = String::from_utf8(folder.run(KPROF, &["diff"]).stderr).unwrap();
    assert!(
        stderr.contains("warning: the profiles are of different events, cycles and cache-misses")
    );
    assert_eq!(json(&folder, "")["compare"], "share");
    folder.refuses("diff --symbol nothing", "the filters match no samples");
    folder.refuses("diff -o kprof.data", "is a capture");
    folder.refuses("diff kprof.data missing", "missing: ");
    pair(&captures::sleeps(), &misses).refuses("diff", "the after profile: this diff needs times");
    pair(&misses, &flat(&[])).refuses("diff", "the after profile has no samples");
    Folder::with(&misses).refuses("diff", "run `kprof record` twice");
}

#[test]
fn the_flame_graph_colours_only_real_changes() {
    let stacks = |slow, fast, same| {
        let mut builder = Builder::new(Mode::Backtrace);
        for (leaf, weight) in [("m:slow", slow), ("fast", fast), ("same", same)] {
            builder.sample(&["entry", leaf], weight);
        }
        builder.finish()
    };
    let svg = pair(&stacks(1000, 2000, 1000), &stacks(2000, 1000, 1060))
        .kprof("diff --format flamegraph");
    let fill = |name: &str| {
        let (_, rest) = svg.split_once(&format!("<title>{name} (")).unwrap();
        let (_, rest) = rest.split_once("rgb(").unwrap();
        let parts = rest[..rest.find(')').unwrap()].split(',');
        Vec::from_iter(parts.map(|part| part.parse::<u8>().unwrap()))
    };
    let (slow, fast, same) = (fill("slow [m]"), fill("fast"), fill("same"));
    assert!(slow[0] > slow[2] && fast[0] < fast[2] && same[0] == same[2]);

    let hostile = pair(&captures::flat(), &captures::hostile());
    for format in ["table --all", "csv", "flamegraph"] {
        let text = hostile.kprof(&format!("diff --format {format}"));
        assert!(!text.contains('\x1b') && !text.contains("\nfn=y") && !text.contains("\"=cmd"));
        assert!(format != "flamegraph" || text.contains("&lt;/script&gt;"));
    }
}
