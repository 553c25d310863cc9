// SPDX-License-Identifier: MIT OR Apache-2.0
//! Stacks that go on into the program that entered the kernel.

use std::collections::BTreeSet;

use vmtest::{Output, Trial, Vm, assert_near, is_sleep, long_scenario, on_soak_kernel, scenario};

use crate::folded::Folded;

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("user_stacks::reach_main_or_say_why", reach_main_or_say_why),
        long_scenario("user_stacks::equal_perfs", equal_perfs),
        long_scenario("user_stacks::on_every_source", on_every_source),
        long_scenario("user_stacks::in_every_mode", in_every_mode),
    ]
}

const SETUP: &str = r#"insmod kprof.ko
    record() { kprof record --user-stacks "$@"; }
    folded() { kprof export --format folded -o - "$@"; }
    warnings() { kprof report --format json | jq -r '.warnings[]'; }
    "#;

/// What lies under the program's two functions, on their way into `callee`.
fn totals(out: &Output, section: &str, callee: &str) -> [f64; 2] {
    let stacks = Folded::new(out.section(section)).through(&[callee]);
    let totals = ["heavy", "light"].map(|caller| stacks.through(&["main", caller, "enter"]).sum());
    println!("{section}: {totals:?}");
    totals.map(|total| total as f64)
}

#[track_caller]
fn assert_three_to_one(out: &Output, section: &str, callee: &str, tolerance: f64) {
    let [heavy, light] = totals(out, section, callee);
    assert_near(section, heavy / light, 3.0, tolerance);
}

fn reach_main_or_say_why() {
    // A sample takes 55 µs there, and a period that is stretched gives a warning.
    let (period, rounds) = if on_soak_kernel() {
        (400_000, 60_000)
    } else {
        (20_000, 1000)
    };
    let out = Vm::new().icount().run(&format!(
        r#"{SETUP}
        record -g --period {period} --command-only -- kpwork-callers {rounds} read
        section samples; folded
        section whole; kprof report --through heavy --format json | jq -c .warnings

        record -e kprobe:read_zero -- sh -c '
            kpwork-callers 10 read; kpwork-twin 20 read; kpwork-threads 10'
        section hits; folded
        section no-frames; warnings

        record -e exceptions:page_fault_user -- sh -c '
            for job in corrupt circular unmapped noncanonical kernel deep compat; do
                kpwork-callers 100 $job
            done'
        section bad; folded --process kpwork-callers
        section bad-why; warnings"#
    ));
    assert_three_to_one(&out, "samples", "read_zero", 0.2);
    assert_eq!(out.section("whole"), "[]");

    // The twin has the same addresses, and so the same stacks in the module.
    assert_eq!(totals(&out, "hits", "read_zero"), [30.0, 10.0]);
    let hits = Folded::new(out.section("hits"));
    let twins = ["twin_heavy", "twin_light"].map(|f| hits.through(&["main", f, "enter"]).sum());
    assert_eq!(twins, [60, 20]);
    let mut bare = hits.0.iter().filter(|(stack, _)| !stack.contains(&"main"));
    assert_eq!(bare.clone().map(|(_, count)| count).sum::<u64>(), 40);
    assert!(bare.all(|(stack, _)| !stack[0].starts_with(['[', 'e'])));
    out.assert_has("no-frames", &["kpwork-threads", "-fno-omit-frame-pointer"]);

    let bad = Folded::new(out.section("bad"));
    let begin_with = |frames: &[&str]| {
        let stacks = bad.0.iter().filter(|(stack, _)| stack.starts_with(frames));
        stacks.map(|(_, count)| count).sum::<u64>()
    };
    for job in ["corrupt", "unmapped", "noncanonical", "kernel", "compat"] {
        assert_eq!(begin_with(&[job, "asm_exc_page_fault"]), 100, "{job}");
    }
    assert_eq!(
        begin_with(&["circular", "circular", "asm_exc_page_fault"]),
        100
    );
    assert!(begin_with(&["[too deep]", "descend", "descend"]) >= 100);
    out.assert_has("bad-why", &["32-bit", "could not be read", "too deep"]);
}

