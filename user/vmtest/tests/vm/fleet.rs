// SPDX-License-Identifier: MIT OR Apache-2.0
//! `kprof serve` with its real readers, and `kprof merge` over boots.

use std::path::Path;
use std::process::Command;
use vmtest::{
    Trial, Vm, assert_near, assert_near_with_overhead, checkout, long_scenario, scenario,
};

pub fn scenarios() -> Vec<Trial> {
    vec![
        scenario("fleet::serves_pprof_and_gives_way", serve),
        scenario("fleet::serves_true_shares", shares),
        long_scenario("fleet::serves_what_pyroscope_takes", many_entries),
        scenario("fleet::merges_across_boots", merge),
    ]
}

/// Runs a shell command in `folder`, among the programs that read kprof's output.
fn among_peers(folder: &Path, command: &str) -> String {
    let output = Command::new(checkout().join("scripts/peers"))
        .args(["--", "sh", "-ec", command])
        .current_dir(folder)
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command}: {said}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// Shell functions that start the server and ask it. It has only the capabilities that its systemd
/// unit leaves it.
const CLIENT: &str = r#"
token=0123456789abcdef; (umask 077; echo $token >/tmp/token)
serve() {
    setpriv --bounding-set=-all,+perfmon,+syslog kprof serve "$@" --token-file /tmp/token 2>/tmp/log &
    until grep -qs listening /tmp/log; do sleep 0.1; done
}
url=http://:$token@127.0.0.1:7979 profile=debug/pprof/profile
ask() {
    exec 3<>/dev/tcp/127.0.0.1/7979
    printf 'GET /%s HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n' "$1" $token >&3
}
get() (ask "$1"; exec cat <&3)
save() { get "$1" | sed '1,/^\r$/d' >"$2"; }
scrapes() { until get metrics | grep -x "kprof_scrapes_in_progress $1" >/dev/null; do sleep 0.1; done; }
"#;

const SERVE: &str = r#"
export GOROOT=/tmp/go PATH=$PATH:/tmp/go/bin; cp -r /share/go /tmp
# In real time the emulator's samples can be so slow that perf lowers its limit, which spoils a scrape.
sysctl -q kernel.perf_cpu_time_max_percent=0
serve -F 500

section unloaded; get $profile?seconds=1
insmod kprof.ko; insmod kpwork_red.ko
section tokenless; fails busybox wget -O- http://127.0.0.1:7979/$profile?seconds=1
while :; do echo 20 >/sys/module/kpwork_red/parameters/run; done &
load=$!
section pprof; go tool pprof -top -cum -nodefraction=0 "$url/$profile?seconds=2" 2>&1
kill $load

get $profile?seconds=300 >/tmp/displaced & displaced=$!
scrapes 1; kprof start --period 500000; wait $displaced
section displaced; cat /tmp/displaced
section busy; get $profile?seconds=1
kprof stop
section before; kprof status --format json
save $profile?seconds=1 /share/beside
section after; kprof status --format json

for _ in {1..8}; do (ask $profile?seconds=300; exec sleep 300) & clients+=($!); done
scrapes 8
section ninth; get $profile?seconds=1
section perf; perf stat -x, -e cycles:k -- sh -c 'echo 20 >/sys/module/kpwork_red/parameters/run' 2>&1
kill "${clients[@]}"; scrapes 0
rmmod kprof
save metrics /share/metrics
"#;

