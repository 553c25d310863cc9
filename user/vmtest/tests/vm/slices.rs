// SPDX-License-Identifier: MIT OR Apache-2.0
//! Threads, names and cgroups, as keys and as the targets of a run.

use serde_json::Value;
use vmtest::{Report, Trial, Vm, assert_near, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("slices::tells_tasks_apart", tells_tasks_apart),
        scenario("slices::keeps_only_its_targets", keeps_only_its_targets),
    ]
}

const PRELUDE: &str = r#"
    insmod kprof.ko; insmod kpwork_red.ko; insmod kpwork_blue.ko
    groups=/sys/fs/cgroup; mountpoint -q $groups || mount -t cgroup2 none $groups
    red() { echo "$1" >/sys/module/kpwork_red/parameters/run; }
    blue() { echo "$1" >/sys/module/kpwork_blue/parameters/run; }
    join() { mkdir -p "$groups/$1"; echo $BASHPID >"$groups/$1/cgroup.procs"; }
"#;

fn with(report: &Report, key: &str, value: impl Into<Value>) -> f64 {
    let value = value.into();
    report.samples_where(|row| row[key] == value)
}

fn tells_tasks_apart() {
    let script = r#"
        section interface; kprof-targets $groups
        cp "$(command -v kpwork-syscalls)" /tmp/brief; cp /tmp/brief /tmp/inside
        kprof start -g -c 20011
        kpwork-threads 1000
        for _ in $(seq 50); do /tmp/brief 100; done
        (join jobs/first; exec /tmp/inside 2000) & inside=$!; wait
        (red 30; join jobs/first; blue 10) & mover=$!; wait
        rmdir $groups/jobs/first $groups/jobs
        kprof stop; kprof save
        section pids; echo inside $inside; echo mover $mover
        section threads; kprof report --by process,thread --process kpwork-threads --format json
        section names; kprof report --by name --format json
        section processes; kprof report --by process --process brief --format json
        section cgroups; kprof report --by cgroup,process,image --format json
        section jobs; kprof report --cgroup jobs --by cgroup --format json
        kprof record -c 5003 --command-only -- kpwork-threads 1 1000
        section exits; kprof report --by name --format json
        kprof record --mode sched -- bash -c "$(declare -f join); groups=$groups; join naps; sleep 0.1"
        section sleeps; kprof report --cgroup /naps --by thread --format json
        section fresh; kprof report --limit 1 2>&1
        kprof start; kprof stop
        section stale; kprof report --limit 1 2>&1"#;
    let vm = Vm::new().icount().append("nmi_watchdog=0");
    let out = vm.run(&format!("{PRELUDE}{script}"));

    out.assert_has("interface", &["passed 1"]);
    let threads = out.report("threads");
    let [heavy, light] = ["heavy", "light"].map(|name| with(&threads, "thread", name));
    println!("heavy {heavy}, light {light}");
    assert!(light > 500.0, "only {light} samples");
    assert_near("heavy to light", heavy / light, 3.0, 0.1);
    assert_eq!(threads.rows()[0]["pid"], threads.rows()[1]["pid"]);
    assert_ne!(threads.rows()[0]["tid"], threads.rows()[1]["tid"]);

    let (names, processes) = (out.report("names"), out.report("processes"));
    names.assert_balanced();
    assert_eq!(
        names
            .rows()
            .iter()
            .filter(|row| row["name"] == "brief")
            .count(),
        1
    );
    assert_eq!(processes.rows().len(), 50);
    assert_eq!(
        with(&names, "name", "brief"),
        processes.samples_where(|_| true)
    );

    let (cgroups, pids) = (out.report("cgroups"), out.numbers("pids"));
    cgroups.assert_balanced();
    let is_in = |row: &Value| row["cgroup"] == "/jobs/first";
    let is_member = |row: &Value| pids.values().any(|&pid| row["pid"].as_f64() == Some(pid));
    let members = cgroups.samples_where(|row| is_in(row) && is_member(row));
    assert_eq!(out.report("jobs").samples_where(|_| true), members);
    for (key, value, all_in) in [
        ("process", "inside", true),
        ("image", "kpwork_blue", true),
        ("image", "kpwork_red", false),
    ] {
        let all = with(&cgroups, key, value);
        assert!(all > 100.0, "only {all} samples in {value}");
        assert_eq!(
            cgroups.samples_where(|row| row[key] == value && is_in(row) == all_in),
            all,
            "{value}"
        );
    }
    // A thread is still its process's in its last moments.
    let exits = out.report("exits");
    assert!(with(&exits, "name", "kpwork-threads") > 2000.0);
    assert_eq!(
        with(&exits, "name", "heavy") + with(&exits, "name", "light"),
        0.0
    );
    assert!(with(&out.report("sleeps"), "thread", "sleep") >= 1.0);

    out.assert_has(
        "fresh",
        &["kprof.data (20", "`kprof record --mode sched -- bash -c '"],
    );
    assert!(!out.section("fresh").contains("newer counts"));
    out.assert_has("stale", &["the kernel has newer counts than kprof.data"]);
}

