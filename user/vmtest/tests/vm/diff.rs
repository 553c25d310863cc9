// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof diff` on real runs: few false alarms, and few misses.

use serde_json::Value;
use vmtest::{Trial, Vm, assert_near, on_linux_6, on_soak_kernel, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![scenario("diff::tells_change_from_noise", change_from_noise)]
}

fn change_from_noise() {
    // The soak kernel's samples would exceed the budget. The second figure is 8,000 periods of work,
    // and more by what each loses to that kernel's way through an NMI.
    let (scale, samples) = if on_soak_kernel() {
        (4, 9000.0)
    } else if on_linux_6() {
        (1, 9450.0)
    } else {
        (1, 10_000.0)
    };
    // Each record seeds its run afresh. A copy of kallsyms spares the kernel printing it 60 times.
    let out = Vm::new()
        .icount()
        .append("nmi_watchdog=0")
        .timeout(1200)
        .run(&format!(
            "scale={scale}; {}",
            r#"insmod kprof.ko; insmod kpwork_change.ko; cd /sys/module/kpwork_change/parameters
        sed '/ _etext$/q' /proc/kallsyms >/tmp/kallsyms; mount --bind /tmp/kallsyms /proc/kallsyms
        sleep 5
        record() {
            echo "$2" >slowdown
            kprof record --period $((4000 * scale)) --budget 50 -o "/tmp/$1" -- \
                sh -c "echo $((32 * scale)) >run; kpwork-syscalls 100" >/dev/null 2>&1
        }
        record warm-up 0
        for pair in {1..20}; do
            record first 0; record second 0; record slow 10
            section "same $pair"; kprof diff /tmp/first /tmp/second --format json
            section "slow $pair"; kprof diff /tmp/first /tmp/slow --format json
        done
        section gate; fails kprof diff /tmp/first /tmp/slow --fail-above 5"#,
        ));
    let (mut alarms, mut found, mut covered) = (0, 0, 0);
    for pair in 1..=20 {
        let same = out.json(&format!("same {pair}"));
        let rows = same["rows"].as_array().unwrap();
        assert!(rows.len() > 30, "only {} symbols", rows.len());
        let is_real = |row: &&Value| row["significant"] == true;
        let real: Vec<_> = rows
            .iter()
            // lockdep does its checks only the first time, so its runs truly differ.
            .filter(|row| !on_soak_kernel() || row["image"] != "vmlinux")
            .chain([&same["total"]])
            .filter(is_real)
            .collect();
        real.iter().for_each(|row| println!("false alarm: {row}"));
        alarms += u32::from(!real.is_empty());

        let slow = out.json(&format!("slow {pair}"));
        let mut rows = slow["rows"].as_array().unwrap().iter();
        let planted = rows.find(|row| row["symbol"] == "change_planted").unwrap();
        let number = |key: &str| planted[key].as_f64().unwrap();
        assert_near("its samples", number("before"), samples, 500.0);
        found += u32::from(is_real(&planted) && number("difference") > 0.0);
        covered += u32::from((number("low_percent")..number("high_percent")).contains(&10.0));
    }
    println!("of 20: {alarms} false alarms, {found} slowdowns found, {covered} intervals right");
    assert!(alarms <= 2 && found >= 19 && covered >= 19);
    out.assert_has("gate", &["more than 5%: change_planted (+", "status 1"]);
}
