// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof merge`

use crate::support::{Dice, Folder};
use kprof::model::{Builder, Capture, EventKind, ImageId, Location, Metric, Mode, Source};
use serde_json::json;
use std::collections::BTreeMap;

/// A capture of `build` of the kernel and its modules, whose functions lie in the order given.
fn capture(build: &str, mode: Mode, layout: &[&str], samples: &[(&[&str], u64)]) -> Capture {
    let mut builder = Builder::new(mode);
    for function in layout {
        builder.location(function);
    }
    builder.task(build.len() as u32 + 100, "cat");
    for (chain, weight) in samples {
        builder.sample(chain, *weight);
    }
    let mut capture = builder.finish();
    for image in capture.images.iter_mut().filter(|i| i.kind.has_file()) {
        image.build_id = Some(build.into());
        image.runtime_base = 0xffff_ffff_9a00_0000;
    }
    capture
}

fn flat(build: &str, samples: &[(&[&str], u64)]) -> Capture {
    capture(build, Mode::Pc, &["a", "b"], samples)
}

fn with_period(mut capture: Capture, period: u64, tsc_khz: u32) -> Capture {
    capture.run.as_mut().unwrap().settings.events[0].period = period;
    capture.machine.tsc_khz = tsc_khz;
    capture
}

/// Saves the captures as `0`, `1` and so on, each as a run of its own.
fn saved(captures: impl IntoIterator<Item = Capture>) -> Folder {
    let folder = Folder::new();
    for (n, mut capture) in (0..).zip(captures) {
        capture.run.as_mut().unwrap().id = n;
        folder.write(&n.to_string(), capture.to_bytes().unwrap());
    }
    folder
}

fn read(folder: &Folder, name: &str) -> Capture {
    Capture::from_bytes(&std::fs::read(folder.path(name)).unwrap()).unwrap()
}

#[test]
fn a_thousand_captures_add_up_exactly_in_bounded_memory() {
    let names = Vec::from_iter((0..60).map(|n| format!("{}f{n}", ["", "nic:"][n % 2])));
    let (mut dice, mut truth) = (Dice(1), BTreeMap::<String, u64>::new());
    let folder = saved((0..1000).map(|n| {
        // Each is of another build, with its functions in other places.
        let mut builder = Builder::new(Mode::Backtrace);
        builder.task(n, "worker");
        for _ in 0..1000 {
            let chain = [dice.below(10), dice.below(60)].map(|index| names[index].as_str());
            let weight = 1 + dice.below(1 << 30) as u64;
            let place = format!("{}+{}", chain[1], dice.below(256));
            builder.sample(&[chain[0], &place], weight);
            *truth
                .entry(chain.join(";").replace("nic:", ""))
                .or_default() += weight;
        }
        let mut capture = builder.finish();
        capture.image_mut(ImageId::VMLINUX).build_id = Some(format!("{n:040x}"));
        capture
    }));
    // Bash's `times` has no peak, so the kernel's own figure is read while the output blocks.
    let peak_kib = |count: u32| -> u64 {
        let line = format!(
            "rm -f pipe; mkfifo pipe; kprof merge $(seq 1 {}) pipe -o sum & exec 3>pipe
             awk '/^VmHWM/ {{ print $2 }}' /proc/$!/status; cat 0 >&3; exec 3>&-; wait $!",
            count - 1
        );
        folder.ok(&line).trim().parse().unwrap()
    };
    let (few, all) = (peak_kib(100), peak_kib(1000));
    println!("peak memory: {few} KiB for 100 captures, {all} KiB for 1,000");
    assert!(all < few + 1024, "{few} KiB grew to {all}");

    let folded = folder.ok("kprof export sum --format folded");
    let stack = |line: &str| {
        let (chain, count) = line.rsplit_once(' ').unwrap();
        (chain.replace(" [nic]", ""), count.parse().unwrap())
    };
    assert_eq!(BTreeMap::from_iter(folded.lines().map(stack)), truth);
    let report = folder.json("kprof report sum --by process");
    assert_eq!(report["taken"], truth.values().sum::<u64>());
    assert_eq!(report["merged"]["sources"], json!({"direct": 1000}));
    assert_eq!(report["duration_ns"], 1_000_000_000_000u64);
    assert_eq!(report["rows"].as_array().unwrap().len(), 1);
    assert_eq!(report["rows"][0]["process"], "worker");
    assert_eq!(report["rows"][0]["pid"], json!(null));
}

