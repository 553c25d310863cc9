// SPDX-License-Identifier: MIT OR Apache-2.0
//! A program that was written against a release's kprof.h keeps working.

use vmtest::{Trial, Vm, scenario};

pub fn scenarios() -> Vec<Trial> {
    vec![scenario("released::header_holds", header_holds)]
}

/// The checks are in `kprof-released.c`, among the guest's programs.
fn header_holds() {
    let vm = Vm::new().smp(2).icount().append("nmi_watchdog=0");
    let out = vm.run(
        "sysctl -q kernel.perf_cpu_time_max_percent=0
         insmod kprof.ko; insmod kpwork.ko; sleep 5
         section passed; kprof-released | paste -sd ' '
         rmmod kprof",
    );
    assert_eq!(
        out.section("passed"),
        "idle pc backtrace call-count call-graph annotated sched filters lifetimes"
    );
}
