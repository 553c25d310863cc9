// SPDX-License-Identifier: MIT OR Apache-2.0
//! The main job: insmod, echo and kprof-read, with the module driving the PMU itself.

use vmtest::{Trial, Vm, assert_near, assert_near_with_overhead, on_each_model, scenario};

pub fn scenarios() -> Vec<Trial> {
    let mut all = on_each_model("direct::three_lines", three_lines);
    all.extend([
        scenario("direct::shares_are_true", shares_are_true),
        scenario("direct::readprofile_both_ways", readprofile_both_ways),
    ]);
    all
}

/// Every CPU first works in kpwork_red, which the reset must forget, and then in kpwork_blue.
fn three_lines(model: &str) {
    // On perfmon v6 a reservation cannot keep perf out, so `auto` never picks `direct` there.
    let source = if model == "intel-v6" {
        "source=direct"
    } else {
        ""
    };
    let script = r#"sysctl -q kernel.nmi_watchdog=0
        insmod kpwork_red.ko; insmod kpwork_blue.ko
        on_all_cpus() { for cpu in 0 1 2 3; do taskset -c $cpu sh -c "$1" & done; }
        by_cpu() { kprof save -o /tmp/data; kprof report /tmp/data --by cpu,image --format json; }
        section found; vm-pmu dump

        insmod kprof.ko event=0x79 period=8000 $source
        on_all_cpus 'echo 20 >/sys/module/kpwork_red/parameters/run'; wait
        section before; by_cpu
        on_all_cpus 'until [ -e /tmp/stop ]; do echo 5 >/sys/module/kpwork_blue/parameters/run; done'
        echo >/dev/kprof
        sleep 1; touch /tmp/stop; wait
        section profile; kprof-read -m System.map --format json
        section after; by_cpu

        section open; fails rmmod kprof 3</dev/kprof
        section mapped; fails while-mapped 'rmmod kprof'
        rmmod kprof
        section left; vm-pmu dump
        section log; dmesg | grep 'kprof:'"#;
    let vm = Vm::new().cpu(model).smp(4);
    let out = vm.run(&format!("source={source}; {script}"));
    let profile = out.report("profile");
    profile.assert_balanced();
    assert_eq!(profile.0["source"], "direct");
    assert_eq!(profile.0["event"], "cycles");
    assert_eq!(profile.number("period"), 8000.0);
    assert_eq!(profile.number("lost"), 0.0);
    assert!(profile.samples("kpwork_blue", "blue_first") > 0.0);
    assert!(profile.samples_where(|row| row["image"] == "vmlinux") > 0.0);

    let (before, after) = (out.report("before"), out.report("after"));
    for cpu in 0..4 {
        let [red_before, red_after, blue_after] = [
            (&before, "kpwork_red"),
            (&after, "kpwork_red"),
            (&after, "kpwork_blue"),
        ]
        .map(|(report, image)| report.samples_where(|r| r["cpu"] == cpu && r["image"] == image));
        assert!(red_before > 0.0, "CPU {cpu} took no samples");
        assert_eq!(red_after, 0.0, "the reset missed CPU {cpu}");
        assert!(blue_after > 0.0, "the reset stopped CPU {cpu}");
    }

    out.assert_has("open", &["in use"]);
    out.assert_has("mapped", &["in use"]);
    out.assert_has("log", &["0x79", "direct"]);
    assert_eq!(out.section("left"), out.section("found"));
}

fn shares_are_true() {
    const PERIOD: f64 = 50_021.0;
    let out = Vm::new().icount().run(
        "sysctl -q kernel.nmi_watchdog=0
         insmod kpwork.ko; sleep 5
         echo profile 100 >/proc/kpwork
         section truth; cat /proc/kpwork
         insmod kprof.ko event=0x79 period=50021
         section start; vm-pmu stats
         echo >/dev/kprof
         echo profile 2500 >/proc/kpwork
         kprof stop
         section end; vm-pmu stats
         section profile; kprof-read -m System.map --format json",
    );
    let profile = out.report("profile");
    profile.assert_balanced();
    let recorded = profile.number("recorded");
    assert!(profile.number("interrupts") >= 40_000.0);

    let truth = out.numbers("truth");
    assert_eq!(truth.len(), 3);
    let whole: f64 = truth.values().sum();
    let samples = |function| profile.samples("vmlinux", function);
    let in_job: f64 = truth.keys().copied().map(samples).sum();
    assert_near_with_overhead("all samples", recorded, in_job, in_job * 0.01);
    for (function, time) in truth {
        let share = 100.0 * samples(function) / in_job;
        assert_near(function, share, 100.0 * time / whole, 1.0);
    }
    let expected = (out.numbers("end")["busy"] - out.numbers("start")["busy"]) / PERIOD;
    assert_near(
        "samples",
        profile.number("taken"),
        expected,
        expected * 0.02,
    );
}

fn readprofile_both_ways() {
    let out = Vm::new().icount().append("profile=2").run(
        r#"sysctl -q kernel.nmi_watchdog=0
        insmod kpwork.ko; sleep 5
        insmod kprof.ko event=0x79 period=50021
        echo >/proc/profile; echo >/dev/kprof
        echo profile 400 >/proc/kpwork
        kprof stop; cat /proc/profile >/tmp/profile
        section kprof; kprof-read -m System.map --format json
        section saved; kprof-read -m System.map -p /tmp/profile --format json
        section kernel; kprof-read -m System.map -p /proc/profile --format json
        grep -E '^.{16} [TtWw] .{1,100}$' System.map >/tmp/map
        section readprofile; readprofile -p /dev/kprof -m /tmp/map | awk '{ print $2, $1 }'"#,
    );
    let (kprof, theirs) = (out.report("kprof"), out.numbers("readprofile"));
    for function in ["strlen", "memchr", "strnchr"] {
        let samples = kprof.samples("vmlinux", function);
        assert!(samples > 500.0, "{function} has {samples} samples");
        assert_near(function, theirs[function], samples, samples * 0.01);
    }

    // The kernel's own profiler ticks every 4 ms, and is blind while interrupts are off.
    let ticks = kprof.samples("vmlinux", "strlen") * 50_021.0 / 4e6;
    for section in ["saved", "kernel"] {
        let kernel = out.report(section);
        assert_near(
            "strlen",
            kernel.samples("vmlinux", "strlen"),
            ticks,
            ticks * 0.4,
        );
        assert_eq!(kernel.samples("vmlinux", "strnchr"), 0.0);
    }
}
