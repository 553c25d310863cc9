// SPDX-License-Identifier: MIT OR Apache-2.0
//! The modes that time, on a module with planted durations.

use serde_json::Value;
use vmtest::{
    Output, Report, Trial, Vm, assert_near, assert_near_with_overhead, holds, is_sleep,
    long_scenario, scenario,
};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario(
            "durations::calls_sections_and_work",
            calls_sections_and_work,
        ),
        scenario(
            "durations::locks_wakers_and_odd_calls",
            locks_wakers_and_odd_calls,
        ),
        long_scenario("durations::locks_agree_with_perf", locks_agree_with_perf),
        long_scenario("durations::refuse_bad_input", refuse_bad_input),
        long_scenario("durations::on_a_busy_machine", on_a_busy_machine),
        long_scenario("durations::across_a_suspend", across_a_suspend),
    ]
}

const SETUP: &str = r#"insmod kprof.ko; insmod kpwork_long.ko
    plant() { echo $2 >/sys/module/kpwork_long/parameters/$1; }; export -f plant
    truth() { section "$1 truth"; cat /sys/module/kpwork_long/parameters/waited_ns; plant waited_ns 0; }
    json() { section "$1"; shift; kprof report /dev/kprof --format json "$@"; }
"#;

fn run(vm: Vm, script: &str) -> Output {
    vm.append("nmi_watchdog=0").run(&format!("{SETUP}{script}"))
}

#[track_caller]
fn row<'r>(report: &'r Report, symbol: &str) -> &'r Value {
    let mut rows = report.rows().iter().filter(|row| row["symbol"] == symbol);
    let (Some(row), None) = (rows.next(), rows.next()) else {
        panic!("not one row of {symbol} in {:#}", report.0["rows"]);
    };
    row
}

#[track_caller]
fn figure(row: &Value, key: &str) -> f64 {
    row[key]
        .as_f64()
        .unwrap_or_else(|| panic!("no {key} in {row}"))
}

#[track_caller]
fn assert_time(row: &Value, key: &str, expected: f64, tolerance: f64) {
    let what = format!("{key} of {}", row["symbol"]);
    println!("{what}: {} for {expected}", row[key]);
    assert_near_with_overhead(&what, figure(row, key), expected, tolerance);
}

/// The books balance, and the rows add up to them.
#[track_caller]
fn assert_balanced(report: &Report) {
    let [taken, recorded, filtered, lost] =
        ["taken", "recorded", "filtered", "lost"].map(|key| figure(&report.0["intervals"], key));
    assert_eq!(taken, recorded + filtered + lost);
    assert_eq!(
        report
            .rows()
            .iter()
            .map(|row| figure(row, "count"))
            .sum::<f64>(),
        recorded
    );
}

