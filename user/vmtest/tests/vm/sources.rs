// SPDX-License-Identifier: MIT OR Apache-2.0
//! The README's three lines and kernprof's flags, from each source.

use vmtest::{Output, Trial, Vm, long_scenario, on_soak_kernel, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("sources::shared_and_direct_beside_the_watchdog", with_pmu),
        scenario("sources::timer_without_a_pmu", without_pmu),
        scenario("sources::leave_perfs_rate_limit_alone", rate_limit),
        scenario("sources::shared_at_perfs_least_limit", least_limit),
        long_scenario("sources::shared_on_perfmon_v1", perfmon_v1),
    ]
}

const THREE_LINES: &str = r#"
insmod kpwork_red.ko
work() { echo 100 >/sys/module/kpwork_red/parameters/run; }
three_lines() {
    insmod kprof.ko event=0x79 period=8000
    echo >/dev/kprof
    work
    section "$1"; kprof-read -m System.map 2>&1
    kprof stop
}
"#;

fn assert_profile(out: &Output, source: &str) {
    out.assert_has(source, &[&format!("source {source}"), "% of CPU time"]);
    let has_row = |line: &str| {
        line.split_whitespace()
            .skip(2)
            .eq(["kpwork_red", "red_first"])
    };
    assert!(
        out.section(source).lines().any(has_row),
        "no row from {source}"
    );
}

/// The count in a line of `kprof -i`.
fn kernprof_count(out: &Output, section: &str, name: &str) -> u64 {
    let mut lines = out.section(section).lines();
    let line = lines.find_map(|line| line.strip_prefix(&format!("{name} [ffffffff")));
    let (address, count) = line.expect(name).split_once("]: ").unwrap();
    assert!(u32::from_str_radix(address, 16).is_ok());
    count.parse().unwrap()
}

fn with_pmu() {
    let out = Vm::new().run(&format!(
        "{THREE_LINES}{}",
        r#"watchdog() { section "$1"; cat /proc/sys/kernel/nmi_watchdog; }
        three_lines shared
        rmmod kprof

        kprof -b -c all -d pmc -a 0x0020079 -f 8000
        work; kpwork-syscalls 9000
        section kernprof; kprof -i -m System.map | tee hits
        section map; awk 'NR == FNR { at[$3 " [" $1 "]:"]; next } ($1 " " $2) in at' System.map hits | wc -l
        kprof -e
        taken() { section "$1"; kprof status --format json | jq .taken; }
        taken ended
        kprof -b; work; kprof -e; taken resumed
        kprof -r; taken cleared

        section pause; kprof start --source direct 2>&1
        kprof status; watchdog paused
        section unpause; kprof stop 2>&1; watchdog stopped
        kprof record --source direct -- true; watchdog recorded
        kprof record --source direct -- sh -c 'kill -9 $PPID' || true
        watchdog killed
        section next; kprof status 2>&1; watchdog restored
        section refused; fails kprof start --source direct -e cache-misses; watchdog unharmed
        rmmod kprof

        sysctl -q kernel.nmi_watchdog=0
        three_lines direct
        section perf; perf stat -x, -e cycles:k -- kpwork-syscalls 100 2>&1 | cut -d, -f1
        kprof record --source direct -- true; watchdog left-off"#
    ));
    assert_profile(&out, "shared");
    out.assert_has("shared", &["nmi_watchdog"]);
    assert_profile(&out, "direct");
    assert!(out.number("perf") > 100_000.0);

    assert!(kernprof_count(&out, "kernprof", "red_first") > 1000);
    assert!(out.number("map") > 0.0, "no line has the map's address");
    assert!(out.number("resumed") > out.number("ended"));
    assert_eq!(out.number("cleared"), 0.0);

    out.assert_has("pause", &["paused the NMI watchdog", "source direct"]);
    out.assert_has("unpause", &["watchdog back on"]);
    out.assert_has("next", &["watchdog back on", "stopped"]);
    out.assert_has("refused", &["cache-misses", "status 1"]);
    for when in ["paused", "killed", "left-off"] {
        assert_eq!(out.number(when), 0.0, "the watchdog when {when}");
    }
    for when in ["stopped", "recorded", "restored", "unharmed"] {
        assert_eq!(out.number(when), 1.0, "the watchdog when {when}");
    }
}

