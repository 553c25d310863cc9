// SPDX-License-Identifier: MIT OR Apache-2.0
//! The PMU model, judged by unmodified perf and by the hardware's rules.

use vmtest::{
    Output, Trial, Vm, assert_near, assert_near_with_overhead, long_scenario, on_each_model,
    scenario,
};

use crate::variants::QUIRKS;

pub fn scenarios() -> Vec<Trial> {
    let mut all = on_each_model("model::perf_is_right", |model| {
        perf_is_right(Vm::new(), model)
    });
    all.extend(QUIRKS.map(|(model, quirk)| {
        long_scenario(format!("model::perf_is_right::{quirk}"), move || {
            perf_is_right(Vm::new().quirk(quirk), model)
        })
    }));
    all.extend([
        long_scenario("model::skid_and_amd_mask", skid_and_amd_mask),
        scenario("model::intel_is_strict", intel_is_strict),
        scenario("model::late_and_merged_nmis", late_and_merged_nmis),
        scenario("model::firmware_and_silence", firmware_and_silence),
    ]);
    all
}

/// Every check rests on the loops of kpwork_red and its plugin, whose instructions are known.
fn perf_is_right(vm: Vm, model: &str) {
    let out = vm.cpu(model).icount().run(
        r#"insmod kpwork_red.ko
        run=/sys/module/kpwork_red/parameters/run
        count() { perf stat -x, -e "$@" 2>&1 | awk -F, '{ print $3, $1 }'; }
        section log; dmesg | grep -E 'PMU driver|NMI watchdog|x2apic enabled'
        sysctl -q kernel.nmi_watchdog=0 kernel.perf_cpu_time_max_percent=0
        plugin="kpwork-plugins 100 /usr/local/bin/libplugin_red.so"
        sleep 5
        section work; count instructions:k,cycles:u sh -c "echo 200 >$run; $plugin"
        section idle; count cycles -a sh -c "sleep 1; echo 100 >$run"
        perf record -q -B -N --no-bpf-event -e cycles:k -c 100003 -o /tmp/data \
            sh -c "echo 200 >$run"
        section symbols; grep ' red_' /proc/kallsyms | sort | awk '{ print $3, "0x" substr($1, 9) }'
        section samples; perf script -i /tmp/data -F ip | cut -c10- | sort | uniq -c |
            awk '{ print $2, $1 }'"#,
    );
    let driver = match model {
        "intel-v1" => "core",
        amd if amd.starts_with("amd") => "AMD",
        _ => "Intel",
    };
    out.assert_has(
        "log",
        &[&format!("{driver} PMU driver"), "watchdog: Enabled"],
    );
    assert_eq!(
        out.section("log").contains("x2apic enabled"),
        ["intel", "intel-v6", "amd"].contains(&model)
    );
    let work = out.numbers("work");
    println!("{work:?}, and {:?} with a sleep", out.numbers("idle"));
    // Starting the programs and the timer's ticks add a few million to the loops.
    assert_near_with_overhead(
        "kernel instructions",
        work["instructions:k"],
        203.5e6,
        3.5e6,
    );
    assert_near("user cycles", work["cycles:u"], 101e6, 1e6);
    // The second in halt adds nothing.
    assert_near_with_overhead("busy cycles", out.numbers("idle")["cycles"], 105e6, 5e6);
    assert_near("red_first", samples_in(&out, "red_first"), 1500.0, 45.0);
    assert_near("red_second", samples_in(&out, "red_second"), 500.0, 25.0);
}

/// Goes by address, which spares perf from loading the kernel's symbols.
fn samples_in(out: &Output, function: &str) -> f64 {
    const SIZE: f64 = 32.0;
    let start = out.numbers("symbols")[function];
    let samples = out.numbers("samples").into_iter();
    samples
        .filter(|(address, _)| {
            let address = u32::from_str_radix(address, 16).unwrap();
            (start..start + SIZE).contains(&address.into())
        })
        .map(|(_, count)| count)
        .sum()
}

