// SPDX-License-Identifier: MIT OR Apache-2.0
//! Runs whose machine is busy, idle, short of CPU time or meddled with, and what they say of it.

use vmtest::{Output, Report, Trial, Vm, assert_near, long_scenario, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("pressure::hog_during_the_start::2_runs", || hog(2)),
        long_scenario("pressure::hog_during_the_start::20_runs", || hog(20)),
        long_scenario("pressure::oversubscribed_host", oversubscribed_host),
        scenario("pressure::idle_and_wiped", idle_and_wiped),
    ]
}

const SOURCES: [&str; 3] = ["direct", "shared", "timer"];

/// `finish NAME` stops the run and prints its status.
const TOOLS: &str = r#"
insmod kprof.ko; insmod kpwork_red.ko
work() { echo $1 >/sys/module/kpwork_red/parameters/run; }
finish() { kprof stop; section "$1"; kprof status --format json; }
"#;

/// What a run has for each second that it lasted.
#[derive(Clone, Copy)]
struct Rates {
    interrupts: f64,
    cost_ns: f64,
}

impl Rates {
    fn of(status: &Report) -> Self {
        let seconds = status.number("duration_ns") / 1e9;
        Self {
            interrupts: status.number("interrupts") / seconds,
            cost_ns: status.number("cost_ns") / seconds,
        }
    }

    fn median(runs: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut figures = Vec::from_iter(runs.iter().map(figure));
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Self {
            interrupts: median(|run| run.interrupts),
            cost_ns: median(|run| run.cost_ns),
        }
    }
}

/// The runs, by their sections, that are not within 10 % of a quiet run's interrupts and a factor
/// of two of its cost.
fn spoiled(out: &Output, quiet: Rates, runs: impl Iterator<Item = String>) -> Vec<String> {
    let is_spoiled = |name: &String| {
        let run = Rates::of(&out.report(name));
        let interrupts = run.interrupts / quiet.interrupts;
        let cost = run.cost_ns / quiet.cost_ns;
        println!("{name}: {interrupts:.3} of a quiet run's interrupts, {cost:.2} of its cost");
        !(0.9..=1.1).contains(&interrupts) || !(0.5..=2.0).contains(&cost)
    };
    runs.filter(is_spoiled).collect()
}

#[track_caller]
fn assert_unharmed(out: &Output, name: &str) {
    let status = out.report(name);
    assert_eq!(status.0["warnings"], serde_json::json!([]), "{name}");
    assert_eq!(status.number("blind_ns"), 0.0, "{name}");
}

/// A real-time task leaves the start only moments that are shorter than a period. It is gone
/// before the work begins, and the reset forgets its samples.
fn hog(runs: u32) {
    let script = r#"sleep 5
        measure() { echo >/dev/kprof; work 40; finish "$1"; }
        for source in direct shared timer; do
            start="kprof start --source $source --period 100003 --table-kib 64"
            $start; measure "$source quiet"
            for run in $(seq $runs); do
                section "$source $run bursts"; kpwork-hog $((150 + 25 * run)) $((50 + run)) $start
                measure "$source $run"
            done
        done"#;
    let vm = Vm::new().icount().append("nmi_watchdog=0");
    let out = vm.run(&format!("runs={runs}; {TOOLS}{script}"));
    let names = |source| (1..=runs).map(move |run| format!("{source} {run}"));
    let spoiled = Vec::from_iter(SOURCES.into_iter().flat_map(|source| {
        let quiet = Rates::of(&out.report(&format!("{source} quiet")));
        assert_near(source, quiet.interrupts, 10_000.0, 1000.0);
        spoiled(&out, quiet, names(source))
    }));
    assert!(spoiled.is_empty(), "the hog spoiled {spoiled:?}");
    for name in SOURCES.into_iter().flat_map(names) {
        assert!(out.number(&format!("{name} bursts")) >= 10.0, "{name}");
        assert_unharmed(&out, &name);
    }
}

