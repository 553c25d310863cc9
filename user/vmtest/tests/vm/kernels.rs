// SPDX-License-Identifier: MIT OR Apache-2.0
//! What each kernel must do, whichever way the module was built for it.

use vmtest::{Trial, Vm, assert_near, scenario};

pub fn scenarios() -> Vec<Trial> {
    let on = |cpu| scenario(format!("kernels::main_job::{cpu}"), move || main_job(cpu));
    let mut all = Vec::from(["intel", "amd"].map(on));
    all.push(scenario("kernels::every_mode_works", every_mode_works));
    all
}

/// The README's three lines, on a workload that is gone before they are read.
fn main_job(cpu: &str) {
    let out = Vm::new().cpu(cpu).icount().run(
        "sysctl -q kernel.nmi_watchdog=0
         insmod kpwork_red.ko; sleep 5
         insmod kprof.ko event=0x79 period=8000
         echo >/dev/kprof
         echo 400 >/sys/module/kpwork_red/parameters/run
         rmmod kpwork_red
         section profile; kprof-read -m System.map --format json",
    );
    let profile = out.report("profile");
    profile.assert_balanced();
    assert_eq!(profile.0["source"], "direct");
    let total = profile.samples_where(|row| row["image"] == "kpwork_red");
    assert!(total >= 40_000.0, "only {total} samples");
    for (symbol, truth) in [("red_first", 75.0), ("red_second", 25.0)] {
        let share = 100.0 * profile.samples("kpwork_red", symbol) / total;
        println!("{symbol}: {share:.2} % of {total} samples");
        assert_near(symbol, share, truth, 1.5);
    }
}

/// Stacks, contexts, calls and sleeps each rest on something that differs between kernels.
fn every_mode_works() {
    let out = Vm::new().icount().append("nmi_watchdog=0").run(
        "insmod kprof.ko; insmod kpwork.ko
         section doctor; kprof doctor
         section rust; grep -c ^CONFIG_RUST=y /boot/config-* || true
         kprof record -g --check-unwind --period 20011 -- sh -c 'echo chains 100 >/proc/kpwork; kpwork-tcp 1000'
         section stacks; kprof report --format json
         section contexts; kprof report --by context,symbol --format json
         kprof record --mode call-count --functions mod:kpwork -- sh -c 'echo calls 1000 >/proc/kpwork'
         section calls; kprof report --format csv
         for mode in call-graph annotated; do
             kprof record --mode $mode --functions mod:kpwork -- sh -c 'echo calls 1000 >/proc/kpwork'
             section $mode; kprof report --callers kpwork_counted --format json
         done
         kprof record --mode sched -- sh -c 'echo sleep 10 >/proc/kpwork'
         section sleeps; kprof export --format folded
         insmod kpwork_long.ko; planted=/sys/module/kpwork_long/parameters
         kprof record --mode latency --functions long_request -- sh -c \"echo 50 >$planted/requests\"
         section long_request; kprof report --symbol long_request --format json
         kprof record --mode work -- sh -c \"echo 2 >$planted/deferrals\"
         section long_work; kprof report --symbol long_work --format json",
    );
    let forced = std::env::var("KPROF_RUST").is_ok_and(|way| way == "standalone");
    let way = if forced || out.number("rust") == 0.0 {
        "standalone, with its own Rust core"
    } else {
        "on the kernel's Rust"
    };
    out.assert_has("doctor", &[way, "by kprof's own walk"]);

    let stacks = out.report("stacks");
    assert_eq!(stacks.number("unwind_mismatches"), 0.0);
    assert!(stacks.number("unwind_checked") > 0.9 * stacks.number("interrupts"));
    let samples = |context: &str, symbol: &str| {
        out.report("contexts").samples_where(|row| {
            row["symbol"] == symbol && row["context"].as_str().unwrap().starts_with(context)
        })
    };
    let all = stacks.samples("kpwork", "kpwork_leaf");
    assert_near(
        "hardirq",
        samples("hardirq", "kpwork_leaf") / all,
        0.2,
        0.03,
    );
    assert_near("task", samples("task", "kpwork_leaf") / all, 0.8, 0.03);
    assert!(samples("softirq", "tcp_v4_rcv") > 0.0);
    assert_eq!(samples("task", "tcp_v4_rcv"), 0.0);

    let counted = |line: &&str| line.contains("kpwork_counted");
    let calls = out.section("calls").lines().find(counted).unwrap();
    assert!(calls.split(',').any(|field| field == "3000"), "{calls}");
    for mode in ["call-graph", "annotated"] {
        let busiest = &out.report(mode).0["rows"][0];
        assert_eq!(busiest["symbol"], "kpwork_caller_b", "{mode}");
        assert_eq!(busiest["calls"], 2000, "{mode}");
    }
    out.assert_has("sleeps", &["kpwork_short_nap", "kpwork_long_nap"]);
    for (timed, count) in [("long_request", 50), ("long_work", 2)] {
        assert_eq!(out.report(timed).rows()[0]["count"], count, "{timed}");
    }
}
