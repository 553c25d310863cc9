// SPDX-License-Identifier: MIT OR Apache-2.0
//! `sched` mode.

use serde_json::Value;
use vmtest::{
    Report, Trial, Vm, assert_near, assert_near_with_overhead, holds, is_sleep, scenario,
};

pub fn scenarios() -> Vec<Trial> {
    vec![scenario(
        "sched::times_sleeps_and_waits",
        times_sleeps_and_waits,
    )]
}

fn rows_under<'r>(report: &'r Report, frame: &'r str) -> impl Iterator<Item = &'r Value> {
    let rows = report.rows().iter();
    rows.filter(move |row| holds(&row["stack"], frame))
}

/// The sum of `key` over the rows whose stack holds `frame`.
fn under(report: &Report, frame: &str, key: &str) -> f64 {
    let rows = rows_under(report, frame);
    rows.map(|row| row[key].as_f64().unwrap()).sum()
}

fn times_sleeps_and_waits() {
    let out = Vm::new().icount().run(
        r#"insmod kprof.ko; insmod kpwork.ko
        kprof record --mode sched -- sh -c 'echo sleep 20 >/proc/kpwork'
        section all; kprof report --format json
        section pid; echo $$
        kprof start --mode sched -p $$
        sh -c 'echo sleep 2 >/proc/kpwork'
        echo sleep 5 >/proc/kpwork
        kprof stop
        section one; kprof report /dev/kprof --format json
        spin() { echo chains 100 >/proc/kpwork; }; export -f spin
        kprof record --mode sched -- bash -c 'spin & spin; wait'
        section rivals; kprof report --format json"#,
    );
    let (all, one) = (out.report("all"), out.report("one"));
    for (report, rounds) in [(&all, 20.0), (&one, 5.0)] {
        report.assert_balanced();
        for (nap, each_ns) in [
            ("kpwork_short_nap [kpwork]", 10e6),
            ("kpwork_long_nap [kpwork]", 30e6),
        ] {
            let (asleep, expected) = (under(report, nap, "asleep_ns"), rounds * each_ns);
            println!("{nap}: {asleep} ns asleep of {expected}");
            let sleeps = rows_under(report, nap).filter(|row| is_sleep(row));
            let count: f64 = sleeps.map(|row| row["count"].as_f64().unwrap()).sum();
            assert_eq!(count, rounds, "{nap}");
            assert_near(nap, asleep, expected, 0.05 * expected);
            assert_near(
                "its wait",
                under(report, nap, "waiting_ns"),
                0.0,
                0.05 * expected,
            );
        }
    }
    assert!(one.number("filtered") > 0.0);
    assert!(
        one.rows()
            .iter()
            .all(|row| row["pid"].as_f64() == Some(out.number("pid")))
    );

    // Two tasks of 100 ms share one CPU, so each waits while the other runs.
    let (rivals, spinning) = (out.report("rivals"), "kpwork_chains [kpwork]");
    assert_eq!(under(&rivals, spinning, "asleep_ns"), 0.0);
    assert_near_with_overhead(
        "the rivals' wait",
        under(&rivals, spinning, "waiting_ns"),
        200e6,
        20e6,
    );
}