fn without_pmu() {
    let out = Vm::new().cpu("none").run(&format!(
        "{THREE_LINES}{}",
        r#"three_lines timer
        section named; fails kprof start --source direct
        section event; fails kprof start -e instructions
        section pmc; fails kprof -b -d pmc
        section events; kprof events
        kprof -r -d time -f 1000 -t pc -b -c all
        work
        section kernprof; kprof -e -i -o hits; cat hits
        section status; kprof status --format json"#
    ));
    assert_profile(&out, "timer");
    for (refusal, cause) in [("named", "no PMU"), ("event", "PMU"), ("pmc", "-d time")] {
        out.assert_has(refusal, &[cause, "status 1"]);
    }
    out.assert_has("events", &["[by the timer only]", "[not on this CPU]"]);
    assert!(kernprof_count(&out, "kernprof", "red_first") > 10);
    let status = out.json("status");
    assert_eq!(status["state"], "stopped");
    assert_eq!(status["source"], "timer");
    assert_eq!(status["settings"]["events"][0]["rate_hz"], 1000);
}

fn rate_limit() {
    let out = Vm::new().icount().run(&format!(
        "{THREE_LINES}{}",
        r#"section before; sysctl -n kernel.perf_event_max_sample_rate
        insmod kprof.ko event=0x79 period=8000; work; kprof stop
        section shared; kprof status --format json
        section between; sysctl -n kernel.perf_event_max_sample_rate
        kprof start --source timer --period 8000; work; kprof stop
        section timer; kprof status --format json
        section after; sysctl -n kernel.perf_event_max_sample_rate"#
    ));
    assert_eq!(out.number("after"), out.number("between"));
    // The checkers make perf's own handler so slow that any counter lowers the limit.
    if !on_soak_kernel() {
        assert_eq!(out.number("between"), out.number("before"));
    }
    for source in ["shared", "timer"] {
        let status = out.report(source);
        assert_eq!(status.0["source"], source);
        assert!(status.number("taken") > 10_000.0);
        assert_eq!(status.number("throttled"), 0.0);
    }
}

/// In a VM whose NMIs are slow, perf lowers its limit this far by itself, and then pauses a counter
/// after every sample. This model's counters run on in the handler, and overflow there.
fn least_limit() {
    const STARTS: u32 = 3;
    let vm = Vm::new().cpu("amd-core").append("nmi_watchdog=0");
    let out = vm.run(&format!(
        r#"insmod kprof.ko; sysctl -q kernel.perf_event_max_sample_rate=100
        for start in $(seq {STARTS}); do
            kprof start --source shared -e instructions --period 1000
            section "audit $start"; kprof-audit
            kprof stop
            section $start; kprof status --format json
        done"#
    ));
    let mut blind_ns = 0.0;
    for start in 1..=STARTS {
        assert_eq!(out.numbers(&format!("audit {start}"))["sampling"], 2.0);
        let status = out.report(&start.to_string());
        assert!(status.number("throttled") > 0.0);
        blind_ns += status.number("blind_ns");
    }
    assert!(blind_ns > 1e9, "no stall was reported");
}

/// There a counter can overflow again in perf's handler, just before perf pauses it.
fn perfmon_v1() {
    let vm = Vm::new().cpu("intel-v1");
    let out = vm.append("nmi_watchdog=0 unknown_nmi_panic").run(
        r#"insmod kprof.ko; sysctl -q kernel.perf_event_max_sample_rate=3000
        while :; do /bin/true; done &
        section pauses
        for _ in $(seq 150); do
            kprof start --source shared --period 8000; kprof stop
            kprof status --format json | jq .throttled
        done"#,
    );
    let pauses = out.section("pauses").lines();
    let runs = pauses.filter(|count| count.parse::<u64>().is_ok_and(|count| count > 0));
    assert!(runs.count() >= 30, "perf seldom paused the counter");
}
