// SPDX-License-Identifier: MIT OR Apache-2.0
//! Accuracy and safety on every variant of the PMU model, from the shortest period upward.

use vmtest::{PMU_MODELS, Trial, Vm, assert_near, long_scenario, scenario};

use crate::safety::ordeal;
use crate::shares::{TRUTH, assert_true_shares};

/// The quirks that a working PMU can have, each with a model on which perf bears it.
pub const QUIRKS: [(&str, &str); 4] = [
    ("intel", "skid"),
    ("amd", "late-nmi"),
    ("amd", "merged-nmi"),
    ("amd-core", "amd-mask"),
];

/// Each with the rounds of work that give it enough samples.
const PERIODS: [(u32, u32); 4] = [(1000, 80), (8000, 80), (100_003, 130), (1_000_003, 550)];

pub fn scenarios() -> Vec<Trial> {
    let sound = PMU_MODELS.map(|model| (model, Vm::new().cpu(model)));
    let quirky = QUIRKS.map(|(model, quirk)| (quirk, Vm::new().cpu(model).quirk(quirk)));
    let mut all = vec![
        // Here a handler that reloads before it unmasks loses an overflow, as perf does.
        scenario("variants::never_stalls::intel", || {
            never_stalls(Vm::new().quirk("restless"))
        }),
        // Here perf itself stalls, since it never unmasks on PerfMonV2.
        scenario("variants::never_stalls::amd-mask", || {
            never_stalls(Vm::new().cpu("amd").quirk("amd-mask"))
        }),
    ];
    for (name, vm) in sound.into_iter().chain(quirky) {
        let same = vm.clone();
        all.extend([
            long_scenario(format!("variants::accurate::{name}"), || accurate(same)),
            long_scenario(format!("variants::safe::{name}"), move || {
                never_stalls(vm.clone());
                // perf waits only 50 µs for a late NMI when it gives up a counter, and then warns.
                ordeal(
                    vm,
                    if name == "late-nmi" {
                        "direct"
                    } else {
                        "shared"
                    },
                );
            }),
        ]);
    }
    all
}

fn accurate(vm: Vm) {
    let runs = PERIODS.map(|(period, rounds)| format!("run {period} {rounds}\n"));
    let vm = vm.icount().append("nmi_watchdog=0 unknown_nmi_panic");
    let out = vm.run(&format!(
        r#"insmod kprof.ko
        {TRUTH}
        run() {{
            kprof start --source direct --period $1
            section "start $1"; vm-pmu stats
            echo >/dev/kprof
            echo profile $2 >/proc/kpwork
            kprof stop
            section "end $1"; vm-pmu stats
            section $1; kprof-read -m System.map --format json
        }}
        {}"#,
        runs.concat()
    ));
    for (period, _) in PERIODS {
        let (what, profile) = (format!("period {period}"), out.report(&period.to_string()));
        assert_true_shares(&out, &what, &profile);
        for count in ["lost", "disturbed"] {
            assert_eq!(profile.number(count), 0.0, "{what}: {count}");
        }
        let busy = |when| out.numbers(&format!("{when} {period}"))["busy"];
        let cycles = profile.number("taken") * f64::from(period);
        let seen = cycles / (busy("end") - busy("start"));
        println!("{what}: the samples stand for {seen:.3} of the cycles");
        assert_near(&what, seen, 1.0, 0.2);
    }
}

/// In real time, a counter with a short period overflows again before its handler has ended.
/// Only for cycles can kprof see that coming, and stretch the period from the start.
fn never_stalls(vm: Vm) {
    const PERIODS: [u32; 4] = [1000, 3000, 10_000, 100_000];
    let periods = PERIODS.map(|period| period.to_string()).join(" ");
    let out = vm.append("nmi_watchdog=0 unknown_nmi_panic").run(&format!(
        r#"insmod kprof.ko
        for period in {periods}; do
            for event in instructions cycles; do
                kprof start --source direct -e $event --period $period
                section "audit $event $period"; kprof-audit
                kprof stop
                section "$event $period"; kprof status --format json
            done
        done
        rmmod kprof"#
    ));
    for period in PERIODS {
        for event in ["instructions", "cycles"] {
            let run = format!("{event} {period}");
            assert_eq!(out.numbers(&format!("audit {run}"))["sampling"], 2.0);
            // A counter that stalls is restarted later, and counted here.
            assert_eq!(out.report(&run).number("disturbed"), 0.0, "stalls of {run}");
        }
    }
}