fn calls_sections_and_work() {
    let out = run(
        Vm::new().icount(),
        r#"kprof start --mode latency --functions long_request; plant requests 1000; kprof stop
        json calls --histogram
        kprof start --mode latency --functions long_request -g -F 2000; plant requests 1000; kprof stop
        json slowest --slowest; json sampled
        kprof start --mode latency --functions long_request --slower 1ms; plant requests 1000; kprof stop
        json slower
        # Some samples fall in the hook's trampoline, where the kernel's unwinder would warn.
        kprof start --mode latency --functions long_empty --slower 1s -g -F 20000; plant empties $EMPTIES; kprof stop
        json trampoline --measure samples
        section release; uname -r

        kprof start --mode irqs-off; plant masks 20; kprof stop
        json sections
        sleep 2; kprof start --mode irqs-off -F $IDLE_HZ; sleep 0.1; echo >/dev/kprof; sleep 5; kprof stop
        json idle

        kprof start --mode work; plant deferrals 10; kprof stop
        json work
        for slower in '' '--slower 1ns'; do
            kprof start --mode work $slower; plant handovers 2000; kprof stop
            json "many$slower" --symbol long_taker
        done"#
            // Under KASAN, a tick itself can have interrupts off for longer than the default 100 µs.
            .replace("$IDLE_HZ", if vmtest::on_soak_kernel() { "500" } else { "10000" })
            .replace("$EMPTIES", if vmtest::on_soak_kernel() { "50000" } else { "300000" })
            .as_str(),
    );
    let calls = out.report("calls");
    let request = row(&calls, "long_request");
    assert_balanced(&calls);
    assert_eq!(request["count"], 1000);
    assert_time(request, "p50_ns", 20e3, 1e3);
    // A tick and its softirqs fall in each slow call.
    assert_time(request, "max_ns", 4e6, 0.1e6);
    assert_time(request, "total_ns", 995.0 * 20e3 + 5.0 * 4e6, 1e6);
    let bars = request["histogram"].as_array().unwrap().iter();
    let slow_bars = bars.filter(|bar| figure(bar, "from_ns") > 3e6);
    assert_eq!(slow_bars.map(|bar| figure(bar, "count")).sum::<f64>(), 5.0);
    assert_eq!(calls.0["warnings"], Value::Array(Vec::new()));

    assert_eq!(row(&out.report("sampled"), "long_request")["count"], 1000);
    let slowest = out.report("slowest");
    for one in &slowest.rows()[..5] {
        // Here the call also has its samples inside it, and perhaps a spill.
        assert_time(one, "duration_ns", 4.5e6, 0.5e6);
        let ends_ns = figure(one, "start_ns") + figure(one, "duration_ns");
        assert!(ends_ns <= slowest.number("duration_ns"), "{one:#}");
        assert_eq!(one["inside"][0]["symbol"], "long_rare", "{one:#}");
        assert_near_with_overhead(
            "samples inside",
            figure(&one["inside"][0], "samples"),
            8.0,
            2.0,
        );
        assert!(
            holds(&one["stack"], "set_requests [kpwork_long]") && one["process"] == "bash",
            "{one:#}"
        );
    }
    assert!(figure(&slowest.rows()[5], "duration_ns") < 2e6);
    let slower = out.report("slower");
    assert_balanced(&slower);
    assert_eq!(
        [
            &slower.0["intervals"]["recorded"],
            &slower.0["intervals"]["filtered"]
        ],
        [5, 995]
    );

    assert!(
        out.report("trampoline")
            .samples("vmlinux", "return_to_handler")
            > 0.0
            || !out.section("release").starts_with('7')
    );

    let sections = out.report("sections");
    let masked = &sections.rows()[0];
    assert_balanced(&sections);
    assert!(
        masked["symbol"] == "long_masked" && masked["count"] == 20,
        "{masked:#}"
    );
    // The samples themselves take a little of the time in which interrupts are off.
    for key in ["mean_ns", "max_ns"] {
        assert_time(masked, key, 4.06e6, 100e3);
    }
    assert_eq!(out.report("idle").rows(), [] as [Value; 0]);

    let work = out.report("work");
    assert_balanced(&work);
    for (symbol, kind, ns, delay) in [
        ("long_work", "work", 3e6, Some((2e6, 0.1e6))),
        ("long_tasklet", "tasklet", 1e6, Some((1.5e6, 0.1e6))),
        ("long_timer", "timer", 2e6, Some((20e6, 0.1e6))),
        ("long_handler", "irq", 0.5e6, None),
    ] {
        if kind == "tasklet" && out.section("release").starts_with("6.1.") {
            // Linux 6.1 has no tracepoints for tasklets.
            assert_time(row(&work, "tasklet_action"), "max_ns", ns, 0.05 * ns);
            continue;
        }
        let row = row(&work, symbol);
        assert!(row["kind"] == kind && row["count"] == 10, "{row:#}");
        assert_time(row, "mean_ns", ns, 0.03 * ns);
        match delay {
            Some((delay, tolerance)) => assert_time(row, "mean_delay_ns", delay, tolerance),
            None => assert!(row["mean_delay_ns"].is_null()),
        }
    }
    let is_timers = |row: &Value| row["symbol"] == "run_timer_softirq" && row["kind"] == "softirq";
    assert!(work.rows().iter().any(is_timers));

    // Most of these take the quick way, unless there is a length to filter by.
    let reports = ["many", "many--slower 1ns"].map(|name| out.report(name));
    let [quick, slow] = reports.each_ref().map(|many| row(many, "long_taker"));
    assert!(
        quick["count"] == 2000 && slow["count"] == 2000,
        "{quick} {slow}"
    );
    for key in ["mean_ns", "mean_delay_ns"] {
        assert_near(key, figure(quick, key) / figure(slow, key), 1.0, 0.2);
    }
}

/// Each with the kind that kprof gives its waits.
const LOCKS: [(&str, &str); 3] = [
    ("mutex", "mutex"),
    ("rwsem", "rwsem-read"),
    ("spinlock", "spinlock"),
];

