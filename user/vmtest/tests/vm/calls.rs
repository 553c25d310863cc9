// SPDX-License-Identifier: MIT OR Apache-2.0
//! The modes that count calls.

use vmtest::{Report, Trial, Vm, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("calls::are_exact_on_four_cpus", are_exact_on_four_cpus),
        scenario("calls::whole_kernel_under_load", whole_kernel_under_load),
    ]
}

fn calls(report: &Report, keep: impl Fn(&serde_json::Value) -> bool) -> f64 {
    let kept = report.rows().iter().filter(|row| keep(row));
    kept.map(|row| row["calls"].as_f64().unwrap()).sum()
}

#[track_caller]
fn assert_calls_balance(report: &Report) {
    let missing = report.number("calls_filtered") + report.number("calls_lost");
    assert_eq!(calls(report, |_| true) + missing, report.number("calls"));
}

fn are_exact_on_four_cpus() {
    let out = Vm::new().smp(4).run(
        r#"insmod kprof.ko; insmod kpwork.ko; insmod kpwork_stacks.ko
        work() { kprof record "$@" -- sh -c 'echo calls 100000 >/proc/kpwork'; }
        work --mode call-graph --functions mod:kpwork
        section arcs; kprof report --arcs --format json
        kprof start --mode call-count --functions mod:kpwork_stacks,kpwork_coun\* 2>/tmp/said
        echo calls 100000 >/proc/kpwork
        kprof stop
        section counts; kprof report /dev/kprof --format json
        section said; cat /tmp/said
        umount /sys/kernel/tracing
        section listed; kprof functions 'stacks_[du]*' | tr -s ' '
        section nothing; fails kprof start --mode call-count --functions kpwork_counted,no_such_\*
        mount -t tracefs none /sys/kernel/tracing
        section hooked; grep -c kpwork /sys/kernel/tracing/enabled_functions || true"#,
    );
    let arcs = out.report("arcs");
    assert_calls_balance(&arcs);
    let from = |caller| {
        calls(&arcs, |row| {
            row["caller"] == caller && row["symbol"] == "kpwork_counted"
        })
    };
    assert_eq!(
        [from("kpwork_caller_a"), from("kpwork_caller_b")],
        [400_000.0, 800_000.0]
    );
    assert_eq!(
        calls(&arcs, |row| row["symbol"] == "kpwork_counted"),
        1_200_000.0
    );
    assert_eq!(calls(&arcs, |row| row["image"] != "kpwork"), 0.0);

    let counts = out.report("counts");
    assert_eq!(
        calls(&counts, |row| row["symbol"] == "kpwork_counted"),
        1_200_000.0
    );
    assert_eq!(counts.number("calls"), 1_200_000.0);

    out.assert_has("said", &["cannot count 1 of", ": stacks_unhooked"]);
    out.assert_has(
        "listed",
        &[
            "yes kpwork_stacks stacks_deep",
            "no kpwork_stacks stacks_unhooked",
        ],
    );
    out.assert_has("nothing", &["no_such_*", "status 1"]);
    assert_eq!(out.number("hooked"), 0.0, "hooks left on after the runs");
}

fn whole_kernel_under_load() {
    let out = Vm::new().smp(4).run(
        r#"insmod kprof.ko; insmod kpwork.ko; kpwork-ext4 0
        kprof record --mode annotated --source direct -- sh -ec '
            kpwork-ext4 100 & kpwork-tcp 300 & kpwork-syscalls 1000 &
            insmod kpwork_red.ko; echo 5 >/sys/module/kpwork_red/parameters/run; rmmod kpwork_red
            echo calls 1000 >/proc/kpwork; echo chains 5 >/proc/kpwork; wait'
        section all; kprof report --format json
        cd /tmp; kprof export /work/kprof.data --format gmon -o gmon.out
        section symbols; grep -E ' (kpwork_counted|vfs_write)$' gmon.out.syms
        kprof record --mode call-graph --table-kib 16 --totals-kib 64 -- kpwork-ext4 20
        section full; kprof report --format json"#,
    );
    let all = out.report("all");
    all.assert_balanced();
    assert_calls_balance(&all);
    assert!(all.number("recorded") > 100.0 && all.number("calls") > 500_000.0);
    assert_eq!(all.number("calls_lost"), 0.0);
    assert_eq!(
        calls(&all, |row| row["symbol"] == "kpwork_counted"),
        12_000.0
    );
    assert_eq!(calls(&all, |row| row["symbol"] == "kpwork_in_irq"), 5.0);
    assert!(calls(&all, |row| row["image"] == "ext4") > 1000.0);
    out.assert_has("symbols", &["kpwork_counted", "vfs_write"]);

    let full = out.report("full");
    assert_calls_balance(&full);
    assert!(full.number("calls_lost") > 0.0);
    out.assert_has("full", &["calls lost"]);
}