/// The model's counters go on while the host runs something else, and the overflows of one such
/// spell make one interrupt. So the period is several of the host's time slices, at which a sound
/// run takes as many interrupts a second as ever. The budget is small to match: it is exceeded if
/// one time slice is mistaken for the cost of a sample.
fn oversubscribed_host() {
    const QUIET_RUNS: u32 = 5;
    const RUNS: u32 = 20;
    let script = r#"
        measure() {
            kprof start --source direct --period 20000000 --budget 5
            timeout 2 sh -c 'while :; do echo 20 >/sys/module/kpwork_red/parameters/run; done' || true
            finish "$1"
        }
        measure warm-up
        for run in $(seq $quiet_runs); do measure "quiet $run"; done
        touch /share/rival
        for run in $(seq $runs); do measure "run $run"; done"#;
    let vm = Vm::new().smp(1).append("nmi_watchdog=0");
    let out = vm.run_beside_rival(&format!(
        "quiet_runs={QUIET_RUNS} runs={RUNS}; {TOOLS}{script}"
    ));
    let quiet = (1..=QUIET_RUNS).map(|run| Rates::of(&out.report(&format!("quiet {run}"))));
    let quiet = Rates::median(&Vec::from_iter(quiet));
    println!(
        "quiet: {:.1} interrupts a second, of {:.0} ns",
        quiet.interrupts,
        quiet.cost_ns / quiet.interrupts
    );
    assert_near("a quiet run's interrupts", quiet.interrupts, 50.0, 10.0);
    let spoiled = spoiled(&out, quiet, (1..=RUNS).map(|run| format!("run {run}")));
    assert!(spoiled.is_empty(), "the host spoiled {spoiled:?}");
}

/// An idle CPU has no tick and no cycles, and neither harms a run. A wiped counter does.
fn idle_and_wiped() {
    const PERIOD: f64 = 1e6;
    let script = r#"vm-pmu stats >/dev/null; sleep 5
        kprof start --source timer -F 10000; sleep 3; finish timer
        kprof start --source direct; work 20; sleep 10
        cd /sys/kernel/tracing; echo nmi_handler >set_event; work 20; echo >set_event
        section handlers; sed -n 's/.* nmi_handler: \([^ ]*\).*handled: 1/\1/p' trace | sort -u
        finish direct
        for registers in counters selects; do
            kprof start --source direct --period 1000000
            work 300; vm-pmu wipe 0 $registers
            until kprof status --format json | grep -E '"disturbed": *1' >/dev/null; do work 250; done
            work 100; finish $registers
        done"#;
    let vm = Vm::new().icount().append("nmi_watchdog=0");
    let out = vm.run(&format!("{TOOLS}{script}"));

    let timer = out.report("timer");
    let due = timer.number("duration_ns") / 1e5;
    for count in ["interrupts", "recorded"] {
        let share = 100.0 * timer.number(count) / due;
        println!("timer on an idle CPU: {count} are {share:.1} % of {due:.0}");
        assert_near(count, share, 100.0, 5.0);
    }
    assert_unharmed(&out, "timer");
    assert_unharmed(&out, "direct");
    // The kernel's log blames a slow handler by this same name.
    let handler = out.section("handlers").trim_end_matches("()");
    assert_eq!(handler, "kprof_nmi_handler");

    // The CPU is in the kernel nearly throughout, so the time without samples is the truth.
    for registers in ["counters", "selects"] {
        let status = out.report(registers);
        let missed = status.number("duration_ns") - status.number("taken") * PERIOD;
        let blind = status.number("blind_ns");
        println!("wiped {registers}: blind for {blind} ns, and truly {missed} ns");
        assert!(missed > 50.0 * PERIOD, "the wipe did no harm");
        assert_near("blind_ns", blind, missed, 0.1 * missed + 20.0 * PERIOD);
        assert_ne!(status.0["warnings"], serde_json::json!([]));
    }
}
