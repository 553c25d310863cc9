// SPDX-License-Identifier: MIT OR Apache-2.0
//! A kernel with the least that kprof needs: it samples, and names the option that the rest lack.

use vmtest::{Trial, Vm, assert_near, on_kernel, scenario};

pub fn scenarios() -> Vec<Trial> {
    let only_there = || scenario("lean::samples_or_refuses", samples_or_refuses);
    on_kernel("lean").then(only_there).into_iter().collect()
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
    let mut script =
        String::from("for name in kprof kpwork{,_red,_blue}; do insmod $name.ko; done\n");
    for (options, _) in REFUSED {
        script += &format!("section '{options}'; fails kprof start {options}\n");
    }
    for source in SOURCES {
        script += &format!(
            "kprof start --source {source} --period 100003
             echo 450 >/sys/module/kpwork_red/parameters/run
             echo 150 >/sys/module/kpwork_blue/parameters/run; kprof stop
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
        // Timers expire only at ticks here, with which a module's own rounds keep step.
        let [red, blue] = ["kpwork_red", "kpwork_blue"]
            .map(|image| profile.samples_where(|row| row["image"] == image));
        assert_near(source, red / (red + blue), 0.75, 0.03);
    }
    out.assert_has(
        "stacks",
        &["kpwork_outer", "kpwork_middle", "kpwork_in_irq"],
    );
}
