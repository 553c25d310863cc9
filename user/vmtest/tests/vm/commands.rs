// SPDX-License-Identifier: MIT OR Apache-2.0
//! The `kprof` command: focus, the life of a recording, captures, and bad input.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::{env, fs, process};

use vmtest::{Trial, Vm, checkout, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("commands::focus_on_processes", focus),
        scenario("commands::record_ends_cleanly", recording),
        scenario("commands::refuse_bad_input", bad_input),
        scenario("commands::find_and_check_symbols", symbols),
    ]
}

fn focus() {
    let out = Vm::new().icount().append("nmi_watchdog=0").run(
        r#"insmod kpwork.ko; insmod kpwork_red.ko; insmod kpwork_blue.ko
        sysctl -q kernel.kptr_restrict=2
        busy() { while :; do echo 5 >/sys/module/kpwork_$1/parameters/run; done; }
        record() { kprof record -m System.map --period 100003 "$@"; }
        show() { section "$1"; kprof report --format json --by "$2"; }

        busy red & red=$!
        busy blue & blue=$!
        record -p $red --duration 0.1; kill $red; show pid image,process
        section red; echo $red
        section only
        record --command-only -- sh -c '(echo 40 >/sys/module/kpwork_red/parameters/run &) | cat' 2>&1
        mv kprof.data command
        export -f busy record
        unshare -pf --mount-proc bash -c 'busy red & record -p $! --duration 0.1; echo $! >inner'
        kill $blue
        section command; kprof report command --format json
        show namespace image,process
        section inner; cat inner

        xz -T2 -9 --block-size=1M <System.map >/dev/null & threads=$!
        record --user -p $threads --duration 0.1; kill $threads
        show threads process,image
        section xz; echo $threads
        record -- sh -c 'echo chains 30 >/proc/kpwork; echo profile 20 >/proc/kpwork; kpwork-tcp 1000'
        show contexts symbol,context"#,
    );
    for (name, kept, dropped) in [
        ("pid", "kpwork_red", "kpwork_blue"),
        ("command", "kpwork_red", "kpwork_blue"),
        ("namespace", "kpwork_red", "kpwork_blue"),
    ] {
        let report = out.report(name);
        report.assert_balanced();
        assert!(
            report.samples_where(|row| row["image"] == kept) > 50.0,
            "{name}"
        );
        assert_eq!(
            report.samples_where(|row| row["image"] == dropped),
            0.0,
            "{name}"
        );
        assert!(report.number("filtered") > 50.0, "{name}");
    }
    for (name, pid) in [("pid", "red"), ("namespace", "inner")] {
        let pid = out.number(pid);
        assert_eq!(out.report(name).samples_where(|row| row["pid"] != pid), 0.0);
    }
    out.assert_has("only", &["samples filtered", "kernel threads"]);

    // xz's first thread only reads; the others compress.
    let threads = out.report("threads");
    let user = threads.samples_where(|row| {
        row["image"].as_str().unwrap().contains("liblzma") && row["pid"] == out.json("xz")
    });
    assert!(user > threads.number("recorded") / 2.0);

    let contexts = out.report("contexts");
    for (symbol, context) in [
        ("kpwork_leaf", "task"),
        ("kpwork_leaf", "hardirq/irqs-off"),
        ("strnchr", "task/irqs-off"),
    ] {
        let samples = contexts.samples_where(|r| r["symbol"] == symbol && r["context"] == context);
        assert!(samples > 10.0, "{symbol} in {context}");
    }
    assert!(contexts.samples_where(|row| row["context"] == "softirq") > 10.0);
}

