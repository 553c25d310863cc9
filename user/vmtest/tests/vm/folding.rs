// SPDX-License-Identifier: MIT OR Apache-2.0
//! A long run in the least memory: old detail is folded away, and what is hot now is seen whole.

use vmtest::{Output, Trial, Vm, long_scenario, on_soak_kernel, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("folding::a_new_hot_spot_after_churn", || {
            after_churn(200, 4)
        }),
        long_scenario("folding::after_5000_processes_and_20_reloads", || {
            after_churn(5000, 20)
        }),
    ]
}

/// The period, and the hot spot's rounds. Each is a million instructions in `kpwork_leaf`.
fn sizes() -> (f64, f64) {
    // A table must hold the samples that are taken during a fold, which the checkers make slow.
    if on_soak_kernel() {
        (1_000_003.0, 1500.0)
    } else {
        (100_003.0, 300.0)
    }
}

/// How far the whole kernel's memory may drift. Each of hundreds of folds allocates over 20 KiB.
const SLACK_KIB: f64 = 1024.0;

/// `top` watches from before the last of the churn, and saves what it has counted since.
const SCRIPT: &str = r#"
    insmod kprof.ko; insmod kpwork_paths.ko; mkfifo keys
    memory() {
        echo "totals $(kprof status --format json | jq .totals_bytes)"
        awk '/^(SUnreclaim|VmallocUsed):/ { kib += $2 } END { print "kernel-kib", kib }' /proc/meminfo
    }
    see() {
        for _ in {1..200}; do
            printf '\f' >&3; sleep 0.2
            [[ $(sed 's/\x1b\[[0-9;?]*[a-zA-Z]/ /g' screen | tr -s ' \r\n\0' ' ') != *$1* ]] || return 0
        done
        echo "top never showed $1" >&2; exit 1
    }
    kprof start -g --source direct --period $PERIOD --table-kib 16 --totals-kib 64
    for ((reload = 1; reload <= RELOADS; reload++)); do
        for ((i = 0; i < PROCESSES / RELOADS; i++)); do /bin/true; done
        if ((reload % 2)); then insmod kpwork_red.ko; else insmod kpwork_red-v2.ko; fi
        echo 20 >/sys/module/kpwork_red/parameters/run; rmmod kpwork_red
        section "memory $reload"; memory
    done

    : >screen; TERM=xterm script -qefac 'stty rows 40 cols 120; exec kprof top' screen <keys >/dev/null &
    exec 3>keys; see 'watching a run'
    section before; kprof status --format json
    insmod kpwork.ko
    for _ in 1 2 3; do
        echo 600 >/sys/module/kpwork_paths/parameters/run
        echo chains $((ROUNDS / 3)) >/proc/kpwork
    done
    echo 600 >/sys/module/kpwork_paths/parameters/run
    section audit; kprof-audit
    kprof stop; see 'has stopped'
    printf 's\25watched\r' >&3; see 'wrote watched'; printf q >&3; wait $!

    kprof save -o whole
    for capture in whole watched; do
        section $capture; kprof report $capture --format json
        section "$capture stacks"; kprof export $capture --format folded
    done
    section names; kprof report whole --by name --format json"#;

fn after_churn(processes: u32, reloads: u32) {
    let (period, rounds) = sizes();
    let out = Vm::new().icount().timeout(3600).run(&format!(
        "PROCESSES={processes} RELOADS={reloads} PERIOD={period} ROUNDS={rounds}; {SCRIPT}"
    ));
    let (before, whole) = (out.report("before"), out.report("whole"));
    let folds = [&before, &whole].map(|report| report.number("folds"));
    println!("folds before the hot spot, and in all: {folds:?}");
    assert!(folds[0] >= reloads.into() && folds[1] > folds[0]);
    assert_eq!(whole.number("resets"), 0.0);
    out.assert_has(
        "whole",
        &["samples without their stack", "folded away", "thread id"],
    );
    assert!(
        out.report("names")
            .samples_where(|row| row["name"] == "true")
            > 0.0
    );
    for capture in ["whole", "watched"] {
        sees_the_hot_spot(&out, capture);
    }
    let old = |capture| {
        out.report(capture)
            .samples_where(|row| row["symbol"] == "red_first")
    };
    assert!(old("whole") > 0.0 && old("watched") == 0.0);

    let memory = |reload| out.numbers(&format!("memory {reload}"));
    println!(
        "memory at first {:?}, and at last {:?}",
        memory(1),
        memory(reloads)
    );
    for reload in 1..=reloads {
        assert!(memory(reload)["totals"] <= 65536.0);
        let grown = memory(reload)["kernel-kib"] - memory(1)["kernel-kib"];
        // KASAN holds on to freed memory. That kernel has kmemleak instead.
        assert!(
            grown < SLACK_KIB || on_soak_kernel(),
            "{grown} KiB more at reload {reload}"
        );
    }
}

fn sees_the_hot_spot(out: &Output, capture: &str) {
    let report = out.report(capture);
    report.assert_balanced();
    let stacks = out.numbers(&format!("{capture} stacks"));
    let with_callers = stacks.iter().filter(|(chain, _)| {
        chain.starts_with("entry_SYSCALL_64")
            && chain.contains(";kpwork_chains [kpwork];")
            && chain.ends_with(";kpwork_leaf [kpwork]")
    });
    let with_callers: f64 = with_callers.map(|(_, samples)| samples).sum();
    let (period, rounds) = sizes();
    let (named, truth) = (
        report.samples("kpwork", "kpwork_leaf"),
        rounds * 1e6 / period,
    );
    println!("{capture}: of {truth:.0} samples, {named} are named and {with_callers} have callers");
    assert!(with_callers >= 0.95 * truth && named <= 1.05 * truth);
}
