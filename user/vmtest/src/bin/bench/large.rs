// SPDX-License-Identifier: MIT OR Apache-2.0
//! The report on 10 million real samples with a time axis and user stacks, beside perf's.
//!
//! perf's guest runs in real time, since counting instructions would take it two hours. kprof's cannot:
//! its budget would stretch the period. It takes 160,000 samples a second on a CPU that it shares with
//! the load, so it has larger tables, to last while the totals widen their slices.

use std::thread;

use vmtest::Vm;

use crate::captures::WORK;
use crate::native::Folder;
use crate::table::{Target, row};

const RUNS: [&str; 2] = ["1000000", "10000000"];
const KPROF: &str = r#"
for samples in 1000000 10000000; do
    kprof record -T --user-stacks --source direct --budget 50 --period $period \
        --table-kib 16384 -o /share/$samples.data -- bash /tmp/work $samples $period
    section $samples; kprof status --format json
done"#;
/// Not through a pipe: `perf report` would leave out the totals of such a file.
const PERF: &str = r#"
perf record -q -a -e cycles:k -B -N --no-bpf-event -m 32M -g -c $period -o /share/perf.data \
    -- bash /tmp/work 10000000 $period
cat /proc/kallsyms >/tmp/kallsyms; cp /tmp/kallsyms /share"#;

pub fn run() {
    let folder = Folder::new("large");
    let record = |vm: Vm, period: u32, script: &str| {
        let vm = vm.smp(1).share(&folder.0).timeout(7200);
        vm.run(&format!("period={period} {WORK}{script}"))
    };
    let out = thread::scope(|scope| {
        scope.spawn(|| record(Vm::new(), 10_007, PERF));
        record(Vm::new().icount(), 5003, KPROF)
    });
    let books = RUNS.map(|run| out.report(run));
    let [few, many] = books.each_ref().map(|books| books.number("interrupts"));
    let theirs = folder.perf_samples();
    for count in [10.0 * few, many, theirs] {
        vmtest::assert_near("samples", count / 1e7, 1.05, 0.1);
    }
    println!(
        "Captures with -T and user stacks: kprof's of {few} and {many} samples take {:.0} and {:.0} \
         KiB, and perf's of {theirs} takes {:.0}. perf's is made in real time, so its stacks may \
         vary more. Their reports, natively, in CPU time.",
        folder.kib("1000000.data"),
        folder.kib("10000000.data"),
        folder.kib("perf.data")
    );
    let [few, many] = RUNS.map(|run| format!("kprof report {run}.data"));
    let commands = [(&*few, 5), (&*many, 5), (crate::captures::PERF_REPORT, 1)];
    let [few, many, perf] = folder.race(2, commands);
    folder.assert_names_the_kernel(3);
    let has_totals = folder.text("2.out").contains("Children");
    assert!(has_totals, "perf has not read the stacks");
    row(
        "time",
        "ms",
        many.ms,
        ("perf report", perf.ms),
        Target::Faster(100.0),
    );
    row(
        "time",
        "ms",
        many.ms,
        ("1 million", few.ms),
        Target::AtMost(10.0),
    );
    println!(
        "  kprof's takes {:.0} MiB, and perf's {:.0}.",
        many.peak_mib, perf.peak_mib
    );
    for books in books {
        let slice_ns = books.0["axis"]["slice_ns"].as_f64().expect("a time axis");
        let (folds, slice_ms) = (books.number("folds"), slice_ns / 1e6);
        println!("  A capture has had {folds} folds, and its slices are {slice_ms} ms wide.");
        let given_up = books.number("lost") + books.number("without_stack");
        assert_eq!(given_up, 0.0, "kprof must keep every sample and stack");
    }
}
