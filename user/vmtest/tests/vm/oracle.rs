// SPDX-License-Identifier: MIT OR Apache-2.0
//! kprof's own stack walk against the kernel's unwinder, on the same samples.

use serde_json::Value;
use vmtest::{Trial, Vm, scenario};

/// Each phase is a shell function, which repeats until this many more stacks have been checked.
/// Stacks that kprof leaves to the kernel's unwinder do not count.
const PHASES: [(&str, u32); 6] = [
    ("interrupts", 40_000),
    ("modules", 45_000),
    ("bpf", 1_000),
    ("function_tracer", 6_000),
    ("graph_tracer", 4_000),
    ("kretprobe", 4_000),
];

const SCRIPT: &str = r#"
tracing=/sys/kernel/tracing
insmod kprof.ko; insmod kpwork.ko
echo '*write*' >$tracing/set_ftrace_filter
echo 'r:returned vfs_read' >$tracing/kprobe_events

interrupts() { echo chains 60 >/proc/kpwork; kpwork-tcp 500; }
modules() {
    for module in red blue paths; do
        insmod kpwork_$module.ko $([[ $module != blue ]] || echo init_rounds=10)
        echo $([[ $module == paths ]] && echo 2000 || echo 20) \
            >/sys/module/kpwork_$module/parameters/run
        rmmod kpwork_$module
    done
}
bpf() { kpwork-bpf 2000; }
traced() { echo "$1" >$tracing/current_tracer; kpwork-syscalls 2000; echo chains 5 >/proc/kpwork; }
function_tracer() { traced function; }
graph_tracer() { traced function_graph; }
kretprobe() { echo 1 >$tracing/events/kprobes/enable; traced nop; }

checked() { kprof status --format json | sed -nE 's/.*"unwind_checked": *([0-9]+).*/\1/p'; }
phase() {
    local goal=$(($(checked) + $2)) tries=30
    "$1"
    while (($(checked) < goal && tries--)); do "$1"; done
    section "$1"; kprof status --format json
}
kprof start -g --check-unwind --source direct --budget 50 --period 5003
"#;

pub fn scenarios() -> Vec<Trial> {
    vec![scenario("oracle::agrees_on_100000_stacks", agrees)]
}

fn agrees() {
    let phases = PHASES.map(|(name, stacks)| format!("phase {name} {stacks}\n"));
    // The kernel's unwinder says this of the last instructions of the graph tracer's trampoline.
    let vm = Vm::new().expect("WARNING: stack going in the wrong direction");
    let out = vm.icount().timeout(1800).run(&format!(
        "{SCRIPT}{}kprof stop; section report; kprof report /dev/kprof --format json",
        phases.concat()
    ));
    let mut before = [0.0; 3];
    for (name, stacks) in PHASES {
        let status = out.report(name);
        let now = ["unwind_checked", "unwind_mismatches", "unwind_fallbacks"];
        let now = now.map(|key| status.number(key));
        let [checked, differed, fell_back] = std::array::from_fn(|i| now[i] - before[i]);
        before = now;
        println!("{name}: {checked} checked, {differed} differed, {fell_back} fell back");
        assert!(checked >= stacks.into(), "{name}: too few were checked");
        assert_eq!(differed, 0.0, "{name}: stacks that differed");
    }

    let report = out.report("report");
    report.assert_balanced();
    assert_eq!(report.number("unwind_mismatches"), 0.0);
    for (key, name) in [
        ("symbol", "kpwork_in_irq"),
        ("symbol", "net_rx_action"),
        ("symbol", "red_first"),
        ("symbol", "blue_init_spin"),
        ("symbol", "paths_leaf"),
        ("image", "[bpf]"),
        ("image", "[ftrace]"),
        ("symbol", "function_trace_call"),
        ("symbol", "ftrace_return_to_handler"),
        ("symbol", "kretprobe_dispatcher"),
    ] {
        let rows = report.rows().iter().filter(|row| row[key] == name);
        let stacks: f64 = rows
            .map(|row| &row["total"])
            .filter_map(Value::as_f64)
            .sum();
        println!("{stacks} samples under {name}");
        assert!(stacks > 100.0, "only {stacks} samples lie under {name}");
    }
}
