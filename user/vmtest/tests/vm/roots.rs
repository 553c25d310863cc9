// SPDX-License-Identifier: MIT OR Apache-2.0
//! Sound stacks reach their roots, also from code that the kernel's own unwinder is lost in.

use vmtest::{Output, Trial, Vm, long_scenario, on_linux_6, on_soak_kernel, scenario};

use crate::stacks::{Folded, is_root};

pub fn scenarios() -> Vec<Trial> {
    let mut all = vec![
        scenario("roots::ordinary_runs_have_no_warning", || ordinary("intel")),
        long_scenario("roots::through_amds_return_thunks", || ordinary("amd-core")),
    ];
    // Only `setcpuid`, from Linux 6.15, makes the emulated CPU one that needs these mitigations.
    if !on_linux_6() {
        all.push(long_scenario("roots::through_its_thunks", its_thunks));
    }
    all
}

/// `run NAME OPTION... -- COMMAND...` prints a run's report and its folded stacks.
const SCRIPT: &str = r#"
insmod kprof.ko; insmod kpwork.ko
# The soak kernel's own unwinder is too slow for any budget, which would be warned of.
[[ $(uname -r) == *-soak ]] && check= || check=--check-unwind
run() {
    kprof record -g $check --budget 50 "${@:2}"
    section "$1"; kprof report --format json
    section "$1 folded"; kprof export --format folded
}
switches() { perf bench sched pipe -l "$1" >/dev/null; }; export -f switches
hook() {
    printf 'r:%s %s\n' $(for name; do echo "returned_$name $name"; done) >/sys/kernel/tracing/kprobe_events
    echo 1 >/sys/kernel/tracing/events/kprobes/enable
}
"#;

/// Requires that a run has no warning, and that every frame is named and every stack whole.
#[track_caller]
fn whole<'a>(out: &'a Output, run: &str) -> Folded<'a> {
    let (report, folded) = (out.report(run), Folded::new(out, &format!("{run} folded")));
    let is_whole = |chain: &[&str]| {
        !chain.iter().any(|frame| frame.starts_with('[')) && (is_root(chain[0]) || is_edge(chain))
    };
    let short = Vec::from_iter(folded.0.iter().filter(|(chain, _)| !is_whole(chain)));
    assert!(short.is_empty(), "{run}: {short:?}");
    assert_eq!(report.0["warnings"], serde_json::json!([]), "{run}");
    assert_eq!(report.number("unwind_mismatches"), 0.0, "{run}");
    folded
}

/// Whether a stack starts in entry code whose rule leads straight to user mode's registers.
fn is_edge(chain: &[&str]) -> bool {
    let names = [
        "entry_",
        "error_",
        "swapgs_",
        "common_interrupt_return",
        "native_irq_return",
        "early_xen_iret_patch",
        "irq_entries_start",
        "__irqentry",
    ];
    names.iter().any(|name| chain[0].starts_with(name))
}

/// Requires that at least `least` samples are in a function that starts with `leaf`, under `caller`.
#[track_caller]
fn assert_seen(folded: &Folded, caller: &str, leaf: &str, least: f64) {
    let seen = folded.samples(|chain| {
        chain.contains(&caller) && chain.last().is_some_and(|last| last.starts_with(leaf))
    });
    // The soak kernel has fewer mitigations, and so shorter entry code.
    let least = if on_soak_kernel() { 1.0 } else { least };
    println!("{seen} samples in {leaf} under {caller}");
    assert!(seen >= least, "{seen} samples in {leaf} under {caller}");
}