#[test]
fn one_build_keeps_its_addresses_whatever_kaslr_did() {
    let mut slid = flat("aa", &[(&["b+8"], 2), (&["b+9"], 4)]);
    slid.image_mut(ImageId::VMLINUX).runtime_base += 0x20_0000;
    slid.image_mut(ImageId::VMLINUX).symbols.remove(0);
    let folder = saved([slid, flat("aa", &[(&["a"], 8), (&["b+8"], 1)])]);
    folder.ok("kprof merge 0 1 -o sum");
    let report = folder.json("kprof report sum -d");
    let b = &report["rows"][1];
    assert_eq!((&b["symbol"], &b["build_id"]), (&json!("b"), &json!("aa")));
    let places = b["addresses"]
        .as_array()
        .unwrap()
        .iter()
        .map(|a| (&a["offset"], &a["samples"]));
    let places = BTreeMap::from_iter(places.map(|(at, n)| (at.as_u64(), n.as_u64())));
    assert_eq!(places, [(Some(8), Some(3)), (Some(9), Some(4))].into());
    assert_eq!(report["warnings"], json!([]));
    assert_eq!(folder.ok("stat -c %a sum"), "600\n");
    assert_eq!(read(&folder, "sum").image(ImageId::VMLINUX).runtime_base, 0);
}

#[test]
fn other_builds_add_up_by_name_and_never_by_offset() {
    let rust = ["_RNvCs1_3foo3bar", "_RNvCs2_3foo3bar"];
    let mut gap = flat("cc", &[(&["a"], 64)]);
    gap.image_mut(ImageId::VMLINUX).symbols.clear();
    let mut stray = flat("aa", &[(&["a"], 128)]);
    stray.tables[0].update(|_, row| row.location = Location::new(ImageId::UNKNOWN, 0xc0de_0000));
    let folder = saved([
        flat("aa", &[(&["a"], 1), (&["b.isra.0"], 2), (&[rust[0]], 4)]),
        capture(
            "bb",
            Mode::Pc,
            &[],
            &[(&["b"], 8), (&[rust[1]], 16), (&["a"], 32)],
        ),
        gap,
        stray,
    ]);
    let rows = [
        "[unknown]=128",
        "[unknown]=64",
        "a=33",
        "foo::bar=20",
        "b=10",
    ];
    for line in [
        "0 1 2 3",
        "3 2 1 0",
        "<(kprof merge 0 3 -o -) <(kprof merge 1 2 -o -)",
    ] {
        folder.ok(&format!("kprof merge {line} -o sum"));
        assert_eq!(folder.rows("kprof report sum"), rows, "{line}");
    }
    let ran = folder.run("kprof report sum");
    ran.assert_says(&["4.00 s in 4 captures", "by function name", "vmlinux"]);
    folder.refuses("kprof annotate a sum", &["merged by function name"]);
    let sum = read(&folder, "sum");
    assert!(sum.locations().all(|at| at.offset() < 0x100));
}