fn equal_perfs() {
    let out = Vm::new().icount().run(&format!(
        r#"{SETUP}
        job='kpwork-callers 300 read'
        perf_folded() {{
            perf script -i /tmp/perf -F ip,sym | awk '
                NF {{ stack = $2 (stack ? ";" stack : "") }}
                !NF && stack {{ print stack, 1; stack = "" }}'
        }}
        record --period 20000 --command-only -- $job
        section samples; folded
        perf record -q -o /tmp/perf -g -e cycles:k -c 20000 -- $job
        section perf-samples; perf_folded
        record -e syscalls:sys_enter_read --command-only -- $job
        section hits; folded
        perf record -q -o /tmp/perf -g -m 1024 -e syscalls:sys_enter_read -- $job
        section perf-hits; perf_folded"#
    ));
    // perf goes on past `main` into whatever the C library has left in the register.
    let from_main = |section, last: &str| {
        let stacks = Folded::new(out.section(section)).through(&["enter"]).0;
        let part = |stack: Vec<&str>| {
            let at = |name| stack.iter().position(|&frame| frame == name);
            Some(stack.get(at("main")?..=at(last)?)?.join(";"))
        };
        BTreeSet::from_iter(stacks.into_keys().filter_map(part))
    };
    for (ours, perfs, last) in [
        ("samples", "perf-samples", "read_zero"),
        ("hits", "perf-hits", "enter"),
    ] {
        println!("{:#?}", from_main(ours, last));
        assert_eq!(from_main(ours, last).len(), 2);
        assert_eq!(from_main(ours, last), from_main(perfs, last));
    }
    assert_eq!(totals(&out, "hits", "enter"), [900.0, 300.0]);
    assert_eq!(totals(&out, "perf-hits", "enter"), [900.0, 300.0]);
}

fn on_every_source() {
    let out = Vm::new().icount().run(&format!(
        r#"{SETUP}
        for source in direct shared timer; do
            record --source $source --period 30000 -- sh -c '
                kpwork-callers 2000 read
                for job in corrupt circular unmapped noncanonical kernel deep compat; do
                    kpwork-callers 300 $job
                done'
            section $source; folded
        done
        record --user --period 2000 -- kpwork-callers 2000 deep
        section user-mode; folded --context user
        kpwork-callers 1000000 nap &
        kprof start -e cs --user-stacks -p $!
        sleep 0.5
        section live; folded /dev/kprof
        kill $!"#
    ));
    for source in ["direct", "shared", "timer"] {
        assert_three_to_one(&out, source, "read_zero", 0.25);
        assert!(
            Folded::new(out.section(source))
                .through(&["unmapped"])
                .sum()
                > 0
        );
    }
    let user_mode = Folded::new(out.section("user-mode"));
    assert!(user_mode.through(&["main", "deep", "descend"]).sum() > 0);
    assert_three_to_one(&out, "live", "do_nanosleep", 0.2);
}

fn in_every_mode() {
    let out = Vm::new().smp(2).run(&format!(
        r#"{SETUP}
        insmod kpwork_long.ko
        job() {{ echo kpwork-callers $1 write /sys/module/kpwork_long/parameters/$2 1; }}
        record --mode sched --wakers -- kpwork-callers 10 doze
        section sched; kprof report --format json --process kpwork-callers
        record --mode latency --functions long_request -- $(job 10 requests)
        section latency; kprof report --format json --slowest --limit 40
        record --mode irqs-off -- $(job 3 masks)
        section irqs-off; folded
        record --mode lock -- $(job 3 mutex)
        section lock; folded
        record --mode work -g -- kpwork-callers 3000 read
        section work; folded"#
    ));
    let counts = |section, callee: &str| {
        let report = out.report(section);
        ["heavy", "light"].map(|caller| {
            let rows = report.rows().iter().filter(|row| {
                let stack = row["stack"].to_string();
                stack.contains(callee) && stack.contains(&format!("{caller} [kpwork-callers]"))
            });
            rows.filter(|row| is_sleep(row))
                .map(|row| row["count"].as_u64().unwrap_or(1))
                .sum::<u64>()
        })
    };
    assert_eq!(counts("sched", "do_nanosleep"), [30, 10]);
    assert_eq!(counts("latency", "vfs_write"), [30, 10]);
    // These are times, which a busy host stretches.
    for (mode, callee) in [
        ("irqs-off", "long_masked"),
        ("lock", "vfs_write"),
        ("work", "hrtimer_interrupt"),
    ] {
        assert!(totals(&out, mode, callee).iter().all(|&ns| ns > 0.0));
    }
}