fn serve() {
    let share = tempfile::tempdir().unwrap();
    let tools = "go/pkg/tool/linux_amd64";
    among_peers(
        share.path(),
        &format!(
            "mkdir -p go/bin {tools}; cp -L $(go env GOROOT)/bin/go go/bin/
             cp -L $(go tool -n pprof) {tools}/pprof"
        ),
    );
    let vm = Vm::new().append("nmi_watchdog=0").share(share.path());
    let out = vm.run(&format!("{CLIENT}{SERVE}"));
    out.assert_has("unloaded", &[" 503 ", "modprobe kprof"]);
    out.assert_has("tokenless", &["401"]);
    out.assert_has("pprof", &["Type: samples", "red_first", "vfs_write"]);
    for section in ["displaced", "busy"] {
        out.assert_has(section, &[" 503 ", "right of way"]);
    }
    out.assert_has("ninth", &[" 503 ", "8 scrapes"]);
    let counted = out
        .section("perf")
        .split(',')
        .next()
        .unwrap()
        .parse::<u64>();
    assert!(counted.is_ok_and(|cycles| cycles > 0), "perf was starved");
    assert_eq!(out.json("before"), out.json("after"));
    assert_eq!(out.json("after")["resets"], 0);
    assert_eq!(out.json("after")["period"], 500_000);

    let peers = |command: &str| among_peers(share.path(), command);
    assert_is_fit_to_share(&peers("go tool pprof -raw beside"));

    let metrics = peers("promtool check metrics <metrics; cat metrics");
    for line in ["code=\"200\"", "code=\"503\"} 4\n", "source=\"shared\""] {
        assert!(metrics.contains(line), "no {line} in {metrics}");
    }
    let example = checkout().join("scripts/package/examples/prometheus.yml");
    peers(&format!("promtool check config '{}'", example.display()));
}

/// Takes the output of `pprof -raw`.
fn assert_is_fit_to_share(raw: &str) {
    assert!(raw.contains("samples/count[dflt] cpu/nanoseconds") && raw.contains("PeriodType: cpu"));
    // Only a mapping's limit, at 4 GiB, is as long as this.
    let is_address = |word: &str| word.starts_with("0x") && word.len() > 10;
    let mut words = raw.split([' ', '\n', '/']).filter(|w| *w != "0x100000000");
    assert_eq!(words.find(|word| is_address(word)), None);
}

/// A short scrape lies inside a long one, and different work is done before, during and after it.
/// The guest's clock leaps while it waits for a disk, so a first scrape loads every program.
const SHARES: &str = r#"
insmod kprof.ko; insmod kpwork_red.ko; insmod kpwork_blue.ko
work() { echo $2 >/sys/module/kpwork_$1/parameters/run; }
serve -F 20000 --source direct
save $profile?seconds=1 /tmp/first; scrapes 0; sleep 5

save $profile?seconds=20 /tmp/long & long=$!
scrapes 1; work red 200
save $profile?seconds=5 /tmp/short & short=$!
scrapes 2; work blue 300; wait $short
work red 100; wait $long
cp /tmp/long /tmp/short /share
"#;

/// In real time a few stretched samples decide a short profile, so this counts instructions.
fn shares() {
    let share = tempfile::tempdir().unwrap();
    let vm = Vm::new().icount().append("nmi_watchdog=0");
    let _out = vm.share(share.path()).run(&format!("{CLIENT}{SHARES}"));
    let pprof = |arguments: &str| among_peers(share.path(), &format!("go tool pprof {arguments}"));
    let functions = ["red_first", "red_second", "blue_first", "blue_second"];
    for (scrape, truth) in [
        ("long", [225.0, 75.0, 180.0, 120.0]),
        ("short", [0.0, 0.0, 180.0, 120.0]),
    ] {
        let top = pprof(&format!(
            "-top -nodefraction=0 -sample_index=cpu -unit=ms {scrape}"
        ));
        // The columns are flat, flat%, sum%, cum, cum% and the name.
        let milliseconds = |function: &str, column: usize| {
            let mut rows = top.lines().map(|l| Vec::from_iter(l.split_whitespace()));
            let row = rows.find(|row| row.get(5) == Some(&function));
            row.map_or(0.0, |row| {
                row[column].trim_end_matches("ms").parse().unwrap()
            })
        };
        let own = functions.map(|function| milliseconds(function, 0));
        println!("{scrape}: {own:?} ms for {truth:?}");
        let (all, true_all): (f64, f64) = (own.iter().sum(), truth.iter().sum());
        assert_near(scrape, all, true_all, 0.04 * true_all);
        assert_near_with_overhead("the caller", milliseconds("vfs_write", 3), all, 0.02 * all);
        for (function, (own, truth)) in functions.into_iter().zip(own.into_iter().zip(truth)) {
            let what = format!("{function}'s share of the {scrape} scrape");
            assert_near(&what, 100.0 * own / all, 100.0 * truth / true_all, 1.5);
        }
    }
    assert_is_fit_to_share(&pprof("-raw long"));
}

