// SPDX-License-Identifier: MIT OR Apache-2.0
//! Several events in one run, where each is placed, and `kprof stat`.

use serde_json::Value;
use vmtest::{
    Output, Report, Trial, Vm, assert_near, assert_near_with_overhead, long_scenario, on_each_model,
};

const EVENTS: [&str; 4] = ["cycles", "instructions", "branches", "branch-misses"];
/// What a round of kpwork_mix has of each.
const TRUTH: [(&str, [f64; 4]); 2] = [
    ("mix_smooth", [1_024_000.0, 2_048_000.0, 400_000.0, 8_000.0]),
    ("mix_stalled", [1_024_000.0, 512_000.0, 128_000.0, 32_000.0]),
];

const SETUP: &str = r#"
sysctl -q kernel.nmi_watchdog=0 kernel.perf_cpu_time_max_percent=0
insmod kprof.ko; insmod kpwork_mix.ko
mix() { echo "$1" >/sys/module/kpwork_mix/parameters/run; }
report() { section "$1"; kprof report "${@:2}" --format json 2>/dev/null; }
registers() { vm-pmu dump | grep -v counter; }
four=cycles,instructions,branches/period=60013/,branch-misses/period=4001/
"#;

/// Events whose entries are like those of Intel's tables.
const TABLES: &str = r#"
mkdir /tmp/events; export KPROF_EVENTS_DIR=/tmp/events
jq -n '[[["only.two", "0x48", "1", "2"], ["also.two", "0xa3", "1", "2"], ["any.branch", "0xc4", "0", "0,1,2,3"],
    ["any.miss", "0xc5", "0", "0,1,2"], ["even", "0xd1", "1", "0,2"],
    ["only.first", "0xc0", "1", "0"], ["far", "0xd0", "1", "7"],
    ["snoop", "0xb7", "1", "0,1,2,3"], ["latency.elsewhere", "0xcd", "1", "0,1,2,3"],
    ["cpu_clk_unhalted.ref_tsc", "0", "3", "Fixed counter 2"],
    ["walks", "0x12", "0x0e", "0,1,2,3", "cpu_core"], ["walks", "0x08", "0x0e", "0,1,2,3,4,5", "cpu_atom"],
    ["small", "0x08", "0x0e", "0,1", "cpu_atom"]][]
    | {EventName: .[0], EventCode: .[1], UMask: .[2], Counter: .[3], Unit: .[4]}]' >/tmp/events/a.json
"#;

pub fn scenarios() -> Vec<Trial> {
    let mut all = on_each_model("events::counts_are_true", counts_are_true);
    let quirks = [
        ("amd", "late-nmi"),
        ("amd", "merged-nmi"),
        ("amd-core", "amd-mask,skid"),
        ("intel", "restless,skid"),
    ];
    all.extend(quirks.map(|(model, quirk)| {
        long_scenario(format!("events::share_an_nmi::{quirk}"), move || {
            share_an_nmi(model, quirk)
        })
    }));
    all.extend([
        long_scenario("events::are_placed_or_refused", are_placed_or_refused),
        long_scenario("events::on_a_hybrid", on_a_hybrid),
        long_scenario("events::share_one_budget", share_one_budget),
        long_scenario("events::with_every_feature", with_every_feature),
        long_scenario("events::stat_is_exact_or_fails", stat_is_exact_or_fails),
    ]);
    all
}

fn row<'r>(report: &'r Report, symbol: &str) -> &'r Value {
    let found = report.rows().iter().find(|row| row["symbol"] == symbol);
    found.unwrap_or_else(|| panic!("no row for {symbol}"))
}

/// Requires that each function's count of the event `name` is within a tenth of `rounds` times its
/// count of the event with the index `like`. Gives the larger error.
#[track_caller]
fn assert_true(report: &Report, name: &str, like: usize, rounds: f64) -> f64 {
    let error = |(symbol, truth): (&str, [f64; 4])| {
        let row = row(report, symbol);
        let alone = || row["samples"].as_f64().unwrap() * report.number("period");
        let count = row
            .get("events")
            .map_or_else(alone, |all| all[name].as_f64().unwrap());
        let ratio = count / (rounds * truth[like]);
        // The counters count each other's handlers, which are dearer where the kernel checks more.
        assert_near_with_overhead(
            &format!("{name} in {symbol}, over the truth,"),
            ratio,
            1.0,
            0.1,
        );
        (ratio - 1.0).abs()
    };
    TRUTH.map(error).into_iter().fold(0.0, f64::max)
}

