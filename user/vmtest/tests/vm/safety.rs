// SPDX-License-Identifier: MIT OR Apache-2.0
//! The worst that users and the rest of the kernel can do to a run.

use vmtest::{Trial, Vm, assert_near, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("safety::ordeal::intel", || ordeal(Vm::new(), "shared")),
        scenario("safety::ordeal::amd", || {
            ordeal(Vm::new().cpu("amd"), "shared")
        }),
        scenario("safety::storm_on_four_cpus", storm_on_four_cpus),
        scenario("safety::storm_and_tiny_tables", storm_and_tiny_tables),
        scenario("safety::random_requests", random_requests),
        scenario("safety::other_tracers", other_tracers),
        scenario("safety::kexec_privilege_lockdown", kexec_privilege_lockdown),
    ]
}

/// `make soak` runs the same with counts that are too long for CI.
pub fn ordeal(vm: Vm, shared: &str) {
    let out = vm.run(&format!(
        "section tally; SHARED={shared} vm-ordeal counts 5 3 1 60"
    ));
    let tally = out.numbers("tally");
    let done = ["loads", "hotplugs", "suspends", "race-operations"].map(|name| tally[name]);
    assert_eq!(done, [5.0, 3.0, 1.0, 60.0]);
    assert!(tally["vmalloc-in-use"] > 1e6, "a leak would go unseen");
    assert!(tally["vmalloc-left"] <= 0.0);
}

fn storm_on_four_cpus() {
    let out = Vm::new().smp(4).append("nmi_watchdog=0 unknown_nmi_panic").run(
        r#"insmod kprof.ko; insmod kpwork.ko
        section shorter; fails kprof start -g --period 999
        kprof start -g --period 1000 --source direct
        for cpu in 0 1 2 3; do taskset -c $cpu sh -c 'while :; do kpwork-syscalls 100000; done' & done
        section audit; kprof-audit
        section status; kprof status --format json
        rmmod kprof
        section modules; lsmod"#,
    );
    out.assert_has("shorter", &["1000"]);
    assert_eq!(out.numbers("audit")["sampling"], 4.0);
    out.assert_has("status", &["period was stretched"]);
    assert!(!out.section("modules").contains("kprof"));
}

fn storm_and_tiny_tables() {
    let out = Vm::new().icount().append("nmi_watchdog=0").run(
        r#"insmod kprof.ko; insmod kpwork.ko; sleep 5
        timed() {
            section "$1 start"; vm-pmu stats
            echo profile 300 >/proc/kpwork
            section "$1 end"; vm-pmu stats
        }
        timed alone
        section truth; cat /proc/kpwork
        for source in direct shared; do
            kprof start -g --period 1000 --source $source; timed $source; kprof stop
            section $source; kprof-read -m System.map --format json
        done
        kprof start -g --period 1000 --table-kib 16 --totals-kib 64
        for _ in $(seq 100); do kpwork-syscalls 10; done
        kprof stop
        section tiny; kprof-read -m System.map --format json"#,
    );
    let busy = |when: String| out.numbers(&when)["busy"];
    let time = |name| busy(format!("{name} end")) - busy(format!("{name} start"));
    let truth = out.numbers("truth");
    let whole: f64 = truth.values().sum();
    for source in ["direct", "shared"] {
        let (report, slowdown) = (out.report(source), time(source) / time("alone"));
        println!("{source}: the workload takes {slowdown:.3} times as long");
        assert!(slowdown <= 1.5, "{source}: {slowdown} times as long");
        report.assert_balanced();
        out.assert_has(source, &["period was stretched"]);
        let samples = |function| report.samples("vmlinux", function);
        let all: f64 = truth.keys().map(|function| samples(function)).sum();
        for (function, time) in &truth {
            let (share, truth) = (100.0 * samples(function) / all, 100.0 * time / whole);
            println!("{source}: {function} has {share:.2} %, and truly {truth:.2} %");
            assert_near(function, share, truth, 2.0);
        }
    }

    let tiny = out.report("tiny");
    tiny.assert_balanced();
    assert!(tiny.number("without_stack") > 0.0);
    for (count, words) in [
        ("without_stack", "samples without their stack"),
        ("without_task", "samples without their process"),
        ("lost", "samples lost"),
    ] {
        let (part, whole) = (tiny.number(count), tiny.number("taken"));
        println!("tiny tables: {count} is {part} of {whole}");
        let said = out.section("tiny").contains(&format!("{words}: {part} of"));
        assert_eq!(said, part > 0.0, "the warning about {count}");
    }
}

