// SPDX-License-Identifier: MIT OR Apache-2.0
//! The kernel memory of one CPU, and how many distinct stacks a run keeps with it.

use vmtest::Vm;

use crate::table::{Target, row};

const CPUS: u32 = 4;

/// What a run on all CPUs takes over a run on one, five times each.
const PER_CPU: &str = r#"
sysctl -q kernel.nmi_watchdog=0
insmod kprof.ko
used() {
    sleep 0.3; echo 1 >/proc/sys/vm/stat_refresh
    awk '/^(VmallocUsed|SUnreclaim|Percpu):/ { kib += $2 } END { print kib }' /proc/meminfo
}
for mode in pc backtrace; do
    section "$mode extra"
    for try in 1 2 3 4 5; do
        kprof start --replace --mode $mode -C 0; one=$(used)
        kprof start --replace --mode $mode; all=$(used)
        echo $try $((all - one))
    done
    section "$mode status"; kprof status --format json
done
"#;

/// Takes each of the module's 65,536 paths once, for about a period.
const MANY_STACKS: &str = r#"
insmod kprof.ko; insmod kpwork_paths.ko
kprof record -g --source direct --period 10007 -- \
    sh -c 'echo 65536 >/sys/module/kpwork_paths/parameters/run'
section report; kprof report --format json
section distinct; kprof export --format folded | grep -c ';paths_leaf '
"#;

pub fn run() {
    let out = Vm::new().smp(CPUS).run(PER_CPU);
    println!("Kernel memory a CPU. meminfo: what each further CPU adds there, the median of five.");
    for (mode, name, limit) in [("pc", "flat", 1024.0), ("backtrace", "stacks", 4096.0)] {
        let mut extra: Vec<_> = out
            .numbers(&format!("{mode} extra"))
            .into_values()
            .collect();
        extra.sort_by(f64::total_cmp);
        let seen = extra[extra.len() / 2] / f64::from(CPUS - 1);
        let stated = out.report(&format!("{mode} status")).number("table_bytes") / 1024.0;
        assert!(seen > stated / 2.0, "meminfo does not show the tables");
        for (source, kib) in [("meminfo", seen), ("status", stated)] {
            let what = format!("{name}, by {source}");
            row(&what, "KiB", kib, ("limit", limit), Target::AtMost(1.0));
        }
    }

    let out = Vm::new().icount().timeout(1800).run(MANY_STACKS);
    let report = out.report("report");
    report.assert_balanced();
    let given_up = ["lost", "without_stack", "without_task", "without_name"];
    let given_up: f64 = given_up.map(|key| report.number(key)).iter().sum();
    println!(
        "One CPU's run over many stacks, with default tables. The totals took {:.1} MiB.",
        report.number("totals_bytes") / f64::from(1 << 20)
    );
    let (distinct, needed) = (out.number("distinct"), ("needed", 50_000.0));
    row("distinct", "stacks", distinct, needed, Target::AtLeast(1.0));
    let (taken, none) = (("taken", report.number("taken")), Target::AtMost(0.0));
    row("with detail given up", "samples", given_up, taken, none);
}
