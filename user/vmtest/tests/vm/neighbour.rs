// SPDX-License-Identifier: MIT OR Apache-2.0
//! What kprof does to those who did not ask for it: other CPUs, other processes, perf and KVM.

use vmtest::{Output, Trial, Vm, on_linux_6, scenario};

pub fn scenarios() -> Vec<Trial> {
    let mut all = vec![
        scenario("neighbour::sleeping_cpus", sleeping_cpus),
        scenario("neighbour::poller_and_perf", poller_and_perf),
        scenario("neighbour::short_of_memory", short_of_memory),
    ];
    // KVM has no mediated PMU there.
    if !on_linux_6() {
        all.push(scenario("neighbour::kvms_mediated_pmu", kvms_mediated_pmu));
    }
    all
}

/// `watch NAME COMMAND...` counts what happens meanwhile on each CPU but the first, by kind, in the
/// sections `NAME on CPU`.
const WATCH: &str = r#"
for task in /proc/[0-9]*; do busybox taskset -p 1 ${task#/proc/} &>/dev/null || true; done
echo 1 >/sys/devices/virtual/workqueue/cpumask
tracing=/sys/kernel/tracing
others=$(seq $(($(nproc --all) - 1)))
printf '%x\n' $((2 ** $(nproc --all) - 2)) >$tracing/tracing_cpumask
printf '%s\n' {reschedule,irq_work,call_function,call_function_single,csd_function}_entry \
    {timer,hrtimer}_expire_entry nmi_handler sched_switch >$tracing/set_event
echo 0 >$tracing/options/context-info
watch() {
    : >$tracing/trace
    "${@:2}" >/dev/null
    for cpu in $others; do
        section "$1 on $cpu"
        sed -E '/^#/d; s/: .*(func=|function=|next_comm=)([^ ,]*).*/ \2/; s/: .*//' $tracing/per_cpu/cpu$cpu/trace |
            awk '{ count[$0]++ } END { for (kind in count) print kind, count[kind] }'
    done
}
"#;

/// A guest whose last CPU is kept free of the kernel's own chores.
fn isolating(cpu: u32) -> Vm {
    Vm::new().smp(cpu + 1).append(&format!(
        "nowatchdog isolcpus=domain,managed_irq,{cpu} nohz_full={cpu} irqaffinity=0"
    ))
}

#[track_caller]
fn assert_left_alone(out: &Output, section: &str) {
    assert_eq!(out.section(section), "", "what happened in {section}");
}

/// CPU 1 is merely idle, and CPU 2 is isolated.
fn sleeping_cpus() {
    const SECONDS: f64 = 30.0;
    let script = r#"
        exercise() {
            kprof start -C 0 "$@"; kpwork-syscalls 300; sleep 3
            kprof status; kprof reset; kpwork-syscalls 300; head -c 4 /dev/kprof; kprof stop
        }
        cycle() { insmod $1.ko; rmmod $1; sleep 1; }
        cycle kpwork_red; sleep 20
        watch empty cycle kpwork_red
        watch nothing sleep $seconds
        watch load insmod kprof.ko; sleep 1
        for source in direct shared timer; do watch $source exercise -g --source $source; done

        kprof start --source direct; sleep 5
        watch everywhere sleep $seconds
        kprof stop; section status; kprof status --format json
        kprof start -C 0; sleep 5
        watch unload eval 'rmmod kprof; sleep 1'"#;
    let vm = isolating(2).icount();
    let out = vm.run(&format!("seconds={SECONDS}; {WATCH}{script}"));

    for name in ["nothing", "direct", "shared", "timer", "everywhere"] {
        assert_left_alone(&out, &format!("{name} on 2"));
    }
    // The kernel itself has every CPU flush its TLB and resynchronise, for any module.
    let loaders = out.numbers("empty on 2");
    assert!(!loaders.is_empty(), "the trace shows nothing");
    for section in ["load on 2", "unload on 2"] {
        for kind in out.numbers(section).keys() {
            assert!(loaders.contains_key(kind), "{section} has {kind}");
        }
    }

    let events = |section| out.numbers(section).values().sum::<f64>();
    let (usual, in_run) = (events("nothing on 1"), events("everywhere on 1"));
    println!("an idle CPU's events in {SECONDS} s: {usual}, and {in_run} in a run");
    assert!(in_run < usual + SECONDS / 2.0);
    let status = out.report("status");
    assert_eq!(status.number("cpus"), 3.0);
    assert_eq!(status.0["warnings"], serde_json::json!([]));
}

fn poller_and_perf() {
    let script = r#"
        insmod kprof.ko
        section onlooker; kprof-onlooker 2000

        # Nothing else gets the poller's CPU, so whoever needs it waits until the poller has gone.
        sysctl -q kernel.sched_rt_runtime_us=-1
        for runtime in /sys/kernel/debug/sched/*_server/cpu1/runtime; do echo 0 >$runtime; done
        poll() {
            timeout -s KILL 20 taskset -c 1 chrt -f 50 sh -c ': >/tmp/polling; while :; do :; done' &
            until rm /tmp/polling 2>/dev/null; do sleep 0.1; done
        }
        end_poll() { section "$1"; pkill -c -P $! || true; wait $! || true; }
        poll
        for source in direct shared timer; do
            kprof start -C 0 --source $source
            insmod kpwork_red.ko; rmmod kpwork_red
            kprof stop
        done
        rmmod kprof; insmod kprof.ko
        end_poll pollers

        kprof start --source direct
        poll; sleep 1
        watch polling sleep 4
        end_poll "pollers in the run"
        kprof stop"#;
    let out = isolating(1).cpu("amd").run(&format!("{WATCH}{script}"));

    let perf = out.numbers("onlooker");
    println!("perf beside an onlooker: {perf:?}");
    assert_eq!(perf["refused"], 0.0, "perf's failures");

    assert_eq!(out.number("pollers"), 1.0, "kprof waited for the poller");
    assert_eq!(out.number("pollers in the run"), 1.0);
    assert_left_alone(&out, "polling on 1");
}

fn kvms_mediated_pmu() {
    let script = "
        insmod kprof.ko; kprof start --replace --source direct; kprof stop
        modprobe kvm_amd enable_mediated_pmu=1
        section mediated; cat /sys/module/kvm_amd/parameters/enable_mediated_pmu
        section events; kprof events cycles
        kprof start -e instructions; kpwork-syscalls 3000; kprof stop
        section instructions; kprof status --format json
        kprof start; kprof stop
        section auto; kprof status --format json";
    let out = Vm::new().cpu("amd").append("nmi_watchdog=0").run(script);

    assert_eq!(out.section("mediated"), "Y");
    assert!(!out.section("events").contains("timer only"));
    for section in ["instructions", "auto"] {
        let status = out.report(section);
        assert_eq!(status.0["source"], "shared");
        out.assert_has(section, &["mediated"]);
    }
    assert!(out.report("instructions").number("recorded") > 0.0);
}

/// The tables need 64 MiB. A file that cannot be paged out leaves less than that, and then more and
/// more, so that some starts only just fail and some only just succeed.
fn short_of_memory() {
    const FREE_MIB: [u32; 8] = [32, 48, 60, 68, 76, 84, 96, 160];
    let script = r#"
        insmod kprof.ko; mount -o remount,size=1G /tmp
        # If the OOM killer runs, it takes this.
        choom -n 1000 -- sleep infinity &
        for mib in $steps; do
            rm -f /tmp/ballast; echo 3 >/proc/sys/vm/drop_caches
            fallocate -l $(($(awk '/^MemFree/ { print $2 }' /proc/meminfo) - 1024 * mib))K /tmp/ballast
            section $mib
            if kprof start -g --table-kib 16384 2>&1; then
                kpwork-syscalls 100; kprof stop; echo started
            fi
            section "$mib kills"; awk '/^oom_kill / { print $2 }' /proc/vmstat
            kill -0 $! || break
        done"#;
    let steps = FREE_MIB.map(|mib| mib.to_string());
    let vm = Vm::new().smp(4).append("mem=512M nmi_watchdog=0");
    let out = vm.run(&format!("steps='{}'; {script}", steps.join(" ")));
    for mib in &steps {
        println!("{mib} MiB free: {}", out.section(mib));
        assert_eq!(out.number(&format!("{mib} kills")), 0.0, "with {mib} MiB");
        if !out.section(mib).ends_with("started") {
            out.assert_has(mib, &["memory", "table"]);
        }
    }
    assert!(!out.section("32").ends_with("started"));
    assert!(out.section("160").ends_with("started"));
}
