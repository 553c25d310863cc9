// SPDX-License-Identifier: MIT OR Apache-2.0
//! What a counted call costs, beside ftrace's function tracer on the same function.

use vmtest::Vm;

use crate::table::{Target, row};

/// Each round makes three calls.
const ROUNDS: [u32; 2] = [50_000, 100_000];

const SCRIPT: &str = r#"
sysctl -q kernel.nmi_watchdog=0
insmod kprof.ko; insmod kpwork.ko; sleep 10
busy() { vm-pmu stats | sed -n 's/^busy //p'; }
measure() {
    for rounds in $all_rounds; do
        sleep 1; before=$(busy); echo calls $rounds >/proc/kpwork; after=$(busy)
        section "$1 $rounds"; echo $((after - before))
    done
}
measure bare
for mode in call-count call-graph; do
    kprof start --mode $mode --functions kpwork_counted; measure $mode; kprof stop
    section "$mode books"; kprof status --format json
done
cd /sys/kernel/tracing
echo kpwork_counted >set_ftrace_filter; echo function >current_tracer
measure ftrace
section traced; sed -nE 's/^(entries|overrun):/\1/p' per_cpu/cpu0/stats
"#;

pub fn run() {
    let [few, many] = ROUNDS;
    let out = (Vm::new().icount().timeout(1800)).run(&format!("all_rounds='{few} {many}'{SCRIPT}"));
    let slope = |name: &str| {
        let [less, more] = ROUNDS.map(|rounds| out.number(&format!("{name} {rounds}")));
        (more - less) / f64::from(3 * (many - few))
    };
    let cost = |name| slope(name) - slope("bare");
    let calls = f64::from(3 * (few + many));
    let traced: f64 = out.numbers("traced").values().sum();
    assert_eq!(traced, calls, "the calls that ftrace saw");

    println!("A counted call: extra emulated instructions, as the slope from N to 2N calls.");
    for mode in ["call-count", "call-graph"] {
        let books = out.report(&format!("{mode} books"));
        let counted = books.number("calls") - books.number("calls_lost");
        assert_eq!(counted, calls, "the calls that {mode} counted");
        let peer = ("function tracer", cost("ftrace"));
        row(mode, "instructions", cost(mode), peer, Target::AtMost(0.25));
    }
}