/// Requires that every event has samples and books that balance, and that the rows add up to them.
#[track_caller]
fn assert_balanced(report: &Report) {
    report.assert_balanced();
    for books in report.0["per_event"].as_array().unwrap() {
        let [taken, recorded, filtered, lost, period] =
            ["taken", "recorded", "filtered", "lost", "period"]
                .map(|key| books[key].as_u64().unwrap());
        let name = books["event"].as_str().unwrap();
        let counts = report
            .rows()
            .iter()
            .map(|row| row["events"][name].as_u64().unwrap());
        assert_eq!(taken, recorded + filtered + lost, "the books of {name}");
        assert_eq!(counts.sum::<u64>(), recorded * period, "the rows of {name}");
        assert!(recorded > 0, "{name} has no samples");
    }
}

fn counted(out: &Output, section: &str, event: &str) -> f64 {
    let report = out.report(section);
    let found = report.rows().iter().find(|row| row["event"] == event);
    found.unwrap_or_else(|| panic!("{section} lacks {event}"))["count"]
        .as_f64()
        .unwrap()
}

fn counts_are_true(model: &str) {
    // That one has two counters, and no fixed ones.
    let count = if model == "intel-v1" { 2 } else { 4 };
    let out = Vm::new().cpu(model).icount().run(&format!(
        r#"{SETUP}
        events=$(cut -d, -f-{count} <<<$four); plain={plain}
        section before; registers
        for source in direct shared; do
            kprof start --source $source -e $events -c 400009 2>/dev/null; mix 200; kprof stop 2>/dev/null
            report $source /dev/kprof
            [[ $source == shared ]] || {{ section after; registers; }}
        done
        # perf also counts the end of its own forked image, which takes a million cycles.
        work='echo 150 >/sys/module/kpwork_mix/parameters/run'
        section stat; kprof stat -e $plain --format json -- sh -c "$work" 2>/dev/null
        section perf; perf stat -x, -e ${{plain//,/:k,}}:k sh -c "$work" 2>&1 | awk -F, '{{ print $3, $1 }}'"#,
        plain = EVENTS[..count].join(",")
    ));
    assert_eq!(out.section("after"), out.section("before"), "the registers");
    for source in ["direct", "shared"] {
        let report = out.report(source);
        assert_balanced(&report);
        assert_eq!(report.0["source"], source);
        let errors = (0..count).map(|event| assert_true(&report, EVENTS[event], event, 200.0));
        println!(
            "{model}, {source}: at most {:.1}% off",
            100.0 * errors.fold(0.0, f64::max)
        );
        for (symbol, ipc, miss_percent) in [("mix_smooth", 2.0, 2.0), ("mix_stalled", 0.5, 25.0)] {
            let figure = |key: &str| row(&report, symbol)[key].as_f64().unwrap();
            assert_near("IPC", figure("ipc"), ipc, ipc * 0.1);
            if count == 4 {
                assert_near(
                    "misses",
                    figure("branch_miss_percent"),
                    miss_percent,
                    miss_percent * 0.15,
                );
            }
        }
    }
    for event in &EVENTS[..count] {
        let ratio = out.numbers("perf")[&*format!("{event}:k")] / counted(&out, "stat", event);
        println!("{model}: perf has {ratio:.4} of stat's {event}");
        assert_near_with_overhead(&format!("perf's {event} over stat's"), ratio, 1.0, 0.01);
    }
}

/// With equal periods, overflows often fall together. None may be lost, and no NMI be left unknown.
fn share_an_nmi(model: &str, quirk: &str) {
    let out = Vm::new().cpu(model).quirk(quirk).icount().run(&format!(
        "{SETUP}
        kprof start --source direct -e cycles,instructions,branches/period=100003/ -c 400009; mix 300; kprof stop
        report slow /dev/kprof
        for _ in 1 2 3 4 5 6 7 8; do
            kprof start --source direct -e $four -c 5003 --budget 50; mix 5; kprof stop
        done
        report fast /dev/kprof"
    ));
    let [slow, fast] = ["slow", "fast"].map(|name| out.report(name));
    for report in [&slow, &fast] {
        assert_balanced(report);
        assert_eq!(report.number("disturbed"), 0.0);
    }
    // A late NMI moves samples to the next function, and a merged one comes too late to make up for.
    for event in (0..3).filter(|_| quirk != "merged-nmi") {
        let count = |symbol| {
            row(&slow, symbol)["events"][EVENTS[event]]
                .as_f64()
                .unwrap()
        };
        let [count, truth] = TRUTH.iter().fold([0.0; 2], |sums, (symbol, truth)| {
            [sums[0] + count(symbol), sums[1] + 300.0 * truth[event]]
        });
        assert_near_with_overhead(EVENTS[event], count / truth, 1.0, 0.05);
    }
}

fn are_placed_or_refused() {
    let out = Vm::new().icount().run(&format!(
        r#"{SETUP}{TABLES}
        run() {{ kprof start "${{@:2}}"; mix 200; kprof stop; report "$1" /dev/kprof; }}
        run placed --source direct -e any.branch/period=60013/,any.miss,only.two,only.first -c 4001
        run alone --source direct -e only.two -c 4001
        run direct --source direct -e cpu_clk_unhalted.ref_tsc,r013c -c 60013
        run shared --source shared -e cpu_clk_unhalted.ref_tsc,r013c -c 60013
        section listed; kprof events | sed -n '8,$p'
        for name in $(kprof events | awk '!/unusable|not on/ {{ print $1 }}'); do kprof start --replace -e $name; done
        kprof stop
        section same; fails kprof start -e cycles,only.two,also.two
        section crowd; fails kprof start -e even,cycles,only.two,only.first
        section twice; fails kprof start -e instructions,r00c0
        section timer; fails kprof start -e cycles,branches --source timer
        section mode; fails kprof start -e cycles,branches --mode lock
        vm-pmu write 0 0x188 0x43003c; vm-pmu write 0 0x38d 0x30
        section owned; fails kprof start --source direct -e cycles,only.two
        run around --source direct -e cycles,instructions -c 400009
        section fixed; vm-pmu read 0 0x38d"#
    ));
    let placed = out.report("placed");
    for (name, like) in [("branches", 2), ("branch-misses", 3), ("r0148", 3)] {
        assert_true(&placed, name, like, 200.0);
    }
    assert_true(&out.report("alone"), "only.two", 3, 200.0);
    for source in ["direct", "shared"] {
        let report = out.report(source);
        assert_true(&report, "ref-cycles", 0, 200.0);
        assert_true(&report, "r013c", 0, 200.0 / 8.0);
    }
    let unusable = out
        .section("listed")
        .lines()
        .filter(|line| line.contains("unusable"));
    let unusable = Vec::from_iter(unusable.filter_map(|line| line.split(' ').next()));
    assert_eq!(unusable, ["far", "small", "snoop"]);
    out.assert_has(
        "same",
        &["only.two (r0148) and also.two (r01a3) need the same counter"],
    );
    out.assert_has(
        "crowd",
        &["even (r01d1), only.two (r0148) and only.first (r01c0) have only 2 counters"],
    );
    out.assert_has("twice", &["instructions is asked for twice"]);
    out.assert_has("timer", &["a timer stands in only for cycles"]);
    out.assert_has("mode", &["pc, backtrace or annotated"]);
    out.assert_has("owned", &["CPU 0 has too few free counters for only.two"]);
    (0..2).for_each(|event| _ = assert_true(&out.report("around"), EVENTS[event], event, 200.0));
    assert_eq!(out.section("fixed"), "0x30", "firmware's fixed counter");
}

fn on_a_hybrid() {
    let out = Vm::new().cpu("intel-hybrid").smp(2).run(&format!(
        r#"{SETUP}{TABLES}
        both='for cpu in 0 1; do taskset -c $cpu sh -c "echo 100 >/sys/module/kpwork_mix/parameters/run"; done'
        for source in direct shared; do
            kprof record --source $source -e cycles,walks/period=4001/ -- sh -c "$both"; report $source --by cpu
            kprof record --source $source -e cpu_core/walks/,cpu_atom/walks/ -c 4001 -- sh -c "$both"
            report $source-apart --by cpu
        done
        kprof record -e cpu_atom/r0e08/ -c 4001 -- sh -c "$both"; report alone --by cpu
        section bare; fails kprof start -e r0e08
        section nowhere; fails kprof start -e small -C 0
        section needs; fails kprof start -e cpu_atom/r01b7/; kprof start -e cpu_core/r01b7/; kprof stop
        section stat; kprof stat -e branch-misses,walks,cpu_core/walks/,cpu_atom/walks/ --format json -- sh -c "$both"
        section partial; kprof stat -e small --format json -- sh -c "$both""#
    ));
    let on = |section: &str, cpu: u32, event: &str| {
        let report = out.report(section);
        let row = report.rows().iter().find(|row| row["cpu"] == cpu).unwrap();
        row["events"][event].as_f64().unwrap()
    };
    for source in ["direct", "shared"] {
        let apart = format!("{source}-apart");
        for (cpu, own, other) in [(0, "core", "atom"), (1, "atom", "core")] {
            // The model's time is the host's here, so only a ratio is known: 40 misses in 2048 cycles.
            let rate = on(source, cpu, "walks") / on(source, cpu, "cycles");
            assert_near(&format!("walks a cycle on CPU {cpu}"), rate, 0.02, 0.012);
            assert!(on(&apart, cpu, &format!("cpu_{own}/walks/")) > 0.0);
            assert_eq!(on(&apart, cpu, &format!("cpu_{other}/walks/")), 0.0);
        }
    }
    let alone = out.report("alone");
    assert_eq!(
        Vec::from_iter(alone.rows().iter().map(|row| &row["cpu"])),
        [1]
    );
    out.assert_has("bare", &["cpu_core/r0e08/ or cpu_atom/r0e08/"]);
    out.assert_has("nowhere", &["none of the run's CPUs", "cpu_atom/small/"]);
    out.assert_has("needs", &["off-core"]);
    let [misses, walks, big, small] = [
        "branch-misses",
        "walks",
        "cpu_core/walks/",
        "cpu_atom/walks/",
    ]
    .map(|event| counted(&out, "stat", event));
    assert_near("walks", walks / misses, 1.0, 0.01);
    assert_near("both kinds' walks", (big + small) / misses, 1.0, 0.01);
    assert!(
        big.min(small)
            .min(counted(&out, "partial", "cpu_atom/small/"))
            > 1e6
    );
}

fn share_one_budget() {
    let out = Vm::new().icount().run(&format!(
        r#"{SETUP}
        busy() {{ vm-pmu stats | awk '$1 == "busy" {{ print $2 }}'; }}
        timed() {{ local began=$(busy); mix 100; echo $1 $(($(busy) - began)); }}
        sleep 5
        section busy; timed none
        for source in direct shared; do
            kprof start --source $source -e cycles,instructions,branches,ref-cycles -c 1000 --budget 10
            mix 20; timed $source; kprof stop
        done"#
    ));
    let busy = out.numbers("busy");
    for source in ["direct", "shared"] {
        let percent = 100.0 * (1.0 - busy["none"] / busy[source]);
        println!("{source}: four events took {percent:.1}% under a budget of 10%");
        assert_near("the cost in percent", percent, 8.0, 3.0);
    }
}

fn with_every_feature() {
    let out = Vm::new().icount().run(&format!(
        r#"{SETUP}
        insmod kpwork_paths.ko
        start() {{ kprof start --replace --source direct -e $four -c ${{period:-400009}} "$@"; }}
        start -T -g; mix 200; kprof stop; kprof save -o /tmp/a; report sliced /tmp/a
        section outside; dd if=/dev/kprof bs=4M status=none | tail -c4 | od -An -tu4
        start --last 200ms; mix 300; kprof stop; report last /dev/kprof; report misses /dev/kprof -e branch-misses
        start -g --table-kib 128 --totals-kib 64; mix 200
        echo 40000 >/sys/module/kpwork_paths/parameters/run; kprof stop; report folded /dev/kprof
        period=200003 start -g; mix 100; kprof reset; mix 100; kprof stop; kprof save -o /tmp/b
        kprof merge /tmp/a /tmp/b -o /tmp/sum; report sum /tmp/sum
        start --mode annotated --functions mod:kpwork_mix; mix 200; kprof stop; report annotated /dev/kprof
        section annotate; kprof annotate mix_stalled /dev/kprof --debug-path /work --format json
        start; mix 20; vm-pmu wipe 0 selects; sleep 3; mix 100; kprof reset; mix 200; kprof stop; report wiped /dev/kprof
        start; vm-suspend 2; mix 200; kprof stop; report woken /dev/kprof
        mix 400 & section top; kprof top -e cycles,instructions -n 2 -d 0.2; wait
        start; kprof serve & server=$!
        sleep 1; section served; fails busybox wget -qO- 'http://127.0.0.1:7979/debug/pprof/profile?seconds=1'
        kill $server; wait || true"#
    ));
    for (name, rounds) in [
        ("sliced", 200.0),
        ("folded", 200.0),
        ("sum", 300.0),
        ("annotated", 200.0),
        ("wiped", 200.0),
        ("woken", 200.0),
    ] {
        let report = out.report(name);
        assert_balanced(&report);
        (0..4).for_each(|event| _ = assert_true(&report, EVENTS[event], event, rounds));
    }
    assert!(out.report("folded").number("folds") > 0.0);
    let in_modules = out
        .report("sliced")
        .samples_where(|row| row["image"] != "vmlinux");
    assert_eq!(
        out.number("outside"),
        in_modules,
        "the histogram's last word"
    );
    for name in ["last", "misses"] {
        let report = out.report(name);
        assert_balanced(&report);
        let expired = report.0["axis"]["expired_samples"].as_f64().unwrap();
        assert_near(
            "the share that has expired",
            expired / report.number("taken"),
            0.7,
            0.1,
        );
    }
    assert_near(
        "the annotation's IPC",
        out.json("annotate")["ipc"].as_f64().unwrap(),
        0.5,
        0.05,
    );
    out.assert_has("top", &["instructions", "IPC", "mix_smooth"]);
    // It has a run of its own, of cycles, which gives way to any other.
    out.assert_has("served", &["503"]);
}

fn stat_is_exact_or_fails() {
    let out = Vm::new().icount().smp(2).run(&format!(
        r#"{SETUP}
        sleep 5
        pair() {{
            section $1; kprof stat $3 -e $2 --format json -- "${{@:5}}"
            section $1-perf; perf stat -x, $4 "${{@:5}}" 2>&1 | awk -F, '{{ sub(/:k$/, "", $3); print $3, $1 }}'
        }}
        # Under icount, a CPU that is awake also counts the time in which the other has its turn.
        work=(sh -c 'echo 200 >/sys/module/kpwork_mix/parameters/run')
        echo 0 >/sys/devices/system/cpu/cpu1/online
        pair machine instructions -a '-a -e instructions:k' "${{work[@]}}"
        echo 1 >/sys/devices/system/cpu/cpu1/online
        taskset -pc 1 $$ >/dev/null
        section both; kprof stat -a -e branch-misses --format json -- "${{work[@]}}"
        pair cpu branch-misses '-C 1' '-C 1 -e branch-misses:k' "${{work[@]}}"
        section other; kprof stat -C 0 -e branch-misses --format json -- "${{work[@]}}"
        pair user ref-cycles --user '-e ref-cycles' kpwork-plugins 400 /usr/local/bin/libplugin_red.so
        kernel=page-faults,syscalls:sys_enter_write
        pair kernel $kernel '' "-e $kernel" dd if=/dev/zero of=/dev/null bs=4M count=50 status=none
        section usual; fails kprof stat -o /tmp/counts -- sh -c 'exit 3'; cat /tmp/counts
        section many; fails kprof stat -e branches,branch-misses,r01c4,r02c4,r04c4 -- touch /tmp/ran
        section typo; fails kprof stat -e sched:sched_swich --duration 0.1
        section lacking; fails kprof stat -e cache-misses --duration 0.1
        kprof start --source direct
        section held; fails kprof stat -e cycles -- touch /tmp/ran
        kprof start --replace --source shared -e branches,branch-misses,r01c4
        section beside; kprof stat -e cycles,branches --format json -- true
        section crowded; fails kprof stat -e branches,branch-misses -- touch /tmp/ran
        kprof stop; test ! -e /tmp/ran
        section displaced; fails kprof stat -e branches,branch-misses -- \
            sh -c 'kprof start --source shared -e branches,branch-misses,r01c4,r02c4; sleep 0.1; kprof stop'"#
    ));
    for name in ["machine", "cpu", "user", "kernel"] {
        for (event, perfs) in out.numbers(&format!("{name}-perf")) {
            let ratio = counted(&out, name, event) / perfs;
            println!("{name}: stat has {ratio:.4} of perf's {perfs} {event}");
            assert_near(&format!("stat's {event} over perf's"), ratio, 1.0, 0.01);
        }
    }
    assert!(counted(&out, "other", "branch-misses") < 0.1 * counted(&out, "cpu", "branch-misses"));
    let both = counted(&out, "both", "branch-misses");
    assert_near(
        "both CPUs over one",
        both / counted(&out, "cpu", "branch-misses"),
        1.02,
        0.03,
    );
    out.assert_has(
        "usual",
        &["status 3", "context-switches", "branch-misses", "IPC"],
    );
    out.assert_has("many", &["too few counters", "r04c4"]);
    out.assert_has("typo", &["did you mean sched:sched_switch"]);
    out.assert_has("lacking", &["no counter for cache-misses"]);
    out.assert_has("held", &["kprof stop", "--source shared"]);
    assert!(counted(&out, "beside", "branches") > 0.0);
    out.assert_has("crowded", &["too few counters"]);
    out.assert_has("displaced", &["no exact counts"]);
}