/// One second at this rate has the samples of 64 CPUs in a scrape of 14 s, as Alloy makes them.
const MANY_ENTRIES: &str = r#"
insmod kprof.ko; kpwork-ext4 0
serve -F 89600 --source direct
for work in tcp ext4; do kpwork-$work 100000000 >/dev/null & loads+=($!); done
save $profile?seconds=1 /share/profile; kill "${loads[@]}"
section metrics; get metrics | grep ^kprof_samples
"#;

fn many_entries() {
    let share = tempfile::tempdir().unwrap();
    let vm = Vm::new().icount().append("nmi_watchdog=0").timeout(300);
    let out = vm
        .share(share.path())
        .run(&format!("{CLIENT}{MANY_ENTRIES}"));
    let raw = among_peers(share.path(), "go tool pprof -raw profile");
    // An entry is its samples, its nanoseconds, a colon and its locations.
    let entries = raw.lines().take_while(|line| *line != "Locations");
    let entries = Vec::from_iter(entries.filter_map(|line| {
        let (samples, nanoseconds) = line.split_once(':')?.0.trim().split_once(' ')?;
        nanoseconds.trim().parse::<u64>().ok()?;
        samples.parse::<f64>().ok()
    }));
    let metrics = out.numbers("metrics");
    println!("{} entries; {metrics:?}", entries.len());
    assert!((8000..=16_000).contains(&entries.len()));
    let recorded = metrics["kprof_samples_total{fate=\"recorded\"}"];
    assert_eq!(entries.iter().sum::<f64>(), recorded);
    let address = metrics["kprof_samples_coarsened_total{detail=\"address\"}"];
    assert!(raw.contains(&format!("without their address: {address} of {recorded}")));
    assert_eq!(
        metrics["kprof_samples_coarsened_total{detail=\"symbol\"}"],
        0.0
    );
}

fn merge() {
    let share = tempfile::tempdir().unwrap();
    let record = |module: &str, name: &str| {
        format!(
            "insmod {module}.ko; kprof record -g -F 5000 -o /share/{name} -- \
                 sh -c 'kpwork-syscalls 3000; echo 50 >/sys/module/kpwork_red/parameters/run'
             section {name}; kprof report /share/{name} --format json\n"
        )
    };
    let vm = Vm::new().smp(1).share(share.path());
    let first = vm.run(&record("kpwork_red", "first"));
    let second = vm.run(&format!(
        "{} kprof merge /share/first /share/second -o sum
         section sum; kprof report sum --format json",
        record("kpwork_red-v2", "second")
    ));
    let parts = [first.report("first"), second.report("second")];
    let sum = second.report("sum");
    sum.assert_balanced();
    assert!(sum.samples("kpwork_red", "red_first") > 0.0 && sum.rows().len() > 20);
    for row in sum.rows().iter().filter(|row| row["image"] != "[unknown]") {
        let same = |other: &serde_json::Value| {
            let name = |row: &serde_json::Value| {
                let symbol = row["symbol"].as_str().unwrap();
                (
                    row["image"].clone(),
                    symbol.split('@').next().unwrap().to_owned(),
                )
            };
            name(other) == name(row)
        };
        let wanted: f64 = parts.iter().map(|part| part.samples_where(same)).sum();
        assert_eq!(sum.samples_where(same), wanted, "{row}");
        assert_eq!(row["build_id"].is_null(), row["image"] == "kpwork_red");
    }
}