fn intel_is_strict() {
    let vm = Vm::new().quirk("uneven").append("nmi_watchdog=0");
    let out = vm.expect("unknown reason").run(
        "section extended; vm-pmu write 0 0xc1 0x1280000000; vm-pmu read 0 0xc1
         section full; vm-pmu write 0 0x4c1 0x1280000000; vm-pmu read 0 0xc1
         section faults
         fails vm-pmu write 0 0x4c1 0x1000000000000
         fails vm-pmu write 0 0x186 0x100000000
         fails vm-pmu write 0 0x38f 0x10
         fails vm-pmu write 0 0x38e 0
         fails vm-pmu read 0 0xc0010000
         vm-pmu read 0 0x188; fails vm-pmu read 1 0x188
         vm-pmu wipe 0 counters
         vm-pmu write 0 0x38f 3; vm-pmu write 0 0x186 0x430079
         vm-pmu write 0 0xc2 0xffff0000; vm-pmu write 0 0x187 0x53003c
         sleep 0.5
         section registers; vm-pmu dump
         section nmis; dmesg | grep -c 'unknown reason'",
    );
    assert_eq!(out.section("extended"), "0xffff80000000");
    assert_eq!(out.section("full"), "0x1280000000");
    let registers = out.numbers("registers");
    assert_eq!(registers["cpu0 counter0"], 0.0, "an unknown event");
    assert_eq!(registers["cpu0 status"], 2.0);
    assert_eq!(registers["cpu0 lvtpc"], f64::from(0x10400));
    assert_eq!(registers["cpu1 counter1"], 0.0, "another CPU");
    assert_eq!(out.number("nmis"), 1.0);
}

fn late_and_merged_nmis() {
    let vm = Vm::new().cpu("amd").icount().quirk("late-nmi,merged-nmi");
    let out = vm.append("nmi_watchdog=0").run(
        "insmod kpwork_red.ko
         perf record -q -B -N --no-bpf-event -e cycles:k,instructions:k -c 1000003 -o /tmp/data \
             sh -c 'echo 200 >/sys/module/kpwork_red/parameters/run'
         section stats; vm-pmu stats
         section samples; perf script -i /tmp/data -F ip | wc -l",
    );
    let (samples, interrupts) = (out.number("samples"), out.numbers("stats")["interrupts"]);
    assert_near_with_overhead("samples", samples, 400.0, 30.0);
    assert_near("samples an NMI", samples / interrupts, 2.0, 0.1);
}

fn skid_and_amd_mask() {
    let vm = Vm::new().cpu("amd-core").icount().quirk("skid,amd-mask");
    let out = vm.append("nmi_watchdog=0").expect("unknown reason").run(
        "perf record -q -B -N --no-bpf-event -e cycles:k -c 100003 -o /tmp/data \
             dd if=/dev/zero of=/dev/null bs=1 count=200000 status=none
         perf script -i /tmp/data -F ip >/tmp/samples
         section samples; wc -l </tmp/samples
         section user; grep -cv ffffffff /tmp/samples
         vm-pmu write 0 0xc0010203 0xffffffff0000; vm-pmu write 0 0xc0010202 0x530076
         section registers; vm-pmu dump",
    );
    let (user, samples) = (out.number("user"), out.number("samples"));
    println!("{user} of {samples} samples of the kernel skidded out of it");
    assert!(samples > 500.0 && user > samples * 0.03);
    assert_eq!(out.numbers("registers")["cpu0 lvtpc"], f64::from(0x10400));
}

fn firmware_and_silence() {
    let vm = Vm::new().cpu("amd-core").quirk("firmware-uneven,no-nmi");
    let out = vm.append("nmi_watchdog=0").run(
        "section free; vm-pmu dump | grep 'select. 0x0$'
         vm-pmu write 0 0xc0010203 0xffffffff0000; vm-pmu write 0 0xc0010202 0x530076
         sleep 0.2
         section counter; vm-pmu read 0 0xc0010203
         section stats; vm-pmu stats",
    );
    assert_eq!(out.section("free"), "cpu0 select1 0x0\ncpu1 select2 0x0");
    assert!(out.number("counter") < 1e12, "the counter has wrapped");
    assert_eq!(out.numbers("stats")["interrupts"], 0.0);
}