fn random_requests() {
    let out = Vm::new().append("nmi_watchdog=0 unknown_nmi_panic").run(
        "insmod kprof.ko
         section tally; kprof-abuse wild 4000 1
         kprof start --replace --source direct
         section audit; kprof-audit
         rmmod kprof",
    );
    let tally = out.numbers("tally");
    println!("{tally:?}");
    assert_eq!(tally["operations"], 4000.0);
    assert!(tally["refused"] > 2000.0 && tally["started"] > 0.0 && tally["mapped"] > 0.0);
    assert_eq!(out.numbers("audit")["sampling"], 2.0);
}

/// Each starts before a run and stops in it, then starts in it and stops after it.
fn other_tracers() {
    let out = Vm::new().icount().append("nmi_watchdog=0 unknown_nmi_panic").run(
        r#"insmod kprof.ko; insmod kpwork.ko
        cd /sys/kernel/tracing
        echo ':mod:kpwork' >set_ftrace_filter
        printf '%s\n' 'p:entry kpwork_middle' 'r:exit kpwork_outer' >kprobe_events
        tracing() { echo $1 >current_tracer; echo $2 >events/kprobes/enable; echo chains 10 >/proc/kpwork; }
        count() { perf stat -x, -e cycles:k -- kpwork-syscalls 100 2>&1 | cut -d, -f1; }
        for source in direct shared; do
            tracing function 1
            kprof start -g --check-unwind --source $source --period 50021
            tracing function 1; tracing nop 0; tracing function_graph 1
            section "perf in $source"; count || true
            sysctl -q kernel.nmi_watchdog=1 || true
            kprof-audit >/dev/null
            sysctl -q kernel.nmi_watchdog=0
            kprof-audit >/dev/null
            kprof stop
            section $source; kprof-read -m /work/System.map --format json
            tracing nop 0
            section "perf after $source"; count
        done
        section probes; awk '{ print $1, $2 }' kprobe_profile
        sysctl -q kernel.nmi_watchdog=1
        section watchdog; sysctl -n kernel.nmi_watchdog"#,
    );
    for source in ["direct", "shared"] {
        let report = out.report(source);
        report.assert_balanced();
        assert_near(
            "kpwork_leaf",
            report.samples("kpwork", "kpwork_leaf"),
            600.0,
            60.0,
        );
        for count in ["lost", "disturbed", "unwind_mismatches"] {
            assert_eq!(report.number(count), 0.0, "{count} from {source}");
        }
        assert!(out.number(&format!("perf after {source}")) > 100_000.0);
    }
    assert!(out.section("perf in direct").parse::<f64>().is_err());
    assert!(out.number("perf in shared") > 100_000.0);
    let probes = out.numbers("probes");
    assert_eq!((probes["entry"], probes["exit"]), (60.0, 60.0));
    assert_eq!(out.number("watchdog"), 1.0);
}

fn kexec_privilege_lockdown() {
    let out = Vm::new().append("nmi_watchdog=0 unknown_nmi_panic").run(
        r#"enabled() { vm-pmu dump | grep -c 'select. 0x[4-7].....$' || true; }
        if [[ ! -v VM_KEXEC ]]; then
            insmod kprof.ko source=direct period=100003
            section running; enabled
            kprof-audit >/dev/null; vm-kexec
        fi
        section inherited; enabled
        insmod kprof.ko source=direct period=100003
        section audit; kprof-audit

        chmod 666 /dev/kprof; sysctl -q kernel.perf_event_paranoid=1
        nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }
        section read; fails nobody head -c 4 /dev/kprof
        section write; fails nobody sh -c 'echo >/dev/kprof'
        section root; fails setpriv --bounding-set=-perfmon,-sys_admin head -c 4 /dev/kprof
        section perfmon; nobody --inh-caps=+perfmon --ambient-caps=+perfmon head -c 4 /dev/kprof | wc -c

        exec 3</dev/kprof
        mount -t securityfs none /sys/kernel/security
        echo confidentiality >/sys/kernel/security/lockdown
        section open; fails kprof status
        section opened; fails head -c 4 <&3
        section mapped; fails perl -e 'syscall(9, 0, 4096, 1, 1, 3, 0) == -1 and die $!'
        exec 3<&-
        rmmod kprof"#,
    );
    assert_eq!((out.number("running"), out.number("inherited")), (2.0, 0.0));
    assert_eq!(out.numbers("audit")["sampling"], 2.0);
    for section in ["read", "write", "root"] {
        out.assert_has(section, &["Permission denied"]);
    }
    assert_eq!(out.number("perfmon"), 4.0);
    out.assert_has("open", &["lock", "status 1"]);
    out.assert_has("mapped", &["Operation not permitted"]);
    out.assert_has("opened", &["not permitted"]);
}
