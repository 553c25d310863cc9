// SPDX-License-Identifier: MIT OR Apache-2.0
//! `scripts/vm` itself: a rig that hid a failure would void every other scenario.

use std::{fs, path::Path};

use vmtest::{Crashes, Output, Trial, Vm, long_scenario, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("rig::passes_output_status_and_files", passes_through),
        scenario("rig::survives_hotplug_suspend_and_kexec", survives),
        long_scenario("rig::map_is_debians", map_is_debians),
        scenario("rig::forgives_one_crash_in_all", forgives_one_crash_in_all),
        scenario("rig::forgives_no_tainted_oops", forgives_no_tainted_oops),
        scenario("rig::fails_on_an_oops", || {
            let script = "echo c >/proc/sysrq-trigger";
            assert_guest_fails(Vm::new(), script, "Kernel panic");
        }),
        scenario("rig::fails_on_a_warning", || {
            let script = "echo '<4>WARNING: drivers/a.c:1 at f+0x0/0x1' >/dev/kmsg";
            assert_guest_fails(Vm::new(), script, "WARNING: drivers/a.c");
            // The form of a kernel without CONFIG_DEBUG_BUGVERBOSE, such as the soak kernel.
            let script = "echo '<4>WARNING: at f+0x0/0x1, CPU#0: a/1' >/dev/kmsg";
            assert_guest_fails(Vm::new(), script, "WARNING: at f+0x0");
        }),
        long_scenario("rig::fails_on_each_checker", || {
            for report in [
                "WARNING: HARDIRQ-safe -> HARDIRQ-unsafe lock order detected",
                "WARNING: a/1 still has locks held!",
                "WARNING: Nested lock was not taken",
                "turning off the locking correctness validator.",
                "rcu: INFO: rcu_preempt detected expedited stalls on CPUs/tasks",
                "INFO: task a:1 blocked in I/O wait for more than 120 seconds.",
                "UBSAN: shift-out-of-bounds in a.c:1:1",
            ] {
                let script = format!("echo '<4>{report}' >/dev/kmsg");
                assert_guest_fails(Vm::new(), &script, report);
            }
        }),
        scenario("rig::fails_on_an_unknown_nmi", || {
            assert_guest_fails(Vm::new(), "vm-pmu nmi 0; sleep 1", "NMI received");
        }),
        scenario("rig::fails_on_a_hang", || {
            assert_guest_fails(Vm::new().timeout(2), "sleep 1000", "no end after 2 seconds");
        }),
        scenario("rig::refuses_wrong_usage", || {
            let vm = Vm::new;
            for vm in [
                vm().cpu("z80"),
                vm().smp(0),
                vm().quirk("x"),
                vm().cpu("intel").nested(),
            ] {
                assert_eq!(vm.try_run("true").status, Some(2));
            }
        }),
    ]
}

pub fn assert_guest_fails(vm: Vm, script: &str, reason: &str) {
    let out = vm.smp(1).try_run(script);
    assert_eq!(out.status, Some(125));
    let verdict = out.stderr.lines().last().unwrap_or_default();
    assert!(verdict.contains("the guest failed") && verdict.contains(reason));
}

/// The emulator cannot be made to crash, so these boots are made up.
fn forgives_one_crash_in_all() {
    let crash = (125, "the guest failed: the emulator crashed while waking");
    let (oops, success) = ((125, "the guest failed: Oops"), (0, ""));
    let crashes = Crashes::new();
    let run = |boots: [(i32, &str); 2]| {
        let mut boots = boots.into_iter().map(|(status, stderr)| Output {
            status: Some(status),
            stdout: String::new(),
            stderr: stderr.into(),
        });
        let status = crashes.retry(|| boots.next().unwrap()).status;
        (status, crashes.count())
    };
    assert_eq!(run([oops, success]), (Some(125), 0));
    assert_eq!(run([crash, success]), (Some(0), 1));
    assert_eq!(run([crash, success]), (Some(125), 2));
}

/// Nor can Linux be made to crash as it boots, so these reports are made up.
fn forgives_no_tainted_oops() {
    let null = "echo '<4>BUG: kernel NULL pointer dereference' >/dev/kmsg";
    for (before, taint, forgivable) in [
        ("", "Tainted: G OE", 0),
        // As after a kexec.
        ("insmod kprof.ko", "Not tainted", 0),
        (null, "Not tainted", 2),
    ] {
        let script = format!(
            "{before}
             echo '<4>Oops: 0000' >/dev/kmsg
             echo '<4>CPU: 0 PID: 1 Comm: init {taint} 7.3.8' >/dev/kmsg"
        );
        let crashes = Crashes::new();
        let out = crashes.retry(|| Vm::new().smp(1).boot(&script));
        assert_eq!((out.status, crashes.count()), (Some(125), forgivable));
    }
}

fn passes_through() {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("a share, with spaces");
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join("in"), "from the host\n").unwrap();
    fs::write(dir.join("out"), "").unwrap();
    let out = Vm::new().share(&dir).try_run(
        "cat /share/in; seq 200000 >/dev/stdout; printf 'a\\r\\0b'
         echo from the guest | tee /share/out >&2
         sleep 1000 & exit 42",
    );
    let numbers: String = (1..=200_000).map(|n| format!("{n}\n")).collect();
    assert!(out.stdout == format!("from the host\n{numbers}a\r\0b"));
    assert_eq!(out.stderr, "from the guest\n");
    assert_eq!(out.status, Some(42));
    assert_eq!(fs::read(dir.join("out")).unwrap(), b"from the guest\n");
}

/// The usual guest's System.map is made from kallsyms, and must name samples as the real one does.
fn map_is_debians() {
    let share = tempfile::tempdir().unwrap();
    let vm = Vm::new().smp(1).share(share.path());
    vm.run("cp System.map /share/made");
    let out = vm.debug_files().run(
        "cmp System.map $(find /usr/lib/debug -type f -name 'System.map*')
         insmod kprof.ko period=100000; kpwork-tcp 2000; kprof stop
         section real; kprof-read -m System.map
         section made; kprof-read -m /share/made",
    );
    out.assert_has("real", &["tcp_ack"]);
    assert_eq!(out.section("made"), out.section("real"));
}

fn survives() {
    let out = Vm::new().debug_files().append("nmi_watchdog=0").run(
        "if [[ ${VM_KEXEC-} ]]; then section kexec; vm-pmu read 0 0x187; exit; fi
         chcpu -d 1; chcpu -e 1
         vm-pmu write 0 0x187 0x3c
         vm-suspend
         section suspend; vm-pmu read 0 0x187
         section share; ls /usr/lib/debug
         vm-pmu write 0 0x187 0xc0
         vm-kexec",
    );
    assert_eq!(out.section("suspend"), "0x0");
    out.assert_has("share", &["vmlinux"]);
    assert_eq!(out.section("kexec"), "0xc0");
}