fn keeps_only_its_targets() {
    let script = r#"
        keep() { section "$1"; kprof record -q -a -c 20011 --duration 0.1 "${@:2}" 2>&1; kprof report --by thread,cgroup --format json; }
        (join web/pool; exec kpwork-threads 100000000) & threads=$!
        kpwork-syscalls 100000000 & other=$!
        until heavy=$(grep -lx heavy /proc/$threads/task/*/comm) && grep -qx light /proc/$threads/task/*/comm; do sleep 0.01; done
        heavy=$(cut -d/ -f5 <<<"$heavy")
        keep thread -t $heavy
        keep cgroup --cgroup web
        keep list -p $threads,$other
        section heavy; echo $heavy
        section mistaken; kprof record -p $heavy --duration 0.1 2>&1
        section whole; kprof report --by process,thread --format json
        section pid; echo $threads
        kprof start --cgroup /web/pool -t $other; section status; kprof status; kprof stop
        kill $threads $other
        section nobody; fails kprof start -t 4000000
        section nowhere; fails kprof start --cgroup wbe
        # The parent never collects this child, which so stays a zombie.
        sh -c 'sleep 1 & echo $! >child; exec sleep 1000' &
        until [[ -s child ]]; do sleep 0.01; done
        section zombie; timeout 20 kprof record -p "$(<child)" 2>&1; grep State "/proc/$(<child)/status"
        kill $!"#;
    let vm = Vm::new().icount().append("nmi_watchdog=0");
    let out = vm.run(&format!("{PRELUDE}{script}"));

    for (run, expected) in [
        ("thread", &["heavy"][..]),
        ("cgroup", &["heavy", "light"]),
        ("list", &["heavy", "kpwork-syscalls", "light"]),
    ] {
        let report = out.report(run);
        report.assert_balanced();
        let mut threads = Vec::from_iter(
            report
                .rows()
                .iter()
                .map(|row| row["thread"].as_str().unwrap()),
        );
        threads.sort_unstable();
        assert_eq!(threads, expected, "{run}");
        assert!(report.number("filtered") > 0.0, "{run}");
    }
    assert_eq!(out.report("cgroup").rows()[0]["cgroup"], "/web/pool");

    let (heavy, pid) = (out.number("heavy"), out.number("pid"));
    let told = format!("{heavy} is a thread of process {pid}");
    out.assert_has(
        "mistaken",
        &[
            &told,
            &format!("-t {heavy}"),
            &format!("outside process {pid}"),
        ],
    );
    assert!(with(&out.report("whole"), "thread", "light") > 0.0);
    out.assert_has("status", &["thread ", "cgroup"]);
    out.assert_has("nobody", &["4000000", "status 1"]);
    out.assert_has("nowhere", &["no such cgroup", "status 1"]);
    out.assert_has("zombie", &["wrote kprof.data", "Z (zombie)"]);
}
