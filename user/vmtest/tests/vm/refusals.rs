// SPDX-License-Identifier: MIT OR Apache-2.0
//! Bad input to insmod and kprof-read: a message that says why, and a machine left as it was.

use vmtest::{Output, Trial, Vm, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("refusals::parameters_and_files", parameters_and_files),
        scenario("refusals::no_pmu", || {
            assert_no_direct(Vm::new().cpu("none"), "PMU");
        }),
        scenario("refusals::registers_fault", || {
            assert_no_direct(Vm::new().quirk("msr-fault"), "no working PMU");
        }),
        scenario("refusals::registers_read_zero", || {
            assert_no_direct(Vm::new().cpu("amd").quirk("msr-zero"), "no working PMU");
        }),
        scenario("refusals::firmware_has_every_counter", || {
            assert_no_direct(Vm::new().quirk("firmware-all"), "firmware");
        }),
    ]
}

/// `refused PARAMETER...` requires insmod to fail and to change nothing, and prints the log.
const REFUSED: &str = r#"
state() { vm-pmu dump | grep -v counter; ls /dev /sys/module; }
refused() {
    state >/dev/null; state >/tmp/state; dmesg -C
    section "$*"; fails insmod kprof.ko "$@"
    dmesg | grep 'kprof:'
    state | cmp - /tmp/state
}
"#;

fn assert_no_direct(vm: Vm, reason: &str) {
    let vm = vm.smp(1).append("nmi_watchdog=0");
    let out = vm.run(&format!("{REFUSED} refused source=direct period=8000"));
    out.assert_has("source=direct period=8000", &[reason]);
}

#[track_caller]
fn assert_one_message(out: &Output, section: &str, text: &str) {
    out.assert_has(section, &["kprof-read: ", text]);
    assert!(out.section(section).ends_with("\nstatus 1"));
    assert_eq!(out.section(section).matches("kprof-read: ").count(), 1);
}

fn parameters_and_files() {
    let script = r#"
        refused source=direct period=8000
        sysctl -q kernel.nmi_watchdog=0
        refused period=1; refused period=5000000000; refused event=0xffffffffffff
        refused event=0xffffffffffffffff; refused period=0xffffffffffffffff
        refused step=3; refused source=magic
        section device; fails kprof-read -m System.map

        insmod kprof.ko event=0x79 period=1000000
        kpwork-syscalls 5000; kprof stop
        section permission; fails setpriv --reuid=65534 kprof-read -m System.map
        sed 's/^ffffffff82\(.* _etext\)$/ffffffff83\1/' System.map >/tmp/other.map
        section map; fails kprof-read -m /tmp/other.map
        head -c 100001 /dev/kprof >/tmp/cut
        section cut; fails kprof-read -m System.map -p /tmp/cut
        section pipe; { kprof-read -a -m System.map 2>/tmp/errors || true; } | head -n 1 >/dev/null
        cat /tmp/errors"#;
    let out = Vm::new().smp(1).run(&format!("{REFUSED}{script}"));
    out.assert_has("source=direct period=8000", &["nmi_watchdog=0"]);
    out.assert_has("period=1", &["period 1 ", "1000 to 1000000000"]);
    out.assert_has("period=5000000000", &["1000 to 1000000000"]);
    out.assert_has("event=0xffffffffffff", &["0xffffffffffff"]);
    out.assert_has("event=0xffffffffffffffff", &["0xffffffffffffffff"]);
    out.assert_has("period=0xffffffffffffffff", &["1000 to 1000000000"]);
    out.assert_has("step=3", &["step", "power of two"]);
    out.assert_has("source=magic", &["auto, direct, shared or timer"]);
    assert_one_message(&out, "device", "/dev/kprof");
    assert_one_message(&out, "permission", "root");
    assert_one_message(&out, "map", "other.map");
    assert_one_message(&out, "cut", "cut short");
    assert!(!out.section("pipe").contains("panic") && !out.section("pipe").contains("pipe"));
}