fn ordinary(cpu: &str) {
    let out = Vm::new()
        .cpu(cpu)
        .icount()
        .append("nmi_watchdog=0")
        .run(&format!(
            "{SCRIPT}
        run calls --period 25013 -- sh -c 'kpwork-syscalls 30000; kpwork-tcp 5000'
        run switches --period 25013 -- bash -c 'switches 12000; for _ in {{1..70}}; do /bin/true; done'
        run idle --source timer -- sleep 0.3
        kprof record -g --source timer -m System.map -- sleep 0.3
        section mapped; kprof export --format folded
        hook vfs_write
        run hooked --period 20011 -- kpwork-syscalls 30000
        kprof record --mode sched -- sh -c 'echo sleep 10 >/proc/kpwork'
        section sleeps; kprof report --format json
        section 'sleeps folded'; kprof export --format folded"
        ));
    let calls = whole(&out, "calls");
    assert_seen(&calls, "entry_SYSCALL_64", "entry_SYSCALL_64", 10.0);
    assert_seen(&calls, "do_syscall_64", "__x86_indirect_thunk_", 20.0);

    // A sample on the next task's stack has the callers of the task that it is counted for.
    let switches = whole(&out, "switches");
    assert_seen(&switches, "__schedule", "__switch_to", 20.0);
    assert_seen(&switches, "asm_exc_page_fault", "sync_regs", 1.0);

    let idle = whole(&out, "idle");

    let named = idle.samples(|chain| chain.contains(&"do_idle") && chain.contains(&"start_kernel"));
    assert!(named > 100.0, "{named} idle samples under start_kernel");
    out.assert_has("mapped", &["x86_64_start_kernel;", ";start_kernel;"]);

    // The first instruction of a kretprobe's trampoline has a wrong rule, so this run may be warned of.
    let hooked = Folded::new(&out, "hooked folded");
    assert_seen(&hooked, "ksys_write", "__x86_indirect_thunk_", 1.0);

    let sleeps = whole(&out, "sleeps");
    let napping = |chain: &[&str]| chain.contains(&"kpwork_long_nap");
    let hooked = sleeps.samples(|chain| {
        napping(chain)
            && chain
                .windows(2)
                .any(|call| call == ["ksys_write", "vfs_write"])
    });
    assert!(hooked > 0.0 && hooked == sleeps.samples(napping));
}

/// An Intel CPU with enhanced IBRS, as from Cascade Lake to Tiger Lake, has no retpolines. It gets
/// a thunk for each indirect branch instead, and clears its branch history at each system call.
fn its_thunks() {
    let mitigations = "setcpuid=ibrs_enhanced indirect_target_selection=force";
    let out = Vm::new()
        .icount()
        .append("nmi_watchdog=0")
        .append(mitigations)
        .run(&format!(
            "{SCRIPT}
        section mitigations; cat /sys/devices/system/cpu/vulnerabilities/*
        run calls --period 25013 -- sh -c 'kpwork-syscalls 12000; kpwork-tcp 80000'
        hook tcp_sendmsg
        run hooked --period 10007 -- kpwork-tcp 40000
        kprof record --period 5003 --budget 50 -- kpwork-tcp 20000
        section flat; kprof report --format json"
        ));
    out.assert_has(
        "mitigations",
        &["Aligned branch/return thunks", "BHI: SW loop"],
    );
    let calls = whole(&out, "calls");
    assert_seen(&calls, "do_syscall_64", "__x86_indirect_its_thunk_", 10.0);
    assert_seen(
        &calls,
        "entry_SYSCALL_64_after_hwframe",
        "clear_bhb_loop",
        100.0,
    );
    let is_thunk = |symbol: &str| symbol.starts_with("__x86_indirect_its_thunk_");
    let hooked = Folded::new(&out, "hooked folded");
    let inside = |chain: &[&str]| {
        chain.contains(&"tcp_sendmsg_locked") && chain.last().is_some_and(|last| is_thunk(last))
    };
    let across = hooked.samples(|chain| inside(chain) && chain.contains(&"__sys_sendto"));
    println!("{across} samples in a thunk inside the hooked function");
    assert!(across > 0.0 && across == hooked.samples(inside));

    let flat = out.report("flat");
    assert!(flat.samples_where(|row| row["symbol"].as_str().is_some_and(is_thunk)) >= 10.0);
    assert_eq!(flat.samples_where(|row| row["symbol"] == "[unknown]"), 0.0);
}
