// SPDX-License-Identifier: MIT OR Apache-2.0
//! What a timed call of `vfs_read` costs, beside libbpf-tools' `funclatency`.

use vmtest::Vm;

use crate::table::{Target, row};

const CALLS: [u32; 2] = [100_000, 200_000];

const SCRIPT: &str = r#"
sysctl -q kernel.nmi_watchdog=0
insmod kprof.ko; sleep 10
busy() { vm-pmu stats | sed -n 's/^busy //p'; }
measure() {
    for calls in $all_calls; do
        sleep 1; before=$(busy); dd if=/dev/zero of=/dev/null bs=1 count=$calls status=none; after=$(busy)
        section "$1 $calls"; echo $((after - before))
    done
}
measure bare
kprof start --mode latency --functions vfs_read; measure kprof; kprof stop
section books; kprof status --format json
set -m; funclatency-libbpf vfs_read >/tmp/funclatency & sleep 10
measure funclatency; kill -INT $!; wait
section counted; awk '$2 == "->" { sum += $5 } END { print sum }' /tmp/funclatency
"#;

pub fn run() {
    let [few, many] = CALLS;
    let out = (Vm::new().icount().timeout(1800)).run(&format!("all_calls='{few} {many}'{SCRIPT}"));
    let slope = |name: &str| {
        let [less, more] = CALLS.map(|calls| out.number(&format!("{name} {calls}")));
        (more - less) / f64::from(many - few)
    };
    let cost = |name| slope(name) - slope("bare");
    let books = out.report("books");
    let timed = books.0["intervals"]["recorded"].as_f64().unwrap();
    for (who, counted) in [("kprof", timed), ("funclatency", out.number("counted"))] {
        assert!(
            counted >= f64::from(few + many),
            "{who} timed only {counted} calls"
        );
    }

    println!("A timed call: extra emulated instructions, as the slope from N to 2N calls.");
    let peer = ("funclatency", cost("funclatency"));
    row(
        "latency",
        "instructions",
        cost("kprof"),
        peer,
        Target::AtMost(0.8),
    );
    println!(
        "  kprof reports {:.2} of this",
        books.number("cost_ns") / timed / cost("kprof")
    );
}
