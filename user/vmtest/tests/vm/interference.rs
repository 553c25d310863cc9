// SPDX-License-Identifier: MIT OR Apache-2.0
//! A recording that other commands disturb says so, and one that they leave alone says nothing.

use serde_json::json;
use vmtest::{Trial, Vm, assert_near, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![scenario("interference::shows_with_its_size", recordings)]
}

/// Each disturbed recording lasts 5 s. The guest's clock leaps while it waits for a disk, so the
/// undisturbed ones come first, and load every program.
const RECORDINGS: &str = r#"
insmod kprof.ko; insmod kpwork_red.ko; sleep 5
work='echo 50 >/sys/module/kpwork_red/parameters/run'
record() {
    section "$1 said"; kprof record -q -o $1 "${@:3}" -- sh -c "$2" 2>&1 || echo status $?
    section $1; kprof report $1 --format json 2>/dev/null
}
for source in direct shared timer; do
    record $source "$work; kprof status >/dev/null; ! kprof start 2>/dev/null; $work" --source $source
done
record stop 'sleep 2; kprof stop 2>/dev/null; sleep 3' -F 100
record reset 'sleep 1; kprof reset; sleep 4' -F 100
record resume 'sleep 1; kprof -e; sleep 2; kprof -b; sleep 2' -F 100
record replace "sleep 4; kprof start --replace -g 2>/dev/null; $work; sleep 1" -F 100
section other; kprof status --format json
kprof merge stop reset -o sum
section sum; kprof report sum 2>&1 >/dev/null
"#;

fn recordings() {
    let out = Vm::new()
        .smp(1)
        .icount()
        .append("nmi_watchdog=0")
        .run(RECORDINGS);
    for source in ["direct", "shared", "timer"] {
        let report = out.report(source);
        assert!(report.samples("kpwork_red", "red_first") > 50.0, "{source}");
        assert_eq!(report.0["warnings"], json!([]), "{source}");
        assert_eq!(out.section(&format!("{source} said")), "");
    }
    for (name, cause, deed, missed) in [
        ("stop", "stop", "stopped", 3.0),
        ("reset", "reset", "reset", 1.0),
        ("resume", "stop", "stopped", 2.0),
        ("replace", "replace", "replaced", 5.0),
    ] {
        let (report, said) = (out.report(name), format!("{name} said"));
        report.assert_balanced();
        let cut = &report.0["cut"];
        assert_eq!(cut["by"], json!([cause]), "{name}");
        let seconds = cut["missed_ns"].as_f64().unwrap() / 1e9;
        assert_near(name, seconds, missed, 0.4);
        assert_near(name, seconds + report.number("duration_ns") / 1e9, 5.0, 0.4);
        let words = [
            format!("another command {deed} the run"),
            format!("{seconds:.3} of 5."),
        ];
        for section in [name, &said] {
            out.assert_has(section, &[&words[0], &words[1]]);
        }
        assert_eq!(out.section(&said).contains("status 1"), name == "replace");
    }
    // The other run goes on, and none of it is in the capture.
    let (lost, other) = (out.report("replace"), out.json("other"));
    assert_eq!((&lost.0["mode"], lost.number("taken")), (&json!("pc"), 0.0));
    assert_eq!([&other["state"], &other["mode"]], ["running", "backtrace"]);
    out.assert_has("sum", &["reset or stopped the run", " of 10."]);
}