#[test]
fn periods_add_up_without_loss() {
    let one = |period, tsc_khz| with_period(flat("aa", &[(&["a"], 10)]), period, tsc_khz);
    let folder = saved([
        one(2_400_000, 2_400_000),
        one(2_999_998, 2_999_998),
        one(8000, 2_400_000),
        one(12_000, 2_400_000),
    ]);
    let facts = |files: &str| {
        let report = folder.json(&format!("kprof merge {files} -o sum; kprof report sum"));
        assert_eq!(report["per_cpu"][0]["books"]["taken"], report["taken"]);
        assert_eq!(report["rows"][0]["samples"], report["taken"]);
        ["period", "taken", "interrupts"].map(|key| report[key].as_u64().unwrap())
    };
    // A thousand a second on both machines.
    assert_eq!(facts("0 1"), [2_699_999, 20, 20]);
    assert_eq!(facts("sum 0"), [2_599_999, 30, 30]);
    assert_eq!(facts("2 3"), [4000, 50, 20]);
    assert_eq!(facts("0 2 3"), [4000, 6050, 30]);
    let ran = folder.run("kprof report sum");
    ran.assert_says(&["periods differ"]);
    assert!(!ran.stderr.contains("stretched"), "{}", ran.stderr);
    folder
        .run("kprof merge 0 1 -o mean")
        .assert_says(&["a mean"]);
    for files in ["0 1 2", "2 mean"] {
        folder.refuses(&format!("kprof merge {files} -o sum"), &["another rate"]);
    }
    // Twice the machines are no change.
    folder.ok("kprof merge $(yes 2 | head -n 100) -o many; kprof diff 2 many --fail-above 1");
}

#[test]
fn calls_sleeps_sources_and_losses_carry_over() {
    let mut builder = Builder::new(Mode::CallGraph);
    builder.arc(Some("a+4"), "b", 21);
    let calls = builder.finish();
    let mut builder = Builder::new(Mode::Sched);
    builder.task(5, "cat");
    builder.sleep(&["a", "b"], 1, 20, 300);
    let mut timer = flat("aa", &[(&["a"], 1)]);
    let run = timer.run.as_mut().unwrap();
    (run.settings.source, run.books.lost, run.books.taken) = (Source::Timer, 3, 4);
    (run.books.cost_ns, run.settings.user) = (40_000_000, true);
    let folder = saved([calls, builder.finish(), flat("aa", &[(&["a"], 1)]), timer]);

    let ran = folder.run("kprof merge 0 0 -o calls; kprof merge 1 1 -o sleeps");
    ran.assert_says(&["same run as an earlier one"]);
    assert_eq!(folder.json("kprof report calls")["rows"][0]["calls"], 42);
    let sleep = read(&folder, "sleeps").tables[0].row(0).values;
    assert_eq!(
        [Metric::Switches, Metric::AsleepNs, Metric::WaitingNs].map(|metric| sleep[metric]),
        [2, 40, 600]
    );
    assert!(folder.ok("kprof report sleeps").contains("cat"));
    let ran = folder.run("kprof merge 2 3 2 -o sum; kprof merge sum 2 -o sum");
    ran.assert_says(&["source timer", "3 direct, 1 timer", "lost: 3 of 7"]);
    ran.assert_says(&["cost 1.00%", "differ in --user", "adding to what sum had"]);
}

#[test]
fn what_cannot_be_added_is_refused_and_the_output_kept() {
    let mut other_event = flat("aa", &[(&["a"], 1)]);
    other_event.run.as_mut().unwrap().settings.events[0].kind = EventKind::Branches;
    let folder = saved([
        flat("aa", &[(&["a"], 1)]),
        other_event,
        capture("aa", Mode::Backtrace, &[], &[(&["a"], 1)]),
        flat("aa", &[(&["a"], u64::MAX)]),
    ]);
    folder.ok("head -c 50 0 >cut; echo old >sum");
    for (file, words) in [
        ("1", ["1: has event branches", "have cycles"]),
        ("2", ["2: has mode backtrace", "have pc"]),
        ("3", ["3: ", "64 bits"]),
        ("cut", ["cut: ", "cut short"]),
        ("profile", ["profile: ", "not a kprof capture"]),
        ("absent", ["absent: ", "No such file"]),
    ] {
        folder.refuses(&format!("kprof merge 0 {file} -o sum"), &words);
    }
    assert_eq!(folder.ok("cat sum"), "old\n");
}
