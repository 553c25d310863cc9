// SPDX-License-Identifier: MIT OR Apache-2.0
//! A kernel with the least that kprof needs: it samples, and names the option that the rest lack.

use vmtest::{Trial, Vm, assert_near, on_lean_kernel, scenario};

pub fn scenarios() -> Vec<Trial> {
    let only_there = || scenario("lean::samples_or_refuses", samples_or_refuses);
    on_lean_kernel().then(only_there).into_iter().collect()
}

const SOURCES: [&str; 3] = ["direct", "shared", "timer"];

/// Options of `kprof start`, and the kernel's option that they need.
const REFUSED: [(&str, &str); 10] = [
    ("--mode call-count", "CONFIG_DYNAMIC_FTRACE"),
    ("--mode call-graph", "CONFIG_DYNAMIC_FTRACE"),
    ("--mode annotated", "CONFIG_DYNAMIC_FTRACE"),
    ("--mode latency --functions vfs_read", "CONFIG_FPROBE"),
    ("--mode sched", "CONFIG_TRACEPOINTS"),
    ("--mode lock", "CONFIG_TRACEPOINTS"),
    ("--mode work", "CONFIG_TRACEPOINTS"),
    ("-e page-faults", "CONFIG_TRACEPOINTS"),
    ("-e kprobe:vfs_read", "CONFIG_KPROBES"),
    ("--cgroup /", "CONFIG_CGROUPS"),
];

fn samples_or_refuses() {
    let mut script = String::from("insmod kprof.ko; insmod kpwork.ko; insmod kpwork_red.ko\n");
    for (options, _) in REFUSED {
        script += &format!("section '{options}'; fails kprof start {options}\n");
    }
    for source in SOURCES {
        script += &format!(
            "kprof start --source {source} --period 100003
             echo 400 >/sys/module/kpwork_red/parameters/run; kprof stop
             section {source}; kprof report /dev/kprof --format json\n"
        );
    }
    script +=
        "kprof start -g --period 100003; echo chains 300 >/proc/kpwork; kprof stop; kprof save
        section stacks; kprof export --format folded
        section record; fails kprof record -- true
        rmmod kprof";
    let out = Vm::new().icount().run(&script);

    for (options, needed) in REFUSED {
        out.assert_has(options, &[needed]);
    }
    out.assert_has("record", &["CONFIG_UNIX"]);
    for source in SOURCES {
        let profile = out.report(source);
        profile.assert_balanced();
        assert_eq!(profile.0["source"], source);
        let total = profile.samples_where(|row| row["image"] == "kpwork_red");
        let share = profile.samples("kpwork_red", "red_first") / total;
        // This kernel's timers expire only at ticks, of which the work has a hundred.
        let tolerance = if source == "timer" { 0.15 } else { 0.03 };
        assert_near(source, share, 0.75, tolerance);
    }
    out.assert_has(
        "stacks",
        &["kpwork_outer", "kpwork_middle", "kpwork_in_irq"],
    );
}