fn recording() {
    let share = env::temp_dir().join(format!("kprof-recording-{}", process::id()));
    fs::create_dir_all(&share).unwrap();
    let out = Vm::new().share(&share).run(
        r#"insmod kpwork_red.ko
        work='echo 100 >/sys/module/kpwork_red/parameters/run'
        state() { section "$1"; kprof status --format json | jq -r .state; }

        section exit; fails kprof record -- sh -c "$work; exit 42"; state exited
        section guest; kprof report -d; cp kprof.data /share/capture; cp kprof.data first
        section signal; fails kprof record -- sh -c 'kill -USR1 $$'
        cmp first kprof.data.old
        section mode; stat -c %a kprof.data

        kprof record -o never -- sh -c 'kill -9 $PPID; exec sleep 30' >/dev/null 2>&1 || true
        state killed
        section litter; ls -A | grep -c -e never -e '^\.kprof' || true
        section interrupt
        fails setsid -w kprof record -o interrupted -- sh -c "$work; kill -INT 0; sleep 30"
        section interrupted; kprof report interrupted --format json
        section duration; kprof record -o /dev/stdout --duration 0.2 -- sh -c 'echo said; exec sleep 1000' | kprof report - --format json
        sleep 1 & kprof record -o /dev/null -p $!

        kprof start; id=$(kprof status --format json | jq .run_id)
        section busy; fails kprof record -- touch ran; fails kprof start; fails kprof -b
        [[ ! -e ran && $id == $(kprof status --format json | jq .run_id) ]]
        state undisturbed
        kprof start --replace; [[ $id != $(kprof status --format json | jq .run_id) ]]
        sh -c "$work"; kprof reset; state reset
        section after-reset; kprof report /dev/kprof --format json
        kprof stop

        mkdir small; mount -t tmpfs -o size=256k none small; cp first small/capture
        cat /dev/zero >small/filler 2>/dev/null || true
        section full; fails kprof record -o small/capture -- sh -c "$work"
        cmp first small/capture
        section left; ls -A small
        kprof save -o elsewhere
        section rescued; kprof report elsewhere --format json"#,
    );
    out.assert_has(
        "exit",
        &["loaded ./kprof.ko", "wrote kprof.data", "status 42"],
    );
    out.assert_has("signal", &["status 138"]);
    assert_eq!(out.section("mode"), "600");
    assert_eq!(
        [out.section("exited"), out.section("killed")],
        ["stopped"; 2]
    );
    assert_eq!(out.number("litter"), 0.0);
    out.assert_has("interrupt", &["wrote interrupted", "status 130"]);
    assert_eq!(out.json("duration")["running"], false);
    assert_eq!(out.section("busy").matches("already going").count(), 3);
    assert_eq!(
        [out.section("undisturbed"), out.section("reset")],
        ["running"; 2]
    );
    assert_eq!(
        out.report("after-reset").samples("kpwork_red", "red_first"),
        0.0
    );
    out.assert_has("full", &["No space left", "kprof save", "status 1"]);
    assert_eq!(out.section("left"), "capture\nfiller");
    for name in ["interrupted", "rescued"] {
        assert!(
            out.report(name).samples("kpwork_red", "red_first") > 10.0,
            "{name}"
        );
    }

    // The same report on the host, as an ordinary user and with no map.
    fs::copy(
        checkout().join("user/target/release/kprof"),
        share.join("kprof"),
    )
    .unwrap();
    for name in [".", "kprof", "capture"] {
        fs::set_permissions(share.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut host = process::Command::new(share.join("kprof"));
    if share.metadata().unwrap().uid() == 0 {
        host.uid(65534).gid(65534);
    }
    let host = host
        .args(["report", "-d", "capture"])
        .current_dir(&share)
        .output();
    fs::remove_dir_all(&share).unwrap();
    out.assert_has("guest", &["kpwork_red  red_first", "vmlinux"]);
    assert_eq!(
        String::from_utf8_lossy(&host.unwrap().stdout).trim(),
        out.section("guest")
    );
}

fn bad_input() {
    let out = Vm::new().smp(3).append("nmi_watchdog=0").run(
        r#"section unloaded; fails kprof-read; fails kprof status
        section untrusted; chown 1234 kprof.ko; fails kprof start; chown 0 kprof.ko
        insmod kprof.ko
        section idle; kprof status; kprof stop 2>&1; fails kprof save
        section denied; fails setpriv --reuid 65534 --regid 65534 --clear-groups kprof-read

        refused() { section "$1"; fails kprof record "${@:2}" -- touch ran; [[ ! -e ran ]]; }
        true & dead=$!; wait
        echo 0 >/sys/devices/system/cpu/cpu1/online
        refused dead -p $dead
        refused offline -C 1
        refused absent -C 0,77
        refused unwritable -o /proc/capture
        refused lacking -e cache-misses
        refused register -e r01b7
        refused period --period 10

        kprof record -C 2 --period 100003 -- sh -c 'taskset -c 0 kpwork-syscalls 2000 &
            taskset -c 2 kpwork-syscalls 9000; wait'
        section hole; kprof report --by cpu --format json
        section silent; kprof record -e r01a8 --period 1000 -- true 2>&1
        mkdir tables; echo '[{"EventName": "INST_RETIRED.ANY_P", "EventCode": "0xc0"}]' >tables/a.json
        kprof record --events-dir tables -e inst_retired.any_p -- kpwork-syscalls 2000
        section vendor; kprof report --format json

        cp /usr/local/bin/kpwork-syscalls $'=a"<\e[1m\xff;'
        kprof record --period 100003 -- ./=a* 2000
        section hostile; kprof report --by process"#,
    );
    assert_eq!(out.section("unloaded").matches("not loaded").count(), 2);
    out.assert_has("idle", &["idle", "no run is going", "kprof start"]);
    for (name, cause) in [
        ("untrusted", "another user"),
        ("denied", "needs root"),
        ("dead", "no process"),
        ("offline", "CPU 1"),
        ("absent", "CPU 77"),
        ("unwritable", "cannot write /proc/capture"),
        ("lacking", "cache-misses"),
        ("register", "register"),
        ("period", "1000"),
    ] {
        out.assert_has(name, &[cause, "status 1"]);
    }
    let hole = out.report("hole");
    assert_eq!(hole.rows()[0]["cpu"], 2);
    assert_eq!(hole.samples_where(|row| row["cpu"] != 2), 0.0);
    out.assert_has("silent", &["took no samples"]);
    let vendor = out.report("vendor");
    assert_eq!(vendor.0["event"], "inst_retired.any_p");
    assert!(vendor.number("recorded") > 0.0);
    out.assert_has("hostile", &[r#"=a"<\x1b[1m\xff;["#]);
}

fn symbols() {
    let out = Vm::new().append("nmi_watchdog=0").run(
        r#"insmod kprof.ko period=100003 procfs=1
        resets() { section "$1"; kprof status --format json | jq .resets; }
        echo >/proc/profile; readprofile -r; kprof-read -r; resets resets
        section multiplier; fails kprof-read -M 2
        kpwork-syscalls 9000; kprof stop

        section found; kprof-read
        section map; kprof-read -m System.map -p /proc/profile
        cat /proc/kallsyms >kallsyms; cat /dev/kprof >histogram
        section kallsyms; kprof-read -m kallsyms
        section copy; kprof-read -m System.map -p histogram --format json
        section device; kprof-read -m System.map --format json
        echo 'ffffffffffffffff B The real System.map is in the linux-image-dbg package' >stub
        section stub; kprof-read -m stub 2>note
        section stub-note; cat note
        # A function that shares no bin of 4 bytes with its neighbours.
        awk '$1 "" != at { edge = $1 ~ /[048c]$/; if (edge && was) printf "%s", names; was = edge; at = $1; names = "" }
            $2 ~ /[Tt]/ && $3 !~ /^__pfx_/ { names = names $3 "\n" }' System.map >aligned
        hot=$(kprof-read -p histogram -m System.map --no-demangle --format json |
            jq -r '.rows[] | select(.image == "vmlinux").symbol | select(test("^[a-z_]+$"))' |
            awk 'NR == FNR { aligned[$1]; next } $1 in aligned && !found++' aligned -)
        section hot; echo $hot
        sed "s/ $hot\$/ other/" System.map >other
        section other; fails kprof-read -m other

        sysctl -q kernel.kptr_restrict=2
        section hidden; fails kprof-read
        section hidden-map; kprof-read -m System.map
        section unnamed; kprof save 2>&1
        section named-later; kprof report -m System.map"#,
    );
    assert_eq!(out.number("resets"), 3.0);
    out.assert_has("multiplier", &["no multiplier", "status 1"]);
    let hot = out.section("hot");
    out.assert_has("found", &[hot]);
    for name in ["map", "kallsyms", "stub", "hidden-map", "named-later"] {
        assert_eq!(out.section(name), out.section("found"), "{name}");
    }
    let (copy, device) = (out.report("copy"), out.report("device"));
    assert_eq!(copy.number("recorded"), device.number("recorded"));
    let samples = |report: &vmtest::Report| report.samples("vmlinux", hot);
    assert_eq!(samples(&copy), samples(&device));
    out.assert_has("stub-note", &["stub", "linux-image-dbg", "/proc/kallsyms"]);
    out.assert_has("other", &["another build", hot, "status 1"]);
    out.assert_has("hidden", &["kernel.kptr_restrict", "status 1"]);
    out.assert_has("unnamed", &["kernel.kptr_restrict", "wrote kprof.data"]);
}