fn locks_wakers_and_odd_calls() {
    let out = run(
        Vm::new().icount().smp(2),
        r#"for lock in mutex rwsem spinlock; do
            kprof start --mode lock; (plant $lock 5); kprof stop
            json $lock; truth $lock
        done

        kprof start --mode sched --wakers; plant stick 1 & sleep 0.3; plant unstick 1; wait; kprof stop
        json wakers --wakers --symbol long_stuck

        rmmod kpwork_long
        kprof start --mode latency --functions mod:kpwork_long
        insmod kpwork_long.ko; plant recursions 1; truth first; rmmod kpwork_long; insmod kpwork_long.ko
        plant stick 1 & section stuck; echo $!
        plant recursions 2; truth again; plant exits 3; (plant moves 4); truth moves; sleep 0.3
        kprof stop; plant unstick 1; wait
        json odd; json unfinished --unfinished --symbol long_stuck
        section release; uname -r
        rmmod kpwork_long kprof"#,
    );
    for (lock, kind) in LOCKS {
        let (report, truth) = (out.report(lock), out.number(&format!("{lock} truth")));
        let waits = row(&report, &format!("long_wants_{lock}"));
        assert_balanced(&report);
        let is_real_time = out.section("release").contains("-rt-");
        let kind = if is_real_time && kind == "mutex" {
            "rtmutex"
        } else {
            kind
        };
        assert!(waits["kind"] == kind && waits["count"] == 5, "{waits:#}");
        assert_eq!(waits["lock"], format!("long_{lock}"));
        println!("{lock}: {} ns of {truth}", waits["total_ns"]);
        assert_near(lock, figure(waits, "total_ns"), truth, 0.05 * truth);
    }
    assert_eq!(
        row(&out.report("mutex"), "long_wants_mutex")["holder"],
        "long_holder"
    );

    let wakers = out.report("wakers");
    let sleeps: Vec<_> = wakers.rows().iter().filter(|row| is_sleep(row)).collect();
    let [sleep] = sleeps[..] else {
        panic!("not one sleep: {:#}", wakers.0["rows"]);
    };
    assert!(
        sleep["state"] == "uninterruptible" && sleep["waker"] == "bash",
        "{sleep:#}"
    );
    assert!(
        holds(&sleep["waker_stack"], "long_releaser [kpwork_long]"),
        "{sleep:#}"
    );
    assert_time(sleep, "max_ns", 300e6, 30e6);

    let odd = out.report("odd");
    assert_balanced(&odd);
    let recursive = row(&odd, "long_recursive");
    assert_eq!(recursive["count"], 3 * 4);
    // The two CPUs share one clock, so each is slowed by what the other does.
    let truth = out.number("first truth") + out.number("again truth");
    assert!(truth >= 3.0 * (1e6 + 2e6 + 3e6 + 4e6));
    assert_time(recursive, "total_ns", truth, 0.01 * truth);
    assert_eq!(row(&odd, "long_moving")["count"], 4);
    let truth = out.number("moves truth");
    assert_time(row(&odd, "long_moving"), "total_ns", truth, 0.01 * truth);
    assert_eq!(
        [&odd.0["intervals"]["missed"], &odd.0["intervals"]["lost"]],
        [3, 3]
    );
    assert!(odd.rows().iter().all(|row| row["symbol"] != "long_exiting"));
    let stuck = row(&odd, "long_stuck");
    assert!(stuck["count"] == 0 && stuck["unfinished"] == 1, "{stuck:#}");
    let unfinished = out.report("unfinished");
    let stuck = row(&unfinished, "long_stuck");
    assert_eq!(figure(stuck, "pid"), out.number("stuck"));
    assert!(
        (300e6..2e9).contains(&figure(stuck, "duration_ns")),
        "{stuck:#}"
    );
    // Linux 6.1 does not let a module read another task's stack.
    assert_eq!(
        holds(&stuck["stack"], "set_stick [kpwork_long]"),
        !out.section("release").starts_with("6.1."),
        "{stuck:#}"
    );
}

/// perf sees no spinlock's first waiter, so it has nothing to say of that one.
fn locks_agree_with_perf() {
    let out = run(
        Vm::new().icount().smp(2),
        r#"kprof start --mode lock
        perf lock record -q -a -o /tmp/perf.data -- bash -c 'plant mutex 5; plant rwsem 5'
        kprof stop; json kprof
        section perf; perf lock contention -i /tmp/perf.data -x ' ' -F contended,wait_total 2>&1"#,
    );
    println!("{}", out.section("perf"));
    for (lock, _) in &LOCKS[..2] {
        let (report, waiter) = (out.report("kprof"), format!("long_wants_{lock}"));
        // perf skips a fixed number of frames, so it names a caller of the waiter. Its longest come first.
        let line = out
            .section("perf")
            .lines()
            .find(|line| line.contains(&format!(" {lock}")));
        let mut numbers = line
            .expect(lock)
            .split_whitespace()
            .map(|word| word.parse::<f64>());
        let [count, ns] = [(); 2].map(|()| numbers.next().unwrap().unwrap());
        assert_eq!(figure(row(&report, &waiter), "count"), count);
        assert_near(
            lock,
            figure(row(&report, &waiter), "total_ns"),
            ns,
            0.05 * ns,
        );
    }
}

