// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof top` on a run that is going, and on its own.

use vmtest::{Trial, Vm, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![scenario(
        "top::watches_and_starts_runs",
        watches_and_starts_runs,
    )]
}

/// `top` runs on a pseudo-terminal. Ctrl-L makes it draw the whole screen anew.
const SCRIPT: &str = r#"
    insmod kprof.ko; insmod kpwork_red.ko; insmod kpwork_blue.ko; mkfifo keys
    work() { echo ${2:-20} >/sys/module/kpwork_$1/parameters/run; }
    top() { : >screen; TERM=xterm script -qefac "stty rows 40 cols 120; exec kprof top -d 0.5 $*" screen <keys >/dev/null & exec 3>keys; }
    shown() { sed 's/\x1b\[[0-9;?]*[a-zA-Z]/ /g' screen | tr -s ' \r\n\0' ' '; }
    see() {
        for _ in {1..50}; do
            printf '\f' >&3; sleep 0.2; [[ $(shown) != *$1* ]] || { : >screen; return; }
        done
        echo "never saw $1 in: $(shown | tail -c 3000)" >&2; exit 1
    }
    save() { printf 's\25%s\r' "$1" >&3; see "wrote $1"; section "$1"; kprof report "$1" --format json; }

    kprof start -g; work red
    top; see 'watching a run'
    work blue 200; see blue_second; save watched
    printf p >&3; see paused; work red; save paused
    printf r >&3; save reset
    work red 200; see red_second; printf '/red_first\rc' >&3; see 'caller kpwork_red'
    printf a >&3; see 'dec '
    printf q >&3; wait $!; exec 3>&-
    section run; kprof report /dev/kprof --format json
    section busy; fails kprof top -F 100
    kprof stop

    top --source direct; see 'source direct'; see 'q quit'; work blue 200; see blue_first
    pkill -TERM -P $! kprof; wait $! || true; exec 3>&-
    section ended; kprof status --format json
    section watchdog; cat /proc/sys/kernel/nmi_watchdog

    while :; do work red; done &
    section piped; kprof top -n 2 -d 0.1 --lines 3
    section head; kprof top -d 0.1 | sed 1q
    kill $!
    while :; do :; done &
    section user; kprof top --user -F 5000 -n 1 -d 0.1 --lines 200
    kill $!"#;

fn watches_and_starts_runs() {
    let out = Vm::new().icount().run(SCRIPT);
    let images = |section: &str| {
        let report = out.report(section);
        report.assert_balanced();
        ["kpwork_red", "kpwork_blue"]
            .map(|name| report.rows().iter().any(|row| row["image"] == name))
    };
    assert_eq!(images("watched"), [false, true]);
    assert_eq!(images("paused"), [false, true]);
    assert_eq!(images("reset"), [false, false]);
    assert_eq!(images("run"), [true, true]);
    let run = out.json("run");
    assert!(run["resets"] == 0 && run["running"] == true);
    out.assert_has("busy", &["a run is already going", "status 1"]);

    let ended = out.json("ended");
    assert!(ended["running"] == false && ended["source"] == "direct");
    assert_eq!(out.number("watchdog"), 1.0);

    let piped = out.section("piped");
    assert_eq!(piped.matches("red_first").count(), 2);
    assert!(!piped.contains('\x1b'));
    out.assert_has("head", &["samples of cycles"]);
    out.assert_has("user", &["bash", "execute_command"]);
}
