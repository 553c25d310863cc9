// SPDX-License-Identifier: MIT OR Apache-2.0
//! Captures of a million real samples and the reports on them, beside perf's.

use std::process::{Command, Stdio};

use vmtest::Vm;

use crate::native::{Folder, METHOD};
use crate::table::{Target, row};

const SAMPLES: u32 = 1_000_000;

/// Each tool samples file, pipe, TCP and ext4 work until the PMU has raised enough interrupts.
/// Samples are at least a period apart, so a sleep of a period for each missing one ends early.
pub const WORK: &str = r#"
sysctl -q kernel.nmi_watchdog=0 kernel.perf_event_max_sample_rate=1000000
sysctl -q kernel.perf_cpu_time_max_percent=0
insmod kprof.ko; kpwork-ext4 0; sleep 10
cat >/tmp/work <<'END'
interrupts() { vm-pmu stats | sed -n 's/^interrupts //p'; }
goal=$(($(interrupts) + $1))
for program in syscalls tcp ext4; do kpwork-$program 1000000000 & done
while left=$((goal - $(interrupts))); ((left > 0)); do sleep $((left * $2 + 10000000))e-9; done
kill $(jobs -p)
END
"#;
const SCRIPT: &str = r#"
kprof record $kprof_flags --source direct --budget 50 --period $period -o /share/kprof.data \
    -- bash /tmp/work $samples $period
section kprof; kprof status --format json
perf record -q -a -e cycles:k -B -N --no-bpf-event -m 32M $perf_flags -c $period \
    -o /tmp/perf.data -- bash /tmp/work $samples $period
section packed; zstd -1 </tmp/perf.data | wc -c
cp /tmp/perf.data /share; cat /proc/kallsyms >/tmp/kallsyms; cp /tmp/kallsyms /share
"#;

/// Like kprof's, it has each function's own samples and its total, and no tree.
pub const PERF_REPORT: &str =
    "perf report --stdio -g none --sort dso,sym --force --kallsyms kallsyms";

impl Folder {
    pub fn perf_samples(&self) -> f64 {
        let count =
            self.run("perf report --force --stats | awk '$1 == \"SAMPLE\" { print $3; exit }'");
        count.trim().parse().expect("a count")
    }

    /// Checks the outputs of a race of so many reports.
    pub fn assert_names_the_kernel(&self, reports: usize) {
        for output in (0..reports).map(|n| format!("{n}.out")) {
            let named = self.text(&output).contains("tcp_sendmsg_locked");
            assert!(named, "{output} does not name the kernel's functions");
        }
    }
}

pub fn flat() {
    let settings = "period=2503 kprof_flags= perf_flags=--no-timestamp";
    compare("flat", settings, 0.02, Target::Faster(10.0));
}

pub fn with_stacks() {
    let settings = "period=5003 kprof_flags=-g perf_flags='-g --kernel-callchains --no-timestamp'";
    compare("stacks", settings, 0.02, Target::Faster(50.0));
}

/// With stacks and a time axis, and its page too.
pub fn with_times() {
    let settings = "period=5003 kprof_flags='-g -T' perf_flags='-g --kernel-callchains'";
    let folder = compare("time", settings, 0.05, Target::Faster(10.0));
    folder.run("kprof export -o page.html");
    let timed = Command::new(env!("CARGO"))
        .args([
            "run",
            "--quiet",
            "--locked",
            "-p",
            "kprof",
            "--example",
            "time_page",
        ])
        .arg(folder.0.join("page.html"))
        .stderr(Stdio::inherit())
        .output()
        .expect("cargo should start");
    assert!(timed.status.success(), "the page could not be timed");
    println!(
        "Its page, of {:.0} KiB, in Chromium without a GPU.",
        folder.kib("page.html")
    );
    for line in String::from_utf8_lossy(&timed.stdout).lines() {
        let words = Vec::from_iter(line.split_whitespace());
        let limit = ("limit", if words[0] == "open" { 2000.0 } else { 200.0 });
        row(
            words[0],
            "ms",
            words[1].parse().expect("a time"),
            limit,
            Target::AtMost(1.0),
        );
    }
}

fn compare(name: &str, settings: &str, most_size: f64, speed: Target) -> Folder {
    let folder = Folder::new(name);
    let vm = Vm::new().icount().share(&folder.0).timeout(3600);
    let out = vm.run(&format!("samples={SAMPLES} {settings}{WORK}{SCRIPT}"));
    let books = out.report("kprof");
    let given_up = books.number("lost") + books.number("without_stack");
    assert_eq!(given_up, 0.0, "kprof must keep every sample and stack");

    let samples = [books.number("interrupts"), folder.perf_samples()];
    for count in samples {
        // The work ends a little after the count is reached.
        vmtest::assert_near("samples", count / f64::from(SAMPLES), 1.05, 0.06);
    }
    println!(
        "A capture, {name}: kprof's has {} samples, perf's {}.",
        samples[0], samples[1]
    );
    let (size, peer) = (folder.kib("kprof.data"), folder.kib("perf.data"));
    let target = Target::AtMost(most_size);
    row("size", "KiB", size, ("perf.data", peer), target);
    let packed = out.number("packed") / 1024.0;
    println!(
        "  Packed as by perf record -z, perf.data has {packed:.0} KiB: {:.4}",
        size / packed
    );

    let [kprof, perf] = folder.race(3, [("kprof report", 10), (PERF_REPORT, 1)]);
    folder.assert_names_the_kernel(2);
    println!(
        "Its report, {METHOD}. perf's takes {:.0} MiB.",
        perf.peak_mib
    );
    let (peer, limit) = (("perf report", perf.ms), ("limit", 64.0));
    row("time", "ms", kprof.ms, peer, speed);
    row("peak", "MiB", kprof.peak_mib, limit, Target::AtMost(1.0));
    folder
}
