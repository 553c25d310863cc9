// SPDX-License-Identifier: MIT OR Apache-2.0
//! kprof inside KVM, on a virtual PMU that nobody here wrote, and on KVM's host.

use vmtest::{Trial, Vm, assert_near, kernel_slowdown, long_scenario, scenario};

use crate::doctor;
use crate::shares::assert_share;

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("nested::three_lines", three_lines),
        long_scenario("nested::shared_and_timer", shared_and_timer),
        long_scenario("nested::doctor_passes", doctor_passes),
        long_scenario("nested::host_leaves_guests_out", host_leaves_guests_out),
        long_scenario("nested::rig_passes_all_on", rig_passes_all_on),
    ]
}

/// kpwork_red's two functions run the same loop, so their shares hold in real time too.
fn three_lines() {
    let script = "section hypervisor; dmesg | grep 'Hypervisor detected'
         insmod kpwork_red.ko; insmod kpwork.ko
         insmod kprof.ko event=0x79 period=8000
         echo >/dev/kprof
         for _ in $(seq $spell); do echo profile 200 >/proc/kpwork; done
         interrupts() { kprof status --format json | jq .interrupts; }
         enough=$(($(interrupts) + 2000))
         # Asking takes interrupts too, so the work between two questions must outlast one.
         while :; do
             end=$((SECONDS + spell))
             while ((SECONDS < end)); do echo 1000 >/sys/module/kpwork_red/parameters/run; done
             (($(interrupts) < enough)) || break
         done
         section profile; kprof-read -m System.map --format json";
    let vm = Vm::new().nested().smp(1);
    let out = vm.run(&format!("spell={}; {script}", 5.0 * kernel_slowdown()));
    out.assert_has("hypervisor", &["KVM"]);
    let profile = out.report("profile");
    profile.assert_balanced();
    assert_eq!(profile.0["source"], "direct");
    assert_eq!(profile.number("disturbed"), 0.0);
    // This runs with interrupts off.
    assert!(profile.samples("vmlinux", "strnchr") > 0.0);
    let [first, second] =
        ["red_first", "red_second"].map(|name| profile.samples("kpwork_red", name));
    let samples = first + second;
    assert_share(&profile, "red_first", first / samples, 0.75, samples);
}

/// A sample here costs a thousand times what it does on silicon.
fn shared_and_timer() {
    let out = Vm::new().nested().run(
        "insmod kprof.ko
         for source in shared timer; do
             kprof start --source $source
             section \"audit $source\"; kprof-audit
             kprof stop
             section $source; kprof status --format json
         done
         rmmod kprof",
    );
    for source in ["shared", "timer"] {
        assert_eq!(out.report(source).0["source"], source);
        assert_eq!(out.numbers(&format!("audit {source}"))["sampling"], 2.0);
    }
}

fn doctor_passes() {
    let vm = Vm::new().nested().smp(1);
    let out = vm.run("insmod kprof.ko; section test; kprof doctor --test --format json");
    for source in ["direct", "shared", "timer"] {
        doctor::assert_proved(&doctor::verdicts(&out, "test"), source);
    }
}

/// The host and its guest each run 200 million instructions.
fn host_leaves_guests_out() {
    const SAMPLES: f64 = 200e6 / 100_003.0;
    let out = Vm::new().kvm().icount().append("nmi_watchdog=0").run(
        "modprobe kvm_amd; insmod kprof.ko; insmod kpwork_red.ko; sleep 5
         for source in direct shared timer; do
             kprof start --source $source --period 100003
             kpwork-guest 200; echo 200 >/sys/module/kpwork_red/parameters/run
             kprof stop
             section $source; kprof-read -m System.map --format json
         done",
    );
    for source in ["direct", "shared", "timer"] {
        let report = out.report(source);
        report.assert_balanced();
        let in_image = |image| report.samples_where(|row| row["image"] == image);
        let (in_kvm, guest) = (
            in_image("kvm_amd") + in_image("kvm"),
            report.number("guest"),
        );
        println!("{source}: {in_kvm} samples in KVM, and {guest} in its guest");
        assert_near(source, in_image("kpwork_red"), SAMPLES, SAMPLES * 0.1);
        // A sample in the guest also makes it exit, and that work is truly the host's.
        assert!(in_kvm < SAMPLES * 0.1, "{source}: {in_kvm} samples in KVM");
        assert_near(source, guest, SAMPLES, SAMPLES * 0.1);
        assert!(report.number("filtered") >= guest);
    }
}

fn rig_passes_all_on() {
    let share = tempfile::tempdir().unwrap();
    let vm = Vm::new().nested().smp(1);
    let out = vm
        .clone()
        .share(share.path())
        .try_run("seq 2000; printf 'a\\r\\0b'; echo from the guest | tee /share/out >&2; exit 42");
    let numbers: String = (1..=2000).map(|n| format!("{n}\n")).collect();
    assert!(out.stdout == format!("{numbers}a\r\0b"));
    assert_eq!(out.stderr, "from the guest\n");
    assert_eq!(out.status, Some(42));
    let shared = std::fs::read(share.path().join("out")).unwrap();
    assert_eq!(shared, b"from the guest\n");
    crate::rig::assert_guest_fails(vm, "echo c >/proc/sysrq-trigger", "Kernel panic");
}