fn refuse_bad_input() {
    let out = run(
        Vm::new(),
        r#"kprof start
        refused() { section "$1"; shift; fails kprof start --replace "$@"; }
        refused all --mode latency --functions '*'
        refused misspelt --mode latency --functions long_reqest
        refused notrace --mode latency --functions long_unhooked
        refused event --mode irqs-off -e instructions
        refused timer --mode irqs-off --source timer
        section status; kprof status"#,
    );
    out.assert_has("all", &["a run times at most"]);
    out.assert_has(
        "misspelt",
        &["'long_reqest'", "inlined", "are long_request"],
    );
    out.assert_has(
        "notrace",
        &["'long_unhooked'", "notrace", "take its caller"],
    );
    out.assert_has("event", &["cycles"]);
    out.assert_has("status", &["running"]);
    out.assert_has("timer", &["needs a counter"]);
}

/// With the least memory too, and with the functions that kprof itself calls.
fn on_a_busy_machine() {
    let out = run(
        Vm::new().smp(4),
        r#"for _ in 1 2 3; do (while :; do kpwork-syscalls 300; kpwork-tcp 30; done) & done
        each() {
            for memory in '' '--table-kib 16 --totals-kib 64'; do
                kprof start --mode "$@" $memory; plant deferrals 3; plant masks 3; (plant spinlock 3)
                echo 0 >/sys/devices/system/cpu/cpu3/online; echo 1 >/sys/devices/system/cpu/cpu3/online
                sleep 1; kprof stop; json "$1${memory:+ small}"
            done
        }
        each latency -g --functions 'unwind_*,__task_pid_nr_ns,schedule,vfs_*,_raw_spin_lock'
        each lock -g; each work -g; each irqs-off -F 2000
        kill $(jobs -p); rmmod kprof"#,
    );
    for mode in ["latency", "lock", "work", "irqs-off"] {
        for name in [mode.into(), format!("{mode} small")] {
            let report = out.report(&name);
            println!(
                "{name}: {} after {} folds",
                report.0["intervals"], report.0["folds"]
            );
            assert_balanced(&report);
            assert!(figure(&report.0["intervals"], "recorded") > 0.0, "{name}");
            let longest = report
                .rows()
                .iter()
                .filter_map(|row| row["max_ns"].as_f64());
            assert!(
                longest.fold(0.0, f64::max) <= report.number("duration_ns") + 1e9,
                "{name}"
            );
        }
    }
}

/// The sleep resets the TSC, by which these modes time.
fn across_a_suspend() {
    let out = run(
        Vm::new().smp(2),
        r#"kprof start --mode latency --functions long_stuck; vm-suspend 2; plant stick 1 & sleep 1
        echo 500 >/sys/power/pm_freeze_timeout; fails vm-suspend 2; echo 20000 >/sys/power/pm_freeze_timeout
        plant unstick 1; wait; kprof stop; json stuck
        kprof start --mode latency --functions pm_suspend; vm-suspend 2; kprof stop; json latency
        kprof start --mode work; plant deferrals 3; vm-suspend 2; plant deferrals 3; kprof stop; json work
        kprof start --mode lock; (plant mutex 3); vm-suspend 2; (plant mutex 3); kprof stop; json lock"#,
    );
    assert_eq!(row(&out.report("stuck"), "long_stuck")["count"], 1);
    let calls = &out.report("latency").0["intervals"];
    assert!(calls["missed"] == 1 && calls["recorded"] == 0, "{calls}");
    for (mode, symbol, least_ns) in [
        ("work", "long_work", 2e6),
        ("lock", "long_wants_mutex", 10e6),
    ] {
        let report = out.report(mode);
        assert_balanced(&report);
        let planted = row(&report, symbol);
        assert_eq!(planted["count"], 6);
        assert!(figure(planted, "p50_ns") > least_ns, "{planted:#}");
        let is_sound = |row: &Value| figure(row, "max_ns") < report.number("duration_ns");
        assert!(report.rows().iter().all(is_sound), "{:#}", report.0);
    }
}
